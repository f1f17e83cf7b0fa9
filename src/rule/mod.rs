//! `rjcheck rule`.

mod report;

use crate::input::Source;
use crate::json;
use crate::options::CheckArgs;
use crate::outcome::{Failure, Outcome, print, status};
use crate::progress::Bar;
use crate::text::Context;
use report::{combine, to_json, to_text};
use rjcheck_equivalence::{
    Checker, Coverage, Covered, PairOutcome, Rule, ShapeCounts, State, Swept, Verdict,
};
use rjcheck_semantics::isa::SyntaxError;
use serde_json::json;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

/// Is this rewrite right for every operand shape and every input?
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rjcheck rule wmma_split_f16\n  rjcheck rule my_rewrite.rule --exhaustive"
)]
pub struct Args {
    /// Bundled rules by name, or rule files
    #[arg(value_name = "NAME|FILE", required_unless_present_any = ["all", "list"])]
    rules: Vec<String>,
    /// Check every bundled rule, and exit 0 if each has the verdict that it declares
    #[arg(long, conflicts_with_all = ["rules", "list"])]
    all: bool,
    /// List the bundled rules
    #[arg(long, conflicts_with = "rules")]
    list: bool,
    /// Print the rule's file, to start one of your own from
    #[arg(long, requires = "rules")]
    show: bool,
    /// Check the product of the shape classes, and prove each small obligation again by trying every input
    #[arg(long)]
    exhaustive: bool,
    /// With --exhaustive, a rule with more shapes than this is undecided
    #[arg(long, value_name = "N", default_value_t = 2_000_000)]
    max_shapes: usize,
    /// Check only this shape, as a report prints it
    #[arg(long, requires = "rules", conflicts_with = "exhaustive")]
    shape: Option<String>,
    /// Only run the entry state that a counterexample gives
    #[arg(long, value_name = "STATE", requires = "shape")]
    replay: Option<State>,
    /// How often one instruction of a loop may run. A loop proves only if it is shown to end by then
    #[arg(long, value_name = "N", default_value_t = Checker::UNROLL, value_parser = clap::value_parser!(u16).range(1..))]
    unroll: u16,
    #[command(flatten)]
    check: CheckArgs,
}

/// A rule, and how the user named it.
struct Named {
    argument: String,
    rule: Rule,
}

impl Named {
    fn find(argument: &str) -> Result<Named, Failure> {
        let (path, bundled) = (Path::new(argument), Rule::bundled());
        let rule = match bundled.iter().find(|rule| rule.name().eq_ignore_ascii_case(argument)) {
            Some(rule) => rule.clone(),
            None if argument == "-" || path.exists() || argument.contains(['/', '.']) => {
                let source = Source::read(path)?;
                let name = path.file_stem().unwrap_or_default().to_string_lossy();
                Rule::parse(&name, &source.text).map_err(|error| source.failure(&error))?
            }
            None => {
                let nearest = bundled
                    .iter()
                    .map(Rule::name)
                    .min_by_key(|name| strsim::levenshtein(name, argument));
                let nearest = nearest.unwrap_or_default();
                return Err(Failure::new(format!(
                    "`{argument}` is no bundled rule and no file; did you mean `{nearest}`?"
                )));
            }
        };
        Ok(Named { argument: argument.to_owned(), rule })
    }

    fn failure(&self, error: &SyntaxError) -> Failure {
        Source { name: self.argument.clone(), text: self.rule.source().to_owned() }.failure(error)
    }
}

/// The bundled rule or the rule file that `argument` names, which has to have a shape.
pub fn named(argument: &str) -> Result<Rule, Failure> {
    let named = Named::find(argument)?;
    named.rule.plain_shapes().map_err(|error| named.failure(&error))?;
    Ok(named.rule)
}

/// What was found for one rule.
#[derive(Default)]
struct Checked {
    report: PairOutcome,
    shape: String,
    preconditions: Vec<String>,
    /// Absent if only one shape was asked for.
    counts: Option<ShapeCounts>,
    pattern: Option<String>,
    covered: Vec<Covered>,
    swept: Option<Swept>,
}

fn check(args: &Args, checker: &Checker, named: &Named) -> Result<Checked, Failure> {
    let Named { rule, .. } = named;
    if let Some(text) = &args.shape {
        let shape = rule.shape(text).map_err(|error| Failure::new(format!("--shape: {error}")))?;
        if shape.is_excluded().map_err(|error| named.failure(&error))? {
            return Err(Failure::new("--shape: a `where` of the rule excludes this shape"));
        }
        let pair = shape.pair().map_err(|error| named.failure(&error))?;
        let report = args
            .replay
            .as_ref()
            .map_or_else(|| checker.check(&pair), |state| checker.replay(&pair, state))?;
        let preconditions = pair.preconditions.iter().map(ToString::to_string).collect();
        return Ok(Checked {
            report,
            shape: shape.to_string(),
            preconditions,
            ..Checked::default()
        });
    }
    let coverage = if args.exhaustive {
        Coverage::Product { cap: args.max_shapes }
    } else {
        Coverage::EachClass
    };
    let found = checker.check_rule(rule, coverage, &Bar::new(format!("{}: shapes", rule.name())));
    let found = found.map_err(|error| named.failure(&error))?;
    let mut report = found.report;
    let swept = args
        .exhaustive
        .then(|| checker.sweep(&Bar::new(format!("{}: sweep", rule.name()))))
        .transpose();
    let swept = swept.unwrap_or_else(|query| {
        let _ = writeln!(
            std::io::stderr(),
            "INTERNAL ERROR in {}: the solver and the sweep disagree. Please report this.\n{query}",
            rule.name()
        );
        report.undecided.push("internal error: the solver and the sweep disagree".into());
        None
    });
    Ok(Checked {
        report,
        shape: found.shape,
        preconditions: found.preconditions,
        counts: Some(found.counts),
        pattern: found.pattern,
        covered: found.covered,
        swept,
    })
}

fn list(as_json: bool) -> Outcome {
    let rules = Rule::bundled();
    if as_json {
        let row = |rule: &Rule| json!({ "name": rule.name(), "expected": rule.expected(), "about": rule.about() });
        json::print(json!({ "rules": rules.iter().map(row).collect::<Vec<_>>() }))?;
    } else {
        let width = rules.iter().map(|rule| rule.name().len()).max().unwrap_or(0);
        let row = |rule: &Rule| {
            format!("{:width$}  {:9}{}\n", rule.name(), rule.expected(), rule.about())
        };
        print(rules.iter().map(row).collect::<String>())?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn run(args: &Args) -> Outcome {
    if args.list {
        return list(args.check.json);
    }
    let bundled = Rule::bundled().iter().map(Rule::name).filter(|_| args.all);
    let rules: Vec<_> = bundled
        .chain(args.rules.iter().map(String::as_str))
        .map(Named::find)
        .collect::<Result<_, _>>()?;
    if args.show {
        rules.iter().try_for_each(|named| print(named.rule.source()))?;
        return Ok(ExitCode::SUCCESS);
    }
    let checker = Checker::new(args.check.options()?).unrolling(args.unroll);
    let (mut objects, mut worst, mut surprises) = (Vec::new(), Verdict::Proved, Vec::new());
    for named in &rules {
        let checked = check(args, &checker, named)?;
        let command = [
            vec!["rule".into(), named.argument.clone(), "--shape".into(), checked.shape.clone()],
            args.check.repeat(),
            crate::pair::repeat_unroll(args.unroll),
        ]
        .concat();
        let context = Context {
            model: &checker.options().model,
            preconditions: &checked.preconditions,
            command: &command,
        };
        if args.check.json {
            objects.push(to_json(&named.rule, &checked, &context));
        } else {
            print(to_text(&named.rule, &checked, &context, args.all))?;
        }
        let (verdict, disagreed) =
            (checked.report.verdict(), args.exhaustive && checked.swept.is_none());
        worst = worst.max(verdict);
        if disagreed || !named.rule.expects(&checked.report) {
            // A proof where a refutation was declared is a failure too.
            surprises.push(if verdict == Verdict::Undecided || disagreed {
                Verdict::Undecided
            } else {
                Verdict::Refuted
            });
        }
    }
    if args.check.json {
        json::print(combine(objects, worst))?;
    } else if args.all {
        print(format_args!(
            "{} of {} rules have the verdict that they declare\n",
            rules.len() - surprises.len(),
            rules.len()
        ))?;
    }
    Ok(status(if args.all {
        surprises.into_iter().max().unwrap_or(Verdict::Proved)
    } else {
        worst
    }))
}
