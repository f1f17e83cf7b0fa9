//! What a report has for one kind of question alone.

use crate::{Target, Verdict};
use rjcheck_corpus::code_object::Identity;
use rjcheck_corpus::validation::ObjectPair;
use rjcheck_equivalence::program::{KernelScan, Remark, Status, Summary};
use rjcheck_equivalence::{Covered, ShapeCounts, Swept};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Details {
    Pair(PairDetails),
    Rule(Box<RuleDetails>),
    Object(ObjectDetails),
    Scan(ScanDetails),
    /// The check was cancelled, or stopped at a limit.
    CutOff,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PairDetails {
    pub preconditions: Vec<String>,
    /// For a refuted pair, the MODE settings under which its values are proved equal.
    pub holds_under: Option<String>,
    /// For a refuted pair that is equal over the reals, the largest difference seen, in ULPs.
    #[serde(rename = "equal_over_reals", serialize_with = "largest_ulps")]
    pub regrouped_ulps: Option<u32>,
}

fn largest_ulps<S: Serializer>(ulps: &Option<u32>, to: S) -> Result<S::Ok, S::Error> {
    ulps.map(|ulps| BTreeMap::from([("largest_ulps_seen", ulps)])).serialize(to)
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleDetails {
    pub name: String,
    /// The verdict that the rule declares.
    pub expected: Verdict,
    pub as_expected: bool,
    /// The first shape with the rule's verdict. The findings are those of this shape.
    pub shape: String,
    #[serde(flatten)]
    pub pair: PairDetails,
    /// How many shapes ended each way. It is absent if one shape was asked for.
    pub shapes: Option<ShapeCounts>,
    /// If only some shapes fail, what they share.
    pub pattern: Option<String>,
    /// For each parameter, which of its values the verdict covers.
    pub covered: Vec<Covered>,
    /// Whether the whole product of the classes of shape was asked for.
    pub exhaustive: bool,
    /// What an exhaustive check proved again by trying every input.
    pub sweep: Option<Swept>,
    /// A query on which the solver and the sweep disagree.
    #[serde(skip)]
    pub(crate) disagreement: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ObjectDetails {
    /// The code objects that were compared.
    pub objects: Vec<ObjectPair>,
    pub summary: Summary,
    /// The kernels and functions with code that the comparison did not reach. It may hold any fault.
    pub partly_compared: Vec<String>,
    /// The findings, then what is undecided, then the warnings, as the validator gave them.
    #[serde(skip)]
    pub(crate) remarks: Vec<(super::causes::Section, rjcheck_corpus::gate::Kind, Remark)>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ScanDetails {
    pub objects: Vec<ScannedObject>,
    /// Reachable instructions. Each counts once, however many kernels reach it.
    pub instructions: usize,
    pub undecoded: usize,
    pub mnemonics: BTreeMap<&'static str, usize>,
    pub unread: Vec<Unread>,
    /// Named files that are sound and hold nothing for gfx1250.
    pub passed_over: Vec<Unread>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScannedObject {
    #[serde(flatten)]
    pub header: ObjectHeader,
    pub kernels: Vec<KernelScan>,
}

/// Which code object of which file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ObjectHeader {
    pub file: String,
    pub index: usize,
    pub target: Target,
    pub id: Identity,
    pub bytes: usize,
    /// The bundle id or kpack path. It is empty for a bare object.
    pub name: String,
}

/// A file, or an object in one, that may hold gfx1250 code and was not read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unread {
    pub file: String,
    pub reason: String,
    /// It is damaged, or it was asked for and cannot be had.
    #[serde(skip)]
    pub(crate) is_bad_input: bool,
}

/// An instruction that a scan found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Flagged {
    /// In bytes from the start of `.text`.
    pub offset: i64,
    pub instruction: String,
    pub status: Status,
    /// Translators keep this rule, but native A0 compilers do not.
    pub policy: bool,
}
