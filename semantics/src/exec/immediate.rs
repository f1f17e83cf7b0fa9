//! The numbers that an instruction holds. Handlers get them as words and never branch on them, so
//! that this one place decides whether such a number is a constant.

use super::Step;
use crate::domain::{Domain, Scalar};
use crate::isa::{Instruction, Modifier, Op, Operand, Slot, Type, Value};

pub(super) const OFFSETS: [Modifier; 3] = [Modifier::Offset, Modifier::Offset0, Modifier::Offset1];

#[derive(Clone, Copy)]
pub(super) enum Immediate<'a> {
    /// An offset, or the `simm16` of scalar arithmetic.
    Field(Modifier),
    /// This dword of a literal operand, once widened.
    Literal(&'a Operand, u8),
}

impl From<Modifier> for Immediate<'_> {
    fn from(modifier: Modifier) -> Self {
        Immediate::Field(modifier)
    }
}

impl Immediate<'_> {
    #[inline(always)]
    pub fn of<D: Domain>(self, instruction: &Instruction) -> Scalar<D> {
        match self {
            Immediate::Field(modifier) => instruction.modifier(modifier).into(),
            Immediate::Literal(operand, index) => {
                dword(operand.constant().unwrap_or(0), index).into()
            }
        }
    }
}

/// Why the bits of `operand` are in doubt, if it is an inline constant that the guide and LLVM
/// read differently.
pub(super) fn disputed_constant(
    instruction: &Instruction,
    operand: Operand,
) -> Option<&'static str> {
    const ZERO: u8 = 128;
    let Value::Inline(code) = operand.value else { return None };
    let is_float = code >= 240;
    let is_pseudo_scalar = instruction.is_transcendental()
        && instruction.operand(Slot::Dst).is_some_and(|dst| matches!(dst.value, Value::Scalar(_)));
    let packs_halves = matches!(instruction.op(), Op::V_CVT_PK_FP8_F16 | Op::V_CVT_PK_BF8_F16);
    match operand.ty {
        // The guide supplies the f16 bits there, and LLVM the f32 ones.
        Type::B16 | Type::I16 | Type::PkB16 if is_float => {
            Some("a float constant stands for a 16-bit integer")
        }
        Type::F16 | Type::PkF16 if is_float && (is_pseudo_scalar || packs_halves) => {
            Some("LLVM gives this operand a literal in place of an inline float")
        }
        // §4.1 selects the high half here, but LLVM 24 rejects the form.
        Type::Bf16
            if code != ZERO && operand.high && instruction.modifier(Modifier::OpSel) == 0 =>
        {
            Some("a bf16 constant has no op_sel to select its half")
        }
        _ => None,
    }
}

/// A tuple repeats the two dwords of a constant.
#[inline(always)]
pub(super) fn dword(bits: u64, index: u8) -> u32 {
    (bits >> (32 * (index & 1))) as u32
}

impl<D: Domain> Step<'_, D> {
    #[inline(always)]
    pub(super) fn immediate<'i>(&self, immediate: impl Into<Immediate<'i>>) -> Scalar<D> {
        immediate.into().of::<D>(&self.prepared.instruction)
    }
}
