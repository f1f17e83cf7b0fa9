//! The part that each opcode plays in following a program.

use std::sync::LazyLock;

use rjcheck_semantics::isa::{Instruction, Opcode, Slot, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// Padding, waits, hints and bank switches: no effect on any value.
    Quiet,
    /// A hint that names its target by distance.
    RelativePrefetch,
    GetPc,
    /// Copies one of its sources, lane by lane.
    Move,
    /// A 64-bit shift, which by 32 only takes the high half.
    ShiftDown,
    ReadLane,
    WriteLane,
    /// Treats an address as a name: tests it for equality or prefetches it.
    Opaque,
    /// Scalar arithmetic that constants are followed through.
    Fold(Fold),
    GetReg,
    /// Writes part of MODE, or another hardware register.
    SetReg,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fold {
    Add { subtract: bool, width: Width },
    Constant,
    And,
    AndNot,
    Or,
    ShiftLeft,
    ShiftRight,
    Pack { high0: bool, high1: bool },
    Abs,
    AtLeast,
    Below,
}

/// Which part of a 64-bit sum an addition gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Width {
    /// The low half, with its carry in SCC.
    Low,
    /// The low half, with signed overflow in SCC.
    Signed,
    High,
    Both,
}

fn classify(name: &str) -> Part {
    let add = |width| Part::Fold(Fold::Add { subtract: name.starts_with("s_sub"), width });
    match name {
        "s_nop" | "v_nop" | "s_delay_alu" | "s_clause" | "s_set_vgpr_msb" => Part::Quiet,
        "s_prefetch_inst_pc_rel" | "s_prefetch_data_pc_rel" => Part::RelativePrefetch,
        "s_get_pc_i64" => Part::GetPc,
        "s_mov_b32"
        | "s_mov_b64"
        | "s_cselect_b32"
        | "s_cselect_b64"
        | "s_cmov_b32"
        | "s_cmov_b64"
        | "v_mov_b32"
        | "v_mov_b64"
        | "v_cndmask_b32"
        | "v_dual_mov_b32"
        | "v_dual_cndmask_b32"
        | "v_readfirstlane_b32" => Part::Move,
        "s_lshr_b64" | "v_lshrrev_b64" => Part::ShiftDown,
        "v_readlane_b32" => Part::ReadLane,
        "v_writelane_b32" => Part::WriteLane,
        "s_add_co_u32" | "s_sub_co_u32" => add(Width::Low),
        "s_add_co_i32" | "s_sub_co_i32" => add(Width::Signed),
        "s_add_co_ci_u32" | "s_sub_co_ci_u32" => add(Width::High),
        "s_add_nc_u64" | "s_sub_nc_u64" => add(Width::Both),
        "s_movk_i32" => Part::Fold(Fold::Constant),
        "s_and_b32" => Part::Fold(Fold::And),
        "s_and_not1_b32" => Part::Fold(Fold::AndNot),
        "s_or_b32" => Part::Fold(Fold::Or),
        "s_lshl_b32" => Part::Fold(Fold::ShiftLeft),
        "s_lshr_b32" => Part::Fold(Fold::ShiftRight),
        "s_abs_i32" => Part::Fold(Fold::Abs),
        "s_cmp_ge_i32" => Part::Fold(Fold::AtLeast),
        "s_cmp_lt_i32" => Part::Fold(Fold::Below),
        "s_getreg_b32" => Part::GetReg,
        "s_setreg_b32" | "s_setreg_imm32_b32" | "s_round_mode" | "s_denorm_mode" => Part::SetReg,
        "s_prefetch_inst" | "s_prefetch_data" => Part::Opaque,
        _ if name.starts_with("s_wait_") => Part::Quiet,
        _ => {
            if let Some(halves) = name.strip_prefix("s_pack_") {
                let high = |index| halves.as_bytes()[index] == b'h';
                return Part::Fold(Fold::Pack { high0: high(0), high1: high(1) });
            }
            let equality = ["_eq_u", "_lg_u", "_ne_u"].iter().any(|test| name.contains(test));
            if name.contains("_cmp") && equality { Part::Opaque } else { Part::Other }
        }
    }
}

pub(super) fn part(instruction: &Instruction) -> Part {
    static PARTS: LazyLock<Vec<Part>> =
        LazyLock::new(|| Opcode::all().map(|opcode| classify(opcode.mnemonic())).collect());
    PARTS[instruction.opcode().index()]
}

/// The halves of a dual instruction, or else the instruction itself.
pub(super) fn halves(instruction: &Instruction) -> impl Iterator<Item = Instruction> + use<> {
    let halves = instruction.halves();
    halves.unwrap_or([*instruction; 2]).into_iter().take(if halves.is_some() { 2 } else { 1 })
}

pub(super) fn is_private(instruction: &Instruction) -> bool {
    instruction.unit() == Unit::Vmem && instruction.mnemonic().starts_with("scratch_")
}

/// Whether this accesses private memory at a constant address, as a translator's spill does.
pub(super) fn is_fixed_slot(instruction: &Instruction) -> bool {
    is_private(instruction)
        && instruction.operand(Slot::Addr).is_none()
        && instruction.operand(Slot::Saddr).is_none()
}

/// How many effects outside the wave's registers an instruction has.
pub(super) fn effects(instruction: &Instruction) -> u32 {
    match part(instruction) {
        Part::Quiet | Part::GetPc | Part::GetReg | Part::SetReg => 0,
        _ if instruction.is_pure() || instruction.indexes_registers() => 0,
        _ if instruction.unit() == Unit::Lds && instruction.mnemonic().contains("_2addr") => 2,
        _ => 1,
    }
}
