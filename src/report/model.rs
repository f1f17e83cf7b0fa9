//! The facts of a model, as `rjcheck model` lists them.

use super::text::block;
use super::{Assumption, json, measured};
use rjcheck_semantics::model::{Class, Fact, Model};
use serde_json::{Value, json};
use std::fmt::Write;

fn class(fact: Fact) -> &'static str {
    match fact.class() {
        Class::Absent => "absent-form",
        Class::Value => "different-value",
        Class::State => "state-condition",
        Class::Hazard => "a0-hazard",
        Class::SharedHazard => "shared-hazard",
        Class::Assumption => "assumption",
        Class::Premise => "premise",
        _ => "note",
    }
}

/// Every fact, with those of a class together.
fn facts() -> impl Iterator<Item = Fact> {
    let mut facts: Vec<_> = Fact::all().collect();
    facts.sort_by_key(|fact| fact.class() as u8);
    facts.into_iter()
}

fn origin(fact: Fact) -> &'static str {
    if fact.is_policy() { "policy" } else { "hardware" }
}

fn evidence(fact: Fact) -> String {
    format!("{:?}", fact.evidence()).to_lowercase()
}

/// Each reading of `fact`: its name, what it says, and whether `model` takes it.
fn readings(model: &Model, fact: Fact) -> Vec<(&'static str, &'static str, bool)> {
    let others =
        fact.alternatives().map(|other| (other.name(), other.statement(), model.has(other)));
    [("default", fact.statement(), model.reading(fact).is_none())]
        .into_iter()
        .chain(others)
        .collect()
}

fn entry(model: &Model, fact: Fact) -> Value {
    let reading = |(name, statement, selected)| json!({ "name": name, "statement": statement, "selected": selected });
    json!({
        "name": fact.name(),
        "class": class(fact),
        "origin": origin(fact),
        "enforced": model.enforces(fact),
        "evidence": evidence(fact),
        "source": fact.source(),
        "measured_on": model.measured_on(fact).map(|stepping| stepping.to_string().to_lowercase()).collect::<Vec<_>>(),
        "readings": readings(model, fact).into_iter().map(reading).collect::<Vec<_>>(),
    })
}

pub fn to_json(model: &Model) -> String {
    json::document(&json!({ "facts": facts().map(|fact| entry(model, fact)).collect::<Vec<_>>() }))
}

pub fn describe(model: &Model) -> String {
    let mut out = String::new();
    for fact in facts() {
        let dropped = if model.enforces(fact) { "" } else { ", not enforced" };
        let _ =
            writeln!(out, "{}  ({}, {}{dropped})", model.label(fact), class(fact), origin(fact));
        block(&mut out, "takes", [model.statement(fact)]);
        block(&mut out, "evidence", [format!("{}: {}", evidence(fact), fact.source())]);
        measured::describe(&mut out, &[Assumption::of(model, fact)]);
        let others = readings(model, fact).into_iter().filter(|reading| !reading.2);
        block(
            &mut out,
            "or",
            others.map(|(name, statement, _)| format!("{}={name}: {statement}", fact.name())),
        );
    }
    out
}
