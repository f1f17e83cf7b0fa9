; Code grows by pages, which moves .data and .bss. Addresses, prefetches and a table follow.
; fault stale_literal: layout
; fault next_element: layout
; fault stale_code_prefetch: warning
; fault table_swapped: value
; fault constant_changed: layout

.text
double:
  load_two 2, 1
  v_add_nc_u32 v4, v2, v3
  s_set_pc_i64 s[30:31]
negate:
  v_sub_nc_u32 v4, 0, v1
  s_set_pc_i64 s[30:31]

kernel tables
  s_load_b32 s8, s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  .long 0xf404a000 ; s_prefetch_inst_pc_rel, which the assembler gives no label
  unless stale_code_prefetch, ".long 0xf8000000+.Lcall-.Lprefetched", ".long 0xf8000008"
.Lprefetched:
  load_two 6, 1
  .ifdef A0
    .fill 2048, 4, 0xbf800000
  .endif
  unless next_element, "address_of 4, weights", "address_of 4, second_weight"
  global_load_b32 v5, v1, s[4:5]
  address_of 6, functions
  s_wait_kmcnt 0
  s_load_b64 s[10:11], s[6:7], s8 offset:0 scale_offset
  s_wait_kmcnt 0
.Lcall:
  s_swap_pc_i64 s[30:31], s[10:11]
  s_wait_loadcnt 0
  v_add3_u32 v4, v4, v5, v7
  s_get_pc_i64 s[4:5]
  unless stale_literal, "s_add_nc_u64 s[4:5], s[4:5], total@rel64+4", "s_add_nc_u64 s[4:5], s[4:5], total@rel64+4-8192"
  global_store_b32 v1, v4, s[4:5]
  s_endpgm
descriptor tables

.section .rodata, "a"
weights:
  .long 1
second_weight:
  unless constant_changed, ".long 2", ".long 3"
  .fill 64, 4, 5
.data
functions:
  unless table_swapped, ".quad double, negate", ".quad negate, double"
.bss
total:
  .zero 4096
