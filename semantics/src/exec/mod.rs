//! What each instruction does, written once for every domain.
//!
//! Each family has a `handler` table from mnemonic to behaviour. An instruction with no row, or
//! with a modifier that its row does not ask for, stops the run: nothing is guessed.

mod compare;
mod control;
mod event;
mod float;
mod fp8;
mod integer;
mod lds;
mod matrix;
mod operands;
mod salu;
mod vmem;

use crate::domain::Domain;
use crate::isa::{Instruction, Modifier, Operand, Slot, Unit};
use crate::model::{Alternative, Fact, Model, Stepping};
use crate::wave::Wave;
use crate::world::World;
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

/// An instruction made ready to run many times.
#[derive(Clone)]
pub struct Prepared<D: Domain> {
    instruction: Instruction,
    handler: Result<Handler<D>, Stop>,
    operands: [Option<Operand>; COMMON_SLOTS.len()],
    clamp: bool,
    omod: u8,
}

impl<D: Domain> Prepared<D> {
    pub fn new(instruction: Instruction) -> Self {
        let name = instruction.mnemonic();
        let handler = match instruction.unit() {
            _ if instruction.halves().is_some() => None,
            Unit::Salu | Unit::Control => salu::handler(name).or_else(|| control::handler(name)),
            Unit::Valu => integer::handler(name)
                .or_else(|| float::handler(name))
                .or_else(|| fp8::handler(name))
                .or_else(|| compare::handler(name)),
            Unit::Matrix => matrix::handler(name),
            Unit::Lds => lds::handler(name),
            Unit::Smem | Unit::Vmem | Unit::Tensor => vmem::handler(name),
        };
        let handler = match handler.or_else(|| event::handler(name)) {
            None => Err(Stop::NoSemantics),
            Some(_) if instruction.dpp().is_some() => Err(Stop::Unsupported("DPP")),
            Some(_) if instruction.has_undefined_bits() => {
                Err(Stop::Undefined("a reserved bit is set"))
            }
            Some(handler) => Ok(handler),
        };
        Prepared {
            instruction,
            handler,
            operands: COMMON_SLOTS.map(|slot| instruction.operand(slot)),
            clamp: instruction.modifier(Modifier::Clamp) != 0,
            omod: instruction.modifier(Modifier::Omod) as u8,
        }
    }

    pub fn instruction(&self) -> &Instruction {
        &self.instruction
    }

    pub fn has_semantics(&self) -> bool {
        self.handler.is_ok()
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
    #[inline]
    pub fn execute(&mut self, prepared: &Prepared<D>, offset: u64) -> Result<Next, Stop> {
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
        };
        prepared.handler?(&mut step)?;
        match step {
            Step { clamp: true, .. } => Err(Stop::Unsupported("clamp")),
            Step { omod: 1.., .. } => Err(Stop::Unsupported("an output modifier")),
            Step { next, .. } => Ok(next),
        }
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
}

impl<D: Domain> Step<'_, D> {
    fn name(&self) -> &'static str {
        self.prepared.instruction.mnemonic()
    }

    fn modifier(&self, modifier: Modifier) -> u32 {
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

/// A handler that computes `Dst` from the named sources, lane by lane.
macro_rules! lanewise {
    (|$($source:ident),*| $body:expr) => {
        |step| step.lanewise(#[inline(always)] |[$($source),*]| $body)
    };
}
use lanewise;
