//! A probe's kernel, as assembly for LLVM and as a loadable code object.

use super::Probe;
use crate::objects::writer::{FloatMode, Kernel, Needs};
use crate::running::rows::{Resources, epilogue, prologue};
use rjcheck_semantics::hwreg::{DENORM_16, DENORM_32, FP16_OVFL, ROUND_16, ROUND_32};
use rjcheck_semantics::word::Word;

const NAME: &str = "probe";
const SGPRS: u16 = 106;

impl Probe {
    pub fn code_object(&self) -> Vec<u8> {
        let kernel = Kernel {
            name: NAME.into(),
            words: self.harness().words().into(),
            vgprs: self.resources.vgprs,
            sgprs: SGPRS,
            float_mode: FloatMode::Default,
        };
        kernel.to_elf_with(Needs {
            mode: self.resources.mode,
            lds_bytes: self.resources.lds_bytes,
            scratch_bytes: self.resources.scratch_bytes,
            pointers: 2,
        })
    }

    pub fn assembly(&self) -> String {
        let Probe { name, stepping, resources, .. } = self;
        let Resources { lds_bytes: lds, vgprs, scratch_bytes: scratch, .. } = *resources;
        let has_scratch = u8::from(scratch > 0);
        let code: String = [prologue(), self.body.clone(), epilogue()]
            .concat()
            .lines()
            .map(|line| format!("\t{line}\n"))
            .collect();
        let [round32, round16, denorm32, denorm16, overflow] =
            [ROUND_32, ROUND_16, DENORM_32, DENORM_16, FP16_OVFL]
                .map(|field| field.of(Word(resources.mode)).0);
        format!(
            "; The {name} probe, for {stepping}. Launch one workgroup of 32 work-items.
\t.amdgcn_target \"amdgcn-amd-amdhsa--gfx1250\"
\t.amdhsa_code_object_version 6
\t.text
\t.protected {NAME}
\t.globl {NAME}
\t.p2align 8
\t.type {NAME},@function
{NAME}:
{code}\t.size {NAME}, . - {NAME}
\t; Instruction prefetch reads up to three cache lines past the code.
\t.p2alignl 7, 0xbf9f0000
\t.fill 96, 4, 0xbf9f0000

\t.rodata
\t.p2align 6
\t.amdhsa_kernel {NAME}
\t\t.amdhsa_group_segment_fixed_size {lds}
\t\t.amdhsa_private_segment_fixed_size {scratch}
\t\t.amdhsa_enable_private_segment {has_scratch}
\t\t.amdhsa_kernarg_size 16
\t\t.amdhsa_user_sgpr_kernarg_segment_ptr 1
\t\t.amdhsa_wavefront_size32 1
\t\t.amdhsa_next_free_vgpr {vgprs}
\t\t.amdhsa_next_free_sgpr {SGPRS}
\t\t.amdhsa_float_round_mode_32 {round32}
\t\t.amdhsa_float_round_mode_16_64 {round16}
\t\t.amdhsa_float_denorm_mode_32 {denorm32}
\t\t.amdhsa_float_denorm_mode_16_64 {denorm16}
\t\t.amdhsa_fp16_overflow {overflow}
\t.end_amdhsa_kernel

\t.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--gfx1250
amdhsa.kernels:
  - .name: {NAME}
    .symbol: {NAME}.kd
    .args:
      - {{.address_space: global, .offset: 0, .size: 8, .value_kind: global_buffer}}
      - {{.address_space: global, .offset: 8, .size: 8, .value_kind: global_buffer}}
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {lds}
    .private_segment_fixed_size: {scratch}
    .max_flat_workgroup_size: 32
    .wavefront_size: 32
    .sgpr_count: {SGPRS}
    .vgpr_count: {vgprs}
.end_amdgpu_metadata
"
        )
    }
}
