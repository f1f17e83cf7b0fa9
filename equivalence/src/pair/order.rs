//! Values are proved as if each access took effect at once, and waits are judged by which B0 access
//! each A0 one stands for. That match is only a guess, so here it is proved wherever a wait could tell.

use super::goals::{Failure, Goal};
use super::links::{self, kind};
use super::log::Access;
use super::paths::{Path, dword_address};
use super::prove::Claim;
use super::{Problem, stream};
use crate::term::{Symbolic, Term, Terms};
use rjcheck_semantics::isa::Counter;
use rjcheck_semantics::word::{Bit, Word};
use rjcheck_semantics::world::Space;
use rustc_hash::{FxHashMap, FxHashSet};

/// The counters of the transfers that write memory some time after they issue.
const TRANSFERS: [Counter; 2] = [Counter::Async, Counter::Tensor];

fn address<'a>(access: &Access<Symbolic<'a>>) -> [Term<'a>; 2] {
    dword_address(access.space, access.address, access.index)
}

/// That both touch the same bytes in the same lanes.
fn are_alike<'a>(terms: &'a Terms<'a>, sides: [&Access<Symbolic<'a>>; 2]) -> Claim<'a> {
    let [b0_active, a0_active] = sides.map(|it| Word(terms.lane_bit(it.lanes.0, terms.lane())));
    let [[b0_lo, b0_hi], [a0_lo, a0_hi]] = sides.map(|it| address(it).map(Word));
    let same_place = b0_lo.eq(a0_lo) & b0_hi.eq(a0_hi) & (sides[0].bytes == sides[1].bytes);
    (b0_active.eq(a0_active) & Bit(a0_active.0).implies(same_place)).into()
}

/// What has to hold for the waits of `path` to have been judged on the right accesses.
pub fn goals<'a>(problem: &Problem, terms: &'a Terms<'a>, path: &Path<'a>) -> Vec<Goal<'a>> {
    let mut goals = matches(problem, terms, path);
    goals.extend(reread(problem, path).map(|it| (Failure::Doubt(it), Bit::from(false).into())));
    goals
}

fn matches<'a>(problem: &Problem, terms: &'a Terms<'a>, path: &Path<'a>) -> Vec<Goal<'a>> {
    let (b0, a0) = (&path.sides.b0, &path.sides.a0);
    // Private memory keeps its order, and nothing else sees it.
    let mut by_kind = FxHashMap::<_, Vec<usize>>::default();
    for (index, access) in b0.log.accesses.iter().enumerate() {
        if access.space != Space::Scratch {
            by_kind.entry(kind(access)).or_default().push(index);
        }
    }
    let step = |index: usize| b0.log.accesses[index].step;
    by_kind.retain(|_, all| step(all[0]) != step(all[all.len() - 1]));
    if by_kind.is_empty() {
        return Vec::new();
    }

    let mut counterparts = links::counterparts(path);
    let matched: FxHashSet<_> = counterparts.iter().flatten().map(|&index| step(index)).collect();
    let unmatched: FxHashMap<_, _> = by_kind
        .iter()
        .filter_map(|(kind, all)| {
            Some((kind, *all.iter().find(|&&it| !matched.contains(&step(it)))?))
        })
        .collect();
    let mut goals = Vec::new();
    for (access, originals) in a0.log.accesses.iter().zip(&mut counterparts) {
        let Some(all) = by_kind.get(&kind(access)) else { continue };
        let (other, claim) = match (unmatched.get(&kind(access)), &originals[..]) {
            // Any access may do the work of one that has no counterpart.
            (Some(&left_out), _) => (left_out, Bit::from(false).into()),
            (None, &[only]) => (only, are_alike(terms, [&b0.log.accesses[only], access])),
            _ => continue,
        };
        if claim.holds.known() != Some(true) {
            let reason = format!(
                "the waits around {} are only right if it is known whether it does the work of {}",
                a0.steps[access.step],
                b0.steps[step(other)]
            );
            goals.push((Failure::Doubt(reason), claim));
            originals.clone_from(all);
        }
    }
    // A program has waits of its own, which are not known here, and merged ways have no one order.
    if !goals.is_empty()
        && !problem.pair.is_embedded
        && path.merged.is_none()
        && stream::completes_as_much(problem, path, &links::of(path, &counterparts))
    {
        goals.clear();
    }
    goals
}

/// In a proof memory is the same before and after the wait for a transfer, so an early read could
/// pass for a late one of the same bytes. Any two reads may overlap, if only across lanes.
fn reread(problem: &Problem, path: &Path<'_>) -> Option<String> {
    let (b0, a0) = (&path.sides.b0, &path.sides.a0);
    let [b0_work, a0_work] = [b0, a0].map(|side| {
        let steps = side.steps.iter().filter(|step| !step.instruction.is_only_timing());
        steps.map(|step| (step.instruction, step.banks))
    });
    if b0_work.eq(a0_work) {
        return None;
    }
    // A part of a program may start with transfers in flight.
    let mut issued = if problem.pair.is_embedded { TRANSFERS.to_vec() } else { Vec::new() };
    let mut waits = Vec::new();
    for (position, step) in b0.steps.iter().enumerate() {
        let awaited = |counter: &Counter| step.instruction.waits().counter(*counter).is_some();
        waits.extend(issued.iter().any(awaited).then_some(position));
        issued.extend(step.instruction.counters().filter(|it| TRANSFERS.contains(it)));
        issued.sort_unstable();
        issued.dedup();
    }
    let is_shared_load = |it: &&Access<_>| !it.is_store && it.space != Space::Scratch;
    let mut first_reads = FxHashMap::default();
    b0.log.accesses.iter().filter(is_shared_load).find_map(|load| {
        let first = *first_reads.entry((load.space, load.epoch)).or_insert(load.step);
        let [earlier, later] = [first, load.step].map(|step| waits.partition_point(|&it| it < step));
        (earlier != later).then(|| {
            format!(
                "{} may read again what {} read before a wait for a transfer, and the two results are not told apart",
                b0.steps[load.step], b0.steps[first]
            )
        })
    })
}
