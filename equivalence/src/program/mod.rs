//! Whole programs: scanning one for what A0 cannot run, and validating a translated one.
//!
//! Each kernel goes through these stages:
//!
//! | Stage | Files | Result |
//! |---|---|---|
//! | Explore each side | `explore`, `track`, `values` | a `graph` with banks, MODE and call targets |
//! | B0 liveness | `liveness`, `lanes` | what each point must preserve, lane by lane |
//! | Walk both sides | `align`, `copies`, `bridge`, `span`, `site` | copies, glue, and rewritten regions |
//! | Prove each region | `obligation`, `oracle` | one proof for all sites alike |
//! | Audit | `audit`, `addresses`, `hazards`, `waits`, `conditions` | what A0 cannot run, or runs too early |

mod addresses;
mod align;
mod audit;
mod bridge;
mod conditions;
mod copies;
mod data;
mod explore;
mod graph;
mod hazards;
mod image;
mod known;
mod lanes;
mod launch;
mod liveness;
mod obligation;
mod opcodes;
mod oracle;
mod report;
mod rewrites;
mod scan;
mod site;
mod span;
mod track;
mod validate;
mod values;
mod waits;

pub use image::{Image, Kernel, Referent, Relocation, Section};
#[doc(hidden)]
pub use launch::{Envelope, Symbol, envelope};
pub use report::{Excerpt, Finding, Line, PairInput, Remark, Report, Summary, Tally};
pub use scan::{Item, KernelScan, Scan, Status, scan};
pub use validate::{Mismatch, Validator};

/// The program does not depend on where code and data lie: an address that it loads, or one into
/// data, is only compared, called, or offset within its section.
const OPAQUE_ADDRESSES: &str = "opaque-addresses";
/// A transfer to a value of unknown origin reaches a function whose address the object takes or,
/// if there is none, code outside the object.
const INDIRECT_TARGETS: &str = "indirect-targets";
/// A return address that went through memory comes back intact, and calls that cross the object's
/// boundary use registers as the AMDGPU calling convention does.
const CALLING_CONVENTION: &str = "calling-convention";
/// B0 never takes a path that runs off the end of its code.
const NO_RUN_OFF: &str = "no-run-off";
