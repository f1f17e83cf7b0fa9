//! What the failing shapes of a rule have in common.

use super::shape::Shape;
use super::value::{File, Form, Value};
use super::{Parameter, Rule};
use crate::Verdict;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// At most this many alternatives are named.
const MAX_CAUSES: usize = 4;

/// Something that can be said of a shape. Numbers name parameters. The more general come first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Trait {
    Overlaps(usize, usize),
    /// The first overlaps the lower (0) or upper (1) half of the second.
    OverlapsHalf(usize, usize, u16),
    /// That half of the first overlaps that half of the second.
    Halves(usize, u16, usize, u16),
    Coincides(usize, usize),
    Is(usize, &'static str),
    BanksDiffer(usize, usize),
    Equals(usize, String),
    AtLeast(usize, i64),
    NumbersEqual(usize, usize, bool),
}

fn meet(a: &Range<u16>, b: &Range<u16>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The lower (0) and upper (1) half of a tuple.
fn halves(tuple: &Range<u16>) -> impl Iterator<Item = (u16, Range<u16>)> {
    let middle = tuple.start + tuple.len() as u16 / 2;
    (0..).zip([tuple.start..middle, middle..tuple.end]).filter(move |_| tuple.len() > 1)
}

/// The value of an `open` parameter is no trait, since the shape stands for others too.
fn traits(shape: &Shape, open: &[usize]) -> Vec<Trait> {
    let mut traits = Vec::new();
    for (index, (parameter, value)) in shape.rule.parameters.iter().zip(&shape.values).enumerate() {
        let mut is = |holds: bool, what: &'static str| {
            traits.extend(holds.then_some(Trait::Is(index, what)))
        };
        match (parameter, value) {
            (Parameter::Operand(..), Value::Operand(operand)) => {
                let vgprs = operand.vgprs();
                is(!operand.is_constant(), "is a register");
                is(vgprs.is_some(), "is a VGPR");
                is(matches!(operand.form, Form::Registers(File::Scalar, _)), "is an SGPR");
                is(operand.is_constant(), "is a constant");
                is(operand.is_literal(), "is a literal");
                is(operand.neg, "is negated");
                is(operand.abs, "has abs");
                is(vgprs.as_ref().is_some_and(|vgprs| vgprs.start >= 256), "is outside bank 0");
                is(
                    vgprs.is_some_and(|vgprs| vgprs.start / 256 != (vgprs.end - 1) / 256),
                    "crosses v255",
                );
                traits.extend(
                    operand.registers().is_none().then(|| Trait::Equals(index, value.to_string())),
                );
            }
            (Parameter::Flag(_), _) => {
                is(true, if value.is_true() { "is set" } else { "is not set" })
            }
            (Parameter::Choice(_), _) => traits.push(Trait::Equals(index, value.to_string())),
            (Parameter::Number, &Value::Number(number)) => {
                traits.push(Trait::Equals(index, number.to_string()));
                traits.extend(
                    (0..32)
                        .map(|bit| 1 << bit)
                        .take_while(|&bound| bound <= number)
                        .map(|bound| Trait::AtLeast(index, bound)),
                );
                let earlier = (0..index)
                    .filter(|&other| matches!(shape.rule.parameters[other], Parameter::Number));
                traits.extend(
                    earlier.map(|other| {
                        Trait::NumbersEqual(other, index, shape.values[other] == *value)
                    }),
                );
            }
            _ => {}
        }
    }
    let registers: Vec<_> = shape.registers().collect();
    for (a, file, mine) in &registers {
        for (b, _, theirs) in registers.iter().filter(|other| other.0 != *a && other.1 == *file) {
            let met = halves(theirs).filter(|(_, part)| meet(mine, part));
            traits.extend(met.map(|(half, _)| Trait::OverlapsHalf(*a, *b, half)));
            for (my_half, part) in halves(mine) {
                let met = halves(theirs).filter(|(_, other)| a < b && meet(&part, other));
                traits.extend(met.map(|(half, _)| Trait::Halves(*a, my_half, *b, half)));
            }
            if a < b {
                traits.extend(meet(mine, theirs).then_some(Trait::Overlaps(*a, *b)));
                traits.extend((mine == theirs).then_some(Trait::Coincides(*a, *b)));
                traits.extend(
                    (mine.start / 256 != theirs.start / 256).then_some(Trait::BanksDiffer(*a, *b)),
                );
            }
        }
    }
    traits.retain(|it| !matches!(it, Trait::Equals(index, _) | Trait::AtLeast(index, _) if open.contains(index)));
    traits
}

impl Trait {
    fn describe(&self, rule: &Rule) -> String {
        let name = |index: &usize| &rule.names[*index];
        let half = |index, half: &u16| {
            format!("the {} half of {}", ["lower", "upper"][usize::from(*half)], name(index))
        };
        match self {
            Trait::Overlaps(a, b) => format!("{} overlaps {}", name(a), name(b)),
            Trait::OverlapsHalf(a, b, theirs) => {
                format!("{} overlaps {}", name(a), half(b, theirs))
            }
            Trait::Halves(a, mine, b, theirs) => {
                format!("{} overlaps {}", half(a, mine), half(b, theirs))
            }
            Trait::Coincides(a, b) => format!("{} is {}", name(a), name(b)),
            Trait::Is(a, what) => format!("{} {what}", name(a)),
            Trait::BanksDiffer(a, b) => {
                format!("{} and {} are in different banks", name(a), name(b))
            }
            Trait::Equals(a, value) => format!("{} is {value}", name(a)),
            Trait::AtLeast(a, bound) => format!("{} is at least {bound}", name(a)),
            Trait::NumbersEqual(a, b, equal) => format!(
                "{} {} {}",
                name(a),
                if *equal { "equals" } else { "differs from" },
                name(b)
            ),
        }
    }
}

/// The traits of the shapes checked so far.
#[derive(Default)]
pub struct Census {
    passed: usize,
    any_proved: bool,
    /// How many shapes that did not fail have each trait.
    passing: FxHashMap<Trait, usize>,
    failing: FxHashSet<Vec<Trait>>,
}

impl Census {
    pub fn add(&mut self, shape: &Shape, open: &[usize], verdict: Verdict) {
        self.any_proved |= verdict == Verdict::Proved;
        if verdict == Verdict::Refuted {
            self.failing.insert(traits(shape, open));
        } else {
            self.passed += 1;
            traits(shape, open)
                .into_iter()
                .for_each(|found| *self.passing.entry(found).or_default() += 1);
        }
    }

    pub fn merge(&mut self, other: Census) {
        self.passed += other.passed;
        self.any_proved |= other.any_proved;
        other
            .passing
            .into_iter()
            .for_each(|(found, count)| *self.passing.entry(found).or_default() += count);
        self.failing.extend(other.failing);
    }

    /// If only some shapes fail, what sets them apart.
    pub fn pattern(&self, rule: &Rule) -> Option<String> {
        let first = self.failing.iter().next().filter(|_| self.any_proved)?;
        let (mut left, mut causes): (Vec<_>, _) = (self.failing.iter().collect(), Vec::new());
        while causes.len() < MAX_CAUSES {
            let mut counts = FxHashMap::<&Trait, usize>::default();
            let fatal =
                left.iter().copied().flatten().filter(|found| !self.passing.contains_key(found));
            fatal.for_each(|found| *counts.entry(found).or_default() += 1);
            let Some((cause, _)) =
                counts.into_iter().min_by_key(|&(found, count)| (std::cmp::Reverse(count), found))
            else {
                break;
            };
            left.retain(|traits| !traits.contains(cause));
            causes.push(cause.describe(rule));
        }
        let mut shared: Vec<_> = first
            .iter()
            .filter(|found| self.failing.iter().all(|traits| traits.contains(found)))
            .collect();
        shared.retain(|found| self.passing.get(found) != Some(&self.passed));
        let is_vgpr = |index: &usize| shared.contains(&&Trait::Is(*index, "is a VGPR"));
        let mut shared: Vec<_> = shared
            .iter()
            .filter(|found| !matches!(found, Trait::Is(index, "is a register") if is_vgpr(index)))
            .collect();
        shared.sort();
        let shared: Vec<_> =
            shared.iter().take(MAX_CAUSES).map(|found| found.describe(rule)).collect();
        match (causes.join(", or "), shared.join(" and ")) {
            (causes, _) if left.is_empty() => Some(format!("fails whenever {causes}")),
            (_, shared) if !shared.is_empty() => Some(format!("fails only when {shared}")),
            _ => None,
        }
    }
}
