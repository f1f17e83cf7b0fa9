//! Reads what the image leaves out.
//!
//! A field that does not depend on the layout is printed, for the checker to compare. Those that
//! do must agree with each other, or the object has a flaw.

mod debug;
mod dynamic;
mod header;
mod notes;
mod sections;
mod segments;
mod symbols;

use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use rjcheck_equivalence::program::envelope::{Envelope, Flaw, Part};
use sha2::{Digest, Sha256};

use super::{Elf, Error};

pub(super) use debug::described;

type Section = elf::SectionHeader64<LE>;
type Segment = elf::ProgramHeader64<LE>;

struct Reader<'a, 'file> {
    file: &'file Elf<'a>,
    envelope: Envelope,
}

pub(super) fn read(file: &Elf) -> Result<Envelope, Error> {
    let mut reader = Reader { file, envelope: Envelope::default() };
    reader.header();
    reader.sections()?;
    reader.notes()?;
    reader.functions()?;
    if is_linked(file) {
        reader.segments();
        reader.dynamic()?;
        reader.exports()?;
    }
    Ok(reader.envelope)
}

fn is_linked(file: &Elf) -> bool {
    file.elf_header().e_type(LE) != elf::ET_REL
}

fn is_loaded(section: &Section) -> bool {
    section.sh_flags(LE).contains(elf::SHF_ALLOC) && section.sh_size(LE) != 0
}

/// Stands for bytes whose meaning is unknown.
fn digest(bytes: &[u8]) -> String {
    format!("{} bytes with SHA-256 {}", bytes.len(), hex::encode(Sha256::digest(bytes)))
}

impl<'a> Reader<'a, '_> {
    /// A field that occurs again keeps all its values.
    fn field(&mut self, part: Part, name: impl Into<String>, value: impl ToString) {
        let values = self.envelope.fields.entry((part, name.into())).or_default();
        if !values.is_empty() {
            values.push_str("; ");
        }
        values.push_str(&value.to_string());
    }

    fn fatal(&mut self, message: impl Into<String>) {
        self.envelope.flaws.insert(Flaw::Fatal(message.into()));
    }

    fn doubtful(&mut self, message: impl Into<String>) {
        self.envelope.flaws.insert(Flaw::Doubtful(message.into()));
    }

    fn section_of_type(&self, kind: elf::SectionType) -> Option<&'a Section> {
        let mut sections = self.file.elf_section_table().iter();
        sections.find(|section| section.sh_type(LE) == kind && is_loaded(section))
    }
}
