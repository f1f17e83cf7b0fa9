; What padding changes in a wave, and what a wave may do after it has given up its VGPRs.
; variant reads_its_priority: undecided
; variant reads_all_its_state: undecided
; variant reads_its_wake_up: undecided
; variant reads_scc: proved
; fault move_after_deallocation: undecided
; fault move_behind_a_branch: undecided
; fault nop_after_deallocation: proved

kernel stateful
  either "s_setprio 3"
  either "s_sleep 1"
  s_wait_idle
  s_mov_b32 s4, 0
  unless reads_its_priority, "", "s_getreg_b32 s4, hwreg(4, 12, 2)"
  unless reads_all_its_state, "", "s_getreg_b32 s4, hwreg(4)"
  unless reads_its_wake_up, "", "s_getreg_b32 s4, hwreg(4, 1, 1)"
  unless reads_scc, "", "s_getreg_b32 s4, hwreg(4, 9, 1)"
  v_mov_b32 v1, s4
  global_store_b32 v0, v1, s[0:1]
  s_wait_xcnt 0
  s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
  unless move_after_deallocation, "", "v_mov_b32 v2, 0"
  unless nop_after_deallocation, "", "v_nop"
  s_cbranch_scc1 1f
  unless move_behind_a_branch, "s_nop 0", "v_mov_b32 v2, 0"
1:
  s_endpgm
descriptor stateful
