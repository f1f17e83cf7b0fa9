; A caller keeps a function's address in lanes of v40, and its callee borrows that register.
; fault never_saved: value
; fault other_slot: value
; fault lane_overwritten: value
; fault reloaded_in_fewer_lanes: value
; variant loads_over_it: undecided
; variant nulled_by_cmovk: proved

kernel caller
  address_of 4, target
  v_writelane_b32 v40, s4, 0
  v_writelane_b32 v40, s5, 1
  s_call_i64 s[30:31], borrower
  s_call_i64 s[30:31], saver
  v_readlane_b32 s4, v40, 0
  v_readlane_b32 s5, v40, 1
  .ifdef nulled_by_cmovk
    s_cmovk_i32 s4, 0
    s_cmovk_i32 s5, 0
  .endif
  s_swap_pc_i64 s[30:31], s[4:5]
  s_endpgm

borrower:
  .ifdef A0
    unless never_saved, "scratch_store_b32 off, v40, off offset:16"
    s_wait_storecnt 0
    v_mov_b32 v40, 7
    v_mov_b32 v1, v40
    .ifdef reloaded_in_fewer_lanes
      s_and_saveexec_b32 s8, -2
    .endif
    unless other_slot, "scratch_load_b32 v40, off, off offset:16", "scratch_load_b32 v40, off, off offset:20"
    s_wait_loadcnt 0
    unless reloaded_in_fewer_lanes, "", "s_mov_b32 exec_lo, s8"
  .else
    v_mov_b32 v1, 7
  .endif
  global_store_b32 v0, v1, s[0:1]
  .ifdef loads_over_it
    scratch_load_b32 v40, off, off offset:4
  .endif
  s_wait_idle
  s_set_pc_i64 s[30:31]

; It saves the active lanes only.
saver:
  s_mov_b32 exec_lo, -4
  scratch_store_b32 off, v40, off
  s_wait_storecnt 0
  v_mov_b32 v40, 9
  unless lane_overwritten, "", "v_writelane_b32 v40, 0, 0"
  global_store_b32 v0, v40, s[0:1]
  scratch_load_b32 v40, off, off
  s_wait_idle
  s_mov_b32 exec_lo, -1
  s_set_pc_i64 s[30:31]

target:
  global_store_b32 v0, v1, s[0:1]
  s_set_pc_i64 s[30:31]

either "descriptor caller, vgprs=48, private=16", "descriptor caller, vgprs=48, private=24"
