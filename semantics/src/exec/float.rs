//! Float vector instructions and conversions between f32, f16 and integers.

use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::each_lane;
use crate::float::arithmetic::{self, Extreme::*, add, extreme, mul};
use crate::float::convert::{self, ToInteger::*, convert, to_integral, to_signed};
use crate::float::{Control, F16, F32, Format, Rounding};
use crate::model::Fact;

/// A handler whose result has `$format`, with MODE's control for that format in `$control`.
macro_rules! float {
    ($format:expr, |$($source:ident),*; $control:pat_param| $body:expr) => {
        |step| step.float($format, #[inline(always)] |[$($source),*], $control| $body)
    };
}

/// A handler that converts the f32 source, unpacked, to an integer.
macro_rules! to_integer {
    (|$value:ident| $body:expr) => {
        |step| {
            // `clamp` only enables the inexact exception.
            step.take_clamp();
            step.rely_on(Fact::ValuNan);
            let keep = Control::of(step.wave.mode(), F32).keep_inputs;
            step.lanewise(
                #[inline(always)]
                |[code]| {
                    let $value = F32.unpack(code, keep);
                    $body
                },
            )
        }
    };
}

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        "v_add_f32" => float!(F32, |a, b; control| add(F32, a, b, false, control)),
        "v_sub_f32" => float!(F32, |a, b; control| add(F32, a, b, true, control)),
        "v_subrev_f32" => float!(F32, |a, b; control| add(F32, b, a, true, control)),
        "v_mul_f32" => float!(F32, |a, b; control| mul(F32, a, b, control)),
        "v_add_f16" => float!(F16, |a, b; control| add(F16, a, b, false, control)),
        "v_mul_f16" => float!(F16, |a, b; control| mul(F16, a, b, control)),
        "v_min_num_f32" => {
            float!(F32, |a, b; control| extreme(F32, MinNum, a, b, control.keep_inputs))
        }
        "v_max_num_f32" => {
            float!(F32, |a, b; control| extreme(F32, MaxNum, a, b, control.keep_inputs))
        }
        "v_minimum_f32" => {
            float!(F32, |a, b; control| extreme(F32, Minimum, a, b, control.keep_inputs))
        }
        "v_maximum_f32" => {
            float!(F32, |a, b; control| extreme(F32, Maximum, a, b, control.keep_inputs))
        }
        "v_rndne_f32" => {
            float!(F32, |a; control| to_integral(F32, a, NearestEven, control.keep_inputs))
        }
        "v_trunc_f32" => {
            float!(F32, |a; control| to_integral(F32, a, Truncate, control.keep_inputs))
        }
        "v_floor_f32" => float!(F32, |a; control| to_integral(F32, a, Floor, control.keep_inputs)),
        "v_ceil_f32" => float!(F32, |a; control| to_integral(F32, a, Ceiling, control.keep_inputs)),

        "v_cvt_f32_u32" => float!(F32, |a; control| convert::from_unsigned(F32, a, control)),
        "v_cvt_f32_i32" => float!(F32, |a; control| convert::from_signed(F32, a, control)),
        "v_cvt_u32_f32" => to_integer!(|value| convert::to_unsigned(value)),
        "v_cvt_i32_f32" => to_integer!(|value| value.nan.select(0, to_signed(value, Truncate))),
        "v_cvt_floor_i32_f32" => to_integer!(|value| to_signed(value, Floor)),
        "v_cvt_nearest_i32_f32" => to_integer!(|value| to_signed(value, HalfUp)),

        "v_cvt_f32_f16" => |step| {
            let keep = Control::of(step.wave.mode(), F16).keep_inputs;
            step.float(
                F32,
                #[inline(always)]
                |[a], _| convert(F16, F32, a, keep, Control::ieee()),
            )
        },
        "v_cvt_f16_f32" => |step| {
            let keep = Control::of(step.wave.mode(), F32).keep_inputs;
            step.float(
                F16,
                #[inline(always)]
                |[a], control| convert(F32, F16, a, keep, control),
            )
        },
        "v_cvt_pk_f16_f32" => |step| step.pack_f16(Rounding::NearestEven),
        "v_cvt_pk_rtz_f16_f32" => |step| step.pack_f16(Rounding::TowardZero),
        _ => return None,
    })
}

impl<D: Domain> Step<'_, D> {
    #[inline(always)]
    fn float<const N: usize>(
        &mut self,
        format: Format,
        op: impl Fn([Scalar<D>; N], Control<D::Value>) -> Scalar<D>,
    ) -> Done {
        self.rely_on(Fact::ValuNan);
        let (sources, control) = (self.sources::<N>()?, Control::of(self.wave.mode(), format));
        let [result] = self.domain.map(
            sources.each_ref(),
            #[inline(always)]
            |sources| [op(sources, control)],
        );
        self.write_float(format, result)
    }

    /// Applies the output modifiers, and writes the result.
    fn write_float(&mut self, format: Format, mut result: D::Vector) -> Done {
        if self.omod != 0 {
            if self.name().ends_with("_u32") || self.name().ends_with("_i32") {
                return Err(Stop::Undefined("conversions from integers have no output modifier"));
            }
            let doublings = [0, 1, 2, -1][usize::from(std::mem::take(&mut self.omod))];
            let factor = format.one().wrapping_add_signed(doublings << format.fraction_bits());
            let control = Control {
                keep_inputs: false.into(),
                keep_outputs: false.into(),
                ..Control::of(self.wave.mode(), format)
            };
            result = each_lane!(self.domain, |result| {
                let scaled = mul(format, result, factor.into(), control);
                format.is_zero(scaled).select(0, scaled)
            });
        }
        if self.take_clamp() {
            result = each_lane!(self.domain, |result| arithmetic::clamp(format, result));
        }
        self.write(&result)
    }

    fn pack_f16(&mut self, rounding: Rounding) -> Done {
        let mut control = Control::of(self.wave.mode(), F16).rounding(rounding);
        if self.reading(Fact::PkF16Denormals).is_some() {
            control.keep_outputs = true.into();
        }
        // An f32 subnormal rounds to zero in these modes, whether it is flushed or not.
        let [low, high] = self
            .sources()?
            .map(|a| each_lane!(self.domain, |a| convert(F32, F16, a, false.into(), control)));
        self.write_dword(0, &each_lane!(self.domain, |low, high| low | high << 16))
    }
}
