//! `rjcheck pair`.

use super::options::CheckArgs;
use super::outcome::{Failure, Outcome, print_report};
use super::progress::Bar;
use crate::{Error, PairQuestion, Precondition, Session, Settings, State};
use rjcheck_equivalence::Checker;
use std::io::{IsTerminal, stdin};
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

impl Args {
    /// Puts the question to a new session, with a spinner for as long as that takes.
    pub fn ask<T>(
        &self,
        ask: impl FnOnce(&Session, &PairQuestion) -> crate::Result<T>,
    ) -> Result<T, Failure> {
        if [&self.b0, &self.a0] == [Path::new("-"); 2] {
            return Err(Failure::new("only one side can come from standard input"));
        }
        let session = Session::new(Settings { unroll: self.unroll, ..self.check.settings() })?;
        let question = PairQuestion {
            function: self.function.clone(),
            dead: self.dead.join(",").parse().map_err(Error::at("--dead"))?,
            preconditions: self.preconditions.clone(),
            replay: self.replay.clone(),
            ..PairQuestion::new(&self.b0, &self.a0)
        };
        // A spinner would write over what is being typed.
        let is_typed = [&self.b0, &self.a0].contains(&&PathBuf::from("-")) && stdin().is_terminal();
        let _spinner = (!is_typed).then(|| Bar::waiting("proving"));
        Ok(ask(&session, &question)?)
    }
}

pub fn run(args: &Args) -> Outcome {
    print_report(&args.ask(Session::pair)?, args.check.json)
}
