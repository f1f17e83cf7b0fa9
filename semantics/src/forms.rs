//! Which instructions A0 cannot run, in any state or in some. The table's rows name the facts.

use crate::isa::immediate::MSG_DEALLOC_VGPRS;
use crate::isa::{
    Addressing, Banks, Instruction, Modifier, Operand, Segment, Sgpr, Slot, Type, Unit, Value,
};
use crate::model::{Alternative, Fact, Model};

const CLUSTER_BARRIER: i32 = -3;

/// The facts that are conditions on the wave's state.
const CONDITIONS: [Fact; 4] = [Fact::Ds2Align, Fact::AddtidM0, Fact::ClusterMask, Fact::TensorMask];

/// Whether `fact`, which the row of `instruction` names, bars it from A0 whatever the state.
fn bars(fact: Fact, instruction: &Instruction, model: &Model) -> bool {
    match fact {
        Fact::WmmaScale16 => model.has(Alternative::Scale16Absent),
        Fact::CvtBlock16 => {
            let from_bytes = instruction.conversion().is_some_and(|it| it.from.bits() == 8);
            instruction.modifier(Modifier::ScaleSel) >= if from_bytes { 8 } else { 4 }
        }
        Fact::BarrierIsfirst => {
            model.has(Alternative::IsfirstBarred) || names_cluster_barrier(instruction)
        }
        Fact::E5m3 => instruction.modifier(Modifier::Clamp) != 0,
        Fact::BarrierState => matches!(barrier_id(instruction), Some(-1 | -2)),
        _ => !CONDITIONS.contains(&fact),
    }
}

fn reads_wide_scratch_base(instruction: &Instruction) -> bool {
    let scalar = instruction.unit() == Unit::Salu;
    let barred = |operand: Operand| match operand.value {
        Value::FlatScratchBaseLo => operand.dwords > 1 && !scalar,
        Value::FlatScratchBaseHi => operand.dwords > 1,
        _ => false,
    };
    instruction.parts().any(|part| part.operands().any(barred))
}

/// The id that a barrier instruction names, unless it comes from M0.
fn barrier_id(instruction: &Instruction) -> Option<i32> {
    Some(instruction.operand(Slot::Src0)?.constant()? as i32)
}

pub(crate) fn names_cluster_barrier(instruction: &Instruction) -> bool {
    barrier_id(instruction) == Some(CLUSTER_BARRIER)
}

/// The fact that bars `instruction` from A0 in every state.
pub fn illegal_on_a0(instruction: &Instruction, model: &Model) -> Option<Fact> {
    let by_opcode = instruction.a0_fact().filter(|&fact| bars(fact, instruction, model));
    let by_operand = || model.enforces(Fact::Fsb64) && reads_wide_scratch_base(instruction);
    by_opcode.or_else(|| by_operand().then_some(Fact::Fsb64))
}

/// The condition on the wave's state under which A0 runs `instruction` as B0 does, if there is one.
/// Executing the instruction on A0 tests it.
pub fn condition_on_a0(instruction: &Instruction, model: &Model) -> Option<Fact> {
    instruction.a0_fact().filter(|&fact| CONDITIONS.contains(&fact) && model.enforces(fact))
}

/// §7.6.3 wants an inline scale of `v_cvt_scale_pk` to repeat one byte.
pub(crate) fn has_uneven_inline_scale(instruction: &Instruction) -> bool {
    let widens =
        instruction.conversion().is_some_and(|it| it.scaled && it.from.bits() < it.to.bits());
    let scale = instruction.operand(Slot::Src1).filter(|it| matches!(it.value, Value::Inline(_)));
    widens && scale.and_then(|it| it.constant()).is_some_and(|bits| !matches!(bits as i32, 0 | -1))
}

/// Why the guide rules out `operand`, although LLVM assembles it.
fn misuse_of(instruction: &Instruction, operand: Operand) -> Option<&'static str> {
    let Value::Scalar(sgpr) = operand.value else { return None };
    let is_exec = matches!(sgpr, Sgpr::EXEC_LO | Sgpr::EXEC_HI);
    let is_result = matches!(operand.slot, Slot::Dst | Slot::Sdst);
    let is_packed = matches!(operand.ty, Type::PkB16 | Type::PkF16 | Type::PkBf16 | Type::PkF32);
    Some(match instruction.unit() {
        // §3.3.1.3, which has it read as 0.
        Unit::Smem if is_exec => "a scalar load cannot take its address from EXEC",
        // §3.4.4.
        Unit::Valu if is_result && sgpr == Sgpr::M0 => "only the scalar ALU can write M0",
        // §3.4.7.
        Unit::Valu if operand.ty == Type::Mask && sgpr == Sgpr::EXEC_HI => {
            "exec_hi cannot hold a mask"
        }
        // §7.2.5.
        Unit::Valu if is_result && is_exec && instruction.compare().is_none() => {
            "of the vector instructions only a compare can write EXEC"
        }
        // §7.7.1.
        Unit::Valu if is_exec && is_packed => "packed math cannot read EXEC",
        _ => return None,
    })
}

/// Why the guide rules out the operands of `instruction` on both steppings, although LLVM assembles
/// it. The emulator runs it as it reads, but no proof may rest on that.
#[doc(hidden)]
pub fn misuse(instruction: &Instruction) -> Option<&'static str> {
    let half = |it: &Operand| matches!(it.ty, Type::B16 | Type::I16 | Type::F16 | Type::Bf16);
    // §7.9.1 and §7.9.2 speak of OPSEL, which only the long encodings have.
    if instruction.dpp().is_some()
        && instruction.modifiers().any(|it| it.0 == Modifier::OpSel)
        && let Some(result) = instruction.operand(Slot::Dst).filter(half)
        && instruction.operands().any(|it| half(&it) && it.high != result.high)
    {
        return Some("under DPP a half of the result must come from the same half of each source");
    }
    // §10.6.
    if let Some(memory) = instruction.memory()
        && (memory.segment, memory.addressing) == (Segment::Scratch, Addressing::Block)
        && [Slot::Addr, Slot::Saddr].iter().all(|&slot| instruction.operand(slot).is_none())
    {
        return Some("a block access needs a register for its address");
    }
    instruction.parts().find_map(|part| part.operands().find_map(|it| misuse_of(&part, it)))
}

/// Whether the wave gives up its VGPRs and its private memory with `instruction` (§3.3.2.1).
#[doc(hidden)]
pub fn deallocates(instruction: &Instruction) -> bool {
    instruction.message() == Some(MSG_DEALLOC_VGPRS)
}

/// Whether `instruction` uses what a wave gives up when it [`deallocates`].
#[doc(hidden)]
pub fn needs_vgprs(instruction: &Instruction) -> bool {
    use crate::isa::Unit::{Lds, Matrix, Valu, Vmem};
    let mut operands = instruction.parts().flat_map(|part| part.operands());
    matches!(instruction.unit(), Valu | Matrix | Lds | Vmem) && operands.next().is_some()
}

/// Whether the guide forbids `instruction` on both steppings, although it may assemble.
#[doc(hidden)]
pub fn is_forbidden(instruction: &Instruction, banks: Banks) -> bool {
    let vgprs = |operand: Operand| {
        operand.vgpr(banks).map_or(0..0, |first| first.0..first.0 + u16::from(operand.dwords))
    };
    let overlaps = || {
        let written = instruction.operand(Slot::Dst).map_or(0..0, vgprs);
        let mut read = instruction.operands().filter(|it| it.slot != Slot::Dst).map(vgprs);
        read.any(|read| read.start < written.end && written.start < read.end)
    };
    instruction.has_undefined_bits()
        || misuse(instruction).is_some()
        || instruction.conversion().is_some_and(|it| it.scaled)
            && (overlaps() || has_uneven_inline_scale(instruction))
}
