//! The world of a fragment: it applies the preconditions, and logs accesses and events.

use super::Problem;
use rjcheck_semantics::domain::{Domain, Scalar};
use rjcheck_semantics::each_lane;
use rjcheck_semantics::isa::{Register, Vgpr};
use rjcheck_semantics::word::Bit;
use rjcheck_semantics::world::{
    Approximation, Condition, Event, Input, Route, Space, Transfer, World,
};

/// Where one domain gets its entry state, and how it holds memory. Both sides share one.
pub trait Backend<D: Domain> {
    type Memory: Clone;

    fn input(&mut self, input: Input) -> Scalar<D>;
    fn vgpr(&mut self, vgpr: Vgpr) -> D::Vector;
    fn reply(&mut self, event: u16, index: u8) -> D::Vector;
    /// `space` as it is after `epoch` events.
    fn memory(&mut self, space: Space, epoch: u16) -> Self::Memory;
    fn load(&mut self, memory: &Self::Memory, transfer: &Transfer<D>, index: u8) -> D::Vector;
    fn store(
        &mut self,
        memory: &mut Self::Memory,
        transfer: &Transfer<D>,
        data: &[D::Vector],
        limit: Option<u32>,
    );
    fn decide(&mut self, condition: Bit<D::Value>) -> bool;
    fn approximate(
        &mut self,
        of: Approximation,
        inputs: &[D::Vector],
        mode: Scalar<D>,
    ) -> D::Vector;
    /// Under regrouping, is shown the results of each float product, as f32.
    fn note_product(&mut self, results: &[D::Vector]);
}

/// One dword, or less, of a transfer.
pub struct Access<D: Domain> {
    pub step: usize,
    pub epoch: usize,
    pub space: Space,
    pub route: Route,
    pub is_store: bool,
    /// The address of the whole transfer.
    pub address: [D::Vector; 2],
    pub index: u8,
    pub bytes: u8,
    pub lanes: Scalar<D>,
}

pub struct Logged<D: Domain, M> {
    pub step: usize,
    pub event: Event<D>,
    /// The memories as the event found them, by [`Space`].
    pub memories: [M; 3],
}

pub struct Log<D: Domain, M> {
    /// The step that is running.
    pub step: usize,
    /// By [`Space`].
    pub memories: [M; 3],
    pub events: Vec<Logged<D, M>>,
    pub accesses: Vec<Access<D>>,
    pub requirements: Vec<(usize, Condition, D::Vector)>,
    /// The steps whose results are approximate.
    pub approximate: Vec<usize>,
}

pub struct Recorder<'r, D: Domain, B: Backend<D>> {
    domain: D,
    problem: &'r Problem<'r>,
    pub backend: &'r mut B,
    pub log: Log<D, B::Memory>,
    /// Where paths are merged, the states in which the present instruction runs.
    pub guard: Bit<D::Value>,
    /// While set, a branch is taken whatever its condition, which is kept here.
    pub deferred: Option<Bit<D::Value>>,
}

impl<'r, D: Domain, B: Backend<D>> Recorder<'r, D, B> {
    pub fn new(domain: D, problem: &'r Problem, backend: &'r mut B) -> Self {
        let memories = Space::ALL.map(|space| backend.memory(space, 0));
        let log = Log {
            step: 0,
            memories,
            events: Vec::new(),
            accesses: Vec::new(),
            requirements: Vec::new(),
            approximate: Vec::new(),
        };
        Recorder { domain, problem, backend, log, guard: true.into(), deferred: None }
    }

    /// `transfer`, with no lanes in the states that skip it.
    fn guarded(&self, transfer: &Transfer<D>) -> Transfer<D> {
        Transfer { lanes: self.guard.select(transfer.lanes, 0), ..*transfer }
    }

    fn record(&mut self, transfer: &Transfer<D>, index: u8, is_store: bool) {
        let Transfer { space, route, address, bytes, lanes } = *transfer;
        let (step, epoch) = (self.log.step, self.log.events.len());
        self.log.accesses.push(Access {
            step,
            epoch,
            space,
            route,
            is_store,
            address,
            index,
            bytes: bytes.min(4),
            lanes,
        });
    }
}

impl<D: Domain, B: Backend<D>> World<D> for Recorder<'_, D, B> {
    fn input(&mut self, input: Input) -> Scalar<D> {
        let word = self.backend.input(input);
        super::register_of(input).map_or(word, |register| self.problem.pin(register, word))
    }

    fn entry_vgpr(&mut self, vgpr: Vgpr) -> D::Vector {
        let (vector, register) = (self.backend.vgpr(vgpr), Register::Vgpr(vgpr));
        if self.problem.bounds(register).next().is_none() {
            return vector;
        }
        each_lane!(self.domain, |vector| self.problem.pin(register, vector))
    }

    fn load(&mut self, transfer: &Transfer<D>, index: u8) -> D::Vector {
        self.record(&self.guarded(transfer), index, false);
        self.backend.load(&self.log.memories[transfer.space as usize], transfer, index)
    }

    fn store(&mut self, transfer: &Transfer<D>, data: &[D::Vector], limit: Option<u32>) {
        let transfer = &self.guarded(transfer);
        (0..data.len() as u8).for_each(|index| self.record(transfer, index, true));
        self.backend.store(&mut self.log.memories[transfer.space as usize], transfer, data, limit);
    }

    fn event(&mut self, event: Event<D>) {
        let spaces = event.spaces();
        self.log.approximate.extend(event.is_opaque.then_some(self.log.step));
        self.log.events.push(Logged {
            step: self.log.step,
            event,
            memories: self.log.memories.clone(),
        });
        for &space in spaces {
            self.log.memories[space as usize] =
                self.backend.memory(space, self.log.events.len() as u16);
        }
    }

    fn reply(&mut self, index: u8) -> D::Vector {
        self.backend.reply(self.log.events.len() as u16, index)
    }

    fn decide(&mut self, condition: Bit<D::Value>) -> bool {
        if let Some(deferred) = &mut self.deferred {
            *deferred = condition;
            return condition.known() != Some(false);
        }
        condition.known().unwrap_or_else(|| self.backend.decide(condition))
    }

    fn approximate(
        &mut self,
        of: Approximation,
        inputs: &[D::Vector],
        mode: Scalar<D>,
    ) -> Option<D::Vector> {
        self.log.approximate.push(self.log.step);
        Some(self.backend.approximate(of, inputs, mode))
    }

    fn require(&mut self, condition: Condition, holds: &D::Vector) {
        let (holds, is_skipped) = (*holds, !self.guard);
        let holds = each_lane!(self.domain, |holds| holds | is_skipped);
        self.log.requirements.push((self.log.step, condition, holds));
    }
}
