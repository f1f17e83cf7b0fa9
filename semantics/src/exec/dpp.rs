//! DPP, which takes one source from another lane (§7.9).

use super::{Step, Stop};
use crate::domain::{Domain, LANES, Scalar};
use crate::each_lane;
use crate::isa::Dpp;
use crate::word::{Bit, Value, Word};

/// The place in its row of 16 that `place` reads. Past 15 is out of range.
#[inline(always)]
fn row_source<V: Value>(control: u32, place: Word<V>) -> Word<V> {
    let amount = control & 15;
    match control >> 4 {
        0x10 => place + amount,
        0x11 => place - amount,
        0x12 => (place - amount) & 15,
        0x14 => place ^ (15 >> amount),
        0x15 => amount.into(),
        0x16 => place ^ amount,
        _ => (place & 12) | ((Word::from(control) >> ((place & 3) << 1)) & 3),
    }
}

impl<D: Domain> Step<'_, D> {
    /// `vector` as `dpp` moves it. Also settles which lanes write.
    pub(super) fn fetch_through(
        &mut self,
        dpp: Dpp,
        vector: &D::Vector,
    ) -> Result<D::Vector, Stop> {
        let (domain, lane) = (self.domain, self.domain.lane_ids());
        match dpp {
            Dpp::Dpp8 { lanes, fetch_inactive } => {
                let table = Word::from(
                    lanes.iter().rev().fold(0, |table, &lane| table << 4 | u32::from(lane)),
                );
                let sources = each_lane!(domain, |lane| (lane & 24) | ((table >> (lane << 2)) & 7));
                Ok(self.gather(vector, &sources, fetch_inactive, true))
            }
            Dpp::Dpp16 { control: 0x101..0x120, fetch_inactive: true, .. } => {
                Err(Stop::Undefined("a row shift with fi reads outside its row"))
            }
            Dpp::Dpp16 { control, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                let sources = each_lane!(domain, |lane| {
                    let place = row_source(control.into(), lane & 15);
                    place.lt(16).select((lane & 16) | place, LANES as u32)
                });
                let fetched = self.gather(vector, &sources, fetch_inactive, bound_ctrl);
                let enabled =
                    |lane: &u32| (row_mask >> (lane / 16)) & (bank_mask >> (lane / 4 % 4)) & 1 != 0;
                let enabled: u32 = (0..32).filter(enabled).map(|lane| 1 << lane).sum();
                self.written_lanes = Some(self.writing() & enabled);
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
