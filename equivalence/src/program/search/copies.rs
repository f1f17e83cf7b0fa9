//! Where A0 has several copies of one B0 function, each may use registers that only its own callers
//! spare. B0 then needs as many copies, so that each pair of functions has its own liveness.

use std::collections::{BTreeMap, BTreeSet};

use crate::program::check::walk::{Arrival, Walk};
use crate::program::check::{Case, NodePair};
use crate::program::flow::Copies;
use crate::side::B0;

/// Names each copy of a B0 function after the A0 function that `walk` paired it with.
pub fn copies(case: &Case, walk: &Walk, entries: &[NodePair]) -> Copies {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    let functions = |[b0_id, a0_id]: NodePair| (b0.frame(b0_id).entry, a0.frame(a0_id).entry);
    let roots: BTreeSet<_> = entries.iter().map(|&pair| functions(pair)).collect();
    let mut twins = BTreeMap::<u64, BTreeSet<u64>>::new();
    for (b0_entry, a0_entry) in walk.strides.iter().map(|stride| functions(stride.at)) {
        twins.entry(b0_entry).or_default().insert(a0_entry);
    }
    let name = |pair: NodePair| {
        Some(functions(pair))
            .filter(|it| twins[&it.0].len() > 1 && !roots.contains(it))
            .map(|it| it.1)
    };
    let calls = walk.starts.iter().filter_map(|&(start, arrival)| {
        let Arrival::From(call) = arrival else { return None };
        let (call, callee) = (walk.stride(call).at, walk.strides.get(start as usize)?.at);
        let key = (name(call), b0[call[B0]].address, functions(callee).0);
        b0[call[B0]].kind.has_callees().then_some((key, name(callee)?))
    });
    calls.collect()
}
