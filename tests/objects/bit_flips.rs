//! Flips single bits in the reachable code of right translations.
//!
//! A flip that still proves must be harmless by a test that shares nothing with the proof: either
//! the shadow executor cannot tell the two programs apart, or the emulator cannot tell the changed
//! instructions apart by any register that the shadow executor finds a use for.

use rand::{Rng, SeedableRng};
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_equivalence::{Checker, Options, Pair, Verdict};
use rjcheck_semantics::isa::{AccessKind, Flow, Instruction, Register, Unit};

use crate::shadow::{self, Effect, decode};
use crate::{assert_none, check, read};

const FLIPS: usize = 400;
const PATHS: u64 = 8;

#[derive(Clone, Copy)]
struct Located {
    /// In the file.
    at: usize,
    address: u64,
    instruction: Instruction,
}

/// Each instruction in `.text`, less the padding after each function.
fn instructions(object: &[u8]) -> Vec<Located> {
    let image = CodeObject::parse(object).unwrap().image;
    let text = image.sections.iter().find(|section| section.executable).unwrap();
    let start = text.bytes.as_ptr().addr() - object.as_ptr().addr();
    let (mut found, mut at, mut in_padding) = (Vec::new(), start, false);
    while at < start + text.bytes.len() {
        let instruction = decode(&object[at..]).unwrap();
        if instruction.mnemonic() != "s_code_end"
            && !(in_padding && instruction.mnemonic() == "s_nop")
        {
            found.push(Located { at, address: text.address + (at - start) as u64, instruction });
            in_padding = matches!(instruction.flow(), Flow::End | Flow::Jump(_));
        }
        at += 4 * instruction.words().len();
    }
    found
}

type Spoil = Option<(u64, Register)>;

/// Whether `new` has the effects of `old` and, with `waits`, has waited by each for as much.
fn run_alike(old: &[u8], new: &[u8], spoil: Spoil, waits: bool) -> bool {
    let images = [old, new].map(|object| CodeObject::parse(object).unwrap().image);
    let same = |(old, new): (&Effect, &Effect)| {
        old.hash == new.hash
            && (!waits || new.in_flight.iter().all(|op| old.in_flight.contains(op)))
    };
    images[0].kernels.iter().all(|kernel| {
        (0..PATHS).all(|seed| {
            let old = shadow::trace(&images[0], kernel.entry(), seed, None);
            let new = shadow::trace(&images[1], kernel.entry(), seed, spoil);
            old.len() == new.len() && old.iter().zip(&new).all(same)
        })
    })
}

/// Whether `new` at `position` of `window` leaves the same values in every used register.
fn compute_alike(good: &[u8], window: &[Located], position: usize, new: Instruction) -> bool {
    let old: Vec<_> = window.iter().map(|located| located.instruction).collect();
    let changed = [&old[..position], &[new], &old[position + 1..]].concat();
    let mut pair = Pair::new(old.iter().copied().collect(), changed.iter().copied().collect());
    let end = window[0].address + 4 * pair.b0.words().len() as u64;
    let accesses = old.iter().chain([&new]).flat_map(|op| op.accesses(Default::default()));
    let written = accesses
        .filter(|access| access.kind != AccessKind::Read)
        .flat_map(|access| access.registers());
    pair.dead.registers =
        written.filter(|&register| run_alike(good, good, Some((end, register)), false)).collect();
    let checker = Checker::new(Options::default());
    // The emulator is silent about instructions that it cannot run.
    let runs = checker.check_briefly(&pair).is_ok_and(|report| report.undecided.is_empty());
    let computes = |op: &Instruction| op.unit() != Unit::Control || op.mnemonic() == "s_nop";
    computes(&old[position])
        && pair.a0.words().len() == pair.b0.words().len()
        && runs
        && checker.tell_apart(&pair, 0..500).is_none()
}

fn flip(name: &str, layout: &str) {
    let mut random = rand_pcg::Pcg64::seed_from_u64(1250);
    let b0 = read(&format!("twins/{name}/b0.hsaco"));
    let good = read(&format!("twins/{name}/good-{layout}.hsaco"));
    let code = instructions(&good);
    let mut survivors = Vec::new();
    for _ in 0..FLIPS {
        let index = random.random_range(0..code.len());
        let Located { at, instruction: old, .. } = code[index];
        let bit = random.random_range(0..32 * old.words().len());
        let mut flipped = good.clone();
        flipped[at + bit / 8] ^= 1 << (bit % 8);
        if check(&b0, &flipped).verdict == Verdict::Proved {
            let new = decode(&flipped[at..]).unwrap();
            // The wait that ends a trampoline is the translator's own, so B0 asks for nothing there.
            let is_added =
                code.get(index + 1).is_some_and(|next| next.instruction.mnemonic() == "s_branch")
                    && layout == "trampoline";
            // What comes before may show that some bits are 0, and what comes after may mask them.
            let mut windows = [0, 4, 16, 48].into_iter().flat_map(|before| [1, 2, 3, 8].map(|after| (before.min(index), after)));
            let harmless = run_alike(&good, &flipped, None, !is_added)
                || windows.any(|(before, after)| {
                    let window = code.get(index - before..index + after).unwrap_or(&code[index - before..]);
                    let start = window[..before].iter().rposition(|it| it.instruction.flow() != Flow::Next).map_or(0, |at| at + 1);
                    compute_alike(&good, &window[start..], before - start, new)
                });
            survivors.push((!harmless).then(|| format!("{at:#x}, bit {bit}: `{old}` to `{new}`")));
        }
    }
    assert!((1..FLIPS / 2).contains(&survivors.len()), "{} flips survive", survivors.len());
    assert_none(survivors);
}

#[test]
fn in_lds_kernels() {
    flip("hip_lds", "trampoline");
}

#[test]
fn in_matrix_kernels() {
    flip("hip_fp8_wmma", "inline");
}

#[test]
fn in_scheduling_mode_2() {
    flip("triton_mxfp4", "inline");
}

#[test]
fn the_second_opinion_sees_real_faults() {
    let twin = |name: &str| read(&format!("twins/hip_lds/{name}.hsaco"));
    for fault in ["ds-offset", "clobbered-vgpr", "missing-wait", "trampoline-return"] {
        assert!(
            !run_alike(&twin("good-trampoline"), &twin(&format!("bad-{fault}")), None, true),
            "{fault}"
        );
    }
}
