//! Instructions that move words between lanes, or between a lane and an SGPR.

use super::integer::{merge, reverse_bits};
use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, LANES, Scalar};
use crate::each_lane;
use crate::isa::{Modifier, Op, Slot};
use crate::word::{Wide, Word};
use crate::world::Condition;

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        V_READLANE_B32 => |step| {
            let (vector, lane) = (step.all_lanes(Slot::Src0)?, step.scalar(Slot::Src1)? & 31);
            step.write_scalar(Slot::Dst, &[step.domain.read_lane(&vector, lane)])
        },
        V_READFIRSTLANE_B32 => |step| {
            let (all, active, exec) =
                (step.all_lanes(Slot::Src0)?, step.source(Slot::Src0)?, step.exec());
            let first = step.domain.read_lane(&active, exec.trailing_zeros() & 31);
            step.write_scalar(
                Slot::Dst,
                &[exec.eq(0).select(step.domain.read_lane(&all, 0.into()), first)],
            )
        },
        V_WRITELANE_B32 => |step| {
            let (word, lane) = (step.scalar(Slot::Src0)?, step.scalar(Slot::Src1)?);
            step.written_lanes = Some(Word::from(1) << lane);
            step.write_dword(0, &step.domain.splat(word))
        },

        V_PERMLANE16_B32 | V_PERMLANE16_VAR_B32 => |step| step.permute_rows(0),
        V_PERMLANEX16_B32 | V_PERMLANEX16_VAR_B32 => |step| step.permute_rows(16),
        V_PERMLANE16_SWAP_B32 => swap_rows,
        V_PERMLANE_BCAST_B32 => {
            |step| step.permute_groups(|lane, chosen, width| merge(width - 1, chosen, lane))
        }
        V_PERMLANE_UP_B32 => |step| {
            step.permute_groups(|lane, distance, width| {
                (lane & (width - 1)).lt(distance).select(lane, lane - distance)
            })
        },
        V_PERMLANE_DOWN_B32 => |step| {
            step.permute_groups(|lane, distance, width| {
                (!lane & (width - 1)).lt(distance).select(lane, lane + distance)
            })
        },
        V_PERMLANE_XOR_B32 => |step| {
            step.permute_groups(|lane, mask, width| {
                (lane ^ mask).gt(lane | (width - 1)).select(lane, lane ^ mask)
            })
        },

        DS_BPERMUTE_B32 => |step| step.backward_permute(false),
        DS_BPERMUTE_FI_B32 => |step| step.backward_permute(true),
        DS_PERMUTE_B32 => forward_permute,
        DS_SWIZZLE_B32 => swizzle,
        _ => return None,
    })
}

fn swap_rows<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (domain, exec, lane) = (step.domain, step.exec(), step.domain.lane_ids());
    let across = each_lane!(domain, |lane| lane ^ 16);
    let (source, destination) = (step.all_lanes(Slot::Src0)?, step.all_lanes(Slot::Dst)?);
    for (slot, row, other) in [(Slot::Src0, 0xffff, destination), (Slot::Dst, 0xffff_0000, source)]
    {
        let vgpr = step.physical(&step.operand(slot)?, 0)?;
        domain.write_lanes(
            step.wave.vgpr(step.world, vgpr),
            exec & row,
            &domain.permute(&other, &across),
        );
    }
    Ok(())
}

/// The highest lane that names a destination wins it.
fn forward_permute<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (domain, exec) = (step.domain, step.exec());
    let (targets, data) = (step.addressed_lanes()?, step.source(Slot::Data0)?);
    let mut result = domain.splat(0.into());
    for lane in 0..LANES as u32 {
        let [target, word] = [&targets, &data].map(|vector| domain.read_lane(vector, lane.into()));
        domain.write_lanes(&mut result, exec.bit(lane).word() << target, &domain.splat(word));
    }
    step.write_dword(0, &result)
}

fn swizzle<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (pattern, lane) = (step.immediate(Modifier::Offset), step.domain.lane_ids());
    let [mask, middle, top] = [0, 5, 10].map(|offset| pattern.field(offset, 5));
    let sources = each_lane!(step.domain, |lane| {
        let fft = (reverse_bits(lane) >> 27 >> mask.count_ones()) | (lane & mask);
        let rotated = merge(mask, lane, lane + top.bit(0).select(middle.negated(), middle)) & 31;
        let quad = (lane & 28) | ((pattern >> ((lane & 3) << 1)) & 3);
        let special = pattern.bit(14).select(pattern.bit(13).select(fft, rotated), quad);
        pattern.bit(15).select(special, ((lane & mask) | middle) ^ top)
    });
    step.write_gathered(Slot::Addr, &sources, false, true)
}

impl<D: Domain> Step<'_, D> {
    fn all_lanes(&mut self, slot: Slot) -> Result<D::Vector, Stop> {
        self.dword(&self.operand(slot)?, 0)
    }

    fn write_gathered(
        &mut self,
        slot: Slot,
        sources: &D::Vector,
        fetch_inactive: bool,
        zero: bool,
    ) -> Done {
        let vector = self.all_lanes(slot)?;
        let fetched = self.gather(&vector, sources, fetch_inactive, zero);
        self.write_dword(0, &fetched)
    }

    /// Each lane reads a chosen place of its own row of 16, or with `across` of the other.
    fn permute_rows(&mut self, across: u32) -> Done {
        let (domain, lane) = (self.domain, self.domain.lane_ids());
        let places = match self.find(Slot::Src2) {
            Some(_) => {
                let table = Wide { lo: self.scalar(Slot::Src1)?, hi: self.scalar(Slot::Src2)? };
                each_lane!(domain, |lane| lane.bit(3).select(table.hi, table.lo) >> (lane << 2))
            }
            None => self.source(Slot::Src1)?,
        };
        let sources = each_lane!(domain, |lane, places| ((lane & 16) ^ across) | (places & 15));
        let flags = self.modifier(Modifier::OpSel);
        self.write_gathered(Slot::Src0, &sources, flags & 1 != 0, flags & 2 != 0)
    }

    /// `source` gives the lane to read from the lane's number, source 1 and the width of a group.
    fn permute_groups(&mut self, source: fn(Scalar<D>, Scalar<D>, Scalar<D>) -> Scalar<D>) -> Done {
        let (amount, width, lane) =
            (self.scalar(Slot::Src1)?, self.scalar(Slot::Src2)?, self.domain.lane_ids());
        let divides = width.count_ones().eq(1) & width.le(32);
        self.require(Condition::Defined("its lane groups do not divide the wave"), divides);
        let sources = each_lane!(self.domain, |lane| source(lane, amount, width));
        self.write_gathered(Slot::Src0, &sources, true, true)
    }

    fn addressed_lanes(&mut self) -> Result<D::Vector, Stop> {
        let (address, offset) = (self.source(Slot::Addr)?, self.immediate(Modifier::Offset));
        Ok(each_lane!(self.domain, |address| (address + offset).field(2, 5)))
    }

    fn backward_permute(&mut self, fetch_inactive: bool) -> Done {
        let sources = self.addressed_lanes()?;
        self.write_gathered(Slot::Data0, &sources, fetch_inactive, true)
    }
}
