//! The `rjcheck` command: arguments, progress, signals and exit status. It asks a session, and prints
//! what the library words. It is part of the library only so that the Python package can hold it.

mod completions;
mod files;
mod gate;
mod limits;
mod model;
mod object;
mod options;
mod outcome;
mod pair;
mod probe;
mod progress;
mod rule;
mod run;
mod scan;

use crate::report::terminal::visible;
use clap::{CommandFactory, Parser, Subcommand};
use std::ffi::OsString;

/// Proves that gfx1250 A0 machine code does what its B0 original does, or shows an input on which
/// it does not.
#[derive(Parser)]
#[command(
    version,
    after_help = "Example:\n  rjcheck rule wmma_split_f16\n\nExit status: 0 proved, 1 refuted, 2 bad usage or input, 3 undecided."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Rule(rule::Args),
    Pair(pair::Args),
    Object(object::Args),
    Scan(scan::Args),
    Qualify(gate::Qualify),
    #[command(subcommand)]
    Corpus(gate::Corpus),
    Run(run::Args),
    Model(model::Args),
    Probe(probe::Args),
    Completions(completions::Args),
}

/// Runs the command, and returns its exit status. It takes over the process: it may handle signals,
/// adopt orphans and exit.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let cli = Cli::try_parse_from(&arguments).unwrap_or_else(|error| {
        if error.use_stderr() {
            outcome::print_error(&error.to_string(), &arguments);
            // The parser would quote an argument as it is.
            if arguments.iter().map(|it| it.to_string_lossy()).any(|it| visible(&it) != it) {
                outcome::note(error.to_string().trim_end());
                std::process::exit(error.exit_code());
            }
        }
        error.exit()
    });
    let outcome = match cli.command {
        Command::Rule(args) => rule::run(&args),
        Command::Pair(args) => pair::run(&args),
        Command::Object(args) => object::run(&args),
        Command::Scan(args) => scan::run(&args),
        Command::Qualify(args) => args.run(),
        Command::Corpus(command) => command.run(),
        Command::Run(args) => run::run(&args),
        Command::Model(args) => model::run(&args),
        Command::Probe(args) => probe::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    };
    outcome::exit_status(outcome, &arguments)
}
