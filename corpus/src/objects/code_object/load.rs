//! Linked objects.

use std::borrow::Cow;

use object::read::elf::{ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable};
use object::{RelocationFlags, RelocationTarget, SymbolKind, elf};
use rjcheck_equivalence::program::{Image, Referent, Relocation, Section};

use super::{Elf, Error, Export, exports, is_program, relocation};

pub(super) fn load<'a>(file: &Elf<'a>) -> Result<(Image<'a>, Vec<Export>), Error> {
    let mut image = Image::default();
    for section in file.sections() {
        let name = String::from_utf8_lossy(section.name_bytes()?).into_owned();
        if is_program(section.elf_section_header(), &name) {
            image.sections.push(mapped(file, section.elf_section_header(), name)?);
        }
    }
    image.sections.sort_by_key(|section| section.address);
    if let Some([a, b]) = image.sections.windows(2).find(|pair| pair[0].contains(pair[1].address)) {
        return Err(Error::Corrupt(format!("sections {} and {} overlap", a.name, b.name)));
    }
    // The iterator below passes over a table that it cannot read.
    for header in file.elf_section_table().iter() {
        header.rela(LE, file.data())?;
    }
    for (address, entry) in file.dynamic_relocations().into_iter().flatten() {
        image.relocations.extend(dynamic_relocation(file, address, &entry)?);
    }
    // Only the dynamic table exports a function. A translator may leave the other's stale.
    let data = file.symbols().filter(|symbol| symbol.kind() != SymbolKind::Text);
    let symbols = file.dynamic_symbols().chain(data);
    Ok((image, exports(symbols, |symbol| Some(symbol.address()))?))
}

/// A section as the loader maps it. The loader reads segments only, so what a section header
/// claims counts only if one segment bears it out.
fn mapped<'a>(
    file: &Elf<'a>,
    header: &elf::SectionHeader64<LE>,
    name: String,
) -> Result<Section<'a>, Error> {
    let (address, size) = (header.sh_addr(LE), header.sh_size(LE));
    let unmapped = || Error::Corrupt(format!("section {name} does not match a loadable segment"));
    let end = address.checked_add(size).ok_or_else(unmapped)?;
    let mut segments = file.elf_program_headers().iter().filter(|segment| {
        let start = segment.p_vaddr(LE);
        let stop = start.saturating_add(segment.p_memsz(LE));
        segment.p_type(LE) == elf::PT_LOAD && start < end && address < stop
    });
    let (Some(segment), None) = (segments.next(), segments.next()) else { return Err(unmapped()) };
    let offset = address.checked_sub(segment.p_vaddr(LE)).ok_or_else(unmapped)?;
    if offset + size > segment.p_memsz(LE) {
        return Err(unmapped());
    }
    let stored = segment.data(LE, file.data()).map_err(|()| {
        Error::Corrupt(format!("the segment that holds {name} runs past the end of the file"))
    })?;
    let clip = |at: u64| at.min(stored.len() as u64) as usize;
    let flags = segment.p_flags(LE);
    Ok(Section {
        address,
        size,
        bytes: Cow::Borrowed(&stored[clip(offset)..clip(offset + size)]),
        executable: flags.contains(elf::PF_X) && header.sh_flags(LE).contains(elf::SHF_EXECINSTR),
        writable: flags.contains(elf::PF_W),
        name,
    })
}

fn dynamic_relocation(
    file: &Elf,
    address: u64,
    entry: &object::Relocation,
) -> Result<Option<Relocation>, Error> {
    let RelocationFlags::Elf { r_type } = entry.flags() else { return Ok(None) };
    let symbol = match (entry.target(), file.dynamic_symbol_table()) {
        (RelocationTarget::Symbol(index), Some(table)) => Some(table.symbol_by_index(index)?),
        _ => None,
    };
    let addend = entry.addend();
    let (size, referent) = match (r_type.0, symbol) {
        (relocation::NONE, _) => return Ok(None),
        (relocation::RELATIVE64, _) => (8, Referent::Address(addend as u64)),
        (relocation::ABS64, Some(symbol)) if symbol.section_index().is_some() => {
            (8, Referent::Address(symbol.address().wrapping_add_signed(addend)))
        }
        (kind, Some(symbol)) if symbol.is_undefined() => {
            let size = if kind == relocation::ABS64 { 8 } else { 4 };
            (size, Referent::External(format!("{}{addend:+} (type {kind})", symbol.name()?)))
        }
        (kind, _) => {
            return Err(Error::Unsupported(format!("relocation type {kind} at {address:#x}")));
        }
    };
    Ok(Some(Relocation { address, size, referent }))
}
