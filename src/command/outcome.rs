//! How a command ends: what it prints, and its exit status.

use crate::report::terminal::visible;
use crate::report::{json, text};
use crate::{Error, Report, Result, Verdict};
use anstyle::{AnsiColor, Style};
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{ErrorKind, Write};

pub const SUCCESS: u8 = 0;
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
        Failure(message.to_string())
    }
}

/// The exit status, unless the usage or the input was bad.
pub type Outcome = Result<u8, Failure>;

pub fn status(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Proved => SUCCESS,
        Verdict::Refuted => 1,
        Verdict::Undecided => UNDECIDED,
    }
}

pub fn exit_status(outcome: Outcome, arguments: &[OsString]) -> u8 {
    outcome.unwrap_or_else(|Failure(message)| {
        note(format_args!("error: {message}"));
        print_error(&message, arguments);
        BAD_INPUT
    })
}

/// Under `--json`, prints the object that stands for exit status 2. The arguments may not have parsed.
pub fn print_error(message: &str, arguments: &[OsString]) {
    if arguments.iter().take_while(|&argument| argument != "--").any(|it| it == "--json") {
        let _ = print(json::error(message.strip_prefix("error: ").unwrap_or(message).trim_end()));
    }
}

/// Prints to standard output, with control characters spelled out.
pub fn print(text: impl Display) -> Result<()> {
    write(visible(&text.to_string()))
}

/// As `print`, and colours the verdict that `text` opens with, where that is wanted.
pub fn print_verdict(verdict: Verdict, text: &str) -> Result<()> {
    let colour = match verdict {
        Verdict::Proved => AnsiColor::Green,
        Verdict::Refuted => AnsiColor::Red,
        Verdict::Undecided => AnsiColor::Yellow,
    };
    let (style, word) = (Style::new().bold().fg_color(Some(colour.into())), text::verdict(verdict));
    write(visible(text).replacen(&word, &format!("{style}{word}{style:#}"), 1))
}

pub fn print_report(report: &Report, as_json: bool) -> Outcome {
    match as_json {
        true => print(report.to_json())?,
        false => print_verdict(report.verdict, &report.to_string())?,
    }
    Ok(status(report.verdict))
}

/// A closed pipe is not an error.
fn write(text: String) -> Result<()> {
    let mut out = anstream::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::at("cannot write the report")(error))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error. A closed log is no reason to lose the run.
pub fn note(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", visible(&line.to_string()));
}
