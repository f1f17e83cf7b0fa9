//! Is this rewrite right for every operand shape and every input?

use crate::input::Content;
use crate::source::Source;
use crate::{
    Details, Error, Input, Reason, ReasonKind, Report, Result, RuleDetails, Session, State, Verdict,
};
use rjcheck_equivalence::{Coverage, PairOutcome, Progress, Rule};
use rjcheck_semantics::isa::SyntaxError;
use std::path::Path;

/// A rewrite rule, as `rjcheck rule` takes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleQuestion {
    pub(crate) rule: Rule,
    /// How the user named it.
    argument: String,
    /// Check the product of the shape classes, and prove each small obligation again by trying
    /// every input.
    pub exhaustive: bool,
    /// An exhaustive check of more shapes than this is undecided.
    pub max_shapes: usize,
    /// Check only this shape, as a report gives it.
    pub shape: Option<String>,
    /// Only run this entry state of that shape.
    pub replay: Option<State>,
}

/// Makes what shows the progress of a stage, given the stage's name.
pub(crate) type Stages<'a> = &'a (dyn Fn(&str) -> Box<dyn Progress> + Sync);

fn parse(name: &str, source: &Source) -> Result<Rule> {
    Rule::parse(name, &source.text).map_err(|error| source.error(&error))
}

fn read(path: &Path) -> Result<Rule> {
    parse(&path.file_stem().unwrap_or_default().to_string_lossy(), &Source::read(path)?)
}

/// A bundled rule, or else a file.
fn find(argument: &str) -> Result<Rule> {
    let (path, bundled) = (Path::new(argument), Rule::bundled());
    match bundled.iter().find(|rule| rule.name().eq_ignore_ascii_case(argument)) {
        Some(rule) => Ok(rule.clone()),
        None if argument == "-" || path.exists() || argument.contains(['/', '.']) => read(path),
        None => {
            let names = bundled.iter().map(Rule::name);
            let nearest = names.min_by_key(|name| strsim::levenshtein(name, argument));
            Err(Error::new(format!(
                "`{argument}` is no bundled rule and no file; did you mean `{}`?",
                nearest.unwrap_or_default()
            )))
        }
    }
}

impl RuleQuestion {
    pub(crate) const MAX_SHAPES: usize = 2_000_000;

    /// Reads a rule: a bundled one by its name, a file, or the text of one.
    pub fn new(rule: impl Into<Input>) -> Result<RuleQuestion> {
        let input = rule.into();
        let name = input.name_or("RULE");
        let of_text = |bytes| parse(&name, &Source::of_text(name.clone(), bytes)?);
        let rule = match &input.content {
            Content::Text(line) if !line.contains(['\n', '\r']) => return Self::named(line),
            Content::Text(text) => of_text(text.as_bytes())?,
            Content::Bytes(bytes) => of_text(bytes)?,
            Content::Path(path) => read(path)?,
            Content::Words(_) => return Err(Error::new("a rule is text, not instruction words")),
        };
        Ok(Self::about(rule, name))
    }

    pub(crate) fn named(argument: &str) -> Result<RuleQuestion> {
        Ok(Self::about(find(argument)?, argument.to_owned()))
    }

    fn about(rule: Rule, argument: String) -> RuleQuestion {
        let (exhaustive, max_shapes) = (false, Self::MAX_SHAPES);
        RuleQuestion { rule, argument, exhaustive, max_shapes, shape: None, replay: None }
    }

    fn error(&self, error: SyntaxError) -> Error {
        Source { name: self.argument.clone(), text: self.rule.source().to_owned() }.error(&error)
    }

    /// The rule, which has to have a shape.
    pub(super) fn into_rule(self) -> Result<Rule> {
        self.rule.plain_shapes().map_err(|error| self.error(error))?;
        Ok(self.rule)
    }
}

/// What was found, and the preconditions of the shape that it is about.
type Checked = (PairOutcome, Vec<String>);

impl Session {
    /// Proves a rule in each of its shapes, or finds a shape and an entry state on which it is wrong.
    pub fn rule(&self, question: &RuleQuestion) -> Result<Report> {
        self.rule_in_stages(question, &|_| Box::new(()))
    }

    pub(crate) fn rule_in_stages(&self, question: &RuleQuestion, stages: Stages) -> Result<Report> {
        let rule = &question.rule;
        self.check(rule.name(), || {
            let mut details = RuleDetails::of(rule);
            let (outcome, preconditions) = match &question.shape {
                Some(shape) => self.one_shape(question, shape, &mut details)?,
                None if question.replay.is_some() => {
                    return Err(Error::new("a state can be replayed only in one shape"));
                }
                None => self.every_shape(question, stages, &mut details)?,
            };
            let disagrees = details.disagreement.is_some();
            details.as_expected = rule.expects(&outcome) && !disagrees;
            let command = ["rule", &question.argument, "--shape", &details.shape].map(String::from);
            let context = self.context(rule.name(), preconditions, command.into());
            let whole = |pair| Details::Rule(Box::new(RuleDetails { pair, ..details }));
            let mut report = Report::of_pair(outcome, context, whole);
            if disagrees {
                let message = "internal error: the solver and the sweep disagree";
                report.reasons.push(Reason::new(ReasonKind::Internal, message));
                report.verdict = report.verdict.max(Verdict::Undecided);
            }
            Ok(report)
        })
    }

    fn one_shape(
        &self,
        question: &RuleQuestion,
        text: &str,
        details: &mut RuleDetails,
    ) -> Result<Checked> {
        if question.exhaustive {
            return Err(Error::new("an exhaustive check takes every shape, not one"));
        }
        let shape = question.rule.shape(text).map_err(Error::at("--shape"))?;
        if shape.is_excluded().map_err(|error| question.error(error))? {
            return Err(Error::new("--shape: a `where` of the rule excludes this shape"));
        }
        let pair = shape.pair().map_err(|error| question.error(error))?;
        details.shape = shape.to_string();
        let preconditions = pair.preconditions.iter().map(ToString::to_string).collect();
        Ok((self.check_or_replay(&pair, question.replay.as_ref())?, preconditions))
    }

    fn every_shape(
        &self,
        question: &RuleQuestion,
        stages: Stages,
        details: &mut RuleDetails,
    ) -> Result<Checked> {
        details.exhaustive = question.exhaustive;
        let coverage = match question.exhaustive {
            true => Coverage::Product { cap: question.max_shapes },
            false => Coverage::EachClass,
        };
        let found = self.checker.check_rule(&question.rule, coverage, &*stages("shapes"));
        let found = found.map_err(|error| question.error(error))?;
        (details.shape, details.shapes) = (found.shape, Some(found.counts));
        (details.pattern, details.covered) = (found.pattern, found.covered);
        match question.exhaustive.then(|| self.checker.sweep(&*stages("sweep"))).transpose() {
            Ok(swept) => details.sweep = swept,
            Err(query) => details.disagreement = Some(query),
        }
        Ok((found.report, found.preconditions))
    }
}
