//! Runs the rules on the instruction stream over every path of a graph.

use std::collections::BTreeSet;

use rjcheck_semantics::hazard::{Scoreboard, Site, Violation};
use rjcheck_semantics::model::Model;

use super::graph::{Graph, NodeId};
use super::report::Side;

pub(super) fn node(site: Site) -> NodeId {
    NodeId(site.0)
}

/// Every broken rule, with node ids as sites. `inspect` sees each state that reaches a node.
pub(super) fn violations(
    graph: &Graph,
    model: &Model,
    is_kernel: bool,
    mut inspect: impl FnMut(NodeId, &Scoreboard),
) -> BTreeSet<Violation> {
    let mut boards: Vec<Option<Box<Scoreboard>>> = vec![None; graph.blocks.len()];
    let mut stale = vec![false; graph.blocks.len()];
    boards[0] =
        Some(Box::new(if is_kernel { Scoreboard::at_kernel() } else { Scoreboard::default() }));
    stale[0] = true;
    let (mut all, mut found) = (BTreeSet::new(), Vec::new());
    while stale.contains(&true) {
        for (index, block) in graph.blocks.iter().enumerate() {
            if !std::mem::take(&mut stale[index]) {
                continue;
            }
            // Only a join needs to remember what it has seen.
            let is_join = block.predecessors.len() + usize::from(index == 0) > 1;
            let board = if is_join { boards[index].clone() } else { boards[index].take() };
            let Some(mut board) = board else { continue };
            for id in block.ids() {
                inspect(id, &board);
                if let Some(instruction) = &graph[id].instruction {
                    let banks = graph[id].banks.unwrap_or_default();
                    board.step(model, Site(id.0), instruction, banks, &mut found);
                }
            }
            all.extend(found.drain(..));
            for &next in graph.successors(block.last()) {
                let next = graph.block_of(next);
                stale[next] |= match &mut boards[next] {
                    Some(stored) => stored.join(&board),
                    empty => empty.replace(board.clone()).is_none(),
                };
            }
        }
    }
    all
}

/// The instructions concerned, and what is wrong with them.
pub(super) fn describe(side: Side, model: &Model, violation: &Violation) -> (Vec<NodeId>, String) {
    let (producer, consumer) = (node(violation.producer), node(violation.consumer));
    let rule = model.statement(violation.fact);
    if producer == consumer {
        return (vec![consumer], rule.to_owned());
    }
    let register = violation.register.map_or(String::new(), |register| format!(" for {register}"));
    let (early, late) = (side.graph[consumer].mnemonic(), side.graph[producer].mnemonic());
    let offset = side.offset(producer);
    (
        vec![producer, consumer],
        format!("{early} comes too soon after the {late} at {offset:#x}{register}: {rule}"),
    )
}
