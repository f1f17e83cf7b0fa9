//! Conversions between f32 or f16 and FP8, BF8 and, on B0, E5M3.

use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::each_lane;
use crate::float::fp8::{self, E5M3_NAN, Stochastic};
use crate::float::{Control, E5M3, F16, F32, Format};
use crate::hwreg::FP16_OVFL;
use crate::isa::{Modifier, Op, Slot};
use crate::model::{Alternative, Fact, Stepping};
use crate::word::Bit;
use crate::world::Input;

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        V_CVT_PK_FP8_F32 | V_CVT_PK_BF8_F32 => pack,
        V_CVT_SR_FP8_F32 | V_CVT_SR_BF8_F32 => pack_stochastic,
        V_CVT_F32_FP8 | V_CVT_F32_BF8 => unpack,
        V_CVT_PK_FP8_F16 | V_CVT_PK_BF8_F16 => pack_from_f16,
        V_CVT_F16_FP8 | V_CVT_F16_BF8 => |step| {
            let [half, _] = unpack_bytes(step, F16)?;
            step.write(&half)
        },
        V_CVT_PK_F16_FP8 | V_CVT_PK_F16_BF8 => |step| {
            let halves = unpack_bytes(step, F16)?;
            step.write_dword(0, &step.pack_halves(halves))
        },
        V_CVT_PK_F32_FP8 | V_CVT_PK_F32_BF8 => {
            |step| unpack_bytes(step, F32).and_then(|pair| step.write_tuple(&pair))
        }
        _ => return None,
    })
}

/// The 8-bit format that the row names. The guide does not give the bits of its NaNs.
fn named_format<D: Domain>(step: &mut Step<'_, D>) -> Format {
    step.rely_on(Fact::ValuNan);
    let conversion = step.prepared.instruction.conversion().expect("the row names its formats");
    if conversion.from.bits() == 8 { conversion.from } else { conversion.to }
}

/// The 8-bit format of the opcodes where `clamp` selects E5M3 on B0. A0 ignores it.
fn format<D: Domain>(step: &mut Step<'_, D>) -> Format {
    if step.take_clamp() && step.stepping == Stepping::B0 { E5M3 } else { named_format(step) }
}

/// The sources to be narrowed, and whether overflow saturates.
type Narrowing<D, const N: usize> = ([<D as Domain>::Vector; N], Bit<<D as Domain>::Value>);

fn narrowing<D: Domain, const N: usize>(
    step: &mut Step<'_, D>,
    format: Format,
) -> Result<Narrowing<D, N>, Stop> {
    let mut sources = step.sources()?;
    let mut saturate = step.wave.mode().bit(FP16_OVFL.offset);
    if format == E5M3 {
        saturate = saturate | step.reading(Fact::E5m3Overflow).is_some();
        if step.reading(Fact::E5m3Negative).is_some() {
            sources = sources.map(|x| {
                each_lane!(step.domain, |x| (F32.is_negative(x) & !F32.is_nan(x)).select(0, x))
            });
        }
    }
    Ok((sources, saturate))
}

fn pack<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let format = format(step);
    let (sources, saturate) = narrowing(step, format)?;
    write_narrowed(step, format, sources, saturate)
}

fn pack_from_f16<D: Domain>(step: &mut Step<'_, D>) -> Done {
    step.rely_on(Fact::NarrowDenormals);
    let (format, operand) = (named_format(step), step.operand(Slot::Src0)?);
    if operand.abs || operand.neg {
        return Err(Stop::Unsupported("an input modifier"));
    }
    let pair = step.active_dword(&operand, 0)?;
    let widen = |offset| {
        step.converted(
            [F16, F32],
            &step.extract(&pair, offset, 16, false),
            true.into(),
            Control::ieee(),
        )
    };
    let (sources, saturate) = ([0, 16].map(widen), step.wave.mode().bit(FP16_OVFL.offset));
    write_narrowed(step, format, sources, saturate)
}

fn write_narrowed<D: Domain>(
    step: &mut Step<'_, D>,
    format: Format,
    sources: [D::Vector; 2],
    saturate: Bit<D::Value>,
) -> Done {
    let [low, high] =
        sources.map(|x| each_lane!(step.domain, |x| fp8::narrow(format, x, saturate)));
    let half = u32::from(step.operand(Slot::Dst)?.high);
    step.write_field(16 * half, 16, &each_lane!(step.domain, |low, high| low | high << 8))
}

fn pack_stochastic<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let format = format(step);
    let (([x], saturate), seed) = (narrowing(step, format)?, step.source(Slot::Src1)?);
    let how = match step.reading(Fact::E5m3Stochastic) {
        Some(Alternative::ShiftThenAdd) => Stochastic::ShiftThenAdd,
        Some(Alternative::DropCarry) => Stochastic::DropCarry,
        _ => Stochastic::AddThenShift,
    };
    let code =
        each_lane!(step.domain, |x, seed| fp8::narrow_stochastic(format, how, x, seed, saturate));
    step.write_field(8 * step.modifier(Modifier::ByteSel), 8, &code)
}

fn unpack<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let format = format(step);
    let nan: Scalar<D> = match (format == E5M3).then(|| step.reading(Fact::E5m3Nan)) {
        None => F32.default_nan().into(),
        Some(None) => E5M3_NAN.into(),
        Some(Some(Alternative::QuietNan)) => 0x7fc0_0000.into(),
        Some(Some(_)) => {
            let bits = step.world.input(Input::NanPayload) | (F32.max() + 1);
            F32.is_nan(bits).select(bits, bits | F32.quiet_bit())
        }
    };
    // Input modifiers are ignored.
    let (word, byte) =
        (step.active_dword(&step.operand(Slot::Src0)?, 0)?, step.modifier(Modifier::ByteSel));
    step.write_dword(
        0,
        &each_lane!(step.domain, |word| fp8::widen(format, word.field(8 * byte, 8), nan)),
    )
}

/// The byte that the instruction selects and the one after it, each widened exactly.
fn unpack_bytes<D: Domain>(step: &mut Step<'_, D>, to: Format) -> Result<[D::Vector; 2], Stop> {
    let (format, operand) = (named_format(step), step.operand(Slot::Src0)?);
    if to == F16 {
        step.rely_on(Fact::NarrowDenormals);
    }
    let word = step.active_dword(&operand, 0)?;
    let first = 16 * u32::from(operand.high) + 8 * step.modifier(Modifier::ByteSel);
    Ok([first, (first + 8) % 32].map(|offset| {
        each_lane!(step.domain, |word| {
            to.pack(
                format.unpack(word.field(offset, 8), true.into()),
                to.default_nan().into(),
                Control::ieee(),
            )
        })
    }))
}
