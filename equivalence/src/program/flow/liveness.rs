//! Which registers of the B0 program can still affect what it does, lane by lane.
//!
//! A write ends a value's life only in the lanes that EXEC selects. An instruction whose results are
//! all dead keeps none of its sources alive, and nor does one whose result is a known address. After a
//! return, all that any caller needs is live.
//!
//! Example: `v_mov_b32 v1, 0; s_mov_b32 exec_lo, -1` comes before a store of v1. The old v1 is still
//! live in the lanes that were off, and A0 may not use them for a temporary.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rjcheck_semantics::isa::{
    Access, AccessKind, Dpp, Instruction, MemoryKind, Modifier, Op, Register, Segment, Sgpr, Slot,
    Unit, Vgpr,
};
use rjcheck_semantics::model::{Fact, Model};
use rustc_hash::{FxHashMap, FxHashSet};

use super::convention::Interface;
use super::footprint::{Footprint, Part, Vgprs, scalar_bits};
use super::graph::{Graph, Kind, Node, NodeId};
use super::lane_set::{LaneSet, Masks};
use super::live::Live;
use super::masks::Transfer;
use crate::program::limits::{Exceeded, Limits};
use crate::worklist::Worklist;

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
    /// An instruction keeps its sources live even if its results are dead.
    counts_every_read: bool,
}

impl<'a> Liveness<'a> {
    pub fn new(
        graph: &'a Graph,
        model: &Model,
        interface: Interface,
        keeps_stashes: bool,
        limits: Limits,
    ) -> Result<Self, Exceeded> {
        let mut this = Liveness {
            graph,
            masks: Masks::new(),
            exits: Vec::new(),
            interface,
            reads: Vec::new(),
            passed: FxHashMap::default(),
            ignores_multicast: model.reading(Fact::Multicast).is_none(),
            keeps_stashes,
            counts_every_read: false,
        };
        if graph.frames.len() > 1 || graph.vgprs.is_none() {
            this.reads = this.reads_by_frame();
        }
        if graph.vgprs.is_none() {
            this.drop_temporaries(limits)?;
        }
        this.solve(limits)?;
        Ok(this)
    }

    /// Takes out of `reads` what a function writes before it reads it. All lanes that are off are live at
    /// a return to outside code, and so at the entry too. So this pass has no results, and counts every read.
    ///
    /// Example: `v_mov_b32 v32, 0; v_add_nc_u32 v0, v32, v0` uses v32 as a temporary. In the lanes that
    /// are off, v32 would be both read and live at the entry, and pass for an argument.
    fn drop_temporaries(&mut self, limits: Limits) -> Result<(), Exceeded> {
        let (graph, results) = (self.graph, std::mem::take(&mut self.interface.results));
        self.counts_every_read = true;
        self.solve(limits)?;
        let calls = graph.ids().filter(|&id| graph[id].kind.has_callees());
        let entries = calls.flat_map(|call| graph.successors(call)).chain(&graph.roots);
        let mut exposed = vec![Footprint::default(); graph.frames.len()];
        for &entry in BTreeSet::from_iter(entries) {
            exposed[graph[entry].frame.0 as usize] |= self.before(entry).footprint(&mut self.masks);
        }
        self.reads.iter_mut().zip(exposed).for_each(|(reads, exposed)| *reads &= exposed);
        (self.counts_every_read, self.interface.results) = (false, results);
        Ok(())
    }

    fn solve(&mut self, limits: Limits) -> Result<(), Exceeded> {
        let graph = self.graph;
        self.exits = vec![Live::default(); graph.blocks.len()];
        self.passed.clear();
        let mut calls = FxHashMap::<NodeId, Vec<NodeId>>::default();
        for (&call, notes) in graph.notes.iter().filter(|(_, notes)| !notes.resumes.is_empty()) {
            notes.resumes.iter().for_each(|&site| calls.entry(site).or_default().push(call));
        }
        let mut stale = Worklist::new((0..graph.blocks.len()).map(Reverse));
        while let Some(Reverse(index)) = stale.pop() {
            limits.check(self.masks.size())?;
            let first = NodeId(graph.blocks[index].nodes.start);
            let live = self.before(first);
            for &from in &graph.blocks[index].predecessors {
                if self.flow_back(from, first, &live) {
                    stale.push(Reverse(graph.block_of(from)));
                }
            }
            // What a call passes through depends on what is live after it.
            for &call in calls.get(&first).into_iter().flatten() {
                let (after, passed) =
                    (live.footprint(&mut self.masks), self.passed.entry(call).or_default());
                let before = *passed;
                *passed |= after;
                if *passed != before {
                    stale.push(Reverse(graph.block_of(call)));
                }
            }
        }
        Ok(())
    }

    fn reads_by_frame(&self) -> Vec<Footprint> {
        let graph = self.graph;
        let mut reads = vec![Footprint::default(); graph.frames.len()];
        let mut callers = vec![FxHashSet::default(); graph.frames.len()];
        for id in graph.ids().filter(|&id| !graph[id].kind.is_glue()) {
            let (node, frame) = (&graph[id], graph[id].frame.0 as usize);
            let Some(instruction) = &node.instruction else { continue };
            let (scalars, mut read) = (self.uses(id, instruction).scalars_read, Vgprs::default());
            vgprs_read(graph, id).for_each(|part| read.insert(part));
            reads[frame] |= Footprint { scalars, active: read, inactive: read };
            if node.kind.is_open() {
                reads[frame] |= self.interface.given_at(node.kind);
            } else if node.kind.has_callees() {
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
        live.keep_only(&self.reads[self.graph[root].frame.0 as usize], &mut self.masks);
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
            live.add(&self.interface.given_at(graph[id].kind), &mut self.masks);
        } else if graph[id].kind.has_callees() {
            // A callee's entry has all that any of its callers needs afterwards. Before this call, keep
            // only what the callee may read, or what is live after this very call.
            // Example: v5 is read after one `s_call_i64 s[30:31], f` and not after another. Unless `f`
            // reads it, v5 is dead before the second call, and A0 may use it there.
            let after = self.passed.get(&id).copied().unwrap_or_default();
            // The callee may return with other lanes on.
            let vgprs = after.active | after.inactive;
            let mut kept = Footprint { active: vgprs, inactive: vgprs, ..after };
            graph
                .successors(id)
                .iter()
                .for_each(|&callee| kept |= self.reads[graph[callee].frame.0 as usize]);
            live.keep_only(&kept, &mut self.masks);
        }
    }

    fn step_back(&mut self, id: NodeId, live: &mut Live) {
        let (graph, node) = (self.graph, &self.graph[id]);
        let Some(instruction) = &node.instruction else { return };
        if matches!(node.kind, Kind::Quiet | Kind::Jump) {
            return;
        }
        let is_transfer = !matches!(node.kind, Kind::Work | Kind::Builder);
        let lane = self.masks.named_lane(instruction);
        let mut uses = self.uses(id, instruction);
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
                || self.counts_every_read
                || unstashes
                || uses.is_seen(live)
                || live.meets(
                    vgprs(graph, id, |kind| kind != AccessKind::Read),
                    lane.unwrap_or_else(|| lanes_written(instruction)),
                    masks,
                ));
        let seen_whole = live.low_halves | scalar_bits(EXEC, 1);
        if needed
            && !has_effect
            && uses.scalars_written != 0
            && uses.scalars_written & seen_whole == 0
            && node.exact().is_some_and(Transfer::keeps_halves_apart)
        {
            uses.low_halves_read &= !NUMBERED;
        }

        let relevant = || live.groups.iter().fold(0, |all, group| all | masks.support(group.0));
        if uses.scalars_written != 0 && relevant() & uses.scalars_written != 0
            || node.kind.is_open()
            || instruction.indexes_registers()
        {
            let assignments = masks.assignments(node, relevant());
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
        // With unknown banks or an index, any one of several registers is written.
        if node.banks.is_some() && !instruction.indexes_registers() {
            let kept = lane.map_or(LaneSet::INACTIVE, |lane| masks.not(lane));
            let kills =
                |kind| kind == AccessKind::Write || kind != AccessKind::Read && lane.is_some();
            live.update(vgprs(graph, id, kills), |lanes| masks.and(lanes, kept));
        }
        if needed {
            live.scalars |= uses.scalars_read;
            live.low_halves |= uses.low_halves_read;
            let lanes = lane.unwrap_or_else(|| lanes_read(node, instruction));
            live.read(vgprs_read(graph, id), lanes, masks);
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

    fn uses(&self, id: NodeId, instruction: &Instruction) -> Uses {
        let is_indexed = instruction.indexes_registers();
        // What is out of range reads as the first register of its file.
        let first = is_indexed.into();
        let mut uses = Uses { scalars_read: first, low_halves_read: first, ..Uses::default() };
        let multicast = instruction.memory().filter(|memory| {
            self.ignores_multicast && matches!(memory.kind, MemoryKind::Load | MemoryKind::ToLds)
        });
        for access @ &Access { first, kind, slot, .. } in self.graph.accesses(id) {
            if let Register::Vgpr(_) = first {
                continue;
            }
            let bits = scalar_bits(first, self.graph.reach(id, access) as u8);
            match (kind, first) {
                (AccessKind::Read, Register::Sgpr(Sgpr::M0))
                    if slot.is_none() && multicast.is_some_and(|memory| memory.cluster) => {}
                (AccessKind::Read, _) => {
                    let holds_mask = slot == Some(Slot::Group1)
                        && multicast.is_some_and(|memory| memory.segment == Segment::Tensor);
                    uses.scalars_read |= bits;
                    uses.low_halves_read |= bits & !scalar_bits(first, holds_mask.into());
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

/// The VGPRs that a node may touch by the kinds of access that `is_wanted` takes.
fn vgprs(
    graph: &Graph,
    id: NodeId,
    is_wanted: impl Fn(AccessKind) -> bool,
) -> impl Iterator<Item = Part> {
    let runs = graph.accesses(id).iter().filter_map(move |access| match access.first {
        Register::Vgpr(first) if is_wanted(access.kind) => Some((first, graph.reach(id, access))),
        _ => None,
    });
    runs.flat_map(|(first, count)| Part::of_run(first, count))
}

/// An index that is out of range reads v0.
fn vgprs_read(graph: &Graph, id: NodeId) -> impl Iterator<Item = Part> {
    let is_indexed = graph[id].instruction.as_ref().is_some_and(Instruction::indexes_registers);
    vgprs(graph, id, |kind| kind == AccessKind::Read)
        .chain(Part::of_run(Vgpr(0), is_indexed.into()))
}

/// The scalars that one instruction reads and writes. One is killed if its old value cannot survive.
#[derive(Default)]
struct Uses {
    scalars_read: u128,
    low_halves_read: u128,
    scalars_written: u128,
    scalars_killed: u128,
    writes_mode: bool,
}

impl Uses {
    /// Whether any of these results is live.
    fn is_seen(&self, live: &Live) -> bool {
        self.writes_mode || self.scalars_written & (live.scalars | scalar_bits(EXEC, 1)) != 0
    }
}
