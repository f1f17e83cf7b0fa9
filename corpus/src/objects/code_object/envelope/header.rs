//! The ELF header. Parsing fixes its magic, class, byte order, machine and entry sizes; its other
//! unlisted fields only locate the tables.

use object::LittleEndian as LE;
use object::read::elf::FileHeader;

use super::{Part, Reader, is_linked};
use crate::objects::code_object::Target;

impl Reader<'_, '_> {
    pub(super) fn header(&mut self) {
        let header = self.file.elf_header();
        let (ident, flags) = (&object::bytes_of(header)[..16], header.e_flags(LE).0);
        let feature = |at: u32| ["unsupported", "any", "off", "on"][(flags >> at & 3) as usize];
        for (name, value) in [
            ("OS ABI", ident[7].to_string()),
            ("ABI version", ident[8].to_string()),
            ("padding", hex::encode(&ident[9..])),
            ("type", if is_linked(self.file) { "linked" } else { "relocatable" }.to_owned()),
            ("version", header.e_version(LE).to_string()),
            ("entry", format!("{:#x}", header.e_entry(LE))),
            ("size", header.e_ehsize(LE).to_string()),
            ("processor", Target::from_flags(flags).to_string()),
            ("xnack", feature(8).to_owned()),
            ("sramecc", feature(10).to_owned()),
            ("reserved flags", format!("{:#x}", flags & 0x00ff_f000)),
            ("generic version", (flags >> 24).to_string()),
        ] {
            self.field(Part::Header, name, value);
        }
    }
}
