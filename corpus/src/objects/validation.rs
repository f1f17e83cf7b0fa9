//! Validates a translated file against its source.

use rjcheck_equivalence::program::{Mismatch, ProgramOutcome, Validator};
use serde::Serialize;

use crate::objects::code_object::{CodeObject, Identity};
use crate::objects::container::{self, Entry};
use crate::objects::names::{self, Picker};

/// Which part of the files to check. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Counts the gfx1250 objects in a container. A translator writes a bare object, to which it
    /// does not apply.
    pub code_object_index: Option<usize>,
    /// A symbol, or a part of a symbol or C++ name that only one kernel has.
    pub kernel: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Validation {
    #[serde(flatten)]
    pub report: ProgramOutcome,
    pub objects: Vec<ObjectPair>,
}

/// Two code objects that were compared.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct ObjectPair {
    /// Of the B0 object in its file.
    pub index: usize,
    pub b0: Identity,
    pub a0: Identity,
}

/// Why two files could not be compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("B0 input: {0}")]
    B0(container::Error),
    #[error("A0 input: {0}")]
    A0(container::Error),
    #[error("B0 holds {0} code objects and A0 holds {1}; pick one with a code object index")]
    Counts(usize, usize),
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    /// More than one kernel has the selected name as a part.
    #[error("{0}")]
    Ambiguous(String),
}

/// Checks that the file `a0` does on A0 what the file `b0` does on B0. Each is a code object or any
/// container. Without an index, two containers are compared object by object, and a bare A0 object
/// is compared with the first B0 object that has its kernels.
pub fn validate(
    validator: &Validator,
    b0: &[u8],
    a0: &[u8],
    selection: &Selection,
) -> Result<Validation, Error> {
    let b0_entries = container::supported_entries(b0).map_err(Error::B0)?;
    let a0_entries = container::supported_entries(a0).map_err(Error::A0)?;
    let is_bare = a0_entries[0].name.is_empty();
    let out_of_range =
        |index, entries: &[Entry]| container::Error::Index { index, count: entries.len() };
    let indices = match selection.code_object_index {
        Some(index) if index >= b0_entries.len() => {
            return Err(Error::B0(out_of_range(index, &b0_entries)));
        }
        Some(index) if index >= a0_entries.len() && !is_bare => {
            return Err(Error::A0(out_of_range(index, &a0_entries)));
        }
        Some(index) => index..index + 1,
        None if is_bare || b0_entries.len() == a0_entries.len() => 0..b0_entries.len(),
        None => return Err(Error::Counts(b0_entries.len(), a0_entries.len())),
    };
    let kernel = selection.kernel.as_ref().map(|part| pick(part, &b0_entries[indices.clone()]));
    let selection = &Selection { kernel: kernel.transpose()?, ..*selection };
    let mut outcome = Err(Error::Counts(b0_entries.len(), a0_entries.len()));
    for index in indices {
        let a0_entry = &a0_entries[if is_bare { 0 } else { index }];
        match (
            validate_one(validator, index, &b0_entries[index], a0_entry, selection),
            &mut outcome,
        ) {
            (Ok(one), _) if is_bare => return Ok(one),
            (Ok(one), Ok(Validation { report, objects })) => {
                report.merge(one.report);
                objects.extend(one.objects);
            }
            (Ok(one), Err(_)) => outcome = Ok(one),
            // The object or kernel that is wanted may come later, or have come already.
            (Err(Error::Mismatch(other)), _)
                if is_bare || matches!(other, Mismatch::NoSuchKernel { .. }) =>
            {
                outcome = outcome.map_err(|_| other.into());
            }
            (Err(error), _) => return Err(error),
        }
    }
    outcome
}

fn pick(part: &str, entries: &[Entry]) -> Result<String, Error> {
    let mut picker = Picker::new(part);
    for entry in entries {
        let bytes = entry.bytes().map_err(Error::B0)?;
        let object = CodeObject::parse(&bytes).map_err(|error| Error::B0(error.into()))?;
        picker.offer(object.image.kernels.iter().map(|kernel| &*kernel.name));
    }
    picker.pick().map(str::to_owned).map_err(|error| match error {
        names::Error::Absent(mismatch) => mismatch.into(),
        other => Error::Ambiguous(other.to_string()),
    })
}

fn validate_one(
    validator: &Validator,
    index: usize,
    b0: &Entry,
    a0: &Entry,
    selection: &Selection,
) -> Result<Validation, Error> {
    let (b0_object, a0_object) = (b0.bytes().map_err(Error::B0)?, a0.bytes().map_err(Error::A0)?);
    let mut b0_envelope =
        CodeObject::envelope(&b0_object).map_err(|error| Error::B0(error.into()))?;
    let mut a0_envelope =
        CodeObject::envelope(&a0_object).map_err(|error| Error::A0(error.into()))?;
    CodeObject::describe_moved_code([&b0_object, &a0_object], [&mut b0_envelope, &mut a0_envelope]);
    let b0_object = CodeObject::parse(&b0_object).map_err(|error| Error::B0(error.into()))?;
    let a0_object = CodeObject::parse(&a0_object).map_err(|error| Error::A0(error.into()))?;
    let mut report = validator.validate_enveloped(
        [&b0_object.image, &a0_object.image],
        [&b0_envelope, &a0_envelope],
        selection.kernel.as_deref(),
    )?;
    report.remarks_mut().for_each(|remark| remark.object = Some(b0_object.identity.to_string()));
    Ok(Validation {
        report,
        objects: vec![ObjectPair { index, b0: b0_object.identity, a0: a0_object.identity }],
    })
}
