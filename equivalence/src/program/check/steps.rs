//! When a B0 node and an A0 node are the same step.

use rjcheck_semantics::hwreg::{self, Field};
use rjcheck_semantics::isa::{Instruction, Op, Slot};

use crate::program::flow::{Kind, Node};

/// Whether two nodes have the same words, but for those that hardware ignores.
pub fn has_same_words(b: &Node, a: &Node) -> bool {
    let (Some(old), Some(new)) = (&b.instruction, &a.instruction) else { return false };
    old.opcode() == new.opcode()
        && (old.words() == new.words() || old.canonical() == new.canonical())
}

/// Whether two nodes do the same thing to the same registers, on the same stepping.
pub fn is_copy(b: &Node, a: &Node) -> bool {
    let ignores_banks = || {
        let is_bounded = |it: &Instruction| !sees_banks(it) && !it.indexes_registers();
        b.banks.and(a.banks).is_some()
            && b.instruction.as_ref().is_some_and(is_bounded)
            && b.accesses().eq(a.accesses())
    };
    b.kind == a.kind && has_same_words(b, a) && (b.banks == a.banks || ignores_banks())
}

/// Whether the banks matter to an instruction other than through the registers that it names.
pub fn sees_banks(instruction: &Instruction) -> bool {
    let field = || Field::named_by(instruction);
    match instruction.op() {
        Op::S_GETREG_B32 => field().id == hwreg::MODE && field().mask() & hwreg::BANK_BITS != 0,
        op => op == Op::S_SETREG_B32,
    }
}

/// For two conditional branches, whether they test one register in opposite senses.
pub fn is_inverted(b: &Node, a: &Node) -> Option<bool> {
    let (old, new) = (b.shows(0)?, a.shows(0)?);
    (old.0 == new.0).then_some(old.1 != new.1)
}

/// Whether the walk can take a step at two nodes that are not glue.
pub fn in_step(b: &Node, a: &Node) -> bool {
    let operand = |node: &Node, slot| Some(node.instruction?.operand(slot)?.value);
    let same = |slot| operand(b, slot) == operand(a, slot);
    match (b.kind, a.kind) {
        (Kind::Work, Kind::Work) => is_copy(b, a),
        (Kind::RunsOff, Kind::End | Kind::RunsOff) => true,
        (Kind::Lost, _) | (_, Kind::Lost) => has_same_words(b, a),
        (old, new) if old != new => false,
        (Kind::Branch, _) => is_inverted(b, a).is_some(),
        (Kind::Call, _) => same(Slot::Dst),
        (Kind::TableJump, _) => true,
        (Kind::End, _) => b.instruction.map(|it| it.op()) == a.instruction.map(|it| it.op()),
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
