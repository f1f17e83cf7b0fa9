//! Atomics. To a proof each is an event; on a device the lanes take turns in order.

use super::operands::Pair;
use super::vmem::{Part, Segment};
use super::{Done, Step, Stop, event};
use crate::domain::{Domain, LANES};
use crate::each_lane;
use crate::float::arithmetic::{self, Basic, Extreme};
use crate::float::{Control, F16, F32, Format, Rounding, double};
use crate::isa::{Modifier, Slot};
use crate::word::{Value, Wide, Word};
use crate::world::{Condition, Route, Space, Transfer};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Update {
    Swap,
    CompareSwap,
    Add,
    FloatAdd,
    PackedAdd(Format),
    FloatExtreme(Extreme),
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
    segment: Option<Segment>,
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
            "pk_add" => Update::PackedAdd(Format::named(ty)?),
            "min_num" => Update::FloatExtreme(Extreme::MinNum),
            "max_num" => Update::FloatExtreme(Extreme::MaxNum),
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
        match self.segment {
            _ if step.world.is_device() => {}
            Some(segment) if step.is_opaque(segment)? => return event::opaque(step),
            _ => return event::run(step),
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
        // Only LDS flushes as MODE says (§12.2). f64 has the field of f16, and so here has bf16.
        let control = |format| match self.segment {
            None => Control { saturate: false.into(), ..step.control(format) },
            Some(_) => Control::ieee(),
        };
        let add = |format, [a, b]: [&D::Vector; 2], governs| {
            let control = control(governs).rounding(Rounding::NearestEven);
            step.soft(Basic::Add, format, [a, b, b], control)
        };
        match (self.update, self.bytes) {
            (Update::FloatAdd, 4) => [add(F32, [&old[0], &data[0]], F32); 2],
            (Update::PackedAdd(format), _) => {
                let halves = [0, 16].map(|offset| {
                    let sides = [old, data].map(|side| step.extract(&side[0], offset, 16, false));
                    add(format, sides.each_ref(), F16)
                });
                [step.pack_halves(halves); 2]
            }
            (Update::FloatExtreme(which), 4) => step.map_pairs(&operands, |[old, data, _]| {
                [arithmetic::extreme(F32, which, old.lo, data.lo, control(F32).keep_inputs); 2]
            }),
            (Update::FloatExtreme(which), _) => step.map_pairs(&operands, |[old, data, _]| {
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
            Update::FloatAdd | Update::PackedAdd(_) | Update::FloatExtreme(_) => old,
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
