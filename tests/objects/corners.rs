//! Small objects, each of which depends on one condition in the checker. A file in `corners` holds
//! paragraphs like this one:
//!
//! ```text
//! # What it shows
//! undecided allow=nan-payload | text that the report has | !text that it lacks | 2 times: text
//! v_mov_b32 v1, {0 => 1} | keep v1
//! ```
//!
//! The second line gives the outcome, the options and what is said. The rest is code, in which `|`
//! ends a line and braces hold B0's text and A0's. Code without a `kernel` or `function` is a kernel's body.

use std::collections::BTreeMap;

use rjcheck_equivalence::program::Validator;
use rjcheck_equivalence::{Options, Verdict};

use crate::toolchain::{assemble, build_with};
use crate::{assert_none, check_with, read, shortfall};

fn source(code: &str, side: usize) -> String {
    let mut parts = code.split(['{', '}']);
    let mut text = parts.next().unwrap().to_owned();
    while let Some((sides, shared)) = parts.next().zip(parts.next()) {
        text += sides.split("=>").nth(side).unwrap();
        text += shared;
    }
    let start =
        if code.contains("kernel ") || code.starts_with("function ") { "" } else { "kernel k\n" };
    let is_whole = code.contains("descriptor ") || code.starts_with("function ");
    [start, &text.replace('|', "\n"), if is_whole { "" } else { "\ns_endpgm\ndescriptor k" }]
        .concat()
}

/// The paragraphs of a file that have the same options share one of the `validators`, and so its proofs.
fn check_paragraph(
    paragraph: &str,
    validators: &mut BTreeMap<String, Validator>,
) -> Option<String> {
    let [name, head, code] = paragraph.splitn(3, '\n').collect::<Vec<_>>()[..] else {
        panic!("{paragraph}")
    };
    let mut claims = head.split(" | ");
    let mut words = claims.next().unwrap().split(' ');
    let (expected, mut options, mut flags) =
        (words.next().unwrap(), Options::default(), Some(Vec::new()));
    for word in words {
        match word.split_once('=') {
            Some(("allow", list)) => options.allow = list.parse().unwrap(),
            Some(("model", setting)) => options.model.set(setting).unwrap(),
            Some(("link", "no")) => flags = None,
            Some(("link", flag)) => flags = Some(vec![flag]),
            _ => panic!("{name}: {word}"),
        }
    }
    let [b0, a0] = [(0, &[][..]), (1, &["A0"])].map(|(side, symbols)| match &flags {
        Some(flags) => build_with(&source(code, side), symbols, flags),
        None => assemble(&source(code, side), symbols),
    });
    let key = format!("{options:?}");
    let report =
        check_with(validators.entry(key).or_insert_with(|| Validator::new(options)), &b0, &a0);
    let inputs: Vec<_> = report.findings.iter().map(|finding| &finding.remark.pair).collect();
    let json = format!("{} {inputs:?}", serde_json::to_string(&report).unwrap());
    let holds = |claim: &str| match (claim.strip_prefix('!'), claim.split_once(" times: ")) {
        (Some(text), _) => !json.contains(text),
        (_, Some((count, text))) => json.matches(text).count().to_string() == count,
        _ => json.contains(claim),
    };
    let is_met = expected == "unproved" && report.verdict != Verdict::Proved;
    let unsaid = || {
        claims.find(|claim| !holds(claim)).map(|claim| format!("{name}: not `{claim}` in {json}"))
    };
    shortfall(name, &report, expected).filter(|_| !is_met).or_else(unsaid)
}

macro_rules! files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let text = String::from_utf8(read(concat!("corners/", stringify!($name), ".txt"))).unwrap();
            let validators = &mut BTreeMap::new();
            assert_none(text.trim_end().split("\n\n").map(|it| check_paragraph(it, validators)));
        }
    )*};
}

files!(addresses, control, hazards, paths, races, regions, registers, relaxed, waits);
