//! Sets of lanes, described by the masks that select them.
//!
//! Compilers change EXEC only with bitwise operations, so each lane can be followed alone. A set of
//! lanes is a Boolean function of a lane's bit in EXEC and in each SGPR. The functions are reduced
//! ordered decision diagrams, so equal sets have equal ids.
//!
//! Example: the lanes that are on after `s_or_b32 exec_lo, exec_lo, s4` are the set "EXEC or s4" before
//! it. A VGPR that is read there is live in those lanes, whatever values the two masks have.

use rjcheck_semantics::isa::{AccessKind, Instruction, Register, Sgpr, Slot, Unit};
use rustc_hash::FxHashMap;

use super::convention;
use super::graph::Node;
use super::masks::Transfer;
use super::roles::Role;

/// A set that depends on more masks than this is widened to all lanes.
const MOST_MASKS: u32 = 18;
/// The bits of a lane's own number borrow the codes of trap temporaries, which hold no masks.
const LANE_NUMBER: std::ops::Range<u8> = 108..113;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneSet(u32);

impl LaneSet {
    pub const NONE: LaneSet = LaneSet(0);
    pub const ALL: LaneSet = LaneSet(1);
    pub const ACTIVE: LaneSet = LaneSet(2);
    pub const INACTIVE: LaneSet = LaneSet(3);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    mask: Sgpr,
    clear: LaneSet,
    set: LaneSet,
}

/// A register that an instruction writes, and the lanes in which it may then be set or clear.
#[derive(Clone, Copy)]
pub struct Assignment {
    mask: Sgpr,
    set: LaneSet,
    clear: LaneSet,
}

pub struct Masks {
    /// Each diagram with the registers that it depends on. Higher codes are nearer the root.
    decisions: Vec<(Decision, u128)>,
    ids: FxHashMap<Decision, LaneSet>,
    choices: FxHashMap<[LaneSet; 3], LaneSet>,
    /// Compilers use the same few instructions on masks again and again.
    assigned: FxHashMap<(Instruction, Sgpr), Assignment>,
}

impl Masks {
    pub fn new() -> Masks {
        let leaf = |lanes| (Decision { mask: Sgpr(0), clear: lanes, set: lanes }, 0);
        let decisions = vec![leaf(LaneSet::NONE), leaf(LaneSet::ALL)];
        let (ids, choices, assigned) = Default::default();
        let mut masks = Masks { decisions, ids, choices, assigned };
        masks.decide(Sgpr::EXEC_LO, LaneSet::ALL, LaneSet::NONE);
        masks.decide(Sgpr::EXEC_LO, LaneSet::NONE, LaneSet::ALL);
        masks
    }

    pub fn size(&self) -> usize {
        self.decisions.len() + self.choices.len()
    }

    /// The registers that a set depends on, a bit for each.
    pub fn support(&self, lanes: LaneSet) -> u128 {
        self.decisions[lanes.0 as usize].1
    }

    fn decide(&mut self, mask: Sgpr, set: LaneSet, clear: LaneSet) -> LaneSet {
        if set == clear {
            return set;
        }
        let support = 1 << mask.0 | self.support(set) | self.support(clear);
        *self.ids.entry(Decision { mask, clear, set }).or_insert_with_key(|&decision| {
            self.decisions.push((decision, support));
            LaneSet(self.decisions.len() as u32 - 1)
        })
    }

    /// `yes` within `test`, and `no` outside it.
    fn choose(&mut self, test: LaneSet, yes: LaneSet, no: LaneSet) -> LaneSet {
        match test {
            LaneSet::ALL => return yes,
            LaneSet::NONE => return no,
            _ if yes == no => return yes,
            _ if (yes, no) == (LaneSet::ALL, LaneSet::NONE) => return test,
            _ => {}
        }
        let key = [test, yes, no];
        if let Some(&known) = self.choices.get(&key) {
            return known;
        }
        let top = key.iter().fold(0, |all, &lanes| all | self.support(lanes)).ilog2() as u8;
        let [test, yes, no] = key.map(|lanes| match self.decisions[lanes.0 as usize] {
            (decision, support) if support >> top != 0 => (decision.set, decision.clear),
            _ => (lanes, lanes),
        });
        let (set, clear) = (self.choose(test.0, yes.0, no.0), self.choose(test.1, yes.1, no.1));
        let chosen = self.decide(Sgpr(top), set, clear);
        self.choices.insert(key, chosen);
        chosen
    }

    pub fn and(&mut self, a: LaneSet, b: LaneSet) -> LaneSet {
        match (a, b) {
            (LaneSet::ACTIVE, LaneSet::INACTIVE) | (LaneSet::NONE, _) => LaneSet::NONE,
            _ if a == b => a,
            _ => self.choose(a, b, LaneSet::NONE),
        }
    }

    pub fn or(&mut self, a: LaneSet, b: LaneSet) -> LaneSet {
        if a == b || a == LaneSet::NONE { b } else { self.choose(a, LaneSet::ALL, b) }
    }

    pub fn not(&mut self, lanes: LaneSet) -> LaneSet {
        self.choose(lanes, LaneSet::NONE, LaneSet::ALL)
    }

    /// The one lane that `v_readlane` or `v_writelane` names, if it names it by a constant.
    pub fn named_lane(&mut self, instruction: &Instruction) -> Option<LaneSet> {
        matches!(Role::of(instruction), Role::ReadLane | Role::WriteLane).then_some(())?;
        let lane = instruction.operand(Slot::Src1)?.constant()?;
        Some(self.numbered(1 << (lane % 32), LANE_NUMBER.len()))
    }

    /// The lanes whose bits are set in the low `2^bits` of `mask`.
    fn numbered(&mut self, mask: u32, bits: usize) -> LaneSet {
        let all = u32::MAX >> (32 - (1 << bits));
        match mask & all {
            0 => LaneSet::NONE,
            some if some == all => LaneSet::ALL,
            _ => {
                let [set, clear] =
                    [mask >> (1 << (bits - 1)), mask].map(|half| self.numbered(half, bits - 1));
                self.decide(Sgpr(LANE_NUMBER.start + bits as u8 - 1), set, clear)
            }
        }
    }

    /// `lanes`, or a larger set if it has become too intricate.
    pub fn bounded(&self, lanes: LaneSet) -> LaneSet {
        if self.support(lanes).count_ones() > MOST_MASKS { LaneSet::ALL } else { lanes }
    }

    /// The lanes that may be in `after` once `assignments` are made.
    pub fn before(&mut self, after: LaneSet, assignments: &[Assignment]) -> LaneSet {
        let assigned = assignments.iter().fold(0, |all, write| all | 1 << write.mask.0);
        let before = self.substitute(after, assignments, assigned, &mut FxHashMap::default());
        self.bounded(before)
    }

    fn substitute(
        &mut self,
        lanes: LaneSet,
        assignments: &[Assignment],
        assigned: u128,
        done: &mut FxHashMap<LaneSet, LaneSet>,
    ) -> LaneSet {
        let (Decision { mask, clear, set }, support) = self.decisions[lanes.0 as usize];
        if support & assigned == 0 {
            return lanes;
        }
        // A set with two masks is as quickly done again, and most sets are such.
        let is_kept = support.count_ones() > 2;
        if let Some(&known) = done.get(&lanes) {
            return known;
        }
        let [set, clear] =
            [set, clear].map(|arm| self.substitute(arm, assignments, assigned, done));
        let write = assignments.iter().find(|write| write.mask == mask).copied();
        let result = match write {
            Some(write) => {
                let (set, clear) = (self.and(write.set, set), self.and(write.clear, clear));
                self.or(set, clear)
            }
            None => {
                let is_set = self.decide(mask, LaneSet::ALL, LaneSet::NONE);
                self.choose(is_set, set, clear)
            }
        };
        done.extend(is_kept.then_some((lanes, result)));
        result
    }

    /// What `node` does to the registers in `relevant`.
    pub fn assignments(&mut self, node: &Node, relevant: u128) -> Vec<Assignment> {
        let Some(instruction) = &node.instruction else { return Vec::new() };
        let mut written = 0u128;
        for access in node.accesses().filter(|access| access.kind != AccessKind::Read) {
            if let Register::Sgpr(first) = access.first {
                written |= ((1 << access.count) - 1) << first.0;
            }
        }
        let is_unknown = node.kind.is_open()
            || instruction.indexes_registers() && instruction.unit() == Unit::Salu;
        if is_unknown {
            let kept = if node.kind.is_open() {
                convention::preserved_scalars()
            } else {
                u128::MAX << Sgpr::NULL.0
            };
            written |= !kept;
        }
        written &= relevant & !(31 << LANE_NUMBER.start);
        let mut assignments = Vec::new();
        while written != 0 {
            assignments.push(self.assignment(node, Sgpr(written.trailing_zeros() as u8)));
            written &= written - 1;
        }
        assignments
    }

    fn assignment(&mut self, node: &Node, mask: Sgpr) -> Assignment {
        let unknown = Assignment { mask, set: LaneSet::ALL, clear: LaneSet::ALL };
        let Some(instruction) = node.exact() else { return unknown };
        if instruction.unit() == Unit::Valu && instruction.compare().is_some() {
            return Assignment { set: LaneSet::ACTIVE, ..unknown };
        }
        if let Some(&known) = self.assigned.get(&(*instruction, mask)) {
            return known;
        }
        let Some((sources, transfer)) = Transfer::of(instruction, mask) else { return unknown };
        let (mut set, mut clear) = (LaneSet::NONE, LaneSet::NONE);
        for (row, bits) in transfer.rows.iter().enumerate() {
            let mut inputs = LaneSet::ALL;
            for (position, &source) in sources.iter().enumerate() {
                let is_set = self.decide(source, LaneSet::ALL, LaneSet::NONE);
                let input = if row >> position & 1 == 1 { is_set } else { self.not(is_set) };
                inputs = self.and(inputs, input);
            }
            for (lanes, never) in [(&mut set, bits.zeros), (&mut clear, bits.ones)] {
                let possible = self.numbered(!never, LANE_NUMBER.len());
                let more = self.and(inputs, possible);
                *lanes = self.or(*lanes, more);
            }
        }
        *self.assigned.entry((*instruction, mask)).or_insert(Assignment { mask, set, clear })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeded::config;
    use proptest::prelude::*;
    use proptest::sample::Index;

    const MASKS: [Sgpr; 4] = [Sgpr(0), Sgpr(5), Sgpr::VCC_LO, Sgpr::EXEC_LO];

    /// Bit `row` says whether `lanes` has a lane whose bits in [`MASKS`] are those of `row`.
    fn truth_table(masks: &Masks, lanes: LaneSet) -> u16 {
        let has = |row: usize| {
            let mut at = lanes;
            while masks.support(at) != 0 {
                let Decision { mask, clear, set } = masks.decisions[at.0 as usize].0;
                at = [clear, set][row >> MASKS.iter().position(|&it| it == mask).unwrap() & 1];
            }
            at == LaneSet::ALL
        };
        (0..16).map(|row| u16::from(has(row)) << row).sum()
    }

    proptest! {
        #![proptest_config(config(2000))]

        #[test]
        fn sets_agree_with_truth_tables(steps in prop::collection::vec((0..7usize, any::<[Index; 3]>()), 1..24)) {
            let mut masks = Masks::new();
            let sets = MASKS.map(|mask| masks.decide(mask, LaneSet::ALL, LaneSet::NONE));
            let mut pool: Vec<_> = sets.into_iter().zip([0xaaaa_u16, 0xcccc, 0xf0f0, 0xff00]).collect();
            for (step, picks) in steps {
                let [a, b, c] = picks.map(|pick| *pick.get(&pool));
                let (set, table) = match step {
                    0 => (masks.and(a.0, b.0), a.1 & b.1),
                    1 => (masks.or(a.0, b.0), a.1 | b.1),
                    2 => (masks.not(a.0), !a.1),
                    _ => {
                        let (mask, bit) = (MASKS[step - 3], 1 << (step - 3));
                        // In each lane the new bit may be set, or clear, or either.
                        let unset = masks.not(b.0);
                        let c = (masks.or(c.0, unset), c.1 | !b.1);
                        let after = |row: usize| u16::from(b.1 >> row & a.1 >> (row | bit) & 1 | c.1 >> row & a.1 >> (row & !bit) & 1 != 0);
                        let before = masks.before(a.0, &[Assignment { mask, set: b.0, clear: c.0 }]);
                        (before, (0..16).map(|row| after(row) << row).sum())
                    }
                };
                prop_assert_eq!(truth_table(&masks, set), table);
                prop_assert!(pool.iter().all(|other| (other.0 == set) == (other.1 == table)));
                pool.push((set, table));
            }
        }
    }
}
