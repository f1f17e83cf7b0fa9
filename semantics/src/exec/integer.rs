//! Integer and bitwise operations on 32 bits or fewer.

use super::Step;
use super::direct::{self, in_place};
use crate::domain::Domain;
use crate::each_lane;
use crate::isa::{Modifier, Op, Slot};
use crate::word::{Bit, Value, Wide, Word};

const I16: [i32; 2] = [i16::MIN as i32, i16::MAX as i32];
const U16: [i32; 2] = [0, u16::MAX as i32];
const I8: [i32; 2] = [i8::MIN as i32, i8::MAX as i32];
const U8: [i32; 2] = [0, u8::MAX as i32];

/// A 16-bit source is extended to 32 bits, and only the low half of a 16-bit result counts.
#[derive(Clone, Copy)]
pub(super) struct Kernel<D: Domain> {
    /// It never declines.
    pub run: direct::Kernel<D>,
    /// What `clamp` makes of it, if it has that.
    pub clamped: Option<direct::Kernel<D>>,
}

/// A kernel that computes its result from the named sources, lane by lane. The longer forms also
/// name the lane's number, and the [`direct::Operands`].
macro_rules! lanewise {
    (|$($source:ident),*| $body:expr) => {
        lanewise!(with [_] |$($source),*| [] $body)
    };
    (in $lane:ident |$($source:ident),*| $body:expr) => {
        lanewise!(with [_] |$($source),*| [$lane] $body)
    };
    (with [$operands:pat_param] |$($source:ident),*| [$($lane:ident)?] $body:expr) => {
        Kernel::<D> {
            run: in_place!(|domain, $operands, $($source),*| {
                $(let $lane = domain.lane_ids();)?
                Some(each_lane!(domain, |$($source),* $(, $lane)?| $body))
            }),
            clamped: None,
        }
    };
}

/// A kernel whose result `clamp` replaces.
macro_rules! clamping {
    (|$($source:ident),*| $plain:expr, $clamped:expr) => {
        Kernel {
            clamped: Some(lanewise!(|$($source),*| $clamped).run),
            ..lanewise!(|$($source),*| $plain)
        }
    };
}

pub(super) fn kernel<D: Domain>(op: Op) -> Option<Kernel<D>> {
    use Op::*;
    Some(match op {
        V_MOV_B32 | V_MOV_B16 | V_CVT_U32_U16 | V_CVT_I32_I16 => lanewise!(|a| a),
        V_CNDMASK_B32 | V_CNDMASK_B16 => lanewise!(|no, yes, chosen| Bit(chosen.0).select(yes, no)),
        V_NOT_B32 | V_NOT_B16 => lanewise!(|a| !a),
        V_AND_B32 | V_AND_B16 => lanewise!(|a, b| a & b),
        V_OR_B32 | V_OR_B16 => lanewise!(|a, b| a | b),
        V_XOR_B32 | V_XOR_B16 => lanewise!(|a, b| a ^ b),
        V_XNOR_B32 => lanewise!(|a, b| !(a ^ b)),
        V_OR3_B32 => lanewise!(|a, b, c| a | b | c),
        V_XOR3_B32 => lanewise!(|a, b, c| a ^ b ^ c),
        V_AND_OR_B32 => lanewise!(|a, b, c| (a & b) | c),
        V_BITOP3_B32 | V_BITOP3_B16 => lanewise!(with [operands] |a, b, c| [] {
            let entry = |index: u32| Word::from((operands.fixed.table >> index & 1).wrapping_neg());
            let by_c = |index| merge(c, entry(index + 1), entry(index));
            merge(a, merge(b, by_c(6), by_c(4)), merge(b, by_c(2), by_c(0)))
        }),

        V_LSHLREV_B32 => lanewise!(|amount, a| a << amount),
        V_LSHRREV_B32 => lanewise!(|amount, a| a >> amount),
        V_ASHRREV_I32 => lanewise!(|amount, a| a.sar(amount)),
        V_LSHLREV_B16 | V_PK_LSHLREV_B16 => lanewise!(|amount, a| a << (amount & 15)),
        V_LSHRREV_B16 | V_PK_LSHRREV_B16 | V_ASHRREV_I16 | V_PK_ASHRREV_I16 => {
            lanewise!(|amount, a| a.sar(amount & 15))
        }
        V_LSHL_OR_B32 => lanewise!(|a, amount, c| (a << amount) | c),
        V_ALIGNBIT_B32 => lanewise!(|hi, lo, amount| (Wide { lo, hi } >> (amount & 31)).lo),
        V_ALIGNBYTE_B32 => lanewise!(|hi, lo, bytes| (Wide { lo, hi } >> ((bytes & 3) << 3)).lo),
        V_BFE_U32 => lanewise!(|a, offset, width| (a >> offset) & width.ones()),
        V_BFE_I32 => lanewise!(|a, offset, width| sign_extend(a.sar(offset), width)),
        V_BFI_B32 => lanewise!(|mask, a, b| merge(mask, a, b)),
        V_BFM_B32 => lanewise!(|width, offset| width.ones() << offset),
        V_BFREV_B32 => lanewise!(|a| reverse_bits(a)),
        V_PERM_B32 => lanewise!(|hi, lo, selectors| permute_bytes(hi, lo, selectors)),
        V_PRNG_B32 => lanewise!(|a| next_random(a)),

        V_BCNT_U32_B32 => lanewise!(|a, b| a.count_ones() + b),
        V_CLZ_I32_U32 => lanewise!(|a| first_one(a)),
        V_CLS_I32 => lanewise!(|a| first_one(a ^ a.sar(31))),
        V_CTZ_I32_B32 => lanewise!(|a| a.eq(0).select(u32::MAX, a.trailing_zeros())),
        V_MBCNT_HI_U32_B32 => lanewise!(|_mask, b| b),
        V_MBCNT_LO_U32_B32 => lanewise!(in lane | mask, b | (mask & lane.ones()).count_ones() + b),
        V_PERMLANE_IDX_GEN_B32 => {
            lanewise!(in lane | chosen, width | merge(width - 1, chosen & 63, lane) << 2)
        }

        V_ADD_NC_U32 => clamping!(|a, b| a + b, saturating_add(a, b)),
        V_SUB_NC_U32 => clamping!(|a, b| a - b, a.max(b) - b),
        V_SUBREV_NC_U32 => clamping!(|b, a| a - b, a.max(b) - b),
        V_ADD_NC_I32 => clamping!(|a, b| a + b, a.saturating_add_signed(b)),
        V_SUB_NC_I32 => clamping!(|a, b| a - b, !(!a).saturating_add_signed(b)),
        V_ADD_NC_U16 | V_PK_ADD_U16 => clamping!(|a, b| a + b, limit(a + b, U16)),
        V_SUB_NC_U16 | V_PK_SUB_U16 => clamping!(|a, b| a - b, limit(a - b, U16)),
        V_ADD_NC_I16 | V_PK_ADD_I16 => clamping!(|a, b| a + b, limit(a + b, I16)),
        V_SUB_NC_I16 | V_PK_SUB_I16 => clamping!(|a, b| a - b, limit(a - b, I16)),
        V_ADD3_U32 => lanewise!(|a, b, c| a + b + c),
        V_XAD_U32 => lanewise!(|a, b, c| (a ^ b) + c),
        V_LSHL_ADD_U32 => lanewise!(|a, amount, c| (a << amount) + c),
        V_ADD_LSHL_U32 => lanewise!(|a, b, amount| (a + b) << amount),

        V_MUL_LO_U32 | V_MUL_LO_U16 | V_PK_MUL_LO_U16 => lanewise!(|a, b| a * b),
        V_MUL_HI_U32 => lanewise!(|a, b| a.mul_hi(b)),
        V_MUL_HI_I32 => lanewise!(|a, b| a.mul_hi_signed(b)),
        V_MUL_HI_U32_U24 => lanewise!(|a, b| a.field(0, 24).mul_hi(b.field(0, 24))),
        V_MUL_HI_I32_I24 => lanewise!(|a, b| a.sign_extend(24).mul_hi_signed(b.sign_extend(24))),
        V_MUL_U32_U24 | V_MAD_U32_U24 => lanewise!(|a, b, c| a.field(0, 24) * b.field(0, 24) + c),
        V_MUL_I32_I24 | V_MAD_I32_I24 => {
            lanewise!(|a, b, c| a.sign_extend(24) * b.sign_extend(24) + c)
        }
        V_MAD_U32 | V_MAD_U16 | V_PK_MAD_U16 | V_MAD_I16 | V_PK_MAD_I16 | V_MAD_U32_U16
        | V_MAD_I32_I16 => {
            lanewise!(|a, b, c| a * b + c)
        }

        V_MIN_U32 | V_MIN_U16 | V_PK_MIN_U16 => lanewise!(|a, b| a.min(b)),
        V_MAX_U32 | V_MAX_U16 | V_PK_MAX_U16 => lanewise!(|a, b| a.max(b)),
        V_MIN_I32 | V_MIN_I16 | V_PK_MIN_I16 => lanewise!(|a, b| a.min_signed(b)),
        V_MAX_I32 | V_MAX_I16 | V_PK_MAX_I16 => lanewise!(|a, b| a.max_signed(b)),
        V_MIN3_U32 | V_MIN3_U16 | V_PK_MIN3_U16 => lanewise!(|a, b, c| a.min(b).min(c)),
        V_MAX3_U32 | V_MAX3_U16 | V_PK_MAX3_U16 => lanewise!(|a, b, c| a.max(b).max(c)),
        V_MIN3_I32 | V_MIN3_I16 | V_PK_MIN3_I16 => {
            lanewise!(|a, b, c| a.min_signed(b).min_signed(c))
        }
        V_MAX3_I32 | V_MAX3_I16 | V_PK_MAX3_I16 => {
            lanewise!(|a, b, c| a.max_signed(b).max_signed(c))
        }
        V_MED3_U32 | V_MED3_U16 => lanewise!(|a, b, c| a.max(b).min(c).max(a.min(b))),
        V_MED3_I32 | V_MED3_I16 => {
            lanewise!(|a, b, c| a.max_signed(b).min_signed(c).max_signed(a.min_signed(b)))
        }
        V_MINMAX_U32 => lanewise!(|a, b, c| a.min(b).max(c)),
        V_MAXMIN_U32 => lanewise!(|a, b, c| a.max(b).min(c)),
        V_MINMAX_I32 => lanewise!(|a, b, c| a.min_signed(b).max_signed(c)),
        V_MAXMIN_I32 => lanewise!(|a, b, c| a.max_signed(b).min_signed(c)),
        // These always saturate the sum.
        V_ADD_MIN_U32 => lanewise!(|a, b, c| saturating_add(a, b).min(c)),
        V_ADD_MAX_U32 => lanewise!(|a, b, c| saturating_add(a, b).max(c)),
        V_ADD_MIN_I32 => lanewise!(|a, b, c| a.saturating_add_signed(b).min_signed(c)),
        V_ADD_MAX_I32 => lanewise!(|a, b, c| a.saturating_add_signed(b).max_signed(c)),
        V_PK_ADD_MIN_U16 => lanewise!(|a, b, c| (a + b).min(c)),
        V_PK_ADD_MAX_U16 => lanewise!(|a, b, c| limit(a + b, U16).max(c)),
        V_PK_ADD_MIN_I16 => lanewise!(|a, b, c| limit(a + b, I16).min_signed(c)),
        V_PK_ADD_MAX_I16 => lanewise!(|a, b, c| limit(a + b, I16).max_signed(c)),

        V_CVT_PK_U16_U32 => lanewise!(|a, b| a.min(0xffff) | b.min(0xffff) << 16),
        V_CVT_PK_I16_I32 => lanewise!(|a, b| limit(a, I16).with_field(16, 16, limit(b, I16))),
        V_SAT_PK_U8_I16 => lanewise!(|a| bytes(a.sign_extend(16), a.sar(16), U8)),
        V_ASHR_PK_U8_I32 => lanewise!(|a, b, amount| bytes(a.sar(amount), b.sar(amount), U8)),
        V_ASHR_PK_I8_I32 => lanewise!(|a, b, amount| bytes(a.sar(amount), b.sar(amount), I8)),
        V_SAT_PK4_U4_U8 => lanewise!(|a| sum(8, |at| a.field(at, 8).min(15) << (at / 2))),
        V_SAT_PK4_I4_I8 => {
            lanewise!(|a| sum(8, |at| (limit((a >> at).sign_extend(8), [-8, 7]) & 15) << (at / 2)))
        }

        V_LERP_U8 => {
            lanewise!(
                |a, b, c| sum(8, |at| (a.field(at, 8) + b.field(at, 8) + c.bit(at)) >> 1 << at)
            )
        }
        V_SAD_U8 => lanewise!(|a, b, c| differences(a, b, 8) + c),
        V_SAD_HI_U8 => lanewise!(|a, b, c| (differences(a, b, 8) << 16) + c),
        V_SAD_U16 => lanewise!(|a, b, c| differences(a, b, 16) + c),
        V_SAD_U32 => lanewise!(|a, b, c| differences(a, b, 32) + c),
        V_MSAD_U8 => lanewise!(|a, b, c| masked_differences(a, b) + c),
        _ => return None,
    })
}

impl<D: Domain> Step<'_, D> {
    /// The dot product of the `width`-bit fields of the first two sources, plus the third.
    /// `neg_lo` marks the signed sources, if they may be.
    pub(super) fn dot(&mut self, width: u32, may_be_signed: bool) -> super::Done {
        let signs = self.modifier(Modifier::NegLo);
        if signs >> (2 * u32::from(may_be_signed)) != 0 || self.modifier(Modifier::NegHi) != 0 {
            return Err(super::Stop::Undefined("an integer has no neg"));
        }
        let [a, b, mut total] = self.sources()?;
        for at in (0..32).step_by(width as usize) {
            let (a, b) = (
                self.extract(&a, at, width, signs & 1 != 0),
                self.extract(&b, at, width, signs & 2 != 0),
            );
            total = each_lane!(self.domain, |a, b, total| total + a * b);
        }
        self.write(&total)
    }

    /// Four sums of differences, over windows of source 0 that are a byte apart, each added to an
    /// element of `width` bits.
    pub(super) fn quad_sad(&mut self, masked: bool, width: u32) -> super::Done {
        // LLVM keeps them apart, which the guide does not ask for.
        if self.overlaps_source(None)? {
            return Err(super::Stop::Undefined("its destination overlaps a source"));
        }
        let ([lo, hi], reference) = (self.source_pair(Slot::Src0)?, self.source(Slot::Src1)?);
        let totals = self.tuple(Slot::Src2)?;
        let sum = |(total, byte): (D::Vector, u32)| {
            each_lane!(self.domain, |lo, hi, reference, total| {
                let window = (Wide { lo, hi } >> Word::from(8 * byte)).lo;
                let distance = match masked {
                    true => masked_differences(window, reference),
                    false => differences(window, reference, 8),
                };
                (total + distance).field(0, width)
            })
        };
        let sums: Vec<_> = self.elements_of(&totals, width).into_iter().zip(0..).map(sum).collect();
        self.write_tuple(&self.dwords_of(&sums, width))
    }
}

/// `ones` where `mask` is set, and `zeros` elsewhere.
#[inline(always)]
pub(super) fn merge<V: Value>(mask: Word<V>, ones: Word<V>, zeros: Word<V>) -> Word<V> {
    (mask & ones) | (!mask & zeros)
}

#[inline(always)]
fn saturating_add<V: Value>(a: Word<V>, b: Word<V>) -> Word<V> {
    a.min(!b) + b
}

#[inline(always)]
pub(super) fn limit<V: Value>(signed: Word<V>, [least, greatest]: [i32; 2]) -> Word<V> {
    signed.max_signed(least as u32).min_signed(greatest as u32)
}

#[inline(always)]
fn bytes<V: Value>(low: Word<V>, high: Word<V>, range: [i32; 2]) -> Word<V> {
    limit(low, range).with_field(8, 8, limit(high, range))
}

/// The sum of `term` over the offsets of all `width`-bit fields.
#[inline(always)]
fn sum<V: Value>(width: u32, term: impl Fn(u32) -> Word<V>) -> Word<V> {
    (0..32 / width).fold(0.into(), |total: Word<V>, index| total + term(index * width))
}

#[inline(always)]
fn differences<V: Value>(a: Word<V>, b: Word<V>, width: u32) -> Word<V> {
    sum(width, |at| {
        let (a, b) = (a.field(at, width), b.field(at, width));
        a.max(b) - a.min(b)
    })
}

/// The differences of the bytes, but for those where `reference` is 0.
#[inline(always)]
fn masked_differences<V: Value>(a: Word<V>, reference: Word<V>) -> Word<V> {
    let counted = sum(8, |at| reference.field(at, 8).eq(0).select(0, 0xff << at));
    differences(a & counted, reference, 8)
}

#[inline(always)]
pub(super) fn next_random<V: Value>(state: Word<V>) -> Word<V> {
    (state << 1) ^ (state.sar(31) & 197)
}

/// How many zeros precede the highest one, or -1 if there is none.
#[inline(always)]
pub(super) fn first_one<V: Value>(word: Word<V>) -> Word<V> {
    word.eq(0).select(u32::MAX, word.leading_zeros())
}

#[inline(always)]
pub(super) fn reverse_bits<V: Value>(mut word: Word<V>) -> Word<V> {
    for distance in [1, 2, 4, 8, 16] {
        let low = u32::MAX / ((1 << distance) + 1);
        word = ((word & low) << distance) | ((word >> distance) & low);
    }
    word
}

/// The low `width` bits as a signed number; only five bits of `width` count.
#[inline(always)]
fn sign_extend<V: Value>(word: Word<V>, width: Word<V>) -> Word<V> {
    (width & 31).eq(0).select(0, (word << width.negated()).sar(width.negated()))
}

#[inline(always)]
fn permute_bytes<V: Value>(hi: Word<V>, lo: Word<V>, selectors: Word<V>) -> Word<V> {
    let mut result = Word::from(0);
    for offset in [0, 8, 16, 24] {
        let selector = selectors.field(offset, 8);
        let byte = selector.bit(2).select(hi, lo) >> (selector << 3);
        let sign = selector.bit(1).select(hi, lo).bit((selector << 4) | 15).word().negated();
        let fixed = selector.eq(12).select(0, 0xff);
        result = result.with_field(
            offset,
            8,
            selector.lt(8).select(byte, selector.lt(12).select(sign, fixed)),
        );
    }
    result
}
