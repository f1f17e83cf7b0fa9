//! Regions of several instructions, cut where the two sides agree again.

use super::{Searcher, anchor, stays_in_step};
use crate::program::check::Pair;
use crate::program::check::span::Span;
use crate::program::check::steps::in_step;
use crate::program::flow::{Graph, NodeId};

/// The most B0 instructions that one region takes in, and the most A0 ones.
pub const LONGEST_ORIGINAL: usize = 512;
const LONGEST_TRANSLATION: usize = 1024;
/// How many of the nearest cuts are tried.
const NEAREST: usize = 6;

impl Searcher<'_, '_> {
    fn extend(&self, side: usize, span: &mut Span) -> bool {
        match side {
            0 => span.length < LONGEST_ORIGINAL && span.extend_straight(self.case.b0.graph),
            _ => span.length < LONGEST_TRANSLATION && span.extend(self.case.a0.graph),
        }
    }

    fn graph(&self, side: usize) -> &Graph {
        [self.case.b0, self.case.a0][side].graph
    }

    /// The region from `at` that takes this many steps on each side.
    pub(super) fn through(&self, at: Pair, steps: [usize; 2]) -> Option<[Span; 2]> {
        let mut spans = self.spans(at);
        (0..2)
            .all(|side| (0..steps[side]).all(|_| self.extend(side, &mut spans[side])))
            .then_some(spans)
    }

    /// The region from `start`, past `at`, to `end`.
    pub(super) fn between(&self, start: Pair, at: Pair, end: Pair) -> Option<[Span; 2]> {
        let mut spans = self.spans(start);
        for (side, goals) in [[at.0, end.0], [at.1, end.1]].into_iter().enumerate() {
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
    fn exits(&self, at: Pair, side: usize) -> Vec<(NodeId, usize)> {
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
    pub(super) fn cuts(&self, at: Pair) -> Vec<[Span; 2]> {
        let (b0, a0) = (self.case.b0.graph, self.case.a0.graph);
        let (olds, news) = (self.exits(at, 0), self.exits(at, 1));
        let agree =
            |i: usize, j: usize| (i, j) != (0, 0) && in_step(&b0[olds[i].0], &a0[news[j].0]);
        let mut cuts = Vec::new();
        for (i, j) in (0..olds.len()).flat_map(|i| (0..news.len()).map(move |j| (i, j))) {
            let starts_run = agree(i, j) && (i == 0 || j == 0 || !agree(i - 1, j - 1));
            if starts_run && stays_in_step(self.case, (olds[i].0, news[j].0)) {
                cuts.push((olds[i].1 + news[j].1, i, j));
            }
        }
        cuts.sort_unstable();
        cuts.truncate(NEAREST);
        let last = olds.len().saturating_sub(1);
        let mut ends = (0..news.len()).filter(|&j| !olds.is_empty() && agree(last, j));
        cuts.extend(ends.next().map(|j| (0, last, j)));
        cuts.into_iter().filter_map(|(_, i, j)| self.through(at, [i, j])).collect()
    }

    /// `local` with 1, 2, 4 and so on of the copies after it, which may hide what differs.
    pub(super) fn onwards(&self, local: &[Span; 2]) -> Vec<[Span; 2]> {
        let (b0, a0) = (self.case.b0.graph, self.case.a0.graph);
        let (mut spans, mut longer) = (local.clone(), Vec::new());
        for count in 1usize.. {
            let next = anchor(b0, spans[0].exit).zip(anchor(a0, spans[1].exit));
            let is_copy = next.is_some_and(|(b, a)| in_step(&b0[b], &a0[a]));
            if !is_copy || !self.extend(0, &mut spans[0]) || !self.extend(1, &mut spans[1]) {
                break;
            }
            longer.extend(count.is_power_of_two().then(|| spans.clone()));
        }
        longer
    }
}
