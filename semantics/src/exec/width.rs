//! How much a lane moves to or from memory, and where in its registers that lies.

use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::F16;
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
            (Placement::Half(offset), [dword]) => self.write_half(offset, dword),
            (Placement::Transposed(bits), _) => {
                let transposed = self.transposed(dwords, bits);
                self.write_tuple(&transposed)
            }
            _ => self.write_tuple(dwords),
        }
    }

    /// The pseudo-code of a D16 load keeps the other half. Chapter 13 has it zeroed on a chip with
    /// ECC, which CDNA5 has, and LLVM relies on neither. So to a proof that half is open unless it is 0.
    fn write_half(&mut self, offset: u32, loaded: &D::Vector) -> Done {
        if self.world.is_device() {
            return self.write_field(offset, 16, loaded);
        }
        let old = self.active_dword(&self.operand(Slot::Dst)?, 0)?;
        let kept = self.extract(&old, 16 - offset, 16, false);
        let open = each_lane!(self.domain, |kept| kept.ne(0).word());
        let other = self.unless_open(F16, &kept, &open, &[])?;
        let halves = if offset == 0 { [*loaded, other] } else { [other, *loaded] };
        self.write_dword(0, &self.pack_halves(halves))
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
