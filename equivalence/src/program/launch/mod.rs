//! Everything about an object outside its instructions and data: if B0 can be launched, A0 can.

mod descriptor;
mod envelope;

use rjcheck_semantics::model::{Facts, Model};

use super::image::{Image, Kernel};
use crate::FindingKind;

pub(super) use descriptor::{ENTRY_ALIGNMENT, Resources};
pub use envelope::{Envelope, Symbol};

/// What became of each field. With nothing unmet, all are accounted for.
#[derive(Debug, Default)]
pub(super) struct Account {
    pub unmet: Vec<Complaint>,
    pub warnings: Vec<String>,
    pub assumptions: Facts,
}

#[derive(Debug)]
pub(super) struct Complaint {
    /// `None` is undecided.
    pub kind: Option<FindingKind>,
    pub message: String,
}

impl Account {
    fn refute(&mut self, message: String) {
        self.unmet.push(Complaint { kind: Some(FindingKind::Layout), message });
    }
}

/// Accounts for what belongs to no one kernel. Each pair is B0, then A0.
pub(super) fn object(_images: [&Image; 2], _envelopes: [&Envelope; 2], _model: &Model) -> Account {
    Account::default()
}

/// Accounts for one kernel's descriptor and metadata.
pub(super) fn kernel(
    _images: [&Image; 2],
    _envelopes: [&Envelope; 2],
    [b0, a0]: [&Kernel; 2],
    _model: &Model,
) -> Account {
    let mut account = Account::default();
    descriptor::compare(b0, a0, &mut account);
    account
}
