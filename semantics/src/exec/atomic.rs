//! Atomics. To a proof each is an event; on a device the lanes take turns in order.

use super::operands::WideVector;
use super::vmem::Part;
use super::{Done, Step, Stop, event};
use crate::domain::{Domain, LANES};
use crate::each_lane;
use crate::float::arithmetic::{self, Basic, Extreme};
use crate::float::{Control, F16, F32, Rounding, double};
use crate::isa::{Memory, Segment, Slot, Update};
use crate::word::{Value, Wide, Word};
use crate::world::{Condition, Route, Transfer};

#[derive(Clone, Copy)]
pub(super) struct Form {
    segment: Segment,
    update: Update,
    bytes: u8,
    signed: bool,
}

impl Form {
    pub fn of(Memory { segment, width, .. }: Memory, update: Update) -> Option<Form> {
        use Update::*;
        let is_modelled = !matches!(update, ConditionalSwap | Append | Consume | BarrierArrive);
        is_modelled.then_some(Form { segment, update, bytes: width.bytes, signed: width.signed })
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        if !step.world.is_device() {
            return if step.is_opaque(self.segment)? {
                event::opaque(step)
            } else {
                event::run(step)
            };
        }
        let (domain, dwords) = (step.domain, usize::from(self.bytes / 4));
        let mut data = step.tuple(Slot::Data0)?;
        if step.find(Slot::Data1).is_some() {
            data.extend(step.tuple(Slot::Data1)?);
        }
        let pair = |words: &[D::Vector]| {
            [0, 1].map(|index| {
                if index < dwords.min(words.len()) { words[index] } else { domain.splat(0.into()) }
            })
        };
        let (first, second) = (pair(&data), pair(&data[dwords..]));
        let mut returned = pair(&[]);
        for mut transfer in self.transfers(step)? {
            let (all, low) = (transfer.lanes, transfer.address[0]);
            let aligned = each_lane!(domain, |low| (low & u32::from(self.bytes - 1)).eq(0).word());
            step.require_of_lanes(
                Condition::Defined("an atomic must be aligned to its size"),
                aligned,
            );
            for lane in (0..LANES as u32).filter(|&lane| all.bit(lane).known() != Some(false)) {
                transfer.lanes = all & 1 << lane;
                let old: Vec<_> =
                    (0..dwords).map(|index| step.world.load(&transfer, index as u8)).collect();
                let new = self.updated(step, [pair(&old), first, second]);
                step.world.store(&transfer, &new[..dwords], None);
                returned
                    .iter_mut()
                    .zip(&old)
                    .for_each(|(all, own)| domain.write_lanes(all, transfer.lanes, own));
            }
        }
        step.find(Slot::Dst).map_or(Ok(()), |_| step.write_tuple(&returned[..dwords]))
    }

    fn transfers<D: Domain>(self, step: &mut Step<'_, D>) -> Result<Vec<Transfer<D>>, Stop> {
        let mut parts = step.parts(self.segment, self.bytes)?;
        // A buffer atomic is in range only if its last dword is.
        if let Some(last) = parts.pop_if(|part| part.first > 0) {
            parts[0].transfer.lanes = last.transfer.lanes;
        }
        let atomic =
            |part: Part<D>| Transfer { route: Route::Atomic, bytes: self.bytes, ..part.transfer };
        Ok(parts.into_iter().map(atomic).collect())
    }

    fn updated<D: Domain>(self, step: &Step<'_, D>, operands: [WideVector<D>; 3]) -> WideVector<D> {
        let [old, data, _] = &operands;
        // Only LDS flushes as MODE says (§12.2). f64 has the field of f16, and so here has bf16.
        let control = |format| match self.segment {
            Segment::Lds => Control { saturate: false.into(), ..step.control(format) },
            _ => Control::ieee(),
        };
        let add = |format, [a, b]: [&D::Vector; 2], governs| {
            let control = control(governs).rounding(Rounding::NearestEven);
            step.soft(Basic::Add, format, [a, b, b], control)
        };
        let which = if self.update == Update::MinNum { Extreme::MinNum } else { Extreme::MaxNum };
        match (self.update, self.bytes) {
            (Update::FloatAdd, 4) => [add(F32, [&old[0], &data[0]], F32); 2],
            (Update::PackedAdd(format), _) => {
                let halves = [0, 16].map(|offset| {
                    let sides = [old, data].map(|side| step.extract(&side[0], offset, 16, false));
                    add(format, sides.each_ref(), F16)
                });
                [step.pack_halves(halves); 2]
            }
            (Update::MinNum | Update::MaxNum, 4) => step.map_pairs(&operands, |[old, data, _]| {
                [arithmetic::extreme(F32, which, old.lo, data.lo, control(F32).keep_inputs); 2]
            }),
            (Update::MinNum | Update::MaxNum, _) => step.map_pairs(&operands, |[old, data, _]| {
                let new = double::extreme(which, old, data, control(F16).keep_inputs);
                [new.lo, new.hi]
            }),
            (Update::FloatAdd, _) => {
                step.double_fma(&[*old, step.double_one(), *data], Control::ieee())
            }
            _ => step.map_pairs(&operands, |operands| self.integer(operands)),
        }
    }

    fn integer<V: Value>(self, [old, data, other]: [Wide<V>; 3]) -> [Word<V>; 2] {
        let sign = Wide::from(u64::from(self.signed) << (8 * self.bytes - 1));
        let biased = |value: Wide<V>| value.zip(sign, |word, sign| word ^ sign);
        let below = biased(old).lt(biased(data));
        let new = match self.update {
            Update::Swap => data,
            Update::CompareSwap => Wide::select(old.eq(other), data, old),
            Update::Add => old + data,
            Update::Sub => old - data,
            Update::ReverseSub => data - old,
            Update::ClampedSub => Wide::select(below, 0.into(), old - data),
            Update::ConditionalSub => Wide::select(below, old, old - data),
            Update::Min => Wide::select(below, old, data),
            Update::Max => Wide::select(below, data, old),
            Update::And => old.zip(data, |old, data| old & data),
            Update::Or => old.zip(data, |old, data| old | data),
            Update::Xor => old.zip(data, |old, data| old ^ data),
            Update::MaskOr => {
                old.zip(data, |old, mask| old & !mask).zip(other, |kept, new| kept | new)
            }
            Update::Increment => Wide::select(below, old + 1.into(), 0.into()),
            Update::Decrement => {
                Wide::select(old.eq(0.into()) | data.lt(old), data, old - 1.into())
            }
            _ => unreachable!("`of` and `updated` leave only these"),
        };
        [new.lo, new.hi]
    }
}
