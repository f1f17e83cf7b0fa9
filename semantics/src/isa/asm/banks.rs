//! Bank switching, for text that names physical VGPRs.

use super::error::{Result, Span, ensure, error};
use crate::isa::immediate::hwreg;
use crate::isa::instruction::Instruction;
use crate::isa::modifier::Modifier;
use crate::isa::op::Op;
use crate::isa::operand::Slot;
use crate::isa::register::{Banks, Role};

/// What a VGPR's number means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// The field's value, v0 to v255.
    Encoded,
    /// The register itself, v0 to v1023.
    Physical,
}

/// The banks that some of the roles must have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    banks: Banks,
    /// All ones for each role that matters.
    roles: Banks,
}

impl Needs {
    /// Every role in bank 0, as at labels, branches and the end.
    pub const HOME: Needs = Needs { banks: Banks(0), roles: Banks(0xff) };

    pub fn add(
        &mut self,
        naming: Naming,
        role: Option<Role>,
        vgpr: u16,
        span: &Span,
    ) -> Result<()> {
        let bank = (vgpr >> 8) as u8;
        if naming == Naming::Encoded && bank != 0 {
            let message =
                format!("write v{} and select bank {bank} with `s_set_vgpr_msb`", vgpr % 256);
            return Err(error(span, format!("an operand names v0 to v255: {message}")));
        }
        let Some(role) = role else {
            return ensure(bank == 0, span, "a scale must be in v0 to v255");
        };
        let agrees = self.roles.of(role) == 0 || self.banks.of(role) == bank;
        *self = Needs { banks: self.banks.with(role, bank), roles: self.roles.with(role, 3) };
        ensure(agrees, span, "this operand must share a bank with an earlier one")
    }

    /// What an instruction needs if control may leave it: its own banks, and 0 for the rest.
    pub fn or_home(self) -> Needs {
        Needs { roles: Needs::HOME.roles, ..self }
    }
}

/// Follows the banks through straight-line code.
#[derive(Default)]
pub struct Switcher {
    current: Banks,
    /// An `s_setreg` on MODE may or may not have loaded other banks.
    in_doubt: bool,
    after_setreg: bool,
}

fn control_word(op: Op, immediate: u32) -> u32 {
    op.opcode().forms()[0].blank[0] | immediate
}

impl Switcher {
    /// Appends what it takes to meet `needs`.
    pub fn switch(&mut self, needs: Needs, words: &mut Vec<u32>) {
        let wanted = Banks(self.current.0 & !needs.roles.0 | needs.banks.0);
        if needs.roles.0 == 0 || wanted == self.current && !self.in_doubt {
            return;
        }
        if self.after_setreg {
            words.push(control_word(Op::S_NOP, 0));
        }
        // A memory access that is replayed must still see its own banks.
        words.push(control_word(Op::S_WAIT_XCNT, 0));
        let previous = u32::from(self.current.0) << 8;
        words.push(control_word(Op::S_SET_VGPR_MSB, previous | u32::from(wanted.0)));
        *self = Switcher { current: wanted, ..Switcher::default() };
    }

    /// Notes what the text's own instruction does to the banks.
    pub fn step(&mut self, instruction: &Instruction) {
        let target = instruction.hardware_register();
        self.after_setreg = target.is_some() && instruction.operand(Slot::Dst).is_none();
        if self.after_setreg && target == Some(hwreg::MODE) {
            // A value from an SGPR is taken to be a saved field, with no bank bits of its own.
            let value = instruction.operand(Slot::Src0).and_then(|source| source.constant());
            self.in_doubt |= Banks::from_mode(value.unwrap_or(0) as u32) != self.current;
        } else if instruction.op() == Op::S_SET_VGPR_MSB {
            let current = Banks(instruction.modifier(Modifier::Simm16) as u8);
            *self = Switcher { current, ..Switcher::default() };
        }
    }
}
