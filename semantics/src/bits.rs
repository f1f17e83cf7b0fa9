//! What is known of a word in every state, as a [`Domain`]. Running an instruction in it gives
//! constants, alignments and MODE from the same semantics as runs and proofs.

use crate::domain::{Domain, Scalar};
use crate::exec::{Machine, Prepared};
use crate::hwreg::{BANK_BITS, MODE_BITS};
use crate::isa::{AccessKind, Banks, Instruction, Register, Unit, Vgpr};
use crate::matrix::{Product, TILE_VGPRS};
use crate::model::{Facts, Model, Stepping};
use crate::wave::{VGPRS, Wave};
use crate::word::{Bit, Op, Value, Word, low_bits};
use crate::world::{Approximation, Condition, Event, Input, Transfer, World};
use std::borrow::Cow;

/// Some bits of a word, and an upper bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Known {
    pub zeros: u32,
    /// Also a lower bound.
    pub ones: u32,
    pub max: u32,
}

impl Known {
    pub const ANY: Known = Known { zeros: 0, ones: 0, max: u32::MAX };

    /// The bits of `mask` are as in `bits`.
    pub fn masked(bits: u32, mask: u32) -> Known {
        Known::new(!bits & mask, bits & mask, u32::MAX)
    }

    /// The value of the bits of `mask`, if they are all known.
    pub fn bits(self, mask: u32) -> Option<u32> {
        ((self.zeros | self.ones) & mask == mask).then_some(self.ones & mask)
    }

    pub fn admits(self, word: u32) -> bool {
        word & self.zeros == 0 && !word & self.ones == 0 && word <= self.max
    }

    /// This, as MODE, with these banks.
    pub fn with_banks(self, banks: Banks) -> Known {
        ((Word(self) & !BANK_BITS) | banks.to_mode()).0
    }

    pub fn exactly(bits: u32) -> Known {
        Known { zeros: !bits, ones: bits, max: bits }
    }

    fn new(zeros: u32, ones: u32, max: u32) -> Known {
        let max = max.min(!zeros);
        if max == ones {
            return Known::exactly(ones);
        }
        Known { zeros: zeros | !low_bits(32 - max.leading_zeros()), ones, max }
    }

    pub fn at_most(max: u32) -> Known {
        Known::new(0, 0, max)
    }

    pub fn value(self) -> Option<u32> {
        (self.ones == self.max).then_some(self.ones)
    }

    /// What holds of both: the join.
    pub fn either(self, other: Known) -> Known {
        Known::new(self.zeros & other.zeros, self.ones & other.ones, self.max.max(other.max))
    }

    fn truth(always: bool, never: bool) -> Known {
        if always || never { Known::exactly(always.into()) } else { Known::at_most(1) }
    }

    /// The bits of `self + other + carry` where both operands and the carry into them are known.
    fn sum(self, other: Known, carry: u32, max: Option<u32>) -> Known {
        let most = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let carries = !(most ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & carries;
        Known::new(!most & known, least & known, max.unwrap_or(u32::MAX))
    }

    fn shifted(self, op: Op, amount: u32) -> Known {
        let (possible, ones) = (op.eval(!self.zeros, amount), op.eval(self.ones, amount));
        let max = match op {
            Op::Shr => self.max >> amount,
            Op::Shl if amount <= self.max.leading_zeros() => self.max << amount,
            _ => u32::MAX,
        };
        Known::new(!possible, ones, max)
    }

    fn binary(op: Op, a: Known, b: Known) -> Known {
        match op {
            Op::Add => a.sum(b, 0, a.max.checked_add(b.max)),
            Op::Sub => {
                let complement = Known { zeros: b.ones, ones: b.zeros, max: !b.ones };
                a.sum(complement, 1, (a.ones >= b.max).then(|| a.max - b.ones))
            }
            Op::Mul => {
                let zeros = low_bits((a.zeros.trailing_ones() + b.zeros.trailing_ones()).min(32));
                Known::new(zeros, 0, a.max.saturating_mul(b.max))
            }
            Op::MulHi => {
                let zeros = (a.zeros.trailing_ones() + b.zeros.trailing_ones()).saturating_sub(32);
                Known::new(low_bits(zeros), 0, op.eval(a.max, b.max))
            }
            Op::And => Known::new(a.zeros | b.zeros, a.ones & b.ones, a.max.min(b.max)),
            Op::Or => Known::new(a.zeros & b.zeros, a.ones | b.ones, u32::MAX),
            Op::Xor => Known::new(
                a.zeros & b.zeros | a.ones & b.ones,
                a.zeros & b.ones | a.ones & b.zeros,
                u32::MAX,
            ),
            Op::Shl | Op::Shr | Op::Sar => match b.value() {
                Some(amount) => a.shifted(op, amount & 31),
                None => (0..32)
                    .filter(|&amount| {
                        amount & b.zeros == 0 && b.ones & 31 & !amount == 0 && amount <= b.max
                    })
                    .map(|amount| a.shifted(op, amount))
                    .reduce(Known::either)
                    .unwrap_or(Known::ANY),
            },
            Op::Eq => Known::truth(
                false,
                a.ones & b.zeros != 0 || a.zeros & b.ones != 0 || a.max < b.ones || b.max < a.ones,
            ),
            Op::LtSigned if (a.max | b.max) >> 31 != 0 => {
                let [a, b] = [a, b].map(|side| (Word(side) ^ (1 << 31)).0);
                Known::binary(Op::Lt, a, b)
            }
            Op::Lt | Op::LtSigned => Known::truth(a.max < b.ones, a.ones >= b.max),
            Op::Min => Known::new(a.zeros & b.zeros, a.ones & b.ones, a.max.min(b.max)),
            Op::Max => a.either(b),
            Op::LeadingZeros => Known::at_most(a.ones.leading_zeros()),
            Op::CountOnes => Known::at_most(a.zeros.count_zeros()),
        }
    }
}

impl Value for Known {
    fn constant(bits: u32) -> Known {
        Known::exactly(bits)
    }

    fn apply(op: Op, a: Known, b: Known) -> Known {
        match (a.value(), b.value()) {
            (Some(a), Some(b)) => Known::exactly(op.eval(a, b)),
            _ => Known::binary(op, a, b),
        }
    }

    fn select(condition: Known, yes: Known, no: Known) -> Known {
        match condition.value() {
            Some(0) => no,
            Some(_) => yes,
            None => yes.either(no),
        }
    }

    fn known(self) -> Option<u32> {
        self.value()
    }
}

/// The domain of [`Known`]. A vector is what holds in every lane, active or not.
#[derive(Clone, Copy)]
pub struct KnownBits;

impl Domain for KnownBits {
    type Value = Known;
    type Vector = Known;

    fn constant(bits: u32) -> Known {
        Known::exactly(bits)
    }

    fn splat(self, word: Word<Known>) -> Known {
        word.0
    }

    fn lane_ids(self) -> Known {
        Known::at_most(31)
    }

    fn map<const N: usize, const M: usize>(
        self,
        inputs: [&Known; N],
        op: impl Fn([Word<Known>; N]) -> [Word<Known>; M],
    ) -> [Known; M] {
        op(inputs.map(|&known| Word(known))).map(|word| word.0)
    }

    fn lane_bits(self, mask: Word<Known>) -> Known {
        Known::truth(mask.0.ones == u32::MAX, mask.0.max == 0)
    }

    fn ballot(self, bits: &Known) -> Word<Known> {
        Bit(*bits).select(u32::MAX, 0)
    }

    fn read_lane(self, vector: &Known, _: Word<Known>) -> Word<Known> {
        Word(*vector)
    }

    fn permute(self, vector: &Known, _: &Known) -> Known {
        *vector
    }

    fn write_lanes(self, target: &mut Known, mask: Word<Known>, new: &Known) {
        *target = Known::select(self.lane_bits(mask), *new, *target);
    }

    fn active(self, vector: &Known, _: Word<Known>) -> Cow<'_, Known> {
        Cow::Borrowed(vector)
    }

    fn multiply(self, _: &Product<'_, Self>, _: &[Known; TILE_VGPRS]) -> [Known; TILE_VGPRS] {
        [Known::ANY; TILE_VGPRS]
    }
}

/// What one instruction leaves in the registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Every register that may have changed, with its whole new content.
    pub written: Vec<(Register, Known)>,
    /// The facts that the known bits rely on.
    pub assumptions: Facts,
}

/// Runs `instruction` on what `read` knows of each register, a destination's old content included.
/// Nothing is known of what memory returns, nor of a result without semantics. Gives `None` if the
/// written registers cannot be named: MODE does not give their banks, or M0 their index.
pub fn execute(
    instruction: &Instruction,
    model: &Model,
    stepping: Stepping,
    mut read: impl FnMut(Register) -> Known,
) -> Option<Outcome> {
    let mode = Word(read(Register::Mode)) & MODE_BITS;
    let banks = mode.0.bits(BANK_BITS).map(Banks::from_mode);
    let accesses = instruction.accesses(banks.unwrap_or_default());
    let writes = accesses.filter(|access| access.kind != AccessKind::Read);
    let mut written: Vec<_> =
        writes.flat_map(|access| access.registers()).map(|it| (it, Known::ANY)).collect();
    if banks.is_none() && written.iter().any(|entry| matches!(entry.0, Register::Vgpr(_))) {
        return None;
    }
    written
        .retain(|entry| !matches!(entry.0, Register::Vgpr(vgpr) if usize::from(vgpr.0) >= VGPRS));
    let is_alu = matches!(instruction.unit(), Unit::Salu | Unit::Control | Unit::Valu);
    if !is_alu || written.is_empty() && !instruction.indexes_registers() {
        return Some(Outcome { written, ..Outcome::default() });
    }

    let mut world = Unknowns { read, in_doubt: false };
    let mut wave = Wave::new(&mut world);
    wave.set_mode(mode);
    let mut machine =
        Machine { domain: KnownBits, model: *model, stepping, wave: &mut wave, world: &mut world };
    if machine.execute(&Prepared::new(*instruction), 0).is_err() || world.in_doubt {
        return (!instruction.indexes_registers())
            .then(|| Outcome { written, ..Outcome::default() });
    }
    if instruction.indexes_registers() {
        written = wave.touched().map(|register| (register, Known::ANY)).collect();
    }
    for (register, known) in &mut written {
        *known = wave.register(KnownBits, &mut world, *register);
    }
    Some(Outcome { written, assumptions: wave.assumptions })
}

/// A world of which only the registers are known.
struct Unknowns<R> {
    read: R,
    /// The instruction took one of two ways, or may be undefined.
    in_doubt: bool,
}

impl<R: FnMut(Register) -> Known> World<KnownBits> for Unknowns<R> {
    fn input(&mut self, input: Input) -> Scalar<KnownBits> {
        Word(match input {
            Input::Sgpr(sgpr) => (self.read)(Register::Sgpr(sgpr)),
            Input::Scc => (self.read)(Register::Scc),
            _ => Known::ANY,
        })
    }

    fn entry_vgpr(&mut self, vgpr: Vgpr) -> Known {
        (self.read)(Register::Vgpr(vgpr))
    }

    fn load(&mut self, _: &Transfer<KnownBits>, _: u8) -> Known {
        Known::ANY
    }

    fn store(&mut self, _: &Transfer<KnownBits>, _: &[Known], _: Option<u32>) {}

    fn event(&mut self, _: Event<KnownBits>) {}

    fn reply(&mut self, _: u8) -> Known {
        Known::ANY
    }

    fn decide(&mut self, condition: Bit<Known>) -> bool {
        self.in_doubt |= condition.known().is_none();
        condition.known() == Some(true)
    }

    fn require(&mut self, _: Condition, holds: &Known) {
        self.in_doubt |= holds.value() != Some(1);
    }

    fn approximate(&mut self, _: Approximation, _: &[Known], _: Word<Known>) -> Option<Known> {
        Some(Known::ANY)
    }
}
