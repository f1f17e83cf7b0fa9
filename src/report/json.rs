//! Reports as JSON.

use super::causes::Section;
use super::terminal::visible_json;
use super::{Details, Finding, Reason, Report, measured};
use crate::Verdict;
use rjcheck_corpus::gate::Kind;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

pub const SCHEMA: u32 = 1;

/// An object as it is printed: with the schema's version, and its keys in order.
pub fn document(object: &impl Serialize) -> String {
    let mut object = json!(object);
    object["schema"] = SCHEMA.into();
    visible_json(&format!("{object:#}\n"))
}

/// The object that stands for exit status 2.
pub fn error(message: &str) -> String {
    document(&json!({ "error": message }))
}

#[derive(Serialize)]
struct Keys<'a> {
    schema: u32,
    verdict: Verdict,
    assumptions: Vec<&'a str>,
    measured: Value,
    relaxations: &'a [&'static str],
    findings: &'a [Finding],
    warnings: &'a [Finding],
    reasons: &'a [Reason],
    /// The reasons again, in the form that each command has always given them.
    #[serde(skip_serializing_if = "Option::is_none")]
    undecided: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    details: &'a Details,
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let undecided = match &self.details {
            Details::Pair(_) | Details::Rule(_) => {
                Some(self.reasons.iter().map(|reason| json!(reason.message)).collect())
            }
            Details::Object(details) => {
                let is_open = |it: &&(_, _, _)| (it.0, it.1) == (Section::Failing, Kind::Undecided);
                Some(details.remarks.iter().filter(is_open).map(|it| json!(it.2)).collect())
            }
            Details::CutOff => Some(json!(self.reasons)),
            Details::Scan(_) => None,
        };
        let keys = Keys {
            schema: SCHEMA,
            verdict: self.verdict,
            assumptions: self.assumptions.iter().map(|it| it.name.as_str()).collect(),
            measured: measured::entries(measured::of(&self.assumptions)),
            relaxations: &self.relaxations,
            findings: &self.findings,
            warnings: &self.warnings,
            reasons: &self.reasons,
            undecided,
            error: self.bad_input(),
            details: &self.details,
        };
        keys.serialize(to)
    }
}

/// One rule's object, or for several the worst verdict and all their assumptions and findings.
pub fn rules(reports: &[Report]) -> String {
    let objects: Vec<_> = reports.iter().map(|report| json!(report)).collect();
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
            "verdict": reports.iter().map(|report| report.verdict).max(),
            "assumptions": gather("assumptions"),
            "measured": gather("measured"),
            "findings": gather("findings"),
            "warnings": gather("warnings"),
            "reasons": gather("reasons"),
            "as_expected": objects.iter().all(|object| object["as_expected"] == true),
        }),
    };
    whole["rules"] = objects.into();
    document(&whole)
}
