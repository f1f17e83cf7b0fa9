//! Checks a rule in each of its shapes, and adds up the results.

use super::shape::Shape;
use super::traits::Census;
use super::{Parameter, Result, Rule, error};
use crate::{Checker, FindingKind, Pair, Progress, Report, Verdict};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;
use std::collections::BTreeMap;

/// Which shapes of a rule are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// Every member of every class of overlap, source, modifier and bank, one at a time.
    EachClass,
    /// Those, and the product of the classes. The rule is undecided if that has more than `cap` shapes.
    Product { cap: usize },
}

/// How many shapes ended each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ShapeCounts {
    pub proved: usize,
    pub refuted: usize,
    pub undecided: usize,
    /// Turned down by a `where` of the rule.
    pub excluded: usize,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleReport {
    /// The findings are those of `shape`; the assumptions are those of all shapes.
    pub report: Report,
    /// The first shape with the rule's verdict.
    pub shape: String,
    /// That shape's preconditions.
    pub preconditions: Vec<String>,
    pub counts: ShapeCounts,
    /// If only some shapes fail, what they share.
    pub pattern: Option<String>,
}

#[derive(Default)]
struct Tally<'r> {
    counts: ShapeCounts,
    census: Census,
    /// The first shape with each verdict.
    first: BTreeMap<Verdict, Shape<'r>>,
    /// The assumptions of all shapes, the first reason for doubt, and the first finding of each kind.
    summary: Report,
}

impl<'r> Tally<'r> {
    fn add(mut self, checker: &Checker, shape: Shape<'r>) -> Result<Self> {
        // The checker proposes shapes; those that are not instructions are no shapes at all.
        let Some(b0) = shape.candidate()? else { return Ok(self) };
        if shape.is_excluded()? {
            self.counts.excluded += 1;
            return Ok(self);
        }
        let report =
            checker.check_briefly(&shape.pair_from(b0)?).map_err(|cause| shape.rejected(cause))?;
        let verdict = report.verdict();
        *match verdict {
            Verdict::Proved => &mut self.counts.proved,
            Verdict::Refuted => &mut self.counts.refuted,
            Verdict::Undecided => &mut self.counts.undecided,
        } += 1;
        self.census.add(&shape, verdict);
        self.summarize(report, Some(&shape));
        self.first.entry(verdict).or_insert(shape);
        Ok(self)
    }

    fn summarize(&mut self, report: Report, shape: Option<&Shape>) {
        let placed =
            |text: String| shape.map_or(text.clone(), |shape| format!("{text} (shape {shape})"));
        self.summary.assumptions |= report.assumptions;
        if self.summary.undecided.is_empty() {
            self.summary.undecided.extend(report.undecided.into_iter().take(1).map(placed));
        }
        if self.summary.warnings.is_empty() {
            self.summary.warnings = report.warnings;
        }
        for mut finding in report.findings {
            if !self.summary.has(finding.kind) {
                finding.message = placed(finding.message);
                self.summary.findings.push(finding);
            }
        }
    }

    fn merge(mut self, later: Self) -> Self {
        self.counts.proved += later.counts.proved;
        self.counts.refuted += later.counts.refuted;
        self.counts.undecided += later.counts.undecided;
        self.counts.excluded += later.counts.excluded;
        self.census.merge(later.census);
        self.summarize(later.summary, None);
        later
            .first
            .into_iter()
            .for_each(|(verdict, shape)| _ = self.first.entry(verdict).or_insert(shape));
        self
    }
}

impl Shape<'_> {
    fn rejected(&self, cause: crate::InputError) -> rjcheck_semantics::isa::SyntaxError {
        let span = self.rule.requirements.last().map_or(0..0, |line| line.span.clone());
        error(span, format!("{cause} (shape {self})"))
    }
}

impl Checker {
    /// Proves or refutes `rule`. An error points into its source.
    pub fn check_rule(
        &self,
        rule: &Rule,
        coverage: Coverage,
        progress: &dyn Progress,
    ) -> Result<RuleReport> {
        let (variants, shapes) = rule.candidates()?;
        let (mut products, mut over_cap) = (Vec::new(), None);
        if let Coverage::Product { cap } = coverage {
            let mut left = cap;
            let all = variants
                .iter()
                .map(|variant| variant.product(left).inspect(|product| left -= product.size()));
            match all.collect::<Option<Vec<_>>>() {
                Some(all) => products = all,
                None => {
                    over_cap = Some(format!(
                        "the product of the shape classes is past the cap of {cap}, so only each class was checked"
                    ))
                }
            }
        }
        progress.start(
            (shapes.len() + products.iter().map(|product| product.size()).sum::<usize>()) as u64,
        );
        let seen: FxHashSet<_> = shapes.iter().map(|shape| &shape.values).collect();
        let mut tally =
            self.tally(shapes.len(), progress, |number| Ok(Some(shapes[number].clone())))?;
        for product in &products {
            let unseen = |number| {
                product
                    .shape(number)
                    .map(|shape| Some(shape).filter(|shape| !seen.contains(&shape.values)))
            };
            tally = tally.merge(self.tally(product.size(), progress, unseen)?);
        }

        let Some((_, shape)) = tally.first.last_key_value() else {
            let span = rule.conditions.last().map_or(0..0, |condition| condition.span.clone());
            return Err(error(span, "no shape meets the rule's conditions"));
        };
        let pair: Pair = shape.pair()?;
        let mut report = self.check(&pair).map_err(|cause| shape.rejected(cause))?;
        report.assumptions |= tally.summary.assumptions;
        let other_kinds: Vec<_> = tally
            .summary
            .findings
            .into_iter()
            .filter(|finding| !report.has(finding.kind))
            .collect();
        report.findings.extend(other_kinds);
        if report.undecided.is_empty() {
            report.undecided = tally.summary.undecided;
        }
        report.undecided.extend(over_cap.into_iter().chain(rule.unreached(&shapes)?));
        let preconditions = pair.preconditions.iter().map(ToString::to_string).collect();
        Ok(RuleReport {
            report,
            shape: shape.to_string(),
            preconditions,
            counts: tally.counts,
            pattern: tally.census.pattern(rule),
        })
    }

    /// Checks shapes 0 to `count` on all threads. The result is as if they were checked in order.
    fn tally<'r>(
        &self,
        count: usize,
        progress: &dyn Progress,
        shape: impl Fn(usize) -> Result<Option<Shape<'r>>> + Sync,
    ) -> Result<Tally<'r>> {
        let add = |tally: Result<Tally<'r>>, number| {
            progress.advance(1);
            let tally = tally?;
            match shape(number)? {
                Some(shape) => tally.add(self, shape),
                None => Ok(tally),
            }
        };
        (0..count)
            .into_par_iter()
            .fold(|| Ok(Tally::default()), add)
            .reduce(|| Ok(Tally::default()), |earlier, later| Ok(earlier?.merge(later?)))
    }
}

impl Rule {
    /// A flag, or a line of the B0 side, that is in no shape which assembles. A slip there would
    /// otherwise pass for a form that the ISA lacks, and leave its shapes unchecked.
    fn unreached(&self, shapes: &[Shape]) -> Result<Option<String>> {
        let is_flag = |&index: &usize| matches!(self.parameters[index], Parameter::Flag(_));
        let mut flags: Vec<_> = (0..self.parameters.len()).filter(is_flag).collect();
        let mut lines = self.b0.lines();
        for shape in shapes {
            if flags.is_empty() && lines.is_empty() {
                break;
            } else if shape.candidate()?.is_some() {
                let reached = shape.b0_lines()?;
                flags.retain(|&index| !shape.values[index].is_true());
                lines.retain(|line| !reached.contains(line));
            }
        }
        let flags = flags.iter().map(|&index| format!("the flag {}", self.names[index]));
        let lines = lines.into_iter().map(|line| format!("`{}`", &self.source[line]));
        Ok(flags.chain(lines).next().map(|what| format!("the B0 side never assembles with {what}")))
    }

    /// Whether `report` has the verdict, and the kind of finding, that the rule declares.
    pub fn expects(&self, report: &Report) -> bool {
        report.verdict() == self.expected.0
            && self.expected.1.is_none_or(|kind: FindingKind| report.has(kind))
    }
}
