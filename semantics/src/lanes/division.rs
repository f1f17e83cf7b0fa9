//! Stand-ins for `v_div_scale`, `v_div_fmas` and `v_div_fixup` that together round correctly.

use std::ops::Range;

/// Where a format's range makes `v_div_scale` step in.
pub struct Limits {
    factor: f64,
    bias: i32,
    /// The difference of exponents from which a quotient may overflow.
    gap: i32,
    fraction_bits: i32,
}

pub const SINGLE: Limits =
    Limits { factor: (1u128 << 64) as f64, bias: 127, gap: 96, fraction_bits: 23 };
pub const DOUBLE: Limits =
    Limits { factor: (1u128 << 127) as f64 * 2.0, bias: 1023, gap: 768, fraction_bits: 53 };

impl Limits {
    /// The exponent field that `value` has in this format.
    fn exponent(&self, value: f64) -> i32 {
        ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023 + self.bias).clamp(0, 2 * self.bias + 1)
    }

    /// `operand`, which is the numerator or the denominator, moved away from the ends of the range,
    /// and whether that changed the quotient. The guide's pseudo-code scales a huge denominator up,
    /// which overflows; this scales it down.
    pub fn scale(&self, operand: f64, denominator: f64, numerator: f64) -> (f64, bool) {
        let (tiny, up) = (|value: f64| self.exponent(value) == 0, self.factor);
        let only = |side: f64, factor: f64| {
            (if operand == side { operand * factor } else { operand }, true)
        };
        match (tiny(denominator.recip()), tiny(numerator / denominator)) {
            _ if numerator == 0.0 || denominator == 0.0 => (f64::NAN, false),
            _ if self.exponent(numerator) - self.exponent(denominator) >= self.gap => {
                only(denominator, up)
            }
            _ if tiny(denominator) => (operand * up, false),
            (true, true) => only(denominator, up.recip()),
            (true, false) => (operand / up, false),
            (false, true) => only(numerator, up),
            _ if self.exponent(numerator) <= self.fraction_bits => (operand * up, false),
            _ => (operand, false),
        }
    }

    /// What undoes [`Limits::scale`]. The guide's fixed factor would not.
    fn undoing(&self, quotient: f64, scaled: bool) -> f64 {
        match (scaled, quotient.abs() >= 1.0) {
            (false, _) => 1.0,
            (true, true) => self.factor,
            (true, false) => self.factor.recip(),
        }
    }
}

/// The last refinement, which is yet to be rounded to f32.
pub fn fmas_single(a: f64, b: f64, quotient: f64, scaled: bool) -> f64 {
    super::exact::add_to_odd(a * b, quotient) * SINGLE.undoing(quotient, scaled)
}

pub fn fmas_double(a: f64, b: f64, quotient: f64, scaled: bool) -> f64 {
    let (sum, factor) = (a.mul_add(b, quotient), DOUBLE.undoing(quotient, scaled));
    let result = sum * factor;
    // A subnormal result is rounded twice, so what the first rounding lost must break a tie.
    let (rest, lost) = (sum - result / factor, a.mul_add(b, quotient - sum));
    let is_tie = factor < 1.0 && 2.0 * rest.abs() == f64::from_bits(1) / factor;
    if is_tie && lost != 0.0 && (lost > 0.0) == (rest > 0.0) {
        return result + f64::from_bits(1).copysign(rest);
    }
    result
}

/// `quotient`, unless the true one lies outside `in_range`.
pub fn fixup(in_range: Range<f64>, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let exact = numerator / denominator;
    if in_range.contains(&exact.abs()) { quotient.copysign(exact) } else { exact }
}
