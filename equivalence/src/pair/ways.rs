//! Judges waits and spacing on a path that merges many ways, without following each of them.
//!
//! The rules on the instruction stream run over the graph of all ways. What B0 has completed, though,
//! depends on the way that it takes in the same state as A0. So both sides are cut into stretches, and
//! each stretch is compared once for each combination of its guards that can hold.
//!
//! No complaint means that no way has one. A complaint may concern a way that no state takes.

use super::paths::Path;
use super::prove::{Claim, Prover};
use super::run::Run;
use super::{Problem, links};
use crate::side::{A0, B0};
use crate::stream::{self, Breach, Code, Judgement, Leaves, Link, Step, Strength, is_observed};
use crate::term::{Symbolic, Term};
use rjcheck_semantics::hazard::{Site, Start};
use rjcheck_semantics::hwreg::Field;
use rjcheck_semantics::isa::Vgpr;
use rjcheck_semantics::model::Fact;
use rjcheck_semantics::word::Bit;
use rjcheck_semantics::world::Condition;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;

/// A stretch with more combinations of guards than this is left to single paths.
const MAX_CASES: usize = 256;

type Guard<'a> = Bit<Term<'a>>;

/// The ways of one side. Each step is a block, and so is the end.
struct Graph<'r, 'a> {
    run: &'r Run<Symbolic<'a>, Term<'a>>,
    successors: Vec<Vec<usize>>,
    is_left: bool,
}

impl Code for Graph<'_, '_> {
    fn starts(&self) -> impl Iterator<Item = (usize, Start)> {
        [(0, Start::Fragment)].into_iter()
    }

    fn blocks(&self) -> usize {
        self.successors.len()
    }

    fn sites(&self, block: usize) -> Range<u32> {
        block as u32..self.end().min(block + 1) as u32
    }

    fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.successors[block].iter().copied()
    }

    fn leaves(&self, block: usize) -> Option<Leaves> {
        (self.is_left && block == self.end()).then_some(Leaves::ForGood(Site::END))
    }

    fn step(&self, site: Site) -> Option<Step<'_>> {
        let step = self.run.steps.get(site.0 as usize)?;
        Some(Step { site, instruction: &step.instruction, banks: step.banks.unwrap_or_default() })
    }

    fn last_vgpr(&self) -> Option<Vgpr> {
        None
    }
}

impl<'r, 'a> Graph<'r, 'a> {
    fn new(run: &'r Run<Symbolic<'a>, Term<'a>>, is_left: bool) -> Self {
        let mut successors = vec![Vec::new(); run.steps.len() + 1];
        run.edges.iter().for_each(|&(from, to)| successors[from].push(to));
        // A side that merges nothing keeps no edges, and `s_endpgm` has none.
        for (step, next) in successors[..run.steps.len()].iter_mut().enumerate() {
            next.dedup();
            next.extend(next.is_empty().then_some(step + 1));
        }
        Graph { run, successors, is_left }
    }

    fn end(&self) -> usize {
        self.run.steps.len()
    }

    fn is_guarded(&self, step: usize) -> bool {
        self.run.guard(step).known() != Some(true)
    }

    /// Whether whatever runs the step `from` goes on to `to` in just one way.
    fn leads_straight(&self, from: usize, to: Site) -> bool {
        let to = if to == Site::END { self.end() } else { to.0 as usize };
        let only =
            |&step: &usize| <[_; 1]>::try_from(&self.successors[step][..]).ok().map(|it| it[0]);
        std::iter::successors(Some(from), only).any(|step| step == to)
    }

    /// The steps at which all ways have met again. With `of_accesses`, only after ways that have one.
    fn meetings(&self, of_accesses: bool) -> Vec<usize> {
        let (mut meetings, mut is_due) = (Vec::new(), false);
        for step in 0..=self.end() {
            if self.is_guarded(step) {
                is_due |= !of_accesses || self.run.steps[step].instruction.memory().is_some();
            } else if std::mem::take(&mut is_due) {
                meetings.push(step);
            }
        }
        meetings
    }

    /// Those of `steps` that [`Strength`] has to see.
    fn counted(&self, steps: Range<usize>) -> Vec<usize> {
        let counts = |&step: &usize| {
            let instruction = &self.run.steps[step].instruction;
            instruction.is_wait()
                || is_observed(instruction)
                || Field::set_by(instruction).is_some()
        };
        steps.filter(counts).collect()
    }

    /// Whether merging has lost nothing that single paths would show.
    fn is_exact(&self, problem: &Problem) -> bool {
        let (run, log) = (self.run, &self.run.log);
        // Such an access is taken to be aligned unless its terms show otherwise, as on one way they may.
        let is_presumed = |&(_, condition, holds): &(_, _, _)| {
            condition == Condition::Legal(Fact::Ds2Align) && holds != Term::Const(1)
        };
        log.events.iter().all(|event| !self.is_guarded(event.step))
            && run.steps.iter().all(|step| step.banks.is_some())
            && (problem.model.keeps_policy() || !log.requirements.iter().any(is_presumed))
            && (problem.allow == Default::default() || !run.floats.are_mixed())
    }
}

struct Ways<'r, 'a, 's> {
    path: &'r Path<'a>,
    prover: &'r Prover<'a, 's>,
    sides: [Graph<'r, 'a>; 2],
}

impl<'a> Ways<'_, 'a, '_> {
    fn implies(&self, given: &[Guard<'a>], holds: Guard<'a>) -> bool {
        given.iter().any(|it| it.0 == holds.0)
            || self.prover.holds_abstractly(&Claim { given: given.to_vec(), holds })
    }

    /// Each of `guards` or else its inverse, in every combination that is not shown to be impossible.
    fn cases(&self, guards: &[Guard<'a>]) -> Option<Vec<Vec<Guard<'a>>>> {
        guards.iter().try_fold(vec![Vec::new()], |cases, &guard| {
            let extended = cases.iter().flat_map(|case: &Vec<_>| {
                let possible = [guard, !guard].into_iter().filter(|&it| !self.implies(case, !it));
                possible.map(|it| [&case[..], &[it]].concat())
            });
            Some(Vec::from_iter(extended)).filter(|all| all.len() <= MAX_CASES)
        })
    }

    /// Where the sides may be cut. Any places are sound, and these mostly keep a branch with its twin.
    fn cuts(&self) -> Vec<[usize; 2]> {
        let mut lists =
            [false, true].into_iter().map(|it| self.sides.each_ref().map(|side| side.meetings(it)));
        let [b0, a0] = lists.find(|[b0, a0]| b0.len() == a0.len()).unwrap_or_default();
        b0.into_iter().zip(a0).map(Into::into).collect()
    }

    /// The steps that count in one stretch, for each way through both sides that a state may take.
    fn through(&self, from: [usize; 2], to: [usize; 2]) -> Option<Vec<[Vec<usize>; 2]>> {
        let counted = [B0, A0].map(|side| self.sides[side].counted(from[side]..to[side]));
        let mut guards = Vec::<Guard<'a>>::new();
        for (side, steps) in self.sides.iter().zip(&counted) {
            for guard in
                steps.iter().filter(|&&it| side.is_guarded(it)).map(|&it| side.run.guard(it))
            {
                guards.extend(guards.iter().all(|it| it.0 != guard.0).then_some(guard));
            }
        }
        let way = |case: Vec<Guard<'a>>| {
            [B0, A0].map(|side| {
                let graph = &self.sides[side];
                let runs = |&step: &usize| {
                    !graph.is_guarded(step) || case.iter().any(|it| it.0 == graph.run.guard(step).0)
                };
                counted[side].iter().copied().filter(runs).collect()
            })
        };
        Some(self.cases(&guards)?.into_iter().map(way).collect())
    }

    /// Sees that A0 has completed what B0 has. Returns each A0 step with each B0 step whose work it may do.
    fn compare_waits(
        &self,
        problem: &Problem,
        judgement: &mut Judgement,
    ) -> Option<BTreeSet<[usize; 2]>> {
        let (mut from, ends) = ([0, 0], self.sides.each_ref().map(Graph::end));
        let mut strength = Strength::new(&problem.model, Start::Fragment);
        let all = links::of(self.path, &links::counterparts(self.path));
        // The links within one way, by position, unless it has only one end of some link.
        let within = |way: &[Vec<usize>; 2]| {
            let position = |side: usize, step| way[side].binary_search(&step).ok();
            let placed =
                all.iter().filter_map(|it| match (position(B0, it.b0), position(A0, it.a0)) {
                    (None, None) => None,
                    (b0, a0) => Some(b0.zip(a0).map(|(b0, a0)| Link { b0, a0, ..*it })),
                });
            placed.collect::<Option<Vec<_>>>()
        };
        for to in self.cuts().into_iter().filter(|&cut| cut != ends).chain([ends]) {
            let ways = self.through(from, to)?;
            let links: Option<Vec<_>> = ways.iter().map(within).collect();
            if to != ends && (ways.len() < 2 || links.is_none()) {
                continue;
            }
            let before = std::mem::take(&mut strength);
            for (way, links) in ways.iter().zip(links?) {
                let [b0, a0] = [B0, A0].map(|side| {
                    Vec::from_iter(
                        way[side].iter().filter_map(|&it| self.sides[side].step(Site(it as u32))),
                    )
                });
                let mut after = before.clone();
                after.advance([&b0, &a0], &links, Site::END, judgement);
                strength.join(&after, false);
            }
            from = to;
        }
        if self.sides[A0].is_left {
            strength.leave(Site::END, judgement);
        }
        Some(all.iter().map(|link| [link.a0, link.b0]).collect())
    }

    /// Whether B0 has its breach between `producer` and `consumer` in every state in which A0 has `new`.
    /// That both have one on some way is not enough.
    fn entails(
        &self,
        linked: &BTreeSet<[usize; 2]>,
        new: Breach,
        [producer, consumer]: [Site; 2],
    ) -> bool {
        use Fact::*;
        let [b0, a0] = &self.sides;
        if b0.leads_straight(0, consumer) {
            return true;
        }
        // The other rules do not keep their producers apart where ways meet, or have none.
        let keeps_producers = matches!(
            new.fact,
            LoadPending
                | SourceXcnt
                | MsbXcnt
                | AtomicXcnt
                | VmVsrc
                | VaVdst
                | TransGap
                | WmmaFloatGap
                | WmmaReuse
        );
        let old = producer.0 as usize;
        if !keeps_producers || old >= b0.end() || producer == consumer {
            return false;
        }
        let mine = new.producer.map(|site| site.0 as usize).filter(|&step| step < a0.end());
        // `compare_waits` shows that an access is not pending at the end unless its original is.
        let is_as_pending = (new.fact, consumer) == (LoadPending, Site::END)
            && mine.is_some_and(|it| linked.range([it, 0]..[it + 1, 0]).eq([&[it, old]]));
        let given: Vec<_> =
            mine.into_iter().chain([new.consumer.0 as usize]).map(|it| a0.run.guard(it)).collect();
        is_as_pending || b0.leads_straight(old, consumer) && self.implies(&given, b0.run.guard(old))
    }
}

/// What any of the ways that `path` merges may break, or `None` if only single paths can tell.
pub fn judge<'a>(problem: &Problem, path: &Path<'a>, prover: &Prover<'a, '_>) -> Option<Judgement> {
    let sides =
        [&path.sides.b0, &path.sides.a0].map(|run| Graph::new(run, path.sides.a0.exit.goes_on()));
    if !sides.iter().all(|side| side.is_exact(problem)) {
        return None;
    }
    let (ways, mut waits) = (Ways { path, prover, sides }, Judgement::default());
    let linked = match path.sides.is_matched() {
        true => ways.compare_waits(problem, &mut waits)?,
        false => BTreeSet::new(),
    };
    let [b0, a0] = &ways.sides;
    let originals = LazyCell::new(|| links::originals(&b0.run.steps, &a0.run.steps));
    let originals = |site: Site| originals[site.0 as usize].clone();
    let entails = |new, old| ways.entails(&linked, new, old);
    let is_copy = links::copies(&b0.run.steps, &a0.run.steps);
    let mut judgement = stream::judge_where(&problem.model, b0, a0, originals, &is_copy, &entails);
    judgement.complaints.append(&mut waits.complaints);
    judgement.assumptions |= waits.assumptions;
    Some(judgement)
}
