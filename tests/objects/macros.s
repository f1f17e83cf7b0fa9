; Shared by the test kernels: a kernel's frame, and replacements for the forms that A0 lacks.
; Replacements take their scratch VGPRs from `t` on and their scratch SGPRs from `u` on.

.macro kernel name
  .text
  .globl \name
  .protected \name
  .type \name, @function
  .p2align 8
\name:
.endm

.macro descriptor name, vgprs=32, private=0, dynamic_stack=0, denorm16=3
  .section .rodata, "a"
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_next_free_vgpr \vgprs
    .amdhsa_next_free_sgpr 64
    .amdhsa_wavefront_size32 1
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_group_segment_fixed_size 4096
    .amdhsa_private_segment_fixed_size \private
    .amdhsa_enable_private_segment ((\private) > 0) & 1
    .amdhsa_uses_dynamic_stack \dynamic_stack
    .amdhsa_float_denorm_mode_16_64 \denorm16
  .end_amdhsa_kernel
  .text
.endm

.macro function name
  .text
  .globl \name
  .protected \name
  .type \name, @function
\name:
.endm

; Makes a register live.
.macro keep register
  v_mov_b32 v14, \register
  ds_store_b32 v0, v14
.endm

; Emits `right`, or `wrong` when assembling with that fault.
.macro unless fault, right, wrong=""
  .ifdef \fault
    \wrong
  .else
    \right
  .endif
.endm

; Emits one instruction for B0 and another for A0.
.macro either b0, a0=""
  unless A0, "\b0", "\a0"
.endm

.macro address_of low, symbol
  s_get_pc_i64 s[\low:\low+1]
  s_add_nc_u64 s[\low:\low+1], s[\low:\low+1], \symbol@rel64+4
.endm

; Two LDS loads: one instruction on B0, and so a site that shifts all later code on A0.
.macro load_two d, address
  .ifdef A0
    ds_load_b32 v[\d], v[\address]
    ds_load_b32 v[\d+1], v[\address] offset:4
  .else
    ds_load_2addr_b32 v[\d:\d+1], v[\address] offset1:1
  .endif
  s_wait_dscnt 0
.endm

; The significand of |x| in v[code] and the count of its excess bits in v[t+1].
.macro e5m3_split code, x, t
  v_and_b32 v[\t], 0x7fffffff, \x
  v_max_i32 v[\code], 0x36000000, v[\t]
  v_lshrrev_b32 v[\t+1], 23, v[\code]
  v_sub_nc_u32 v[\t+1], 0x85, v[\t+1]
  v_max_i32 v[\t+1], 20, v[\t+1]
  v_lshl_add_u32 v[\code], v[\t+1], 23, v[\code]
  v_subrev_nc_u32 v[\code], 0x42000000, v[\code]
.endm

.macro e5m3_limit t, u
  s_getreg_b32 s[\u], hwreg(HW_REG_WAVE_MODE, 23, 1)
  s_wait_alu depctr_sa_sdst(0)
  v_sub_nc_u32 v[\t+3], 0xff, s[\u]
.endm

.macro e5m3_saturate code, t, u
  v_min_u32 v[\code], v[\t+3], v[\code]
  v_cmp_ge_u32 s[\u+1], 0x7f800000, v[\t]
  v_cndmask_b32 v[\code], 0xff, v[\code], s[\u+1]
.endm

.macro e5m3_nearest code, x, t, u
  e5m3_split \code, \x, \t
  v_bfe_u32 v[\t+2], v[\code], v[\t+1], 1
  unless ties_round_down, "v_add_nc_u32 v[\code], v[\code], v[\t+2]"
  v_bfm_b32 v[\t+2], v[\t+1], 0
  v_lshrrev_b32 v[\t+2], 1, v[\t+2]
  v_add_nc_u32 v[\code], v[\code], v[\t+2]
  v_lshrrev_b32 v[\code], v[\t+1], v[\code]
  e5m3_saturate \code, \t, \u
.endm

; 6 VGPRs and 2 SGPRs.
.macro e5m3_pack d, a, b, t, u
  e5m3_limit \t, \u
  e5m3_nearest \t+4, \a, \t, \u
  e5m3_nearest \t+5, \b, \t, \u
  v_lshl_or_b32 v[\t+4], v[\t+5], 8, v[\t+4]
  v_bfi_b32 \d, 0xffff, v[\t+4], \d
.endm

; 5 VGPRs and 2 SGPRs.
.macro e5m3_stochastic d, x, seed, byte, t, u
  e5m3_limit \t, \u
  e5m3_split \t+4, \x, \t
  v_sub_nc_u32 v[\t+2], 32, v[\t+1]
  v_lshrrev_b32 v[\t+2], v[\t+2], \seed
  unless seed_ignored, "v_add_nc_u32 v[\t+4], v[\t+4], v[\t+2]"
  v_lshrrev_b32 v[\t+4], v[\t+1], v[\t+4]
  v_cmp_gt_u32 s[\u+1], 25, v[\t+1]
  v_cndmask_b32 v[\t+4], 0, v[\t+4], s[\u+1]
  e5m3_saturate \t+4, \t, \u
  v_lshlrev_b32 v[\t+4], 8*\byte, v[\t+4]
  v_bfi_b32 \d, 0xff<<(8*\byte), v[\t+4], \d
.endm

; 2 VGPRs and 1 SGPR. Small codes pass through f16 subnormals, so MODE must keep those.
.macro e5m3_unpack d, x, byte, t, u
  v_bfe_u32 v[\t], \x, 8*\byte, 8
  v_lshlrev_b32 v[\t+1], 7, v[\t]
  v_cvt_f32_f16_e64 v[\t+1], v[\t+1].l
  v_cmp_gt_u32 s[\u], 0xf8, v[\t]
  v_lshl_add_u32 v[\t], v[\t], 20, 0x38000000
  v_cndmask_b32 v[\t+1], v[\t], v[\t+1], s[\u]
  v_cmp_ne_u32 s[\u], 0x47f00000, v[\t]
  v_cndmask_b32 \d, 0x7fa3d000, v[\t+1], s[\u]
.endm

; 9 VGPRs and 1 SGPR. The operands are the first register of each tuple.
.macro wmma_f16 d, a, b, c, format_a, format_b, t, u
  s_getreg_b32 s[\u], hwreg(HW_REG_WAVE_MODE, 23, 1)
  .irp i, 0, 1, 2, 3
    v_cvt_f32_f16_e64 v[\t+2*\i], v[\c+\i].l
    v_cvt_f32_f16_e64 v[\t+2*\i+1], v[\c+\i].h
  .endr
  s_wait_alu 0
  v_wmma_scale_f32_16x16x128_f8f6f4 v[\t:\t+7], v[\a:\a+15], v[\b:\b+15], v[\t:\t+7], 0, 0 matrix_a_fmt:MATRIX_FMT_\format_a matrix_b_fmt:MATRIX_FMT_\format_b
  s_wait_alu depctr_va_vdst(0)
  .rept 16
    v_nop
  .endr
  v_mul_lo_u32 v[\t+8], s[\u], 0x38002000
  v_sub_nc_u32 v[\t+8], 0x7f800000, v[\t+8]
  .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    v_maximum_f32 v[\t+\i], -v[\t+8], v[\t+\i]
    v_minimum_f32 v[\t+\i], v[\t+8], v[\t+\i]
  .endr
  .irp i, 0, 1, 2, 3
    .ifdef halves_swapped
      v_cvt_pk_f16_f32 v[\d+\i], v[\t+2*\i+1], v[\t+2*\i]
    .else
      v_cvt_pk_f16_f32 v[\d+\i], v[\t+2*\i], v[\t+2*\i+1]
    .endif
  .endr
.endm

.macro wmma_fp4_half d, a, b, c, scale_a, scale_b, row
  v_wmma_scale_f32_16x16x128_f8f6f4 v[\d:\d+7], v[\a:\a+7], v[\b:\b+7], v[\c:\c+7], \scale_a, \scale_b matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_FP4 matrix_a_scale:MATRIX_SCALE_ROW\row
.endm

.macro wmma_32x16 d, a, b, c, scale_a=0, scale_b=0
  wmma_fp4_half \d, \a, \b, \c, \scale_a, \scale_b, 0
  .ifdef scale_row_reused
    wmma_fp4_half \d+8, \a+8, \b, \c+8, \scale_a, \scale_b, 0
  .else
    wmma_fp4_half \d+8, \a+8, \b, \c+8, \scale_a, \scale_b, 1
  .endif
  s_wait_alu depctr_va_vdst(0)
  v_nop
.endm

.macro without_cluster_mask load, u
  s_wait_idle
  s_mov_b32 s[\u], m0
  unless cluster_mask_left, "s_mov_b32 m0, 0"
  \load
  s_wait_xcnt 0
  s_mov_b32 m0, s[\u]
.endm

.macro without_tensor_mask load, word, u
  s_wait_idle
  s_mov_b32 s[\u], s[\word]
  unless tensor_mask_left, "s_pack_hh_b32_b16 s[\word], 0, s[\word]"
  s_wait_alu depctr_sa_sdst(0)
  \load
  s_wait_xcnt 0
  unless descriptor_not_restored, "s_mov_b32 s[\word], s[\u]"
  s_wait_alu depctr_sa_sdst(0)
.endm
