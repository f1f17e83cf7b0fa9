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
use crate::model::Fact;
use crate::word::Bit;

/// `stem` is a mnemonic without its `v_` or `s_`. The kernel's format is that of its source.
pub(super) fn kernel<D: Domain>(stem: &str) -> Option<Kernel<D>> {
    Some(match stem {
        "cvt_f32_u32" => |step, _, [a, ..]| step.integer_to_float(F32, a, false),
        "cvt_f32_i32" => |step, _, [a, ..]| step.integer_to_float(F32, a, true),
        "cvt_f16_u16" | "cvt_f16_i16" => |step, _, [a, ..]| step.integer_to_float(F16, a, true),
        "cvt_f32_ubyte0" => |step, _, [a, ..]| step.byte_to_float(a, 0),
        "cvt_f32_ubyte1" => |step, _, [a, ..]| step.byte_to_float(a, 1),
        "cvt_f32_ubyte2" => |step, _, [a, ..]| step.byte_to_float(a, 2),
        "cvt_f32_ubyte3" => |step, _, [a, ..]| step.byte_to_float(a, 3),
        "cvt_off_f32_i4" => |step, _, [a, ..]| {
            let whole = step.rounded_integer(F32, &step.extract(a, 0, 4, true), true);
            let sixteenths =
                each_lane!(step.domain, |whole| whole.eq(0).select(0, whole - (4 << 23)));
            step.clamp_only(F32, sixteenths)
        },

        "cvt_u32_f32" => |step, format, [a, ..]| {
            let keep = step.before_integer(format);
            each_lane!(step.domain, |a| convert::to_unsigned(F32.unpack(a, keep)))
        },
        "cvt_i32_f32" => |step, format, [a, ..]| step.float_to_integer(format, a, Truncate),
        "cvt_floor_i32_f32" => |step, format, [a, ..]| step.float_to_integer(format, a, Floor),
        "cvt_nearest_i32_f32" => |step, format, [a, ..]| step.float_to_integer(format, a, HalfUp),
        "cvt_u16_f16" => |step, format, [a, ..]| step.float_to_half_word(format, a, false),
        "cvt_i16_f16" => |step, format, [a, ..]| step.float_to_half_word(format, a, true),
        "cvt_pk_u16_f32" => |step, format, [a, b, _]| {
            let halves = [a, b].map(|source| step.float_to_half_word(format, source, false));
            step.pack_halves(halves)
        },
        "cvt_pk_i16_f32" => |step, format, [a, b, _]| {
            let halves = [a, b].map(|source| step.float_to_half_word(format, source, true));
            step.pack_halves(halves)
        },

        "cvt_f32_f16" | "cvt_f32_bf16" => |step, format, [a, ..]| {
            let wide = step.widened(format, a);
            step.output(F32, wide)
        },
        "cvt_hi_f32_f16" => |step, format, [a, ..]| {
            let wide = step.widened(format, &step.extract(a, 16, 16, false));
            step.output(F32, wide)
        },
        "cvt_f16_f32" => |step, _, [a, ..]| {
            let half =
                step.converted([F32, F16], a, step.control(F32).keep_inputs, step.control(F16));
            step.output(F16, half)
        },
        "cvt_pk_f16_f32" => |step, _, [a, b, _]| step.pack_f16([a, b], Rounding::NearestEven),
        "cvt_pk_rtz_f16_f32" => |step, _, [a, b, _]| step.pack_f16([a, b], Rounding::TowardZero),
        "cvt_pk_bf16_f32" => {
            |step, _, [a, b, _]| {
                step.rely_on(Fact::NarrowDenormals);
                step.rely_on(Fact::ValuNan);
                step.pack_halves([a, b].map(|source| {
                    step.converted([F32, BF16], source, true.into(), step.control(BF16))
                }))
            }
        }
        "pack_b32_f16" => |step, _, [a, b, _]| {
            step.rely_on(Fact::NarrowDenormals);
            let keep = step.control(F16).keep_inputs;
            each_lane!(step.domain, |a, b| F16.flush(a, keep) | F16.flush(b, keep) << 16)
        },
        _ => return None,
    })
}

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        "v_fma_mix_f32" => |step| step.mix(F16, None),
        "v_fma_mixlo_f16" => |step| step.mix(F16, Some(0)),
        "v_fma_mixhi_f16" => |step| step.mix(F16, Some(16)),
        "v_fma_mix_f32_bf16" => |step| step.mix(BF16, None),
        "v_fma_mixlo_bf16" => |step| step.mix(BF16, Some(0)),
        "v_fma_mixhi_bf16" => |step| step.mix(BF16, Some(16)),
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
