//! The state of a wave that liveness does not follow: its priority, and whether it still has its VGPRs.

use rjcheck_semantics::forms::{deallocates, needs_vgprs};
use rjcheck_semantics::hwreg::{Field, STATE_PRIV};
use rjcheck_semantics::isa::{Instruction, Op};
use rustc_hash::FxHashSet;

use super::{Accounted, Case, account};
use crate::program::flow::{Graph, NodeId};
use crate::program::report::{Log, Remark};

/// SLEEP_WAKEUP and USER_PRIO of STATE_PRIV. Sleeps and priorities are padding to the walk, so with
/// `s_setprio 3; s_getreg_b32 s4, hwreg(STATE_PRIV)` it would let A0 drop the first instruction.
const SET_BY_PADDING: [Field; 2] =
    [Field { id: STATE_PRIV, offset: 1, width: 1 }, Field { id: STATE_PRIV, offset: 12, width: 2 }];

fn with<'a>(
    graph: &'a Graph,
    test: impl Fn(&Instruction) -> bool + 'a,
) -> impl Iterator<Item = NodeId> + 'a {
    graph.ids().filter(move |&id| graph[id].instruction.as_ref().is_some_and(&test))
}

fn sees_padding(instruction: &Instruction) -> bool {
    instruction.op() == Op::S_GETREG_B32 && {
        let read = Field::named_by(instruction);
        SET_BY_PADDING.iter().any(|field| field.id == read.id && field.mask() & read.mask() != 0)
    }
}

/// An instruction that needs VGPRs, on a path on which the wave has given them up.
fn use_after_deallocation(graph: &Graph) -> Option<NodeId> {
    let (mut stack, mut seen) = (Vec::from_iter(with(graph, deallocates)), FxHashSet::default());
    while let Some(id) = stack.pop() {
        if graph[id].instruction.as_ref().is_some_and(needs_vgprs) {
            return Some(id);
        }
        stack.extend(graph.successors(id).iter().filter(|&&next| seen.insert(next)));
    }
    None
}

pub fn check(case: &Case, log: &mut Log) -> Option<Accounted> {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    let padding = with(b0, sees_padding).next().map(|id| {
        case.about_b0(id, "B0 reads the wave's priority or its wake-up, which are not followed")
    });
    let freed = use_after_deallocation(a0).map(|id| Remark {
        a0: Some(case.a0.excerpt(id, &[id])),
        ..Remark::new("A0 needs VGPRs here after it has given them up")
    });
    account(log, [padding, freed].into_iter().flatten().map(|it| Err(it.doubts())))
}
