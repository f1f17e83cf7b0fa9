; A prefetch of constants below the code, by its distance from the instruction.
; fault stale_distance: warning

kernel prefetch
  v_lshlrev_b32 v1, 2, v0
  load_two 2, 1
  .ifdef A0
    unless stale_distance, "s_prefetch_data_pc_rel -0x2008, null, 0", "s_prefetch_data_pc_rel -0x2000, null, 0"
  .else
    s_prefetch_data_pc_rel -0x2000, null, 0
  .endif
  global_store_b64 v1, v[2:3], s[0:1]
  s_endpgm
descriptor prefetch

.section .rodata, "a"
  .fill 8192, 1, 1
