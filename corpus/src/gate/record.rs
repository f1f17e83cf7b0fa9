//! What is stored about one object. These types are file formats: fields may be added, with
//! defaults, and none may change its meaning.

use std::collections::{BTreeMap, BTreeSet};

use rjcheck_equivalence::Verdict;
use serde::{Deserialize, Serialize};

use super::{Digest, Finding};

/// Declares an enum whose variants are stored and shown under their names.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $text)] $variant,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $text,)* })
            }
        }
    };
}

named! {
    Kind {
        Value = "value",
        Illegal = "illegal",
        Hazard = "hazard",
        Layout = "layout",
        /// Not a fault: a place that is neither proved nor refuted.
        Undecided = "undecided",
    }
}

named! {
    Status {
        Proved = "proved",
        /// Proved with the relaxations that its waivers grant.
        Waived = "waived",
        /// The translator failed as declared.
        Excluded = "excluded",
        /// Not checked, because the baseline has the same output.
        Unchanged = "unchanged",
        /// The translator declined, with a diagnostic. Only `qualify` accepts that.
        Refused = "refused",
        /// There is no readable pair to check.
        Failed = "failed",
        Undecided = "undecided",
        Refuted = "refuted",
    }
}

/// How many kernels got each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernels {
    pub total: usize,
    pub proved: usize,
    pub refuted: usize,
    pub undecided: usize,
}

impl std::ops::AddAssign for Kernels {
    fn add_assign(&mut self, other: Self) {
        self.total = self.total.saturating_add(other.total);
        self.proved = self.proved.saturating_add(other.proved);
        self.refuted = self.refuted.saturating_add(other.refuted);
        self.undecided = self.undecided.saturating_add(other.undecided);
    }
}

/// What the checker said of a pair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub verdict: Verdict,
    pub assumptions: Vec<String>,
    pub relaxations: Vec<String>,
    pub findings: Vec<Finding>,
    pub rewrites: u64,
    /// They never change the verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Finding>,
    /// The kernels and functions with code that the comparison did not reach.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partly_compared: Vec<String>,
    #[serde(default)]
    pub kernels: Kernels,
}

impl Evidence {
    pub(super) fn unwaived(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.waiver.is_none())
    }

    /// Whether waivers accept all that stands in the way of a proof.
    pub(super) fn is_accepted(&self) -> bool {
        !self.findings.is_empty() && self.unwaived().next().is_none()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub input: Digest,
    pub output: Option<Digest>,
    pub status: Status,
    /// Unproved, but no worse than in the baseline, so the ratchet lets it pass.
    pub tolerated: bool,
    /// Why there is no verdict, or the reason that an exclusion or waiver gives.
    pub note: Option<String>,
    /// The declarations that this object contradicts: pins, expected failures and waivers.
    pub breaches: Vec<String>,
    pub evidence: Option<Evidence>,
    /// It is `unchanged`, and an earlier run of the same checker proved this output.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub proved_before: bool,
    /// It fails the ratchet with the baseline's own output, which another checker or other options
    /// judged there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checker_changed: bool,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Proved => Self::Proved,
            Verdict::Undecided => Self::Undecided,
            Verdict::Refuted => Self::Refuted,
        }
    }
}

impl Status {
    /// What this status adds to a run's verdict. Where no output exists, none is wrong.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Proved | Self::Waived | Self::Excluded | Self::Refused => Verdict::Proved,
            Self::Unchanged | Self::Failed | Self::Undecided => Verdict::Undecided,
            Self::Refuted => Verdict::Refuted,
        }
    }
}

impl Record {
    /// A record that fails until it is told otherwise.
    pub(crate) fn new(name: String, input: Digest) -> Self {
        Self {
            name,
            input,
            output: None,
            status: Status::Failed,
            tolerated: false,
            note: None,
            breaches: Vec::new(),
            evidence: None,
            proved_before: false,
            checker_changed: false,
        }
    }

    pub(crate) fn with_note(self, status: Status, note: impl Into<String>) -> Self {
        Self { status, note: Some(note.into()), ..self }
    }

    pub fn findings(&self) -> &[Finding] {
        self.evidence.as_ref().map_or(&[], |evidence| &evidence.findings)
    }

    pub fn warnings(&self) -> &[Finding] {
        self.evidence.as_ref().map_or(&[], |evidence| &evidence.warnings)
    }

    pub fn partly_compared(&self) -> &[String] {
        self.evidence.as_ref().map_or(&[], |evidence| &evidence.partly_compared)
    }

    /// Whether it is refuted only by findings that waivers accept.
    pub fn is_accepted(&self) -> bool {
        self.evidence.as_ref().is_some_and(Evidence::is_accepted)
    }

    /// How this object counts at the gate: `Proved` passes.
    pub fn standing(&self) -> Verdict {
        if !self.breaches.is_empty() {
            Verdict::Refuted
        } else if self.tolerated || self.status == Status::Unchanged || self.is_accepted() {
            Verdict::Proved
        } else if self.findings().iter().any(|finding| !finding.counts()) {
            let counting = self.findings().iter().filter(|finding| finding.counts());
            counting.map(Finding::verdict).fold(Verdict::Undecided, Verdict::max)
        } else {
            self.status.verdict()
        }
    }

    pub fn passes(&self) -> bool {
        self.standing() == Verdict::Proved
    }
}

/// Totals over any number of records.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub objects: usize,
    pub statuses: BTreeMap<Status, usize>,
    pub failing: usize,
    pub tolerated: usize,
    /// Objects that pass because waivers accept their findings.
    pub accepted: usize,
    pub checker_changed: usize,
    pub kernels: Kernels,
    /// Kernels and functions.
    pub partly_compared: usize,
    pub rewrites: u64,
    #[serde(skip)]
    pub assumptions: BTreeSet<String>,
    #[serde(skip)]
    pub relaxations: BTreeSet<String>,
    #[serde(skip)]
    worst: Option<Verdict>,
}

impl Summary {
    pub fn add(&mut self, record: &Record) {
        self.objects += 1;
        *self.statuses.entry(record.status).or_default() += 1;
        self.failing += usize::from(!record.passes());
        self.tolerated += usize::from(record.tolerated);
        self.accepted += usize::from(record.passes() && record.is_accepted());
        self.checker_changed += usize::from(record.checker_changed);
        self.partly_compared += record.partly_compared().len();
        self.worst = self.worst.max(Some(record.standing()));
        if let Some(evidence) = &record.evidence {
            self.kernels += evidence.kernels;
            self.rewrites = self.rewrites.saturating_add(evidence.rewrites);
            self.assumptions.extend(evidence.assumptions.iter().cloned());
            self.relaxations.extend(evidence.relaxations.iter().cloned());
        }
    }

    /// How the gate ends: `Proved` passes.
    pub fn standing(&self) -> Verdict {
        self.worst.unwrap_or(Verdict::Proved)
    }

    /// `Proved` only if the gate passes, every output is proved, and there is one.
    pub fn verdict(&self) -> Verdict {
        let any = [Status::Proved, Status::Waived].iter().any(|s| self.statuses.contains_key(s));
        let floor = if any { self.standing() } else { self.standing().max(Verdict::Undecided) };
        self.statuses.keys().map(|status| status.verdict()).fold(floor, Verdict::max)
    }
}
