//! Runs both ways of a branch as one path, where no event lies before they meet.
//!
//! The ways are run in order of address, each step under a guard that says which states take it.
//! Where two meet, each register becomes a choice between its two values. They share one memory,
//! which an access reaches with no lanes where its guard fails. [`super::ways`] judges the waits.

use super::log::{Backend, Recorder};
use crate::Fragment;
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::each_lane;
use rjcheck_semantics::isa::{Flow, Instruction, MemoryKind, Modifier, Op, Register, Segment};
use rjcheck_semantics::wave::Wave;
use rjcheck_semantics::word::{Bit, Word};
use std::collections::{BTreeMap, BTreeSet};

/// A step, and one that can follow it.
pub type Edge = (usize, usize);

/// Whether `instruction` can run under a guard: it is no event, and writes nothing that [`join`] leaves out.
fn can_be_guarded(instruction: &Instruction) -> bool {
    use Segment::*;
    let is_plain_access = instruction.memory().is_some_and(|memory| {
        matches!(memory.kind, MemoryKind::Load | MemoryKind::Store)
            && matches!(memory.segment, Lds | Global | Scratch | Scalar)
            && [Modifier::Scope, Modifier::Th, Modifier::Nv].map(|it| instruction.modifier(it))
                == [0; 3]
    });
    instruction.is_pure()
        || is_plain_access
        || instruction.is_only_timing()
        || matches!(instruction.op(), Op::S_SET_VGPR_MSB | Op::S_GETREG_B32)
}

/// The words of the branches of `code` whose ways can be run as one until they meet again, in order.
pub fn mergeable(code: &Fragment) -> Vec<usize> {
    // For each instruction that starts such a stretch, the first word at which all its ways have met.
    let mut meets = BTreeMap::new();
    let (instructions, mut found) = (Vec::from_iter(code.instructions()), Vec::new());
    for &(word, instruction) in instructions.iter().rev() {
        let following = word + instruction.words().len();
        let target = match instruction.flow() {
            Flow::Branch(distance @ 0..) | Flow::Jump(distance @ 0..) => {
                following + distance as usize / 4
            }
            _ if can_be_guarded(&instruction) => following,
            _ => continue,
        };
        let (mut at, mut end) = (following, target);
        while at < end {
            let Some(&(next, further)) = meets.get(&at) else { break };
            (at, end) = (next, end.max(further));
        }
        // A jump is only followed from inside a stretch, but then all that it skips is run too.
        if at == end && (target == end || meets.contains_key(&target)) {
            meets.insert(word, (following, end));
            found.extend(matches!(instruction.flow(), Flow::Branch(_)).then_some(word));
        }
    }
    found.reverse();
    found
}

/// A way that waits to be run.
struct Arm<D: Domain> {
    guard: Bit<D::Value>,
    wave: Wave<D>,
    /// The steps that it comes from.
    from: Vec<usize>,
}

pub struct Arms<D: Domain> {
    /// Each with the offset at which it goes on.
    waiting: Vec<(i64, Arm<D>)>,
    /// The step that ran last.
    last: Option<usize>,
    pub edges: Vec<Edge>,
}

impl<D: Domain> Default for Arms<D> {
    fn default() -> Self {
        Arms { waiting: Vec::new(), last: None, edges: Vec::new() }
    }
}

impl<D: Domain> Arms<D> {
    /// Keeps a way out of the last step for later.
    pub fn leave(&mut self, offset: i64, guard: Bit<D::Value>, wave: Wave<D>) {
        self.waiting.push((offset, Arm { guard, wave, from: self.last.into_iter().collect() }));
    }

    /// Turns to the ways at the lowest offset, as one, to run step number `step`.
    pub fn advance<B: Backend<D>>(
        &mut self,
        domain: D,
        step: usize,
        offset: &mut i64,
        wave: &mut Wave<D>,
        world: &mut Recorder<D, B>,
    ) {
        let mut from = Vec::from_iter(self.last.replace(step));
        let lowest = (0..self.waiting.len()).min_by_key(|&index| self.waiting[index].0);
        if let Some((at, arm)) =
            lowest.map(|index| &mut self.waiting[index]).filter(|it| it.0 < *offset)
        {
            std::mem::swap(at, offset);
            std::mem::swap(&mut arm.guard, &mut world.guard);
            std::mem::swap(&mut arm.wave, wave);
            std::mem::swap(&mut arm.from, &mut from);
        }
        for (_, mut arm) in self.waiting.extract_if(.., |it| it.0 == *offset) {
            join(domain, &mut arm, wave, world);
            world.guard = world.guard | arm.guard;
            from.append(&mut arm.from);
        }
        if self.waiting.is_empty() {
            world.guard = true.into();
        }
        self.edges.extend(from.into_iter().map(|from| (from, step)));
    }
}

/// Gives `wave` the registers of `arm` in the states that take it.
fn join<D: Domain, B: Backend<D>>(
    domain: D,
    arm: &mut Arm<D>,
    wave: &mut Wave<D>,
    world: &mut Recorder<D, B>,
) {
    let guard = arm.guard;
    for register in arm.wave.touched().chain(wave.touched()).collect::<BTreeSet<_>>() {
        match register {
            Register::Vgpr(vgpr) => {
                let (theirs, mine) = (*arm.wave.vgpr(world, vgpr), *wave.vgpr(world, vgpr));
                *wave.vgpr(world, vgpr) =
                    each_lane!(domain, |theirs, mine| guard.select(theirs, mine));
            }
            Register::Sgpr(sgpr) => {
                let word = guard.select(arm.wave.sgpr(world, sgpr), wave.sgpr(world, sgpr));
                wave.set_sgpr(sgpr, word);
            }
            Register::Scc => {
                let Word(bit) = guard.select(arm.wave.scc, wave.scc);
                wave.scc = Bit(bit);
            }
            Register::Mode => wave.set_mode(guard.select(arm.wave.mode(), wave.mode())),
        }
    }
    wave.assumptions |= arm.wave.assumptions;
}
