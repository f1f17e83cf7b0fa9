//! Relative jump tables: values that are known for each value of a small selector.
//!
//! After `s_min_u32 s2, s2, 3`, a load from a constant table at `s2` gives one of four known words.
//! Each scalar instruction that reads such a word is run once for each case, so the jump at the
//! end has a known target for each value of `s2`, and two programs can be compared case by case.

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::isa::{
    AccessKind, Banks, Instruction, MemoryKind, Modifier, Register, Segment, Sgpr, Slot, Unit,
    Value,
};

use super::graph::{Node, NodeId};
use super::roles::Role;
use super::track::{Effect, Tracker, holds_address};
use super::values::{Cases, Content, Location, State};

/// A value of a selector, and what a pair of SGPRs then holds.
type PairCase = (u32, [Content; 2]);

/// The largest value of a selector.
const MOST: u32 = 8191;

/// The SGPR in `slot` with its possible values, if they are few but several.
pub fn selector(state: &State, instruction: &Instruction, slot: Slot) -> Option<(Sgpr, Vec<u32>)> {
    let Value::Scalar(sgpr) = instruction.operand(slot)?.value else { return None };
    let known = state.known(Register::Sgpr(sgpr));
    (known.max <= MOST && known.value().is_none())
        .then(|| (sgpr, (0..=known.max).filter(|&value| known.admits(value)).collect()))
}

impl Tracker<'_> {
    /// The effect of a node that starts or continues the look-up in a table.
    pub fn effect_by_case(&mut self, state: &State, id: NodeId, node: &Node) -> Option<Effect> {
        let instruction = node.exact().filter(|_| self.is_thorough)?;
        if instruction.unit() == Unit::Smem {
            return self.load(state, id, node, instruction);
        }
        (instruction.unit() == Unit::Salu && instruction.is_pure()).then_some(())?;
        let reads =
            instruction.accesses(Banks(0)).filter(|access| access.kind != AccessKind::Write);
        let sources: Vec<_> =
            reads.flat_map(|it| state.within(it.first, it.count.into())).collect();
        let (born, selector, keys) = match sources.iter().find_map(|&it| self.table.cases(it)) {
            Some(cases) => {
                (None, cases.selector, cases.contents.iter().map(|case| case.0).collect())
            }
            None if matches!(Role::of(instruction), Role::Add { .. })
                && sources.iter().any(|source| matches!(source, Content::Code(..))) =>
            {
                let mut slots = [Slot::Src0, Slot::Src1].into_iter();
                let (sgpr, keys) = slots.find_map(|slot| selector(state, instruction, slot))?;
                (Some(sgpr), id, keys)
            }
            None => return None,
        };
        let mut effects = Vec::new();
        for (position, &key) in keys.iter().enumerate() {
            let mut case = state.clone();
            for (_, content) in &mut case.contents {
                *content = match self.table.cases(*content) {
                    Some(cases)
                        if cases.selector == selector && cases.contents.len() == keys.len() =>
                    {
                        cases.contents[position].1
                    }
                    _ => self.table.flat(*content),
                };
            }
            born.into_iter()
                .for_each(|it| case.set(Location::Sgpr(it), Content::Number(Known::exactly(key))));
            effects.push(self.effect(&case, node, instruction));
        }
        let mut effect = Effect::default();
        effect.notes.selector = born;
        effect.notes.misuse = effects.iter().find_map(|effect| effect.notes.misuse);
        for &(location, _) in &effects.first()?.writes {
            let content = |effect: &Effect| {
                effect
                    .writes
                    .iter()
                    .find(|write| write.0 == location)
                    .map_or(Content::UNKNOWN, |write| write.1)
            };
            let contents = keys.iter().copied().zip(effects.iter().map(content)).collect();
            effect.writes.push((location, self.table.by_case(Cases { selector, contents })));
        }
        Some(effect)
    }

    /// A scalar load of one or two dwords from a table that nothing can change.
    fn load(
        &mut self,
        state: &State,
        id: NodeId,
        node: &Node,
        load: &Instruction,
    ) -> Option<Effect> {
        let memory = load
            .memory()
            .filter(|it| (it.segment, it.kind) == (Segment::Scalar, MemoryKind::Load))?;
        let bytes = Some(u64::from(memory.width.bytes)).filter(|bytes| matches!(bytes, 4 | 8))?;
        let (first, (sgpr, keys)) = (holds_address(load)?, selector(state, load, Slot::Soffset)?);
        let base = self.pair(state, load, Slot::Saddr)?;
        let start = self
            .table
            .address(base)?
            .checked_add_signed((load.modifier(Modifier::Offset) as i32).into())?;
        let scale = if load.modifier(Modifier::ScaleOffset) != 0 { bytes } else { 1 };
        let end = start.checked_add(u64::from(*keys.last()?) * scale + bytes)?;
        let is_constant =
            !self.image.section_at(start)?.writable && !self.image.is_patched(start..end);
        let table =
            self.image.bytes_at(start).filter(|_| is_constant && start.is_multiple_of(4))?;
        let mut effect = self.effect(state, node, load);
        for dword in 0..bytes / 4 {
            let word = |&key: &u32| {
                let offset =
                    Some(u64::from(key) * scale + 4 * dword).filter(|it| it.is_multiple_of(4))?;
                let word = u32::from_le_bytes(*table.get(offset as usize..)?.first_chunk()?);
                Some((key, Content::Number(Known::exactly(word))))
            };
            let contents = keys.iter().map(word).collect::<Option<_>>()?;
            let location = Location::Sgpr(Sgpr(first.0 + dword as u8));
            effect.writes.push((location, self.table.by_case(Cases { selector: id, contents })));
        }
        let entries = keys.iter().map(|&key| start + u64::from(key) * scale);
        effect.notes.entries = entries.map(|entry| entry..entry + bytes).collect();
        effect.notes.selector = Some(sgpr);
        Some(effect)
    }

    /// The selector of a pair, with what the pair holds in each case.
    pub fn split(&self, pair: [Content; 2]) -> Option<(NodeId, Vec<PairCase>)> {
        let low = self.table.cases(pair[0])?;
        let high = self
            .table
            .cases(pair[1])
            .filter(|it| it.selector == low.selector && it.contents.len() == low.contents.len());
        let cases = low.contents.iter().enumerate().map(|(position, &(key, content))| {
            (
                key,
                [content, high.map_or(self.table.flat(pair[1]), |high| high.contents[position].1)],
            )
        });
        Some((low.selector, cases.collect()))
    }
}
