//! Does this A0 sequence do what this B0 sequence does?
//!
//! Both sides are run along every path with terms for values ([`paths`]). The order of
//! instructions is judged as it stands ([`stream`], [`links`]). What has to match becomes claims
//! ([`goals`]), which go to the cheapest decider first ([`decide`]). No witness is shown before
//! the emulator has replayed it ([`emulate`]).

mod checker;
mod compare;
mod decide;
mod emulate;
mod entry;
mod explain;
mod floats;
mod goals;
mod grids;
mod holes;
mod inexact;
mod links;
mod log;
mod merge;
mod modes;
mod order;
mod paths;
mod prove;
mod races;
mod reentry;
mod regroup;
mod run;
mod shrink;
mod stream;
mod tolerance;
mod unmodelled;
mod ways;

pub use checker::Checker;
pub(crate) use holes::{Filled, Generality, Holes};
pub(crate) use links::Route;
#[cfg(test)]
pub(crate) use paths::dword_address;

use crate::solver::Effort;
use crate::{Allow, Dead, Fragment, Precondition, Relaxation};
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::isa::{AccessKind, Flow, Register, Sgpr, Unit};
use rjcheck_semantics::model::{Fact, Model, Stepping};
use rjcheck_semantics::word::{Bit, Value, Word};
use rjcheck_semantics::world::Input;
use run::Program;

/// A B0 sequence, its replacement, and what is declared about them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Pair {
    pub b0: Fragment,
    pub a0: Fragment,
    pub dead: Dead,
    pub preconditions: Vec<Precondition>,
    /// Relaxations besides those of the checker's options.
    pub allow: Allow,
    /// The pair is part of a program, whose forms, waits and spacing are checked as a whole.
    pub(crate) is_embedded: bool,
    /// When that program's time is up.
    pub(crate) deadline: Option<std::time::Instant>,
}

impl Pair {
    /// The most words that one side may have.
    pub const MAX_WORDS: usize = 16_384;

    pub fn new(b0: Fragment, a0: Fragment) -> Pair {
        Pair { b0, a0, ..Pair::default() }
    }
}

/// What a witness is meant to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Aim {
    Value,
    /// A0 is in a state that this fact bars.
    Legal(Fact),
}

/// A pair, with all that one check assumes of it.
#[derive(Clone)]
struct Problem<'a> {
    pair: &'a Pair,
    model: Model,
    allow: Allow,
    preconditions: Vec<Precondition>,
    modes: Option<modes::Modes>,
    /// The numbers that are left open. Only terms can run such a problem.
    holes: Option<&'a Holes>,
    /// How often one instruction may run.
    unroll: u16,
    /// The most that any query gets.
    effort: Effort,
}

const EXEC: Register = Register::Sgpr(Sgpr::EXEC_LO);

/// The register that `input` is the entry value of.
fn register_of(input: Input) -> Option<Register> {
    match input {
        Input::Sgpr(sgpr) => Some(Register::Sgpr(sgpr)),
        Input::Scc => Some(Register::Scc),
        Input::Mode => Some(Register::Mode),
        _ => None,
    }
}

/// Whether `code` always runs a WMMA under the entry EXEC.
fn opens_with_wmma(code: &Fragment) -> bool {
    for (_, instruction) in code.instructions() {
        let mut accesses = instruction.accesses(Default::default());
        if instruction.unit() == Unit::Matrix {
            return true;
        } else if instruction.flow() != Flow::Next
            || instruction.indexes_registers()
            || accesses.any(|access| {
                access.kind != AccessKind::Read
                    && access.registers().any(|register| register == EXEC)
            })
        {
            break;
        }
    }
    false
}

impl<'a> Problem<'a> {
    fn new(pair: &'a Pair, checker: &Checker) -> Problem<'a> {
        let options = &checker.options;
        let mut preconditions = pair.preconditions.clone();
        // The WMMA makes this a premise anyway. As a constant it simplifies every term.
        preconditions.extend(
            opens_with_wmma(&pair.b0).then(|| Precondition::bits(EXEC, u32::MAX, u32::MAX)),
        );
        Problem {
            pair,
            model: options.model,
            allow: options.allow | pair.allow,
            preconditions,
            modes: None,
            holes: None,
            // A program follows its own loops.
            unroll: if pair.is_embedded { 1 } else { checker.unroll },
            effort: Effort::Full,
        }
    }

    fn regroups(&self) -> bool {
        self.allow.has(Relaxation::Regrouping)
    }

    fn programs<D: Domain>(&self) -> [Program<'a, D>; 2] {
        [Program::new(Stepping::B0, &self.pair.b0), Program::new(Stepping::A0, &self.pair.a0)]
    }

    fn bounds(&self, register: Register) -> impl Iterator<Item = &Precondition> {
        self.preconditions.iter().filter(move |precondition| precondition.register == register)
    }

    /// The entry value `word` of `register`, with the bits that the preconditions fix.
    fn pin<V: Value>(&self, register: Register, word: Word<V>) -> Word<V> {
        let ranges = || self.bounds(register).filter(|bound| !bound.is_setting());
        let set = |word| {
            self.bounds(register).filter(|it| it.is_setting()).fold(word, |word, it| it.pin(word))
        };
        let pinned = set(ranges().fold(word, |word, bound| bound.pin(word)));
        if !matches!(register, Register::Vgpr(_)) || ranges().nth(1).is_none() {
            return pinned;
        }
        // One bound can move a word out of another, and the premises speak of one lane only.
        let meets = |word| ranges().fold(true.into(), |all: Bit<V>, bound| all & bound.holds(word));
        let mut edges = ranges().flat_map(Precondition::edges).map(|edge| set(edge.into()));
        edges
            .find(|&edge| meets(edge).known() == Some(true))
            .map_or(pinned, |edge| meets(pinned).select(pinned, edge))
    }
}
