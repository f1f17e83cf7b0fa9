//! Branches, the program counter, and hardware registers.

use super::{Done, Handler, Next, Step, Stop};
use crate::domain::Domain;
use crate::hwreg::{self, Field, MODE, SCHED_MODE};
use crate::isa::{Banks, Flow, Modifier, Sgpr, Slot};
use crate::model::Fact;
use crate::word::{Bit, Wide};
use crate::world::{Condition, Event, Input};

/// Hardware registers that nothing in a fragment changes: the allocations, the scratch base and
/// the cluster ids.
const CONSTANT_REGISTERS: [u32; 5] = [5, 6, 20, 21, 28];

/// Added to the free code address, so that the witness of all zeros does not put code at address 0.
pub(crate) const CODE_ORIGIN: u32 = 0x4000_0000;

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        // These change only timing. The hazard rules judge them.
        "s_nop" | "s_delay_alu" | "s_clause" | "s_version" | "s_setprio" | "s_sleep_var" => {
            |_| Ok(())
        }
        "s_sleep" => |step| match step.modifier(Modifier::Simm16) & 0x8000 {
            0 => Ok(()),
            _ => Err(Stop::Unsupported("an endless sleep")),
        },
        "v_nop" | "v_pipeflush" | "ds_nop" | "s_setprio_inc_wg" | "global_prefetch_b8"
        | "flat_prefetch_b8" => |_| Ok(()),
        _ if name.starts_with("s_prefetch_") || name == "s_buffer_prefetch_data" => |_| Ok(()),
        _ if name.starts_with("s_wait_") && name != "s_wait_event" => |_| Ok(()),

        "s_branch" => |step| step.branch(true.into()),
        "s_cbranch_scc0" => |step| step.branch(!step.wave.scc),
        "s_cbranch_scc1" => |step| step.branch(step.wave.scc),
        "s_cbranch_vccz" => |step| step.branch_on(Sgpr::VCC_LO, false),
        "s_cbranch_vccnz" => |step| step.branch_on(Sgpr::VCC_LO, true),
        "s_cbranch_execz" => |step| step.branch_on(Sgpr::EXEC_LO, false),
        "s_cbranch_execnz" => |step| step.branch_on(Sgpr::EXEC_LO, true),
        "s_endpgm" => |step| {
            step.next = Next::End;
            Ok(())
        },
        "s_get_pc_i64" => |step| step.link(),
        "s_call_i64" => |step| step.link().and_then(|()| step.branch(true.into())),
        "s_set_pc_i64" => |step| step.scalar_pair(Slot::Src0).map(|target| step.jump(target)),
        "s_swap_pc_i64" => |step| {
            let target = step.scalar_pair(Slot::Src0)?;
            step.jump(target);
            step.link()
        },
        "s_add_pc_i64" => |step| {
            let target = step.address(step.following()) + step.scalar_pair(Slot::Src0)?;
            step.jump(target);
            Ok(())
        },

        "s_set_vgpr_msb" => |step| {
            step.wave.set_banks(Banks(step.modifier(Modifier::Simm16) as u8));
            Ok(())
        },
        "s_round_mode" => |step| step.set_mode_nibble(hwreg::ROUND_32),
        "s_denorm_mode" => |step| step.set_mode_nibble(hwreg::DENORM_32),
        "s_getreg_b32" => getreg,
        "s_setreg_b32" | "s_setreg_imm32_b32" => setreg,
        _ => return None,
    })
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
            self.modifier(Modifier::Simm16),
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

    fn branch_on(&mut self, mask: Sgpr, any_lane: bool) -> Done {
        let condition = self.sgpr(mask).eq(0) ^ any_lane;
        self.branch(condition)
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
            self.world.event(Event::scalar("jump".into(), vec![target.lo, target.hi]));
            self.next = Next::Elsewhere;
        }
    }
}
