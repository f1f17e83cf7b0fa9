; Data that lies between the entries of a jump table, before its base, or beside a descriptor.
; fault payload_changed: layout
; fault last_payload_changed: layout
; fault unused_entry_changed: layout
; fault early_entry_changed: undecided
; fault descriptor_pointer_stale: layout
; fault descriptors_swapped: proved

kernel records
  s_and_b32 s3, s2, 8
  address_of 4, table
  s_load_b32 s6, s[4:5], s3
  s_load_b32 s10, s[4:5], s3 offset:4
  ; Nothing reads this result, but the bytes are no jump table.
  s_load_b32 s11, s[4:5], s3 offset:16
  global_load_b32 v4, v0, s[4:5] offset:16
  s_wait_idle
  s_get_pc_i64 s[8:9]
.Lbase:
  s_add_co_u32 s8, s8, s6
  s_add_co_ci_u32 s9, s9, 0
  s_set_pc_i64 s[8:9]
.Lfirst:
  load_two 2, 1
.Lsecond:
  v_add3_u32 v2, v2, v4, s10
  global_store_b32 v0, v2, s[0:1]
  s_endpgm

kernel centred
  address_of 4, .Lmiddle
  v_and_b32 v2, 4, v0
  v_sub_nc_u32 v2, 0, v2
  global_load_b32 v1, v2, s[4:5]
  unless descriptor_pointer_stale, "address_of 6, records.kd", "address_of 6, centred.kd"
  s_wait_loadcnt 0
  v_mov_b64 v[4:5], s[6:7]
  global_store_b32 v[4:5], v1, off
  s_endpgm
  unless early_entry_changed, ".long 5", ".long 6"
.Lmiddle:
  .long 7

.ifdef descriptor_pointer_stale
  .set descriptors_swapped, 1
.endif
unless descriptors_swapped, "descriptor records", "descriptor centred"
unless descriptors_swapped, "descriptor centred", "descriptor records"

.section .rodata, "a"
table:
  .long .Lfirst - .Lbase
  unless payload_changed, ".long 1", ".long 2"
  .long .Lsecond - .Lbase
  unless last_payload_changed, ".long 3", ".long 4"
  unless unused_entry_changed, ".long 5", ".long 6"
  .long 0, 0
