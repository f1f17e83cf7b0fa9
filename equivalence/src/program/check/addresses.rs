//! Whether the addresses that the code takes still name the same things.

use std::ops::Range;

use rjcheck_semantics::isa::{AccessKind, Modifier, Segment, Slot};
use rjcheck_semantics::model::Fact;

use super::data::AddressPairs;
use super::walk::{Action, Position, Walk};
use super::{Accounted, Analyses, Case, account};
use crate::FindingKind;
use crate::program::flow::{AddressUse, Kind, LaneSet, Misuse, NodeId, Places, Role, Side};
use crate::program::report::{Log, Remark, Unmet};
use crate::side::{A0, B0};

pub fn check(
    case: &Case,
    analyses: &mut Analyses,
    walk: &mut Walk,
    log: &mut Log,
) -> Option<Accounted> {
    let mut items = relocations(case, walk);
    let b0 = case.b0.graph;
    for (&id, notes) in &b0.notes {
        match notes.misuse {
            Some(_) if !notes.entries.is_empty() && is_unread(case, analyses, id) => {}
            Some(misuse) => {
                let item = judge(case, walk, id, misuse);
                // What is stored differs, and does so because the code moved.
                if let (AddressUse::Stored, Err(Unmet::Refuted(_, remark))) = (misuse.kind, &item) {
                    items.push(Err(Unmet::Refuted(FindingKind::Value, remark.clone())));
                }
                items.push(item);
            }
            None => {}
        }
    }
    if b0.escaped.contains(&Places::LOST) {
        items.push(Err(
            Remark::new("a register may hold more code addresses than are followed").doubts()
        ));
    }
    let extends = |side: Side| {
        let mut builders =
            side.graph.notes.keys().copied().filter(|&id| side.graph[id].kind == Kind::Builder);
        builders.find(|&id| {
            side.graph[id].instruction.is_some_and(|it| Role::of(&it) == Role::SignExtend)
        })
    };
    if let (None, Some(id)) = (extends(case.b0), extends(case.a0)) {
        let remark = Remark::new("A0 sign-extends the PC from 48 bits, and B0 does not");
        items.push(Err(Remark { a0: Some(case.a0.excerpt(id, &[id])), ..remark }.doubts()));
    }
    if b0.nodes.iter().any(|node| node.kind == Kind::TableJump) {
        log.assumptions.insert(Fact::OpaqueAddresses);
    }
    account(log, items)
}

/// The pairs of code addresses that go where they are not followed. Each is an entry point.
pub fn escaped(case: &Case, walk: &Walk) -> AddressPairs {
    walk.addresses.iter().copied().filter(|pair| case.b0.graph.escaped.contains(&pair.0)).collect()
}

/// The entries of B0's jump tables that may differ on A0. They hold distances, which change when code
/// moves, so they are exempt if what is loaded serves only to find the target of a jump.
///
/// Example: `s_load_b32 s4, s[2:3], s6` loads an entry for `s_set_pc_i64`. If s4 is also stored, the
/// table is not exempt, since the sides would store different numbers.
pub fn jump_tables(case: &Case, analyses: &mut Analyses) -> Vec<Range<u64>> {
    let notes = &case.b0.graph.notes;
    let selectors = notes.values().filter_map(|jump| Some(jump.cases.as_ref()?.0));
    let loads = selectors.filter_map(|id| Some((id, &notes.get(&id)?.entries)));
    let tables =
        loads.filter(|(id, entries)| !entries.is_empty() && is_unread(case, analyses, *id));
    tables.flat_map(|table| table.1.iter().cloned()).collect()
}

fn is_unread(case: &Case, analyses: &mut Analyses, load: NodeId) -> bool {
    let live = analyses.liveness.before(case.b0.graph.next(load));
    let results = case.b0.graph[load].accesses().filter(|access| access.kind != AccessKind::Read);
    !results
        .flat_map(|it| it.registers())
        .any(|it| live.observes(it, LaneSet::ALL, &mut analyses.liveness.masks))
}

/// Checks the instructions that the loader patches, whose final bits are not in the file. Each must be
/// a copy, be patched alike on both sides, and be left alone in its first word, which has the opcode.
///
/// Example: `s_mov_b32 s4, x@abs32@lo` and `s_mov_b32 s4, y@abs32@lo` have the same words in the file,
/// and would pass as a copy.
fn relocations(case: &Case, walk: &mut Walk) -> Vec<Result<(), Unmet>> {
    let is_patched = |Side { image, .. }: Side| {
        let mut code = image.sections.iter().filter(|section| section.executable);
        code.any(|text| image.is_patched(text.address..text.address + text.size))
    };
    if !is_patched(case.b0) && !is_patched(case.a0) {
        return Vec::new();
    }
    let mut addresses = std::mem::take(&mut walk.addresses);
    let items = (0..walk.strides.len() as Position).map(|position| {
        let stride = walk.stride(position);
        let (b0_node, a0_node) = (&case.b0.graph[stride.at[B0]], &case.a0.graph[stride.at[A0]]);
        let is_copy = stride.action == Action::Copy;
        let is_clean = [(B0, case.b0, stride.at[B0]), (A0, case.a0, stride.at[A0])]
            .into_iter()
            .all(|(index, side, at)| {
                walk.nodes(case, position, index).all(|id| {
                    let node = &side.graph[id];
                    let first_word = node.address..node.address.saturating_add(4);
                    !node.is_patched || is_copy && id == at && !side.image.is_patched(first_word)
                })
            });
        let size = a0_node.end().wrapping_sub(a0_node.address);
        let is_same = is_clean
            && (!is_copy
                || case.data.same_relocations(
                    b0_node.address,
                    a0_node.address,
                    size,
                    &mut addresses,
                ));
        is_same
            .then_some(())
            .ok_or_else(|| case.remark(stride.at, "the loader patches these differently").doubts())
    });
    let items = items.collect();
    walk.addresses = addresses;
    items
}

/// Code addresses differ between the objects, so they may only name code.
fn judge(
    case: &Case,
    walk: &Walk,
    id: NodeId,
    Misuse { kind, address }: Misuse,
) -> Result<(), Unmet> {
    let has_moved = walk.pairs_of(address).any(|a0_address| a0_address != address);
    let remark = |message: &str| match walk.partner(id) {
        Some(twin) => case.remark([id, twin], message),
        None => case.about_b0(id, message),
    };
    Err(match kind {
        AddressUse::Stored if !has_moved => return Ok(()),
        AddressUse::Loaded => match table_survives(case, walk, id, address) {
            Some(true) => return Ok(()),
            Some(false) => {
                remark("A0 loads other bytes from its code").refutes(FindingKind::Layout)
            }
            None => remark("data in the code differs, and how far this load reaches is not known")
                .doubts(),
        },
        AddressUse::Stored if has_moved => {
            remark("the PC is stored as a number, and the code has moved")
                .refutes(FindingKind::Layout)
        }
        AddressUse::Unlisted => {
            remark("a return address or a target from a table is used as a number").doubts()
        }
        _ => remark("a code address is computed with, which is not followed").doubts(),
    })
}

/// Whether `load`, which reads data among the code at `address`, finds the same bytes in A0. With a variable
/// offset, all data up to the nearest reachable instruction or the section's edge is compared. That may take
/// in another function, so only a difference in the first bytes gives `Some(false)`, and a later one `None`.
///
/// Example: `s_load_b32 s4, s[2:3], s6` may read any entry of the table at `s[2:3]`. If only the first
/// were compared, A0 could change the second.
fn table_survives(case: &Case, walk: &Walk, load: NodeId, address: u64) -> Option<bool> {
    let (graph, image) = (case.b0.graph, case.b0.image);
    let instruction = graph[load].instruction?;
    let memory = instruction
        .memory()
        .filter(|it| matches!(it.segment, Segment::Scalar | Segment::Global))?;
    let offset = u64::try_from(instruction.modifier(Modifier::Offset) as i32).ok()?;
    let start = address.checked_add(offset)?;
    let first = start..start.checked_add(memory.width.bytes.into())?;
    let is_fixed = instruction.operand(Slot::Addr).or(instruction.operand(Slot::Soffset)).is_none()
        && memory.segment == Segment::Scalar;
    let section = image.section_at(address)?;
    let reach = match graph.notes.get(&load).and_then(|notes| notes.entries.last()) {
        Some(last) => first.start..last.end,
        None if is_fixed => first.clone(),
        None => {
            let code = || graph.nodes.iter().filter(|node| node.instruction.is_some());
            let later = code().filter(|node| node.end() > address).map(|node| node.address);
            let earlier = code().map(|node| node.end()).filter(|&end| end <= address);
            // The offset in a VGPR is signed.
            let floor = if memory.segment == Segment::Scalar { address } else { section.address };
            earlier.fold(floor, u64::max)..later.fold(section.address + section.size, u64::min)
        }
    };
    let moved = |range: &Range<u64>, to: u64| {
        let [start, end] =
            [range.start, range.end].map(|at| at.wrapping_sub(address).wrapping_add(to));
        start..end
    };
    fn bytes<'a>(side: Side<'a>, range: Range<u64>) -> Option<&'a [u8]> {
        side.image.bytes_at(range.start)?.get(..range.end.checked_sub(range.start)? as usize)
    }
    let is_same = |range: &Range<u64>| {
        let b0_bytes = bytes(case.b0, range.clone())?;
        Some(walk.pairs_of(address).all(|to| bytes(case.a0, moved(range, to)) == Some(b0_bytes)))
    };
    if first.end > reach.end
        || image.is_patched(reach.clone())
        || walk.pairs_of(address).any(|to| case.a0.image.is_patched(moved(&reach, to)))
    {
        return None;
    }
    if is_same(&first)? { is_same(&reach)?.then_some(true) } else { Some(false) }
}
