//! Reports for people.

use crate::measured;
use crate::terminal::one_line;
use anstyle::{AnsiColor, Style};
use rjcheck_corpus::gate::{Witness, Word};
use rjcheck_equivalence::{Counterexample, PairOutcome, TraceLine, Verdict};
use rjcheck_semantics::model::Model;
use std::fmt::Write;

/// More of a witness, or of a trace, than this is left to `--json`.
const MAX_GIVEN: usize = 16;
const MAX_TRACE: usize = 48;

/// What a report was made under.
pub struct Context<'a> {
    pub model: &'a Model,
    pub preconditions: &'a [String],
    /// The arguments that check the same thing again.
    pub command: &'a [String],
}

impl Context<'_> {
    /// A shell command that replays `example`.
    pub fn reproduce(&self, example: &Counterexample) -> String {
        let arguments = self.command.iter().map(String::as_str).chain(["--replay", &example.state]);
        format!("rjcheck {}", shlex::try_join(arguments).unwrap_or_default())
    }
}

pub fn verdict(verdict: Verdict) -> String {
    let colour = match verdict {
        Verdict::Proved => AnsiColor::Green,
        Verdict::Refuted => AnsiColor::Red,
        Verdict::Undecided => AnsiColor::Yellow,
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    format!("{style}{}{style:#}", verdict.to_string().to_uppercase())
}

/// Appends `lines`, with `label` beside the first.
pub fn block(out: &mut String, label: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) {
    let width = label.len().max(8);
    for (index, line) in lines.into_iter().enumerate() {
        let _ = writeln!(
            out,
            "  {:<width$} {}",
            if index == 0 { label } else { "" },
            one_line(line.as_ref().trim_end())
        );
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A distance from the start of `.text`.
pub fn offset(bytes: i64) -> String {
    format!("{}{:#08x}", if bytes < 0 { "-" } else { "" }, bytes.unsigned_abs())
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

/// The entry state of `example`, and both results. `where_else` says where a long state is whole.
pub fn witness(out: &mut String, example: &Witness, where_else: &str) {
    let rest = match example.given.len().saturating_sub(MAX_GIVEN) {
        0 => "(all else 0)".to_owned(),
        more => format!("({more} more, as in {where_else}; all else 0)"),
    };
    block(out, "given", example.given.iter().take(MAX_GIVEN).map(Word::to_string).chain([rest]));
    block(out, "B0 ends", example.b0.iter().map(Word::to_string));
    block(out, "A0 ends", example.a0.iter().map(Word::to_string));
}

fn counterexample(out: &mut String, example: &Counterexample, context: &Context) {
    witness(out, &example.into(), "the command below");
    block(out, "B0", trace(&example.b0_trace));
    block(out, "A0", trace(&example.a0_trace));
    block(out, "replay", [context.reproduce(example)]);
}

/// Everything in `report` but its verdict.
pub fn details(out: &mut String, report: &PairOutcome, context: &Context) {
    for finding in &report.findings {
        let fact = finding.fact.map_or(String::new(), |fact| format!(" [{}]", fact.name()));
        let replayed = if finding.counterexample.is_some() { " (replayed)" } else { "" };
        block(out, &finding.kind.to_string(), [format!("{}{fact}{replayed}", finding.message)]);
        finding.counterexample.iter().for_each(|example| counterexample(out, example, context));
    }
    for warning in &report.warnings {
        let fact = warning.fact.map_or(String::new(), |fact| format!(" [{}]", fact.name()));
        block(out, "warning", [format!("{}{fact}", warning.message)]);
    }
    block(out, "open", &report.undecided);
    block(
        out,
        "MODE",
        report.holds_under.iter().map(|modes| format!("the values are proved equal when {modes}")),
    );
    let regrouped = |ulps| {
        format!(
            "equal over the reals (--allow regrouping); the largest difference seen is {ulps} ULP"
        )
    };
    block(out, "note", report.regrouped_ulps.map(regrouped));
    block(out, "requires", context.preconditions);
    block(out, "allows", report.relaxations.names());
    let assumed =
        |fact| format!("{}: {}", context.model.label(fact), context.model.statement(fact));
    block(out, "assumes", report.assumptions.iter().map(assumed));
    measured::describe(
        out,
        context.model,
        &measured::labels(context.model, report.assumptions.iter()),
    );
}

pub fn report(title: &str, report: &PairOutcome, context: &Context) -> String {
    let mut out = format!("{} {title}\n", verdict(report.verdict()));
    details(&mut out, report, context);
    out
}
