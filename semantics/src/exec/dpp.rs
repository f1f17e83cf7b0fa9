//! DPP, which takes one source from another lane (§7.9).

use super::immediate::Immediate;
use super::{Step, Stop};
use crate::domain::{Domain, LANES, Scalar};
use crate::each_lane;
use crate::isa::Dpp;
use crate::word::{Bit, Value, Word};

/// The place in its row of 16 that `place` reads. Past 15 is out of range.
#[inline(always)]
fn row_source<V: Value>(control: Word<V>, place: Word<V>) -> Word<V> {
    let (kind, amount) = (control.field(4, 5), control & 15);
    let row = |number: u32, source, other| kind.eq(number).select(source, other);
    let source = (place & 12) | ((control >> ((place & 3) << 1)) & 3);
    let source = row(0x10, place + amount, source);
    let source = row(0x11, place - amount, source);
    let source = row(0x12, (place - amount) & 15, source);
    let source = row(0x14, place ^ (Word::from(15) >> amount), source);
    let source = row(0x15, amount, source);
    row(0x16, place ^ amount, source)
}

impl<D: Domain> Step<'_, D> {
    /// `vector` as `dpp` moves it. Also settles which lanes write.
    pub(super) fn fetch_through(
        &mut self,
        dpp: Dpp,
        vector: &D::Vector,
    ) -> Result<D::Vector, Stop> {
        let (domain, lane) = (self.domain, self.domain.lane_ids());
        let word = self.immediate(Immediate::Dpp);
        match dpp {
            Dpp::Dpp8 { fetch_inactive, .. } => {
                let sources =
                    each_lane!(domain, |lane| (lane & 24) | ((word >> ((lane & 7) * 3)) & 7));
                Ok(self.gather(vector, &sources, fetch_inactive, true))
            }
            Dpp::Dpp16 { control: 0x101..0x120, fetch_inactive: true, .. } => {
                Err(Stop::Undefined("a row shift with fi reads outside its row"))
            }
            Dpp::Dpp16 { bound_ctrl, fetch_inactive, .. } => {
                let control = word & 0x1ff;
                let sources = each_lane!(domain, |lane| {
                    let place = row_source(control, lane & 15);
                    place.lt(16).select((lane & 16) | place, LANES as u32)
                });
                let fetched = self.gather(vector, &sources, fetch_inactive, bound_ctrl);
                let banks = (0..4).fold(Word::from(0), |banks, bank: u32| {
                    banks | word.bit(16 + bank).select(0xf_000f << (4 * bank), 0)
                });
                let rows = word.bit(20).select(0xffff, 0) | word.bit(21).select(0xffff_0000, 0);
                self.written_lanes = Some(self.writing() & (banks & rows));
                Ok(fetched)
            }
        }
    }

    /// Each lane takes the word of the lane that `sources` names. One that names lane 32, or an
    /// inactive lane that it may not fetch, gets 0 or else does not write.
    pub(super) fn gather(
        &mut self,
        vector: &D::Vector,
        sources: &D::Vector,
        fetch_inactive: bool,
        zero: bool,
    ) -> D::Vector {
        let (domain, exec) = (self.domain, self.exec());
        let readable: Scalar<D> = if fetch_inactive { u32::MAX.into() } else { exec };
        let valid = each_lane!(domain, |sources| (sources.lt(32) & readable.bit(sources)).word());
        let fetched = domain.permute(vector, &each_lane!(domain, |sources| sources & 31));
        self.written_lanes = Some(if zero { exec } else { exec & domain.ballot(&valid) });
        each_lane!(domain, |valid, fetched| Bit(valid.0).select(fetched, 0))
    }
}
