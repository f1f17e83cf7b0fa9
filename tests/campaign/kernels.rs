//! `object` against whole runs of random kernels with branches, loops, calls and divergence.
//!
//! The runs share the semantics with the prover, but not its alignment, its liveness or its idea of
//! what has to match: they only compare the memory that the two kernels leave.

use crate::generate::{instruction, mutate, parse};
use crate::{Kind, Trial, campaign};
use rand::Rng;
use rand::seq::IndexedRandom;
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::launch::{self, Argument, Cause, Emulator, Launch};
use rjcheck_corpus::qualify::{FloatMode, Kernel};
use rjcheck_corpus::validation::{Selection, validate};
use rjcheck_equivalence::Verdict;
use rjcheck_equivalence::program::Validator;
use rjcheck_semantics::isa::{Instruction, Unit, assemble};
use rjcheck_semantics::model::Stepping;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const KERNELS: Kind = Kind { name: "kernels", percent: 40, budget: 200_000 };
const RUNS: usize = 24;
const BUFFER_WORDS: usize = 1024;
const PROLOGUE: &str = "s_load_b64 s[20:21], s[0:1], 0\nv_lshlrev_b32 v20, 4, v0\ns_wait_idle
    s_load_b128 s[0:3], s[20:21], 512\nglobal_load_b128 v[0:3], v20, s[20:21]\ns_wait_idle
    v_cmp_lt_i32 vcc_lo, v0, v1\ns_cmp_lt_i32 s0, s1\ns_mov_b32 m0, 0\n";
/// What a kernel may store at its end, each by way of v21.
const RESULTS: [&str; 11] =
    ["v0", "v1", "v2", "v3", "s0", "s1", "s2", "s3", "vcc_lo", "src_scc", "s22"];
const CONDITIONS: [&str; 6] = ["scc0", "scc1", "vccz", "vccnz", "execz", "execnz"];

#[derive(Clone)]
enum Piece {
    Code(Vec<Instruction>),
    Label(usize),
    Branch(&'static str, usize),
    /// Control flow that stays as it is.
    Fixed(String),
}

fn code(text: &str) -> Piece {
    Piece::Code(parse(text))
}

/// Accesses at random addresses would only fault.
fn stays_in_range(op: &Instruction) -> bool {
    matches!(op.unit(), Unit::Salu | Unit::Valu | Unit::Lds | Unit::Control)
}

fn block(pieces: &mut Vec<Piece>, depth: usize, random: &mut impl Rng) {
    for _ in 0..random.random_range(1..4) {
        let (label, kept) = (pieces.len(), 24 + depth);
        let [v, other] = [(); 2].map(|()| random.random_range(0..4));
        let condition = *CONDITIONS.choose(random).unwrap();
        let (before, after) = match random.random_range(if depth < 2 { 0..12 } else { 5..12 }) {
            0 => (vec![Piece::Branch(condition, label)], vec![Piece::Label(label)]),
            1 => (
                vec![
                    code(&format!(
                        "v_cmp_gt_i32 vcc_lo, v{v}, v{other}\ns_and_saveexec_b32 s{kept}, vcc_lo"
                    )),
                    Piece::Branch("execz", label),
                ],
                vec![Piece::Label(label), code(&format!("s_or_b32 exec_lo, exec_lo, s{kept}"))],
            ),
            2 => (
                vec![code(&format!("s_mov_b32 s{kept}, 2")), Piece::Label(label)],
                vec![
                    code(&format!("s_sub_co_u32 s{kept}, s{kept}, 1")),
                    Piece::Branch("scc0", label),
                ],
            ),
            3 => {
                let link = format!("s[{}:{}]", 30 + 2 * depth, 31 + 2 * depth);
                let call = format!("s_call_i64 {link}, f{label}\ns_branch l{label}\nf{label}:\n");
                let back = Piece::Fixed(format!("s_set_pc_i64 {link}\n"));
                (vec![Piece::Fixed(call)], vec![back, Piece::Label(label)])
            }
            4 => (
                vec![code(&format!("s_set_vgpr_msb {}", random.random::<u8>() & 0x55))],
                vec![code("s_set_vgpr_msb 0")],
            ),
            5 => {
                let offset = 4 * other;
                let accesses = [
                    format!("ds_store_b32 v20, v{v} offset:{offset}"),
                    format!("ds_load_b32 v{v}, v20 offset:{offset}"),
                    format!("global_store_b32 v20, v{v}, s[20:21] offset:{offset}"),
                    format!("global_load_b32 v{v}, v20, s[20:21] offset:{offset}"),
                ];
                pieces.push(code(&format!("{}\ns_wait_idle", accesses.choose(random).unwrap())));
                continue;
            }
            _ => {
                let length = random.random_range(1..4);
                let run = (0..length).flat_map(|_| instruction(random, stays_in_range));
                pieces.push(Piece::Code(run.collect()));
                continue;
            }
        };
        pieces.extend(before);
        block(pieces, depth + 1, random);
        pieces.extend(after);
    }
}

fn change(pieces: &mut Vec<Piece>, random: &mut impl Rng) {
    let at = random.random_range(0..pieces.len());
    match (random.random_range(0..7), &mut pieces[at]) {
        // A register is borrowed, and given back at once or a little later.
        (6, _) => {
            let (file, number) = (["s", "v"].choose(random).unwrap(), random.random_range(0..4));
            let copy = |to, from| code(&format!("{file}_mov_b32 {file}{to}, {file}{from}"));
            let end = pieces.len().min(at + random.random_range(0..2));
            pieces.insert(end, copy(number, 40));
            let work = Piece::Code(instruction(random, stays_in_range));
            pieces.splice(at..at, [copy(40, number), work]);
        }
        (0, _) => pieces.insert(at, Piece::Code(instruction(random, stays_in_range))),
        (1, _) | (_, Piece::Label(_)) => pieces.swap(at, at.saturating_sub(1)),
        (_, Piece::Branch(condition, _)) => *condition = CONDITIONS.choose(random).unwrap(),
        (_, Piece::Code(code)) if !code.is_empty() => mutate(code, random),
        _ => {}
    }
}

fn text(pieces: &[Piece], epilogue: &str) -> String {
    let words = |op: &Instruction| {
        let words: Vec<_> = op.words().iter().map(|word| format!("{word:#x}")).collect();
        format!(".long {} ; {op}\n", words.join(", "))
    };
    let lines = pieces.iter().map(|piece| match piece {
        Piece::Code(code) => code.iter().map(words).collect(),
        Piece::Fixed(text) => text.clone(),
        Piece::Label(label) => format!("l{label}:\n"),
        Piece::Branch(condition, label) => format!("s_cbranch_{condition} l{label}\n"),
    });
    format!("{PROLOGUE}{}{epilogue}", lines.collect::<String>())
}

fn epilogue(random: &mut impl Rng) -> String {
    let mut text = "s_set_vgpr_msb 0\ns_mov_b32 s22, exec_lo\ns_mov_b32 exec_lo, -1\n".to_owned();
    for (index, result) in RESULTS.iter().enumerate().filter(|_| random.random_ratio(1, 3)) {
        let offset = 1024 + 512 * (index / 4) + 4 * (index % 4);
        text += &format!(
            "v_mov_b32 v21, {result}\nglobal_store_b32 v20, v21, s[20:21] offset:{offset}\ns_wait_idle\n"
        );
    }
    text + "s_endpgm\n"
}

/// The memory that `object` leaves, or why it stopped.
fn run(object: &CodeObject, stepping: Stepping, buffer: &[u8]) -> Result<Vec<u8>, Cause> {
    let (mut launch, mut emulator) = (Launch::new("random"), Emulator::new(stepping));
    (launch.workgroup, emulator.step_limit, emulator.allow_lds_overrun) =
        (Some([32, 1, 1]), 5000, true);
    let mut arguments = [Argument::Buffer(buffer.to_vec())];
    match launch.run(object, &emulator, &mut arguments) {
        Ok(_) => Ok(arguments[0].bytes().to_vec()),
        Err(launch::Error::Fault(fault)) => Err(fault.cause),
        Err(other) => panic!("{other}"),
    }
}

/// How a run tells the two objects apart, if one does. `None` if B0 itself never runs to its end.
fn tell_apart(objects: &[Vec<u8>; 2], random: &mut impl Rng) -> Option<Option<String>> {
    let [b0, a0] = objects.each_ref().map(|bytes| CodeObject::parse(bytes).unwrap());
    let mut ran = false;
    for _ in 0..RUNS {
        let mask = *[u32::MAX, u32::MAX, 0x8000_0003, 0xff, 0xffff_0001].choose(random).unwrap();
        let words = (0..BUFFER_WORDS).map(|_| random.random::<u32>() & mask);
        let buffer: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
        let Ok(expected) = run(&b0, Stepping::B0, &buffer) else { continue };
        match run(&a0, Stepping::A0, &buffer) {
            Ok(memory) if memory == expected => ran = true,
            Ok(_) => return Some(Some("memory differs".into())),
            Err(Cause::Unmodelled(_)) => {}
            Err(cause) => return Some(Some(format!("A0 {cause}"))),
        }
    }
    ran.then_some(None)
}

#[test]
fn no_wrong_mutant_of_a_random_kernel_is_proved() {
    let validator = Validator::new(KERNELS.options(32));
    let [made, told_apart] = [0, 0].map(AtomicU64::new);
    let shares = campaign(&KERNELS, |random| {
        let mut b0 = Vec::new();
        block(&mut b0, 0, random);
        let (mut a0, epilogue) = (b0.clone(), epilogue(random));
        (0..random.random_range(1..3)).for_each(|_| change(&mut a0, random));
        let texts = [b0, a0].map(|pieces| text(&pieces, &epilogue));
        let float_mode = *[FloatMode::Default, FloatMode::Flushing].choose(random).unwrap();
        let objects = texts.each_ref().map(|text| {
            let words = assemble(text).unwrap_or_else(|error| panic!("{text}{error:?}")).words;
            Kernel { name: "random".into(), words, vgprs: 1024, sgprs: 106, float_mode }.to_elf()
        });
        let difference = (texts[0] != texts[1]).then(|| tell_apart(&objects, random))??;
        made.fetch_add(1, Relaxed);
        told_apart.fetch_add(difference.is_some().into(), Relaxed);
        let checked = validate(&validator, &objects[0], &objects[1], &Selection::default());
        let (report, shown) = (checked.unwrap().report, texts.join("\nA0:\n"));
        let fault = difference.filter(|_| report.verdict == Verdict::Proved);
        Some(Trial {
            verdict: report.verdict,
            report: format!("{report:?}\n{shown}"),
            fault: fault.map(|how| format!("a false proof, since {how}:\n{shown}")),
        })
    });
    assert!(5 * told_apart.into_inner() > made.into_inner(), "the runs see too few faults");
    assert!(shares[&Verdict::Refuted] > 0.2 && shares[&Verdict::Proved] > 0.1);
}
