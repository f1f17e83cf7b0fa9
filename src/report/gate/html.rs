//! One HTML page with no scripts and no outside resources.

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rjcheck_corpus::gate::{Grid, Witness};

use super::{Run, counted, one_line, place, visible};
use crate::report::causes::{self, Cause, Example, Group, Section};

const LONGEST_SIDE: u16 = 32;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let groups = super::causes::of(run)?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (run.title()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1.passes[run.passed()] { (run.title()) }
                p { (run.totals()) }
                @for notice in run.notices() { p.notice { (notice) } }
                @for (word, names) in run.premises() {
                    p.quiet { (word) @for name in names { " " code { (name) } } }
                }
                @for (section, run) in causes::sections(&groups) {
                    h2 { (section.heading()) }
                    @for (index, (cause, group)) in run.iter().enumerate() {
                        (details(cause, group, index == 0 && section == Section::Failing))
                    }
                }
            }
        }
    };
    writeln!(out, "{}", page.into_string())
}

fn details(cause: &Cause, group: &Group, is_open: bool) -> Markup {
    html! {
        details open[is_open] {
            summary {
                span.kind.passes[cause.section != Section::Failing] { (cause.label) } " "
                (cause.title) " " span.quiet { (group.extent()) }
            }
            @for shown in &group.examples { (example(shown)) }
            @if group.objects > group.examples.len() {
                p.quiet {
                    (counted(group.objects - group.examples.len(), "more object"))
                    " in the JSON report."
                }
            }
        }
    }
}

fn example(Example { object, finding, id }: &Example) -> Markup {
    let witness = finding.counterexample.as_ref();
    let sides = [
        ("B0", &finding.b0_listing, witness.and_then(|it| it.b0.as_ref())),
        ("A0", &finding.a0_listing, witness.and_then(|it| it.a0.as_ref())),
    ];
    html! {
        article {
            h3 { (one_line(object)) }
            p.quiet title=[finding.kernel.as_deref().map(one_line)] {
                (place(finding)) @if let Some(id) = id { " " code { "id " (id) } }
            }
            pre.message { (visible(&finding.message)) }
            @if let Some(reason) = &finding.waiver { p { "Waiver: " (visible(reason)) } }
            @if let Some(witness) = witness { (given(witness, finding.local)) }
            @if sides.iter().any(|side| !side.1.is_empty()) {
                div.sides {
                    @for (side, lines, result) in sides {
                        figure {
                            figcaption { (side) }
                            pre { @if lines.is_empty() { "(no instruction)" } (visible(&lines.join("\n"))) }
                            @if let Some(result) = result {
                                pre.result { "ends with " (one_line(&result.to_string())) }
                            }
                        }
                    }
                }
            }
            @for drawn in &finding.grids { (grid(drawn)) }
        }
    }
}

fn given(witness: &Witness, is_local: bool) -> Markup {
    html! {
        figure.given {
            figcaption { "Given" @if is_local { " (" (causes::LOCAL) ")" } }
            pre { @for word in &witness.given { (one_line(&word.to_string())) "\n" } "(all else 0)" }
        }
    }
}

fn grid(grid: &Grid) -> Markup {
    // A stored file could claim any size.
    let (rows, columns) = (grid.rows.min(LONGEST_SIDE), grid.columns.min(LONGEST_SIDE));
    let unit = if rows == 1 { "lanes" } else { "cells" };
    html! {
        figure.grid {
            figcaption {
                (one_line(&grid.label)) ": " (grid.differing.len()) " of " (rows * columns) " "
                (unit) " differ on the witness"
            }
            table {
                tr { @if rows > 1 { th {} } @for column in 0..columns { th { (column) } } }
                @for row in 0..rows {
                    tr {
                        @if rows > 1 { th { (row) } }
                        @for column in 0..columns {
                            @if grid.differing.contains(&(row * columns + column)) {
                                td.differs { "×" }
                            } @else {
                                td {}
                            }
                        }
                    }
                }
            }
        }
    }
}
