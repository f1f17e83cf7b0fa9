//! Whether A0 can run each of its instructions, changed or not.

use rjcheck_semantics::forms;
use rjcheck_semantics::isa::{MemoryKind, Segment, Unit};
use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashSet;

use super::walk::{Action, Walk};
use super::{Accounted, Analyses, Case, account, hazards};
use crate::FindingKind;
use crate::program::flow::{Kind, NodeId, Standing};
use crate::program::report::Log;
use crate::side::A0;

pub fn check(
    case: &Case,
    analyses: &mut Analyses,
    walk: &Walk,
    log: &mut Log,
) -> Option<Accounted> {
    let (b0, a0, model) = (case.b0.graph, case.a0.graph, case.model);
    // A0 runs some instructions only in certain states. Within a proved region the prover has checked
    // that, but its answer does not cover a path that reaches the same instruction as a copy.
    // Example: a region `s_mov_b32 m0, 0; cluster_load_b32 ...` clears the mask as A0 requires. A
    // branch straight to the load skips the move, so the load is checked again below.
    let certified = walk.bridges.iter().filter(|bridge| bridge.certificate().is_some());
    let mut proved: FxHashSet<NodeId> = certified
        .flat_map(|bridge| bridge.spans[A0].work(a0))
        .filter(|&id| a0[id].instruction.is_some_and(|it| it.a0_fact().is_some()))
        .collect();
    if !proved.is_empty() {
        walk.strides
            .iter()
            .filter(|it| it.action == Action::Copy)
            .for_each(|it| _ = proved.remove(&it.at[A0]));
    }
    let unknown: Vec<_> = b0.ids().filter(|&id| b0[id].instruction.is_none()).collect();
    let shared: FxHashSet<_> = unknown.iter().map(|&id| case.b0.text(id)).collect();
    let runs_off = unknown.iter().any(|&id| b0[id].kind == Kind::RunsOff);
    let b0_items = unknown.iter().filter(|&&id| b0[id].kind == Kind::Undecoded);
    let mut items: Vec<_> = b0_items
        .map(|&id| Err(case.about_b0(id, "B0 reaches a word that is no instruction").doubts()))
        .collect();
    let mut assume = |fact| log.assumptions.insert(fact);
    let a0_items = a0.ids().map(|id| {
        let about = |fact: Option<Fact>, message: &str| {
            hazards::about(case, walk, &[id], fact, message.to_owned())
        };
        let Some(instruction) = &a0[id].instruction else {
            let is_shared =
                shared.contains(&case.a0.text(id)) || runs_off && a0[id].kind == Kind::RunsOff;
            let remark = about(None, "A0 reaches a word that is no instruction");
            return match walk.origin(id) {
                Some(_) => Ok(()),
                // If B0 has the same word, it may be an instruction that the table lacks.
                None if is_shared => Err(remark.doubts()),
                None => Err(remark.refutes(FindingKind::Illegal)),
            };
        };
        // Liveness takes such a load to end the life of what its destination held.
        if instruction
            .memory()
            .is_some_and(|it| (it.segment, it.kind) == (Segment::Buffer, MemoryKind::Load))
        {
            assume(Fact::BufferType);
        }
        if a0[id].banks.is_none() && instruction.unit() == Unit::Matrix {
            return Err(about(
                None,
                "the VGPR banks are not known, so the spacing after this cannot be checked",
            )
            .doubts());
        }
        let broken = forms::illegal_on_a0(instruction, model).or_else(|| {
            let fact =
                forms::condition_on_a0(instruction, model).filter(|_| !proved.contains(&id))?;
            if matches!(fact, Fact::ClusterMask | Fact::TensorMask) {
                assume(Fact::Multicast);
            }
            match analyses.facts.standing(id, fact) {
                Standing::Met => None,
                Standing::Open(premise) if !model.keeps_policy() => {
                    assume(premise);
                    None
                }
                Standing::Open(_) | Standing::Unmet => Some(fact),
            }
        });
        broken.map_or(Ok(()), |fact| {
            Err(about(Some(fact), model.statement(fact)).refutes(FindingKind::Illegal))
        })
    });
    items.extend(a0_items.filter(Result::is_err));
    account(log, items)
}
