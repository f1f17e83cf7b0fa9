//! Puts obligations to the prover, each distinct one once.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::isa::Register;
use rjcheck_semantics::model::{Fact, Facts};
use rustc_hash::FxHashMap;

use super::obligation::Obligation;
use crate::pair::Route;
use crate::program::limits::Limits;
use crate::{
    Allow, Budget, Checker, Dead, Finding, FindingKind, Options, Pair, Precondition, ReasonKind,
    Verdict,
};

/// The share of z3's budget that a region gets which is only a guess.
const BRIEF_SHARE: u32 = 40;
/// A region of more instructions is emulated a few times before its terms are built.
const LONG: usize = 4;
const QUICK_SAMPLES: u64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObligationId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Identical terms and random lanes, without z3.
    Samples,
    Brief,
    Full,
}

pub enum Answer {
    Proved {
        assumptions: Facts,
        routes: Vec<Route>,
    },
    Refuted(Vec<Finding>),
    /// With `is_sampled`, every instruction has exact semantics, and no sample told the sides apart.
    Undecided {
        kind: ReasonKind,
        reason: String,
        is_sampled: bool,
    },
}

/// What a few runs of the emulator show. That is far quicker than building terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Glance {
    Differs,
    Agrees,
    /// Too few of the runs had only exact and defined results.
    Unclear,
}

/// An answer, with the effort that gave it.
pub type Reply = (ObligationId, Effort, Arc<Answer>);

type Answers = [Option<Arc<Answer>>; 3];

pub struct Prover {
    /// By effort.
    checkers: [Checker; 3],
    pub allow: Allow,
    answers: RwLock<FxHashMap<Obligation, (ObligationId, Answers)>>,
}

impl Prover {
    pub fn new(options: Options) -> Prover {
        let resources = options.budget.resources.max(1);
        let checkers = [0, resources.div_ceil(BRIEF_SHARE), resources].map(|resources| {
            let budget = Budget { resources, ..options.budget };
            Checker::new(Options { budget, allow: options.allow.premises(), ..options.clone() })
        });
        Prover { checkers, allow: options.allow, answers: RwLock::default() }
    }

    pub fn options(&self) -> &Options {
        self.checkers[Effort::Full as usize].options()
    }

    /// Samples come first at any effort. With `effort`, z3 gets what they leave open; without it, only
    /// an answer that z3 gave earlier with `effort` counts.
    pub fn ask(
        &self,
        obligation: &Obligation,
        effort: Effort,
        may_solve: bool,
        limits: Limits,
    ) -> Reply {
        let known =
            self.answers.read().unwrap_or_else(PoisonError::into_inner).get(obligation).cloned();
        let (id, answers) =
            known.map_or((None, Answers::default()), |(id, answers)| (Some(id), answers));
        let answer = |effort: Effort| match (id, &answers[effort as usize]) {
            (Some(id), Some(answer)) => (id, effort, answer.clone()),
            // No lock is held meanwhile: the prover may run other kernels' work on this thread.
            _ => self.keep(obligation, effort, self.decide(obligation, effort, limits), limits),
        };
        let sampled = answer(Effort::Samples);
        match *sampled.2 {
            Answer::Undecided { .. } if may_solve => answer(effort),
            Answer::Undecided { .. }
                if matches!(answers[effort as usize].as_deref(), Some(Answer::Proved { .. })) =>
            {
                answer(effort)
            }
            _ => sampled,
        }
    }

    fn keep(
        &self,
        obligation: &Obligation,
        effort: Effort,
        answer: Answer,
        limits: Limits,
    ) -> Reply {
        let answer = Arc::new(answer);
        let mut all = self.answers.write().unwrap_or_else(PoisonError::into_inner);
        let id = ObligationId(all.len());
        let (id, answers) = all.entry(obligation.clone()).or_insert((id, Answers::default()));
        // A later object has its own time.
        if limits.deadline.is_none_or(|deadline| Instant::now() < deadline) {
            answers[effort as usize] = Some(answer.clone());
        }
        (*id, effort, answer)
    }

    fn pair(&self, obligation: &Obligation, limits: Limits) -> Pair {
        let [b0, a0] = [&obligation.b0, &obligation.a0].map(|code| code.iter().copied().collect());
        let known = obligation.known.iter().copied().chain([(Register::Mode, obligation.mode)]);
        Pair {
            dead: Dead {
                registers: obligation.dead.iter().copied().collect(),
                scratch: obligation.spills,
            },
            preconditions: known.flat_map(preconditions).collect(),
            allow: if obligation.is_relaxed { self.allow } else { Allow::default() },
            is_embedded: true,
            deadline: limits.deadline,
            ..Pair::new(b0, a0)
        }
    }

    fn decide(&self, obligation: &Obligation, effort: Effort, limits: Limits) -> Answer {
        let (checker, pair) = (&self.checkers[effort as usize], self.pair(obligation, limits));
        let is_long = effort == Effort::Samples && obligation.b0.len() > LONG;
        let replayed = is_long
            .then(|| checker.replay(&pair, &checker.tell_apart(&pair, 0..QUICK_SAMPLES)?).ok())
            .flatten();
        let report = match replayed
            .filter(|it| it.has(FindingKind::Value))
            .map_or_else(|| checker.check_briefly(&pair), Ok)
        {
            Ok(report) => report,
            Err(error) => {
                return Answer::Undecided {
                    kind: ReasonKind::Unaccounted,
                    reason: error.to_string(),
                    is_sampled: false,
                };
            }
        };
        match report.verdict() {
            Verdict::Proved => {
                let mut assumptions = Facts::default();
                // What is in flight is known here, not assumed.
                report
                    .assumptions
                    .iter()
                    .filter(|&it| it != Fact::InFlight)
                    .for_each(|it| assumptions.insert(it));
                Answer::Proved { assumptions, routes: report.routes }
            }
            Verdict::Refuted => Answer::Refuted(report.findings),
            Verdict::Undecided => Answer::Undecided {
                kind: report.kinds.first().copied().unwrap_or_default(),
                reason: report.undecided.join("; "),
                is_sampled: !report.lacks_semantics,
            },
        }
    }

    pub fn glance(&self, obligation: &Obligation, limits: Limits) -> Glance {
        match self.checkers[0].sample_only(&self.pair(obligation, limits), 0..QUICK_SAMPLES) {
            Err(_) => Glance::Differs,
            Ok(conclusive) if 3 * conclusive >= QUICK_SAMPLES => Glance::Agrees,
            Ok(_) => Glance::Unclear,
        }
    }

    /// The findings for a refuted obligation, with their witnesses shrunk and replayed.
    pub fn witnesses(
        &self,
        obligation: &Obligation,
        effort: Effort,
        limits: Limits,
    ) -> Vec<Finding> {
        let report = self.checkers[effort as usize].check(&self.pair(obligation, limits));
        report.map(|report| report.findings).unwrap_or_default()
    }
}

fn preconditions((register, known): (Register, Known)) -> impl Iterator<Item = Precondition> {
    let bits = Precondition::bits(register, known.zeros | known.ones, known.ones);
    let is_bounded = known.max < !known.zeros && register != Register::Mode;
    [bits].into_iter().chain(is_bounded.then(|| Precondition::at_most(register, known.max)))
}
