; Relative jump tables, whose entries change when the code moves.
; fault entries_swapped: value
; fault entry_stale: value
; fault ladder_swapped: value
; fault other_selector: value
; variant unbounded: undecided
; variant table_is_read: layout

.macro arm name, value
\name:
  load_two 2, 1
  v_xor3_b32 v2, v2, v3, \value
  global_store_b32 v1, v2, s[0:1] offset:\value
  s_endpgm
.endm

; A table of distances in read-only data, after a test of the bound.
kernel by_data
  unless unbounded, "s_cmp_gt_u32 s2, 2", "s_cmp_eq_u32 s2, 2"
  s_cbranch_scc1 .Ldefault
  unless other_selector, "s_lshl_b32 s3, s2, 2", "s_lshl_b32 s3, s2, 1"
  address_of 4, table
  s_load_b32 s6, s[4:5], s3
  s_wait_kmcnt 0
.ifdef table_is_read
  v_mov_b32 v1, s6
.endif
  s_get_pc_i64 s[8:9]
.Lbase:
  s_ashr_i32 s7, s6, 31
  s_add_co_u32 s8, s8, s6
  s_add_co_ci_u32 s9, s9, s7
  s_set_pc_i64 s[8:9]
  arm .Lfirst, 4
  arm .Lsecond, 8
.Lthird:
  v_add_nc_u32 v1, 4, v1
.Llate:
  arm .Lrest, 12
.Ldefault:
  s_endpgm
descriptor by_data

.section .rodata, "a"
.p2align 2
table:
  unless entries_swapped, ".long .Lfirst - .Lbase, .Lsecond - .Lbase", ".long .Lsecond - .Lbase, .Lfirst - .Lbase"
  unless entry_stale, ".long .Lthird - .Lbase", ".long .Llate - .Lbase"

; A ladder of branches, entered by a masked index.
kernel by_ladder
  s_and_b32 s3, s2, 4
  s_get_pc_i64 s[8:9]
  s_add_nc_u64 s[8:9], s[8:9], 16
  s_add_co_u32 s8, s8, s3
  s_add_co_ci_u32 s9, s9, 0
  s_set_pc_i64 s[8:9]
  unless ladder_swapped, "s_branch .Leven", "s_branch .Lodd"
  unless ladder_swapped, "s_branch .Lodd", "s_branch .Leven"
  arm .Leven, 16
  arm .Lodd, 20
descriptor by_ladder
