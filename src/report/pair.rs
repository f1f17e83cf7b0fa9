//! The report on a pair, or on one shape of a rule.

use super::text::{block, witness};
use super::{Assumption, Details, Finding, PairDetails, Reason, Report, measured};
use rjcheck_equivalence::{Counterexample, PairOutcome, TraceLine};
use rjcheck_semantics::model::{Fact, Model};

/// More of a trace than this is left to `--json`.
const MAX_TRACE: usize = 48;

/// What a pair was checked under.
pub struct Context<'a> {
    pub subject: &'a str,
    pub model: &'a Model,
    pub preconditions: Vec<String>,
    /// The arguments that check the same thing again.
    pub command: Vec<String>,
}

impl Report {
    pub(crate) fn of_pair(
        outcome: PairOutcome,
        Context { subject, model, preconditions, command }: Context,
        details: impl FnOnce(PairDetails) -> Details,
    ) -> Report {
        let reproduce = |example: &Counterexample| {
            let arguments = command.iter().map(String::as_str).chain(["--replay", &example.state]);
            format!("rjcheck {}", shlex::try_join(arguments).unwrap_or_default())
        };
        let finding = |found: rjcheck_equivalence::Finding| Finding {
            reproduce: found.counterexample.as_ref().map(reproduce),
            counterexample: found.counterexample,
            grids: found.grids,
            ..Finding::new(found.kind, found.message, found.fact.map(Fact::name))
        };
        let verdict = outcome.verdict();
        let reasons = outcome.reasons().map(|(kind, message)| Reason::new(kind, message)).collect();
        let (holds_under, regrouped_ulps) = (outcome.holds_under, outcome.regrouped_ulps);
        let details = details(PairDetails { preconditions, holds_under, regrouped_ulps });
        Report {
            findings: outcome.findings.into_iter().map(finding).collect(),
            reasons,
            warnings: outcome.warnings.into_iter().map(finding).collect(),
            assumptions: outcome.assumptions.iter().map(|it| Assumption::of(model, it)).collect(),
            relaxations: outcome.relaxations.names().collect(),
            ..Report::new(subject, verdict, details)
        }
    }
}

/// The lines up to the one that goes wrong and a little past it, with runs of one instruction folded.
fn trace(lines: &[TraceLine]) -> Vec<String> {
    let runs: Vec<_> = lines
        .chunk_by(|a, b| a.instruction == b.instruction && a.writes.is_empty() && !b.goes_wrong)
        .collect();
    let wrong = runs.iter().position(|run| run[0].goes_wrong).unwrap_or(0);
    let start = (wrong + 3).min(runs.len()).saturating_sub(MAX_TRACE);
    let shown = &runs[start..runs.len().min(start + MAX_TRACE)];
    let width = shown
        .iter()
        .map(|run| run[0].instruction.len())
        .filter(|&length| length <= 56)
        .max()
        .unwrap_or(0);
    let line = |run: &&[TraceLine]| {
        let note =
            if run.len() > 1 { format!("({} times)", run.len()) } else { run[0].writes.clone() };
        format!(
            "{} {:width$}  {note}",
            if run[0].goes_wrong { '>' } else { ' ' },
            run[0].instruction
        )
    };
    let gap = |skipped: bool| skipped.then(|| "  ...".to_owned());
    gap(start > 0)
        .into_iter()
        .chain(shown.iter().map(line))
        .chain(gap(start + shown.len() < runs.len()))
        .collect()
}

/// Everything in `report` but its verdict.
pub fn describe(report: &Report, details: &PairDetails) -> String {
    let mut text = String::new();
    let out = &mut text;
    let headline = |finding: &Finding| {
        let fact = finding.fact.map_or(String::new(), |fact| format!(" [{fact}]"));
        let replayed = if finding.counterexample.is_some() { " (replayed)" } else { "" };
        [format!("{}{fact}{replayed}", finding.message)]
    };
    for finding in &report.findings {
        block(out, &finding.kind.to_string(), headline(finding));
        if let Some(example) = &finding.counterexample {
            witness(out, &example.into(), "the command below");
            block(out, "B0", trace(&example.b0_trace));
            block(out, "A0", trace(&example.a0_trace));
            block(out, "replay", &finding.reproduce);
        }
    }
    report.warnings.iter().for_each(|warning| block(out, "warning", headline(warning)));
    block(out, "open", report.reasons.iter().map(|reason| &reason.message));
    let modes = details.holds_under.iter();
    block(out, "MODE", modes.map(|modes| format!("the values are proved equal when {modes}")));
    let regrouped = |ulps| {
        format!(
            "equal over the reals (--allow regrouping); the largest difference seen is {ulps} ULP"
        )
    };
    block(out, "note", details.regrouped_ulps.map(regrouped));
    block(out, "requires", &details.preconditions);
    block(out, "allows", &report.relaxations);
    let assumed = |it: &Assumption| format!("{}: {}", it.name, it.statement);
    block(out, "assumes", report.assumptions.iter().map(assumed));
    measured::describe(out, &report.assumptions);
    text
}
