//! From paths to a verdict: known answers first, then random waves, then the solver.

use super::emulate::Emulator;
use super::entry::Entry;
use super::goals::{Failure, goals};
use super::paths::{MAX_PATHS, Path, Paths, explore};
use super::prove::{Claim, Outcome, PRODUCT, Prover};
use super::run::Exit;
use super::{Aim, Checker, Pair, Problem, stream};
use crate::sample::{Hints, Sample};
use crate::solver::Effort;
use crate::term::{Symbolic, Terms};
use crate::{InputError, PairOutcome, ReasonKind, State, Verdict};
use bumpalo::Bump;
use rayon::prelude::*;
use rjcheck_semantics::isa::{Segment, Unit};
use rjcheck_semantics::model::Fact;
use rjcheck_semantics::world::Condition;

/// Most wrong rewrites fail on one of the first few samples, which are not worth other threads.
const FIRST_SAMPLES: u64 = 4;
/// How many samples fill in what the solver's state leaves to a matrix product.
const FILLINGS: u64 = 32;
/// Of more paths than this, one that shows nothing is taken to be possible without asking.
const FEW_PATHS: usize = 8;

/// An entry state that shows an aim: a sample by number, or one from the solver.
pub(super) enum Witness {
    Sample(u64),
    Solved(State),
}

/// What was learned of one problem, before any witness is put into words.
#[derive(Default)]
pub(super) struct Decision {
    /// All but the findings that need a witness.
    pub(super) report: PairOutcome,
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
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let is_settled = |decision: &Result<Decision, _>| {
            !decision.as_ref().is_ok_and(|it| {
                it.witnesses.is_empty() && it.report.verdict() == Verdict::Undecided
            })
        };
        self.on_paths(
            &terms,
            problem,
            |problem, paths| self.decide_on(&terms, problem, paths),
            is_settled,
        )
    }

    /// What `attempt` makes of the paths of `problem`. Merged ways are tried first, but their claims
    /// are harder, so single paths get the whole budget if they are few enough.
    pub(super) fn on_paths<'a, T>(
        &self,
        terms: &'a Terms<'a>,
        problem: &Problem,
        attempt: impl Fn(&Problem, Paths<'a>) -> T,
        is_settled: impl Fn(&T) -> bool,
    ) -> T {
        let domain = Symbolic { terms, regroup: problem.regroups() };
        let merged = || explore(domain, problem, Some(&self.solver));
        let paths = merged();
        if !paths.are_merged() {
            return attempt(problem, paths);
        }
        let first = attempt(&Problem { effort: Effort::Brief, ..problem.clone() }, paths);
        if is_settled(&first) {
            return first;
        }
        let single = explore(domain, problem, None);
        attempt(problem, if single.is_complete { single } else { merged() })
    }

    fn decide_on<'a>(
        &self,
        terms: &'a Terms<'a>,
        problem: &Problem,
        paths: Paths<'a>,
    ) -> Result<Decision, InputError> {
        let mut decision = Decision::default();
        decision.report.relaxations = problem.allow;
        if !paths.is_complete {
            decision
                .report
                .doubt(ReasonKind::Limit, format!("the pair has more than {MAX_PATHS} paths"));
        }
        // No proof can come of some of the paths, so they only get what may refute them soon.
        let effort = if paths.is_complete { problem.effort } else { Effort::Brief };
        let paths = self.judge_paths(problem, terms, paths, &mut decision.report)?;

        let mut open = Vec::new();
        for path in &paths {
            let mut prover = Prover::new(terms, &self.solver, problem, path, Effort::Recall);
            let unproved = goals(problem, path, &mut prover)
                .into_iter()
                .filter(|goal| !prover.holds_abstractly(&goal.1));
            open.extend(unproved.map(|goal| goal.0));
        }
        if !open.is_empty() {
            let emulator = Emulator::new(problem);
            self.sample(&emulator, &paths, &open, &mut decision);
            if self.options.budget.resources > 0 {
                // Every obligation gets a first try before any gets the whole budget, and a pair that
                // is refuted already gets no more.
                let mut doubts =
                    self.solve(&emulator, terms, &paths, &open, Effort::Brief, &mut decision);
                let is_refuted =
                    !decision.witnesses.is_empty() || !decision.report.findings.is_empty();
                if effort == Effort::Full && !doubts.is_empty() && !is_refuted {
                    doubts = self.solve(&emulator, terms, &paths, &open, effort, &mut decision);
                }
                doubts.into_iter().for_each(|(kind, reason)| decision.report.doubt(kind, reason));
            } else if decision.witnesses.is_empty() {
                decision.report.doubt(ReasonKind::Solver, "z3 ran out of its budget".into());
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
        decision.report.is_complete = true;
        Ok(decision)
    }

    /// Reports what the possible paths show without values, and drops those known to be impossible.
    fn judge_paths<'a>(
        &self,
        problem: &Problem,
        terms: &'a Terms<'a>,
        Paths { found: paths, is_complete }: Paths<'a>,
        report: &mut PairOutcome,
    ) -> Result<Vec<Path<'a>>, InputError> {
        let entry =
            |path| Prover::new(terms, &self.solver, problem, path, problem.effort).find_entry();
        let shortest = paths.iter().min_by_key(|path| path.decisions.len());
        let is_lazy = paths.len() > FEW_PATHS
            && !problem.pair.is_embedded
            && shortest.is_some_and(|path| matches!(entry(path), Outcome::Doubted(_)));
        let (mut kept, mut reached) = (Vec::new(), false);
        // Some path is possible, so what all of them show is sure even if none of them is.
        let mut on_every_path = (!is_complete).then(Vec::new);
        let mut guessed = Vec::new();
        for path in paths {
            let mut found = stream::judge(problem, &path);
            let is_quiet = found.findings.is_empty()
                && found.warnings.is_empty()
                && found.undecided.is_empty()
                && path.sides.b0.is_complete();
            let outcome = match is_lazy && is_quiet {
                true => Outcome::Doubted(Vec::new()),
                false => {
                    Prover::new(terms, &self.solver, problem, &path, problem.effort).find_entry()
                }
            };
            match outcome {
                Outcome::Proved => continue,
                Outcome::Doubted(_) => reached = true,
                Outcome::Unknown(reason) => {
                    let findings = std::mem::take(&mut found.findings);
                    findings.iter().for_each(|finding| {
                        found.doubt(
                            ReasonKind::Solver,
                            format!(
                                "on a path that may be impossible ({reason}), {}",
                                finding.message
                            ),
                        )
                    });
                }
            }
            on_every_path
                .get_or_insert_with(|| found.findings.clone())
                .retain(|finding| found.findings.contains(finding));
            if !found.findings.is_empty()
                && let Some(what) = path.guess()
            {
                guessed.extend(found.findings.drain(..).map(|finding| (what, finding)));
            }
            if let Exit::Invalid(line) = path.sides.b0.exit {
                return Err(InputError::new(format!(
                    "B0 line {line} is reached, but encodes no instruction"
                )));
            }
            found.reasons().for_each(|(kind, reason)| report.doubt(kind, reason));
            found.findings.into_iter().for_each(|finding| report.find(finding));
            found.warnings.into_iter().for_each(|warning| report.warn(warning));
            report.routes.append(&mut found.routes);
            report.assumptions |= found.assumptions;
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
                // A pair has this in its terms of entry, but a program's verdict has to name it.
                if problem.pair.is_embedded
                    && side.log.requirements.iter().any(|it| it.1 == Condition::FullExec)
                {
                    report.assumptions.insert(Fact::WmmaExec);
                }
                if !side.log.accesses.is_empty() || !side.log.events.is_empty() {
                    report.assumptions.insert(Fact::SchedulingMode);
                }
            }
            kept.push(path);
        }
        for (what, finding) in guessed {
            if on_every_path.as_ref().is_some_and(|sure| sure.contains(&finding)) {
                report.find(finding);
            } else if !report.findings.contains(&finding) {
                let path = format!("a path that may be impossible (it leans on {what})");
                report.doubt(ReasonKind::Opaque, format!("on {path}, {}", finding.message));
            }
        }
        if kept.is_empty() && is_complete {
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
        if !reached && is_complete {
            report.doubt(
                ReasonKind::Solver,
                "no entry state was found that meets the preconditions".into(),
            );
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
            let found = (0..samples.min(FIRST_SAMPLES)).find(shows).or_else(|| {
                crate::threads::pooled(|| {
                    (FIRST_SAMPLES..samples).into_par_iter().find_first(shows)
                })
            });
            decision.witnesses.extend(found.map(|number| (aim, Witness::Sample(number))));
        }
    }

    /// Returns why the obligations that are still open are so.
    fn solve<'a>(
        &self,
        emulator: &Emulator,
        terms: &'a Terms<'a>,
        paths: &[Path<'a>],
        open: &[Failure],
        effort: Effort,
        decision: &mut Decision,
    ) -> Vec<(ReasonKind, String)> {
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
            let mut prover = Prover::new(terms, &self.solver, emulator.problem, path, effort);
            for (failure, claim) in goals(emulator.problem, path, &mut prover) {
                if settled(decision, &failure) {
                    continue;
                }
                let reason = match (prover.prove(&claim), &failure) {
                    (Outcome::Proved, _) => continue,
                    (_, Failure::Doubt(reason)) => (ReasonKind::Unmodelled, reason.clone()),
                    (Outcome::Unknown(reason), _) => (ReasonKind::Solver, reason),
                    (Outcome::Doubted(states), &Failure::Finding(aim)) => {
                        let product = prover.opaque_part(&claim) == Some(PRODUCT);
                        let state = replaying(emulator, &decision.hints, aim, states, product);
                        decision.witnesses.extend(state.map(|state| (aim, Witness::Solved(state))));
                        let reason = why_no_replay(emulator.problem, path, &prover, &claim, open);
                        (ReasonKind::Opaque, reason)
                    }
                };
                doubts.push((failure, reason));
            }
        }
        doubts
            .into_iter()
            .filter(|doubt| !settled(decision, &doubt.0))
            .map(|doubt| doubt.1)
            .collect()
    }
}

/// One of `states` that shows `aim`. The solver says nothing of what feeds a `product`, so samples may.
fn replaying(
    emulator: &Emulator,
    hints: &Hints,
    aim: Aim,
    states: Vec<State>,
    product: bool,
) -> Option<State> {
    let shows = |entry: &Entry| emulator.run(*entry, false).fault(aim).is_some();
    states.iter().find(|state| shows(&Entry::Given(state))).cloned().or_else(|| {
        let samples =
            (0..FILLINGS).map(|number| Sample::new(number, hints, emulator.problem.regroups()));
        let filled =
            samples.flat_map(|sample| states.iter().map(move |it| Entry::Partly(it, sample)));
        filled.take_while(|_| product).find(shows).map(|entry| emulator.run(entry, true).read)
    })
}

fn why_no_replay<'a>(
    problem: &Problem,
    path: &Path<'a>,
    prover: &Prover<'a, '_>,
    claim: &Claim<'a>,
    open: &[Failure],
) -> String {
    let sides = [&path.sides.b0, &path.sides.a0];
    let unplaced = sides.iter().find_map(|side| {
        side.log.events.iter().find(|it| it.event.is_opaque).map(|it| side.steps[it.step])
    });
    let missing = unplaced.and_then(|step| match step.instruction.memory()?.segment {
        Segment::Flat => Some((step, "a bound on the low word of the address, so that no offset carries into the high word, which picks the aperture")),
        Segment::Buffer | Segment::ScalarBuffer => Some((step, "a linear buffer (bits 31:30 and 28 of the resource's last word 0), or a bound under which the offset does not wrap")),
        _ => None,
    });
    if let Some((step, precondition)) = missing {
        return format!(
            "{step} may reach any memory, and is not shown to be the same access on both sides; the precondition that may be missing is {precondition}"
        );
    }
    // A replay also distrusts whatever shares a register with an approximate result.
    let approximates = sides.iter().any(|side| !side.log.approximate.is_empty());
    let unknown =
        problem.regroups() || open.iter().any(|failure| matches!(failure, Failure::Doubt(_)));
    let other = approximates
        .then_some("an approximate result")
        .or(unknown.then_some("a result that the model leaves open"));
    match prover.opaque_part(claim).or(other) {
        Some(what) => format!(
            "the solver's counterexample does not replay: it leans on {what}, which is opaque to the solver"
        ),
        None => "internal error: the solver's counterexample does not replay".into(),
    }
}
