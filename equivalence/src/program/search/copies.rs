//! Where A0 has several copies of one B0 function, each may use registers that only its own callers
//! spare. B0 then needs as many copies, so that each pair of functions has its own liveness.

use std::collections::{BTreeMap, BTreeSet};

use crate::program::check::walk::{Arrival, Walk};
use crate::program::check::{Case, Pair};
use crate::program::flow::{Copies, Kind};

/// Names each copy of a B0 function after the A0 function that `walk` paired it with.
pub fn copies(case: &Case, walk: &Walk, entries: &[Pair]) -> Copies {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    let functions = |(b, a): Pair| (b0.frame(b).entry, a0.frame(a).entry);
    let roots: BTreeSet<_> = entries.iter().map(|&pair| functions(pair)).collect();
    let mut twins = BTreeMap::<u64, BTreeSet<u64>>::new();
    for (old, new) in walk.strides.iter().map(|stride| functions(stride.at)) {
        twins.entry(old).or_default().insert(new);
    }
    let name = |pair: Pair| {
        Some(functions(pair))
            .filter(|it| twins[&it.0].len() > 1 && !roots.contains(it))
            .map(|it| it.1)
    };
    let calls = walk.starts.iter().filter_map(|&(start, arrival)| {
        let Arrival::From(call) = arrival else { return None };
        let (call, callee) = (walk.stride(call).at, walk.strides.get(start as usize)?.at);
        let key = (name(call), b0[call.0].address, functions(callee).0);
        matches!(b0[call.0].kind, Kind::Call | Kind::ComputedCall).then_some((key, name(callee)?))
    });
    calls.collect()
}
