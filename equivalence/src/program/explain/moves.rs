//! An instruction that was moved shows as two regions, which prove nothing apart.
//!
//! Example: A0 runs `v_add_nc_u32 v1, v2, v3` before a branch, and B0 after it. The first region proves,
//! since v1 is still dead there. The second seems to lose the write.

use crate::program::check::Case;
use crate::program::check::region::Bridge;
use crate::program::check::walk::{Action, Position, Walk};
use crate::program::flow::Kind;
use crate::side::{A0, B0};

/// The region in which one side alone runs an instruction that the other alone runs in `bridge`. It is
/// an earlier one that proved, or else both have one side empty.
pub fn counterpart<'w>(case: &Case, walk: &'w Walk, bridge: &Bridge) -> Option<&'w Bridge> {
    let work = |bridge: &Bridge, side: usize| {
        let graph = [case.b0.graph, case.a0.graph][side];
        Vec::from_iter(bridge.spans[side].work(graph).filter_map(|id| graph[id].instruction))
    };
    let alone = |bridge: &Bridge, side: usize| {
        let (mut own, others) = (work(bridge, side), work(bridge, 1 - side));
        own.retain(|it| !others.contains(it));
        own
    };
    let is_one_sided = |it: &Bridge| it.spans.iter().any(|span| span.length == 0);
    let (missing, mut is_earlier) = ([alone(bridge, A0), alone(bridge, B0)], true);
    walk.bridges.iter().find(|&other| {
        is_earlier &= !std::ptr::eq(other, bridge);
        let has_missing =
            |side: usize| alone(other, side).iter().any(|it| missing[side].contains(it));
        let is_likely = match other.certificate() {
            Some(_) => is_earlier,
            None => {
                is_one_sided(other)
                    && is_one_sided(bridge)
                    && is_cut_off(case, walk, [other, bridge])
            }
        };
        is_likely && (has_missing(B0) || has_missing(A0))
    })
}

/// Whether the search could not join two regions, because an address is built or a branch lies between.
fn is_cut_off(case: &Case, walk: &Walk, bridges: [&Bridge; 2]) -> bool {
    let [one, other] = bridges.map(|bridge| position(walk, bridge));
    (one.min(other)..=one.max(other)).any(|position| {
        let builds =
            [B0, A0].into_iter().any(|side| has(case, walk, position, side, Kind::Builder));
        builds || !is_straight(walk, position)
    })
}

fn position(walk: &Walk, bridge: &Bridge) -> Position {
    let is_it = |stride| walk.bridge(stride).is_some_and(|it| std::ptr::eq(it, bridge));
    walk.strides.iter().position(is_it).unwrap_or(0) as Position
}

fn is_straight(walk: &Walk, position: Position) -> bool {
    matches!(walk.stride(position).action, Action::Copy | Action::Region(_))
}

fn has(case: &Case, walk: &Walk, position: Position, side: usize, kind: Kind) -> bool {
    let graph = [case.b0.graph, case.a0.graph][side];
    walk.nodes(case, position, side).any(|id| graph[id].kind == kind)
}

/// Whether an address, other than a far jump's, parts `bridge` from another region in the same straight
/// code. That one may have taken too much or too little, and the search could not try the two as one.
pub fn has_parted_neighbour(case: &Case, walk: &Walk, bridge: &Bridge) -> bool {
    let own = position(walk, bridge);
    let builds = |position| {
        let has = |side, kind| has(case, walk, position, side, kind);
        [B0, A0].into_iter().any(|side| has(side, Kind::Builder) && !has(side, Kind::Jump))
    };
    let is_found = |others: &mut dyn Iterator<Item = Position>| {
        let mut is_parted = builds(own);
        others.take_while(|&it| is_straight(walk, it)).any(|it| {
            is_parted |= builds(it);
            is_parted && walk.bridge(walk.stride(it)).is_some()
        })
    };
    is_found(&mut (0..own).rev()) || is_found(&mut (own + 1..walk.strides.len() as Position))
}

/// Whether an instruction of `bridge` moved further than the search looks.
pub fn has_moved_far(case: &Case, walk: &Walk, bridge: &Bridge) -> bool {
    counterpart(case, walk, bridge).is_some_and(|other| is_cut_off(case, walk, [other, bridge]))
}
