//! Which assumptions of a verdict a model file has measured.

use super::Assumption;
use super::text::block;
use rjcheck_corpus::gate::Measured;
use serde_json::{Value, json};

pub fn of(assumptions: &[Assumption]) -> Measured {
    let steppings = |it: &Assumption| it.measured_on.iter().map(ToString::to_string).collect();
    let measured = assumptions.iter().filter(|it| !it.measured_on.is_empty());
    measured.map(|it| (it.name.clone(), steppings(it))).collect()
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

pub fn describe(out: &mut String, assumptions: &[Assumption]) {
    block(out, "measured", lines(of(assumptions)));
}
