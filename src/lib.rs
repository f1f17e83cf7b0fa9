//! Proves that gfx1250 A0 machine code does what its B0 original does, or shows an input on which it
//! does not.
//!
//! A [`Session`] takes questions about pairs, rules, code objects and scans, and answers each with a
//! [`Report`]. It also runs code on the emulator. The `rjcheck` command and the Python and C
//! libraries are its clients.
//!
//! ```
//! use rjcheck::{Location, PairQuestion, Session, Settings, Verdict};
//!
//! let session = Session::new(Settings::default())?;
//! let right = PairQuestion::new("v_mul_lo_u32 v1, 3, v0", "v_lshl_add_u32 v1, v0, 1, v0");
//! assert_eq!(session.pair(&right)?.verdict, Verdict::Proved);
//!
//! // The A0 side is `v_mov_b32 v1, v0`, as a translator would hold it.
//! let wrong = PairQuestion::new("v_mul_lo_u32 v1, 3, v0", [0x7e02_0300]);
//! let report = session.pair(&wrong)?;
//! let example = report.findings[0].counterexample.as_ref().unwrap();
//! assert!(matches!(example.b0.as_ref().unwrap().location, Location::Vgpr { index: 1, .. }));
//! println!("{report}");
//! # Ok::<(), rjcheck::Error>(())
//! ```

// Some ways to word a report serve the command alone.
#![cfg_attr(not(feature = "command"), allow(dead_code))]

#[cfg(feature = "command")]
#[doc(hidden)]
pub mod command;
mod error;
mod input;
mod question;
mod report;
mod session;
mod settings;
mod source;

pub use error::{Error, ErrorKind, Result};
pub use input::Input;
pub use question::{
    Emulation, KernelRun, ObjectQuestion, PairQuestion, Ran, RowsRun, RuleQuestion, ScanQuestion,
};
pub use report::{
    Assumption, Details, Finding, Flagged, ObjectDetails, ObjectHeader, PairDetails, Reason,
    Report, RuleDetails, ScanDetails, ScannedObject, Site, Unread,
};
pub use session::Session;
pub use settings::Settings;

pub use rjcheck_corpus::code_object::Target;
pub use rjcheck_corpus::launch::Argument;
pub use rjcheck_equivalence::{
    Allow, Counterexample, Dead, FindingKind, Location, Precondition, ReasonKind, Relaxation,
    Shown, State, Verdict,
};
pub use rjcheck_semantics::model::Stepping;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
