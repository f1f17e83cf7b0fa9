//! The bundled rules inside kernels: two sites in a row, in a loop, under divergent EXEC.

use std::collections::BTreeSet;
use std::fmt::Write;

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rjcheck_equivalence::program::Validator;
use rjcheck_equivalence::{Fragment, Options, Pair, Relaxation, Rule, Verdict};
use rjcheck_semantics::hwreg::banks_after;
use rjcheck_semantics::isa::{AccessKind, Banks, Register, Slot, Unit};

use crate::toolchain::{assemble, build};
use crate::{assert_none, check_with, shortfall};

const SHAPES: usize = 2;

fn written(code: &Fragment) -> BTreeSet<Register> {
    let (mut banks, mut written) = (Banks(0), BTreeSet::new());
    for (_, instruction) in code.instructions() {
        let writes = instruction.accesses(banks).filter(|access| access.kind != AccessKind::Read);
        written.extend(writes.flat_map(|access| access.registers()));
        banks = banks_after(&instruction, &Default::default(), banks).unwrap_or_default();
    }
    written
}

fn feeds_factor(code: &Fragment) -> bool {
    let written = written(code);
    let products = code.instructions().filter(|(_, it)| it.unit() == Unit::Matrix);
    let mut reads = products.flat_map(|(_, it)| it.accesses(Banks(0)));
    reads.any(|it| {
        matches!(it.slot, Some(Slot::Src0 | Slot::Src1))
            && it.registers().any(|it| written.contains(&it))
    })
}

/// A kernel that runs `site` twice, then stores every lane of each register that must match.
fn kernel(site: &Fragment, pair: &Pair, private_bytes: u32) -> Vec<u8> {
    let words: String = site.words().iter().map(|word| format!(".long {word:#x}\n")).collect();
    let settle = "s_wait_idle\n.rept 9\nv_nop\n.endr";
    let mut text = format!(
        "kernel k\ns_mov_b32 m0, 64\n.Lloop:\nv_cmpx_gt_u32 ttmp9, v0\n{words}{settle}\n{words}{settle}
         s_cselect_b32 s105, 1, 0\ns_mov_b32 exec_lo, -1\n"
    );
    let touched = &written(&pair.b0) | &written(&pair.a0);
    for (slot, register) in touched.difference(&pair.dead.registers).enumerate() {
        let (banks, source) = match register {
            Register::Vgpr(vgpr) => (vgpr.0 >> 8, format!("v{}", vgpr.0 & 255)),
            Register::Sgpr(sgpr) => (0, sgpr.to_string()),
            _ => (0, "s105".to_owned()),
        };
        let copy = format!("s_set_vgpr_msb {}\nv_mov_b32 v255, {source}", 0xc0 | banks);
        writeln!(text, "{copy}\ns_set_vgpr_msb 0x0c\nds_store_b32 v0, v255 offset:{}", 4 * slot)
            .unwrap();
    }
    text += "s_wait_idle\ns_set_vgpr_msb 0\ns_cmp_eq_u32 ttmp7, 0\n";
    assemble(
        &format!("{text}s_cbranch_scc0 .Lloop\ns_endpgm\ndescriptor k, 1024, {private_bytes}"),
        &[],
    )
}

/// Whether the next site would take a float that may differ as the bytes of a matrix.
fn multiplies_a_relaxed_result(pair: &Pair) -> bool {
    use rjcheck_semantics::isa::Slot;
    pair.allow != Default::default()
        && pair.b0.instructions().any(|(_, instruction)| {
            let vgprs = |slot| {
                let operand = instruction.operand(slot)?;
                let first = operand.vgpr(Default::default())?.0;
                Some(first..first + u16::from(operand.dwords))
            };
            let mut factors = [Slot::Src0, Slot::Src1].into_iter().filter_map(vgprs);
            vgprs(Slot::Dst).is_some_and(|d| factors.any(|it| it.start < d.end && d.start < it.end))
        })
}

#[test]
fn each_right_rule_proves_in_a_kernel() {
    let mut options = Options::default();
    options.allow = Relaxation::NanPayload.into();
    let validator = Validator::new(options);
    let mut random = rand_pcg::Pcg64::seed_from_u64(7);
    let mut results = Vec::new();
    for rule in Rule::bundled().iter().filter(|rule| rule.expected() == Verdict::Proved) {
        let mut shapes = rule.shapes().unwrap();
        shapes.retain(|shape| !shape.is_excluded().unwrap());
        shapes.retain(|shape| !multiplies_a_relaxed_result(&shape.pair().unwrap()));
        for shape in shapes.choose_multiple(&mut random, SHAPES) {
            let pair = shape.pair().unwrap();
            let report =
                check_with(&validator, &kernel(&pair.b0, &pair, 0), &kernel(&pair.a0, &pair, 256));
            // The second site would read the first one's relaxed NaN as a factor's bytes.
            let is_fed_back = report.undecided.iter().all(|it| it.message.contains("--allow"))
                && feeds_factor(&pair.b0);
            let expected = if is_fed_back && report.verdict == Verdict::Undecided {
                "undecided"
            } else {
                "proved"
            };
            results.push(shortfall(&format!("{} {shape}", rule.name()), &report, expected));
        }
    }
    assert_none(results);
}

#[test]
fn a_finding_names_the_rule_for_the_shape_of_its_instruction() {
    let forms = [
        ("v_cvt_f32_fp8_e64_dpp v2, v1 clamp row_shl:1", "fp8_e5m3_unpack_dpp"),
        ("ds_load_2addr_stride64_b64 v[2:5], v1 offset0:100", "ds_2addr"),
        ("ds_load_2addr_stride64_b64 v[2:5], v1 offset0:200", "ds_2addr_far"),
    ];
    for (form, name) in forms {
        let object = build(&format!("kernel k\n{form}\ns_endpgm\ndescriptor k"), &[]);
        let report = check_with(&Validator::new(Options::default()), &object, &object);
        let named = report.findings.iter().find_map(|finding| finding.remark.rule());
        assert_eq!(named.map(Rule::name), Some(name), "{form}");
    }
}
