//! f32 arithmetic on the host's own float unit, where that gives the same bits.

use super::{Concrete, Lanes};
use crate::domain::LANES;
use crate::float::arithmetic::Basic;
use crate::float::{Control, F32, Rounding};

/// `None` if any lane meets a case that the host treats in its own way: another rounding mode, a
/// NaN, or a subnormal that MODE flushes. The portable path never asks the host, so that tests can
/// hold the two together.
#[inline(always)]
pub fn compute(
    domain: Concrete,
    op: Basic,
    operands: [&Lanes; 3],
    control: Control<u32>,
) -> Option<Lanes> {
    if !domain.fuses() || control.rounding.0 != Rounding::NearestEven as u32 {
        return None;
    }
    let flushes = control.keep_inputs.0 & control.keep_outputs.0 == 0;
    match op {
        Basic::Add => lanes::<2>(operands, flushes, |a, b, _| a + b),
        Basic::Sub => lanes::<2>(operands, flushes, |a, b, _| a - b),
        Basic::Mul => lanes::<2>(operands, flushes, |a, b, _| a * b),
        Basic::Fma => lanes::<3>(operands, flushes, f32::mul_add),
    }
}

#[inline(always)]
fn lanes<const N: usize>(
    operands: [&Lanes; 3],
    flushes: bool,
    op: impl Fn(f32, f32, f32) -> f32,
) -> Option<Lanes> {
    // The least normal counts, because a result may have been rounded up to it.
    const LEAST_NORMAL: u32 = 1 << F32.fraction_bits();
    let magnitude = |code: u32| code & !F32.sign_bit();
    let (mut result, mut greatest, mut least) = ([0; LANES], 0, u32::MAX);
    for lane in 0..LANES {
        let value = |index: usize| f32::from_bits(operands[index][lane]);
        result[lane] = op(value(0), value(1), value(2)).to_bits();
        greatest = greatest.max(magnitude(result[lane]));
    }
    if flushes {
        for lane in 0..LANES {
            // Zero wraps to the top.
            least = least.min(magnitude(result[lane]).wrapping_sub(1));
            for operand in &operands[..N] {
                least = least.min(magnitude(operand[lane]).wrapping_sub(1));
            }
        }
    }
    (greatest <= F32.max() + 1 && least >= LEAST_NORMAL).then_some(result)
}
