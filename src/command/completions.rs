//! `rjcheck completions`.

use super::outcome::{Outcome, SUCCESS, print};
use clap_complete::Shell;

/// Print the script that completes rjcheck's commands and options in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rjcheck completions bash > ~/.local/share/bash-completion/completions/rjcheck"
)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, mut command: clap::Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "rjcheck", &mut script);
    print(String::from_utf8(script)?)?;
    Ok(SUCCESS)
}
