//! The merge gate: translator runs over a corpus, with their policy, baselines and verdicts.

mod baseline;
mod cache;
mod check;
mod checker;
mod evidence;
mod extraction;
mod finding;
mod fragments;
mod inputs;
mod manifest;
mod policy;
pub mod qualify;
mod record;
mod store;
mod translator;
mod verdicts;
mod waivers;

pub use baseline::Baseline;
pub use cache::Cache;
pub use check::{Against, Gate, Source};
pub use checker::{BUILD_ID, Checker, Measured, measured};
pub use finding::{Finding, Id, Witness, Word, gist};
pub use fragments::Selection;
pub use inputs::{Corpus, Input};
pub use manifest::{Commit, Comparison, Manifest, Provenance, SdkVersion, Translation};
pub use policy::{Policy, semantic_tests};
pub use record::{Evidence, Kernels, Kind, Record, Status, Summary};
pub use rjcheck_equivalence::{Grid, Verdict};
pub use translator::{Failure, Translator};
pub use verdicts::{Departed, Shard, Verdicts};
pub use waivers::Waivers;

pub use crate::system::{Digest, Error, Limits, Result, Scratch, Supervisor};
pub use crate::system::{kill, own_resident_bytes, process_tree, save, write_whole};
