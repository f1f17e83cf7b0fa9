//! Finds the reachable code of a kernel, resolving computed transfers on the way.

use std::collections::BTreeSet;

use rjcheck_semantics::forms;
use rjcheck_semantics::isa::{
    Banks, Flow, Instruction, Modifier, Register, Sgpr, Slot, Value, Vgpr,
};
use rjcheck_semantics::model::Model;
use rustc_hash::FxHashMap;

use super::conditions;
use super::graph::{AddressUse, Graph, Kind, Misuse, Node, NodeId, Notes};
use super::image::{Image, Kernel};
use super::known::Known;
use super::launch::ENTRY_ALIGNMENT;
use super::opcodes::{self, Part};
use super::track::{Tracker, both_halves};
use super::values::{Content, Half, Location, Places, Scc, State};

/// Past this many nodes, all further callers of a function share one copy of it.
const CLONING_LIMIT: usize = 200_000;
const PAGE_WORDS: usize = 32;
/// The id with which compilers abort; the handler does not return.
const ABORT_TRAP: u32 = 2;

/// Where execution starts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Start {
    pub address: u64,
    pub mode: Known,
    pub is_kernel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct FrameId(u32);

const ROOT: FrameId = FrameId(0);

/// One copy of a function.
#[derive(Default)]
struct Frame {
    function: Option<u64>,
    caller: Option<FrameId>,
    link: Option<Value>,
    /// Each return address with the frame that it resumes.
    returns: Vec<(u64, FrameId)>,
    /// The nodes that may return, which a new caller changes.
    exits: BTreeSet<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Point {
    address: u64,
    banks: Option<Banks>,
    frame: FrameId,
}

/// What only the search needs to know of a node.
struct Trail {
    frame: FrameId,
    /// The nearest node before this one that has a stored state.
    leader: NodeId,
    first_predecessor: Option<NodeId>,
}

struct Explorer<'a> {
    image: &'a Image<'a>,
    model: &'a Model,
    start: Start,
    tracker: Tracker<'a>,
    graph: Graph,
    trails: Vec<Trail>,
    /// By the first point of each page. Neighbours then share a cache line, and the map stays small.
    ids: FxHashMap<Point, Box<[Option<NodeId>; PAGE_WORDS]>>,
    /// States at branch targets and joins.
    states: FxHashMap<NodeId, State>,
    /// Leaders to run, lowest address first, which is close to execution order.
    queue: BTreeSet<(u64, NodeId)>,
    frames: Vec<Frame>,
    frame_ids: FxHashMap<(Option<NodeId>, u64), FrameId>,
    /// Transfers that may reach any escaped label.
    open_transfers: BTreeSet<NodeId>,
}

/// The graph of the code reachable from `start`. `pointers` are the code addresses in memory.
pub(super) fn explore(
    image: &Image,
    model: &Model,
    start: Start,
    pointers: BTreeSet<u64>,
) -> Graph {
    let mut explorer = Explorer {
        image,
        model,
        start,
        tracker: Tracker::new(image, model, pointers),
        graph: Graph::default(),
        trails: Vec::new(),
        ids: FxHashMap::default(),
        states: FxHashMap::default(),
        queue: BTreeSet::new(),
        frames: vec![Frame::default()],
        frame_ids: FxHashMap::default(),
        open_transfers: BTreeSet::new(),
    };
    let entry = explorer.node(Point { address: start.address, banks: Some(Banks(0)), frame: ROOT });
    explorer.flow_into(entry, &State::at_entry(start.mode, start.is_kernel));
    let mut escaped = explorer.tracker.escaped.len();
    while let Some((_, leader)) = explorer.queue.pop_first() {
        explorer.run(leader);
        if explorer.queue.is_empty() && explorer.tracker.escaped.len() > escaped {
            escaped = explorer.tracker.escaped.len();
            explorer.open_transfers.clone().into_iter().for_each(|id| explorer.revisit(id));
        }
    }
    let Explorer { mut graph, tracker, open_transfers, .. } = explorer;
    graph.published = tracker.published;
    graph.has_open_transfer = !open_transfers.is_empty();
    graph.sort();
    graph
}

fn fetch(image: &Image, address: u64) -> Result<Instruction, Kind> {
    let in_code = address.is_multiple_of(4) && image.is_code(address);
    let bytes = image.bytes_at(address).filter(|_| in_code).unwrap_or_default();
    let (chunks, _) = bytes[..bytes.len().min(16)].as_chunks();
    let words: [u32; 4] =
        std::array::from_fn(|index| chunks.get(index).map_or(0, |&word| u32::from_le_bytes(word)));
    match Instruction::decode(&words[..chunks.len()]) {
        _ if words[0] == 0 => Err(Kind::RunsOff),
        Ok(op) if op.flow() == Flow::End && op.mnemonic() == "s_code_end" => Err(Kind::RunsOff),
        decoded => decoded.map_err(|_| Kind::Undecoded),
    }
}

impl Explorer<'_> {
    fn node(&mut self, point: Point) -> NodeId {
        let word = point.address / 4 % PAGE_WORDS as u64;
        let first = Point { address: point.address - 4 * word, ..point };
        let page = self.ids.entry(first).or_insert_with(|| Box::new([None; PAGE_WORDS]));
        *page[word as usize].get_or_insert_with(|| {
            let id = NodeId(self.graph.nodes.len() as u32);
            let is_foreign_entry = point.address.is_multiple_of(ENTRY_ALIGNMENT)
                && point.address != self.start.address
                && self.image.kernels.binary_search_by_key(&point.address, Kernel::entry).is_ok();
            let fetched = if is_foreign_entry {
                Err(Kind::RunsOff)
            } else {
                fetch(self.image, point.address)
            };
            self.graph.nodes.push(Node {
                address: point.address,
                instruction: fetched.ok(),
                kind: fetched.err().unwrap_or(Kind::Work),
                banks: point.banks,
                mode: Known::NOTHING,
                has_active_lane: false,
                meets_condition: false,
                successors: 0..0,
            });
            self.trails.push(Trail { frame: point.frame, leader: id, first_predecessor: None });
            id
        })
    }

    fn revisit(&mut self, id: NodeId) {
        let leader = self.trails[id.index()].leader;
        self.queue.insert((self.graph[leader].address, leader));
    }

    fn flow_into(&mut self, id: NodeId, state: &State) {
        let changed = match self.states.get_mut(&id) {
            Some(stored) => stored.join(state, &mut self.tracker.table),
            None => {
                // The run that went through here must now stop and merge its state in.
                self.revisit(id);
                self.trails[id.index()].leader = id;
                self.states.insert(id, state.clone());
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
        let mut state = self.states[&leader].clone();
        let (mut id, mut targets, mut next) = (leader, Vec::new(), Vec::new());
        loop {
            self.trails[id.index()].leader = leader;
            let Some(instruction) = self.graph[id].instruction else { return };
            let node = &mut self.graph.nodes[id.index()];
            (node.mode, node.has_active_lane) = (state.mode, state.has_active_lane);
            targets.clear();
            let kind = self.step(id, &instruction, &mut state, &mut targets);
            self.graph.nodes[id.index()].kind = kind;
            next.clear();
            next.extend(targets.iter().map(|&point| self.node(point)));
            if self.graph.successors(id) != next {
                let start = self.graph.edges.len() as u32;
                self.graph.edges.extend(&next);
                self.graph.nodes[id.index()].successors = start..self.graph.edges.len() as u32;
            }
            if let [only] = next[..]
                && *self.trails[only.index()].first_predecessor.get_or_insert(id) == id
                && !self.is_leader(only)
            {
                id = only;
                continue;
            }
            let had_active_lane = state.has_active_lane;
            for (edge, &successor) in next.iter().enumerate() {
                let tested = super::lanes::exec_is_zero(&self.graph[id], edge);
                state.has_active_lane = tested.map_or(had_active_lane, |zero| !zero);
                self.flow_into(successor, &state);
            }
            return;
        }
    }

    /// Applies one instruction to `state` and lists where it goes.
    fn step(
        &mut self,
        id: NodeId,
        instruction: &Instruction,
        state: &mut State,
        targets: &mut Vec<Point>,
    ) -> Kind {
        let node = &self.graph[id];
        let frame = self.trails[id.index()].frame;
        let after = Point { address: node.end(), banks: node.banks, frame };
        let ahead = |by: i64| Point { address: after.address.wrapping_add_signed(by), ..after };
        match instruction.flow() {
            Flow::End => Kind::End,
            _ if instruction.mnemonic() == "s_trap"
                && instruction.modifier(Modifier::Simm16) == ABORT_TRAP =>
            {
                Kind::End
            }
            Flow::Next => {
                let banks = self.tracker.banks_after(state, instruction, after.banks);
                targets.push(Point { banks, ..after });
                self.work(id, instruction, state)
            }
            Flow::Jump(by) => {
                targets.push(ahead(by));
                Kind::Jump
            }
            Flow::Branch(by) => {
                match (state.scc, instruction.mnemonic().strip_prefix("s_cbranch_scc")) {
                    // A macro may test the sign of a constant offset; its other arm makes no address.
                    (Scc::Is(scc), Some(wanted)) if state.building => {
                        targets.push(if scc == (wanted == "1") { ahead(by) } else { after });
                        Kind::Jump
                    }
                    _ => {
                        targets.extend([after, ahead(by)]);
                        Kind::Branch
                    }
                }
            }
            Flow::Call(by) => {
                let callee = Places { members: [ahead(by).address].into(), open: false };
                self.call(id, instruction, &callee, after, state, targets)
            }
            Flow::IndirectCall => match self.destination(instruction, state) {
                Some(callees) => self.call(id, instruction, &callees, after, state, targets),
                None => Kind::Lost,
            },
            Flow::IndirectJump => {
                let source = instruction.operand(Slot::Src0);
                match (instruction.mnemonic(), self.destination(instruction, state)) {
                    ("s_set_pc_i64", Some(places)) => {
                        self.jump(id, source.map(|source| source.value), &places, after, targets)
                    }
                    ("s_add_pc_i64", _) => {
                        targets
                            .extend(source.and_then(|by| by.constant()).map(|by| ahead(by as i64)));
                        if targets.is_empty() { Kind::Lost } else { Kind::Jump }
                    }
                    _ => Kind::Lost,
                }
            }
        }
    }

    fn work(&mut self, id: NodeId, instruction: &Instruction, state: &mut State) -> Kind {
        if opcodes::part(instruction) == Part::Quiet && !instruction.has_undefined_bits() {
            return Kind::Quiet;
        }
        let mut notes = Notes::default();
        let node = &mut self.graph.nodes[id.index()];
        if let Some(fact) = forms::condition_on_a0(instruction, self.model) {
            node.meets_condition = conditions::scalar_condition_holds(fact, instruction, state);
            notes.constants = conditions::constants(fact, state);
        }
        let outcome = self.tracker.step(state, instruction, node.banks, node.end());
        (notes.built, notes.misuse) = (outcome.built, outcome.misuse);
        let kind = if notes.built.is_empty() { Kind::Work } else { Kind::Builder };
        if kind == Kind::Builder || notes.misuse.is_some() || !notes.constants.is_empty() {
            self.graph.notes.insert(id, notes);
        } else if !self.graph.notes.is_empty() {
            self.graph.notes.remove(&id);
        }
        kind
    }

    /// What the source pair of a transfer may hold, unless its halves do not belong together.
    fn destination(&mut self, transfer: &Instruction, state: &State) -> Option<Places> {
        let source = transfer.operand(Slot::Src0)?;
        let [low, high] = [0, 1].map(|dword| self.tracker.read(state, source, Banks(0), dword));
        let joined = self.tracker.table.join(low, high);
        let table = &self.tracker.table;
        match (low, high) {
            (Content::Code(Half::Low, a), Content::Code(Half::High, b)) if a == b => {
                Some(table.places(low).clone())
            }
            (Content::Data(Half::Low, a), Content::Data(Half::High, b)) if a == b => {
                Some(Places { members: [a].into(), open: false })
            }
            _ if table.places(low).open && table.places(high).open => {
                Some(table.places(joined).clone())
            }
            _ => None,
        }
    }

    fn call(
        &mut self,
        id: NodeId,
        call: &Instruction,
        callees: &Places,
        after: Point,
        state: &mut State,
        targets: &mut Vec<Point>,
    ) -> Kind {
        let mut functions = callees.members.clone();
        if callees.open {
            self.open_transfers.insert(id);
            functions.extend(&self.tracker.escaped);
        }
        // The stand-in for an undefined symbol is the only thing called that has a relocation.
        let is_defined = |&at: &u64| {
            self.image.is_code(at) || self.image.relocations_in(at..at.saturating_add(1)).is_empty()
        };
        functions.retain(is_defined);
        let built = both_halves(call, after.address);
        state.building = false;
        if functions.is_empty() {
            // The callee could call back any function that it is handed.
            let table = &self.tracker.table;
            let handed = (state.within(Register::Vgpr(Vgpr(0)), 32))
                .find_map(|content| table.places(content).members.first());
            let misuse = handed.map(|&address| Misuse { kind: AddressUse::Offset, address });
            self.graph.notes.insert(id, Notes { built, misuse, ..Notes::default() });
            self.tracker.clobber(state, Register::Vgpr(Vgpr(0)), 2048);
            *state = State::at_entry(state.mode, state.has_active_lane);
            targets.push(after);
            return Kind::ExternalCall;
        }
        for built in &built {
            let content = self.tracker.table.one(built.half, built.address);
            state.set(Location::Sgpr(built.register), content);
        }
        self.graph.notes.insert(id, Notes { built, ..Notes::default() });
        for &address in &functions {
            let frame = self.frame_for(id, address, after.frame);
            let Frame { link, returns, exits, .. } = &mut self.frames[frame.0 as usize];
            *link = call.operand(Slot::Dst).map(|operand| operand.value);
            if !returns.contains(&(after.address, after.frame)) {
                returns.push((after.address, after.frame));
                exits.clone().into_iter().for_each(|exit| self.revisit(exit));
            }
            targets.push(Point { address, frame, ..after });
        }
        if functions.len() == 1 && !callees.open { Kind::Call } else { Kind::IndirectCall }
    }

    fn frame_for(&mut self, call: NodeId, function: u64, caller: FrameId) -> FrameId {
        let frame = |id: &FrameId| &self.frames[id.0 as usize];
        let mut stack = std::iter::successors(Some(caller), |id| frame(id).caller);
        let recursive = stack.find(|id| frame(id).function == Some(function));
        if let Some(known) = recursive.or(self.frame_ids.get(&(Some(call), function)).copied()) {
            return known;
        }
        let site = (self.graph.nodes.len() < CLONING_LIMIT).then_some(call);
        *self.frame_ids.entry((site, function)).or_insert_with(|| {
            let caller = site.and(Some(caller));
            self.frames.push(Frame { function: Some(function), caller, ..Frame::default() });
            FrameId(self.frames.len() as u32 - 1)
        })
    }

    fn jump(
        &mut self,
        id: NodeId,
        source: Option<Value>,
        places: &Places,
        after: Point,
        targets: &mut Vec<Point>,
    ) -> Kind {
        let frame = &mut self.frames[after.frame.0 as usize];
        frame.exits.insert(id);
        if after.frame == ROOT && !self.start.is_kernel && places.open {
            let is_return = source == Some(Value::Scalar(Sgpr(30)));
            return if is_return { Kind::Exit } else { Kind::Lost };
        }
        let returns =
            frame.returns.iter().filter(|(to, _)| places.open || places.members.contains(to));
        targets.extend(returns.map(|&(address, frame)| Point { address, frame, ..after }));
        let returns = !targets.is_empty();
        let mut labels = places.members.clone();
        labels.retain(|&label| targets.iter().all(|target| target.address != label));
        self.graph.has_open_return |= places.open && returns;
        if places.open && source != frame.link {
            self.open_transfers.insert(id);
            labels.extend(&self.tracker.escaped);
        }
        targets.extend(labels.into_iter().map(|address| Point { address, ..after }));
        match targets.len() {
            0 => Kind::Lost,
            1 if !returns && !places.open => Kind::Jump,
            _ => Kind::IndirectJump,
        }
    }
}
