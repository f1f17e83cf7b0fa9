//! What validating a translated program found.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::graph::{Graph, NodeId};
use super::image::Image;
use crate::{FindingKind, Grid, Verdict};

/// The most instructions that one listing shows.
const LONGEST_LISTING: usize = 400;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub verdict: Verdict,
    pub assumptions: BTreeSet<String>,
    /// The differences that were allowed.
    pub relaxations: Vec<&'static str>,
    pub findings: Vec<Finding>,
    /// What could be neither proved nor refuted.
    pub undecided: Vec<Remark>,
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

impl Report {
    /// Takes in the report on another pair of programs.
    pub fn merge(&mut self, other: Report) {
        if self.verdict == Verdict::Proved || other.verdict == Verdict::Refuted {
            self.verdict = other.verdict;
        }
        self.assumptions.extend(other.assumptions);
        self.findings.extend(other.findings);
        self.undecided.extend(other.undecided);
        self.summary.kernels.add(other.summary.kernels);
        self.summary.sites.add(other.summary.sites);
        self.summary.instructions += other.summary.instructions;
        self.summary.obligations += other.summary.obligations;
        self.summary.rewrites += other.summary.rewrites;
    }

    /// The findings, then what is undecided.
    pub fn remarks_mut(&mut self) -> impl Iterator<Item = &mut Remark> {
        self.findings.iter_mut().map(|finding| &mut finding.remark).chain(&mut self.undecided)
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
    pub(super) fn new(message: impl Into<String>) -> Remark {
        Remark { message: message.into(), ..Remark::default() }
    }
}

/// What one part of a check has to report.
#[derive(Default)]
pub(super) struct Log {
    pub findings: Vec<Finding>,
    pub undecided: Vec<Remark>,
    pub assumptions: BTreeSet<String>,
}

impl Log {
    pub fn refute(&mut self, kind: FindingKind, remark: Remark) {
        self.findings.push(Finding { kind, remark });
    }

    pub fn assume(&mut self, name: &str) {
        if !self.assumptions.contains(name) {
            self.assumptions.insert(name.to_owned());
        }
    }

    pub fn verdict(&self) -> Verdict {
        match (self.findings.is_empty(), self.undecided.is_empty()) {
            (false, _) => Verdict::Refuted,
            (true, false) => Verdict::Undecided,
            (true, true) => Verdict::Proved,
        }
    }

    /// Takes in the log of one kernel, without the repeats that copies of a callee cause.
    pub fn absorb(&mut self, other: Log, kernel: Option<&str>) {
        let mut seen = BTreeSet::new();
        let mut named = |kind: Option<FindingKind>, remark: Remark| {
            let offsets = [&remark.b0, &remark.a0].map(|side| side.as_ref().map(|at| at.offset));
            let is_new = seen.insert((kind, offsets, remark.message.clone()));
            is_new.then(|| Remark { kernel: kernel.map(str::to_owned), ..remark })
        };
        for Finding { kind, remark } in other.findings {
            self.findings.extend(named(Some(kind), remark).map(|remark| Finding { kind, remark }));
        }
        self.undecided.extend(other.undecided.into_iter().filter_map(|remark| named(None, remark)));
        self.assumptions.extend(other.assumptions);
    }
}

/// One program's code for one kernel.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub image: &'a Image<'a>,
    pub graph: &'a Graph,
}

impl Side<'_> {
    pub fn offset(&self, id: NodeId) -> i64 {
        self.image.text_offset(self.graph[id].address)
    }

    pub fn text(&self, id: NodeId) -> String {
        let node = &self.graph[id];
        match (node.instruction, self.image.bytes_at(node.address).and_then(<[u8]>::first_chunk)) {
            (Some(instruction), _) => instruction.to_string(),
            (None, Some(&word)) => format!(".long {:#010x}", u32::from_le_bytes(word)),
            (None, None) => "(outside the object)".to_owned(),
        }
    }

    /// Lists `nodes`, and takes its offset from `at`.
    pub fn excerpt(&self, at: NodeId, nodes: &[NodeId]) -> Excerpt {
        let lines = nodes.iter().map(|&id| Line { offset: self.offset(id), text: self.text(id) });
        Excerpt { offset: self.offset(at), listing: lines.take(LONGEST_LISTING).collect() }
    }
}
