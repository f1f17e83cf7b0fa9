//! `rjcheck model`.

use super::options::ModelArgs;
use super::outcome::{Outcome, SUCCESS, print};
use crate::report::model;

/// What do the proofs assume?
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rjcheck model --model policy=hardware")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let [model, _] = args.model.settings().models()?;
    print(if args.json { model::to_json(&model) } else { model::describe(&model) })?;
    Ok(SUCCESS)
}
