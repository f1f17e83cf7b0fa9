//! The same few instructions in another order.
//!
//! Taken one at a time, `a; b` against `b; a` can pass for an added `b` and then a dropped one, or
//! be joined with the next difference. Either way a right pair may then seem wrong.

use rjcheck_semantics::isa::Instruction;

use super::{Searcher, anchor};
use crate::program::check::NodePair;
use crate::program::check::prover::{Answer, Effort};
use crate::program::check::region::{Bridge, Context};
use crate::program::flow::{Graph, Kind, NodeId};
use crate::side::{A0, B0};

/// The most instructions that are looked at on each side.
const LONGEST: usize = 8;

fn straight(graph: &Graph, start: NodeId) -> impl Iterator<Item = Instruction> {
    let work = |id| anchor(graph, id).filter(|&id| graph[id].kind == Kind::Work);
    std::iter::successors(work(start), move |&id| work(graph.next(id)))
        .map_while(|id| graph[id].instruction)
}

impl Searcher<'_, '_> {
    /// The shortest such region at `at`, if it proves without z3. One that lacks semantics is kept
    /// too, since its parts alone would seem wrong.
    pub(super) fn reordered(&mut self, at: NodePair) -> Option<Bridge> {
        let sides = straight(self.case.b0.graph, at[B0]).zip(straight(self.case.a0.graph, at[A0]));
        let mut seen = [Vec::new(), Vec::new()];
        let last = sides.take(LONGEST).position(|(b0, a0)| {
            for (seen, new) in seen.iter_mut().zip([b0, a0]) {
                seen.insert(seen.partition_point(|it: &Instruction| it.words() < new.words()), new);
            }
            seen[B0] == seen[A0]
        });
        let spans = self.through(at, [last.filter(|&last| last > 0)? + 1; 2])?;
        Some(self.bridge(spans, Context::M0, Effort::Full, false)).filter(|bridge| {
            matches!(
                *bridge.answer,
                Answer::Proved { .. } | Answer::Undecided { is_sampled: false, .. }
            )
        })
    }
}
