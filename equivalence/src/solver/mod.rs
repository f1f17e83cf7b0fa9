//! Answers queries, each distinct one once.

mod ask;
mod exponents;
mod matching;
mod multipliers;
mod query;
mod smt;
mod sweep;

pub use ask::{Answer, Bounds, Budget, Method};
pub use query::{Id, Posed, Query, application, leaves};
pub use sweep::Sweep;

use crate::Progress;
use crate::sample::edge_word;
use query::Step;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rjcheck_semantics::word::Op;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::Instant;

/// Random inputs tried before z3 is started.
const TRIALS: usize = 64;
/// Trying this many values of a number costs less than asking z3 for the least.
const SMALL_NUMBERS: u32 = 1 << 16;

/// A sweep of this many inputs costs less than splitting the query.
const QUICK_SWEEP: u64 = 1 << 28;

/// A query with this many high words of products, as one f64 product has, only gets a first try.
/// z3 does not settle such circuits with any budget, and takes gigabytes over them.
const HOPELESS_MULTIPLIERS: usize = 4;

/// One with more than this many is not asked. z3 does not count the work of building them.
const MAX_MULTIPLIERS: usize = 64;

/// How much may be spent on a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Only an answer that is already known.
    Recall,
    Brief,
    Full,
}

/// What the sweeps so far have covered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Swept {
    /// Obligations that z3 proved and a sweep proved again.
    pub obligations: usize,
    /// The inputs tried for them.
    pub inputs: u64,
    /// Obligations that z3 proved, with too many input bits to sweep.
    pub too_wide: usize,
}

/// Results by query. A thread that wants one which another is making waits for it.
struct Memo<T>(RwLock<FxHashMap<Query, Arc<OnceLock<T>>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Memo(RwLock::default())
    }
}

impl<T: Clone> Memo<T> {
    fn get(&self, query: &Query) -> Option<T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(query)?.get().cloned()
    }

    fn forget(&self, query: &Query) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).remove(query);
    }

    fn any(&self, test: impl Fn(&T) -> bool) -> bool {
        let slots = self.0.read().unwrap_or_else(PoisonError::into_inner);
        slots.values().filter_map(|slot| slot.get()).any(test)
    }

    fn get_or_make(&self, query: &Query, make: impl FnOnce() -> T) -> T {
        self.get(query).unwrap_or_else(|| {
            let mut slots = self.0.write().unwrap_or_else(PoisonError::into_inner);
            let slot = slots.entry(query.clone()).or_default().clone();
            drop(slots);
            slot.get_or_init(make).clone()
        })
    }
}

/// Random inputs that satisfy `query`, if a few tries find any.
fn guess(query: &Query) -> Option<Vec<u32>> {
    let mut random = Pcg64Mcg::seed_from_u64(0);
    let mut trials = (0..TRIALS).map(|trial| {
        let word = |_| if trial == 0 { 0 } else { edge_word(&mut random) };
        query.inputs().map(word).collect::<Vec<_>>()
    });
    trials.find(|inputs| query.holds(inputs))
}

/// Inputs that satisfy `query`, of which one is among `words`, and the others are all 0 or all ones.
fn with_one_of(query: &Query, words: impl Iterator<Item = u32>) -> Option<Vec<u32>> {
    let count = query.inputs().count();
    let mut tries = words.flat_map(|word| {
        [0, u32::MAX].into_iter().flat_map(move |others| {
            let with =
                move |index| (0..count).map(|it| if it == index { word } else { others }).collect();
            (0..count).map(with)
        })
    });
    tries.find(|inputs: &Vec<u32>| query.holds(inputs))
}

#[derive(Default)]
pub struct Solver {
    bounds: Bounds,
    /// Where each query sent to z3 is written.
    dump: Option<PathBuf>,
    /// What a first try gave.
    answers: Memo<Answer>,
    /// What the whole budget gave, where a first try was not enough.
    late_answers: Memo<Answer>,
    examples: Memo<Answer>,
    witnesses: Memo<Option<Vec<u32>>>,
    /// What z3 proved since the last sweep.
    unswept: Mutex<Vec<Query>>,
}

impl Solver {
    pub fn new(bounds: Bounds, dump: Option<PathBuf>) -> Solver {
        Solver { bounds, dump, ..Solver::default() }
    }

    pub fn answer(&self, query: &Query, effort: Effort, deadline: Option<Instant>) -> Answer {
        rjcheck_semantics::cancel::checkpoint();
        let bounds = || self.bounds.until(deadline);
        let kept = |memo: &Memo<Answer>, make: &dyn Fn() -> Answer| {
            let answer = memo.get_or_make(query, make);
            // A later job has its own time.
            if matches!(answer, Answer::Unknown(_)) && bounds().budget.time.is_zero() {
                memo.forget(query);
            }
            answer
        };
        if effort == Effort::Recall {
            return self.answers.get(query).unwrap_or(Answer::Unknown(String::new()));
        }
        match kept(&self.answers, &|| self.try_briefly(query, deadline)) {
            Answer::Unknown(_) if effort == Effort::Brief => Answer::Unknown(
                "z3 ran out of the share of its budget that a first try gets".into(),
            ),
            Answer::Unknown(reason) if query.count(Op::MulHi) >= HOPELESS_MULTIPLIERS => {
                Answer::Unknown(format!("{reason}, which is cut short for wide multipliers"))
            }
            Answer::Unknown(_) => kept(&self.late_answers, &|| self.try_fully(query, deadline)),
            answer => answer,
        }
    }

    /// Inputs that satisfy a query about a few numbers, the same with every version of z3. Most such
    /// queries are satisfied at or next to one of their own constants.
    pub fn example(&self, query: &Query) -> Answer {
        self.examples.get_or_make(query, || {
            let constants = query.steps.iter().filter_map(|step| match *step {
                Step::Const(bits) => Some(bits),
                _ => None,
            });
            let constants: BTreeSet<_> = constants.chain([0]).collect();
            // A value that was ruled out is a constant too, so the neighbours come first.
            let near =
                constants.iter().flat_map(|bits| [bits.wrapping_sub(1), bits.wrapping_add(1)]);
            let near = near.filter(|word| !constants.contains(word));
            let words: Vec<_> = near.chain(constants.iter().copied()).collect();
            // Each word of a 64-bit number may have to be a constant of its own.
            let with_two = || {
                let mut pairs = words.iter().flat_map(|&a| words.iter().map(move |&b| vec![a, b]));
                (query.inputs().count() == 2).then(|| pairs.find(|it| query.holds(it)))?
            };
            if let Some(inputs) = with_one_of(query, words.iter().copied()).or_else(with_two) {
                return Answer::Possible(inputs);
            }
            match self.ask(query, self.bounds) {
                Answer::Possible(found) => Answer::Possible(
                    with_one_of(query, 0..SMALL_NUMBERS)
                        .unwrap_or_else(|| self.witness(query, found, None)),
                ),
                answer => answer,
            }
        })
    }

    /// Inputs that satisfy `query`, as `found` does, but are the same with every version of z3.
    pub fn witness(&self, query: &Query, found: Vec<u32>, deadline: Option<Instant>) -> Vec<u32> {
        let make =
            || guess(query).or_else(|| query.least(found.clone(), self.bounds.until(deadline)));
        self.witnesses.get_or_make(query, make).unwrap_or(found)
    }

    /// Whether z3 has given up on anything.
    pub fn gave_up(&self) -> bool {
        self.answers.any(|answer| matches!(answer, Answer::Unknown(_)))
            || self.examples.any(|answer| matches!(answer, Answer::Unknown(_)))
            || self.witnesses.any(Option::is_none)
    }

    /// How many distinct queries were asked.
    pub fn distinct(&self) -> usize {
        self.answers.0.read().unwrap_or_else(PoisonError::into_inner).len()
    }

    fn try_briefly(&self, query: &Query, deadline: Option<Instant>) -> Answer {
        if let Some(inputs) = guess(query) {
            return Answer::Possible(inputs);
        }
        let bounds = || self.bounds.until(deadline).brief();
        let abstracted =
            (bounds().budget.resources > 0).then(|| query.without_multipliers()).flatten();
        let is_impossible =
            |it: &Query| guess(it).is_none() && self.ask(it, bounds()) == Answer::Impossible;
        match abstracted.filter(is_impossible) {
            Some(_) => self.noted(query, Answer::Impossible),
            None => self.noted(query, self.ask_by(query.quickest_method(), query, bounds())),
        }
    }

    fn try_fully(&self, query: &Query, deadline: Option<Instant>) -> Answer {
        let (bounds, sweep) = (|| self.bounds.until(deadline), Sweep::plan(query));
        if sweep.as_ref().is_none_or(|sweep| sweep.inputs() > QUICK_SWEEP)
            && let Some(answer) = self.by_exponent(query, bounds())
        {
            return self.noted(query, answer);
        }
        let swept = sweep.and_then(|sweep| sweep.run_within(bounds().budget));
        match swept {
            Some(found) => found.map_or(Answer::Impossible, Answer::Possible),
            None => self.noted(query, self.ask(query, bounds())),
        }
    }

    /// Keeps what z3 proved for the next sweep.
    fn noted(&self, query: &Query, answer: Answer) -> Answer {
        if answer == Answer::Impossible {
            self.unswept.lock().unwrap_or_else(PoisonError::into_inner).push(query.clone());
        }
        answer
    }

    fn ask(&self, query: &Query, bounds: Bounds) -> Answer {
        self.ask_by(Method::Words, query, bounds)
    }

    fn ask_by(&self, method: Method, query: &Query, bounds: Bounds) -> Answer {
        if bounds.budget.resources == 0 || bounds.budget.time.is_zero() {
            return Answer::Unknown(bounds.limit(std::time::Duration::ZERO, ""));
        } else if query.count(Op::MulHi) > MAX_MULTIPLIERS {
            return Answer::Unknown(format!(
                "a query has more than {MAX_MULTIPLIERS} wide multipliers"
            ));
        } else if query.circuit_bytes() > bounds.memory {
            return Answer::Unknown("a query is too large for z3 within the memory limit".into());
        }
        if let Err(error) = self.write_out(query) {
            return Answer::Unknown(format!("a query could not be written: {error}"));
        }
        match query.ask_z3(method, bounds) {
            Answer::Possible(inputs) if !query.holds(&inputs) => {
                Answer::Unknown("internal error: z3's model does not satisfy the query".into())
            }
            answer => answer,
        }
    }

    fn write_out(&self, query: &Query) -> std::io::Result<()> {
        let Some(folder) = &self.dump else { return Ok(()) };
        std::fs::create_dir_all(folder)?;
        let text = format!("(set-logic QF_BV)\n{}(check-sat)\n", query.to_smt());
        let path = folder.join(format!("{:016x}.smt2", FxBuildHasher.hash_one(&text)));
        // Renamed once it is whole, so that Ctrl-C leaves no torn query.
        let part = path.with_extension(format!("{:016x}.part", RandomState::new().hash_one(())));
        std::fs::write(&part, text).and_then(|()| std::fs::rename(&part, path))
    }

    /// Proves again, by trying every input, what z3 proved since the last sweep that ended well. The
    /// error is an obligation on which the two disagree, and every later sweep finds it again.
    pub fn sweep(&self, progress: &dyn Progress) -> Result<Swept, String> {
        let unswept = || self.unswept.lock().unwrap_or_else(PoisonError::into_inner);
        let queries = unswept().clone();
        let sweeps: Vec<_> =
            queries.iter().filter_map(|query| Some((query, Sweep::plan(query)?))).collect();
        let inputs = sweeps.iter().map(|(_, sweep)| sweep.inputs()).sum();
        progress.start(inputs);
        for (query, sweep) in &sweeps {
            if let Some(witness) = sweep.run(progress) {
                return Err(format!(
                    "z3 finds no input for this query, but a sweep finds {witness:#x?}:\n{}",
                    query.to_smt()
                ));
            }
        }
        let swept: FxHashSet<_> = queries.iter().collect();
        unswept().retain(|query| !swept.contains(query));
        Ok(Swept { obligations: sweeps.len(), inputs, too_wide: queries.len() - sweeps.len() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_answer_fails_every_sweep() {
        let (solver, input) = (Solver::default(), Step::Input { bits: 3, is_mode: false });
        let equals = |bits| Query { steps: vec![input, Step::Const(bits), Step::Op(Op::Eq, 0, 1)] };
        solver.noted(&equals(4), Answer::Impossible);
        assert_eq!([(); 2].map(|()| solver.sweep(&()).unwrap().obligations), [1, 0]);
        solver.noted(&equals(2), Answer::Impossible);
        assert!(solver.sweep(&()).is_err() && solver.sweep(&()).is_err());
    }
}
