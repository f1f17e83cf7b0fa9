//! The reachable code of one kernel, or of a set of functions, an instruction per node.
//!
//! An instruction has a node for each setting of the VGPR banks that reaches it, so a node's
//! registers are physical. A function is there once, however many call it: each return leads to
//! the places after all its calls.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, Range};

use rayon::prelude::*;
use rjcheck_semantics::bits::Known;
use rjcheck_semantics::hazard::{Site, Start};
use rjcheck_semantics::isa::{Access, Banks, Instruction, Register, Sgpr, Vgpr};
use rjcheck_semantics::model::Facts;

use super::roles::aborts;
use super::values::Half;
use crate::stream::{Code, Leaves, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub u32);

/// A kernel, or a function with the banks and the link register that it is called with.
#[derive(Clone, Debug)]
pub struct Frame {
    pub entry: u64,
    /// The name of this copy, if the function has several.
    pub copy: Option<u64>,
    /// The position of the first root that reaches it.
    pub root: usize,
    /// Code that is not in the graph can call it.
    pub is_root: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Computes or has an effect, then goes on.
    Work,
    /// Padding, a wait, a hint or a bank switch.
    Quiet,
    /// Reads the PC, or adds a constant to a known code address.
    Builder,
    /// Has one possible target, however it names it.
    Jump,
    /// Its successors are the next instruction, then the target.
    Branch,
    /// A call with one possible target.
    Call,
    /// Its successors are the functions that the pointer may name.
    ComputedCall,
    /// Calls a value of unknown origin. Its successor is the return site.
    OpenCall,
    Return,
    /// Jumps to a function of unknown origin, which returns in this one's place.
    TailCall,
    /// Its successors are the labels that the pointer may name.
    ComputedJump,
    /// Has a target for each value of a selector.
    TableJump,
    End,
    /// A transfer whose targets cannot be listed.
    Lost,
    /// Padding, the end of a section or the entry of another kernel.
    RunsOff,
    Undecoded,
}

impl Kind {
    /// Whether a translator may add, drop or change this freely, as far as values go.
    pub fn is_glue(self) -> bool {
        matches!(self, Kind::Quiet | Kind::Builder | Kind::Jump)
    }

    pub fn returns(self) -> bool {
        matches!(self, Kind::Return | Kind::TailCall)
    }

    /// Whether its successors are the functions that it may call.
    pub fn has_callees(self) -> bool {
        matches!(self, Kind::Call | Kind::ComputedCall)
    }

    /// Whether a function of unknown origin runs here.
    pub fn is_open(self) -> bool {
        matches!(self, Kind::OpenCall | Kind::TailCall)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub address: u64,
    /// Absent only for `RunsOff` and `Undecoded`.
    pub instruction: Option<Instruction>,
    pub kind: Kind,
    /// Absent where they were loaded from a register of unknown value.
    pub banks: Option<Banks>,
    /// MODE before the instruction, without the banks.
    pub mode: Known,
    pub has_active_lane: bool,
    /// The loader fills in some of its bits.
    pub is_patched: bool,
    pub frame: FrameId,
    pub successors: Range<u32>,
    /// Where [`Node::accesses`] are kept in the graph.
    pub listed: Range<u32>,
}

impl Node {
    /// The instruction, unless the file does not show what its literal will be.
    pub fn exact(&self) -> Option<&Instruction> {
        self.instruction.as_ref().filter(|_| !self.is_patched)
    }

    pub fn aborts(&self) -> bool {
        self.instruction.as_ref().is_some_and(aborts)
    }

    /// The registers that may be touched. Under unknown banks that is each VGPR in every bank.
    pub fn accesses(&self) -> impl Iterator<Item = Access> + use<> {
        let copies = if self.banks.is_some() { 1 } else { 4 };
        let listed = self.instruction.map(|op| op.accesses(self.banks.unwrap_or_default()));
        listed.into_iter().flatten().flat_map(move |access| {
            let copies = if matches!(access.first, Register::Vgpr(_)) { copies } else { 1 };
            (0..copies).map(move |bank| match access.first {
                Register::Vgpr(Vgpr(number)) => {
                    Access { first: Register::Vgpr(Vgpr(number + 256 * bank)), ..access }
                }
                _ => access,
            })
        })
    }

    /// Whether a branch shows along `edge` that the register which it tests is 0, or that it is not.
    pub fn shows(&self, edge: usize) -> Option<(Register, bool)> {
        let test = self.instruction.filter(|_| self.kind == Kind::Branch)?.branch_test()?;
        Some((test.register, test.if_zero == (edge == 1)))
    }

    /// The address after the instruction.
    pub fn end(&self) -> u64 {
        let words = self.instruction.as_ref().map_or(1, |instruction| instruction.words().len());
        self.address.wrapping_add(4 * words as u64)
    }
}

/// Half of an address in the object, which an instruction is known to leave in a register.
#[derive(Clone, Copy, Debug)]
pub struct Built {
    pub register: Sgpr,
    pub half: Half,
    pub address: u64,
}

/// A use of a code address as something other than the name of code.
#[derive(Clone, Copy, Debug)]
pub struct Misuse {
    pub kind: AddressUse,
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressUse {
    /// The PC or a return address goes to memory that others can read.
    Stored,
    /// It is the base of a memory access, so it names data among the code.
    Loaded,
    /// It is moved by an unknown amount, which a translator might allow for.
    Offset,
    Computed,
    /// It is a return address, a target from a table, or one of too many to list.
    Unlisted,
    /// The PCs of several places meet, and are told apart by their values.
    Dispatch,
}

/// What is known of the few nodes that handle addresses or hardware state.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub built: Vec<Built>,
    pub misuse: Option<Misuse>,
    /// Where a call goes on, for each setting of the banks that its callees return with.
    pub resumes: Vec<NodeId>,
    /// It turns a small number, in this register, into an entry of a table.
    pub selector: Option<Sgpr>,
    /// The addresses of each entry that it may load, in order.
    pub entries: Vec<Range<u64>>,
    /// For a jump through a table: the node with the selector, and the target for each of its values.
    pub cases: Option<(NodeId, Vec<(u32, NodeId)>)>,
    /// The value of M0, for an instruction that picks registers by it.
    pub index: Option<Known>,
    /// It takes half of a known code address out of a lane of a VGPR.
    pub unstashes: bool,
}

/// Nodes are in reverse postorder, so a straight run has consecutive ids.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<NodeId>,
    /// Those of every node. Each analysis needs them, and they are slow to decode.
    accesses: Vec<Access>,
    pub roots: Vec<NodeId>,
    pub frames: Vec<Frame>,
    /// How many VGPRs the kernel has. Functions run in any kernel.
    pub vgprs: Option<u16>,
    pub notes: BTreeMap<NodeId, Notes>,
    /// Code addresses that go where they are not followed, so that any unknown value may be one.
    pub escaped: BTreeSet<u64>,
    /// Some jump may reach any code address that is in memory.
    pub has_open_jump: bool,
    /// What the targets of its transfers rest on.
    pub assumptions: Facts,
    pub blocks: Vec<Block>,
    /// For each node, its position in `blocks`.
    owners: Vec<u32>,
}

/// Consecutive nodes that are entered only at the first and left only at the last.
pub struct Block {
    pub nodes: Range<u32>,
    /// The last node of each block that leads here.
    pub predecessors: Vec<NodeId>,
}

/// Liveness is stored per block and recomputed inside one, so blocks are kept short.
const LONGEST_BLOCK: u32 = 32;

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Block {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        self.nodes.clone().map(NodeId)
    }

    pub fn last(&self) -> NodeId {
        NodeId(self.nodes.end - 1)
    }
}

impl Graph {
    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    pub fn par_ids(&self) -> impl ParallelIterator<Item = NodeId> + use<> {
        // Other threads are not worth waking for a small kernel.
        (0..self.nodes.len() as u32).into_par_iter().with_min_len(1 << 14).map(NodeId)
    }

    pub fn successors(&self, id: NodeId) -> &[NodeId] {
        let Range { start, end } = self[id].successors;
        &self.edges[start as usize..end as usize]
    }

    /// The successor of a node that has exactly one.
    pub fn next(&self, id: NodeId) -> NodeId {
        self.edges[self[id].successors.start as usize]
    }

    /// Adds a node, and lists its accesses.
    pub fn push(&mut self, node: Node) {
        let start = self.accesses.len() as u32;
        match node.instruction.as_ref().zip(node.banks) {
            Some((it, banks)) => it.for_each_access(banks, |access| self.accesses.push(access)),
            None => self.accesses.extend(node.accesses()),
        }
        self.nodes.push(Node { listed: start..self.accesses.len() as u32, ..node });
    }

    /// As [`Node::accesses`].
    pub fn accesses(&self, id: NodeId) -> &[Access] {
        let Range { start, end } = self[id].listed;
        &self.accesses[start as usize..end as usize]
    }

    /// The highest VGPR that a node names, if its banks are known.
    pub fn highest_vgpr(&self, id: NodeId) -> Option<u16> {
        let tops = self.accesses(id).iter().filter_map(|access| match access.first {
            Register::Vgpr(first) => Some(first.0 + u16::from(access.count) - 1),
            _ => None,
        });
        self[id].banks.and(tops.max())
    }

    pub fn built(&self, id: NodeId) -> &[Built] {
        self.notes.get(&id).map_or(&[], |notes| &notes.built)
    }

    /// How many registers from its first an access of a node may touch.
    #[inline]
    pub fn reach(&self, id: NodeId, access: &Access) -> u16 {
        let Some(indexed) = self[id].instruction.as_ref().filter(|it| it.indexes_registers())
        else {
            return access.count.into();
        };
        indexed.reach(
            access,
            self.notes.get(&id).and_then(|notes| notes.index).map_or(u32::MAX, |m0| m0.max),
        )
    }

    /// Whether it relies on callees to hand back the lanes in which it keeps code addresses.
    pub fn stashes_addresses(&self) -> bool {
        self.frames.len() > 1 && self.notes.values().any(|notes| notes.unstashes)
    }

    pub fn resumes(&self, call: NodeId) -> &[NodeId] {
        self.notes.get(&call).map_or(&[], |notes| &notes.resumes)
    }

    pub fn is_root(&self, id: NodeId) -> bool {
        self.roots[self.frame(id).root] == id
    }

    pub fn frame(&self, id: NodeId) -> &Frame {
        &self.frames[self[id].frame.0 as usize]
    }

    /// Whether a node may return to code that is not in the graph.
    pub fn leaves(&self, id: NodeId) -> bool {
        self[id].kind.returns() && self.frame(id).is_root
    }

    pub fn node_at(&self, site: Site) -> Option<NodeId> {
        Some(NodeId(site.0)).filter(|id| id.index() < self.nodes.len())
    }

    /// Whether a node is reached only by running on from the instruction just before it.
    pub fn is_fallen_into(&self, id: NodeId) -> bool {
        let mut before = self.predecessors(id);
        !self.is_root(id)
            && before.all(|from| self[from].end() == self[id].address || self[from].kind.returns())
    }

    pub fn predecessors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let block = &self.blocks[self.block_of(id)];
        let inside = (id.0 > block.nodes.start).then(|| NodeId(id.0 - 1));
        inside
            .into_iter()
            .chain(block.predecessors.iter().copied().filter(move |_| inside.is_none()))
    }

    pub fn block_of(&self, id: NodeId) -> usize {
        self.owners[id.index()] as usize
    }

    /// The first node from `id` on that is not glue, or `None` if the glue loops for ever.
    pub fn skip_glue(&self, mut id: NodeId, mut visit: impl FnMut(NodeId)) -> Option<NodeId> {
        // A cycle must take a backward edge, and comes back to the same one (Brent's method).
        let (mut mark, mut backward) = (None, 0u32);
        while self[id].kind.is_glue() {
            visit(id);
            let next = self.next(id);
            if next <= id {
                if mark == Some(id) {
                    return None;
                }
                backward += 1;
                mark = if backward.is_power_of_two() { Some(id) } else { mark };
            }
            id = next;
        }
        Some(id)
    }

    /// The last edge first, so that a fall-through ends up next to its branch. A call leads to its
    /// return sites directly, and its callees come after it.
    fn postorder(&self) -> Vec<NodeId> {
        let edge = |id: NodeId, from_last: usize| {
            let (successors, kind) = (self.successors(id), self[id].kind);
            match kind {
                Kind::Call | Kind::ComputedCall => {
                    successors.iter().chain(self.resumes(id)).nth_back(from_last).copied()
                }
                _ => successors.iter().nth_back(from_last).copied(),
            }
        };
        let mut seen = vec![false; self.nodes.len()];
        let mut postorder = Vec::with_capacity(self.nodes.len());
        for &root in self.roots.iter().rev() {
            let is_new = !std::mem::replace(&mut seen[root.index()], true);
            let mut stack = Vec::from_iter(is_new.then_some((root, 0)));
            while let Some((id, taken)) = stack.last_mut() {
                *taken += 1;
                match edge(*id, *taken - 1) {
                    Some(next) if std::mem::replace(&mut seen[next.index()], true) => {}
                    Some(next) => stack.push((next, 0)),
                    None => {
                        postorder.push(*id);
                        stack.pop();
                    }
                }
            }
        }
        postorder
    }

    /// Puts the nodes in reverse postorder, drops those that only an early guess reached, and gives
    /// the returns their edges.
    pub fn sort(&mut self) {
        let postorder = self.postorder();
        let mut renamed = vec![None; self.nodes.len()];
        for (new, id) in (0..).zip(postorder.iter().rev()) {
            renamed[id.index()] = Some(NodeId(new));
        }
        let mut edges = Vec::with_capacity(self.edges.len());
        for &id in postorder.iter().rev() {
            let start = edges.len() as u32;
            edges.extend(self.successors(id).iter().filter_map(|next| renamed[next.index()]));
            self.nodes[id.index()].successors = start..edges.len() as u32;
        }
        self.edges = edges;
        let rename = |id: &mut NodeId| *id = renamed[id.index()].unwrap_or(*id);
        self.roots.iter_mut().for_each(rename);
        for (id, mut notes) in std::mem::take(&mut self.notes) {
            notes.resumes.iter_mut().for_each(rename);
            if let Some((selector, cases)) = &mut notes.cases {
                cases.iter_mut().map(|case| &mut case.1).chain([selector]).for_each(rename);
            }
            self.notes.extend(renamed[id.index()].map(|id| (id, notes)));
        }
        // In place, since the nodes are most of the memory and few of them move.
        for index in 0..self.nodes.len() {
            while let Some(place) = renamed[index].map(NodeId::index).filter(|&to| to != index) {
                self.nodes.swap(index, place);
                renamed.swap(index, place);
            }
        }
        self.nodes.truncate(postorder.len());
        self.link_returns();
        self.find_blocks();
    }

    fn link_returns(&mut self) {
        let mut resumes = vec![Vec::new(); self.frames.len()];
        for (&call, notes) in self.notes.iter().filter(|(_, notes)| !notes.resumes.is_empty()) {
            for &callee in self.successors(call) {
                resumes[self[callee].frame.0 as usize].extend(&notes.resumes);
            }
        }
        for index in 0..self.nodes.len() {
            let Node { kind, frame, banks, .. } = self.nodes[index];
            if kind.returns() {
                let start = self.edges.len() as u32;
                let sites = resumes[frame.0 as usize].iter();
                self.edges
                    .extend(sites.filter(|to: &&NodeId| self.nodes[to.index()].banks == banks));
                self.nodes[index].successors = start..self.edges.len() as u32;
            }
        }
    }

    fn find_blocks(&mut self) {
        let mut starts = vec![false; self.nodes.len() + 1];
        self.roots.iter().for_each(|root| starts[root.index()] = true);
        let runs_on = |id: NodeId| {
            (self[id].kind == Kind::Work || self[id].kind.is_glue())
                && self.successors(id) == [NodeId(id.0 + 1)]
        };
        for id in self.ids().filter(|&id| !runs_on(id)) {
            starts[id.index() + 1] = true;
            self.successors(id).iter().for_each(|next| starts[next.index()] = true);
        }
        let mut start = 0;
        for end in 1..=self.nodes.len() as u32 {
            if starts[end as usize] || end - start == LONGEST_BLOCK {
                self.owners.resize(end as usize, self.blocks.len() as u32);
                self.blocks.push(Block { nodes: start..end, predecessors: Vec::new() });
                start = end;
            }
        }
        for index in 0..self.blocks.len() {
            let last = self.blocks[index].last();
            for edge in self[last].successors.clone() {
                let block = self.block_of(self.edges[edge as usize]);
                self.blocks[block].predecessors.push(last);
            }
        }
    }
}

/// A node's id is its site.
impl Code for Graph {
    fn starts(&self) -> impl Iterator<Item = (usize, Start)> {
        let start = if self.vgprs.is_some() { Start::Kernel } else { Start::Function };
        self.roots.iter().map(move |&root| (self.block_of(root), start))
    }

    fn blocks(&self) -> usize {
        self.blocks.len()
    }

    fn sites(&self, block: usize) -> Range<u32> {
        self.blocks[block].nodes.clone()
    }

    fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.successors(self.blocks[block].last()).iter().map(|&next| self.block_of(next))
    }

    fn leaves(&self, block: usize) -> Option<Leaves> {
        let last = self.blocks[block].last();
        match self[last].kind.is_open() {
            true => Some(Leaves::ForCall(Site(last.0))),
            false => self.leaves(last).then_some(Leaves::ForGood(Site(last.0))),
        }
    }

    #[inline]
    fn step(&self, site: Site) -> Option<Step<'_>> {
        let node = self.nodes.get(site.0 as usize)?;
        Some(Step {
            site,
            instruction: node.instruction.as_ref()?,
            banks: node.banks.unwrap_or_default(),
        })
    }

    fn listed_accesses(&self, site: Site) -> Option<&[Access]> {
        self.has_known_banks(site).then(|| self.accesses(NodeId(site.0)))
    }

    fn has_known_banks(&self, site: Site) -> bool {
        self.nodes[site.0 as usize].banks.is_some()
    }

    fn last_vgpr(&self) -> Option<Vgpr> {
        self.vgprs.map(|count| Vgpr(count - 1))
    }
}
