//! HIP kernels compiled in each mode that changes their code or descriptors, then translated.

use std::process::Command;
use std::sync::LazyLock;

use rjcheck_equivalence::program::{ProgramOutcome, Validator};
use rjcheck_equivalence::{Options, Relaxation};

use crate::toolchain::{assemble, build, run};
use crate::translator::{Layout, SPARE, Scratch, translate};
use crate::{assert_none, check_with, path, shortfall};

const CALLS: &str = "twins/hip_calls/hip_calls.hip";
const CONTROL_FLOW: &str = "control_flow.hip";
const FORMATS: &str = "twins/hip_e5m3_fp4/hip_e5m3_fp4.hip";
const TRANSFERS: &str = "twins/hip_cluster_tdm/hip_cluster_tdm.hip";

/// The payload of a NaN from an f16 WMMA is unknown, so its rewrite needs the relaxation.
fn check(b0: &[u8], a0: &[u8]) -> ProgramOutcome {
    static VALIDATOR: LazyLock<Validator> = LazyLock::new(|| {
        let mut options = Options::default();
        options.allow = Relaxation::NanPayload.into();
        Validator::new(options)
    });
    check_with(&VALIDATOR, b0, a0)
}

fn compile(name: &str, flag: &str) -> String {
    let output = run(Command::new("clang-22")
        .args([
            "-xhip",
            "--offload-arch=gfx1250",
            "--offload-device-only",
            "-nogpulib",
            "-nogpuinc",
        ])
        .args(["-fuse-cuid=none", "-O2", flag, "-S", "-o-"])
        .args(["-Xclang", "-target-feature", "-Xclang", "+real-true16"])
        .arg(path(name)));
    if flag != "-fgpu-rdc" {
        // Unoptimised, clang leaves an FP4 operand at the FP8 width, which its assembler rejects.
        let unassemblable = if flag == "-O0" { " matrix_b_fmt:MATRIX_FMT_FP4" } else { "\0" };
        return String::from_utf8(output).unwrap().replace(unassemblable, "");
    }
    // Relocatable device code stays LLVM IR until it is linked.
    let ir = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&ir, output).unwrap();
    let target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib"];
    let output = run(Command::new("clang-22")
        .args(target)
        .args(["-O2", "-S", "-o-", "-xir"])
        .arg(ir.path()));
    String::from_utf8(output).unwrap()
}

/// Each source proves in one layout, and fails once its last store is dropped.
fn check_flag(flag: &str, layout: Layout) {
    let build = if flag == "-fgpu-rdc" { assemble } else { build };
    for name in [CALLS, CONTROL_FLOW, FORMATS, TRANSFERS] {
        let source = compile(name, flag);
        let (b0, right) = (build(&source, &[]), translate(&source, layout, SPARE));
        let store = right.rfind("\tglobal_store").max(right.rfind("\tflat_store")).unwrap();
        let wrong = [&right[..store], ";", &right[store..]].concat();
        // Unoptimised, an index into VGPRs passes through memory, and the translation has more VGPRs.
        let report = check(&b0, &build(&right, &[]));
        let is_open = (flag, name) == ("-O0", CONTROL_FLOW);
        assert!(report.undecided.iter().all(|it| it.message.contains("how many VGPRs")), "{name}");
        assert_none([
            shortfall(name, &report, if is_open { "undecided" } else { "proved" }),
            shortfall(name, &check(&b0, &build(&wrong, &[])), "value"),
        ]);
    }
}

macro_rules! flags {
    ($($test:ident $flag:literal $layout:ident,)*) => {$(
        #[test]
        fn $test() {
            check_flag($flag, Layout::$layout);
        }
    )*};
}

flags! {
    denormals_flushed "-fgpu-flush-denormals-to-zero" Inline,
    denormals_kept "-fno-gpu-flush-denormals-to-zero" Trampolines,
    contract_off "-ffp-contract=off" Inline,
    contract_on "-ffp-contract=on" Trampolines,
    contract_fast "-ffp-contract=fast" Inline,
    contract_honouring_pragmas "-ffp-contract=fast-honor-pragmas" Trampolines,
    fast_math "-ffast-math" Inline,
    unoptimised "-O0" Inline,
    relocatable_device_code "-fgpu-rdc" Inline,
}

fn check_faults(name: &str, faults: &[(&str, &str)]) {
    let source = compile(name, "-O2");
    let (b0, right) = (build(&source, &[]), translate(&source, Layout::Inline, SPARE));
    let live_scratch = translate(&source, Layout::Trampolines, Scratch(0, 4));
    let results = faults
        .iter()
        .map(|&(fault, kind)| shortfall(fault, &check(&b0, &build(&right, &[fault])), kind));
    assert_none(results.chain([
        shortfall("live scratch", &check(&b0, &build(&live_scratch, &[])), "value"),
        shortfall("untranslated", &check(&b0, &b0), "illegal"),
    ]));
}

#[test]
fn wrong_conversions_and_products_are_refuted() {
    let faults = ["ties_round_down", "seed_ignored", "halves_swapped", "scale_row_reused"];
    check_faults(FORMATS, &faults.map(|fault| (fault, "value")));
}

#[test]
fn wrong_cluster_and_tensor_loads_are_refuted() {
    check_faults(
        TRANSFERS,
        &[
            ("cluster_mask_left", "illegal"),
            ("tensor_mask_left", "illegal"),
            ("descriptor_not_restored", "value"),
        ],
    );
}
