//! Conversions between the formats of 4 to 8 bits and wider ones, under an E8M0 scale (§7.6.3).
//!
//! Each also says whether its result is open: the guide does not cover NaNs, the least scale, or
//! what MODE does to a subnormal of the wide format.

use super::{Control, E5M2, E8M0, F32, Format, Rounding, Unpacked};
use crate::word::{Bit, Value, Word};

#[inline(always)]
fn is_special<V: Value>(value: Unpacked<V>, scale: Word<V>) -> Bit<V> {
    value.nan | value.infinite | scale.eq(0) | E8M0.is_nan(scale)
}

#[inline(always)]
fn is_subnormal<V: Value>(format: Format, value: Unpacked<V>) -> Bit<V> {
    !value.zero & (value.exponent + format.bias()).lt_signed(1)
}

/// `code` times the scale.
#[inline(always)]
pub fn widen<V: Value>(
    [from, to]: [Format; 2],
    code: Word<V>,
    scale: Word<V>,
    saturate: Bit<V>,
) -> (Word<V>, Bit<V>) {
    let value = from.unpack(code, true.into());
    let (exponent, nan) = (value.exponent + scale - E8M0.bias(), value.nan | E8M0.is_nan(scale));
    let value = Unpacked { exponent, nan, ..value };
    let control = Control { saturate: saturate & (to != F32), ..Control::ieee() };
    let result = to.pack(value, to.default_nan().into(), control);
    (result, is_special(value, scale) | is_subnormal(to, value))
}

/// `code` over the scale. With `noise` it is rounded stochastically, from the top bits of that; the
/// guide does not say how they line up, so any inexact result is then open.
#[inline(always)]
pub fn narrow<V: Value>(
    [from, to]: [Format; 2],
    code: Word<V>,
    scale: Word<V>,
    noise: Option<Word<V>>,
    saturate: Bit<V>,
) -> (Word<V>, Bit<V>) {
    let unscaled = from.unpack(code, true.into());
    let exponent = unscaled.exponent + E8M0.bias() - scale;
    let size = Unpacked { exponent, negative: false.into(), ..unscaled };
    let (magnitude, inexact) = match noise {
        None => (to.round(size, Control::ieee()), false.into()),
        Some(noise) => {
            let down = to.round(size, Control::ieee().rounding(Rounding::TowardZero));
            let up = to.round(size, Control::ieee().rounding(Rounding::Up));
            let below = (Word::from(1) - exponent - to.bias()).max_signed(0);
            let dropped = below + (30 - to.fraction_bits());
            let rest = dropped.gt(32).select(0, size.significand << dropped.negated());
            ((rest + noise).lt(rest).select(up, down), up.ne(down))
        }
    };
    let has_nan = to.bits() == 8;
    let finite = magnitude.min((!saturate & has_nan).word() + to.max());
    let stays_infinite = size.infinite & !saturate & (to == E5M2);
    let special = stays_infinite.select(to.max() + 1, to.magnitude(u32::MAX.into()));
    let magnitude = (size.nan | size.infinite | E8M0.is_nan(scale)).select(special, finite);
    let open = is_special(size, scale) | is_subnormal(from, unscaled) | to.is_nan(magnitude);
    (to.with_sign(unscaled.negative, magnitude), open | inexact)
}
