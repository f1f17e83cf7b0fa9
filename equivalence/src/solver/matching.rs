//! Finds the steps of a query that are always equal, and makes them one.
//!
//! z3 does not see that two adders compute the same, even where they differ only in how they take their
//! operands apart. Random inputs suggest which steps are equal, and z3 proves that of one after
//! another, from the inputs on. Each proof is small, since all before it is shared by then.

use super::exponents::Case;
use super::query::{Posed, Query, Step};
use super::{Answer, Bounds, Solver};
use crate::sample::edge_word;
use crate::term::{Term, Terms};
use bumpalo::Bump;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rjcheck_semantics::word::{Bit, Value, Word};

/// How many random inputs are tried, and how many of those within the case are kept.
const TRIALS: usize = 4096;
const SAMPLES: usize = 256;
/// How often z3 is asked whether two steps are equal, and how often it may give up on that.
const MAX_QUESTIONS: usize = 400;
const MAX_FAILURES: usize = 8;

fn is_within<V: Value>(case: &Case, values: &[V]) -> Bit<V> {
    case.iter().fold(true.into(), |all: Bit<V>, (step, range)| {
        let value = Word(values[*step as usize]);
        all & value.ge(*range.start()) & value.le(*range.end())
    })
}

struct Matcher<'a, 'q> {
    solver: &'q Solver,
    query: &'q Query,
    inputs: Vec<Term<'a>>,
    /// That the inputs lie within the case.
    premise: Bit<Term<'a>>,
    /// The value of each step, for some such inputs.
    samples: Vec<Vec<u32>>,
}

impl<'a> Matcher<'a, '_> {
    /// Looks for inputs of the query, within the case, that make `wanted` 1.
    fn ask(&self, wanted: Bit<Term<'a>>, bounds: Bounds) -> Answer {
        let wanted = wanted & self.premise;
        if wanted.known() == Some(false) {
            return Answer::Impossible;
        }
        let posed = Posed::as_it_is(wanted, &self.inputs);
        match self.solver.ask_by(posed.query.quickest_method(), &posed.query, bounds) {
            Answer::Possible(model) => {
                let values = posed.query.values(&model);
                Answer::Possible(
                    self.inputs.iter().map(|it| values[posed.steps[it] as usize]).collect(),
                )
            }
            answer => answer,
        }
    }

    /// A constant, or else the first of the `earlier` steps, that no sample tells from the next step.
    fn candidate(&self, earlier: &[Term<'a>]) -> Option<Term<'a>> {
        let next = earlier.len();
        let constant = self.samples.first().map_or(0, |values| values[next]);
        if self.samples.iter().all(|values| values[next] == constant) {
            return Some(Term::Const(constant));
        }
        let is_alike =
            |&step: &usize| self.samples.iter().all(|values| values[step] == values[next]);
        (0..next).find(is_alike).map(|step| earlier[step])
    }

    /// The last step, over steps that were made one where they are equal within the case.
    fn matched(&mut self, bounds: impl Fn() -> Bounds) -> Term<'a> {
        let (mut terms, mut inputs) = (Vec::<Term<'a>>::new(), self.inputs.clone().into_iter());
        let (mut questions, mut failures) = (0, 0);
        for step in &self.query.steps {
            let mut term = step.apply(&terms, || inputs.next().unwrap_or(Term::Const(0)));
            let is_inner =
                !matches!(step, Step::Input { .. }) && terms.len() + 1 < self.query.steps.len();
            while is_inner
                && term.known().is_none()
                && questions < MAX_QUESTIONS
                && failures < MAX_FAILURES
            {
                let Some(other) = self.candidate(&terms).filter(|&it| it != term) else { break };
                questions += 1;
                match self.ask(Word(term).ne(Word(other)), bounds().brief().brief()) {
                    Answer::Impossible => term = other,
                    Answer::Possible(found) => {
                        self.samples.push(self.query.values(&found));
                        continue;
                    }
                    Answer::Unknown(_) => failures += 1,
                }
                break;
            }
            terms.push(term);
        }
        terms[terms.len() - 1]
    }
}

impl Solver {
    /// Whether some inputs within `case` satisfy `query`.
    pub(super) fn by_matching(
        &self,
        query: &Query,
        case: &Case,
        bounds: impl Fn() -> Bounds,
    ) -> Answer {
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let inputs: Vec<_> =
            (0..).zip(query.inputs()).map(|(index, _)| terms.parameter(index)).collect();
        let premise = is_within(case, &query.values(&inputs));
        let mut random = Pcg64Mcg::seed_from_u64(0);
        // Most trials fall outside the case, which the first steps show.
        let deciding = case.iter().map(|it| it.0 as usize + 1).max().unwrap_or(0);
        let trials = (0..TRIALS).filter_map(|_| {
            rjcheck_semantics::cancel::checkpoint();
            let mut values = Vec::new();
            for (id, step) in query.steps.iter().enumerate() {
                values.push(step.apply(&values, || edge_word(&mut random)));
                (id + 1 != deciding || is_within(case, &values).0 == 1).then_some(())?;
            }
            Some(values)
        });
        let samples = trials.take(SAMPLES).collect();
        let mut matcher = Matcher { solver: self, query, inputs, premise, samples };
        let last = matcher.matched(&bounds);
        match matcher.ask(Word(last).eq(1), bounds().brief()) {
            Answer::Possible(found) if !query.holds(&found) => {
                Answer::Unknown("internal error: a matched query has another answer".into())
            }
            answer => answer,
        }
    }
}
