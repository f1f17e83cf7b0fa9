//! Where a branch, call or return takes both sides of the walk.

use std::collections::BTreeSet;

use rjcheck_semantics::isa::Banks;
use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashMap;

use super::steps::is_inverted;
use super::walk::{Arrival, Position, Walk};
use super::{Case, NodePair};
use crate::FindingKind;
use crate::program::flow::Kind;
use crate::program::report::{Log, Unmet};
use crate::side::{A0, B0};

impl Walk {
    /// Queues where the transfer of the last stride takes both sides.
    pub(super) fn transfer(
        &mut self,
        case: &Case,
        at @ [b0_id, a0_id]: NodePair,
        log: &mut Log,
    ) -> Result<(), Unmet> {
        let (b0, a0, position) = (case.b0.graph, case.a0.graph, self.strides.len() as Position - 1);
        let (b0_next, a0_next, from) =
            (b0.successors(b0_id), a0.successors(a0_id), Arrival::From(position));
        let doubt = |reason: &str| Err(case.remark(at, reason).doubts());
        if [b0[b0_id].kind, a0[a0_id].kind].contains(&Kind::Lost) {
            return doubt("the targets of this transfer could not be found");
        } else if b0[b0_id].kind.has_callees() {
            let (b0_next, a0_next) = (b0.resumes(b0_id), a0.resumes(a0_id));
            let is_only = b0_next.len() == 1 && a0_next.len() == 1;
            let sites = b0_next
                .iter()
                .flat_map(|&b0_item| a0_next.iter().map(move |&a0_item| [b0_item, a0_item]));
            let sites = sites.filter(|site| is_only || b0[site[B0]].banks == a0[site[A0]].banks);
            self.queue.extend(sites.map(|site| (site, Arrival::Return(position))));
        }
        match b0[b0_id].kind {
            Kind::Branch => {
                let swap = usize::from(is_inverted(&b0[b0_id], &a0[a0_id]) == Some(true));
                self.queue.extend([
                    ([b0_next[1], a0_next[1 - swap]], from),
                    ([b0_next[0], a0_next[swap]], from),
                ]);
            }
            Kind::Call | Kind::OpenCall => self.queue.push(([b0_next[0], a0_next[0]], from)),
            Kind::ComputedCall | Kind::ComputedJump => self.computed.push(position),
            Kind::TableJump => {
                let [b0_item, a0_item] = [(b0, b0_id), (a0, a0_id)]
                    .map(|(graph, id)| graph.notes.get(&id).and_then(|it| it.cases.as_ref()));
                let targets = b0_item.zip(a0_item).and_then(|((_, b0_next), (_, a0_next))| {
                    let twin = |key| {
                        a0_next
                            .binary_search_by_key(&key, |case| case.0)
                            .ok()
                            .map(|it| a0_next[it].1)
                    };
                    b0_next
                        .iter()
                        .map(|&(key, b0_item)| Some([b0_item, twin(key)?]))
                        .collect::<Option<BTreeSet<_>>>()
                });
                let Some(targets) = targets else {
                    return doubt("the two jump tables have other cases");
                };
                self.queue.extend(targets.into_iter().map(|target| (target, from)));
            }
            // Compilers end a path that cannot be taken with nothing, and a translator may end it.
            Kind::RunsOff if !b0.is_fallen_into(b0_id) => return doubt("B0 jumps out of its code"),
            Kind::RunsOff if a0[a0_id].kind == Kind::RunsOff && case.b0.is_blank(b0_id) => {
                return doubt(
                    "both sides run into a word of zeros, which may be code that is not known",
                );
            }
            Kind::RunsOff => log.assumptions.insert(Fact::NoRunOff),
            _ => {}
        }
        let leaves = b0[b0_id].kind.is_open() || b0.leaves(b0_id) && a0.leaves(a0_id);
        match (b0[b0_id].banks, a0[a0_id].banks) {
            (b0_item @ Some(_), a0_item @ Some(_)) if leaves && b0_item != a0_item => Err(case
                .remark(at, "A0 leaves other VGPR banks to the code that comes next")
                .refutes(FindingKind::Value)),
            (b0_item, a0_item) if leaves && [b0_item, a0_item] != [Some(Banks(0)); 2] => {
                doubt("the VGPR banks are not 0, as the calling convention has them")
            }
            _ => Ok(()),
        }
    }

    /// Where a computed transfer may take the two sides together.
    pub(super) fn targets(&self, case: &Case, position: Position) -> Vec<NodePair> {
        let (b0, a0, [b0_id, a0_id]) = (case.b0.graph, case.a0.graph, self.stride(position).at);
        let twins: FxHashMap<_, _> =
            a0.successors(a0_id).iter().map(|&to| (a0[to].address, to)).collect();
        let pairs = b0.successors(b0_id).iter().flat_map(|&to| {
            self.pairs_of(b0[to].address)
                .filter_map(|address| twins.get(&address))
                .map(move |&twin| [to, twin])
        });
        pairs.collect()
    }
}
