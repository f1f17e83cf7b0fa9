//! Walks the two programs together, and accounts for every node of each.

use rjcheck_semantics::forms;
use rjcheck_semantics::isa::Banks;
use rjcheck_semantics::model::{Class, Fact};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builders::Unsettled;
use super::data::AddressPairs;
use super::region::Bridge;
use super::steps::{in_step, is_inverted};
use super::{Accounted, Analyses, Case, Pair, account};
use crate::FindingKind;
use crate::program::flow::{FrameId, Graph, Kind, NodeId};
use crate::program::report::{Log, Remark, Unmet};

/// For how many strides one side may be ahead in building an address.
const MOST_UNSETTLED: usize = 64;

/// The position of a stride in its walk.
pub type Position = u32;

/// The glue from `from` up to `at`, and then what is at `at`.
#[derive(Clone, Copy)]
pub struct Stride {
    pub from: Pair,
    pub at: Pair,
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
        at: Pair,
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
    more_partners: FxHashMap<Pair, Position>,
    queue: Vec<(Pair, Arrival)>,
    computed: Vec<Position>,
    failures: usize,
    unmet: Vec<Unmet>,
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
        entries: &[Pair],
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
                    walk.unmet.push(reason.doubts());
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
    pub fn position(&self, at: Pair) -> Option<Position> {
        let first = self.partners[at.0.index()].filter(|&position| self.stride(position).at == at);
        first.or_else(|| self.more_partners.get(&at).copied())
    }

    pub fn partner(&self, b: NodeId) -> Option<NodeId> {
        self.partners[b.index()].map(|position| self.stride(position).at.1)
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
        let [from, at] = [stride.from, stride.at].map(|pair| [pair.0, pair.1][side]);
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
        mut from: Pair,
        log: &mut Log,
    ) -> Result<(), Remark> {
        let (b0, a0) = (case.b0.graph, case.a0.graph);
        let (mut unsettled, mut ahead) = (Unsettled::default(), 0);
        // The first stride that may be taken back.
        let mut firm = self.strides.len();
        loop {
            let mut builds = false;
            let b = b0.skip_glue(from.0, |id| builds |= unsettled.note(case, 0, id));
            let a = a0.skip_glue(from.1, |id| builds |= unsettled.note(case, 1, id));
            let (Some(b), Some(a)) = (b, a) else {
                let action = if b.or(a).is_none() { Action::Spins } else { Action::Stuck };
                self.strides.push(Stride { from, at: from, action });
                return Ok(());
            };
            let mut stride = Stride { from, at: (b, a), action: Action::Copy };
            let is_copy = in_step(&b0[b], &a0[a]) && !differs_on_a0(case, a);
            if builds || !unsettled.is_empty() {
                firm = self.strides.len();
                unsettled.settle(case, analyses, stride.at, &mut self.addresses, log);
                ahead = if unsettled.is_empty() { 0 } else { ahead + 1 };
                let is_needed =
                    b0[b].kind != Kind::Work || unsettled.is_touched_by(case, [&[b], &[a]]);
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
                                [&bridge.spans[0].nodes, &bridge.spans[1].nodes],
                            )
                        {
                            self.unmet.extend(
                                unsettled.close(case, stride.at, true, &mut self.addresses).err(),
                            );
                        }
                        stride.action = self.take(*bridge, stride.at);
                    }
                    Proposal::Stop(reason) => return Err(case.remark(stride.at, reason)),
                    _ => stride.action = Action::Stuck,
                }
            } else if b0[b].kind != Kind::Work {
                stride.action = Action::Transfer;
            }
            // With a register unsettled the claim does not hold here, so no other run may rely on it.
            self.push(stride, unsettled.is_empty());
            firm = if unsettled.is_empty() { firm } else { self.strides.len() };
            from = match (stride.action, self.bridge(&stride)) {
                (Action::Copy, _) => (b0.next(b), a0.next(a)),
                (_, Some(bridge)) => (bridge.spans[0].exit, bridge.spans[1].exit),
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
        match &mut self.partners[stride.at.0.index()] {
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
            self.partners[stride.at.0.index()].take_if(|first| *first == position);
            self.more_partners.remove(&stride.at);
            if matches!(stride.action, Action::Region(_)) {
                self.failures -= usize::from(self.bridges.pop()?.certificate().is_none());
            }
            Some(stride)
        });
        popped.reduce(|_, earlier| earlier)
    }

    /// A region counts only where it starts, and only if it makes progress.
    fn take(&mut self, bridge: Bridge, at: Pair) -> Action {
        let [old, new] = &bridge.spans;
        if (old.start, new.start) != at || old.length + new.length == 0 {
            return Action::Stuck;
        }
        self.failures += usize::from(bridge.certificate().is_none());
        self.bridges.push(bridge);
        Action::Region(self.bridges.len() as u32 - 1)
    }

    /// Queues where the transfer of the last stride takes both sides.
    fn transfer(&mut self, case: &Case, at @ (b, a): Pair, log: &mut Log) -> Result<(), Unmet> {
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
                        .collect::<Option<std::collections::BTreeSet<_>>>()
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
    fn targets(&self, case: &Case, position: Position) -> Vec<Pair> {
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

    /// The pair of functions that a stride is in.
    pub fn frames(&self, case: &Case, position: Position) -> (FrameId, FrameId) {
        let (b, a) = self.stride(position).at;
        (case.b0.graph[b].frame, case.a0.graph[a].frame)
    }

    /// Whether the strides account for every node and every edge of both sides.
    pub(super) fn covers(&mut self, case: &Case, log: &mut Log) -> Option<Accounted> {
        let (b0, a0) = (case.b0.graph, case.a0.graph);
        let mut unmet = std::mem::take(&mut self.unmet);
        let (mut covered, mut is_whole) = (vec![false; b0.nodes.len()], unmet.is_empty());
        let (mut has_other_banks, mut has_many_sites) = (None, false);
        for (position, stride @ &Stride { at: at @ (b, a), action, .. }) in (0..).zip(&self.strides)
        {
            self.nodes(case, position, 0).for_each(|id| covered[id.index()] = true);
            let certificate = self.bridge(stride).map(Bridge::certificate);
            is_whole &= action != Action::Stuck && !matches!(certificate, Some(None));
            certificate.flatten().into_iter().for_each(|it| log.assumptions |= it.assumptions());
            match (action, b0[b].kind) {
                (Action::Transfer, Kind::Return) if b0[b].banks != a0[a].banks => {
                    has_other_banks = Some(at)
                }
                (Action::Transfer, Kind::Call | Kind::ComputedCall) => {
                    has_many_sites |= b0.resumes(b).len().max(a0.resumes(a).len()) > 1;
                }
                (Action::Transfer, Kind::TableJump) if a0[a].kind == Kind::TableJump => {
                    unmet.extend(self.same_selector(case, at).err())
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
                self.targets(case, position).into_iter().map(|pair| pair.0).collect();
            let mut missed = b0.successors(at.0).iter().filter(|to| !reached.contains(to));
            if missed.any(|&to| self.pairs_of(b0[to].address).next().is_some()) {
                unmet.push(
                    case.remark(at, "A0 does not go to the code that B0 goes to")
                        .refutes(FindingKind::Layout),
                );
            }
        }
        let accounted = account(log, unmet.into_iter().map(Err)).filter(|_| is_whole)?;
        let olds = b0
            .ids()
            .find(|id| !covered[id.index()])
            .map(|id| case.about_b0(id, "the walk did not reach this B0 code"));
        let news = a0.ids().find(|&id| self.origin(id).is_none()).map(|id| Remark {
            a0: Some(case.a0.excerpt(id, &[id])),
            ..Remark::new("A0 may reach this code, which stands for nothing in B0")
        });
        account(log, olds.into_iter().chain(news).map(|remark| Err(remark.doubts())))
            .and(Some(accounted))
    }

    /// Whether two jumps through tables take their cases from one step that both sides make together.
    fn same_selector(&self, case: &Case, at: Pair) -> Result<(), Unmet> {
        let [old, new] = [(case.b0.graph, at.0), (case.a0.graph, at.1)].map(|(graph, jump)| {
            let id = graph.notes.get(&jump)?.cases.as_ref()?.0;
            Some((id, graph.notes.get(&id)?.selector?))
        });
        let is_same = old.zip(new).is_some_and(|((b, old), (a, new))| {
            let crosses =
                |position, side, id| self.nodes(case, position, side).any(|node| node == id);
            let mut positions = (0..self.strides.len() as Position)
                .filter(|&it| crosses(it, 0, b) || crosses(it, 1, a));
            old == new
                && positions.all(|it| {
                    self.stride(it).at == (b, a) && self.bridge(self.stride(it)).is_none()
                })
        });
        is_same.then_some(()).ok_or_else(|| {
            case.remark(at, "the two jump tables are not indexed by one step").doubts()
        })
    }
}

/// Whether the same words give another value on A0.
fn differs_on_a0(case: &Case, id: NodeId) -> bool {
    let instruction = case.a0.graph[id].instruction.filter(|it| it.a0_fact().is_some());
    instruction
        .and_then(|it| forms::illegal_on_a0(&it, case.model))
        .is_some_and(|fact| fact.class() == Class::Value)
}
