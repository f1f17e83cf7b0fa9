//! When a B0 node and an A0 node are the same step.

use super::graph::{Kind, Node};
use super::opcodes::{self, Part};
use rjcheck_semantics::hwreg::{self, Field};
use rjcheck_semantics::isa::{Instruction, Slot};

/// Whether two nodes do the same thing to the same registers, on the same stepping.
pub(super) fn is_copy(b: &Node, a: &Node) -> bool {
    let (Some(old), Some(new)) = (&b.instruction, &a.instruction) else { return false };
    if old.opcode() != new.opcode() || b.kind != a.kind {
        return false;
    }
    let same_words = match opcodes::part(old) {
        // The offset is the low 24 bits of the second word, and is checked later.
        Part::RelativePrefetch => {
            old.words()[0] == new.words()[0] && (old.words()[1] ^ new.words()[1]) >> 24 == 0
        }
        _ => old.words() == new.words() || old.canonical() == new.canonical(),
    };
    same_words && (b.banks == a.banks || ignores_banks(old) && b.accesses().eq(a.accesses()))
}

/// Whether the banks matter to an instruction only through the registers that it names.
fn ignores_banks(instruction: &Instruction) -> bool {
    let field = || Field::named_by(instruction);
    match opcodes::part(instruction) {
        Part::GetReg => field().id != hwreg::MODE || field().mask() & hwreg::BANK_BITS == 0,
        Part::SetReg => instruction.mnemonic() != "s_setreg_b32",
        _ => true,
    }
}

/// For two conditional branches, whether they test one condition in opposite senses.
pub(super) fn inverted(b: &Node, a: &Node) -> Option<bool> {
    let tested = |node: &Node| {
        let rest = node.mnemonic().trim_start_matches("s_cbranch_");
        rest.trim_end_matches(['0', '1', 'n', 'z'])
    };
    (tested(b) == tested(a)).then(|| b.mnemonic() != a.mnemonic())
}

/// Whether the walk can take a step at two nodes that are not glue.
pub(super) fn in_step(b: &Node, a: &Node) -> bool {
    let operand = |node: &Node, slot| Some(node.instruction?.operand(slot)?.value);
    let same = |slot| operand(b, slot) == operand(a, slot);
    let defined = |node: &Node| node.instruction.is_some_and(|op| !op.has_undefined_bits());
    match (b.kind, a.kind) {
        (Kind::Work, Kind::Work) => is_copy(b, a),
        (Kind::RunsOff, new) => new == Kind::End,
        (Kind::Lost, _) | (_, Kind::Lost) => b.instruction == a.instruction,
        _ if b.kind != a.kind || !defined(a) && !is_copy(b, a) => false,
        (Kind::Branch, _) => inverted(b, a).is_some(),
        (Kind::Call, _) => same(Slot::Dst),
        (Kind::End, _) => b.mnemonic() == a.mnemonic(),
        (Kind::ExternalCall | Kind::Exit, _) if b.banks != a.banks => false,
        _ => same(Slot::Dst) && same(Slot::Src0),
    }
}
