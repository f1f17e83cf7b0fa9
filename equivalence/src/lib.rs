//! Proves or refutes that gfx1250 A0 code matches its B0 original.
//!
//! ```
//! use rjcheck_equivalence::{Checker, Fragment, Options, Pair, Verdict};
//!
//! let b0 = Fragment::parse("v_mul_lo_u32 v1, 3, v0")?;
//! let a0 = Fragment::parse("v_lshl_add_u32 v1, v0, 1, v0")?;
//! let report = Checker::new(Options::default()).check(&Pair::new(b0, a0))?;
//! assert_eq!(report.verdict(), Verdict::Proved);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dead;
mod fragment;
mod options;
mod pair;
mod precondition;
pub mod program;
mod reason;
mod report;
mod rule;
mod sample;
#[cfg(test)]
mod seeded;
mod side;
mod solver;
mod state;
mod stream;
mod term;
#[doc(hidden)]
pub mod threads;
mod worklist;

pub use dead::Dead;
pub use fragment::Fragment;
pub use options::{Allow, Options, Relaxation};
pub use pair::{Checker, Pair};
pub use precondition::Precondition;
pub use reason::ReasonKind;
pub use report::{
    Counterexample, Finding, FindingKind, Grid, PairOutcome, Shown, TraceLine, Verdict,
};

/// The version of the z3 that is linked in.
pub fn solver_version() -> &'static str {
    z3::full_version()
}

pub use rule::{Coverage, Covered, Rule, RuleReport, Shape, ShapeCounts};
pub use solver::{Budget, Swept};
#[doc(hidden)]
pub use state::Cell;
pub use state::{Location, State};

/// The first name of [`PairOutcome`].
#[deprecated(since = "0.1.1", note = "renamed to `PairOutcome`")]
pub type Report = PairOutcome;

/// Is told how far a long job has come. `()` ignores it.
pub trait Progress: Sync {
    fn start(&self, _total: u64) {}
    fn advance(&self, _done: u64) {}
}

impl Progress for () {}

/// Input that cannot be checked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InputError(String);

impl InputError {
    fn new(message: impl Into<String>) -> InputError {
        InputError(message.into())
    }
}

/// The items of a list that is separated by commas or spaces.
fn list_items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty())
}
