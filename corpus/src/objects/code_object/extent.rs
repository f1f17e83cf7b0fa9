//! Refuses an object whose tables describe far more than its file holds, before any of it is copied.

use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, SymbolIndex};

use super::{Elf, Error};
use crate::objects::allowance::{Allowance, Overdrawn};

impl From<Overdrawn> for Error {
    fn from(cause: Overdrawn) -> Self {
        Self::Unsupported(cause.to_string())
    }
}

/// What cannot be read costs nothing here: the loader reports it.
pub(super) fn check(file: &Elf) -> Result<(), Overdrawn> {
    let (sections, mut allowance) = (file.elf_section_table(), Allowance::of(file.data()));
    // Each section is looked for in each segment.
    allowance.spend(sections.len() as u64 * file.elf_program_headers().len() as u64)?;
    let tables = [file.elf_symbol_table(), file.elf_dynamic_symbol_table()];
    for table in tables {
        for symbol in table.iter() {
            allowance.spend_on_entry(table.symbol_name(LE, symbol).unwrap_or_default(), 0)?;
        }
    }
    for header in sections.iter() {
        let stored = header.data(LE, file.data()).unwrap_or_default().len() as u64;
        allowance.spend_on_entry(sections.section_name(LE, header).unwrap_or_default(), stored)?;
        let Ok(Some((relocations, link))) = header.rela(LE, file.data()) else { continue };
        let table = tables.into_iter().find(|table| table.section() == link);
        for relocation in relocations {
            let index = SymbolIndex(relocation.r_sym(LE, false) as usize);
            let name =
                table.and_then(|table| table.symbol_name(LE, table.symbol(index).ok()?).ok());
            allowance.spend_on_entry(name.unwrap_or_default(), 0)?;
        }
    }
    Ok(())
}
