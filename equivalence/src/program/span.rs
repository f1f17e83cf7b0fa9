//! Candidate regions: ever longer stretches of code from one node, each with a single exit.

use rjcheck_semantics::isa::{AccessKind, Instruction, Modifier, Register, Slot, Unit};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Kind, Node, NodeId};
use super::lanes::Lanes;
use super::{liveness, opcodes};

/// A stretch of code that is entered at its first node and left only for `exit`.
#[derive(Clone)]
pub(super) struct Span {
    /// Glue included, in an order in which every edge leads forward.
    pub nodes: Vec<NodeId>,
    pub exit: NodeId,
    /// How many of the nodes are not glue.
    pub length: usize,
    pub effects: u32,
    pub matrix_ops: u32,
    /// How often each wait counter is certainly incremented.
    pub counted: [u32; 7],
    /// Accesses to private memory that B0 did not have.
    pub spills: Vec<NodeId>,
    pub writes: FxHashMap<Register, Written>,
    /// Every instruction only computes registers.
    pub is_pure: bool,
    /// Where B0's private memory ends, if fixed slots past it are spills.
    spill_floor: Option<u64>,
    took_back_edge: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Written {
    pub lanes: Lanes,
    /// It was written again, last by the kind of instruction that brings a saved value back.
    pub maybe_restored: bool,
}

/// The bytes of private memory that a spill or reload touches.
pub(super) fn slot(access: &Instruction) -> std::ops::Range<i64> {
    let offset = i64::from(access.modifier(Modifier::Offset) as i32);
    let data = access.operand(Slot::Data0).or(access.operand(Slot::Dst));
    offset..offset + 4 * data.map_or(1, |data| i64::from(data.dwords))
}

fn restores(name: &str) -> bool {
    [
        "_mov_",
        "lane_",
        "scratch_load",
        "s_cmp_",
        "_cselect_",
        "_cndmask_",
        "_xor_",
        "_swap_",
        "_perm_",
    ]
    .iter()
    .any(|part| name.contains(part))
}

impl Span {
    pub fn empty(at: NodeId, spill_floor: Option<u64>) -> Span {
        Span {
            nodes: Vec::new(),
            exit: at,
            length: 0,
            effects: 0,
            matrix_ops: 0,
            counted: [0; 7],
            spills: Vec::new(),
            writes: FxHashMap::default(),
            is_pure: true,
            spill_floor,
            took_back_edge: false,
        }
    }

    /// The nodes that are not glue.
    pub fn work<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = NodeId> + 'a {
        self.nodes.iter().copied().filter(|&id| !graph[id].kind.is_glue())
    }

    /// Takes in one more instruction of straight-line code. On failure the span is spoilt.
    pub fn extend_straight(&mut self, graph: &Graph) -> bool {
        let mut builds = false;
        let next = graph.skip_glue(self.exit, |id| builds |= graph[id].kind == Kind::Builder);
        !builds && next.is_some_and(|id| graph[id].kind == Kind::Work) && self.extend(graph)
    }

    /// Takes in one more instruction, or a branch with both its arms. On failure the span is spoilt.
    pub fn extend(&mut self, graph: &Graph) -> bool {
        /// Replacements are far shorter than this; real control flow need not be.
        const MOST_NODES: usize = 1024;
        let (length, nodes) = (self.length, self.nodes.len());
        // Targets of back edges sort last: they can only be the exit.
        let mut frontier = vec![(false, self.exit)];
        while frontier.len() > 1 || self.length == length {
            frontier.sort_unstable_by(|a, b| b.cmp(a));
            let Some((is_back, id)) = frontier.pop() else { return false };
            let node = &graph[id];
            let inside = node.kind.is_glue() || matches!(node.kind, Kind::Work | Kind::Branch);
            if !inside || is_back && !frontier.is_empty() || self.nodes.len() > nodes + MOST_NODES {
                return false;
            }
            self.add(id, node, frontier.is_empty());
            for &next in graph.successors(id) {
                self.took_back_edge |= next <= id;
                if self.took_back_edge && self.nodes.contains(&next) {
                    // A loop may close on the span only where the span ends.
                    let ends_here = frontier.is_empty() && node.kind == Kind::Work;
                    if !ends_here {
                        return false;
                    }
                }
                if frontier.iter().all(|waiting| waiting.1 != next) {
                    frontier.push((next <= id, next));
                }
            }
        }
        self.exit = frontier[0].1;
        true
    }

    fn add(&mut self, id: NodeId, node: &Node, is_certain: bool) {
        self.nodes.push(id);
        self.length += usize::from(!node.kind.is_glue());
        let Some(instruction) = node.instruction else { return };
        if !matches!(node.kind, Kind::Work | Kind::Builder) {
            return;
        }
        let past = |floor| slot(&instruction).start >= floor as i64;
        if opcodes::is_fixed_slot(&instruction) && self.spill_floor.is_some_and(past) {
            self.spills.push(id);
        } else {
            self.effects += opcodes::effects(&instruction);
        }
        let is_matrix = instruction.unit() == Unit::Matrix;
        self.matrix_ops += u32::from(is_matrix);
        self.is_pure &= (instruction.is_pure() || node.kind == Kind::Builder)
            && !is_matrix
            && !instruction.has_undefined_bits();
        instruction
            .counters()
            .for_each(|counter| self.counted[counter as usize] += u32::from(is_certain));
        let lanes = liveness::lanes_written(&instruction);
        for access in node.accesses().filter(|access| access.kind != AccessKind::Read) {
            for register in access.registers() {
                let again = |written: &mut Written| {
                    written.maybe_restored = restores(instruction.mnemonic());
                    written.lanes = if written.lanes == lanes { lanes } else { Lanes::ALL };
                };
                let first = Written { lanes, maybe_restored: false };
                self.writes.entry(register).and_modify(again).or_insert(first);
            }
        }
    }
}
