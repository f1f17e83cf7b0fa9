//! `rjcheck rule`.

use super::options::CheckArgs;
use super::outcome::{Outcome, SUCCESS, note, print, print_verdict, status};
use super::progress::Bar;
use crate::report::{json, listings};
use crate::{Details, Report, RuleQuestion, Session, Settings, State, Verdict};
use rjcheck_equivalence::{Checker, Progress, Rule};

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
    #[arg(long, value_name = "N", default_value_t = RuleQuestion::MAX_SHAPES)]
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

fn list(as_json: bool) -> Outcome {
    let rules = Rule::bundled();
    if as_json {
        print(listings::rules(rules))?;
    } else {
        let width = rules.iter().map(|rule| rule.name().len()).max().unwrap_or(0);
        let row = |rule: &Rule| {
            format!("{:width$}  {:9}{}\n", rule.name(), rule.expected(), rule.about())
        };
        print(rules.iter().map(row).collect::<String>())?;
    }
    Ok(SUCCESS)
}

/// Prints the report unless JSON is wanted, and says how `--all` ends because of it.
fn show(args: &Args, report: &Report) -> crate::Result<Verdict> {
    let Details::Rule(details) = &report.details else { return Ok(Verdict::Undecided) };
    if let Some(query) = &details.disagreement {
        note(format_args!(
            "INTERNAL ERROR in {}: the solver and the sweep disagree. Please report this.\n{query}",
            details.name
        ));
    }
    if !args.check.json {
        print_verdict(report.verdict, &details.describe(report, args.all))?;
    }
    Ok(match report.verdict {
        _ if details.as_expected => Verdict::Proved,
        _ if details.disagreement.is_some() => Verdict::Undecided,
        Verdict::Undecided => Verdict::Undecided,
        // A proof where a refutation was declared is a failure too.
        Verdict::Proved | Verdict::Refuted => Verdict::Refuted,
    })
}

pub fn run(args: &Args) -> Outcome {
    if args.list {
        return list(args.check.json);
    }
    let bundled = Rule::bundled().iter().map(Rule::name).filter(|_| args.all);
    let names = bundled.chain(args.rules.iter().map(String::as_str));
    let questions: Vec<_> = names.map(RuleQuestion::named).collect::<Result<_, _>>()?;
    if args.show {
        questions.iter().try_for_each(|question| print(question.rule.source()))?;
        return Ok(SUCCESS);
    }
    let session = Session::new(Settings { unroll: args.unroll, ..args.check.settings() })?;
    let (mut reports, mut standings) = (Vec::new(), Vec::new());
    for mut question in questions {
        (question.exhaustive, question.max_shapes) = (args.exhaustive, args.max_shapes);
        (question.shape, question.replay) = (args.shape.clone(), args.replay.clone());
        let bar = |stage: &str| -> Box<dyn Progress> {
            Box::new(Bar::new(format!("{}: {stage}", question.rule.name())))
        };
        let report = session.rule_in_stages(&question, &bar)?;
        standings.push(show(args, &report)?);
        reports.push(report);
    }
    if args.check.json {
        print(json::rules(&reports))?;
    } else if args.all {
        let kept = standings.iter().filter(|&&standing| standing == Verdict::Proved).count();
        print(format_args!(
            "{kept} of {} rules have the verdict that they declare\n",
            reports.len()
        ))?;
    }
    let verdicts = if args.all { standings } else { reports.iter().map(|it| it.verdict).collect() };
    Ok(status(verdicts.into_iter().max().unwrap_or(Verdict::Undecided)))
}
