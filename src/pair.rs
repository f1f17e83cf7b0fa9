//! `rjcheck pair`.

use crate::input::Source;
use crate::options::CheckArgs;
use crate::outcome::{Failure, Outcome, print, status};
use crate::progress::Bar;
use crate::{json, text};
use rjcheck_equivalence::{Checker, Dead, Fragment, Pair, PairOutcome, Precondition, State};
use std::path::{Path, PathBuf};

/// Does this A0 sequence do what this B0 sequence does?
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rjcheck pair b0.s a0.s --dead v20-v23,s10,vcc_lo --set denorm16=3"
)]
pub struct Args {
    /// The original instructions, or - for standard input
    b0: PathBuf,
    /// Their replacement, or - for standard input
    a0: PathBuf,
    /// Take this function of each side, where they are a compiler's whole -S files
    #[arg(long, value_name = "SYMBOL")]
    function: Option<String>,
    /// State that need not match at the end: registers, ranges such as v20-v23, and `scratch`
    #[arg(long, value_name = "LIST")]
    dead: Vec<String>,
    /// A precondition on the entry state, such as exec=0xffffffff, denorm16=3 or 'm0[19:0]<=0xfff80'
    #[arg(long = "set", value_name = "NAME=VALUE", value_delimiter = ',')]
    preconditions: Vec<Precondition>,
    /// Only run the entry state that a counterexample gives
    #[arg(long, value_name = "STATE")]
    replay: Option<State>,
    /// How often one instruction of a loop may run. A loop proves only if it is shown to end by then
    #[arg(long, value_name = "N", default_value_t = Checker::UNROLL, value_parser = clap::value_parser!(u16).range(1..))]
    unroll: u16,
    #[command(flatten)]
    pub check: CheckArgs,
}

pub fn check(args: &Args) -> Result<(Checker, Pair, PairOutcome), Failure> {
    if [&args.b0, &args.a0] == [Path::new("-"); 2] {
        return Err(Failure::new("only one side can come from standard input"));
    }
    let checker = Checker::new(args.check.options()?).unrolling(args.unroll);
    let read = |path| Source::read_code(path)?.assembled(args.function.as_deref(), Fragment::parse);
    let mut pair = Pair::new(read(&args.b0)?, read(&args.a0)?);
    if pair.b0.words().is_empty() {
        return Err(Failure::new(format!("{} holds no instruction", args.b0.display())));
    }
    pair.dead = args
        .dead
        .join(",")
        .parse::<Dead>()
        .map_err(|error| Failure::new(format!("--dead: {error}")))?;
    pair.preconditions = args.preconditions.clone();
    let _spinner = Bar::waiting("proving");
    let report = match &args.replay {
        Some(state) => checker.replay(&pair, state)?,
        None => checker.check(&pair)?,
    };
    Ok((checker, pair, report))
}

/// The arguments that another command needs to follow loops as far.
pub fn repeat_unroll(unroll: u16) -> Vec<String> {
    (unroll != Checker::UNROLL).then(|| format!("--unroll={unroll}")).into_iter().collect()
}

pub fn run(args: &Args) -> Outcome {
    let (checker, pair, report) = check(args)?;
    let mut command =
        vec!["pair".to_owned(), args.b0.display().to_string(), args.a0.display().to_string()];
    command.extend(
        args.dead.iter().filter(|dead| !dead.is_empty()).map(|dead| format!("--dead={dead}")),
    );
    command.extend(pair.preconditions.iter().map(|precondition| format!("--set={precondition}")));
    command.extend(args.function.iter().map(|name| format!("--function={name}")));
    command.extend(args.check.repeat());
    command.extend(repeat_unroll(args.unroll));
    let preconditions: Vec<_> = pair.preconditions.iter().map(ToString::to_string).collect();
    let context = text::Context {
        model: &checker.options().model,
        preconditions: &preconditions,
        command: &command,
    };
    if args.check.json {
        json::print(json::report(&report, &context))?;
    } else {
        print(text::report(
            &format!("{} against {}", args.a0.display(), args.b0.display()),
            &report,
            &context,
        ))?;
    }
    Ok(status(report.verdict()))
}
