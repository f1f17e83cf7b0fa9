//! Reads what the image leaves out.

use object::read::elf::FileHeader;
use object::{LittleEndian as LE, Object, ObjectSymbol, SymbolKind, elf};
use rjcheck_equivalence::program::{Envelope, Symbol};

use super::{Elf, Error, link};

pub(super) fn read(file: &Elf) -> Result<Envelope, Error> {
    let is_linked = file.elf_header().e_type(LE) != elf::ET_REL;
    let bases = if is_linked { Default::default() } else { link::addresses(file)? };
    let mut envelope = Envelope::default();
    for symbol in file.dynamic_symbols().chain(file.symbols()) {
        let Some(section) = symbol.section_index() else { continue };
        if symbol.kind() == SymbolKind::Text {
            envelope.symbols.push(Symbol {
                name: String::from_utf8_lossy(symbol.name_bytes()?).into_owned(),
                address: symbol.address().wrapping_add(*bases.get(&section).unwrap_or(&0)),
                size: symbol.size(),
            });
        }
    }
    envelope.symbols.sort_by(|a, b| (a.address, &a.name).cmp(&(b.address, &b.name)));
    envelope.symbols.dedup();
    Ok(envelope)
}
