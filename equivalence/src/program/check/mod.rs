//! The checker. It alone can make a [`Proof`], and it trusts nothing that the search tells it.
//!
//! # Why the check is enough
//!
//! Run both programs from the same launch, or from the same call. The [`walk`] visits pairs of a B0
//! node and an A0 node, and the claim is that whenever B0 is at the first node of a visited pair,
//! A0 gets to the second, and there this holds:
//!
//! 1. **Registers.** Each register that is live in B0 is equal on both sides, in the lanes in which
//!    it is live, or it holds a related pair of addresses. EXEC and MODE are always live.
//! 2. **Memory and events.** Both have made the same stores, up to related addresses, and the same
//!    events in the same order. A0 has also written its spill slots.
//! 3. **Counters.** What B0 has completed, A0 has too, wherever an event or an access could tell.
//!
//! It holds at the start, because [`launch`](super::launch) and [`data`] find both sides launched
//! alike. The walk follows every B0 edge, so it is enough that each stride keeps it:
//!
//! - A *copy* has the same words on the same physical registers. What it reads is live, and so is
//!   equal; then so is what it writes. That needs its footprint, and none of its semantics.
//! - A *region* needs a [`Certificate`]: the prover has shown that, from any one state, both sides
//!   end with the same live registers, memory and events. A0 starts in its own state, which differs
//!   from B0's only in what is dead, and B0 gives the same live results from either. For that
//!   reason a region's preconditions are what is known of *A0* there. One side of a region may be
//!   empty, but no loop of the walk may leave a side standing.
//! - *Glue* changes no value. Padding, waits and hints only take time; a jump has one target; the
//!   banks are part of a node. What builds an address writes registers, and [`builders`] requires
//!   each of those to be dead, or to hold related addresses, before anything else touches it.
//! - A *branch* tests a live register, so both sides take the same edge. A computed transfer takes
//!   related addresses, and the walk goes on at every such pair. A jump through a table has the
//!   same selector on both sides, and the walk goes on at the targets of each of its values.
//! - A *call* goes on at the pair of callees, which is walked once for all its callers, and at the
//!   pair of return sites. What any caller needs is live at the returns, so the claim at the
//!   returns gives the claim at the return sites. A call through a pointer of unknown origin has the
//!   calling convention as its summary, and each function that it may reach is an entry point that is
//!   held to that convention.
//!
//! An example of why a region gets A0's facts: B0 has a dead `s_mov_b32 s4, 0`, which A0 drops. With B0's
//! facts, a later region could prove although A0 reads s4 there in place of the constant 0.
//!
//! **Addresses** are the one way in which live values differ. Two data addresses are related if they
//! are at the same offset in the same section. Two code addresses are related if both sides made them
//! at the same point, and [`addresses`] allows only three things to be done with them: to go there,
//! which the walk follows; to load a table that is the same; or to let them escape, which makes them an
//! entry point, and one that must compare as it did before.
//!
//! **Spills** go to fixed slots past B0's private memory. The prover takes such memory to hold
//! anything when a region starts, so no value passes through it from one region to another, and
//! [`registers`] checks that the descriptor provides it.
//!
//! All this takes each instruction to complete before the next, and to run on A0 as it does on B0.
//! [`forms`] checks the second for every A0 node. [`hazards`] and [`waits`] check the first, and the
//! counters. A relaxed result breaks the first claim on purpose, and [`relaxed`] follows it to its end.

pub mod addresses;
mod builders;
mod coverage;
pub mod data;
mod forms;
mod hazards;
pub mod obligation;
pub mod prover;
pub mod region;
pub mod registers;
mod relaxed;
mod renaming;
mod shortcuts;
pub mod span;
pub mod steps;
#[cfg(test)]
mod tests;
mod transfers;
mod waits;
pub mod walk;
mod wave;

use rjcheck_semantics::model::Model;

use super::flow::{Facts, Liveness, NodeId, Side};
use super::launch::Resources;
use super::limits::Limits;
use super::report::{Log, Remark, Unmet};
use crate::side::{A0, B0};
use data::{AddressPairs, DataMap};
use prover::Prover;
use walk::{Search, Walk};

/// A B0 node and an A0 node.
pub type NodePair = [NodeId; 2];

/// One kernel in both programs, or their functions.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub b0: Side<'a>,
    pub a0: Side<'a>,
    /// Of the roots of the B0 graph.
    pub names: &'a [String],
    pub resources: [Resources; 2],
    pub model: &'a Model,
    pub data: &'a DataMap<'a>,
    pub prover: &'a Prover,
    pub limits: Limits,
}

/// What is live in B0, and what is known in A0. Both are worked out as they are asked for.
pub struct Analyses<'a> {
    pub liveness: Liveness<'a>,
    pub facts: Facts<'a>,
}

/// Every item of one list has met its check.
pub struct Accounted(());

/// Puts each item that fails into `log`.
pub fn account(
    log: &mut Log,
    items: impl IntoIterator<Item = Result<(), Unmet>>,
) -> Option<Accounted> {
    let failures = items.into_iter().filter_map(Result::err).map(|unmet| log.add(unmet)).count();
    (failures == 0).then_some(Accounted(()))
}

/// The A0 code of a [`Case`] does what its B0 code does.
pub struct Proof(());

/// Walks from each pair of `entries`, asks `search` for a region at each difference, and checks the
/// rest. `pointers` are the code addresses in memory. The walk tells why there is no proof.
pub fn check<'a>(
    case: &Case<'a>,
    analyses: &mut Analyses<'a>,
    search: &mut dyn Search,
    (entries, pointers): (&[NodePair], AddressPairs),
    log: &mut Log,
) -> (Walk, Option<Proof>) {
    let mut walk = Walk::new(case, analyses, search, entries, pointers, log);
    let stages = [
        walk.covers(case, log),
        forms::check(case, analyses, &walk, log),
        hazards::check(case, &walk, log),
        waits::check(case, &walk, log),
        addresses::check(case, analyses, &mut walk, log),
        registers::check(case, &walk, log),
        wave::check(case, log),
        relaxed::check(case, analyses, &walk, log),
    ];
    for facts in [case.b0.graph.assumptions, case.a0.graph.assumptions, analyses.facts.assumptions]
    {
        log.assumptions |= facts;
    }
    (walk, stages.iter().all(Option::is_some).then_some(Proof(())))
}

impl Case<'_> {
    /// A remark that lists some nodes of each side, and has the offsets of `at`.
    pub fn listing(
        &self,
        at: NodePair,
        [b0_nodes, a0_nodes]: [&[NodeId]; 2],
        message: impl Into<String>,
    ) -> Remark {
        let (b0, a0) =
            (Some(self.b0.excerpt(at[B0], b0_nodes)), Some(self.a0.excerpt(at[A0], a0_nodes)));
        let kernel = self.names.get(self.b0.graph.frame(at[B0]).root).cloned();
        Remark { b0, a0, kernel, ..Remark::new(message) }
    }

    pub fn remark(&self, at: NodePair, message: impl Into<String>) -> Remark {
        self.listing(at, [&[at[B0]], &[at[A0]]], message)
    }

    /// A remark about one B0 node.
    pub fn about_b0(&self, id: NodeId, message: impl Into<String>) -> Remark {
        Remark { a0: None, ..self.listing([id, self.a0.graph.roots[0]], [&[id], &[]], message) }
    }
}
