//! Global, cluster, flat, scratch and scalar memory, and transfers between global memory and LDS.

use super::lds::LDS_BYTES;
use super::operands::WideVector;
use super::{Done, Step, Stop, event};
use crate::domain::{Domain, Scalar};
use crate::each_lane;
use crate::isa::{Memory, MemoryKind, Modifier, Segment, Sgpr, Slot, Width};
use crate::model::Fact;
use crate::word::{Bit, Wide};
use crate::world::{Condition, Event, Input, Route, Space, Transfer};

pub(super) fn run<D: Domain>(step: &mut Step<'_, D>, memory: Memory) -> Done {
    match (memory.kind, memory.segment) {
        (_, Segment::Scalar) => scalar_load(step, memory),
        (_, Segment::ScalarBuffer) => step.scalar_buffer_load(memory),
        (MemoryKind::ToLds | MemoryKind::FromLds, _) if step.world.is_device() => {
            copy(step, memory)
        }
        (MemoryKind::ToLds, _) => async_load(step, memory),
        (MemoryKind::FromLds, _) => event::run(step),
        (_, segment) if step.is_opaque(segment)? => event::opaque(step),
        (MemoryKind::Load, _) => load(step, memory),
        _ => store(step, memory),
    }
}

/// Some lanes of an access, from dword `first` of their data on.
pub(super) struct Part<D: Domain> {
    pub transfer: Transfer<D>,
    pub first: usize,
}

fn load<D: Domain>(step: &mut Step<'_, D>, memory: Memory) -> Done {
    let Memory { segment, width, .. } = memory;
    let parts = step.parts(segment, width.bytes)?;
    step.announce(memory, &parts, &[]);
    if let ([only], false) = (&parts[..], segment == Segment::Buffer) {
        let dwords = step.load(&only.transfer, width);
        return step.write_loaded(&dwords, width);
    }
    let mut dwords = vec![step.domain.splat(0.into()); width.bytes.div_ceil(4).into()];
    for Part { transfer, first } in parts {
        for (all, own) in dwords[first..].iter_mut().zip(step.load(&transfer, width)) {
            step.domain.write_lanes(all, transfer.lanes, &own);
        }
    }
    step.write_loaded(&dwords, width)
}

fn store<D: Domain>(step: &mut Step<'_, D>, memory: Memory) -> Done {
    let Memory { segment, width, .. } = memory;
    let (parts, data) = (step.parts(segment, width.bytes)?, step.stored(Slot::Data0, width)?);
    step.announce(memory, &parts, &data);
    for Part { transfer, first } in parts {
        step.world.store(&transfer, &data[first..][..transfer.bytes.div_ceil(4).into()], None);
    }
    Ok(())
}

/// An asynchronous transfer, done at once.
fn copy<D: Domain>(step: &mut Step<'_, D>, memory: Memory) -> Done {
    let Memory { kind, width, .. } = memory;
    let (global, lds) = (step.global_address(width.bytes)?, step.lds_address(Slot::LdsAddr)?);
    let global = step.transfer(Space::Global, global, width.bytes);
    let lds = step.transfer(Space::Lds, [lds, step.domain.splat(0.into())], width.bytes);
    let (from, to, limit) = match kind {
        MemoryKind::ToLds => {
            step.cluster_mask(memory);
            (global, lds, Some(LDS_BYTES))
        }
        _ => (lds, global, None),
    };
    let data = step.load(&from, width);
    step.world.store(&to, &data, limit);
    Ok(())
}

fn async_load<D: Domain>(step: &mut Step<'_, D>, memory: Memory) -> Done {
    let ([lo, hi], mask) = (step.global_address(memory.width.bytes)?, step.cluster_mask(memory));
    let mut vectors = vec![lo, hi, step.lds_address(Slot::LdsAddr)?];
    if step.find(Slot::Saddr).is_some() {
        // The guide calls a 32-bit offset signed in one place and unsigned in another, so two
        // transfers are the same only if they are under both readings.
        let index = step.source(Slot::Addr)?;
        vectors.push(each_lane!(step.domain, |index| index >> 31));
    } else {
        vectors.push(step.domain.splat(0.into()));
    }
    step.vector_event(Event {
        vectors,
        ..Event::scalar(step.access(memory), mask.into_iter().collect())
    });
    Ok(())
}

fn scalar_load<D: Domain>(step: &mut Step<'_, D>, memory: Memory) -> Done {
    let width = memory.width;
    let scaled = Wide::unsigned(step.scalar_offset()?) * u64::from(step.scale(width.bytes)).into();
    let parts = [step.scalar_pair(Slot::Saddr)?, scaled, step.immediate_offset()];
    let [base, index, offset] = parts.map(|part| width.aligned(part));
    step.announce_scalar(memory, base + index + offset, []);
    let words = step.load_scalars(base + index + offset, width, true.into());
    step.write_scalar(Slot::Dst, &words)
}

impl<D: Domain> Step<'_, D> {
    pub fn transfer(&mut self, space: Space, address: WideVector<D>, bytes: u8) -> Transfer<D> {
        Transfer { space, route: Route::Vector, address, bytes, lanes: self.exec() }
    }

    /// Whether a proof cannot tell where the access goes, on the path being followed. A flat address
    /// may lead into any lane's scratch.
    pub fn is_opaque(&mut self, segment: Segment) -> Result<bool, Stop> {
        match segment {
            _ if self.world.is_device() => Ok(false),
            Segment::Flat => Ok(true),
            Segment::Buffer => self.is_linear().map(|linear| !self.world.decide(linear)),
            _ => Ok(false),
        }
    }

    /// The accesses that the active lanes make.
    pub fn parts(&mut self, segment: Segment, bytes: u8) -> Result<Vec<Part<D>>, Stop> {
        let (space, address) = match segment {
            Segment::Buffer => return self.buffer_parts(bytes),
            Segment::Flat => return self.flat_parts(bytes),
            Segment::Scratch => {
                (Space::Scratch, [self.scratch_address(bytes)?, self.domain.splat(0.into())])
            }
            Segment::Lds => (Space::Lds, [self.lds_address(Slot::Addr)?, D::constant(0)]),
            _ => (Space::Global, self.global_address(bytes)?),
        };
        Ok(vec![Part { transfer: self.transfer(space, address, bytes), first: 0 }])
    }

    /// Makes the event of an access that is more than a plain read or write. It holds all that
    /// another wave could tell from the access: which lanes reach memory, where, and what they store.
    fn announce(&mut self, memory: Memory, parts: &[Part<D>], data: &[D::Vector]) {
        let mask = self.cluster_mask(memory);
        if mask.is_none() && !self.has_cache_policy() || self.world.is_device() {
            return;
        }
        let (mut scalars, mut vectors) = (Vec::from_iter(mask), Vec::new());
        for Part { transfer, first } in parts {
            let stored = data.iter().skip(*first).take(transfer.bytes.div_ceil(4).into());
            let bits = 8 * u32::from(transfer.bytes.min(4));
            let stored = stored.map(|dword| self.extract(dword, 0, bits, false));
            let words = transfer.address.into_iter().chain(stored);
            if memory.segment == Segment::Buffer {
                let inside = self.domain.lane_bits(transfer.lanes);
                scalars.push(transfer.lanes);
                vectors.extend(words.map(|word| {
                    each_lane!(self.domain, |inside, word| Bit(inside.0).select(word, 0))
                }));
            } else {
                vectors.extend(words);
            }
        }
        self.vector_event(Event { vectors, ..Event::scalar(self.access(memory), scalars) });
    }

    /// As [`Step::announce`]. `inside` says which dwords of a buffer load are in range.
    pub fn announce_scalar(
        &mut self,
        memory: Memory,
        address: Wide<D::Value>,
        inside: impl IntoIterator<Item = Bit<D::Value>>,
    ) {
        if self.has_cache_policy() {
            let scalars =
                [address.lo, address.hi].into_iter().chain(inside.into_iter().map(Bit::word));
            self.world.event(Event::scalar(self.access(memory), scalars.collect()));
        }
    }

    /// Loads through the scalar cache. The result means nothing unless it is `wanted`.
    pub fn load_scalars(
        &mut self,
        address: Wide<D::Value>,
        width: Width,
        wanted: Bit<D::Value>,
    ) -> Vec<Scalar<D>> {
        let address = [address.lo, address.hi].map(|word| self.domain.splat(word));
        let transfer = Transfer {
            space: Space::Global,
            route: Route::Scalar,
            address,
            bytes: width.bytes,
            lanes: wanted.word(),
        };
        let dwords = self.load(&transfer, width);
        dwords.iter().map(|dword| self.domain.read_lane(dword, 0.into())).collect()
    }

    /// Sorts the lanes by aperture (§10.2).
    fn flat_parts(&mut self, bytes: u8) -> Result<Vec<Part<D>>, Stop> {
        let (domain, lane, exec) = (self.domain, self.domain.lane_ids(), self.exec());
        let ([lo, hi], zero) = (self.global_address(bytes)?, domain.splat(0.into()));
        let shared = self.world.input(Input::SharedBase) & 0xffff_0000;
        let private = Wide { lo: self.scratch_base(0), hi: self.scratch_base(1) };
        let [lds, scratch, offset, own] = domain.map(
            [&lo, &hi, &lane],
            #[inline(always)]
            |[lo, hi, lane]| {
                let (scratch, within) = ((hi ^ private.hi).lt(1 << 26), Wide { lo, hi } - private);
                [
                    hi.eq(shared).word(),
                    scratch.word(),
                    within.lo,
                    scratch.implies(within.hi.eq(lane << 20)).word(),
                ]
            },
        );
        self.require_of_lanes(
            Condition::Defined("it reaches the scratch of another lane or wave"),
            own,
        );
        let (lds, scratch) = (domain.ballot(&lds), domain.ballot(&scratch));
        let spaces = [
            (Space::Global, [lo, hi], !(lds | scratch)),
            (Space::Lds, [lo, zero], lds),
            (Space::Scratch, [offset, zero], scratch),
        ];
        let part = |(space, address, lanes)| Part {
            transfer: Transfer { space, route: Route::Vector, address, bytes, lanes: exec & lanes },
            first: 0,
        };
        Ok(spaces.map(part).into())
    }

    pub fn scalar_offset(&mut self) -> Result<Scalar<D>, Stop> {
        self.find(Slot::Soffset).map_or(Ok(0.into()), |_| self.scalar(Slot::Soffset))
    }

    fn lds_address(&mut self, slot: Slot) -> Result<D::Vector, Stop> {
        let (lds, offset) = (self.source(slot)?, self.immediate(Modifier::Offset));
        Ok(each_lane!(self.domain, |lds| lds + offset))
    }

    fn scale(&self, bytes: u8) -> u32 {
        if self.modifier(Modifier::ScaleOffset) != 0 { bytes.into() } else { 1 }
    }

    pub fn immediate_offset(&self) -> Wide<D::Value> {
        Wide::signed(self.immediate(Modifier::Offset))
    }

    fn global_address(&mut self, bytes: u8) -> Result<WideVector<D>, Stop> {
        let (offset, lane) = (self.immediate_offset(), self.domain.lane_ids());
        let [lo, hi] = match (self.find(Slot::Addr), self.find(Slot::Saddr)) {
            (Some(_), _) => self.source_pair(Slot::Addr)?,
            // §10.2 gives an addtid access the whole offset, and its pseudo-code 12 bits.
            (None, Some(_)) => {
                self.require(
                    Condition::Defined("an addtid access has a long offset"),
                    offset.lo.lt(1 << 11),
                );
                [each_lane!(self.domain, |lane| lane << 2); 2]
            }
            (None, None) => return Err(Stop::Undefined("an addtid access has no base")),
        };
        let base = self.find(Slot::Saddr).map(|_| self.scalar_pair(Slot::Saddr)).transpose()?;
        let scale = Wide::from(u64::from(self.scale(bytes)));
        Ok(self.domain.map(
            [&lo, &hi],
            #[inline(always)]
            |[lo, hi]| {
                let address =
                    offset + base.map_or(Wide { lo, hi }, |base| base + Wide::signed(lo) * scale);
                [address.lo, address.hi]
            },
        ))
    }

    fn scratch_address(&mut self, bytes: u8) -> Result<D::Vector, Stop> {
        let base = self.find(Slot::Saddr).map_or(Ok(0.into()), |_| self.scalar(Slot::Saddr))?;
        let index = self
            .find(Slot::Addr)
            .map_or(Ok(self.domain.splat(0.into())), |_| self.source(Slot::Addr))?;
        let (scale, offset) = (self.scale(bytes), self.immediate(Modifier::Offset));
        Ok(each_lane!(self.domain, |index| base + index * scale + offset))
    }

    /// The multicast mask of a cluster load, if the model counts it as an effect.
    fn cluster_mask(&mut self, memory: Memory) -> Option<Scalar<D>> {
        if !memory.cluster {
            return None;
        }
        let m0 = self.sgpr(Sgpr::M0);
        self.multicast(Fact::ClusterMask, m0).filter(|mask| !self.world.decide(mask.eq(0)))
    }

    /// Requires of A0 that the mask in the low half of `word` is 0. Returns the mask if it is an effect.
    pub fn multicast(&mut self, fact: Fact, word: Scalar<D>) -> Option<Scalar<D>> {
        let mask = word.field(0, 16);
        if self.bound_by(fact) {
            self.require(Condition::Legal(fact), mask.eq(0));
        }
        self.reading(Fact::Multicast).map(|_| mask)
    }
}
