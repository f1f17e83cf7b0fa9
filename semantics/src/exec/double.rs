//! f64 instructions. None takes `clamp` or `omod` yet.

use super::operands::WideVector;
use super::{Done, Handler, Step};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::arithmetic::Extreme;
use crate::float::convert::ToInteger;
use crate::float::{Control, F32, double};
use crate::isa::{Op, Slot};
use crate::model::Fact;
use crate::word::{Value, Wide, Word};

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        V_ADD_F64 => |step| {
            let [a, b, _] = step.source_pairs()?;
            step.write_fma([a, step.double_one(), b])
        },
        V_MUL_F64 => |step| {
            // A zero of the product's sign leaves it as it is, in every rounding mode.
            let [a @ [_, a_hi], b @ [_, b_hi], [zero, _]] = step.source_pairs()?;
            step.write_fma([
                a,
                b,
                [zero, each_lane!(step.domain, |a_hi, b_hi| (a_hi ^ b_hi) & 1 << 31)],
            ])
        },
        V_FMA_F64 | V_FMAAK_F64 | V_FMAMK_F64 => {
            |step| step.source_pairs().and_then(|sources| step.write_fma(sources))
        }
        V_FMAC_F64 => |step| {
            let ([a, b, _], c) = (step.source_pairs()?, step.source_pair(Slot::Dst)?);
            step.write_fma([a, b, c])
        },
        V_LDEXP_F64 => |step| {
            step.double(
                #[inline(always)]
                |[a, exponent, _], control| double::ldexp(a, exponent.lo, control),
            )
        },
        V_MIN_NUM_F64 => |step| step.double_extreme(Extreme::MinNum),
        V_MAX_NUM_F64 => |step| step.double_extreme(Extreme::MaxNum),
        V_MINIMUM_F64 => |step| step.double_extreme(Extreme::Minimum),
        V_MAXIMUM_F64 => |step| step.double_extreme(Extreme::Maximum),
        V_TRUNC_F64 => |step| step.double_integral(ToInteger::Truncate),
        V_FLOOR_F64 => |step| step.double_integral(ToInteger::Floor),
        V_CEIL_F64 => |step| step.double_integral(ToInteger::Ceiling),
        V_RNDNE_F64 => |step| step.double_integral(ToInteger::NearestEven),
        V_FRACT_F64 => fract,
        V_FREXP_MANT_F64 => |step| {
            step.double(
                #[inline(always)]
                |[a, ..], control| double::frexp(a, control.keep_inputs).0,
            )
        },
        V_FREXP_EXP_I32_F64 => |step| {
            let [lo, hi] = step.source_pair(Slot::Src0)?;
            let keep = Control::of_double(step.wave.mode()).keep_inputs;
            step.write(&each_lane!(step.domain, |lo, hi| double::frexp(Wide { lo, hi }, keep).1))
        },

        V_CVT_F64_I32 => |step| step.integer_to_double(true),
        V_CVT_F64_U32 => |step| step.integer_to_double(false),
        V_CVT_I32_F64 => |step| step.double_to_integer(true),
        V_CVT_U32_F64 => |step| step.double_to_integer(false),
        V_CVT_F64_F32 => |step| {
            let keep = step.control(F32).keep_inputs;
            step.double(
                #[inline(always)]
                |[a, ..], _| double::from_single(a.lo, keep),
            )
        },
        V_CVT_F32_F64 => |step| {
            let ([lo, hi], control) = (step.source_pair(Slot::Src0)?, step.control(F32));
            let keep = Control::of_double(step.wave.mode()).keep_inputs;
            let single =
                each_lane!(step.domain, |lo, hi| double::to_single(Wide { lo, hi }, keep, control));
            let single = step.output(F32, single);
            step.write(&single)
        },
        _ => return None,
    })
}

fn fract<D: Domain>(step: &mut Step<'_, D>) -> Done {
    step.rely_on(Fact::ValuNan);
    let (sources, control) = (step.source_pairs()?, Control::of_double(step.wave.mode()));
    let floor = step.map_pairs(&sources, |[a, ..]| {
        words(double::to_integral(a, ToInteger::Floor, control.keep_inputs))
    });
    let minus_one = words(Wide::from((-1f64).to_bits())).map(|word| step.domain.splat(word));
    let rest = step.double_fma(&[floor, minus_one, sources[0]], control);
    step.write_tuple(&step.map_pairs(&[rest; 3], |[rest, ..]| {
        words(rest - Wide::unsigned(rest.eq(double::ONE.into()).word()))
    }))
}

#[inline(always)]
fn words<V: Value>(wide: Wide<V>) -> [Word<V>; 2] {
    [wide.lo, wide.hi]
}

impl<D: Domain> Step<'_, D> {
    #[inline(always)]
    fn double(
        &mut self,
        op: impl Fn([Wide<D::Value>; 3], Control<D::Value>) -> Wide<D::Value>,
    ) -> Done {
        self.rely_on(Fact::ValuNan);
        let (sources, control) = (self.source_pairs()?, Control::of_double(self.wave.mode()));
        self.write_tuple(&self.map_pairs(
            &sources,
            #[inline(always)]
            |sources| words(op(sources, control)),
        ))
    }

    pub(super) fn double_one(&self) -> WideVector<D> {
        words(Wide::from(double::ONE)).map(|word| self.domain.splat(word))
    }

    #[inline(never)]
    pub(super) fn double_fma(
        &self,
        operands: &[WideVector<D>; 3],
        control: Control<D::Value>,
    ) -> WideVector<D> {
        if let Some(result) = self.domain.restated_double(operands, control) {
            return result;
        }
        self.map_pairs(
            operands,
            #[inline(always)]
            |operands| words(double::fma(operands, control)),
        )
    }

    fn write_fma(&mut self, operands: [WideVector<D>; 3]) -> Done {
        self.rely_on(Fact::ValuNan);
        self.write_tuple(&self.double_fma(&operands, Control::of_double(self.wave.mode())))
    }

    fn double_extreme(&mut self, which: Extreme) -> Done {
        self.double(
            #[inline(always)]
            |[a, b, _], control| double::extreme(which, a, b, control.keep_inputs),
        )
    }

    fn double_integral(&mut self, how: ToInteger) -> Done {
        self.double(
            #[inline(always)]
            |[a, ..], control| double::to_integral(a, how, control.keep_inputs),
        )
    }

    fn integer_to_double(&mut self, signed: bool) -> Done {
        self.double(
            #[inline(always)]
            |[a, ..], _| double::from_integer(a.lo, signed),
        )
    }

    fn double_to_integer(&mut self, signed: bool) -> Done {
        // `clamp` only enables the inexact exception.
        self.take_clamp();
        let [lo, hi] = self.source_pair(Slot::Src0)?;
        self.write(&each_lane!(self.domain, |lo, hi| double::to_integer(Wide { lo, hi }, signed)))
    }
}
