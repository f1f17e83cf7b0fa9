//! Whether the addresses that a kernel takes still name the same things.

use super::align::{Aligner, Origin};
use super::graph::{AddressUse, Kind, NodeId};
use super::image::PADDING;
use super::report::{Remark, Side};
use crate::FindingKind;
use rjcheck_semantics::isa::Modifier;
use rustc_hash::FxHashMap;

impl Aligner<'_> {
    /// Code addresses differ between the objects, so they may only name code.
    pub(super) fn audit_addresses(&mut self) {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let relocated = |Side { image, .. }: Side| {
            let mut code = image.sections.iter().filter(|section| section.executable);
            code.any(|text| {
                !image.relocations_in(text.address..text.address + text.size).is_empty()
            })
        };
        let has_relocations = relocated(self.b0) || relocated(self.a0);
        for a in a0.ids() {
            let (Origin::Copy(b) | Origin::New(b)) = self.origins[a.index()] else { continue };
            let (old, new) = (&b0[b], &a0[a]);
            let size = new.end().wrapping_sub(new.address);
            let same = match self.origins[a.index()] {
                _ if !has_relocations || new.instruction.is_none() => true,
                Origin::Copy(_) if new.kind == Kind::Work => {
                    self.data.same_relocations(old.address, new.address, size, &mut self.addresses)
                }
                _ => [(self.b0, old), (self.a0, new)].iter().all(|(side, node)| {
                    side.image.relocations_in(node.address..node.end()).is_empty()
                }),
            };
            if !same {
                self.log
                    .undecided
                    .push(self.remark((b, a), "the loader patches these differently"));
            }
        }
        let mut misuses: Vec<_> =
            b0.notes.iter().filter_map(|(&id, notes)| Some((id, notes.misuse?))).collect();
        misuses.sort_by_key(|misuse| misuse.0);
        for (b, misuse) in misuses {
            let moved = self.pairs_of(misuse.address).any(|new| new != misuse.address);
            let remark =
                |message: &str| match self.origins.iter().position(|&o| o == Origin::Copy(b)) {
                    Some(a) => self.remark((b, NodeId(a as u32)), message),
                    None => Remark { b0: Some(self.b0.excerpt(b, &[b])), ..Remark::new(message) },
                };
            match misuse.kind {
                AddressUse::Stored if !moved => {}
                AddressUse::Loaded => match self.table_survives(b, misuse.address) {
                    Some(true) => {}
                    Some(false) => {
                        self.log.refute(
                            FindingKind::Layout,
                            remark("A0 loads other bytes from its code"),
                        );
                    }
                    None => self
                        .log
                        .undecided
                        .push(remark("the extent of this data in the code is unknown")),
                },
                AddressUse::Stored | AddressUse::Computed if moved => {
                    let remark =
                        remark("a code address is used as a number, and the code has moved");
                    self.log.refute(FindingKind::Value, remark.clone());
                    self.log.refute(FindingKind::Layout, remark);
                }
                _ => {
                    let remark = remark("a code address is computed with, which is not followed");
                    self.log.undecided.push(remark);
                }
            }
        }
    }

    /// Whether the data at `address` in the code is the same in A0. It is taken to reach to the next
    /// instruction that the kernel runs, so a difference far in may be some other function.
    fn table_survives(&self, load: NodeId, address: u64) -> Option<bool> {
        let nodes = self.b0.graph.nodes.iter().filter(|node| node.end() > address);
        let length =
            nodes.map(|node| node.address.saturating_sub(address)).min().unwrap_or(u64::MAX);
        let mut table = self.b0.image.bytes_at(address)?;
        table = &table[..table.len().min(usize::try_from(length).ok()?)];
        while let Some((rest, _)) =
            table.split_last_chunk().filter(|(_, last)| PADDING.contains(last))
        {
            table = rest;
        }
        let first =
            usize::try_from(self.b0.graph[load].instruction?.modifier(Modifier::Offset) as i32)
                .ok()?;
        let word = table.get(first..first + 4)?;
        let copies =
            || self.pairs_of(address).map(|new| self.a0.image.bytes_at(new).unwrap_or_default());
        let is_patched =
            !self.b0.image.relocations_in(address..address + table.len() as u64).is_empty();
        if copies().any(|copy| copy.get(first..first + 4) != Some(word)) {
            return Some(false);
        }
        (!is_patched && copies().all(|copy| copy.starts_with(table))).then_some(true)
    }

    pub(super) fn audit_prefetches(&mut self) {
        if self.prefetches.is_empty() {
            return;
        }
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        // The first instruction that is not glue, from each address on.
        let [olds, news] = [b0, a0].map(|graph| {
            let mut anchors: FxHashMap<u64, Vec<NodeId>> = FxHashMap::default();
            for id in graph.ids() {
                anchors.entry(graph[id].address).or_default().extend(graph.skip_glue(id, |_| ()));
            }
            anchors
        });
        for pair @ (b, a) in std::mem::take(&mut self.prefetches) {
            let [old, new] = [&b0[b], &a0[a]].map(|node| {
                let offset = node.instruction.map_or(0, |op| op.modifier(Modifier::Offset) as i32);
                node.end().wrapping_add_signed(offset.into())
            });
            let mut starts =
                olds.get(&old).into_iter().flatten().filter(|&&id| self.is_paired(id)).peekable();
            let corresponds = if starts.peek().is_some() {
                let twins = news.get(&new).map_or(&[][..], Vec::as_slice);
                starts.any(|&b| twins.iter().any(|&a| self.was_visited((b, a))))
            } else if self.b0.image.section_at(old).is_some_and(|section| !section.executable) {
                self.data.relate(old, new, &mut self.addresses)
            } else {
                // It names nothing that this kernel runs or reads.
                true
            };
            if !corresponds {
                self.refute_layout(pair, "the prefetch no longer names the same code or data");
            }
        }
    }
}
