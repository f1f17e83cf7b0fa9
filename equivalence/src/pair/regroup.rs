//! Whether a refuted pair only groups a matrix sum differently, and by how much that shows.

use super::Problem;
use super::emulate::Emulator;
use super::entry::Entry;
use crate::sample::{Hints, Sample};
use crate::{Checker, Relaxation};
use rjcheck_semantics::float::Format;
use rjcheck_semantics::isa::Unit;
use rjcheck_semantics::word::Word;

const SAMPLES: u64 = 64;

/// The position of a finite value among those of its format.
fn rank(format: Format, code: Word<u32>) -> Option<i64> {
    let magnitude = i64::from(format.magnitude(code).0);
    (magnitude <= format.max().into()).then_some(if format.is_negative(code).0 == 1 {
        -magnitude
    } else {
        magnitude
    })
}

/// If the pair is equal over the reals: the largest distance seen between two finite results.
pub fn largest_ulps(checker: &Checker, problem: &Problem, hints: &Hints) -> Option<u32> {
    if problem.regroups()
        || !problem
            .pair
            .b0
            .instructions()
            .any(|(_, instruction)| instruction.unit() == Unit::Matrix)
    {
        return None;
    }
    let regrouped =
        Problem { allow: problem.allow | Relaxation::Regrouping.into(), ..problem.clone() };
    if checker.values(&regrouped)?.is_some() {
        return None;
    }
    let (emulator, mut largest) = (Emulator::new(problem), 0);
    let trials = (0..SAMPLES)
        .map(|number| emulator.run(Entry::Sample(Sample::new(number, hints, false)), false));
    for check in trials.filter(|trial| trial.admissible).flat_map(|trial| trial.sides.checks) {
        for (part, _) in &check.floats {
            let rank = |word: u32| rank(part.format, part.of(Word(word)));
            let distances = check
                .b0
                .iter()
                .zip(check.a0)
                .filter_map(|(&b0, a0)| Some(rank(b0)?.abs_diff(rank(a0)?)));
            largest = distances.fold(largest, u64::max);
        }
    }
    Some(largest as u32)
}
