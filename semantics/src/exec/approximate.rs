//! Transcendentals and division steps. No source gives their exact bits, so the world supplies them.

use super::operands::SOURCES;
use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::{BF16, F16, F32, Format};
use crate::hwreg::FLOAT_FIELDS;
use crate::isa::{Sgpr, Slot};
use crate::model::Fact;
use crate::world::{Approximation, Function};

#[derive(Clone, Copy)]
pub(super) struct Form {
    function: Function,
    format: Format,
    /// The pseudo-scalar `v_s_` opcodes ignore EXEC.
    scalar: bool,
}

impl Form {
    pub fn named(name: &str) -> Option<Form> {
        let (operation, ty) = name.strip_prefix("v_")?.rsplit_once('_')?;
        let format = match ty {
            "f32" => F32,
            "f16" => F16,
            "bf16" => BF16,
            _ => return None,
        };
        let function = match operation.trim_start_matches("s_") {
            "exp" => Function::Exp,
            "log" => Function::Log,
            "rcp" | "rcp_iflag" => Function::Rcp,
            "rsq" => Function::Rsq,
            "sqrt" => Function::Sqrt,
            "sin" => Function::Sin,
            "cos" => Function::Cos,
            "tanh" => Function::Tanh,
            "div_scale" => Function::DivScale,
            "div_fmas" => Function::DivFmas,
            "div_fixup" => Function::DivFixup,
            _ => return None,
        };
        Some(Form { function, format, scalar: operation.starts_with("s_") })
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        if self.scalar {
            return self.run_scalar(step);
        }
        let mut inputs = Vec::new();
        for slot in SOURCES {
            if step.find(slot).is_some() {
                inputs.push(step.source(slot)?);
            }
        }
        if self.function == Function::DivFmas {
            let (vcc, exec) = (step.sgpr(Sgpr::VCC_LO), step.exec());
            inputs.push(step.domain.active(&step.domain.lane_bits(vcc), exec));
        }
        let result = self.ask(step, self.function, &inputs)?;
        let result = step.output(self.format, result);
        step.write(&result)?;
        if self.function == Function::DivScale {
            let flag = self.ask(step, Function::DivScaleFlag, &inputs)?;
            step.write_mask(&each_lane!(step.domain, |flag| flag & 1))?;
        }
        Ok(())
    }

    fn run_scalar<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        let (source, sign) = (step.operand(Slot::Src0)?, self.format.sign_bit());
        if source.high || step.operand(Slot::Dst)?.high {
            return Err(Stop::Undefined("it names half of an SGPR"));
        }
        let code = step.scalar(Slot::Src0)?.field(0, self.format.bits());
        let code = (code & !(sign * u32::from(source.abs))) ^ (sign * u32::from(source.neg));
        let result = self.ask(step, self.function, &[step.domain.splat(code)])?;
        let result = step.output(self.format, result);
        step.write_scalar(Slot::Dst, &[step.domain.read_lane(&result, 0.into())])
    }

    fn ask<D: Domain>(
        self,
        step: &mut Step<'_, D>,
        function: Function,
        inputs: &[D::Vector],
    ) -> Result<D::Vector, Stop> {
        step.rely_on(Fact::Approximations);
        let opcode = step.prepared.instruction.opcode();
        let mode =
            step.wave.mode() & FLOAT_FIELDS.iter().map(|(_, field)| field.mask()).sum::<u32>();
        let result = step.world.approximate(
            Approximation { opcode, function, format: self.format },
            inputs,
            mode,
        );
        let result = result.ok_or(Stop::Undefined("no source gives its exact bits"))?;
        Ok(step.extract(&result, 0, self.format.bits(), false))
    }
}
