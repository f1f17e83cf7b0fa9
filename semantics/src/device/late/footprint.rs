//! The memory that an instruction would touch, found by running it against none.

use crate::device::port::{Port, active};
use crate::domain::LANES;
use crate::exec::{Machine, Prepared};
use crate::isa::Vgpr;
use crate::lanes::{Concrete, Lanes};
use crate::wave::Wave;
use crate::word::{Bit, Word};
use crate::world::{Condition, Event, Input, Route, Space, Transfer, World};
use std::ops::Range;

#[derive(Default)]
pub struct Footprint {
    /// Outside LDS, where order does not depend on addresses. The lanes' scratch is taken as one.
    spans: Vec<(Space, Range<u64>)>,
    pub lds_lanes: u32,
    pub is_atomic: bool,
}

impl Footprint {
    pub fn of(line: &Prepared<Concrete>, mut wave: Wave<Concrete>, port: &mut Port<'_>) -> Self {
        let (domain, model, stepping) = (port.domain, port.emulator.model, port.emulator.stepping);
        let mut world = Rehearsal { port, footprint: Footprint::default() };
        // If it stops, it will do so again when it completes.
        let _ = Machine { domain, model, stepping, wave: &mut wave, world: &mut world }
            .execute(line, 0);
        world.footprint
    }

    pub fn overlaps(&self, other: &Footprint) -> bool {
        self.spans.iter().any(|(space, span)| {
            let mut others = other.spans.iter();
            others.any(|other| {
                other.0 == *space && span.start < other.1.end && other.1.start < span.end
            })
        })
    }

    fn add(&mut self, transfer: &Transfer<Concrete>) {
        self.is_atomic |= transfer.route == Route::Atomic;
        if transfer.space == Space::Lds {
            self.lds_lanes |= transfer.lanes.0;
            return;
        }
        for lane in active(transfer.lanes.0) {
            let [lo, hi] = transfer.address.each_ref().map(|words| u64::from(words[lane]));
            let start = if transfer.space == Space::Global { hi << 32 | lo } else { lo };
            let end = start.saturating_add(transfer.bytes.into());
            match self.spans.last_mut() {
                Some((space, span))
                    if *space == transfer.space && (span.start..=span.end).contains(&start) =>
                {
                    span.end = span.end.max(end)
                }
                _ => self.spans.push((transfer.space, start..end)),
            }
        }
    }
}

struct Rehearsal<'a, 'b> {
    port: &'a mut Port<'b>,
    footprint: Footprint,
}

impl World<Concrete> for Rehearsal<'_, '_> {
    fn input(&mut self, input: Input) -> Word<u32> {
        self.port.input(input)
    }

    fn entry_vgpr(&mut self, vgpr: Vgpr) -> Lanes {
        self.port.entry_vgpr(vgpr)
    }

    fn load(&mut self, transfer: &Transfer<Concrete>, index: u8) -> Lanes {
        if index == 0 {
            self.footprint.add(transfer);
        }
        [0; LANES]
    }

    fn store(&mut self, transfer: &Transfer<Concrete>, _: &[Lanes], _: Option<u32>) {
        self.footprint.add(transfer);
    }

    fn event(&mut self, _: Event<Concrete>) {}

    fn reply(&mut self, _: u8) -> Lanes {
        [0; LANES]
    }

    fn decide(&mut self, condition: Bit<u32>) -> bool {
        self.port.decide(condition)
    }

    fn require(&mut self, _: Condition, _: &Lanes) {}

    fn is_device(&self) -> bool {
        true
    }
}
