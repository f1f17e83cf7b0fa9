//! Instructions that the guide defines only for some values. For the rest a proof has an unknown
//! function, and a run the likeliest result.

use super::{Done, Handler, Step};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::arithmetic::Basic;
use crate::float::fp8::{self, Stochastic};
use crate::float::{BF16, Control, E4M3, E5M2, F16, F32, Format, Rounding};
use crate::hwreg::FP16_OVFL;
use crate::isa::{Modifier, Op};
use crate::model::Fact;
use crate::word::{Bit, Value, Word};

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        V_CVT_SR_FP8_F16 => |step| stochastic_byte(step, E4M3),
        V_CVT_SR_BF8_F16 => |step| stochastic_byte(step, E5M2),
        V_CVT_SR_PK_BF16_F32 => |step| stochastic_pair(step, BF16),
        V_CVT_SR_PK_F16_F32 => |step| stochastic_pair(step, F16),
        V_FMA_DX9_ZERO_F32 => fma_dx9,
        _ => return None,
    })
}

/// Whether `code` is a zero, or a normal number.
#[inline(always)]
fn is_ordinary<V: Value>(format: Format, code: Word<V>) -> Bit<V> {
    format.magnitude(code).le(format.max()) & format.flush(code, false.into()).eq(code)
}

/// §7.6.1 and the pseudo-code agree on no result but one that needs no rounding and gets no noise.
fn stochastic_byte<D: Domain>(step: &mut Step<'_, D>, to: Format) -> Done {
    step.rely_on(Fact::NarrowDenormals);
    let ([half, seed], saturate) = (step.sources()?, step.wave.mode().bit(FP16_OVFL.offset));
    let single = step.converted([F16, F32], &half, true.into(), Control::ieee());
    let unused = 32 - (F16.fraction_bits() - to.fraction_bits());
    let [code, open] = step.domain.map(
        [&half, &single, &seed],
        #[inline(always)]
        |[half, single, seed]| {
            let noise = seed >> unused << unused;
            let code =
                fp8::narrow_stochastic(to, Stochastic::AddThenShift, single, noise, saturate);
            let exact = fp8::widen(to, code, 0.into()).eq(single) & noise.eq(0);
            [code, (!(exact & is_ordinary(F16, half))).word()]
        },
    );
    let code = step.unless_open(to, &code, &open, &[half, seed])?;
    step.write_field(8 * step.modifier(Modifier::ByteSel), 8, &code)
}

/// The pseudo-code adds 16 bits of seed for f16 too, which drops only 13, so all of that is open.
fn stochastic_pair<D: Domain>(step: &mut Step<'_, D>, to: Format) -> Done {
    let (domain, [low, high, seeds]) = (step.domain, step.sources()?);
    let unused = to.fraction_bits() - BF16.fraction_bits();
    let mut halves = [low, high];
    for (half, offset) in halves.iter_mut().zip([0, 16]) {
        let (single, seed) = (*half, step.extract(&seeds, offset, 16, false));
        let sum = each_lane!(domain, |single, seed| {
            F32.magnitude(single).le(F32.max()).select(single + (seed >> unused), single)
        });
        let truncating = Control::ieee().rounding(Rounding::TowardZero);
        let code = step.converted([F32, to], &sum, true.into(), truncating);
        let open = each_lane!(domain, |single, sum| {
            (!(is_ordinary(F32, single) & is_ordinary(F32, sum) & (to == BF16))).word()
        });
        let inputs = [single, seeds, domain.splat(offset.into())];
        *half = step.unless_open(to, &code, &open, &inputs)?;
    }
    step.write_dword(0, &step.pack_halves(halves))
}

/// With a zero factor the guide passes the addend on and LLVM adds +0 to it, so where those differ
/// the result is open.
fn fma_dx9<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let ([a, b, c], control) = (step.sources()?, step.control(F32));
    let is_zero = |code| F32.is_zero(F32.flush(code, control.keep_inputs));
    let vanishes = each_lane!(step.domain, |a, b| (is_zero(a) | is_zero(b)).word());
    let [x, y] = [a, b].map(|factor| {
        each_lane!(step.domain, |factor, vanishes| Bit(vanishes.0).select(0, factor))
    });
    let sum = step.soft(Basic::Fma, F32, [&x, &y, &c], control);
    let open = each_lane!(step.domain, |vanishes, sum, c| vanishes & sum.ne(c));
    let sum = step.unless_open(F32, &sum, &open, &[a, b, c])?;
    let result = step.output(F32, sum);
    step.write(&result)
}
