//! Conversions among f32, f16, bf16 and integers, and the multiply-add of mixed formats.

use super::alu::Kernel;
use super::integer::limit;
use super::operands::{SOURCES, is_half};
use super::{Done, Handler, Step};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::arithmetic::Basic;
use crate::float::convert::{self, ToInteger, ToInteger::*};
use crate::float::{BF16, Control, F16, F32, Format, Rounding};
use crate::isa::Op;
use crate::model::Fact;
use crate::word::Bit;

/// The kernel's format is that of its source.
pub(super) fn kernel<D: Domain>(op: Op) -> Option<Kernel<D>> {
    use Op::*;
    Some(match op {
        S_CVT_F32_U32 | V_CVT_F32_U32 => |step, _, [a, ..]| step.integer_to_float(F32, a, false),
        S_CVT_F32_I32 | V_CVT_F32_I32 => |step, _, [a, ..]| step.integer_to_float(F32, a, true),
        V_CVT_F16_U16 | V_CVT_F16_I16 => |step, _, [a, ..]| step.integer_to_float(F16, a, true),
        V_CVT_F32_UBYTE0 => |step, _, [a, ..]| step.byte_to_float(a, 0),
        V_CVT_F32_UBYTE1 => |step, _, [a, ..]| step.byte_to_float(a, 1),
        V_CVT_F32_UBYTE2 => |step, _, [a, ..]| step.byte_to_float(a, 2),
        V_CVT_F32_UBYTE3 => |step, _, [a, ..]| step.byte_to_float(a, 3),
        V_CVT_OFF_F32_I4 => |step, _, [a, ..]| {
            let whole = step.rounded_integer(F32, &step.extract(a, 0, 4, true), true);
            let sixteenths =
                each_lane!(step.domain, |whole| whole.eq(0).select(0, whole - (4 << 23)));
            step.clamp_only(F32, sixteenths)
        },

        S_CVT_U32_F32 | V_CVT_U32_F32 => |step, format, [a, ..]| {
            let keep = step.before_integer(format);
            each_lane!(step.domain, |a| convert::to_unsigned(F32.unpack(a, keep)))
        },
        S_CVT_I32_F32 | V_CVT_I32_F32 => {
            |step, format, [a, ..]| step.float_to_integer(format, a, Truncate)
        }
        V_CVT_FLOOR_I32_F32 => |step, format, [a, ..]| step.float_to_integer(format, a, Floor),
        V_CVT_NEAREST_I32_F32 => |step, format, [a, ..]| step.float_to_integer(format, a, HalfUp),
        V_CVT_U16_F16 => |step, format, [a, ..]| step.float_to_half_word(format, a, false),
        V_CVT_I16_F16 => |step, format, [a, ..]| step.float_to_half_word(format, a, true),
        V_CVT_PK_U16_F32 => |step, format, [a, b, _]| {
            let halves = [a, b].map(|source| step.float_to_half_word(format, source, false));
            step.pack_halves(halves)
        },
        V_CVT_PK_I16_F32 => |step, format, [a, b, _]| {
            let halves = [a, b].map(|source| step.float_to_half_word(format, source, true));
            step.pack_halves(halves)
        },

        S_CVT_F32_F16 | V_CVT_F32_F16 | V_CVT_F32_BF16 => |step, format, [a, ..]| {
            let wide = step.widened(format, a);
            step.output(F32, wide)
        },
        S_CVT_HI_F32_F16 => |step, format, [a, ..]| {
            let wide = step.widened(format, &step.extract(a, 16, 16, false));
            step.output(F32, wide)
        },
        S_CVT_F16_F32 | V_CVT_F16_F32 => |step, _, [a, ..]| {
            let half =
                step.converted([F32, F16], a, step.control(F32).keep_inputs, step.control(F16));
            step.output(F16, half)
        },
        V_CVT_PK_F16_F32 => |step, _, [a, b, _]| step.pack_f16([a, b], Rounding::NearestEven),
        S_CVT_PK_RTZ_F16_F32 | V_CVT_PK_RTZ_F16_F32 => {
            |step, _, [a, b, _]| step.pack_f16([a, b], Rounding::TowardZero)
        }
        V_CVT_PK_BF16_F32 => {
            |step, _, [a, b, _]| {
                step.rely_on(Fact::NarrowDenormals);
                step.rely_on(Fact::ValuNan);
                step.pack_halves([a, b].map(|source| {
                    step.converted([F32, BF16], source, true.into(), step.control(BF16))
                }))
            }
        }
        V_PACK_B32_F16 => |step, _, [a, b, _]| {
            step.rely_on(Fact::NarrowDenormals);
            let keep = step.control(F16).keep_inputs;
            each_lane!(step.domain, |a, b| F16.flush(a, keep) | F16.flush(b, keep) << 16)
        },
        _ => return None,
    })
}

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        V_FMA_MIX_F32 => |step| step.mix(F16, None),
        V_FMA_MIXLO_F16 => |step| step.mix(F16, Some(0)),
        V_FMA_MIXHI_F16 => |step| step.mix(F16, Some(16)),
        V_FMA_MIX_F32_BF16 => |step| step.mix(BF16, None),
        V_FMA_MIXLO_BF16 => |step| step.mix(BF16, Some(0)),
        V_FMA_MIXHI_BF16 => |step| step.mix(BF16, Some(16)),
        _ => return None,
    })
}

impl<D: Domain> Step<'_, D> {
    #[inline(never)]
    pub(super) fn converted(
        &self,
        [from, to]: [Format; 2],
        code: &D::Vector,
        keep_input: Bit<D::Value>,
        control: Control<D::Value>,
    ) -> D::Vector {
        each_lane!(self.domain, |code| convert::convert(from, to, code, keep_input, control))
    }

    fn widened(&mut self, format: Format, code: &D::Vector) -> D::Vector {
        if format == BF16 {
            self.rely_on(Fact::NarrowDenormals);
        }
        self.converted([format, F32], code, self.control(format).keep_inputs, Control::ieee())
    }

    #[inline(never)]
    fn rounded_integer(&self, format: Format, integer: &D::Vector, signed: bool) -> D::Vector {
        let control = self.control(format);
        if signed {
            return each_lane!(self.domain, |integer| convert::from_signed(
                format, integer, control
            ));
        }
        each_lane!(self.domain, |integer| convert::from_unsigned(format, integer, control))
    }

    fn integer_to_float(&mut self, format: Format, integer: &D::Vector, signed: bool) -> D::Vector {
        let result = self.rounded_integer(format, integer, signed);
        self.clamp_only(format, result)
    }

    fn byte_to_float(&mut self, word: &D::Vector, byte: u32) -> D::Vector {
        self.integer_to_float(F32, &self.extract(word, 8 * byte, 8, false), false)
    }

    /// Conversions from integers have no `omod` (§7.2.3.1), so one that is set stops the run.
    fn clamp_only(&mut self, format: Format, result: D::Vector) -> D::Vector {
        let omod = std::mem::take(&mut self.omod);
        let result = self.output(format, result);
        self.omod = omod;
        result
    }

    /// Returns whether subnormal inputs are kept.
    fn before_integer(&mut self, format: Format) -> Bit<D::Value> {
        // `clamp` only enables the inexact exception.
        self.take_clamp();
        self.rely_on(Fact::ValuNan);
        self.control(format).keep_inputs
    }

    /// Truncation turns a NaN into 0; the other roundings saturate it by its sign.
    #[inline(never)]
    fn float_to_integer(&mut self, format: Format, code: &D::Vector, how: ToInteger) -> D::Vector {
        let keep = self.before_integer(format);
        each_lane!(self.domain, |code| {
            let value = format.unpack(code, keep);
            (value.nan & (how == Truncate)).select(0, convert::to_signed(value, how))
        })
    }

    fn float_to_half_word(&mut self, format: Format, code: &D::Vector, signed: bool) -> D::Vector {
        let word = self.float_to_integer(format, code, Truncate);
        let range = if signed { [-0x8000, 0x7fff] } else { [0, 0xffff] };
        each_lane!(self.domain, |word| limit(word, range))
    }

    fn pack_f16(&mut self, sources: [&D::Vector; 2], rounding: Rounding) -> D::Vector {
        self.rely_on(Fact::ValuNan);
        let mut control = self.control(F16).rounding(rounding);
        if self.reading(Fact::PkF16Denormals).is_some() {
            control.keep_outputs = true.into();
        }
        // An f32 subnormal rounds to zero in these modes, whether it is flushed or not.
        self.pack_halves(
            sources.map(|source| self.converted([F32, F16], source, false.into(), control)),
        )
    }

    /// An f32 multiply-add of sources that may be `narrow`. With an `offset`, the result is then
    /// narrowed into that half of `Dst`.
    fn mix(&mut self, narrow: Format, offset: Option<u32>) -> Done {
        self.rely_on(Fact::NarrowDenormals);
        let mut sources: [_; 3] = self.sources()?;
        for (source, slot) in sources.iter_mut().zip(SOURCES) {
            if is_half(self.operand(slot)?.ty) {
                *source = self.widened(narrow, source);
            }
        }
        let sum = self.soft(Basic::Fma, F32, sources.each_ref(), self.control(F32));
        let Some(offset) = offset else {
            let sum = self.output(F32, sum);
            return self.write(&sum);
        };
        let half = self.converted([F32, narrow], &sum, true.into(), self.control(narrow));
        let half = self.output(narrow, half);
        self.write_field(offset, 16, &half)
    }
}
