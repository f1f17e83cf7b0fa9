//! Why the walk lost the two sides. It is a fault of layout only where a path shows that A0 went to
//! the wrong place; otherwise the search may just have missed the alignment.

use rustc_hash::FxHashMap;

use crate::program::check::prover::Answer;
use crate::program::check::span::Span;
use crate::program::check::steps::in_step;
use crate::program::check::walk::{Action, Arrival, Position, Stride, Walk, glue};
use crate::program::check::{Case, NodePair};
use crate::program::flow::{Graph, Kind, NodeId};
use crate::program::launch::Envelope;
use crate::program::report::{Log, Tally};
use crate::program::search::stays_in_step;
use crate::side::{A0, B0};
use crate::stream::is_observed;
use crate::{FindingKind, Verdict};

/// How far ahead an effect is looked for.
const LOOKAHEAD: usize = 256;

/// Whether the code from `id` certainly has an effect before it can end or branch.
fn has_effect(graph: &Graph, id: NodeId) -> bool {
    let mut span = Span::empty(id, None);
    while span.length < LOOKAHEAD && span.extend_straight(graph) {}
    span.work(graph).any(|id| graph[id].instruction.is_some_and(|it| is_observed(&it)))
}

/// Where straight code from `id` ends.
fn end_of(graph: &Graph, id: NodeId) -> Option<Kind> {
    let mut span = Span::empty(id, None);
    while span.length < LOOKAHEAD && span.extend_straight(graph) {}
    graph.skip_glue(span.exit, |_| ()).map(|id| graph[id].kind)
}

/// Whether the callee of `call` has a return to it.
fn returns(graph: &Graph, call: NodeId) -> bool {
    let frame = graph[graph.next(call)].frame;
    graph.nodes.iter().any(|node| node.frame == frame && node.kind == Kind::Return)
}

struct Witness<'a> {
    case: &'a Case<'a>,
    walk: &'a Walk,
    envelopes: [&'a Envelope; 2],
    /// For the A0 addresses that the walk aligned, the B0 node that they translate.
    aligned: FxHashMap<u64, NodeId>,
}

impl Witness<'_> {
    /// What shows that A0 has come to `stride` wrongly.
    fn evidence(&self, stride: &Stride, arrival: Option<Arrival>) -> Option<String> {
        let (case, [b0_id, a0_id]) = (self.case, stride.at);
        let (b0, a0) = (case.b0.graph, case.a0.graph);
        let has_jumped = matches!(arrival, Some(Arrival::From(_)))
            || arrival.is_some() && b0.vgprs.is_none()
            || glue(a0, stride.from[A0], a0_id).any(|id| a0[id].kind == Kind::Jump);
        let bridge = self.walk.bridge(stride);
        if let Some(evidence) = self.other_symbol(stride.at) {
            return Some(evidence);
        } else if let Some(&other) = self
            .aligned
            .get(&a0[a0_id].address)
            .filter(|&&it| has_jumped && b0[it].address != b0[b0_id].address)
        {
            return Some(format!(
                "A0 has branched here, to its translation of {:#x}",
                case.b0.offset(other)
            ));
        } else if let Some(Arrival::From(branch)) = arrival
            && self.is_reversed(branch)
        {
            return Some("A0 has taken the other arm of a branch".to_owned());
        }
        let ends = |graph, id| end_of(graph, id) == Some(Kind::End) && !has_effect(graph, id);
        let message = match bridge.map(|bridge| (&*bridge.answer, &bridge.spans)) {
            Some((Answer::Refuted(_), [b0_span, a0_span])) => {
                let jumps = a0_span.nodes.iter().any(|&id| a0[id].kind == Kind::Jump);
                let adds = b0_span.length == 0
                    && a0_span
                        .work(a0)
                        .any(|id| a0[id].instruction.is_some_and(|it| is_observed(&it)));
                (has_jumped && a0_span.length == 0 || (has_jumped || jumps) && adds)
                    .then_some("A0 has branched here, and does not go on with what B0 runs next")?
            }
            Some(_) => return None,
            None if b0.skip_glue(b0_id, |_| ()).is_none() && has_effect(a0, a0_id)
                || a0.skip_glue(a0_id, |_| ()).is_none() && end_of(b0, b0_id).is_some() =>
            {
                "only one side loops here for ever"
            }
            None if b0[b0_id].instruction.is_none() => return None,
            None if matches!(end_of(a0, a0_id), Some(Kind::RunsOff | Kind::Undecoded))
                && !matches!(end_of(b0, b0_id), Some(Kind::RunsOff | Kind::Undecoded)) =>
            {
                "A0 runs out of its code, where B0 does not"
            }
            None if [b0[b0_id].kind, a0[a0_id].kind] == [Kind::Call; 2]
                && returns(b0, b0_id)
                && !returns(a0, a0_id) =>
            {
                "A0 leaves the return address where the callee does not look for it"
            }
            None if ends(a0, a0_id) && has_effect(b0, b0_id) => "A0 ends here, and B0 goes on",
            None if ends(b0, b0_id) && has_effect(a0, a0_id) => "B0 ends here, and A0 goes on",
            None => return None,
        };
        Some(message.to_owned())
    }

    /// A function that is entered somewhere other than at its own symbol, or at a copy's.
    fn other_symbol(&self, [b0_id, a0_id]: NodePair) -> Option<String> {
        let (b0_entry, a0_entry) =
            (self.case.b0.graph.frame(b0_id).entry, self.case.a0.graph.frame(a0_id).entry);
        let [b0_symbols, a0_symbols] = self.envelopes.map(|envelope| &envelope.symbols);
        let name = &b0_symbols.iter().find(|symbol| symbol.address == b0_entry)?.name;
        let namesake = a0_symbols
            .iter()
            .find(|symbol| symbol.name == *name)
            .filter(|symbol| symbol.address != a0_entry)?;
        let holder = a0_symbols.iter().rfind(|symbol| {
            symbol.address <= a0_entry
                && (symbol.size == 0 || a0_entry < symbol.address + symbol.size)
        })?;
        let is_original = b0_symbols.iter().any(|symbol| symbol.name == holder.name)
            && self.case.b0.graph.vgprs.is_none_or(|_| self.case.b0.graph[b0_id].frame.0 != 0);
        is_original.then(|| {
            format!(
                "A0 enters {} at +{:#x}, where B0 enters {}",
                holder.name,
                a0_entry - holder.address,
                namesake.name
            )
        })
    }

    /// Whether the arms of a branch agree only crosswise.
    fn is_reversed(&self, branch: Position) -> bool {
        let (case, [b0, a0]) = (self.case, self.walk.stride(branch).at);
        let arms = self.walk.starts.iter().filter(|start| start.1 == Arrival::From(branch));
        let arms: Vec<_> = arms
            .filter_map(|start| self.walk.strides.get(start.0 as usize))
            .map(|it| it.from)
            .collect();
        let is_branch = case.b0.graph[b0].kind == Kind::Branch
            && in_step(&case.b0.graph[b0], &case.a0.graph[a0]);
        matches!(arms[..], [x, y] if is_branch && x[A0] != y[A0]
            && (stays_in_step(case, [x[B0], y[A0]]) || stays_in_step(case, [y[B0], x[A0]]))
            && !stays_in_step(case, x) && !stays_in_step(case, y))
    }
}

fn reason(case: &Case, [b0, a0]: NodePair) -> Option<&'static str> {
    let (b0_kind, a0_kind) = (case.b0.graph[b0].kind, case.a0.graph[a0].kind);
    Some(match (b0_kind, a0_kind) {
        // These are reported for each side apart.
        (Kind::Undecoded, _) | (_, Kind::Undecoded) => return None,
        (Kind::RunsOff, _) => "B0 runs off the end of its code",
        (Kind::Lost, _) | (_, Kind::Lost) => "the targets of this transfer could not be found",
        _ => "the two sides could not be aligned from here on",
    })
}

pub fn explain(
    case: &Case,
    walk: &Walk,
    envelopes: [&Envelope; 2],
    sites: &mut Tally,
    log: &mut Log,
) {
    let has_failed = |stride: &Stride| {
        stride.action == Action::Stuck
            || walk.bridge(stride).is_some_and(|it| it.certificate().is_none())
    };
    if !walk.strides.iter().any(has_failed) {
        return;
    }
    let good =
        walk.strides.iter().filter(|it| !has_failed(it) && !matches!(it.action, Action::Merge(_)));
    let aligned = good.map(|it| (case.a0.graph[it.at[A0]].address, it.at[B0])).collect();
    let witness = Witness { case, walk, envelopes, aligned };
    let arrivals: FxHashMap<_, _> = walk.starts.iter().copied().collect();
    for (position, stride) in (0..).zip(&walk.strides).filter(|(_, stride)| has_failed(stride)) {
        if walk.bridge(stride).is_some_and(|it| super::moves::has_moved_far(case, walk, it)) {
            continue;
        }
        // A0 has not moved over the regions before in which it has nothing.
        let is_idle = |it: &Stride| {
            walk.bridge(it).is_some_and(|it| it.spans[A0].length == 0 && it.certificate().is_some())
        };
        let mut first = position;
        while !arrivals.contains_key(&first) && is_idle(walk.stride(first - 1)) {
            first -= 1;
        }
        let stride = &Stride { from: walk.stride(first).from, ..*stride };
        let evidence = witness.evidence(stride, arrivals.get(&first).copied());
        if stride.action == Action::Stuck {
            sites.count(if evidence.is_some() { Verdict::Refuted } else { Verdict::Undecided }, 1);
        }
        match (evidence, reason(case, stride.at)) {
            (Some(message), _) => {
                log.add(case.remark(stride.at, message).refutes(FindingKind::Layout))
            }
            (None, Some(reason)) if stride.action == Action::Stuck => {
                log.add(case.remark(stride.at, reason).doubts())
            }
            _ => {}
        }
    }
}
