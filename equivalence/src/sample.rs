//! Random entry states, biased to the edges at which rewrites go wrong.
//!
//! Each word is a function of the sample's number and its own place, so both sides see the same
//! state in whatever order they read it.

use crate::state::Cell;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rjcheck_semantics::float::convert::from_signed;
use rjcheck_semantics::float::{Control, E8M0, F16, F32, Format};
use rjcheck_semantics::isa::{Banks, Instruction, Register, Sgpr, Slot, Type, Unit, Value, Vgpr};
use rjcheck_semantics::lanes::Lanes;
use rjcheck_semantics::word::{Word, low_bits};
use rjcheck_semantics::world::Input;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::array;
use std::hash::{BuildHasher, Hash};

fn pick<T: Copy, const N: usize>(random: &mut impl Rng, choices: [T; N]) -> T {
    choices[random.random_range(0..N)]
}

/// A float near a tie, a power of two or a limit of some narrower format.
fn edge_float(random: &mut impl Rng, format: Format) -> u32 {
    let (top, bias) = (2 * format.bias() + 1, format.bias());
    let exponent = match random.random_range(0..8) {
        0 => pick(random, [0, 0, 1, top - 1, top, top]),
        1 => random.random_range(0..=top),
        _ => random.random_range(bias.saturating_sub(26)..=top.min(bias + 18)),
    };
    let cut = random.random_range(0..=format.fraction_bits());
    let half = 1u32 << cut >> 1;
    let any: u32 = random.random();
    let low = pick(random, [0, 0, 1, half, half, half + 1, half.wrapping_sub(1), u32::MAX, any])
        & low_bits(cut);
    let high =
        pick(random, [0, u32::MAX, any, any]) & !low_bits(cut) & low_bits(format.fraction_bits());
    pick(random, [0, 0, format.sign_bit()]) | exponent << format.fraction_bits() | high | low
}

/// A word that is an edge case as an integer, a float or packed narrower values.
pub fn edge_word(random: &mut impl Rng) -> u32 {
    match random.random_range(0..10) {
        0 => random.random_range(0..=33),
        1 => (1u32 << random.random_range(0..32)).wrapping_add(pick(random, [0, 1, u32::MAX])),
        2 => pick(random, [0, u32::MAX, 0x8000_0000, 0x7fff_ffff]),
        3 => edge_float(random, F16) | edge_float(random, F16) << 16,
        4 => u32::from_le_bytes(array::from_fn(|_| {
            pick(random, [0, 1, 7, 8, 0x7f, 0x80, 0xf7, 0xf8, 0xfe, 0xff])
        })),
        5 | 6 => random.random(),
        _ => edge_float(random, F32),
    }
}

/// How an instruction reads a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Float(Format),
    /// Elements of A or B, and whether the first one starts at bit 0.
    Factor(Format, bool),
    Accumulator(Format),
    Scale,
    Address,
}

/// What the code suggests about useful inputs.
#[derive(Clone, Default)]
pub struct Hints {
    uses: FxHashMap<Register, Use>,
    constants: Vec<u32>,
}

impl Hints {
    /// Learns from `instruction`. The first use of a register counts.
    pub fn add(&mut self, instruction: &Instruction, banks: Banks) {
        // A scaled conversion is exact, and so can be refuted, only on ordinary values.
        let scaled = instruction.conversion().filter(|it| it.scaled).map(|it| it.from);
        for operand in instruction.operands() {
            let first = match (operand.vgpr(banks), operand.value) {
                (Some(vgpr), _) => Register::Vgpr(vgpr),
                (_, Value::Scalar(sgpr)) => Register::Sgpr(sgpr),
                (_, Value::Literal(bits)) => {
                    self.constants.push(bits as u32);
                    continue;
                }
                _ => continue,
            };
            let format = match operand.ty {
                Type::F32 => Some(F32),
                Type::F16 | Type::PkF16 => Some(F16),
                _ => None,
            };
            for index in 0..operand.dwords {
                let elements = |format: Format| {
                    Use::Factor(format, 32 * u32::from(index) % format.bits() == 0)
                };
                let factor = |side: usize| Some(elements(instruction.matrix()?.formats()?[side]));
                let how = match (instruction.unit(), operand.slot) {
                    (_, Slot::Dst | Slot::Sdst) => None,
                    (Unit::Matrix, Slot::Src0) => factor(0),
                    (Unit::Matrix, Slot::Src1) => factor(1),
                    (Unit::Matrix, Slot::Src2) => format.map(Use::Accumulator),
                    (_, Slot::Src0) if scaled.is_some() => scaled.map(elements),
                    (_, Slot::Src1 | Slot::Src2) if scaled.is_some() => {
                        Some(format.map_or(Use::Scale, elements))
                    }
                    (_, Slot::ScaleA | Slot::ScaleB) => Some(Use::Scale),
                    (_, Slot::Addr | Slot::LdsAddr) => Some(Use::Address),
                    _ => format.map(Use::Float),
                };
                let register = match first {
                    Register::Vgpr(vgpr) => Register::Vgpr(Vgpr(vgpr.0 + u16::from(index))),
                    _ => first,
                };
                if let Some(how) = how {
                    self.uses.entry(register).or_insert(how);
                }
            }
        }
    }

    pub fn use_of(&self, register: Register) -> Option<Use> {
        self.uses.get(&register).copied()
    }
}

/// What the matrices of a sample hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Matrices {
    /// Values near 1, so that sums are finite and have to round.
    Tame,
    /// A few finite values of any size.
    Sparse,
    /// A few codes of any kind, infinities and NaNs too.
    Special,
    /// A few small whole numbers, so that every sum is exact.
    Whole,
}

#[derive(Clone, Copy)]
pub struct Sample<'a> {
    number: u64,
    hints: &'a Hints,
    matrices: Matrices,
}

impl<'a> Sample<'a> {
    /// With `exact`, matrix products are meant not to round.
    pub fn new(number: u64, hints: &'a Hints, exact: bool) -> Sample<'a> {
        use Matrices::*;
        let matrices =
            if exact { Whole } else { [Whole, Tame, Sparse, Special][number as usize % 4] };
        Sample { number, hints, matrices }
    }

    fn random(&self, place: impl Hash) -> Pcg64Mcg {
        Pcg64Mcg::seed_from_u64(FxBuildHasher.hash_one((self.number, place)))
    }

    /// One of `count` choices.
    pub fn choose(&self, count: usize) -> usize {
        self.random(count).random_range(0..count)
    }

    fn word(&self, random: &mut impl Rng, how: Option<Use>) -> u32 {
        let packed = |bits: u32, element: &mut dyn FnMut() -> u32| {
            (0..32 / bits).fold(0, |word, i| word | element() << (i * bits))
        };
        match (how, self.hints.constants.choose(random)) {
            (Some(Use::Factor(format, aligned)), _)
                if aligned || self.matrices != Matrices::Whole =>
            {
                packed(format.bits(), &mut || self.factor(random, format))
            }
            (Some(Use::Factor(..)), _) => 0,
            (Some(Use::Accumulator(format)), _)
                if matches!(self.matrices, Matrices::Tame | Matrices::Whole) =>
            {
                packed(format.bits(), &mut || {
                    from_signed(format, Word(random.random_range(-9..=9) as u32), Control::ieee()).0
                })
            }
            (Some(Use::Accumulator(format)), _) => {
                packed(format.bits(), &mut || edge_float(random, format))
            }
            (Some(Use::Scale), _) if self.matrices != Matrices::Special => {
                packed(8, &mut || E8M0.one() + random.random_range(0..2))
            }
            (_, Some(&constant)) if random.random_ratio(1, 6) => {
                constant.wrapping_add(pick(random, [0, 0, 1, u32::MAX]))
            }
            _ => edge_word(random),
        }
    }

    fn factor(&self, random: &mut impl Rng, format: Format) -> u32 {
        let (sign, octave) = (pick(random, [0, format.sign_bit()]), 1 << format.fraction_bits());
        let magnitude = match self.matrices {
            Matrices::Tame => {
                format.one() + random.random_range(0..4 * octave) - 2 * octave.min(format.one() / 2)
            }
            _ if !random.random_ratio(1, 10) => return 0,
            Matrices::Whole => format.one() + pick(random, [1, 1, 2]) * octave,
            Matrices::Special if random.random_ratio(1, 16) => {
                return sign | (format.max() + 1) & low_bits(format.magnitude_bits());
            }
            _ => random.random_range(0..=format.max()),
        };
        sign | magnitude.min(format.max())
    }

    pub fn input(&self, input: Input) -> u32 {
        let mut random = self.random(input);
        let (any, lane): (u32, u32) = (random.random(), random.random_range(0..32));
        match input {
            Input::Sgpr(Sgpr::EXEC_LO) if self.number < 2 => u32::MAX,
            Input::Sgpr(Sgpr::EXEC_LO) => pick(
                &mut random,
                [!0, !0, !0, any, any, 1 << lane, !(1 << lane), low_bits(lane), 0],
            ),
            // The first samples use the usual MODE, since a witness that needs no other is the plainest.
            Input::Mode if self.number < 4 => 0xf0,
            Input::Mode | Input::Scc | Input::NanPayload => any,
            Input::Sgpr(sgpr) => self.word(&mut random, self.hints.use_of(Register::Sgpr(sgpr))),
            _ => edge_word(&mut random),
        }
    }

    pub fn vgpr(&self, vgpr: Vgpr) -> Lanes {
        let (mut random, how) = (self.random(vgpr), self.hints.use_of(Register::Vgpr(vgpr)));
        let like_addresses = match how {
            Some(Use::Address) => random.random_ratio(7, 8),
            None => random.random_ratio(1, 8),
            _ => false,
        };
        if !like_addresses {
            return array::from_fn(|_| self.word(&mut random, how));
        }
        let base = pick(&mut random, [0, 0, 1, 2, 4, 0x100, 0xfff0, 0x4_fff0]);
        let (stride, jitter) =
            (pick(&mut random, [0, 4, 4, 8, 16, 256, 512]), pick(&mut random, [1, 1, 1, 64]));
        array::from_fn(|lane| base + stride * lane as u32 + random.random_range(0..jitter))
    }

    /// A word of memory, or of a reply.
    pub fn cell(&self, cell: Cell) -> u32 {
        let mut random = self.random(cell);
        if random.random() { random.random() } else { self.word(&mut random, None) }
    }
}
