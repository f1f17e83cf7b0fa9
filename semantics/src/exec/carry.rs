//! Vector integer instructions with a carry, with 64 bits, or with several products.

use super::operands::pairwise;
use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::isa::{Dpp, Op, Slot};
use crate::word::{Bit, Wide, Word};

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        V_ADD_CO_U32 | V_ADD_CO_CI_U32 => |step| step.carrying(u32::MAX, Word::carrying_add),
        V_SUB_CO_U32 | V_SUB_CO_CI_U32 => |step| step.carrying(0, Word::borrowing_sub),
        V_SUBREV_CO_U32 | V_SUBREV_CO_CI_U32 => |step| {
            step.carrying(
                0,
                #[inline(always)]
                |a, b, borrow| b.borrowing_sub(a, borrow),
            )
        },

        V_MOV_B64 => pairwise!(|a| a),
        V_ADD_NC_U64 => |step| step.wide_sum(false),
        V_SUB_NC_U64 => |step| step.wide_sum(true),
        V_MUL_U64 => pairwise!(|a, b| a * b),
        V_LSHLREV_B64 => pairwise!(|amount, a| a << amount.lo),
        V_LSHRREV_B64 => pairwise!(|amount, a| a >> amount.lo),
        V_ASHRREV_I64 => pairwise!(|amount, a| a.sar(amount.lo)),
        V_LSHL_ADD_U64 => {
            pairwise!(|a, amount, c| (a << (amount.lo & 7).gt(4).select(0, amount.lo & 7)) + c)
        }
        V_MIN_U64 => pairwise!(|a, b| Wide::select(a.lt(b), a, b)),
        V_MAX_U64 => pairwise!(|a, b| Wide::select(a.lt(b), b, a)),
        V_MIN_I64 => pairwise!(|a, b| Wide::select(a.lt_signed(b), a, b)),
        V_MAX_I64 => pairwise!(|a, b| Wide::select(a.lt_signed(b), b, a)),
        V_MAD_NC_U64_U32 | V_MAD_CO_U64_U32 => |step| step.wide_mad(false),
        V_MAD_NC_I64_I32 | V_MAD_CO_I64_I32 => |step| step.wide_mad(true),

        V_DOT4_U32_U8 => |step| step.dot(8, false),
        V_DOT4_I32_IU8 => |step| step.dot(8, true),
        V_DOT8_U32_U4 => |step| step.dot(4, false),
        V_DOT8_I32_IU4 => |step| step.dot(4, true),
        V_QSAD_PK_U16_U8 => |step| step.quad_sad(false, 16),
        V_MQSAD_PK_U16_U8 => |step| step.quad_sad(true, 16),
        V_MQSAD_U32_U8 => |step| step.quad_sad(true, 32),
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
