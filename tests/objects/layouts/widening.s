; Rewrites that are right only together with the code around them.
; variant range_too_wide: value
; variant loop_leaves_range: value
; variant moved_past_use: value
; variant mask_too_wide: value

; A register is renamed across unchanged instructions.
kernel renamed
  either "v_add_nc_u32 v2, 1, v0", "v_add_nc_u32 v9, 1, v0"
  v_mul_lo_u32 v3, v0, v0
  v_xor_b32 v4, v3, v0
  v_add_nc_u32 v5, v4, v3
  either "v_sub_nc_u32 v6, v2, v5", "v_sub_nc_u32 v6, v9, v5"
  global_store_b32 v0, v6, s[0:1]
  s_endpgm
descriptor renamed

; An instruction sinks.
kernel moved
  either "v_add_nc_u32 v2, 1, v2"
  v_mul_lo_u32 v3, v0, v0
  v_xor_b32 v4, v3, v0
  v_add_nc_u32 v5, v4, v3
  unless moved_past_use, "", "v_add_nc_u32 v5, v5, v2"
  either "", "v_add_nc_u32 v2, 1, v2"
  global_store_b128 v0, v[2:5], s[0:1]
  s_endpgm
descriptor moved

; What differs is masked off later.
kernel masked
  either "v_bfe_u32 v2, v0, 4, 8", "v_lshrrev_b32 v2, 4, v0"
  v_add_nc_u32 v3, v2, v1
  v_mul_lo_u32 v4, v1, v1
  v_xor_b32 v3, v3, v4
  unless mask_too_wide, "v_and_b32 v3, 0xff, v3", "v_and_b32 v3, 0x1ff, v3"
  global_store_b32 v0, v3, s[0:1]
  s_endpgm
descriptor masked

; A bound from a compare, and an alignment that a loop keeps, from blocks before the site.
kernel ranges
  v_lshlrev_b32 v1, 3, v0
  unless range_too_wide, "s_cmp_lt_u32 s2, 200", "s_cmp_lt_u32 s2, 300"
  s_cbranch_scc0 2f
1:
  unless loop_leaves_range, "v_add_nc_u32 v1, 8, v1", "v_add_nc_u32 v1, 4, v1"
  s_sub_co_u32 s3, s3, 1
  s_cbranch_scc0 1b
  either "s_bfe_u32 s4, s2, 0x80000", "s_or_b32 s4, s2, 0"
  s_cbranch_vccz 2f
  either "v_add_nc_u32 v2, 4, v1", "v_or_b32 v2, 4, v1"
  v_mov_b32 v3, s4
  global_store_b64 v0, v[2:3], s[0:1]
2:
  s_endpgm
descriptor ranges
