//! Operations on up to three values of at most 32 bits. One operation serves the vector, dual,
//! packed and scalar instructions that share its name.

use super::direct::{self, Direct, Fixed, Operands};
use super::operands::{SOURCES, float_format, is_half};
use super::{Done, Step, Stop, conversion, float, integer};
use crate::domain::{Aligned, Domain};
use crate::each_lane;
use crate::float::{F32, Format};
use crate::isa::{Flag, Instruction, Modifier, Op, Slot, Type, Unit, Value};

/// Computes a result from the sources, in the float format of source 0. A 16-bit
/// source is extended to 32 bits, and only the low half of a 16-bit result counts.
pub(super) type Kernel<D> =
    fn(&mut Step<'_, D>, Format, [&<D as Domain>::Vector; 3]) -> <D as Domain>::Vector;

#[derive(Clone)]
enum Body<D: Domain> {
    Float(Kernel<D>, Format),
    Integer(integer::Kernel<D>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Vector,
    Packed,
    Scalar,
}

#[derive(Clone)]
pub(super) struct Operation<D: Domain> {
    body: Body<D>,
    shape: Shape,
    /// `None` for integers.
    format: Option<Format>,
    /// Whether 16-bit sources are sign-extended.
    signed: bool,
    /// The third is `Dst` if it accumulates.
    slots: [Slot; 3],
    direct: Option<direct::Kernel<D>>,
}

impl<D: Domain> Operation<D> {
    pub fn of(op: Op) -> Option<Self> {
        let (result, source) = (op.operand_type(Slot::Dst)?, op.operand_type(Slot::Src0)?);
        let is_packed = |ty| matches!(ty, Type::PkB16 | Type::PkF16 | Type::PkBf16 | Type::PkF32);
        let shape = match op.unit() {
            Unit::Salu => Shape::Scalar,
            _ if is_packed(result) && is_packed(source) => Shape::Packed,
            _ => Shape::Vector,
        };
        let format = float_format(source);
        let (body, direct) = match conversion::kernel(op).or_else(|| float::kernel(op)) {
            Some(kernel) => (Body::Float(kernel, format.unwrap_or(F32)), float::direct(op)),
            None => integer::kernel(op).map(|kernel| (Body::Integer(kernel), Some(kernel.run)))?,
        };
        let direct = direct.filter(|_| shape == Shape::Vector);
        let slots =
            if op.row().accumulates() { [Slot::Src0, Slot::Src1, Slot::Dst] } else { SOURCES };
        let signed = source == Type::I16 || op.row().has(Flag::Signed);
        Some(Operation { body, shape, format, signed, slots, direct })
    }

    pub fn direct(&self, instruction: &Instruction) -> Option<Box<Direct<D>>> {
        Direct::of(instruction, self.direct?, self.slots, self.format.is_some())
    }

    pub fn run(&self, step: &mut Step<'_, D>) -> Done {
        match self.shape {
            Shape::Vector => self.vector(step),
            Shape::Packed => self.packed(step),
            Shape::Scalar => self.scalar(step),
        }
    }

    /// The last of `vectors` is spare.
    #[inline(always)]
    fn compute(&self, step: &mut Step<'_, D>, vectors: &mut [Aligned<D::Vector>; 4]) -> D::Vector {
        match self.body {
            Body::Float(kernel, format) => {
                kernel(step, format, [&vectors[0].0, &vectors[1].0, &vectors[2].0])
            }
            Body::Integer(integer::Kernel { run, clamped }) => {
                let run = clamped.filter(|_| step.take_clamp()).unwrap_or(run);
                let fixed = &Fixed {
                    constants: [Aligned(D::constant(0)); 3],
                    table: step.modifier(Modifier::Bitop3),
                };
                let (lanes, mode) = (u32::MAX.into(), step.wave.mode());
                let operands = Operands { places: [0, 1, 2, 3], lanes, mode, fixed };
                run(step.domain, vectors, &operands);
                vectors[3].0
            }
        }
    }

    fn zeros() -> [Aligned<D::Vector>; 4] {
        [Aligned(D::constant(0)); 4]
    }

    fn vector(&self, step: &mut Step<'_, D>) -> Done {
        let mut sources = Self::zeros();
        for (Aligned(vector), slot) in sources.iter_mut().zip(self.slots) {
            let Some(operand) = step.find(slot) else { continue };
            *vector = step.source(slot)?;
            if self.signed && is_half(operand.ty) {
                *vector = step.extract(vector, 0, 16, true);
            }
        }
        let result = self.compute(step, &mut sources);
        step.write(&result)
    }

    /// Each half of the result takes the halves that `op_sel` or `op_sel_hi` names (§7.7).
    fn packed(&self, step: &mut Step<'_, D>) -> Done {
        let negations = [Modifier::NegLo, Modifier::NegHi].map(|neg| step.modifier(neg));
        if self.format.is_none() && negations != [0; 2] {
            return Err(Stop::Unsupported("neg on integers"));
        }
        // The one accumulating opcode has no fields for these.
        let accumulates = self.slots[2] == Slot::Dst;
        let selects = match accumulates {
            true => [0, 7],
            false => [Modifier::OpSel, Modifier::OpSelHi].map(|selects| step.modifier(selects)),
        };
        let (zero, clamp, wide) =
            (step.domain.splat(0.into()), step.clamp, self.format == Some(F32));
        let mut results = [zero; 2];
        for (half, result) in results.iter_mut().enumerate() {
            let mut sources = Self::zeros();
            for (index, slot) in self.slots.into_iter().enumerate() {
                let Some(operand) = &step.find(slot) else { continue };
                // Without OPSEL, an inline constant fills both halves (§4.1).
                let is_spread = accumulates && matches!(operand.value, Value::Inline(_));
                let high = if is_spread { 0 } else { selects[half] >> index & 1 };
                let value = match operand.value {
                    Value::Vgpr(_) if wide => step.active_dword(operand, high as u8)?,
                    _ if wide => step.active_dword(operand, 0)?,
                    Value::Inline(193..=208) if high == 1 && self.format.is_some() => {
                        // §4.1 extends its sign, as LLVM expects, but for floats §7.7.1 does not.
                        return Err(Stop::Undefined(
                            "it reads the high half of a negative constant",
                        ));
                    }
                    _ => {
                        let dword = step.active_dword(operand, 0)?;
                        step.extract(&dword, 16 * high, 16, self.signed)
                    }
                };
                let sign = self.format.map_or(0, Format::sign_bit) * (negations[half] >> index & 1);
                sources[index].0 = each_lane!(step.domain, |value| value ^ sign);
            }
            step.clamp = clamp;
            *result = self.compute(step, &mut sources);
        }
        if wide {
            step.write_tuple(&results)
        } else {
            step.write_dword(0, &step.pack_halves(results))
        }
    }

    /// A scalar float instruction gives what its vector twin does, whatever EXEC holds (§6.8).
    fn scalar(&self, step: &mut Step<'_, D>) -> Done {
        let mut sources = Self::zeros();
        for (Aligned(vector), slot) in sources.iter_mut().zip(self.slots) {
            if let Some(operand) = step.find(slot) {
                let width = if is_half(operand.ty) { 16 } else { 32 };
                *vector = step.domain.splat(step.scalar(slot)?.field(0, width));
            }
        }
        let result = self.compute(step, &mut sources);
        step.write_scalar(Slot::Dst, &[step.domain.read_lane(&result, 0.into())])
    }
}
