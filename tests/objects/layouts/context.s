; A replacement that leaves out the NaN code, which the instruction before it rules out.
; variant unmasked: value
; variant second_way_in: value

kernel narrow
  global_load_b32 v1, v0, s[0:1]
  s_wait_loadcnt 0
  s_cmp_eq_u32 s1, 0
  unless second_way_in, "", "s_cbranch_scc1 .Lconvert"
  unless unmasked, "v_and_b32 v1, 0x7f, v1", "v_and_b32 v1, 0xff, v1"
.Lconvert:
  .ifdef A0
    v_bfe_u32 v8, v1, 0, 8
    v_lshlrev_b32 v8, 7, v8
    v_cvt_f32_f16 v2, v8.l
  .else
    v_cvt_f32_fp8 v2, v1 clamp
  .endif
  global_store_b32 v0, v2, s[0:1]
  s_endpgm
descriptor narrow
