//! The parts that all reports for people are made of.

use super::terminal::one_line;
use rjcheck_corpus::gate::{Witness, Word};
use rjcheck_equivalence::Verdict;
use std::fmt::Write;

/// More of a witness than this is left to `--json`.
const MAX_GIVEN: usize = 16;

pub fn verdict(verdict: Verdict) -> String {
    verdict.to_string().to_uppercase()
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
