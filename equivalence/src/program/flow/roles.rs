//! The part that an opcode plays in carrying addresses.

use rjcheck_semantics::isa::{Instruction, MemoryKind, Modifier, Op, Segment, Slot, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    GetPc,
    /// Copies one of its sources, lane by lane.
    Move,
    /// A 64-bit shift, which by 32 only takes the high half.
    ShiftDown,
    ReadLane,
    WriteLane,
    Add {
        subtract: bool,
        width: Width,
    },
    /// Compilers for earlier processors extend the high half of the PC with it.
    SignExtend,
    Other,
}

/// Which part of a 64-bit sum an addition gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// The low half, with its carry in SCC.
    Low,
    High,
    Both,
}

impl Role {
    pub fn of(instruction: &Instruction) -> Role {
        use Op::*;
        let op = instruction.single_op();
        let subtract = matches!(op, S_SUB_CO_U32 | S_SUB_CO_CI_U32 | S_SUB_NC_U64);
        match op {
            S_GET_PC_I64 => Role::GetPc,
            S_MOV_B32 | S_MOV_B64 | S_CSELECT_B32 | S_CSELECT_B64 | S_CMOV_B32 | S_CMOV_B64
            | V_MOV_B32 | V_MOV_B64 | V_CNDMASK_B32 | V_READFIRSTLANE_B32 => Role::Move,
            S_LSHR_B64 | V_LSHRREV_B64 => Role::ShiftDown,
            V_READLANE_B32 => Role::ReadLane,
            V_WRITELANE_B32 => Role::WriteLane,
            S_ADD_CO_U32 | S_SUB_CO_U32 => Role::Add { subtract, width: Width::Low },
            S_ADD_CO_CI_U32 | S_SUB_CO_CI_U32 => Role::Add { subtract, width: Width::High },
            S_ADD_NC_U64 | S_SUB_NC_U64 => Role::Add { subtract, width: Width::Both },
            S_SEXT_I32_I16 => Role::SignExtend,
            _ => Role::Other,
        }
    }
}

/// Whether adding an unknown amount to an address may still give one that a translator allowed for.
pub fn adds(instruction: &Instruction) -> bool {
    use Op::*;
    matches!(Role::of(instruction), Role::Add { .. })
        || matches!(
            instruction.single_op(),
            S_ADD_CO_I32
                | V_ADD_CO_U32
                | V_ADD_CO_CI_U32
                | V_ADD_NC_U64
                | V_LSHL_ADD_U64
                | V_MAD_CO_U64_U32
                | V_MAD_NC_U64_U32
        )
}

pub fn segment(instruction: &Instruction) -> Option<Segment> {
    instruction.memory().map(|memory| memory.segment)
}

/// Whether this is a prefetch that tells the host of a bad address. Only one to the L2 cache can be
/// speculative, and then only with some temporal hints.
pub fn prefetch_may_fault(instruction: &Instruction) -> bool {
    const NOT_SPECULATIVE: [u32; 3] = [1, 3, 7];
    instruction.unit() == Unit::Vmem
        && instruction.memory().is_some_and(|memory| memory.kind == MemoryKind::Prefetch)
        && (instruction.modifier(Modifier::Scope) == 0
            || NOT_SPECULATIVE.contains(&instruction.modifier(Modifier::Th)))
}

/// Whether this is the trap with which compilers abort.
pub fn aborts(instruction: &Instruction) -> bool {
    const ABORT_TRAP: u32 = 2;
    instruction.op() == Op::S_TRAP && instruction.modifier(Modifier::Simm16) == ABORT_TRAP
}

/// Whether this accesses private memory at a constant address, as a translator's spill does.
pub fn is_fixed_slot(instruction: &Instruction) -> bool {
    segment(instruction) == Some(Segment::Scratch)
        && instruction.operand(Slot::Addr).is_none()
        && instruction.operand(Slot::Saddr).is_none()
}
