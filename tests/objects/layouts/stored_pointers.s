; One kernel stores a function's address and another calls it. A third stores its own PC.
; fault stored_callee_wrong: value
; fault uncalled_entry_wrong: value
; fault pc_moved: value

.text
callee:
  load_two 2, 1
  unless stored_callee_wrong, "v_add_nc_u32 v4, v2, v3", "v_sub_nc_u32 v4, v2, v3"
  s_set_pc_i64 s[30:31]
listed:
  unless uncalled_entry_wrong, "global_store_b32 v1, v0, s[0:1]", "global_store_b32 v1, v1, s[0:1]"
  s_set_pc_i64 s[30:31]

kernel publisher
  address_of 4, callee
  v_mov_b32 v2, s4
  v_mov_b32 v3, s5
  global_store_b64 v0, v[2:3], s[0:1]
  s_endpgm
descriptor publisher

kernel subscriber
  s_load_b64 s[4:5], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  s_wait_kmcnt 0
  s_swap_pc_i64 s[30:31], s[4:5]
  global_store_b32 v1, v4, s[0:1]
  s_endpgm
descriptor subscriber

kernel where
  unless pc_moved, "", "s_nop 0"
  s_get_pc_i64 s[4:5]
  v_mov_b32 v1, s4
  global_store_b32 v0, v1, s[0:1]
  s_endpgm
descriptor where

.data
  .quad listed
