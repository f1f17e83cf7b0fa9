//! Which registers of the B0 program can still affect what it does, lane by lane.
//!
//! A write ends a value's life only in the lanes that EXEC selects. An instruction whose results
//! are all dead keeps none of its sources alive, and nor does one whose result is a known address.

use rjcheck_semantics::isa::{
    Access, AccessKind, Dpp, Instruction, Modifier, Register, Sgpr, Slot, Unit, Vgpr,
};

use rjcheck_semantics::model::{Fact, Model};

use rustc_hash::FxHashSet;

use super::graph::{Graph, Kind, Node, NodeId};
use super::lanes::{self, Lanes, Masks};
use super::opcodes::{self, Part};

/// One more than 1024 needs, for tuples that run past the last register.
const WORDS: usize = 17;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Vgprs([u64; WORDS]);

impl Vgprs {
    fn add(&mut self, first: Vgpr, count: u16) {
        for number in (first.0..first.0 + count).map(usize::from).take_while(|&n| n < 64 * WORDS) {
            self.0[number / 64] |= 1 << (number % 64);
        }
    }

    fn contains(&self, vgpr: Vgpr) -> bool {
        self.0.get(usize::from(vgpr.0 / 64)).is_some_and(|word| word >> (vgpr.0 % 64) & 1 != 0)
    }

    fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    fn with(&self, other: &Vgprs, operation: impl Fn(u64, u64) -> u64) -> Vgprs {
        Vgprs(std::array::from_fn(|index| operation(self.0[index], other.0[index])))
    }
}

/// What is live at one point.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Live {
    /// A bit for each operand code. SCC takes that of NULL.
    scalars: u128,
    /// Those of them whose bits 15:0 are live too.
    low_halves: u128,
    /// Disjoint groups of VGPRs, each with the lanes in which it is live.
    groups: Vec<(Lanes, Vgprs)>,
}

fn scalar_bits(first: Register, count: u8) -> u128 {
    match first {
        Register::Sgpr(Sgpr(code)) => ((1 << count) - 1) << code,
        Register::Scc => u128::from(count) << Sgpr::NULL.0,
        Register::Vgpr(_) | Register::Mode => 0,
    }
}

impl Live {
    fn lanes(&self, vgpr: Vgpr) -> Lanes {
        self.groups.iter().find(|group| group.1.contains(vgpr)).map_or(Lanes::NONE, |group| group.0)
    }

    /// Whether writing `register`, in `lanes` if it is a VGPR, can change what the program does.
    pub fn observes(&self, register: Register, lanes: Lanes, masks: &mut Masks) -> bool {
        match register {
            Register::Mode | Register::Sgpr(Sgpr::EXEC_LO) => true,
            Register::Vgpr(vgpr) => masks.and(self.lanes(vgpr), lanes) != Lanes::NONE,
            _ => self.scalars & scalar_bits(register, 1) != 0,
        }
    }

    /// Whether `register` is live only above the multicast mask of a tensor descriptor.
    pub fn ignores_low_half(&self, register: Register) -> bool {
        matches!(register, Register::Sgpr(sgpr) if sgpr < Sgpr::VCC_LO)
            && self.scalars & !self.low_halves & scalar_bits(register, 1) != 0
    }

    fn insert(&mut self, lanes: Lanes, vgprs: Vgprs) {
        match self.groups.binary_search_by_key(&lanes, |group| group.0) {
            _ if lanes == Lanes::NONE || vgprs.is_empty() => {}
            Ok(index) => self.groups[index].1 = self.groups[index].1.with(&vgprs, |a, b| a | b),
            Err(index) => self.groups.insert(index, (lanes, vgprs)),
        }
    }

    /// Replaces the live lanes of each of `vgprs` by what `change` makes of them.
    fn update(&mut self, vgprs: Vgprs, mut change: impl FnMut(Lanes) -> Lanes) {
        let mut dead = vgprs;
        let mut moved = Vec::new();
        self.groups.retain_mut(|(lanes, group)| {
            let shared = group.with(&vgprs, |a, b| a & b);
            if shared.is_empty() {
                return true;
            }
            dead = dead.with(&shared, |a, b| a & !b);
            let changed = change(*lanes);
            if changed != *lanes {
                *group = group.with(&shared, |a, b| a & !b);
                moved.extend((changed != Lanes::NONE).then_some((changed, shared)));
            }
            !group.is_empty()
        });
        self.insert(change(Lanes::NONE), dead);
        moved.into_iter().for_each(|(lanes, vgprs)| self.insert(lanes, vgprs));
    }

    fn update_all(&mut self, mut change: impl FnMut(Lanes) -> Lanes) {
        for (lanes, vgprs) in std::mem::take(&mut self.groups) {
            self.insert(change(lanes), vgprs);
        }
    }

    fn read(&mut self, vgprs: Vgprs, lanes: Lanes, masks: &mut Masks) {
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

    /// What the calling convention lets a caller rely on after a return.
    pub fn after_return(with_results: bool) -> Live {
        let mut vgprs = Vgprs::default();
        (40..256).step_by(16).for_each(|first| vgprs.add(Vgpr(first), 8));
        let mut live = Live::default();
        live.insert(Lanes::ALL, vgprs);
        for (first, count) in [(30, 10), (48, 8), (64, 8), (80, 8), (96, 10)] {
            live.scalars |= scalar_bits(Register::Sgpr(Sgpr(first)), count);
        }
        live.low_halves = live.scalars;
        let mut results = Vgprs::default();
        results.add(Vgpr(0), if with_results { 32 } else { 0 });
        live.insert(Lanes::ACTIVE, results);
        live
    }
}

/// The lanes of its VGPR sources that an instruction may read.
fn lanes_read(node: &Node, instruction: &Instruction) -> Lanes {
    let skips_inactive = || match (instruction.dpp(), instruction.mnemonic()) {
        (Some(Dpp::Dpp16 { fetch_inactive, .. } | Dpp::Dpp8 { fetch_inactive, .. }), _) => {
            !fetch_inactive
        }
        (_, "v_readfirstlane_b32") => node.has_active_lane,
        (_, "v_permlane16_b32" | "v_permlanex16_b32") => {
            instruction.modifier(Modifier::OpSel) & 1 == 0
        }
        (_, name) => matches!(name, "ds_bpermute_b32" | "ds_permute_b32" | "ds_swizzle_b32"),
    };
    // A matrix instruction is defined only with every lane on.
    let active =
        !instruction.is_cross_lane() || instruction.unit() == Unit::Matrix || skips_inactive();
    if active { Lanes::ACTIVE } else { Lanes::ALL }
}

/// The lanes of its VGPR results that an instruction may write.
pub(super) fn lanes_written(instruction: &Instruction) -> Lanes {
    let ordinary = !instruction.is_cross_lane() || instruction.unit() == Unit::Matrix;
    if ordinary || instruction.dpp().is_some() { Lanes::ACTIVE } else { Lanes::ALL }
}

pub(super) struct Liveness<'a> {
    graph: &'a Graph,
    pub masks: Masks,
    /// What is live after each block.
    exits: Vec<Live>,
    at_exit: Live,
    /// How many VGPRs an indexed move can reach.
    vgpr_count: u16,
    /// What a load returns does not depend on its multicast mask.
    ignores_multicast: bool,
}

impl<'a> Liveness<'a> {
    pub fn new(graph: &'a Graph, model: &Model, vgpr_count: u16, at_exit: Live) -> Self {
        let exits = vec![Live::default(); graph.blocks.len()];
        let ignores_multicast = model.reading(Fact::Multicast).is_none();
        let mut this =
            Liveness { graph, masks: Masks::new(), exits, at_exit, vgpr_count, ignores_multicast };
        let mut stale = vec![true; graph.blocks.len()];
        while stale.contains(&true) {
            for (index, block) in graph.blocks.iter().enumerate().rev() {
                if !std::mem::take(&mut stale[index]) {
                    continue;
                }
                let first = NodeId(block.nodes.start);
                let live = this.before(first);
                for &from in &block.predecessors {
                    stale[graph.block_of(from)] |= this.flow_back(from, first, &live);
                }
            }
        }
        this
    }

    /// Adds what is live at `to` to the exit of `from`. Returns whether that changed it.
    fn flow_back(&mut self, from: NodeId, to: NodeId, live: &Live) -> bool {
        let mut live = live.clone();
        let edges = self.graph.successors(from).iter().enumerate();
        let mut edges = edges.filter(|(_, next)| **next == to);
        if edges.all(|(edge, _)| lanes::exec_is_zero(&self.graph[from], edge) == Some(true)) {
            live.update_all(|lanes| self.masks.and(lanes, Lanes::INACTIVE));
        }
        let exit = &mut self.exits[self.graph.block_of(from)];
        live.join(exit, &mut self.masks);
        std::mem::replace(exit, live) != *exit
    }

    /// As [`Live::observes`], for what is `live` before `id`. It also rules out lanes that the masks
    /// cannot select together, such as those of both arms of a branch.
    pub fn observes(&mut self, id: NodeId, live: &Live, register: Register, lanes: Lanes) -> bool {
        /// How many instructions to look back for the masks' origin.
        const SEARCH_LIMIT: usize = 4096;
        let Register::Vgpr(vgpr) = register else {
            return live.observes(register, lanes, &mut self.masks);
        };
        let mut claims = vec![(id, self.masks.and(live.lanes(vgpr), lanes))];
        let mut seen = FxHashSet::default();
        while let Some(claim @ (id, lanes)) = claims.pop() {
            let support = self.masks.support(lanes);
            if lanes == Lanes::NONE {
                continue;
            } else if support.count_ones() <= 1 || id == NodeId::ENTRY || seen.len() > SEARCH_LIMIT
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
            self.step_back(&self.graph[NodeId(later)], &mut live);
        }
        live
    }

    fn step_back(&mut self, node: &Node, live: &mut Live) {
        let Some(instruction) = &node.instruction else { return };
        if matches!(node.kind, Kind::Quiet | Kind::Jump) {
            return;
        }
        let lane = self.masks.named_lane(instruction);
        let mut uses = self.uses(node, instruction, lane.is_some());
        let masks = &mut self.masks;
        let has_effect = !instruction.is_pure() && opcodes::part(instruction) != Part::GetReg;
        let needed = !matches!(node.kind, Kind::Builder | Kind::Call)
            && (has_effect || {
                let lanes = lane.unwrap_or_else(|| lanes_written(instruction));
                uses.is_seen(live, lanes, masks)
            });
        let seen_whole = live.low_halves | scalar_bits(Register::Sgpr(Sgpr::EXEC_LO), 1);
        if uses.scalars_written & seen_whole == 0
            && matches!(node.mnemonic(), "s_mov_b32" | "s_and_b32" | "s_or_b32")
        {
            uses.low_halves_read &= !NUMBERED;
        }
        if node.kind == Kind::Exit {
            live.join(&self.at_exit, masks);
        }

        let relevant = live.groups.iter().fold(0, |all, group| all | masks.support(group.0));
        if relevant & uses.scalars_written != 0 || uses.scalars_written != 0 && has_effect {
            let assignments = masks.assignments(node, relevant);
            if !assignments.is_empty() {
                live.update_all(|lanes| masks.before(lanes, &assignments));
            }
        }
        live.scalars &= !uses.scalars_killed;
        live.low_halves &= !uses.scalars_killed;
        if !uses.killed.is_empty() {
            let kept = lane.map_or(Lanes::INACTIVE, |lane| masks.not(lane));
            live.update(uses.killed, |lanes| masks.and(lanes, kept));
        }
        if needed {
            live.scalars |= uses.scalars_read;
            live.low_halves |= uses.low_halves_read;
            if !uses.read.is_empty() {
                live.read(uses.read, lane.unwrap_or_else(|| lanes_read(node, instruction)), masks);
            }
        }
    }

    fn uses(&self, node: &Node, instruction: &Instruction, names_lane: bool) -> Uses {
        let mut uses = Uses::default();
        // With unknown banks or an index, any one of several registers is written.
        let certain = node.banks.is_some() && !instruction.indexes_registers();
        let multicasts = |prefix| self.ignores_multicast && node.mnemonic().starts_with(prefix);
        for Access { first, count, kind, slot } in node.accesses() {
            let bits = scalar_bits(first, count);
            match (kind, first) {
                (AccessKind::Read, Register::Vgpr(first)) => uses.read.add(first, count.into()),
                (AccessKind::Read, Register::Sgpr(Sgpr::M0))
                    if slot.is_none() && multicasts("cluster_load") => {}
                (AccessKind::Read, _) => {
                    let holds_mask = slot == Some(Slot::Group1) && multicasts("tensor_load");
                    uses.scalars_read |= bits;
                    uses.low_halves_read |= bits & !scalar_bits(first, holds_mask.into());
                }
                (_, Register::Vgpr(first)) => {
                    uses.written.add(first, count.into());
                    if certain && (kind == AccessKind::Write || names_lane) {
                        uses.killed.add(first, count.into());
                    }
                }
                (_, Register::Mode) => uses.writes_mode = true,
                _ => {
                    uses.scalars_written |= bits;
                    uses.scalars_killed |= if kind == AccessKind::Write { bits } else { 0 };
                }
            }
        }
        let (vgprs, scalars) = match node.kind {
            // The arguments, the stack and frame pointers, and the dispatch's ids.
            Kind::ExternalCall => {
                (32, scalar_bits(Register::Sgpr(Sgpr(0)), 30) | 3 << 32 | 0xffff << 108)
            }
            _ if !instruction.indexes_registers() => (0, 0),
            _ if instruction.unit() == Unit::Salu => (0, (1 << Sgpr::NULL.0) - 1),
            _ => (self.vgpr_count, 0),
        };
        uses.read.add(Vgpr(0), vgprs);
        uses.scalars_read |= scalars;
        uses.low_halves_read |= scalars;
        uses
    }
}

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
    fn is_seen(&self, live: &Live, lanes: Lanes, masks: &mut Masks) -> bool {
        let scalars = live.scalars | scalar_bits(Register::Sgpr(Sgpr::EXEC_LO), 1);
        let mut groups = live
            .groups
            .iter()
            .filter(|group| !group.1.with(&self.written, |a, b| a & b).is_empty());
        self.writes_mode
            || self.scalars_written & scalars != 0
            || groups.any(|group| masks.and(group.0, lanes) != Lanes::NONE)
    }
}
