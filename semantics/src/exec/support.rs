//! How far each opcode is modelled.

use super::{Behaviour, event, partial, tensor};
use crate::isa::{MemoryKind, Opcode, Placement, Segment};
use crate::lanes::Concrete;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    /// Runs and proofs share one bit-exact definition.
    Exact,
    /// Exact where the guide gives the result, and opaque for other values.
    Partial,
    /// A proof takes the result for an unknown function of the operands; a run approximates it.
    Opaque,
    /// A proof matches it as an event with its operands; a run carries it out.
    Event,
    /// A proof matches it as an event; a run stops.
    EventOnly,
    DecodedOnly,
}

impl Support {
    pub fn of(opcode: Opcode) -> Support {
        let op = opcode.op();
        match Behaviour::<Concrete>::of_op(op) {
            None => Support::DecodedOnly,
            Some(Behaviour::Approximate(_) | Behaviour::Matrix(_)) => Support::Opaque,
            Some(Behaviour::Event) if !event::runs_on_device(op) => Support::EventOnly,
            Some(Behaviour::Event | Behaviour::Atomic(_)) => Support::Event,
            Some(Behaviour::Scaled(_)) => Support::Partial,
            Some(_) if partial::handler::<Concrete>(op).is_some() => Support::Partial,
            Some(Behaviour::Memory(memory) | Behaviour::Lds(memory)) => match memory.kind {
                _ if memory.segment == Segment::Flat => Support::Event,
                MemoryKind::Load if matches!(memory.width.placement, Placement::Half(_)) => {
                    Support::Partial
                }
                MemoryKind::Load | MemoryKind::Store => Support::Exact,
                _ => Support::Event,
            },
            Some(_) if tensor::handler::<Concrete>(op).is_some() => Support::Event,
            Some(_) => Support::Exact,
        }
    }

    pub fn runs(self) -> bool {
        !matches!(self, Support::EventOnly | Support::DecodedOnly)
    }

    pub fn is_provable(self) -> bool {
        self != Support::DecodedOnly
    }
}
