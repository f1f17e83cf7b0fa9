//! Follows the results that `--allow` lets differ, to where they end.
//!
//! Such a float may be moved, stored, or used as a float, and what is made from it may then differ too. It
//! may not be read as an integer or decide anything, since the difference would grow past what is allowed.
//!
//! Example: under `signed-zero`, v1 may be +0 on B0 and -0 on A0. `v_mul_f32 v2, v1, v3` only passes
//! that on, but `v_cmp_eq_u32 vcc_lo, 0, v1` gives another mask.

use rjcheck_semantics::isa::{
    AccessKind, Instruction, MemoryKind, Op, Register, Segment, Slot, Type, Unit,
};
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
    /// The VGPRs of `any` that may not be read as 32-bit floats, then those that may not be read as
    /// 16-bit ones. A difference is harmless only at the width at which it was made.
    ///
    /// Example: `v_pk_add_f16 v1, v2, v3` may leave 0x8000 in place of 0 in the low half of v1. To
    /// `v_mul_f32 v4, v1, v5` that is a bit of the mantissa, and no sign.
    not_as: [Vgprs; 2],
    /// LDS, private memory and global memory.
    memories: [bool; 3],
}

/// The index into [`Loose::not_as`] for a type of float.
fn width(ty: Type) -> Option<usize> {
    match ty {
        Type::F32 | Type::PkF32 => Some(0),
        Type::F16 | Type::PkF16 | Type::Bf16 | Type::PkBf16 => Some(1),
        _ => None,
    }
}

fn memories(segment: Segment) -> [bool; 3] {
    match segment {
        Segment::Lds => [true, false, false],
        Segment::Scratch => [false, true, false],
        Segment::Global | Segment::Buffer => [false, false, true],
        Segment::Flat | Segment::Tensor => [true; 3],
        // The scalar cache does not see a kernel's own stores.
        Segment::Scalar | Segment::ScalarBuffer => [false; 3],
    }
}

/// Whether the sign of a zero can decide the sign of an infinity.
fn divides(instruction: &Instruction) -> bool {
    use Op::*;
    instruction.is_any_transcendental()
        || matches!(
            instruction.op(),
            V_DIV_SCALE_F32 | V_DIV_FIXUP_F32 | V_DIV_FIXUP_F16 | V_MULLIT_F32
        )
}

impl Loose {
    fn join(&mut self, other: &Loose) -> bool {
        let before = *self;
        self.any = self.any | other.any;
        self.not_as = [0, 1].map(|index| self.not_as[index] | other.not_as[index]);
        self.memories = [0, 1, 2].map(|index| self.memories[index] | other.memories[index]);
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
                && before.memories == [false; 3];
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
            let is_loaded = memory.is_some_and(|it| it.kind != MemoryKind::Store)
                && (0..3).any(|it| places[it] && before.memories[it]);
            let (mut is_loose, mut moved) = (is_source || is_loaded, [false; 2]);
            let vgprs = |kinds: &'static [AccessKind]| {
                part.accesses(banks).filter(move |access| kinds.contains(&access.kind)).filter_map(
                    |access| {
                        let Register::Vgpr(first) = access.first else { return None };
                        Some((
                            part.operand(access.slot?)?,
                            Vgprs::run(first, access.count.into()),
                            access.kind,
                        ))
                    },
                )
            };
            for (operand, read, _) in
                vgprs(&[AccessKind::Read]).filter(|it| !(it.1 & before.any).is_empty())
            {
                let is_barred = before.not_as.map(|barred| !(barred & read).is_empty());
                let is_stored = memory.is_some_and(|it| it.kind == MemoryKind::Store)
                    && matches!(operand.slot, Slot::Data0 | Slot::Data1);
                let is_sign_seen = case.prover.allow.has(Relaxation::SignedZero) && divides(&part);
                let is_float =
                    width(operand.ty).is_some_and(|index| !is_barred[index]) && !is_sign_seen;
                is_harmless &= is_stored || is_move || is_float;
                moved = [0, 1].map(|index| moved[index] || is_barred[index]);
                is_loose = true;
            }
            let is_alu = matches!(part.unit(), Unit::Valu | Unit::Matrix);
            let decides = part
                .accesses(banks)
                .any(|it| it.kind != AccessKind::Read && !matches!(it.first, Register::Vgpr(_)));
            is_harmless &= !(is_alu && decides && is_loose && !is_source);
            if is_loose && memory.is_some_and(|it| it.kind != MemoryKind::Load) {
                // A transfer takes what it loads to another memory.
                let is_transfer = memory
                    .is_some_and(|it| matches!(it.kind, MemoryKind::ToLds | MemoryKind::FromLds));
                made.memories = if is_transfer { [true; 3] } else { places };
            }
            for (operand, written, kind) in vgprs(&[AccessKind::Write, AccessKind::PartialWrite]) {
                overwritten = overwritten
                    | if kind == AccessKind::Write { written } else { Vgprs::default() };
                if is_loose {
                    made.any = made.any | written;
                    for (index, &was_barred) in moved.iter().enumerate() {
                        let is_barred = if is_move {
                            was_barred
                        } else {
                            is_alu && width(operand.ty) != Some(index)
                        };
                        made.not_as[index] =
                            made.not_as[index] | if is_barred { written } else { Vgprs::default() };
                    }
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
    while let Some(block) = stale.pop() {
        let mut state = states[&block];
        for id in graph.blocks[block].ids() {
            let makes_floats = |it: Instruction| {
                it.parts().any(|it| it.operand(Slot::Dst).is_some_and(|it| width(it.ty).is_some()))
            };
            let is_source =
                sources.contains(&id) && graph[id].instruction.is_some_and(makes_floats);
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
