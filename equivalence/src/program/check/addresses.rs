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
            Some(_) if notes.entries.is_some() && is_unread(case, analyses, id) => {}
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

/// The B0 tables whose entries serve only to find a target, and so may differ.
pub fn jump_tables(case: &Case, analyses: &mut Analyses) -> Vec<Range<u64>> {
    let tables =
        case.b0.graph.notes.iter().filter_map(|(&id, notes)| Some((id, notes.entries.clone()?)));
    tables.filter(|table| is_unread(case, analyses, table.0)).map(|table| table.1).collect()
}

fn is_unread(case: &Case, analyses: &mut Analyses, load: NodeId) -> bool {
    let live = analyses.liveness.before(case.b0.graph.next(load));
    let results = case.b0.graph[load].accesses().filter(|access| access.kind != AccessKind::Read);
    !results
        .flat_map(|it| it.registers())
        .any(|it| live.observes(it, LaneSet::ALL, &mut analyses.liveness.masks))
}

/// The loader may patch a copy, if it patches both sides alike, and nothing else.
fn relocations(case: &Case, walk: &mut Walk) -> Vec<Result<(), Unmet>> {
    let is_patched = |Side { image, .. }: Side| {
        let mut code = image.sections.iter().filter(|section| section.executable);
        code.any(|text| !image.relocations_in(text.address..text.address + text.size).is_empty())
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
                let mut others =
                    walk.nodes(case, position, index).filter(|&id| !(is_copy && id == at));
                others.all(|id| {
                    side.graph[id].instruction.is_none()
                        || side
                            .image
                            .relocations_in(side.graph[id].address..side.graph[id].end())
                            .is_empty()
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

/// Whether the data that `load` finds at `address` in the code is the same in A0. With a variable
/// offset it is taken to reach to the next instruction that is run, or else to the section's end, so
/// a difference far in may be some other function.
fn table_survives(case: &Case, walk: &Walk, load: NodeId, address: u64) -> Option<bool> {
    let (graph, image) = (case.b0.graph, case.b0.image);
    let instruction = graph[load].instruction?;
    let memory = instruction
        .memory()
        .filter(|it| matches!(it.segment, Segment::Scalar | Segment::Global))?;
    let offset = u64::try_from(instruction.modifier(Modifier::Offset) as i32).ok()?;
    let first = offset..offset + u64::from(memory.width.bytes);
    let is_fixed = instruction.operand(Slot::Addr).or(instruction.operand(Slot::Soffset)).is_none()
        && memory.segment == Segment::Scalar;
    let bytes = image.bytes_at(address)?;
    let reach = match graph.notes.get(&load).and_then(|notes| notes.entries.as_ref()) {
        Some(entries) => offset..entries.end - address,
        None if is_fixed => first.clone(),
        None => {
            let code = graph
                .nodes
                .iter()
                .filter(|node| node.instruction.is_some() && node.end() > address);
            0..code
                .map(|node| node.address.saturating_sub(address))
                .fold(bytes.len() as u64, u64::min)
        }
    };
    let is_same = |range: &Range<u64>| {
        let range = range.start as usize..range.end as usize;
        let b0_bytes = bytes.get(range.clone())?;
        Some(walk.pairs_of(address).all(|a0_address| {
            case.a0.image.bytes_at(a0_address).and_then(|it| it.get(range.clone()))
                == Some(b0_bytes)
        }))
    };
    let is_patched = |side: Side, at: u64| {
        !side.image.relocations_in(at.saturating_sub(7)..at.saturating_add(reach.end)).is_empty()
    };
    if first.end > reach.end
        || is_patched(case.b0, address)
        || walk.pairs_of(address).any(|a0_address| is_patched(case.a0, a0_address))
    {
        return None;
    }
    if is_same(&first)? { is_same(&reach)?.then_some(true) } else { Some(false) }
}
