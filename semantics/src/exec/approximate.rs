//! Transcendentals, division steps and open results. No source gives their exact bits, so the world supplies them.

use super::operands::{SOURCES, float_format};
use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::Format;
use crate::hwreg::FLOAT_FIELDS;
use crate::isa::{Flag, Op, Sgpr, Slot};
use crate::model::Fact;
use crate::word::Bit;
use crate::world::{Approximation, Function, Precision};

#[derive(Clone, Copy)]
pub(super) struct Form {
    function: Function,
    /// `None` for f64.
    format: Option<Format>,
    /// The pseudo-scalar `v_s_` opcodes ignore EXEC.
    scalar: bool,
}

impl Form {
    pub fn of(op: Op) -> Option<Form> {
        use Op::*;
        let function = match op {
            V_EXP_F32 | V_EXP_F16 | V_EXP_BF16 | V_S_EXP_F32 | V_S_EXP_F16 => Function::Exp,
            V_LOG_F32 | V_LOG_F16 | V_LOG_BF16 | V_S_LOG_F32 | V_S_LOG_F16 => Function::Log,
            V_RCP_F32 | V_RCP_IFLAG_F32 | V_RCP_F64 | V_RCP_F16 | V_RCP_BF16 | V_S_RCP_F32
            | V_S_RCP_F16 => Function::Rcp,
            V_RSQ_F32 | V_RSQ_F64 | V_RSQ_F16 | V_RSQ_BF16 | V_S_RSQ_F32 | V_S_RSQ_F16 => {
                Function::Rsq
            }
            V_SQRT_F32 | V_SQRT_F64 | V_SQRT_F16 | V_SQRT_BF16 | V_S_SQRT_F32 | V_S_SQRT_F16 => {
                Function::Sqrt
            }
            V_SIN_F32 | V_SIN_F16 | V_SIN_BF16 => Function::Sin,
            V_COS_F32 | V_COS_F16 | V_COS_BF16 => Function::Cos,
            V_TANH_F32 | V_TANH_F16 | V_TANH_BF16 => Function::Tanh,
            V_DIV_SCALE_F32 | V_DIV_SCALE_F64 => Function::DivScale,
            V_DIV_FMAS_F32 | V_DIV_FMAS_F64 => Function::DivFmas,
            V_DIV_FIXUP_F32 | V_DIV_FIXUP_F64 | V_DIV_FIXUP_F16 => Function::DivFixup,
            V_TRIG_PREOP_F64 => Function::TrigPreop,
            _ => return None,
        };
        let format = float_format(op.operand_type(Slot::Src0)?);
        Some(Form { function, format, scalar: op.row().has(Flag::NoExec) })
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        if let (true, Some(format)) = (self.scalar, self.format) {
            return self.run_scalar(step, format);
        }
        let (mut inputs, words) = (Vec::new(), if self.format.is_some() { 1 } else { 2 });
        for slot in SOURCES {
            if step.find(slot).is_some() {
                inputs.extend_from_slice(&step.source_pair(slot)?[..words]);
            }
        }
        if self.function == Function::DivFmas {
            let (vcc, exec) = (step.sgpr(Sgpr::VCC_LO), step.exec());
            inputs.push(*step.domain.active(&step.domain.lane_bits(vcc), exec));
        }
        let first = self.format.map_or(Precision::Double { high: false }, Precision::Narrow);
        let result = step.approximate(self.function, first, &inputs)?;
        if let Some(format) = self.format {
            let result = step.output(format, result);
            step.write(&result)?;
        } else {
            let high =
                step.approximate(self.function, Precision::Double { high: true }, &inputs)?;
            step.write_tuple(&[result, high])?;
        }
        if self.function == Function::DivScale {
            let flag = step.approximate(Function::DivScaleFlag, first, &inputs)?;
            step.write_mask(&each_lane!(step.domain, |flag| flag & 1))?;
        }
        Ok(())
    }

    fn run_scalar<D: Domain>(self, step: &mut Step<'_, D>, format: Format) -> Done {
        let (source, sign) = (step.operand(Slot::Src0)?, format.sign_bit());
        if source.high || step.operand(Slot::Dst)?.high {
            return Err(Stop::Undefined("it names half of an SGPR"));
        }
        let code = step.scalar(Slot::Src0)?.field(0, format.bits());
        let code = (code & !(sign * u32::from(source.abs))) ^ (sign * u32::from(source.neg));
        let inputs = [step.domain.splat(code)];
        let result = step.approximate(self.function, Precision::Narrow(format), &inputs)?;
        let result = step.output(format, result);
        step.write_scalar(Slot::Dst, &[step.domain.read_lane(&result, 0.into())])
    }
}

impl<D: Domain> Step<'_, D> {
    fn approximate(
        &mut self,
        function: Function,
        precision: Precision,
        inputs: &[D::Vector],
    ) -> Result<D::Vector, Stop> {
        let opcode = self.prepared.instruction.opcode();
        self.unknown(Approximation { opcode, function, precision }, inputs)
    }

    pub(super) fn unknown(
        &mut self,
        approximation: Approximation,
        inputs: &[D::Vector],
    ) -> Result<D::Vector, Stop> {
        self.rely_on(Fact::Approximations);
        let mode =
            self.wave.mode() & FLOAT_FIELDS.iter().map(|(_, field)| field.mask()).sum::<u32>();
        let result = self.world.approximate(approximation, inputs, mode);
        let result = result.ok_or(Stop::Undefined("no source gives its exact bits"))?;
        Ok(match approximation.precision {
            Precision::Narrow(format) => self.extract(&result, 0, format.bits(), false),
            Precision::Double { .. } => result,
        })
    }

    /// `likeliest`, but an unknown function of `inputs` in each lane where `open` is 1. A run that
    /// meets no such lane stays exact.
    pub(super) fn unless_open(
        &mut self,
        format: Format,
        likeliest: &D::Vector,
        open: &D::Vector,
        inputs: &[D::Vector],
    ) -> Result<D::Vector, Stop> {
        if (self.domain.ballot(open) & self.writing()).known() == Some(0) {
            return Ok(*likeliest);
        }
        let inputs = [&[*likeliest], inputs].concat();
        let unknown = self.approximate(Function::Open, Precision::Narrow(format), &inputs)?;
        Ok(each_lane!(self.domain, |open, unknown, likeliest| Bit(open.0)
            .select(unknown, likeliest)))
    }
}
