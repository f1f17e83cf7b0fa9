//! A0's waits must be as strong as B0's: at each event, at each access, and for any wait that follows.

use super::log::Access;
use super::paths::{Path, dword_address};
use super::stream::{Stream, hazard};
use crate::Report;
use crate::term::Symbolic;
use rjcheck_semantics::hazard::{InFlight, Site};
use rjcheck_semantics::isa::Counter;
use rjcheck_semantics::model::{Fact, Model};
use rjcheck_semantics::world::Space;
use rustc_hash::FxHashMap;

/// For each A0 step that accesses memory or sends an event, the B0 steps whose work it does.
fn counterparts(path: &Path<'_>) -> FxHashMap<usize, Vec<usize>> {
    let (b0, a0) = (&path.sides.b0.log, &path.sides.a0.log);
    let mut steps = FxHashMap::<usize, Vec<usize>>::default();
    for (theirs, mine) in b0.events.iter().zip(&a0.events) {
        steps.entry(mine.step).or_default().push(theirs.step);
    }
    let kind = |access: &Access<Symbolic<'_>>| (access.space, access.is_store, access.epoch);
    let [mut by_kind, mut my_kinds] = [(); 2].map(|()| FxHashMap::<_, Vec<usize>>::default());
    let mut by_address = FxHashMap::<_, Vec<usize>>::default();
    for access in &b0.accesses {
        by_kind.entry(kind(access)).or_default().push(access.step);
        let address = dword_address(access.space, access.address, access.index);
        by_address.entry((kind(access), address)).or_default().push(access.step);
    }
    a0.accesses
        .iter()
        .for_each(|access| my_kinds.entry(kind(access)).or_default().push(access.step));

    let (mut of_kind, mut of_address) =
        (FxHashMap::<_, usize>::default(), FxHashMap::<_, usize>::default());
    for access in &a0.accesses {
        let key = (kind(access), dword_address(access.space, access.address, access.index));
        let [position, repeat] =
            [of_kind.entry(key.0).or_default(), of_address.entry(key).or_default()].map(|count| {
                *count += 1;
                *count - 1
            });
        let alike = by_kind.get(&key.0).map_or(&[][..], Vec::as_slice);
        let theirs = match by_address.get(&key) {
            Some(same) => &same[repeat.min(same.len() - 1)..][..1],
            // A spill, which is nobody's counterpart.
            None if access.space == Space::Scratch && alike.len() != my_kinds[&key.0].len() => &[],
            // The address is computed another way. Go by position if that can be right, or else ask for the most.
            None if alike.len() == my_kinds[&key.0].len() => &alike[position..=position],
            None => alike,
        };
        steps.entry(access.step).or_default().extend(theirs);
    }
    steps
}

pub fn compare(model: &Model, path: &Path<'_>, b0: &Stream, a0: &Stream, report: &mut Report) {
    let counterparts = counterparts(path);
    // Whether B0 has `op`'s work pending before `step` too, and no older than `later`.
    let matched = |op: &InFlight, step: usize, later: u8| {
        let pending = |site: Site| {
            b0.in_flight[&step].iter().any(|other| {
                other.site == site && other.counter == op.counter && other.later <= later
            })
        };
        match counterparts.get(&(op.site.0 as usize)) {
            Some(steps) => {
                steps.iter().all(|&theirs| theirs >= step || pending(Site(theirs as u32)))
            }
            None => op.site != Site::BEFORE || pending(op.site),
        }
    };
    let mut weaker = |op: &InFlight, when: &str| {
        report.find(hazard(
            model,
            Fact::WaitStrength,
            format!("{} is pending on {} {when}", a0.describe(op.site), op.counter),
        ));
    };

    let (b0_log, a0_log) = (&path.sides.b0.log, &path.sides.a0.log);
    for (theirs, mine) in b0_log.events.iter().zip(&a0_log.events) {
        for op in a0.in_flight[&mine.step]
            .iter()
            .filter(|op| op.counter != Counter::X && !matched(op, theirs.step, u8::MAX))
        {
            weaker(op, &format!("at {}, where B0 has completed it", a0.steps[mine.step]));
        }
    }
    // LDS and loads keep their own order. Stores and transfers are ordered against an access only by a wait.
    let unordered =
        |op: &&InFlight| matches!(op.counter, Counter::Store | Counter::Async | Counter::Tensor);
    for access in a0_log.accesses.iter().filter(|access| access.space != Space::Scratch) {
        for &theirs in &counterparts[&access.step] {
            for op in a0.in_flight[&access.step]
                .iter()
                .filter(unordered)
                .filter(|op| !matched(op, theirs, u8::MAX))
            {
                weaker(op, &format!("at {}, where B0 has completed it", a0.steps[access.step]));
            }
        }
    }

    let (end, theirs) = (b0.steps.len(), &b0.in_flight[&b0.steps.len()]);
    for op in &a0.in_flight[&a0.steps.len()] {
        let covered = |register| {
            theirs.iter().any(|other| {
                other.counter == op.counter
                    && other.later <= op.later
                    && other.registers.contains(register)
            })
        };
        if !matched(op, end, op.later)
            || op.counter != Counter::X && !op.registers.iter().all(covered)
        {
            weaker(op, "at the end, for longer than on B0");
        }
    }
}
