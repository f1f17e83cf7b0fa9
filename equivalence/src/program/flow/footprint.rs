//! Sets of registers, at a bit each.

use rjcheck_semantics::isa::{Register, Sgpr, Vgpr};
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub};

/// One more than 1024 needs, for tuples that run past the last register.
const WORDS: usize = 17;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Vgprs([u64; WORDS]);

/// Some VGPRs that share a word of [`Vgprs`]. Most operands are one such part.
#[derive(Clone, Copy)]
pub struct Part {
    index: usize,
    bits: u64,
}

impl Part {
    pub fn of_run(first: Vgpr, count: u16) -> impl Iterator<Item = Part> {
        let mut left = usize::from(first.0)..usize::from(first.0 + count).min(64 * WORDS);
        std::iter::from_fn(move || {
            let (index, offset) = (left.start / 64, left.start % 64);
            let count = left.len().min(64 - offset);
            left.start += count;
            (count > 0).then(|| Part { index, bits: u64::MAX >> (64 - count) << offset })
        })
    }

    /// What is left without `other`, which shares its word.
    pub fn without(self, other: Part) -> Option<Part> {
        Part { bits: self.bits & !other.bits, ..self }.if_any()
    }

    fn if_any(self) -> Option<Part> {
        (self.bits != 0).then_some(self)
    }
}

impl Vgprs {
    pub const ALL: Vgprs = Vgprs([u64::MAX; WORDS]);

    pub fn run(first: Vgpr, count: u16) -> Vgprs {
        let mut vgprs = Vgprs::default();
        vgprs.add(first, count);
        vgprs
    }

    pub fn add(&mut self, first: Vgpr, count: u16) {
        Part::of_run(first, count).for_each(|part| self.insert(part));
    }

    pub fn insert(&mut self, part: Part) {
        self.0[part.index] |= part.bits;
    }

    pub fn remove(&mut self, part: Part) {
        self.0[part.index] &= !part.bits;
    }

    /// Those of `part` that it holds, if there are any.
    pub fn among(&self, part: Part) -> Option<Part> {
        Part { bits: self.0[part.index] & part.bits, ..part }.if_any()
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        self.0.iter().enumerate().filter_map(|(index, &bits)| Part { index, bits }.if_any())
    }

    pub fn contains(&self, vgpr: Vgpr) -> bool {
        self.0.get(usize::from(vgpr.0 / 64)).is_some_and(|word| word >> (vgpr.0 % 64) & 1 != 0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    fn with(self, other: Vgprs, operation: impl Fn(u64, u64) -> u64) -> Vgprs {
        Vgprs(std::array::from_fn(|index| operation(self.0[index], other.0[index])))
    }
}

impl BitOr for Vgprs {
    type Output = Vgprs;
    fn bitor(self, other: Vgprs) -> Vgprs {
        self.with(other, |a, b| a | b)
    }
}

impl BitAnd for Vgprs {
    type Output = Vgprs;
    fn bitand(self, other: Vgprs) -> Vgprs {
        self.with(other, |a, b| a & b)
    }
}

impl Sub for Vgprs {
    type Output = Vgprs;
    fn sub(self, other: Vgprs) -> Vgprs {
        self.with(other, |a, b| a & !b)
    }
}

/// A bit for each operand code. SCC takes that of NULL.
pub fn scalar_bits(first: Register, count: u8) -> u128 {
    match first {
        Register::Sgpr(Sgpr(code)) => ((1 << count) - 1) << code,
        Register::Scc => u128::from(count) << Sgpr::NULL.0,
        Register::Vgpr(_) | Register::Mode => 0,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub scalars: u128,
    pub active: Vgprs,
    /// Those that count in the lanes that are off, too.
    pub inactive: Vgprs,
}

impl BitOrAssign for Footprint {
    fn bitor_assign(&mut self, other: Footprint) {
        self.scalars |= other.scalars;
        self.active = self.active | other.active;
        self.inactive = self.inactive | other.inactive;
    }
}

impl BitAndAssign for Footprint {
    fn bitand_assign(&mut self, other: Footprint) {
        self.scalars &= other.scalars;
        self.active = self.active & other.active;
        self.inactive = self.inactive & other.inactive;
    }
}
