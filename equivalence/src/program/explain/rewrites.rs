//! Counts rewrites as rocjitsu does: source instructions replaced or padded, once for each copy.

use rjcheck_semantics::hwreg::{self, Field};
use rjcheck_semantics::isa::Op;
use rustc_hash::FxHashSet;

use crate::program::check::Case;
use crate::program::check::walk::{Action, Walk, glue};
use crate::program::flow::Graph;
use crate::program::search::needs_rewrite;
use crate::side::{A0, B0};

pub fn count(case: &Case, walk: &Walk) -> FxHashSet<(u64, u64)> {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    let mut rewrites = FxHashSet::default();
    let mut count = |b0_id, a0_id| _ = rewrites.insert((b0[b0_id].address, a0[a0_id].address));
    let mut last_copy = None;
    for stride in &walk.strides {
        let (from, [b0_id, a0_id]) = (stride.from, stride.at);
        if let Some(bridge) = walk.bridge(stride) {
            let mut needing = bridge.spans[B0]
                .work(b0)
                .filter(|&id| needs_rewrite(case, id).is_some())
                .peekable();
            if needing.peek().is_none() && bridge.obligation.is_some() {
                count(b0_id, a0_id);
            }
            needing.for_each(|id| count(id, a0_id));
        } else if stride.action == Action::Copy && b0[b0_id].instruction != a0[a0_id].instruction {
            count(b0_id, a0_id);
        }
        let before = std::mem::replace(
            &mut last_copy,
            (stride.action == Action::Copy).then_some([b0_id, a0_id]),
        );
        if from == stride.at {
            continue;
        }
        // The rules that change only glue.
        let all = |graph: &'_ Graph, from, to, op| {
            Vec::from_iter(
                glue(graph, from, to)
                    .filter(|&id| graph[id].instruction.is_some_and(|it| it.op() == op)),
            )
        };
        let gained = |op| all(a0, from[A0], a0_id, op).len() > all(b0, from[B0], b0_id, op).len();
        let clauses = all(b0, from[B0], b0_id, Op::S_CLAUSE);
        if !clauses.is_empty() {
            clauses
                .into_iter()
                .skip(all(a0, from[A0], a0_id, Op::S_CLAUSE).len())
                .for_each(|clause| count(clause, a0_id));
        }
        let field = b0[b0_id].instruction.as_ref().and_then(Field::set_by);
        if field.is_some_and(|field| field.id == hwreg::MODE) && gained(Op::V_NOP) {
            count(b0_id, a0_id);
        }
        // The wait that opens the next replacement is `s_wait_idle`, so it is not mistaken.
        if let Some([b0_id, a0_id]) = before
            && let Some(shape) = b0[b0_id].instruction.and_then(|it| it.matrix())
            && gained(if shape.is_integer() { Op::V_NOP } else { Op::S_WAIT_ALU })
        {
            count(b0_id, a0_id);
        }
    }
    rewrites
}
