//! The numbers that an instruction holds. Handlers get them as words and never branch on them, so
//! that this one place decides whether such a number is a constant.

use super::{Behaviour, Prepared, Step};
use crate::domain::{Domain, Scalar};
use crate::isa::{Instruction, Modifier, Op, Operand, Slot, Type, Value};
use crate::word::Wide;
use std::ops::RangeInclusive;

const FIRST_FLOAT: u8 = 240;

pub(super) const OFFSETS: [Modifier; 3] = [Modifier::Offset, Modifier::Offset0, Modifier::Offset1];

/// A number of an instruction that can be left open, so that one run stands for all its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hole {
    Field(Modifier),
    /// A literal or an inline constant, once widened.
    Constant(Slot),
    /// What [`crate::isa::Dpp::word`] gives.
    Dpp,
}

impl Hole {
    /// The fields of `instruction` that only this file reads, with the numbers that assembly takes for each.
    pub fn fields(instruction: &Instruction) -> Vec<(Modifier, RangeInclusive<i64>)> {
        use Op::*;
        let computes =
            matches!(instruction.op(), S_MOVK_I32 | S_CMOVK_I32 | S_ADDK_CO_I32 | S_MULK_I32);
        let fields = OFFSETS.into_iter().chain(computes.then_some(Modifier::Simm16));
        fields.filter_map(|field| Some((field, instruction.range_of(field)?))).collect()
    }

    /// Whether `instruction` and the hazard rules take the constant in `operand` as nothing but data,
    /// and so treat all others of its kind alike.
    pub fn is_data(instruction: &Instruction, operand: &Operand) -> bool {
        let is_plain =
            matches!(operand.ty, Type::B32 | Type::F32 | Type::B64 | Type::I64 | Type::F64)
                && !instruction.conversion().is_some_and(|conversion| conversion.scaled);
        instruction.is_pure()
            && match operand.value {
                Value::Literal(_) => true,
                Value::Inline(code) => is_plain && code < FIRST_FLOAT,
                _ => false,
            }
    }
}

impl<D: Domain> Prepared<D> {
    /// Runs with `word` in `hole`, whatever the encoding holds there. `part` counts the halves of a VOPD.
    pub fn fill(&mut self, part: usize, hole: Hole, word: Wide<D::Value>) {
        match &mut self.behaviour {
            Ok(Behaviour::Dual(halves)) => halves[part].fill(0, hole, word),
            _ => {
                self.direct = None;
                self.holes.push((hole, word));
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Immediate<'a> {
    /// An offset, or the `simm16` of scalar arithmetic.
    Field(Modifier),
    /// This dword of a constant operand, once widened.
    Literal(&'a Operand, u8),
    Dpp,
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
            Immediate::Dpp => instruction.dpp().map_or(0, |dpp| dpp.word()).into(),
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
    let is_float = code >= FIRST_FLOAT;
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
fn dword(bits: u64, index: u8) -> u32 {
    (bits >> (32 * (index & 1))) as u32
}

impl<D: Domain> Step<'_, D> {
    #[inline(always)]
    pub(super) fn immediate<'i>(&self, immediate: impl Into<Immediate<'i>>) -> Scalar<D> {
        let immediate = immediate.into();
        let (hole, is_high) = match immediate {
            Immediate::Field(modifier) => (Hole::Field(modifier), false),
            Immediate::Literal(operand, index) => (Hole::Constant(operand.slot), index & 1 == 1),
            Immediate::Dpp => (Hole::Dpp, false),
        };
        match self.prepared.holes.iter().find(|filled| filled.0 == hole) {
            Some((_, word)) if is_high => word.hi,
            Some((_, word)) => word.lo,
            None => immediate.of::<D>(&self.prepared.instruction),
        }
    }
}
