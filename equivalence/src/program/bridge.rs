//! Gets the walk across a difference: finds where the two sides are in step again, and proves or
//! refutes what lies between.

use std::sync::Arc;

use rjcheck_semantics::forms;
use rjcheck_semantics::isa::{AccessKind, Register, Sgpr};
use rjcheck_semantics::model::Fact;

use super::align::{Aligner, Gap, Pair};
use super::copies::in_step;
use super::graph::{Graph, Kind, NodeId};
use super::lanes::Lanes;
use super::liveness::Live;
use super::obligation::{Obligation, Region};
use super::opcodes;
use super::oracle::{Answer, ObligationId};
use super::span::Span;
use crate::Verdict;

/// The most instructions that replace one. The longest known replacement has under 200.
const LONGEST_REPLACEMENT: usize = 384;
/// The most B0 instructions that one region takes in.
const LONGEST_ORIGINAL: usize = 96;
/// The most unchanged instructions that are proved together with a site after them.
const LONGEST_CONTEXT: usize = 8;
/// How many likely regions are tried at one difference, in each of the two searches.
const ATTEMPTS: usize = 6;
/// How many instructions must agree after a failed region for the walk to go on from there.
const CONVINCING_RUN: usize = 3;

/// A region with the prover's answer.
pub(super) struct Attempt {
    pub b0: Span,
    pub a0: Span,
    pub answer: Arc<Answer>,
    pub obligation: Option<ObligationId>,
}

impl Attempt {
    fn is_proved(&self) -> bool {
        matches!(*self.answer, Answer::Proved(_))
    }
}

fn anchor(graph: &Graph, at: NodeId) -> Option<NodeId> {
    graph.skip_glue(at, |_| ())
}

impl Aligner<'_> {
    /// Returns where the walk goes on, if it can. The A0 side has no exit if its region is empty.
    pub(super) fn bridge(
        &mut self,
        at @ (b, a): Pair,
        gap: &Gap,
    ) -> Option<(NodeId, Option<NodeId>)> {
        let (old, new) = (self.b0.graph[b].kind, self.a0.graph[a].kind);
        // Undecodable words are reported for each side apart.
        if [old, new].contains(&Kind::Undecoded) || old == Kind::RunsOff {
            self.log.undecided.extend(
                (old == Kind::RunsOff).then(|| self.remark(at, "B0 runs off the end of its code")),
            );
            return None;
        }
        let single = self
            .replace_one(at, true)
            .or_else(|first| self.replace_one(at, false).map_err(|second| first.or(second)));
        let attempt = match single {
            Ok(proved) => Some(proved),
            Err(single) => self.resolve(at, gap, single.map(|single| *single)),
        };
        let Some(attempt) = attempt else {
            self.diverge(at);
            return None;
        };
        self.record(at, &attempt, gap);
        Some((attempt.b0.exit, (attempt.a0.length > 0).then_some(attempt.a0.exit)))
    }

    /// Chooses the region to report, or a larger one that proves, once `single` has failed.
    fn resolve(&mut self, at: Pair, gap: &Gap, single: Option<Attempt>) -> Option<Attempt> {
        if let Some(proved) = single.as_ref().and_then(|single| self.in_context(at, gap, single)) {
            return Some(proved);
        }
        let joint = self.replace_several(at);
        // A smaller region says more, unless the larger might yet be right.
        if joint
            .as_ref()
            .is_some_and(|joint| matches!(*joint.answer, Answer::Proved(_) | Answer::Undecided(_)))
        {
            return joint;
        }
        gap.jumped.then(|| self.misdirected(at)).flatten().or(single).or(joint)
    }

    /// A replacement may be right only for the values that the instructions before it can give.
    fn in_context(&mut self, at: Pair, gap: &Gap, single: &Attempt) -> Option<Attempt> {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        self.needs_rewrite(at.0)?;
        let is_pure = |pair: &&Pair| b0[pair.0].instruction.is_some_and(|op| op.is_pure());
        let available = gap.copies.iter().rev().take(LONGEST_CONTEXT).take_while(is_pure).count();
        let live = self.liveness.before(single.b0.exit);
        for count in (1..=available).filter(|&count| count.is_power_of_two() || count == available)
        {
            let context = &gap.copies[gap.copies.len() - count..];
            let (mut old, mut new) = self.spans(context[0]);
            (0..count).all(|_| old.extend_straight(b0) && new.extend_straight(a0)).then_some(())?;
            for (span, graph, end) in [(&mut old, b0, &single.b0), (&mut new, a0, &single.a0)] {
                while span.length < count + end.length {
                    span.extend(graph).then_some(())?;
                }
                (span.exit == end.exit).then_some(())?;
            }
            let is_plain =
                |&id: &NodeId| b0[id].kind != Kind::Builder && b0.predecessors(id).count() == 1;
            old.nodes[1..].iter().all(is_plain).then_some(())?;
            let attempt = self.attempt(&old, &new, &live);
            if attempt.is_proved() {
                self.sealed.extend(context[1..].iter().chain([&at]));
                return Some(attempt);
            }
        }
        None
    }

    /// The code that A0 misses or adds, if a branch has landed too late or too early.
    fn misdirected(&mut self, at: Pair) -> Option<Attempt> {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let (no_old, no_new) = self.spans(at);
        let (mut old, mut new) = (no_old.clone(), no_new.clone());
        let (mut old_goes_on, mut new_goes_on) = (true, true);
        for _ in 0..LONGEST_REPLACEMENT {
            old_goes_on = old_goes_on && old.extend_straight(b0);
            if old_goes_on && let Some(later) = anchor(b0, old.exit) {
                let is_site = self.needs_rewrite(later).is_some();
                if self.stays_in_step((later, at.1))
                    || is_site && self.replace_one((later, at.1), true).is_ok()
                {
                    let live = self.liveness.before(old.exit);
                    return Some(self.attempt(&old, &no_new, &live));
                }
            }
            new_goes_on = new_goes_on && new.extend_straight(a0);
            if new_goes_on && new.effects > 0 && self.stays_in_step((at.0, new.exit)) {
                let live = self.liveness.before(at.0);
                return Some(self.attempt(&no_old, &new, &live));
            }
        }
        None
    }

    fn diverge(&mut self, at @ (b, a): Pair) {
        let (old, new) = (self.b0.graph[b].kind, self.a0.graph[a].kind);
        let is_call = |kind| matches!(kind, Kind::Call | Kind::IndirectCall | Kind::ExternalCall);
        if [old, new].contains(&Kind::Lost) || old != new && is_call(old) && is_call(new) {
            self.sites.count(Verdict::Undecided, 1);
            let reason = "the target of a computed transfer is known on one side at most";
            return self.log.undecided.push(self.remark(at, reason));
        }
        self.sites.count(Verdict::Refuted, 1);
        self.refute_layout(at, "control flow parts here: A0 does not go on as B0 does");
    }

    fn spans(&self, (b, a): Pair) -> (Span, Span) {
        (Span::empty(b, None), Span::empty(a, Some(self.resources[0].private_bytes)))
    }

    /// The fact for which a B0 instruction needs a rewrite.
    pub(super) fn needs_rewrite(&self, id: NodeId) -> Option<Fact> {
        let instruction = self.b0.graph[id].instruction.as_ref()?;
        forms::illegal_on_a0(instruction, self.model)
            .or_else(|| forms::condition_on_a0(instruction, &Default::default()))
    }

    /// Looks for the replacement of no or one B0 instruction. With `anchored`, it must end where
    /// the next instructions agree, or where another site starts. On failure, gives the first
    /// region that was tried.
    fn replace_one(&mut self, at: Pair, anchored: bool) -> Result<Attempt, Option<Box<Attempt>>> {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let (none, mut new) = self.spans(at);
        let mut one = none.clone();
        let one = one.extend_straight(b0).then_some(one);
        // What comes before an instruction that needs a rewrite is part of its replacement.
        let may_insert = anchored && self.needs_rewrite(at.0).is_none();
        let mut olds = Vec::new();
        for old in one.into_iter().chain(may_insert.then_some(none)) {
            let live = self.liveness.before(old.exit);
            olds.extend(anchor(b0, old.exit).map(|next| (old, next, live)));
        }
        let most_effects = olds.iter().map(|old| old.0.effects).max().unwrap_or(0);
        let (mut failed, mut attempts) = (None, 0);
        loop {
            let follower = anchor(a0, new.exit);
            for (old, next, live) in olds.iter().filter(|old| old.0.length + new.length > 0) {
                let agrees = follower.is_some_and(|follower| in_step(&b0[*next], &a0[follower]));
                let adjacent = old.length == 1 && self.needs_rewrite(*next).is_some();
                let due = if agrees {
                    anchored
                } else {
                    adjacent == anchored && self.ends_well(&new, live)
                };
                if due && self.mismatch(old, &new, live).is_none() {
                    let attempt = self.attempt(old, &new, live);
                    if attempt.is_proved() {
                        return Ok(attempt);
                    }
                    failed.get_or_insert(Box::new(attempt));
                    attempts += 1;
                }
            }
            let exhausted = attempts >= ATTEMPTS || new.length >= LONGEST_REPLACEMENT;
            if exhausted || !new.extend(a0) || new.effects > most_effects {
                return Err(failed);
            }
        }
    }

    /// Whether the last instruction of a span could be the last that matters in a replacement.
    fn ends_well(&mut self, span: &Span, live: &Live) -> bool {
        let graph = self.a0.graph;
        let Some(last) = span.nodes.last().map(|&id| &graph[id]) else { return true };
        let writes = last.accesses().filter(|access| access.kind != AccessKind::Read);
        let mut written = writes.flat_map(|access| access.registers());
        last.kind != Kind::Work
            || last.instruction.is_some_and(|op| !op.is_pure())
            || written
                .any(|register| live.observes(register, Lanes::ACTIVE, &mut self.liveness.masks))
    }

    /// The shortest regions after which the two sides stay in step: one that proves, or else the first.
    fn replace_several(&mut self, at: Pair) -> Option<Attempt> {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let (mut old, mut new) = self.spans(at);
        let (mut olds, mut news) = (vec![at.0], vec![at.1]);
        while old.length < LONGEST_ORIGINAL && old.extend_straight(b0) {
            olds.push(old.exit);
        }
        let mut costs = vec![0];
        while new.length < 2 * LONGEST_REPLACEMENT && new.extend(a0) {
            news.push(new.exit);
            costs.push(new.length);
        }
        let mut cuts = Vec::new();
        for (i, &b) in olds.iter().enumerate() {
            let agreeing = news.iter().enumerate().filter(|&(_, &a)| self.stays_in_step((b, a)));
            cuts.extend(agreeing.map(|(j, _)| (i + costs[j], i, j)));
        }
        cuts.sort_unstable();
        let mut first = None;
        for (_, i, j) in cuts.into_iter().take(ATTEMPTS) {
            let (mut old, mut new) = self.spans(at);
            let rebuilt = (0..i).all(|_| old.extend(b0)) && (0..j).all(|_| new.extend(a0));
            let live = self.liveness.before(old.exit);
            if rebuilt && (first.is_none() || self.mismatch(&old, &new, &live).is_none()) {
                let attempt = self.attempt(&old, &new, &live);
                if attempt.is_proved() {
                    return Some(attempt);
                }
                first.get_or_insert(attempt);
            }
        }
        first
    }

    fn stays_in_step(&self, mut at: Pair) -> bool {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        for run in 0..CONVINCING_RUN {
            let (Some(b), Some(a)) = (anchor(b0, at.0), anchor(a0, at.1)) else { return false };
            if !in_step(&b0[b], &a0[a]) {
                return run > 0 && self.needs_rewrite(b).is_some();
            }
            if b0[b].kind != Kind::Work {
                break;
            }
            at = (b0.next(b), a0.next(a));
        }
        true
    }

    /// Each register that a region writes, and whether anything can see that.
    pub(super) fn written(&mut self, old: &Span, new: &Span, live: &Live) -> Vec<(Register, bool)> {
        let exec = Register::Sgpr(Sgpr::EXEC_LO);
        // Writes stay within the lanes that are on afterwards only if EXEC holds still.
        let steady = !old.writes.contains_key(&exec)
            && !new.writes.contains_key(&exec)
            && (new.matrix_ops == 0 || old.matrix_ops > 0);
        let mut registers: Vec<_> = old.writes.keys().chain(new.writes.keys()).copied().collect();
        registers.sort_unstable();
        registers.dedup();
        let observed = |register| {
            let mut writes = [old, new].into_iter().filter_map(|span| span.writes.get(&register));
            let narrow = steady && writes.all(|write| write.lanes == Lanes::ACTIVE);
            let lanes = if narrow { Lanes::ACTIVE } else { Lanes::ALL };
            (register, self.liveness.observes(old.exit, live, register, lanes))
        };
        registers.into_iter().map(observed).collect()
    }

    /// A reason to think that a region is wrong, found without any semantics.
    pub(super) fn mismatch(&mut self, old: &Span, new: &Span, live: &Live) -> Option<Mismatch> {
        if old.effects != new.effects {
            return Some(Mismatch::Effects(old.effects, new.effects));
        }
        let mut seen = self.written(old, new, live).into_iter().filter(|written| written.1);
        seen.find_map(|(register, _)| {
            match (old.writes.get(&register), new.writes.get(&register)) {
                (Some(_), None) => Some(Mismatch::Dropped(register)),
                (None, Some(write))
                    if !write.maybe_restored && !live.ignores_low_half(register) =>
                {
                    Some(Mismatch::Clobbered(register))
                }
                _ => None,
            }
        })
    }

    pub(super) fn region<'r>(
        &'r self,
        old: &'r Span,
        new: &'r Span,
        written: &[(Register, bool)],
        live: &Live,
    ) -> Region<'r> {
        let first = old.nodes.first().copied().unwrap_or(old.exit);
        Region {
            sides: [(self.b0.graph, old), (self.a0.graph, new)],
            dead: written.iter().filter(|written| !written.1).map(|written| written.0).collect(),
            multicast_masks: written
                .iter()
                .map(|written| written.0)
                .filter(|&r| live.ignores_low_half(r))
                .collect(),
            mode: self.b0.graph[first].mode,
            constants: self.b0.graph.notes.get(&first).map_or(Vec::new(), |n| n.constants.clone()),
        }
    }

    fn attempt(&mut self, old: &Span, new: &Span, live: &Live) -> Attempt {
        let written = self.written(old, new, live);
        let region = self.region(old, new, &written, live);
        let unasked = |answer| (None, Arc::new(answer));
        let (obligation, answer) = if let Some(answer) = self.mixed_spills(old, new) {
            unasked(answer)
        } else if old.is_pure && new.is_pure && written.iter().all(|written| !written.1) {
            unasked(Answer::Proved(Vec::new()))
        } else if let Some(obligation) = region.renamed().or_else(|| region.literal()) {
            // Without the constants, far more sites ask the same question.
            let general = Obligation { constants: Vec::new(), ..obligation.clone() };
            let (id, answer) = match self.oracle.ask(general) {
                (_, answer) if !matches!(*answer, Answer::Proved(_)) => self.oracle.ask(obligation),
                proved => proved,
            };
            (Some(id), answer)
        } else {
            unasked(Answer::Undecided(
                "the VGPR banks are not known here, or too many addresses are built".to_owned(),
            ))
        };
        Attempt { b0: old.clone(), a0: new.clone(), answer, obligation }
    }

    /// The prover takes all private memory for dead or none, so it cannot judge a region with both.
    fn mixed_spills(&self, old: &Span, new: &Span) -> Option<Answer> {
        let reaches_private = |graph: &Graph, id: NodeId| {
            graph[id]
                .instruction
                .is_some_and(|op| opcodes::is_private(&op) || op.mnemonic().starts_with("flat_"))
        };
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let reason =
            || "spills are mixed with accesses to the program's own private memory".to_owned();
        if new.spills.is_empty() {
            return None;
        } else if old.work(b0).any(|id| reaches_private(b0, id)) {
            return Some(Answer::Undecided(reason()));
        }
        let strays = new.work(a0).any(|id| !new.spills.contains(&id) && reaches_private(a0, id));
        strays.then(|| Answer::Unmodelled(reason()))
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch {
    #[error("B0 has {0} memory accesses or other effects here, and A0 has {1}")]
    Effects(u32, u32),
    #[error("B0 writes {0}, which is live, and A0 does not")]
    Dropped(Register),
    #[error("A0 overwrites {0}, which is live")]
    Clobbered(Register),
}
