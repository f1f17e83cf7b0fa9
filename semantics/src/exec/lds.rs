//! LDS loads, stores and exchanges, with one address or two.

use super::{Done, Step};
use crate::domain::{Domain, LANES, Scalar};
use crate::each_lane;
use crate::isa::{Addressing, Memory, MemoryKind, Modifier, Sgpr, Slot};
use crate::model::{Alternative, Fact, Stepping};
use crate::word::{Bit, Word, low_bits};
use crate::world::{Condition, Event, Route, Space, Transfer};

pub(super) const LDS_BYTES: u32 = 320 << 10;

/// An address outside any allocation, even with an access's width added.
const OUT_OF_RANGE: u32 = 1 << 31;

pub(super) fn run<D: Domain>(step: &mut Step<'_, D>, memory: Memory) -> Done {
    let Memory { kind, addressing, width, .. } = memory;
    let base = match addressing {
        Addressing::Addtid => addtid_address(step),
        _ => step.source(Slot::Addr)?,
    };
    let offsets = match addressing {
        Addressing::Two(stride) => [Modifier::Offset0, Modifier::Offset1]
            .map(|offset| step.immediate(offset) * (stride * u32::from(width.bytes)))
            .to_vec(),
        _ => vec![step.immediate(Modifier::Offset)],
    };
    if offsets.len() == 2 && step.bound_by(Fact::Ds2Align) {
        let aligned =
            each_lane!(step.domain, |base| (base & (u32::from(width.bytes) - 1)).eq(0).word());
        step.require_of_lanes(Condition::Legal(Fact::Ds2Align), aligned);
    }
    let reading = step.reading(Fact::LdsAddress);
    let limit = if reading == Some(Alternative::Allocation64K) { 64 << 10 } else { LDS_BYTES };
    let mut accesses = Vec::new();
    for (&offset, slot) in offsets.iter().zip([Slot::Data0, Slot::Data1]) {
        let address = each_lane!(step.domain, |base| match reading {
            Some(Alternative::NoWrap) => base.min(OUT_OF_RANGE) + offset,
            Some(Alternative::Aligned) =>
                (base + offset) & !(u32::from(width.bytes).next_power_of_two() - 1),
            _ => base + offset,
        });
        let data = if kind == MemoryKind::Load { Vec::new() } else { step.stored(slot, width)? };
        accesses.push(Access { memory, limit, address, data });
    }

    let loaded = match &accesses[..] {
        [first, second] if kind != MemoryKind::Load => {
            colliding(step, first, second, offsets[0].eq(offsets[1]))
        }
        _ => accesses.iter().flat_map(|access| access.run(step)).collect(),
    };
    step.write_loaded(&loaded, width)
}

fn addtid_address<D: Domain>(step: &mut Step<'_, D>) -> D::Vector {
    let (m0, lane) = (step.sgpr(Sgpr::M0), step.domain.lane_ids());
    let reading = step.reading(Fact::AddtidM0);
    let address = |stepping: Stepping, lane: Scalar<D>| {
        let used = if stepping == Stepping::A0 { 16 } else { 20 };
        let wrap = match reading {
            Some(Alternative::AddtidWraps20) => 20,
            Some(_) => used,
            None => 32,
        };
        (m0.field(0, used) + (lane << 2)) & low_bits(wrap)
    };
    if step.bound_by(Fact::AddtidM0) {
        let same = each_lane!(step.domain, |lane| address(Stepping::A0, lane)
            .eq(address(Stepping::B0, lane))
            .word());
        step.require_of_lanes(Condition::Legal(Fact::AddtidM0), same);
    }
    let stepping = step.stepping;
    each_lane!(step.domain, |lane| address(stepping, lane))
}

/// The two writes of one instruction, in the order that the model gives them.
fn colliding<D: Domain>(
    step: &mut Step<'_, D>,
    first: &Access<D>,
    second: &Access<D>,
    same: Bit<D::Value>,
) -> Vec<D::Vector> {
    let (exec, domain) = (step.exec(), step.domain);
    match step.reading(Fact::Ds2Collisions) {
        Some(Alternative::LaneByLane) => {
            // No two single exchanges take turns like this, so no witness may tell them apart.
            first.announce(step, true);
            second.announce(step, true);
            let mut loaded = [first.load(step, exec), second.load(step, exec)].concat();
            for lane in 0..LANES {
                let lanes = exec & 1 << lane;
                let own = [first, second].map(|access| access.perform(step, lanes)).concat();
                loaded
                    .iter_mut()
                    .zip(&own)
                    .for_each(|(all, own)| domain.write_lanes(all, lanes, own));
            }
            return loaded;
        }
        Some(Alternative::AnyOrder) => {
            let (mine, bytes) = (first.address, u32::from(first.memory.width.bytes));
            for lane in 0..LANES as u32 {
                let other = domain.read_lane(&second.address, lane.into());
                let near = |mine: Scalar<D>| (mine - other + (bytes - 1)).lt(2 * bytes - 1);
                let apart = each_lane!(domain, |mine| (!(near(mine) & exec.bit(lane))).word());
                step.require_of_lanes(Condition::Defined("its two accesses may collide"), apart);
            }
        }
        Some(Alternative::SecondSeesFirst) => {}
        reading if step.world.decide(same) => {
            let old = first.run(step);
            if reading.is_none() {
                second.announce(step, false);
                second.store(step, exec);
            }
            return [&old[..], &old[..]].concat();
        }
        _ => {}
    }
    [first.run(step), second.run(step)].concat()
}

/// One address of an instruction.
struct Access<D: Domain> {
    memory: Memory,
    limit: u32,
    address: D::Vector,
    data: Vec<D::Vector>,
}

impl<D: Domain> Access<D> {
    fn transfer(&self, domain: D, lanes: Scalar<D>) -> Transfer<D> {
        let route = if self.memory.is_atomic() { Route::Atomic } else { Route::Vector };
        let address = [self.address, domain.splat(0.into())];
        Transfer { space: Space::Lds, route, address, bytes: self.memory.width.bytes, lanes }
    }

    /// A dword that touches the outside of the allocation reads as 0.
    fn load(&self, step: &mut Step<'_, D>, lanes: Scalar<D>) -> Vec<D::Vector> {
        if self.memory.kind == MemoryKind::Store {
            return Vec::new();
        }
        let (address, last) =
            (self.address, self.limit - u32::from(self.memory.width.bytes.min(4)));
        let dwords = step.load(&self.transfer(step.domain, lanes), self.memory.width);
        let inside = |(dword, index): (D::Vector, u32)| {
            each_lane!(step.domain, |address, dword| (address + 4 * index)
                .le(last)
                .select(dword, Word::from(0)))
        };
        dwords.into_iter().zip(0..).map(inside).collect()
    }

    fn store(&self, step: &mut Step<'_, D>, lanes: Scalar<D>) {
        if self.memory.kind != MemoryKind::Load {
            step.world.store(&self.transfer(step.domain, lanes), &self.data, Some(self.limit));
        }
    }

    /// An exchange is an event like any atomic, since other waves see each value that it stores.
    fn announce(&self, step: &mut Step<'_, D>, is_opaque: bool) {
        if self.memory.is_atomic() && !step.world.is_device() {
            let vectors = [&[self.address], &self.data[..]].concat();
            let event = Event::scalar(step.access(self.memory), Vec::new());
            step.vector_event(Event { vectors, is_opaque, ..event });
        }
    }

    fn run(&self, step: &mut Step<'_, D>) -> Vec<D::Vector> {
        self.announce(step, false);
        let exec = step.exec();
        self.perform(step, exec)
    }

    fn perform(&self, step: &mut Step<'_, D>, lanes: Scalar<D>) -> Vec<D::Vector> {
        let loaded = self.load(step, lanes);
        self.store(step, lanes);
        loaded
    }
}
