//! LDS loads, stores and exchanges, with one address or two.

use super::width::Width;
use super::{Done, Step};
use crate::domain::{Domain, LANES, Scalar};
use crate::each_lane;
use crate::isa::{Modifier, Sgpr, Slot};
use crate::model::{Alternative, Fact, Stepping};
use crate::word::{Word, low_bits};
use crate::world::{Condition, Route, Space, Transfer};

pub(super) const LDS_BYTES: u32 = 320 << 10;

/// An address outside any allocation, even with an access's width added.
const OUT_OF_RANGE: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load,
    Store,
    Exchange,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Addressing {
    Single,
    Addtid,
    /// Two offsets, in units of this many elements.
    Two(u32),
}

/// What a name such as `ds_load_2addr_b32` says.
#[derive(Clone, Copy)]
pub(super) struct Form {
    kind: Kind,
    addressing: Addressing,
    width: Width,
}

impl Form {
    pub fn named(name: &str) -> Option<Form> {
        let (operation, rest) = name.strip_prefix("ds_")?.split_once('_')?;
        let kind = match operation {
            "load" => Kind::Load,
            "store" => Kind::Store,
            "storexchg" => Kind::Exchange,
            _ => return None,
        };
        let forms = [
            ("2addr_stride64_", Addressing::Two(64)),
            ("2addr_", Addressing::Two(1)),
            ("addtid_", Addressing::Addtid),
        ];
        let form = forms
            .iter()
            .find_map(|&(prefix, addressing)| Some((addressing, rest.strip_prefix(prefix)?)));
        let (addressing, rest) = form.unwrap_or((Addressing::Single, rest));
        Some(Form { kind, addressing, width: Width::named(rest.trim_start_matches("rtn_"))? })
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        access(step, self)
    }
}

fn access<D: Domain>(step: &mut Step<'_, D>, Form { kind, addressing, width }: Form) -> Done {
    let base = match addressing {
        Addressing::Addtid => addtid_address(step),
        _ => step.source(Slot::Addr)?,
    };
    let offsets = match addressing {
        Addressing::Two(stride) => [Modifier::Offset0, Modifier::Offset1]
            .map(|offset| step.modifier(offset) * stride * u32::from(width.bytes))
            .to_vec(),
        _ => vec![step.modifier(Modifier::Offset) & 0xffff],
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
        let data = if kind == Kind::Load { Vec::new() } else { step.stored(slot, width)? };
        accesses.push(Access { kind, width, limit, address, data });
    }

    let exec = step.exec();
    let loaded = match &accesses[..] {
        [first, second] if kind != Kind::Load => {
            colliding(step, first, second, offsets[0] == offsets[1])
        }
        _ => accesses.iter().flat_map(|access| access.run(step, exec)).collect(),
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
    same: bool,
) -> Vec<D::Vector> {
    let (exec, domain) = (step.exec(), step.domain);
    match step.reading(Fact::Ds2Collisions) {
        Some(Alternative::LaneByLane) => {
            let mut loaded = [first.load(step, exec), second.load(step, exec)].concat();
            for lane in 0..LANES {
                let lanes = exec & 1 << lane;
                let own = [first.run(step, lanes), second.run(step, lanes)].concat();
                loaded
                    .iter_mut()
                    .zip(&own)
                    .for_each(|(all, own)| domain.write_lanes(all, lanes, own));
            }
            return loaded;
        }
        Some(Alternative::AnyOrder) => {
            let (mine, bytes) = (first.address, u32::from(first.width.bytes));
            for lane in 0..LANES as u32 {
                let other = domain.read_lane(&second.address, lane.into());
                let near = |mine: Scalar<D>| (mine - other + (bytes - 1)).lt(2 * bytes - 1);
                let apart = each_lane!(domain, |mine| (!(near(mine) & exec.bit(lane))).word());
                step.require_of_lanes(Condition::Defined("its two accesses may collide"), apart);
            }
        }
        Some(Alternative::SecondSeesFirst) => {}
        reading if same => {
            let old = first.run(step, exec);
            if reading.is_none() {
                second.store(step, exec);
            }
            return [&old[..], &old[..]].concat();
        }
        _ => {}
    }
    [first.run(step, exec), second.run(step, exec)].concat()
}

/// One address of an instruction.
struct Access<D: Domain> {
    kind: Kind,
    width: Width,
    limit: u32,
    address: D::Vector,
    data: Vec<D::Vector>,
}

impl<D: Domain> Access<D> {
    fn transfer(&self, domain: D, lanes: Scalar<D>) -> Transfer<D> {
        let route = if self.kind == Kind::Exchange { Route::Atomic } else { Route::Vector };
        let address = [self.address, domain.splat(0.into())];
        Transfer { space: Space::Lds, route, address, bytes: self.width.bytes, lanes }
    }

    /// A dword that touches the outside of the allocation reads as 0.
    fn load(&self, step: &mut Step<'_, D>, lanes: Scalar<D>) -> Vec<D::Vector> {
        if self.kind == Kind::Store {
            return Vec::new();
        }
        let (address, last) = (self.address, self.limit - u32::from(self.width.bytes.min(4)));
        let dwords = step.load(&self.transfer(step.domain, lanes), self.width);
        let inside = |(dword, index): (D::Vector, u32)| {
            each_lane!(step.domain, |address, dword| (address + 4 * index)
                .le(last)
                .select(dword, Word::from(0)))
        };
        dwords.into_iter().zip(0..).map(inside).collect()
    }

    fn store(&self, step: &mut Step<'_, D>, lanes: Scalar<D>) {
        if self.kind != Kind::Load {
            step.world.store(&self.transfer(step.domain, lanes), &self.data, Some(self.limit));
        }
    }

    fn run(&self, step: &mut Step<'_, D>, lanes: Scalar<D>) -> Vec<D::Vector> {
        let loaded = self.load(step, lanes);
        self.store(step, lanes);
        loaded
    }
}
