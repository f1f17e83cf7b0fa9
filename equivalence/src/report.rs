//! What a check found.

use crate::{Allow, Location, ReasonKind};
use rjcheck_semantics::model::{Fact, Facts, Stepping};
use serde::{Deserialize, Serialize};
use std::fmt;

/// In order of precedence: refuted outranks undecided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[must_use]
pub enum Verdict {
    Proved,
    Undecided,
    Refuted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingKind {
    /// Some entry state ends differently.
    Value,
    /// A0 lacks a form, or an operand state, that the A0 side uses.
    Illegal,
    /// The A0 side breaks a wait or spacing rule.
    Hazard,
    /// Control flow, an address, a descriptor or data was not carried over.
    Layout,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    pub kind: FindingKind,
    pub message: String,
    /// The fact of the model that is broken.
    pub fact: Option<Fact>,
    pub counterexample: Option<Counterexample>,
    /// The VGPRs that differ on the witness of a `value` finding.
    pub grids: Vec<Grid>,
}

/// The lanes of a VGPR, in one row, or the cells of a matrix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grid {
    pub label: String,
    pub rows: u16,
    pub columns: u16,
    /// Each as `row * columns + column`.
    pub differing: Vec<u16>,
}

impl Finding {
    pub(crate) fn new(kind: FindingKind, fact: Option<Fact>, message: String) -> Finding {
        Finding { kind, message, fact, counterexample: None, grids: Vec::new() }
    }
}

/// An entry state on which the emulator shows a finding.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// What is not 0 at entry.
    pub given: Vec<Shown>,
    /// The two results, for a `value` finding with a place that differs.
    pub b0: Option<Shown>,
    pub a0: Option<Shown>,
    /// The lane that the results and the traces show.
    pub lane: u8,
    pub b0_trace: Vec<TraceLine>,
    pub a0_trace: Vec<TraceLine>,
    /// The entry state, as `--replay` takes it.
    pub state: String,
}

impl Counterexample {
    pub fn trace(&self, stepping: Stepping) -> &[TraceLine] {
        if stepping == Stepping::B0 { &self.b0_trace } else { &self.a0_trace }
    }
}

/// A word, and where it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shown {
    pub place: String,
    pub location: Location,
    pub bits: u32,
    /// The number or numbers that the bits stand for.
    pub reading: Option<String>,
}

/// One instruction as it ran.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TraceLine {
    pub line: u32,
    pub instruction: String,
    /// What it wrote.
    pub writes: String,
    /// Whether this is where the sides part for good.
    pub goes_wrong: bool,
}

/// The outcome of a check. The verdict follows from what was found and what was left open.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PairOutcome {
    pub findings: Vec<Finding>,
    /// Hazards that B0 has too, and arms of a rule that no shape reaches. They never change the verdict.
    pub warnings: Vec<Finding>,
    /// Why the check is not complete.
    pub undecided: Vec<String>,
    /// The facts of the model that the verdict rests on.
    pub assumptions: Facts,
    pub relaxations: Allow,
    /// For a refuted pair, the MODE settings under which its values are proved equal.
    pub holds_under: Option<String>,
    /// For a refuted pair that is equal over the reals, the largest difference seen, in ULPs.
    pub regrouped_ulps: Option<u32>,
    /// The kind of each of `undecided`.
    pub(crate) kinds: Vec<ReasonKind>,
    /// Set by a check that ran to its end. Without it nothing is proved.
    pub(crate) is_complete: bool,
    /// Some instruction that ran has no semantics, or only approximate ones.
    pub(crate) lacks_semantics: bool,
    /// For a pair inside a program, how the accesses of the two sides match on each path.
    pub(crate) routes: Vec<crate::pair::Route>,
}

impl PairOutcome {
    pub fn verdict(&self) -> Verdict {
        match (self.findings.is_empty(), self.is_complete && self.undecided.is_empty()) {
            (false, _) => Verdict::Refuted,
            (true, false) => Verdict::Undecided,
            (true, true) => Verdict::Proved,
        }
    }

    pub fn has(&self, kind: FindingKind) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    pub(crate) fn find(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub(crate) fn warn(&mut self, warning: Finding) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Why the check is not complete, with the kind of each reason.
    #[doc(hidden)]
    pub fn reasons(&self) -> impl Iterator<Item = (ReasonKind, String)> {
        let kinds = self.kinds.iter().copied().chain(std::iter::repeat(ReasonKind::Unaccounted));
        kinds.zip(self.undecided.iter().cloned())
    }

    pub(crate) fn doubt(&mut self, kind: ReasonKind, reason: String) {
        if !self.undecided.contains(&reason) {
            self.kinds.push(kind);
            self.undecided.push(reason);
        }
    }
}
