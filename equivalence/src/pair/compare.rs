//! Runs both sides from one entry state, and lines up what has to match.

use super::Problem;
use super::floats::Part;
use super::log::{Backend, Recorder};
use super::run::{Program, Run, run};
use rjcheck_semantics::domain::{Domain, Scalar};
use rjcheck_semantics::each_lane;
use rjcheck_semantics::isa::Register;
use rjcheck_semantics::wave::Wave;
use rjcheck_semantics::world::{Condition, Space};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    Hardware(u8),
    /// The lanes that take part in an event.
    Lanes {
        event: usize,
    },
    Operand {
        event: usize,
        index: usize,
    },
}

/// Two words, or two VGPRs, that have to match.
pub struct Check<D: Domain> {
    pub place: Place,
    pub b0: D::Vector,
    pub a0: D::Vector,
    /// The lanes in which they have to.
    pub lanes: Scalar<D>,
    /// The floats in it, and the lanes that hold them.
    pub floats: Vec<(Part, Scalar<D>)>,
}

/// Two memories that have to match, at an event or else at the end.
pub struct MemoryCheck<M> {
    pub space: Space,
    pub event: Option<usize>,
    pub b0: M,
    pub a0: M,
}

pub struct Comparison<D: Domain, M> {
    pub b0: Run<D, M>,
    pub a0: Run<D, M>,
    /// What the entry state is taken to satisfy: each is 1 in every lane.
    pub premises: Vec<D::Vector>,
    /// The first event that the sides do not share.
    pub unmatched_event: Option<usize>,
    /// Empty unless both sides ran to the end with the same events.
    pub checks: Vec<Check<D>>,
    pub memories: Vec<MemoryCheck<M>>,
}

pub fn compare<D: Domain, B: Backend<D>>(
    domain: D,
    problem: &Problem,
    programs: &[Program<D>; 2],
    backend: &mut B,
    keep_writes: bool,
) -> Comparison<D, B::Memory> {
    let [b0, a0] =
        programs.each_ref().map(|program| run(domain, problem, program, backend, keep_writes));
    let mut world = Recorder::new(domain, problem, backend);
    let premises = premises(domain, problem, &b0, &mut world);
    let mut comparison = Comparison {
        b0,
        a0,
        premises,
        unmatched_event: None,
        checks: Vec::new(),
        memories: Vec::new(),
    };
    if comparison.b0.is_complete() && comparison.a0.is_complete() {
        let (b0, a0) = (&comparison.b0.log.events, &comparison.a0.log.events);
        let shared = b0.iter().zip(a0).take_while(|(b0, a0)| b0.event.is_like(&a0.event)).count();
        comparison.unmatched_event = (shared < b0.len().max(a0.len())).then_some(shared);
        if comparison.unmatched_event.is_none() {
            comparison.line_up_events(domain);
            comparison.line_up_end(domain, problem, &mut world);
        }
    }
    comparison
}

fn premises<D: Domain, B: Backend<D>>(
    domain: D,
    problem: &Problem,
    b0: &Run<D, B::Memory>,
    world: &mut Recorder<D, B>,
) -> Vec<D::Vector> {
    let mut entry = Wave::new(world);
    let mut premises = b0.floats.premises.clone();
    for precondition in &problem.preconditions {
        let word = entry.register(domain, world, precondition.register);
        premises.push(each_lane!(domain, |word| precondition.holds(word).word()));
    }
    premises.extend(
        problem.modes.as_ref().map(|modes| domain.splat(modes.contain(entry.mode()).word())),
    );
    let full_exec =
        b0.log.requirements.iter().filter(|requirement| requirement.1 == Condition::FullExec);
    premises.extend(full_exec.map(|requirement| requirement.2));
    premises
}

impl<D: Domain, M: Clone> Comparison<D, M> {
    /// Whether both sides ran to the end with the same events.
    pub fn is_matched(&self) -> bool {
        self.b0.is_complete() && self.a0.is_complete() && self.unmatched_event.is_none()
    }

    fn line_up_events(&mut self, domain: D) {
        for (event, (b0, a0)) in self.b0.log.events.iter().zip(&self.a0.log.events).enumerate() {
            let mut check = |place, (b0, a0), lanes| {
                self.checks.push(Check { place, b0, a0, lanes, floats: Vec::new() })
            };
            let (all, splat) = (u32::MAX.into(), |(b0, a0)| (domain.splat(b0), domain.splat(a0)));
            if let Some(lanes) = b0.event.lanes.zip(a0.event.lanes) {
                check(Place::Lanes { event }, splat(lanes), all);
            }
            let scalars = b0
                .event
                .scalars
                .iter()
                .zip(&a0.event.scalars)
                .map(|(&b0, &a0)| (splat((b0, a0)), all));
            let active = b0.event.lanes.unwrap_or(all);
            let vectors =
                b0.event.vectors.iter().zip(&a0.event.vectors).map(|(&b0, &a0)| ((b0, a0), active));
            for (index, (sides, lanes)) in scalars.chain(vectors).enumerate() {
                check(Place::Operand { event, index }, sides, lanes);
            }
            for &space in b0.event.spaces() {
                let [b0, a0] = [b0, a0].map(|side| side.memories[space as usize].clone());
                self.memories.push(MemoryCheck { space, event: Some(event), b0, a0 });
            }
        }
    }

    fn line_up_end<B: Backend<D>>(
        &mut self,
        domain: D,
        problem: &Problem,
        world: &mut Recorder<D, B>,
    ) {
        let (dead, lanes) = (&problem.pair.dead, u32::MAX.into());
        self.b0.floats.excuse_doubles(domain, [&mut self.b0.wave, &mut self.a0.wave], world);
        let registers: BTreeSet<_> = self.b0.wave.touched().chain(self.a0.wave.touched()).collect();
        for &register in registers.difference(&dead.registers) {
            let [b0, a0] = [&mut self.b0, &mut self.a0]
                .map(|side| side.wave.register(domain, world, register));
            self.checks.push(Check {
                place: Place::Register(register),
                b0,
                a0,
                lanes,
                floats: self.b0.floats.in_register(register),
            });
        }
        for id in self.b0.wave.written_hardware().chain(self.a0.wave.written_hardware()) {
            let [b0, a0] =
                [&self.b0, &self.a0].map(|side| domain.splat(side.wave.hardware(world, id)));
            self.checks.push(Check {
                place: Place::Hardware(id),
                b0,
                a0,
                lanes,
                floats: Vec::new(),
            });
        }
        for space in
            Space::ALL.into_iter().filter(|&space| space != Space::Scratch || !dead.scratch)
        {
            let [b0, a0] =
                [&self.b0, &self.a0].map(|side| side.log.memories[space as usize].clone());
            self.memories.push(MemoryCheck { space, event: None, b0, a0 });
        }
    }
}
