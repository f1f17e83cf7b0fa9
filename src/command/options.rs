//! The options that the checking commands share.

use crate::{Allow, Settings};
use rjcheck_equivalence::Budget;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct ModelArgs {
    /// Take another reading of a disputed fact; `rjcheck model` lists them. Or load a model file of `rjcheck probe read`
    #[arg(long = "model", value_name = "NAME=VALUE|FILE", value_delimiter = ',')]
    settings: Vec<String>,
}

impl ModelArgs {
    pub fn settings(&self) -> Settings {
        Settings { model: self.settings.clone(), ..Settings::default() }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Checking")]
pub struct CheckArgs {
    /// Print one JSON object on standard output
    #[arg(long)]
    pub json: bool,
    /// Accept these differences: regrouping, nan-payload, signed-zero, no-nans, no-infs
    #[arg(long, value_name = "LIST")]
    allow: Vec<Allow>,
    #[command(flatten)]
    pub model: ModelArgs,
    /// z3's resource limit for each query, which gives the same verdict on any machine
    #[arg(long, value_name = "UNITS", default_value_t = Budget::default().resources, value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// Wall time for each query, as a backstop
    #[arg(long, value_name = "SECONDS", default_value_t = Budget::default().time.as_secs(), value_parser = clap::value_parser!(u64).range(1..))]
    solver_timeout: u64,
    /// Write each query sent to z3 into this folder
    #[arg(long, value_name = "DIR")]
    dump_smt: Option<PathBuf>,
}

impl CheckArgs {
    pub fn settings(&self) -> Settings {
        Settings {
            allow: self.allow.iter().fold(Allow::default(), |all, &more| all | more),
            budget: self.budget,
            solver_timeout: Duration::from_secs(self.solver_timeout),
            dump_smt: self.dump_smt.clone(),
            ..self.model.settings()
        }
    }
}
