; Waits that only other waves, or the memory system, can miss.
; fault lds_load_after_release: hazard
; fault load_after_release: hazard
; fault load_after_buffer_release: hazard
; fault load_after_monitor: hazard
; fault lds_before_acquire: hazard
; fault global_before_acquire: hazard
; fault store_before_scalar_load: hazard
; fault atomic_before_scalar_load: hazard
; fault flat_before_scalar_load: hazard
; fault callee_store_pending: hazard
; fault callee_transfer_pending: hazard
; fault callee_tensor_pending: hazard
; fault store_lost_at_abort: hazard
; fault load_after_lds_flag: undecided
; fault scalar_load_after_lds_flag: undecided
; fault load_before_lds_flag: undecided
; fault store_before_lds_flag: undecided
; fault load_sunk_past_lds_load: proved
; fault scalar_load_sunk_past_load: proved
; fault load_wait_after_call_dropped: proved

; The wait comes between the two accesses, or with the fault after both.
.macro ordered fault, first, wait, second
  \first
  s_wait_xcnt 0
  unless \fault, "\wait"
  \second
  s_wait_idle
.endm

kernel accesses
  v_lshlrev_b32 v1, 2, v0
  load_two 2, 1
  ordered lds_load_after_release, "ds_load_b32 v4, v1", "s_wait_dscnt 0", "global_store_b32 v1, v2, s[0:1] scope:SCOPE_SYS"
  ordered load_after_release, "global_load_b32 v5, v1, s[2:3]", "s_wait_loadcnt 0", "global_store_b32 v1, v2, s[0:1] scope:SCOPE_DEV"
  ordered load_after_buffer_release, "ds_load_b32 v6, v1", "s_wait_dscnt 0", "buffer_store_b32 v2, v1, s[8:11], null offen scope:SCOPE_SE"
  ordered load_after_monitor, "ds_load_b32 v7, v1", "s_wait_dscnt 0", "global_load_monitor_b32 v8, v1, s[0:1]"
  ordered lds_before_acquire, "global_load_b32 v9, v1, s[0:1] scope:SCOPE_SE", "s_wait_loadcnt 0", "ds_load_b32 v10, v1"
  ordered global_before_acquire, "global_load_b32 v11, v1, s[0:1] scope:SCOPE_SYS", "s_wait_loadcnt 0", "global_load_b32 v12, v1, s[2:3]"
  ordered store_before_scalar_load, "s_load_b32 s4, s[0:1], 0", "s_wait_kmcnt 0", "global_store_b32 v1, v2, s[0:1]"
  ordered atomic_before_scalar_load, "s_load_b32 s5, s[0:1], 0", "s_wait_kmcnt 0", "global_atomic_add_u32 v1, v2, s[0:1]"
  ordered flat_before_scalar_load, "s_load_b32 s6, s[0:1], 0", "s_wait_kmcnt 0", "flat_store_b32 v[2:3], v1"
  ordered load_before_lds_flag, "ds_load_b32 v13, v1", "s_wait_dscnt 0", "global_load_b32 v14, v1, s[0:1]"
  ordered store_before_lds_flag, "ds_load_b32 v13, v1", "s_wait_dscnt 0", "global_store_b32 v1, v2, s[0:1]"
  ordered load_after_lds_flag, "global_load_b32 v15, v1, s[0:1]", "s_wait_loadcnt 0", "ds_store_b32 v1, v2"
  ordered scalar_load_after_lds_flag, "s_load_b32 s7, s[0:1], 0", "s_wait_kmcnt 0", "ds_store_b32 v1, v2"
  ordered load_sunk_past_lds_load, "global_load_b32 v15, v1, s[0:1]", "s_wait_loadcnt 0", "ds_load_b32 v16, v1"
  ordered scalar_load_sunk_past_load, "s_load_b32 s7, s[0:1], 0", "s_wait_kmcnt 0", "global_load_b32 v17, v1, s[0:1]"
  global_store_b32 v1, v3, s[0:1]
  unless store_lost_at_abort, "s_wait_storecnt 0"
  s_trap 2
descriptor accesses

kernel after_call
  s_load_b64 s[4:5], s[0:1], 0
  s_wait_kmcnt 0
  s_swap_pc_i64 s[30:31], s[4:5]
  unless load_wait_after_call_dropped, "s_wait_loadcnt 0"
  unless callee_store_pending, "s_wait_storecnt 0"
  unless callee_transfer_pending, "s_wait_asynccnt 0"
  unless callee_tensor_pending, "s_wait_tensorcnt 0"
  s_barrier_signal -1
  s_barrier_wait -1
  s_endpgm
descriptor after_call
