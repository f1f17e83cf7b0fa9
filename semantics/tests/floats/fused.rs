//! Fused multiply-adds, f64, and the host's shortcut for f32.

use crate::apfloat::*;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::float::arithmetic::{self, Basic};
use rjcheck_semantics::float::convert::ToInteger;
use rjcheck_semantics::float::*;
use rjcheck_semantics::lanes::Concrete;
use rjcheck_semantics::word::{Wide, Word};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, Round};

/// The addend is often near the product, so that they cancel.
fn operands(random: &mut Pcg64, format: Format) -> [u32; 3] {
    let (a, b) = (edgy(random, format), edgy(random, format));
    let product = arithmetic::mul(format, Word(a), Word(b), Control::ieee()).0;
    [a, b, edgy_near(random, format, product)]
}

fn fuses_like<F: Float>(format: Format) {
    let mut random = Pcg64::seed_from_u64(8);
    for _ in 0..60_000 {
        let (codes, scale) = (operands(&mut random, format), random.random_range(-300..300));
        let [a, b, c] = codes.map(soft::<F>);
        for (rounding, round) in ROUNDINGS {
            let ours = arithmetic::fma(format, codes.map(Word), control(rounding)).0;
            assert!(
                agree(ours.into(), a.mul_add_r(b, c, round).value),
                "{codes:x?} {rounding:?}: {ours:#x}"
            );
            let ours =
                arithmetic::ldexp(format, Word(codes[0]), Word(scale as u32), control(rounding)).0;
            assert!(
                agree(ours.into(), a.scalbn_r(scale, round)),
                "{:#x} {scale} {rounding:?}",
                codes[0]
            );
        }
        let ([fraction, exponent], mut theirs) =
            (arithmetic::frexp(format, Word(codes[0]), true.into()), 0);
        assert!(agree(fraction.0.into(), a.frexp(&mut theirs)));
        assert_eq!(exponent.0 as i32, if a.is_finite() { theirs } else { 0 });
    }
}

#[test]
fn multiply_adds_round_once() {
    fuses_like::<Single>(F32);
    fuses_like::<Half>(F16);
    fuses_like::<BFloat>(BF16);
}

fn edgy_double(random: &mut Pcg64) -> u64 {
    let exponent =
        [0..3, 2045..2048, 1020..1080, 860..1160, 0..2048][random.random_range(0..5)].clone();
    let fraction = u64::from(edgy_bits(random, 20)) << 32 | u64::from(edgy_bits(random, 32));
    random.random::<u64>() << 63 | random.random_range(exponent) << 52 | fraction
}

#[test]
fn doubles() {
    let mut random = Pcg64::seed_from_u64(9);
    let bits = |wide: Wide<u32>| u128::from(wide.hi.0) << 32 | u128::from(wide.lo.0);
    for _ in 0..60_000 {
        let mut codes = [(); 3].map(|()| edgy_double(&mut random));
        if random.random() {
            codes[2] = (-f64::from_bits(codes[0]) * f64::from_bits(codes[1])).to_bits()
                ^ u64::from(edgy_bits(&mut random, 3));
        }
        let ([a, b, c], [x, y, _]) =
            (codes.map(|code| Double::from_bits(code.into())), codes.map(Wide::from));
        let (scale, single) = (random.random_range(-2200..2200), edgy(&mut random, F32));
        for (rounding, round) in ROUNDINGS {
            assert!(
                agree(
                    bits(double::fma(codes.map(Wide::from), control(rounding))),
                    a.mul_add_r(b, c, round).value
                ),
                "{codes:x?} {rounding:?}"
            );
            assert!(
                agree(
                    bits(double::ldexp(x, Word(scale as u32), control(rounding))),
                    a.scalbn_r(scale, round)
                ),
                "{codes:x?} {scale}"
            );
            assert_eq!(
                u128::from(double::to_single(x, true.into(), control(rounding)).0),
                cast::<_, Single>(a, round).to_bits()
            );
        }
        assert_eq!(
            bits(double::from_single(Word(single), true.into())),
            cast::<_, Double>(soft::<Single>(single), Round::TowardZero).to_bits()
        );
        let (value, relation) = (f64::from_bits(codes[0]), double::compare(x, y, true.into()));
        assert_eq!(
            [relation.less, relation.equal, relation.greater].map(|bit| bit.0 == 1),
            [a < b, a == b, a > b]
        );
        assert_eq!(
            [true, false].map(|signed| double::to_integer(x, signed).0),
            [value as i32 as u32, value as u32],
            "{value}"
        );
        assert_eq!(
            bits(double::from_integer(Word(single), true)),
            f64::from(single as i32).to_bits().into()
        );
        for (how, (_, round)) in
            [ToInteger::NearestEven, ToInteger::Ceiling, ToInteger::Floor, ToInteger::Truncate]
                .into_iter()
                .zip(ROUNDINGS)
        {
            assert!(
                agree(
                    bits(double::to_integral(x, how, true.into())),
                    a.round_to_integral(round).value
                ),
                "{how:?} {value}"
            );
        }
    }
}

#[test]
fn the_hosts_shortcut_changes_no_bit() {
    let (mut random, host, mut taken) = (Pcg64::seed_from_u64(10), Concrete::detect(), 0);
    for _ in 0..100_000 {
        let (codes, lane) = (operands(&mut random, F32), random.random_range(0..32));
        let vgprs = codes
            .map(|code| std::array::from_fn(|index| if index == lane { code } else { F32.one() }));
        let (control, [a, b, c]) =
            (Control::of(Word(random.random::<u32>() & 0x31), F32), codes.map(Word));
        for (op, defined) in [
            (Basic::Add, arithmetic::add(F32, a, b, false, control)),
            (Basic::Sub, arithmetic::add(F32, a, b, true, control)),
            (Basic::Mul, arithmetic::mul(F32, a, b, control)),
            (Basic::Fma, arithmetic::fma(F32, [a, b, c], control)),
        ] {
            if let Some(result) = host.shortcut(op, vgprs.each_ref(), control) {
                assert_eq!(result[lane], defined.0, "{op:?} {codes:x?} {control:?}");
                taken += 1;
            }
        }
    }
    // A host without vector instructions has no shortcut at all.
    assert_eq!(
        taken > 100_000,
        host.shortcut(Basic::Add, [&[0; 32]; 3], Control::ieee()).is_some()
    );
}
