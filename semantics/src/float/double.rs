//! f64, whose codes take two words.

use super::arithmetic::{Extreme, Relation, limited_scale};
use super::convert::ToInteger;
use super::limbs::{Limbs, Term};
use super::{Control, F32, Rounding, Unpacked};
use crate::word::{Bit, Value, Wide, Word, low_bits};

pub const ONE: u64 = 0x3ff << 52;
const BIAS: u32 = 1023;

// These are of the high word.
const SIGN: u32 = 1 << 31;
pub const INFINITY: u32 = 0x7ff << 20;
const QUIET: u32 = 1 << 19;

/// The high word without its sign, with a low bit set if the low word is not 0.
#[inline(always)]
pub fn summary<V: Value>(code: Wide<V>) -> Word<V> {
    (code.hi & !SIGN) | code.lo.ne(0)
}

#[inline(always)]
pub fn is_nan<V: Value>(code: Wide<V>) -> Bit<V> {
    summary(code).gt(INFINITY)
}

#[inline(always)]
pub fn quiet<V: Value>(code: Wide<V>) -> Wide<V> {
    Wide { hi: code.hi | QUIET, ..code }
}

#[inline(always)]
fn flush<V: Value>(code: Wide<V>, keep: Bit<V>) -> Wide<V> {
    Wide::select(
        (code.hi & INFINITY).eq(0) & !keep,
        Wide { lo: 0.into(), hi: code.hi & SIGN },
        code,
    )
}

/// A normalized value.
#[inline(always)]
fn unpack<V: Value>(code: Wide<V>, keep: Bit<V>) -> Term<V, 2> {
    let code = flush(code, keep);
    let biased = code.hi.field(20, 11);
    let term = Term {
        negative: code.hi.bit(31),
        exponent: biased.max(1) - (BIAS + 52),
        integer: Limbs([code.lo, code.hi.field(0, 20) | biased.ne(0).word() << 20]),
        zero: summary(code).eq(0),
        infinite: summary(code).eq(INFINITY),
        nan: is_nan(code),
    };
    term.normalized()
}

/// Rounds a normalized `value`, or gives `nan` if it is not a number.
#[inline(always)]
fn pack<V: Value>(value: Term<V, 2>, nan: Wide<V>, control: Control<V>) -> Wide<V> {
    let (nearest, away) =
        (control.rounds(Rounding::NearestEven), control.rounds_away(value.negative));
    let round = |Limbs([lo, hi]): Limbs<V, 2>| {
        let increment = nearest.select(lo.bit(10).word() + 0x1ff, away.select(0x3ff, 0));
        (Wide { lo, hi } + Wide::unsigned(increment)) >> 10.into()
    };
    let biased = value.exponent + (BIAS + 62);
    let rounded = round(value.integer.shift_right_sticky((Word::from(1) - biased).max_signed(0)));
    let hi = rounded.hi + ((biased - 1).max_signed(0).min(2 * BIAS + 2) << 20);
    // Tininess is judged after rounding to full precision.
    let tiny = (biased + (round(value.integer).hi >> 21)).lt_signed(1);
    let finite =
        Wide::select(value.zero | (tiny & !control.keep_outputs), 0.into(), Wide { hi, ..rounded });
    let limit = Wide::from(u64::from(INFINITY) << 32)
        - Wide::unsigned((!(nearest | away | value.infinite)).word());
    let magnitude = Wide::select(value.infinite | finite.hi.ge(INFINITY), limit, finite);
    Wide::select(
        value.nan,
        nan,
        Wide { hi: magnitude.hi | value.negative.word() << 31, ..magnitude },
    )
}

/// `a * b + c`, rounded once. Sums and products are special cases of it.
#[inline(always)]
pub fn fma<V: Value>([a, b, c]: [Wide<V>; 3], control: Control<V>) -> Wide<V> {
    let keep = control.keep_inputs;
    let (x, y, z) = (unpack(a, keep), unpack(b, keep), unpack(c, keep));
    let mut integer = Limbs::small(0.into());
    for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let (p, q, mut part) = (x.integer.0[i], y.integer.0[j], Limbs::small(0.into()));
        (part.0[i + j], part.0[i + j + 1]) = (p * q, p.mul_hi(q));
        integer = integer.add(part, false.into()).0;
    }
    let product: Term<V, 4> = Term {
        negative: x.negative ^ y.negative,
        exponent: x.exponent + y.exponent,
        integer,
        zero: x.zero | y.zero,
        infinite: x.infinite | y.infinite,
        nan: x.nan | y.nan | (x.zero & y.infinite) | (x.infinite & y.zero),
    };
    let [lo, hi] = z.integer.0;
    let addend =
        z.with(z.exponent - 62, Limbs([0.into(), lo << 30, (lo >> 2) | (hi << 30), hi >> 2]));
    let sum = product.plus(addend, control).normalized();
    let top = Limbs([sum.integer.0[2] | sum.integer.any(2), sum.integer.0[3]]);
    let invalid = Wide::from(u64::from(SIGN | INFINITY) << 32);
    let nan = Wide::select(x.nan, a, Wide::select(y.nan, b, Wide::select(z.nan, c, invalid)));
    pack(sum.with(sum.exponent + 64, top), quiet(nan), control)
}

#[inline(always)]
pub fn ldexp<V: Value>(code: Wide<V>, exponent: Word<V>, control: Control<V>) -> Wide<V> {
    let value = unpack(code, control.keep_inputs);
    pack(Term { exponent: value.exponent + limited_scale(exponent), ..value }, quiet(code), control)
}

/// Whether `a` is below `b`, with -0 below +0.
#[inline(always)]
fn below<V: Value>(a: Wide<V>, b: Wide<V>) -> Bit<V> {
    let key = |code: Wide<V>| Wide {
        lo: code.lo ^ code.hi.sar(31),
        hi: code.hi ^ (code.hi.sar(31) | SIGN),
    };
    key(a).lt(key(b))
}

#[inline(always)]
pub fn compare<V: Value>(a: Wide<V>, b: Wide<V>, keep_inputs: Bit<V>) -> Relation<V> {
    let (a, b) = (flush(a, keep_inputs), flush(b, keep_inputs));
    let unordered = is_nan(a) | is_nan(b);
    let equal = !unordered & (a.eq(b) | (summary(a) | summary(b)).eq(0));
    let (unequal, less) = (!unordered & !equal, below(a, b));
    Relation { less: unequal & less, equal, greater: unequal & !less, unordered }
}

/// An f32 of the same class as `code`.
#[inline(always)]
pub fn classmate<V: Value>(code: Wide<V>) -> Word<V> {
    let biased = code.hi.field(20, 11);
    let exponent = biased.eq(0x7ff).select(0xff, biased.min(1));
    (code.hi & SIGN) | (exponent << 23) | (summary(code).field(0, 20) << 3)
}

#[inline(always)]
pub fn extreme<V: Value>(which: Extreme, a: Wide<V>, b: Wide<V>, keep_inputs: Bit<V>) -> Wide<V> {
    let (a, b) = (flush(a, keep_inputs), flush(b, keep_inputs));
    let greatest = matches!(which, Extreme::MaxNum | Extreme::Maximum);
    let (number, a_nan, b_nan) = (Wide::select(below(a, b) ^ greatest, a, b), is_nan(a), is_nan(b));
    if matches!(which, Extreme::MinNum | Extreme::MaxNum) {
        return Wide::select(
            a_nan,
            Wide::select(b_nan, quiet(a), b),
            Wide::select(b_nan, a, number),
        );
    }
    let b_first = b_nan & (!a_nan | ((b.hi & QUIET).eq(0) & (a.hi & QUIET).ne(0)));
    Wide::select(a_nan | b_nan, quiet(Wide::select(b_first, b, a)), number)
}

#[inline(always)]
pub fn to_single<V: Value>(code: Wide<V>, keep_input: Bit<V>, control: Control<V>) -> Word<V> {
    let payload = (code >> 29.into()).lo & low_bits(23);
    let nan = (code.hi & SIGN) | (F32.max() + 1) | F32.quiet_bit() | payload;
    F32.pack(unpack(code, keep_input).narrowed(), nan, control)
}

#[inline(always)]
pub fn from_single<V: Value>(code: Word<V>, keep_input: Bit<V>) -> Wide<V> {
    let Unpacked { negative, exponent, significand, zero, infinite, nan } =
        F32.unpack(code, keep_input);
    let integer = Limbs([0.into(), significand]);
    let payload = Wide::unsigned(code & low_bits(23)) << 29.into();
    let quieted = Wide { hi: payload.hi | (code & SIGN) | (INFINITY | QUIET), ..payload };
    pack(
        Term { negative, exponent: exponent - 62, integer, zero, infinite, nan },
        quieted,
        Control::ieee(),
    )
}

#[inline(always)]
pub fn from_integer<V: Value>(integer: Word<V>, signed: bool) -> Wide<V> {
    let negative = integer.bit(31) & signed;
    let value = Term {
        negative,
        exponent: 0.into(),
        integer: Limbs::small(negative.select(integer.negated(), integer)),
        zero: integer.eq(0),
        infinite: false.into(),
        nan: false.into(),
    };
    pack(value.normalized(), 0.into(), Control::ieee())
}

/// Truncates and saturates; a NaN gives 0.
#[inline(always)]
pub fn to_integer<V: Value>(code: Wide<V>, signed: bool) -> Word<V> {
    let value = unpack(code, false.into());
    let whole = value.integer.shift_right(value.exponent.negated()).0;
    let magnitude = value.exponent.lt_signed(-30i32 as u32).select(whole.0[0], u32::MAX);
    let limit = if signed {
        value.negative.word() + i32::MAX as u32
    } else {
        value.negative.select(0, u32::MAX)
    };
    let magnitude = (value.nan | value.zero).select(0, magnitude.min(limit));
    value.negative.select(magnitude.negated(), magnitude)
}

/// Rounds to a whole number.
#[inline(always)]
pub fn to_integral<V: Value>(code: Wide<V>, how: ToInteger, keep_input: Bit<V>) -> Wide<V> {
    let code = flush(code, keep_input);
    let (negative, exponent) = (code.hi.bit(31), code.hi.field(20, 11) - BIAS);
    let magnitude = Wide { hi: code.hi & !SIGN, ..code };
    let unit = Wide::from(1) << (Word::from(52) - exponent);
    let dropped = unit - 1.into();
    let away = (negative & (how == ToInteger::Floor)) | (!negative & (how == ToInteger::Ceiling));
    let (increment, reaches_one) = if how == ToInteger::NearestEven {
        let even = magnitude.zip(unit, |bits, unit| bits & unit).eq(0.into());
        ((dropped >> 1.into()) + Wide::unsigned((!even).word()), summary(code).gt((BIAS - 1) << 20))
    } else {
        (Wide::select(away, dropped, 0.into()), away & summary(code).ne(0))
    };
    let rounded = (magnitude + increment).zip(dropped, |bits, dropped| bits & !dropped);
    let whole = Wide::select(
        exponent.lt_signed(0),
        Wide::select(reaches_one, ONE.into(), 0.into()),
        rounded,
    );
    let signed = Wide { hi: whole.hi | (code.hi & SIGN), ..whole };
    Wide::select(exponent.lt_signed(52), signed, Wide::select(is_nan(code), quiet(code), code))
}

/// The significand in [0.5, 1) and the exponent, as C's `frexp` gives them.
#[inline(always)]
pub fn frexp<V: Value>(code: Wide<V>, keep_input: Bit<V>) -> (Wide<V>, Word<V>) {
    let value = unpack(code, keep_input);
    let fraction = Term { exponent: (-63i32 as u32).into(), ..value };
    (
        pack(fraction, quiet(code), Control::ieee()),
        (value.zero | value.infinite | value.nan).select(0, value.exponent + 63),
    )
}
