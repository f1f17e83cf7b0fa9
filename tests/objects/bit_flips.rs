//! Flips single bits in the reachable code of right translations.
//!
//! A flip that still proves must be harmless by a test that shares nothing with the proof: either
//! the shadow executor cannot tell the two programs apart, or the emulator cannot tell the changed
//! instructions apart, on what the code before them computes, by any register that the shadow executor finds a use for.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng};
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_equivalence::{Checker, Options, Pair, Precondition, Verdict};
use rjcheck_semantics::isa::{AccessKind, Flow, Instruction, Register, Sgpr, Unit};

use crate::shadow::{self, Effect, decode};
use crate::{assert_none, check, read};

const FLIPS: usize = 200;
const PATHS: u64 = 8;
const EXEC: Register = Register::Sgpr(Sgpr::EXEC_LO);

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

/// The instructions among `earlier` that compute what `users` read or overwrite, going by their order alone.
fn slice(earlier: &[Located], users: [Instruction; 2]) -> Vec<Instruction> {
    let registers = |op: &Instruction, is_read: bool| -> BTreeSet<_> {
        let accesses =
            op.accesses(Default::default()).filter(|it| (it.kind == AccessKind::Read) == is_read);
        accesses
            .flat_map(|it| it.registers())
            .filter(|&it| it != EXEC && it != Register::Mode)
            .collect()
    };
    let touched = users.iter().flat_map(|user| [registers(user, true), registers(user, false)]);
    let (mut wanted, mut slice) = (BTreeSet::from_iter(touched.flatten()), Vec::new());
    for Located { instruction, .. } in earlier.iter().rev() {
        let written = registers(instruction, false);
        if !wanted.is_disjoint(&written) {
            wanted = &wanted - &written;
            if instruction.is_pure() && instruction.unit() != Unit::Matrix && slice.len() < 24 {
                wanted.extend(registers(instruction, true));
                slice.insert(0, *instruction);
            }
        }
    }
    slice
}

/// Whether, after `context`, `new` in place of the first of `window` leaves the same values in every used register.
fn compute_alike(
    good: &[u8],
    context: &[Instruction],
    window: &[Located],
    new: Instruction,
) -> bool {
    let old: Vec<_> = window.iter().map(|located| located.instruction).collect();
    let changed = [&[new], &old[1..]].concat();
    let mut pair = Pair::new(old.iter().copied().collect(), changed.iter().copied().collect());
    let end = window[0].address + 4 * pair.b0.words().len() as u64;
    if !context.is_empty() {
        [pair.b0, pair.a0] =
            [&old, &changed].map(|code| context.iter().chain(code).copied().collect());
        pair.preconditions.push(Precondition::bits(EXEC, u32::MAX, u32::MAX));
    }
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
    computes(&old[0])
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
            let mut windows =
                [1, 2, 3, 8].into_iter().filter_map(|length| code.get(index..index + length));
            let context = slice(&code[..index], [old, new]);
            let harmless = run_alike(&good, &flipped, None, !is_added)
                || windows.any(|window| {
                    [&[][..], &context].iter().any(|it| compute_alike(&good, it, window, new))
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
