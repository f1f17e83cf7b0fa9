//! Prefetches that name their target by distance. A stale one changes no value.

use rjcheck_semantics::isa::{Modifier, Op};
use rustc_hash::FxHashMap;

use crate::FindingKind;
use crate::program::check::Case;
use crate::program::check::walk::{Position, Walk};
use crate::program::flow::{Graph, NodeId};
use crate::program::report::Log;
use crate::side::{A0, B0};

fn target(graph: &Graph, id: NodeId) -> Option<u64> {
    let is_relative = |op| matches!(op, Op::S_PREFETCH_INST_PC_REL | Op::S_PREFETCH_DATA_PC_REL);
    let prefetch = graph[id].instruction.filter(|it| is_relative(it.op()))?;
    Some(graph[id].end().wrapping_add_signed((prefetch.modifier(Modifier::Offset) as i32).into()))
}

pub fn warn(case: &Case, walk: &Walk, log: &mut Log) {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    if b0.ids().all(|id| target(b0, id).is_none()) {
        return;
    }
    // The first instruction that is not glue, from each address on.
    let [b0_items, a0_items] = [b0, a0].map(|graph| {
        let mut anchors: FxHashMap<u64, Vec<NodeId>> = FxHashMap::default();
        for id in graph.ids() {
            anchors.entry(graph[id].address).or_default().extend(graph.skip_glue(id, |_| ()));
        }
        anchors
    });
    let corresponds = |b0_address: u64, a0_address: u64| {
        let mut starts = b0_items
            .get(&b0_address)
            .into_iter()
            .flatten()
            .filter(|&&id| walk.partner(id).is_some())
            .peekable();
        if starts.peek().is_some() {
            starts.any(|&b0_id| {
                a0_items
                    .get(&a0_address)
                    .into_iter()
                    .flatten()
                    .any(|&a0_id| walk.position([b0_id, a0_id]).is_some())
            })
        } else {
            // What is neither code that runs nor data is named in vain on B0 too.
            let is_data =
                case.b0.image.section_at(b0_address).is_some_and(|section| !section.executable);
            !is_data || case.data.relate(b0_address, a0_address, &mut Default::default())
        }
    };
    for position in 0..walk.strides.len() as Position {
        let [b0_items, a0_items] = [(B0, b0), (A0, a0)].map(|(side, graph)| {
            walk.nodes(case, position, side).filter_map(move |id| Some((id, target(graph, id)?)))
        });
        for ((b0_id, b0_address), (a0_id, a0_address)) in b0_items.zip(a0_items) {
            if !corresponds(b0_address, a0_address) {
                log.warn(
                    FindingKind::Layout,
                    case.remark(
                        [b0_id, a0_id],
                        "the prefetch no longer names the same code or data",
                    ),
                );
            }
        }
    }
}
