//! When a B0 node and an A0 node are the same step.

use rjcheck_semantics::hwreg::{self, Field};
use rjcheck_semantics::isa::{Instruction, Op, Slot};

use crate::program::flow::{Kind, Node};

/// Whether two nodes have the same words, but for those that hardware ignores.
pub fn has_same_words(b0: &Node, a0: &Node) -> bool {
    let (Some(b0_op), Some(a0_op)) = (&b0.instruction, &a0.instruction) else { return false };
    b0_op.opcode() == a0_op.opcode()
        && (b0_op.words() == a0_op.words() || b0_op.canonical() == a0_op.canonical())
}

/// Whether two nodes do the same thing to the same registers, on the same stepping.
pub fn is_copy(b0: &Node, a0: &Node) -> bool {
    let ignores_banks = || {
        let is_bounded = |it: &Instruction| !sees_banks(it) && !it.indexes_registers();
        b0.banks.and(a0.banks).is_some()
            && b0.instruction.as_ref().is_some_and(is_bounded)
            && b0.accesses().eq(a0.accesses())
    };
    b0.kind == a0.kind && has_same_words(b0, a0) && (b0.banks == a0.banks || ignores_banks())
}

/// Whether an instruction may depend on the VGPR banks as bits of MODE, whatever VGPRs it names.
///
/// Example: `s_getreg_b32 s4, hwreg(HW_REG_WAVE_MODE)` names no VGPR, but the same words give another
/// s4 under other banks, so they are no copy.
pub fn sees_banks(instruction: &Instruction) -> bool {
    let field = || Field::named_by(instruction);
    match instruction.op() {
        Op::S_GETREG_B32 => field().id == hwreg::MODE && field().mask() & hwreg::BANK_BITS != 0,
        op => op == Op::S_SETREG_B32,
    }
}

/// For two conditional branches, whether they test one register in opposite senses.
pub fn is_inverted(b0: &Node, a0: &Node) -> Option<bool> {
    let (b0_test, a0_test) = (b0.shows(0)?, a0.shows(0)?);
    (b0_test.0 == a0_test.0).then_some(b0_test.1 != a0_test.1)
}

/// Whether the walk can take a step at two nodes that are not glue.
pub fn in_step(b0: &Node, a0: &Node) -> bool {
    let operand = |node: &Node, slot| Some(node.instruction?.operand(slot)?.value);
    let same = |slot| operand(b0, slot) == operand(a0, slot);
    match (b0.kind, a0.kind) {
        (Kind::Work, Kind::Work) => is_copy(b0, a0),
        (Kind::RunsOff, Kind::End | Kind::RunsOff) => true,
        (Kind::Lost, _) | (_, Kind::Lost) => has_same_words(b0, a0),
        (b0_kind, a0_kind) if b0_kind != a0_kind => false,
        (Kind::Branch, _) => is_inverted(b0, a0).is_some(),
        (Kind::Call, _) => same(Slot::Dst),
        (Kind::TableJump, _) => true,
        (Kind::End, _) => b0.instruction.map(|it| it.op()) == a0.instruction.map(|it| it.op()),
        (
            Kind::ComputedCall
            | Kind::OpenCall
            | Kind::Return
            | Kind::TailCall
            | Kind::ComputedJump,
            _,
        ) => same(Slot::Dst) && same(Slot::Src0),
        _ => false,
    }
}
