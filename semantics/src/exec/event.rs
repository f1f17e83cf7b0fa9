//! Instructions whose effect lies outside the wave: barriers, messages, cache operations, atomics
//! and transfers. Each is an event with its operands, and returns whatever the world replies.

use super::immediate::OFFSETS;
use super::{Done, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::forms::names_cluster_barrier;
use crate::hwreg::{DENORM_16, DENORM_32};
use crate::isa::immediate::MSG_DEALLOC_VGPRS;
use crate::isa::{
    AccessKind, Flag, Memory, MemoryKind, Modifier, Op, Register, Segment, Sgpr, Slot, Unit,
    Update, Value,
};
use crate::model::{Alternative, Fact};
use crate::world::{Action, Barrier, Event};

/// What makes a memory access more than a plain read or write.
const CACHE_POLICY: [Modifier; 3] = [Modifier::Scope, Modifier::Th, Modifier::Nv];

const BARRIERS: [Op; 3] = [Op::S_BARRIER_SIGNAL, Op::S_BARRIER_SIGNAL_ISFIRST, Op::S_BARRIER_WAIT];

fn memory_kind(op: Op) -> Option<MemoryKind> {
    op.row().attributes.memory.map(|memory| memory.kind)
}

/// Whether the opcode is nothing but an event.
pub(super) fn is_event(op: Op) -> bool {
    use Op::*;
    matches!(op, S_WAKEUP | S_SETHALT | S_MONITOR_SLEEP | S_TTRACEDATA | S_TTRACEDATA_IMM)
        || matches!(
            memory_kind(op),
            Some(MemoryKind::Cache | MemoryKind::Atomic(Update::BarrierArrive))
        )
        || op.row().has(Flag::Barrier)
        || op.row().has(Flag::Message)
}

/// Whether it changes nothing on a device whose memory is always coherent.
fn is_without_effect(op: Op) -> bool {
    op == Op::S_WAKEUP || memory_kind(op) == Some(MemoryKind::Cache)
}

pub(super) fn runs_on_device(op: Op) -> bool {
    op == Op::S_SENDMSG || is_without_effect(op) || BARRIERS.contains(&op)
}

fn perform<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (op, immediate) = (step.prepared.instruction.op(), step.modifier(Modifier::Simm16));
    if is_without_effect(op) || (op, immediate) == (Op::S_SENDMSG, MSG_DEALLOC_VGPRS) {
        return Ok(());
    }
    if !BARRIERS.contains(&op) {
        return Err(Stop::Unsupported("the emulator; only proofs handle it"));
    }
    let id = step.find(Slot::Src0).map_or(Some(immediate.into()), |operand| operand.constant());
    let barrier = match id.map(|id| id as i16) {
        Some(-1) => Barrier::Workgroup,
        Some(-3) => Barrier::Cluster,
        _ => return Err(Stop::Unsupported("a named or trap barrier")),
    };
    if op == Op::S_BARRIER_WAIT {
        step.world.wait(barrier);
    } else if let Some(first) =
        step.world.signal(barrier).filter(|_| op == Op::S_BARRIER_SIGNAL_ISFIRST)
    {
        step.wave.scc = first.into();
    }
    Ok(())
}

pub(super) fn run<D: Domain>(step: &mut Step<'_, D>) -> Done {
    announce(step, false)
}

/// An access that may reach any memory, or none. Only the same opcode on the same address and data matches it.
pub(super) fn opaque<D: Domain>(step: &mut Step<'_, D>) -> Done {
    announce(step, true)
}

fn announce<D: Domain>(step: &mut Step<'_, D>, is_opaque: bool) -> Done {
    let instruction = step.prepared.instruction;
    if instruction.op() == Op::S_BARRIER_SIGNAL_ISFIRST
        && step.reading(Fact::BarrierIsfirst) == Some(Alternative::IsfirstClusterUndefined)
        && names_cluster_barrier(&instruction)
    {
        return Err(Stop::Undefined("the cluster barrier has no first wave"));
    }
    if step.world.is_device() {
        return perform(step);
    }
    let event = Event { is_opaque, ..step.whole_event()? };
    if event.vectors.is_empty() {
        step.world.event(event);
    } else if !step.vector_event(event) {
        return Ok(());
    }

    let accesses = instruction.accesses(Default::default());
    for access in accesses.filter(|access| access.kind != AccessKind::Read) {
        match (access.first, access.slot) {
            (Register::Scc, _) => {
                // A signal does nothing at all where the wave has no such barrier.
                let reply = step.scalar_reply(0);
                let is_kept = reply.bit(1) & (access.kind == AccessKind::PartialWrite);
                step.wave.scc = is_kept.select(step.wave.scc, reply.bit(0)).bit(0);
            }
            (Register::Vgpr(_), Some(Slot::Dst)) => {
                let dwords: Vec<_> =
                    (0..access.count).map(|index| step.world.reply(index)).collect();
                step.write_tuple(&dwords)?;
            }
            (Register::Sgpr(_), Some(Slot::Dst)) => {
                let words: Vec<_> =
                    (0..access.count).map(|index| step.scalar_reply(index)).collect();
                step.write_scalar(Slot::Dst, &words)?;
            }
            _ => return Err(Stop::Unsupported("a returned value")),
        }
    }
    Ok(())
}

impl<D: Domain> Step<'_, D> {
    /// The instruction as an event: each field that it decodes to, and each register that it reads.
    fn whole_event(&mut self) -> Result<Event<D>, Stop> {
        let instruction = self.prepared.instruction;
        let accesses = || instruction.accesses(Default::default());
        // A load from a resource that is no buffer returns nothing (§9.6).
        let has_resource = instruction.memory().is_some_and(|memory| {
            matches!(memory.segment, Segment::Buffer | Segment::ScalarBuffer)
        });
        let keeps_result = has_resource && !instruction.names_ttmp_result()
            || accesses()
                .any(|it| (it.slot, it.kind) == (Some(Slot::Dst), AccessKind::PartialWrite));
        let (mut scalars, mut vectors, mut operands) = (Vec::new(), Vec::new(), Vec::new());
        let mut address = Vec::new();
        for operand in instruction.operands() {
            operands.push((operand.slot, operand.dwords));
            match operand.value {
                _ if operand.slot == Slot::Dst && !keeps_result => {}
                Value::Vgpr(_) if operand.slot == Slot::Addr => address = self.tuple(Slot::Addr)?,
                Value::Vgpr(_) => vectors.extend(self.tuple(operand.slot)?),
                _ => {
                    for index in 0..operand.dwords {
                        scalars.push(self.scalar_dword(&operand, index)?);
                    }
                }
            }
        }
        for access in accesses().filter(|access| access.slot.is_none()) {
            match access.first {
                Register::Sgpr(Sgpr::M0) => scalars.push(self.sgpr(Sgpr::M0)),
                // Float atomics in LDS flush as MODE says (§12.2).
                Register::Mode if instruction.unit() == Unit::Lds => {
                    scalars.push(self.wave.mode() & (DENORM_32.mask() | DENORM_16.mask()));
                }
                _ => {}
            }
        }
        let (offsets, modifiers): (Vec<_>, _) =
            instruction.modifiers().partition(|(modifier, _)| OFFSETS.contains(modifier));
        if !self.fold_offset(&mut address) {
            scalars.extend(offsets.into_iter().map(|(offset, _)| self.immediate(offset)));
        }
        vectors.splice(..0, address);
        let op = match instruction.op() {
            // Asking who was first does not change the signal.
            Op::S_BARRIER_SIGNAL_ISFIRST => Op::S_BARRIER_SIGNAL,
            op => op,
        };
        let names_m0 = self.find(Slot::Src0).is_some_and(|it| it.value == Value::Scalar(Sgpr::M0));
        let action = Action::Instruction { op, modifiers, operands, names_m0 };
        Ok(Event { vectors, ..Event::scalar(action, scalars) })
    }

    /// Adds the offset to the `address` VGPRs of a flat or buffer access, if the guide only uses their sum.
    fn fold_offset(&self, address: &mut Vec<D::Vector>) -> bool {
        let (offset, zero) = (self.immediate_offset(), self.domain.splat(0.into()));
        let sum = |lo: &D::Vector, hi: &D::Vector| {
            self.domain.map([lo, hi], |[lo, hi]| {
                let sum = crate::word::Wide { lo, hi } + offset;
                [sum.lo, sum.hi]
            })
        };
        let segment = self.prepared.instruction.memory().map(|memory| memory.segment);
        *address = match (segment, &address[..]) {
            // §10.2 tests the aperture after adding the offset in one place and before it in another,
            // so the high word is kept both ways.
            (Some(Segment::Flat), [lo, hi]) => [&sum(lo, hi)[..], &[*hi]].concat(),
            (Some(Segment::Buffer), [index @ .., within])
                if self.modifier(Modifier::Offen) != 0 =>
            {
                [index, &sum(within, &zero)].concat()
            }
            _ => return false,
        };
        true
    }

    pub fn has_cache_policy(&self) -> bool {
        CACHE_POLICY.iter().any(|&policy| self.modifier(policy) != 0)
    }

    /// The action of an access whose addresses and data the caller works out.
    pub fn access(&self, Memory { segment, kind, width, .. }: Memory) -> Action {
        let policy = CACHE_POLICY.map(|policy| self.modifier(policy));
        Action::Access { segment, kind, bytes: width.bytes, policy }
    }

    /// Makes `event` one of the active lanes. Returns whether there were any.
    pub fn vector_event(&mut self, event: Event<D>) -> bool {
        let exec = self.exec();
        let idle = self.world.decide(exec.eq(0));
        if !idle {
            self.world.event(Event { lanes: Some(exec), ..event });
        }
        !idle
    }

    fn scalar_reply(&mut self, index: u8) -> Scalar<D> {
        let reply = self.world.reply(index);
        self.domain.read_lane(&reply, 0.into())
    }
}
