//! Writes an image as a linked code object, in microseconds. Every address equals its file offset.

use crate::link::{DYNAMIC_BYTES, Image, PAGE};
use crate::program::{Program, SymbolKind};
use object::elf;
use rmpv::Value;

/// gfx1250, with XNACK and SRAM ECC left open.
const FLAGS: u64 = 0x549;
const OS_ABI_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u64 = 32;
const R_AMDGPU_RELATIVE64: u64 = 13;
const HEADER_BYTES: u64 = 64;
const SEGMENT_BYTES: u64 = 56;
const ENTRY_BYTES: u64 = 24;

/// The name, type, flags, link, entry size and alignment of each section after the null one.
const SECTIONS: [(&str, elf::SectionType, u64, u64, u64, u64); 10] = [
    (".note", elf::SHT_NOTE, 2, 0, 0, 4),
    (".dynsym", elf::SHT_DYNSYM, 2, 4, ENTRY_BYTES, 8),
    (".hash", elf::SHT_HASH, 2, 2, 4, 4),
    (".dynstr", elf::SHT_STRTAB, 2, 0, 0, 1),
    (".rela.dyn", elf::SHT_RELA, 2, 2, ENTRY_BYTES, 8),
    (".rodata", elf::SHT_PROGBITS, 2, 0, 0, 64),
    (".text", elf::SHT_PROGBITS, 6, 0, 0, 256),
    (".dynamic", elf::SHT_DYNAMIC, 3, 4, 16, 8),
    (".data", elf::SHT_PROGBITS, 3, 0, 0, 8),
    (".shstrtab", elf::SHT_STRTAB, 0, 0, 0, 1),
];

/// Little-endian numbers of these widths.
fn record<const N: usize>(widths: [usize; N], values: [u64; N]) -> Vec<u8> {
    let fields = widths.into_iter().zip(values);
    fields.flat_map(|(width, value)| value.to_le_bytes().into_iter().take(width)).collect()
}

/// Returns the offset of `name`.
fn intern(table: &mut Vec<u8>, name: &str) -> u64 {
    table.extend(name.bytes().chain([0]));
    (table.len() - name.len() - 1) as u64
}

fn note(program: &Program) -> Vec<u8> {
    let map = |fields: Vec<(&str, Value)>| {
        Value::Map(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
    };
    let argument = map(vec![
        (".offset", program.argument_offset.into()),
        (".size", 8.into()),
        (".value_kind", "global_buffer".into()),
    ]);
    let mut kernel =
        vec![(".args", vec![argument].into()), (".name", "k".into()), (".symbol", "k.kd".into())];
    kernel.extend(program.note.iter().map(|(&key, &value)| (key, value.into())));
    let document = map(vec![
        ("amdhsa.kernels", vec![map(kernel)].into()),
        ("amdhsa.version", Value::Array(vec![1.into(), 2.into()])),
    ]);
    let mut body = Vec::new();
    rmpv::encode::write_value(&mut body, &document).unwrap();
    let header = record([4; 3], [7, body.len() as u64, NT_AMDGPU_METADATA]);
    body.resize(body.len().next_multiple_of(4), 0);
    [header, b"AMDGPU\0\0".into(), body].concat()
}

/// The dynamic symbols, their hash table and their names.
fn symbols(image: &Image) -> [Vec<u8>; 3] {
    const GLOBAL: u64 = 1 << 4;
    const PROTECTED: u64 = 3;
    let (mut table, mut names) = (vec![0; ENTRY_BYTES as usize], vec![0]);
    for symbol in &image.program.symbols {
        let (kind, bytes) = match symbol.kind {
            SymbolKind::Data { bytes } => (1, bytes),
            SymbolKind::Kernel | SymbolKind::Function => (2, 0),
        };
        let value = image.value(symbol);
        let holders = [(9, &image.data), (7, &image.text)];
        let section = holders.iter().find(|it| it.1.address <= value).map_or(6, |it| it.0);
        let name = intern(&mut names, &symbol.name);
        table.extend(record(
            [4, 1, 1, 2, 8, 8],
            [name, GLOBAL | kind, PROTECTED, section, value, bytes],
        ));
    }
    // One bucket, whose chain runs from the last symbol to the first.
    let last = image.program.symbols.len() as u32;
    let hash = [1, last + 1, last, 0].into_iter().chain(0..last).flat_map(u32::to_le_bytes);
    [table, hash.collect(), names]
}

pub fn write(image: &Image) -> Vec<u8> {
    const SEGMENTS: u64 = 5;
    let mut file = vec![0; (HEADER_BYTES + SEGMENTS * SEGMENT_BYTES) as usize];
    // Gives the offset and the size.
    let mut put = |at: Option<u64>, bytes: &[u8]| {
        let start = at.map_or(file.len().next_multiple_of(8), |at| at as usize);
        assert!(file.len() <= start, "the sections overlap");
        file.resize(start, 0);
        file.extend(bytes);
        (start as u64, bytes.len() as u64)
    };
    let note = put(None, &note(image.program));
    let [dynsym, hash, dynstr] = symbols(image).map(|bytes| put(None, &bytes));
    let relocations = image.relocations.iter();
    let relocations =
        relocations.flat_map(|&(at, to)| record([8; 3], [at, R_AMDGPU_RELATIVE64, to]));
    let rela = put(None, &relocations.collect::<Vec<_>>());
    let [rodata, text] = [&image.rodata, &image.text].map(|it| put(Some(it.address), &it.bytes()));
    let tags = [
        (elf::DT_SYMTAB, dynsym.0),
        (elf::DT_SYMENT, ENTRY_BYTES),
        (elf::DT_STRTAB, dynstr.0),
        (elf::DT_STRSZ, dynstr.1),
        (elf::DT_HASH, hash.0),
        (elf::DT_RELA, rela.0),
        (elf::DT_RELASZ, rela.1),
        (elf::DT_RELAENT, ENTRY_BYTES),
        (elf::DT_NULL, 0),
    ];
    let tags = tags.map(|(tag, value)| record([8; 2], [tag.0 as u64, value])).concat();
    let dynamic = put(Some(image.data.address - DYNAMIC_BYTES), &tags);
    let data = put(Some(image.data.address), &image.data.bytes());
    let mut strings = vec![0];
    let names = SECTIONS.map(|section| intern(&mut strings, section.0));
    let places =
        [note, dynsym, hash, dynstr, rela, rodata, text, dynamic, data, put(None, &strings)];

    let mut headers = vec![0; HEADER_BYTES as usize];
    for (index, (_, kind, flags, link, entry, alignment)) in SECTIONS.into_iter().enumerate() {
        let (at, size) = places[index];
        let (address, locals) = (if flags == 0 { 0 } else { at }, kind == elf::SHT_DYNSYM);
        headers.extend(record(
            [4, 4, 8, 8, 8, 8, 4, 4, 8, 8],
            [
                names[index],
                kind.0.into(),
                flags,
                address,
                at,
                size,
                link,
                locals.into(),
                alignment,
                entry,
            ],
        ));
    }
    let table = put(None, &headers).0;

    let mut start =
        [&elf::ELFMAG[..], &[2, 1, 1, OS_ABI_HSA, image.program.abi_version], &[0; 7]].concat();
    let (kind, machine, last) =
        (elf::ET_DYN.0.into(), elf::EM_AMDGPU.0.into(), SECTIONS.len() as u64);
    start.extend(record([2, 2, 4, 8, 8, 8, 4], [kind, machine, 1, 0, HEADER_BYTES, table, FLAGS]));
    start.extend(record(
        [2; 6],
        [HEADER_BYTES, SEGMENT_BYTES, SEGMENTS, HEADER_BYTES, last + 1, last],
    ));
    for (kind, access, (at, size), alignment) in [
        (elf::PT_LOAD, 4, (0, rodata.0 + rodata.1), PAGE),
        (elf::PT_LOAD, 5, text, PAGE),
        (elf::PT_LOAD, 6, (dynamic.0, DYNAMIC_BYTES + data.1), PAGE),
        (elf::PT_DYNAMIC, 6, dynamic, 8),
        (elf::PT_NOTE, 4, note, 4),
    ] {
        let fields = [kind.0.into(), access, at, at, at, size, size, alignment];
        start.extend(record([4, 4, 8, 8, 8, 8, 8, 8], fields));
    }
    file[..start.len()].copy_from_slice(&start);
    file
}
