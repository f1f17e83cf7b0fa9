//! 64-bit arithmetic on two words.

use super::{Bit, Value, Word};
use std::ops;

/// A 64-bit value as a register pair holds it.
#[derive(Clone, Copy, Debug)]
pub struct Wide<V> {
    pub lo: Word<V>,
    pub hi: Word<V>,
}

impl<V: Value> From<u64> for Wide<V> {
    #[inline(always)]
    fn from(bits: u64) -> Self {
        Wide { lo: (bits as u32).into(), hi: ((bits >> 32) as u32).into() }
    }
}

impl<V: Value> ops::Add for Wide<V> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (lo, carry) = self.lo.carrying_add(other.lo, false.into());
        Wide { lo, hi: self.hi + other.hi + carry }
    }
}

impl<V: Value> ops::Sub for Wide<V> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Wide { lo: self.lo - other.lo, hi: self.hi - other.hi - self.lo.lt(other.lo) }
    }
}

impl<V: Value> ops::Mul for Wide<V> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let hi = self.lo.mul_hi(other.lo) + self.lo * other.hi + self.hi * other.lo;
        Wide { lo: self.lo * other.lo, hi }
    }
}

impl<V: Value> ops::Shl<Word<V>> for Wide<V> {
    type Output = Self;
    /// Only six bits of the amount count.
    #[inline(always)]
    fn shl(self, amount: Word<V>) -> Self {
        let (far, lo) = (amount.bit(5), self.lo << amount);
        let hi = (self.hi << amount) | (self.lo >> 1 >> !amount);
        Wide { lo: far.select(0, lo), hi: far.select(lo, hi) }
    }
}

impl<V: Value> ops::Shr<Word<V>> for Wide<V> {
    type Output = Self;
    /// Only six bits of the amount count.
    #[inline(always)]
    fn shr(self, amount: Word<V>) -> Self {
        let (far, hi) = (amount.bit(5), self.hi >> amount);
        let lo = (self.lo >> amount) | (self.hi << 1 << !amount);
        Wide { lo: far.select(hi, lo), hi: far.select(0, hi) }
    }
}

impl<V: Value> Wide<V> {
    #[inline(always)]
    pub fn signed(lo: Word<V>) -> Self {
        Wide { lo, hi: lo.sar(31) }
    }

    #[inline(always)]
    pub fn unsigned(lo: Word<V>) -> Self {
        Wide { lo, hi: 0.into() }
    }

    /// Applies a bitwise operation to both words.
    #[inline(always)]
    pub fn zip(self, other: Self, op: impl Fn(Word<V>, Word<V>) -> Word<V>) -> Self {
        Wide { lo: op(self.lo, other.lo), hi: op(self.hi, other.hi) }
    }

    #[inline(always)]
    pub fn eq(self, other: Self) -> Bit<V> {
        self.lo.eq(other.lo) & self.hi.eq(other.hi)
    }

    #[inline(always)]
    pub fn lt(self, other: Self) -> Bit<V> {
        self.hi.lt(other.hi) | (self.hi.eq(other.hi) & self.lo.lt(other.lo))
    }

    #[inline(always)]
    pub fn lt_signed(self, other: Self) -> Bit<V> {
        self.lt(other) ^ (self.hi ^ other.hi).bit(31)
    }

    /// Only six bits of the amount count.
    #[inline(always)]
    pub fn sar(self, amount: Word<V>) -> Self {
        let (far, hi) = (amount.bit(5), self.hi.sar(amount));
        Wide { lo: far.select(hi, (self >> amount).lo), hi: far.select(self.hi.sar(31), hi) }
    }

    #[inline(always)]
    pub fn select(condition: Bit<V>, yes: Self, no: Self) -> Self {
        Wide { lo: condition.select(yes.lo, no.lo), hi: condition.select(yes.hi, no.hi) }
    }
}
