//! The `rjcheck` command: arguments, progress and reports. The checking is in the library crates.

mod causes;
mod completions;
mod files;
mod gate;
mod input;
mod json;
mod limits;
mod measured;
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
mod terminal;
mod text;

use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;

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

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            outcome::print_error(&error.to_string());
            // The parser would quote an argument as it is.
            let mut arguments = std::env::args_os().map(|it| it.to_string_lossy().into_owned());
            if arguments.any(|argument| terminal::visible(&argument) != argument) {
                terminal::note(error.to_string().trim_end());
                std::process::exit(error.exit_code());
            }
        }
        error.exit()
    });
    outcome::exit_code(match cli.command {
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
    })
}
