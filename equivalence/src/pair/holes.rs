//! A pair in which some numbers are left open, so that one proof covers all their values.

use super::goals::{Failure, goals};
use super::paths::{MAX_PATHS, Paths};
use super::prove::{Outcome, Prover};
use super::run::{Exit, Program};
use super::{Checker, Pair, Problem, stream};
use crate::solver::{Effort, Id, Query};
use crate::term::{Head, Symbolic, Term, Terms};
use crate::{Precondition, State};
use bumpalo::Bump;
use rjcheck_semantics::exec::Hole;
use rjcheck_semantics::isa::Register;
use rjcheck_semantics::model::{Facts, Stepping};
use rjcheck_semantics::word::{Wide, Word};
use rjcheck_semantics::world::Input;

/// A number in the code, and the steps of [`Holes::query`] that give its low and its high word.
pub(crate) struct Filled {
    pub stepping: Stepping,
    /// The word at which its instruction starts.
    pub word: usize,
    /// Which half of a VOPD that is.
    pub part: usize,
    pub hole: Hole,
    pub steps: [Id; 2],
}

pub(crate) struct Holes {
    /// Computes every open number from the parameters. It holds for the values that are meant.
    pub query: Query,
    /// The parameter word that each input of the query is.
    pub parameters: Vec<u32>,
    pub filled: Vec<Filled>,
    /// Preconditions, each with the step that it compares with in place of its own number.
    pub bounds: Vec<(Precondition, Id)>,
}

/// Whether a pair holds for all values of its open numbers.
pub(crate) enum Generality {
    Proved(Facts),
    /// The states give values of the parameters at which it may fail.
    Doubted {
        suspects: Vec<State>,
        reason: String,
    },
}

impl Holes {
    /// Puts terms into the holes of `programs`, and returns what is assumed of them.
    pub(super) fn open<'a>(
        &self,
        terms: &'a Terms<'a>,
        problem: &Problem,
        programs: &mut [Program<Symbolic<'a>>; 2],
    ) -> Vec<Term<'a>> {
        let mut parameters = self.parameters.iter().map(|&index| terms.parameter(index));
        let values = self.query.evaluate(|| parameters.next().unwrap_or(Term::Const(0)));
        let value = |step: Id| Word(values[step as usize]);
        for &Filled { stepping, word, part, hole, steps: [lo, hi] } in &self.filled {
            let program = &mut programs[usize::from(stepping == Stepping::A0)];
            program.fill(word, part, hole, Wide { lo: value(lo), hi: value(hi) });
        }
        let bounds = self.bounds.iter().map(|&(bound, step)| {
            let entry = match bound.register {
                Register::Vgpr(vgpr) => terms.make(Head::Vgpr(vgpr), &[terms.lane()]),
                Register::Sgpr(sgpr) => terms.make(Head::Input(Input::Sgpr(sgpr)), &[]),
                _ => return Term::Const(1),
            };
            bound.holds_against(problem.pin(bound.register, Word(entry)), value(step)).0
        });
        bounds.chain(values.last().copied()).collect()
    }
}

impl Checker {
    /// Tries to prove `pair` with its `holes` open. No emulator can run that, so it refutes nothing.
    pub(crate) fn generalize(&self, pair: &Pair, holes: &Holes, effort: Effort) -> Generality {
        let problem = Problem { holes: Some(holes), effort, ..Problem::new(pair, self) };
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let attempt = |problem: &Problem, paths| self.generalize_on(&terms, problem, paths);
        self.on_paths(&terms, &problem, attempt, |it| matches!(it, Generality::Proved(_)))
    }

    fn generalize_on<'a>(
        &self,
        terms: &'a Terms<'a>,
        problem: &Problem,
        paths: Paths<'a>,
    ) -> Generality {
        if !paths.is_complete {
            let reason = format!("the pair has more than {MAX_PATHS} paths");
            return Generality::Doubted { suspects: Vec::new(), reason };
        }
        let doubt = |outcome: Outcome, reason: Option<String>| match outcome {
            Outcome::Proved => None,
            Outcome::Doubted(suspects) => {
                let reason = reason.unwrap_or("the solver's counterexample does not replay".into());
                Some(Generality::Doubted { suspects, reason })
            }
            Outcome::Unknown(reason) => Some(Generality::Doubted { suspects: Vec::new(), reason }),
        };
        let mut assumptions = Facts::default();
        for path in &paths.found {
            let mut prover = Prover::new(terms, &self.solver, problem, path, problem.effort);
            let found = stream::judge(problem, path);
            let is_invalid = matches!(path.sides.b0.exit, Exit::Invalid(_));
            let messages = found.findings.into_iter().map(|finding| finding.message);
            let invalid = is_invalid.then(|| "B0 reaches a word that is no instruction".into());
            if let Some(reason) = messages.chain(found.undecided).chain(invalid).next() {
                match doubt(
                    prover.prove(&rjcheck_semantics::word::Bit::from(false).into()),
                    Some(reason),
                ) {
                    Some(doubted) => return doubted,
                    None => continue,
                }
            }
            for (failure, claim) in goals(problem, path, &mut prover) {
                let reason = if let Failure::Doubt(reason) = failure { Some(reason) } else { None };
                if let Some(doubted) = doubt(prover.prove(&claim), reason) {
                    return doubted;
                }
            }
            assumptions |= found.assumptions;
            assumptions |= path.sides.b0.wave.assumptions;
            assumptions |= path.sides.a0.wave.assumptions;
        }
        Generality::Proved(assumptions)
    }
}
