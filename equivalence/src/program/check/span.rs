//! Candidate regions: ever longer stretches of code from one node, each with a single exit.

use rjcheck_semantics::isa::{AccessKind, Instruction, Modifier, Register, Sgpr, Slot, Unit};
use rustc_hash::FxHashMap;

use crate::program::flow::{Graph, Kind, LaneSet, Node, NodeId, is_fixed_slot, lanes_written};

/// A stretch of code that is entered at its first node and left only for its exit. The search can
/// read one, but can only make one by extending another.
#[derive(Clone)]
pub struct Span(Extent);

#[derive(Clone)]
pub struct Extent {
    pub start: NodeId,
    /// Glue included, in an order in which every edge leads forward.
    pub nodes: Vec<NodeId>,
    pub exit: NodeId,
    /// How many of the nodes are not glue.
    pub length: usize,
    pub matrix_ops: u32,
    /// Accesses to private memory that B0 did not have.
    pub spills: Vec<NodeId>,
    pub writes: FxHashMap<Register, Written>,
    /// Every instruction only computes registers, and none is skipped.
    pub is_pure: bool,
    /// Where B0's private memory ends, if fixed slots past it are spills.
    spill_floor: Option<u64>,
    took_back_edge: bool,
}

impl std::ops::Deref for Span {
    type Target = Extent;
    fn deref(&self) -> &Extent {
        &self.0
    }
}

#[derive(Clone, Copy)]
pub struct Written {
    /// In terms of EXEC at the span's exit.
    pub lanes: LaneSet,
    pub is_repeated: bool,
}

/// The bytes of private memory that a spill or reload touches.
pub fn slot(access: &Instruction) -> std::ops::Range<i64> {
    let offset = i64::from(access.modifier(Modifier::Offset) as i32);
    let data = access.operand(Slot::Data0).or(access.operand(Slot::Dst));
    offset..offset + 4 * data.map_or(1, |data| i64::from(data.dwords))
}

/// Where the last fixed slot that `graph` touches ends, or 0.
pub fn end_of_slots(graph: &Graph) -> i64 {
    let fixed = graph.nodes.iter().filter_map(|node| node.instruction.filter(is_fixed_slot));
    fixed.map(|access| slot(&access).end).fold(0, i64::max)
}

impl Span {
    pub fn empty(at: NodeId, spill_floor: Option<u64>) -> Span {
        let (nodes, spills, writes) = Default::default();
        Span(Extent {
            start: at,
            nodes,
            exit: at,
            length: 0,
            matrix_ops: 0,
            spills,
            writes,
            is_pure: true,
            spill_floor,
            took_back_edge: false,
        })
    }

    /// The nodes that are not glue.
    pub fn work<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = NodeId> + 'a {
        self.nodes.iter().copied().filter(|&id| !graph[id].kind.is_glue())
    }

    /// Takes in one more instruction of straight-line code that builds no address, if there is one.
    pub fn extend_straight(&mut self, graph: &Graph) -> bool {
        let mut builds = false;
        let next = graph.skip_glue(self.exit, |id| builds |= graph[id].kind == Kind::Builder);
        !builds && next.is_some_and(|id| graph[id].kind == Kind::Work) && self.extend(graph)
    }

    /// Takes in one more instruction, or a branch with both its arms, if it can.
    pub fn extend(&mut self, graph: &Graph) -> bool {
        let nodes = self.nodes.len();
        let exit = self.0.gather(graph);
        match exit {
            Some(exit) => self.0.take_in(graph, nodes, exit),
            None => self.0.nodes.truncate(nodes),
        }
        exit.is_some()
    }
}

impl Extent {
    /// Lists the further nodes up to the next place where all paths meet, and returns that place.
    fn gather(&mut self, graph: &Graph) -> Option<NodeId> {
        /// Replacements are far shorter than this; real control flow need not be.
        const MOST_NODES: usize = 1024;
        let (nodes, mut has_work) = (self.nodes.len(), false);
        // Targets of back edges sort last: they can only be the exit.
        let mut frontier = vec![(false, self.exit)];
        while frontier.len() > 1 || !has_work {
            frontier.sort_unstable_by(|a, b| b.cmp(a));
            let (is_back, id) = frontier.pop()?;
            let kind = graph[id].kind;
            let is_inside = kind.is_glue() || matches!(kind, Kind::Work | Kind::Branch);
            let comes_again = self.took_back_edge && self.nodes.contains(&id);
            if !is_inside
                || comes_again
                || is_back && !frontier.is_empty()
                || self.nodes.len() > nodes + MOST_NODES
            {
                return None;
            }
            self.nodes.push(id);
            has_work |= !kind.is_glue();
            for &next in graph.successors(id) {
                self.took_back_edge |= next <= id;
                // A loop may close on the span only where the span ends.
                let ends_here = frontier.is_empty() && kind == Kind::Work;
                if self.took_back_edge && !ends_here && self.nodes.contains(&next) {
                    return None;
                }
                if frontier.iter().all(|waiting| waiting.1 != next) {
                    frontier.push((next <= id, next));
                }
            }
        }
        Some(frontier[0].1)
    }

    fn take_in(&mut self, graph: &Graph, first: usize, exit: NodeId) {
        self.exit = exit;
        for position in first..self.nodes.len() {
            let id = self.nodes[position];
            self.add(id, &graph[id]);
        }
    }

    fn add(&mut self, id: NodeId, node: &Node) {
        self.length += usize::from(!node.kind.is_glue());
        self.is_pure &= node.kind != Kind::Branch;
        let Some(instruction) =
            node.instruction.filter(|_| matches!(node.kind, Kind::Work | Kind::Builder))
        else {
            return;
        };
        if is_fixed_slot(&instruction)
            && self.spill_floor.is_some_and(|floor| slot(&instruction).start >= floor as i64)
        {
            self.spills.push(id);
        }
        let is_matrix = instruction.unit() == Unit::Matrix;
        self.matrix_ops += u32::from(is_matrix);
        self.is_pure &= (instruction.is_pure() || node.kind == Kind::Builder)
            && !is_matrix
            && !instruction.has_undefined_bits();
        let lanes = lanes_written(&instruction);
        for access in node.accesses().filter(|access| access.kind != AccessKind::Read) {
            for register in access.registers() {
                let again = |written: &mut Written| {
                    let lanes = if written.lanes == lanes { lanes } else { LaneSet::ALL };
                    *written = Written { lanes, is_repeated: true };
                };
                self.writes
                    .entry(register)
                    .and_modify(again)
                    .or_insert(Written { lanes, is_repeated: false });
                // After `v_mov v1, 0; s_mov exec_lo, s2`, v1 may have changed in lanes that are off.
                if register == Register::Sgpr(Sgpr::EXEC_LO) {
                    self.writes.values_mut().for_each(|written| written.lanes = LaneSet::ALL);
                }
            }
        }
    }
}
