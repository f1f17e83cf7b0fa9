//! Whether the descriptor gives A0 the VGPRs and the private memory that it uses.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rjcheck_semantics::hwreg::Field;
use rjcheck_semantics::isa::{Op, Register};

use super::walk::{Action, Position, Walk};
use super::{Accounted, Case, account, hazards, span};
use crate::FindingKind;
use crate::program::flow::{Graph, NodeId};
use crate::program::launch::Resources;
use crate::program::report::{Log, Remark, Unmet};
use crate::side::{A0, B0};

/// The hardware register that holds the size of the wave's allocation.
const GPR_ALLOC: u32 = 5;

/// The highest VGPR that a node may touch.
fn reach(graph: &Graph, id: NodeId) -> Option<u16> {
    let tops = graph.accesses(id).iter().filter_map(|access| {
        let Register::Vgpr(first) = access.first else { return None };
        Some(first.0 + graph.reach(id, access) - 1)
    });
    tops.max()
}

pub fn check(case: &Case, walk: &Walk, log: &mut Log) -> Option<Accounted> {
    let [b0_vgprs, a0_vgprs] = case.resources.map(|resources| resources.vgprs);
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    let refute = |id, message| {
        Err(hazards::about(case, walk, &[id], None, message).refutes(FindingKind::Layout))
    };
    let mut items: Vec<_> = walk.bridges.iter().map(|bridge| spills(case, &bridge.spans)).collect();
    items.push(spills_are_apart(case, walk));
    // A0 may not name a VGPR that it lacks. A copy is excused if A0 has at least as many as B0, since
    // B0 then lacks that VGPR too.
    // Example: with 32 VGPRs on both sides, `v_mov_b32 v40, 0` writes nothing on either. If B0 has 48,
    // only A0 loses the write.
    let is_copy = |id| walk.origin(id).is_some_and(|it| it.action == Action::Copy);
    let beyond = a0
        .par_ids()
        .filter(|&id| a0_vgprs < b0_vgprs || !is_copy(id))
        .filter_map(|id| Some((id, a0.highest_vgpr(id).filter(|&top| top >= a0_vgprs)?)));
    let is_new = |&(id, top): &(NodeId, u16)| match walk.origin(id) {
        Some(_) => a0_vgprs != b0_vgprs && top < b0_vgprs || !is_copy(id),
        None => b0.ids().all(|id| b0.highest_vgpr(id) < Some(top)) || top < b0_vgprs,
    };
    if let Some((id, top)) = beyond.find_first(is_new) {
        items
            .push(refute(id, format!("v{top} is used, but the descriptor gives {a0_vgprs} VGPRs")));
    } else if a0_vgprs < b0_vgprs
        && let Some(id) =
            a0.ids().find(|&id| a0[id].kind.is_open() || reach(a0, id) >= Some(a0_vgprs))
    {
        items.push(refute(
            id,
            format!("the descriptor gives {a0_vgprs} VGPRs, not {b0_vgprs}, and this may use any"),
        ));
    }
    let sees_count = |id: NodeId| {
        let read = b0[id].instruction.filter(|it| it.op() == Op::S_GETREG_B32);
        read.is_some_and(|read| Field::named_by(&read).id == GPR_ALLOC)
            || reach(b0, id) >= Some(b0_vgprs)
    };
    if a0_vgprs != b0_vgprs
        && let Some(id) = b0.par_ids().find_first(|&id| sees_count(id))
    {
        let reason = "B0 depends here on how many VGPRs it has, and A0 has another number";
        items.push(Err(case.about_b0(id, reason).doubts()));
    }
    // A source past the last VGPR reads v0, and such a destination is not written. Liveness knows
    // neither, so it cannot be trusted once A0 may differ in registers that it calls dead.
    // Example: with 32 VGPRs, `v_mov_b32 v1, v40` reads v0. Liveness may call v0 dead before it, and
    // would let A0 use v0 as a temporary.
    let may_differ = !walk.bridges.is_empty() || a0.notes.values().any(|it| !it.built.is_empty());
    if a0_vgprs == b0_vgprs
        && may_differ
        && let Some(id) = b0.par_ids().find_first(|&id| b0.highest_vgpr(id) >= Some(b0_vgprs))
    {
        let reason = "B0 names a VGPR that its descriptor does not give it";
        items.push(Err(case.about_b0(id, reason).doubts()));
    }
    account(log, items)
}

/// Whether each spill lies past all the private memory that B0 declares, or is seen to use.
fn spills_are_apart(case: &Case, walk: &Walk) -> Result<(), Unmet> {
    let spills = walk.bridges.iter().flat_map(|bridge| &bridge.spans[A0].spills);
    let starts =
        spills.filter_map(|&id| Some((span::slot(&case.a0.graph[id].instruction?).start, id)));
    let Some((start, id)) = starts.min() else { return Ok(()) };
    let Resources { private_bytes, noted_bytes, .. } = case.resources[B0];
    let declared = i64::try_from(private_bytes.max(noted_bytes)).unwrap_or(i64::MAX);
    let end = declared.max(span::end_of_slots(case.b0.graph));
    let reason =
        || format!("a spill slot lies within the {end} bytes of private memory that B0 may use");
    (start >= end)
        .then_some(())
        .ok_or_else(|| hazards::about(case, walk, &[id], None, reason()).doubts())
}

fn spills(case: &Case, [b0, a0]: &[span::Span; 2]) -> Result<(), Unmet> {
    let Resources { private_bytes, dynamic_stack, .. } = case.resources[A0];
    let slots = a0.spills.iter().filter_map(|&id| case.a0.graph[id].instruction);
    let message = match slots.map(|access| span::slot(&access).end).max() {
        Some(_) if dynamic_stack => "a spill slot lies where the dynamic stack grows".to_owned(),
        Some(end) if end as u64 > private_bytes => {
            format!(
                "a spill needs {end} bytes of private memory; the descriptor gives {private_bytes}"
            )
        }
        _ => return Ok(()),
    };
    Err(case
        .listing([b0.start, a0.start], [&b0.nodes, &a0.nodes], message)
        .refutes(FindingKind::Layout))
}

/// A function that uses a higher VGPR on A0 than on B0.
pub struct Growth {
    name: String,
    tops: [Option<u16>; 2],
}

/// The functions of a walk that may no longer fit the kernels which call them through a pointer.
pub fn growths(case: &Case, walk: &Walk) -> Vec<Growth> {
    let mut tops = BTreeMap::<_, [Option<u16>; 2]>::new();
    for position in 0..walk.strides.len() as Position {
        let tops = tops.entry(walk.frames(case, position)).or_default();
        for (side, graph) in [case.b0.graph, case.a0.graph].into_iter().enumerate() {
            tops[side] = walk
                .nodes(case, position, side)
                .map(|id| graph.highest_vgpr(id))
                .fold(tops[side], Ord::max);
        }
    }
    let grown = tops.into_iter().filter(|(_, tops)| tops[A0] > tops[B0]);
    grown
        .map(|((frame, _), tops)| Growth {
            name: case.names[case.b0.graph.frames[frame.0 as usize].root].clone(),
            tops,
        })
        .collect()
}

impl Growth {
    /// Whether the function still fits the VGPRs of a kernel that may call it through a pointer. It was
    /// checked apart from any descriptor. A0 is not blamed if the function did not fit on B0 either.
    ///
    /// Example: A0's function gains a temporary with `v_mov_b32 v40, 0`. Called from a kernel with 32
    /// VGPRs, it loses that write.
    pub fn fits(&self, [b0, a0]: [Resources; 2]) -> Result<(), Unmet> {
        match self.tops {
            [before, Some(top)] if before < Some(b0.vgprs) && top >= a0.vgprs => {
                let Growth { name, .. } = self;
                let message = format!(
                    "a call may reach {name}, which uses v{top}, but the descriptor gives {} VGPRs",
                    a0.vgprs
                );
                Err(Remark::new(message).refutes(FindingKind::Layout))
            }
            _ => Ok(()),
        }
    }
}
