//! Everything about an object outside its instructions and data: if B0 can be launched, A0 can.
//!
//! Each field has a rule in a table or must be equal, and one without a rule that differs is
//! undecided. A0 is not blamed for what B0 already lacked.

mod debug;
mod descriptor;
pub mod envelope;
mod fields;
mod limits;
mod placement;

use rjcheck_semantics::model::{Facts, Model};

use super::image::{Image, Kernel, Section};
use crate::FindingKind;
use crate::side::{A0, B0};

pub(super) use descriptor::Resources;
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

    fn doubt(&mut self, message: String) {
        self.unmet.push(Complaint { kind: None, message });
    }
}

/// Accounts for what belongs to no one kernel. Each pair is B0, then A0.
pub(super) fn object(images: [&Image; 2], envelopes: [&Envelope; 2], _model: &Model) -> Account {
    let mut account = Account::default();
    fields::compare_objects(envelopes, &mut account);
    placement::check_object(images, envelopes, &mut account);
    debug::check(envelopes, &mut account);
    account
}

/// Accounts for one kernel's descriptor and metadata.
pub(super) fn kernel(
    images: [&Image; 2],
    _envelopes: [&Envelope; 2],
    kernels: [&Kernel; 2],
    model: &Model,
) -> Account {
    let mut account = Account::default();
    descriptor::compare(kernels[B0], kernels[A0], &mut account);
    fields::compare_kernels(kernels, &mut account);
    limits::check(kernels, model, &mut account);
    placement::check_kernel(images, kernels, &mut account);
    account
}
