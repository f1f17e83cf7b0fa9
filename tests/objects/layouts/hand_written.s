; 1024 VGPRs, scheduling mode 2, 50,000 instructions, and no symbol but the kernel's.
; fault bank_not_restored: value
; fault source_wait_dropped: hazard
; fault result_wait_dropped: hazard
; fault too_few_vgprs: layout

.macro round i
  s_set_vgpr_msb 0xff
  .rept 23
    v_fmac_f32 v[\i%200], v[(\i+7)%200], v250
    v_add_nc_u32 v251, v251, v[\i%200]
  .endr
  unless result_wait_dropped, "s_wait_alu depctr_va_vdst(0)"
  ; The second datum is in bank 2, and moves to the role of the first, which is in bank 3.
  s_set_vgpr_msb 0xec
  .ifdef A0
    ds_store_b32 v1, v251 offset:4*(\i%50)
    s_wait_xcnt 0
    s_set_vgpr_msb 0xe8
    ds_store_b32 v1, v255 offset:4*(\i%50)+4
    s_wait_xcnt 0
    unless bank_not_restored, "s_set_vgpr_msb 0xec"
  .else
    ds_store_2addr_b32 v1, v251, v255 offset0:\i%50 offset1:(\i%50)+1
  .endif
  unless source_wait_dropped, "s_wait_alu depctr_vm_vsrc(0)"
  v_xor_b32 v251, v1, v251
.endm

kernel wide
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
  v_lshlrev_b32 v1, 2, v0
  s_set_vgpr_msb 0xc0
  v_mov_b32 v255, v0
  .set count, 0
  .rept 1000
    round count
    .set count, count+1
  .endr
  s_endpgm
unless too_few_vgprs, "descriptor wide, 1024", "descriptor wide, 1008"
