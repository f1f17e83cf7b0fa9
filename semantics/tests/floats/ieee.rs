//! f32, f16 and bf16 in every rounding and denormal mode.

use crate::apfloat::*;
use rand::SeedableRng;
use rand_pcg::Pcg64;
use rjcheck_semantics::float::arithmetic::{self, Extreme};
use rjcheck_semantics::float::convert::{self, ToInteger};
use rjcheck_semantics::float::*;
use rjcheck_semantics::word::Word;
use rustc_apfloat::ieee::{BFloat, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use std::cmp::Ordering;

fn pairs(format: Format) -> impl Iterator<Item = (u32, u32)> {
    let mut random = Pcg64::seed_from_u64(2);
    (0..60_000).map(move |_| {
        let a = edgy(&mut random, format);
        (a, edgy_near(&mut random, format, a))
    })
}

fn flushed<F: Float>(value: F) -> F {
    if value.is_denormal() { F::ZERO.copy_sign(value) } else { value }
}

/// `Deep` has the precision of `F` and no underflow, which tells what is tiny after rounding.
fn arithmetic_like<F: FloatConvert<Deep>, Deep: Float>(format: Format) {
    fn theirs<F: Float>([a, b]: [F; 2], round: Round) -> [F; 3] {
        [a.add_r(b, round), a.sub_r(b, round), a.mul_r(b, round)].map(|result| result.value)
    }
    let ours = |a, b, control| {
        let sum = |subtract| arithmetic::add(format, Word(a), Word(b), subtract, control).0;
        [sum(false), sum(true), arithmetic::mul(format, Word(a), Word(b), control).0]
    };
    let least_normal: Deep = cast(F::smallest_normalized(), Round::TowardZero);
    for ((a, b), mode) in pairs(format).zip(0u32..) {
        let [keep_inputs, keep_outputs, saturate] = [mode & 3 != 0, mode & 12 != 0, mode & 48 == 0];
        let inputs = [a, b].map(soft::<F>).map(|x| if keep_inputs { x } else { flushed(x) });
        for (rounding, round) in ROUNDINGS {
            let control = Control {
                keep_inputs: keep_inputs.into(),
                keep_outputs: keep_outputs.into(),
                saturate: saturate.into(),
                ..control(rounding)
            };
            let deep = theirs(inputs.map(|x| cast::<F, Deep>(x, round)), round);
            for (op, (ours, mut theirs)) in
                ours(a, b, control).into_iter().zip(theirs(inputs, round)).enumerate()
            {
                if !keep_outputs && deep[op].abs() < least_normal {
                    theirs = F::ZERO.copy_sign(theirs);
                }
                if saturate && theirs.is_infinite() && deep[op].is_finite() {
                    theirs = F::largest().copy_sign(theirs);
                }
                assert!(
                    agree(ours.into(), theirs),
                    "op {op} of {a:#x}, {b:#x} under {control:?}: {ours:#x}"
                );
            }
        }
    }
}

#[test]
fn sums_and_products() {
    arithmetic_like::<Single, Extended<23, -1000>>(F32);
    arithmetic_like::<Half, Extended<10, -1000>>(F16);
    arithmetic_like::<BFloat, Extended<7, -1000>>(BF16);
}

fn orders_like<F: Float>(format: Format) {
    for ((a, b), keep) in pairs(format).zip([true, true, false].into_iter().cycle()) {
        let [x, y] = [a, b].map(soft::<F>).map(|x| if keep { x } else { flushed(x) });
        let ours = arithmetic::compare(format, Word(a), Word(b), keep.into());
        let orders = [Some(Ordering::Less), Some(Ordering::Equal), Some(Ordering::Greater), None];
        assert_eq!(
            [ours.less, ours.equal, ours.greater, ours.unordered].map(|bit| bit.0 == 1),
            orders.map(|order| x.partial_cmp(&y) == order),
        );
        let (p, q) = (if x.is_nan() { y } else { x }, if y.is_nan() { x } else { y });
        for (which, theirs) in [
            (Extreme::Minimum, x.minimum(y)),
            (Extreme::Maximum, x.maximum(y)),
            (Extreme::MinNum, p.minimum(q)),
            (Extreme::MaxNum, p.maximum(q)),
        ] {
            let ours = arithmetic::extreme(format, which, Word(a), Word(b), keep.into()).0;
            assert!(
                agree(ours.into(), theirs) && !soft::<F>(ours).is_signaling(),
                "{which:?} {a:#x} {b:#x}"
            );
        }
        let (value, one) = (soft::<F>(a), F::from_u128(1).value);
        // The result for -0 is +0.
        let limited = if value > F::ZERO { value.minimum(one) } else { F::ZERO };
        assert!(agree(arithmetic::clamp(format, Word(a)).0.into(), limited), "clamp {a:#x}");
    }
}

#[test]
fn compares_extremes_and_clamp() {
    orders_like::<Single>(F32);
    orders_like::<Half>(F16);
}

fn converts_like<A: FloatConvert<B>, B: Float>(from: Format, to: Format, code: u32) {
    for (rounding, round) in ROUNDINGS {
        let ours = convert::convert(from, to, Word(code), true.into(), control(rounding)).0;
        // apfloat too quiets a NaN and keeps its leading payload.
        let theirs: B = cast(soft::<A>(code), round);
        assert_eq!(u128::from(ours), theirs.to_bits(), "{code:#x} to {to:?}, {rounding:?}");
    }
}

#[test]
fn conversions_between_formats() {
    for code in 0..1 << 16 {
        converts_like::<Half, Single>(F16, F32, code);
        converts_like::<BFloat, Single>(BF16, F32, code);
    }
    let ties = (0..1u32 << 16).flat_map(|half| {
        let exact = cast::<_, Single>(soft::<Half>(half), Round::TowardZero).to_bits() as u32;
        [0xfff, 0x1000, 0x1001].map(|step| exact + step)
    });
    for code in pairs(F32).map(|pair| pair.0).chain(ties) {
        converts_like::<Single, Half>(F32, F16, code);
        converts_like::<Single, BFloat>(F32, BF16, code);
    }
}

fn integers_like<F: FloatConvert<rustc_apfloat::ieee::Double>>(format: Format) {
    let mut random = Pcg64::seed_from_u64(3);
    for (code, _) in pairs(format) {
        let integer = edgy_bits(&mut random, 32);
        for (rounding, round) in ROUNDINGS {
            let unsigned = convert::from_unsigned(format, Word(integer), control(rounding)).0;
            let signed = convert::from_signed(format, Word(integer), control(rounding)).0;
            assert!(agree(unsigned.into(), F::from_u128_r(integer.into(), round).value));
            assert!(agree(signed.into(), F::from_i128_r((integer as i32).into(), round).value));
        }
        let (value, unpacked) = (host(soft::<F>(code)), format.unpack(Word(code), true.into()));
        assert_eq!(convert::to_unsigned(unpacked).0, value as u32, "{code:#x}");
        for (how, whole) in [
            (ToInteger::Truncate, value.trunc()),
            (ToInteger::Floor, value.floor()),
            (ToInteger::Ceiling, value.ceil()),
            (ToInteger::NearestEven, value.round_ties_even()),
            (ToInteger::HalfUp, (value + 0.5).floor().copysign(value)),
        ] {
            let integral =
                host(soft::<F>(convert::to_integral(format, Word(code), how, true.into()).0));
            if value.is_nan() {
                assert!(integral.is_nan());
                continue;
            }
            assert_eq!(integral.to_bits(), whole.to_bits(), "{how:?} {code:#x}");
            assert_eq!(
                convert::to_signed(unpacked, how).0 as i32,
                whole as i32,
                "{how:?} {code:#x}"
            );
        }
    }
}

#[test]
fn conversions_to_and_from_integers() {
    integers_like::<Single>(F32);
    integers_like::<Half>(F16);
}
