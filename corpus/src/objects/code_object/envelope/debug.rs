//! The runs of code that debug and unwind tables describe.

use std::collections::{BTreeMap, BTreeSet};

use gimli::{BaseAddresses, CieOrFde, EndianSlice, LittleEndian, UnwindSection};
use object::{Object, ObjectSection};

use super::{Elf, is_linked};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Runs = BTreeSet<(u64, u64)>;

/// By table. One that is damaged or compressed gives what could be read of it, and those of a
/// relocatable object give nothing: their addresses are yet to be filled in.
pub fn described(bytes: &[u8]) -> BTreeMap<&'static str, Runs> {
    let Some(file) = Elf::parse(bytes).ok().filter(is_linked) else { return BTreeMap::new() };
    let section = |name: &str| {
        let data = file.section_by_name(name).and_then(|section| section.data().ok());
        Bytes::new(data.unwrap_or_default(), LittleEndian)
    };
    let address = file.section_by_name(".eh_frame").map_or(0, |section| section.address());
    let bases = BaseAddresses::default().set_eh_frame(address);
    let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(section(id.name())));
    let mut tables = BTreeMap::new();
    let mut read = |name, reader: &dyn Fn(Bytes, &mut Runs) -> gimli::Result<()>| {
        let mut runs = Runs::new();
        reader(section(name), &mut runs).ok();
        tables.extend((!runs.is_empty()).then_some((name, runs)));
    };
    read(".eh_frame", &|bytes, runs| frames(&gimli::EhFrame::from(bytes), &bases, runs));
    read(".debug_frame", &|bytes, runs| frames(&gimli::DebugFrame::from(bytes), &bases, runs));
    read(".debug_info", &|_, runs| functions(&dwarf, runs));
    read(".debug_line", &lines);
    tables
}

fn frames<'a, S: UnwindSection<Bytes<'a>>>(
    table: &S,
    bases: &BaseAddresses,
    runs: &mut Runs,
) -> gimli::Result<()> {
    let mut entries = table.entries(bases);
    while let Some(entry) = entries.next()? {
        if let CieOrFde::Fde(partial) = entry {
            let frame = partial.parse(S::cie_from_offset)?;
            runs.insert((frame.initial_address(), frame.end_address()));
        }
    }
    Ok(())
}

fn functions(dwarf: &gimli::Dwarf<Bytes>, runs: &mut Runs) -> gimli::Result<()> {
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_subprogram {
                let mut ranges = dwarf.die_ranges(&unit, entry)?;
                while let Some(range) = ranges.next()? {
                    runs.insert((range.begin, range.end));
                }
            }
        }
    }
    Ok(())
}

/// An assembler writes line programs without units, so they are read one after another.
fn lines(bytes: Bytes, runs: &mut Runs) -> gimli::Result<()> {
    let mut offset = 0;
    while offset < bytes.len() {
        let at = gimli::DebugLineOffset(offset);
        let program = gimli::DebugLine::from(bytes).program(at, 8, None, None)?;
        let header = program.header();
        offset += usize::from(header.format().initial_length_size()) + header.unit_length();
        runs.extend(program.sequences()?.1.iter().map(|sequence| (sequence.start, sequence.end)));
    }
    Ok(())
}
