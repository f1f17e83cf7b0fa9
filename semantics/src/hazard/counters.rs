//! The memory wait counters: what is in flight, and who touches it too early.

use super::{Issue, Registers, Site, Violation, merge};
use crate::isa::{Counter, Register, Unit};
use crate::model::Fact;

/// Counters have six bits, and issue stalls before one would overflow.
const COUNTER_LIMIT: u8 = 63;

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
pub(super) struct Counters(Vec<InFlight>);

impl Counters {
    pub fn in_flight(&self) -> &[InFlight] {
        &self.0
    }

    pub fn add_earlier_work(&mut self) {
        use Counter::*;
        self.0.extend([Load, Store, Ds, Km, Async, Tensor, X].map(|counter| InFlight {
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
        if !self.0.is_empty() && counts(Counter::X) {
            // Switching between scalar and vector memory drains XCNT.
            let scalar = queue == Queue::Unordered;
            self.0
                .retain(|op| op.counter != Counter::X || (op.queue == Queue::Unordered) == scalar);
        }
        for op in &self.0 {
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
        for op in self.0.iter_mut().filter(|op| op.counter == counter) {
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
        merge(&mut self.0, &[op], |op| (op.site, op.counter), Self::worst);
    }

    /// Drops what is `done`. An access that has completed was translated, as was each older one.
    fn retire(&mut self, done: impl Fn(&InFlight) -> bool) {
        let completed = |translation: &&InFlight| {
            let mut rest =
                self.0.iter().filter(|op| op.site == translation.site && op.counter != Counter::X);
            rest.clone().next().is_some() && rest.all(&done)
        };
        let translations = self.0.iter().filter(|op| op.counter == Counter::X);
        let translated: Vec<Site> = translations.filter(completed).map(|op| op.site).collect();
        let youngest =
            self.0.iter().filter(|op| op.counter == Counter::X && translated.contains(&op.site));
        let youngest = youngest.filter(|op| op.queue != Queue::Unordered).map(|op| op.later).min();
        self.0.retain(|op| {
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

    pub fn join(&mut self, other: &Counters) {
        merge(&mut self.0, &other.0, |op| (op.site, op.counter), Self::worst);
    }
}
