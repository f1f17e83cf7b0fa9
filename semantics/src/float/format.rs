//! The number formats, and what their bit patterns mean.

use crate::word::{Bit, Value, Word, low_bits};

/// Which codes at the top of the exponent range are not numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Specials {
    /// The top exponent holds infinity and the NaNs.
    Ieee,
    /// Only the code of all ones is NaN, and there is no infinity.
    OneNan,
    None,
}

/// A binary float format. Codes sit in the low bits of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Format {
    signed: bool,
    exponent_bits: u8,
    fraction_bits: u8,
    specials: Specials,
}

const fn format(signed: bool, exponent_bits: u8, fraction_bits: u8, specials: Specials) -> Format {
    Format { signed, exponent_bits, fraction_bits, specials }
}

pub const F32: Format = format(true, 8, 23, Specials::Ieee);
pub const F16: Format = format(true, 5, 10, Specials::Ieee);
pub const BF16: Format = format(true, 8, 7, Specials::Ieee);
/// FP8.
pub const E4M3: Format = format(true, 4, 3, Specials::OneNan);
/// BF8.
pub const E5M2: Format = format(true, 5, 2, Specials::Ieee);
pub const E5M3: Format = format(false, 5, 3, Specials::OneNan);
pub const FP6: Format = format(true, 2, 3, Specials::None);
pub const BF6: Format = format(true, 3, 2, Specials::None);
pub const FP4: Format = format(true, 2, 1, Specials::None);
/// A power of two, with no zero.
pub const E8M0: Format = format(false, 8, 0, Specials::OneNan);

impl Format {
    /// As the instruction table spells it.
    pub fn named(name: &str) -> Option<Format> {
        Some(match name {
            "f32" => F32,
            "f16" => F16,
            "bf16" => BF16,
            "fp8" => E4M3,
            "bf8" => E5M2,
            "fp6" => FP6,
            "bf6" => BF6,
            "fp4" | "f4" => FP4,
            _ => return None,
        })
    }

    #[inline(always)]
    pub const fn fraction_bits(self) -> u32 {
        self.fraction_bits as u32
    }

    #[inline(always)]
    pub const fn magnitude_bits(self) -> u32 {
        (self.exponent_bits + self.fraction_bits) as u32
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.magnitude_bits() + self.signed as u32
    }

    #[inline(always)]
    pub const fn bias(self) -> u32 {
        low_bits(self.exponent_bits as u32 - 1)
    }

    #[inline(always)]
    pub const fn sign_bit(self) -> u32 {
        (self.signed as u32) << self.magnitude_bits()
    }

    #[inline(always)]
    pub const fn one(self) -> u32 {
        self.bias() << self.fraction_bits
    }

    /// The code of the largest finite value. The next code is infinity, or NaN if there is none.
    #[inline(always)]
    pub const fn max(self) -> u32 {
        let ones = low_bits(self.magnitude_bits());
        match self.specials {
            Specials::Ieee => ones - (1 << self.fraction_bits),
            Specials::OneNan => ones - 1,
            Specials::None => ones,
        }
    }

    #[inline(always)]
    pub const fn quiet_bit(self) -> u32 {
        1 << self.fraction_bits >> 1
    }

    /// The NaN of an invalid operation.
    #[inline(always)]
    pub const fn default_nan(self) -> u32 {
        self.sign_bit() | (self.max() + 1) | self.quiet_bit()
    }

    /// E8M0 is the one format whose lowest exponent is not for zero and the subnormals.
    #[inline(always)]
    pub(super) const fn has_subnormals(self) -> bool {
        self.fraction_bits > 0
    }

    #[inline(always)]
    pub fn magnitude<V: Value>(self, code: Word<V>) -> Word<V> {
        code & low_bits(self.magnitude_bits())
    }

    #[inline(always)]
    pub fn is_negative<V: Value>(self, code: Word<V>) -> Bit<V> {
        code.bit(self.magnitude_bits()) & self.signed
    }

    #[inline(always)]
    pub fn with_sign<V: Value>(self, negative: Bit<V>, magnitude: Word<V>) -> Word<V> {
        magnitude | (negative & self.signed).word() << self.magnitude_bits()
    }

    #[inline(always)]
    pub fn is_zero<V: Value>(self, code: Word<V>) -> Bit<V> {
        self.magnitude(code).eq(0) & self.has_subnormals()
    }

    #[inline(always)]
    pub fn is_infinite<V: Value>(self, code: Word<V>) -> Bit<V> {
        self.magnitude(code).eq(self.max() + 1) & matches!(self.specials, Specials::Ieee)
    }

    #[inline(always)]
    pub fn is_nan<V: Value>(self, code: Word<V>) -> Bit<V> {
        self.magnitude(code).gt(self.max() + u32::from(matches!(self.specials, Specials::Ieee)))
    }

    /// `code`, or a zero of its sign if it is subnormal and subnormals are not kept.
    #[inline(always)]
    pub fn flush<V: Value>(self, code: Word<V>, keep: Bit<V>) -> Word<V> {
        let subnormal = self.magnitude(code).lt(1 << self.fraction_bits);
        (subnormal & !keep).select(code & self.sign_bit(), code)
    }

    /// The number that `code` stands for.
    pub fn value(self, code: u32) -> f64 {
        let unpacked = self.unpack(Word(code), true.into());
        let magnitude = match (unpacked.nan.0, unpacked.infinite.0, unpacked.zero.0) {
            (1, ..) => f64::NAN,
            (_, 1, _) => f64::INFINITY,
            (.., 1) => 0.0,
            _ => f64::from(unpacked.significand.0) * 2f64.powi(unpacked.exponent.0 as i32 - 30),
        };
        if unpacked.negative.0 == 1 { -magnitude } else { magnitude }
    }
}
