//! Reports as JSON.

use crate::measured;
use crate::outcome::{self, Failure};
use crate::text::Context;
use rjcheck_equivalence::{Finding, PairOutcome};
use rjcheck_semantics::model::Fact;
use serde_json::{Value, json};

pub const SCHEMA: u32 = 1;

/// Prints `object` with the schema's version added.
pub fn print(mut object: Value) -> Result<(), Failure> {
    object["schema"] = SCHEMA.into();
    outcome::print(crate::terminal::visible_json(&format!("{object:#}\n")))
}

fn finding(finding: &Finding, context: &Context) -> Value {
    json!({
        "kind": finding.kind,
        "message": finding.message,
        "kernel": null,
        "fact": finding.fact.map(Fact::name),
        "counterexample": finding.counterexample,
        "reproduce": finding.counterexample.as_ref().map(|example| context.reproduce(example)),
    })
}

pub fn report(report: &PairOutcome, context: &Context) -> Value {
    let assumed = measured::labels(context.model, report.assumptions.iter());
    json!({
        "verdict": report.verdict(),
        "assumptions": report.assumptions.iter().map(|fact| context.model.label(fact)).collect::<Vec<_>>(),
        "measured": measured::to_json(context.model, &assumed),
        "relaxations": report.relaxations.names().collect::<Vec<_>>(),
        "preconditions": context.preconditions,
        "findings": report.findings.iter().map(|found| finding(found, context)).collect::<Vec<_>>(),
        "warnings": report.warnings.iter().map(|found| finding(found, context)).collect::<Vec<_>>(),
        "undecided": report.undecided,
        "holds_under": report.holds_under,
        "equal_over_reals": report.regrouped_ulps.map(|ulps| json!({ "largest_ulps_seen": ulps })),
    })
}
