//! Arithmetic, selection and comparison in the IEEE formats.

use super::limbs::{Limbs, Term};
use super::{Control, Format, Rounding, Unpacked};
use crate::word::{Bit, Value, Word};

/// The operations that a host may have in hardware, on operands `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basic {
    Add,
    Sub,
    Mul,
    Fma,
}

/// The first NaN operand quieted, or else the NaN of an invalid operation.
#[inline(always)]
fn propagated_nan<V: Value>(format: Format, a: Word<V>, b: Word<V>) -> Word<V> {
    format.is_nan(a).select(a, format.is_nan(b).select(b, format.default_nan()))
        | format.quiet_bit()
}

#[inline(always)]
pub fn mul<V: Value>(format: Format, a: Word<V>, b: Word<V>, control: Control<V>) -> Word<V> {
    let (x, y) = (format.unpack(a, control.keep_inputs), format.unpack(b, control.keep_inputs));
    let (p, q) = (x.significand << 1, y.significand << 1);
    let high = p.mul_hi(q) | (p * q).ne(0);
    let carry = high.bit(31);
    let (zero, infinite) = (x.zero | y.zero, x.infinite | y.infinite);
    let product = Unpacked {
        negative: x.negative ^ y.negative,
        exponent: x.exponent + y.exponent + carry,
        significand: (high >> carry) | (high & 1),
        zero,
        infinite,
        nan: x.nan | y.nan | (zero & infinite),
    };
    format.pack(product, propagated_nan(format, a, b), control)
}

/// `a + b`, or `a - b`, which leaves the sign of a NaN alone.
#[inline(always)]
pub fn add<V: Value>(
    format: Format,
    a: Word<V>,
    b: Word<V>,
    subtract: bool,
    control: Control<V>,
) -> Word<V> {
    let nan = propagated_nan(format, a, b);
    let b = if subtract { b ^ format.sign_bit() } else { b };
    let swap = format.magnitude(a).lt(format.magnitude(b));
    let large = format.unpack(swap.select(b, a), control.keep_inputs);
    let small = format.unpack(swap.select(a, b), control.keep_inputs);
    let (upper, lower) =
        (large.zero.select(0, large.significand), small.zero.select(0, small.significand));
    let distance = (large.exponent - small.exponent).min(31);
    let aligned = (lower >> distance) | (lower & distance.ones()).ne(0);
    let opposite = large.negative ^ small.negative;
    let sum = opposite.select(upper - aligned, upper + aligned);
    let cancels = opposite & sum.eq(0) & !large.infinite;
    let negative = (cancels & control.rounds(Rounding::Down)) | (!cancels & large.negative);
    let sum = Unpacked {
        infinite: large.infinite,
        nan: large.nan | (small.infinite & opposite),
        ..Unpacked::scaled(negative, sum, large.exponent - 30)
    };
    format.pack(sum, nan, control)
}

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fma<V: Value>(format: Format, [a, b, c]: [Word<V>; 3], control: Control<V>) -> Word<V> {
    let keep = control.keep_inputs;
    let (x, y, z) = (format.unpack(a, keep), format.unpack(b, keep), format.unpack(c, keep));
    let product = Term {
        negative: x.negative ^ y.negative,
        exponent: x.exponent + y.exponent - 60,
        integer: Limbs([x.significand * y.significand, x.significand.mul_hi(y.significand)]),
        zero: x.zero | y.zero,
        infinite: x.infinite | y.infinite,
        nan: x.nan | y.nan | (x.zero & y.infinite) | (x.infinite & y.zero),
    };
    let addend = Term {
        negative: z.negative,
        exponent: z.exponent - 60,
        integer: Limbs([z.significand << 30, z.significand >> 2]),
        zero: z.zero,
        infinite: z.infinite,
        nan: z.nan,
    };
    let sum = product.plus(addend, control).normalized();
    let nan = propagated_nan(format, x.nan.select(a, b), c);
    format.pack(sum.narrowed(), nan, control)
}

/// `code` * 2^`exponent`.
#[inline(always)]
pub fn ldexp<V: Value>(
    format: Format,
    code: Word<V>,
    exponent: Word<V>,
    control: Control<V>,
) -> Word<V> {
    let value = format.unpack(code, control.keep_inputs);
    let exponent = value.exponent + limited_scale(exponent);
    format.pack(Unpacked { exponent, ..value }, code | format.quiet_bit(), control)
}

/// A signed exponent, limited to where any more would change no result.
#[inline(always)]
pub(super) fn limited_scale<V: Value>(exponent: Word<V>) -> Word<V> {
    exponent.min_signed(4096).max_signed(-4096i32 as u32)
}

/// The significand in [0.5, 1) and the exponent, as C's `frexp` gives them.
#[inline(always)]
pub fn frexp<V: Value>(format: Format, code: Word<V>, keep_input: Bit<V>) -> [Word<V>; 2] {
    let value = format.unpack(code, keep_input);
    let fraction = Unpacked { exponent: u32::MAX.into(), ..value };
    [
        format.pack(fraction, code | format.quiet_bit(), Control::ieee()),
        (value.zero | value.infinite | value.nan).select(0, value.exponent + 1),
    ]
}

/// The number of the class of `code` in the mask of `v_cmp_class`.
#[inline(always)]
pub fn class<V: Value>(format: Format, code: Word<V>) -> Word<V> {
    let magnitude = format.magnitude(code);
    let size = magnitude.ne(0).word()
        + magnitude.ge(1 << format.fraction_bits())
        + format.is_infinite(code);
    let number = format.is_negative(code).select(Word::from(5) - size, size + 6);
    format.is_nan(code).select((code & format.quiet_bit()).ne(0), number)
}

/// A key that orders numbers as unsigned integers, with -0 below +0.
#[inline(always)]
fn order<V: Value>(format: Format, code: Word<V>) -> Word<V> {
    let magnitude = format.magnitude(code);
    format.is_negative(code).select(magnitude ^ 0x7fff_ffff, magnitude | 0x8000_0000)
}

/// Which operand `min` and `max` instructions return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    /// `min_num` and `max_num` prefer a number to a NaN.
    MinNum,
    MaxNum,
    /// `minimum` and `maximum` prefer a NaN, a signalling one first.
    Minimum,
    Maximum,
}

#[inline(always)]
pub fn extreme<V: Value>(
    format: Format,
    which: Extreme,
    a: Word<V>,
    b: Word<V>,
    keep_inputs: Bit<V>,
) -> Word<V> {
    let (a, b) = (format.flush(a, keep_inputs), format.flush(b, keep_inputs));
    let greatest = matches!(which, Extreme::MaxNum | Extreme::Maximum);
    let number = (order(format, a).lt(order(format, b)) ^ greatest).select(a, b);
    let (a_nan, b_nan, quiet) = (format.is_nan(a), format.is_nan(b), format.quiet_bit());
    if matches!(which, Extreme::MinNum | Extreme::MaxNum) {
        return a_nan.select(b_nan.select(a | quiet, b), b_nan.select(a, number));
    }
    let b_first = b_nan & (!a_nan | ((b & quiet).eq(0) & (a & quiet).ne(0)));
    (a_nan | b_nan).select(b_first.select(b, a) | quiet, number)
}

/// How two floats are ordered. Exactly one of these holds.
#[derive(Clone, Copy, Debug)]
pub struct Relation<V> {
    pub less: Bit<V>,
    pub equal: Bit<V>,
    pub greater: Bit<V>,
    pub unordered: Bit<V>,
}

#[inline(always)]
pub fn compare<V: Value>(
    format: Format,
    a: Word<V>,
    b: Word<V>,
    keep_inputs: Bit<V>,
) -> Relation<V> {
    let (a, b) = (format.flush(a, keep_inputs), format.flush(b, keep_inputs));
    let unordered = format.is_nan(a) | format.is_nan(b);
    let equal = !unordered & (a.eq(b) | format.is_zero(a | b));
    let (unequal, below) = (!unordered & !equal, order(format, a).lt(order(format, b)));
    Relation { less: unequal & below, equal, greater: unequal & !below, unordered }
}

/// The `clamp` modifier: limits to [0, 1], and turns NaN into 0.
#[inline(always)]
pub fn clamp<V: Value>(format: Format, code: Word<V>) -> Word<V> {
    (format.is_nan(code) | format.is_negative(code)).select(0, code.min(format.one()))
}
