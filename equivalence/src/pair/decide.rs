//! From paths to a verdict: known answers first, then random waves, then the solver.

use super::emulate::Emulator;
use super::entry::Entry;
use super::goals::{Failure, goals};
use super::paths::{MAX_PATHS, Path, explore};
use super::prove::{Outcome, Prover};
use super::run::Exit;
use super::{Aim, Checker, Pair, Problem, stream};
use crate::sample::{Hints, Sample};
use crate::term::{Symbolic, Terms};
use crate::{InputError, Report, State};
use bumpalo::Bump;
use rayon::prelude::*;
use rjcheck_semantics::isa::Unit;
use rjcheck_semantics::model::Fact;
use rjcheck_semantics::world::Condition;

/// Most wrong rewrites fail on one of the first few samples, which are not worth other threads.
const FIRST_SAMPLES: u64 = 4;

/// An entry state that shows an aim: a sample by number, or one from the solver.
pub(super) enum Witness {
    Sample(u64),
    Solved(State),
}

/// What was learned of one problem, before any witness is put into words.
#[derive(Default)]
pub(super) struct Decision {
    /// All but the findings that need a witness.
    pub(super) report: Report,
    pub(super) witnesses: Vec<(Aim, Witness)>,
    /// Only gathered if the emulator was needed.
    pub(super) hints: Hints,
}

impl Decision {
    fn shows(&self, aim: Aim) -> bool {
        self.witnesses.iter().any(|witness| witness.0 == aim)
    }

    pub(super) fn entry<'a>(&'a self, problem: &Problem, witness: &'a Witness) -> Entry<'a> {
        match witness {
            Witness::Sample(number) => {
                Entry::Sample(Sample::new(*number, &self.hints, problem.regroups()))
            }
            Witness::Solved(state) => Entry::Given(state),
        }
    }
}

impl Checker {
    pub(super) fn decide(&self, problem: &Problem) -> Result<Decision, InputError> {
        if problem.pair.b0.words().len().max(problem.pair.a0.words().len()) > Pair::MAX_WORDS {
            return Err(InputError::new(format!(
                "a side of a pair may have at most {} words",
                Pair::MAX_WORDS
            )));
        }
        let mut decision = Decision::default();
        decision.report.relaxations = problem.allow;
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let Some(paths) = explore(Symbolic { terms: &terms, regroup: problem.regroups() }, problem)
        else {
            decision.report.doubt(format!("the pair has more than {MAX_PATHS} paths"));
            return Ok(decision);
        };
        let paths = self.judge_paths(problem, &terms, paths, &mut decision.report)?;

        let mut open = Vec::new();
        for path in &paths {
            let mut prover = Prover::new(&terms, &self.solver, problem.pair.deadline, path, true);
            let unproved = goals(problem, path, &mut prover)
                .into_iter()
                .filter(|goal| !prover.holds_abstractly(&goal.1));
            open.extend(unproved.map(|goal| goal.0));
        }
        if !open.is_empty() {
            let emulator = Emulator::new(problem);
            self.sample(&emulator, &paths, &open, &mut decision);
            if self.options.budget.resources > 0 {
                self.solve(&emulator, &terms, &paths, &open, &mut decision);
            } else if decision.witnesses.is_empty() {
                decision.report.doubt("z3 ran out of its budget".into());
            }
        }
        if decision.shows(Aim::Value)
            && paths
                .iter()
                .flat_map(|path| &path.sides.b0.steps)
                .any(|step| step.instruction.unit() == Unit::Matrix)
        {
            decision.report.assumptions.insert(Fact::WmmaAccumulation);
        }
        Ok(decision)
    }

    /// Reports what the possible paths show without values, and drops those known to be impossible.
    fn judge_paths<'a>(
        &self,
        problem: &Problem,
        terms: &'a Terms<'a>,
        paths: Vec<Path<'a>>,
        report: &mut Report,
    ) -> Result<Vec<Path<'a>>, InputError> {
        let (mut kept, mut reached) = (Vec::new(), false);
        for path in paths {
            let mut found = stream::judge(problem, &path);
            match Prover::new(terms, &self.solver, problem.pair.deadline, &path, false).find_entry()
            {
                Outcome::Proved => continue,
                Outcome::Doubted(_) => reached = true,
                Outcome::Unknown(reason) => {
                    let findings = std::mem::take(&mut found.findings);
                    findings.iter().for_each(|finding| {
                        found.doubt(format!(
                            "on a path that may be impossible ({reason}), {}",
                            finding.message
                        ))
                    });
                }
            }
            if let Exit::Invalid(line) = path.sides.b0.exit {
                return Err(InputError::new(format!(
                    "B0 line {line} is reached, but encodes no instruction"
                )));
            }
            found.findings.into_iter().for_each(|finding| report.find(finding));
            found.warnings.into_iter().for_each(|warning| report.warn(warning));
            report.routes.append(&mut found.routes);
            report.assumptions |= found.assumptions;
            found.undecided.into_iter().for_each(|reason| report.doubt(reason));
            for side in [&path.sides.b0, &path.sides.a0] {
                report.assumptions |= side.wave.assumptions;
                report.lacks_semantics |=
                    !side.stops.is_empty() || !side.log.approximate.is_empty();
                let needs_alignment = |it: &(_, _, _)| it.1 == Condition::Legal(Fact::Ds2Align);
                if !problem.model.keeps_policy()
                    && side.log.requirements.iter().any(needs_alignment)
                {
                    report.assumptions.insert(Fact::Ds2Aligned);
                }
                if !side.log.accesses.is_empty() || !side.log.events.is_empty() {
                    report.assumptions.insert(Fact::SchedulingMode);
                }
            }
            kept.push(path);
        }
        if kept.is_empty() {
            let declared: Vec<_> =
                problem.pair.preconditions.iter().map(ToString::to_string).collect();
            let implied = ["EXEC being full wherever B0 runs a WMMA".to_owned()].into_iter().chain(
                problem.allow.names().filter(|name| name.starts_with("no-")).map(Into::into),
            );
            let all: Vec<_> = declared.into_iter().chain(implied).collect();
            return Err(InputError::new(format!(
                "no entry state meets the preconditions: {}",
                all.join(", ")
            )));
        }
        if !reached {
            report.doubt("no entry state was found that meets the preconditions".into());
        }
        report.assumptions.insert(Fact::InFlight);
        Ok(kept)
    }

    fn sample(
        &self,
        emulator: &Emulator,
        paths: &[Path<'_>],
        open: &[Failure],
        decision: &mut Decision,
    ) {
        let steps =
            paths.iter().flat_map(|path| path.sides.b0.steps.iter().chain(&path.sides.a0.steps));
        steps
            .for_each(|step| decision.hints.add(&step.instruction, step.banks.unwrap_or_default()));
        let mut aims = Vec::new();
        for failure in open {
            if let Failure::Finding(aim) = failure
                && !aims.contains(aim)
            {
                aims.push(*aim);
            }
        }
        let samples = u64::from(self.options.samples);
        for aim in aims {
            let shows = |&number: &u64| {
                let sample = Sample::new(number, &decision.hints, emulator.problem.regroups());
                emulator.run(Entry::Sample(sample), false).fault(aim).is_some()
            };
            let found = (0..samples.min(FIRST_SAMPLES))
                .find(shows)
                .or_else(|| (FIRST_SAMPLES..samples).into_par_iter().find_first(shows));
            decision.witnesses.extend(found.map(|number| (aim, Witness::Sample(number))));
        }
    }

    fn solve<'a>(
        &self,
        emulator: &Emulator,
        terms: &'a Terms<'a>,
        paths: &[Path<'a>],
        open: &[Failure],
        decision: &mut Decision,
    ) {
        let settled = |decision: &Decision, failure: &Failure| match failure {
            Failure::Finding(aim) => decision.shows(*aim),
            // A refuted pair stays refuted.
            Failure::Doubt(_) => !decision.witnesses.is_empty(),
        };
        let mut doubts = Vec::new();
        for path in paths {
            if open.iter().all(|failure| settled(decision, failure)) {
                break;
            }
            let mut prover =
                Prover::new(terms, &self.solver, emulator.problem.pair.deadline, path, false);
            for (failure, claim) in goals(emulator.problem, path, &mut prover) {
                if settled(decision, &failure) {
                    continue;
                }
                let reason = match (prover.prove(&claim), &failure) {
                    (Outcome::Proved, _) => continue,
                    (_, Failure::Doubt(reason)) => reason.clone(),
                    (Outcome::Unknown(reason), _) => reason,
                    (Outcome::Doubted(states), &Failure::Finding(aim)) => {
                        let replays = |state: &State| {
                            emulator.run(Entry::Given(state), false).fault(aim).is_some()
                        };
                        decision.witnesses.extend(
                            states
                                .into_iter()
                                .find(replays)
                                .map(|state| (aim, Witness::Solved(state))),
                        );
                        // A replay also distrusts whatever shares a register with an approximate result.
                        let approximates = [&path.sides.b0, &path.sides.a0]
                            .iter()
                            .any(|side| !side.log.approximate.is_empty());
                        let unknown = emulator.problem.regroups()
                            || open.iter().any(|failure| matches!(failure, Failure::Doubt(_)));
                        let other = approximates
                            .then_some("an approximate result")
                            .or(unknown.then_some("a result that the model leaves open"));
                        match prover.opaque_part(&claim).or(other) {
                            Some(what) => format!(
                                "the solver's counterexample does not replay: it leans on {what}, which is opaque to the solver"
                            ),
                            None => {
                                "internal error: the solver's counterexample does not replay".into()
                            }
                        }
                    }
                };
                doubts.push((failure, reason));
            }
        }
        for (failure, reason) in doubts {
            if !settled(decision, &failure) {
                decision.report.doubt(reason);
            }
        }
    }
}
