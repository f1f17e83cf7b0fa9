//! `v_cvt_scale_pk*` and `v_cvt_scalef32_*`, which convert 8 or 16 values under one scale (§7.6.3).

use super::integer::next_random;
use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::{Format, scaled};
use crate::forms::has_uneven_inline_scale;
use crate::hwreg::FP16_OVFL;
use crate::isa::{Conversion, Modifier, Op, Slot, Value};
use crate::model::Fact;

#[derive(Clone, Copy)]
pub(super) struct Form {
    from: Format,
    to: Format,
    stochastic: bool,
}

impl Form {
    pub fn of(op: Op) -> Option<Form> {
        let Conversion { from, to, scaled } = op.row().attributes.conversion?;
        // The seed comes between the values and the scale.
        scaled.then_some(Form { from, to, stochastic: op.row().declares(Slot::Src2) })
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        if step.overlaps_source(None)? {
            return Err(Stop::Undefined("its destination overlaps a source"));
        }
        step.rely_on(Fact::CvtScale);
        let dwords = step.tuple(Slot::Src0)?;
        let codes = step.elements_of(&dwords, self.from.bits());
        let results = match self.from.bits() < self.to.bits() {
            true => self.widen(step, &codes)?,
            false => self.narrow(step, &codes)?,
        };
        step.write_tuple(&step.dwords_of(&results, self.to.bits()))
    }

    /// By tables 36 and 37: the half of the lanes that holds the scales, and the byte that each half
    /// of the lanes takes from it.
    fn selection(self, scale_sel: u32) -> Result<(u32, [u32; 2]), Stop> {
        let [low, middle, top] = [0, 1, 2].map(|bit| scale_sel >> bit & 1);
        Ok(match (self.from.bits(), scale_sel) {
            (8, 0..8) => (low, [2 * middle + top; 2]),
            // The table gives the halves, and MLIR's `scaled_ext_packed_matrix` the bytes of each.
            (8, 8..12) => (middle, [2 * middle, 2 * middle + 1]),
            (8, _) => return Err(Stop::Undefined("the guide reserves its scale_sel")),
            _ if top == 0 => (low, [2 * middle, 2 * middle + 1]),
            _ => (low, [middle, middle + 2]),
        })
    }

    fn widen<D: Domain>(
        self,
        step: &mut Step<'_, D>,
        codes: &[D::Vector],
    ) -> Result<Vec<D::Vector>, Stop> {
        let (half, [low, high]) = self.selection(step.modifier(Modifier::ScaleSel))?;
        let (domain, exec, operand) = (step.domain, step.exec(), step.operand(Slot::Src1)?);
        let (lane, saturate) = (domain.lane_ids(), step.wave.mode().bit(FP16_OVFL.offset));
        let holder = each_lane!(domain, |lane| (lane & 15) | (half << 4));
        let scales = domain.permute(&step.dword(&operand, 0)?, &holder);
        let scale = each_lane!(domain, |lane, scales| (scales
            >> lane.bit(4).select(8 * high, 8 * low))
            & 0xff);
        // Nothing says what an inactive lane of a VGPR supplies, or how an inline constant is widened.
        // A scalar belongs to no lane.
        let is_in_lanes = matches!(operand.value, Value::Vgpr(_));
        let is_unclear = has_uneven_inline_scale(&step.prepared.instruction);
        let unsure =
            each_lane!(domain, |holder| ((!exec.bit(holder) & is_in_lanes) | is_unclear).word());
        let element = |(code, index): (&D::Vector, u32)| {
            let [result, open] = domain.map(
                [code, &scale, &unsure],
                #[inline(always)]
                |[code, scale, unsure]| {
                    let (result, open) = scaled::widen([self.from, self.to], code, scale, saturate);
                    [result, unsure | open]
                },
            );
            let inputs = [*code, scale, unsure, lane, domain.splat(index.into())];
            step.unless_open(self.to, &result, &open, &inputs)
        };
        codes.iter().zip(0..).map(element).collect()
    }

    fn narrow<D: Domain>(
        self,
        step: &mut Step<'_, D>,
        codes: &[D::Vector],
    ) -> Result<Vec<D::Vector>, Stop> {
        let (domain, saturate) = (step.domain, step.wave.mode().bit(FP16_OVFL.offset));
        let (mut seed, factor) = match self.stochastic {
            true => (step.source(Slot::Src1)?, step.source(Slot::Src2)?),
            false => (domain.splat(0.into()), step.source(Slot::Src1)?),
        };
        let element = |(code, index): (&D::Vector, u32)| {
            let [result, open] = domain.map(
                [code, &factor, &seed],
                #[inline(always)]
                |[code, factor, seed]| {
                    let noise = self.stochastic.then_some(seed.field(16 * (index % 2), 16) << 16);
                    let (formats, scale) = ([self.from, self.to], factor.field(23, 8));
                    let (result, open) = scaled::narrow(formats, code, scale, noise, saturate);
                    [result, open.word()]
                },
            );
            let inputs = [*code, factor, seed, domain.splat(index.into())];
            if index % 2 == 1 {
                seed = each_lane!(domain, |seed| next_random(seed));
            }
            step.unless_open(self.to, &result, &open, &inputs)
        };
        codes.iter().zip(0..).map(element).collect()
    }
}
