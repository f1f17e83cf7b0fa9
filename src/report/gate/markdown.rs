//! Markdown for a pull request. Text from outside appears only in code spans and blocks, where
//! it can neither format, link nor mention anyone.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rjcheck_corpus::gate::{Comparison, Digest, Manifest, Status, Translation};

use super::{Run, causes, counted, one_line, place, visible};
use crate::report::causes::Section;

/// GitHub rejects a comment of more than 65,536 characters.
const BUDGET: usize = 60_000;
const EXAMPLE_LINES: usize = 80;

/// A run of backticks longer than any in `text`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let text = one_line(text);
    format!("{0} {text} {0}", fence(&text, 1))
}

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let mut page = format!("## {}\n\n{}\n", run.title(), run.totals());
    for (word, names) in run.premises() {
        let names: Vec<_> = names.iter().map(|name| code(name)).collect();
        page += &format!("\n{word} {}.\n", names.join(", "));
    }
    for notice in run.notices() {
        page += &format!("\n{0}text\n{notice}\n{0}\n", fence(&notice, 3));
    }
    let (mut left_out, mut last) = (0, None);
    for (cause, group) in causes::of(run)? {
        let mut section = String::new();
        if last.replace(cause.section) != Some(cause.section) {
            section += &format!("\n### {}\n", cause.section.heading());
        }
        section += &format!("\n**{}** {}: {}\n", cause.label, code(&cause.title), group.extent());
        if !cause.section.is_warning() {
            section += "\n";
            for example in &group.examples {
                let place = Some(place(&example.finding)).filter(|place| !place.is_empty());
                let place = place.map(|place| format!(": {}", code(&place))).unwrap_or_default();
                section += &format!("- {}{place}\n", code(&example.object));
            }
        }
        if matches!(cause.section, Section::Failing | Section::Waived | Section::Declared) {
            let mut text = String::new();
            group.examples[0].describe(&mut text, &cause.label);
            let text = visible(&text.lines().take(EXAMPLE_LINES).collect::<Vec<_>>().join("\n"));
            section += &format!("\n{0}text\n{text}\n{0}\n", fence(&text, 3));
        }
        if page.len() + section.len() <= BUDGET { page += &section } else { left_out += 1 }
    }
    if left_out > 0 {
        page += &format!("\nThe HTML report has {}.\n", counted(left_out, "more cause"));
    }
    out.write_all(page.as_bytes())
}

/// The status of each input and output that a verdicts file has, and whether it took a relaxation.
pub type Statuses = BTreeMap<(Digest, Digest), (Status, bool)>;

/// The comparison of two manifests. With `statuses`, each change says whether it is proved.
pub fn comparison(
    [baseline, candidate]: [&Manifest; 2],
    comparison: &Comparison,
    statuses: Option<&Statuses>,
    max_details: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "## gfx1250 B0-to-A0 translation baseline\n")?;
    let [old, new] = [baseline, candidate].map(|side| &side.provenance.rocm_systems_commit);
    writeln!(out, "Candidate `{new}` against baseline `{old}`.\n")?;
    let changes = match comparison {
        Comparison::Incomparable { fields, removed, added } => {
            writeln!(
                out,
                "> [!WARNING]\n> The runs had different inputs and are not comparable.\n"
            )?;
            for (field, old, new) in fields {
                writeln!(out, "- `{field}` went from `{old}` to `{new}`.")?;
            }
            return writeln!(out, "- Inputs: {removed} removed, {added} added.");
        }
        Comparison::Changes(changes) if changes.is_empty() => {
            return writeln!(
                out,
                "No output changed, over {}.",
                counted(baseline.pairs.len(), "input")
            );
        }
        Comparison::Changes(changes) => changes,
    };
    writeln!(out, "> [!WARNING]\n> {} changed.", counted(changes.len(), "translated output"))?;
    // A verdict on any other output says nothing about this one.
    let verdict = |pair: &Translation| {
        statuses.map(|known| match known.get(&(pair.input_sha256, pair.output_sha256)) {
            Some((Status::Proved, false)) => "proved",
            Some((Status::Proved, true)) => "proved with a relaxation",
            Some((Status::Waived, _)) => "proved with a waiver",
            Some((Status::Refuted, _)) => "**refuted**",
            Some((Status::Undecided | Status::Failed, _)) => "**undecided**",
            _ => "**not checked**",
        })
    };
    let mut tally = BTreeMap::<_, usize>::new();
    changes
        .iter()
        .filter_map(|(_, new)| verdict(new))
        .for_each(|v| *tally.entry(v).or_default() += 1);
    if statuses.is_some() {
        let tally: Vec<_> = tally.iter().map(|(verdict, n)| format!("{n} {verdict}")).collect();
        writeln!(out, "> New outputs: {}.", tally.join(", "))?;
    }
    let (heading, rule) = if statuses.is_some() { (" Verdict |", "---|") } else { ("", "") };
    writeln!(out, "\n| Input | Bytes | Baseline output | Bytes | New output | Bytes |{heading}")?;
    writeln!(out, "|---|--:|---|--:|---|--:|{rule}")?;
    for (old, new) in changes.iter().take(max_details) {
        write!(out, "| `{}` | {} ", old.input_sha256, old.input_bytes)?;
        for pair in [old, new] {
            write!(out, "| `{}` | {} ", pair.output_sha256, pair.output_bytes)?;
        }
        writeln!(
            out,
            "|{}",
            verdict(new).map(|verdict| format!(" {verdict} |")).unwrap_or_default()
        )?;
    }
    if changes.len() > max_details {
        writeln!(out, "\nThese are the first {max_details} of {} changes.", changes.len())?;
    }
    Ok(())
}
