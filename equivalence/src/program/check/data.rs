//! Data sections: whether they were carried over, and where each byte went.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::program::image::{Image, Referent, Relocation, Section};

/// Code addresses, B0 then A0, that are meant to name the same code.
pub type AddressPairs = BTreeSet<(u64, u64)>;

/// Each data section of the B0 image, with the A0 section of the same name and rank.
pub struct DataMap<'a> {
    b0: &'a Image<'a>,
    a0: &'a Image<'a>,
    sections: Vec<(&'a Section<'a>, Option<&'a Section<'a>>)>,
}

impl<'a> DataMap<'a> {
    pub fn new(b0: &'a Image<'a>, a0: &'a Image<'a>) -> Self {
        let mut unclaimed: Vec<_> = a0.sections.iter().filter(|s| !s.executable).rev().collect();
        let sections = b0.sections.iter().filter(|section| !section.executable).map(|section| {
            let twin = unclaimed.iter().rposition(|twin| twin.name == section.name);
            (section, twin.map(|index| unclaimed.remove(index)))
        });
        DataMap { b0, a0, sections: sections.collect() }
    }

    /// Where a data address went. One outside every section moves with the nearest.
    fn moved(&self, address: u64) -> Option<u64> {
        let distance = |section: &Section| {
            let last = section.address + section.size.saturating_sub(1);
            section.address.saturating_sub(address).max(address.saturating_sub(last))
        };
        let (section, twin) = self.sections.iter().min_by_key(|pair| distance(pair.0))?;
        Some(address.wrapping_sub(section.address).wrapping_add((*twin)?.address))
    }

    /// Whether `new` may stand for `old`. Code addresses are added to `pairs`, and the claim that
    /// they name the same code is checked where they are used.
    pub fn relate(&self, old: u64, new: u64, pairs: &mut AddressPairs) -> bool {
        if !self.b0.is_code(old) {
            return self.moved(old) == Some(new);
        }
        pairs.extend(self.a0.is_code(new).then_some((old, new)));
        self.a0.is_code(new)
    }

    /// Whether the loader fills in two ranges alike.
    pub fn same_relocations(
        &self,
        old: u64,
        new: u64,
        size: u64,
        pairs: &mut AddressPairs,
    ) -> bool {
        let (olds, news) =
            (self.b0.relocations_in(old..old + size), self.a0.relocations_in(new..new + size));
        let mut same = |a: &Relocation, b: &Relocation| match (&a.referent, &b.referent) {
            _ if (a.address - old, a.size) != (b.address - new, b.size) => false,
            (&Referent::Address(a), &Referent::Address(b)) => self.relate(a, b, pairs),
            (a, b) => a == b,
        };
        // Every pair is wanted, even after a mismatch.
        let matching = olds.iter().zip(news).filter(|(a, b)| same(a, b)).count();
        matching == olds.len() && matching == news.len()
    }

    /// Compares all data but the B0 jump `tables`. Returns the code addresses in it, and each fault
    /// with its B0 address.
    pub fn compare(&self, tables: &[Range<u64>]) -> (AddressPairs, Vec<(u64, String)>) {
        let (mut pairs, mut faults) = (AddressPairs::new(), Vec::new());
        for &(old, new) in &self.sections {
            let name = &old.name;
            let mut refute = |message| faults.push((old.address, message));
            let Some(new) = new.filter(|new| new.size >= old.size && new.writable == old.writable)
            else {
                refute(format!("section {name} is missing, shorter or differently protected"));
                continue;
            };
            if !self.same_relocations(old.address, new.address, old.size, &mut pairs) {
                refute(format!("a pointer in {name} does not name what it named before"));
            }
            if let Some(offset) = self.first_difference(old, new, tables) {
                refute(format!("{name}+{offset:#x} differs"));
            }
        }
        for (name, &(address, size)) in &self.b0.variables {
            let carried = self.a0.variables.get(name).is_some_and(|&(new, new_size)| {
                new_size == size && self.relate(address, new, &mut pairs)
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
    fn first_difference(&self, old: &Section, new: &Section, tables: &[Range<u64>]) -> Option<u64> {
        if old.bytes == new.bytes {
            return None;
        }
        let relocated = self.b0.relocations_in(old.address..old.address + old.size).iter();
        let relocated = relocated.map(|relocation| (relocation.address, relocation.size.into()));
        let descriptors = self.b0.kernels.iter().map(|kernel| (kernel.descriptor_address, 64));
        let tables = tables.iter().map(|table| (table.start, (table.end - table.start) as usize));
        let length = old.bytes.len().max(new.bytes.len()).min(old.size as usize);
        let mut exempt = vec![false; length];
        for (address, size) in
            relocated.chain(descriptors).chain(tables).filter(|field| old.contains(field.0))
        {
            exempt
                .iter_mut()
                .skip((address - old.address) as usize)
                .take(size)
                .for_each(|e| *e = true);
        }
        let byte = |section: &Section, at: usize| section.bytes.get(at).copied().unwrap_or(0);
        (0..length).find(|&at| !exempt[at] && byte(old, at) != byte(new, at)).map(|at| at as u64)
    }
}
