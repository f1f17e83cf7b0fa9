//! Arithmetic in f32, f16 and bf16. Each soft-float routine is compiled once, for all formats.

use super::Step;
use super::alu::Kernel;
use super::direct::{self, in_place};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::arithmetic::{self, Basic, Extreme, Extreme::*};
use crate::float::convert::{ToInteger, to_integral};
use crate::float::{Control, F32, Format};
use crate::isa::Op;
use crate::model::Fact;

/// A kernel whose result is a float that takes the output modifiers.
macro_rules! float {
    (|$step:ident, $format:ident, $($source:ident),*| $body:expr) => {
        |$step, $format, [$($source,)* ..]| {
            let result = $body;
            $step.output($format, result)
        }
    };
}

pub(super) fn kernel<D: Domain>(op: Op) -> Option<Kernel<D>> {
    use Op::*;
    Some(match op {
        S_ADD_F32 | S_ADD_F16 | V_ADD_F32 | V_ADD_F16 | V_PK_ADD_F16 | V_PK_ADD_BF16
        | V_PK_ADD_F32 => |step, format, [a, b, c]| step.basic(Basic::Add, format, [a, b, c]),
        S_SUB_F32 | S_SUB_F16 | V_SUB_F32 | V_SUB_F16 => {
            |step, format, [a, b, c]| step.basic(Basic::Sub, format, [a, b, c])
        }
        V_SUBREV_F32 | V_SUBREV_F16 => {
            |step, format, [a, b, c]| step.basic(Basic::Sub, format, [b, a, c])
        }
        S_MUL_F32 | S_MUL_F16 | V_MUL_F32 | V_MUL_F16 | V_PK_MUL_F16 | V_PK_MUL_F32
        | V_PK_MUL_BF16 => |step, format, [a, b, c]| step.basic(Basic::Mul, format, [a, b, c]),
        V_FMA_F32 | V_FMA_F16 | V_PK_FMA_F16 | V_PK_FMA_BF16 | V_PK_FMA_F32 | S_FMAC_F32
        | S_FMAC_F16 | V_FMAC_F32 | V_FMAC_F16 | V_PK_FMAC_F16 | S_FMAAK_F32 | V_FMAAK_F32
        | V_FMAAK_F16 | S_FMAMK_F32 | V_FMAMK_F32 | V_FMAMK_F16 => {
            |step, format, [a, b, c]| step.basic(Basic::Fma, format, [a, b, c])
        }
        V_MUL_DX9_ZERO_F32 => float!(|step, format, a, b| {
            let control = step.control(format);
            let product = step.soft(Basic::Mul, format, [a, b, b], control);
            let is_zero = |code| format.is_zero(format.flush(code, control.keep_inputs));
            each_lane!(step.domain, |a, b, product| (is_zero(a) | is_zero(b)).select(0, product))
        }),

        S_MIN_NUM_F32 | S_MIN_NUM_F16 | V_MIN_NUM_F32 | V_MIN_NUM_F16 | V_PK_MIN_NUM_F16
        | V_PK_MIN_NUM_BF16 => float!(|step, format, a, b| step.extreme(format, MinNum, a, b)),
        S_MAX_NUM_F32 | S_MAX_NUM_F16 | V_MAX_NUM_F32 | V_MAX_NUM_F16 | V_PK_MAX_NUM_F16
        | V_PK_MAX_NUM_BF16 => float!(|step, format, a, b| step.extreme(format, MaxNum, a, b)),
        S_MINIMUM_F32 | S_MINIMUM_F16 | V_MINIMUM_F32 | V_MINIMUM_F16 | V_PK_MINIMUM_F16 => {
            float!(|step, format, a, b| step.extreme(format, Minimum, a, b))
        }
        S_MAXIMUM_F32 | S_MAXIMUM_F16 | V_MAXIMUM_F32 | V_MAXIMUM_F16 | V_PK_MAXIMUM_F16 => {
            float!(|step, format, a, b| step.extreme(format, Maximum, a, b))
        }
        V_MIN3_NUM_F32 | V_MIN3_NUM_F16 | V_PK_MIN3_NUM_F16 => {
            |step, format, sources| step.extremes(format, [MinNum; 2], sources)
        }
        V_MAX3_NUM_F32 | V_MAX3_NUM_F16 | V_PK_MAX3_NUM_F16 => {
            |step, format, sources| step.extremes(format, [MaxNum; 2], sources)
        }
        V_MINIMUM3_F32 | V_MINIMUM3_F16 | V_PK_MINIMUM3_F16 => {
            |step, format, sources| step.extremes(format, [Minimum; 2], sources)
        }
        V_MAXIMUM3_F32 | V_MAXIMUM3_F16 | V_PK_MAXIMUM3_F16 => {
            |step, format, sources| step.extremes(format, [Maximum; 2], sources)
        }
        V_MINMAX_NUM_F32 | V_MINMAX_NUM_F16 => {
            |step, format, sources| step.extremes(format, [MinNum, MaxNum], sources)
        }
        V_MAXMIN_NUM_F32 | V_MAXMIN_NUM_F16 => {
            |step, format, sources| step.extremes(format, [MaxNum, MinNum], sources)
        }
        V_MINIMUMMAXIMUM_F32 | V_MINIMUMMAXIMUM_F16 => {
            |step, format, sources| step.extremes(format, [Minimum, Maximum], sources)
        }
        V_MAXIMUMMINIMUM_F32 | V_MAXIMUMMINIMUM_F16 => {
            |step, format, sources| step.extremes(format, [Maximum, Minimum], sources)
        }
        V_MED3_NUM_F32 | V_MED3_NUM_F16 => {
            float!(|step, format, a, b, c| step.median(format, [a, b, c]))
        }

        S_RNDNE_F32 | S_RNDNE_F16 | V_RNDNE_F32 | V_RNDNE_F16 => {
            float!(|step, format, a| step.integral(format, ToInteger::NearestEven, a))
        }
        S_TRUNC_F32 | S_TRUNC_F16 | V_TRUNC_F32 | V_TRUNC_F16 => {
            float!(|step, format, a| step.integral(format, ToInteger::Truncate, a))
        }
        S_FLOOR_F32 | S_FLOOR_F16 | V_FLOOR_F32 | V_FLOOR_F16 => {
            float!(|step, format, a| step.integral(format, ToInteger::Floor, a))
        }
        S_CEIL_F32 | S_CEIL_F16 | V_CEIL_F32 | V_CEIL_F16 => {
            float!(|step, format, a| step.integral(format, ToInteger::Ceiling, a))
        }
        V_FRACT_F32 | V_FRACT_F16 => float!(|step, format, a| {
            let floor = step.integral(format, ToInteger::Floor, a);
            let rest = step.soft(Basic::Sub, format, [a, &floor, a], step.control(format));
            each_lane!(step.domain, |rest| rest - rest.eq(format.one()))
        }),
        V_LDEXP_F16 | V_LDEXP_F32 => float!(|step, format, a, exponent| {
            let control = step.control(format);
            each_lane!(step.domain, |a, exponent| {
                arithmetic::ldexp(format, a, exponent.sign_extend(format.bits()), control)
            })
        }),
        V_FREXP_MANT_F32 | V_FREXP_MANT_F16 => float!(|step, format, a| step.frexp(format, a)[0]),
        V_FREXP_EXP_I32_F32 | V_FREXP_EXP_I16_F16 => {
            |step, format, [a, ..]| step.frexp(format, a)[1]
        }
        _ => return None,
    })
}

/// The commonest f32 operations, without output modifiers.
pub(super) fn direct<D: Domain>(op: Op) -> Option<direct::Kernel<D>> {
    macro_rules! shortcut {
        ($op:expr, |$($source:ident),*| $order:expr) => {
            in_place!(|domain, operands, $($source),*| {
                domain.shortcut($op, $order, Control::of(operands.mode, F32))
            })
        };
    }
    macro_rules! extreme {
        ($which:expr) => {
            in_place!(|domain, operands, a, b| {
                let keep = Control::of(operands.mode, F32).keep_inputs;
                Some(each_lane!(domain, |a, b| arithmetic::extreme(F32, $which, a, b, keep)))
            })
        };
    }
    use Op::*;
    Some(match op {
        V_ADD_F32 => shortcut!(Basic::Add, |a, b| [a, b, b]),
        V_SUB_F32 => shortcut!(Basic::Sub, |a, b| [a, b, b]),
        V_SUBREV_F32 => shortcut!(Basic::Sub, |a, b| [b, a, a]),
        V_MUL_F32 => shortcut!(Basic::Mul, |a, b| [a, b, b]),
        V_FMA_F32 | V_FMAC_F32 | V_FMAAK_F32 | V_FMAMK_F32 => {
            shortcut!(Basic::Fma, |a, b, c| [a, b, c])
        }
        V_MIN_NUM_F32 => extreme!(MinNum),
        V_MAX_NUM_F32 => extreme!(MaxNum),
        _ => return None,
    })
}

impl<D: Domain> Step<'_, D> {
    #[inline(always)]
    pub(super) fn control(&self, format: Format) -> Control<D::Value> {
        Control::of(self.wave.mode(), format)
    }

    /// `op` under MODE, with the output modifiers.
    fn basic(&mut self, op: Basic, format: Format, operands: [&D::Vector; 3]) -> D::Vector {
        let domain = self.domain;
        domain.vectorized(
            #[inline(always)]
            || {
                if format == F32
                    && self.omod == 0
                    && !self.clamp
                    && let Some(result) = domain.shortcut(op, operands, self.control(F32))
                {
                    self.rely_on(Fact::ValuNan);
                    return result;
                }
                let result = self.soft(op, format, operands, self.control(format));
                self.output(format, result)
            },
        )
    }

    #[inline(never)]
    pub(super) fn soft(
        &self,
        op: Basic,
        format: Format,
        [a, b, c]: [&D::Vector; 3],
        control: Control<D::Value>,
    ) -> D::Vector {
        if let Some(result) = self.domain.restated(op, format, [a, b, c], control) {
            return result;
        }
        match op {
            Basic::Add | Basic::Sub => each_lane!(self.domain, |a, b| arithmetic::add(
                format,
                a,
                b,
                op == Basic::Sub,
                control
            )),
            Basic::Mul => each_lane!(self.domain, |a, b| arithmetic::mul(format, a, b, control)),
            Basic::Fma => {
                each_lane!(self.domain, |a, b, c| arithmetic::fma(format, [a, b, c], control))
            }
        }
    }

    #[inline(never)]
    pub(super) fn extreme(
        &self,
        format: Format,
        which: Extreme,
        a: &D::Vector,
        b: &D::Vector,
    ) -> D::Vector {
        let keep = self.control(format).keep_inputs;
        each_lane!(self.domain, |a, b| arithmetic::extreme(format, which, a, b, keep))
    }

    fn extremes(
        &mut self,
        format: Format,
        [first, second]: [Extreme; 2],
        [a, b, c]: [&D::Vector; 3],
    ) -> D::Vector {
        let result = self.extreme(format, second, &self.extreme(format, first, a, b), c);
        self.output(format, result)
    }

    /// As the guide has it: the greatest of the others, once one that equals the greatest is set aside.
    fn median(&self, format: Format, [a, b, c]: [&D::Vector; 3]) -> D::Vector {
        let [ab, ac, bc] =
            [(a, b), (a, c), (b, c)].map(|(x, y)| self.extreme(format, MaxNum, x, y));
        let least = self.extreme(format, MinNum, &self.extreme(format, MinNum, a, b), c);
        let (top, keep) = (self.extreme(format, MaxNum, &ab, c), self.control(format).keep_inputs);
        each_lane!(self.domain, |a, b, c, ab, ac, bc, least, top| {
            let is_top = |code| arithmetic::compare(format, code, top, keep).equal;
            let median = is_top(a).select(bc, is_top(b).select(ac, ab));
            (format.is_nan(a) | format.is_nan(b) | format.is_nan(c)).select(least, median)
        })
    }

    #[inline(never)]
    fn integral(&self, format: Format, how: ToInteger, a: &D::Vector) -> D::Vector {
        let keep = self.control(format).keep_inputs;
        each_lane!(self.domain, |a| to_integral(format, a, how, keep))
    }

    #[inline(never)]
    fn frexp(&self, format: Format, a: &D::Vector) -> [D::Vector; 2] {
        let keep = self.control(format).keep_inputs;
        self.domain.map(
            [a],
            #[inline(always)]
            |[a]| arithmetic::frexp(format, a, keep),
        )
    }

    /// Applies the output modifiers to a float result.
    #[inline(never)]
    pub(super) fn output(&mut self, format: Format, mut result: D::Vector) -> D::Vector {
        self.rely_on(Fact::ValuNan);
        if self.omod != 0 {
            let doublings = [0, 1, 2, -1][usize::from(std::mem::take(&mut self.omod))];
            let keeps_sign = doublings < 0 && self.reading(Fact::OmodUnderflow).is_none();
            let factor = format.one().wrapping_add_signed(doublings << format.fraction_bits());
            let factor = self.domain.splat(factor.into());
            let control = Control {
                keep_inputs: false.into(),
                keep_outputs: false.into(),
                ..self.control(format)
            };
            let scaled = self.soft(Basic::Mul, format, [&result, &factor, &factor], control);
            // A zero becomes +0 (§7.2.3.1). Only halving can make a zero of anything else.
            result = each_lane!(self.domain, |result, scaled| {
                let tested = if keeps_sign { format.flush(result, false.into()) } else { scaled };
                format.is_zero(tested).select(0, scaled)
            });
        }
        if self.take_clamp() {
            result = each_lane!(self.domain, |result| arithmetic::clamp(format, result));
        }
        result
    }
}
