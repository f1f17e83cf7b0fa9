//! Relocatable objects: lays the sections out and resolves what a linker would.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use object::read::elf::{ElfSymbol64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SectionIndex};
use object::{RelocationFlags, RelocationTarget, SymbolSection, elf};
use rjcheck_equivalence::program::{Image, Referent, Relocation, Section};

use super::relocation::*;
use super::{Elf, Error, Export, exports, is_program};

const PAGE: u64 = 4096;

type Symbol<'a, 'file> = ElfSymbol64<'a, 'file, LE>;

#[derive(Default)]
struct Linker<'a> {
    image: Image<'a>,
    /// Where each section of the file went in `image.sections`.
    placed: HashMap<SectionIndex, usize>,
    /// The stand-ins made so far for GOT slots and undefined symbols.
    synthetic: BTreeMap<String, u64>,
    end: u64,
}

fn lay_out<'a>(file: &Elf<'a>) -> Result<Linker<'a>, Error> {
    let mut linker = Linker::default();
    for section in file.sections() {
        let name = String::from_utf8_lossy(section.name_bytes()?).into_owned();
        let header = section.elf_section_header();
        header.rela(LE, file.data())?;
        if is_program(header, &name) {
            linker.placed.insert(section.index(), linker.image.sections.len());
            linker.place(Section {
                name,
                address: 0,
                size: section.size(),
                bytes: Cow::Borrowed(section.data()?),
                executable: header.sh_flags(LE).contains(elf::SHF_EXECINSTR),
                writable: header.sh_flags(LE).contains(elf::SHF_WRITE),
            })?;
        }
    }
    Ok(linker)
}

/// Where each section of the program goes.
pub(super) fn addresses(file: &Elf) -> Result<HashMap<SectionIndex, u64>, Error> {
    let Linker { image, placed, .. } = lay_out(file)?;
    Ok(placed
        .into_iter()
        .map(|(section, index)| (section, image.sections[index].address))
        .collect())
}

pub(super) fn link<'a>(file: &Elf<'a>) -> Result<(Image<'a>, Vec<Export>), Error> {
    let mut linker = lay_out(file)?;
    for section in file.sections() {
        let Some(&index) = linker.placed.get(&section.index()) else { continue };
        for (offset, entry) in section.relocations() {
            match (entry.flags(), entry.target()) {
                (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) => {
                    let symbol = file.symbol_by_index(symbol)?;
                    linker.relocate(index, offset, r_type.0, &symbol, entry.addend())?;
                }
                _ => return Err(Error::Unsupported("a relocation without a symbol".into())),
            }
        }
    }
    let symbols = exports(file.symbols(), |symbol| linker.address_of(symbol))?;
    Ok((linker.image, symbols))
}

impl<'a> Linker<'a> {
    fn place(&mut self, mut section: Section<'a>) -> Result<u64, Error> {
        let address = self.end.next_multiple_of(PAGE) + PAGE;
        self.end = address.saturating_add(section.size);
        if self.end >= 1 << 48 {
            return Err(Error::Corrupt(format!("section {} has an absurd size", section.name)));
        }
        section.address = address;
        self.image.sections.push(section);
        Ok(address)
    }

    fn address_of(&self, symbol: &Symbol) -> Option<u64> {
        let section = &self.image.sections[*self.placed.get(&symbol.section_index()?)?];
        Some(section.address.wrapping_add(symbol.address()))
    }

    /// A section of its own for something that the link would supply. Two objects then agree on
    /// it by name, whatever order they mention it in.
    fn stand_in(&mut self, name: String, referent: Referent) -> Result<u64, Error> {
        if let Some(&address) = self.synthetic.get(&name) {
            return Ok(address);
        }
        let address = self.place(Section {
            name: name.clone(),
            address: 0,
            size: 8,
            bytes: Cow::Borrowed(&[]),
            executable: false,
            writable: false,
        })?;
        self.synthetic.insert(name, address);
        self.image.relocations.push(Relocation { address, size: 8, referent });
        Ok(address)
    }

    fn relocate(
        &mut self,
        section: usize,
        offset: u64,
        kind: u32,
        symbol: &Symbol,
        addend: i64,
    ) -> Result<(), Error> {
        let address = self.image.sections[section].address.wrapping_add(offset);
        let name = symbol.name()?;
        let defined = self.address_of(symbol);
        let referent = |addend: i64| match defined {
            Some(at) => Referent::Address(at.wrapping_add_signed(addend)),
            None => Referent::External(format!("{name}{addend:+} (type {kind})")),
        };
        let size = match kind {
            ABS64 | REL64 => 8,
            REL16 => 2,
            _ => 4,
        };
        let relative = |to: u64| to.wrapping_add_signed(addend).wrapping_sub(address);
        let value = match kind {
            NONE => return Ok(()),
            ABS32 | ABS32_LO | ABS32_HI | ABS64 if symbol.section() == SymbolSection::Absolute => {
                symbol.address().wrapping_add_signed(addend)
            }
            ABS32 | ABS32_LO | ABS32_HI | ABS64 if kind == ABS64 || defined.is_none() => {
                let referent = referent(addend);
                self.image.relocations.push(Relocation { address, size, referent });
                0
            }
            REL16 | REL32 | REL32_LO | REL32_HI | REL64 => relative(match defined {
                Some(at) => at,
                None => self.stand_in(format!("undefined symbol {name}"), referent(0))?,
            }),
            GOTPCREL | GOTPCREL32_LO | GOTPCREL32_HI => {
                relative(self.stand_in(format!("GOT slot of {name}"), referent(0))?)
            }
            _ => return Err(Error::Unsupported(format!("relocation type {kind} against {name}"))),
        };
        let value = match kind {
            ABS32_HI | REL32_HI | GOTPCREL32_HI => value >> 32,
            REL16 => value.wrapping_sub(4) >> 2,
            _ => value,
        };
        let Section { name, bytes, .. } = &mut self.image.sections[section];
        let field = usize::try_from(offset)
            .ok()
            .and_then(|start| bytes.to_mut().get_mut(start..)?.get_mut(..size.into()))
            .ok_or_else(|| Error::Corrupt(format!("relocation outside {name}, at {offset:#x}")))?;
        field.copy_from_slice(&value.to_le_bytes()[..size.into()]);
        Ok(())
    }
}
