//! Which instructions A0 cannot run, in any state or in some. The table's rows name the facts.

use crate::isa::{Banks, Instruction, Modifier, Operand, Slot, Unit, Value};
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
        || instruction.conversion().is_some_and(|it| it.scaled)
            && (overlaps() || has_uneven_inline_scale(instruction))
}
