//! Qualifying a translator for one form, in every operand shape.

mod harness;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::Path;

use rjcheck_equivalence::Allow;
use rjcheck_equivalence::Rule;
use rjcheck_semantics::isa::{Instruction, Opcode, SyntaxError};

use super::checker::Object;
use super::{Checker, Error, Failure, Record, Result, Shard, Status, Translator, Verdicts};
pub use crate::objects::writer::{FloatMode, Kernel};
use crate::system::workers;
use harness::{Form, Setting};

/// A wrapper script reports a missing program or a signal with a higher status.
const REFUSALS: RangeInclusive<i32> = 1..=125;

/// The distinct shapes of a form.
#[derive(Default)]
pub struct Shapes(Vec<(String, Form)>);

/// One shape in one setting, which gets a code object of its own.
pub struct Case<'a> {
    number: usize,
    text: &'a str,
    form: &'a Form,
    setting: Setting,
}

impl Shapes {
    /// Every shape of a rule's B0 side, with those that its own replacement declines.
    pub fn of_rule(rule: &Rule) -> Result<Self, SyntaxError> {
        Self::of([rule], None)
    }

    /// The shapes of the bundled rule with this name and of its DPP forms, or of the rules that cover
    /// this mnemonic. Where none does, the instruction table gives them.
    pub fn named(name: &str) -> Result<Self> {
        let name = name.to_ascii_lowercase();
        let rule = Rule::bundled().iter().find(|rule| rule.name() == name);
        let opcode = Opcode::named(name.trim_end_matches("_e32").trim_end_matches("_e64"));
        let shapes = match (rule, opcode) {
            (Some(rule), _) => Self::of([rule].into_iter().chain(rule.dpp_forms()), None),
            (None, Some(opcode)) if Rule::covering(opcode).next().is_some() => {
                Self::of(Rule::covering(opcode), Some(opcode))
            }
            (None, Some(opcode)) => Self::of(&Rule::copying(opcode), None),
            (None, None) => return Err(Error::new(unknown(&name))),
        };
        shapes.map_err(|error| Error::new(format!("{name}: {error}")))
    }

    fn of<'r>(
        rules: impl IntoIterator<Item = &'r Rule>,
        opcode: Option<Opcode>,
    ) -> Result<Self, SyntaxError> {
        let (mut shapes, mut seen) = (Self::default(), HashSet::new());
        for rule in rules {
            for shape in rule.shapes()? {
                let code: Vec<Instruction> = shape.b0()?.instructions().map(|(_, op)| op).collect();
                let wanted =
                    opcode.is_none_or(|opcode| code.iter().any(|op| op.opcode() == opcode));
                if wanted && !code.is_empty() && seen.insert(code.clone()) {
                    let text =
                        shape.b0_text()?.lines().map(str::trim).collect::<Vec<_>>().join("; ");
                    shapes.0.push((text, Form::new(&code)));
                }
            }
        }
        let message = "the B0 side is an instruction in no shape".to_owned();
        match shapes.0.is_empty() {
            true => Err(SyntaxError { span: 0..0, message, suggestion: None }),
            false => Ok(shapes),
        }
    }

    pub fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        self.0.iter().zip(1..).flat_map(|((text, form), number)| {
            form.settings().map(move |setting| Case { number, text, form, setting })
        })
    }

    /// Translates and checks every case, and writes the verdicts to `path`.
    pub fn qualify(
        &self,
        translator: &Translator,
        checker: &Checker,
        workers: NonZeroUsize,
        path: &Path,
        mut done: impl FnMut(&Record),
    ) -> Result<Verdicts> {
        let header = checker.header(Shard::WHOLE, self.cases().count(), Default::default());
        Verdicts::write(path, header, translator.supervisor, |write| {
            let check = |case: Case| case.check(translator, checker);
            workers::in_order(self.cases(), workers, check, |record| {
                let record = record?;
                done(&record);
                write(&record)
            })
        })
    }
}

fn unknown(name: &str) -> String {
    let known = Rule::bundled()
        .iter()
        .map(Rule::name)
        .chain(Opcode::all().map(|o| -> &str { o.mnemonic() }));
    let nearest = known.min_by_key(|known| strsim::levenshtein(known, name)).unwrap_or_default();
    format!("`{name}` is not a rule, a rule file or a mnemonic; the nearest is `{nearest}`")
}

impl Case<'_> {
    /// Names the kernel and its file.
    pub fn name(&self) -> String {
        format!("shape{:04}_{}", self.number, self.setting.name)
    }

    /// The form, with physical VGPR numbers.
    pub fn text(&self) -> &str {
        self.text
    }

    pub fn object(&self) -> Result<Vec<u8>> {
        let kernel = self.form.kernel(self.name(), self.setting);
        Ok(kernel.map_err(|error| Error::new(format!("{}: {error}", self.text)))?.to_elf())
    }

    fn check(&self, translator: &Translator, checker: &Checker) -> Result<Record> {
        let bytes = self.object()?;
        let b0 = Object::new(&bytes);
        let mut record = Record::new(format!("{}: {}", self.name(), self.text), b0.digest);
        let output = match translator.run_on(&bytes) {
            Ok(output) => output,
            Err(failure) => {
                let refused =
                    matches!(&failure, Failure::Exit { status, .. } if REFUSALS.contains(status));
                let status = if refused { Status::Refused } else { Status::Failed };
                return Ok(record.with_note(status, failure.describe()));
            }
        };
        let a0 = Object::new(&output);
        record.output = Some(a0.digest);
        Ok(match checker.check(b0, a0, Allow::default()) {
            Ok(evidence) => {
                Record { status: evidence.verdict.into(), evidence: Some(evidence), ..record }
            }
            Err(cause) => record.with_note(Status::Failed, cause),
        })
    }
}
