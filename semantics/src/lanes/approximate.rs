//! Stand-ins for the instructions whose exact bits no source gives. Proofs never use them.

use super::Lanes;
use crate::float::convert::convert;
use crate::float::{Control, F32, Format, Rounding, double};
use crate::word::{Wide, Word};
use crate::world::{Approximation, Function};
use std::f64::consts::TAU;

/// What the emulator gives for `approximation`: the true function rounded to nearest, and division
/// steps that together round correctly.
pub fn approximate(approximation: Approximation, inputs: &[Lanes], mode: u32) -> Lanes {
    let Approximation { function, format, .. } = approximation;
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
            Function::Exp => a.exp2(),
            Function::Log => a.log2(),
            Function::Rcp => a.recip(),
            Function::Rsq => a.sqrt().recip(),
            Function::Sqrt => a.sqrt(),
            Function::Sin => sine(a),
            Function::Cos => sine(0.25 - a % 1.0),
            Function::Tanh => a.tanh(),
            Function::DivScale => div_scale(a, b, c).0,
            Function::DivScaleFlag => return div_scale(a, b, c).1.into(),
            Function::DivFmas => div_fmas(a, b, c, code(3) != 0),
            Function::DivFixup => div_fixup(format, a, b, c),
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

const SCALE: f64 = (1u128 << 64) as f64;

/// The exponent field of an f32.
fn exponent(value: f64) -> i32 {
    ((value as f32).to_bits() >> 23 & 0xff) as i32
}

/// `operand`, which is the numerator or the denominator, moved away from the ends of the range, and
/// whether that changed the quotient. The guide's pseudo-code scales a huge denominator up, which
/// overflows; this scales it down.
fn div_scale(operand: f64, denominator: f64, numerator: f64) -> (f64, bool) {
    let tiny = |value: f64| value.abs() < f64::from(f32::MIN_POSITIVE);
    let only =
        |side: f64, factor: f64| (if operand == side { operand * factor } else { operand }, true);
    match (tiny(denominator.recip()), tiny(numerator / denominator)) {
        _ if numerator == 0.0 || denominator == 0.0 => (f64::NAN, false),
        _ if exponent(numerator) - exponent(denominator) >= 96 => only(denominator, SCALE),
        _ if tiny(denominator) => (operand * SCALE, false),
        (true, true) => only(denominator, SCALE.recip()),
        (true, false) => (operand / SCALE, false),
        (false, true) => only(numerator, SCALE),
        _ if exponent(numerator) <= 23 => (operand * SCALE, false),
        _ => (operand, false),
    }
}

/// The last refinement, which undoes `div_scale`. The guide's factor of 2^32 would not.
fn div_fmas(a: f64, b: f64, quotient: f64, scaled: bool) -> f64 {
    let factor = match (scaled, quotient.abs() >= 1.0) {
        (false, _) => 1.0,
        (true, true) => SCALE,
        (true, false) => SCALE.recip(),
    };
    super::exact::add_to_odd(a * b, quotient) * factor
}

fn div_fixup(format: Format, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let exact = numerator / denominator;
    let in_range = format.value(1) / 4.0..format.value(format.max()) * 2.0;
    if in_range.contains(&exact.abs()) { quotient.copysign(exact) } else { exact }
}
