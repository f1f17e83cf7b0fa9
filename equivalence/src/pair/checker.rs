//! The questions that can be put about a pair.

use super::emulate::Emulator;
use super::entry::Entry;
use super::explain::{explain, summarize};
use super::shrink::shrink;
use super::{Aim, Pair, Problem, modes, regroup};
use crate::sample::{Hints, Sample};
use crate::solver::{Bounds, Effort, Solver, Swept};
use crate::{FindingKind, InputError, Options, PairOutcome, Progress, ReasonKind, State};
use std::cell::OnceCell;
use std::ops::Range;

/// Checks pairs and rules. It keeps every answer of the solver, and can be shared between threads.
pub struct Checker {
    pub(super) options: Options,
    pub(crate) solver: Solver,
    pub(super) unroll: u16,
}

impl Checker {
    pub fn new(options: Options) -> Checker {
        let solver = Solver::new(Bounds::of(&options), options.dump_smt.clone());
        Checker { options, solver, unroll: Checker::UNROLL }
    }

    /// How often one instruction of a pair may run, unless [`Checker::unrolling`] says otherwise.
    pub const UNROLL: u16 = 64;

    /// A loop then proves only if it is shown to end before any instruction has run more than `times`.
    #[must_use]
    pub fn unrolling(self, times: u16) -> Checker {
        Checker { unroll: times, ..self }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// How many distinct obligations have gone to the solver.
    pub fn obligations(&self) -> usize {
        self.solver.distinct()
    }

    /// Whether z3 has run out of its budget. Only then can a report depend on its version.
    #[doc(hidden)]
    pub fn gave_up(&self) -> bool {
        self.solver.gave_up()
    }

    /// Proves again, by trying every input, each obligation that z3 proved since the last sweep and
    /// whose inputs fit 32 bits besides MODE. The error, a fault in rjcheck or z3, holds the query.
    pub fn sweep(&self, progress: &dyn Progress) -> Result<Swept, String> {
        self.solver.sweep(progress)
    }

    /// Proves or refutes `pair`. Counterexamples are shrunk and explained.
    pub fn check(&self, pair: &Pair) -> Result<PairOutcome, InputError> {
        let problem = Problem::new(pair, self);
        let decision = self.decide(&problem)?;
        let (emulator, mut report) = (Emulator::new(&problem), decision.report.clone());
        for (aim, witness) in &decision.witnesses {
            let state =
                shrink(&emulator, *aim, emulator.run(decision.entry(&problem, witness), true).read);
            match explain(&emulator, &decision.hints, *aim, &state) {
                Some(finding) => report.find(finding),
                None => report
                    .doubt(ReasonKind::Internal, "internal error: a witness did not replay".into()),
            }
            if *aim == Aim::Value && !pair.is_embedded {
                // These only add to a refutation, which should not wait long for them.
                let problem = Problem { effort: Effort::Brief, ..problem.clone() };
                report.holds_under = modes::holds_under(self, &problem, state);
                report.regrouped_ulps = regroup::largest_ulps(self, &problem, &decision.hints);
            }
        }
        Ok(report)
    }

    /// As [`Checker::check`], with the same verdict and kinds of finding, but with no counterexamples.
    pub fn check_briefly(&self, pair: &Pair) -> Result<PairOutcome, InputError> {
        self.check_with(pair, Effort::Full)
    }

    pub(crate) fn check_with(
        &self,
        pair: &Pair,
        effort: Effort,
    ) -> Result<PairOutcome, InputError> {
        let problem = Problem { effort, ..Problem::new(pair, self) };
        let decision = self.decide(&problem)?;
        let (emulator, mut report) = (OnceCell::new(), decision.report.clone());
        for (aim, witness) in &decision.witnesses {
            let emulator = emulator.get_or_init(|| Emulator::new(&problem));
            match summarize(emulator, &emulator.run(decision.entry(&problem, witness), false), *aim)
            {
                Some(finding) => report.find(finding),
                None => report
                    .doubt(ReasonKind::Internal, "internal error: a witness did not replay".into()),
            }
        }
        Ok(report)
    }

    /// Runs `pair` from `state` alone. That can refute it, but never prove it.
    pub fn replay(&self, pair: &Pair, state: &State) -> Result<PairOutcome, InputError> {
        let problem = Problem::new(pair, self);
        let emulator = Emulator::new(&problem);
        let trial = emulator.run(Entry::Given(state), false);
        if !trial.admissible || trial.is_out_of_bounds {
            return Err(InputError::new("the state to replay does not meet the preconditions"));
        }
        let (mut report, mut hints) = (
            PairOutcome { relaxations: problem.allow, ..PairOutcome::default() },
            Hints::default(),
        );
        for side in [&trial.sides.b0, &trial.sides.a0] {
            side.steps
                .iter()
                .for_each(|step| hints.add(&step.instruction, step.banks.unwrap_or_default()));
            report.assumptions |= side.wave.assumptions;
        }
        trial
            .faults
            .iter()
            .filter_map(|&(aim, _)| explain(&emulator, &hints, aim, state))
            .for_each(|finding| report.find(finding));
        if report.findings.is_empty() {
            report.doubt(ReasonKind::Sampled, "this one entry state shows no difference".into());
        }
        Ok(report)
    }

    /// The first of `samples` on which the emulator tells the sides of `pair` apart. This uses no
    /// terms, so it can test the prover.
    #[doc(hidden)]
    pub fn tell_apart(&self, pair: &Pair, samples: Range<u64>) -> Option<State> {
        self.sample_only(pair, samples).err()
    }

    /// As [`Checker::tell_apart`], and otherwise gives how many samples could have told them apart.
    pub(crate) fn sample_only(&self, pair: &Pair, samples: Range<u64>) -> Result<u64, State> {
        let problem = Problem::new(pair, self);
        let (emulator, mut hints) = (Emulator::new(&problem), Hints::default());
        let first = emulator.run(Entry::Given(&State::default()), false).sides;
        first
            .b0
            .steps
            .iter()
            .chain(&first.a0.steps)
            .for_each(|step| hints.add(&step.instruction, step.banks.unwrap_or_default()));
        let mut entries =
            samples.map(|number| Entry::Sample(Sample::new(number, &hints, problem.regroups())));
        entries.try_fold(0, |conclusive, entry| match emulator.run(entry, false) {
            trial if trial.faults.is_empty() => Ok(conclusive + u64::from(trial.is_conclusive)),
            _ => Err(emulator.run(entry, true).read),
        })
    }

    /// Whether the values of `problem` are equal: a witness if they are not, and `None` if it is not known.
    pub(super) fn values(&self, problem: &Problem) -> Option<Option<State>> {
        let decision = self.decide(problem).ok()?;
        match decision.witnesses.iter().find(|witness| witness.0 == Aim::Value) {
            Some((_, witness)) => {
                Some(Some(Emulator::new(problem).run(decision.entry(problem, witness), true).read))
            }
            None => (decision.report.is_complete
                && decision.report.undecided.is_empty()
                && !decision.report.has(FindingKind::Illegal))
            .then_some(None),
        }
    }
}
