//! The report on standard output.

use std::io::{self, Write};

use super::{Run, Subject, details, one_line};

/// Later failures get one line each.
const DETAILED: usize = 20;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let mut failing = 0;
    run.each(|record| {
        if record.passes() && run.subject == Subject::Corpus {
            return Ok(());
        }
        failing += usize::from(!record.passes());
        let breach = if record.breaches.is_empty() { "" } else { " (against the policy)" };
        writeln!(out, "{:9} {}{breach}", record.status, one_line(&record.name))?;
        let shown = record.passes() || failing <= DETAILED;
        // The bar keeps a translator's line from passing for a CI system's command.
        details(&record).iter().filter(|_| shown).try_for_each(|line| writeln!(out, "  | {line}"))
    })?;
    run.premises().try_for_each(|(word, names)| writeln!(out, "{word} {}.", names.join(", ")))?;
    writeln!(out, "{}\n{}", run.totals(), run.title())
}
