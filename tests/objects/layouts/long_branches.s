; Each long form of a branch and a call, and a chain of islands.
; fault same_sense: layout
; fault live_pair: value
; fault short_by_one: layout
; fault wrong_slot: layout
; fault other_condition: layout
; fault by_add_pc: illegal
; fault distance_zero_extended: layout

.macro far target, pair=40, transfer=s_set_pc_i64
  s_nop 0x1250
  address_of \pair, \target
  \transfer s[\pair:\pair+1]
.endm

.text
twice:
  v_add_nc_u32 v2, v2, v2
  s_set_pc_i64 s[30:31]

kernel branches
  s_load_b64 s[4:5], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  s_wait_kmcnt 0
.Lloop:
  global_store_b32 v1, v0, s[0:1] offset:64
.Lafter_store:
  load_two 2, 1
  .ifdef A0
    far twice, transfer="s_swap_pc_i64 s[30:31],"
  .else
    s_call_i64 s[30:31], twice
  .endif
  s_cmp_eq_u32 s5, 0
  .ifdef A0
    unless other_condition, "s_cbranch_scc0 .Lnot_taken", "s_cbranch_vccz .Lnot_taken"
    unless wrong_slot, "s_branch .Lslot0", "s_branch .Lslot1"
  .else
    s_cbranch_scc1 .Lskip
  .endif
.Lnot_taken:
  v_add_nc_u32 v2, v3, v2
  .ifdef A0
    s_nop 0x1251
    s_branch 16
.Lslot0:
    s_branch .Lskip
.Lslot1:
    .rept 15
      s_branch 0
    .endr
  .endif
  global_store_b32 v1, v3, s[0:1] offset:128
.Lskip:
  global_store_b32 v1, v2, s[0:1]
  s_sub_co_u32 s4, s4, 1
  .ifdef A0
    unless same_sense, "s_cbranch_scc1 .Ldone", "s_cbranch_scc0 .Ldone"
    .ifdef distance_zero_extended
      s_get_pc_i64 s[40:41]
      s_add_nc_u64 s[40:41], s[40:41], 0xffffff00
      s_set_pc_i64 s[40:41]
    .endif
    .ifdef live_pair
      far .Lloop, 4
    .else
      unless short_by_one, "far .Lloop", "far .Lafter_store"
    .endif
.Ldone:
    unless by_add_pc, "far .Lend", "s_add_pc_i64 0"
  .else
    s_cbranch_scc0 .Lloop
    s_branch .Lend
    s_trap 3
  .endif
.Lend:
  s_endpgm
descriptor branches
