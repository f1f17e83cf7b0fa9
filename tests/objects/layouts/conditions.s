; Unchanged instructions that A0 runs only in some states, in which the code provably is.
; variant misaligned: illegal
; variant misaligned_in_loop: illegal
; variant aligned_in_some_lanes: illegal
; variant cluster_mask: illegal
; variant tensor_mask: illegal
; variant addtid_base: illegal
; variant e5m3: illegal

kernel unchanged
  s_load_b256 s[8:15], s[0:1], 0
  s_wait_kmcnt 0
  v_mov_b32 v1, v0
  unless aligned_in_some_lanes, "s_mov_b32 s2, exec_lo", "s_and_saveexec_b32 s2, s9"
  unless misaligned, "v_lshlrev_b32 v1, 3, v0", "v_lshlrev_b32 v1, 2, v0"
  s_or_b32 exec_lo, exec_lo, s2
.Lloop:
  ds_load_2addr_b64 v[4:7], v1 offset1:1
  unless misaligned_in_loop, "v_add_nc_u32 v1, 16, v1", "v_add_nc_u32 v1, 12, v1"
  s_wait_dscnt 0
  s_sub_co_u32 s9, s9, 1
  s_cbranch_scc0 .Lloop

  unless cluster_mask, "s_lshl_b32 m0, s10, 16", "s_lshl_b32 m0, s10, 15"
  cluster_load_b32 v2, v1, s[0:1]
  s_wait_loadcnt 0
  unless addtid_base, "s_and_b32 m0, s10, 0xfffc", "s_and_b32 m0, s10, 0x1fffc"
  ds_store_addtid_b32 v2
  unless tensor_mask, "s_and_b32 s8, s8, 0xffff0000", "s_and_b32 s8, s8, 0xffff8000"
  tensor_load_to_lds s[12:15], s[8:15]
  unless e5m3, "v_cvt_f32_fp8 v4, v4", "v_cvt_f32_fp8 v4, v4 clamp"
  global_store_b128 v0, v[4:7], s[0:1]
  s_endpgm
descriptor unchanged
