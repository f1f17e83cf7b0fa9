//! The reports of a corpus or qualification run. Each reads the verdicts file as a stream.

mod causes;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
pub mod text;

use std::io;

use rjcheck_corpus::gate::{Finding, Kernels, Measured, Record, Shard, Status, Verdict, Verdicts};
use rjcheck_corpus::names;

use super::measured;
use super::terminal::{one_line, visible};
use super::text::counted;

/// What a run's records are about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Corpus,
    /// The shapes of a form. A run that proves none of them fails.
    Shapes,
}

pub struct Run {
    subject: Subject,
    verdicts: Verdicts,
}

impl Run {
    pub fn new(verdicts: Verdicts) -> Run {
        let subject = if verdicts.is_of_corpus() { Subject::Corpus } else { Subject::Shapes };
        Run { subject, verdicts }
    }

    pub fn standing(&self) -> Verdict {
        match self.subject {
            Subject::Corpus => self.verdicts.summary.standing(),
            Subject::Shapes => self.verdicts.summary.verdict(),
        }
    }

    fn passed(&self) -> bool {
        self.standing() == Verdict::Proved
    }

    fn title(&self) -> String {
        let command = if self.subject == Subject::Corpus { "corpus" } else { "qualify" };
        let shard = Some(self.verdicts.shard()).filter(|&shard| shard != Shard::WHOLE);
        let shard = shard.map(|shard| format!(", shard {shard}")).unwrap_or_default();
        let result = match (self.passed(), self.verdicts.summary.verdict()) {
            (true, Verdict::Proved) => "passed",
            (true, _) => "passed, but not proved",
            (false, _) => "failed",
        };
        format!("rjcheck {command}{shard}: {result}")
    }

    fn totals(&self) -> String {
        let summary = &self.verdicts.summary;
        let statuses = summary.statuses.iter().map(|(status, count)| format!("{count} {status}"));
        let mut parts = vec![counted(summary.objects, "object")];
        parts.extend(Some(statuses.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty()));
        let mut line = format!("{}; {} failing", parts.join(": "), summary.failing);
        if summary.tolerated > 0 {
            line += &format!(", {} unproved as in the baseline", summary.tolerated);
        }
        if summary.accepted > 0 {
            line += &format!(", {} with waived findings", summary.accepted);
        }
        if !self.passed() && summary.failing == 0 {
            line += ", but nothing was proved";
        }
        let Kernels { total, proved, refuted, undecided } = summary.kernels;
        if total > 0 && self.subject == Subject::Corpus {
            let kernels = counted(total, "kernel");
            line +=
                &format!(". {kernels}: {proved} proved, {undecided} undecided, {refuted} refuted");
        }
        if summary.partly_compared > 0 {
            line += &format!("; {} not fully compared", summary.partly_compared);
        }
        line += &format!(". Verdict: {}.", summary.verdict());
        let by_baseline =
            summary.tolerated > 0 || summary.statuses.contains_key(&Status::Unchanged);
        if self.passed() && by_baseline {
            line += " The run passes only because of its baseline.";
        } else if self.passed() && self.subject == Subject::Shapes && summary.rewrites == 0 {
            line += " Nothing was rewritten: the proof takes A0 to run this form as B0 does.";
        }
        line
    }

    /// What has changed since the baseline, apart from the outputs.
    fn notices(&self) -> Vec<String> {
        const NAMED: usize = 20;
        let mut notices = Vec::new();
        if let count @ 1.. = self.verdicts.summary.checker_changed {
            notices.push(format!(
                "The checker changed and the output did not, for {} of the failing objects: the \
                 baseline is by another build of rjcheck or had other options. The translator's \
                 change is not the cause. Make the baseline again with this rjcheck.",
                count
            ));
        }
        if let departed @ [_, ..] = self.verdicts.departed() {
            let names = departed.iter().take(NAMED);
            let names: Vec<_> =
                names.map(|it| it.name.clone().unwrap_or_else(|| it.input.to_string())).collect();
            notices.push(one_line(&format!(
                "{} of the baseline left the corpus: {}{}",
                counted(departed.len(), "object"),
                names.join(", "),
                if departed.len() > NAMED { ", and more that --json lists." } else { "." },
            )));
        }
        notices
    }

    /// The run's assumptions that a model file has measured.
    fn measured(&self) -> Measured {
        let (all, assumed) = (self.verdicts.measured(), &self.verdicts.summary.assumptions);
        all.iter().filter(|(label, _)| assumed.contains(label)).cloned().collect()
    }

    /// What the verdicts rest on: each word that opens a list, and the names in it.
    fn premises(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let summary = &self.verdicts.summary;
        let lists: [(_, Vec<_>); 3] = [
            ("Assuming", summary.assumptions.iter().cloned().collect()),
            ("Measured", measured::lines(self.measured()).collect()),
            ("Allowing", summary.relaxations.iter().cloned().collect()),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        lists.map(|(word, names)| (word, names.iter().map(|name| one_line(name)).collect()))
    }

    fn each(&self, mut visit: impl FnMut(Record) -> io::Result<()>) -> io::Result<()> {
        self.verdicts.records()?.try_for_each(|record| visit(record?))
    }
}

/// Where a finding is, as far as that is known.
fn place(finding: &Finding) -> String {
    let parts = [
        finding.kernel.as_ref().map(|kernel| format!("kernel {}", one_line(&names::short(kernel)))),
        finding.b0_offset.map(|offset| format!("B0 .text+{offset:#x}")),
        finding.a0_offset.map(|offset| format!("A0 .text+{offset:#x}")),
        finding.rule.as_ref().map(|rule| format!("rule {}", one_line(rule))),
        finding.fact.as_ref().map(|fact| format!("fact {}", one_line(fact))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Both listings of a finding, a line each, marked with their side.
fn listings(finding: &Finding) -> impl Iterator<Item = String> {
    let sides = [("B0", &finding.b0_listing), ("A0", &finding.a0_listing)];
    sides.into_iter().flat_map(|(side, lines)| lines.iter().map(move |l| format!("{side}  {l}")))
}

/// What is to be said of a record, as plain lines.
fn details(record: &Record) -> Vec<String> {
    const FINDINGS_SHOWN: usize = 5;
    let mut lines: Vec<_> = record.breaches.iter().chain(&record.note).cloned().collect();
    let mut findings = Vec::from_iter(record.findings());
    findings.sort_by_key(|finding| (!finding.counts(), finding.kind));
    for finding in findings.into_iter().take(FINDINGS_SHOWN) {
        lines.push(format!("{}: {}", finding.kind, finding.message));
        lines.extend(finding.waiver.iter().map(|reason| format!("  waiver: {reason}")));
        let place = Some(place(finding)).filter(|place| !place.is_empty());
        lines.extend(place.into_iter().chain(listings(finding)).map(|line| format!("  {line}")));
    }
    if let Some(more @ 1..) = record.findings().len().checked_sub(FINDINGS_SHOWN) {
        lines.push(format!("and {}", counted(more, "more finding")));
    }
    lines.iter().flat_map(|text| text.lines()).map(visible).collect()
}
