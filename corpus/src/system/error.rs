//! The error of everything that reads files or runs programs.

use std::fmt::Display;
use std::path::Path;

/// Bad usage or input, with its place and cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Blames a cause on the file at `path`.
    pub fn at<C: Display>(path: &Path) -> impl Fn(C) -> Self {
        move |cause| Self(format!("{}: {cause}", path.display()))
    }
}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
