//! Where a branch, call or return takes both sides of the walk.

use std::collections::BTreeSet;

use rjcheck_semantics::isa::Banks;
use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashMap;

use super::steps::is_inverted;
use super::walk::{Arrival, Position, Walk};
use super::{Case, Pair};
use crate::FindingKind;
use crate::program::flow::Kind;
use crate::program::report::{Log, Unmet};

impl Walk {
    /// Queues where the transfer of the last stride takes both sides.
    pub(super) fn transfer(
        &mut self,
        case: &Case,
        at @ (b, a): Pair,
        log: &mut Log,
    ) -> Result<(), Unmet> {
        let (b0, a0, position) = (case.b0.graph, case.a0.graph, self.strides.len() as Position - 1);
        let (olds, news, from) = (b0.successors(b), a0.successors(a), Arrival::From(position));
        let doubt = |reason: &str| Err(case.remark(at, reason).doubts());
        if [b0[b].kind, a0[a].kind].contains(&Kind::Lost) {
            return doubt("the targets of this transfer could not be found");
        } else if matches!(b0[b].kind, Kind::Call | Kind::ComputedCall) {
            let (olds, news) = (b0.resumes(b), a0.resumes(a));
            let is_only = olds.len() == 1 && news.len() == 1;
            let sites = olds.iter().flat_map(|&old| news.iter().map(move |&new| (old, new)));
            let sites = sites.filter(|site| is_only || b0[site.0].banks == a0[site.1].banks);
            self.queue.extend(sites.map(|site| (site, Arrival::Return(position))));
        }
        match b0[b].kind {
            Kind::Branch => {
                let swap = usize::from(is_inverted(&b0[b], &a0[a]) == Some(true));
                self.queue
                    .extend([((olds[1], news[1 - swap]), from), ((olds[0], news[swap]), from)]);
            }
            Kind::Call | Kind::OpenCall => self.queue.push(((olds[0], news[0]), from)),
            Kind::ComputedCall | Kind::ComputedJump => self.computed.push(position),
            Kind::TableJump => {
                let [old, new] = [(b0, b), (a0, a)]
                    .map(|(graph, id)| graph.notes.get(&id).and_then(|it| it.cases.as_ref()));
                let targets = old.zip(new).and_then(|((_, olds), (_, news))| {
                    let twin = |key| {
                        news.binary_search_by_key(&key, |case| case.0).ok().map(|it| news[it].1)
                    };
                    olds.iter()
                        .map(|&(key, old)| Some((old, twin(key)?)))
                        .collect::<Option<BTreeSet<_>>>()
                });
                let Some(targets) = targets else {
                    return doubt("the two jump tables have other cases");
                };
                self.queue.extend(targets.into_iter().map(|target| (target, from)));
            }
            // Compilers end a path that cannot be taken with nothing, and a translator may end it.
            Kind::RunsOff if !b0.is_fallen_into(b) => return doubt("B0 jumps out of its code"),
            Kind::RunsOff if a0[a].kind == Kind::RunsOff && case.b0.is_blank(b) => {
                return doubt(
                    "both sides run into a word of zeros, which may be code that is not known",
                );
            }
            Kind::RunsOff => log.assumptions.insert(Fact::NoRunOff),
            _ => {}
        }
        let leaves = b0[b].kind.is_open() || b0.leaves(b) && a0.leaves(a);
        match (b0[b].banks, a0[a].banks) {
            (old @ Some(_), new @ Some(_)) if leaves && old != new => Err(case
                .remark(at, "A0 leaves other VGPR banks to the code that comes next")
                .refutes(FindingKind::Value)),
            (old, new) if leaves && [old, new] != [Some(Banks(0)); 2] => {
                doubt("the VGPR banks are not 0, as the calling convention has them")
            }
            _ => Ok(()),
        }
    }

    /// Where a computed transfer may take the two sides together.
    pub(super) fn targets(&self, case: &Case, position: Position) -> Vec<Pair> {
        let (b0, a0, (b, a)) = (case.b0.graph, case.a0.graph, self.stride(position).at);
        let twins: FxHashMap<_, _> =
            a0.successors(a).iter().map(|&to| (a0[to].address, to)).collect();
        let pairs = b0.successors(b).iter().flat_map(|&to| {
            self.pairs_of(b0[to].address)
                .filter_map(|address| twins.get(&address))
                .map(move |&twin| (to, twin))
        });
        pairs.collect()
    }
}
