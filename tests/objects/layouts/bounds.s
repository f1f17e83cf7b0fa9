; B0 reaches past what its descriptor gives it, or may not end.
; variant reads_past_its_vgprs: undecided
; variant writes_past_its_vgprs: undecided
; variant stores_past_its_frame: undecided
; variant spins: undecided
; variant spins_for_two_steps: undecided
; fault prefetch_added: undecided
; fault near_prefetch_added: undecided
; fault flat_prefetch_added: undecided
; fault prefetch_address_changed: value
; fault speculative_prefetch_added: proved

kernel bounded
  v_lshlrev_b32 v1, 2, v0
  unless prefetch_address_changed, "v_mov_b32 v6, 0", "v_mov_b32 v6, 0x7fff0000"
  s_cbranch_execz 0f
  global_prefetch_b8 v6, s[0:1] th:TH_LOAD_NT scope:SCOPE_SE
0:
  unless prefetch_added, "", "global_prefetch_b8 v7, s[0:1] th:TH_LOAD_NT scope:SCOPE_SE"
  unless near_prefetch_added, "", "global_prefetch_b8 v7, s[0:1]"
  unless flat_prefetch_added, "", "flat_prefetch_b8 v[8:9] th:TH_LOAD_LU scope:SCOPE_DEV"
  unless speculative_prefetch_added, "", "global_prefetch_b8 v7, s[0:1] scope:SCOPE_SE"
  unless stores_past_its_frame, "", "scratch_store_b32 off, v1, off offset:16"
  load_two 2, 1
  .ifdef A0
    scratch_store_b32 off, v2, off offset:16
    s_wait_storecnt 0
    v_mov_b32 v2, 5
    v_add_nc_u32 v3, v2, v3
    scratch_load_b32 v2, off, off offset:16
    s_wait_loadcnt 0
  .else
    v_add_nc_u32 v3, 5, v3
  .endif
  unless reads_past_its_vgprs, "", "v_add_nc_u32 v2, v2, v40"
  unless writes_past_its_vgprs, "", "v_add_co_u32 v40, s2, v2, v3"
  s_cmp_eq_u32 s2, 0
  s_cbranch_scc1 2f
  .ifndef A0
1:
    unless spins_for_two_steps, "", "v_mov_b32 v9, 0"
    unless spins_for_two_steps, "", "s_mov_b32 s20, 0"
    unless spins_for_two_steps, "", "s_branch 1b"
    unless spins, "", "s_mov_b32 s20, 0"
    unless spins, "", "s_branch 1b"
  .endif
2:
  global_store_b64 v1, v[2:3], s[0:1]
  s_endpgm
either "descriptor bounded, private=16", "descriptor bounded, private=20"
