//! Is this translated code object equivalent to its source?

use crate::{Error, Input, Report, Result, Session, Target};
use rjcheck_corpus::container;
use rjcheck_corpus::validation::{self, Selection};

/// A file and its translation, as `rjcheck object` takes them. Each is a code object, an offload
/// bundle, a HIP binary or a kpack archive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ObjectQuestion {
    pub b0: Input,
    pub a0: Input,
    /// Take only this one of a container's gfx1250 objects, counted from 0.
    pub code_object_index: Option<usize>,
    /// Take only this kernel. A unique part of its symbol or C++ name will do.
    pub kernel: Option<String>,
}

impl ObjectQuestion {
    pub fn new(b0: impl Into<Input>, a0: impl Into<Input>) -> ObjectQuestion {
        ObjectQuestion { b0: b0.into(), a0: a0.into(), code_object_index: None, kernel: None }
    }

    pub(crate) fn subject(&self) -> String {
        format!("{} against {}", self.a0.binary_name("A0"), self.b0.binary_name("B0"))
    }
}

impl Session {
    /// Proves that the A0 file does on A0 what the B0 file does on B0, or finds where it does not.
    pub fn object(&self, question: &ObjectQuestion) -> Result<Report> {
        let ObjectQuestion { code_object_index, .. } = *question;
        let subject = question.subject();
        self.check(&subject, || {
            let (b0, a0) = (question.b0.binary("B0")?, question.a0.binary("A0")?);
            let translated = container::select(&a0, code_object_index.unwrap_or(0));
            let target = translated.map_or(Target::Gfx1250, |entry| entry.target);
            let selection = Selection { code_object_index, kernel: question.kernel.clone() };
            let validation = validation::validate(self.validator(&target), &b0, &a0, &selection);
            let validation = validation.map_err(|error| match error {
                validation::Error::B0(cause) => Error::at(question.b0.binary_name("B0"))(cause),
                validation::Error::A0(cause) => Error::at(question.a0.binary_name("A0"))(cause),
                other => Error::new(other),
            })?;
            Ok(Report::of_objects(&subject, validation, self.model(&target)))
        })
    }
}
