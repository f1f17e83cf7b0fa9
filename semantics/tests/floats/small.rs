//! The formats of at most 8 bits: every code, and every rounding boundary.

use crate::apfloat::*;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_semantics::float::fp8::{self, Stochastic};
use rjcheck_semantics::float::*;
use rjcheck_semantics::word::Word;
use rustc_apfloat::ieee::{BFloat, Float8E4M3FN, Float8E5M2, Half, IeeeFloat, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

/// apfloat has no format without a NaN, so it reads only the magnitude of these.
fn finite<F: FloatConvert<rustc_apfloat::ieee::Double>>(code: u32, sign: u32) -> f64 {
    host(soft::<F>(code & (sign - 1))) * if code & sign == 0 { 1.0 } else { -1.0 }
}

#[test]
fn every_code_has_apfloats_value() {
    type Reference = fn(u32) -> f64;
    let formats: [(Format, Reference, f64); 9] = [
        (F16, |code| host(soft::<Half>(code)), 65504.0),
        (BF16, |code| host(soft::<BFloat>(code)), host(BFloat::largest())),
        (E4M3, |code| host(soft::<Float8E4M3FN>(code)), 448.0),
        (E5M2, |code| host(soft::<Float8E5M2>(code)), 57344.0),
        (E5M3, |code| host(soft::<IeeeFloat<SignedE5m3>>(code)), 114688.0),
        (FP6, |code| finite::<Extended<3, 0>>(code, 32), 7.5),
        (BF6, |code| finite::<Extended<2, -2>>(code, 32), 28.0),
        (FP4, |code| finite::<Extended<1, 0>>(code, 8), 6.0),
        (
            E8M0,
            |code| if code < 255 { (code as f64 - 127.0).exp2() } else { f64::NAN },
            127f64.exp2(),
        ),
    ];
    for (format, reference, largest) in formats {
        assert_eq!((format.value(format.max()), format.value(format.one())), (largest, 1.0));
        for code in 0..1 << format.bits() {
            let widened = f32::from_bits(fp8::widen(format, Word(code), Word(u32::MAX)).0);
            for ours in [format.value(code), widened.into()] {
                let theirs = reference(code);
                let same = ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan();
                assert!(same, "{format:?} {code:#x}: {ours} against {theirs}");
            }
        }
    }
}

/// Every f32 with 7 fraction bits, which takes in all ties, and its two neighbours.
fn boundaries() -> impl Iterator<Item = u32> {
    (0..1u32 << 16).flat_map(|top| [-1, 0, 1].map(|step| (top << 16).wrapping_add_signed(step)))
}

fn narrows_like<F: Float>(format: Format)
where
    Single: FloatConvert<F>,
{
    for input in boundaries() {
        let value = soft::<Single>(input);
        let theirs: F =
            cast(if format == E5M3 { value.abs() } else { value }, Round::NearestTiesToEven);
        let overflows = !theirs.is_finite() && !value.is_nan();
        let limit = format.max() | if value.is_negative() { format.sign_bit() } else { 0 };
        let [plain, saturated] =
            [false, true].map(|saturate| fp8::narrow(format, Word(input), saturate.into()).0);
        assert!(agree(plain.into(), theirs), "{format:?} {input:#x}: {plain:#x}");
        assert_eq!(saturated, if overflows { limit } else { plain }, "{format:?} {input:#x}");
    }
}

#[test]
fn narrowing_rounds_to_nearest_even() {
    narrows_like::<Float8E4M3FN>(E4M3);
    narrows_like::<Float8E5M2>(E5M2);
    narrows_like::<IeeeFloat<SignedE5m3>>(E5M3);
}

/// Stochastic rounding is truncation after adding the seed as a fraction of the last place.
fn truncates_like<F: FloatConvert<rustc_apfloat::ieee::Double>>(format: Format)
where
    rustc_apfloat::ieee::Double: FloatConvert<F>,
{
    let mut random = Pcg64::seed_from_u64(1);
    let truncate = |value: f64| {
        cast::<_, F>(
            rustc_apfloat::ieee::Double::from_bits(value.to_bits().into()),
            Round::TowardZero,
        )
    };
    for input in boundaries().filter(|&input| f32::from_bits(input).is_finite()) {
        let (seed, saturate) = (edgy_bits(&mut random, 32), random.random::<bool>());
        let value = f64::from(f32::from_bits(input).abs());
        let below = truncate(value);
        let place = host(below.next_up().value) - host(below);
        let noise = |bits: u32| place * f64::from(seed >> (32 - bits)) / f64::from(bits).exp2();
        let vanishes = value < format.value(1) / 2.0;
        for (how, sum) in [
            (Stochastic::AddThenShift, if vanishes { 0.0 } else { value + noise(32) }),
            (Stochastic::ShiftThenAdd, value + noise(23 - format.fraction_bits())),
        ] {
            let magnitude =
                (truncate(sum).to_bits() as u32).min(format.max() + u32::from(!saturate));
            let theirs = magnitude | if input >> 31 == 1 { format.sign_bit() } else { 0 };
            let ours =
                fp8::narrow_stochastic(format, how, Word(input), Word(seed), saturate.into());
            assert_eq!(ours.0, theirs, "{format:?} {how:?} {input:#x} {seed:#x}");
        }
    }
}

#[test]
fn stochastic_rounding_adds_the_seed_and_truncates() {
    truncates_like::<Extended<3, -6>>(E4M3);
    truncates_like::<Extended<2, -14>>(E5M2);
    truncates_like::<Extended<3, -14>>(E5M3);
}

#[test]
fn stochastic_readings_differ_where_they_should() {
    let readings = [Stochastic::AddThenShift, Stochastic::ShiftThenAdd, Stochastic::DropCarry];
    for (input, seed, codes) in [
        (0x3600_0000, u32::MAX, [0x00, 0x01, 0x00]),
        (0x3680_0001, 0x7fff_ff00, [0x01, 0x00, 0x01]),
        (0x3f80_0000, u32::MAX, [0x78, 0x78, 0x79]),
        (0x3fff_ffff, 0x1000, [0x80, 0x80, 0x78]),
        (0x7f80_0000, u32::MAX, [0xfe; 3]),
        (0xffff_ffff, u32::MAX, [0xff; 3]),
    ] {
        let code = |how| fp8::narrow_stochastic(E5M3, how, Word(input), Word(seed), true.into()).0;
        assert_eq!(readings.map(code), codes, "{input:#x}");
    }
}
