//! Branches, the program counter, and hardware registers.

use super::{Done, Handler, Next, Step, Stop};
use crate::domain::Domain;
use crate::hwreg::{self, Field, MODE, SCHED_MODE};
use crate::isa::{Banks, Flag, Flow, Modifier, Op, Register, Slot};
use crate::model::Fact;
use crate::word::{Bit, Wide};
use crate::world::{Action, Condition, Event, Input};

/// Hardware registers that nothing in a fragment changes: the allocations, the scratch base and
/// the cluster ids.
const CONSTANT_REGISTERS: [u32; 5] = [5, 6, 20, 21, 28];

/// Added to the free code address, so that the witness of all zeros does not put code at address 0.
pub const CODE_ORIGIN: u32 = 0x4000_0000;

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        S_BRANCH => |step| step.branch(true.into()),
        S_ENDPGM => |step| {
            step.next = Next::End;
            Ok(())
        },
        S_GET_PC_I64 => |step| step.link(),
        S_CALL_I64 => |step| step.link().and_then(|()| step.branch(true.into())),
        S_SET_PC_I64 => |step| step.scalar_pair(Slot::Src0).map(|target| step.jump(target)),
        S_SWAP_PC_I64 => |step| {
            let target = step.scalar_pair(Slot::Src0)?;
            step.jump(target);
            step.link()
        },
        S_ADD_PC_I64 => |step| {
            let target = step.address(step.following()) + step.scalar_pair(Slot::Src0)?;
            step.jump(target);
            Ok(())
        },

        S_SET_VGPR_MSB => |step| {
            step.wave.set_banks(Banks(step.modifier(Modifier::Simm16) as u8));
            Ok(())
        },
        S_ROUND_MODE => |step| step.set_mode_nibble(hwreg::ROUND_32),
        S_DENORM_MODE => |step| step.set_mode_nibble(hwreg::DENORM_32),
        S_GETREG_B32 => getreg,
        S_SETREG_B32 | S_SETREG_IMM32_B32 => setreg,
        _ if op.row().attributes.test.is_some() => conditional_branch,
        // The hazard rules judge these.
        _ if op.row().has(Flag::Timing) => {
            |step| match step.prepared.instruction.is_only_timing() {
                true => Ok(()),
                false => Err(Stop::Unsupported("an endless sleep")),
            }
        }
        _ => return None,
    })
}

fn conditional_branch<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let test = step.prepared.instruction.branch_test().ok_or(Stop::NoSemantics)?;
    let is_taken = match test.register {
        Register::Sgpr(mask) => step.sgpr(mask).eq(0) ^ !test.if_zero,
        _ => step.wave.scc ^ test.if_zero,
    };
    step.branch(is_taken)
}

fn getreg<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let field = Field::named_by(&step.prepared.instruction);
    let register = match field.id {
        MODE => step.wave.mode(),
        id if id == SCHED_MODE || CONSTANT_REGISTERS.contains(&id) => {
            step.wave.hardware(step.world, id as u8)
        }
        _ => return Err(Stop::Unsupported("this hardware register")),
    };
    step.write_scalar(Slot::Dst, &[field.of(register)])
}

fn setreg<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let instruction = &step.prepared.instruction;
    let (field, source) = (Field::named_by(instruction), step.scalar(Slot::Src0)?);
    match field.id {
        MODE => {
            step.rely_on(Fact::SetregBanks);
            step.wave.set_mode(hwreg::mode_after_setreg(
                instruction,
                &step.model,
                step.wave.mode(),
                source,
            ));
        }
        SCHED_MODE => {
            let old = step.wave.hardware(step.world, SCHED_MODE as u8);
            step.wave
                .set_hardware(SCHED_MODE as u8, old.with_field(field.offset, field.width, source));
        }
        _ => return Err(Stop::Unsupported("this hardware register")),
    }
    Ok(())
}

impl<D: Domain> Step<'_, D> {
    /// Sets the f32 field `first`, and the f16 one after it, from the immediate.
    fn set_mode_nibble(&mut self, first: Field) -> Done {
        self.wave.set_mode(self.wave.mode().with_field(
            first.offset,
            4,
            self.immediate(Modifier::Simm16),
        ));
        Ok(())
    }

    /// The offset of the next instruction.
    fn following(&self) -> i64 {
        self.offset as i64 + 4 * self.prepared.instruction.words().len() as i64
    }

    fn branch(&mut self, condition: Bit<D::Value>) -> Done {
        let (Flow::Jump(distance) | Flow::Branch(distance) | Flow::Call(distance)) =
            self.prepared.instruction.flow()
        else {
            return Err(Stop::NoSemantics);
        };
        if self.world.decide(condition) {
            self.next = Next::Offset(self.following() + distance);
        }
        Ok(())
    }

    /// The address of the code at `offset`.
    fn address(&mut self, offset: i64) -> Wide<D::Value> {
        let [lo, hi] = [0, 1].map(|word| self.world.input(Input::CodeAddress(word)));
        Wide { lo: (lo & !3) + CODE_ORIGIN, hi } + (offset as u64).into()
    }

    fn link(&mut self) -> Done {
        let address = self.address(self.following());
        self.write_scalar(Slot::Dst, &[address.lo, address.hi])
    }

    fn jump(&mut self, target: Wide<D::Value>) {
        const REACH: i64 = 1 << 29;
        let offset =
            (target.lo - self.address(0).lo).known().map(|offset| i64::from(offset as i32));
        if let Some(offset) = offset.filter(|offset| offset.abs() < REACH) {
            let lands = target.eq(self.address(offset));
            self.require(Condition::Defined("a computed jump may leave the code"), lands);
            self.next = Next::Offset(offset);
        } else {
            self.world.event(Event::scalar(Action::Jump, vec![target.lo, target.hi]));
            self.next = Next::Elsewhere;
        }
    }
}
