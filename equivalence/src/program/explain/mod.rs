//! Tells what a walk found. Nothing here can make a proof; it chooses between refuted and undecided.

mod control;
mod hints;
mod input;
mod moves;
mod regions;
mod rewrites;
mod tables;

use rustc_hash::FxHashSet;

use super::check::prover::ObligationId;
use super::check::walk::Walk;
use super::check::{Analyses, Case};
use super::launch::Envelope;
use super::report::{Log, Tally};

/// What a walk adds to the summary.
#[derive(Default)]
pub struct Counts {
    pub instructions: usize,
    pub sites: Tally,
    pub obligations: FxHashSet<ObligationId>,
    /// Each rewritten B0 address, with an A0 address that tells its copies apart.
    pub rewrites: FxHashSet<(u64, u64)>,
}

pub fn explain(
    case: &Case,
    analyses: &mut Analyses,
    walk: &Walk,
    envelopes: [&Envelope; 2],
    log: &mut Log,
) -> Counts {
    let mut sites = regions::explain(case, analyses, walk, log);
    control::explain(case, walk, envelopes, &mut sites, log);
    tables::doubt_findings(case, envelopes[crate::side::B0], log);
    hints::warn(case, walk, log);
    let nodes = case.b0.graph.nodes.iter().filter(|node| node.instruction.is_some());
    let mut addresses: Vec<_> = nodes.map(|node| node.address).collect();
    addresses.sort_unstable();
    addresses.dedup();
    let obligations = walk.bridges.iter().filter_map(|bridge| bridge.obligation).collect();
    Counts {
        instructions: addresses.len(),
        sites,
        obligations,
        rewrites: rewrites::count(case, walk),
    }
}
