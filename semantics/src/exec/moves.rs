//! Swaps, and moves between registers that M0 picks.

use super::{Done, Handler, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::isa::{Op, Sgpr, Slot, Value, Vgpr};
use crate::wave::VGPRS;

/// Which bits of M0 are added to a register's number: their offset and their width.
type Index = (u32, u32);

const WHOLE: Index = (0, 32);
const LOW: Index = (0, 10);
const HIGH: Index = (16, 10);

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        V_SWAP_B32 => |step| step.swap(32),
        V_SWAP_B16 => |step| step.swap(16),
        V_SWAPREL_B32 => |step| {
            let vgprs = [step.indexed_vgpr(Slot::Src0, LOW)?, step.indexed_vgpr(Slot::Dst, HIGH)?];
            let ([a, b], exec) = (vgprs.map(|vgpr| *step.wave.vgpr(step.world, vgpr)), step.exec());
            for (vgpr, new) in vgprs.into_iter().zip([b, a]) {
                step.domain.write_lanes(step.wave.vgpr(step.world, vgpr), exec, &new);
            }
            Ok(())
        },
        V_MOVRELS_B32 => |step| step.move_vgpr(Some(WHOLE), None),
        V_MOVRELD_B32 => |step| step.move_vgpr(None, Some(WHOLE)),
        V_MOVRELSD_B32 => |step| step.move_vgpr(Some(WHOLE), Some(WHOLE)),
        V_MOVRELSD_2_B32 => |step| step.move_vgpr(Some(LOW), Some(HIGH)),
        S_MOVRELS_B32 | S_MOVRELS_B64 => |step| {
            let first = step.indexed_sgpr(Slot::Src0, WHOLE)?;
            let words: Vec<_> = first.map(|code| step.sgpr(Sgpr(code))).collect();
            step.write_scalar(Slot::Dst, &words)
        },
        S_MOVRELD_B32 | S_MOVRELD_B64 => |step| {
            let codes = step.indexed_sgpr(Slot::Dst, WHOLE)?;
            let source = step.scalar_pair(Slot::Src0)?;
            codes
                .zip([source.lo, source.hi])
                .for_each(|(code, word)| step.wave.set_sgpr(Sgpr(code), word));
            Ok(())
        },
        S_MOVRELSD_2_B32 => |step| {
            let source = step.indexed_sgpr(Slot::Src0, LOW)?.start;
            let (word, target) = (step.sgpr(Sgpr(source)), step.indexed_sgpr(Slot::Dst, HIGH)?);
            step.wave.set_sgpr(Sgpr(target.start), word);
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

    fn index(&mut self, (offset, width): Index) -> Result<u64, Stop> {
        let m0 = self.sgpr(Sgpr::M0).field(offset, width).known();
        m0.map(u64::from).ok_or(Stop::Unsupported("an M0 that depends on the entry state"))
    }

    fn indexed_vgpr(&mut self, slot: Slot, index: Index) -> Result<Vgpr, Stop> {
        let number = u64::from(self.physical(&self.operand(slot)?, 0)?.0) + self.index(index)?;
        (number < VGPRS as u64)
            .then_some(Vgpr(number as u16))
            .ok_or(Stop::Undefined("M0 points past v1023"))
    }

    fn indexed_sgpr(&mut self, slot: Slot, index: Index) -> Result<std::ops::Range<u8>, Stop> {
        let operand = self.operand(slot)?;
        let Value::Scalar(base) = operand.value else {
            return Err(Stop::Unsupported("this kind of source"));
        };
        let (first, dwords) = (u64::from(base.0) + self.index(index)?, u64::from(operand.dwords));
        if first + dwords > Sgpr::VCC_LO.0.into() || first % dwords != 0 {
            return Err(Stop::Undefined("M0 points past s105, or at an odd pair"));
        }
        Ok(first as u8..(first + dwords) as u8)
    }

    fn move_vgpr(&mut self, source: Option<Index>, destination: Option<Index>) -> Done {
        let operand = self.operand(Slot::Src0)?;
        if operand.abs || operand.neg {
            return Err(Stop::Unsupported("an input modifier"));
        }
        let new = match source {
            Some(index) => {
                let vgpr = self.indexed_vgpr(Slot::Src0, index)?;
                *self.wave.vgpr(self.world, vgpr)
            }
            None => self.source(Slot::Src0)?,
        };
        let Some(index) = destination else { return self.write_dword(0, &new) };
        let (vgpr, lanes) = (self.indexed_vgpr(Slot::Dst, index)?, self.writing());
        self.domain.write_lanes(self.wave.vgpr(self.world, vgpr), lanes, &new);
        Ok(())
    }
}
