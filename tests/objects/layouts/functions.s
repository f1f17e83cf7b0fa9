; Functions that outside code can enter are held to the whole calling convention.
; fault result_changed: value
; fault saved_vgpr_taken: value
; fault saved_sgpr_taken: value
; fault inactive_lanes_taken: value
; fault banks_left: value
; fault load_left_pending: hazard
; fault argument_read_early: hazard
; fault tail_call_argument: value
; fault argument_clobbered: value
; fault unusual_result: value

.text
function exported
  unless argument_read_early, "s_wait_loadcnt_dscnt 0", "s_wait_dscnt 0"
  s_wait_kmcnt 0
  v_add_nc_u32 v1, 4, v0
.ifdef A0
  ; A register that the caller does not count on is free, in the active lanes.
  unless saved_vgpr_taken, "v_mov_b32 v32, 0", "v_mov_b32 v40, 0"
  unless saved_sgpr_taken, "s_mov_b32 s40, 0", "s_mov_b32 s48, 0"
  unless inactive_lanes_taken, "", "v_writelane_b32 v33, s0, 3"
.endif
  unless result_changed, "v_xor_b32 v31, 3, v1", "v_xor_b32 v31, 5, v1"
  global_load_b32 v2, v1, s[0:1]
  unless load_left_pending, "s_wait_loadcnt 0"
  unless banks_left, "", "s_set_vgpr_msb 1"
  s_set_pc_i64 s[30:31]

; A function that takes an argument and gives a result outside the convention.
function odd
  s_wait_idle
  unless unusual_result, "v_add_nc_u32 v34, 1, v35", "v_add_nc_u32 v34, 2, v35"
  s_set_pc_i64 s[30:31]

function forwards
  s_wait_idle
  unless tail_call_argument, "v_mov_b32 v35, 1", "v_mov_b32 v35, 2"
  s_set_pc_i64 s[4:5]

kernel caller
  v_mov_b32 v35, 7
  address_of 4, slot
  s_load_b64 s[4:5], s[4:5], 0
  s_wait_kmcnt 0
  unless argument_clobbered, "", "v_mov_b32 v35, 8"
  s_swap_pc_i64 s[30:31], s[4:5]
  global_store_b32 v40, v34, s[36:37]
  s_endpgm
descriptor caller, 48

.data
slot: .quad odd
