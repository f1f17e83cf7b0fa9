//! Why a question got no answer.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its message names the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An input or a setting is wrong, or could not be read.
    Input,
    /// Code that was run has a fault, such as an access out of range.
    Fault,
    /// Code that was run reached an instruction that has no semantics.
    Unmodelled,
    /// A run was cancelled. A check that is cancelled is undecided instead.
    Cancelled,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Bad input that a binding finds before it asks a session.
    #[doc(hidden)]
    pub fn input(message: impl Display) -> Error {
        Error::new(message)
    }

    /// What `--json` prints for exit status 2.
    pub fn to_json(&self) -> String {
        crate::report::json::error(&self.message)
    }

    pub(crate) fn of_kind(kind: ErrorKind, message: impl Display) -> Error {
        Error { kind, message: message.to_string().trim_end().to_owned() }
    }

    pub(crate) fn new(message: impl Display) -> Error {
        Error::of_kind(ErrorKind::Input, message)
    }

    /// Blames a cause on a file, an input or a setting.
    pub(crate) fn at<C: Display>(place: impl Display) -> impl Fn(C) -> Error {
        move |cause| Error::new(format_args!("{place}: {cause}"))
    }
}

impl From<rjcheck_equivalence::InputError> for Error {
    fn from(error: rjcheck_equivalence::InputError) -> Error {
        Error::new(error)
    }
}
