//! Runs one side of a pair along one path, in either domain, and logs its effects.

use super::floats::{Floats, widened};
use super::merge::{self, Arms};
use super::{Problem, log::Backend, log::Log, log::Recorder, unmodelled};
use crate::Fragment;
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::exec::{Hole, Machine, Next, Prepared, Stop};
use rjcheck_semantics::isa::{AccessKind, Banks, Flow, Instruction, Op, Register, Unit};
use rjcheck_semantics::model::Stepping;
use rjcheck_semantics::wave::{VGPRS, Wave};
use rjcheck_semantics::word::{Bit, Wide};

/// A longer path is cut short, however its loops are bounded. Steps and events are counted in 16 bits.
const MAX_STEPS: usize = 20_000;

/// A fragment, decoded for one domain.
pub struct Program<'a, D: Domain> {
    pub stepping: Stepping,
    pub fragment: &'a Fragment,
    /// By the word at which each instruction starts.
    prepared: Vec<Option<Prepared<D>>>,
    /// The words of the branches at which both ways are run as one path.
    pub merged: Vec<usize>,
}

impl<'a, D: Domain> Program<'a, D> {
    pub fn new(stepping: Stepping, fragment: &'a Fragment) -> Self {
        let mut prepared = vec![None; fragment.words().len()];
        for (word, instruction) in fragment.instructions() {
            prepared[word] = Some(Prepared::new(instruction));
        }
        Program { stepping, fragment, prepared, merged: Vec::new() }
    }

    pub fn fill(&mut self, word: usize, part: usize, hole: Hole, value: Wide<D::Value>) {
        self.prepared[word].iter_mut().for_each(|prepared| prepared.fill(part, hole, value));
    }
}

/// An instruction on a path.
#[derive(Clone, Copy)]
pub struct Executed {
    pub stepping: Stepping,
    pub line: u32,
    pub instruction: Instruction,
    /// Unknown if they depend on the entry state.
    pub banks: Option<Banks>,
    /// It is a branch, and went to its target.
    pub is_taken: bool,
}

impl std::fmt::Display for Executed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` ({} line {})", self.instruction, self.stepping, self.line)
    }
}

impl Executed {
    /// The registers that it accesses in this way, and that exist.
    pub fn registers(&self, kind: AccessKind) -> impl Iterator<Item = Register> + '_ {
        let accesses = self
            .instruction
            .accesses(self.banks.unwrap_or_default())
            .filter(move |access| access.kind == kind);
        let registers = accesses.flat_map(|access| access.registers().collect::<Vec<_>>());
        registers.filter(
            |register| !matches!(register, Register::Vgpr(vgpr) if usize::from(vgpr.0) >= VGPRS),
        )
    }

    pub fn written(&self) -> impl Iterator<Item = Register> + '_ {
        self.registers(AccessKind::Write).chain(self.registers(AccessKind::PartialWrite))
    }
}

/// How a path ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// This many bytes past the end of the fragment, or before its start if negative.
    Leaves(i64),
    /// At a computed address, which an event holds.
    Jumps,
    EndsProgram,
    /// At a word, on this line, that encodes no instruction.
    Invalid(u32),
    /// Back at an instruction, on this line, that has run as often as it may.
    Loops(u32),
    /// At an instruction that changes the flow and could not be run.
    Lost,
}

impl Exit {
    /// Whether code that was written for B0 comes next.
    pub fn goes_on(self) -> bool {
        matches!(self, Exit::Leaves(_) | Exit::Jumps)
    }
}

pub struct Run<D: Domain, M> {
    pub wave: Wave<D>,
    pub log: Log<D, M>,
    pub floats: Floats<D>,
    pub steps: Vec<Executed>,
    /// What each step wrote, if that was asked for.
    pub writes: Vec<Vec<(Register, D::Vector)>>,
    pub exit: Exit,
    /// Whether it ends in a call that returns to more of the fragment.
    pub calls_out: bool,
    /// Whether some instruction ran more than once.
    pub has_looped: bool,
    /// If paths were merged, which steps can follow which. The end counts as one more step.
    pub edges: Vec<merge::Edge>,
    /// If paths were merged, the states in which each step runs.
    guards: Vec<Bit<D::Value>>,
    /// The steps that could not be run. Values mean nothing from the first of them on.
    pub stops: Vec<(usize, Stop)>,
}

impl<D: Domain, M> Run<D, M> {
    /// The states of the path in which `step` runs.
    pub fn guard(&self, step: usize) -> Bit<D::Value> {
        self.guards.get(step).copied().unwrap_or(true.into())
    }

    /// Whether every instruction ran, to a proper end.
    pub fn is_complete(&self) -> bool {
        self.stops.is_empty()
            && matches!(self.exit, Exit::Leaves(_) | Exit::Jumps | Exit::EndsProgram)
    }
}

pub fn run<D: Domain, B: Backend<D>>(
    domain: D,
    problem: &Problem,
    program: &Program<D>,
    backend: &mut B,
    keep_writes: bool,
) -> Run<D, B::Memory> {
    let Program { stepping, fragment, .. } = *program;
    let mut world = Recorder::new(domain, problem, backend);
    let mut wave = Wave::new(&mut world);
    let mut floats = Floats::new(problem.allow);
    let (mut steps, mut writes, mut stops) = (Vec::<Executed>::new(), Vec::new(), Vec::new());
    let (mut offset, end) = (0, 4 * fragment.words().len() as i64);
    let mut visited = vec![0u32; fragment.words().len()];
    let (mut arms, mut guards) = ((!program.merged.is_empty()).then(Arms::default), Vec::new());
    let mut calls_out = false;
    let exit = loop {
        rjcheck_semantics::cancel::checkpoint();
        if let Some(arms) = &mut arms {
            arms.advance(domain, steps.len(), &mut offset, &mut wave, &mut world);
        }
        if !(0..end).contains(&offset) {
            break Exit::Leaves(if offset < 0 { offset } else { offset - end });
        }
        let (word, line) = (offset as usize / 4, fragment.line(offset as usize / 4));
        visited[word] += 1;
        if visited[word] > problem.unroll.into() || steps.len() == MAX_STEPS {
            break Exit::Loops(line);
        }
        // A branch may land inside another instruction.
        let inner = program.prepared[word]
            .is_none()
            .then(|| fragment.decode(word).map(Prepared::new))
            .flatten();
        let prepared = program.prepared[word].as_ref().or(inner.as_ref());
        let Some(prepared) = prepared
            .filter(|prepared| offset % 4 == 0 && prepared.instruction().op() != Op::S_CODE_END)
        else {
            break Exit::Invalid(line);
        };
        let (instruction, banks) = (*prepared.instruction(), wave.banks());
        let step = Executed { stepping, line, instruction, banks, is_taken: false };
        world.log.step = steps.len();
        guards.extend(arms.is_some().then_some(world.guard));
        if stepping == Stepping::B0 {
            floats.before(domain, &step, world.guard, &mut wave, &mut world);
        }
        world.deferred = program.merged.binary_search(&word).is_ok().then(|| true.into());
        let mut machine =
            Machine { domain, model: problem.model, stepping, wave: &mut wave, world: &mut world };
        let next = machine.execute(prepared, offset as u64);
        steps.push(Executed { is_taken: matches!(next, Ok(Next::Offset(_))), ..step });
        if let Err(stop) = next {
            stops.push((steps.len() - 1, stop));
            // The path goes on, so that its forms and hazards are still judged.
            unmodelled::forget(domain, &step, &mut wave, &mut world);
        }
        if stepping == Stepping::B0 && next.is_ok() {
            floats.after(domain, &step, &mut wave, &mut world);
        }
        if problem.regroups() && step.instruction.unit() == Unit::Matrix && next.is_ok() {
            let results = widened(domain, &step, &mut wave, &mut world);
            world.backend.note_product(&results);
        }
        if keep_writes {
            writes.push(
                step.written()
                    .map(|register| (register, wave.register(domain, &mut world, register)))
                    .collect(),
            );
        }
        let following = offset + 4 * step.instruction.words().len() as i64;
        calls_out = matches!(step.instruction.flow(), Flow::Call(_) | Flow::IndirectCall)
            && following < end;
        if let (Some(arms), Some(is_taken)) = (&mut arms, world.deferred.take())
            && is_taken.known().is_none()
        {
            arms.leave(following, world.guard & !is_taken, wave.clone());
            world.guard = world.guard & is_taken;
        }
        offset = match next {
            Ok(Next::Offset(target)) => target,
            Ok(Next::Elsewhere) => break Exit::Jumps,
            Ok(Next::End) => break Exit::EndsProgram,
            Err(_) if step.instruction.flow() != Flow::Next => break Exit::Lost,
            Ok(Next::Following) | Err(_) => following,
        };
    };
    let has_looped = visited.iter().any(|&times| times > 1);
    let edges = arms.map(|arms| arms.edges).unwrap_or_default();
    Run {
        wave,
        log: world.log,
        floats,
        steps,
        writes,
        exit,
        calls_out,
        has_looped,
        edges,
        guards,
        stops,
    }
}
