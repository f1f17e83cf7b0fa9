//! Values are proved as if no hazard had an effect. So where B0 has one too, A0 must not use what it may
//! spoil in any new way.
//!
//! Example: B0 copies a register before the wait for its load, and again after it. The values are equal
//! without the second copy, but only that one makes the result certain.

use super::run::Executed;
use crate::side::{A0, B0};
use crate::stream::{Complaint, Judgement, Problem};
use rjcheck_semantics::hazard::Site;
use rjcheck_semantics::isa::{AccessKind, Flow};
use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashSet;

/// Doubts the races whose results reach a step that only one side has. A rewrite of the instruction that
/// comes too soon is let through, on an assumption.
pub fn doubt(steps: [&[Executed]; 2], originals: &[Vec<Site>], judgement: &mut Judgement) {
    let races = judgement.races.iter().filter(|race| reaches_change(steps, originals, race));
    judgement.complaints.extend(races);
    judgement.assumptions.insert(Fact::InheritedHarmless);
}

fn reaches_change(steps: [&[Executed]; 2], originals: &[Vec<Site>], race: &Complaint) -> bool {
    let [producer, consumer] = [race.producer, race.consumer].map(|it| it.0 as usize);
    let Some(&[original]) = originals.get(consumer).map(Vec::as_slice) else { return true };
    let is_memory = |step: &Executed| step.instruction.memory().is_some();
    let mut spoiled: FxHashSet<_> = steps[A0][consumer].written().collect();
    let mut in_memory = is_memory(&steps[A0][consumer]);
    // An early write to a source may spoil the producer's result, and a rule that names no register may too.
    if !matches!(race.problem, Problem::Race(Some(register)) if !spoiled.contains(&register))
        && let Some(producer) = steps[A0].get(producer)
    {
        spoiled.extend(producer.written());
        in_memory |= is_memory(producer);
    }
    // After a branch on a spoiled value, any step may be the wrong one to run.
    let (mut is_astray, mut latest, mut copied) = (false, original, FxHashSet::default());
    for (step, own) in steps[A0].iter().zip(originals).skip(consumer + 1) {
        let is_copy = matches!(own[..], [it]
            if it > latest && steps[B0][it.0 as usize].instruction == step.instruction);
        if is_copy {
            latest = own[0];
            copied.insert(latest.0 as usize);
        }
        let reads = step.registers(AccessKind::Read).any(|it| spoiled.contains(&it));
        if reads || is_astray || in_memory && is_memory(step) {
            if !is_copy && *own != [original] {
                return true;
            }
            spoiled.extend(step.written());
            in_memory |= is_memory(step);
            is_astray |= step.instruction.flow() != Flow::Next;
        }
    }
    let later = steps[B0].iter().enumerate().skip(original.0 as usize + 1);
    later.filter(|(index, _)| !copied.contains(index)).any(|(_, step)| {
        is_astray || step.written().any(|it| spoiled.contains(&it)) || in_memory && is_memory(step)
    })
}
