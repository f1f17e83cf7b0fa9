; Sites branch to a pool in a section of its own and back, one of them taking its neighbours along.
; The entry is a stub in the pool.
; fault neighbours_swapped: value
; fault neighbour_repeated: layout
; fault stub_clobbers_argument: value
; fault vcc_not_restored: value

kernel sites
.ifdef A0
  global_prefetch_b8 v0, s[0:1] scope:SCOPE_SE
  v_nop
  unless stub_clobbers_argument, "address_of 40, .Lentry", "address_of 0, .Lentry"
  unless stub_clobbers_argument, "s_set_pc_i64 s[40:41]", "s_set_pc_i64 s[0:1]"
  .p2align 8
.endif
.Lentry:
  v_lshlrev_b32 v1, 2, v0
  v_cmp_gt_u32 vcc_lo, 8, v0
.ifdef A0
  address_of 40, .Lwidened
  s_set_pc_i64 s[40:41]
.Lagain:
  global_atomic_add_u32 v1, v2, s[0:1] offset:64
.else
  v_add_nc_u32 v1, 64, v1
  ds_load_2addr_b32 v[2:3], v1 offset1:1
  s_wait_dscnt 0
  global_atomic_add_u32 v1, v2, s[0:1] offset:64
.endif
.Lback:
  either "", "s_mov_b32 vcc_lo, s42"
  v_cndmask_b32 v2, v2, v3, vcc_lo
  global_store_b32 v1, v2, s[0:1]
  s_endpgm
descriptor sites

.ifdef A0
.section .pool, "ax"
.Lwidened:
  unless neighbours_swapped, "v_add_nc_u32 v1, 64, v1"
  load_two 2, 1
  unless neighbours_swapped, "", "v_add_nc_u32 v1, 64, v1"
  global_atomic_add_u32 v1, v2, s[0:1] offset:64
  ; The far return borrows VCC.
  unless vcc_not_restored, "s_mov_b32 s42, vcc_lo"
  s_get_pc_i64 vcc
  unless neighbour_repeated, "s_add_nc_u64 vcc, vcc, .Lback@rel64+4", "s_add_nc_u64 vcc, vcc, .Lagain@rel64+4"
  s_set_pc_i64 vcc
.endif
