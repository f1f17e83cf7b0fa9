//! The attributes and alignment of each loaded section.

use std::collections::HashMap;

use object::read::elf::{ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf};
use rjcheck_equivalence::program::envelope::Alignment;

use super::segments::holds;
use super::{Error, Part, Reader, Section, Segment, is_linked, is_loaded};
use crate::objects::code_object::is_program;

/// The flags that only a linker reads: merge, strings, info link, link order, group and retain.
const LINKER_FLAGS: u64 = 0x10 | 0x20 | 0x40 | 0x80 | 0x200 | 0x20_0000;
const INSTRUCTION_ALIGNMENT: u64 = 4;

/// The largest power of two that divides `value`.
fn alignment_of(value: u64) -> u64 {
    1 << value.trailing_zeros().min(63)
}

impl Reader<'_, '_> {
    pub(super) fn sections(&mut self) -> Result<(), Error> {
        let table = self.file.elf_section_table();
        let mut ranks = HashMap::new();
        for section in table.iter().filter(|section| is_loaded(section)) {
            let bare = String::from_utf8_lossy(table.section_name(LE, section)?);
            let name = match *ranks.entry(bare.clone()).and_modify(|rank| *rank += 1).or_insert(1) {
                1 => bare.to_string(),
                rank => format!("{bare} number {rank}"),
            };
            self.attributes(section, &name);
            let declared = alignment_of(section.sh_addralign(LE).max(1));
            let assured = match self.file.elf_program_headers().iter().find(|s| holds(s, section)) {
                Some(segment) => self.mapping(section, &name, segment),
                None if is_linked(self.file) => {
                    self.doubtful(format!("no segment loads section {name}"));
                    continue;
                }
                None => declared,
            };
            if is_program(section, &bare) {
                self.envelope.alignments.insert(name, Alignment { declared, assured });
            }
        }
        Ok(())
    }

    fn attributes(&mut self, section: &Section, name: &str) {
        let kind = match section.sh_type(LE) {
            elf::SHT_PROGBITS | elf::SHT_NOBITS => elf::SHT_PROGBITS,
            kind @ (elf::SHT_NOTE | elf::SHT_STRTAB | elf::SHT_GNU_HASH) => kind,
            kind @ (elf::SHT_DYNSYM | elf::SHT_HASH | elf::SHT_RELA | elf::SHT_DYNAMIC) => {
                self.field(
                    Part::Section,
                    format!("the entry size of {name}"),
                    section.sh_entsize(LE),
                );
                kind
            }
            kind => {
                self.doubtful(format!(
                    "section {name} has type {:#x}, which no rule covers",
                    kind.0
                ));
                kind
            }
        };
        let flags = section.sh_flags(LE).0 & !LINKER_FLAGS;
        self.field(Part::Section, format!("the type of {name}"), format!("{:#x}", kind.0));
        self.field(Part::Section, format!("the flags of {name}"), format!("{flags:#x}"));
    }

    /// Returns the alignment that the section has once it is loaded.
    fn mapping(&mut self, section: &Section, name: &str, segment: &Segment) -> u64 {
        let (address, flags) = (section.sh_addr(LE), segment.p_flags(LE));
        self.field(Part::Section, format!("the access to {name}"), format!("{:#x}", flags.0));
        if !flags.contains(elf::PF_R) {
            self.fatal(format!("section {name} cannot be read"));
        }
        let offset = address - segment.p_vaddr(LE);
        if let Some((start, size)) = section.file_range(LE)
            && (start != segment.p_offset(LE).wrapping_add(offset)
                || offset + size > segment.p_filesz(LE))
        {
            self.doubtful(format!("section {name} and its segment name different bytes"));
        }
        if !address.is_multiple_of(section.sh_addralign(LE).max(1)) {
            self.doubtful(format!("section {name} lacks the alignment that it declares"));
        }
        // Code moves within its section, so each entry answers for its own alignment.
        let is_code = section.sh_flags(LE).contains(elf::SHF_EXECINSTR);
        let start = if is_code { address % INSTRUCTION_ALIGNMENT } else { address };
        alignment_of(start | segment.p_align(LE).max(1))
    }
}
