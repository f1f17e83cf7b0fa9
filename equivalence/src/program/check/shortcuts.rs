//! Where A0 waits or pads less than B0, and the rules on the instruction stream cannot see it.

use rjcheck_semantics::hazard::Site;
use rjcheck_semantics::isa::Counter;
use rjcheck_semantics::model::Fact;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Case;
use super::walk::{Action, Arrival, Position, Walk, glue};
use crate::program::flow::{Graph, Kind, NodeId};
use crate::program::report::Unmet;
use crate::side::{A0, B0};
use crate::stream::{Code, Complaint, Outline, Probe, Stretch};

/// The stretches, each from one shared step to the next, in which the sides differ.
#[derive(Default)]
struct Changes<'a> {
    /// Each with the position of the first that differs from it only in registers.
    stretches: Vec<(Stretch<'a>, usize)>,
    /// The positions of those that each A0 node is in.
    places: FxHashMap<NodeId, Vec<usize>>,
}

fn changes<'a>(case: &Case<'a>, walk: &Walk) -> Changes<'a> {
    let (mut changes, mut nodes) = (Changes::default(), [Vec::new(), Vec::new()]);
    let (graphs, mut firsts) = ([case.b0.graph, case.a0.graph], FxHashMap::default());
    for (position, stride) in (0 as Position..).zip(&walk.strides) {
        let is_region = matches!(stride.action, Action::Region(_));
        if !is_region && stride.from == stride.at && nodes.iter().all(Vec::is_empty) {
            continue;
        }
        [B0, A0].into_iter().for_each(|side| nodes[side].extend(walk.nodes(case, position, side)));
        if is_region {
            continue;
        }
        let steps =
            |side: usize| nodes[side].iter().filter_map(move |id| graphs[side].step(Site(id.0)));
        if steps(B0).map(|it| it.instruction).ne(steps(A0).map(|it| it.instruction)) {
            for &id in nodes[A0].iter().chain([&stride.at[A0]]) {
                changes.places.entry(id).or_default().push(changes.stretches.len());
            }
            let forks = |&id: &NodeId| id != stride.at[A0] && graphs[A0][id].kind == Kind::Branch;
            let forks = nodes[A0].iter().any(forks);
            let outlines = [B0, A0].map(|side| Vec::from_iter(steps(side).map(Outline::from)));
            let first = *firsts.entry((outlines, forks)).or_insert(changes.stretches.len());
            let steps = [B0, A0].map(|side| steps(side).collect());
            changes.stretches.push((Stretch { steps, forks }, first));
        }
        nodes.iter_mut().for_each(Vec::clear);
    }
    changes
}

/// For each block, a node before which nothing can be reached from it.
fn earliest(graph: &Graph) -> Vec<NodeId> {
    let mut target = NodeId(u32::MAX);
    let later = graph.blocks.iter().rev().map(|block| {
        target = graph.successors(block.last()).iter().copied().fold(target, Ord::min);
        target.min(NodeId(block.nodes.start))
    });
    let mut earliest = Vec::from_iter(later);
    earliest.reverse();
    for index in 0..earliest.len() {
        earliest[index] = earliest[graph.block_of(earliest[index])];
    }
    earliest
}

/// Finds an `excused` hazard that A0 may have on a path where B0 has none. It was excused by comparing
/// each side's worst path, and those may be different paths. So it is in doubt if paths join on the way
/// to it, and some stretch on that way does less against it on A0.
///
/// Example: B0's `s_cbranch_execz` skips an `s_wait_loadcnt 0`, which is harmless with no lane on. If
/// A0 drops the wait, it has the hazard with lanes on too, and that would pass as inherited.
pub fn unexcused(case: &Case, walk: &Walk, excused: &[Complaint]) -> Option<Complaint> {
    let graph = case.a0.graph;
    let is_join = |id| graph.predecessors(id).count() + usize::from(graph.is_root(id)) > 1;
    (!excused.is_empty() && graph.ids().any(is_join)).then_some(())?;
    let (Changes { stretches, places }, earliest) = (changes(case, walk), earliest(graph));
    let (mut probes, mut answers) = (FxHashMap::default(), FxHashMap::default());
    let is_in_doubt = |complaint: &&Complaint| {
        let Complaint { producer, consumer, fact, .. } = **complaint;
        // These two keep one producer for all paths.
        let is_merged = matches!(fact, Fact::TensorCount | Fact::CmpxPermlane);
        let start = graph.node_at(producer).filter(|_| !is_merged && producer != consumer);
        let floor = start.map_or(NodeId(0), |id| earliest[graph.block_of(id)]);
        let mut way = Vec::from_iter(graph.node_at(consumer));
        let (mut seen, mut next) = (FxHashSet::default(), 0);
        while let Some(&id) = way.get(next) {
            let earlier = graph.predecessors(id).filter(|&it| it >= floor && Some(it) != start);
            way.extend(earlier.filter(|&it| seen.insert(it)));
            next += 1;
        }
        if !way.iter().any(|&id| is_join(id)) {
            way.clear();
        }
        // B0's hazard may come from a producer before a join, and A0's from a new one after it.
        let met = way.iter().chain(&start).filter_map(|id| places.get(id)).flatten();
        let ends = [producer, consumer].map(|site| graph.step(site));
        let mut is_worse = |stretch| {
            let all = graph.ids().filter_map(|id| graph.step(Site(id.0)));
            let new = || Probe::new(case.model, complaint, graph, all);
            let probe = probes.entry((fact, producer, producer == consumer)).or_insert_with(new);
            probe.finds_worse(stretch, ends[1])
        };
        // Between the ends the registers do not matter, so many complaints and stretches share an answer.
        let outlines = ends.map(|end| end.map(Outline::from));
        let key = (fact, outlines, producer == consumer, producer == Site::MANY);
        FxHashSet::from_iter(met).into_iter().any(|&place| {
            let (stretch, first) = &stretches[place];
            match stretch.steps[A0].iter().any(|it| [producer, consumer].contains(&it.site)) {
                true => is_worse(stretch),
                false => *answers.entry((key, *first)).or_insert_with(|| is_worse(stretch)),
            }
        })
    };
    // One is enough for the verdict.
    excused.iter().filter(|_| !stretches.is_empty()).find(is_in_doubt).copied()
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
