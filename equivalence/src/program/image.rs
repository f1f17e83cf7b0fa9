//! A code object as it lies in memory, free of any file format.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use rjcheck_semantics::descriptor::ENTRY_OFFSET;

/// The loaded contents of a code object, at their link-time addresses.
#[derive(Clone, Debug, Default)]
pub struct Image<'a> {
    /// Code and program data, disjoint and in address order. Loader tables are left out.
    pub sections: Vec<Section<'a>>,
    /// What the loader patches, in address order.
    pub relocations: Vec<Relocation>,
    /// In order of entry.
    pub kernels: Vec<Kernel>,
    /// The address of each function that other objects can call.
    pub functions: BTreeMap<String, u64>,
    /// The address and size of each variable that the host can look up by name.
    pub variables: BTreeMap<String, (u64, u64)>,
}

/// A run of code or data.
#[derive(Clone, Debug)]
pub struct Section<'a> {
    pub name: String,
    pub address: u64,
    /// Size in memory. Whatever `bytes` does not cover is zero.
    pub size: u64,
    pub bytes: Cow<'a, [u8]>,
    pub executable: bool,
    pub writable: bool,
}

/// A field that the loader fills in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub address: u64,
    /// Size of the field in bytes.
    pub size: u8,
    pub referent: Referent,
}

/// What a relocated field holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Referent {
    /// The run-time address of a place in this image.
    Address(u64),
    /// Anything else. Equal descriptions mean equal values.
    External(String),
}

/// A kernel, as the runtime finds it.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    pub descriptor_address: u64,
    pub descriptor: [u8; 64],
    /// The kernel's entry in the metadata note, with each value printed.
    pub metadata: BTreeMap<String, String>,
}

impl Kernel {
    /// Address of the first instruction.
    pub fn entry(&self) -> u64 {
        self.descriptor_address.wrapping_add(ENTRY_OFFSET.of(&self.descriptor))
    }
}

/// `s_nop 0` and `s_code_end`.
pub(super) const PADDING: [[u8; 4]; 2] =
    [0xbf80_0000u32.to_le_bytes(), 0xbf9f_0000u32.to_le_bytes()];

impl Section<'_> {
    pub(super) fn holds_instructions(&self) -> bool {
        self.executable && self.bytes.as_chunks().0.iter().any(|word| !PADDING.contains(word))
    }

    /// The stored bytes from `address`, which it contains.
    pub(super) fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(address - self.address).ok()?..)
    }

    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }
}

impl<'a> Image<'a> {
    /// The section that holds `address`.
    pub fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        let after = self.sections.partition_point(|section| section.address <= address);
        self.sections[..after].last().filter(|section| section.contains(address))
    }

    pub(super) fn is_code(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(|section| section.executable)
    }

    /// An address as the translators print it: from the start of the first code section.
    pub(super) fn text_offset(&self, address: u64) -> i64 {
        let text = self.sections.iter().find(|section| section.executable);
        address.wrapping_sub(text.map_or(0, |text| text.address)) as i64
    }

    /// The code addresses that the loader puts into memory.
    pub(super) fn code_pointers(&self) -> impl Iterator<Item = u64> {
        self.relocations.iter().filter_map(|relocation| match relocation.referent {
            Referent::Address(address) if self.is_code(address) => Some(address),
            _ => None,
        })
    }

    /// The relocations that start within `range`.
    pub(super) fn relocations_in(&self, range: Range<u64>) -> &[Relocation] {
        let position = |address| self.relocations.partition_point(|entry| entry.address < address);
        &self.relocations[position(range.start)..position(range.end.max(range.start))]
    }

    /// Whether the loader patches any byte of `range`.
    pub(super) fn is_patched(&self, range: Range<u64>) -> bool {
        let near = self.relocations_in(range.start.saturating_sub(u8::MAX.into())..range.end);
        near.iter().any(|it| it.address.saturating_add(it.size.into()) > range.start)
    }

    /// The stored bytes from `address` to the end of its section.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.section_at(address)?.bytes_at(address)
    }
}
