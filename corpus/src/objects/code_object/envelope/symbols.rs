//! Symbol tables.

use std::collections::BTreeSet;

use object::read::elf::{SectionHeader, Sym, VersionTable};
use object::{LittleEndian as LE, Object, ObjectSymbol, SymbolKind, elf};
use rjcheck_equivalence::program::Symbol;

use super::{Error, Reader, is_linked, is_loaded};
use crate::objects::code_object::link;

const DESCRIPTOR_SIZE: u64 = rjcheck_semantics::descriptor::SIZE as u64;

type Table<'a> = object::read::elf::SymbolTable<'a, elf::FileHeader64<LE>>;
/// An address, a name and a size.
type Export<'a> = (u64, &'a [u8], u64);

impl<'a> Reader<'a, '_> {
    pub(super) fn functions(&mut self) -> Result<(), Error> {
        let file = self.file;
        let bases = if is_linked(file) { Default::default() } else { link::addresses(file)? };
        let mut found = BTreeSet::new();
        for symbol in file.dynamic_symbols().chain(file.symbols()) {
            if let (Some(section), SymbolKind::Text) = (symbol.section_index(), symbol.kind()) {
                let address = symbol.address().wrapping_add(*bases.get(&section).unwrap_or(&0));
                found.insert((address, symbol.name_bytes()?, symbol.size()));
            }
        }
        self.envelope.symbols.extend(found.into_iter().map(|(address, name, size)| Symbol {
            name: String::from_utf8_lossy(name).into_owned(),
            address,
            size,
        }));
        Ok(())
    }

    /// A loader may find descriptors and variables in either table.
    pub(super) fn exports(&mut self) -> Result<(), Error> {
        let (dynamic, full) = (self.file.elf_dynamic_symbol_table(), self.file.elf_symbol_table());
        let exported = self.data_symbols(dynamic)?;
        if !full.is_empty() {
            for (_, name, _) in exported.symmetric_difference(&self.data_symbols(full)?) {
                self.doubtful(format!("the symbol tables disagree on {}", name.escape_ascii()));
            }
        }
        let (sections, data) = (self.file.elf_section_table(), self.file.data());
        // A lookup uses the GNU hash table if there is one.
        let gnu = sections.gnu_hash(LE, data)?.map(|(table, _)| table);
        let plain = sections.hash(LE, data)?.map(|(table, _)| table);
        let versions = VersionTable::default();
        for symbol in dynamic.iter().skip(1).filter(|symbol| !symbol.is_local()) {
            let name = dynamic.symbol_name(LE, symbol)?;
            if symbol.is_undefined(LE) {
                self.fatal(format!("another object must define {}", name.escape_ascii()));
                continue;
            }
            let found = match (&gnu, &plain) {
                (Some(table), _) => {
                    table.find(LE, name, elf::gnu_hash(name), None, dynamic, &versions)
                }
                (_, Some(table)) => table.find(LE, name, elf::hash(name), None, dynamic, &versions),
                _ => None,
            };
            if found.is_none() {
                self.doubtful(format!("no hash table leads to {}", name.escape_ascii()));
            }
        }
        Ok(())
    }

    /// Each variable and descriptor that `table` exports.
    fn data_symbols(&mut self, table: &Table<'a>) -> Result<BTreeSet<Export<'a>>, Error> {
        let mut found = BTreeSet::new();
        for (index, symbol) in table.enumerate() {
            let Some(section) = table.symbol_section(LE, symbol, index)? else { continue };
            let name = table.symbol_name(LE, symbol)?;
            let (address, size) = (symbol.st_value(LE), symbol.st_size(LE));
            let is_exported = symbol.st_type() == elf::STT_OBJECT
                && matches!(symbol.st_bind(), elf::STB_GLOBAL | elf::STB_WEAK)
                && matches!(symbol.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED);
            let shown = name.escape_ascii();
            if name.ends_with(b".kd") && !(is_exported && size == DESCRIPTOR_SIZE) {
                self.fatal(format!("{shown} is not exported as an object of 64 bytes"));
            }
            if !is_exported {
                continue;
            }
            found.insert((address, name, size));
            if !self.file.elf_section_table().section(section).is_ok_and(|section| {
                is_loaded(section)
                    && address.wrapping_sub(section.sh_addr(LE)) <= section.sh_size(LE)
            }) {
                self.doubtful(format!("{shown} lies outside the section that it names"));
            }
        }
        Ok(found)
    }
}
