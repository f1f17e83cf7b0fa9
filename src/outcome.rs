//! How a command ends: what it prints, and its exit status.

use crate::{terminal, text};
use rjcheck_equivalence::Verdict;
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

pub const BAD_INPUT: u8 = 2;
pub const UNDECIDED: u8 = 3;

/// Bad usage or input, as the message to print.
pub struct Failure(String);

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::new(error)
    }
}

impl Failure {
    pub fn new(message: impl Display) -> Failure {
        Failure(format!("error: {message}"))
    }

    /// A message that is already laid out.
    pub fn rendered(text: String) -> Failure {
        Failure(text.trim_end().to_owned())
    }
}

pub type Outcome = Result<ExitCode, Failure>;

pub fn status(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Proved => 0,
        Verdict::Refuted => 1,
        Verdict::Undecided => UNDECIDED,
    })
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    outcome.unwrap_or_else(|Failure(message)| {
        terminal::note(&message);
        print_error(&message);
        ExitCode::from(BAD_INPUT)
    })
}

/// Under `--json`, prints the object that stands for exit status 2. The arguments may not have parsed.
pub fn print_error(message: &str) {
    if std::env::args_os().take_while(|argument| argument != "--").any(|it| it == "--json") {
        let error = message.strip_prefix("error: ").unwrap_or(message).trim_end();
        let _ = crate::json::print(serde_json::json!({ "error": error }));
    }
}

/// Prints to standard output, with control characters spelled out. Only a verdict at the start keeps
/// its colour, where that is wanted. A closed pipe is not an error.
pub fn print(text: impl Display) -> Result<(), Failure> {
    let text = text.to_string();
    let verdicts = [Verdict::Proved, Verdict::Undecided, Verdict::Refuted].map(text::verdict);
    let opening = verdicts.into_iter().find(|it| text.starts_with(it)).unwrap_or_default();
    let rest = terminal::visible(&text[opening.len()..]);
    match write!(anstream::stdout(), "{opening}{rest}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write the report: {error}")))
        }
        _ => Ok(()),
    }
}
