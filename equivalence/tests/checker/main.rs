//! The checker through its public interface.

mod effects;
mod flow;
mod forms;
mod hazards;
mod limits;
mod models;
mod numbers;
mod prover;
mod rules;
mod values;

use rjcheck_equivalence::{Checker, FindingKind, Fragment, Options, Pair, PairOutcome, Verdict};

/// A pair written with `|` between instructions, and flags as in `dead=v1 set=exec=1 allow=no-nans model=x=y`.
fn pair(b0: &str, a0: &str, flags: &str) -> (Pair, Options) {
    let [b0, a0] = [b0, a0].map(|code| {
        Fragment::parse(&code.replace(" | ", "\n"))
            .unwrap_or_else(|error| panic!("{code}: {error:?}"))
    });
    let (mut pair, mut options) = (Pair::new(b0, a0), Options::default());
    for flag in flags.split_whitespace() {
        match flag.split_once('=').unwrap() {
            ("dead", list) => pair.dead = list.parse().unwrap(),
            ("set", precondition) => pair.preconditions.push(precondition.parse().unwrap()),
            ("allow", list) => pair.allow = list.parse().unwrap(),
            ("model", setting) => options.model.set(setting).unwrap(),
            ("samples", count) => options.samples = count.parse().unwrap(),
            _ => panic!("{flag}"),
        }
    }
    (pair, options)
}

fn check(b0: &str, a0: &str, flags: &str) -> PairOutcome {
    let (pair, options) = pair(b0, a0, flags);
    Checker::new(options).check(&pair).unwrap()
}

#[track_caller]
fn proved(b0: &str, a0: &str, flags: &str) {
    let report = check(b0, a0, flags);
    assert_eq!(report.verdict(), Verdict::Proved, "{a0}: {report:#?}");
}

#[track_caller]
fn refuted(kind: FindingKind, b0: &str, a0: &str, flags: &str) -> PairOutcome {
    let report = check(b0, a0, flags);
    assert!(report.has(kind), "{a0}: {report:#?}");
    report
}

/// The pair breaks the fact of this name.
#[track_caller]
fn breaks(fact: &str, b0: &str, a0: &str, flags: &str) {
    let report = check(b0, a0, flags);
    assert!(
        report
            .findings
            .iter()
            .any(|finding| finding.fact.is_some_and(|broken| broken.name() == fact)),
        "{a0}: {report:#?}"
    );
}

#[track_caller]
fn undecided(reason: &str, b0: &str, a0: &str, flags: &str) {
    let report = check(b0, a0, flags);
    assert!(
        report.verdict() == Verdict::Undecided && report.undecided.join("\n").contains(reason),
        "{a0}: {report:#?}"
    );
}

const WAIT: &str = "s_wait_alu depctr_va_vdst(0)";

fn nops(count: usize) -> String {
    vec!["v_nop"; count].join(" | ")
}
