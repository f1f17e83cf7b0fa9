//! Checks a rule in each of its shapes, and adds up the results.

use super::arms::Arms;
use super::enumerate::{Product, Variant};
use super::regions::{Family, MAX_REGIONS};
use super::shape::Shape;
use super::traits::Census;
use super::{Candidate, Covered, Parameter, Result, Rule, error};
use crate::pair::Generality;
use crate::solver::Effort;
use crate::term::Terms;
use crate::{Checker, Finding, FindingKind, Pair, PairOutcome, Progress, ReasonKind, Verdict};
use rayon::prelude::*;
use rjcheck_semantics::model::Stepping;
use rustc_hash::FxHashSet;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// How many combinations of flags and enumerated numbers a rule may have.
const MAX_SELECTIONS: usize = 300_000;
/// In how many shapes of one variant an arm is looked for that the classes alone do not reach.
const MAX_ARM_SEARCH: usize = 200_000;
/// The shapes in which it is looked for.
const ARM_SEARCHES: [for<'v, 'r> fn(&'v Variant<'r>) -> Option<Product<'v, 'r>>; 2] =
    [|variant| variant.product(MAX_ARM_SEARCH), |variant| variant.members(MAX_ARM_SEARCH)];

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
    pub report: PairOutcome,
    /// The first shape with the rule's verdict.
    pub shape: String,
    /// That shape's preconditions.
    pub preconditions: Vec<String>,
    pub counts: ShapeCounts,
    /// If only some shapes fail, what they share.
    pub pattern: Option<String>,
    /// For each parameter, which of its values the verdict covers.
    pub covered: Vec<Covered>,
}

#[derive(Default)]
struct Tally<'r> {
    counts: ShapeCounts,
    census: Census,
    /// The first shape with each verdict.
    first: BTreeMap<Verdict, Shape<'r>>,
    /// The assumptions of all shapes, the first reason for doubt, and the first finding of each kind.
    summary: PairOutcome,
    /// The A0 arms that some shape took.
    arms: Arms,
    /// The parameters of which only some values were checked.
    sampled: BTreeSet<usize>,
}

/// How shapes are checked.
#[derive(Clone, Copy)]
struct Pass<'c> {
    checker: &'c Checker,
    effort: Effort,
    progress: &'c dyn Progress,
    has_arms: bool,
}

/// A shape to check.
#[derive(Clone)]
struct Job<'r> {
    shape: Shape<'r>,
    /// The parameters that are numbers to leave open.
    open: Vec<usize>,
    /// Whether it is the one that stands for all their values.
    is_base: bool,
}

impl<'r> Tally<'r> {
    /// Checks one shape as it is. It has no verdict if it is no instruction, or is turned down.
    fn add(&mut self, pass: Pass, shape: &Shape<'r>, open: &[usize]) -> Result<Option<Verdict>> {
        // The checker proposes shapes; those that are not instructions are no shapes at all.
        let Some(b0) = shape.candidate()? else { return Ok(None) };
        if shape.is_excluded()? {
            self.counts.excluded += 1;
            return Ok(None);
        }
        let pair = shape.pair_from(b0)?;
        let report =
            pass.checker.check_with(&pair, pass.effort).map_err(|cause| shape.rejected(cause))?;
        let verdict = report.verdict();
        *match verdict {
            Verdict::Proved => &mut self.counts.proved,
            Verdict::Refuted => &mut self.counts.refuted,
            Verdict::Undecided => &mut self.counts.undecided,
        } += 1;
        if pass.has_arms {
            self.arms.append(&mut shape.arms()?);
        }
        self.census.add(shape, open, verdict);
        self.summarize(report, Some(shape));
        self.first.entry(verdict).or_insert_with(|| shape.clone());
        Ok(Some(verdict))
    }

    fn work(mut self, pass: Pass, Job { shape, open, is_base }: Job<'r>) -> Result<Self> {
        let verdict = self.add(pass, &shape, &open)?;
        if !is_base || open.is_empty() || verdict == Some(Verdict::Refuted) {
            return Ok(self);
        }
        if let Some(reason) = self.generalize(pass, &shape, &open, verdict)? {
            let names: Vec<_> =
                open.iter().map(|&index| shape.rule.names[index].as_str()).collect();
            let mut report = PairOutcome::default();
            report.doubt(
                ReasonKind::Sampled,
                format!("{} could only be sampled: {reason}", names.join(" and ")),
            );
            self.summarize(report, Some(&shape));
            self.sampled.extend(open);
        }
        Ok(self)
    }

    /// Checks `base`, which has `verdict`, for all values of its `open` numbers, up to a shape that is
    /// refuted. Returns the reason if some values are not covered.
    fn generalize(
        &mut self,
        pass: Pass,
        base: &Shape<'r>,
        open: &[usize],
        mut verdict: Option<Verdict>,
    ) -> Result<Option<String>> {
        let arena = bumpalo::Bump::new();
        let terms = Terms::new(&arena);
        let (mut family, mut shape, mut doubt) =
            (Family::new(&terms, base, open)?, base.clone(), None);
        for region in 0..MAX_REGIONS {
            let mut tracer = family.tracer(&shape);
            // An expression that fails matters only in a shape that assembles, and `add` tells of that.
            if tracer.declarations() != Ok(true) {
                shape.candidate()?;
                let _ = tracer.side(Stepping::B0);
                if region > 0 {
                    verdict = if tracer.is_inline { None } else { self.add(pass, &shape, open)? };
                }
                if verdict == Some(Verdict::Refuted) {
                    return Ok(None);
                } else if verdict.is_some() && !tracer.is_inline {
                    tracer.side(Stepping::A0)?;
                    tracer.premises()?;
                }
                if verdict == Some(Verdict::Proved)
                    && !(tracer.holes.is_empty() && tracer.bounds.is_empty())
                {
                    let mut pair = shape.pair()?;
                    let found = family.holes(&tracer, &mut pair)?;
                    match found.map(|holes| pass.checker.generalize(&pair, &holes, pass.effort)) {
                        Some(Generality::Proved(assumptions)) => {
                            self.summary.assumptions |= assumptions
                        }
                        Some(Generality::Doubted { suspects, reason }) => {
                            for state in &suspects {
                                if self.add(pass, &family.shape_at(state)?, open)?
                                    == Some(Verdict::Refuted)
                                {
                                    return Ok(None);
                                }
                            }
                            doubt.get_or_insert(reason);
                        }
                        None => {
                            doubt.get_or_insert("a number cannot be left open there".into());
                        }
                    }
                }
            }
            let condition = tracer.condition;
            shape = match family.next(|query| pass.checker.solver.example(query), condition)? {
                Ok(Some(next)) => next,
                Ok(None) => return Ok(doubt),
                Err(reason) => return Ok(Some(reason)),
            };
        }
        Ok(Some(format!(
            "its values give more than {MAX_REGIONS} different sequences of instructions"
        )))
    }

    fn summarize(&mut self, report: PairOutcome, shape: Option<&Shape>) {
        let placed =
            |text: String| shape.map_or(text.clone(), |shape| format!("{text} (shape {shape})"));
        self.summary.assumptions |= report.assumptions;
        if let Some((kind, reason)) = report.reasons().next()
            && self.summary.undecided.is_empty()
        {
            self.summary.doubt(kind, placed(reason));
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
        self.arms.extend(later.arms);
        self.sampled.extend(later.sampled);
        self.summarize(later.summary, None);
        later
            .first
            .into_iter()
            .for_each(|(verdict, shape)| _ = self.first.entry(verdict).or_insert(shape));
        self
    }
}

impl Shape<'_> {
    /// Whether the search of its `open` numbers can start from it.
    fn can_stand_for(&self, open: &[usize]) -> Result<bool> {
        Ok(self.candidate()?.is_some() || self.may_assemble_otherwise(open)?)
    }

    fn rejected(&self, cause: crate::InputError) -> rjcheck_semantics::isa::SyntaxError {
        let span = self.rule.requirements.last().map_or(0..0, |line| line.span.clone());
        error(span, format!("{cause} (shape {self})"))
    }
}

/// All the shapes that one check takes.
struct Plan<'v, 'r> {
    jobs: Vec<Job<'r>>,
    products: Vec<Product<'v, 'r>>,
    /// The parameters that get only some of their values.
    sampled: BTreeSet<usize>,
    /// What was left out.
    gaps: Vec<String>,
}

impl<'v, 'r> Plan<'v, 'r> {
    fn new(
        rule: &Rule,
        variants: &'v [Variant<'r>],
        shapes: &[Candidate<'r>],
        coverage: Coverage,
    ) -> Result<Self> {
        let mut plan = Plan {
            jobs: Vec::new(),
            products: Vec::new(),
            sampled: BTreeSet::new(),
            gaps: Vec::new(),
        };
        let mut all = shapes.to_vec();
        for (number, variant) in variants.iter().enumerate() {
            all.extend(variant.inline_floats()?.into_iter().map(|shape| (number, shape)));
        }
        let (mut seen, mut families) = (FxHashSet::default(), FxHashSet::default());
        for (variant, shape) in all.into_iter().filter(|it| seen.insert(it.1.values.clone())) {
            let (open, mut family) = (variants[variant].open(&shape), shape.values.clone());
            open.iter().for_each(|&index| family[index] = family[index].with_number(0));
            let free = family.into_iter().zip(&rule.parameters).filter(|it| it.1.is_free());
            let family: Vec<_> = free.map(|it| it.0).collect();
            let is_base = !open.is_empty()
                && !families.contains(&family)
                && shape.can_stand_for(&open)?
                && families.insert(family);
            plan.jobs.push(Job { shape, open, is_base });
        }

        let mut left = MAX_SELECTIONS;
        for (number, variant) in variants.iter().enumerate() {
            let own = shapes[shapes.partition_point(|it| it.0 < number)..].iter();
            let own = own.take_while(|it| it.0 == number).map(|it| &it.1);
            if !variant.is_bounded {
                plan.sampled.extend(variant.selectors());
                let names: Vec<_> = variant.selectors().map(|it| rule.names[it].as_str()).collect();
                plan.gaps = vec![format!(
                    "{} could only be sampled: B0 may assemble with other values too, which a `where` can rule out",
                    names.join(" and ")
                )];
            }
            let Some(product) = variant.selections(left, own)? else {
                plan.sampled.extend(variant.selectors());
                plan.gaps = vec![format!(
                    "the flags and the numbers that select have more than {MAX_SELECTIONS} combinations, so they were sampled"
                )];
                continue;
            };
            left -= product.size();
            plan.products.push(product);
        }
        if let Coverage::Product { cap } = coverage {
            let mut left = cap;
            let all = variants
                .iter()
                .map(|it| it.product(left).inspect(|product| left -= product.size()));
            match all.collect::<Option<Vec<_>>>() {
                Some(all) => plan.products.extend(all),
                None => plan.gaps.push(format!(
                    "the product of the shape classes is past the cap of {cap}, so only each class was checked"
                )),
            }
        }
        Ok(plan)
    }

    fn run(&self, pass: Pass, rule: &Rule, variants: &'v [Variant<'r>]) -> Result<Tally<'r>> {
        let count = self.jobs.len() + self.products.iter().map(Product::size).sum::<usize>();
        pass.progress.start(count as u64);
        let seen: FxHashSet<_> = self.jobs.iter().map(|job| &job.shape.values).collect();
        let mut tally =
            pass.tally(self.jobs.len(), |number| Ok(Some(self.jobs[number].clone())))?;
        for product in &self.products {
            let unseen = |number| {
                let shape =
                    Some(product.shape(number)?).filter(|shape| !seen.contains(&shape.values));
                shape.map(|shape| Job::of_class(product.variant, shape)).transpose()
            };
            tally = tally.merge(pass.tally(product.size(), unseen)?);
        }
        // An arm may need two classes at once, or two members.
        let all = rule.arms();
        for (variant, search) in
            variants.iter().flat_map(|it| ARM_SEARCHES.map(|search| (it, search)))
        {
            let is_wanted = tally.arms != all && tally.counts.refuted == 0;
            let Some(product) = is_wanted.then(|| search(variant)).flatten() else { continue };
            for number in 0..product.size() {
                let shape = product.shape(number)?;
                if shape.is_excluded() == Ok(false)
                    && shape.arms().is_ok_and(|it| !it.is_subset(&tally.arms))
                {
                    tally = tally.work(pass, Job::of_class(variant, shape)?)?;
                }
            }
        }
        Ok(tally)
    }
}

impl<'r> Job<'r> {
    /// For a shape made of classes alone, which stands for its family if its numbers are 0.
    fn of_class(variant: &Variant, shape: Shape<'r>) -> Result<Job<'r>> {
        let open = variant.open(&shape);
        let is_plain =
            |&index: &usize| !matches!(shape.values[index], super::Value::Number(it) if it != 0);
        let is_base =
            !open.is_empty() && open.iter().all(is_plain) && shape.can_stand_for(&open)?;
        Ok(Job { shape, open, is_base })
    }
}

impl Pass<'_> {
    /// Does jobs 0 to `count` on all threads. The result is as if they were done in order.
    fn tally<'r>(
        self,
        count: usize,
        job: impl Fn(usize) -> Result<Option<Job<'r>>> + Sync,
    ) -> Result<Tally<'r>> {
        let add = |tally: Result<Tally<'r>>, number| {
            self.progress.advance(1);
            let tally = tally?;
            match job(number)? {
                Some(job) => tally.work(self, job),
                None => Ok(tally),
            }
        };
        crate::threads::pooled(|| {
            (0..count)
                .into_par_iter()
                .fold(|| Ok(Tally::default()), add)
                .reduce(|| Ok(Tally::default()), |earlier, later| Ok(earlier?.merge(later?)))
        })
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
        let (plan, arms) = (Plan::new(rule, &variants, &shapes, coverage)?, rule.arms());
        // No shape gets the whole budget before all have had a first try.
        let pass =
            Pass { checker: self, effort: Effort::Brief, progress, has_arms: !arms.is_empty() };
        let mut tally = plan.run(pass, rule, &variants)?;
        if tally.counts.refuted == 0 && !tally.summary.undecided.is_empty() {
            tally = plan.run(Pass { effort: Effort::Full, ..pass }, rule, &variants)?;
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
            (report.undecided, report.kinds) = (tally.summary.undecided, tally.summary.kinds);
        }
        for gap in plan.gaps.iter().cloned().chain(rule.unreached(&shapes)?) {
            report.doubt(ReasonKind::Sampled, gap);
        }
        // A refutation ends the search of a family, and so may leave arms out.
        for &(start, end) in arms.difference(&tally.arms).filter(|_| tally.counts.refuted == 0) {
            let (line, text) =
                (rule.source[..start].matches('\n').count() + 1, &rule.source[start..end]);
            let message = format!(
                "no shape reaches the A0 arm `{text}` on line {line}, so it was not checked"
            );
            report.warn(Finding::new(FindingKind::Layout, None, message));
        }
        let preconditions = pair.preconditions.iter().map(ToString::to_string).collect();
        Ok(RuleReport {
            report,
            shape: shape.to_string(),
            preconditions,
            counts: tally.counts,
            pattern: tally.census.pattern(rule),
            covered: rule.covered(&variants, &(&plan.sampled | &tally.sampled)),
        })
    }
}

impl Rule {
    /// A flag, or a line of the B0 side, that is in no shape which assembles. A slip there would
    /// otherwise pass for a form that the ISA lacks, and leave its shapes unchecked.
    fn unreached(&self, shapes: &[Candidate]) -> Result<Option<String>> {
        let is_flag = |&index: &usize| matches!(self.parameters[index], Parameter::Flag(_));
        let mut flags: Vec<_> = (0..self.parameters.len()).filter(is_flag).collect();
        let mut lines = self.b0.lines();
        for (_, shape) in shapes {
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
    pub fn expects(&self, report: &PairOutcome) -> bool {
        report.verdict() == self.expected.0
            && self.expected.1.is_none_or(|kind: FindingKind| report.has(kind))
    }
}
