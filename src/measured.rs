//! Which assumptions of a verdict a model file has measured.

use crate::text::block;
use rjcheck_corpus::gate::{Measured, measured};
use rjcheck_semantics::model::{Fact, Model};
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub fn among(mut all: Measured, assumed: &BTreeSet<String>) -> Measured {
    all.retain(|(label, _)| assumed.contains(label));
    all
}

pub fn labels(model: &Model, facts: impl Iterator<Item = Fact>) -> BTreeSet<String> {
    facts.map(|fact| model.label(fact)).collect()
}

pub fn lines(measured: Measured) -> impl Iterator<Item = String> {
    measured.into_iter().map(|(label, steppings)| format!("{label} on {}", steppings.join(" and ")))
}

pub fn entries(measured: Measured) -> Value {
    let entry = |(label, steppings): (String, Vec<String>)| {
        let steppings: Vec<_> = steppings.iter().map(|name| name.to_lowercase()).collect();
        json!({ "assumption": label, "steppings": steppings })
    };
    measured.into_iter().map(entry).collect()
}

pub fn describe(out: &mut String, model: &Model, assumed: &BTreeSet<String>) {
    block(out, "measured", lines(among(measured(model), assumed)));
}

pub fn to_json(model: &Model, assumed: &BTreeSet<String>) -> Value {
    entries(among(measured(model), assumed))
}
