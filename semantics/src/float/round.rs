//! Taking a float apart, and rounding a result back into a format.

use super::{BF16, F16, F32, Format};
use crate::hwreg;
use crate::word::{Bit, Value, Word, low_bits};

/// The rounding modes, numbered as in MODE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

/// How one format is rounded and flushed.
#[derive(Clone, Copy, Debug)]
pub struct Control<V> {
    /// A [`Rounding`].
    pub rounding: Word<V>,
    pub keep_inputs: Bit<V>,
    pub keep_outputs: Bit<V>,
    /// A finite overflow gives the largest finite value.
    pub saturate: Bit<V>,
}

impl<V: Value> Control<V> {
    /// Round to nearest even and keep subnormals, whatever MODE says.
    #[inline(always)]
    pub fn ieee() -> Self {
        Control {
            rounding: 0.into(),
            keep_inputs: true.into(),
            keep_outputs: true.into(),
            saturate: false.into(),
        }
    }

    /// What `mode` selects for `format`.
    #[inline(always)]
    pub fn of(mode: Word<V>, format: Format) -> Self {
        if format == BF16 {
            // §7.7: of MODE, bf16 heeds only FP16_OVFL.
            return Control { saturate: mode.bit(hwreg::FP16_OVFL.offset), ..Control::ieee() };
        }
        let (rounding, denormals) = if format == F32 {
            (hwreg::ROUND_32, hwreg::DENORM_32)
        } else {
            (hwreg::ROUND_16, hwreg::DENORM_16)
        };
        Control {
            rounding: rounding.of(mode),
            keep_inputs: mode.bit(denormals.offset),
            keep_outputs: mode.bit(denormals.offset + 1),
            saturate: mode.bit(hwreg::FP16_OVFL.offset) & (format == F16),
        }
    }

    /// What `mode` selects for f64, which shares its fields with f16.
    #[inline(always)]
    pub fn of_double(mode: Word<V>) -> Self {
        Control { saturate: false.into(), ..Control::of(mode, F16) }
    }

    #[inline(always)]
    pub fn rounding(self, rounding: Rounding) -> Self {
        Control { rounding: (rounding as u32).into(), ..self }
    }

    #[inline(always)]
    pub(super) fn rounds(self, rounding: Rounding) -> Bit<V> {
        self.rounding.eq(rounding as u32)
    }

    /// Whether a directed mode rounds a value of this sign away from zero.
    #[inline(always)]
    pub(super) fn rounds_away(self, negative: Bit<V>) -> Bit<V> {
        self.rounding.eq(negative.select(Rounding::Down as u32, Rounding::Up as u32))
    }

    /// `significand >> shift`, rounded. The significand is below 2^31, and the shift is 1 to 31.
    #[inline(always)]
    pub(super) fn shift_right(
        self,
        negative: Bit<V>,
        significand: Word<V>,
        shift: Word<V>,
    ) -> Word<V> {
        let dropped = shift.ones();
        let to_even = (dropped >> 1) + significand.bit(shift);
        let directed = self.rounds_away(negative).select(dropped, 0);
        (significand + self.rounds(Rounding::NearestEven).select(to_even, directed)) >> shift
    }
}

/// A value of any format: `significand` * 2^(`exponent` - 30), unless a flag says otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Unpacked<V> {
    pub negative: Bit<V>,
    /// Signed.
    pub exponent: Word<V>,
    /// The leading one is at bit 30. A low bit is set if any were lost.
    pub significand: Word<V>,
    pub zero: Bit<V>,
    pub infinite: Bit<V>,
    pub nan: Bit<V>,
}

impl<V: Value> Unpacked<V> {
    /// The finite value `integer` * 2^`exponent`.
    #[inline(always)]
    pub fn scaled(negative: Bit<V>, integer: Word<V>, exponent: Word<V>) -> Self {
        let zeros = integer.leading_zeros();
        let aligned = integer << zeros;
        Unpacked {
            negative,
            exponent: exponent + 31 - zeros,
            significand: (aligned >> 1) | (aligned & 1),
            zero: integer.eq(0),
            infinite: false.into(),
            nan: false.into(),
        }
    }
}

impl Format {
    #[inline(always)]
    pub fn unpack<V: Value>(self, code: Word<V>, keep_subnormal: Bit<V>) -> Unpacked<V> {
        let biased = self.magnitude(code) >> self.fraction_bits();
        let fraction = (code & low_bits(self.fraction_bits())) << (30 - self.fraction_bits());
        let lowest = biased.eq(0) & self.has_subnormals();
        let subnormal = lowest & keep_subnormal;
        let shift = fraction.leading_zeros() - 1;
        Unpacked {
            negative: self.is_negative(code),
            exponent: subnormal.select(Word::from(1) - shift, biased) - self.bias(),
            significand: subnormal.select(fraction << shift, fraction | 1 << 30),
            zero: lowest & (fraction.eq(0) | !keep_subnormal),
            infinite: self.is_infinite(code),
            nan: self.is_nan(code),
        }
    }

    /// The magnitude of `value`, rounded as if the exponent had no upper bound. Whatever lies past
    /// [`Format::max`] overflowed.
    #[inline(always)]
    pub(super) fn round<V: Value>(self, value: Unpacked<V>, control: Control<V>) -> Word<V> {
        let Unpacked { negative, significand, .. } = value;
        let biased = value.exponent + self.bias();
        let normal_shift = Word::from(30 - self.fraction_bits());
        let shift = normal_shift + (Word::from(1) - biased).max_signed(0);
        let vanishing = shift.gt(31);
        let rounded =
            control.shift_right(negative, vanishing.select(1, significand), shift.min(31));
        let binade = (biased - 1).max_signed(0).min(2 * self.bias() + 2);
        let code = (binade << self.fraction_bits()) + rounded;

        // Tininess is judged after rounding to full precision.
        let carry =
            control.shift_right(negative, significand, normal_shift) >> (self.fraction_bits() + 1);
        let flushed = (biased + carry).lt_signed(1) & !control.keep_outputs;
        (value.zero | flushed).select(0, code)
    }

    /// `value` in this IEEE format, or `nan` if it is not a number.
    #[inline(always)]
    pub fn pack<V: Value>(self, value: Unpacked<V>, nan: Word<V>, control: Control<V>) -> Word<V> {
        let to_infinity =
            control.rounds(Rounding::NearestEven) | control.rounds_away(value.negative);
        let finite =
            self.round(value, control).min((to_infinity & !control.saturate).word() + self.max());
        value.nan.select(
            nan,
            self.with_sign(value.negative, value.infinite.select(self.max() + 1, finite)),
        )
    }
}
