//! Whether the strides of a finished walk account for every node and every edge of both sides.

use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashSet;

use super::region::Bridge;
use super::walk::{Action, Position, Stride, Walk};
use super::{Accounted, Case, NodePair, account};
use crate::FindingKind;
use crate::program::flow::Kind;
use crate::program::report::{Log, Remark, Unmet};
use crate::side::{A0, B0};

impl Walk {
    pub(super) fn covers(&mut self, case: &Case, log: &mut Log) -> Option<Accounted> {
        let (b0, a0) = (case.b0.graph, case.a0.graph);
        let mut unmet = std::mem::take(&mut self.unmet);
        let (mut covered, mut is_whole) = (vec![false; b0.nodes.len()], unmet.is_empty());
        let (mut has_other_banks, mut has_many_sites) = (None, false);
        for (position, stride @ &Stride { at: at @ [b0_id, a0_id], action, .. }) in
            (0..).zip(&self.strides)
        {
            self.nodes(case, position, 0).for_each(|id| covered[id.index()] = true);
            let certificate = self.bridge(stride).map(Bridge::certificate);
            is_whole &= action != Action::Stuck && !matches!(certificate, Some(None));
            certificate.flatten().into_iter().for_each(|it| log.assumptions |= it.assumptions());
            match (action, b0[b0_id].kind) {
                (Action::Transfer, Kind::Return) if b0[b0_id].banks != a0[a0_id].banks => {
                    has_other_banks = Some(at)
                }
                (Action::Transfer, Kind::Call | Kind::ComputedCall) => {
                    has_many_sites |= b0.resumes(b0_id).len().max(a0.resumes(a0_id).len()) > 1;
                }
                (Action::Transfer, Kind::TableJump) if a0[a0_id].kind == Kind::TableJump => {
                    unmet.extend(self.same_selector(case, at).err())
                }
                (Action::Transfer, Kind::End) if b0[b0_id].aborts() => {
                    log.assumptions.insert(Fact::AbortEnds)
                }
                (Action::Merge(_), _)
                    if [B0, A0].iter().any(|&it| self.stands_still(position, it)) =>
                {
                    unmet.push(case.remark(at, "only one side loops for ever here").doubts())
                }
                _ => {}
            }
        }
        if let Some(at) = has_other_banks.filter(|_| has_many_sites) {
            unmet.push(
                case.remark(at, "the sides return with other VGPR banks, and not always the same")
                    .doubts(),
            );
        }
        for &position in &self.computed {
            let at = self.stride(position).at;
            let reached: FxHashSet<_> =
                self.targets(case, position).into_iter().map(|pair| pair[B0]).collect();
            let mut missed = b0.successors(at[B0]).iter().filter(|to| !reached.contains(to));
            if missed.any(|&to| self.pairs_of(b0[to].address).next().is_some()) {
                unmet.push(
                    case.remark(at, "A0 does not go to the code that B0 goes to")
                        .refutes(FindingKind::Layout),
                );
            }
        }
        let accounted = account(log, unmet.into_iter().map(Err)).filter(|_| is_whole)?;
        let b0_missed = b0
            .ids()
            .find(|id| !covered[id.index()])
            .map(|id| case.about_b0(id, "the walk did not reach this B0 code"));
        let a0_missed = a0.ids().find(|&id| self.origin(id).is_none()).map(|id| Remark {
            a0: Some(case.a0.excerpt(id, &[id])),
            ..Remark::new("A0 may reach this code, which stands for nothing in B0")
        });
        account(log, b0_missed.into_iter().chain(a0_missed).map(|remark| Err(remark.doubts())))
            .and(Some(accounted))
    }

    /// Whether the walk loops back to the stride `first` through regions that are all empty on `side`.
    /// Each of them may prove, although only the other side is in a loop.
    ///
    /// Example: B0 is `top: s_mov_b32 s4, 0; s_branch top`, and A0 is `s_endpgm`. The dead move equals
    /// no code at all on every turn, yet A0 ends and B0 never does.
    fn stands_still(&self, first: Position, side: usize) -> bool {
        let next = |&position: &Position| {
            let stride = self.strides.get(position as usize)?;
            match (stride.action, self.bridge(stride)) {
                (Action::Merge(target), _) => Some(target),
                (_, bridge) => (bridge?.spans[side].length == 0).then_some(position + 1),
            }
        };
        std::iter::successors(next(&first), next).take(self.strides.len()).any(|it| it == first)
    }

    /// Whether two jumps through tables have equal selectors. The walk pairs their targets case by case, so
    /// both must read the selector from the same register, in the same stride, and outside any region.
    ///
    /// Example: `s_add_pc_i64 s[4:5]` and `s_add_pc_i64 s[6:7]` may have matching targets for each
    /// value, and still go different ways, because s4 need not equal s6.
    fn same_selector(&self, case: &Case, at: NodePair) -> Result<(), Unmet> {
        let [b0_selector, a0_selector] =
            [(case.b0.graph, at[B0]), (case.a0.graph, at[A0])].map(|(graph, jump)| {
                let id = graph.notes.get(&jump)?.cases.as_ref()?.0;
                Some((id, graph.notes.get(&id)?.selector?))
            });
        let is_same = b0_selector.zip(a0_selector).is_some_and(
            |((b0_id, b0_selector), (a0_id, a0_selector))| {
                let crosses =
                    |position, side, id| self.nodes(case, position, side).any(|node| node == id);
                let mut positions = (0..self.strides.len() as Position)
                    .filter(|&it| crosses(it, B0, b0_id) || crosses(it, A0, a0_id));
                b0_selector == a0_selector
                    && positions.all(|it| {
                        self.stride(it).at == [b0_id, a0_id]
                            && self.bridge(self.stride(it)).is_none()
                    })
            },
        );
        is_same.then_some(()).ok_or_else(|| {
            case.remark(at, "the two jump tables are not indexed by one step").doubts()
        })
    }
}
