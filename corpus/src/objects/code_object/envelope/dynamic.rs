//! The dynamic section. The image is read through section headers, so it must name the same tables.

use object::read::elf::{Dyn, SectionHeader};
use object::{LittleEndian as LE, elf};

use super::{Error, Part, Reader, Section};
use crate::objects::allowance::Allowance;

type Measure = fn(&Section) -> u64;

const ADDRESS: Measure = |section| section.sh_addr(LE);
const SIZE: Measure = |section| section.sh_size(LE);
const ENTRY_SIZE: Measure = |section| section.sh_entsize(LE);

/// Each tag that repeats a field of a section header.
const TABLES: &[(elf::DynamicTag, &str, elf::SectionType, Measure)] = &[
    (elf::DT_SYMTAB, "DT_SYMTAB", elf::SHT_DYNSYM, ADDRESS),
    (elf::DT_SYMENT, "DT_SYMENT", elf::SHT_DYNSYM, ENTRY_SIZE),
    (elf::DT_STRTAB, "DT_STRTAB", elf::SHT_STRTAB, ADDRESS),
    (elf::DT_STRSZ, "DT_STRSZ", elf::SHT_STRTAB, SIZE),
    (elf::DT_HASH, "DT_HASH", elf::SHT_HASH, ADDRESS),
    (elf::DT_GNU_HASH, "DT_GNU_HASH", elf::SHT_GNU_HASH, ADDRESS),
    (elf::DT_RELA, "DT_RELA", elf::SHT_RELA, ADDRESS),
    (elf::DT_RELASZ, "DT_RELASZ", elf::SHT_RELA, SIZE),
    (elf::DT_RELAENT, "DT_RELAENT", elf::SHT_RELA, ENTRY_SIZE),
];

impl Reader<'_, '_> {
    pub(super) fn dynamic(&mut self) -> Result<(), Error> {
        let (table, data) = (self.file.elf_section_table(), self.file.data());
        let (all, link) = table.dynamic(LE, data)?.unwrap_or((&[], object::SectionIndex(0)));
        let entries = all.split(|entry| entry.tag(LE) == elf::DT_NULL).next().unwrap_or_default();
        if entries.len() == all.len() {
            self.doubtful("the dynamic section is missing or has no end");
        }
        for &(tag, name, kind, measure) in TABLES {
            let values = entries.iter().filter(|e| e.tag(LE) == tag).map(|entry| entry.val(LE));
            if !values.eq(self.section_of_type(kind).map(measure)) {
                self.doubtful(format!("{name} disagrees with the section table"));
            }
        }
        let strings = table.strings(LE, data, link).unwrap_or_default();
        let mut allowance = Allowance::of(data);
        for entry in entries {
            let (tag, value) = (entry.tag(LE), entry.val(LE));
            // The count of relative relocations is a hint.
            if tag == elf::DT_RELACOUNT || TABLES.iter().any(|row| row.0 == tag) {
                continue;
            }
            let text = if entry.is_string(LE) {
                entry.string(LE, strings).ok()
            } else if entry.is_address(LE) {
                allowance.spend(table.len() as u64)?;
                let section = table.iter().find(|section| section.sh_addr(LE) == value);
                section.and_then(|section| table.section_name(LE, section).ok())
            } else {
                None
            };
            allowance.spend_on_entry(text.unwrap_or_default(), 0)?;
            let text = text.map(<[u8]>::escape_ascii);
            let value = text.map_or_else(|| format!("{value:#x}"), |text| format!("`{text}`"));
            self.field(Part::Dynamic, format!("tag {:#x}", tag.0), value);
        }
        Ok(())
    }
}
