//! Which registers of the B0 program can still affect what it does, lane by lane.
//!
//! A write ends a value's life only in the lanes that EXEC selects. An instruction whose results are
//! all dead keeps none of its sources alive, and nor does one whose result is a known address. After a
//! return, all that any caller needs is live.
//!
//! Example: `v_mov_b32 v1, 0; s_mov_b32 exec_lo, -1` comes before a store of v1. The old v1 is still
//! live in the lanes that were off, and A0 may not use them for a temporary.

use std::cmp::Reverse;

use rjcheck_semantics::isa::{
    Access, AccessKind, Dpp, Instruction, MemoryKind, Modifier, Op, Register, Segment, Sgpr, Slot,
    Unit, Vgpr,
};
use rjcheck_semantics::model::{Fact, Model};
use rustc_hash::{FxHashMap, FxHashSet};

use super::convention::Interface;
use super::footprint::{Footprint, Vgprs, scalar_bits};
use super::graph::{Graph, Kind, Node, NodeId};
use super::lane_set::{LaneSet, Masks};
use super::masks::Transfer;
use crate::program::limits::{Exceeded, Limits};
use crate::worklist::Worklist;

/// What is live at one point.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Live {
    /// A bit for each operand code. SCC takes that of NULL.
    scalars: u128,
    /// Those of them whose bits 15:0 are live too.
    low_halves: u128,
    /// Disjoint groups of VGPRs, each with the lanes in which it is live.
    groups: Vec<(LaneSet, Vgprs)>,
}

impl Live {
    fn lanes(&self, vgpr: Vgpr) -> LaneSet {
        self.groups
            .iter()
            .find(|group| group.1.contains(vgpr))
            .map_or(LaneSet::NONE, |group| group.0)
    }

    /// Whether writing `register`, in `lanes` if it is a VGPR, can change what the program does.
    pub fn observes(&self, register: Register, lanes: LaneSet, masks: &mut Masks) -> bool {
        match register {
            Register::Mode | Register::Sgpr(Sgpr::EXEC_LO) => true,
            Register::Vgpr(vgpr) => masks.and(self.lanes(vgpr), lanes) != LaneSet::NONE,
            _ => self.scalars & scalar_bits(register, 1) != 0,
        }
    }

    /// Whether `register` is live only above the multicast mask of a tensor descriptor.
    pub fn ignores_low_half(&self, register: Register) -> bool {
        matches!(register, Register::Sgpr(sgpr) if sgpr < Sgpr::VCC_LO)
            && self.scalars & !self.low_halves & scalar_bits(register, 1) != 0
    }

    fn insert(&mut self, lanes: LaneSet, vgprs: Vgprs) {
        match self.groups.binary_search_by_key(&lanes, |group| group.0) {
            _ if lanes == LaneSet::NONE || vgprs.is_empty() => {}
            Ok(index) => self.groups[index].1 = self.groups[index].1 | vgprs,
            Err(index) => self.groups.insert(index, (lanes, vgprs)),
        }
    }

    /// Replaces the live lanes of each of `vgprs` by what `change` makes of them.
    fn update(&mut self, vgprs: Vgprs, mut change: impl FnMut(LaneSet) -> LaneSet) {
        let mut dead = vgprs;
        let mut moved = Vec::new();
        self.groups.retain_mut(|(lanes, group)| {
            let shared = *group & vgprs;
            if shared.is_empty() {
                return true;
            }
            dead = dead - shared;
            let changed = change(*lanes);
            if changed != *lanes {
                *group = *group - shared;
                moved.extend((changed != LaneSet::NONE).then_some((changed, shared)));
            }
            !group.is_empty()
        });
        self.insert(change(LaneSet::NONE), dead);
        moved.into_iter().for_each(|(lanes, vgprs)| self.insert(lanes, vgprs));
    }

    fn update_all(&mut self, mut change: impl FnMut(LaneSet) -> LaneSet) {
        for (lanes, vgprs) in std::mem::take(&mut self.groups) {
            self.insert(change(lanes), vgprs);
        }
    }

    fn read(&mut self, vgprs: Vgprs, lanes: LaneSet, masks: &mut Masks) {
        self.update(vgprs, |live| {
            let either = masks.or(live, lanes);
            masks.bounded(either)
        });
    }

    fn join(&mut self, other: &Live, masks: &mut Masks) {
        self.scalars |= other.scalars;
        self.low_halves |= other.low_halves;
        other.groups.iter().for_each(|&(lanes, vgprs)| self.read(vgprs, lanes, masks));
    }

    fn add(&mut self, footprint: &Footprint, masks: &mut Masks) {
        self.scalars |= footprint.scalars;
        self.low_halves |= footprint.scalars;
        self.read(footprint.active, LaneSet::ACTIVE, masks);
        self.read(footprint.inactive, LaneSet::INACTIVE, masks);
    }

    pub fn footprint(&self, masks: &mut Masks) -> Footprint {
        let [active, inactive] = [LaneSet::ACTIVE, LaneSet::INACTIVE].map(|lanes| {
            let groups =
                self.groups.iter().filter(|group| masks.and(group.0, lanes) != LaneSet::NONE);
            groups.fold(Vgprs::default(), |all, group| all | group.1)
        });
        Footprint { scalars: self.scalars, active, inactive }
    }

    fn keep_only(&mut self, kept: &Footprint) {
        self.scalars &= kept.scalars;
        self.low_halves &= kept.scalars;
        self.update(Vgprs::ALL - kept.active - kept.inactive, |_| LaneSet::NONE);
    }
}

/// The lanes of its VGPR sources that an instruction may read.
fn lanes_read(node: &Node, instruction: &Instruction) -> LaneSet {
    let skips_inactive = || match (instruction.dpp(), instruction.op()) {
        (Some(Dpp::Dpp16 { fetch_inactive, .. } | Dpp::Dpp8 { fetch_inactive, .. }), _) => {
            !fetch_inactive
        }
        (_, Op::V_READFIRSTLANE_B32) => node.has_active_lane,
        (_, Op::V_PERMLANE16_B32 | Op::V_PERMLANEX16_B32) => {
            instruction.modifier(Modifier::OpSel) & 1 == 0
        }
        (_, op) => matches!(op, Op::DS_BPERMUTE_B32 | Op::DS_PERMUTE_B32 | Op::DS_SWIZZLE_B32),
    };
    // A matrix instruction is defined only with every lane on.
    let active =
        !instruction.is_cross_lane() || instruction.unit() == Unit::Matrix || skips_inactive();
    if active { LaneSet::ACTIVE } else { LaneSet::ALL }
}

/// The lanes of its VGPR results that an instruction may write.
pub fn lanes_written(instruction: &Instruction) -> LaneSet {
    let ordinary = !instruction.is_cross_lane() || instruction.unit() == Unit::Matrix;
    if ordinary || instruction.dpp().is_some() { LaneSet::ACTIVE } else { LaneSet::ALL }
}

pub struct Liveness<'a> {
    graph: &'a Graph,
    pub masks: Masks,
    /// What is live after each block.
    exits: Vec<Live>,
    interface: Interface,
    /// By frame, what the function or its callees may read. Empty if nothing is called.
    reads: Vec<Footprint>,
    /// For each call, what is live after it.
    passed: FxHashMap<NodeId, Footprint>,
    /// What a load returns does not depend on its multicast mask.
    ignores_multicast: bool,
    /// A0 keeps code addresses in lanes of VGPRs, and its graph assumes that callees preserve them. So
    /// a B0 read of such a lane keeps the lane live, even if its result is dead.
    ///
    /// Example: `v_readlane_b32 s4, v40, 0` fetches the address of a known callee, so s4 is dead. If
    /// the lane were dead too, an earlier callee could overwrite it on A0 unseen.
    keeps_stashes: bool,
}

impl<'a> Liveness<'a> {
    pub fn new(
        graph: &'a Graph,
        model: &Model,
        interface: Interface,
        keeps_stashes: bool,
        limits: Limits,
    ) -> Result<Self, Exceeded> {
        let exits = vec![Live::default(); graph.blocks.len()];
        let ignores_multicast = model.reading(Fact::Multicast).is_none();
        let (masks, reads, passed) = (Masks::new(), Vec::new(), FxHashMap::default());
        let mut this = Liveness {
            graph,
            masks,
            exits,
            interface,
            reads,
            passed,
            ignores_multicast,
            keeps_stashes,
        };
        if graph.frames.len() > 1 || graph.vgprs.is_none() {
            this.reads = this.reads_by_frame();
        }
        let mut calls = FxHashMap::<NodeId, Vec<NodeId>>::default();
        for (&call, notes) in graph.notes.iter().filter(|(_, notes)| !notes.resumes.is_empty()) {
            notes.resumes.iter().for_each(|&site| calls.entry(site).or_default().push(call));
        }
        let mut stale = Worklist::new((0..graph.blocks.len()).map(Reverse));
        while let Some(Reverse(index)) = stale.pop() {
            limits.check(this.masks.size())?;
            let first = NodeId(graph.blocks[index].nodes.start);
            let live = this.before(first);
            for &from in &graph.blocks[index].predecessors {
                if this.flow_back(from, first, &live) {
                    stale.push(Reverse(graph.block_of(from)));
                }
            }
            // What a call passes through depends on what is live after it.
            for &call in calls.get(&first).into_iter().flatten() {
                let (after, passed) =
                    (live.footprint(&mut this.masks), this.passed.entry(call).or_default());
                let before = *passed;
                *passed |= after;
                if *passed != before {
                    stale.push(Reverse(graph.block_of(call)));
                }
            }
        }
        Ok(this)
    }

    fn reads_by_frame(&self) -> Vec<Footprint> {
        let graph = self.graph;
        let mut reads = vec![Footprint::default(); graph.frames.len()];
        let mut callers = vec![FxHashSet::default(); graph.frames.len()];
        for id in graph.ids().filter(|&id| !graph[id].kind.is_glue()) {
            let (node, frame) = (&graph[id], graph[id].frame.0 as usize);
            let Some(instruction) = &node.instruction else { continue };
            let uses = self.uses(id, instruction, false);
            reads[frame] |=
                Footprint { scalars: uses.scalars_read, active: uses.read, inactive: uses.read };
            if node.kind.is_open() {
                reads[frame] |= self.interface.arguments;
            } else if matches!(node.kind, Kind::Call | Kind::ComputedCall) {
                for &callee in graph.successors(id) {
                    callers[graph[callee].frame.0 as usize].insert(frame);
                }
            }
        }
        let mut stale = Worklist::new((0..reads.len()).map(Reverse));
        while let Some(Reverse(callee)) = stale.pop() {
            for &caller in &callers[callee] {
                let (before, more) = (reads[caller], reads[callee]);
                reads[caller] |= more;
                if reads[caller] != before {
                    stale.push(Reverse(caller));
                }
            }
        }
        reads
    }

    /// What the function at `root` reads of what it is given.
    pub fn arguments(&mut self, root: NodeId) -> Footprint {
        let mut live = self.before(root);
        live.keep_only(&self.reads[self.graph[root].frame.0 as usize]);
        live.footprint(&mut self.masks)
    }

    /// What is live just after `id`, if that ends a block.
    pub fn after(&mut self, id: NodeId) -> Footprint {
        self.exits[self.graph.block_of(id)].footprint(&mut self.masks)
    }

    /// Adds what is live at `to` to the exit of `from`. Returns whether that changed it.
    fn flow_back(&mut self, from: NodeId, to: NodeId, live: &Live) -> bool {
        let mut live = live.clone();
        if self.graph[from].kind == Kind::Branch {
            let edges = self.graph.successors(from).iter().enumerate();
            let mut edges = edges.filter(|(_, next)| **next == to);
            if edges.all(|(edge, _)| self.graph[from].shows(edge) == Some((EXEC, true))) {
                live.update_all(|lanes| self.masks.and(lanes, LaneSet::INACTIVE));
            }
        }
        let exit = &mut self.exits[self.graph.block_of(from)];
        live.join(exit, &mut self.masks);
        std::mem::replace(exit, live) != *exit
    }

    /// As [`Live::observes`], for what is `live` before `id`. It also looks back at how the masks were
    /// made, and so finds sets of lanes that are always empty.
    ///
    /// Example: after `s_and_saveexec_b32 s4, vcc_lo; s_xor_b32 s4, exec_lo, s4`, no lane is in both EXEC and
    /// s4. So a write in this arm cannot harm a VGPR that only the other arm reads, in the lanes of s4.
    pub fn observes(
        &mut self,
        id: NodeId,
        live: &Live,
        register: Register,
        lanes: LaneSet,
    ) -> bool {
        /// How many instructions to look back for the masks' origin.
        const SEARCH_LIMIT: usize = 4096;
        let Register::Vgpr(vgpr) = register else {
            return live.observes(register, lanes, &mut self.masks);
        };
        let mut claims = vec![(id, self.masks.and(live.lanes(vgpr), lanes))];
        let mut seen = FxHashSet::default();
        while let Some(claim @ (id, lanes)) = claims.pop() {
            let support = self.masks.support(lanes);
            if lanes == LaneSet::NONE {
                continue;
            } else if support.count_ones() <= 1
                || self.graph.is_root(id)
                || seen.len() > SEARCH_LIMIT
            {
                return true;
            } else if seen.insert(claim) {
                for before in self.graph.predecessors(id) {
                    let assignments = self.masks.assignments(&self.graph[before], support);
                    claims.push((before, self.masks.before(lanes, &assignments)));
                }
            }
        }
        false
    }

    /// What is live just before `id`.
    pub fn before(&mut self, id: NodeId) -> Live {
        let block = self.graph.block_of(id);
        let mut live = self.exits[block].clone();
        for later in (id.0..self.graph.blocks[block].nodes.end).rev() {
            self.step_back(NodeId(later), &mut live);
        }
        live
    }

    /// What is live around a call or return, apart from its operands.
    fn cross_frames(&mut self, id: NodeId, live: &mut Live) {
        let graph = self.graph;
        if graph.leaves(id) {
            live.add(&self.interface.results, &mut self.masks);
        }
        if graph[id].kind.is_open() {
            live.add(&self.interface.arguments, &mut self.masks);
        } else if matches!(graph[id].kind, Kind::Call | Kind::ComputedCall) {
            // A callee's entry has all that any of its callers needs afterwards. Before this call, keep
            // only what the callee may read, or what is live after this very call.
            // Example: v5 is read after one `s_call_i64 s[30:31], f` and not after another. Unless `f`
            // reads it, v5 is dead before the second call, and A0 may use it there.
            let mut kept = self.passed.get(&id).copied().unwrap_or_default();
            graph
                .successors(id)
                .iter()
                .for_each(|&callee| kept |= self.reads[graph[callee].frame.0 as usize]);
            live.keep_only(&kept);
        }
    }

    fn step_back(&mut self, id: NodeId, live: &mut Live) {
        let node = &self.graph[id];
        let Some(instruction) = &node.instruction else { return };
        if matches!(node.kind, Kind::Quiet | Kind::Jump) {
            return;
        }
        let is_transfer = !matches!(node.kind, Kind::Work | Kind::Builder);
        let lane = self.masks.named_lane(instruction);
        let mut uses = self.uses(id, instruction, lane.is_some());
        let masks = &mut self.masks;
        let has_effect = !instruction.is_pure() && instruction.op() != Op::S_GETREG_B32;
        let unstashes =
            self.keeps_stashes && self.graph.notes.get(&id).is_some_and(|it| it.unstashes);
        // A builder, or a transfer whose targets are known, keeps no source live. Each side's graph has
        // its own targets, and the walk pairs them.
        // Example: `s_swap_pc_i64 s[30:31], s[4:5]` with one known callee leaves s[4:5] dead, so A0 may
        // reach the callee through another pair.
        let needed = !matches!(node.kind, Kind::Builder | Kind::Call | Kind::TableJump)
            && (has_effect
                || unstashes
                || uses.is_seen(live, lane.unwrap_or_else(|| lanes_written(instruction)), masks));
        let seen_whole = live.low_halves | scalar_bits(EXEC, 1);
        if needed
            && !has_effect
            && uses.scalars_written & seen_whole == 0
            && node.exact().is_some_and(Transfer::keeps_halves_apart)
        {
            uses.low_halves_read &= !NUMBERED;
        }

        let relevant = live.groups.iter().fold(0, |all, group| all | masks.support(group.0));
        if relevant & uses.scalars_written != 0
            || node.kind.is_open()
            || instruction.indexes_registers()
        {
            let assignments = masks.assignments(node, relevant);
            if !assignments.is_empty() {
                live.update_all(|lanes| masks.before(lanes, &assignments));
            }
        }
        if is_transfer {
            self.cross_frames(id, live);
        }
        let masks = &mut self.masks;
        live.scalars &= !uses.scalars_killed;
        live.low_halves &= !uses.scalars_killed;
        if !uses.killed.is_empty() {
            let kept = lane.map_or(LaneSet::INACTIVE, |lane| masks.not(lane));
            live.update(uses.killed, |lanes| masks.and(lanes, kept));
        }
        if needed {
            live.scalars |= uses.scalars_read;
            live.low_halves |= uses.low_halves_read;
            if !uses.read.is_empty() {
                live.read(uses.read, lane.unwrap_or_else(|| lanes_read(node, instruction)), masks);
            }
        }
        // Both sides must take the same entry of a table.
        if !needed
            && let Some(selector) = self.graph.notes.get(&id).and_then(|notes| notes.selector)
        {
            live.add(
                &Footprint {
                    scalars: scalar_bits(Register::Sgpr(selector), 1),
                    ..Footprint::default()
                },
                masks,
            );
        }
    }

    fn uses(&self, id: NodeId, instruction: &Instruction, names_lane: bool) -> Uses {
        let (node, mut uses) = (&self.graph[id], Uses::default());
        let is_indexed = instruction.indexes_registers();
        if is_indexed {
            // What is out of range reads as the first register of its file.
            (uses.read, uses.scalars_read, uses.low_halves_read) = (Vgprs::run(Vgpr(0), 1), 1, 1);
        }
        // With unknown banks or an index, any one of several registers is written.
        let is_vector_certain = node.banks.is_some() && !is_indexed;
        let multicast = instruction.memory().filter(|memory| {
            self.ignores_multicast && matches!(memory.kind, MemoryKind::Load | MemoryKind::ToLds)
        });
        for access @ Access { first, kind, slot, .. } in node.accesses() {
            let count =
                if is_indexed { self.graph.reach(id, &access) } else { access.count.into() };
            let bits = scalar_bits(first, count as u8);
            match (kind, first) {
                (AccessKind::Read, Register::Vgpr(first)) => uses.read.add(first, count),
                (AccessKind::Read, Register::Sgpr(Sgpr::M0))
                    if slot.is_none() && multicast.is_some_and(|memory| memory.cluster) => {}
                (AccessKind::Read, _) => {
                    let holds_mask = slot == Some(Slot::Group1)
                        && multicast.is_some_and(|memory| memory.segment == Segment::Tensor);
                    uses.scalars_read |= bits;
                    uses.low_halves_read |= bits & !scalar_bits(first, holds_mask.into());
                }
                (_, Register::Vgpr(first)) => {
                    uses.written.add(first, count);
                    if is_vector_certain && (kind == AccessKind::Write || names_lane) {
                        uses.killed.add(first, count);
                    }
                }
                (_, Register::Mode) => uses.writes_mode = true,
                _ => {
                    uses.scalars_written |= bits;
                    uses.scalars_killed |=
                        if kind == AccessKind::Write && !is_indexed { bits } else { 0 };
                }
            }
        }
        uses
    }
}

const EXEC: Register = Register::Sgpr(Sgpr::EXEC_LO);
/// The bits of s0 to s105.
const NUMBERED: u128 = (1 << Sgpr::VCC_LO.0) - 1;

/// What one instruction reads and writes. A register is killed if its old value cannot survive.
#[derive(Default)]
struct Uses {
    read: Vgprs,
    written: Vgprs,
    killed: Vgprs,
    scalars_read: u128,
    low_halves_read: u128,
    scalars_written: u128,
    scalars_killed: u128,
    writes_mode: bool,
}

impl Uses {
    /// Whether any result is live, given the `lanes` of VGPRs that are written.
    fn is_seen(&self, live: &Live, lanes: LaneSet, masks: &mut Masks) -> bool {
        let scalars = live.scalars | scalar_bits(Register::Sgpr(Sgpr::EXEC_LO), 1);
        let mut groups = live.groups.iter().filter(|group| !(group.1 & self.written).is_empty());
        self.writes_mode
            || self.scalars_written & scalars != 0
            || groups.any(|group| masks.and(group.0, lanes) != LaneSet::NONE)
    }
}
