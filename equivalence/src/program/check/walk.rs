//! Walks the two programs together, a stride at a time.

use rjcheck_semantics::forms;
use rjcheck_semantics::model::Class;
use rustc_hash::{FxHashMap, FxHashSet};

use super::builders::Unsettled;
use super::data::AddressPairs;
use super::region::Bridge;
use super::steps::in_step;
use super::{Analyses, Case, NodePair};
use crate::program::flow::{FrameId, Graph, Kind, NodeId};
use crate::program::report::{Log, Unmet};
use crate::side::{A0, B0};

/// For how many strides one side may be ahead in building an address.
const MOST_UNSETTLED: usize = 64;

/// The position of a stride in its walk.
pub type Position = u32;

/// The glue from `from` up to `at`, and then what is at `at`.
#[derive(Clone, Copy)]
pub struct Stride {
    pub from: NodePair,
    pub at: NodePair,
    pub action: Action,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// The next stride follows, as it does after a region.
    Copy,
    /// By its position among the bridges.
    Region(u32),
    Transfer,
    /// That stride has the same `at`.
    Merge(Position),
    /// Both sides loop for ever in glue.
    Spins,
    /// Nothing is known to correspond from here on.
    Stuck,
}

/// The straight code that the walk has just crossed, which it is willing to take back.
pub struct Run<'a> {
    pub strides: &'a [Stride],
    pub bridges: &'a [Bridge],
    /// How many regions of the whole walk have no certificate.
    pub failures: usize,
}

pub enum Proposal {
    /// A region that starts at the difference, or else this many strides before it.
    Region {
        back: usize,
        bridge: Box<Bridge>,
    },
    Nothing,
    /// The rest is not worth comparing, for this reason.
    Stop(String),
}

pub trait Search {
    fn propose<'a>(
        &mut self,
        case: &Case<'a>,
        analyses: &mut Analyses<'a>,
        run: Run,
        at: NodePair,
    ) -> Proposal;
}

#[derive(Default)]
pub struct Walk {
    pub strides: Vec<Stride>,
    pub bridges: Vec<Bridge>,
    /// Each stride that starts straight code, with what leads to it.
    pub starts: Vec<(Position, Arrival)>,
    /// The code addresses that are related.
    pub addresses: AddressPairs,
    /// For each A0 node, the first stride that crossed it.
    origins: Vec<Option<Position>>,
    /// The first stride at each B0 node, and the rare further ones.
    partners: Vec<Option<Position>>,
    more_partners: FxHashMap<NodePair, Position>,
    pub(super) queue: Vec<(NodePair, Arrival)>,
    pub(super) computed: Vec<Position>,
    failures: usize,
    pub(super) unmet: Vec<Unmet>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    Entry,
    /// Along an edge of this transfer.
    From(Position),
    /// After this call, from the returns of its callees.
    Return(Position),
}

/// The glue from `from` up to the node `to`.
pub fn glue(graph: &Graph, from: NodeId, to: NodeId) -> impl Iterator<Item = NodeId> {
    let first = Some(from).filter(|&id| id != to);
    std::iter::successors(first, move |&id| Some(graph.next(id)).filter(|&id| id != to))
}

impl Walk {
    pub(super) fn new<'a>(
        case: &Case<'a>,
        analyses: &mut Analyses<'a>,
        search: &mut dyn Search,
        entries: &[NodePair],
        addresses: AddressPairs,
        log: &mut Log,
    ) -> Walk {
        let queue = entries.iter().rev().map(|&pair| (pair, Arrival::Entry)).collect();
        let mut walk = Walk {
            addresses,
            queue,
            partners: vec![None; case.b0.graph.nodes.len()],
            ..Walk::default()
        };
        let mut followed = FxHashSet::default();
        'all: while !walk.queue.is_empty() {
            while let Some((start, arrival)) = walk.queue.pop() {
                walk.starts.push((walk.strides.len() as Position, arrival));
                if let Err(reason) = walk.run(case, analyses, search, start, log) {
                    walk.unmet.push(reason);
                    break 'all;
                }
            }
            // The code just walked may have shown which addresses belong together.
            let edges = walk
                .computed
                .iter()
                .flat_map(|&from| walk.targets(case, from).into_iter().map(move |to| (to, from)));
            walk.queue = edges
                .filter(|&edge| followed.insert(edge))
                .map(|(to, from)| (to, Arrival::From(from)))
                .collect();
        }
        walk.origins = vec![None; case.a0.graph.nodes.len()];
        for position in (0..walk.strides.len() as Position).rev() {
            let mut origins = std::mem::take(&mut walk.origins);
            walk.nodes(case, position, 1).for_each(|id| origins[id.index()] = Some(position));
            walk.origins = origins;
        }
        walk
    }

    pub fn stride(&self, position: Position) -> &Stride {
        &self.strides[position as usize]
    }

    pub fn bridge(&self, stride: &Stride) -> Option<&Bridge> {
        if let Action::Region(index) = stride.action {
            self.bridges.get(index as usize)
        } else {
            None
        }
    }

    /// The stride that accounts for an A0 node.
    pub fn origin(&self, id: NodeId) -> Option<&Stride> {
        self.origins[id.index()].map(|position| self.stride(position))
    }

    /// The stride that has `at` as its pair.
    pub fn position(&self, at: NodePair) -> Option<Position> {
        let first =
            self.partners[at[B0].index()].filter(|&position| self.stride(position).at == at);
        first.or_else(|| self.more_partners.get(&at).copied())
    }

    pub fn partner(&self, b0: NodeId) -> Option<NodeId> {
        self.partners[b0.index()].map(|position| self.stride(position).at[A0])
    }

    pub fn pairs_of(&self, address: u64) -> impl Iterator<Item = u64> {
        self.addresses.range((address, 0)..=(address, u64::MAX)).map(|pair| pair.1)
    }

    /// The nodes of one side that a stride crosses.
    pub fn nodes<'a>(
        &'a self,
        case: &Case<'a>,
        position: Position,
        side: usize,
    ) -> impl Iterator<Item = NodeId> + use<'a> {
        let (stride, graph) = (self.stride(position), [case.b0, case.a0][side].graph);
        let [from, at] = [stride.from, stride.at].map(|pair| pair[side]);
        let (mut own, mut region) = (None, &[][..]);
        let mut cycle = Vec::new();
        match (stride.action, self.bridge(stride)) {
            (_, Some(bridge)) => region = &bridge.spans[side].nodes,
            (Action::Copy | Action::Transfer, _) => own = Some(at),
            (Action::Spins, _) => _ = graph.skip_glue(at, |id| cycle.push(id)),
            _ => {}
        }
        glue(graph, from, at).chain(own).chain(region.iter().copied()).chain(cycle)
    }

    /// Follows both sides from one pair until they branch, end or meet an earlier run.
    fn run<'a>(
        &mut self,
        case: &Case<'a>,
        analyses: &mut Analyses<'a>,
        search: &mut dyn Search,
        mut from: NodePair,
        log: &mut Log,
    ) -> Result<(), Unmet> {
        let (b0, a0) = (case.b0.graph, case.a0.graph);
        let (mut unsettled, mut ahead) = (Unsettled::default(), 0);
        // The first stride that may be taken back.
        let mut firm = self.strides.len();
        loop {
            let mut builds = false;
            let b0_id = b0.skip_glue(from[B0], |id| builds |= unsettled.note(case, B0, id));
            let a0_id = a0.skip_glue(from[A0], |id| builds |= unsettled.note(case, A0, id));
            let (Some(b0_id), Some(a0_id)) = (b0_id, a0_id) else {
                let action = if b0_id.or(a0_id).is_none() { Action::Spins } else { Action::Stuck };
                self.strides.push(Stride { from, at: from, action });
                return Ok(());
            };
            let mut stride = Stride { from, at: [b0_id, a0_id], action: Action::Copy };
            let is_copy = in_step(&b0[b0_id], &a0[a0_id]) && !differs_on_a0(case, a0_id);
            if builds || !unsettled.is_empty() {
                firm = self.strides.len();
                unsettled.settle(case, analyses, stride.at, &mut self.addresses, log);
                ahead = if unsettled.is_empty() { 0 } else { ahead + 1 };
                let is_needed = b0[b0_id].kind != Kind::Work
                    || unsettled.is_touched_by(case, [&[b0_id], &[a0_id]]);
                if ahead > MOST_UNSETTLED || is_copy && is_needed {
                    self.unmet
                        .extend(unsettled.close(case, stride.at, false, &mut self.addresses).err());
                }
            }
            if let Some(earlier) = self.position(stride.at).filter(|_| unsettled.is_empty()) {
                self.strides.push(Stride { action: Action::Merge(earlier), ..stride });
                return Ok(());
            }
            if !is_copy {
                let run = Run {
                    strides: &self.strides[firm..],
                    bridges: &self.bridges,
                    failures: self.failures,
                };
                match search.propose(case, analyses, run, stride.at) {
                    Proposal::Region { back, bridge } if back <= self.strides.len() - firm => {
                        stride = self.take_back(back).unwrap_or(stride);
                        if !unsettled.is_empty()
                            && unsettled.is_touched_by(
                                case,
                                [&bridge.spans[B0].nodes, &bridge.spans[A0].nodes],
                            )
                        {
                            self.unmet.extend(
                                unsettled.close(case, stride.at, true, &mut self.addresses).err(),
                            );
                        }
                        stride.action = self.take(*bridge, stride.at);
                    }
                    Proposal::Stop(message) => {
                        let mut remark = case.remark(stride.at, message);
                        remark.reason = crate::ReasonKind::Limit;
                        return Err(remark.doubts());
                    }
                    _ => stride.action = Action::Stuck,
                }
            } else if b0[b0_id].kind != Kind::Work {
                stride.action = Action::Transfer;
            }
            // While a register is unsettled the sides may differ in it, so no other path may merge into
            // this stride: what follows is checked only for the addresses that this path has built.
            // Example: one path gets here after `s_get_pc_i64 s[4:5]` on B0 alone, and A0 catches up
            // later. On a path without that instruction, A0's late write would destroy a live s4.
            self.push(stride, unsettled.is_empty());
            firm = if unsettled.is_empty() { firm } else { self.strides.len() };
            from = match (stride.action, self.bridge(&stride)) {
                (Action::Copy, _) => [b0.next(b0_id), a0.next(a0_id)],
                (_, Some(bridge)) => [bridge.spans[B0].exit, bridge.spans[A0].exit],
                (Action::Transfer, _) => {
                    let outcome = self.transfer(case, stride.at, log);
                    self.unmet.extend(outcome.err());
                    return Ok(());
                }
                _ => return Ok(()),
            };
        }
    }

    fn push(&mut self, stride: Stride, is_settled: bool) {
        let position = self.strides.len() as Position;
        self.strides.push(stride);
        match &mut self.partners[stride.at[B0].index()] {
            _ if !is_settled => {}
            first @ None => *first = Some(position),
            _ => _ = self.more_partners.insert(stride.at, position),
        }
    }

    /// Forgets the last `count` strides, and returns the earliest of them.
    fn take_back(&mut self, count: usize) -> Option<Stride> {
        let popped = (0..count).filter_map(|_| {
            let stride = self.strides.pop()?;
            let position = self.strides.len() as Position;
            self.partners[stride.at[B0].index()].take_if(|first| *first == position);
            self.more_partners.remove(&stride.at);
            if matches!(stride.action, Action::Region(_)) {
                self.failures -= usize::from(self.bridges.pop()?.certificate().is_none());
            }
            Some(stride)
        });
        popped.reduce(|_, earlier| earlier)
    }

    /// A region counts only where it starts, and only if it makes progress.
    fn take(&mut self, bridge: Bridge, at: NodePair) -> Action {
        let [b0, a0] = &bridge.spans;
        if [b0.start, a0.start] != at || b0.length + a0.length == 0 {
            return Action::Stuck;
        }
        self.failures += usize::from(bridge.certificate().is_none());
        self.bridges.push(bridge);
        Action::Region(self.bridges.len() as u32 - 1)
    }

    /// The pair of functions that a stride is in.
    pub fn frames(&self, case: &Case, position: Position) -> (FrameId, FrameId) {
        let [b0, a0] = self.stride(position).at;
        (case.b0.graph[b0].frame, case.a0.graph[a0].frame)
    }
}

/// Whether the same words give another value on A0.
fn differs_on_a0(case: &Case, id: NodeId) -> bool {
    let instruction = case.a0.graph[id].instruction.filter(|it| it.a0_fact().is_some());
    instruction
        .and_then(|it| forms::illegal_on_a0(&it, case.model))
        .is_some_and(|fact| fact.class() == Class::Value)
}
