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

/// The events of A0, and its accesses with these `counterparts`, each with the B0 steps whose work it does.
pub fn of(path: &Path<'_>, counterparts: &[Vec<usize>]) -> Vec<Link> {
    let (b0, a0) = (&path.sides.b0.log, &path.sides.a0.log);
    let events = b0.events.iter().zip(&a0.events).map(|(b0, a0)| (b0.step, a0.step));
    let accesses = a0.accesses.iter().zip(counterparts).flat_map(|(access, originals)| {
        originals.iter().map(|&original| (b0.accesses[original].step, access.step))
    });
    let is_event = |step| a0.events.binary_search_by_key(&step, |event| event.step).is_ok();
    let link = |(b0, a0)| Link { b0, a0, is_event: is_event(a0) };
    let mut links: Vec<_> = events.chain(accesses).map(link).collect();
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

/// The accesses that can stand for each other: their space, whether they store, and their epoch.
pub fn kind(access: &Access<Symbolic<'_>>) -> (Space, bool, usize) {
    (access.space, access.is_store, access.epoch)
}

/// For each A0 access, the B0 accesses whose work it seems to do, by position in the log.
/// [`super::order`] answers for this being right.
pub fn counterparts(path: &Path<'_>) -> Vec<Vec<usize>> {
    let (b0, a0) = (&path.sides.b0.log, &path.sides.a0.log);
    let mut by_kind = FxHashMap::<_, Vec<usize>>::default();
    let mut by_address = FxHashMap::<_, Vec<usize>>::default();
    for (index, access) in b0.accesses.iter().enumerate() {
        by_kind.entry(kind(access)).or_default().push(index);
        let address = dword_address(access.space, access.address, access.index);
        by_address.entry((kind(access), address)).or_default().push(index);
    }
    let mut counts = FxHashMap::<_, usize>::default();
    a0.accesses.iter().for_each(|access| *counts.entry(kind(access)).or_default() += 1);

    let (mut of_kind, mut of_address) =
        (FxHashMap::<_, usize>::default(), FxHashMap::<_, usize>::default());
    let counterparts = a0.accesses.iter().map(|access| {
        let key = (kind(access), dword_address(access.space, access.address, access.index));
        let [position, repeat] =
            [of_kind.entry(key.0).or_default(), of_address.entry(key).or_default()].map(|count| {
                *count += 1;
                *count - 1
            });
        let alike = by_kind.get(&key.0).map_or(&[][..], Vec::as_slice);
        match by_address.get(&key) {
            Some(same) => vec![same[repeat.min(same.len() - 1)]],
            // A spill, which is nobody's counterpart.
            None if access.space == Space::Scratch && alike.len() != counts[&key.0] => Vec::new(),
            // The address is computed another way. Go by position if that can be right, or else ask for the most.
            None if alike.len() == counts[&key.0] => vec![alike[position]],
            None => alike.to_vec(),
        }
    });
    counterparts.collect()
}

/// Tells the A0 steps up to which both sides have run the same instructions, and so have the same values.
pub fn copies(b0: &[Executed], a0: &[Executed]) -> impl Fn(Site) -> bool + use<> {
    let same = b0.iter().zip(a0).take_while(|(b0, a0)| b0.instruction == a0.instruction).count();
    move |site| (site.0 as usize) < same
}
