//! Where a rule's register operands can lie: how they overlap, and in which banks.

use super::value::File;

/// Operands of at most this many dwords are put together in every possible way.
const NARROW: i32 = 4;
/// Where the first operand of each file goes.
const FIRST_REGISTER: i32 = 4;
const BANK: i32 = 256;

/// A register operand, by what matters for placing it.
#[derive(Clone, Copy)]
pub struct Tuple {
    pub file: File,
    pub dwords: i32,
    /// Whether it can lie outside bank 0.
    pub banked: bool,
}

impl Tuple {
    fn alignment(self) -> i32 {
        self.file.alignment(self.dwords as u16).into()
    }
}

/// For each tuple: the first tuple of those that it is tied to by overlaps, and its offset from that one.
pub type Overlap = Vec<(usize, i32)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Banking {
    All(i32),
    /// Each operand in another bank, as far as there are any.
    Staggered,
    /// One tuple is in bank 1, and the others are in bank 0.
    Alone(usize),
    /// So many registers of one tuple lie below v256.
    Crossing(usize, i32),
    /// One tuple ends at v1023.
    Last(usize),
}

/// Each class of a dimension, or also the further members of each class.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    Classes,
    Members,
}

fn disjoint(tuples: &[Tuple]) -> Overlap {
    (0..tuples.len()).map(|index| (index, 0)).collect()
}

/// Where `moved` can start, relative to `fixed`, so that they overlap. For a wide tuple the classes
/// are the least overlap at either end, and the overlaps that line up with a half.
fn offsets(fixed: Tuple, moved: Tuple, grain: Grain) -> Vec<i32> {
    let step = fixed.alignment().min(moved.alignment());
    let all: Vec<_> = (1 - moved.dwords..fixed.dwords)
        .filter(|offset| fixed.file == moved.file && offset % step == 0)
        .collect();
    let half = (fixed.dwords.max(moved.dwords) + 1) / 2;
    let is_class = |offset: &i32| {
        half <= NARROW / 2
            || offset % half == 0
            || [all.first(), all.last()].contains(&Some(offset))
    };
    all.iter().copied().filter(|offset| grain == Grain::Members || is_class(offset)).collect()
}

/// The ways in which `tuples` can overlap; the first is not at all. Narrow tuples get every
/// combination. With a wide one, each two are overlapped, then the first with two others, then all.
pub fn overlaps(tuples: &[Tuple], grain: Grain) -> Vec<Overlap> {
    let tie = |overlap: &Overlap, moved: usize, fixed: usize, offset: i32| {
        let mut tied = overlap.clone();
        tied[moved] = (overlap[fixed].0, overlap[fixed].1 + offset);
        tied
    };
    let combine = tuples.len() <= 5 && tuples.iter().all(|tuple| tuple.dwords <= NARROW);
    let mut all = vec![disjoint(tuples)];
    for moved in 1..tuples.len() {
        for earlier in 0..if combine { all.len() } else { 1 } {
            let overlap = all[earlier].clone();
            for fixed in 0..moved {
                all.extend(
                    offsets(tuples[fixed], tuples[moved], grain)
                        .into_iter()
                        .map(|offset| tie(&overlap, moved, fixed, offset)),
                );
            }
        }
    }
    if !combine && let Some(first) = tuples.first() {
        let others: Vec<_> =
            (1..tuples.len()).filter(|&other| tuples[other].file == first.file).collect();
        let ends = others.iter().flat_map(|&low| {
            others.iter().filter(move |&&high| high != low).map(move |&high| (low, high))
        });
        for (low, high) in ends.filter(|_| grain == Grain::Members) {
            let half = first.dwords / 2 / first.alignment() * first.alignment();
            let below = (half - tuples[low].dwords).max(1 - tuples[low].dwords) / first.alignment()
                * first.alignment();
            all.push(tie(&tie(&disjoint(tuples), low, 0, below), high, 0, half));
        }
        all.push(
            others.iter().fold(disjoint(tuples), |overlap, &other| tie(&overlap, other, 0, 0)),
        );
    }
    let mut seen = rustc_hash::FxHashSet::default();
    all.retain(|overlap| seen.insert(overlap.clone()));
    all
}

/// The ways to spread `tuples` over the banks; the first is all in bank 0.
pub fn bankings(tuples: &[Tuple], grain: Grain) -> Vec<Banking> {
    let banked: Vec<_> = (0..tuples.len()).filter(|&index| tuples[index].banked).collect();
    let wide = || {
        banked.iter().map(|&index| (index, tuples[index].dwords)).filter(|&(_, dwords)| dwords > 2)
    };
    let mut all = vec![Banking::All(0)];
    all.extend([Banking::All(3), Banking::Staggered].into_iter().filter(|_| !banked.is_empty()));
    all.extend(wide().map(|(index, dwords)| Banking::Crossing(index, (dwords / 4 * 2).max(2))));
    if grain == Grain::Members && !banked.is_empty() {
        all.extend([Banking::All(1), Banking::All(2)]);
        all.extend(banked.iter().flat_map(|&index| [Banking::Alone(index), Banking::Last(index)]));
        all.extend(wide().filter(|&(_, dwords)| dwords > 4).flat_map(|(index, dwords)| {
            [2, (dwords - 1) / 2 * 2].map(|below| Banking::Crossing(index, below))
        }));
    }
    all
}

/// The first register of each tuple, if they can all be aligned.
pub fn place(tuples: &[Tuple], overlap: &Overlap, banking: Banking) -> Option<Vec<u16>> {
    let (mut starts, mut free) = (vec![0; tuples.len()], [FIRST_REGISTER; 2]);
    for (number, root) in (0..).zip((0..tuples.len()).filter(|&index| overlap[index].0 == index)) {
        let members = || {
            (0..tuples.len())
                .filter(|&index| overlap[index].0 == root)
                .map(|index| (index, tuples[index], overlap[index].1))
        };
        let aligned = |origin: &i32| {
            members().all(|(_, tuple, offset)| (origin + offset) % tuple.alignment() == 0)
        };
        let lowest = members().map(|member| member.2).min()?;
        let free = &mut free[tuples[root].file as usize];
        let home = (*free - lowest..).take(4).find(aligned)?;
        *free = members().map(|(_, tuple, offset)| home + offset + tuple.dwords + 1).max()?;

        let tied = |index: usize| overlap[index].0 == root;
        let origin = match banking {
            _ if members().any(|member| !member.1.banked) => home,
            Banking::All(bank) => home + BANK * bank,
            Banking::Staggered => home + BANK * ((number + 1) % 4),
            Banking::Alone(index) if tied(index) => home + BANK,
            Banking::Crossing(index, below) if tied(index) => BANK - below - overlap[index].1,
            Banking::Last(index) if tied(index) => {
                4 * BANK - tuples[index].dwords - overlap[index].1
            }
            _ => home,
        };
        for (index, tuple, offset) in members() {
            starts[index] = u16::try_from(origin + offset)
                .ok()
                .filter(|_| origin + offset + tuple.dwords <= 4 * BANK)?;
        }
    }
    Some(starts)
}
