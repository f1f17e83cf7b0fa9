//! Which instructions A0 cannot run, in any state or in some.

use crate::isa::{Instruction, Modifier, Operand, Slot, Unit, Value};
use crate::model::{Alternative, Fact, Model};

type Test = fn(&Instruction, &str, &Model) -> bool;

const CLUSTER_BARRIER: i32 = -3;

/// Forms that fail, or give another result, on A0 whatever the state.
const ILLEGAL: &[(Fact, Test)] = &[
    (Fact::WmmaK128, |_, name, _| {
        name.starts_with("v_wmma_") && (name.contains("x128_fp8") || name.contains("x128_bf8"))
    }),
    (Fact::WmmaM32, |_, name, _| name.ends_with("_32x16x128_f4")),
    (Fact::WmmaScale16, |_, name, model| {
        model.has(Alternative::Scale16Absent) && name.starts_with("v_wmma_scale16_")
    }),
    (Fact::WmmaBare, |_, name, _| name == "v_wmma_f32_16x16x128_f8f6f4"),
    (Fact::CvtBlock16, |instruction, name, _| {
        let first_block16 = if name.ends_with('8') { 8 } else { 4 };
        name.starts_with("v_cvt_scale_pk")
            && instruction.modifier(Modifier::ScaleSel) >= first_block16
    }),
    (Fact::Fsb64, |instruction, _, _| {
        let scalar = instruction.unit() == Unit::Salu;
        let barred = |operand: Operand| match operand.value {
            Value::FlatScratchBaseLo => operand.dwords > 1 && !scalar,
            Value::FlatScratchBaseHi => operand.dwords > 1,
            _ => false,
        };
        match instruction.halves() {
            Some(halves) => halves.iter().any(|half| half.operands().any(barred)),
            None => instruction.operands().any(barred),
        }
    }),
    (Fact::BarrierIsfirst, |instruction, name, model| {
        name == "s_barrier_signal_isfirst"
            && (model.has(Alternative::IsfirstBarred) || names_cluster_barrier(instruction))
    }),
    (Fact::AddPc, |_, name, _| name == "s_add_pc_i64"),
    (Fact::E5m3, |instruction, name, _| {
        name.starts_with("v_cvt_")
            && name.contains("_fp8")
            && instruction.modifier(Modifier::Clamp) != 0
    }),
    (Fact::BarrierState, |instruction, name, _| {
        name == "s_get_barrier_state" && matches!(barrier_id(instruction), Some(-1 | -2))
    }),
];

/// The id that a barrier instruction names, unless it comes from M0.
fn barrier_id(instruction: &Instruction) -> Option<i32> {
    Some(instruction.operand(Slot::Src0)?.constant()? as i32)
}

pub(crate) fn names_cluster_barrier(instruction: &Instruction) -> bool {
    barrier_id(instruction) == Some(CLUSTER_BARRIER)
}

/// The fact that bars `instruction` from A0 in every state.
pub fn illegal_on_a0(instruction: &Instruction, model: &Model) -> Option<Fact> {
    let name = instruction.mnemonic();
    ILLEGAL.iter().find(|(_, test)| test(instruction, name, model)).map(|&(fact, _)| fact)
}

/// The condition on the wave's state under which A0 runs `instruction` as B0 does, if there is one.
/// Executing the instruction on A0 tests it.
pub fn condition_on_a0(instruction: &Instruction, model: &Model) -> Option<Fact> {
    let name = instruction.mnemonic();
    let fact = match instruction.unit() {
        Unit::Lds if name.contains("_2addr") => Fact::Ds2Align,
        Unit::Lds if name.contains("_addtid") => Fact::AddtidM0,
        Unit::Vmem if name.starts_with("cluster_load") => Fact::ClusterMask,
        Unit::Tensor if name.starts_with("tensor_load") => Fact::TensorMask,
        _ => return None,
    };
    model.enforces(fact).then_some(fact)
}
