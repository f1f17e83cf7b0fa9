//! The reports of a corpus or qualification run. Each reads the verdicts file as a stream.

mod causes;
mod html;
mod json;
mod junit;
pub mod markdown;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use rjcheck_corpus::gate::{Error, Finding, Measured, Record, Result, Scratch, Shard, Status};
use rjcheck_corpus::gate::{Verdict, Verdicts, write_whole};

use crate::measured;

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
    /// Write every object's verdict here, for `merge`, `compare` and `--baseline`
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,
    /// Write JUnit XML with one test case for each object
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write Markdown for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write one self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// What a run's records are about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Corpus,
    /// The shapes of a form. A run that proves none of them fails.
    Shapes,
}

struct Run {
    subject: Subject,
    verdicts: Verdicts,
}

type Format = fn(&Run, &mut dyn Write) -> io::Result<()>;

impl Reports {
    /// Removes the verdicts file of an earlier run, if there is one.
    pub fn discard_verdicts(&self) -> Result<()> {
        let mut earlier = self.verdicts.iter().filter(|path| path.is_file());
        earlier.try_for_each(|path| {
            path.canonicalize().and_then(std::fs::remove_file).map_err(Error::at(path))
        })
    }

    /// Has `produce` write a verdicts file, reports on it, and says how the gate ends.
    pub fn of(
        &self,
        json: bool,
        produce: impl FnOnce(&std::path::Path) -> Result<Verdicts>,
    ) -> Result<Verdict> {
        let scratch = Scratch::new(".jsonl").map_err(Error::at(&std::env::temp_dir()))?;
        let verdicts = produce(self.verdicts.as_deref().unwrap_or(scratch.path()))?;
        let subject = if verdicts.is_of_corpus() { Subject::Corpus } else { Subject::Shapes };
        let run = Run { subject, verdicts };
        let files: [(_, Format); 3] = [
            (&self.junit, junit::write),
            (&self.markdown, markdown::write),
            (&self.html, html::write),
        ];
        let mut out = BufWriter::new(io::stdout().lock());
        let print = if json { json::write } else { text::write };
        let printed = print(&run, &mut out).and_then(|()| out.flush());
        for (path, format) in files {
            path.iter().try_for_each(|path| write_whole(path, |out| format(&run, out)))?;
        }
        match printed {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::new(format!("standard output: {error}")))
            }
            _ => Ok(run.standing()),
        }
    }
}

impl Run {
    fn standing(&self) -> Verdict {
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
        if !self.passed() && summary.failing == 0 {
            line += ", but nothing was proved";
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

    /// The run's assumptions that a model file has measured.
    fn measured(&self) -> Measured {
        measured::among(self.verdicts.measured().clone(), &self.verdicts.summary.assumptions)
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

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells out characters that would steer a terminal, reorder text or break XML. Line ends and
/// tabs stay.
pub fn visible(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.chars().fold(String::new(), |mut shown, c| {
        if steers(c) {
            shown.extend(c.escape_unicode())
        } else {
            shown.push(c)
        }
        shown
    })
}

fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// Where a finding is, as far as that is known.
fn place(finding: &Finding) -> String {
    let parts = [
        finding.kernel.as_ref().map(|kernel| format!("kernel {}", one_line(kernel))),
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
    for finding in record.findings().iter().take(FINDINGS_SHOWN) {
        lines.push(format!("{}: {}", finding.kind, finding.message));
        let place = Some(place(finding)).filter(|place| !place.is_empty());
        lines.extend(place.into_iter().chain(listings(finding)).map(|line| format!("  {line}")));
    }
    if let Some(more @ 1..) = record.findings().len().checked_sub(FINDINGS_SHOWN) {
        lines.push(format!("and {}", counted(more, "more finding")));
    }
    lines.iter().flat_map(|text| text.lines()).map(visible).collect()
}
