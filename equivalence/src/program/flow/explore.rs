//! Finds the reachable code of a kernel or of some functions, resolving computed transfers on the way.

use std::collections::{BTreeMap, BTreeSet};

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::descriptor::ENTRY_ALIGNMENT;
use rjcheck_semantics::hwreg;
use rjcheck_semantics::isa::{Banks, Flow, Instruction, Op, Register, Sgpr, Slot};
use rjcheck_semantics::model::{Fact, Model, Stepping};
use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::facts::bound;
use super::graph::{AddressUse, FrameId, Graph, Kind, Misuse, Node, NodeId, Notes};
use super::roles::{aborts, prefetch_may_fault};
use super::track::Tracker;
use super::values::{Content, Half, Location, Places, State};
use super::{Built, cases};
use crate::program::image::{Image, Kernel, Referent};
use crate::program::launch::Resources;
use crate::program::limits::{Exceeded, Limits};
use crate::worklist::Worklist;

const PAGE_WORDS: usize = 32;
/// After this many changes at one join, numbers that change again are forgotten.
const PATIENCE: u8 = 2;

/// Where execution starts.
#[derive(Clone, Copy)]
pub enum Root<'a> {
    Kernel(&'a Kernel),
    Functions(&'a [u64]),
}

/// Which calls get a copy of their callee to themselves. It maps the name of the caller's copy, the
/// call's address and the callee's to the name of the callee's copy. Any choice gives a right graph.
pub type Copies = BTreeMap<(Option<u64>, u64, u64), u64>;

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub image: &'a Image<'a>,
    pub model: &'a Model,
    pub stepping: Stepping,
    /// The code addresses that are in memory, unless all of them start functions.
    pub labels: &'a BTreeSet<u64>,
    pub copies: &'a Copies,
    pub limits: Limits,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Point {
    pub address: u64,
    pub banks: Option<Banks>,
    pub frame: FrameId,
}

/// What only the search needs to know of a node.
struct Trail {
    /// The nearest node before this one that has a stored state.
    leader: NodeId,
    first_predecessor: Option<NodeId>,
}

pub struct Explorer<'a> {
    pub setting: Setting<'a>,
    pub tracker: Tracker<'a>,
    pub graph: Graph,
    pub calls: Calls,
    trails: Vec<Trail>,
    /// By the first point of each page. Neighbours then share a cache line, and the map stays small.
    ids: FxHashMap<Point, Box<[Option<NodeId>; PAGE_WORDS]>>,
    /// States at branch targets and joins, with how often each has changed.
    states: FxHashMap<NodeId, (State, u8)>,
    /// Leaders to run. The order of addresses is close to that of execution.
    queue: Worklist<(u64, NodeId)>,
    needs_numbers: bool,
}

/// The graph of the code that is reachable from `root`.
pub fn explore(setting: Setting, root: Root) -> Result<Graph, Exceeded> {
    // Most code needs no numbers but those that make addresses, and following all costs time.
    match Explorer::new(setting, false).search(root)? {
        Some(graph) => Ok(graph),
        None => Ok(Explorer::new(setting, true).search(root)?.unwrap_or_default()),
    }
}

/// Whether the code at `address` does nothing but wait and then abort.
pub fn only_aborts(image: &Image, mut address: u64) -> bool {
    loop {
        match fetch(image, address) {
            Ok(wait) if wait.is_only_timing() => address += 4 * wait.words().len() as u64,
            other => return other.is_ok_and(|instruction| aborts(&instruction)),
        }
    }
}

fn fetch(image: &Image, address: u64) -> Result<Instruction, Kind> {
    let section = image.section_at(address).filter(|it| it.executable && address.is_multiple_of(4));
    let bytes = section.and_then(|section| section.bytes_at(address)).unwrap_or_default();
    let (chunks, _) = bytes[..bytes.len().min(16)].as_chunks();
    let words: [u32; 4] = match chunks.first_chunk() {
        Some(all) => all.map(u32::from_le_bytes),
        None => std::array::from_fn(|at| chunks.get(at).map_or(0, |&it| u32::from_le_bytes(it))),
    };
    match Instruction::decode(&words[..chunks.len()]) {
        _ if words[0] == 0 => Err(Kind::RunsOff),
        Ok(instruction) if instruction.op() == Op::S_CODE_END => Err(Kind::RunsOff),
        decoded => decoded.map_err(|_| Kind::Undecoded),
    }
}

impl<'a> Explorer<'a> {
    fn new(setting: Setting<'a>, is_thorough: bool) -> Self {
        let tracker = Tracker::new(setting.image, setting.model, setting.stepping, is_thorough);
        let (graph, calls, trails, ids, states, needs_numbers) = Default::default();
        Explorer {
            setting,
            tracker,
            graph,
            calls,
            trails,
            ids,
            states,
            needs_numbers,
            queue: Worklist::new([]),
        }
    }

    /// Gives up if it is not thorough, and numbers turn out to matter.
    fn search(mut self, root: Root) -> Result<Option<Graph>, Exceeded> {
        match root {
            Root::Kernel(kernel) => {
                let Resources { vgprs, mode, .. } = Resources::of(kernel);
                self.graph.vgprs = Some(vgprs);
                self.add_root(kernel.entry(), Some(mode));
            }
            Root::Functions(entries) => {
                entries.iter().for_each(|&entry| self.add_root(entry, None))
            }
        }
        while let Some((_, leader)) = self.queue.pop() {
            self.setting.limits.check(self.graph.nodes.len() + self.graph.edges.len() / 16)?;
            self.run(leader);
            if self.needs_numbers && !self.tracker.is_thorough {
                return Ok(None);
            }
        }
        let Explorer { mut graph, tracker, .. } = self;
        graph.escaped = tracker.escaped;
        graph.assumptions |= tracker.assumptions;
        graph.sort();
        Ok(Some(graph))
    }

    pub fn node(&mut self, point: Point) -> NodeId {
        let word = point.address / 4 % PAGE_WORDS as u64;
        let first = Point { address: point.address - 4 * word, ..point };
        let page = self.ids.entry(first).or_insert_with(|| Box::new([None; PAGE_WORDS]));
        *page[word as usize].get_or_insert_with(|| {
            let (id, image) = (NodeId(self.graph.nodes.len() as u32), self.setting.image);
            let is_foreign_entry = point.address.is_multiple_of(ENTRY_ALIGNMENT)
                && (self.graph.vgprs.is_none() || point.address != self.graph.frames[0].entry)
                && image.kernels.binary_search_by_key(&point.address, Kernel::entry).is_ok();
            let fetched =
                if is_foreign_entry { Err(Kind::RunsOff) } else { fetch(image, point.address) };
            let size = fetched.as_ref().map_or(0, |it| 4 * it.words().len() as u64);
            let is_patched =
                size > 0 && image.is_patched(point.address..point.address.saturating_add(size));
            self.graph.push(Node {
                address: point.address,
                instruction: fetched.ok(),
                kind: fetched.err().unwrap_or(Kind::Work),
                banks: point.banks,
                mode: Known::ANY,
                has_active_lane: false,
                is_patched,
                frame: point.frame,
                successors: 0..0,
                listed: 0..0,
            });
            self.trails.push(Trail { leader: id, first_predecessor: None });
            id
        })
    }

    fn revisit(&mut self, id: NodeId) {
        let leader = self.trails[id.index()].leader;
        self.queue.push((self.graph[leader].address, leader));
    }

    pub fn flow_into(&mut self, id: NodeId, state: &State) {
        let changed = match self.states.get_mut(&id) {
            Some((stored, changes)) => {
                let widens = !self.tracker.is_thorough || *changes >= PATIENCE;
                let changed = stored.join(state, &mut self.tracker.table, widens);
                *changes = changes.saturating_add(changed.into());
                changed
            }
            None => {
                // The run that went through here must now stop and merge its state in.
                self.revisit(id);
                self.trails[id.index()].leader = id;
                self.states.insert(id, (state.clone(), 0));
                true
            }
        };
        if changed {
            self.revisit(id);
        }
    }

    fn is_leader(&self, id: NodeId) -> bool {
        self.trails[id.index()].leader == id && self.states.contains_key(&id)
    }

    fn run(&mut self, leader: NodeId) {
        let Some((mut state, _)) = self.states.get(&leader).cloned() else { return };
        let (mut id, mut next) = (leader, Vec::new());
        // The compare that SCC comes from, while nothing has come between.
        let mut compare = None;
        loop {
            self.trails[id.index()].leader = leader;
            let Some(instruction) = self.graph[id].instruction else { return };
            let node = &mut self.graph.nodes[id.index()];
            (node.mode, node.has_active_lane) = (state.mode, state.has_active_lane);
            next.clear();
            let kind = self.step(id, &instruction, &mut state, &mut next);
            self.graph.nodes[id.index()].kind = kind;
            self.needs_numbers |=
                matches!(kind, Kind::Lost | Kind::TailCall) || self.graph.has_open_jump;
            if self.graph.successors(id) != next {
                let start = self.graph.edges.len() as u32;
                self.graph.edges.extend(&next);
                self.graph.nodes[id.index()].successors = start..self.graph.edges.len() as u32;
            }
            match (kind, &next[..]) {
                (Kind::Call | Kind::ComputedCall, _) => return,
                (_, &[only])
                    if *self.trails[only.index()].first_predecessor.get_or_insert(id) == id
                        && !self.is_leader(only) =>
                {
                    compare =
                        if kind == Kind::Quiet { compare } else { self.graph[id].exact().copied() };
                    id = only;
                }
                _ => return self.fan_out(id, &state, compare, &next),
            }
        }
    }

    /// Passes `state` along each edge of `id`, with what taking that edge shows.
    fn fan_out(
        &mut self,
        id: NodeId,
        state: &State,
        compare: Option<Instruction>,
        next: &[NodeId],
    ) {
        for (edge, &successor) in next.iter().enumerate() {
            let mut state = state.clone();
            match (self.graph[id].shows(edge), compare) {
                (Some((Register::Sgpr(Sgpr::EXEC_LO), is_zero)), _) => {
                    state.has_active_lane = !is_zero
                }
                (Some((Register::Scc, is_zero)), Some(compare)) if self.tracker.is_thorough => {
                    if let Some((sgpr, bound)) = bound(&compare, !is_zero)
                        && let Content::Number(known) = state.get(Location::Sgpr(sgpr))
                    {
                        state.set(Location::Sgpr(sgpr), Content::Number(bound.narrow(known)));
                    }
                }
                _ => {}
            }
            self.flow_into(successor, &state);
        }
    }

    /// Applies one instruction to `state` and lists where it goes.
    fn step(
        &mut self,
        id: NodeId,
        instruction: &Instruction,
        state: &mut State,
        next: &mut Vec<NodeId>,
    ) -> Kind {
        let node = &self.graph[id];
        let after = Point { address: node.end(), banks: node.banks, frame: node.frame };
        let ahead = |by: i64| Point { address: after.address.wrapping_add_signed(by), ..after };
        if !self.graph.notes.is_empty() {
            self.graph.notes.remove(&id);
        }
        match instruction.flow() {
            Flow::End => Kind::End,
            _ if aborts(instruction) => Kind::End,
            Flow::Next => {
                let (kind, banks) = self.work(id, instruction, state);
                next.push(self.node(Point { banks, ..after }));
                kind
            }
            // The walk never looks at the bits of a jump, so they must all be understood.
            _ if instruction.has_undefined_bits() => Kind::Lost,
            Flow::Jump(by) => {
                next.push(self.node(ahead(by)));
                Kind::Jump
            }
            Flow::Branch(by) => {
                let test = instruction
                    .branch_test()
                    .filter(|it| it.register == Register::Scc && state.building);
                match test.zip(state.known(Register::Scc).value()) {
                    // While an address is being built, a branch on a known SCC counts as a jump. Macros
                    // for far jumps test the sign of a constant offset, and the arm that never runs
                    // gives a false target.
                    // Example: with s6 = -64, `s_cmp_ge_i32 s6, 0; s_cbranch_scc1 forward` always falls
                    // through, so the arm at `forward` is not followed.
                    Some((test, scc)) => {
                        next.push(self.node(if test.if_zero == (scc == 0) {
                            ahead(by)
                        } else {
                            after
                        }));
                        Kind::Jump
                    }
                    None => {
                        next.extend([after, ahead(by)].map(|point| self.node(point)));
                        Kind::Branch
                    }
                }
            }
            Flow::Call(by) => {
                let callee = Places { members: [ahead(by).address].into(), ..Places::default() };
                self.call(id, instruction, &callee, state, next)
            }
            Flow::IndirectCall => match self.destination(instruction, state) {
                Some(callees) => self.call(id, instruction, &callees, state, next),
                None => Kind::Lost,
            },
            Flow::IndirectJump => {
                self.jump(id, instruction, after, state, next).unwrap_or(Kind::Lost)
            }
        }
    }

    fn work(
        &mut self,
        id: NodeId,
        instruction: &Instruction,
        state: &mut State,
    ) -> (Kind, Option<Banks>) {
        let node = &self.graph[id];
        let is_switch = instruction.op() == Op::S_SET_VGPR_MSB;
        let is_hint = instruction.is_only_timing() && !prefetch_may_fault(instruction);
        if (is_switch || is_hint) && !instruction.has_undefined_bits() {
            let switched = || hwreg::banks_after(instruction, self.setting.model, Banks(0));
            return (Kind::Quiet, if is_switch { switched() } else { node.banks });
        }
        if node.is_patched {
            // What the loader puts there is not followed, so any unknown value may be that address.
            let image = self.setting.image;
            for relocation in image.relocations_in(node.address..node.end()) {
                let Referent::Address(address) = relocation.referent else { continue };
                self.tracker.assumptions.insert(Fact::OpaqueAddresses);
                self.tracker.escaped.extend(image.is_code(address).then_some(address));
            }
        }
        let by_case = self.tracker.effect_by_case(state, id, node);
        let mut effect = by_case.unwrap_or_else(|| self.tracker.effect(state, node, instruction));
        if instruction.indexes_registers() {
            effect.notes.index = Some(state.known(Register::Sgpr(Sgpr::M0)));
        }
        if let Some(&Built { address, .. }) = effect.notes.built.first()
            && instruction.has_undefined_bits()
        {
            effect = Default::default();
            effect.notes.misuse = Some(Misuse { kind: AddressUse::Offset, address });
        }
        let accesses = self.graph.accesses(id);
        let banks = self.tracker.apply(state, node, (instruction, accesses), &effect);
        let Notes { built, misuse, selector, index, unstashes, .. } = &effect.notes;
        let kind = if built.is_empty() { Kind::Work } else { Kind::Builder };
        self.needs_numbers |= banks.is_none() || misuse.is_some() || index.is_some();
        if kind == Kind::Builder
            || misuse.is_some()
            || selector.is_some()
            || index.is_some()
            || *unstashes
        {
            self.graph.notes.insert(id, effect.notes);
        }
        (kind, banks)
    }

    /// What the source pair of a transfer may hold, unless its halves do not belong together.
    fn destination(&mut self, transfer: &Instruction, state: &State) -> Option<Places> {
        let pair = self.tracker.pair(state, transfer, Slot::Src0)?;
        let table = &mut self.tracker.table;
        let [low, high] = pair.map(|half| table.flat(half));
        let joined = table.join(low, high);
        match (low, high, table.address(pair)) {
            (.., Some(address)) => Some(Places { members: [address].into(), ..Places::default() }),
            (Content::Code(Half::Low, a), Content::Code(Half::High, b), _) if a == b => {
                Some(table.places(low).clone())
            }
            _ if table.places(low).open && table.places(high).open => {
                Some(table.places(joined).clone())
            }
            _ => None,
        }
    }

    fn jump(
        &mut self,
        id: NodeId,
        jump: &Instruction,
        after: Point,
        state: &mut State,
        next: &mut Vec<NodeId>,
    ) -> Option<Kind> {
        let pair = self.tracker.pair(state, jump, Slot::Src0)?;
        let target = |tracker: &Tracker, pair: [Content; 2]| match jump.op() {
            Op::S_SET_PC_I64 => tracker.table.address(pair),
            Op::S_ADD_PC_I64 => {
                let [low, high] = pair.map(|half| half.known().value().map(u64::from));
                Some(after.address.wrapping_add(high? << 32 | low?))
            }
            _ => None,
        };
        if let Some(address) = target(&self.tracker, pair) {
            next.push(self.node(Point { address, ..after }));
            return Some(Kind::Jump);
        }
        let own = cases::selector(state, jump, Slot::Src0);
        let own_cases = own.iter().flat_map(|own| &own.1);
        let own_cases =
            own_cases.map(|&key| (key, [Content::Number(Known::exactly(key)), pair[1]]));
        let table =
            self.tracker.split(pair).or_else(|| own.is_some().then(|| (id, own_cases.collect())));
        if let Some((selector, cases)) = table {
            let targets =
                cases.into_iter().map(|(key, pair)| Some((key, target(&self.tracker, pair)?)));
            let targets = targets.collect::<Option<Vec<_>>>()?.into_iter();
            let cases: Vec<_> = targets
                .map(|(key, address)| (key, self.node(Point { address, ..after })))
                .collect();
            next.extend(BTreeSet::from_iter(cases.iter().map(|case| case.1)));
            let notes = Notes {
                selector: own.map(|own| own.0),
                cases: Some((selector, cases)),
                ..Notes::default()
            };
            self.graph.notes.insert(id, notes);
            return Some(Kind::TableJump);
        }
        let mut places = self.destination(jump, state).filter(|_| jump.op() == Op::S_SET_PC_I64)?;
        if self.is_return(id, jump, &places, state) {
            self.exit(id, state);
            return Some(Kind::Return);
        } else if places.returns || places.unlisted {
            return None;
        } else if places.open && self.setting.labels.is_empty() {
            self.passes_on_return(state).then_some(())?;
            self.run_unknown_function(state);
            self.exit(id, state);
            return Some(Kind::TailCall);
        } else if places.open {
            self.graph.assumptions.insert(Fact::IndirectTargets);
            self.graph.has_open_jump = true;
            places.members.extend(self.setting.labels);
        }
        next.extend(
            places.members.into_iter().map(|address| self.node(Point { address, ..after })),
        );
        Some(Kind::ComputedJump)
    }

    pub fn note_call(&mut self, id: NodeId, built: Vec<Built>) {
        self.graph.notes.insert(id, Notes { built, ..Notes::default() });
    }
}
