; A replacement that is right only where MODE keeps f16 subnormals.
; variant flushed_by_descriptor: value
; variant flushed_on_one_path: value

kernel modes
  global_load_b32 v1, v0, s[0:1]
  s_wait_loadcnt 0
  s_cmp_eq_u32 s1, 0
  s_cbranch_scc1 .Lconvert
  unless flushed_on_one_path, "s_denorm_mode 12", "s_denorm_mode 3"
.Lconvert:
  either "v_cvt_f32_fp8 v2, v1 clamp", "e5m3_unpack v2, v1, 0, 8, 8"
  global_store_b32 v0, v2, s[0:1]
  s_endpgm
unless flushed_by_descriptor, "descriptor modes", "descriptor modes, denorm16=0"
