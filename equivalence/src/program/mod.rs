//! Whole programs: scanning one for what A0 cannot run, and validating a translated one.
//!
//! A search proposes how the two programs line up, and a small checker decides:
//!
//! | Stage | Folder | Result | Trusted |
//! |---|---|---|---|
//! | Follow each side | `flow` | its graph, what is live, and what is known | yes |
//! | Find the regions | `search` | where the sides are in step again after a difference | no |
//! | Check | `check` | a proof, if every node and edge is accounted for | yes |
//! | Compare the launch | `launch` | the same for descriptors, headers and notes | yes |
//! | Explain | `explain` | findings, witnesses and counts | no |

mod check;
mod entries;
mod explain;
mod flow;
mod image;
mod launch;
mod limits;
mod report;
mod scan;
mod search;
mod unit;
mod validate;

pub use image::{Image, Kernel, Referent, Relocation, Section};
#[doc(hidden)]
pub use launch::{Envelope, Symbol, envelope};
pub use report::{Excerpt, Finding, Line, PairInput, ProgramOutcome, Remark, Summary, Tally};
pub use scan::{Item, KernelScan, Scan, Status, scan, scan_with_rules};
pub use validate::{Mismatch, Validator};

/// The first name of [`ProgramOutcome`].
#[deprecated(since = "0.1.1", note = "renamed to `ProgramOutcome`")]
pub type Report = ProgramOutcome;
