//! Vector integer instructions with a carry, with 64 bits, or with several products.

use super::operands::pairwise;
use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::isa::{Dpp, Slot};
use crate::word::{Bit, Wide, Word};

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        "v_add_co_u32" | "v_add_co_ci_u32" => |step| step.carrying(u32::MAX, Word::carrying_add),
        "v_sub_co_u32" | "v_sub_co_ci_u32" => |step| step.carrying(0, Word::borrowing_sub),
        "v_subrev_co_u32" | "v_subrev_co_ci_u32" => |step| {
            step.carrying(
                0,
                #[inline(always)]
                |a, b, borrow| b.borrowing_sub(a, borrow),
            )
        },

        "v_mov_b64" => pairwise!(|a| a),
        "v_add_nc_u64" => |step| step.wide_sum(false),
        "v_sub_nc_u64" => |step| step.wide_sum(true),
        "v_mul_u64" => pairwise!(|a, b| a * b),
        "v_lshlrev_b64" => pairwise!(|amount, a| a << amount.lo),
        "v_lshrrev_b64" => pairwise!(|amount, a| a >> amount.lo),
        "v_ashrrev_i64" => pairwise!(|amount, a| a.sar(amount.lo)),
        "v_lshl_add_u64" => {
            pairwise!(|a, amount, c| (a << (amount.lo & 7).gt(4).select(0, amount.lo & 7)) + c)
        }
        "v_min_u64" => pairwise!(|a, b| Wide::select(a.lt(b), a, b)),
        "v_max_u64" => pairwise!(|a, b| Wide::select(a.lt(b), b, a)),
        "v_min_i64" => pairwise!(|a, b| Wide::select(a.lt_signed(b), a, b)),
        "v_max_i64" => pairwise!(|a, b| Wide::select(a.lt_signed(b), b, a)),
        "v_mad_nc_u64_u32" | "v_mad_co_u64_u32" => |step| step.wide_mad(false),
        "v_mad_nc_i64_i32" | "v_mad_co_i64_i32" => |step| step.wide_mad(true),

        "v_dot4_u32_u8" => |step| step.dot(8, false),
        "v_dot4_i32_iu8" => |step| step.dot(8, true),
        "v_dot8_u32_u4" => |step| step.dot(4, false),
        "v_dot8_i32_iu4" => |step| step.dot(4, true),
        "v_qsad_pk_u16_u8" => |step| step.quad_sad(false, 16),
        "v_mqsad_pk_u16_u8" => |step| step.quad_sad(true, 16),
        "v_mqsad_u32_u8" => |step| step.quad_sad(true, 32),
        _ => return None,
    })
}

impl<D: Domain> Step<'_, D> {
    /// An add or subtract with a carry out, and perhaps a carry in. `clamp` saturates at `limit`.
    #[inline(always)]
    fn carrying(
        &mut self,
        limit: u32,
        op: impl Fn(Scalar<D>, Scalar<D>, Bit<D::Value>) -> (Scalar<D>, Bit<D::Value>),
    ) -> Done {
        if let Some(Dpp::Dpp16 { row_mask, bank_mask, bound_ctrl, .. }) = self.prepared.dpp
            && !(bound_ctrl && row_mask & 3 == 3 && bank_mask == 15)
        {
            return Err(Stop::Undefined("DPP may drop a lane that has a carry out"));
        }
        let ([[a, _], [b, _], [carry, _]], clamp) = (self.source_pairs()?, self.take_clamp());
        let [result, carry] = self.domain.map(
            [&a, &b, &carry],
            #[inline(always)]
            |[a, b, carry]| {
                let (result, carry) = op(a, b, Bit(carry.0));
                [(carry & clamp).select(limit, result), carry.word()]
            },
        );
        self.write(&result)?;
        self.write_mask(&carry)
    }

    fn wide_sum(&mut self, subtract: bool) -> Done {
        let (sources, clamp) = (self.source_pairs()?, self.take_clamp());
        let result = self.map_pairs(
            &sources,
            #[inline(always)]
            |[a, b, _]| {
                let (result, carry, limit) =
                    if subtract { (a - b, a.lt(b), 0) } else { (a + b, (a + b).lt(a), u64::MAX) };
                let result = Wide::select(carry & clamp, limit.into(), result);
                [result.lo, result.hi]
            },
        );
        self.write_tuple(&result)
    }

    /// The carry out is bit 64 of the exact result.
    fn wide_mad(&mut self, signed: bool) -> Done {
        let sources = self.source_pairs()?;
        let [lo, hi, carry] = self.map_pairs(
            &sources,
            #[inline(always)]
            |[a, b, c]| {
                let hi = if signed { a.lo.mul_hi_signed(b.lo) } else { a.lo.mul_hi(b.lo) };
                let sum = Wide { lo: a.lo * b.lo, hi } + c;
                [sum.lo, sum.hi, (sum.lt(c) ^ ((hi ^ c.hi).bit(31) & signed)).word()]
            },
        );
        self.write_tuple(&[lo, hi])?;
        self.find(Slot::Sdst).map_or(Ok(()), |_| self.write_mask(&carry))
    }
}
