//! One HTML page with no scripts and no outside resources.

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rjcheck_corpus::gate::Grid;

use super::causes::{self, Example};
use super::{Run, counted, one_line, place, visible};

const LONGEST_SIDE: u16 = 32;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let groups = causes::of(run)?;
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
                @for (word, names) in run.premises() {
                    p.quiet { (word) @for name in names { " " code { (name) } } }
                }
                @if !groups.is_empty() { h2 { "Causes" } }
                @for (index, (cause, group)) in groups.iter().enumerate() {
                    details open[index == 0] {
                        summary {
                            span.kind.passes[cause.passes] { (cause.kind) } " " (cause.title) " "
                            span.quiet {
                                (counted(group.occurrences, "time")) " in "
                                (counted(group.objects, "object"))
                                @if cause.passes { ", not failing" }
                            }
                        }
                        @for shown in &group.examples { (example(shown)) }
                        @if group.objects > group.examples.len() {
                            p.quiet {
                                (counted(group.objects - group.examples.len(), "more object"))
                                " in the JSON and JUnit reports."
                            }
                        }
                    }
                }
            }
        }
    };
    writeln!(out, "{}", page.into_string())
}

fn example(example: &Example) -> Markup {
    html! {
        article {
            h3 { (one_line(&example.object)) }
            @if let Some(finding) = &example.finding { p.quiet { (place(finding)) } }
            pre.message { (visible(&example.message)) }
            @if let Some(finding) = &example.finding {
                @if !(finding.b0_listing.is_empty() && finding.a0_listing.is_empty()) {
                    div.sides {
                        @for (side, lines) in [("B0", &finding.b0_listing), ("A0", &finding.a0_listing)] {
                            figure {
                                figcaption { (side) }
                                pre { @if lines.is_empty() { "(no instruction)" } (visible(&lines.join("\n"))) }
                            }
                        }
                    }
                }
                @for drawn in &finding.grids { (grid(drawn)) }
            }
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
