//! Finds where the two sides are in step again after a difference. Nothing here is trusted: a wrong
//! guess costs time, or a verdict of undecided, but a region counts only with the prover's answer.
//!
//! The cheapest guess comes first: one B0 instruction and its replacement ([`single`]). Then come
//! regions up to the next place where the sides agree ([`cuts`]), and then those widened in both
//! directions, up to the whole basic block.

mod cuts;
mod single;

use rjcheck_semantics::forms;
use rjcheck_semantics::model::{Fact, Model};

use super::check::prover::{Answer, Effort};
use super::check::region::{Bridge, Context, Trial};
use super::check::span::Span;
use super::check::steps::{has_same_words, in_step};
use super::check::walk::{Action, Proposal, Run, Search};
use super::check::{Analyses, Case, Pair};
use super::flow::{Graph, Kind, NodeId};

/// After this many failed regions, the rest of a kernel is left unchecked.
const MOST_FAILURES: usize = 32;
/// After this many, the kernel is taken to be wrong, and regions are widened only to earlier failures.
const THOROUGH_FAILURES: usize = 3;
/// How many instructions the wider regions for one difference may have, all together.
const MOST_WIDENED: usize = 4096;
/// How many instructions must agree for the sides to count as in step.
const CONVINCING_RUN: usize = 3;

pub struct Widening;

struct Searcher<'a, 'r> {
    case: &'r Case<'a>,
    analyses: &'r mut Analyses<'a>,
    /// Some earlier region has no certificate.
    has_failed: bool,
}

/// A region, and how many strides before the difference it starts.
type Candidate = (usize, [Span; 2]);

fn anchor(graph: &Graph, at: NodeId) -> Option<NodeId> {
    graph.skip_glue(at, |_| ())
}

/// The fact for which a B0 instruction needs a rewrite.
pub fn needs_rewrite(case: &Case, id: NodeId) -> Option<Fact> {
    let instruction = case.b0.graph[id].instruction.as_ref()?;
    forms::illegal_on_a0(instruction, case.model)
        .or_else(|| forms::condition_on_a0(instruction, &Model::default()))
}

pub fn stays_in_step(case: &Case, mut at: Pair) -> bool {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    for run in 0..CONVINCING_RUN {
        let (Some(b), Some(a)) = (anchor(b0, at.0), anchor(a0, at.1)) else { return false };
        if !in_step(&b0[b], &a0[a]) {
            return run > 0 && needs_rewrite(case, b).is_some();
        } else if b0[b].kind != Kind::Work {
            break;
        }
        at = (b0.next(b), a0.next(a));
    }
    true
}

fn is_open(bridge: &Bridge) -> bool {
    matches!(*bridge.answer, Answer::Undecided { .. }) && bridge.effort == Effort::Samples
}

fn propose(back: usize, bridge: Bridge) -> Proposal {
    Proposal::Region { back, bridge: Box::new(bridge) }
}

impl Search for Widening {
    fn propose<'a>(
        &mut self,
        case: &Case<'a>,
        analyses: &mut Analyses<'a>,
        run: Run,
        at: Pair,
    ) -> Proposal {
        if let Err(exceeded) = case.limits.check(0) {
            return Proposal::Stop(exceeded.to_string());
        } else if run.failures >= MOST_FAILURES {
            return Proposal::Stop(
                "too many sites failed; the rest of the kernel was not compared".to_owned(),
            );
        }
        let mut searcher = Searcher { case, analyses, has_failed: run.failures > 0 };
        let failed = match searcher.single(at, 0, Context::M0) {
            Ok(proved) => return propose(0, proved),
            Err(failed) => failed,
        };
        if let Some(longer) = searcher.lengthen(&run) {
            return propose(1, longer);
        }
        searcher.resolve(&run, at, failed)
    }
}

impl Searcher<'_, '_> {
    fn spans(&self, (b, a): Pair) -> [Span; 2] {
        [Span::empty(b, None), Span::empty(a, Some(self.case.resources[0].private_bytes))]
    }

    fn bridge(
        &mut self,
        spans: [Span; 2],
        context: Context,
        effort: Effort,
        may_solve: bool,
    ) -> Bridge {
        Bridge::new(self.case, self.analyses, spans, Trial { context, effort, may_solve })
    }

    /// After a failure, z3 is spent only on what samples could have refuted, and did not.
    fn is_worth_solving(&self, bridge: &Bridge) -> bool {
        !self.has_failed || matches!(*bridge.answer, Answer::Undecided { is_sampled: true, .. })
    }

    /// The region before may have ended too soon. A restore of a dead register is not needed there,
    /// but here it would be taken for the start of the next replacement.
    fn lengthen(&mut self, run: &Run) -> Option<Bridge> {
        let last = run.strides.last()?;
        let Action::Region(index) = last.action else { return None };
        let before = &run.bridges[index as usize];
        let mut length = before
            .certificate()
            .filter(|_| before.spans[0].length == 1)
            .map(|_| before.spans[1].length)?;
        for _ in 0..CONVINCING_RUN {
            let longer = self
                .single(last.at, length + 1, Context::M0)
                .ok()
                .filter(|it| it.spans[0].length == 1)?;
            let next = (
                anchor(self.case.b0.graph, longer.spans[0].exit)?,
                anchor(self.case.a0.graph, longer.spans[1].exit)?,
            );
            if stays_in_step(self.case, next) || self.single(next, 0, Context::M0).is_ok() {
                return Some(longer);
            }
            length = longer.spans[1].length;
        }
        None
    }

    /// Finds a region that proves with more context, or else chooses the one to report.
    fn resolve(&mut self, run: &Run, at: Pair, single: Option<Box<[Span; 2]>>) -> Proposal {
        let (b0, a0) = (self.case.b0.graph, self.case.a0.graph);
        let mut cuts = self.cuts(at);
        let is_convincing =
            |spans: &[Span; 2]| stays_in_step(self.case, (spans[0].exit, spans[1].exit));
        // The same words on other registers, or on another stepping, can stand for nothing else.
        let twin = has_same_words(&b0[at.0], &a0[at.1]).then(|| self.through(at, [1, 1])).flatten();
        let single = single.map(|single| *single);
        let is_site = needs_rewrite(self.case, at.0).is_some();
        let shortest = |spans: &[Span; 2]| {
            cuts.first().is_none_or(|cut| {
                cut[0].length + cut[1].length >= spans[0].length + spans[1].length
            })
        };
        let single = twin.or(single.filter(|it| (is_site || is_convincing(it)) && shortest(it)));
        let Some(local) = single.or_else(|| (!cuts.is_empty()).then(|| cuts.remove(0))) else {
            return match self.single(at, 0, Context::All) {
                Ok(proved) => propose(0, proved),
                Err(_) => Proposal::Nothing,
            };
        };
        let wider = self.wider(run, at, &local, cuts);
        let local = self.bridge(local, Context::All, Effort::Full, false);
        if local.certificate().is_some() {
            return propose(0, local);
        }
        // Samples get every candidate before z3 gets any.
        let mut left = Vec::new();
        for (back, spans) in wider {
            let bridge = self.bridge(spans, Context::All, Effort::Brief, false);
            let is_proved = bridge.certificate().is_some();
            left.extend(
                (is_proved || is_open(&bridge) && self.is_worth_solving(&bridge))
                    .then_some((back, bridge)),
            );
            if is_proved || self.case.limits.check(0).is_err() {
                break;
            }
        }
        let is_plainly_wrong = matches!(*local.answer, Answer::Refuted(_));
        // Once the verdict is lost, further sites are not worth z3's whole budget.
        let effort = if run.failures == 0 { Effort::Full } else { Effort::Brief };
        let local = match is_open(&local) && self.is_worth_solving(&local) {
            true => self.bridge(local.spans.clone(), Context::All, effort, true),
            false => local,
        };
        if local.certificate().is_some() {
            return propose(0, local);
        }
        let mut likely = None;
        for (back, bridge) in left {
            let bridge = if is_open(&bridge) {
                self.bridge(bridge.spans.clone(), Context::All, Effort::Brief, true)
            } else {
                bridge
            };
            match *bridge.answer {
                Answer::Proved { .. } => return propose(back, bridge),
                Answer::Undecided { is_sampled: true, .. } if is_plainly_wrong => {
                    _ = likely.get_or_insert((back, bridge))
                }
                _ => {}
            }
        }
        if run.failures < THOROUGH_FAILURES
            && let Ok(proved) = self.single(at, 0, Context::All)
        {
            return propose(0, proved);
        }
        // Samples that refute a part and not the whole suggest that the part was cut wrongly.
        match likely {
            Some((back, bridge)) => {
                propose(back, self.bridge(bridge.spans.clone(), Context::All, Effort::Full, true))
            }
            None => propose(0, local),
        }
    }

    /// The regions to try besides `local`, smallest first.
    fn wider(
        &self,
        run: &Run,
        at: Pair,
        local: &[Span; 2],
        cuts: Vec<[Span; 2]>,
    ) -> Vec<Candidate> {
        let is_failure = |action| matches!(action, Action::Region(index) if run.bridges[index as usize].certificate().is_none());
        let backs = (1..=run.strides.len().min(cuts::LONGEST_ORIGINAL))
            .map(|back| (back, run.strides[run.strides.len() - back].action));
        let failures: Vec<_> = backs.clone().filter(|it| is_failure(it.1)).map(|it| it.0).collect();
        let mut starts: Vec<_> =
            failures.first().into_iter().chain(failures.last()).copied().collect();
        let mut candidates = Vec::new();
        let mut ends = vec![(local[0].exit, local[1].exit)];
        if run.failures < THOROUGH_FAILURES {
            let farthest = backs.clone().count();
            starts.extend(
                backs.map(|it| it.0).filter(|&back| back.is_power_of_two() || back == farthest),
            );
            candidates.extend(cuts.into_iter().chain(self.onwards(local)).map(|spans| (0, spans)));
            let farthest = candidates.iter().max_by_key(|it| it.1[0].length + it.1[1].length);
            ends.extend(farthest.map(|it| (it.1[0].exit, it.1[1].exit)));
        }
        starts.sort_unstable();
        starts.dedup();
        for (position, &end) in ends.iter().enumerate() {
            for &back in starts.iter().filter(|&back| position == 0 || Some(back) == starts.last())
            {
                let start = run.strides[run.strides.len() - back].at;
                candidates.extend(self.between(start, at, end).map(|spans| (back, spans)));
            }
        }
        candidates
            .sort_by_key(|(back, [old, new])| (!failures.contains(back), old.length + new.length));
        candidates.dedup_by_key(|(back, [old, new])| (*back, old.length, new.length));
        let mut size = 0;
        candidates.retain(|(_, [old, new])| {
            size += old.length + new.length;
            size <= MOST_WIDENED
        });
        candidates
    }
}
