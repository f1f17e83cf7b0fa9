//! Conversions between f32 and the 8-bit formats, which ignore MODE apart from FP16_OVFL.

use super::{Control, E5M3, F32, Format};
use crate::word::{Bit, Value, Word, low_bits};

/// Where stochastic rounding adds its seed. The readings differ for subnormal results, and in
/// whether the sum may carry into the exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stochastic {
    AddThenShift,
    ShiftThenAdd,
    DropCarry,
}

/// Adds the sign, and the rules for overflow, infinity and NaN, to the rounded `magnitude` of `input`.
#[inline(always)]
fn finish<V: Value>(
    format: Format,
    input: Word<V>,
    magnitude: Word<V>,
    saturate: Bit<V>,
) -> Word<V> {
    let code =
        format.with_sign(F32.is_negative(input), magnitude.min((!saturate).word() + format.max()));
    F32.is_nan(input).select(format.default_nan(), code)
}

/// Rounds an f32 to nearest even. An unsigned format takes the magnitude.
#[inline(always)]
pub fn narrow<V: Value>(format: Format, input: Word<V>, saturate: Bit<V>) -> Word<V> {
    // An f32 subnormal rounds to zero whether it is flushed or not.
    finish(format, input, format.round(F32.unpack(input, false.into()), Control::ieee()), saturate)
}

#[inline(always)]
pub fn narrow_stochastic<V: Value>(
    format: Format,
    how: Stochastic,
    input: Word<V>,
    seed: Word<V>,
    saturate: Bit<V>,
) -> Word<V> {
    let dropped = 23 - format.fraction_bits();
    let (magnitude, noise) = (F32.magnitude(input), seed >> (32 - dropped));
    let (biased, least_normal) = (magnitude >> 23, 128 - format.bias());
    let significand = (magnitude & low_bits(23)) | 1 << 23;
    let below = Word::from(least_normal) - biased;
    let subnormal = match how {
        Stochastic::AddThenShift => {
            let shift = below + dropped;
            shift.gt(24).select(0, (significand + (seed >> (Word::from(32) - shift))) >> shift)
        }
        Stochastic::ShiftThenAdd => ((significand >> below.min(31)) + noise) >> dropped,
        Stochastic::DropCarry => {
            let finite = magnitude.le(F32.max());
            return narrow(
                format,
                finite.select(input.with_field(0, 23, input + noise), input),
                saturate,
            );
        }
    };
    let normal = ((magnitude + noise) >> dropped) - ((least_normal - 1) << format.fraction_bits());
    finish(format, input, biased.lt(least_normal).select(subnormal, normal), saturate)
}

/// Widens exactly to f32. Every NaN code gives `nan`.
#[inline(always)]
pub fn widen<V: Value>(format: Format, code: Word<V>, nan: Word<V>) -> Word<V> {
    F32.pack(format.unpack(code, true.into()), nan, Control::ieee())
}

/// The NaN that both translators give for E5M3's 0xff.
pub const E5M3_NAN: u32 = 0x7fa3_d000;

const _: () = assert!(E5M3.default_nan() == 0xff);
