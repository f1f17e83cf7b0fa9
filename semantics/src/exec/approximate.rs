//! Transcendentals, division steps and open results. No source gives their exact bits, so the world supplies them.

use super::operands::SOURCES;
use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::Format;
use crate::hwreg::FLOAT_FIELDS;
use crate::isa::{Sgpr, Slot};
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
    pub fn named(name: &str) -> Option<Form> {
        let (operation, ty) = name.strip_prefix("v_")?.rsplit_once('_')?;
        let format = if ty == "f64" { None } else { Some(Format::named(ty)?) };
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
            "trig_preop" => Function::TrigPreop,
            _ => return None,
        };
        Some(Form { function, format, scalar: operation.starts_with("s_") })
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
        self.rely_on(Fact::Approximations);
        let opcode = self.prepared.instruction.opcode();
        let mode =
            self.wave.mode() & FLOAT_FIELDS.iter().map(|(_, field)| field.mask()).sum::<u32>();
        let result =
            self.world.approximate(Approximation { opcode, function, precision }, inputs, mode);
        let result = result.ok_or(Stop::Undefined("no source gives its exact bits"))?;
        Ok(match precision {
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
