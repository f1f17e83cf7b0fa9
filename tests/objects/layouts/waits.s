; Waits that protect no register, and so matter only to other waves or to later accesses.
; fault store_wait_dropped: hazard
; fault lds_wait_raised: hazard
; fault async_wait_dropped: hazard
; fault wait_after_barrier: hazard
; fault one_path_skips: hazard
; fault scope_narrowed: value
; fault barrier_dropped: value
; fault sleeps_for_ever: undecided

kernel fences
  s_load_b32 s4, s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  s_wait_kmcnt 0
  global_load_async_to_lds_b32 v1, v1, s[0:1]
  unless async_wait_dropped, "s_wait_asynccnt 0"
  load_two 2, 1
  .ifdef A0
    ds_store_b32 v1, v3 offset:8
    ds_store_b32 v1, v2 offset:12
  .else
    ds_store_2addr_b32 v1, v3, v2 offset0:2 offset1:3
  .endif
  .ifndef wait_after_barrier
    unless lds_wait_raised, "s_wait_dscnt 0", "s_wait_dscnt 1"
  .endif
  unless barrier_dropped, "s_barrier_signal -1"
  unless wait_after_barrier, "", "s_wait_dscnt 0"
  s_barrier_wait -1
  unless sleeps_for_ever, "", "s_sleep 0x8000"
  global_store_b32 v1, v2, s[0:1]
  s_cmp_eq_u32 s4, 0
  s_cbranch_scc1 .Lunordered
  unless one_path_skips, "s_wait_storecnt 0"
.Lunordered:
  global_store_b32 v1, v3, s[0:1] offset:256
  unless store_wait_dropped, "s_wait_storecnt 0"
  ; This one retires nothing, so A0 may leave it out.
  either "s_wait_loadcnt 0"
  unless scope_narrowed, "global_store_b32 v1, v0, s[0:1] offset:512 scope:SCOPE_DEV", "global_store_b32 v1, v0, s[0:1] offset:512"
  s_endpgm
descriptor fences
