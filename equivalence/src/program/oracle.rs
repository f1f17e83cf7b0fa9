//! Puts obligations to the prover, each distinct one once.

use std::sync::{Arc, PoisonError, RwLock};

use rjcheck_semantics::isa::Register;
use rjcheck_semantics::model::{Fact, Model};
use rustc_hash::FxHashMap;

use super::obligation::Obligation;
use crate::{Checker, Dead, FindingKind, Grid, Options, Pair, Precondition, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ObligationId(usize);

pub(super) type Fault = (FindingKind, String, Vec<Grid>);

pub(super) enum Answer {
    /// Under these assumptions.
    Proved(Vec<String>),
    Refuted(Vec<Fault>),
    /// Some instruction has no semantics.
    Unmodelled(String),
    Undecided(String),
}

pub(super) struct Oracle {
    checker: Checker,
    answers: RwLock<FxHashMap<Obligation, (ObligationId, Arc<Answer>)>>,
}

impl Oracle {
    pub fn new(options: Options) -> Oracle {
        Oracle { checker: Checker::new(options), answers: RwLock::default() }
    }

    pub fn options(&self) -> &Options {
        self.checker.options()
    }

    pub fn model(&self) -> &Model {
        &self.options().model
    }

    pub fn ask(&self, obligation: Obligation) -> (ObligationId, Arc<Answer>) {
        let known =
            self.answers.read().unwrap_or_else(PoisonError::into_inner).get(&obligation).cloned();
        known.unwrap_or_else(|| {
            // No lock is held meanwhile: the prover may run other kernels' work on this thread.
            let answer = Arc::new(self.decide(&obligation));
            let mut answers = self.answers.write().unwrap_or_else(PoisonError::into_inner);
            let id = ObligationId(answers.len());
            answers.entry(obligation).or_insert((id, answer)).clone()
        })
    }

    fn decide(&self, obligation: &Obligation) -> Answer {
        let [b0, a0] = [&obligation.b0, &obligation.a0].map(|code| code.iter().copied().collect());
        let constants =
            obligation.constants.iter().map(|&(sgpr, known)| (Register::Sgpr(sgpr), known));
        let known = constants.chain([(Register::Mode, obligation.mode)]);
        let pair = Pair {
            dead: Dead {
                registers: obligation.dead.iter().copied().collect(),
                scratch: obligation.spills,
            },
            preconditions: known
                .map(|(register, known)| Precondition::bits(register, known.mask, known.bits))
                .collect(),
            is_embedded: true,
            ..Pair::new(b0, a0)
        };
        let report = match self.checker.check_briefly(&pair) {
            Ok(report) => report,
            Err(error) => return Answer::Undecided(error.to_string()),
        };
        match report.verdict() {
            Verdict::Proved => {
                // What is in flight is known here, not assumed.
                let facts = report.assumptions.iter().filter(|&fact| fact != Fact::InFlight);
                Answer::Proved(facts.map(|fact| self.model().label(fact)).collect())
            }
            Verdict::Refuted => Answer::Refuted(
                report.findings.into_iter().map(|f| (f.kind, f.message, f.grids)).collect(),
            ),
            Verdict::Undecided if report.lacks_semantics => {
                Answer::Unmodelled(report.undecided.join("; "))
            }
            Verdict::Undecided => Answer::Undecided(report.undecided.join("; ")),
        }
    }
}
