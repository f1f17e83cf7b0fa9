//! Reading sources and writing destinations, with banks, halves and input modifiers.

use super::immediate::Immediate;
use super::{COMMON_SLOTS, Done, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::each_lane;
use crate::float::{BF16, F16, F32, Format};
use crate::isa::{Operand, Sgpr, Slot, Type, Value, Vgpr};
use crate::model::Fact;
use crate::wave::VGPRS;
use crate::word::{Bit, Wide, Word};
use crate::world::{Condition, Input};

pub(super) const SOURCES: [Slot; 3] = [Slot::Src0, Slot::Src1, Slot::Src2];

/// The low and the high word of each lane.
pub(super) type WideVector<D> = [<D as Domain>::Vector; 2];

const SRC_SHARED_BASE: u8 = 235;
const SRC_SHARED_LIMIT: u8 = 236;

#[inline(always)]
pub(super) fn is_half(ty: Type) -> bool {
    matches!(ty, Type::B16 | Type::I16 | Type::F16 | Type::Bf16)
}

/// The format of the floats in an operand, if they have at most 32 bits.
pub(super) fn float_format(ty: Type) -> Option<Format> {
    match ty {
        Type::F32 | Type::PkF32 => Some(F32),
        Type::F16 | Type::PkF16 => Some(F16),
        Type::Bf16 | Type::PkBf16 => Some(BF16),
        _ => None,
    }
}

impl<D: Domain> Step<'_, D> {
    #[inline(always)]
    pub fn find(&self, slot: Slot) -> Option<Operand> {
        match COMMON_SLOTS.iter().position(|&common| common == slot) {
            Some(index) => self.prepared.operands[index],
            None => self.prepared.instruction.operand(slot),
        }
    }

    #[inline(always)]
    pub fn operand(&self, slot: Slot) -> Result<Operand, Stop> {
        self.find(slot).ok_or(Stop::Unsupported("an operand left out"))
    }

    #[inline(always)]
    pub fn exec(&mut self) -> Scalar<D> {
        self.sgpr(Sgpr::EXEC_LO)
    }

    #[inline(always)]
    pub fn sgpr(&mut self, sgpr: Sgpr) -> Scalar<D> {
        self.wave.sgpr(self.world, sgpr)
    }

    /// The physical register of dword `index` of a VGPR operand.
    #[inline(always)]
    pub fn physical(&self, operand: &Operand, index: u8) -> Result<Vgpr, Stop> {
        let banks = self
            .wave
            .banks()
            .ok_or(Stop::Unsupported("VGPR banks that depend on the entry state"))?;
        let first = operand.vgpr(banks).ok_or(Stop::Unsupported("a scalar in place of a VGPR"))?;
        if usize::from(first.0) + usize::from(operand.dwords) > VGPRS {
            return Err(Stop::Undefined("an operand runs past v1023"));
        }
        Ok(Vgpr(first.0 + u16::from(index)))
    }

    /// Whether `Dst` shares a VGPR with a source. The `accumulator` may be the very same tuple.
    pub fn overlaps_source(&self, accumulator: Option<Slot>) -> Result<bool, Stop> {
        let range = |operand: &Operand| {
            self.physical(operand, 0).map(|first| first.0..first.0 + u16::from(operand.dwords))
        };
        let written = range(&self.operand(Slot::Dst)?)?;
        let operands = self.prepared.instruction.operands();
        Ok(operands.filter(|operand| operand.slot != Slot::Dst).any(|operand| {
            range(&operand).is_ok_and(|read| {
                let accumulates = Some(operand.slot) == accumulator && read == written;
                read.start < written.end && written.start < read.end && !accumulates
            })
        }))
    }

    /// Dword `index` of an operand that is the same in all lanes, without modifiers.
    #[inline]
    pub fn scalar_dword(&mut self, operand: &Operand, index: u8) -> Result<Scalar<D>, Stop> {
        Ok(match operand.value {
            Value::Scalar(Sgpr::NULL) => 0.into(),
            Value::Scalar(first) => self.sgpr(Sgpr(first.0 + index)),
            Value::Scc => {
                if index == 0 {
                    self.wave.scc.word()
                } else {
                    0.into()
                }
            }
            Value::FlatScratchBaseHi if operand.dwords == 1 => {
                match self.reading(Fact::Selector231) {
                    None => self.scratch_base(1),
                    Some(_) => {
                        return Err(Stop::Undefined(
                            "it reads src_flat_scratch_base_hi as 32 bits",
                        ));
                    }
                }
            }
            Value::FlatScratchBaseLo | Value::FlatScratchBaseHi => self.scratch_base(index),
            Value::Aperture(SRC_SHARED_BASE | SRC_SHARED_LIMIT) if index == 1 => {
                self.world.input(Input::SharedBase) & 0xffff_0000
            }
            Value::Aperture(SRC_SHARED_BASE) if operand.dwords == 2 => 0.into(),
            Value::Aperture(SRC_SHARED_LIMIT) if operand.dwords == 2 => u32::MAX.into(),
            Value::Literal(_) | Value::Inline(_) => {
                self.immediate(Immediate::Literal(operand, index))
            }
            _ => return Err(Stop::Unsupported("this kind of source")),
        })
    }

    pub fn scratch_base(&mut self, word: u8) -> Scalar<D> {
        // Bits 57:52 and 1:0 of the base are zero.
        self.world.input(Input::ScratchBase(word)) & [!3, !0x03f0_0000][usize::from(word & 1)]
    }

    pub fn scalar(&mut self, slot: Slot) -> Result<Scalar<D>, Stop> {
        self.scalar_dword(&self.operand(slot)?, 0)
    }

    pub fn scalar_pair(&mut self, slot: Slot) -> Result<Wide<D::Value>, Stop> {
        let operand = self.operand(slot)?;
        let hi = if operand.dwords > 1 { self.scalar_dword(&operand, 1)? } else { 0.into() };
        Ok(Wide { lo: self.scalar_dword(&operand, 0)?, hi })
    }

    /// Dword `index` of any operand in all lanes, without modifiers.
    #[inline(always)]
    pub fn dword(&mut self, operand: &Operand, index: u8) -> Result<D::Vector, Stop> {
        if let Value::Vgpr(_) = operand.value {
            let vgpr = self.physical(operand, index)?;
            return Ok(*self.wave.vgpr(self.world, vgpr));
        }
        Ok(self.domain.splat(self.scalar_dword(operand, index)?))
    }

    /// As [`Step::dword`], but through DPP if that applies, and only the active lanes mean anything.
    pub fn active_dword(&mut self, operand: &Operand, index: u8) -> Result<D::Vector, Stop> {
        let (mut vector, exec) = (self.dword(operand, index)?, self.exec());
        if let Some(dpp) = self.prepared.dpp
            && operand.slot == self.prepared.instruction.dpp_source()
        {
            if !matches!(operand.value, Value::Vgpr(_)) {
                return Err(Stop::Undefined("DPP would move a scalar source"));
            }
            vector = self.fetch_through(dpp, &vector)?;
        }
        Ok(*self.domain.active(&vector, exec))
    }

    /// The lanes that write a result.
    #[inline(always)]
    pub fn writing(&mut self) -> Scalar<D> {
        self.written_lanes.unwrap_or_else(|| self.exec())
    }

    /// Every dword of an operand, in the active lanes.
    pub fn tuple(&mut self, slot: Slot) -> Result<Vec<D::Vector>, Stop> {
        let operand = self.operand(slot)?;
        (0..operand.dwords).map(|index| self.active_dword(&operand, index)).collect()
    }

    /// A source of at most 32 bits, zero-extended, with its half chosen and `abs` and `neg` applied.
    /// A mask gives each lane its own bit.
    pub fn source(&mut self, slot: Slot) -> Result<D::Vector, Stop> {
        let operand = self.operand(slot)?;
        if operand.ty == Type::Mask {
            let (mask, exec) = (self.scalar(slot)?, self.exec());
            return Ok(*self.domain.active(&self.domain.lane_bits(mask), exec));
        }
        let raw = self.active_dword(&operand, 0)?;
        let half = is_half(operand.ty);
        if !(half || operand.abs || operand.neg) {
            return Ok(raw);
        }
        let (offset, width) = if half { (16 * u32::from(operand.high), 16) } else { (0, 32) };
        let sign = |set: bool| u32::from(set) << (width - 1);
        Ok(each_lane!(self.domain, |raw| (raw.field(offset, width) & !sign(operand.abs))
            ^ sign(operand.neg)))
    }

    pub fn sources<const N: usize>(&mut self) -> Result<[D::Vector; N], Stop> {
        let mut sources = [self.source(Slot::Src0)?; N];
        for index in 1..N {
            sources[index] = self.source(SOURCES[index])?;
        }
        Ok(sources)
    }

    /// A source of one or two dwords, zero-extended to two.
    pub fn source_pair(&mut self, slot: Slot) -> Result<[D::Vector; 2], Stop> {
        let operand = self.operand(slot)?;
        if operand.dwords == 1 {
            return Ok([self.source(slot)?, self.domain.splat(0.into())]);
        }
        let (lo, hi) = (self.active_dword(&operand, 0)?, self.active_dword(&operand, 1)?);
        let sign = |set: bool| u32::from(set) << 31;
        Ok([lo, each_lane!(self.domain, |hi| (hi & !sign(operand.abs)) ^ sign(operand.neg))])
    }

    /// Writes dword `index` of `Dst` in the active lanes.
    pub fn write_dword(&mut self, index: u8, new: &D::Vector) -> Done {
        let (vgpr, lanes) = (self.physical(&self.operand(Slot::Dst)?, index)?, self.writing());
        self.domain.write_lanes(self.wave.vgpr(self.world, vgpr), lanes, new);
        Ok(())
    }

    pub fn write_tuple(&mut self, dwords: &[D::Vector]) -> Done {
        (0..).zip(dwords).try_for_each(|(index, dword)| self.write_dword(index, dword))
    }

    /// Writes `width` bits of `Dst` from `offset` up, and keeps the rest.
    pub fn write_field(&mut self, offset: u32, width: u32, new: &D::Vector) -> Done {
        let (old, new) = (self.active_dword(&self.operand(Slot::Dst)?, 0)?, *new);
        self.write_dword(0, &each_lane!(self.domain, |old, new| old.with_field(offset, width, new)))
    }

    /// Writes a result of at most 32 bits to `Dst`, or to the half that it names.
    pub fn write(&mut self, new: &D::Vector) -> Done {
        let operand = self.operand(Slot::Dst)?;
        if is_half(operand.ty) {
            self.write_field(16 * u32::from(operand.high), 16, new)
        } else {
            self.write_dword(0, new)
        }
    }

    pub fn write_scalar(&mut self, slot: Slot, words: &[Scalar<D>]) -> Done {
        let first = match self.operand(slot)?.value {
            Value::Scalar(first) if first == Sgpr::NULL || first.is_ttmp() => return Ok(()),
            Value::Scalar(first) => first,
            _ => return Err(Stop::Unsupported("this destination")),
        };
        (first.0..).zip(words).for_each(|(code, &word)| self.wave.set_sgpr(Sgpr(code), word));
        Ok(())
    }

    /// Writes one bit a lane to `Sdst`; inactive lanes write 0.
    pub fn write_mask(&mut self, bits: &D::Vector) -> Done {
        let mask = self.domain.ballot(bits) & self.writing();
        self.write_scalar(Slot::Sdst, &[mask])
    }

    /// Joins the low halves of two vectors.
    pub fn pack_halves(&self, [low, high]: [D::Vector; 2]) -> D::Vector {
        each_lane!(self.domain, |low, high| low.field(0, 16) | high << 16)
    }

    /// `width` bits of each lane from `offset` up, extended as a signed number or with zeros.
    pub fn extract(&self, vector: &D::Vector, offset: u32, width: u32, signed: bool) -> D::Vector {
        if signed {
            return each_lane!(self.domain, |vector| (vector >> offset).sign_extend(width));
        }
        each_lane!(self.domain, |vector| vector.field(offset, width))
    }

    /// Applies `op` to 64-bit values in each lane.
    #[inline(always)]
    pub fn map_pairs<const M: usize>(
        &self,
        [[a, a_hi], [b, b_hi], [c, c_hi]]: &[WideVector<D>; 3],
        op: impl Fn([Wide<D::Value>; 3]) -> [Scalar<D>; M],
    ) -> [D::Vector; M] {
        self.domain.map(
            [a, a_hi, b, b_hi, c, c_hi],
            #[inline(always)]
            |[a, a_hi, b, b_hi, c, c_hi]| {
                op([Wide { lo: a, hi: a_hi }, Wide { lo: b, hi: b_hi }, Wide { lo: c, hi: c_hi }])
            },
        )
    }

    /// Every source as a pair; one that the instruction lacks is 0.
    pub fn source_pairs(&mut self) -> Result<[WideVector<D>; 3], Stop> {
        let mut pairs = [[self.domain.splat(0.into()); 2]; 3];
        for (pair, slot) in pairs.iter_mut().zip(SOURCES) {
            if self.find(slot).is_some() {
                *pair = self.source_pair(slot)?;
            }
        }
        Ok(pairs)
    }

    pub fn require(&mut self, condition: Condition, holds: Bit<D::Value>) {
        self.world.require(condition, &self.domain.splat(holds.word()));
    }

    /// Requires `holds`, a vector of 0 and 1, in the active lanes.
    pub fn require_of_lanes(&mut self, condition: Condition, holds: D::Vector) {
        let active = self.domain.lane_bits(self.exec());
        let holds = each_lane!(self.domain, |active, holds| (active ^ Word::from(1)) | holds);
        self.world.require(condition, &holds);
    }
}

/// A handler that computes a 64-bit `Dst` from the named sources, lane by lane.
macro_rules! pairwise {
    (|$($source:ident),*| $body:expr) => {
        |step| {
            let sources = step.source_pairs()?;
            let result = step.map_pairs(&sources, #[inline(always)] |[$($source,)* ..]| {
                let result: $crate::word::Wide<_> = $body;
                [result.lo, result.hi]
            });
            step.write_tuple(&result)
        }
    };
}
pub(super) use pairwise;
