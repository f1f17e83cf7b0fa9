//! How far each opcode is modelled.

use super::vmem::{Kind, Segment};
use super::{Behaviour, event, partial, tensor};
use crate::isa::Opcode;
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
        let name = opcode.mnemonic();
        match Behaviour::<Concrete>::named(name) {
            None => Support::DecodedOnly,
            Some(Behaviour::Approximate(_) | Behaviour::Matrix(_)) => Support::Opaque,
            Some(Behaviour::Event) if event::runs_on_device(name) => Support::Event,
            Some(Behaviour::Event) => Support::EventOnly,
            Some(Behaviour::Scaled(_)) => Support::Partial,
            Some(_) if partial::handler::<Concrete>(name).is_some() => Support::Partial,
            Some(Behaviour::Atomic(_)) => Support::Event,
            Some(Behaviour::Memory(form)) => match form.kind {
                Kind::Load(Segment::Flat) | Kind::Store(Segment::Flat) => Support::Event,
                Kind::ToLds(_) | Kind::FromLds => Support::Event,
                _ => Support::Exact,
            },
            Some(_) if tensor::handler::<Concrete>(name).is_some() => Support::Event,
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
