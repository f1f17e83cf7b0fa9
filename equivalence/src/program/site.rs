//! What follows from the answer for one region: findings, assumptions, and waits that are owed.

use rjcheck_semantics::forms;
use rjcheck_semantics::model::Fact;

use super::align::{Aligner, Gap, Pair};
use super::bridge::Attempt;
use super::graph::Kind;
use super::launch::Resources;
use super::obligation::Obligation;
use super::oracle::{Answer, Fault};
use super::report::Remark;
use super::span::{self, Span};
use super::waits::{self, Owed};
use crate::{FindingKind, Verdict};

impl Aligner<'_> {
    pub(super) fn record(&mut self, at: Pair, attempt: &Attempt, gap: &Gap) {
        let Attempt { b0: old, a0: new, .. } = attempt;
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        self.match_up(&old.nodes, &new.nodes, at.0);
        self.obligations.extend(attempt.obligation);
        let needing: Vec<_> = old.work(b0).filter(|&id| self.needs_rewrite(id).is_some()).collect();
        needing.iter().for_each(|&id| self.rewrites.count(&b0[id], &a0[at.1]));
        if needing.is_empty() && attempt.obligation.is_some() {
            self.rewrites.count(&b0[at.0], &a0[at.1]);
        }
        let fact = needing.first().and_then(|&id| self.needs_rewrite(id)).map(Fact::name);
        let remark = |this: &Self, message: String| Remark {
            fact,
            b0: Some(this.b0.excerpt(at.0, &old.nodes)),
            a0: Some(this.a0.excerpt(at.1, &new.nodes)),
            ..Remark::new(message)
        };
        let before = self.log.findings.len();
        if let Some(message) = self.misplaced_spill(new) {
            self.log.refute(FindingKind::Layout, remark(self, message));
        }
        let mut verdict = Verdict::Proved;
        if let Answer::Proved(assumptions) = &*attempt.answer {
            assumptions.iter().for_each(|name| self.log.assume(name));
            self.proved.extend(new.work(a0).filter(|&id| {
                a0[id]
                    .instruction
                    .is_some_and(|op| forms::condition_on_a0(&op, self.model).is_some())
            }));
            self.owed.extend(Owed::within([b0, a0], old, new));
            if let Some(counter) = waits::undercounted(a0, old, new) {
                let message =
                    format!("A0 may count less on {counter} here, so later waits cover less");
                let remark =
                    Remark { fact: Some(Fact::WaitStrength.name()), ..remark(self, message) };
                self.log.refute(FindingKind::Hazard, remark);
            }
        } else {
            let (findings, reason, pair) = self.explain(attempt, needing.is_empty(), gap);
            if gap.jumped
                && !findings.is_empty()
                && findings.iter().all(|found| found.0 != FindingKind::Layout)
            {
                self.landings.push(at);
            }
            for (kind, message, grids) in findings {
                self.log
                    .refute(kind, Remark { pair: pair.clone(), grids, ..remark(self, message) });
            }
            self.log.undecided.extend(reason.map(|reason| Remark { pair, ..remark(self, reason) }));
            verdict = Verdict::Undecided;
        }
        self.sites
            .count(if self.log.findings.len() > before { Verdict::Refuted } else { verdict }, 1);
    }

    /// The findings for a region that did not prove, or else the reason; and the region as files.
    fn explain(
        &mut self,
        attempt: &Attempt,
        needed_no_rewrite: bool,
        gap: &Gap,
    ) -> (Vec<Fault>, Option<String>, Option<super::PairInput>) {
        let Attempt { b0: old, a0: new, .. } = attempt;
        let live = self.liveness.before(old.exit);
        let (written, mismatch) = (self.written(old, new, &live), self.mismatch(old, new, &live));
        let literal = self.region(old, new, &written, &live).literal();
        let pair = literal.as_ref().map(Obligation::pair_input);
        let mut findings = match (&*attempt.answer, &mismatch) {
            (Answer::Refuted(findings), _) => {
                // Asked again, the prover names the object's own registers.
                match literal.map(|literal| self.oracle.ask(literal).1).as_deref() {
                    Some(Answer::Refuted(findings)) => findings.clone(),
                    _ => findings.clone(),
                }
            }
            (Answer::Unmodelled(_), Some(mismatch)) => {
                vec![(FindingKind::Value, mismatch.to_string(), Vec::new())]
            }
            (Answer::Unmodelled(_), None) if needed_no_rewrite => {
                let message = "an instruction that A0 can run was changed, and its result is live";
                vec![(FindingKind::Value, message.to_owned(), Vec::new())]
            }
            (Answer::Unmodelled(reason) | Answer::Undecided(reason), _) => {
                return (Vec::new(), Some(reason.clone()), pair);
            }
            (Answer::Proved(_), _) => Vec::new(),
        };
        let jumps = new.nodes.iter().any(|&id| self.a0.graph[id].kind == Kind::Jump);
        if gap.jumped && new.length == 0
            || (gap.jumped || jumps) && old.length == 0 && new.effects > 0
        {
            let message = "A0 has branched here, and does not go on with what B0 runs next";
            findings.push((FindingKind::Layout, message.to_owned(), Vec::new()));
        }
        (findings, None, pair)
    }

    fn misplaced_spill(&self, new: &Span) -> Option<String> {
        let Resources { private_bytes, dynamic_stack, .. } = self.resources[1];
        let slots = new.spills.iter().filter_map(|&id| self.a0.graph[id].instruction);
        let end = slots.map(|access| span::slot(&access).end).max()?;
        if dynamic_stack {
            return Some("a spill slot lies where the dynamic stack grows".to_owned());
        }
        (end as u64 > private_bytes).then(|| {
            format!(
                "a spill needs {end} bytes of private memory; the descriptor gives {private_bytes}"
            )
        })
    }
}
