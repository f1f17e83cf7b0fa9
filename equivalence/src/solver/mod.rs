//! Answers queries, each distinct one once.

mod ask;
mod query;
mod smt;
mod sweep;

pub use ask::{Answer, Bounds, Budget};
pub use query::{Posed, Query, application, leaves};
pub use sweep::Sweep;

use crate::Progress;
use crate::sample::edge_word;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::Instant;

/// Random inputs tried before z3 is started.
const TRIALS: usize = 64;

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

#[derive(Default)]
pub struct Solver {
    bounds: Bounds,
    /// Where each query sent to z3 is written.
    dump: Option<PathBuf>,
    answers: Memo<Answer>,
    witnesses: Memo<Option<Vec<u32>>>,
    /// What z3 proved since the last sweep.
    unswept: Mutex<Vec<Query>>,
}

impl Solver {
    pub fn new(bounds: Bounds, dump: Option<PathBuf>) -> Solver {
        Solver { bounds, dump, ..Solver::default() }
    }

    /// The answer, if `query` was asked before.
    pub fn recall(&self, query: &Query) -> Option<Answer> {
        self.answers.get(query)
    }

    pub fn answer(&self, query: &Query, deadline: Option<Instant>) -> Answer {
        let answer = self.answers.get_or_make(query, || self.solve(query, deadline));
        // A later job has its own time.
        if matches!(answer, Answer::Unknown(_)) && deadline.is_some_and(|it| it <= Instant::now()) {
            self.answers.0.write().unwrap_or_else(PoisonError::into_inner).remove(query);
        }
        answer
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
            || self.witnesses.any(Option::is_none)
    }

    /// How many distinct queries were asked.
    pub fn distinct(&self) -> usize {
        self.answers.0.read().unwrap_or_else(PoisonError::into_inner).len()
    }

    fn solve(&self, query: &Query, deadline: Option<Instant>) -> Answer {
        if let Some(inputs) = guess(query) {
            return Answer::Possible(inputs);
        }
        let bounds = self.bounds.until(deadline);
        if bounds.budget.resources == 0 || bounds.budget.time.is_zero() {
            return Answer::Unknown("z3 ran out of its budget".into());
        } else if query.circuit_bytes() > bounds.memory {
            return Answer::Unknown("a query is too large for z3 within the memory limit".into());
        }
        if let Err(error) = self.write_out(query) {
            return Answer::Unknown(format!("a query could not be written: {error}"));
        }
        match query.ask_z3(bounds) {
            Answer::Possible(inputs) if !query.holds(&inputs) => {
                Answer::Unknown("internal error: z3's model does not satisfy the query".into())
            }
            Answer::Impossible => {
                self.unswept.lock().unwrap_or_else(PoisonError::into_inner).push(query.clone());
                Answer::Impossible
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

    /// Proves again, by trying every input, what z3 proved since the last call. The error is an
    /// obligation on which the two disagree.
    pub fn sweep(&self, progress: &dyn Progress) -> Result<Swept, String> {
        let queries =
            std::mem::take(&mut *self.unswept.lock().unwrap_or_else(PoisonError::into_inner));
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
        Ok(Swept { obligations: sweeps.len(), inputs, too_wide: queries.len() - sweeps.len() })
    }
}
