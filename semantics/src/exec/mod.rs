//! What each instruction does, written once for every domain.
//!
//! Each family has a table from opcode to behaviour, or reads the attributes of the opcode's row.
//! An instruction that no family has, or with a modifier that its family does not ask for,
//! stops the run: nothing is guessed.

mod alu;
mod approximate;
mod atomic;
mod block;
mod buffer;
mod carry;
mod compare;
mod control;
mod conversion;
mod cross_lane;
mod direct;
mod double;
mod dpp;
mod dual;
mod elements;
mod event;
mod float;
mod fp8;
mod immediate;
mod integer;
mod lds;
mod matrix;
mod moves;
mod operands;
mod partial;
mod salu;
mod scaled;
mod support;
mod tensor;
mod tile;
mod vmem;
mod width;

#[doc(hidden)]
pub use control::CODE_ORIGIN;
#[doc(hidden)]
pub use immediate::Hole;
pub use support::Support;

use crate::domain::{Domain, Scalar};
use crate::isa::{
    Addressing, Compare, Dpp, Instruction, Memory, MemoryKind, Modifier, Op, Operand, Placement,
    Segment, Slot, Update,
};
use crate::model::{Alternative, Fact, Model, Stepping};
use crate::wave::Wave;
use crate::world::World;
use immediate::disputed_constant;
use std::fmt;

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Following,
    /// To this byte offset from the start of the code.
    Offset(i64),
    /// To an address that is not known to lie in the code. An event holds it.
    Elsewhere,
    End,
}

/// Why an instruction could not be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    NoSemantics,
    /// It has no semantics with this modifier or operand.
    Unsupported(&'static str),
    /// No source says what it does here.
    Undefined(&'static str),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Stop::NoSemantics => f.write_str("has no semantics yet"),
            Stop::Unsupported(what) => write!(f, "has no semantics yet with {what}"),
            Stop::Undefined(why) => write!(f, "has an unknown result: {why}"),
        }
    }
}

type Done = Result<(), Stop>;
type Handler<D> = fn(&mut Step<'_, D>) -> Done;

/// The slots that most instructions use, decoded ahead of time.
const COMMON_SLOTS: [Slot; 5] = [Slot::Dst, Slot::Sdst, Slot::Src0, Slot::Src1, Slot::Src2];

/// What an opcode stands for, looked up ahead of time.
#[derive(Clone)]
enum Behaviour<D: Domain> {
    Handler(Handler<D>),
    Alu(alu::Operation<D>),
    Approximate(approximate::Form),
    Atomic(atomic::Form),
    Block(Memory),
    Compare(Compare),
    Dual(Box<[Prepared<D>; 2]>),
    Event,
    Lds(Memory),
    Logic(salu::Logic),
    Matrix(matrix::Form),
    Memory(Memory),
    Scaled(scaled::Form),
}

impl<D: Domain> Behaviour<D> {
    fn of_op(op: Op) -> Option<Self> {
        let (op, attributes) = (op.single(), &op.row().attributes);
        let tables = [
            salu::handler,
            control::handler,
            carry::handler,
            conversion::handler,
            cross_lane::handler,
            double::handler,
            elements::handler,
            fp8::handler,
            moves::handler,
            partial::handler,
            tensor::handler,
        ];
        (tables.iter().find_map(|table| table(op)).map(Behaviour::Handler))
            .or_else(|| alu::Operation::of(op).map(Behaviour::Alu))
            .or_else(|| salu::Logic::of(op).map(Behaviour::Logic))
            .or_else(|| attributes.compare.map(Behaviour::Compare))
            .or_else(|| approximate::Form::of(op).map(Behaviour::Approximate))
            .or_else(|| matrix::Form::of(op).map(Behaviour::Matrix))
            .or_else(|| scaled::Form::of(op).map(Behaviour::Scaled))
            .or_else(|| event::is_event(op).then_some(Behaviour::Event))
            .or_else(|| attributes.memory.and_then(Behaviour::of_memory))
    }

    fn of_memory(memory: Memory) -> Option<Self> {
        use MemoryKind::*;
        match (memory.kind, memory.segment) {
            _ if memory.monitor || memory.width.placement == Placement::Transposed(6) => None,
            (Prefetch | Cache, _) => None,
            (Load | Store | Atomic(Update::Swap), Segment::Lds) => Some(Behaviour::Lds(memory)),
            (Atomic(update), _) => atomic::Form::of(memory, update).map(Behaviour::Atomic),
            _ if memory.addressing == Addressing::Block => Some(Behaviour::Block(memory)),
            (Load | Store | ToLds | FromLds, _) => Some(Behaviour::Memory(memory)),
        }
    }

    fn of(instruction: &Instruction) -> Result<Self, Stop> {
        let behaviour = match instruction.halves() {
            Some(halves) => {
                let halves = halves.map(Prepared::new);
                halves
                    .iter()
                    .find_map(|half| half.behaviour.as_ref().err())
                    .map_or(Ok(()), |stop| Err(*stop))?;
                Behaviour::Dual(Box::new(halves))
            }
            None => Behaviour::of_op(instruction.op()).ok_or(Stop::NoSemantics)?,
        };
        if instruction.has_undefined_bits() {
            return Err(Stop::Undefined("a reserved bit is set"));
        }
        let dispute = instruction.operands().find_map(|it| disputed_constant(instruction, it));
        if let Some(why) = dispute {
            return Err(Stop::Undefined(why));
        }
        Ok(behaviour)
    }
}

/// An instruction made ready to run many times.
#[derive(Clone)]
pub struct Prepared<D: Domain> {
    instruction: Instruction,
    behaviour: Result<Behaviour<D>, Stop>,
    direct: Option<Box<direct::Direct<D>>>,
    operands: [Option<Operand>; COMMON_SLOTS.len()],
    dpp: Option<Dpp>,
    clamp: bool,
    omod: u8,
    keeps_scc: bool,
    holes: Vec<(Hole, crate::word::Wide<D::Value>)>,
}

impl<D: Domain> Prepared<D> {
    pub fn new(instruction: Instruction) -> Self {
        let behaviour = Behaviour::of(&instruction);
        let direct = match &behaviour {
            Ok(Behaviour::Alu(operation)) => operation.direct(&instruction),
            _ => None,
        };
        Prepared {
            instruction,
            behaviour,
            direct,
            operands: COMMON_SLOTS.map(|slot| instruction.operand(slot)),
            dpp: instruction.dpp(),
            clamp: instruction.modifier(Modifier::Clamp) != 0,
            omod: instruction.modifier(Modifier::Omod) as u8,
            keeps_scc: instruction.names_ttmp_result(),
            holes: Vec::new(),
        }
    }

    pub fn instruction(&self) -> &Instruction {
        &self.instruction
    }

    /// Whether it ran the short way.
    #[inline(always)]
    fn ran_directly(&self, domain: D, wave: &mut Wave<D>) -> bool {
        self.direct.as_ref().is_some_and(|direct| direct.run(domain, wave).is_some())
    }

    pub fn has_semantics(&self) -> bool {
        self.behaviour.is_ok()
    }
}

/// A wave of one stepping, in its world.
pub struct Machine<'a, D: Domain> {
    pub domain: D,
    pub model: Model,
    pub stepping: Stepping,
    pub wave: &'a mut Wave<D>,
    pub world: &'a mut dyn World<D>,
}

impl<D: Domain> Machine<'_, D> {
    /// Runs the instruction that lies `offset` bytes into the code. After a [`Stop`], the state
    /// that the instruction writes means nothing.
    #[inline(always)]
    pub fn execute(&mut self, prepared: &Prepared<D>, offset: u64) -> Result<Next, Stop> {
        if prepared.ran_directly(self.domain, self.wave) {
            return Ok(Next::Following);
        }
        self.take_step(prepared, offset)
    }

    #[inline(never)]
    fn take_step(&mut self, prepared: &Prepared<D>, offset: u64) -> Result<Next, Stop> {
        let mut step = Step {
            domain: self.domain,
            model: self.model,
            stepping: self.stepping,
            wave: self.wave,
            world: self.world,
            prepared,
            offset,
            next: Next::Following,
            clamp: prepared.clamp,
            omod: prepared.omod,
            written_lanes: None,
        };
        step.run().map(|()| step.next)
    }
}

/// One instruction as it runs.
struct Step<'a, D: Domain> {
    domain: D,
    model: Model,
    stepping: Stepping,
    wave: &'a mut Wave<D>,
    world: &'a mut dyn World<D>,
    prepared: &'a Prepared<D>,
    offset: u64,
    next: Next,
    /// Output modifiers that the handler has yet to take.
    clamp: bool,
    omod: u8,
    /// The lanes that DPP lets write, once it has fetched its source.
    written_lanes: Option<Scalar<D>>,
}

impl<D: Domain> Step<'_, D> {
    #[inline(always)]
    fn run(&mut self) -> Done {
        let prepared = self.prepared;
        match prepared.behaviour.as_ref().map_err(|stop| *stop)? {
            Behaviour::Handler(handler) => handler(self),
            Behaviour::Alu(operation) => operation.run(self),
            Behaviour::Approximate(form) => form.run(self),
            Behaviour::Atomic(form) => form.run(self),
            Behaviour::Block(memory) => block::run(self, *memory),
            Behaviour::Compare(compare) => compare::run(self, *compare),
            Behaviour::Dual(halves) => dual::run(self, halves),
            Behaviour::Event => event::run(self),
            Behaviour::Lds(memory) => lds::run(self, *memory),
            Behaviour::Logic(logic) => logic.run(self),
            Behaviour::Matrix(form) => form.run(self),
            Behaviour::Memory(memory) => vmem::run(self, *memory),
            Behaviour::Scaled(form) => form.run(self),
        }?;
        match self {
            Step { clamp: true, .. } => Err(Stop::Unsupported("clamp")),
            Step { omod: 1.., .. } => Err(Stop::Unsupported("an output modifier")),
            Step { written_lanes: None, .. } if prepared.dpp.is_some() => {
                Err(Stop::Unsupported("DPP"))
            }
            _ => Ok(()),
        }
    }

    /// A modifier that selects what is done. [`Step::immediate`] gives those that are numbers.
    fn modifier(&self, modifier: Modifier) -> u32 {
        debug_assert!(!immediate::OFFSETS.contains(&modifier));
        self.prepared.instruction.modifier(modifier)
    }

    /// Whether `clamp` is set. The caller now answers for its effect.
    fn take_clamp(&mut self) -> bool {
        std::mem::take(&mut self.clamp)
    }

    /// The model's reading of `fact`, which the run now relies on.
    fn reading(&mut self, fact: Fact) -> Option<Alternative> {
        self.rely_on(fact);
        self.model.reading(fact)
    }

    #[inline(always)]
    fn rely_on(&mut self, fact: Fact) {
        self.wave.assumptions.insert(fact);
    }

    /// Whether this is A0, and it must keep the condition `fact`.
    fn bound_by(&self, fact: Fact) -> bool {
        self.stepping == Stepping::A0 && self.model.enforces(fact)
    }
}
