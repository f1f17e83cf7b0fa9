//! Integer and bitwise vector instructions, and moves between lanes and SGPRs.

use super::{Done, Handler, Step, lanewise};
use crate::domain::{Domain, Scalar};
use crate::each_lane;
use crate::isa::{Modifier, Slot};
use crate::word::{Bit, Value, Wide, Word};

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        "v_nop" => |_| Ok(()),
        "v_mov_b32" | "v_mov_b16" => lanewise!(|a| a),
        "v_not_b32" => lanewise!(|a| !a),
        "v_and_b32" => lanewise!(|a, b| a & b),
        "v_or_b32" => lanewise!(|a, b| a | b),
        "v_xor_b32" => lanewise!(|a, b| a ^ b),
        "v_xnor_b32" => lanewise!(|a, b| !(a ^ b)),
        "v_or3_b32" => lanewise!(|a, b, c| a | b | c),
        "v_xor3_b32" => lanewise!(|a, b, c| a ^ b ^ c),
        "v_and_or_b32" => lanewise!(|a, b, c| (a & b) | c),
        "v_lshlrev_b32" => lanewise!(|amount, a| a << amount),
        "v_lshrrev_b32" => lanewise!(|amount, a| a >> amount),
        "v_ashrrev_i32" => lanewise!(|amount, a| a.sar(amount)),
        "v_lshl_or_b32" => lanewise!(|a, amount, c| (a << amount) | c),
        "v_lshl_add_u32" => lanewise!(|a, amount, c| (a << amount) + c),
        "v_add_lshl_u32" => lanewise!(|a, b, amount| (a + b) << amount),
        "v_add3_u32" => lanewise!(|a, b, c| a + b + c),
        "v_xad_u32" => lanewise!(|a, b, c| (a ^ b) + c),
        "v_alignbit_b32" => lanewise!(|hi, lo, amount| (Wide { lo, hi } >> (amount & 31)).lo),
        "v_bfe_u32" => lanewise!(|a, offset, width| (a >> offset) & width.ones()),
        "v_bfe_i32" => lanewise!(|a, offset, width| sign_extend(a.sar(offset), width)),
        "v_bfi_b32" => lanewise!(|mask, a, b| (mask & a) | (!mask & b)),
        "v_bfm_b32" => lanewise!(|width, offset| width.ones() << offset),
        "v_perm_b32" => lanewise!(|hi, lo, selectors| permute_bytes(hi, lo, selectors)),
        "v_bcnt_u32_b32" => lanewise!(|a, b| a.count_ones() + b),
        "v_clz_i32_u32" => lanewise!(|a| a.eq(0).select(u32::MAX, a.leading_zeros())),
        "v_ctz_i32_b32" => lanewise!(|a| a.eq(0).select(u32::MAX, a.trailing_zeros())),
        "v_mul_lo_u32" => lanewise!(|a, b| a * b),
        "v_mul_hi_u32" => lanewise!(|a, b| a.mul_hi(b)),
        "v_mul_hi_i32" => lanewise!(|a, b| a.mul_hi_signed(b)),
        "v_mul_u32_u24" => lanewise!(|a, b| a.field(0, 24) * b.field(0, 24)),
        "v_mad_u32_u24" => lanewise!(|a, b, c| a.field(0, 24) * b.field(0, 24) + c),
        "v_mad_u32" => lanewise!(|a, b, c| a * b + c),
        "v_min_u32" => lanewise!(|a, b| a.min(b)),
        "v_max_u32" => lanewise!(|a, b| a.max(b)),
        "v_min_i32" => lanewise!(|a, b| a.min_signed(b)),
        "v_max_i32" => lanewise!(|a, b| a.max_signed(b)),
        "v_mbcnt_hi_u32_b32" => lanewise!(|_mask, b| b),
        "v_mbcnt_lo_u32_b32" => |step| {
            let ([mask, b], lane) = (step.sources()?, step.domain.lane_ids());
            step.write(
                &each_lane!(step.domain, |mask, b, lane| (mask & lane.ones()).count_ones() + b)
            )
        },
        "v_cndmask_b32" | "v_cndmask_b16" => |step| {
            let ([no, yes], chosen) = (step.sources()?, step.mask_source()?);
            step.write(&each_lane!(step.domain, |no, yes, chosen| Bit(chosen.0).select(yes, no)))
        },

        "v_add_nc_u32" | "v_add_co_u32" | "v_add_co_ci_u32" => {
            |step| step.carrying(u32::MAX, Word::carrying_add)
        }
        "v_sub_nc_u32" | "v_sub_co_u32" | "v_sub_co_ci_u32" => {
            |step| step.carrying(0, Word::borrowing_sub)
        }
        "v_subrev_nc_u32" | "v_subrev_co_u32" | "v_subrev_co_ci_u32" => |step| {
            step.carrying(
                0,
                #[inline(always)]
                |a, b, borrow| b.borrowing_sub(a, borrow),
            )
        },

        "v_mov_b64" => |step| step.source_pair(Slot::Src0).and_then(|pair| step.write_tuple(&pair)),
        "v_add_nc_u64" => |step| {
            step.wide(
                #[inline(always)]
                |a, b| a + b,
            )
        },
        "v_sub_nc_u64" => |step| {
            step.wide(
                #[inline(always)]
                |a, b| a - b,
            )
        },
        "v_mul_u64" => |step| {
            step.wide(
                #[inline(always)]
                |a, b| a * b,
            )
        },
        "v_lshlrev_b64" => |step| {
            step.wide(
                #[inline(always)]
                |amount, a| a << amount.lo,
            )
        },
        "v_lshrrev_b64" => |step| {
            step.wide(
                #[inline(always)]
                |amount, a| a >> amount.lo,
            )
        },

        "v_pk_max_u16" => |step| {
            step.packed(
                #[inline(always)]
                |a, b| a.max(b),
            )
        },
        "v_pk_min_u16" => |step| {
            step.packed(
                #[inline(always)]
                |a, b| a.min(b),
            )
        },

        "v_readlane_b32" => |step| {
            let (vector, lane) =
                (step.dword(&step.operand(Slot::Src0)?, 0)?, step.scalar(Slot::Src1)? & 31);
            step.write_scalar(Slot::Dst, &[step.domain.read_lane(&vector, lane)])
        },
        "v_readfirstlane_b32" => |step| {
            let (operand, exec) = (step.operand(Slot::Src0)?, step.exec());
            let (all, active) = (step.dword(&operand, 0)?, step.active_dword(&operand, 0)?);
            let first = step.domain.read_lane(&active, exec.trailing_zeros() & 31);
            step.write_scalar(
                Slot::Dst,
                &[exec.eq(0).select(step.domain.read_lane(&all, 0.into()), first)],
            )
        },
        "v_writelane_b32" => |step| {
            let (word, lane) = (step.scalar(Slot::Src0)?, step.scalar(Slot::Src1)?);
            let vgpr = step.physical(&step.operand(Slot::Dst)?, 0)?;
            let domain = step.domain;
            domain.write_lanes(
                step.wave.vgpr(step.world, vgpr),
                Word::from(1) << lane,
                &domain.splat(word),
            );
            Ok(())
        },
        _ => return None,
    })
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

impl<D: Domain> Step<'_, D> {
    /// Each lane's bit of the mask or carry in `Src2`.
    fn mask_source(&mut self) -> Result<D::Vector, super::Stop> {
        let (mask, exec) = (self.scalar(Slot::Src2)?, self.exec());
        Ok(self.domain.active(&self.domain.lane_bits(mask), exec))
    }

    /// An add or subtract, with whichever of carry in and carry out it has. `clamp` saturates at `limit`.
    #[inline(always)]
    fn carrying(
        &mut self,
        limit: u32,
        op: impl Fn(Scalar<D>, Scalar<D>, Bit<D::Value>) -> (Scalar<D>, Bit<D::Value>),
    ) -> Done {
        let ([a, b], clamp) = (self.sources()?, self.take_clamp());
        let carry = match self.find(Slot::Src2) {
            Some(_) => self.mask_source()?,
            None => self.domain.splat(0.into()),
        };
        let [result, carry] = self.domain.map(
            [&a, &b, &carry],
            #[inline(always)]
            |[a, b, carry]| {
                let (result, carry) = op(a, b, Bit(carry.0));
                [(carry & clamp).select(limit, result), carry.word()]
            },
        );
        self.write(&result)?;
        self.find(Slot::Sdst).map_or(Ok(()), |_| self.write_mask(&carry))
    }

    #[inline(always)]
    fn wide(&mut self, op: impl Fn(Wide<D::Value>, Wide<D::Value>) -> Wide<D::Value>) -> Done {
        let ([a_lo, a_hi], [b_lo, b_hi]) =
            (self.source_pair(Slot::Src0)?, self.source_pair(Slot::Src1)?);
        let result = self.domain.map(
            [&a_lo, &a_hi, &b_lo, &b_hi],
            #[inline(always)]
            |[a_lo, a_hi, b_lo, b_hi]| {
                let result = op(Wide { lo: a_lo, hi: a_hi }, Wide { lo: b_lo, hi: b_hi });
                [result.lo, result.hi]
            },
        );
        self.write_tuple(&result)
    }

    /// An integer operation on both 16-bit halves, each taking the halves that `op_sel` and `op_sel_hi` name.
    #[inline(always)]
    fn packed(&mut self, op: impl Fn(Scalar<D>, Scalar<D>) -> Scalar<D>) -> Done {
        if self.modifier(Modifier::NegLo) | self.modifier(Modifier::NegHi) != 0 {
            return Err(super::Stop::Unsupported("neg on integers"));
        }
        let [low, high] =
            [Modifier::OpSel, Modifier::OpSelHi].map(|selects| self.modifier(selects));
        self.lanewise(
            #[inline(always)]
            |[a, b]| {
                let half = |selects: u32| {
                    op(a.field(16 * (selects & 1), 16), b.field(8 * (selects & 2), 16))
                };
                half(low).with_field(16, 16, half(high))
            },
        )
    }
}
