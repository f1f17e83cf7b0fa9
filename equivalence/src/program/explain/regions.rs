//! The findings for regions that did not prove.

use rjcheck_semantics::isa::{Instruction, MemoryKind, Register};
use rjcheck_semantics::model::Fact;

use super::input::pair_input;
use super::moves;
use crate::program::check::prover::Answer;
use crate::program::check::region::{Bridge, inputs, written};
use crate::program::check::span::Span;
use crate::program::check::walk::Walk;
use crate::program::check::{Analyses, Case};
use crate::program::flow::{Graph, Kind};
use crate::program::report::{Log, Remark, Tally};
use crate::program::search::{needs_rewrite, private_inputs};
use crate::side::{A0, B0};
use crate::stream::is_observed;
use crate::{FindingKind, ReasonKind, Verdict};

/// For each failed region, a register in which A0 may pass a value to or from another region. The
/// prover saw only one half of that.
fn carried(
    case: &Case,
    analyses: &mut Analyses,
    walk: &Walk,
    failed: &[&Bridge],
) -> Vec<Option<Register>> {
    let private: Vec<_> =
        failed.iter().map(|bridge| private_inputs(case, analyses, &bridge.spans)).collect();
    let is_own = |bridge: &Bridge, register: &Register| {
        bridge.spans[A0].writes.contains_key(register)
            && !bridge.spans[B0].writes.contains_key(register)
    };
    let carried = failed.iter().zip(&private).map(|(&bridge, own)| {
        let others = || walk.bridges.iter().filter(|&other| !std::ptr::eq(other, bridge));
        let taken = own.iter().find(|register| others().any(|other| is_own(other, register)));
        let wanted = private.iter().filter(|&other| !std::ptr::eq(other, own)).flatten();
        taken.or(wanted.into_iter().find(|register| is_own(bridge, register))).copied()
    });
    carried.collect()
}

/// Memory or a live register that only one side writes, and without reading it. Whatever that side
/// computes, the place may have held something else, so this needs no semantics.
fn lone_write(case: &Case, analyses: &mut Analyses, bridge: &Bridge) -> Option<String> {
    let [b0, a0] = &bridge.spans;
    let is_straight = |graph: &Graph, span: &Span| {
        span.work(graph).all(|id| {
            graph[id].kind == Kind::Work
                && graph[id].banks.is_some()
                && graph[id].instruction.is_some_and(|it| !it.indexes_registers())
        })
    };
    (is_straight(case.b0.graph, b0) && is_straight(case.a0.graph, a0)).then_some(())?;
    let sides = [(case.b0.graph, b0), (case.a0.graph, a0)];
    let effects = sides.map(|(graph, span)| {
        Vec::from_iter(span.work(graph).filter_map(|id| graph[id].instruction).filter(is_observed))
    });
    let stores = |effects: &[Instruction]| {
        effects.iter().any(|it| it.memory().is_some_and(|it| it.kind == MemoryKind::Store))
    };
    match &effects {
        [b0_accesses, a0_accesses] if a0_accesses.is_empty() && stores(b0_accesses) => {
            return Some("B0 stores here, and A0 does not".to_owned());
        }
        [b0_accesses, a0_accesses]
            if b0_accesses.is_empty() && a0.spills.is_empty() && stores(a0_accesses) =>
        {
            return Some("A0 stores here, and B0 does not".to_owned());
        }
        _ => {}
    }
    let read = &inputs(case.b0.graph, b0) | &inputs(case.a0.graph, a0);
    let live = analyses.liveness.before(b0.exit);
    let mut seen = written(analyses, &bridge.spans, &live)
        .into_iter()
        .filter(|it| it.1 && !read.contains(&it.0));
    seen.find_map(|(register, _)| match [b0, a0].map(|span| span.writes.contains_key(&register)) {
        [true, false] => Some(format!("B0 writes {register}, which is live, and A0 does not")),
        [false, true] => Some(format!("A0 overwrites {register}, which is live")),
        _ => None,
    })
}

pub fn explain(case: &Case, analyses: &mut Analyses, walk: &Walk, log: &mut Log) -> Tally {
    let failed: Vec<_> =
        walk.bridges.iter().filter(|bridge| bridge.certificate().is_none()).collect();
    let mut sites = Tally::default();
    sites.count(Verdict::Proved, walk.bridges.len() - failed.len());
    for (bridge, carried) in failed.iter().zip(carried(case, analyses, walk, &failed)) {
        let [b0_span, a0_span] = &bridge.spans;
        let literal = bridge.literal(case, analyses);
        let remark = |message: String| Remark {
            fact: b0_span
                .work(case.b0.graph)
                .find_map(|id| needs_rewrite(case, id))
                .map(Fact::name),
            pair: literal.as_ref().map(pair_input),
            ..case.listing(
                [b0_span.start, a0_span.start],
                [&b0_span.nodes, &a0_span.nodes],
                message,
            )
        };
        // To the prover an address is any value, which is fair only to one that a jump uses up.
        let a0 = case.a0.graph;
        let has = |kind| a0_span.nodes.iter().any(|&id| a0[id].kind == kind);
        // The search joins such regions if it can, which it cannot without semantics.
        let early = moves::counterpart(case, walk, bridge);
        let lone =
            lone_write(case, analyses, bridge).filter(|_| !has(Kind::Builder) && early.is_none());
        let reason = match (&*bridge.answer, carried) {
            (Answer::Undecided { is_sampled: false, .. }, None) if lone.is_some() => {
                let message = lone.unwrap_or_default();
                log.add(Remark { local: true, ..remark(message) }.refutes(FindingKind::Value));
                sites.count(Verdict::Refuted, 1);
                continue;
            }
            (Answer::Undecided { reason, .. }, _) => reason.clone(),
            (_, Some(register)) => {
                format!("A0 may carry a value between regions in {register}, which is not followed")
            }
            _ if has(Kind::Builder) && !has(Kind::Jump) => {
                "A0 builds an address within the region".to_owned()
            }
            _ if moves::has_moved_far(case, walk, bridge)
                || moves::has_parted_neighbour(case, walk, bridge) =>
            {
                "the other side may do this elsewhere, across an address or a branch".to_owned()
            }
            (Answer::Refuted(brief), _) => {
                // Asked again, the prover names the object's own registers.
                let shown = literal
                    .as_ref()
                    .map(|it| case.prover.witnesses(it, bridge.effort, case.limits));
                for finding in shown.filter(|it| !it.is_empty()).unwrap_or_else(|| brief.clone()) {
                    let local =
                        finding.kind == FindingKind::Value || finding.counterexample.is_some();
                    let (grids, counterexample) = (finding.grids, finding.counterexample);
                    log.add(
                        Remark { grids, counterexample, local, ..remark(finding.message) }
                            .refutes(finding.kind),
                    );
                }
                sites.count(Verdict::Refuted, 1);
                continue;
            }
            (Answer::Proved { .. }, _) => continue,
        };
        let kind = match *bridge.answer {
            Answer::Undecided { kind, .. } => kind,
            _ => ReasonKind::Unaccounted,
        };
        log.add(Remark { reason: kind, ..remark(reason) }.doubts());
        sites.count(Verdict::Undecided, 1);
    }
    sites
}
