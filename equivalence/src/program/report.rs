//! What validating a translated program found.

use std::collections::BTreeSet;
use std::fmt;

use rjcheck_semantics::isa::{Banks, Instruction};
use rjcheck_semantics::model::{Fact, Facts};
use serde::Serialize;

use crate::{Counterexample, FindingKind, Grid, ReasonKind, Rule, Verdict};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProgramOutcome {
    pub verdict: Verdict,
    pub assumptions: BTreeSet<String>,
    /// The differences that were allowed.
    pub relaxations: Vec<&'static str>,
    pub findings: Vec<Finding>,
    /// What is worth knowing, but is no difference that A0 brought in, or none that the wave can see.
    pub warnings: Vec<Finding>,
    /// What could be neither proved nor refuted.
    pub undecided: Vec<Remark>,
    /// The kernels and functions with code that the comparison did not reach. It may hold any fault.
    pub partly_compared: Vec<String>,
    pub summary: Summary,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub kind: FindingKind,
    #[serde(flatten)]
    pub remark: Remark,
}

/// A statement about one place in a pair of programs.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Remark {
    pub message: String,
    /// The caller's name for the B0 program.
    pub object: Option<String>,
    /// Absent for data that no one kernel owns.
    pub kernel: Option<String>,
    /// The fact of the model that is broken, or for which the B0 code needed rewriting.
    pub fact: Option<&'static str>,
    pub b0: Option<Excerpt>,
    pub a0: Option<Excerpt>,
    /// The VGPRs that differ on a witness.
    pub grids: Vec<Grid>,
    /// The state at the start of a region on which the two sides differ, and both results.
    pub counterexample: Option<Counterexample>,
    /// The witness agrees with all that is known at the site, but was not run from the kernel's entry.
    pub local: bool,
    /// Only a remark on what is undecided has one.
    #[serde(skip)]
    pub reason: ReasonKind,
    /// The site as input for `rjcheck pair`, if it is a rewritten region.
    #[serde(skip)]
    pub pair: Option<PairInput>,
}

/// Some instructions, in execution order.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// In bytes from the start of `.text`.
    pub offset: i64,
    pub listing: Vec<Line>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Line {
    pub offset: i64,
    pub text: String,
    /// Absent for a word that is no instruction, and where the banks are not known.
    #[serde(skip)]
    pub(super) instruction: Option<(Instruction, Banks)>,
}

/// Two instruction lists, and the flags that give them their context.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PairInput {
    pub b0: String,
    pub a0: String,
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    pub kernels: Tally,
    /// Reachable B0 instructions, once for each kernel that reaches them.
    pub instructions: usize,
    /// Regions whose computing instructions differ.
    pub sites: Tally,
    /// Sites that differ by more than the names of their registers.
    pub obligations: usize,
    /// B0 instructions that were replaced or padded, once for each copy in the A0 object.
    pub rewrites: usize,
}

/// How many things got each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub total: usize,
    pub proved: usize,
    pub refuted: usize,
    pub undecided: usize,
}

impl ProgramOutcome {
    /// Takes in the report on another pair of programs.
    pub fn merge(&mut self, other: ProgramOutcome) {
        if self.verdict == Verdict::Proved || other.verdict == Verdict::Refuted {
            self.verdict = other.verdict;
        }
        self.assumptions.extend(other.assumptions);
        self.findings.extend(other.findings);
        self.warnings.extend(other.warnings);
        self.undecided.extend(other.undecided);
        self.partly_compared.extend(other.partly_compared);
        self.summary.kernels.add(other.summary.kernels);
        self.summary.sites.add(other.summary.sites);
        self.summary.instructions += other.summary.instructions;
        self.summary.obligations += other.summary.obligations;
        self.summary.rewrites += other.summary.rewrites;
    }

    /// The findings, then what is undecided, then the warnings.
    pub fn remarks_mut(&mut self) -> impl Iterator<Item = &mut Remark> {
        let [findings, warnings] = [&mut self.findings, &mut self.warnings]
            .map(|list| list.iter_mut().map(|finding| &mut finding.remark));
        findings.chain(&mut self.undecided).chain(warnings)
    }
}

impl Tally {
    pub(super) fn add(&mut self, other: Tally) {
        self.count(Verdict::Proved, other.proved);
        self.count(Verdict::Refuted, other.refuted);
        self.count(Verdict::Undecided, other.undecided);
    }

    pub(super) fn count(&mut self, verdict: Verdict, times: usize) {
        self.total += times;
        *match verdict {
            Verdict::Proved => &mut self.proved,
            Verdict::Refuted => &mut self.refuted,
            Verdict::Undecided => &mut self.undecided,
        } += times;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { total, proved, refuted, undecided } = self;
        write!(f, "{total} ({proved} proved, {refuted} refuted, {undecided} undecided)")
    }
}

impl Remark {
    /// The bundled rule that `scan` names for the first of the B0 instructions that has one.
    #[doc(hidden)]
    pub fn rule(&self) -> Option<&'static Rule> {
        let fact = Fact::named(self.fact?).ok()?;
        let mut instructions = self.b0.as_ref()?.listing.iter().filter_map(|line| line.instruction);
        instructions.find_map(|(instruction, banks)| Rule::mending(&[], fact, &instruction, banks))
    }

    pub(super) fn new(message: impl Into<String>) -> Remark {
        Remark { message: message.into(), ..Remark::default() }
    }
}

/// Why something could not be accounted for.
pub(super) enum Unmet {
    Refuted(FindingKind, Box<Remark>),
    Undecided(Box<Remark>),
}

impl Remark {
    pub(super) fn refutes(self, kind: FindingKind) -> Unmet {
        Unmet::Refuted(kind, Box::new(self))
    }

    pub(super) fn doubts(self) -> Unmet {
        Unmet::Undecided(Box::new(self))
    }
}

/// What one part of a check has to report. It gives no verdict: an empty log is no proof.
#[derive(Default)]
pub(super) struct Log {
    pub findings: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub undecided: Vec<Remark>,
    pub assumptions: Facts,
}

impl Log {
    pub fn add(&mut self, unmet: Unmet) {
        match unmet {
            Unmet::Refuted(kind, remark) => self.findings.push(Finding { kind, remark: *remark }),
            Unmet::Undecided(remark) => self.undecided.push(*remark),
        }
    }

    pub fn warn(&mut self, kind: FindingKind, remark: Remark) {
        self.warnings.push(Finding { kind, remark });
    }

    /// Takes in another log, without the repeats that copies of a callee cause. A remark that names
    /// no kernel gets `kernel`.
    pub fn absorb(&mut self, other: Log, kernel: Option<&str>) {
        let mut seen = BTreeSet::new();
        let mut named = |kind: Option<FindingKind>, mut remark: Remark| {
            let offsets = [&remark.b0, &remark.a0].map(|side| side.as_ref().map(|at| at.offset));
            remark.kernel = remark.kernel.or_else(|| kernel.map(str::to_owned));
            seen.insert((kind, offsets, remark.message.clone())).then_some(remark)
        };
        for (mine, theirs) in
            [(&mut self.findings, other.findings), (&mut self.warnings, other.warnings)]
        {
            for Finding { kind, remark } in theirs {
                mine.extend(named(Some(kind), remark).map(|remark| Finding { kind, remark }));
            }
        }
        self.undecided.extend(other.undecided.into_iter().filter_map(|remark| named(None, remark)));
        self.assumptions |= other.assumptions;
    }
}
