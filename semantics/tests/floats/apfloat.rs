//! `rustc_apfloat`'s view of our formats, and inputs that crowd their edges.

use rand::Rng;
use rand_pcg::Pcg64;
use rjcheck_semantics::float::{Control, Format, Rounding};
use rjcheck_semantics::word::low_bits;
use rustc_apfloat::ieee::{Double, IeeeFloat, NonfiniteBehavior, Semantics};
use rustc_apfloat::{ExpInt, Float, FloatConvert, Round};

/// E5M3 with a sign bit added.
pub struct SignedE5m3;

impl Semantics for SignedE5m3 {
    const BITS: usize = 9;
    const EXP_BITS: usize = 5;
    const NONFINITE_BEHAVIOR: NonfiniteBehavior = NonfiniteBehavior::NanOnly;
}

/// A format with `FRACTION` bits and its least normal at 2^`LEAST`, whose exponent goes on far past
/// the real format's. Magnitudes have the same codes in both.
pub struct Unbounded<const FRACTION: usize, const LEAST: ExpInt>;

impl<const FRACTION: usize, const LEAST: ExpInt> Semantics for Unbounded<FRACTION, LEAST> {
    const BITS: usize = FRACTION + 12;
    const EXP_BITS: usize = 11;
    const MIN_EXP: ExpInt = LEAST;
}

pub type Extended<const FRACTION: usize, const LEAST: ExpInt> =
    IeeeFloat<Unbounded<FRACTION, LEAST>>;

pub const ROUNDINGS: [(Rounding, Round); 4] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::Up, Round::TowardPositive),
    (Rounding::Down, Round::TowardNegative),
    (Rounding::TowardZero, Round::TowardZero),
];

pub fn control(rounding: Rounding) -> Control<u32> {
    Control::ieee().rounding(rounding)
}

pub fn soft<F: Float>(code: u32) -> F {
    F::from_bits(code.into())
}

pub fn cast<A: FloatConvert<B>, B: Float>(value: A, round: Round) -> B {
    value.convert_r(round, &mut false).value
}

pub fn host<F: FloatConvert<Double>>(value: F) -> f64 {
    f64::from_bits(cast::<F, Double>(value, Round::TowardZero).to_bits() as u64)
}

/// Equal bits, or both a NaN: apfloat's payloads are not the hardware's.
pub fn agree<F: Float>(ours: u128, theirs: F) -> bool {
    if theirs.is_nan() { F::from_bits(ours).is_nan() } else { ours == theirs.to_bits() }
}

/// `width` bits that are often all alike, or nearly.
pub fn edgy_bits(random: &mut Pcg64, width: u32) -> u32 {
    let mut run = || low_bits(random.random_range(0..=width));
    let (a, b, c) = (run(), run(), run());
    let bits = match random.random_range(0..6) {
        0 => a,
        1 => !a,
        2 => a ^ b,
        3 => a ^ b ^ c,
        4 => random.random::<u32>() & !a,
        _ => random.random(),
    };
    bits & low_bits(width)
}

pub fn edgy(random: &mut Pcg64, format: Format) -> u32 {
    let fraction = format.fraction_bits();
    let top = low_bits(format.magnitude_bits() - fraction);
    let exponent = match random.random_range(0..5) {
        0 => random.random_range(0..3),
        1 => top - random.random_range(0..3),
        2 => format.bias() + random.random_range(0..format.bias().min(34)) - 1,
        _ => random.random_range(0..=top),
    };
    let sign = if random.random() { format.sign_bit() } else { 0 };
    sign | exponent << fraction | edgy_bits(random, fraction)
}

/// Often close to `other` in size, so that a sum cancels or rounds.
pub fn edgy_near(random: &mut Pcg64, format: Format, other: u32) -> u32 {
    let (code, fraction) = (edgy(random, format), format.fraction_bits());
    let step = random.random_range(0..fraction + 4) << fraction;
    let magnitude = match random.random_range(0..4) {
        0 => other.wrapping_add_signed(random.random_range(-2..3)),
        1 => other.wrapping_sub(step) & !low_bits(fraction) | code & low_bits(fraction),
        _ => code,
    };
    code & format.sign_bit() | magnitude & low_bits(format.magnitude_bits())
}
