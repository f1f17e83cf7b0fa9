//! Exact sums of doubles, rounded once to f32.

/// The rounded sum, and what the rounding lost.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// `a + b`, rounded once.
#[inline(always)]
pub fn add(a: f64, b: f64) -> f32 {
    add_to_odd(a, b) as f32
}

/// `a + b`, rounded to odd, which makes a second rounding to a narrower format harmless.
#[inline(always)]
pub fn add_to_odd(a: f64, b: f64) -> f64 {
    let (sum, lost) = two_sum(a, b);
    let inexact = u64::from(lost.abs() > 0.0);
    let too_large = inexact & ((sum.to_bits() ^ lost.to_bits()) >> 63);
    f64::from_bits((sum.to_bits() - too_large) | inexact)
}

/// The sum of `terms`, rounded once. It is -0 only if every term is.
pub fn sum(terms: impl Iterator<Item = f64>) -> f32 {
    // Non-overlapping doubles in increasing order whose sum is exact (Shewchuk's expansions).
    let mut parts: Vec<f64> = Vec::new();
    let mut plain = -0.0;
    for mut term in terms {
        plain += term;
        if term != 0.0 && term.is_finite() {
            parts.retain_mut(|part| {
                (term, *part) = two_sum(term, *part);
                *part != 0.0
            });
            parts.push(term);
        }
    }
    let Some(mut total) = parts.pop().filter(|_| plain.is_finite()) else { return plain as f32 };
    while let Some(part) = parts.pop() {
        if two_sum(total, part).1 != 0.0 {
            // Nothing smaller can change which side of a double the sum lies on.
            return add(total, part);
        }
        total += part;
    }
    total as f32
}
