//! What a replay cannot vouch for: whatever the result of an approximate instruction reaches.

use super::compare::{Comparison, Place};
use super::run::Run;
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::isa::Register;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Inexact {
    registers: BTreeSet<Register>,
    /// Whether it also reaches memory, an event, a branch or a premise. Then no fault counts.
    pub escapes: bool,
}

impl Inexact {
    pub fn of<D: Domain, M>(sides: &Comparison<D, M>) -> Inexact {
        let (mut b0, a0) = (Inexact::along(&sides.b0), Inexact::along(&sides.a0));
        b0.registers.extend(a0.registers);
        Inexact { escapes: b0.escapes || a0.escapes, ..b0 }
    }

    /// A register stays marked once it is, since a later write may keep some of its lanes or bits.
    fn along<D: Domain, M>(run: &Run<D, M>) -> Inexact {
        let mut inexact = Inexact::default();
        let Some(&first) = run.log.approximate.first() else { return inexact };
        inexact.escapes = !run.floats.premises.is_empty();
        for (index, step) in run.steps.iter().enumerate().skip(first) {
            let accesses = step.instruction.accesses(step.banks.unwrap_or_default());
            let mut touched = accesses.flat_map(|access| access.registers());
            if run.log.approximate.contains(&index)
                || step.instruction.indexes_registers()
                || touched.any(|register| inexact.registers.contains(&register))
            {
                inexact.registers.extend(step.written());
                let has_requirement =
                    run.log.requirements.iter().any(|required| required.0 == index);
                inexact.escapes |= !step.instruction.is_pure() || has_requirement;
            }
        }
        inexact
    }

    pub fn is_empty(&self) -> bool {
        self.registers.is_empty()
    }

    pub fn reaches(&self, place: Place) -> bool {
        matches!(place, Place::Register(register) if self.registers.contains(&register))
    }
}
