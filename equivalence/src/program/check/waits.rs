//! Follows the pending accesses of both sides along the strides of the walk.

use rjcheck_semantics::hazard::{Site, Start, counts};
use rjcheck_semantics::hwreg::Field;
use rjcheck_semantics::isa::{Instruction, MemoryKind, Unit};
use rustc_hash::FxHashMap;

use super::span::Span;
use super::walk::{Action, Arrival, Position, Stride, Walk, glue};
use super::{Accounted, Case, hazards};
use crate::pair::Route;
use crate::program::flow::{Graph, Kind, NodeId};
use crate::program::report::Log;
use crate::side::{A0, B0};
use crate::stream::{Code, Judgement, Link, Step, Strength, is_observed, is_scoped};
use crate::worklist::Worklist;

/// After this many changes at one place, accesses there are taken to have any age.
const PATIENCE: u8 = 6;

/// Where a state is kept: before the glue of a stride, or after it.
type Place = (Position, bool);

struct Follower<'a> {
    case: &'a Case<'a>,
    walk: &'a Walk,
    /// The strides that a merge leads to.
    is_met: Vec<bool>,
    /// The strides that come after each transfer.
    next: FxHashMap<Position, Vec<Position>>,
    /// Each with how often it has changed.
    states: FxHashMap<Place, (Strength, u8)>,
    stale: Worklist<(NodeId, Place)>,
    judgement: Judgement,
}

fn matters(instruction: &Instruction) -> bool {
    instruction.is_wait() || is_observed(instruction) || Field::set_by(instruction).is_some()
}

fn steps(graph: &Graph, nodes: impl Iterator<Item = NodeId>) -> impl Iterator<Item = Step<'_>> {
    nodes.filter_map(|id| graph.step(Site(id.0))).filter(|step| matters(step.instruction))
}

/// Whether a copied instruction may be more than a plain access.
fn is_event(instruction: &Instruction) -> bool {
    match instruction.memory() {
        Some(memory) => {
            !matches!(memory.kind, MemoryKind::Load | MemoryKind::Store) || is_scoped(instruction)
        }
        None => instruction.unit() != Unit::Lds,
    }
}

/// The nodes on one path through a span, unless `taken` names none.
fn path(graph: &Graph, span: &Span, taken: &[bool]) -> Option<Vec<NodeId>> {
    let (mut taken, mut path, mut next) = (taken.iter(), Vec::new(), span.start);
    for &id in &span.nodes {
        if id == next {
            path.push(id);
            let edge = graph[id].kind == Kind::Branch && *taken.next()?;
            next = graph.successors(id)[usize::from(edge)];
        }
    }
    Some(path)
}

/// A quick test that a stride cannot make any wait complete less on A0 than on B0, whatever is pending. A0
/// must keep all the waits in B0's glue. A region may have at most one B0 access, which A0 either keeps, or
/// splits and then waits for in full. If every stride passes, the counters need not be followed.
///
/// Example: two `ds_load_b32` and `s_wait_dscnt 0` in place of one `ds_load_2addr_b32` pass. One load
/// in place of two does not: a later `s_wait_dscnt 2` would complete the load before them on B0 alone.
pub fn keeps_up(case: &Case, walk: &Walk, stride: &Stride) -> bool {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    let mut kept = steps(a0, glue(a0, stride.from[A0], stride.at[A0]));
    if !steps(b0, glue(b0, stride.from[B0], stride.at[B0]))
        .all(|b0_part| kept.any(|a0_part| a0_part.instruction == b0_part.instruction))
    {
        return false;
    }
    let Some([b0_part, a0_part]) = walk.bridge(stride).map(|bridge| &bridge.spans) else {
        return true;
    };
    let b0_steps: Vec<_> = steps(b0, b0_part.nodes.iter().copied()).collect();
    let mut a0_steps: Vec<_> = steps(a0, a0_part.nodes.iter().copied()).collect();
    let accesses = a0_steps.iter().filter(|it| !it.instruction.is_wait()).count();
    let [only] = b0_steps[..] else { return b0_steps.is_empty() && accesses == 0 };
    let is_straight =
        |graph: &Graph, span: &Span| span.nodes.iter().all(|&id| graph[id].kind != Kind::Branch);
    let is_alike = |step: &Step| {
        is_observed(step.instruction) && counts(step.instruction).eq(counts(only.instruction))
    };
    if !is_straight(b0, b0_part) || !is_straight(a0, a0_part) || !is_alike(&only) || accesses == 0 {
        return false;
    }
    let is_split_alike = a0_steps.iter().all(|it| it.instruction.is_wait() || is_alike(it));
    a0.skip_glue(a0_part.exit, |id| {
        a0_steps.extend(a0.step(Site(id.0)).filter(|it| it.instruction.is_wait()))
    });
    let waits = || {
        a0_steps
            .iter()
            .rev()
            .take_while(|it| it.instruction.is_wait())
            .map(|it| it.instruction.waits())
    };
    let is_drained = counts(only.instruction)
        .all(|(counter, _)| waits().any(|it| it.counter(counter) == Some(0)));
    is_split_alike && (accesses == 1 || is_drained)
}

pub fn check(case: &Case, walk: &Walk, log: &mut Log) -> Option<Accounted> {
    if walk.strides.iter().all(|stride| keeps_up(case, walk, stride)) {
        return hazards::report(case, walk, Judgement::default(), log);
    }
    follow_all(case, walk, log)
}

/// The analysis that [`keeps_up`] mostly saves.
pub fn follow_all(case: &Case, walk: &Walk, log: &mut Log) -> Option<Accounted> {
    let (mut next, mut is_met) =
        (FxHashMap::<_, Vec<_>>::default(), vec![false; walk.strides.len()]);
    let mut callees = FxHashMap::<_, Vec<_>>::default();
    let starts = || walk.starts.iter().filter(|start| (start.0 as usize) < walk.strides.len());
    for &(start, arrival) in starts() {
        if let Arrival::From(from) = arrival {
            next.entry(from).or_default().push(start);
        }
    }
    for &(start, arrival) in starts() {
        let Arrival::Return(call) = arrival else { continue };
        for &callee in next.get(&call).into_iter().flatten() {
            callees.entry(walk.frames(case, callee)).or_default().push(start);
        }
    }
    for (position, stride) in (0..).zip(&walk.strides) {
        match stride.action {
            Action::Merge(target) => is_met[target as usize] = true,
            Action::Transfer if case.b0.graph[stride.at[B0]].kind.returns() => {
                next.insert(
                    position,
                    callees.get(&walk.frames(case, position)).cloned().unwrap_or_default(),
                );
            }
            _ => {}
        }
    }
    let (states, stale, judgement) =
        (FxHashMap::default(), Worklist::new([]), Judgement::default());
    let mut follower = Follower { case, walk, is_met, next, states, stale, judgement };
    let start = if case.b0.graph.vgprs.is_some() { Start::Kernel } else { Start::Function };
    for entry in starts().filter(|entry| entry.1 == Arrival::Entry) {
        follower.flow_into((entry.0, false), &Strength::new(case.model, start));
    }
    let mut is_whole = true;
    while let Some((_, place)) = follower.stale.pop() {
        is_whole &= follower.follow(place).is_some();
    }
    hazards::report(case, walk, follower.judgement, log).filter(|_| is_whole)
}

impl<'a> Follower<'a> {
    fn flow_into(&mut self, place: Place, state: &Strength) {
        let is_changed = match self.states.get_mut(&place) {
            Some((stored, changes)) => {
                let is_changed = stored.join(state, *changes >= PATIENCE);
                *changes = changes.saturating_add(is_changed.into());
                is_changed
            }
            None => self.states.insert(place, (state.clone(), 0)).is_none(),
        };
        if is_changed {
            self.stale.push((self.walk.stride(place.0).at[B0], place));
        }
    }

    /// Runs from `place` to the next one. Gives `None` if a region's paths are not known.
    fn follow(&mut self, (first, mut is_past_glue): Place) -> Option<()> {
        let (b0, a0, walk) = (self.case.b0.graph, self.case.a0.graph, self.walk);
        let mut state = self.states[&(first, is_past_glue)].0.clone();
        // The glue of each side that has not been followed yet.
        let [mut b0_steps, mut a0_steps] = [Vec::new(), Vec::new()];
        for (position, stride) in (first..).zip(&walk.strides[first as usize..]) {
            let ([b0_id, a0_id], bridge) = (stride.at, walk.bridge(stride));
            if !std::mem::take(&mut is_past_glue) {
                b0_steps.extend(steps(b0, glue(b0, stride.from[B0], b0_id)));
                a0_steps.extend(steps(a0, glue(a0, stride.from[A0], a0_id)));
                if self.is_met[position as usize] {
                    self.advance(&mut state, [&b0_steps, &a0_steps], None, a0_id);
                    self.flow_into((position, true), &state);
                    return Some(());
                }
            }
            if let Some(bridge) = bridge {
                let Some(certificate) = bridge.certificate() else {
                    // What is pending after a wrong region would only give more of the same.
                    (b0_steps, a0_steps) = (Vec::new(), Vec::new());
                    state.forget();
                    continue;
                };
                // If a side of the region is empty, its glue is held back and compared with the next stride.
                // Example: A0 puts a new `v_mov_b32 v9, 0` before an `s_wait_alu` that both sides have.
                // Compared here, B0's wait would seem to have been dropped.
                let before = [(&mut b0_steps, 0), (&mut a0_steps, 1)].map(|(glue, side)| {
                    if bridge.spans[side].length == 0 { Vec::new() } else { std::mem::take(glue) }
                });
                let mut after: Option<Strength> = None;
                for route in certificate.routes() {
                    let mut state = state.clone();
                    self.take_route(&mut state, &bridge.spans, before.clone(), route)?;
                    _ = after.get_or_insert_with(|| state.clone()).join(&state, false);
                }
                state = after?;
                continue;
            }
            let mut link = None;
            if stride.action == Action::Copy
                && let Some(b0_step) = steps(b0, [b0_id].into_iter()).next()
            {
                link = is_observed(b0_step.instruction).then(|| Link {
                    b0: b0_steps.len(),
                    a0: a0_steps.len(),
                    is_event: is_event(b0_step.instruction),
                });
                b0_steps.push(b0_step);
                a0_steps.extend(steps(a0, [a0_id].into_iter()));
            }
            if !b0_steps.is_empty() || !a0_steps.is_empty() {
                self.advance(&mut state, [&b0_steps, &a0_steps], link, a0_id);
                b0_steps.clear();
                a0_steps.clear();
            }
            match stride.action {
                Action::Copy => continue,
                Action::Merge(target) => self.flow_into((target, true), &state),
                Action::Transfer => {
                    // Unlike `s_endpgm`, an abort does not wait for what is in flight.
                    if b0[b0_id].kind.is_open() || b0.leaves(b0_id) || b0[b0_id].aborts() {
                        state.leave(Site(a0_id.0), &mut self.judgement);
                    }
                    if b0[b0_id].kind.is_open() {
                        state.return_from_call();
                    }
                    for next in self.next.get(&position).cloned().unwrap_or_default() {
                        self.flow_into((next, false), &state);
                    }
                }
                _ => {}
            }
            break;
        }
        Some(())
    }

    fn advance(
        &mut self,
        state: &mut Strength,
        [b0, a0]: [&[Step]; 2],
        link: Option<Link>,
        end: NodeId,
    ) {
        let is_alike = b0.iter().map(|it| it.instruction).eq(a0.iter().map(|it| it.instruction));
        // A hint that counts is linked to nothing.
        let is_linked =
            a0.iter().filter(|it| is_observed(it.instruction)).count() == link.iter().count();
        if is_alike && is_linked && state.keeps_up() {
            a0.iter().for_each(|step| state.advance_alike(step));
        } else {
            state.advance([b0, a0], link.as_slice(), Site(end.0), &mut self.judgement);
        }
    }

    fn take_route(
        &mut self,
        state: &mut Strength,
        spans: &[Span; 2],
        mut sides: [Vec<Step<'a>>; 2],
        route: &Route,
    ) -> Option<()> {
        // The prover saw no glue, and counted only the steps that may be accesses or events.
        let mut ranks = [Vec::new(), Vec::new()];
        for (side, graph) in [self.case.b0.graph, self.case.a0.graph].into_iter().enumerate() {
            for step in steps(graph, path(graph, &spans[side], &route.taken[side])?.into_iter()) {
                let is_ranked =
                    graph[NodeId(step.site.0)].kind == Kind::Work && is_observed(step.instruction);
                ranks[side].extend(is_ranked.then_some(sides[side].len()));
                sides[side].push(step);
            }
        }
        let links = route
            .links
            .iter()
            .map(|it| Some(Link { b0: *ranks[B0].get(it.b0)?, a0: *ranks[A0].get(it.a0)?, ..*it }));
        let links = links.collect::<Option<Vec<_>>>()?;
        state.advance(
            [&sides[B0], &sides[A0]],
            &links,
            Site(spans[A0].exit.0),
            &mut self.judgement,
        );
        Some(())
    }
}
