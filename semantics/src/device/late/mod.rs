//! A wave whose accesses complete as late, and as far out of order, as its waits allow (§5.7).
//!
//! This is a second opinion on the hazard rules, so it shares nothing with them. An access reads its
//! registers when it issues, and perhaps again just before it is translated. When it completes, it
//! reads or writes memory and writes its result, all at once.

mod footprint;
mod request;
mod waits;

use super::port::Port;
use super::{Cause, TURN};
use crate::exec::{Next, Prepared};
use crate::isa::{Counter, Instruction, MemoryKind, Op, Slot, Unit};
use crate::lanes::Concrete;
use crate::wave::Wave;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use request::Request;
use waits::{COMPLETION_COUNTERS, capacity};

/// After this many turns an access may complete unasked, so that one wave may spin on another's store.
const PATIENCE: u64 = 64;

enum Effect {
    Access(Box<Request>),
    /// What `s_barrier_signal_isfirst` returns.
    Scc(bool),
}

/// An instruction that a counter still counts.
struct Entry {
    counter: Counter,
    weight: u32,
    unit: Unit,
    /// Asynchronous stores count down apart from asynchronous loads (§10.8).
    is_store: bool,
    /// Whether XCNT counts it too.
    untranslated: bool,
    /// An atomic that the replay of an older access takes along.
    runs_twice: bool,
    turn: u64,
    /// `None` once it has completed, which may be long before its counter shows it.
    effect: Option<Effect>,
}

impl Entry {
    fn request(&self) -> Option<&Request> {
        match &self.effect {
            Some(Effect::Access(request)) => Some(request),
            _ => None,
        }
    }

    /// The tensor data mover retries from its own copy of the descriptor (§10.11.6), and LLVM lets
    /// the sources of an asynchronous transfer be overwritten at once.
    fn may_replay(&self) -> bool {
        self.untranslated && !matches!(self.counter, Counter::Tensor | Counter::Async)
    }

    fn is_atomic(&self) -> bool {
        self.request().is_some_and(|request| request.footprint.is_atomic)
    }

    /// Whether it has to complete before `later`.
    fn precedes(&self, later: &Entry) -> bool {
        use Counter::*;
        let Some((first, second)) = self.request().zip(later.request()) else { return false };
        match (self.counter, later.counter) {
            (Ds, Ds) | (Tensor, Tensor) => true,
            (Load | Store, Load | Store) | (Async, Async) => {
                first.footprint.overlaps(&second.footprint)
            }
            _ => false,
        }
    }
}

/// What one wave has in flight.
pub struct Backlog {
    /// Oldest first.
    entries: Vec<Entry>,
    random: Pcg64Mcg,
    /// The counters whose instructions complete at once. A missing wait between two kinds of access
    /// may show only if the second one is quick.
    quick: Vec<Counter>,
    /// The chance that something advances between two instructions. A register that is overwritten
    /// and then restored shows only if a replay falls in between.
    restlessness: f64,
    turn: u64,
    culprit: Option<u64>,
}

impl Backlog {
    /// Half of all waves leave everything to the last moment.
    pub fn new(seeds: &mut Pcg64Mcg) -> Backlog {
        let mut random = Pcg64Mcg::from_rng(seeds);
        let restlessness = if random.random() { 0.0 } else { 0.25 };
        let quick =
            COMPLETION_COUNTERS.into_iter().filter(|_| random.random_bool(restlessness)).collect();
        Backlog { entries: Vec::new(), random, quick, restlessness, turn: 0, culprit: None }
    }

    /// The address of the access that failed as it completed.
    pub fn culprit(&self) -> Option<u64> {
        self.culprit
    }

    fn indices(&self, chosen: impl Fn(&Entry) -> bool) -> Vec<usize> {
        (0..self.entries.len()).filter(|&index| chosen(&self.entries[index])).collect()
    }

    /// Gives an access its last chance of a replay. Vector accesses are translated in order, and
    /// XCNT never counts scalar ones beside them.
    fn translate(&mut self, index: usize, wave: &mut Wave<Concrete>, port: &mut Port<'_>) {
        let first = match self.entries[index].unit {
            Unit::Vmem | Unit::Tensor => 0,
            _ => index,
        };
        for entry in &mut self.entries[first..=index] {
            if entry.may_replay()
                && let Some(Effect::Access(request)) = &mut entry.effect
                && self.random.random_ratio(3, 4)
            {
                request.replay(wave, port);
            }
            entry.untranslated = false;
        }
    }

    fn complete(
        &mut self,
        index: usize,
        wave: &mut Wave<Concrete>,
        port: &mut Port<'_>,
    ) -> Result<(), Cause> {
        if self.entries[index].effect.is_none() {
            return Ok(());
        }
        self.translate(index, wave, port);
        for earlier in 0..index {
            if self.entries[earlier].precedes(&self.entries[index]) {
                self.complete(earlier, wave, port)?;
            }
        }
        let entry = &mut self.entries[index];
        match entry.effect.take() {
            Some(Effect::Access(request)) => {
                let address = request.address;
                let attempt = if entry.runs_twice { request.attempt(port) } else { Ok(()) };
                let outcome = attempt.and_then(|()| request.complete(wave, port));
                return outcome.inspect_err(|_| self.culprit = Some(address));
            }
            Some(Effect::Scc(first)) => wave.scc = first.into(),
            None => {}
        }
        Ok(())
    }

    /// Completes these entries in any order, and forgets them.
    fn retire(
        &mut self,
        mut indices: Vec<usize>,
        wave: &mut Wave<Concrete>,
        port: &mut Port<'_>,
    ) -> Result<(), Cause> {
        indices.shuffle(&mut self.random);
        indices.iter().try_for_each(|&index| self.complete(index, wave, port))?;
        indices.sort_unstable();
        for index in indices.into_iter().rev() {
            self.entries.remove(index);
        }
        Ok(())
    }

    /// As few entries as bring `counter` down to `limit`.
    fn due(&mut self, counter: Counter, limit: u32) -> Vec<usize> {
        let counts = |entry: &Entry| {
            if counter == Counter::X { entry.untranslated } else { entry.counter == counter }
        };
        let mut order = self.indices(counts);
        // Scalar loads are translated, and return, in any order (§8.2).
        if order.first().is_some_and(|&index| self.entries[index].counter == Counter::Km) {
            order.shuffle(&mut self.random);
        } else if counter == Counter::Async {
            let stores_first: bool = self.random.random();
            order.sort_by_key(|&index| self.entries[index].is_store != stores_first);
        }
        let mut left = 0;
        while let Some(&index) = order.last() {
            left += if counter == Counter::X { 1 } else { self.entries[index].weight };
            if left > limit {
                break;
            }
            order.pop();
        }
        order
    }

    fn wait(
        &mut self,
        limits: &[(Counter, u32)],
        wave: &mut Wave<Concrete>,
        port: &mut Port<'_>,
    ) -> Result<(), Cause> {
        let mut completed = Vec::new();
        for &(counter, limit) in limits {
            let due = self.due(counter, limit);
            match counter {
                Counter::X => due.into_iter().for_each(|index| self.translate(index, wave, port)),
                _ => completed.extend(due),
            }
        }
        self.retire(completed, wave, port)
    }

    /// Translates or completes one entry before it is due.
    fn stir(&mut self, wave: &mut Wave<Concrete>, port: &mut Port<'_>) -> Result<(), Cause> {
        match self.indices(|entry| entry.effect.is_some()).choose(&mut self.random) {
            Some(&index) if self.entries[index].untranslated => self.translate(index, wave, port),
            Some(&index) => self.complete(index, wave, port)?,
            None => {}
        }
        Ok(())
    }

    fn entry(&self, instruction: &Instruction, counter: Counter, effect: Effect) -> Entry {
        let unit = instruction.unit();
        let is_wide = instruction.operand(Slot::Dst).is_some_and(|result| result.dwords > 1);
        Entry {
            counter,
            weight: if unit == Unit::Smem && is_wide { 2 } else { 1 },
            unit,
            is_store: instruction.memory().is_some_and(|it| it.kind == MemoryKind::FromLds),
            // The LDS half of a flat access is not counted a second time.
            untranslated: waits::needs_translation(instruction) && counter != Counter::Ds,
            runs_twice: false,
            turn: self.turn,
            effect: Some(effect),
        }
    }

    /// Issue stalls while a counter would overflow (§5.7.1).
    fn push(
        &mut self,
        entry: Entry,
        wave: &mut Wave<Concrete>,
        port: &mut Port<'_>,
    ) -> Result<(), Cause> {
        let counter = entry.counter;
        let room = [(Counter::X, entry.untranslated.into()), (counter, entry.weight)];
        self.wait(
            &room.map(|(counter, weight)| (counter, capacity(counter) - weight)),
            wave,
            port,
        )?;
        self.entries.push(entry);
        match self.quick.contains(&counter) {
            true => self.complete(self.entries.len() - 1, wave, port),
            false => Ok(()),
        }
    }

    fn defer(
        &mut self,
        line: &Prepared<Concrete>,
        address: u64,
        wave: &mut Wave<Concrete>,
        port: &mut Port<'_>,
    ) -> Result<(), Cause> {
        let instruction = line.instruction();
        let mut counters: Vec<_> =
            instruction.counters().filter(|&counter| counter != Counter::X).collect();
        counters.sort();
        let mut request = |lanes| Box::new(Request::new(line, address, lanes, wave, port));
        let whole = request(u32::MAX);
        let requests = match counters[..] {
            // A flat access is a vector and an LDS one, with complementary masks (§5.7.1.3).
            [_, Counter::Ds] => {
                [!whole.footprint.lds_lanes, whole.footprint.lds_lanes].map(request).into()
            }
            _ => vec![whole],
        };
        // LLVM takes a vector access to wait by itself for one whose source it will overwrite, and
        // from then on reuses the other sources too.
        if instruction.unit() == Unit::Vmem
            && let Some(older) = self.entries.iter().rposition(|entry| {
                entry.untranslated
                    && entry.request().is_some_and(|it| requests[0].overwrites_a_source_of(it))
            })
        {
            self.translate(older, wave, port);
        }
        for (counter, request) in counters.into_iter().zip(requests) {
            let mut entry = self.entry(instruction, counter, Effect::Access(request));
            entry.runs_twice = entry.untranslated
                && entry.is_atomic()
                && self.entries.iter().any(|older| older.may_replay() && !older.is_atomic())
                && self.random.random();
            self.push(entry, wave, port)?;
        }
        Ok(())
    }

    /// Returns how many instructions the wave may now run.
    pub fn begin_turn(
        &mut self,
        wave: &mut Wave<Concrete>,
        port: &mut Port<'_>,
    ) -> Result<u64, Cause> {
        self.turn += 1;
        // One at a time, so that other waves see them apart.
        let overdue =
            self.indices(|entry| entry.effect.is_some() && entry.turn + PATIENCE < self.turn);
        if let Some(&index) = overdue.choose(&mut self.random) {
            self.complete(index, wave, port)?;
        }
        Ok(TURN >> self.random.random_range(0..=TURN.ilog2()))
    }

    pub fn issue(
        &mut self,
        line: &Prepared<Concrete>,
        address: u64,
        wave: &mut Wave<Concrete>,
        port: &mut Port<'_>,
    ) -> Result<Next, Cause> {
        let instruction = line.instruction();
        if self.random.random_bool(self.restlessness) {
            self.stir(wave, port)?;
        }
        let group = self.entries.iter().rfind(|entry| entry.untranslated).map(|entry| entry.unit);
        if group.is_some_and(|group| waits::ends_replay(instruction, group, wave.mode())) {
            self.wait(&[(Counter::X, 0)], wave, port)?;
        }
        self.wait(&waits::limits(instruction), wave, port)?;
        // As LLVM has it, the reply to a signal arrives before its barrier completes.
        if instruction.op() == Op::S_BARRIER_WAIT {
            self.retire(
                self.indices(|entry| matches!(entry.effect, Some(Effect::Scc(_)))),
                wave,
                port,
            )?;
        }

        let is_counted = instruction.counters().any(|counter| counter != Counter::X);
        if is_counted
            && matches!(instruction.unit(), Unit::Smem | Unit::Lds | Unit::Vmem | Unit::Tensor)
        {
            return self.defer(line, address, wave, port).map(|()| Next::Following);
        }
        let scc = wave.scc;
        let next = port.execute(line, address, wave)?;
        if let Some(first) = port.seat.was_first.take().filter(|_| is_counted) {
            wave.scc = scc;
            self.push(self.entry(instruction, Counter::Km, Effect::Scc(first)), wave, port)?;
        }
        Ok(next)
    }
}
