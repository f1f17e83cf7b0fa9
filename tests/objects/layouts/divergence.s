; Scratch registers under divergent EXEC. Each fault takes one that only looks dead.
; fault narrower_write: value
; fault one_arm_writes: value
; fault live_round_loop: value
; fault read_by_lane: value
; fault all_lanes_written: value
; fault half_written: value

.macro dirty register
  either "", "v_not_b32 v[\register], v0"
.endm

kernel masks
  global_load_b128 v[8:11], v0, s[0:1]
  global_load_b128 v[12:15], v0, s[0:1] offset:16
  s_wait_loadcnt 0
  v_lshlrev_b32 v1, 2, v0
  v_cmp_gt_u32 vcc_lo, 24, v0
  s_and_saveexec_b32 s4, vcc_lo
  s_cbranch_execz .Lend

  ; v8 is written again by both arms below, and v9 by the inner arm that alone reads it.
  load_two 2, 1
  dirty 8
  dirty 9
  ; v14 is dead in these lanes, but not in those that are off.
  unless all_lanes_written, "dirty 14", "v_writelane_b32 v14, 0, 31"
  unless narrower_write, "", "dirty 10"
  unless one_arm_writes, "", "dirty 11"
  unless half_written, "", "dirty 15"
  v_cmp_gt_u32 vcc_lo, 8, v0
  s_and_saveexec_b32 s5, vcc_lo
  s_xor_b32 s5, exec_lo, s5
  s_cbranch_execz .Lelse
  ; Only the lanes of the other arm still need v3.
  v_mov_b32 v9, v3
  dirty 3
  v_mov_b32 v8, v2
  v_mov_b32 v10, v2
  global_store_b32 v1, v9, s[0:1]
.Lelse:
  s_and_not1_saveexec_b32 s5, s5
  s_cbranch_execz .Ljoin
  v_mov_b32 v8, v3
  v_mov_b32 v11, v3
.Ljoin:
  s_or_b32 exec_lo, exec_lo, s5
  v_mov_b32 v14, v8
  v_mov_b16 v15.l, v8.h
  global_store_b64 v1, v[10:11], s[0:1] offset:128

  ; Lanes leave the loop one by one. v6 is written in every round; v12 is carried round.
  s_mov_b32 s6, 0
.Lloop:
  v_add_nc_u32 v2, v12, v2
  load_two 4, 1
  dirty 6
  unless live_round_loop, "", "dirty 12"
  v_add_nc_u32 v6, v4, v5
  v_cmp_lt_u32 vcc_lo, v6, v2
  s_or_b32 s6, vcc_lo, s6
  s_and_not1_b32 exec_lo, exec_lo, s6
  s_cbranch_execnz .Lloop
  s_or_b32 exec_lo, exec_lo, s6
  global_store_b32 v1, v6, s[0:1] offset:256

  unless read_by_lane, "", "dirty 13"
  v_cmpx_gt_u32 4, v0
  v_mov_b32 v13, 0
  v_readlane_b32 s7, v13, 20
  v_mov_b32 v7, s7
  global_store_b32 v1, v7, s[0:1] offset:384
.Lend:
  s_or_b32 exec_lo, exec_lo, s4
  global_store_b64 v1, v[14:15], s[0:1] offset:512
  s_endpgm
descriptor masks
