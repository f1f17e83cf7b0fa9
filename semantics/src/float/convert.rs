//! Conversions between IEEE formats, and to and from integers.

use super::{Control, Format, Unpacked};
use crate::word::{Bit, Value, Word, low_bits};

/// `code` of format `from` in format `to`. A NaN is quieted, and keeps its sign and leading payload.
#[inline(always)]
pub fn convert<V: Value>(
    from: Format,
    to: Format,
    code: Word<V>,
    keep_input: Bit<V>,
    control: Control<V>,
) -> Word<V> {
    let value = from.unpack(code, keep_input);
    let payload = (code & low_bits(from.fraction_bits())) << (30 - from.fraction_bits())
        >> (30 - to.fraction_bits());
    let nan = to.with_sign(value.negative, payload | ((to.max() + 1) | to.quiet_bit()));
    to.pack(value, nan, control)
}

#[inline(always)]
pub fn from_unsigned<V: Value>(format: Format, integer: Word<V>, control: Control<V>) -> Word<V> {
    format.pack(Unpacked::scaled(false.into(), integer, 0.into()), 0.into(), control)
}

#[inline(always)]
pub fn from_signed<V: Value>(format: Format, integer: Word<V>, control: Control<V>) -> Word<V> {
    let negative = integer.bit(31);
    let value = Unpacked::scaled(negative, negative.select(integer.negated(), integer), 0.into());
    format.pack(value, 0.into(), control)
}

/// How a float becomes an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToInteger {
    Truncate,
    Floor,
    Ceiling,
    NearestEven,
    /// floor(x + 0.5).
    HalfUp,
}

/// The magnitude of the rounded `value`, or `u32::MAX` if it needs more than 32 bits.
#[inline(always)]
fn integer_magnitude<V: Value>(value: Unpacked<V>, how: ToInteger) -> Word<V> {
    let Unpacked { negative, exponent, significand, .. } = value;
    let shift = (Word::from(30) - exponent).min(31);
    let kept = exponent.lt_signed(-1i32 as u32).select(1, significand);
    let dropped = shift.ones();
    let increment = match how {
        ToInteger::Truncate => 0.into(),
        ToInteger::Floor => negative.select(dropped, 0),
        ToInteger::Ceiling => negative.select(0, dropped),
        ToInteger::NearestEven => (dropped >> 1) + kept.bit(shift),
        ToInteger::HalfUp => (dropped >> 1) + !negative,
    };
    let whole = exponent.lt(32).select(significand << (exponent - 30), u32::MAX);
    let finite = exponent.lt_signed(30).select((kept + increment) >> shift, whole);
    value.zero.select(0, (value.infinite | value.nan).select(u32::MAX, finite))
}

/// Saturates; a NaN gives 0.
#[inline(always)]
pub fn to_unsigned<V: Value>(value: Unpacked<V>) -> Word<V> {
    (value.nan | value.negative).select(0, integer_magnitude(value, ToInteger::Truncate))
}

/// Saturates, a NaN too.
#[inline(always)]
pub fn to_signed<V: Value>(value: Unpacked<V>, how: ToInteger) -> Word<V> {
    let magnitude = integer_magnitude(value, how).min(value.negative.word() + i32::MAX as u32);
    value.negative.select(magnitude.negated(), magnitude)
}

/// Rounds to a whole number in the same format.
#[inline(always)]
pub fn to_integral<V: Value>(
    format: Format,
    code: Word<V>,
    how: ToInteger,
    keep_input: Bit<V>,
) -> Word<V> {
    let value = format.unpack(code, keep_input);
    let rounded = from_unsigned(format, integer_magnitude(value, how), Control::ieee());
    let whole = !value.exponent.lt_signed(format.fraction_bits()) & !value.zero;
    let unchanged = code | value.nan.select(format.quiet_bit(), 0);
    whole.select(unchanged, format.with_sign(value.negative, rounded))
}
