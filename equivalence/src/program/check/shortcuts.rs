//! Where A0 waits or pads less than B0, and the rules on the instruction stream cannot see it.

use rjcheck_semantics::hazard::counts;
use rjcheck_semantics::isa::{AluCounter, Counter, Instruction, Modifier, Op, Unit};
use rustc_hash::FxHashSet;

use super::Case;
use super::walk::{Action, Arrival, Position, Walk, glue};
use crate::program::flow::{Graph, Kind, NodeId};
use crate::program::report::Unmet;
use crate::side::{A0, B0};
use crate::stream::Complaint;

const COUNTERS: [Counter; 7] = {
    use Counter::*;
    [Load, Store, Ds, Km, Async, Tensor, X]
};

fn instructions<'a>(
    graph: &'a Graph,
    nodes: &'a [NodeId],
) -> impl Iterator<Item = &'a Instruction> {
    nodes.iter().filter_map(|&id| graph[id].instruction.as_ref())
}

/// Whether some A0 code may leave a later instruction closer to an earlier one than its B0 code does.
fn is_shorter(case: &Case, nodes: &[Vec<NodeId>; 2]) -> bool {
    if instructions(case.b0.graph, &nodes[B0]).eq(instructions(case.a0.graph, &nodes[A0])) {
        return false;
    }
    let measures = |measure: &dyn Fn(&Instruction) -> u32| {
        [B0, A0].map(|side| {
            let graph = [case.b0, case.a0][side].graph;
            Vec::from_iter(instructions(graph, &nodes[side]).map(measure))
        })
    };
    let has_fewer = |count: &dyn Fn(&Instruction) -> u32| {
        let [b0, a0] = measures(count).map(|counts| counts.into_iter().sum::<u32>());
        a0 < b0
    };
    let waits_less = |limit: &dyn Fn(&Instruction) -> Option<u8>| {
        let limits = measures(&|it| limit(it).map_or(u32::MAX, u32::from));
        let [b0, a0] = limits.map(|limits| limits.into_iter().fold(u32::MAX, u32::min));
        a0 > b0
    };
    has_fewer(&|it| matches!(it.unit(), Unit::Valu | Unit::Matrix).into())
        || has_fewer(&|it| if it.op() == Op::S_NOP { it.modifier(Modifier::Simm16) + 1 } else { 0 })
        || AluCounter::ALL.into_iter().any(|counter| waits_less(&|it| it.waits().alu(counter)))
        || COUNTERS.into_iter().any(|counter| {
            waits_less(&|it| it.waits().counter(counter))
                || has_fewer(&|it| counts(it).any(|count| count.0 == counter).into())
        })
}

/// The A0 nodes of each stretch, from one shared step to the next, that [`is_shorter`].
fn shortcuts(case: &Case, walk: &Walk) -> FxHashSet<NodeId> {
    let (mut found, mut nodes) = (FxHashSet::default(), [Vec::new(), Vec::new()]);
    for (position, stride) in (0 as Position..).zip(&walk.strides) {
        let is_region = matches!(stride.action, Action::Region(_));
        if !is_region && stride.from[B0] == stride.at[B0] && nodes.iter().all(Vec::is_empty) {
            continue;
        }
        [B0, A0].into_iter().for_each(|side| nodes[side].extend(walk.nodes(case, position, side)));
        if !is_region {
            if is_shorter(case, &nodes) {
                found.extend(nodes[A0].iter().chain([&stride.at[A0]]));
            }
            nodes.iter_mut().for_each(Vec::clear);
        }
    }
    found
}

/// Finds an `excused` hazard that A0 may have on a path where B0 has none. It was excused by comparing
/// each side's worst path, and those may be different paths. So it is in doubt if paths join on the way
/// to it, and A0 waits or pads less than B0 somewhere on that way.
///
/// Example: B0's `s_cbranch_execz` skips an `s_wait_loadcnt 0`, which is harmless with no lane on. If
/// A0 drops the wait, it has the hazard with lanes on too, and that would pass as inherited.
pub fn unexcused(case: &Case, walk: &Walk, excused: &[Complaint]) -> Vec<Complaint> {
    let graph = case.a0.graph;
    let shortcuts = if excused.is_empty() { Default::default() } else { shortcuts(case, walk) };
    let is_in_doubt = |complaint: &&Complaint| {
        let mut stack = Vec::from_iter(graph.node_at(complaint.consumer));
        let (mut seen, mut has_shortcut, mut has_paths) = (FxHashSet::default(), false, false);
        while let Some(id) = stack.pop().filter(|_| !(has_shortcut && has_paths)) {
            has_shortcut |= shortcuts.contains(&id);
            has_paths |= graph.predecessors(id).count() > 1;
            let earlier = graph.predecessors(id).filter(|it| it.0 != complaint.producer.0);
            stack.extend(earlier.filter(|&it| seen.insert(it)));
        }
        has_shortcut && has_paths
    };
    // One is enough for the verdict, and each costs a search of the graph.
    excused
        .iter()
        .filter(|_| !shortcuts.is_empty())
        .find(is_in_doubt)
        .into_iter()
        .copied()
        .collect()
}

/// A caller may leave a load in flight to any register. So if a B0 function starts by waiting for all
/// loads on a counter, A0 must too, before it touches a register.
///
/// Example: B0 starts with `s_wait_loadcnt 0; v_mov_b32 v1, 0`. If A0 waits only after the move, the
/// caller's load to v1 may land on top of the 0.
pub fn entries(case: &Case, walk: &Walk) -> Vec<Result<(), Unmet>> {
    let entries = walk.starts.iter().filter(|start| start.1 == Arrival::Entry);
    let strides = entries.filter_map(|start| walk.strides.get(start.0 as usize));
    let items = strides.filter(|_| case.b0.graph.vgprs.is_none()).map(|stride| {
        let drains = |side: usize, counter| {
            let graph = [case.b0, case.a0][side].graph;
            let nodes = glue(graph, stride.from[side], stride.at[side]).map(|id| &graph[id]);
            let mut leading = nodes.take_while(|node| node.kind != Kind::Builder);
            leading.any(|it| it.instruction.is_some_and(|it| it.waits().counter(counter) == Some(0)))
        };
        let mut loads = [Counter::Load, Counter::Ds, Counter::Km].into_iter();
        loads.find(|&it| drains(B0, it) && !drains(A0, it)).map_or(Ok(()), |counter| {
            let reason = format!(
                "B0 first waits for the caller's loads on {counter}, which may be to any register, and A0 does not"
            );
            Err(case.remark(stride.at, reason).doubts())
        })
    });
    items.collect()
}
