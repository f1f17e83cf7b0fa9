//! JUnit XML: a test case for each object. What passes without a proof is shown as skipped.

use std::io::{self, Write};

use maud::html;
use rjcheck_corpus::gate::{Record, Status};

use super::{Run, details, one_line};

fn is_skipped(record: &Record) -> bool {
    record.passes() && !matches!(record.status, Status::Proved | Status::Waived)
}

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let summary = &run.verdicts.summary;
    // A qualification in which every shape is refused fails as a whole.
    let whole = usize::from(!run.passed() && summary.failing == 0);
    let (tests, failures, mut skipped) = (summary.objects + whole, summary.failing + whole, 0);
    run.each(|record| {
        skipped += usize::from(is_skipped(&record));
        Ok(())
    })?;
    let counts = format!(r#"tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}""#);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites><testsuite name="rjcheck" {counts}>"#)?;
    run.each(|record| {
        let lines = details(&record);
        let message = lines.first().cloned().unwrap_or_else(|| record.status.to_string());
        let case = html! {
            testcase classname="rjcheck" name=(one_line(&record.name)) {
                @if !record.passes() {
                    failure type=(record.status) message=(message) { (lines.join("\n")) }
                } @else if is_skipped(&record) {
                    skipped message={ (record.status) ": " (message) } {}
                }
            }
        };
        writeln!(out, "{}", case.into_string())
    })?;
    if whole > 0 {
        let case = html! {
            testcase classname="rjcheck" name="all shapes" { failure message="nothing was proved" {} }
        };
        writeln!(out, "{}", case.into_string())?;
    }
    writeln!(out, "</testsuite></testsuites>")
}
