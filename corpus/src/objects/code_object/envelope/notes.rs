//! Notes, and what the metadata holds besides each kernel's fields.

use std::collections::HashSet;

use object::read::elf::{ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use rmpv::ValueRef;

use super::{Error, Part, Reader, digest, is_linked};
use crate::objects::allowance::Allowance;
use crate::objects::code_object::metadata::{MAX_DEPTH, NT_AMDGPU_METADATA};

type Note<'a> = object::read::elf::Note<'a, elf::FileHeader64<LE>>;

fn contents<'a>(note: Note<'a>) -> (&'a [u8], u32, &'a [u8]) {
    (note.name_bytes(), note.n_type(LE).0, note.desc())
}

fn text<'a>(value: &'a ValueRef) -> Option<&'a str> {
    if let ValueRef::String(string) = value { string.as_str() } else { None }
}

/// Whether each key is a string, and a different one.
fn has_plain_keys(map: &[(ValueRef, ValueRef)]) -> bool {
    let mut keys: Vec<_> = map.iter().filter_map(|(key, _)| text(key)).collect();
    keys.sort_unstable();
    keys.dedup();
    keys.len() == map.len()
}

impl Reader<'_, '_> {
    pub(super) fn notes(&mut self) -> Result<(), Error> {
        let data = self.file.data();
        let (mut notes, mut allowance) = (Vec::new(), Allowance::of(data));
        for section in self.file.elf_section_table().iter() {
            for note in section.notes(LE, data)?.into_iter().flatten() {
                allowance.spend_on_entry(&[], 0)?;
                notes.push(contents(note?));
            }
        }
        let mut kernels = HashSet::new();
        for &(owner, kind, bytes) in &notes {
            if (owner, kind) == (b"AMDGPU\0", NT_AMDGPU_METADATA) {
                if self.metadata(bytes, &mut kernels).is_none() {
                    self.doubtful(format!("the metadata is irregular ({})", digest(bytes)));
                }
            } else {
                let owner = owner.strip_suffix(b"\0").unwrap_or(owner).escape_ascii();
                self.field(Part::Note, format!("{owner} type {kind}"), digest(bytes));
            }
        }
        if !is_linked(self.file) {
            return Ok(());
        }
        // A loader may find the notes through either table.
        let mapped = self.file.elf_program_headers().iter().flat_map(|segment| {
            let found = segment.notes(LE, data);
            let unreadable = found.is_err().then_some(None);
            let found = found.ok().flatten().into_iter().flatten();
            found.map(|note| note.ok().map(contents)).chain(unreadable)
        });
        if !mapped.eq(notes.into_iter().map(Some)) {
            self.doubtful("the note segments and the note sections hold different notes");
        }
        Ok(())
    }

    /// Returns nothing if readers could differ on it, as they can on a key or kernel given twice.
    fn metadata(&mut self, mut bytes: &[u8], kernels: &mut HashSet<String>) -> Option<()> {
        let document = rmpv::decode::read_value_ref_with_max_depth(&mut bytes, MAX_DEPTH).ok()?;
        let ValueRef::Map(entries) = document else { return None };
        let mut is_regular = has_plain_keys(&entries) && bytes.iter().all(|&byte| byte == 0);
        for (key, value) in &entries {
            match (text(key)?, value) {
                (key @ "amdhsa.kernels", ValueRef::Array(list)) => {
                    self.field(Part::Metadata, key, "a list");
                    for kernel in list {
                        let ValueRef::Map(fields) = kernel else { return None };
                        let symbol = fields.iter().find(|(key, _)| text(key) == Some(".symbol"))?;
                        is_regular &= has_plain_keys(fields);
                        is_regular &= kernels.insert(text(&symbol.1)?.to_owned());
                    }
                }
                (key, value) => self.field(Part::Metadata, key, value),
            }
        }
        is_regular.then_some(())
    }
}
