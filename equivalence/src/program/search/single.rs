//! The usual difference: one B0 instruction and its replacement, or a few instructions added.

use rjcheck_semantics::isa::{AccessKind, Addressing, Instruction};

use super::{Searcher, anchor, is_open, needs_rewrite};
use crate::program::check::NodePair;
use crate::program::check::prover::Effort;
use crate::program::check::region::{Bridge, Context, written};
use crate::program::check::span::Span;
use crate::program::check::steps::in_step;
use crate::program::flow::{Graph, Kind, LaneSet, Live};
use crate::side::B0;
use crate::stream::is_observed;

/// The most instructions that replace one. The longest known replacement has under 200.
const LONGEST_REPLACEMENT: usize = 384;
/// How many likely regions are tried in each of the two passes.
const ATTEMPTS: usize = 6;

/// How many effects outside the wave's registers the nodes of a span have, from `first` on.
fn effects(graph: &Graph, span: &Span, first: usize) -> u32 {
    let count =
        |instruction: Instruction| match instruction.memory().map(|memory| memory.addressing) {
            Some(Addressing::Two(_)) => 2,
            _ => is_observed(&instruction).into(),
        };
    let nodes = span.nodes[first..]
        .iter()
        .filter(|&id| graph[*id].kind == Kind::Work && !span.spills.contains(id));
    nodes.filter_map(|&id| graph[id].instruction).map(count).sum()
}

/// Half of a split load proves too if the results are dead, but then the other half is left over.
fn writes_as_much(b0: &Span, a0: &Span) -> bool {
    b0.writes.keys().all(|register| a0.writes.contains_key(register))
}

impl Searcher<'_, '_> {
    /// Looks for the replacement of no or one B0 instruction, with at least `shortest` A0 ones. On
    /// failure, gives the first region that ends where the next instructions agree.
    pub(super) fn single(
        &mut self,
        at: NodePair,
        shortest: usize,
        context: Context,
    ) -> Result<Bridge, Option<Box<[Span; 2]>>> {
        let first = match self.scan(at, shortest, context, true) {
            Ok(proved) => return Ok(proved),
            Err(first) => first,
        };
        self.scan(at, shortest, context, false).map_err(|_| first)
    }

    /// With `is_anchored`, a region must end where the next instructions agree, or where another site starts.
    fn scan(
        &mut self,
        at: NodePair,
        shortest: usize,
        context: Context,
        is_anchored: bool,
    ) -> Result<Bridge, Option<Box<[Span; 2]>>> {
        let (b0, a0) = (self.case.b0.graph, self.case.a0.graph);
        let [none, mut a0_span] = self.spans(at);
        let mut one = none.clone();
        let one = one.extend_straight(b0).then_some(one);
        // What comes before an instruction that needs a rewrite is part of its replacement.
        let may_insert = is_anchored && needs_rewrite(self.case, at[B0]).is_none();
        let mut b0_spans = Vec::new();
        for b0_span in one.into_iter().chain(may_insert.then_some(none)) {
            let (live, effects) =
                (self.analyses.liveness.before(b0_span.exit), effects(b0, &b0_span, 0));
            b0_spans.extend(anchor(b0, b0_span.exit).map(|next| (b0_span, next, live, effects)));
        }
        let most_effects = b0_spans.iter().map(|b0_span| b0_span.3).max().unwrap_or(0);
        let (mut first, mut open, mut attempts, mut a0_effects) = (None, Vec::new(), 0, 0);
        'scan: loop {
            let follower = anchor(a0, a0_span.exit);
            for (b0_span, next, live, b0_effects) in &b0_spans {
                let agrees = follower.is_some_and(|follower| in_step(&b0[*next], &a0[follower]));
                let is_adjacent = b0_span.length == 1 && needs_rewrite(self.case, *next).is_some();
                let is_due = b0_span.length + a0_span.length > 0
                    && a0_span.length >= shortest
                    && *b0_effects == a0_effects
                    && if agrees {
                        is_anchored
                    } else {
                        // If B0's instruction comes next on A0, this is not its replacement.
                        is_adjacent == is_anchored
                            && !follower.is_some_and(|it| in_step(&b0[at[B0]], &a0[it]))
                            && (*b0_effects == 0 || writes_as_much(b0_span, &a0_span))
                            && (shortest > 0 || self.ends_well(&a0_span, live))
                    };
                if !is_due {
                    continue;
                }
                let spans = [b0_span.clone(), a0_span.clone()];
                if self.is_plausible(&spans, live) {
                    let bridge = self.bridge(spans, context, Effort::Full, false);
                    attempts += 1;
                    match bridge.certificate() {
                        Some(_) if open.is_empty() => return Ok(bridge),
                        Some(_) => {
                            open.push(bridge);
                            break 'scan;
                        }
                        None => {
                            first.get_or_insert_with(|| Box::new(bridge.spans.clone()));
                            let is_left = is_open(&bridge) && self.is_worth_solving(&bridge);
                            open.extend(is_left.then_some(bridge));
                        }
                    }
                }
            }
            let nodes = a0_span.nodes.len();
            if attempts >= ATTEMPTS || a0_span.length >= LONGEST_REPLACEMENT || !a0_span.extend(a0)
            {
                break;
            }
            a0_effects += effects(a0, &a0_span, nodes);
            if a0_effects > most_effects {
                break;
            }
        }
        // Samples have had every candidate, and z3 gets those that are left. The first is the likeliest.
        let mut solved = open.into_iter().enumerate().map(|(rank, bridge)| {
            let effort = if rank == 0 && is_anchored { Effort::Full } else { Effort::Brief };
            self.bridge(bridge.spans.clone(), context, effort, true)
        });
        solved.find(|bridge| bridge.certificate().is_some()).ok_or(first)
    }

    /// Whether the last instruction of a span could be the last that matters in a replacement.
    fn ends_well(&mut self, span: &Span, live: &Live) -> bool {
        let Some(last) = span.nodes.last().map(|&id| &self.case.a0.graph[id]) else { return true };
        let writes = last.accesses().filter(|access| access.kind != AccessKind::Read);
        let mut written = writes.flat_map(|access| access.registers());
        last.kind != Kind::Work
            || last.instruction.is_some_and(|it| !it.is_pure())
            || written
                .any(|it| live.observes(it, LaneSet::ACTIVE, &mut self.analyses.liveness.masks))
    }

    /// Whether A0 writes each live register that B0 writes, and may restore any other.
    fn is_plausible(&mut self, spans @ [b0, a0]: &[Span; 2], live: &Live) -> bool {
        let mut seen = written(self.analyses, spans, live).into_iter().filter(|written| written.1);
        seen.all(|(register, _)| match (b0.writes.get(&register), a0.writes.get(&register)) {
            (None, Some(write)) => write.is_repeated || live.ignores_low_half(register),
            (_, write) => write.is_some(),
        })
    }
}
