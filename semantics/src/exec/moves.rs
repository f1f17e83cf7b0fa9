//! Swaps, and moves between registers that M0 picks.

use super::{Done, Handler, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::isa::{Sgpr, Slot, Value, Vgpr};
use crate::wave::VGPRS;

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        "v_swap_b32" => |step| step.swap(32),
        "v_swap_b16" => |step| step.swap(16),
        "v_movrels_b32" => |step| step.move_vgpr(true, false),
        "v_movreld_b32" => |step| step.move_vgpr(false, true),
        "v_movrelsd_b32" => |step| step.move_vgpr(true, true),
        "s_movrels_b32" | "s_movrels_b64" => |step| {
            let first = step.indexed_sgpr(Slot::Src0)?;
            let words: Vec<_> = first.map(|code| step.sgpr(Sgpr(code))).collect();
            step.write_scalar(Slot::Dst, &words)
        },
        "s_movreld_b32" | "s_movreld_b64" => |step| {
            let (codes, source) = (step.indexed_sgpr(Slot::Dst)?, step.scalar_pair(Slot::Src0)?);
            codes
                .zip([source.lo, source.hi])
                .for_each(|(code, word)| step.wave.set_sgpr(Sgpr(code), word));
            Ok(())
        },
        _ => return None,
    })
}

impl<D: Domain> Step<'_, D> {
    fn swap(&mut self, width: u32) -> Done {
        let (domain, exec) = (self.domain, self.exec());
        for (slot, new) in
            [(Slot::Dst, self.source(Slot::Src0)?), (Slot::Src0, self.source(Slot::Dst)?)]
        {
            let operand = self.operand(slot)?;
            let (old, offset) = (self.active_dword(&operand, 0)?, 16 * u32::from(operand.high));
            let (vgpr, new) = (
                self.physical(&operand, 0)?,
                each_lane!(domain, |old, new| old.with_field(offset, width, new)),
            );
            domain.write_lanes(self.wave.vgpr(self.world, vgpr), exec, &new);
        }
        Ok(())
    }

    fn index(&mut self) -> Result<u64, Stop> {
        let m0 = self.sgpr(Sgpr::M0).known();
        m0.map(u64::from).ok_or(Stop::Unsupported("an M0 that depends on the entry state"))
    }

    fn indexed_vgpr(&mut self, slot: Slot) -> Result<Vgpr, Stop> {
        let number = u64::from(self.physical(&self.operand(slot)?, 0)?.0) + self.index()?;
        (number < VGPRS as u64)
            .then_some(Vgpr(number as u16))
            .ok_or(Stop::Undefined("M0 points past v1023"))
    }

    fn indexed_sgpr(&mut self, slot: Slot) -> Result<std::ops::Range<u8>, Stop> {
        let operand = self.operand(slot)?;
        let Value::Scalar(base) = operand.value else {
            return Err(Stop::Unsupported("this kind of source"));
        };
        let (first, dwords) = (u64::from(base.0) + self.index()?, u64::from(operand.dwords));
        if first + dwords > Sgpr::VCC_LO.0.into() || first % dwords != 0 {
            return Err(Stop::Undefined("M0 points past s105, or at an odd pair"));
        }
        Ok(first as u8..(first + dwords) as u8)
    }

    fn move_vgpr(&mut self, indexes_source: bool, indexes_destination: bool) -> Done {
        let operand = self.operand(Slot::Src0)?;
        if operand.abs || operand.neg {
            return Err(Stop::Unsupported("an input modifier"));
        }
        let new = match indexes_source {
            true => self.indexed_vgpr(Slot::Src0).map(|vgpr| *self.wave.vgpr(self.world, vgpr))?,
            false => self.source(Slot::Src0)?,
        };
        if !indexes_destination {
            return self.write_dword(0, &new);
        }
        let (vgpr, lanes) = (self.indexed_vgpr(Slot::Dst)?, self.writing());
        self.domain.write_lanes(self.wave.vgpr(self.world, vgpr), lanes, &new);
        Ok(())
    }
}
