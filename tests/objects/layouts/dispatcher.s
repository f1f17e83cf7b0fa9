; Two sites share a dispatcher, which tells them apart by their PCs.

.macro site d
  .ifdef A0
    s_get_pc_i64 s[40:41]
.Lsite\d:
    s_branch .Ldispatch
.Lback\d:
  .else
    load_two \d, 1
  .endif
.endm

kernel shared
  v_lshlrev_b32 v1, 2, v0
  site 2
  site 4
  global_store_b128 v1, v[2:5], s[0:1]
  s_endpgm
.ifdef A0
.Ldispatch:
  address_of 42, .Lsite2
  s_cmp_eq_u64 s[40:41], s[42:43]
  s_cbranch_scc0 .Lsecond
  load_two 2, 1
  s_branch .Lback2
.Lsecond:
  load_two 4, 1
  s_branch .Lback4
.endif
descriptor shared
