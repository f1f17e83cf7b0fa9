//! Walks the two programs together.
//!
//! The walk keeps this invariant at each pair of nodes that it visits: every register that is live
//! in B0 holds the same value on both sides, or two addresses of the same thing. Equal instructions
//! keep it without any semantics, and each differing region is proved to keep it. Every edge of
//! the B0 graph is followed, so it holds round loops by induction.

use rjcheck_semantics::forms;
use rjcheck_semantics::isa::{AccessKind, Register};
use rjcheck_semantics::model::{Class, Fact, Model};
use rustc_hash::{FxHashMap, FxHashSet};

use super::copies::{in_step, inverted, is_copy};
use super::data::{AddressPairs, DataMap};
use super::graph::{Built, Graph, Kind, NodeId};
use super::lanes::Lanes;
use super::launch::Resources;
use super::liveness::{self, Liveness};
use super::opcodes::{self, Part};
use super::oracle::{ObligationId, Oracle};
use super::report::{Log, Remark, Side, Tally};
use super::rewrites::Rewrites;
use super::waits::Owed;
use crate::FindingKind;

/// After this many failed regions, the rest of a kernel is left unchecked.
const MOST_FAILURES: usize = 32;

/// A B0 node and an A0 node.
pub(super) type Pair = (NodeId, NodeId);

/// How an A0 node came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Unvisited,
    /// An unchanged copy of this B0 node.
    Copy(NodeId),
    /// New code at or near this B0 node.
    New(NodeId),
}

pub(super) struct Aligner<'a> {
    pub b0: Side<'a>,
    pub a0: Side<'a>,
    pub resources: [Resources; 2],
    pub model: &'a Model,
    pub oracle: &'a Oracle,
    pub data: &'a DataMap<'a>,
    pub liveness: Liveness<'a>,
    pub log: Log,
    pub addresses: AddressPairs,
    /// The pairs of addresses that calls and indirect jumps went to.
    pub called: AddressPairs,
    pub origins: Vec<Origin>,
    /// A0 nodes whose conditions on the state the prover has judged.
    pub proved: FxHashSet<NodeId>,
    pub owed: Vec<Owed>,
    pub rewrites: Rewrites,
    pub sites: Tally,
    pub obligations: FxHashSet<ObligationId>,
    /// The first A0 node that each B0 node was visited with, and the rare further ones.
    partners: Vec<Option<NodeId>>,
    more_partners: FxHashSet<Pair>,
    queue: Vec<Pair>,
    indirect: Vec<Pair>,
    /// Where a region failed right after A0 branched.
    pub landings: Vec<Pair>,
    /// Pairs inside a region that was proved together with the code before it.
    pub sealed: FxHashSet<Pair>,
    pub prefetches: Vec<Pair>,
}

/// The glue that each side passed on its way to a pair.
#[derive(Default)]
pub(super) struct Gap {
    pub b0: Vec<NodeId>,
    pub a0: Vec<NodeId>,
    /// The A0 side has branched or jumped since it last did any work.
    pub jumped: bool,
    /// The unchanged instructions that came directly before.
    pub copies: Vec<Pair>,
}

fn builds(graph: &Graph, glue: &[NodeId]) -> bool {
    glue.iter().any(|&id| graph[id].kind == Kind::Builder)
}

impl<'a> Aligner<'a> {
    pub fn new(
        [b0, a0]: [Side<'a>; 2],
        resources: [Resources; 2],
        liveness: Liveness<'a>,
        oracle: &'a Oracle,
        data: &'a DataMap<'a>,
        addresses: AddressPairs,
    ) -> Self {
        Aligner {
            b0,
            a0,
            resources,
            model: oracle.model(),
            oracle,
            data,
            liveness,
            log: Log::default(),
            addresses,
            called: AddressPairs::new(),
            origins: vec![Origin::Unvisited; a0.graph.nodes.len()],
            proved: FxHashSet::default(),
            owed: Vec::new(),
            rewrites: Rewrites::default(),
            sites: Tally::default(),
            obligations: FxHashSet::default(),
            partners: vec![None; b0.graph.nodes.len()],
            more_partners: FxHashSet::default(),
            queue: vec![(NodeId::ENTRY, NodeId::ENTRY)],
            indirect: Vec::new(),
            landings: Vec::new(),
            sealed: FxHashSet::default(),
            prefetches: Vec::new(),
        }
    }

    pub fn run(&mut self) {
        let mut followed = FxHashSet::default();
        while !self.queue.is_empty() {
            while let Some(start) = self.queue.pop() {
                self.walk(start);
            }
            // A path just walked may have shown which addresses belong together.
            let targets = self.indirect.iter().flat_map(|&pair| self.targets(pair));
            self.queue = targets.filter(|&pair| followed.insert(pair)).collect();
        }
        let addresses = |(b, a): Pair| (self.b0.graph[b].address, self.a0.graph[a].address);
        self.called.extend(followed.into_iter().map(addresses));
        for (b, a) in std::mem::take(&mut self.landings) {
            let graph = self.b0.graph;
            let claims = |other: &NodeId| {
                self.partners[other.index()]
                    .is_some_and(|twin| self.a0.graph[twin].address == self.a0.graph[a].address)
                    && graph[*other].address != graph[b].address
            };
            if let Some(other) = graph.ids().find(claims) {
                let message = format!(
                    "A0 has branched here, to its translation of {:#x}",
                    self.b0.offset(other)
                );
                self.refute_layout((b, a), &message);
            }
        }
        for (b, a) in std::mem::take(&mut self.indirect) {
            let reached: FxHashSet<_> =
                self.targets((b, a)).into_iter().map(|pair| pair.0).collect();
            // An address with no pair was never live, so B0 cannot go there either.
            let mut missed = self.b0.graph.successors(b).iter().filter(|to| !reached.contains(to));
            if missed.any(|&to| self.pairs_of(self.b0.graph[to].address).next().is_some()) {
                self.refute_layout((b, a), "A0 does not go to the code that B0 goes to");
            }
        }
    }

    pub fn pairs_of(&self, address: u64) -> impl Iterator<Item = u64> {
        self.addresses.range((address, 0)..=(address, u64::MAX)).map(|pair| pair.1)
    }

    /// Where an indirect transfer may take the two sides together.
    fn targets(&self, (b, a): Pair) -> Vec<Pair> {
        let mut by_address: FxHashMap<u64, Vec<NodeId>> = FxHashMap::default();
        for &to in self.a0.graph.successors(a) {
            by_address.entry(self.a0.graph[to].address).or_default().push(to);
        }
        let pairs = self.b0.graph.successors(b).iter().flat_map(|&to| {
            let twins =
                self.pairs_of(self.b0.graph[to].address).filter_map(|at| by_address.get(&at));
            twins.flatten().map(move |&twin| (to, twin))
        });
        pairs.collect()
    }

    pub fn was_visited(&self, (b, a): Pair) -> bool {
        self.partners[b.index()] == Some(a) || self.more_partners.contains(&(b, a))
    }

    pub fn is_paired(&self, b: NodeId) -> bool {
        self.partners[b.index()].is_some()
    }

    fn visit(&mut self, (b, a): Pair) -> bool {
        match self.partners[b.index()] {
            None => self.partners[b.index()].replace(a).is_none(),
            Some(first) => first != a && self.more_partners.insert((b, a)),
        }
    }

    /// Follows both sides from one pair until they branch, end or meet an earlier walk.
    fn walk(&mut self, mut at: Pair) {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let mut gap = Gap { jumped: at.1 != NodeId::ENTRY, ..Gap::default() };

        loop {
            let from = at;
            gap.b0.clear();
            gap.a0.clear();
            let b = b0.skip_glue(from.0, |id| gap.b0.push(id));
            let a = a0.skip_glue(from.1, |id| gap.a0.push(id));
            let (Some(b), Some(a)) = (b, a) else {
                if b.is_some() || a.is_some() {
                    self.refute_layout(from, "only one side loops here for ever");
                }
                return;
            };
            if !gap.b0.is_empty() || !gap.a0.is_empty() {
                gap.jumped |= gap.a0.iter().any(|&id| a0[id].kind == Kind::Jump);
                self.cross(&gap, from, (b, a));
            }
            let in_step = in_step(&b0[b], &a0[a]);
            // An address that A0 has just built may be for later, so the way here matters.
            if !self.visit((b, if !in_step && builds(a0, &gap.a0) { from.1 } else { a })) {
                if self.sealed.contains(&(b, a)) {
                    let reason = "a site after this was proved only for another way here";
                    self.log.undecided.push(self.remark((b, a), reason));
                }
                return;
            }
            if !in_step {
                if self.sites.total - self.sites.proved >= MOST_FAILURES {
                    self.queue.clear();
                    let reason = "too many sites failed; the rest of the kernel was not compared";
                    return self.log.undecided.push(self.remark((b, a), reason));
                }
                let Some((old_exit, new_exit)) = self.bridge((b, a), &gap) else { return };
                // Where A0 has nothing, its glue still belongs to what B0 does next.
                at = (old_exit, new_exit.unwrap_or(from.1));
                gap.copies.clear();
            } else if b0[b].kind == Kind::Work {
                self.copy((b, a));
                gap.copies.push((b, a));
                at = (b0.next(b), a0.next(a));
            } else {
                return self.transfer((b, a));
            }
            gap.jumped = false;
        }
    }

    pub fn set_origin(&mut self, a: NodeId, origin: Origin) {
        let graph = self.b0.graph;
        let slot = &mut self.origins[a.index()];
        *slot = match (*slot, origin) {
            (Origin::Unvisited, _) | (Origin::New(_), Origin::Copy(_)) => origin,
            // A copy of two instructions can borrow the excuses of neither.
            (Origin::Copy(old), Origin::Copy(new)) if graph[old].address != graph[new].address => {
                Origin::New(old)
            }
            (old, _) => old,
        };
    }

    /// Marks the unchanged instructions among `news`, which stand for `olds`.
    pub fn match_up(&mut self, olds: &[NodeId], news: &[NodeId], near: NodeId) {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let mut olds = olds;
        for &a in news {
            let found = olds.iter().position(|&b| is_copy(&b0[b], &a0[a]));
            self.set_origin(a, found.map_or(Origin::New(near), |index| Origin::Copy(olds[index])));
            // Padding is easily taken for a later copy, which would hide what lies between.
            if let Some(index) = found.filter(|_| !a0[a].mnemonic().ends_with("_nop")) {
                olds = &olds[index + 1..];
            }
        }
    }

    /// Accounts for the glue between `from` and `to`.
    fn cross(&mut self, gap: &Gap, from: Pair, to: Pair) {
        let (b0, a0) = (self.b0.graph, self.a0.graph);

        if builds(b0, &gap.b0) || builds(a0, &gap.a0) {
            self.settle(gap, to);
        }
        let same = |(&b, &a): (&NodeId, &NodeId)| b0[b].instruction == a0[a].instruction;
        if gap.b0.len() == gap.a0.len() && gap.b0.iter().zip(&gap.a0).all(same) {
            gap.b0.iter().zip(&gap.a0).for_each(|(&b, &a)| self.set_origin(a, Origin::Copy(b)));
            return;
        }
        self.match_up(&gap.b0, &gap.a0, to.0);
        self.owed.extend(gap.b0.iter().filter_map(|&wait| Owed::by(b0, wait, from.1)));
        self.rewrites.count_glue([b0, a0], gap, to);
    }

    /// Checks that each live register which glue wrote holds corresponding addresses.
    fn settle(&mut self, gap: &Gap, to: Pair) {
        let written = |graph: &Graph, glue: &[NodeId]| {
            let mut written: Vec<(Register, Option<Built>)> = Vec::new();
            for &id in glue.iter().filter(|&&id| graph[id].kind == Kind::Builder) {
                let writes = graph[id].accesses().filter(|access| access.kind != AccessKind::Read);
                for register in writes.flat_map(|access| access.registers()) {
                    let mut built = graph.built(id).iter().copied();
                    written.retain(|earlier| earlier.0 != register);
                    written.push((
                        register,
                        built.find(|half| Register::Sgpr(half.register) == register),
                    ));
                }
            }
            written
        };
        let (olds, news) = (written(self.b0.graph, &gap.b0), written(self.a0.graph, &gap.a0));
        let live = self.liveness.before(to.0);
        for &(register, _) in olds.iter().chain(&news) {
            if !live.observes(register, Lanes::ALL, &mut self.liveness.masks) {
                continue;
            }
            let [old, new] =
                [&olds, &news].map(|side| side.iter().find(|w| w.0 == register).map(|w| w.1));
            let (kind, message) = match (old, new) {
                (Some(Some(old)), Some(Some(new)))
                    if old.half == new.half
                        && self.data.relate(old.address, new.address, &mut self.addresses) =>
                {
                    self.log.assume(super::OPAQUE_ADDRESSES);
                    continue;
                }
                (None, _) => (
                    FindingKind::Value,
                    format!("A0 builds an address in {register}, which is live"),
                ),
                _ => (
                    FindingKind::Layout,
                    format!("{register} does not get the address that B0 gives it"),
                ),
            };
            let excerpt = |side: Side, glue: &[NodeId], to| {
                Some(side.excerpt(*glue.first().unwrap_or(&to), glue))
            };
            let (b0, a0) = (excerpt(self.b0, &gap.b0, to.0), excerpt(self.a0, &gap.a0, to.1));
            let remark = Remark { b0, a0, ..Remark::new(message) };
            self.log.refute(FindingKind::Layout, remark.clone());
            return self.log.refute(kind, remark);
        }
    }

    fn copy(&mut self, (b, a): Pair) {
        let (old, new) = (&self.b0.graph[b], &self.a0.graph[a]);
        self.set_origin(a, Origin::Copy(b));
        let Some(instruction) = &new.instruction else { return };
        if opcodes::part(instruction) == Part::RelativePrefetch {
            self.prefetches.push((b, a));
        } else if old.instruction != new.instruction {
            self.rewrites.count(old, new);
        }
        if let Some(Fact::ClusterMask | Fact::TensorMask) =
            forms::condition_on_a0(instruction, self.model)
        {
            self.log.assume(&self.model.label(Fact::Multicast));
        }
        if let Some(fact) = forms::illegal_on_a0(instruction, self.model)
            && fact.class() == Class::Value
        {
            let live = self.liveness.before(self.b0.graph.next(b));
            let lanes = liveness::lanes_written(instruction);
            let writes = old.accesses().filter(|access| access.kind != AccessKind::Read);
            let mut results = writes.flat_map(|access| access.registers());
            if let Some(result) =
                results.find(|&r| live.observes(r, lanes, &mut self.liveness.masks))
            {
                let remark = self.remark((b, a), format!("A0 computes another value for {result}"));
                self.log.refute(FindingKind::Value, Remark { fact: Some(fact.name()), ..remark });
            }
        }
    }

    fn transfer(&mut self, pair @ (b, a): Pair) {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        self.set_origin(a, Origin::Copy(b));
        let (olds, news) = (b0.successors(b), a0.successors(a));
        match if a0[a].kind == Kind::Lost { Kind::Lost } else { b0[b].kind } {
            Kind::Branch => {
                let swap = usize::from(inverted(&b0[b], &a0[a]) == Some(true));
                self.queue.extend([(olds[1], news[1 - swap]), (olds[0], news[swap])]);
            }
            Kind::Call | Kind::ExternalCall => {
                self.called.insert((b0[olds[0]].address, a0[news[0]].address));
                self.queue.push((olds[0], news[0]));
            }
            Kind::IndirectCall | Kind::IndirectJump => self.indirect.push(pair),
            // Compilers end a path that cannot be taken with nothing, and a translator ends it.
            Kind::RunsOff if b0.is_fallen_into(b) => self.log.assume(super::NO_RUN_OFF),
            Kind::RunsOff => self.log.undecided.push(self.remark(pair, "B0 jumps out of its code")),
            Kind::Lost => {
                let remark = self.remark(pair, "the targets of this transfer could not be found");
                self.log.undecided.push(remark);
            }
            _ => {}
        }
        if matches!(b0[b].kind, Kind::Call | Kind::IndirectCall | Kind::ExternalCall) {
            self.addresses.insert((b0[b].end(), a0[a].end()));
        }
    }

    pub fn remark(&self, (b, a): Pair, message: impl Into<String>) -> Remark {
        let (b0, a0) = (Some(self.b0.excerpt(b, &[b])), Some(self.a0.excerpt(a, &[a])));
        Remark { b0, a0, ..Remark::new(message) }
    }

    pub fn refute_layout(&mut self, pair: Pair, message: &str) {
        self.log.refute(FindingKind::Layout, self.remark(pair, message));
    }
}
