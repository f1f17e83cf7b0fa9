//! Each form that A0 lacks has a bundled rule, or a reason why it has none.
//!
//! The instructions come from flipping bits of encodings, so they owe nothing to the rules' own shapes.

use super::*;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rjcheck_equivalence::Rule;
use rjcheck_semantics::forms::{condition_on_a0, illegal_on_a0, is_forbidden};
use rjcheck_semantics::isa::{Banks, Instruction, Opcode, Sgpr, Value};
use rjcheck_semantics::model::{Fact, Model};
use std::collections::BTreeMap;

/// How many steps are taken from each example, and how many instructions of each opcode are also proved.
const STEPS: usize = 1500;
const PROOFS: usize = 12;

/// The forms that `docs/findings.md` lists as having no rule in any shape, or only in some opcodes.
const WITHOUT_RULE: [Fact; 4] =
    [Fact::AddPc, Fact::BarrierIsfirst, Fact::BarrierState, Fact::Fsb64];

/// Why the others that it lists have no result on B0.
const UNDEFINED: [&str; 7] = [
    "past v1023",
    "with this kind of source",
    "reserves its scale_sel",
    "scale formats do not go",
    // These three are `v_cvt_pk_fp8_f16` with `clamp`.
    "with clamp",
    "with an input modifier",
    "in place of an inline float",
];

/// A walk over the encodings of `opcode`, one flipped bit at a time.
fn instructions(opcode: Opcode, random: &mut Pcg64Mcg) -> Vec<Instruction> {
    let mut found = Vec::new();
    for example in opcode.examples() {
        found.extend([example.plain].iter().chain(&example.modified));
        let mut last = example.plain;
        for _ in 0..STEPS {
            let mut words = last.words().to_vec();
            let bit = random.random_range(0..32 * words.len());
            words[bit / 32] ^= 1 << (bit % 32);
            words.push(random.random());
            let next = Instruction::decode(&words).ok().filter(|it| it.opcode() == opcode);
            if let Some(next) = next.filter(|it| !it.has_undefined_bits()) {
                last = next.canonical();
                found.push(last);
            }
        }
    }
    found
}

/// Only a trap handler owns these, and no shape has them.
fn has_trap_tuple(instruction: &Instruction) -> bool {
    let is_trap = |first: Sgpr| first > Sgpr::VCC_HI && first < Sgpr::NULL;
    instruction
        .operands()
        .any(|it| it.dwords > 1 && matches!(it.value, Value::Scalar(first) if is_trap(first)))
}

/// Whether the model gives `instruction` no result even on B0, so that nothing can be shown to equal it.
fn is_undefined(checker: &Checker, instruction: Instruction, banks: Banks) -> bool {
    let words: Vec<_> = instruction.words().iter().map(|word| format!(".long {word:#x}")).collect();
    let switch = format!("s_set_vgpr_msb {}", banks.0);
    let (pair, _) = pair(&format!("{switch} | {}", words.join(" | ")), &switch, "");
    let report = checker.check_briefly(&pair).unwrap();
    let mut reasons = report.undecided.iter().filter(|reason| reason.contains("(B0 line 2)"));
    reasons.any(|reason| UNDEFINED.iter().any(|it| reason.contains(it)))
}

#[test]
fn each_form_that_a0_lacks_has_a_rule_that_proves_it() {
    let (model, checker) = (Model::default(), Checker::new(Options::default()));
    let (mut random, mut faults, mut mended) = (Pcg64Mcg::seed_from_u64(13), BTreeMap::new(), 0);
    for opcode in
        Opcode::all().filter(|it| it.examples().iter().any(|it| it.plain.a0_fact().is_some()))
    {
        let mut shapes = Vec::new();
        for instruction in instructions(opcode, &mut random) {
            let banks = Banks(if random.random() { 0 } else { random.random() });
            let fact =
                illegal_on_a0(&instruction, &model).or(condition_on_a0(&instruction, &model));
            let Some(fact) = fact.filter(|it| !WITHOUT_RULE.contains(it)) else { continue };
            if is_forbidden(&instruction, banks) || has_trap_tuple(&instruction) {
                continue;
            }
            match Rule::mending(&[], fact, &instruction, banks) {
                Some(rule) => shapes.push((rule, instruction, banks)),
                None if is_undefined(&checker, instruction, banks) => {}
                None => drop(
                    faults
                        .entry(opcode)
                        .or_insert(format!("no rule for `{instruction}`, {banks:?}")),
                ),
            }
        }
        mended += shapes.len();
        for &(rule, instruction, banks) in
            shapes.iter().step_by(shapes.len().div_ceil(PROOFS).max(1))
        {
            let shape = rule.shape_of(&instruction, banks).unwrap();
            let verdict = match shape.pair() {
                Ok(pair) => Ok(checker.check_briefly(&pair).unwrap().verdict()),
                // A translator would pick other scratch registers.
                Err(error) if error.message.contains("overlap an operand") => continue,
                Err(error) => Err(error.message),
            };
            if verdict != Ok(Verdict::Proved) && !is_undefined(&checker, instruction, banks) {
                faults.insert(opcode, format!("{} {shape}: {verdict:?}", rule.name()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", Vec::from_iter(faults.into_values()).join("\n"));
    assert!(mended > 10_000, "{mended}");
}

#[test]
fn the_plainest_rule_is_named() {
    let named = [
        (
            "wmma_scale_regular",
            "v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[0:7] neg_lo:[0,0,1]",
        ),
        ("wmma_split_f16", "v_wmma_f16_16x16x128_fp8_fp8 v[0:3], v[8:23], v[24:39], 0"),
        (
            "wmma_split_f16_every_mode",
            "v_wmma_f16_16x16x128_fp8_fp8 v[0:3], v[8:23], v[24:39], 1.0",
        ),
        (
            "wmma_scale_m32",
            "v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0, 1, 2 matrix_a_reuse",
        ),
        ("ds_2addr", "ds_load_2addr_stride64_b64 v[0:3], v4 offset0:127"),
        ("ds_2addr_far", "ds_load_2addr_stride64_b64 v[0:3], v4 offset0:128"),
        ("ds_storexchg_2addr_via_scratch", "ds_storexchg_2addr_rtn_b32 v[0:1], v2, v3, v4"),
        ("cluster_load", "cluster_load_b32 v0, v[2:3], off th:TH_LOAD_NT scope:SCOPE_DEV"),
        ("flat_scratch_base_last", "v_mov_b64 v[0:1], src_flat_scratch_base_lo"),
    ];
    for (name, text) in named {
        let (_, instruction) = Fragment::parse(text).unwrap().instructions().next().unwrap();
        let fact = instruction.a0_fact().unwrap_or(Fact::Fsb64);
        assert_eq!(
            Rule::mending(&[], fact, &instruction, Banks(0)).map(Rule::name),
            Some(name),
            "{text}"
        );
    }
}
