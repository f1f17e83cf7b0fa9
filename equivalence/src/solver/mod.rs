//! Answers queries, each distinct one once.

mod query;
mod smt;
mod sweep;

pub use query::{Posed, Query, application, leaves};
pub use smt::{Answer, Budget};
pub use sweep::Sweep;

use crate::Progress;
use crate::sample::edge_word;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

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

#[derive(Default)]
pub struct Solver {
    budget: Budget,
    /// Where each query sent to z3 is written.
    dump: Option<PathBuf>,
    answers: RwLock<FxHashMap<Query, Arc<OnceLock<Answer>>>>,
    /// What z3 proved since the last sweep.
    unswept: Mutex<Vec<Query>>,
}

impl Solver {
    pub fn new(budget: Budget, dump: Option<PathBuf>) -> Solver {
        Solver { budget, dump, ..Solver::default() }
    }

    /// The answer, if `query` was asked before.
    pub fn recall(&self, query: &Query) -> Option<Answer> {
        self.answers.read().unwrap_or_else(PoisonError::into_inner).get(query)?.get().cloned()
    }

    pub fn answer(&self, query: &Query) -> Answer {
        self.recall(query).unwrap_or_else(|| {
            let slot = self
                .answers
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(query.clone())
                .or_default()
                .clone();
            slot.get_or_init(|| self.solve(query)).clone()
        })
    }

    /// How many distinct queries were asked.
    pub fn distinct(&self) -> usize {
        self.answers.read().unwrap_or_else(PoisonError::into_inner).len()
    }

    fn solve(&self, query: &Query) -> Answer {
        let holds = |inputs: &[u32]| {
            let mut inputs = inputs.iter();
            query.evaluate(|| *inputs.next().unwrap_or(&0)).last() == Some(&1)
        };
        let mut random = Pcg64Mcg::seed_from_u64(0);
        let mut trials = (0..TRIALS).map(|trial| {
            query
                .inputs()
                .map(|_| if trial == 0 { 0 } else { edge_word(&mut random) })
                .collect::<Vec<_>>()
        });
        if let Some(inputs) = trials.find(|inputs| holds(inputs)) {
            return Answer::Possible(inputs);
        }
        if let Err(error) = self.write_out(query) {
            return Answer::Unknown(format!("a query could not be written: {error}"));
        }
        match query.ask_z3(self.budget) {
            Answer::Possible(inputs) if !holds(&inputs) => {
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
