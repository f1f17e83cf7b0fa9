; Right changes of order beside other differences, and near misses of them.
; fault written_before_mask: value
; fault used_too_early: value
; fault slot_moved: value
; fault address_dropped: layout
; variant address_hoisted: undecided
; variant address_in_region: undecided
; variant no_semantics: undecided
; variant past_no_semantics: undecided
; fault dead_load_strays: value

; A swap across a change of EXEC, and a renamed temporary after it.
kernel beside_a_mask
  s_and_saveexec_b32 s4, s2
  either "s_xor_b32 exec_lo, exec_lo, s3", "s_mul_i32 s5, s5, s5"
  either "s_mul_i32 s5, s5, s5", "s_xor_b32 exec_lo, exec_lo, s3"
  either "v_not_b32 v8, v0", "v_not_b32 v9, v0"
  either "v_add_nc_u32 v1, s5, v8", "v_add_nc_u32 v1, s5, v9"
  v_mov_b32 v8, 1
  v_mov_b32 v9, 2
  s_mov_b32 exec_lo, s4
  global_store_b32 v0, v1, s[0:1]
  global_store_b64 v0, v[8:9], s[0:1] offset:256
  s_endpgm
descriptor beside_a_mask

; One region narrows EXEC and then takes v9, which is dead only in the lanes that stay on.
kernel within_a_mask
  s_mov_b32 s4, exec_lo
  .ifdef A0
    unless written_before_mask, "s_and_b32 s6, s2, exec_lo", "v_not_b32 v9, v0"
    unless written_before_mask, "v_cmpx_eq_u32 0, 0", "s_and_b32 s6, s2, exec_lo"
    s_mov_b32 exec_lo, s6
    v_not_b32 v9, v0
    v_add_nc_u32 v1, 1, v9
  .else
    s_and_b32 exec_lo, s2, exec_lo
    v_not_b32 v8, v0
    v_add_nc_u32 v1, 1, v8
  .endif
  s_cbranch_vccz 1f
  v_add_nc_u32 v1, 2, v1
1:
  v_mov_b32 v8, 1
  v_mov_b32 v9, 2
  s_mov_b32 exec_lo, s4
  global_store_b32 v0, v1, s[0:1]
  global_store_b64 v0, v[8:9], s[0:1] offset:256
  s_endpgm
descriptor within_a_mask

; A swap just before a loop, whose first instruction is split.
kernel before_a_loop
  either "global_load_b32 v1, v0, s[0:1]", "s_mov_b32 s5, 1"
  either "s_mov_b32 s5, 1", "global_load_b32 v1, v0, s[0:1]"
1:
  either "global_load_b64 v[2:3], v0, s[0:1] offset:8", "global_load_b32 v2, v0, s[0:1] offset:8"
  either "", "global_load_b32 v3, v0, s[0:1] offset:12"
  s_wait_loadcnt 0
  v_add3_u32 v1, v1, v2, v3
  s_sub_co_u32 s5, s5, 1
  s_cbranch_scc0 1b
  global_store_b32 v0, v1, s[0:1]
  s_endpgm
descriptor before_a_loop

; A swap with a dead instruction, just before an address is built.
kernel before_an_address
  either "ds_load_b32 v1, v0", "s_mov_b32 s9, 1"
  .ifdef address_in_region
    either "s_mov_b32 s9, 1"
  .else
    either "s_mov_b32 s9, 1", "ds_load_b32 v1, v0"
  .endif
  .ifdef address_hoisted
    either "v_not_b32 v2, v0"
  .endif
  unless address_dropped, "address_of 4, constant"
  .ifdef address_hoisted
    either "", "v_not_b32 v2, v0"
  .endif
  .ifdef address_in_region
    either "", "ds_load_b32 v1, v0"
  .endif
  s_load_b32 s6, s[4:5], 0
  s_wait_idle
  v_add3_u32 v1, s6, v1, v2
  global_store_b32 v0, v1, s[0:1]
  s_endpgm
descriptor before_an_address

; A swap with an instruction that has no semantics.
kernel opaque
  .ifdef no_semantics
    either "s_mul_i32 s5, s2, s3", "v_pk_add_max_u16 v1, v2, v0, s2 clamp"
    either "v_pk_add_max_u16 v1, v2, v0, s2 clamp", "s_mul_i32 s5, s2, s3"
  .endif
  .ifdef past_no_semantics
    either "v_pk_add_max_u16 v1, v2, v0, s2 clamp", "s_mul_i32 s5, s2, s3"
    either "s_mul_i32 s5, s2, s3", "v_pk_add_max_u16 v1, v2, v0, s2 clamp"
  .endif
  v_add_nc_u32 v1, s5, v1
  global_store_b32 v0, v1, s[0:1]
  s_endpgm
descriptor opaque

; Loads whose results are dead. The second half of the split one does not stand for the next load.
kernel dead_loads
  global_atomic_add_u32 v1, v0, v0, s[0:1] th:TH_ATOMIC_RETURN
  s_cbranch_execz 1f
  either "ds_load_b64 v[2:3], v0 offset:8", "ds_load_b32 v2, v0 offset:8"
  either "", "ds_load_b32 v3, v0 offset:12"
  either "", "s_wait_dscnt 0"
  s_wait_loadcnt 0
  ds_load_i8 v1, v0
1:
  unless dead_load_strays, "s_mov_b32 s6, 0", "s_mov_b32 s6, -16"
  scratch_load_b32 v4, off, s6
  s_endpgm
descriptor dead_loads, private=16

; A function has no private size, and its own fixed slot is no spill.
.text
.globl own_slot
.type own_slot, @function
own_slot:
  s_wait_idle
  either "scratch_load_b32 v1, off, off offset:4", "v_not_b32 v2, v2"
  .ifdef used_too_early
    v_xor_b32 v2, v1, v2
  .endif
  .ifdef slot_moved
    scratch_load_b32 v1, off, off
  .else
    either "v_not_b32 v2, v2", "scratch_load_b32 v1, off, off offset:4"
  .endif
  s_wait_idle
  s_set_pc_i64 s[30:31]

.section .rodata, "a"
constant:
  .long 5
