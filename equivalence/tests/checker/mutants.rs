//! The checker's own test: no pair that the emulator can tell apart may be proved.
//!
//! Sampling is off in the checker here, so a wrong mutant reaches the terms and the solver.
//! `RJCHECK_MUTANTS` sets how many mutants each test makes.

use super::*;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use rjcheck_equivalence::Rule;
use rjcheck_semantics::exec::Prepared;
use rjcheck_semantics::isa::{Flow, Instruction, Sgpr, Value};
use rjcheck_semantics::lanes::Concrete;
use std::collections::BTreeMap;

const SAMPLES: u64 = 96;

fn count(default: u64) -> u64 {
    std::env::var("RJCHECK_MUTANTS").map_or(default, |count| count.parse().unwrap())
}

/// `instruction` with a few bits flipped: an operand, a constant, an opcode or a modifier changes.
fn flip(instruction: Instruction, random: &mut impl Rng) -> Instruction {
    let attempt = |_| {
        let mut words = [instruction.words(), &[random.random(); 2]].concat();
        for _ in 0..random.random_range(1..=2) {
            words[random.random_range(0..instruction.words().len())] ^=
                1 << random.random_range(0..32);
        }
        let mutant = Instruction::decode(&words).ok()?;
        (mutant.canonical() != instruction.canonical()
            && Prepared::<Concrete>::new(mutant).has_semantics())
        .then_some(mutant)
    };
    (0..200).find_map(attempt).unwrap_or(instruction)
}

fn mutate(code: &Fragment, random: &mut impl Rng) -> Fragment {
    let mut code: Vec<_> = code.instructions().map(|(_, instruction)| instruction).collect();
    // Padding is most of some rules, and changing it tests no value.
    let is_padding = |instruction: &Instruction| {
        instruction.mnemonic() == "v_nop" || instruction.mnemonic().starts_with("s_wait")
    };
    let at = (0..3)
        .map(|_| random.random_range(0..code.len()))
        .min_by_key(|&at| is_padding(&code[at]))
        .unwrap();
    match random.random_range(0..8) {
        0 => drop(code.remove(at)),
        1 if at > 0 => code.swap(at - 1, at),
        _ => code[at] = flip(code[at], random),
    }
    code.into_iter().collect()
}

fn listing(code: &Fragment) -> String {
    code.instructions().map(|(_, instruction)| format!("{instruction}\n")).collect()
}

/// Checks `count` pairs, and returns how many ended each way.
fn campaign(count: u64, make: impl Fn(&mut Pcg64Mcg) -> Pair + Sync) -> BTreeMap<Verdict, u64> {
    let mut options = Options::default();
    (options.samples, options.budget.resources) = (0, 3_000_000);
    let checker = Checker::new(options);
    let verdict = |seed| {
        let pair = make(&mut Pcg64Mcg::seed_from_u64(seed));
        let report = checker.check_briefly(&pair).ok()?;
        let context = || {
            format!(
                "seed {seed}, {:?} {:?}\nB0:\n{}A0:\n{}",
                pair.dead,
                pair.preconditions,
                listing(&pair.b0),
                listing(&pair.a0)
            )
        };
        if report.verdict() == Verdict::Proved {
            assert_eq!(
                checker.tell_apart(&pair, 0..SAMPLES).map(|state| state.to_string()),
                None,
                "a false proof: {}",
                context()
            );
        }
        // Where nothing is opaque, terms and emulator are the same function, so every model replays.
        let diverges = report.undecided.iter().any(|reason| reason.contains("internal error"));
        assert!(!diverges, "{:?}: {}", report.undecided, context());
        Some(report.verdict())
    };
    let mut verdicts = BTreeMap::new();
    for verdict in (0..count).into_par_iter().filter_map(verdict).collect::<Vec<_>>() {
        *verdicts.entry(verdict).or_default() += 1;
    }
    println!("{count} pairs: {verdicts:?}");
    verdicts
}

#[test]
fn no_wrong_mutant_of_a_proved_rule_is_proved() {
    let proved = Rule::bundled().iter().filter(|rule| rule.expected() == Verdict::Proved);
    let shapes: Vec<Vec<_>> = proved
        .map(|rule| {
            rule.shapes()
                .unwrap()
                .into_iter()
                .filter(|shape| !shape.is_excluded().unwrap())
                .collect()
        })
        .collect();
    let count = count(400);
    let verdicts = campaign(count, |random| {
        let mut pair = shapes.choose(random).unwrap().choose(random).unwrap().pair().unwrap();
        pair.a0 = mutate(&pair.a0, random);
        pair
    });
    assert!(verdicts[&Verdict::Refuted] > count / 3 && verdicts[&Verdict::Proved] > count / 50);
}

/// One instruction of each encoding and kind, from which random ones are reached by flipping bits.
const STARTS: &str = "s_and_b32 s0, s1, s2\ns_mov_b32 s0, 0x1234\ns_cmp_lt_u32 s0, s1\ns_and_saveexec_b32 s0, s1
    s_lshl_b64 s[0:1], s[2:3], s1\ns_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE, 0, 8)\ns_denorm_mode 3
    v_and_b32 v0, 0xff00, v2\nv_mov_b32 v0, v1\nv_cndmask_b32 v0, v1, v2, s0\nv_cmp_lt_u32 vcc_lo, v0, v1
    v_cmpx_gt_i32 s0, v1\nv_bfe_u32 v0, v1, 8, v2\nv_lshl_or_b32 v0, v1, 16, v2\nv_add_co_ci_u32 v0, s0, v1, v2, s1
    v_cvt_f16_f32 v0.h, v1\nv_max_num_f32 v0, v1, v2\nv_cvt_f32_fp8 v0, v1 byte_sel:1\nv_pk_max_u16 v0, v1, v2
    v_readlane_b32 s0, v1, s2\nv_writelane_b32 v0, s1, 3\nv_readfirstlane_b32 s0, v1\nv_mbcnt_lo_u32_b32 v0, -1, 0
    v_mov_b32 v0, v1 row_shr:1\nv_add_nc_u64 v[0:1], v[2:3], s[0:1]\nds_load_b32 v0, v1\nds_store_b16 v0, v1 offset:2
    scratch_store_b32 off, v0, off offset:4\nscratch_load_b32 v0, off, off offset:4\nglobal_load_b32 v0, v1, s[0:1]";

fn random_instruction(starts: &[Instruction], random: &mut impl Rng) -> Instruction {
    let start = *starts.choose(random).unwrap();
    let walked =
        (0..random.random_range(0..6)).fold(start, |instruction, _| flip(instruction, random));
    // A few registers, so that instructions feed each other.
    let crowded = walked.with_registers(|operand| {
        let number = random.random_range(0..4) & if operand.dwords > 1 { 2 } else { 3 };
        match operand.value {
            Value::Vgpr(_) => Value::Vgpr(number),
            Value::Scalar(sgpr) if sgpr < Sgpr::VCC_LO && operand.dwords <= 2 => {
                Value::Scalar(Sgpr(number))
            }
            other => other,
        }
    });
    crowded.filter(|instruction| instruction.flow() == Flow::Next).unwrap_or(start)
}

#[test]
fn no_wrong_mutant_of_a_random_sequence_is_proved() {
    let parse = |text: &str| {
        Fragment::parse(text)
            .unwrap()
            .instructions()
            .map(|(_, instruction)| instruction)
            .collect::<Vec<_>>()
    };
    let (starts, drain) = (parse(STARTS), parse("s_wait_idle")[0]);
    let count = count(400);
    let verdicts = campaign(count, |random| {
        let mut b0 = Vec::new();
        for _ in 0..random.random_range(1..6) {
            let instruction = random_instruction(&starts, random);
            b0.extend(
                [instruction].into_iter().chain(instruction.counters().next().map(|_| drain)),
            );
        }
        let b0: Fragment = b0.into_iter().collect();
        let mut pair = Pair::new(b0.clone(), mutate(&b0, random));
        // With much of the state dead, many mutants are right, and near misses are common.
        let dead: Vec<_> = "v0 v1 v2 v3 s0 s1 s2 s3 vcc scc scratch"
            .split(' ')
            .filter(|_| random.random())
            .collect();
        pair.dead = dead.join(",").parse().unwrap();
        pair
    });
    assert!(verdicts[&Verdict::Refuted] > count / 4 && verdicts[&Verdict::Proved] > count / 10);
}
