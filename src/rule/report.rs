//! What `rjcheck rule` prints.

use super::Checked;
use crate::json;
use crate::text::{self, Context, block};
use rjcheck_equivalence::{Rule, ShapeCounts, Swept, Verdict};
use serde_json::{Value, json};

pub(super) fn to_text(rule: &Rule, checked: &Checked, context: &Context, brief: bool) -> String {
    let Checked { report, .. } = checked;
    let expectation = match rule.expects(report) {
        true if report.verdict() == Verdict::Proved => String::new(),
        true => " (as it declares)".into(),
        false => format!(" (NOT as it declares: {})", rule.expected()),
    };
    let mut out = format!("{} {}{expectation}\n", text::verdict(report.verdict()), rule.name());
    let counts = checked.counts.map(|ShapeCounts { proved, refuted, undecided, excluded, .. }| {
        format!("{proved} proved, {refuted} refuted, {undecided} undecided, {excluded} excluded by a precondition")
    });
    block(&mut out, "shapes", counts.iter().chain(&checked.pattern));
    let sweep = |&Swept { obligations, inputs, too_wide, .. }: &Swept| {
        format!(
            "{obligations} new obligations proved again on all {inputs} inputs; {too_wide} have too many bits"
        )
    };
    block(
        &mut out,
        "sweep",
        checked.swept.iter().filter(|swept| !brief || **swept != Swept::default()).map(sweep),
    );
    if !brief || !rule.expects(report) {
        let covered = checked.covered.iter().filter(|_| report.verdict() != Verdict::Refuted);
        let mut covered: Vec<_> = covered.map(|it| format!("{}: {}", it.name, it.values)).collect();
        if !covered.is_empty() && checked.counts.is_some_and(|counts| counts.excluded > 0) {
            covered.push("all apart from what a `where` turns down".into());
        }
        block(&mut out, "covers", covered);
        block(
            &mut out,
            "shape",
            (report.verdict() != Verdict::Proved || counts.is_none()).then_some(&checked.shape),
        );
        text::details(&mut out, report, context);
    }
    out
}

pub(super) fn to_json(rule: &Rule, checked: &Checked, context: &Context) -> Value {
    let mut object = json::report(&checked.report, context);
    object["name"] = rule.name().into();
    object["expected"] = json!(rule.expected());
    object["as_expected"] = rule.expects(&checked.report).into();
    object["shape"] = json!(checked.shape);
    object["shapes"] = json!(checked.counts);
    object["pattern"] = json!(checked.pattern);
    object["covered"] = json!(checked.covered);
    object["sweep"] = json!(checked.swept);
    object
}

/// One rule's object, or for several the worst verdict and all their assumptions and findings.
pub(super) fn combine(objects: Vec<Value>, verdict: Verdict) -> Value {
    let gather = |key: &str| {
        let mut all: Vec<Value> = Vec::new();
        for item in objects.iter().flat_map(|object| object[key].as_array()).flatten() {
            if !all.contains(item) {
                all.push(item.clone());
            }
        }
        all
    };
    let mut whole = match &objects[..] {
        [only] => only.clone(),
        _ => json!({
            "verdict": verdict,
            "assumptions": gather("assumptions"),
            "measured": gather("measured"),
            "findings": gather("findings"),
            "warnings": gather("warnings"),
            "as_expected": objects.iter().all(|object| object["as_expected"] == true),
        }),
    };
    whole["rules"] = objects.into();
    whole
}
