//! Instructions whose effect lies outside the wave: barriers, messages, cache operations, atomics
//! and transfers. Each is an event with its operands, and returns whatever the world replies.

use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::forms::names_cluster_barrier;
use crate::isa::{AccessKind, Modifier, Register, Sgpr, Slot, Unit, Value};
use crate::model::{Alternative, Fact};
use crate::world::Event;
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
    "global_atomic_",
    "buffer_atomic_",
    "tensor_store",
    "global_store_async",
    "ds_add_",
    "ds_sub_",
    "ds_inc_",
    "ds_dec_",
    "ds_min_",
    "ds_max_",
    "ds_and_",
    "ds_or_",
    "ds_xor_",
    "ds_cmpstore_",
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
];

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    EVENTS.iter().any(|prefix| name.starts_with(prefix)).then_some(event)
}

fn event<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let instruction = step.prepared.instruction;
    if step.name() == "s_barrier_signal_isfirst"
        && step.reading(Fact::BarrierIsfirst) == Some(Alternative::IsfirstClusterUndefined)
        && names_cluster_barrier(&instruction)
    {
        return Err(Stop::Undefined("the cluster barrier has no first wave"));
    }
    // Asking who was first does not change the signal.
    let mut name =
        step.describe(step.name().trim_end_matches("_isfirst"), &[IMMEDIATES, CACHE_POLICY]);
    let (mut scalars, mut vectors) = (Vec::new(), Vec::new());
    for operand in instruction
        .operands()
        .filter(|operand| operand.slot != Slot::Dst || instruction.unit() == Unit::Vmem)
    {
        let is_read = |slot| {
            instruction
                .accesses(Default::default())
                .any(|a| a.slot == Some(slot) && a.kind == AccessKind::Read)
        };
        match operand.value {
            Value::Vgpr(_) if is_read(operand.slot) => vectors.extend(step.tuple(operand.slot)?),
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
    if vectors.is_empty() {
        step.world.event(Event { name, scalars, lanes: None, vectors });
    } else if !step.vector_event(name, scalars, vectors) {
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

    /// An event of the active lanes. Returns whether there were any.
    pub fn vector_event(
        &mut self,
        name: String,
        scalars: Vec<Scalar<D>>,
        vectors: Vec<D::Vector>,
    ) -> bool {
        let exec = self.exec();
        let idle = self.world.decide(exec.eq(0));
        if !idle {
            self.world.event(Event { name, scalars, lanes: Some(exec), vectors });
        }
        !idle
    }

    fn scalar_reply(&mut self, index: u8) -> Scalar<D> {
        let reply = self.world.reply(index);
        self.domain.read_lane(&reply, 0.into())
    }
}
