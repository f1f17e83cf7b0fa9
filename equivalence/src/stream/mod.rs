//! Judges waits and spacing, for `pair`, `object` and `scan` alike.
//!
//! There are two questions. Does A0 break a rule on the instruction stream that B0 does not break
//! at the corresponding place ([`judge`])? And has A0 completed, wherever that can be seen, each
//! access that B0 has completed there ([`Strength`])? A fragment's path is a graph of one block, and
//! `scan` compares a program with itself.

mod follow;
mod inherit;
mod probe;
mod strength;

pub(crate) use inherit::{Breach, judge, judge_where};
pub(crate) use probe::{Outline, Probe, Stretch};
pub(crate) use strength::{Link, Strength, is_observed, is_scoped};

use rjcheck_semantics::hazard::{Site, Start};
use rjcheck_semantics::isa::{Access, AluCounter, Banks, Counter, Instruction, Register, Vgpr};
use rjcheck_semantics::model::{Fact, Facts, Model};
use std::ops::Range;

#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub site: Site,
    pub instruction: &'a Instruction,
    pub banks: Banks,
}

/// How code is left at a site.
pub(crate) enum Leaves {
    ForGood(Site),
    /// For a function that keeps the calling convention, and then returns.
    ForCall(Site),
}

/// One side's code, as blocks of consecutive sites.
pub(crate) trait Code {
    /// The blocks at which execution starts.
    fn starts(&self) -> impl Iterator<Item = (usize, Start)>;
    fn blocks(&self) -> usize;
    fn sites(&self, block: usize) -> Range<u32>;
    fn successors(&self, block: usize) -> impl Iterator<Item = usize>;
    /// Whether code that is not followed here comes after the block.
    fn leaves(&self, block: usize) -> Option<Leaves>;
    /// `None` where the site holds no instruction.
    fn step(&self, site: Site) -> Option<Step<'_>>;
    /// The accesses of a step, if they are at hand.
    fn listed_accesses(&self, _: Site) -> Option<&[Access]> {
        None
    }
    /// Otherwise the banks of its step are only one of the settings that it may run under.
    fn has_known_banks(&self, _: Site) -> bool {
        true
    }
    /// The last VGPR that the wave owns, if a descriptor says.
    fn last_vgpr(&self) -> Option<Vgpr>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// B0 does the same, so it is only a warning.
    Inherited,
    /// No source says whether it matters.
    Doubt,
    Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    /// The consumer comes too soon after the producer, on this register if the rule names one.
    TooSoon(Option<Register>),
    /// The code is left at the consumer while the producer needs more spacing than on B0.
    Owed,
    /// B0 too may come too soon, but A0 has lost a wait or padding on one of the paths between them.
    OtherPath,
    /// B0 too comes too soon, but A0 may make other use of the value that this leaves in doubt.
    Race(Option<Register>),
    /// The producer is still pending at the consumer, and B0 has completed it.
    Pending(Counter),
    /// The producer has yet to issue at the consumer, and B0 has completed it.
    Overtaken,
    /// B0 waits for this before the consumer, for a reason that no rule gives.
    Unexplained(AluCounter),
}

/// Something about the A0 stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Complaint {
    pub consumer: Site,
    pub fact: Fact,
    pub producer: Site,
    pub severity: Severity,
    pub problem: Problem,
}

#[derive(Clone, Default)]
pub(crate) struct Judgement {
    pub complaints: Vec<Complaint>,
    /// What A0 breaks or owes, and B0 does too on some path, which need not be the same one.
    pub excused: Vec<Complaint>,
    /// The inherited hazards that may spoil a value, as the doubts that they are if changed code uses it.
    pub races: Vec<Complaint>,
    pub assumptions: Facts,
}

impl Complaint {
    /// What is wrong, with `name` for each A0 instruction.
    pub fn message(&self, model: &Model, name: impl Fn(Site) -> String) -> String {
        let (producer, consumer) = (name(self.producer), name(self.consumer));
        let what = match self.problem {
            Problem::Unexplained(counter) => {
                return format!(
                    "B0 waits for {} before {consumer}, and A0 does not; no known rule says why B0 does",
                    counter.name(),
                );
            }
            Problem::OtherPath => format!(
                "{consumer} may come too soon after {producer} on a path where B0 waits or pads more"
            ),
            Problem::Race(_) => format!(
                "{consumer} comes too soon after {producer} on B0 too, and changed code may rely on the result"
            ),
            Problem::Owed if self.fact == Fact::WmmaReuse => {
                format!("the next matrix instruction has an unknown result after {producer}")
            }
            _ if self.fact == Fact::WmmaReuse => {
                format!("{consumer} has an unknown result after {producer}")
            }
            Problem::Pending(counter) => {
                format!("{producer} is pending on {counter} at {consumer}, for longer than on B0")
            }
            Problem::Overtaken => {
                format!("{consumer} comes before {producer}, which B0 completes first")
            }
            _ if self.consumer == self.producer => consumer,
            Problem::TooSoon(Some(register)) => {
                format!("{consumer} touches {register} too soon after {producer}")
            }
            _ => format!("{consumer} comes too soon after {producer}"),
        };
        let too = if self.severity == Severity::Inherited { ", as on B0" } else { "" };
        format!("{what}{too}: {}", model.statement(self.fact))
    }
}
