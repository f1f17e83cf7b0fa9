//! Arithmetic in f32, f16 and bf16. Each soft-float routine is compiled once, for all formats.

use super::Step;
use super::alu::Kernel;
use super::direct::{self, in_place};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::arithmetic::{self, Basic, Extreme, Extreme::*};
use crate::float::convert::{ToInteger, to_integral};
use crate::float::{Control, F32, Format};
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

/// `operation` is a mnemonic without its prefix and its type.
pub(super) fn kernel<D: Domain>(operation: &str) -> Option<Kernel<D>> {
    Some(match operation {
        "add" => |step, format, [a, b, c]| step.basic(Basic::Add, format, [a, b, c]),
        "sub" => |step, format, [a, b, c]| step.basic(Basic::Sub, format, [a, b, c]),
        "subrev" => |step, format, [a, b, c]| step.basic(Basic::Sub, format, [b, a, c]),
        "mul" => |step, format, [a, b, c]| step.basic(Basic::Mul, format, [a, b, c]),
        "fma" | "fmac" | "fmaak" | "fmamk" => {
            |step, format, [a, b, c]| step.basic(Basic::Fma, format, [a, b, c])
        }
        "mul_dx9_zero" => float!(|step, format, a, b| {
            let control = step.control(format);
            let product = step.soft(Basic::Mul, format, [a, b, b], control);
            let is_zero = |code| format.is_zero(format.flush(code, control.keep_inputs));
            each_lane!(step.domain, |a, b, product| (is_zero(a) | is_zero(b)).select(0, product))
        }),

        "min_num" => float!(|step, format, a, b| step.extreme(format, MinNum, a, b)),
        "max_num" => float!(|step, format, a, b| step.extreme(format, MaxNum, a, b)),
        "minimum" => float!(|step, format, a, b| step.extreme(format, Minimum, a, b)),
        "maximum" => float!(|step, format, a, b| step.extreme(format, Maximum, a, b)),
        "min3_num" => |step, format, sources| step.extremes(format, [MinNum; 2], sources),
        "max3_num" => |step, format, sources| step.extremes(format, [MaxNum; 2], sources),
        "minimum3" => |step, format, sources| step.extremes(format, [Minimum; 2], sources),
        "maximum3" => |step, format, sources| step.extremes(format, [Maximum; 2], sources),
        "minmax_num" => |step, format, sources| step.extremes(format, [MinNum, MaxNum], sources),
        "maxmin_num" => |step, format, sources| step.extremes(format, [MaxNum, MinNum], sources),
        "minimummaximum" => {
            |step, format, sources| step.extremes(format, [Minimum, Maximum], sources)
        }
        "maximumminimum" => {
            |step, format, sources| step.extremes(format, [Maximum, Minimum], sources)
        }
        "med3_num" => float!(|step, format, a, b, c| step.median(format, [a, b, c])),

        "rndne" => float!(|step, format, a| step.integral(format, ToInteger::NearestEven, a)),
        "trunc" => float!(|step, format, a| step.integral(format, ToInteger::Truncate, a)),
        "floor" => float!(|step, format, a| step.integral(format, ToInteger::Floor, a)),
        "ceil" => float!(|step, format, a| step.integral(format, ToInteger::Ceiling, a)),
        "fract" => float!(|step, format, a| {
            let floor = step.integral(format, ToInteger::Floor, a);
            let rest = step.soft(Basic::Sub, format, [a, &floor, a], step.control(format));
            each_lane!(step.domain, |rest| rest - rest.eq(format.one()))
        }),
        "ldexp" => float!(|step, format, a, exponent| {
            let control = step.control(format);
            each_lane!(step.domain, |a, exponent| {
                arithmetic::ldexp(format, a, exponent.sign_extend(format.bits()), control)
            })
        }),
        "frexp_mant" => float!(|step, format, a| step.frexp(format, a)[0]),
        "frexp_exp_i32" | "frexp_exp_i16" => |step, format, [a, ..]| step.frexp(format, a)[1],
        _ => return None,
    })
}

/// The commonest f32 operations, without output modifiers. `stem` is a mnemonic without its `v_`.
pub(super) fn direct<D: Domain>(stem: &str) -> Option<direct::Kernel<D>> {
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
    Some(match stem {
        "add_f32" => shortcut!(Basic::Add, |a, b| [a, b, b]),
        "sub_f32" => shortcut!(Basic::Sub, |a, b| [a, b, b]),
        "subrev_f32" => shortcut!(Basic::Sub, |a, b| [b, a, a]),
        "mul_f32" => shortcut!(Basic::Mul, |a, b| [a, b, b]),
        "fma_f32" | "fmac_f32" | "fmaak_f32" | "fmamk_f32" => {
            shortcut!(Basic::Fma, |a, b, c| [a, b, c])
        }
        "min_num_f32" => extreme!(MinNum),
        "max_num_f32" => extreme!(MaxNum),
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
            let factor = format.one().wrapping_add_signed(doublings << format.fraction_bits());
            let factor = self.domain.splat(factor.into());
            let control = Control {
                keep_inputs: false.into(),
                keep_outputs: false.into(),
                ..self.control(format)
            };
            let scaled = self.soft(Basic::Mul, format, [&result, &factor, &factor], control);
            result = each_lane!(self.domain, |scaled| format.is_zero(scaled).select(0, scaled));
        }
        if self.take_clamp() {
            result = each_lane!(self.domain, |result| arithmetic::clamp(format, result));
        }
        result
    }
}
