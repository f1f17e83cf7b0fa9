//! The registers that are live at one point, each VGPR with its lanes.

use rjcheck_semantics::isa::{Register, Sgpr, Vgpr};

use super::footprint::{Footprint, Part, Vgprs, scalar_bits};
use super::lane_set::{LaneSet, Masks};

/// What is live at one point.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Live {
    /// A bit for each operand code. SCC takes that of NULL.
    pub(super) scalars: u128,
    /// Those of them whose bits 15:0 are live too.
    pub(super) low_halves: u128,
    /// Disjoint groups of VGPRs, each with the lanes in which it is live.
    pub(super) groups: Vec<(LaneSet, Vgprs)>,
}

impl Live {
    pub(super) fn lanes(&self, vgpr: Vgpr) -> LaneSet {
        self.groups
            .iter()
            .find(|group| group.1.contains(vgpr))
            .map_or(LaneSet::NONE, |group| group.0)
    }

    /// Whether writing `register`, in `lanes` if it is a VGPR, can change what the program does.
    pub fn observes(&self, register: Register, lanes: LaneSet, masks: &mut Masks) -> bool {
        match register {
            Register::Mode | Register::Sgpr(Sgpr::EXEC_LO) => true,
            Register::Vgpr(vgpr) => masks.and(self.lanes(vgpr), lanes) != LaneSet::NONE,
            _ => self.scalars & scalar_bits(register, 1) != 0,
        }
    }

    /// Whether `register` is live only above the multicast mask of a tensor descriptor.
    pub fn ignores_low_half(&self, register: Register) -> bool {
        matches!(register, Register::Sgpr(sgpr) if sgpr < Sgpr::VCC_LO)
            && self.scalars & !self.low_halves & scalar_bits(register, 1) != 0
    }

    /// Whether any of `vgprs` is live in any of `lanes`.
    pub(super) fn meets(
        &self,
        mut vgprs: impl Iterator<Item = Part>,
        lanes: LaneSet,
        masks: &mut Masks,
    ) -> bool {
        vgprs.any(|part| {
            let mut groups = self.groups.iter().filter(|group| group.1.among(part).is_some());
            groups.any(|group| masks.and(group.0, lanes) != LaneSet::NONE)
        })
    }

    /// The VGPRs that are live in `lanes`. The caller adds some if the group is new.
    fn group(&mut self, lanes: LaneSet) -> &mut Vgprs {
        let index = self.groups.partition_point(|group| group.0 < lanes);
        if self.groups.get(index).is_none_or(|group| group.0 != lanes) {
            self.groups.insert(index, (lanes, Vgprs::default()));
        }
        &mut self.groups[index].1
    }

    /// Replaces the live lanes of each of `vgprs` by what `change` makes of them.
    pub(super) fn update(
        &mut self,
        vgprs: impl Iterator<Item = Part>,
        mut change: impl FnMut(LaneSet) -> LaneSet,
    ) {
        vgprs.map(Some).for_each(|mut left| {
            while let Some(all) = left {
                let mut groups = self.groups.iter().enumerate();
                let found = groups.find_map(|(index, it)| Some((index, it.0, it.1.among(all)?)));
                let (old, part) = found.map_or((LaneSet::NONE, all), |it| (it.1, it.2));
                left = all.without(part);
                let new = change(old);
                if new == old {
                    continue;
                }
                if let Some((index, ..)) = found {
                    self.groups[index].1.remove(part);
                    if self.groups[index].1.is_empty() {
                        self.groups.remove(index);
                    }
                }
                if new != LaneSet::NONE {
                    self.group(new).insert(part);
                }
            }
        });
    }

    pub(super) fn update_all(&mut self, mut change: impl FnMut(LaneSet) -> LaneSet) {
        for (lanes, vgprs) in std::mem::take(&mut self.groups) {
            let lanes = change(lanes);
            if lanes != LaneSet::NONE {
                let group = self.group(lanes);
                *group = *group | vgprs;
            }
        }
    }

    pub(super) fn read(
        &mut self,
        vgprs: impl Iterator<Item = Part>,
        lanes: LaneSet,
        masks: &mut Masks,
    ) {
        self.update(vgprs, |live| {
            let either = masks.or(live, lanes);
            masks.bounded(either)
        });
    }

    pub(super) fn join(&mut self, other: &Live, masks: &mut Masks) {
        self.scalars |= other.scalars;
        self.low_halves |= other.low_halves;
        other.groups.iter().for_each(|(lanes, vgprs)| self.read(vgprs.parts(), *lanes, masks));
    }

    pub(super) fn add(&mut self, footprint: &Footprint, masks: &mut Masks) {
        self.scalars |= footprint.scalars;
        self.low_halves |= footprint.scalars;
        self.read(footprint.active.parts(), LaneSet::ACTIVE, masks);
        self.read(footprint.inactive.parts(), LaneSet::INACTIVE, masks);
    }

    pub fn footprint(&self, masks: &mut Masks) -> Footprint {
        let [active, inactive] = [LaneSet::ACTIVE, LaneSet::INACTIVE].map(|lanes| {
            let groups =
                self.groups.iter().filter(|group| masks.and(group.0, lanes) != LaneSet::NONE);
            groups.fold(Vgprs::default(), |all, group| all | group.1)
        });
        Footprint { scalars: self.scalars, active, inactive }
    }

    pub(super) fn keep_only(&mut self, kept: &Footprint, masks: &mut Masks) {
        self.scalars &= kept.scalars;
        self.low_halves &= kept.scalars;
        for (vgprs, rest) in [(kept.active, LaneSet::INACTIVE), (kept.inactive, LaneSet::ACTIVE)] {
            self.update((Vgprs::ALL - vgprs).parts(), |lanes| masks.and(lanes, rest));
        }
    }
}
