//! Stand-ins for the instructions whose exact bits no source gives. Proofs never use them.

use super::Lanes;
use super::division::{self, DOUBLE, SINGLE};
use crate::float::convert::convert;
use crate::float::{Control, F32, Format, Rounding, double};
use crate::word::{Wide, Word};
use crate::world::{Approximation, Function, Precision};
use std::f64::consts::TAU;

/// What the emulator gives for `approximation`: the true function rounded to nearest, and division
/// steps that together round correctly.
pub fn approximate(approximation: Approximation, inputs: &[Lanes], mode: u32) -> Lanes {
    match (approximation.function, approximation.precision) {
        (Function::Open, _) => inputs[0],
        (function, Precision::Narrow(format)) => narrow(function, format, inputs, mode),
        (function, Precision::Double { high }) => std::array::from_fn(|lane| {
            let word = |index: usize| inputs.get(index).map_or(0, |input| u64::from(input[lane]));
            let codes = [0, 2, 4].map(|index| word(index + 1) << 32 | word(index));
            (wide(function, codes, word(6) != 0, mode) >> (32 * u32::from(high))) as u32
        }),
    }
}

fn wide(function: Function, codes: [u64; 3], scaled: bool, mode: u32) -> u64 {
    const QUIET: u64 = 1 << 51;
    let control = Control::of_double(Word(mode));
    let flush = |value: f64, keep: bool| {
        if value.is_subnormal() && !keep { 0f64.copysign(value) } else { value }
    };
    let is_step =
        !matches!(function, Function::Rcp | Function::Rsq | Function::Sqrt | Function::DivFixup);
    let [a, b, c] =
        codes.map(|code| flush(f64::from_bits(code), is_step || control.keep_inputs.0 == 1));
    let value = match function {
        Function::DivScale => DOUBLE.scale(a, b, c).0,
        Function::DivScaleFlag => return DOUBLE.scale(a, b, c).1.into(),
        Function::DivFmas => division::fmas_double(a, b, c, scaled),
        Function::DivFixup => division::fixup(f64::from_bits(1)..f64::INFINITY, a, b, c),
        Function::TrigPreop => two_over_pi(codes[0], codes[1] as u32 & 31),
        _ => transcendental(function, a),
    };
    if !value.is_nan() {
        return flush(value, control.keep_outputs.0 == 1).to_bits();
    }
    let first = codes.into_iter().rfind(|&code| f64::from_bits(code).is_nan());
    first.unwrap_or(f64::NEG_INFINITY.to_bits()) | QUIET
}

fn transcendental(function: Function, a: f64) -> f64 {
    match function {
        Function::Exp => a.exp2(),
        Function::Log => a.log2(),
        Function::Rcp => a.recip(),
        Function::Rsq => a.sqrt().recip(),
        Function::Sqrt => a.sqrt(),
        Function::Sin => sine(a),
        Function::Cos => sine(0.25 - a % 1.0),
        _ => a.tanh(),
    }
}

fn narrow(function: Function, format: Format, inputs: &[Lanes], mode: u32) -> Lanes {
    let mut control = Control::of(Word(mode), format);
    if !matches!(function, Function::DivFmas | Function::DivFixup) {
        control = control.rounding(Rounding::NearestEven);
    }
    match function {
        Function::DivScale | Function::DivScaleFlag | Function::DivFmas => {
            control.keep_inputs = true.into()
        }
        Function::Exp | Function::Log | Function::Rcp | Function::Rsq | Function::Sqrt
            if format == F32 =>
        {
            (control.keep_inputs, control.keep_outputs) = (false.into(), false.into());
        }
        _ => {}
    }
    std::array::from_fn(|lane| {
        let code = |index: usize| inputs.get(index).map_or(0, |input| input[lane]);
        let [a, b, c] = [0, 1, 2]
            .map(|index| format.value(format.flush(Word(code(index)), control.keep_inputs).0));
        let value = match function {
            Function::DivScale => SINGLE.scale(a, b, c).0,
            Function::DivScaleFlag => return SINGLE.scale(a, b, c).1.into(),
            Function::DivFmas => division::fmas_single(a, b, c, code(3) != 0),
            Function::DivFixup => {
                let in_range = format.value(1) / 4.0..format.value(format.max()) * 2.0;
                division::fixup(in_range, a, b, c)
            }
            _ => transcendental(function, a),
        };
        if !value.is_nan() {
            return round(value, format, control);
        }
        // A quotient passes on the NaN of its numerator first.
        let mut codes = (0..inputs.len().min(3)).rev().map(code);
        let first = codes.find(|&code| format.value(code).is_nan());
        first.unwrap_or(format.default_nan()) | format.quiet_bit()
    })
}

fn round(value: f64, format: Format, control: Control<u32>) -> u32 {
    let single = |control| double::to_single(Wide::from(value.to_bits()), true.into(), control);
    if format == F32 {
        return single(control).0;
    }
    convert(F32, format, single(Control::ieee()), true.into(), control).0
}

/// The sine of `turns` whole circles, which is exact at each quarter.
fn sine(turns: f64) -> f64 {
    let turns = if turns == 0.0 { turns } else { turns - turns.round() };
    let folded = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    (folded * TAU).sin()
}

/// The bits of 2/π after the point.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// The 53 bits of 2/π that `segment` names for the argument `code`, rounded toward zero.
fn two_over_pi(code: u64, segment: u32) -> f64 {
    let exponent = (code >> 52 & 0x7ff) as u32;
    let skipped = 53 * segment + exponent.saturating_sub(1077);
    let word = |index: u32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let bits = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> 75;
    let scale = if exponent >= 1968 { 128 } else { 0 } - 53 - skipped as i32;
    let lost = (-1074 - scale).max(0);
    let (bits, scale) = (bits >> lost.min(53), scale + lost);
    bits as f64 * 2f64.powi(scale / 2) * 2f64.powi(scale - scale / 2)
}
