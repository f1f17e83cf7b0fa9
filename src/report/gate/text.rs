//! The report on standard output.

use std::io::{self, Write};

use super::{Run, Subject, details, one_line};
use crate::report::causes;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    run.each(|record| {
        if record.passes() && run.subject == Subject::Corpus {
            return Ok(());
        }
        let remark = match () {
            _ if !record.breaches.is_empty() => " (against the policy)",
            _ if record.checker_changed => " (the same output as in the baseline)",
            _ => "",
        };
        writeln!(out, "{:9} {}{remark}", record.status, one_line(&record.name))?;
        // The bar keeps a translator's line from passing for a CI system's command.
        let lines = if record.passes() { details(&record) } else { Vec::new() };
        lines.iter().try_for_each(|line| writeln!(out, "  | {line}"))
    })?;
    let (groups, mut text) = (super::causes::of(run)?, String::new());
    causes::sections(&groups).for_each(|(section, run)| causes::describe(&mut text, section, run));
    if !text.is_empty() {
        writeln!(out, "{text}")?;
    }
    run.premises().try_for_each(|(word, names)| writeln!(out, "{word} {}.", names.join(", ")))?;
    run.notices().iter().try_for_each(|notice| writeln!(out, "{notice}"))?;
    writeln!(out, "{}\n{}", run.totals(), run.title())
}
