//! Data sections: whether they were carried over, and where each byte went.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rjcheck_semantics::descriptor;

use crate::program::image::{Image, Referent, Relocation, Section};

/// Code addresses, B0 then A0, that are meant to name the same code.
pub type AddressPairs = BTreeSet<(u64, u64)>;

/// Each data section of the B0 image, with the A0 section of the same name and rank.
pub struct DataMap<'a> {
    b0: &'a Image<'a>,
    a0: &'a Image<'a>,
    sections: Vec<(&'a Section<'a>, Option<&'a Section<'a>>)>,
    /// From the address of each B0 descriptor to that of its kernel's on A0.
    descriptors: BTreeMap<u64, Option<u64>>,
}

impl<'a> DataMap<'a> {
    pub fn new(b0: &'a Image<'a>, a0: &'a Image<'a>) -> Self {
        let mut unclaimed: Vec<_> = a0.sections.iter().filter(|s| !s.executable).rev().collect();
        let sections = b0.sections.iter().filter(|section| !section.executable).map(|section| {
            let twin = unclaimed.iter().rposition(|twin| twin.name == section.name);
            (section, twin.map(|index| unclaimed.remove(index)))
        });
        let twins: BTreeMap<_, _> =
            a0.kernels.iter().map(|it| (&it.name, it.descriptor_address)).collect();
        let descriptors =
            b0.kernels.iter().map(|it| (it.descriptor_address, twins.get(&it.name).copied()));
        DataMap { b0, a0, sections: sections.collect(), descriptors: descriptors.collect() }
    }

    /// Where a data address went. One in a descriptor moves with its kernel, and one outside every
    /// section with the nearest.
    fn moved(&self, address: u64) -> Option<u64> {
        if let Some((&start, &twin)) = self.descriptors.range(..=address).next_back()
            && address - start < descriptor::SIZE as u64
        {
            return Some(twin?.wrapping_add(address - start));
        }
        let distance = |section: &Section| {
            let last = section.address + section.size.saturating_sub(1);
            section.address.saturating_sub(address).max(address.saturating_sub(last))
        };
        let (section, twin) = self.sections.iter().min_by_key(|pair| distance(pair.0))?;
        Some(address.wrapping_sub(section.address).wrapping_add((*twin)?.address))
    }

    /// Whether `a0` may stand for `b0`. Code addresses are added to `pairs`, and the claim that
    /// they name the same code is checked where they are used.
    pub fn relate(&self, b0: u64, a0: u64, pairs: &mut AddressPairs) -> bool {
        if !self.b0.is_code(b0) {
            return self.moved(b0) == Some(a0);
        }
        pairs.extend(self.a0.is_code(a0).then_some((b0, a0)));
        self.a0.is_code(a0)
    }

    /// Whether the loader fills in two ranges alike.
    pub fn same_relocations(&self, b0: u64, a0: u64, size: u64, pairs: &mut AddressPairs) -> bool {
        let (b0_entries, a0_entries) =
            (self.b0.relocations_in(b0..b0 + size), self.a0.relocations_in(a0..a0 + size));
        let mut same = |b0_entry: &Relocation, a0_entry: &Relocation| match (
            &b0_entry.referent,
            &a0_entry.referent,
        ) {
            _ if (b0_entry.address - b0, b0_entry.size)
                != (a0_entry.address - a0, a0_entry.size) =>
            {
                false
            }
            (&Referent::Address(b0_entry), &Referent::Address(a0_entry)) => {
                self.relate(b0_entry, a0_entry, pairs)
            }
            (b0_entry, a0_entry) => b0_entry == a0_entry,
        };
        // Every pair is wanted, even after a mismatch.
        let matching = b0_entries
            .iter()
            .zip(a0_entries)
            .filter(|(b0_entry, a0_entry)| same(b0_entry, a0_entry))
            .count();
        matching == b0_entries.len() && matching == a0_entries.len()
    }

    /// Compares all data but the B0 jump `tables`. Returns the code addresses in it, and each fault
    /// with its B0 address.
    pub fn compare(&self, tables: &[Range<u64>]) -> (AddressPairs, Vec<(u64, String)>) {
        let (mut pairs, mut faults) = (AddressPairs::new(), Vec::new());
        for &(b0, a0) in &self.sections {
            let name = &b0.name;
            let mut refute = |message| faults.push((b0.address, message));
            let Some(a0) = a0.filter(|a0| a0.size >= b0.size && a0.writable == b0.writable) else {
                refute(format!("section {name} is missing, shorter or differently protected"));
                continue;
            };
            if !self.same_relocations(b0.address, a0.address, b0.size, &mut pairs) {
                refute(format!("a pointer in {name} does not name what it named before"));
            }
            if let Some(offset) = self.first_difference(b0, a0, tables) {
                refute(format!("{name}+{offset:#x} differs"));
            }
        }
        for (name, &(address, size)) in &self.b0.variables {
            let carried = self.a0.variables.get(name).is_some_and(|&(a0, a0_size)| {
                a0_size == size && self.relate(address, a0, &mut pairs)
            });
            if !carried {
                faults.push((
                    address,
                    format!("variable {name} is missing, or no longer names its data"),
                ));
            }
        }
        (pairs, faults)
    }

    /// Leaves out descriptors, relocated fields and jump tables, which have rules of their own.
    fn first_difference(&self, b0: &Section, a0: &Section, tables: &[Range<u64>]) -> Option<u64> {
        if b0.bytes == a0.bytes {
            return None;
        }
        let relocated = self.b0.relocations_in(b0.address..b0.address + b0.size).iter();
        let relocated = relocated.map(|relocation| (relocation.address, relocation.size.into()));
        let descriptors = self
            .b0
            .kernels
            .iter()
            .map(|kernel| (kernel.descriptor_address, kernel.descriptor.len()));
        let tables = tables.iter().map(|table| (table.start, (table.end - table.start) as usize));
        let length = b0.bytes.len().max(a0.bytes.len()).min(b0.size as usize);
        let mut exempt = vec![false; length];
        for (address, size) in
            relocated.chain(descriptors).chain(tables).filter(|field| b0.contains(field.0))
        {
            exempt
                .iter_mut()
                .skip((address - b0.address) as usize)
                .take(size)
                .for_each(|e| *e = true);
        }
        let byte = |section: &Section, at: usize| section.bytes.get(at).copied().unwrap_or(0);
        (0..length).find(|&at| !exempt[at] && byte(b0, at) != byte(a0, at)).map(|at| at as u64)
    }
}
