//! Integer and bitwise operations on 32 bits or fewer.

use super::Step;
use super::direct::{self, in_place};
use crate::domain::Domain;
use crate::each_lane;
use crate::isa::{Modifier, Slot};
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
    pub clamps: bool,
}

/// A kernel that computes its result from the named sources, lane by lane. The longer forms also
/// name the lane's number, and the [`direct::Operands`].
macro_rules! lanewise {
    (|$($source:ident),*| $body:expr) => {
        lanewise!(false, [_] |$($source),*| [] $body)
    };
    ([$lane:ident] |$($source:ident),*| $body:expr) => {
        lanewise!(false, [_] |$($source),*| [$lane] $body)
    };
    ($clamps:literal, [$operands:pat_param] |$($source:ident),*| [$($lane:ident)?] $body:expr) => {
        Kernel {
            run: in_place!(|domain, $operands, $($source),*| {
                $(let $lane = domain.lane_ids();)?
                Some(each_lane!(domain, |$($source),* $(, $lane)?| $body))
            }),
            clamps: $clamps,
        }
    };
}

/// A kernel whose result `clamp` replaces.
macro_rules! clamping {
    (|$($source:ident),*| $plain:expr, $clamped:expr) => {
        lanewise!(true, [operands] |$($source),*| [] if operands.clamp { $clamped } else { $plain })
    };
}

/// `stem` is a mnemonic without its `v_` or `v_pk_`.
pub(super) fn kernel<D: Domain>(stem: &str) -> Option<Kernel<D>> {
    Some(match stem {
        "mov_b32" | "mov_b16" | "cvt_u32_u16" | "cvt_i32_i16" => lanewise!(|a| a),
        "cndmask_b32" | "cndmask_b16" => lanewise!(|no, yes, chosen| Bit(chosen.0).select(yes, no)),
        "not_b32" | "not_b16" => lanewise!(|a| !a),
        "and_b32" | "and_b16" => lanewise!(|a, b| a & b),
        "or_b32" | "or_b16" => lanewise!(|a, b| a | b),
        "xor_b32" | "xor_b16" => lanewise!(|a, b| a ^ b),
        "xnor_b32" => lanewise!(|a, b| !(a ^ b)),
        "or3_b32" => lanewise!(|a, b, c| a | b | c),
        "xor3_b32" => lanewise!(|a, b, c| a ^ b ^ c),
        "and_or_b32" => lanewise!(|a, b, c| (a & b) | c),
        "bitop3_b32" | "bitop3_b16" | "bitop2_b32" => lanewise!(false, [operands] |a, b, c| [] {
            let entry = |index: u32| Word::from((operands.table >> index & 1).wrapping_neg());
            let by_c = |index| merge(c, entry(index + 1), entry(index));
            merge(a, merge(b, by_c(6), by_c(4)), merge(b, by_c(2), by_c(0)))
        }),

        "lshlrev_b32" => lanewise!(|amount, a| a << amount),
        "lshrrev_b32" => lanewise!(|amount, a| a >> amount),
        "ashrrev_i32" => lanewise!(|amount, a| a.sar(amount)),
        "lshlrev_b16" => lanewise!(|amount, a| a << (amount & 15)),
        "lshrrev_b16" | "ashrrev_i16" => lanewise!(|amount, a| a.sar(amount & 15)),
        "lshl_or_b32" => lanewise!(|a, amount, c| (a << amount) | c),
        "alignbit_b32" => lanewise!(|hi, lo, amount| (Wide { lo, hi } >> (amount & 31)).lo),
        "alignbyte_b32" => lanewise!(|hi, lo, bytes| (Wide { lo, hi } >> ((bytes & 3) << 3)).lo),
        "bfe_u32" => lanewise!(|a, offset, width| (a >> offset) & width.ones()),
        "bfe_i32" => lanewise!(|a, offset, width| sign_extend(a.sar(offset), width)),
        "bfi_b32" => lanewise!(|mask, a, b| merge(mask, a, b)),
        "bfm_b32" => lanewise!(|width, offset| width.ones() << offset),
        "bfrev_b32" => lanewise!(|a| reverse_bits(a)),
        "perm_b32" => lanewise!(|hi, lo, selectors| permute_bytes(hi, lo, selectors)),
        "prng_b32" => lanewise!(|a| next_random(a)),

        "bcnt_u32_b32" => lanewise!(|a, b| a.count_ones() + b),
        "clz_i32_u32" => lanewise!(|a| first_one(a)),
        "cls_i32" => lanewise!(|a| first_one(a ^ a.sar(31))),
        "ctz_i32_b32" => lanewise!(|a| a.eq(0).select(u32::MAX, a.trailing_zeros())),
        "mbcnt_hi_u32_b32" => lanewise!(|_mask, b| b),
        "mbcnt_lo_u32_b32" => lanewise!([lane] | mask, b | (mask & lane.ones()).count_ones() + b),
        "permlane_idx_gen_b32" => {
            lanewise!([lane] | chosen, width | merge(width - 1, chosen & 63, lane) << 2)
        }

        "add_nc_u32" => clamping!(|a, b| a + b, saturating_add(a, b)),
        "sub_nc_u32" => clamping!(|a, b| a - b, a.max(b) - b),
        "subrev_nc_u32" => clamping!(|b, a| a - b, a.max(b) - b),
        "add_nc_i32" => clamping!(|a, b| a + b, a.saturating_add_signed(b)),
        "sub_nc_i32" => clamping!(|a, b| a - b, !(!a).saturating_add_signed(b)),
        "add_nc_u16" | "add_u16" => clamping!(|a, b| a + b, limit(a + b, U16)),
        "sub_nc_u16" | "sub_u16" => clamping!(|a, b| a - b, limit(a - b, U16)),
        "add_nc_i16" | "add_i16" => clamping!(|a, b| a + b, limit(a + b, I16)),
        "sub_nc_i16" | "sub_i16" => clamping!(|a, b| a - b, limit(a - b, I16)),
        "add3_u32" => lanewise!(|a, b, c| a + b + c),
        "xad_u32" => lanewise!(|a, b, c| (a ^ b) + c),
        "lshl_add_u32" => lanewise!(|a, amount, c| (a << amount) + c),
        "add_lshl_u32" => lanewise!(|a, b, amount| (a + b) << amount),

        "mul_lo_u32" | "mul_lo_u16" => lanewise!(|a, b| a * b),
        "mul_hi_u32" => lanewise!(|a, b| a.mul_hi(b)),
        "mul_hi_i32" => lanewise!(|a, b| a.mul_hi_signed(b)),
        "mul_hi_u32_u24" => lanewise!(|a, b| a.field(0, 24).mul_hi(b.field(0, 24))),
        "mul_hi_i32_i24" => lanewise!(|a, b| a.sign_extend(24).mul_hi_signed(b.sign_extend(24))),
        "mul_u32_u24" | "mad_u32_u24" => lanewise!(|a, b, c| a.field(0, 24) * b.field(0, 24) + c),
        "mul_i32_i24" | "mad_i32_i24" => {
            lanewise!(|a, b, c| a.sign_extend(24) * b.sign_extend(24) + c)
        }
        "mad_u32" | "mad_u16" | "mad_i16" | "mad_u32_u16" | "mad_i32_i16" => {
            lanewise!(|a, b, c| a * b + c)
        }

        "min_u32" | "min_u16" => lanewise!(|a, b| a.min(b)),
        "max_u32" | "max_u16" => lanewise!(|a, b| a.max(b)),
        "min_i32" | "min_i16" => lanewise!(|a, b| a.min_signed(b)),
        "max_i32" | "max_i16" => lanewise!(|a, b| a.max_signed(b)),
        "min3_u32" | "min3_u16" => lanewise!(|a, b, c| a.min(b).min(c)),
        "max3_u32" | "max3_u16" => lanewise!(|a, b, c| a.max(b).max(c)),
        "min3_i32" | "min3_i16" => lanewise!(|a, b, c| a.min_signed(b).min_signed(c)),
        "max3_i32" | "max3_i16" => lanewise!(|a, b, c| a.max_signed(b).max_signed(c)),
        "med3_u32" | "med3_u16" => lanewise!(|a, b, c| a.max(b).min(c).max(a.min(b))),
        "med3_i32" | "med3_i16" => {
            lanewise!(|a, b, c| a.max_signed(b).min_signed(c).max_signed(a.min_signed(b)))
        }
        "minmax_u32" => lanewise!(|a, b, c| a.min(b).max(c)),
        "maxmin_u32" => lanewise!(|a, b, c| a.max(b).min(c)),
        "minmax_i32" => lanewise!(|a, b, c| a.min_signed(b).max_signed(c)),
        "maxmin_i32" => lanewise!(|a, b, c| a.max_signed(b).min_signed(c)),
        // These always saturate the sum.
        "add_min_u32" => lanewise!(|a, b, c| saturating_add(a, b).min(c)),
        "add_max_u32" => lanewise!(|a, b, c| saturating_add(a, b).max(c)),
        "add_min_i32" => lanewise!(|a, b, c| a.saturating_add_signed(b).min_signed(c)),
        "add_max_i32" => lanewise!(|a, b, c| a.saturating_add_signed(b).max_signed(c)),
        "add_min_u16" => lanewise!(|a, b, c| (a + b).min(c)),
        "add_max_u16" => lanewise!(|a, b, c| limit(a + b, U16).max(c)),
        "add_min_i16" => lanewise!(|a, b, c| limit(a + b, I16).min_signed(c)),
        "add_max_i16" => lanewise!(|a, b, c| limit(a + b, I16).max_signed(c)),

        "cvt_pk_u16_u32" => lanewise!(|a, b| a.min(0xffff) | b.min(0xffff) << 16),
        "cvt_pk_i16_i32" => lanewise!(|a, b| limit(a, I16).with_field(16, 16, limit(b, I16))),
        "sat_pk_u8_i16" => lanewise!(|a| bytes(a.sign_extend(16), a.sar(16), U8)),
        "ashr_pk_u8_i32" => lanewise!(|a, b, amount| bytes(a.sar(amount), b.sar(amount), U8)),
        "ashr_pk_i8_i32" => lanewise!(|a, b, amount| bytes(a.sar(amount), b.sar(amount), I8)),
        "sat_pk4_u4_u8" => lanewise!(|a| sum(8, |at| a.field(at, 8).min(15) << (at / 2))),
        "sat_pk4_i4_i8" => {
            lanewise!(|a| sum(8, |at| (limit((a >> at).sign_extend(8), [-8, 7]) & 15) << (at / 2)))
        }

        "lerp_u8" => {
            lanewise!(
                |a, b, c| sum(8, |at| (a.field(at, 8) + b.field(at, 8) + c.bit(at)) >> 1 << at)
            )
        }
        "sad_u8" => lanewise!(|a, b, c| differences(a, b, 8) + c),
        "sad_hi_u8" => lanewise!(|a, b, c| (differences(a, b, 8) << 16) + c),
        "sad_u16" => lanewise!(|a, b, c| differences(a, b, 16) + c),
        "sad_u32" => lanewise!(|a, b, c| differences(a, b, 32) + c),
        "msad_u8" => lanewise!(|a, b, c| masked_differences(a, b) + c),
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
