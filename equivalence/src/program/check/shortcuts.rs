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
struct Changes<'a> {
    /// Each with the position of the first that differs from it only in registers.
    stretches: Vec<(Stretch<'a>, usize)>,
    /// The positions of those that each A0 node is in.
    places: Vec<Vec<usize>>,
}

fn changes<'a>(case: &Case<'a>, walk: &Walk) -> Changes<'a> {
    let places = vec![Vec::new(); case.a0.graph.nodes.len()];
    let (mut changes, mut nodes) =
        (Changes { stretches: Vec::new(), places }, [Vec::new(), Vec::new()]);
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
                changes.places[id.0 as usize].push(changes.stretches.len());
            }
            let own = || steps(A0).map(|it| NodeId(it.site.0)).filter(|&id| id != stride.at[A0]);
            let fork = own().position(|id| graphs[A0][id].kind == Kind::Branch);
            let skippable = fork.map_or(0..0, |start| start..own().count());
            let outlines = [B0, A0].map(|side| Vec::from_iter(steps(side).map(Outline::from)));
            let first =
                *firsts.entry((outlines, skippable.clone())).or_insert(changes.stretches.len());
            let steps = [B0, A0].map(|side| steps(side).collect());
            changes.stretches.push((Stretch { steps, skippable }, first));
        }
        nodes.iter_mut().for_each(Vec::clear);
    }
    changes
}

fn has_paths(graph: &Graph) -> bool {
    let ways_in = |id| graph.predecessors(id).count() + usize::from(graph.is_root(id));
    graph.ids().any(|id| graph.successors(id).len() > 1 || ways_in(id) > 1)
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

/// The nodes that `next` leads to from `nodes`, with those. `seen` is all false before and after.
fn closure<I: Iterator<Item = NodeId>>(
    seen: &mut [bool],
    mut nodes: Vec<NodeId>,
    next: impl Fn(NodeId) -> I,
) -> Vec<NodeId> {
    let mut done = 0;
    while let Some(&id) = nodes.get(done) {
        nodes.extend(next(id).filter(|it| !std::mem::replace(&mut seen[it.0 as usize], true)));
        done += 1;
    }
    nodes.iter().for_each(|id| seen[id.0 as usize] = false);
    nodes
}

/// The nodes on the paths from a complaint's producer to its consumer. The producer is among them, since
/// B0's hazard may come from one before a join, and A0's from a new one after it.
fn way(
    graph: &Graph,
    earliest: &[NodeId],
    seen: &mut [bool],
    complaint: &Complaint,
) -> Vec<NodeId> {
    let Complaint { producer, consumer, fact, .. } = *complaint;
    // These two keep one producer for all paths.
    let is_merged = matches!(fact, Fact::TensorCount | Fact::CmpxPermlane);
    let start = graph.node_at(producer).filter(|_| !is_merged && producer != consumer);
    let floor = start.map_or(NodeId(0), |id| earliest[graph.block_of(id)]);
    let earlier = |id| graph.predecessors(id).filter(move |&it| it >= floor && Some(it) != start);
    let mut way = closure(seen, Vec::from_iter(graph.node_at(consumer)), earlier);
    way.extend(start);
    way
}

/// The nodes up to each first instruction that finds the entry prologue missing.
fn prologues(graph: &Graph, seen: &mut [bool], excused: &[Complaint]) -> Vec<NodeId> {
    let firsts = excused.iter().filter(|it| it.fact == Fact::EntryPrologue);
    let firsts = &FxHashSet::from_iter(firsts.map(|it| NodeId(it.consumer.0)));
    let later = |id| graph.successors(id).iter().copied().filter(move |_| !firsts.contains(&id));
    closure(seen, graph.ids().filter(|&id| graph.is_root(id)).collect(), later)
}

/// Finds an `excused` hazard that A0 may have on a path where B0 has none. It was excused by comparing
/// each side's worst path, and those may be different paths. So in code that branches it is in doubt
/// if some stretch on the way to it does less against it on A0.
///
/// Example: B0's `s_cbranch_execz` skips an `s_wait_loadcnt 0`, which is harmless with no lane on. If
/// A0 drops the wait, it has the hazard with lanes on too, and that would pass as inherited.
pub fn unexcused(
    case: &Case,
    walk: &Walk,
    excused: &[Complaint],
    originals: impl Fn(Site) -> Vec<Site>,
) -> Option<Complaint> {
    let graph = case.a0.graph;
    (!excused.is_empty() && [case.b0.graph, graph].into_iter().any(has_paths)).then_some(())?;
    let (Changes { stretches, places }, earliest) = (changes(case, walk), earliest(graph));
    let (mut probes, mut answers) = (FxHashMap::default(), FxHashMap::default());
    let mut seen = vec![false; graph.nodes.len()];
    let is_in_doubt = |complaint: &&Complaint| {
        let Complaint { producer, consumer, fact, .. } = **complaint;
        let way = match fact {
            Fact::EntryPrologue => prologues(graph, &mut seen, excused),
            _ => way(graph, &earliest, &mut seen, complaint),
        };
        let ends = [producer, consumer].map(|site| graph.step(site));
        let mut ask = |question: &dyn Fn(&Probe) -> bool| {
            let all = graph.ids().filter_map(|id| graph.step(Site(id.0)));
            let new = || Probe::new(case.model, complaint, graph, all);
            question(probes.entry((fact, producer, producer == consumer)).or_insert_with(new))
        };
        // Each complaint's ends share a register, and which one does not matter. So many
        // complaints and stretches share an answer.
        let outlines = ends.map(|end| end.map(Outline::from));
        let key = (fact, outlines, producer == consumer, producer == Site::MANY);
        let known = answers
            .entry(key)
            .or_insert_with(|| (!ask(&|probe| probe.is_stricter)).then(FxHashMap::default));
        let Some(known) = known else { return true };
        let originals = ends[1].map_or(Vec::new(), |_| originals(consumer));
        let mut is_worse = |stretch| ask(&|probe| probe.finds_worse(stretch, ends[1], &originals));
        let mut met = Vec::from_iter(way.iter().flat_map(|id| &places[id.0 as usize]));
        met.dedup();
        met.into_iter().any(|&place| {
            let (stretch, first) = &stretches[place];
            let position = |site| stretch.steps[A0].iter().position(|it| it.site == site);
            let kind = (*first, [producer, consumer].map(position));
            *known.entry(kind).or_insert_with(|| is_worse(stretch))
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
