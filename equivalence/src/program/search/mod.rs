//! Finds where the two sides are in step again after a difference. Nothing here is trusted: a wrong
//! guess costs time, or a verdict of undecided, but a region counts only with the prover's answer.
//!
//! The cheapest guesses come first: the same instructions in another order ([`reordered`]), and one
//! B0 instruction and its replacement ([`single`]). Then come
//! regions up to the next place where the sides agree ([`cuts`]), and then those widened in both
//! directions, up to the whole basic block.

mod copies;
mod cuts;
mod reordered;
mod single;

pub use copies::copies;

use std::collections::BTreeSet;

use rjcheck_semantics::forms;
use rjcheck_semantics::isa::Register;
use rjcheck_semantics::model::{Fact, Model};

use super::check::prover::{Answer, Effort, Glance};
use super::check::region::{Bridge, Context, Trial, inputs};
use super::check::span::{Span, end_of_slots};
use super::check::steps::{has_same_words, in_step};
use super::check::walk::{Action, Proposal, Run, Search};
use super::check::{Analyses, Case, NodePair};
use super::flow::{Graph, Kind, LaneSet, NodeId};
use crate::side::{A0, B0};

/// After this many failed regions, the rest of a kernel is left unchecked.
const MOST_FAILURES: usize = 32;
/// After this many, the kernel is taken to be wrong, and regions are widened only to earlier failures.
const THOROUGH_FAILURES: usize = 3;
/// How many instructions the wider regions for one difference may have, all together.
const MOST_WIDENED: usize = 3072;
/// How many of the smallest wider regions go to z3, besides the largest.
const MOST_SOLVED: usize = 2;
/// A region of at most this many B0 instructions is cheap to try.
const SHORT: usize = 6;
/// In a longer region than this, samples may agree only because floats have become NaNs.
const MODEST: usize = 48;
/// How many instructions must agree for the sides to count as in step.
const CONVINCING_RUN: usize = 3;

#[derive(Default)]
pub struct Widening {
    /// Where B0's own private memory ends. It is worked out at the first difference.
    spill_floor: Option<u64>,
}

struct Searcher<'a, 'r> {
    case: &'r Case<'a>,
    analyses: &'r mut Analyses<'a>,
    /// Some earlier region has no certificate.
    has_failed: bool,
    spill_floor: u64,
}

/// A region, and how many strides before the difference it starts.
type Candidate = (usize, [Span; 2]);

/// A region around one that failed.
struct Wider {
    back: usize,
    spans: [Span; 2],
    /// It takes in another difference, which may undo the first.
    is_joint: bool,
}

fn anchor(graph: &Graph, at: NodeId) -> Option<NodeId> {
    graph.skip_glue(at, |_| ())
}

/// The fact for which a B0 instruction needs a rewrite.
pub fn needs_rewrite(case: &Case, id: NodeId) -> Option<Fact> {
    let instruction = case.b0.graph[id].instruction.as_ref()?;
    forms::illegal_on_a0(instruction, case.model)
        .or_else(|| forms::condition_on_a0(instruction, &Model::default()))
}

pub fn stays_in_step(case: &Case, mut at: NodePair) -> bool {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    for run in 0..CONVINCING_RUN {
        let (Some(b0_id), Some(a0_id)) = (anchor(b0, at[B0]), anchor(a0, at[A0])) else {
            return false;
        };
        if !in_step(&b0[b0_id], &a0[a0_id]) {
            return run > 0 && needs_rewrite(case, b0_id).is_some();
        } else if b0[b0_id].kind != Kind::Work {
            break;
        }
        at = [b0.next(b0_id), a0.next(a0_id)];
    }
    true
}

/// The registers that A0 reads at the start of a region although B0 has no use for them.
pub fn private_inputs(
    case: &Case,
    analyses: &mut Analyses,
    [b0, a0]: &[Span; 2],
) -> BTreeSet<Register> {
    let live = analyses.liveness.before(b0.start);
    let mut inputs = &inputs(case.a0.graph, a0) - &inputs(case.b0.graph, b0);
    inputs.retain(|&register| {
        !live.observes(register, LaneSet::ACTIVE, &mut analyses.liveness.masks)
    });
    inputs
}

/// A function declares no private size, but the fixed slots that it uses on B0 are no spills.
fn spill_floor(case: &Case) -> u64 {
    let resources = case.resources[B0];
    let own = if resources.dynamic_stack { end_of_slots(case.b0.graph) } else { 0 };
    resources.private_bytes.max(own.unsigned_abs())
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
        at: NodePair,
    ) -> Proposal {
        if let Err(exceeded) = case.limits.check(0) {
            return Proposal::Stop(exceeded.to_string());
        } else if run.failures >= MOST_FAILURES {
            return Proposal::Stop(
                "too many sites failed; the rest of the kernel was not compared".to_owned(),
            );
        }
        let spill_floor = *self.spill_floor.get_or_insert_with(|| spill_floor(case));
        let mut searcher = Searcher { case, analyses, has_failed: run.failures > 0, spill_floor };
        if let Some(proved) = searcher.reordered(at) {
            return propose(0, proved);
        }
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
    fn spans(&self, [b0, a0]: NodePair) -> [Span; 2] {
        [Span::empty(b0, None), Span::empty(a0, Some(self.spill_floor))]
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
            .filter(|_| before.spans[B0].length == 1)
            .map(|_| before.spans[A0].length)?;
        for _ in 0..CONVINCING_RUN {
            let longer = self
                .single(last.at, length + 1, Context::M0)
                .ok()
                .filter(|it| it.spans[B0].length == 1)?;
            let next = [
                anchor(self.case.b0.graph, longer.spans[B0].exit)?,
                anchor(self.case.a0.graph, longer.spans[A0].exit)?,
            ];
            if stays_in_step(self.case, next) || self.single(next, 0, Context::M0).is_ok() {
                return Some(longer);
            }
            length = longer.spans[A0].length;
        }
        None
    }

    /// The smallest region at `at` whose end is likely to be right, and other cuts.
    fn local(
        &self,
        at: NodePair,
        single: Option<[Span; 2]>,
    ) -> Option<([Span; 2], Vec<[Span; 2]>)> {
        let (b0, a0) = (self.case.b0.graph, self.case.a0.graph);
        let mut cuts = self.cuts(at);
        // The same words on other registers, or on another stepping, can stand for nothing else.
        let twin =
            has_same_words(&b0[at[B0]], &a0[at[A0]]).then(|| self.through(at, [1, 1])).flatten();
        let size = |spans: &[Span; 2]| spans[B0].length + spans[A0].length;
        let is_likely = |spans: &[Span; 2]| {
            (needs_rewrite(self.case, at[B0]).is_some()
                || stays_in_step(self.case, [spans[B0].exit, spans[A0].exit]))
                && cuts.first().is_none_or(|cut| size(cut) >= size(spans))
        };
        let local = twin
            .or(single.filter(is_likely))
            .or_else(|| (!cuts.is_empty()).then(|| cuts.remove(0)))?;
        Some((local, cuts))
    }

    /// `local` from the earliest region of `run` in which A0 made a value of its own that it reads.
    fn with_carriers(&mut self, run: &Run, at: NodePair, local: [Span; 2]) -> Candidate {
        let inputs = private_inputs(self.case, self.analyses, &local);
        let last_writer = |register| {
            let writes = |action| matches!(action, Action::Region(index) if run.bridges[index as usize].spans[A0].writes.contains_key(register));
            run.strides
                .iter()
                .rev()
                .position(|stride| writes(stride.action))
                .map(|position| position + 1)
        };
        let whole = inputs.iter().filter_map(last_writer).max().and_then(|back| {
            let start = run.strides[run.strides.len() - back].at;
            Some((back, self.between(start, at, [local[B0].exit, local[A0].exit])?))
        });
        whole.unwrap_or((0, local))
    }

    /// The wider regions that are worth their terms. A long one is only if passing the samples means
    /// something: they refuted the part, and they could have refuted the whole.
    fn promising(&mut self, wider: Vec<Wider>, is_part_refuted: bool) -> Vec<(Wider, Glance)> {
        let mut promising = Vec::new();
        for region in wider {
            let is_short = region.spans[B0].length <= SHORT;
            // One NaN among the factors of a product hides every other difference.
            let has_product = region.spans[B0].matrix_ops > 0;
            if self.case.limits.check(0).is_ok()
                && (is_short || is_part_refuted && (region.is_joint || !has_product))
            {
                match Bridge::glance(self.case, self.analyses, &region.spans) {
                    Glance::Unclear if !is_short => {}
                    Glance::Differs => {}
                    Glance::Agrees if !has_product && region.spans[B0].length <= MODEST => {
                        promising.push((region, Glance::Agrees))
                    }
                    _ => promising.push((region, Glance::Unclear)),
                }
            }
        }
        if promising.len() > MOST_SOLVED {
            promising.drain(MOST_SOLVED..promising.len() - 1);
        }
        promising
    }

    /// Finds a region that proves with more context, or else chooses the one to report.
    fn resolve(&mut self, run: &Run, at: NodePair, single: Option<Box<[Span; 2]>>) -> Proposal {
        let Some((local, cuts)) = self.local(at, single.map(|single| *single)) else {
            return self
                .single(at, 0, Context::All)
                .map_or(Proposal::Nothing, |proved| propose(0, proved));
        };
        let wider = self.wider(run, at, &local, cuts);
        let (local_back, local) = self.with_carriers(run, at, local);
        let mut local = self.bridge(local, Context::All, Effort::Full, false);
        if local.certificate().is_some() {
            return propose(local_back, local);
        }
        // Samples get every candidate before z3 gets any.
        let is_plainly_wrong = matches!(*local.answer, Answer::Refuted(_));
        let open = self.promising(wider, is_plainly_wrong);
        if is_open(&local) && self.is_worth_solving(&local) {
            // Once the verdict is lost, further sites are not worth z3's whole budget.
            let effort = if self.has_failed { Effort::Brief } else { Effort::Full };
            local = self.bridge(local.spans.clone(), Context::All, effort, true);
        }
        if local.certificate().is_some() {
            return propose(local_back, local);
        }
        let mut likely = None;
        for (Wider { back, spans, is_joint }, glance) in open {
            let mut bridge = self.bridge(spans, Context::All, Effort::Brief, false);
            let is_easy = glance == Glance::Agrees || bridge.spans.iter().all(|span| span.is_pure);
            if is_open(&bridge) && is_easy && self.is_worth_solving(&bridge) {
                bridge = self.bridge(bridge.spans.clone(), Context::All, Effort::Brief, true);
            }
            match *bridge.answer {
                Answer::Proved { .. } => return propose(back, bridge),
                // Samples that refute a part and not the whole suggest that the part was cut wrongly.
                Answer::Undecided { .. }
                    if is_plainly_wrong && is_joint && glance == Glance::Agrees =>
                {
                    likely.get_or_insert((back, bridge));
                }
                _ => {}
            }
        }
        match (likely, (run.failures < THOROUGH_FAILURES).then(|| self.single(at, 0, Context::All)))
        {
            (_, Some(Ok(proved))) => propose(0, proved),
            (Some((back, bridge)), _) if self.has_failed => propose(back, bridge),
            (Some((back, bridge)), _) => {
                propose(back, self.bridge(bridge.spans.clone(), Context::All, Effort::Full, true))
            }
            (None, _) => propose(local_back, local),
        }
    }

    /// The regions to try besides `local`, smallest first.
    fn wider(
        &self,
        run: &Run,
        at: NodePair,
        local: &[Span; 2],
        cuts: Vec<[Span; 2]>,
    ) -> Vec<Wider> {
        let is_failure = |action| matches!(action, Action::Region(index) if run.bridges[index as usize].certificate().is_none());
        let backs = (1..=run.strides.len().min(cuts::LONGEST_ORIGINAL))
            .map(|back| (back, run.strides[run.strides.len() - back].action));
        let failures: Vec<_> = backs.clone().filter(|it| is_failure(it.1)).map(|it| it.0).collect();
        let mut starts: Vec<_> =
            failures.first().into_iter().chain(failures.last()).copied().collect();
        let mut candidates = Vec::new();
        // The last cut is the end of the block, whatever lies between.
        let joint: Vec<_> =
            cuts.iter().rev().skip(1).map(|[b0, a0]| (b0.length, a0.length)).collect();
        let mut ends = vec![[local[B0].exit, local[A0].exit]];
        if run.failures < THOROUGH_FAILURES {
            let farthest = backs.clone().count();
            starts.extend(
                backs.map(|it| it.0).filter(|&back| back.is_power_of_two() || back == farthest),
            );
            candidates.extend(cuts.into_iter().chain(self.onwards(local)).map(|spans| (0, spans)));
            let farthest = candidates.iter().max_by_key(|it| it.1[B0].length + it.1[A0].length);
            ends.extend(farthest.map(|it| [it.1[B0].exit, it.1[A0].exit]));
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
            .sort_by_key(|(back, [b0, a0])| (!failures.contains(back), b0.length + a0.length));
        candidates.dedup_by_key(|(back, [b0, a0])| (*back, b0.length, a0.length));
        let mut size = 0;
        candidates.retain(|(_, [b0, a0])| {
            size += b0.length + a0.length;
            size <= MOST_WIDENED
        });
        let wider = candidates.into_iter().map(|(back, spans)| {
            let is_joint = failures.contains(&back)
                || back == 0 && joint.contains(&(spans[B0].length, spans[A0].length));
            Wider { back, spans, is_joint }
        });
        wider.collect()
    }
}
