//! Operations on up to three values of at most 32 bits. One operation serves the vector, dual,
//! packed and scalar instructions that share its name.

use super::operands::{SOURCES, is_half};
use super::{Done, Step, Stop, conversion, float, integer};
use crate::domain::{Aligned, Domain};
use crate::each_lane;
use crate::float::{F32, Format};
use crate::isa::{Banks, Instruction, Modifier, Operand, Role, Slot, Type, Value, Vgpr};
use std::borrow::Cow;

/// Computes a result from the sources, in the float format that the mnemonic ends in. A 16-bit
/// source is extended to 32 bits, and only the low half of a 16-bit result counts. It may not
/// touch a VGPR itself.
pub(super) type Kernel<D> =
    fn(&mut Step<'_, D>, Format, [&<D as Domain>::Vector; 3]) -> <D as Domain>::Vector;

/// A kernel that computes its result from the named sources, lane by lane.
macro_rules! lanewise {
    (|$($source:ident),*| $body:expr) => {
        |step, _, [$($source,)* ..]| $crate::each_lane!(step.domain, |$($source),*| $body)
    };
}
pub(super) use lanewise;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Vector,
    Packed,
    Scalar,
}

/// A whole VGPR, whose bank is yet to be added.
#[derive(Clone, Copy)]
struct Whole(u8, Role);

impl Whole {
    fn of(operand: &Operand) -> Option<Whole> {
        let Value::Vgpr(number) = operand.value else { return None };
        Some(Whole(number, operand.role?)).filter(|_| !is_half(operand.ty))
    }

    #[inline(always)]
    fn place<D: Domain>(self, step: &mut Step<'_, D>, banks: Banks) -> usize {
        step.wave.place(step.world, Vgpr(u16::from(banks.of(self.1)) << 8 | u16::from(self.0)))
    }
}

/// Where a source comes from. The first two are read where they lie.
#[derive(Clone, Copy)]
enum Source {
    Vgpr(Whole),
    /// In [`Operation::constants`].
    Constant,
    Other(Operand),
}

#[derive(Clone)]
pub(super) struct Operation<D: Domain> {
    kernel: Kernel<D>,
    shape: Shape,
    /// `None` for integers.
    format: Option<Format>,
    /// Whether 16-bit sources are sign-extended.
    signed: bool,
    /// Whether `Dst` is the third source.
    accumulates: bool,
    sources: [Source; 3],
    constants: Option<Box<Aligned<[D::Vector; 3]>>>,
    destination: Option<Whole>,
}

impl<D: Domain> Operation<D> {
    pub fn named(name: &str) -> Option<Self> {
        let shapes = [("v_pk_", Shape::Packed), ("v_", Shape::Vector), ("s_", Shape::Scalar)];
        let (stem, shape) =
            shapes.iter().find_map(|&(prefix, shape)| Some((name.strip_prefix(prefix)?, shape)))?;
        let (operation, ty) = stem.rsplit_once('_')?;
        let format = Format::named(ty).filter(|format| format.bits() >= 16);
        let kernel = conversion::kernel(stem).or_else(|| match format {
            Some(_) => float::kernel(operation),
            None if shape == Shape::Scalar => None,
            None => integer::kernel(stem),
        })?;
        let (signed, accumulates) = (ty == "i16", operation == "fmac");
        Some(Operation {
            kernel,
            shape,
            format,
            signed,
            accumulates,
            sources: [Source::Constant; 3],
            constants: None,
            destination: None,
        })
    }

    pub fn bind(&mut self, instruction: &Instruction) {
        let third = if self.accumulates { Slot::Dst } else { Slot::Src2 };
        let mut constants = [0; 3];
        for (index, slot) in [Slot::Src0, Slot::Src1, third].into_iter().enumerate() {
            let Some(operand) = instruction.operand(slot) else { continue };
            let whole = matches!(operand.ty, Type::B32 | Type::F32) && !operand.abs && !operand.neg;
            let plain = whole && instruction.dpp().is_none() && self.shape == Shape::Vector;
            self.sources[index] = match (Whole::of(&operand), operand.constant()) {
                (Some(vgpr), _) if plain => Source::Vgpr(vgpr),
                (_, Some(bits)) if plain => {
                    constants[index] = bits as u32;
                    Source::Constant
                }
                _ => Source::Other(operand),
            };
        }
        self.constants = Some(Box::new(Aligned(constants.map(D::constant))));
        self.destination = instruction.operand(Slot::Dst).as_ref().and_then(Whole::of);
    }

    #[inline(always)]
    pub fn run(&self, step: &mut Step<'_, D>) -> Done {
        match self.shape {
            Shape::Vector => self.vector(step),
            Shape::Packed => self.packed(step),
            Shape::Scalar => self.scalar(step),
        }
    }

    #[inline(always)]
    fn compute(&self, step: &mut Step<'_, D>, sources: [&D::Vector; 3]) -> D::Vector {
        (self.kernel)(step, self.format.unwrap_or(F32), sources)
    }

    /// Compiled like the kernels, because a wide load cannot take its data from narrower stores
    /// that are still on their way.
    fn vector(&self, step: &mut Step<'_, D>) -> Done {
        let domain = step.domain;
        domain.vectorized(
            #[inline(always)]
            || {
                let (exec, banks) = (step.exec(), step.banks()?);
                let constants = &self.constants.as_ref().ok_or(Stop::NoSemantics)?.0;
                let (mut places, mut modified) = ([usize::MAX; 3], [None, None, None]);
                for index in 0..3 {
                    match &self.sources[index] {
                        Source::Vgpr(vgpr) => places[index] = vgpr.place(step, banks),
                        Source::Constant => {}
                        Source::Other(operand) => {
                            self.modify(step, operand, &mut modified[index])?
                        }
                    }
                }
                // The kernel borrows the whole step, so the VGPRs leave it for as long.
                let vectors = std::mem::take(&mut step.wave.vectors);
                let source = |index: usize| match vectors.get(places[index]) {
                    Some(vector) => domain.active(&vector.0, exec),
                    None => Cow::Borrowed(modified[index].as_ref().unwrap_or(&constants[index])),
                };
                let result = self.compute(step, [&source(0), &source(1), &source(2)]);
                step.wave.vectors = vectors;
                let Some(destination) = self.destination else { return step.write(&result) };
                let (place, lanes) = (destination.place(step, banks), step.written_lanes);
                domain.write_lanes(&mut step.wave.vectors[place].0, lanes.unwrap_or(exec), &result);
                Ok(())
            },
        )
    }

    #[inline(never)]
    fn modify(
        &self,
        step: &mut Step<'_, D>,
        operand: &Operand,
        to: &mut Option<D::Vector>,
    ) -> Done {
        let vector = step.source(operand.slot)?;
        let extends = self.signed && is_half(operand.ty);
        *to = Some(if extends { step.extract(&vector, 0, 16, true) } else { vector });
        Ok(())
    }

    /// Each half of the result takes the halves that `op_sel` or `op_sel_hi` names (§7.7).
    fn packed(&self, step: &mut Step<'_, D>) -> Done {
        let negations = [Modifier::NegLo, Modifier::NegHi].map(|neg| step.modifier(neg));
        if self.format.is_none() && negations != [0; 2] {
            return Err(Stop::Unsupported("neg on integers"));
        }
        // The one accumulating opcode has no fields for these.
        let selects = match self.accumulates {
            true => [0, 7],
            false => [Modifier::OpSel, Modifier::OpSelHi].map(|selects| step.modifier(selects)),
        };
        let (zero, clamp, wide) =
            (step.domain.splat(0.into()), step.clamp, self.format == Some(F32));
        let mut results = [zero; 2];
        for (half, result) in results.iter_mut().enumerate() {
            let mut sources = [zero; 3];
            for (index, source) in self.sources.iter().enumerate() {
                let Source::Other(operand) = source else { continue };
                let high = selects[half] >> index & 1;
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
                sources[index] = each_lane!(step.domain, |value| value ^ sign);
            }
            step.clamp = clamp;
            *result = self.compute(step, sources.each_ref());
        }
        if wide {
            step.write_tuple(&results)
        } else {
            step.write_dword(0, &step.pack_halves(results))
        }
    }

    /// A scalar float instruction gives what its vector twin does, whatever EXEC holds (§6.8).
    fn scalar(&self, step: &mut Step<'_, D>) -> Done {
        let mut sources = [step.domain.splat(0.into()); 3];
        for (index, vector) in sources.iter_mut().enumerate() {
            let slot = if index == 2 && self.accumulates { Slot::Dst } else { SOURCES[index] };
            if let Some(operand) = step.find(slot) {
                let width = if is_half(operand.ty) { 16 } else { 32 };
                *vector = step.domain.splat(step.scalar(slot)?.field(0, width));
            }
        }
        let result = self.compute(step, sources.each_ref());
        step.write_scalar(Slot::Dst, &[step.domain.read_lane(&result, 0.into())])
    }
}
