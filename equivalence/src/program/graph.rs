//! The reachable code of one kernel, an instruction per node.
//!
//! An instruction has a node for each setting of the VGPR banks and each chain of calls that
//! reaches it, so a node's registers are physical and a return has its own caller.

use std::collections::BTreeSet;
use std::ops::{Index, Range};

use rayon::prelude::*;
use rjcheck_semantics::isa::{Access, Banks, Instruction, Register, Sgpr, Vgpr};
use rustc_hash::FxHashMap;

use super::known::Known;
use super::values::Half;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NodeId(pub u32);

impl NodeId {
    pub const ENTRY: NodeId = NodeId(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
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
    /// A return, or a jump with several possible targets.
    IndirectJump,
    IndirectCall,
    /// Calls code that is not in the object. Its successor is the return site.
    ExternalCall,
    /// The return of a function that is checked on its own.
    Exit,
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
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub address: u64,
    /// Absent only for `RunsOff` and `Undecoded`.
    pub instruction: Option<Instruction>,
    pub kind: Kind,
    /// Absent where they were loaded from a register of unknown value.
    pub banks: Option<Banks>,
    /// MODE before the instruction, without the banks.
    pub mode: Known,
    pub has_active_lane: bool,
    /// The scalar state certainly meets the condition that A0 puts on this instruction.
    pub meets_condition: bool,
    pub successors: Range<u32>,
}

impl Node {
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

    pub fn mnemonic(&self) -> &'static str {
        self.instruction.map_or("", |instruction| instruction.mnemonic())
    }

    /// The address after the instruction.
    pub fn end(&self) -> u64 {
        let words = self.instruction.as_ref().map_or(1, |instruction| instruction.words().len());
        self.address.wrapping_add(4 * words as u64)
    }
}

/// Half of an address in the object, which an instruction is known to leave in a register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Built {
    pub register: Sgpr,
    pub half: Half,
    pub address: u64,
}

/// A use of a code address as something other than the name of code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Misuse {
    pub kind: AddressUse,
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AddressUse {
    /// The PC or a return address goes to memory that others can read.
    Stored,
    /// It is the base of a memory access, so it names data among the code.
    Loaded,
    /// It is moved by an unknown amount, which a translator might allow for.
    Offset,
    Computed,
    /// The PCs of several places meet, and are told apart by their values.
    Dispatch,
}

/// What is known of the few nodes that handle addresses or hardware state.
#[derive(Clone, Debug, Default)]
pub(super) struct Notes {
    pub built: Vec<Built>,
    pub misuse: Option<Misuse>,
    /// The known bits of M0, for an instruction that adds it to an address.
    pub constants: Vec<(Sgpr, Known)>,
}

/// Nodes are in reverse postorder, so a straight run has consecutive ids.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<NodeId>,
    pub notes: FxHashMap<NodeId, Notes>,
    /// Code addresses that the kernel stores where other kernels can load them.
    pub published: BTreeSet<u64>,
    /// Some call or jump takes a value of unknown origin.
    pub has_open_transfer: bool,
    /// Some return is taken on trust, because its address went through memory.
    pub has_open_return: bool,
    pub blocks: Vec<Block>,
}

/// Consecutive nodes that are entered only at the first and left only at the last.
pub(super) struct Block {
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

    pub fn built(&self, id: NodeId) -> &[Built] {
        self.notes.get(&id).map_or(&[], |notes| &notes.built)
    }

    /// Whether a node is reached only by running on from the instruction just before it.
    pub fn is_fallen_into(&self, id: NodeId) -> bool {
        let mut before = self.predecessors(id);
        id != NodeId::ENTRY && before.all(|from| self[from].end() == self[id].address)
    }

    pub fn predecessors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let block = &self.blocks[self.block_of(id)];
        let inside = (id.0 > block.nodes.start).then(|| NodeId(id.0 - 1));
        inside
            .into_iter()
            .chain(block.predecessors.iter().copied().filter(move |_| inside.is_none()))
    }

    pub fn block_of(&self, id: NodeId) -> usize {
        self.blocks.partition_point(|block| block.nodes.end <= id.0)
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

    fn postorder(&self) -> Vec<NodeId> {
        let mut seen = vec![false; self.nodes.len()];
        let mut postorder = Vec::with_capacity(self.nodes.len());
        let mut stack = vec![(NodeId::ENTRY, self[NodeId::ENTRY].successors.clone())];
        seen[0] = true;
        while let Some((id, edges)) = stack.last_mut() {
            // The last successor first, so that a fall-through ends up next to its branch.
            match edges.next_back().map(|edge| self.edges[edge as usize]) {
                Some(next) if std::mem::replace(&mut seen[next.index()], true) => {}
                Some(next) => stack.push((next, self[next].successors.clone())),
                None => {
                    postorder.push(*id);
                    stack.pop();
                }
            }
        }
        postorder
    }

    /// Puts the nodes in reverse postorder, and drops those that only an early guess reached.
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
        let notes =
            self.notes.drain().filter_map(|(id, notes)| Some((renamed[id.index()]?, notes)));
        self.notes = notes.collect();
        // In place, since the nodes are most of the memory and few of them move.
        for index in 0..self.nodes.len() {
            while let Some(place) = renamed[index].map(NodeId::index).filter(|&to| to != index) {
                self.nodes.swap(index, place);
                renamed.swap(index, place);
            }
        }
        self.nodes.truncate(postorder.len());
        self.find_blocks();
    }

    fn find_blocks(&mut self) {
        let mut starts = vec![false; self.nodes.len() + 1];
        for id in self.ids().filter(|&id| self.successors(id) != [NodeId(id.0 + 1)]) {
            starts[id.index() + 1] = true;
            self.successors(id).iter().for_each(|next| starts[next.index()] = true);
        }
        let mut start = 0;
        for end in 1..=self.nodes.len() as u32 {
            if starts[end as usize] || end - start == LONGEST_BLOCK {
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
