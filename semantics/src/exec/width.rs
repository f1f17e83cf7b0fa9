//! How much a lane moves to or from memory, and where in its registers that lies.

use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::isa::{Placement, Slot, Width};
use crate::word::{Value, Wide};
use crate::world::Transfer;

impl Width {
    /// At most one dword of this.
    pub(super) fn component(self) -> Width {
        Width { bytes: self.bytes.min(4), ..self }
    }

    /// A scalar load aligns each part of its address on its own (§8.1.1).
    pub(super) fn aligned<V: Value>(self, part: Wide<V>) -> Wide<V> {
        Wide { lo: part.lo & !(u32::from(self.component().bytes) - 1), ..part }
    }
}

impl<D: Domain> Step<'_, D> {
    /// Every dword of `transfer`, extended as `width` says.
    pub(super) fn load(&mut self, transfer: &Transfer<D>, width: Width) -> Vec<D::Vector> {
        let dwords = (0..transfer.bytes.div_ceil(4)).map(|index| {
            let dword = self.world.load(transfer, index);
            if width.signed {
                self.extract(&dword, 0, 8 * u32::from(width.bytes), true)
            } else {
                dword
            }
        });
        dwords.collect()
    }

    pub(super) fn write_loaded(&mut self, dwords: &[D::Vector], width: Width) -> Done {
        match (width.placement, dwords) {
            (Placement::Half(offset), [dword]) => self.write_field(offset, 16, dword),
            (Placement::Transposed(bits), _) => {
                let transposed = self.transposed(dwords, bits);
                self.write_tuple(&transposed)
            }
            _ => self.write_tuple(dwords),
        }
    }

    /// The data that a store takes from `slot`.
    pub(super) fn stored(&mut self, slot: Slot, width: Width) -> Result<Vec<D::Vector>, Stop> {
        let dwords = self.tuple(slot)?;
        Ok(match (width.placement, &dwords[..]) {
            (Placement::Half(offset), [dword]) => vec![self.extract(dword, offset, 16, false)],
            _ => dwords,
        })
    }
}
