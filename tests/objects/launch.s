; A kernel that grows on A0, with a note, data, and debug and unwind tables. `launch.rs` edits it.
.amdhsa_code_object_version 6
.cfi_sections .eh_frame, .debug_frame
.file 1 "k.hip"

kernel k
  .cfi_startproc
  .loc 1 1
  load_two 2, 0
  global_store_b64 v0, v[2:3], s[0:1]
  s_endpgm
  .cfi_endproc
.Lend:
  .size k, .Lend-k
; Apart, so that the line table ends with the kernel.
.section .text.padding, "ax"
  .fill 96, 4, 0xbf9f0000

.section .rodata, "a"
  .p2align 6
  .amdhsa_kernel k
    .amdhsa_next_free_vgpr 32
    .amdhsa_next_free_sgpr 8
    .amdhsa_wavefront_size32 1
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 16
    .amdhsa_group_segment_fixed_size 4096
    .amdhsa_private_segment_fixed_size 0
    .amdhsa_enable_private_segment 0
    .amdhsa_named_barrier_count 4
    .amdhsa_inst_pref_size 1
  .end_amdhsa_kernel

.data
  .p2align 10
  .quad 1

.section .debug_abbrev
  .byte 1, 0x11, 1, 0, 0
  .byte 2, 0x2e, 0, 0x11, 1, 0x12, 6, 0, 0
  .byte 0
.section .debug_info
  .long .Lunit_end-.Lunit
.Lunit:
  .short 4
  .long 0
  .byte 8, 1, 2
  .quad k
  .long .Lend-k
  .byte 0
.Lunit_end:

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--gfx1250
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .args: [{.offset: 0, .size: 8, .value_kind: by_value}]
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 4096
    .private_segment_fixed_size: 0
    .wavefront_size: 32
    .sgpr_count: 10
    .vgpr_count: 20
    .max_flat_workgroup_size: 256
...
.end_amdgpu_metadata
