//! Integers of several words, and the exact sum inside a fused multiply-add.

use super::{Control, Rounding, Unpacked};
use crate::word::{Bit, Value, Word};

/// An unsigned integer, lowest word first. `N` is a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Limbs<V, const N: usize>(pub [Word<V>; N]);

impl<V: Value, const N: usize> Limbs<V, N> {
    const BITS: u32 = 32 * N as u32;

    #[inline(always)]
    fn build(word: impl Fn(usize) -> Word<V>) -> Self {
        let mut words = [0.into(); N];
        for (index, place) in words.iter_mut().enumerate() {
            *place = word(index);
        }
        Limbs(words)
    }

    #[inline(always)]
    pub fn small(low: Word<V>) -> Self {
        Self::build(
            #[inline(always)]
            |index| if index == 0 { low } else { 0.into() },
        )
    }

    /// Words past either end are 0.
    #[inline(always)]
    fn word(self, index: usize) -> Word<V> {
        if index < N { self.0[index] } else { 0.into() }
    }

    #[inline(always)]
    pub fn select(condition: Bit<V>, yes: Self, no: Self) -> Self {
        Self::build(
            #[inline(always)]
            |index| condition.select(yes.0[index], no.0[index]),
        )
    }

    /// Whether any of the lowest `words` is not 0.
    #[inline(always)]
    pub fn any(self, words: usize) -> Bit<V> {
        let mut bits = Word::from(0);
        for word in &self.0[..words] {
            bits = bits | *word;
        }
        bits.ne(0)
    }

    /// The sum, or the difference if `subtract`, and the carry out.
    #[inline(always)]
    pub fn add(mut self, other: Self, subtract: Bit<V>) -> (Self, Bit<V>) {
        let mut carry = subtract;
        for (word, other) in self.0.iter_mut().zip(other.0) {
            (*word, carry) = word.carrying_add(other ^ subtract.word().negated(), carry);
        }
        (self, carry)
    }

    #[inline(always)]
    pub fn leading_zeros(self) -> Word<V> {
        let mut zeros = Word::from(0);
        for word in self.0 {
            zeros = word.eq(0).select(zeros + 32, word.leading_zeros());
        }
        zeros
    }

    /// The amount counts modulo the width.
    #[inline(always)]
    pub fn shift_left(mut self, amount: Word<V>) -> Self {
        for stage in 0..N.ilog2() {
            let moved = Self::build(
                #[inline(always)]
                |index| self.word(index.wrapping_sub(1 << stage)),
            );
            self = Self::select(amount.bit(5 + stage), moved, self);
        }
        Self::build(
            #[inline(always)]
            |index| (self.0[index] << amount) | (self.word(index.wrapping_sub(1)) >> 1 >> !amount),
        )
    }

    /// Shifts by any amount, if the top bit is clear. Also returns whether a one was lost.
    #[inline(always)]
    pub fn shift_right(mut self, amount: Word<V>) -> (Self, Bit<V>) {
        let (amount, mut lost) = (amount.min(Self::BITS - 1), Bit::from(false));
        for stage in 0..N.ilog2() {
            let moved = Self::build(
                #[inline(always)]
                |index| self.word(index + (1 << stage)),
            );
            lost = lost | (amount.bit(5 + stage) & self.any(1 << stage));
            self = Self::select(amount.bit(5 + stage), moved, self);
        }
        let shifted = Self::build(
            #[inline(always)]
            |index| (self.0[index] >> amount) | (self.word(index + 1) << 1 << !amount),
        );
        (shifted, lost | (self.0[0] & amount.ones()).ne(0))
    }

    /// As [`Limbs::shift_right`], with the lowest bit set if a one was lost.
    #[inline(always)]
    pub fn shift_right_sticky(self, amount: Word<V>) -> Self {
        let (mut shifted, lost) = self.shift_right(amount);
        shifted.0[0] = shifted.0[0] | lost;
        shifted
    }
}

/// `integer` * 2^`exponent`, unless a flag says otherwise. The top bit of `integer` is clear.
#[derive(Clone, Copy, Debug)]
pub struct Term<V, const N: usize> {
    pub negative: Bit<V>,
    pub exponent: Word<V>,
    pub integer: Limbs<V, N>,
    pub zero: Bit<V>,
    pub infinite: Bit<V>,
    pub nan: Bit<V>,
}

impl<V: Value, const N: usize> Term<V, N> {
    /// The sum, with a low bit set if any were lost. Both integers have two or three leading
    /// zeros and end in several more, so bits are lost only where at most one can cancel.
    #[inline(always)]
    pub fn plus(self, other: Self, control: Control<V>) -> Self {
        let nothing = Limbs::small(0.into());
        let (a, b) = (
            Limbs::select(self.zero, nothing, self.integer),
            Limbs::select(other.zero, nothing, other.integer),
        );
        let swap = self.zero | (!other.zero & self.exponent.lt_signed(other.exponent));
        let distance = swap.select(other.exponent - self.exponent, self.exponent - other.exponent);
        let aligned = Limbs::select(swap, a, b).shift_right_sticky(distance);
        let opposite = self.negative ^ other.negative;
        let (sum, carry) = Limbs::select(swap, b, a).add(aligned, opposite);
        let below = opposite & !carry;
        let integer = nothing.add(sum, below).0;

        let (zero, infinite) = (!integer.any(N), self.infinite | other.infinite);
        let sign = swap.select(other.negative, self.negative) ^ below;
        let sign = (zero & opposite).select(control.rounds(Rounding::Down), sign);
        let sign = self.infinite.select(self.negative, other.infinite.select(other.negative, sign));
        Term {
            negative: Bit(sign.0),
            exponent: swap.select(other.exponent, self.exponent),
            integer,
            zero,
            infinite,
            nan: self.nan | other.nan | (self.infinite & other.infinite & opposite),
        }
    }

    /// The same sign and flags, with another magnitude.
    #[inline(always)]
    pub fn with<const M: usize>(self, exponent: Word<V>, integer: Limbs<V, M>) -> Term<V, M> {
        let Term { negative, zero, infinite, nan, .. } = self;
        Term { negative, exponent, integer, zero, infinite, nan }
    }

    /// The same value with exactly one leading zero.
    #[inline(always)]
    pub fn normalized(self) -> Self {
        let shift = self.integer.leading_zeros() - 1;
        Term { exponent: self.exponent - shift, integer: self.integer.shift_left(shift), ..self }
    }

    /// The top word of a normalized value, with a low bit set if any were lost.
    #[inline(always)]
    pub fn narrowed(self) -> Unpacked<V> {
        let Term { negative, zero, infinite, nan, .. } = self;
        let significand = self.integer.0[N - 1] | self.integer.any(N - 1);
        let exponent = self.exponent + (Limbs::<V, N>::BITS - 2);
        Unpacked { negative, exponent, significand, zero, infinite, nan }
    }
}
