//! The rules on the instruction stream, with the walk to say what each A0 instruction stands for.

use std::collections::BTreeMap;

use rjcheck_semantics::hazard::Site;
use rjcheck_semantics::isa::MemoryKind;
use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashSet;

use super::steps::has_same_words;
use super::walk::{Action, Stride, Walk, glue};
use super::{Accounted, Case, account, shortcuts};
use crate::FindingKind;
use crate::program::flow::{Node, NodeId};
use crate::program::report::{Log, Remark};
use crate::side::{A0, B0};
use crate::stream::{self, Complaint, Judgement, Severity};

/// How many places are shown for one rule that B0 breaks too. `scan --notes` lists them all.
const MOST_WARNINGS: usize = 8;
/// How far ahead an instruction is looked for that the search may have confused with another.
const TWIN_REACH: usize = 32;

/// The B0 instructions that an A0 one copies, or else those in whose place it stands.
fn originals(case: &Case, walk: &Walk, id: NodeId) -> Vec<NodeId> {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    let Some(stride) = walk.origin(id) else { return Vec::new() };
    let region = walk.bridge(stride).map(|bridge| &bridge.spans[B0]);
    if region.is_none() && stride.at[A0] == id {
        return vec![stride.at[B0]];
    }
    let b0_nodes = glue(b0, stride.from[B0], stride.at[B0])
        .chain(region.iter().flat_map(|it| it.nodes.iter().copied()));
    if a0[id].kind.is_glue() {
        let op = |node: &Node| node.instruction.map(|it| it.op());
        return b0_nodes.filter(|&b0_id| op(&b0[b0_id]) == op(&a0[id])).collect();
    }
    let (copied, others): (Vec<_>, Vec<_>) = b0_nodes
        .filter(|&b0_id| !b0[b0_id].kind.is_glue())
        .partition(|&b0_id| has_same_words(&b0[b0_id], &a0[id]));
    if copied.is_empty() { others } else { copied }
}

/// Whether A0 soon runs `id` again, with one of the two in a region. Either may then be B0's.
///
/// Example: A0 splits a `global_load_b64` before a wait, and B0 loads the high word again after it. If the
/// second half is taken for that later load, it seems to have been moved above the wait.
fn has_twin(case: &Case, walk: &Walk, id: NodeId) -> bool {
    let graph = case.a0.graph;
    let is_in_region = |id| walk.origin(id).is_some_and(|it| walk.bridge(it).is_some());
    let next = |&id: &NodeId| match graph.successors(id) {
        &[next] => Some(next),
        _ => None,
    };
    let later = std::iter::successors(next(&id), next).take(TWIN_REACH);
    later.take_while(|&other| other != id).any(|other| {
        has_same_words(&graph[id], &graph[other]) && (is_in_region(id) || is_in_region(other))
    })
}

/// Whether an inherited hazard lies in a region of several instructions. Its proof takes a value that was
/// read too soon for the one that is read later, and A0 may use either in place of the other.
///
/// Example: B0 copies a register before the wait for its load, and again after it. A0 drops the second copy.
fn is_race(case: &Case, walk: &Walk, complaint: &Complaint) -> bool {
    let region = |site| walk.bridge(walk.origin(case.a0.graph.node_at(site)?)?);
    let mut regions = [complaint.producer, complaint.consumer].into_iter().filter_map(region);
    regions.any(|bridge| bridge.spans[B0].length > 1)
}

/// A remark about A0 nodes, shown beside the B0 nodes that they came from.
pub fn about(
    case: &Case,
    walk: &Walk,
    nodes: &[NodeId],
    fact: Option<Fact>,
    message: String,
) -> Remark {
    let near =
        |&id: &NodeId| originals(case, walk, id).first().copied().or(Some(walk.origin(id)?.at[B0]));
    let b0_nodes: Vec<_> = nodes.iter().filter_map(near).collect();
    let remark = match (b0_nodes.last(), nodes.last()) {
        (Some(&b0_id), Some(&a0_id)) => case.listing([b0_id, a0_id], [&b0_nodes, nodes], message),
        (_, last) => {
            Remark { a0: last.map(|&at| case.a0.excerpt(at, nodes)), ..Remark::new(message) }
        }
    };
    Remark { fact: fact.map(Fact::name), ..remark }
}

pub fn check(case: &Case, walk: &Walk, log: &mut Log) -> Option<Accounted> {
    let originals = |site: Site| {
        originals(case, walk, NodeId(site.0)).into_iter().map(|id| Site(id.0)).collect()
    };
    let is_copy = |Site(id)| {
        let stride = case.a0.graph.node_at(Site(id)).and_then(|id| walk.origin(id));
        stride.is_some_and(|it| it.action == Action::Copy && it.at[A0].0 == id)
    };
    let mut judgement =
        stream::judge(case.model, case.b0.graph, case.a0.graph, originals, &is_copy);
    judgement.complaints.extend(shortcuts::unexcused(case, walk, &judgement.excused, originals));
    judgement.complaints.extend(judgement.races.iter().filter(|it| is_race(case, walk, it)));
    let is_region = |stride: &Stride| matches!(stride.action, Action::Region(_));
    if !judgement.races.is_empty() && walk.strides.iter().any(is_region) {
        judgement.assumptions.insert(Fact::InheritedHarmless);
    }
    let entered = account(log, shortcuts::entries(case, walk));
    report(case, walk, judgement, log).and(entered)
}

/// Accounts for each complaint, once for each rule and place.
pub fn report(
    case: &Case,
    walk: &Walk,
    mut judgement: Judgement,
    log: &mut Log,
) -> Option<Accounted> {
    log.assumptions |= judgement.assumptions;
    judgement
        .complaints
        .sort_by_key(|it| (it.consumer, it.fact, std::cmp::Reverse(it.severity), it.producer));
    let (mut items, mut reported, mut is_whole) = (Vec::new(), FxHashSet::default(), true);
    let mut warnings = BTreeMap::new();
    for mut complaint in judgement.complaints {
        let mut nodes: Vec<_> = [complaint.producer, complaint.consumer]
            .iter()
            .filter_map(|&it| case.a0.graph.node_at(it))
            .collect();
        nodes.dedup();
        // Where the sides were not aligned, nobody can say whether B0 does the same.
        if !complaint.fact.always_binds() && nodes.iter().any(|&id| walk.origin(id).is_none()) {
            is_whole = false;
            continue;
        }
        let is_ambiguous = |&id: &NodeId| {
            let memory = case.a0.graph[id].instruction.and_then(|it| it.memory());
            memory.is_some_and(|it| it.kind == MemoryKind::Load) && has_twin(case, walk, id)
        };
        if (complaint.fact, complaint.severity) == (Fact::WaitStrength, Severity::Fault)
            && nodes.iter().any(is_ambiguous)
        {
            complaint.severity = Severity::Doubt;
        }
        // One wait that is lost shows at every later event, and one report of it is enough.
        let place = if complaint.fact == Fact::WaitStrength {
            complaint.producer
        } else {
            complaint.consumer
        };
        if !reported.insert((complaint.fact, complaint.severity == Severity::Fault, place)) {
            continue;
        }
        if complaint.severity == Severity::Inherited {
            let count = warnings.entry(complaint.fact).or_insert(0);
            *count += 1;
            if *count > MOST_WARNINGS {
                continue;
            }
        }
        let message = case.a0.describe(&complaint, case.model);
        let remark = about(case, walk, &nodes, Some(complaint.fact), message);
        match complaint.severity {
            Severity::Inherited => log.warn(FindingKind::Hazard, remark),
            Severity::Doubt => items.push(Err(remark.doubts())),
            Severity::Fault => items.push(Err(remark.refutes(FindingKind::Hazard))),
        }
    }
    for (fact, count) in warnings.into_iter().filter(|entry| entry.1 > MOST_WARNINGS) {
        let message = format!(
            "{} more places break this rule, as on B0: {}",
            count - MOST_WARNINGS,
            case.model.statement(fact)
        );
        log.warn(FindingKind::Hazard, Remark { fact: Some(fact.name()), ..Remark::new(message) });
    }
    account(log, items).filter(|_| is_whole)
}
