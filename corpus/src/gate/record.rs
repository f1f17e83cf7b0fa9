//! What is stored about one object. These types are file formats: fields may be added, with
//! defaults, and none may change its meaning.

use std::collections::{BTreeMap, BTreeSet};

use rjcheck_equivalence::{Grid, Verdict};
use serde::{Deserialize, Serialize};

use super::Digest;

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub kernel: Option<String>,
    /// The bundled rule that covers the B0 form.
    pub rule: Option<String>,
    /// The fact of the model that is broken, or that made a rewrite necessary.
    pub fact: Option<String>,
    /// From the start of `.text`.
    pub b0_offset: Option<i64>,
    pub a0_offset: Option<i64>,
    pub b0_listing: Vec<String>,
    pub a0_listing: Vec<String>,
    pub grids: Vec<Grid>,
}

/// What the checker said of a pair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub verdict: Verdict,
    pub assumptions: Vec<String>,
    pub relaxations: Vec<String>,
    pub findings: Vec<Finding>,
    pub rewrites: u64,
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
        }
    }

    pub(crate) fn with_note(self, status: Status, note: impl Into<String>) -> Self {
        Self { status, note: Some(note.into()), ..self }
    }

    pub fn findings(&self) -> &[Finding] {
        self.evidence.as_ref().map_or(&[], |evidence| &evidence.findings)
    }

    /// How this object counts at the gate: `Proved` passes.
    pub fn standing(&self) -> Verdict {
        if !self.breaches.is_empty() {
            Verdict::Refuted
        } else if self.tolerated || self.status == Status::Unchanged {
            Verdict::Proved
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
        self.worst = self.worst.max(Some(record.standing()));
        if let Some(evidence) = &record.evidence {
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
