//! Regions of several instructions, cut where the two sides agree again.

use super::{Searcher, anchor, stays_in_step};
use crate::program::check::NodePair;
use crate::program::check::span::Span;
use crate::program::check::steps::in_step;
use crate::program::flow::{Graph, NodeId};
use crate::side::{A0, B0};

/// The most B0 instructions that one region takes in, and the most A0 ones.
pub const LONGEST_ORIGINAL: usize = 512;
const LONGEST_TRANSLATION: usize = 1024;
/// How many of the nearest cuts are tried.
const NEAREST: usize = 6;

impl Searcher<'_, '_> {
    fn extend(&self, side: usize, span: &mut Span) -> bool {
        match side {
            B0 => span.length < LONGEST_ORIGINAL && span.extend_straight(self.case.b0.graph),
            _ => span.length < LONGEST_TRANSLATION && span.extend(self.case.a0.graph),
        }
    }

    fn graph(&self, side: usize) -> &Graph {
        [self.case.b0, self.case.a0][side].graph
    }

    /// The region from `at` that takes this many steps on each side.
    pub(super) fn through(&self, at: NodePair, steps: [usize; 2]) -> Option<[Span; 2]> {
        let mut spans = self.spans(at);
        (0..2)
            .all(|side| (0..steps[side]).all(|_| self.extend(side, &mut spans[side])))
            .then_some(spans)
    }

    /// The region from `start`, past `at`, to `end`.
    pub(super) fn between(
        &self,
        start: NodePair,
        at: NodePair,
        end: NodePair,
    ) -> Option<[Span; 2]> {
        let mut spans = self.spans(start);
        for (side, goals) in [[at[B0], end[B0]], [at[A0], end[A0]]].into_iter().enumerate() {
            for goal in goals {
                let goal = anchor(self.graph(side), goal)?;
                while anchor(self.graph(side), spans[side].exit)? != goal {
                    self.extend(side, &mut spans[side]).then_some(())?;
                }
            }
        }
        Some(spans)
    }

    /// Where each step of one side from `at` leads, with the instructions crossed so far.
    fn exits(&self, at: NodePair, side: usize) -> Vec<(NodeId, usize)> {
        let (mut span, mut exits) = (self.spans(at)[side].clone(), Vec::new());
        while let Some(exit) = anchor(self.graph(side), span.exit) {
            exits.push((exit, span.length));
            if !self.extend(side, &mut span) {
                break;
            }
        }
        exits
    }

    /// The shortest regions after which the sides stay in step, and then the rest of the block.
    pub(super) fn cuts(&self, at: NodePair) -> Vec<[Span; 2]> {
        let (b0, a0) = (self.case.b0.graph, self.case.a0.graph);
        let (b0_exits, a0_exits) = (self.exits(at, B0), self.exits(at, A0));
        let agree = |i: usize, j: usize| {
            (i, j) != (0, 0) && in_step(&b0[b0_exits[i].0], &a0[a0_exits[j].0])
        };
        let mut cuts = Vec::new();
        for (i, j) in (0..b0_exits.len()).flat_map(|i| (0..a0_exits.len()).map(move |j| (i, j))) {
            let starts_run = agree(i, j) && (i == 0 || j == 0 || !agree(i - 1, j - 1));
            if starts_run && stays_in_step(self.case, [b0_exits[i].0, a0_exits[j].0]) {
                cuts.push((b0_exits[i].1 + a0_exits[j].1, i, j));
            }
        }
        cuts.sort_unstable();
        cuts.truncate(NEAREST);
        let last = b0_exits.len().saturating_sub(1);
        let mut ends = (0..a0_exits.len()).filter(|&j| !b0_exits.is_empty() && agree(last, j));
        cuts.extend(ends.next().map(|j| (0, last, j)));
        cuts.into_iter().filter_map(|(_, i, j)| self.through(at, [i, j])).collect()
    }

    /// `local` with 1, 2, 4 and so on of the copies after it, which may hide what differs.
    pub(super) fn onwards(&self, local: &[Span; 2]) -> Vec<[Span; 2]> {
        let (b0, a0) = (self.case.b0.graph, self.case.a0.graph);
        let (mut spans, mut longer) = (local.clone(), Vec::new());
        for count in 1usize.. {
            let next = anchor(b0, spans[B0].exit).zip(anchor(a0, spans[A0].exit));
            let is_copy = next.is_some_and(|(b0_id, a0_id)| in_step(&b0[b0_id], &a0[a0_id]));
            if !is_copy || !self.extend(B0, &mut spans[B0]) || !self.extend(A0, &mut spans[A0]) {
                break;
            }
            longer.extend(count.is_power_of_two().then(|| spans.clone()));
        }
        longer
    }
}
