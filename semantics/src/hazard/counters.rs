//! The memory wait counters: what is in flight, and who touches it too early.

use super::{Issue, Registers, Site, Violation, merge};
use crate::isa::{Counter, Register, Unit};
use crate::model::Fact;

/// Counters have six bits, and issue stalls before one would overflow.
const COUNTER_LIMIT: u8 = 63;
/// More entries than one path is likely to have in flight.
const CROWD: usize = 256;

/// Instructions of one queue complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Queue {
    Vector,
    /// In order with the others on each counter, but its lanes are written by LDS or by memory.
    Flat,
    AsyncStore,
    /// Scalar loads and messages.
    Unordered,
}

/// An instruction that one of its counters still counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InFlight {
    pub site: Site,
    pub counter: Counter,
    /// A wait for N retires it if N is at most this.
    pub later: u8,
    /// What it has yet to write; for XCNT, what a replay would read.
    pub registers: Registers,
    queue: Queue,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Counters {
    ops: Vec<InFlight>,
    /// So many paths have met that accesses to the same registers share an entry.
    is_crowded: bool,
}

impl Counters {
    pub fn in_flight(&self) -> &[InFlight] {
        &self.ops
    }

    pub fn add_earlier_work(&mut self) {
        use Counter::*;
        self.ops.extend([Load, Store, Ds, Km, Async, Tensor, X].map(|counter| InFlight {
            site: Site::BEFORE,
            counter,
            later: 0,
            registers: Registers::default(),
            queue: if counter == Km { Queue::Unordered } else { Queue::Vector },
        }));
    }

    pub fn step(&mut self, issue: &Issue, violations: &mut Vec<Violation>) {
        if issue.waits.any_counter() {
            self.retire(|op| {
                issue.waits.counter(op.counter).is_some_and(|count| count <= op.later)
            });
        }
        let queue = match issue.unit {
            Unit::Smem | Unit::Salu | Unit::Control => Queue::Unordered,
            Unit::Vmem if issue.name.starts_with("flat_") => Queue::Flat,
            Unit::Vmem if issue.name.contains("store_async") => Queue::AsyncStore,
            _ => Queue::Vector,
        };
        let counts = |counter| issue.instruction.counters().any(|mine| mine == counter);
        if !self.ops.is_empty() && counts(Counter::X) {
            // Switching between scalar and vector memory drains XCNT.
            let scalar = queue == Queue::Unordered;
            self.ops
                .retain(|op| op.counter != Counter::X || (op.queue == Queue::Unordered) == scalar);
        }
        for op in &self.ops {
            if op.counter == Counter::X {
                Self::check_replay(op, issue, violations);
                continue;
            }
            let overwritten = || {
                let register = op.registers.shared_with(&issue.touched.writes)?;
                let in_order =
                    op.queue == Queue::Vector && queue == Queue::Vector && counts(op.counter);
                (!in_order).then_some(register)
            };
            if let Some(register) =
                op.registers.shared_with(&issue.touched.reads).or_else(overwritten)
            {
                violations.push(issue.breaks(Fact::LoadPending, op.site, Some(register)));
            }
        }
        self.is_crowded &= !self.ops.is_empty();
        for counter in issue.instruction.counters() {
            self.issue(issue, counter, queue);
        }
    }

    fn check_replay(op: &InFlight, issue: &Issue, violations: &mut Vec<Violation>) {
        if issue.changes_banks && op.queue != Queue::Unordered {
            violations.push(issue.breaks(Fact::MsbXcnt, op.site, None));
        }
        // Later memory instructions are translated after this one, so their writes come later still.
        let overwritten = op.registers.shared_with(&issue.touched.writes);
        if overwritten.is_some_and(|register| register != Register::Mode)
            && !matches!(issue.unit, Unit::Vmem | Unit::Smem)
        {
            violations.push(issue.breaks(Fact::SourceXcnt, op.site, overwritten));
        }
    }

    fn issue(&mut self, issue: &Issue, counter: Counter, queue: Queue) {
        let mut overflows = false;
        for op in self.ops.iter_mut().filter(|op| op.counter == counter) {
            let ordered = op.queue != Queue::Unordered
                && queue != Queue::Unordered
                && (counter != Counter::Async || op.queue == queue);
            op.later += u8::from(ordered);
            overflows |= op.later >= COUNTER_LIMIT;
        }
        if overflows {
            self.retire(|op| op.later >= COUNTER_LIMIT);
        }
        let touched = &issue.touched;
        let registers = if counter == Counter::X { touched.reads } else { touched.writes };
        let op = InFlight { site: issue.site, counter, later: 0, registers, queue };
        merge(&mut self.ops, &[op], |op| (op.site, op.counter), Self::worst);
    }

    /// Drops what is `done`. An access that has completed was translated, as was each older one.
    fn retire(&mut self, done: impl Fn(&InFlight) -> bool) {
        let completed = |translation: &&InFlight| {
            let mut rest = self
                .ops
                .iter()
                .filter(|op| op.site == translation.site && op.counter != Counter::X);
            rest.clone().next().is_some() && rest.all(&done)
        };
        let translations = self.ops.iter().filter(|op| op.counter == Counter::X);
        let translated: Vec<Site> = translations.filter(completed).map(|op| op.site).collect();
        let youngest =
            self.ops.iter().filter(|op| op.counter == Counter::X && translated.contains(&op.site));
        let youngest = youngest.filter(|op| op.queue != Queue::Unordered).map(|op| op.later).min();
        self.ops.retain(|op| {
            let replay_over = op.counter == Counter::X
                && (translated.contains(&op.site)
                    || youngest.is_some_and(|later| op.later > later));
            !done(op) && !replay_over
        });
    }

    fn worst(mine: &mut InFlight, theirs: &InFlight) {
        mine.later = mine.later.min(theirs.later);
        mine.registers.extend(&theirs.registers);
    }

    /// Accesses that branches can skip never age, so a run of them would pile up without bound.
    pub fn join(&mut self, other: &Counters) {
        self.is_crowded |= other.is_crowded || self.ops.len().max(other.ops.len()) > CROWD;
        if self.is_crowded {
            let all = [&std::mem::take(&mut self.ops)[..], &other.ops].concat();
            merge(&mut self.ops, &all, |op| (op.counter, op.queue, op.registers), Self::worst);
        } else {
            merge(&mut self.ops, &other.ops, |op| (op.site, op.counter), Self::worst);
        }
    }
}
