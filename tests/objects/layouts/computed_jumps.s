; A hand-written long jump that tests the sign of its offset, and a jump with two targets.
; fault arms_swapped: value
; fault stale_offset: layout

kernel jumps
  s_load_b32 s8, s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  s_wait_kmcnt 0
  s_get_pc_i64 s[4:5]
.Lpc:
  .ifdef A0
    unless stale_offset, "s_add_nc_u64 s[4:5], s[4:5], .Lbody-.Lpc", "s_add_nc_u64 s[4:5], s[4:5], .Lpick-.Lpc"
    s_branch .Lgo
  .else
    s_add_co_i32 s6, .Lbody-.Lpc-4, 4
    s_cmp_ge_i32 s6, 0
    s_cbranch_scc1 .Lforward
    s_abs_i32 s6, s6
    s_sub_co_u32 s4, s4, s6
    s_sub_co_ci_u32 s5, s5, 0
    s_set_pc_i64 s[4:5]
.Lforward:
    s_add_co_u32 s4, s4, s6
    s_add_co_ci_u32 s5, s5, 0
  .endif
.Lgo:
  s_set_pc_i64 s[4:5]
  .long 0xffffffff
.Lbody:
  load_two 2, 1
.Lpick:
  unless arms_swapped, "address_of 10, .Lsum", "address_of 10, .Lproduct"
  s_cmp_eq_u32 s8, 0
  s_cbranch_scc1 .Ljump
  unless arms_swapped, "address_of 10, .Lproduct", "address_of 10, .Lsum"
.Ljump:
  s_set_pc_i64 s[10:11]
.Lsum:
  v_add_nc_u32 v2, v2, v3
  s_branch .Lstore
.Lproduct:
  v_mul_lo_u32 v2, v2, v3
.Lstore:
  global_store_b32 v1, v2, s[0:1]
  s_endpgm
descriptor jumps
