; A table that lies among the code, and moves with it.
; fault stale_address: layout
; fault late_entry_changed: undecided

kernel lookup
  v_lshlrev_b32 v1, 2, v0
  unless stale_address, "address_of 4, .Ltable", "address_of 4, .Lend"
  load_two 2, 1
  global_load_b32 v4, v2, s[4:5]
  s_wait_loadcnt 0
  global_store_b32 v1, v4, s[0:1]
.Lend:
  s_endpgm
.Ltable:
  .long 1, 2, 3
  unless late_entry_changed, ".long 4", ".long 5"
descriptor lookup
