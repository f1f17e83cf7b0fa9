//! `rjcheck object` and `rjcheck scan`, on right and wrong translations of whole code objects.

mod bit_flips;
mod call_graphs;
mod calls;
mod cases;
mod command;
mod compiled;
mod corners;
mod hazards;
mod hidden_code;
mod launch;
mod layouts;
mod relaxed;
mod rules;
mod shadow;
mod toolchain;
mod translator;
mod twins;

use std::path::PathBuf;
use std::sync::LazyLock;

use rjcheck_corpus::validation::{Selection, validate};
use rjcheck_equivalence::program::{ProgramOutcome, Validator};
use rjcheck_equivalence::{Options, Verdict};

fn path(relative: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/objects", relative].iter().collect()
}

fn read(relative: &str) -> Vec<u8> {
    std::fs::read(path(relative)).unwrap()
}

fn check_with(validator: &Validator, b0: &[u8], a0: &[u8]) -> ProgramOutcome {
    validate(validator, b0, a0, &Selection::default()).unwrap().report
}

fn check(b0: &[u8], a0: &[u8]) -> ProgramOutcome {
    static VALIDATOR: LazyLock<Validator> = LazyLock::new(|| Validator::new(Options::default()));
    check_with(&VALIDATOR, b0, a0)
}

/// Says how a report falls short of `expected`: `proved`, `undecided`, a kind of finding, or
/// `warning` for a proof with a warning about some instruction.
fn shortfall(name: &str, report: &ProgramOutcome, expected: &str) -> Option<String> {
    let has_kind = report.findings.iter().any(|finding| finding.kind.to_string() == expected);
    let met = match report.verdict {
        Verdict::Refuted => has_kind,
        Verdict::Proved if expected == "warning" => {
            report.warnings.iter().any(|it| it.remark.a0.is_some())
        }
        verdict => verdict.to_string() == expected,
    };
    let findings =
        report.findings.iter().map(|finding| (finding.kind.to_string(), &finding.remark));
    let remarks =
        findings.chain(report.undecided.iter().map(|remark| ("undecided".into(), remark)));
    let lines = remarks.take(4).map(|(kind, remark)| {
        let first = remark.a0.as_ref().and_then(|excerpt| excerpt.listing.first());
        format!("\n  {kind}: {} at {first:x?}", remark.message)
    });
    (!met)
        .then(|| format!("{name}: {}, not {expected}{}", report.verdict, lines.collect::<String>()))
}

#[track_caller]
fn assert_none(shortfalls: impl IntoIterator<Item = Option<String>>) {
    let shortfalls: Vec<_> = shortfalls.into_iter().flatten().collect();
    assert!(shortfalls.is_empty(), "{}", shortfalls.join("\n"));
}

#[test]
fn the_manual_counts_the_trusted_lines() {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let manual = std::fs::read_to_string(root.join("docs/objects.md")).unwrap();
    let rows = manual
        .split_once("## What is trusted")
        .unwrap()
        .1
        .lines()
        .take_while(|line| !line.starts_with("##"))
        .filter(|line| line.starts_with("| `"));
    let lines = |name: &str| -> usize {
        let path = root.join("equivalence/src").join(name);
        let files =
            path.read_dir().map_or(vec![path], |all| all.map(|it| it.unwrap().path()).collect());
        let is_code = |file: &&PathBuf| file.file_stem().is_some_and(|stem| stem != "tests");
        files
            .iter()
            .filter(is_code)
            .map(|file| std::fs::read_to_string(file).unwrap().lines().count())
            .sum()
    };
    let rows: Vec<Vec<_>> = rows.map(|row| row.split('|').collect()).collect();
    assert_eq!(rows.len(), 5);
    for row in rows {
        let count: usize = row[1].split('`').skip(1).step_by(2).map(lines).sum();
        let stated: usize = row[3].trim().replace(',', "").parse().unwrap();
        assert!(count.abs_diff(stated) <= stated / 10, "{} has {count} lines", row[1]);
    }
}
