//! Atomics. To a proof each is an event; on a device the lanes take turns in order.

use super::operands::Pair;
use super::vmem::{Part, Segment};
use super::{Done, Step, Stop, event};
use crate::domain::{Domain, LANES};
use crate::each_lane;
use crate::float::arithmetic::Basic;
use crate::float::{Control, F32, Rounding};
use crate::isa::{Modifier, Slot};
use crate::word::{Value, Wide, Word};
use crate::world::{Condition, Route, Space, Transfer};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Update {
    Swap,
    CompareSwap,
    Add,
    FloatAdd,
    Sub,
    ReverseSub,
    ClampedSub,
    ConditionalSub,
    Min,
    Max,
    And,
    Or,
    Xor,
    MaskOr,
    Increment,
    Decrement,
}

/// What a name such as `ds_add_rtn_u32` says.
#[derive(Clone, Copy)]
pub(super) struct Form {
    /// `None` for LDS.
    pub segment: Option<Segment>,
    update: Update,
    bytes: u8,
    signed: bool,
}

impl Form {
    pub fn named(name: &str) -> Option<Form> {
        let segments = [
            ("ds_", None),
            ("global_atomic_", Some(Segment::Global)),
            ("flat_atomic_", Some(Segment::Flat)),
            ("buffer_atomic_", Some(Segment::Buffer)),
        ];
        let (rest, segment) = segments
            .iter()
            .find_map(|&(prefix, segment)| Some((name.strip_prefix(prefix)?, segment)))?;
        let (operation, ty) = rest.rsplit_once('_')?;
        let update = match operation.trim_end_matches("_rtn") {
            "add" if ty.starts_with('f') => Update::FloatAdd,
            "add" => Update::Add,
            "swap" => Update::Swap,
            "cmpswap" | "cmpstore" => Update::CompareSwap,
            "sub" => Update::Sub,
            "rsub" => Update::ReverseSub,
            "sub_clamp" => Update::ClampedSub,
            "cond_sub" => Update::ConditionalSub,
            "min" => Update::Min,
            "max" => Update::Max,
            "and" => Update::And,
            "or" => Update::Or,
            "xor" => Update::Xor,
            "mskor" => Update::MaskOr,
            "inc" => Update::Increment,
            "dec" => Update::Decrement,
            _ => return None,
        };
        Some(Form {
            segment,
            update,
            bytes: if ty.ends_with("64") { 8 } else { 4 },
            signed: ty.starts_with('i'),
        })
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        if !step.world.is_device() && self.segment != Some(Segment::Flat) {
            return event::run(step);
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
        let mut parts = match self.segment {
            Some(segment) => step.parts(segment, self.bytes)?,
            None => {
                let (base, offset) = (step.source(Slot::Addr)?, step.modifier(Modifier::Offset));
                let address =
                    [each_lane!(step.domain, |base| base + offset), step.domain.splat(0.into())];
                vec![Part { transfer: step.transfer(Space::Lds, address, self.bytes), first: 0 }]
            }
        };
        // A buffer atomic is in range only if its last dword is.
        if let Some(last) = parts.pop_if(|part| part.first > 0) {
            parts[0].transfer.lanes = last.transfer.lanes;
        }
        let atomic =
            |part: Part<D>| Transfer { route: Route::Atomic, bytes: self.bytes, ..part.transfer };
        Ok(parts.into_iter().map(atomic).collect())
    }

    fn updated<D: Domain>(self, step: &Step<'_, D>, operands: [Pair<D>; 3]) -> Pair<D> {
        let [old, data, _] = &operands;
        match (self.update, self.bytes) {
            (Update::FloatAdd, 4) => {
                // Only LDS flushes as MODE says (§12.2).
                let control =
                    if self.segment.is_none() { step.control(F32) } else { Control::ieee() };
                [step.soft(
                    Basic::Add,
                    F32,
                    [&old[0], &data[0], &data[0]],
                    control.rounding(Rounding::NearestEven),
                ); 2]
            }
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
            Update::Add | Update::FloatAdd => old + data,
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
        };
        [new.lo, new.hi]
    }
}
