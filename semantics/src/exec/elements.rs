//! Tuples of VGPRs as strings of narrow elements, the lowest first, and the instructions that
//! only rearrange those.

use super::{Done, Handler, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::isa::{Op, Slot};
use crate::word::{Wide, Word};
use crate::world::Condition;

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        V_PERM_PK16_B4_U4 => |step| step.look_up(4),
        V_PERM_PK16_B6_U4 => |step| step.look_up(6),
        V_PERM_PK16_B8_U4 => |step| step.look_up(8),
        _ => return None,
    })
}

impl<D: Domain> Step<'_, D> {
    pub(super) fn elements_of(&self, dwords: &[D::Vector], width: u32) -> Vec<D::Vector> {
        let element = |index: u32| {
            let (first, offset) = ((index * width / 32) as usize, index * width % 32);
            if offset + width <= 32 {
                return self.extract(&dwords[first], offset, width, false);
            }
            let (lo, hi) = (dwords[first], dwords[first + 1]);
            each_lane!(self.domain, |lo, hi| (lo >> offset | hi << (32 - offset)).field(0, width))
        };
        (0..32 * dwords.len() as u32 / width).map(element).collect()
    }

    /// No element has a bit set above `width`.
    pub(super) fn dwords_of(&self, elements: &[D::Vector], width: u32) -> Vec<D::Vector> {
        let mut dwords = vec![self.domain.splat(0.into()); elements.len() * width as usize / 32];
        for (element, index) in elements.iter().zip(0u32..) {
            let (first, offset) = ((index * width / 32) as usize, index * width % 32);
            let dword = dwords[first];
            dwords[first] = each_lane!(self.domain, |dword, element| dword | element << offset);
            if offset + width > 32 {
                dwords[first + 1] = self.extract(element, 32 - offset, width, false);
            }
        }
        dwords
    }

    /// In each lane, the element that `index` names among at most four dwords.
    fn element_at(&self, dwords: &[D::Vector], index: &D::Vector, width: u32) -> D::Vector {
        let [a, b, c, d] = [0, 1, 2, 3].map(|dword: usize| &dwords[dword.min(dwords.len() - 1)]);
        each_lane!(self.domain, |a, b, c, d, index| {
            let offset = index * width;
            let (odd, upper) = (offset.bit(5), offset.bit(6));
            let lo = upper.select(odd.select(d, c), odd.select(b, a));
            let hi = upper.select(d, odd.select(c, b));
            let straddles = !width.is_power_of_two();
            if straddles { (Wide { lo, hi } >> (offset & 31)).lo } else { lo >> offset }
                .field(0, width)
        })
    }

    /// Sixteen lookups in a table whose high bits are source 0.
    fn look_up(&mut self, width: u32) -> Done {
        if self.operand(Slot::Src2)?.constant().is_some() {
            return Err(Stop::Undefined(
                "LLVM and the guide widen a constant index list differently",
            ));
        }
        let table = [self.tuple(Slot::Src1)?, self.tuple(Slot::Src0)?].concat();
        let list = self.tuple(Slot::Src2)?;
        let indices = self.elements_of(&list, 4).into_iter();
        let found: Vec<_> = indices.map(|index| self.element_at(&table, &index, width)).collect();
        self.write_tuple(&self.dwords_of(&found, width))
    }

    /// What the lanes loaded, dealt out as the figure of §10.9.2 draws it.
    pub(super) fn transposed(&mut self, dwords: &[D::Vector], width: u32) -> Vec<D::Vector> {
        let (domain, lane, full) = (self.domain, self.domain.lane_ids(), self.exec().eq(u32::MAX));
        self.require(Condition::Defined("a transposing load needs a full EXEC"), full);
        let count = 32 * dwords.len() as u32 / width;
        let row = each_lane!(domain, |lane| lane & (count - 1));
        let element = |k: u32| {
            let loader = each_lane!(domain, |lane| match width {
                16 => (lane & 24) | k,
                8 => (lane & 16) | (lane & 8) >> 1 | Word::from((k & 3) | (k & 4) << 1),
                _ => (lane & 16) >> 1 | Word::from((k & 7) | (k & 8) << 1),
            });
            let loaded: Vec<_> =
                dwords.iter().map(|dword| domain.permute(dword, &loader)).collect();
            self.element_at(&loaded, &row, width)
        };
        self.dwords_of(&(0..count).map(element).collect::<Vec<_>>(), width)
    }
}
