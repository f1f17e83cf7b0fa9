//! What a check covered of each parameter.

use super::enumerate::Variant;
use super::value::{File, Form, Value};
use super::{Parameter, Rule};
use serde::Serialize;
use std::collections::BTreeSet;

/// The values that one parameter of a rule was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Covered {
    pub name: String,
    pub values: String,
    /// Only some of its values were checked, so the rule is not proved.
    pub is_sampled: bool,
}

fn kinds<'v>(values: impl Iterator<Item = &'v Value>, is_sampled: bool) -> String {
    let kinds: BTreeSet<_> = values
        .filter_map(Value::as_operand)
        .filter_map(|operand| match &operand.form {
            Form::Registers(File::Vector, _) => {
                Some((0, "VGPRs in each class of overlap and bank"))
            }
            Form::Registers(File::Scalar, _) => Some((1, "SGPRs")),
            _ if !operand.is_constant() => None,
            _ if is_sampled => Some((2, "some constants")),
            _ if operand.is_literal() => Some((3, "every literal")),
            _ => Some((2, "every inline constant")),
        })
        .collect();
    kinds.into_iter().map(|kind| kind.1).collect::<Vec<_>>().join(", ")
}

impl Rule {
    pub(super) fn covered(&self, variants: &[Variant], sampled: &BTreeSet<usize>) -> Vec<Covered> {
        let covered = self.parameters.iter().enumerate().filter_map(|(index, parameter)| {
            let dimensions = || variants.iter().map(move |variant| &variant.dimensions[index]);
            let is_sampled = sampled.contains(&index);
            let values = match parameter {
                Parameter::Scratch { .. } | Parameter::Let(_) => return None,
                Parameter::Operand(..) => {
                    kinds(dimensions().flat_map(|it| &it.classes), is_sampled)
                }
                _ if is_sampled => "only some values".into(),
                Parameter::Choice(_) => "each word".into(),
                Parameter::Flag(_) => "with and without".into(),
                Parameter::Dpp => "every control and mask, and every DPP8".into(),
                Parameter::Number if dimensions().any(|it| it.is_open) => "every value".into(),
                Parameter::Number => {
                    let least = dimensions().map(|it| it.limits.0).min()?;
                    format!(
                        "each value from {least} to {}",
                        dimensions().map(|it| it.limits.1).max()?
                    )
                }
            };
            Some(Covered { name: self.names[index].clone(), values, is_sampled })
        });
        covered.collect()
    }
}
