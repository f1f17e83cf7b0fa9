//! Follows the results that `--allow` lets differ, to where they end.
//!
//! Such a float may be moved, stored, or used as a float, and what is made from it may then differ too. It
//! may not be read as an integer or decide anything, since the difference would grow past what is allowed.
//!
//! Example: under `signed-zero`, v1 may be +0 on B0 and -0 on A0. `v_mul_f32 v2, v1, v3` only passes
//! that on, but `v_cmp_eq_u32 vcc_lo, 0, v1` gives another mask.

use std::cell::LazyCell;

use rjcheck_semantics::isa::{
    AccessKind, Instruction, MemoryKind, Op, Register, Segment, Slot, Type, Unit, Vgpr,
};
use rjcheck_semantics::model::Fact;
use rustc_hash::{FxHashMap, FxHashSet};

use super::walk::Walk;
use super::{Accounted, Analyses, Case, account};
use crate::Relaxation;
use crate::program::flow::{Kind, NodeId, Role, Vgprs};
use crate::program::report::{Log, Unmet};
use crate::side::B0;
use crate::worklist::Worklist;

/// What may differ at one point.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Loose {
    any: Vgprs,
    /// By [`Float`], those that may not be read as one. A NaN of one format may be any number in another.
    ///
    /// Example: `v_pk_add_f16 v1, v2, v3` may leave 0x8000 in place of 0 in the low half of v1. To
    /// `v_mul_f32 v4, v1, v5` that is a bit of the mantissa, and no sign.
    not_as: [Vgprs; FLOATS.len()],
    /// LDS, private memory and global memory.
    memories: [Stored; 3],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Float {
    F32,
    F16,
    Bf16,
    F64,
}

const FLOATS: [Float; 4] = [Float::F32, Float::F16, Float::Bf16, Float::F64];

impl Float {
    fn of(ty: Type) -> Option<Float> {
        match ty {
            Type::F32 | Type::PkF32 => Some(Float::F32),
            Type::F16 | Type::PkF16 => Some(Float::F16),
            Type::Bf16 | Type::PkBf16 => Some(Float::Bf16),
            Type::F64 => Some(Float::F64),
            _ => None,
        }
    }
}

/// What may differ in one memory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Stored {
    any: bool,
    /// By [`Float`], whether what is loaded from it may not be read as one.
    not_as: [bool; FLOATS.len()],
}

impl Stored {
    fn with(self, other: Stored) -> Stored {
        let not_as = std::array::from_fn(|it| self.not_as[it] | other.not_as[it]);
        Stored { any: self.any | other.any, not_as }
    }
}

fn memories(segment: Segment) -> [bool; 3] {
    match segment {
        Segment::Lds => [true, false, false],
        Segment::Scratch => [false, true, false],
        Segment::Global | Segment::Buffer => [false, false, true],
        Segment::Flat | Segment::Tensor => [true; 3],
        // Only VGPRs are followed, so `check` deals with scalar loads.
        Segment::Scalar | Segment::ScalarBuffer => [false; 3],
    }
}

fn is_scalar_load(instruction: &Instruction) -> bool {
    instruction.unit() == Unit::Smem
        && instruction.memory().is_some_and(|memory| memory.kind == MemoryKind::Load)
}

/// Whether these VGPRs are whole places for an f64.
fn are_pairs(first: Vgpr, count: u16) -> bool {
    (first.0 | count).is_multiple_of(2)
}

/// Whether the sign of a zero can decide the sign of an infinity.
fn divides(instruction: &Instruction) -> bool {
    use Op::*;
    instruction.is_any_transcendental()
        || matches!(
            instruction.op(),
            V_DIV_SCALE_F32
                | V_DIV_SCALE_F64
                | V_DIV_FIXUP_F32
                | V_DIV_FIXUP_F64
                | V_DIV_FIXUP_F16
                | V_MULLIT_F32
        )
}

impl Loose {
    fn join(&mut self, other: &Loose) -> bool {
        let before = *self;
        self.any = self.any | other.any;
        self.not_as = std::array::from_fn(|index| self.not_as[index] | other.not_as[index]);
        self.memories = [0, 1, 2].map(|index| self.memories[index].with(other.memories[index]));
        *self != before
    }

    /// Crosses the B0 node `id`, which with `is_source` is in a relaxed region. Returns whether it is harmless.
    fn step(&mut self, case: &Case, analyses: &mut Analyses, id: NodeId, is_source: bool) -> bool {
        let (graph, before) = (case.b0.graph, *self);
        let node = &graph[id];
        let Some(whole) = node.instruction.filter(|_| !node.kind.is_glue()) else { return true };
        if node.kind.is_open() {
            let live = analyses.liveness.before(id).footprint(&mut analyses.liveness.masks);
            return ((live.active | live.inactive) & before.any).is_empty()
                && before.memories.iter().all(|it| !it.any);
        } else if node.kind != Kind::Work {
            return true;
        }
        let Some(banks) = node.banks.filter(|_| !whole.indexes_registers()) else {
            return before.any.is_empty() && !is_source;
        };
        let (mut is_harmless, mut made) = (true, Loose::default());
        let mut overwritten = Vgprs::default();
        for part in whole.parts() {
            let (memory, is_move) = (part.memory(), Role::of(&part) == Role::Move);
            let places = memory.map_or([false; 3], |memory| memories(memory.segment));
            let loads = memory.is_some_and(|it| it.kind != MemoryKind::Store);
            let reached = (0..3).filter(|&it| loads && places[it]).map(|it| before.memories[it]);
            // What it passes on unchanged, if it is a move or an access.
            let mut moved = reached.fold(Stored::default(), Stored::with);
            let vgprs = |kinds: &'static [AccessKind]| {
                part.accesses(banks).filter(move |access| kinds.contains(&access.kind)).filter_map(
                    |access| {
                        let Register::Vgpr(first) = access.first else { return None };
                        Some((
                            part.operand(access.slot?)?,
                            first,
                            u16::from(access.count),
                            access.kind,
                        ))
                    },
                )
            };
            for (operand, first, count, _) in vgprs(&[AccessKind::Read]) {
                let read = Vgprs::run(first, count);
                if (read & before.any).is_empty() {
                    continue;
                }
                let mut not_as = before.not_as.map(|barred| !(barred & read).is_empty());
                not_as[Float::F64 as usize] |= !are_pairs(first, count);
                let is_stored = memory.is_some_and(|it| it.kind == MemoryKind::Store)
                    && matches!(operand.slot, Slot::Data0 | Slot::Data1);
                let is_sign_seen = case.prover.allow.has(Relaxation::SignedZero) && divides(&part);
                let is_float =
                    Float::of(operand.ty).is_some_and(|it| !not_as[it as usize]) && !is_sign_seen;
                is_harmless &= is_stored || is_move || is_float;
                moved = moved.with(Stored { any: true, not_as });
            }
            let is_loose = is_source || moved.any;
            let is_alu = matches!(part.unit(), Unit::Valu | Unit::Matrix);
            let decides = part
                .accesses(banks)
                .any(|it| it.kind != AccessKind::Read && !matches!(it.first, Register::Vgpr(_)));
            is_harmless &= !(is_alu && decides && is_loose && !is_source);
            if is_loose && memory.is_some_and(|it| it.kind != MemoryKind::Load) {
                // A transfer takes what it loads to another memory.
                let is_transfer = memory
                    .is_some_and(|it| matches!(it.kind, MemoryKind::ToLds | MemoryKind::FromLds));
                let stored = Stored { any: true, ..moved };
                made.memories =
                    places.map(|it| if it || is_transfer { stored } else { Stored::default() });
            }
            for (operand, first, count, kind) in
                vgprs(&[AccessKind::Write, AccessKind::PartialWrite])
            {
                let written = Vgprs::run(first, count);
                overwritten = overwritten
                    | if kind == AccessKind::Write { written } else { Vgprs::default() };
                let mut bar = |float: Float, vgprs| {
                    made.not_as[float as usize] = made.not_as[float as usize] | vgprs
                };
                // Half of an f64 beside anything else is no f64.
                let is_whole =
                    are_pairs(first, count) && memory.is_none_or(|it| it.width.bytes >= 8);
                if !is_whole {
                    let start = first.0 & !1;
                    let pairs =
                        Vgprs::run(Vgpr(start), (first.0 + count - start).next_multiple_of(2));
                    bar(Float::F64, (pairs - written) & before.any);
                }
                if is_loose {
                    let is_barred = |&float: &Float| match is_alu && !is_move {
                        true => Float::of(operand.ty) != Some(float),
                        false => moved.not_as[float as usize] || float == Float::F64 && !is_whole,
                    };
                    FLOATS.into_iter().filter(is_barred).for_each(|float| bar(float, written));
                    made.any = made.any | written;
                }
            }
        }
        if !(overwritten & before.any).is_empty() {
            // The lanes that are off keep what they held.
            let live = analyses.liveness.before(graph.next(id));
            overwritten = overwritten - live.footprint(&mut analyses.liveness.masks).inactive;
            self.any = self.any - overwritten;
            self.not_as = self.not_as.map(|barred| barred - overwritten);
        }
        self.join(&made);
        is_harmless
    }
}

pub fn check(
    case: &Case,
    analyses: &mut Analyses,
    walk: &Walk,
    log: &mut Log,
) -> Option<Accounted> {
    let graph = case.b0.graph;
    let relaxed =
        walk.bridges.iter().filter(|bridge| bridge.is_relaxed && bridge.certificate().is_some());
    let sources: FxHashSet<_> = relaxed.flat_map(|bridge| bridge.spans[B0].work(graph)).collect();
    let mut states: FxHashMap<_, _> =
        sources.iter().map(|&id| (graph.block_of(id), Loose::default())).collect();
    let mut stale = Worklist::new(states.keys().copied());
    let mut harmful = std::collections::BTreeSet::new();
    // Code reads its own stores with a scalar load only after it has emptied the scalar cache.
    let invalidates = LazyCell::new(|| {
        graph
            .nodes
            .iter()
            .any(|node| node.instruction.is_some_and(|it| it.op() == Op::S_DCACHE_INV))
    });
    while let Some(block) = stale.pop() {
        let mut state = states[&block];
        for id in graph.blocks[block].ids() {
            let makes_floats = |it: Instruction| {
                it.parts()
                    .any(|it| it.operand(Slot::Dst).is_some_and(|it| Float::of(it.ty).is_some()))
            };
            let is_source =
                sources.contains(&id) && graph[id].instruction.is_some_and(makes_floats);
            let [.., global] = state.memories;
            if global.any && graph[id].instruction.is_some_and(|it| is_scalar_load(&it)) {
                match *invalidates {
                    true => _ = harmful.insert(id),
                    false => log.assumptions.insert(Fact::ScalarCache),
                }
            }
            if !state.step(case, analyses, id, is_source) {
                harmful.insert(id);
            }
        }
        for &next in graph.successors(graph.blocks[block].last()) {
            if states.entry(graph.block_of(next)).or_default().join(&state) {
                stale.push(graph.block_of(next));
            }
        }
    }
    let doubt = |id| -> Unmet {
        case.about_b0(
            id,
            "this takes a result that --allow lets differ as more than a float to compute with",
        )
        .doubts()
    };
    account(log, harmful.into_iter().take(1).map(|id| Err(doubt(id))))
}
