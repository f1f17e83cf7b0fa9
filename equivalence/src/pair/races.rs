//! Values are proved as if no hazard had an effect. So where B0 has one too, A0 must not use what it may
//! spoil in any new way.
//!
//! Example: B0 copies a register before the wait for its load, and again after it. The values are equal
//! without the second copy, but only that one makes the result certain.

use super::run::Executed;
use crate::side::{A0, B0};
use crate::stream::{Complaint, Judgement, Problem, Severity};
use rjcheck_semantics::hazard::Site;
use rjcheck_semantics::isa::{AccessKind, Register};
use rustc_hash::FxHashSet;

/// Turns into doubts the inherited hazards whose results reach a step that only one side has.
pub fn doubt(steps: [&[Executed]; 2], originals: &[Vec<Site>], judgement: &mut Judgement) {
    for complaint in &mut judgement.complaints {
        if let (Severity::Inherited, Problem::TooSoon(Some(register))) =
            (complaint.severity, complaint.problem)
            && reaches_change(steps, originals, complaint, register)
        {
            (complaint.severity, complaint.problem) = (Severity::Doubt, Problem::Race);
        }
    }
}

fn reaches_change(
    steps: [&[Executed]; 2],
    originals: &[Vec<Site>],
    complaint: &Complaint,
    register: Register,
) -> bool {
    let [producer, consumer] = [complaint.producer, complaint.consumer].map(|it| it.0 as usize);
    let Some(&[original]) = originals.get(consumer).map(Vec::as_slice) else { return true };
    let mut spoiled: FxHashSet<_> = steps[A0][consumer].written().collect();
    // An early write to a source may spoil the producer's result.
    if spoiled.contains(&register) {
        spoiled.extend(steps[A0].get(producer).into_iter().flat_map(Executed::written));
    }
    let reads = |step: &Executed, spoiled: &FxHashSet<_>| {
        step.registers(AccessKind::Read).any(|it| spoiled.contains(&it))
    };
    let is_memory = |step: &Executed| step.instruction.memory().is_some();
    let (mut in_memory, mut copied) = (is_memory(&steps[A0][consumer]), FxHashSet::default());
    for (step, own) in steps[A0].iter().zip(originals).skip(consumer + 1) {
        let is_copy =
            matches!(own[..], [it] if steps[B0][it.0 as usize].instruction == step.instruction);
        copied.extend(own.iter().filter(|_| is_copy).map(|it| it.0 as usize));
        if reads(step, &spoiled) || in_memory && is_memory(step) {
            if !is_copy && *own != [original] {
                return true;
            }
            spoiled.extend(step.written());
            in_memory |= is_memory(step);
        }
    }
    let later = steps[B0].iter().enumerate().skip(original.0 as usize + 1);
    later.filter(|(index, _)| !copied.contains(index)).any(|(_, step)| {
        step.written().any(|it| spoiled.contains(&it)) || in_memory && is_memory(step)
    })
}
