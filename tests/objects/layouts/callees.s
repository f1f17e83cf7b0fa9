; A callee below two kernels is copied into each, dead code goes, and one call is folded.
; fault wrong_callee: value
; fault second_copy_wrong: value
; fault scratch_live_in_caller: value
; fault link_clobbered: value
; fault other_link: layout

.macro body bias=1, scratch=9
  load_two 2, 1
  .ifdef A0
    v_mov_b32 v[\scratch], 0
    unless link_clobbered, "", "s_mov_b32 s31, 0"
  .endif
  v_add3_u32 v1, v2, v3, \bias
  s_set_pc_i64 s[30:31]
.endm

.text
.ifndef A0
unused:
  v_wmma_f32_16x16x128_fp8_fp8 v[0:7], v[0:15], v[0:15], v[0:7]
  s_set_pc_i64 s[30:31]
.endif
decoy:
  v_add_nc_u32 v1, 7, v1
  s_set_pc_i64 s[30:31]
sum:
  body

kernel first
  v_lshlrev_b32 v1, 2, v0
  address_of 4, sum
  .ifdef other_link
    s_call_i64 s[28:29], sum
  .else
    either "s_swap_pc_i64 s[30:31], s[4:5]", "s_call_i64 s[30:31], sum"
  .endif
  ; v9 is live across this call but not across the first, so only this copy must spare it.
  v_mov_b32 v9, v1
  .ifdef A0
    unless scratch_live_in_caller, "address_of 4, sum_sparing", "address_of 4, sum"
  .else
    address_of 4, sum
  .endif
  s_swap_pc_i64 s[30:31], s[4:5]
  v_add_nc_u32 v1, v9, v1
  global_store_b32 v0, v1, s[0:1]
  s_endpgm
descriptor first

.ifdef A0
sum_sparing:
  body scratch=10
sum_for_second:
  unless second_copy_wrong, "body", "body 2"
.endif

kernel second
  v_lshlrev_b32 v1, 3, v0
  ; The address passes through VGPR lanes, and is built from halves on B0.
  .ifdef A0
    unless wrong_callee, "address_of 4, sum_for_second", "address_of 4, decoy"
    s_nop 0
  .else
    s_get_pc_i64 s[4:5]
    s_add_co_u32 s4, s4, sum@rel32@lo+4
    s_add_co_ci_u32 s5, s5, sum@rel32@hi+12
  .endif
  v_writelane_b32 v20, s4, 0
  v_writelane_b32 v20, s5, 1
  v_readlane_b32 s6, v20, 0
  v_readlane_b32 s7, v20, 1
  s_swap_pc_i64 s[30:31], s[6:7]
  global_store_b32 v0, v1, s[0:1]
  s_endpgm
descriptor second
