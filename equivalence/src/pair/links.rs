//! Which B0 instructions each A0 instruction on a path stands for.

use super::log::Access;
use super::paths::{Path, dword_address};
use super::run::Executed;
use crate::stream::{Link, is_observed};
use crate::term::Symbolic;
use rjcheck_semantics::hazard::Site;
use rjcheck_semantics::isa::{Flow, Op};
use rjcheck_semantics::world::Space;
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// One path through a pair, told so that a program can follow it through its own copy of the code,
/// which has other waits and padding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Route {
    /// For each side, whether each conditional branch was taken.
    pub taken: [Vec<bool>; 2],
    /// By position among the steps that [`is_observed`] accepts.
    pub links: Vec<Link>,
}

impl Route {
    pub(super) fn new(path: &Path<'_>, links: &[Link]) -> Route {
        let sides = [&path.sides.b0.steps, &path.sides.a0.steps];
        let taken = sides.map(|steps| {
            let is_branch = |step: &&Executed| matches!(step.instruction.flow(), Flow::Branch(_));
            steps.iter().filter(is_branch).map(|step| step.is_taken).collect()
        });
        let rank = |side: usize, index: usize| {
            sides[side][..index].iter().filter(|step| is_observed(&step.instruction)).count()
        };
        let links = links.iter().map(|it| Link { b0: rank(0, it.b0), a0: rank(1, it.a0), ..*it });
        Route { taken, links: links.collect() }
    }
}

/// The accesses and events of A0, each with those of B0 whose work it does.
pub fn of(path: &Path<'_>) -> Vec<Link> {
    let events = &path.sides.a0.log.events;
    let mut links = Vec::new();
    for (a0, originals) in counterparts(path) {
        let is_event = events.binary_search_by_key(&a0, |event| event.step).is_ok();
        links.extend(originals.into_iter().map(|b0| Link { b0, a0, is_event }));
    }
    links.sort_unstable();
    links.dedup();
    links
}

/// For each A0 step, the B0 step that it copies, or else those in whose place it stands.
pub fn originals(b0: &[Executed], a0: &[Executed]) -> Vec<Vec<Site>> {
    // Padding would be taken for a copy of other padding, and hide what lies between.
    let is_padding = |step: &Executed| {
        step.instruction.is_wait() || matches!(step.instruction.op(), Op::V_NOP | Op::S_NOP)
    };
    let [(b0_steps, b0_keys), (a0_steps, a0_keys)] = [b0, a0].map(|steps| {
        let work = (0..).zip(steps).filter(|(_, step)| !is_padding(step));
        work.map(|(site, step)| (Site(site), step.instruction.canonical().words().to_vec()))
            .unzip::<_, _, Vec<_>, Vec<_>>()
    });
    let changes = capture_diff_slices(Algorithm::Myers, &b0_keys, &a0_keys);
    let mut moved = FxHashMap::<_, Vec<Site>>::default();
    for b0_at in
        changes.iter().filter(|it| it.tag() != DiffTag::Equal).flat_map(|it| it.old_range())
    {
        moved.entry(&b0_keys[b0_at]).or_default().push(b0_steps[b0_at]);
    }
    let mut originals = vec![Vec::new(); a0.len()];
    for change in &changes {
        let (tag, b0_at, a0_at) = change.as_tag_tuple();
        for (offset, a0_at) in a0_at.enumerate() {
            originals[a0_steps[a0_at].0 as usize] = match (tag, moved.get(&a0_keys[a0_at])) {
                (DiffTag::Equal, _) => vec![b0_steps[b0_at.start + offset]],
                (_, Some(copied)) => copied.clone(),
                _ => b0_steps[b0_at.clone()].to_vec(),
            };
        }
    }
    originals
}

/// For each A0 step that accesses memory or sends an event, the B0 steps whose work it does.
fn counterparts(path: &Path<'_>) -> FxHashMap<usize, Vec<usize>> {
    let (b0, a0) = (&path.sides.b0.log, &path.sides.a0.log);
    let mut steps = FxHashMap::<usize, Vec<usize>>::default();
    for (b0_item, a0_item) in b0.events.iter().zip(&a0.events) {
        steps.entry(a0_item.step).or_default().push(b0_item.step);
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
        let b0_item = match by_address.get(&key) {
            Some(same) => &same[repeat.min(same.len() - 1)..][..1],
            // A spill, which is nobody's counterpart.
            None if access.space == Space::Scratch && alike.len() != my_kinds[&key.0].len() => &[],
            // The address is computed another way. Go by position if that can be right, or else ask for the most.
            None if alike.len() == my_kinds[&key.0].len() => &alike[position..=position],
            None => alike,
        };
        steps.entry(access.step).or_default().extend(b0_item);
    }
    steps
}
