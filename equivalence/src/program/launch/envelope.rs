//! What a code object holds besides its image, free of any file format.

use std::collections::{BTreeMap, BTreeSet};

/// Everything about an object that its [`Image`](crate::program::Image) leaves out. Two default
/// envelopes compare equal.
#[doc(hidden)]
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Envelope {
    /// Every defined function symbol, local ones and kernels included, in address order.
    pub symbols: Vec<Symbol>,
    /// Each field that does not depend on the layout, printed.
    pub fields: BTreeMap<(Part, String), String>,
    /// Where the fields that do depend on it are at odds with each other.
    pub flaws: BTreeSet<Flaw>,
    /// Of each section of the image, by name.
    pub alignments: BTreeMap<String, Alignment>,
    /// The start and end of each run of code that a debug or unwind table describes, by table.
    pub described: BTreeMap<&'static str, BTreeSet<(u64, u64)>>,
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
}

/// Where a field lies.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Header,
    Segment,
    Section,
    Dynamic,
    Note,
    Metadata,
}

/// Its text names no address, so a flaw that a translator only carried over reads the same.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// No loader can give the program what it needs.
    Fatal(String),
    /// Loaders may differ on it.
    Doubtful(String),
}

/// In bytes.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Alignment {
    pub declared: u64,
    /// What holds wherever a loader puts the object.
    pub assured: u64,
}
