//! The merge gate: translator runs over a corpus, with their policy, baselines and verdicts.

mod baseline;
mod cache;
mod check;
pub(crate) mod checker;
mod digest;
mod evidence;
mod extraction;
mod files;
mod finding;
mod fragments;
mod inputs;
mod interrupt;
mod manifest;
mod output;
mod policy;
mod process;
mod reaper;
mod record;
mod store;
mod translator;
mod verdicts;
mod waivers;
pub(crate) mod workers;

use std::fmt::Display;
use std::path::Path;

pub use baseline::Baseline;
pub use cache::Cache;
pub use check::{Against, Gate, Source};
pub use checker::{Checker, Measured, measured};
pub use digest::Digest;
pub use finding::{Finding, Id, Witness, Word, gist};
pub use fragments::Selection;
pub use inputs::{Corpus, Input};
pub use manifest::{Commit, Comparison, Manifest, Pair, Provenance, SdkVersion};
pub use output::{Scratch, save, write_whole};
pub use policy::{Policy, semantic_tests};
pub use process::{Limits, own_resident_bytes};
pub use reaper::Reaper;
pub use record::{Evidence, Kernels, Kind, Record, Status, Summary};
pub use rjcheck_equivalence::{Grid, Verdict};
pub use translator::{Failure, Translator};
pub use verdicts::{Departed, Shard, Verdicts};
pub use waivers::Waivers;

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
