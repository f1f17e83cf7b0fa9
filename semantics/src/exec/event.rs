//! Instructions whose effect lies outside the wave: barriers, messages, cache operations, atomics
//! and transfers. Each is an event with its operands, and returns whatever the world replies.

use super::{Done, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::forms::names_cluster_barrier;
use crate::hwreg::{DENORM_16, DENORM_32};
use crate::isa::{AccessKind, Modifier, Register, Sgpr, Slot, Unit, Value};
use crate::model::{Alternative, Fact};
use crate::world::{Barrier, Event};
use std::fmt::Write;

/// Prefixes of the instructions that are nothing but an event.
const EVENTS: &[&str] = &[
    "s_barrier_",
    "s_get_barrier_state",
    "s_wakeup",
    "s_sendmsg",
    "s_sethalt",
    "s_monitor_sleep",
    "s_ttracedata",
    "s_dcache_inv",
    "s_icache_inv",
    "global_inv",
    "global_wb",
    "ds_atomic_",
];

/// What makes a memory access more than a plain read or write.
pub(super) const CACHE_POLICY: &[(Modifier, &str)] =
    &[(Modifier::Scope, "scope"), (Modifier::Th, "th"), (Modifier::Nv, "nv")];

const IMMEDIATES: &[(Modifier, &str)] = &[
    (Modifier::Simm16, "imm"),
    (Modifier::Offset, "offset"),
    (Modifier::ScaleOffset, "scale_offset"),
    (Modifier::Offen, "offen"),
    (Modifier::Idxen, "idxen"),
    (Modifier::Tfe, "tfe"),
];

/// The events that change nothing on a device whose memory is always coherent.
const WITHOUT_EFFECT: &[&str] =
    &["s_wakeup", "s_dcache_inv", "s_icache_inv", "global_inv", "global_wb", "global_wbinv"];
const BARRIERS: &[&str] = &["s_barrier_signal", "s_barrier_signal_isfirst", "s_barrier_wait"];
const MSG_DEALLOC_VGPRS: u32 = 3;

pub(super) fn is_event(name: &str) -> bool {
    EVENTS.iter().any(|prefix| name.starts_with(prefix))
}

pub(super) fn runs_on_device(name: &str) -> bool {
    name == "s_sendmsg" || WITHOUT_EFFECT.contains(&name) || BARRIERS.contains(&name)
}

fn perform<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (name, immediate) = (step.name(), step.modifier(Modifier::Simm16));
    if WITHOUT_EFFECT.contains(&name) || (name, immediate) == ("s_sendmsg", MSG_DEALLOC_VGPRS) {
        return Ok(());
    }
    if !BARRIERS.contains(&name) {
        return Err(Stop::Unsupported("the emulator; only proofs handle it"));
    }
    let id = step.find(Slot::Src0).map_or(Some(immediate.into()), |operand| operand.constant());
    let barrier = match id.map(|id| id as i16) {
        Some(-1) => Barrier::Workgroup,
        Some(-3) => Barrier::Cluster,
        _ => return Err(Stop::Unsupported("a named or trap barrier")),
    };
    if name == "s_barrier_wait" {
        step.world.wait(barrier);
    } else if let Some(first) = step.world.signal(barrier).filter(|_| name.ends_with("isfirst")) {
        step.wave.scc = first.into();
    }
    Ok(())
}

pub(super) fn run<D: Domain>(step: &mut Step<'_, D>) -> Done {
    announce(step, false)
}

/// An access that may reach any memory, or none. Only the same opcode on the same operands matches it.
pub(super) fn opaque<D: Domain>(step: &mut Step<'_, D>) -> Done {
    announce(step, true)
}

fn announce<D: Domain>(step: &mut Step<'_, D>, is_opaque: bool) -> Done {
    let instruction = step.prepared.instruction;
    if step.name() == "s_barrier_signal_isfirst"
        && step.reading(Fact::BarrierIsfirst) == Some(Alternative::IsfirstClusterUndefined)
        && names_cluster_barrier(&instruction)
    {
        return Err(Stop::Undefined("the cluster barrier has no first wave"));
    }
    if step.world.is_device() {
        return perform(step);
    }
    // Asking who was first does not change the signal.
    let mut name =
        step.describe(step.name().trim_end_matches("_isfirst"), &[IMMEDIATES, CACHE_POLICY]);
    let (mut scalars, mut vectors) = (Vec::new(), Vec::new());
    for operand in instruction.operands().filter(|operand| {
        operand.slot != Slot::Dst || instruction.unit() == Unit::Vmem || is_opaque
    }) {
        let is_read = |slot| {
            instruction
                .accesses(Default::default())
                .any(|a| a.slot == Some(slot) && a.kind == AccessKind::Read)
        };
        match operand.value {
            // An opaque load may keep some or all of its destination.
            Value::Vgpr(_) if is_opaque || is_read(operand.slot) => {
                vectors.extend(step.tuple(operand.slot)?)
            }
            Value::Vgpr(_) => {}
            _ => {
                for index in 0..operand.dwords {
                    scalars.push(step.scalar_dword(&operand, index)?);
                }
                if operand.value == Value::Scalar(Sgpr::M0) {
                    name.push_str(" m0");
                }
            }
        }
    }
    let implicit =
        || instruction.accesses(Default::default()).filter(|access| access.slot.is_none());
    if implicit().any(|access| access.first == Register::Sgpr(Sgpr::M0)) {
        scalars.push(step.sgpr(Sgpr::M0));
    }
    // Float atomics in LDS flush as MODE says (§12.2).
    if instruction.unit() == Unit::Lds && implicit().any(|access| access.first == Register::Mode) {
        scalars.push(step.wave.mode() & (DENORM_32.mask() | DENORM_16.mask()));
    }
    let event = Event { vectors, is_opaque, ..Event::scalar(name, scalars) };
    if event.vectors.is_empty() {
        step.world.event(event);
    } else if !step.vector_event(event) {
        return Ok(());
    }

    if implicit().any(|access| access.first == Register::Scc && access.kind != AccessKind::Read) {
        step.wave.scc = step.scalar_reply(0).bit(0);
    }
    let written = |slot| {
        instruction
            .accesses(Default::default())
            .any(|a| a.slot == Some(slot) && a.kind != AccessKind::Read)
    };
    match instruction.operands().find(|operand| written(operand.slot)) {
        None => Ok(()),
        Some(result) if result.slot != Slot::Dst => Err(Stop::Unsupported("a returned value")),
        Some(result) if matches!(result.value, Value::Vgpr(_)) => {
            (0..result.dwords).try_for_each(|index| {
                let reply = step.world.reply(index);
                step.write_dword(index, &reply)
            })
        }
        Some(result) => {
            let words: Vec<_> = (0..result.dwords).map(|index| step.scalar_reply(index)).collect();
            step.write_scalar(Slot::Dst, &words)
        }
    }
}

impl<D: Domain> Step<'_, D> {
    /// `operation`, followed by those of `modifiers` that are not 0.
    pub fn describe(&self, operation: &str, modifiers: &[&[(Modifier, &str)]]) -> String {
        let mut name = operation.to_owned();
        for &(modifier, label) in modifiers.iter().copied().flatten() {
            if let value @ 1.. = self.modifier(modifier) {
                let _ = write!(name, " {label}:{value:#x}");
            }
        }
        name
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
