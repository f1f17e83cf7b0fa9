//! Which instructions A0 cannot run, in any state or in some. The table's rows name the facts.

use crate::isa::{Instruction, Modifier, Operand, Slot, Unit, Value};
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
