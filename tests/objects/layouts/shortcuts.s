; B0 skips its waits and padding only when no lane is on. A0 may not skip them on the other path.
; fault wait_dropped: undecided
; fault wait_weakened: undecided
; fault padding_dropped: undecided
; fault later_load_dropped: undecided
; fault padding_dropped_before_return: undecided
; fault unrelated_wait_dropped: proved
; fault wait_dropped_under_unknown_banks: hazard
; fault wait_dropped_before_unknown_write: hazard
; fault saved_register_borrowed_early: undecided
; fault scratch_written_early: undecided
; fault address_built_early: undecided

kernel guarded
  unless unrelated_wait_dropped, "s_wait_storecnt 0"
  v_lshlrev_b32 v1, 2, v0
  load_two 2, 1
  global_load_b32 v4, v1, s[0:1]
  s_cbranch_execz 1f
  .ifdef wait_weakened
    s_wait_loadcnt 1
  .else
    unless wait_dropped, "s_wait_loadcnt 0"
  .endif
1:
  global_store_b32 v1, v4, s[0:1]
  s_wait_idle
  ds_load_b32 v5, v1
  s_cbranch_execz 2f
  unless later_load_dropped, "ds_load_b32 v6, v1 offset:4"
  s_wait_dscnt 1
2:
  global_store_b32 v1, v5, s[0:1]
  s_wait_idle
  v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], 0
  s_cbranch_execz 3f
  .rept 8
    unless padding_dropped, v_nop
  .endr
3:
  v_mov_b32 v2, v8
  global_store_b32 v1, v2, s[0:1]
  s_endpgm
descriptor guarded

; A register loads the banks, so v5 may be v261 and v6 may be v518.
kernel any_bank
  s_set_vgpr_msb 0x40
  ds_load_b32 v5, v0
  s_set_vgpr_msb 0x80
  ds_load_b32 v6, v0
  s_set_vgpr_msb 0
  v_nop
  v_nop
  s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 12, 8), s2
  unless wait_dropped_under_unknown_banks, "s_wait_dscnt 1"
  v_mov_b32 v1, v5
  unless wait_dropped_before_unknown_write, "s_wait_dscnt 0"
  v_mov_b32 v6, 0
  s_endpgm
descriptor any_bank, vgprs=1024

.globl exported
.type exported, @function
exported:
  .ifdef saved_register_borrowed_early
    v_swap_b32 v33, v40
    v_swap_b32 v33, v40
  .endif
  unless scratch_written_early, "", "v_mov_b32 v33, 0"
  unless address_built_early, "", "s_get_pc_i64 s[40:41]"
  s_wait_loadcnt_dscnt 0
  s_wait_kmcnt 0
  v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], 0
  s_cbranch_execz 4f
  .rept 8
    unless padding_dropped_before_return, v_nop
  .endr
4:
  s_set_pc_i64 s[30:31]
