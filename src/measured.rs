//! Which assumptions of a verdict a model file has measured.

use crate::text::block;
use rjcheck_semantics::model::{Fact, Model};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Each of the `assumed` labels that was measured, with the steppings that it was measured on.
fn among(model: &Model, assumed: &BTreeSet<String>) -> Vec<(String, Vec<String>)> {
    let all = Fact::all().map(|fact| {
        (
            model.label(fact),
            model.measured_on(fact).map(|stepping| stepping.to_string()).collect::<Vec<_>>(),
        )
    });
    all.filter(|(label, steppings)| !steppings.is_empty() && assumed.contains(label)).collect()
}

pub fn labels(model: &Model, facts: impl Iterator<Item = Fact>) -> BTreeSet<String> {
    facts.map(|fact| model.label(fact)).collect()
}

pub fn describe(out: &mut String, model: &Model, assumed: &BTreeSet<String>) {
    let line = |(label, steppings): (String, Vec<String>)| {
        format!("{label} on {}", steppings.join(" and "))
    };
    block(out, "measured", among(model, assumed).into_iter().map(line));
}

pub fn to_json(model: &Model, assumed: &BTreeSet<String>) -> Value {
    let object = |(label, steppings): (String, Vec<String>)| json!({ "assumption": label, "steppings": steppings.iter().map(|name| name.to_lowercase()).collect::<Vec<_>>() });
    among(model, assumed).into_iter().map(object).collect()
}
