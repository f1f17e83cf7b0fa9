//! Scalar integer arithmetic and logic.

use super::integer::{first_one, reverse_bits};
use super::operands::SOURCES;
use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::isa::{Modifier, Op, Sgpr, Slot};
use crate::word::{Bit, Value, Wide, Word};

/// What an instruction does to SCC.
enum Scc<V> {
    Kept,
    NonZero,
    Is(Bit<V>),
}
use Scc::*;

/// A handler for a 32-bit result and SCC, from the named sources and the old SCC.
macro_rules! word {
    (|$($source:ident),* $(; $scc:ident)?| $body:expr) => {
        |step| {
            $(let $scc = step.wave.scc;)?
            let [$($source),*] = step.scalars()?.map(|source| source.lo);
            let (result, scc) = $body;
            step.finish(Wide::unsigned(result), scc)
        }
    };
}

/// As `word!`, for instructions that come in 32 and 64 bits. Narrow sources are zero-extended.
macro_rules! wide {
    (|$($source:ident),* $(; $scc:ident)?| $body:expr) => {
        |step| {
            $(let $scc = step.wave.scc;)?
            let [$($source),*] = step.scalars()?;
            let (result, scc) = $body;
            step.finish(result, scc)
        }
    };
}

pub(super) fn handler<D: Domain>(op: Op) -> Option<Handler<D>> {
    use Op::*;
    Some(match op {
        S_MOV_B32 | S_MOV_B64 => wide!(|a| (a, Kept)),
        S_NOT_B32 | S_NOT_B64 => wide!(|a| (a.zip(a, |a, _| !a), NonZero)),
        S_CSELECT_B32 | S_CSELECT_B64 => {
            wide!(|a, b; scc| (a.zip(b, |a, b| scc.select(a, b)), Kept))
        }
        S_ADD_NC_U64 => wide!(|a, b| (a + b, Kept)),
        S_SUB_NC_U64 => wide!(|a, b| (a - b, Kept)),
        S_MUL_I32 | S_MUL_U64 => wide!(|a, b| (a * b, Kept)),
        S_LSHL_B64 => wide!(|a, amount| (a << amount.lo, NonZero)),
        S_LSHR_B64 => wide!(|a, amount| (a >> amount.lo, NonZero)),
        S_LSHL_B32 => word!(|a, amount| (a << amount, NonZero)),
        S_LSHR_B32 => word!(|a, amount| (a >> amount, NonZero)),
        S_ASHR_I32 => word!(|a, amount| (a.sar(amount), NonZero)),
        S_ADD_CO_U32 => word!(|a, b| carry(a.carrying_add(b, false.into()))),
        S_SUB_CO_U32 => word!(|a, b| carry(a.borrowing_sub(b, false.into()))),
        S_ADD_CO_CI_U32 => word!(|a, b; scc| carry(a.carrying_add(b, scc))),
        S_SUB_CO_CI_U32 => word!(|a, b; scc| carry(a.borrowing_sub(b, scc))),
        S_ADD_CO_I32 => word!(|a, b| (a + b, Is(a.add_overflows(b)))),
        S_SUB_CO_I32 => word!(|a, b| (a - b, Is(((a ^ b) & (a ^ (a - b))).bit(31)))),
        S_MUL_HI_U32 => word!(|a, b| (a.mul_hi(b), Kept)),
        S_MUL_HI_I32 => word!(|a, b| (a.mul_hi_signed(b), Kept)),
        S_ASHR_I64 => wide!(|a, amount| (a.sar(amount.lo), NonZero)),
        S_LSHL1_ADD_U32 => word!(|a, b| shift_add(a, 1, b)),
        S_LSHL2_ADD_U32 => word!(|a, b| shift_add(a, 2, b)),
        S_LSHL3_ADD_U32 => word!(|a, b| shift_add(a, 3, b)),
        S_LSHL4_ADD_U32 => word!(|a, b| shift_add(a, 4, b)),
        S_MIN_U32 => word!(|a, b| (a.min(b), Is(a.lt(b)))),
        S_MAX_U32 => word!(|a, b| (a.max(b), Is(a.ge(b)))),
        S_MIN_I32 => word!(|a, b| (a.min_signed(b), Is(a.lt_signed(b)))),
        S_MAX_I32 => word!(|a, b| (a.max_signed(b), Is(!a.lt_signed(b)))),
        S_ABS_I32 => word!(|a| (a.max_signed(a.negated()), NonZero)),
        S_ABSDIFF_I32 => word!(|a, b| ((a - b).max_signed(b - a), NonZero)),
        S_SEXT_I32_I8 => word!(|a| (a.sign_extend(8), Kept)),
        S_SEXT_I32_I16 => word!(|a| (a.sign_extend(16), Kept)),

        S_BFM_B32 => word!(|width, offset| (width.ones() << offset, Kept)),
        S_BFM_B64 => wide!(|width, offset| (ones(width.lo & 63) << offset.lo, Kept)),
        S_BFE_U32 => word!(|a, field| {
            let width = field.field(16, 7);
            ((a >> field) & width.lt(32).select(width.ones(), u32::MAX), NonZero)
        }),
        S_BFE_I32 => {
            word!(|a, field| (signed_field(Wide::signed(a.sar(field)), field).lo, NonZero))
        }
        S_BFE_U64 => wide!(|a, field| (
            (a >> field.lo).zip(ones(field.lo.field(16, 7)), |a, mask| a & mask),
            NonZero
        )),
        S_BFE_I64 => wide!(|a, field| (signed_field(a.sar(field.lo), field.lo), NonZero)),
        S_BREV_B32 => word!(|a| (reverse_bits(a), Kept)),
        S_BREV_B64 => wide!(|a| (Wide { lo: reverse_bits(a.hi), hi: reverse_bits(a.lo) }, Kept)),
        S_BITREPLICATE_B64_B32 => {
            wide!(|a| (Wide { lo: doubled(a.lo), hi: doubled(a.lo >> 16) }, Kept))
        }
        S_WQM_B32 | S_WQM_B64 => wide!(|a| (a.zip(a, |a, _| any_in_quad(a) * 15), NonZero)),
        S_QUADMASK_B32 | S_QUADMASK_B64 => {
            wide!(|a| (Wide::unsigned(quads(a.lo) | quads(a.hi) << 8), NonZero))
        }
        S_BCNT1_I32_B32 | S_BCNT1_I32_B64 => {
            wide!(|a| (Wide::unsigned(a.lo.count_ones() + a.hi.count_ones()), NonZero))
        }
        S_BCNT0_I32_B32 => word!(|a| ((!a).count_ones(), NonZero)),
        S_BCNT0_I32_B64 => {
            wide!(|a| (Wide::unsigned((!a.lo).count_ones() + (!a.hi).count_ones()), NonZero))
        }
        S_CLZ_I32_U32 => word!(|a| (first_one(a), Kept)),
        S_CLS_I32 => word!(|a| (first_one(a ^ a.sar(31)), Kept)),
        S_CLZ_I32_U64 => wide!(|a| (first_of(a.hi, a.lo, Word::leading_zeros), Kept)),
        S_CLS_I32_I64 => wide!(|a| (
            first_of(a.hi ^ a.hi.sar(31), a.lo ^ a.hi.sar(31), Word::leading_zeros),
            Kept
        )),
        S_CTZ_I32_B32 | S_CTZ_I32_B64 => {
            wide!(|a| (first_of(a.lo, a.hi, Word::trailing_zeros), Kept))
        }
        S_BITSET0_B32 | S_BITSET0_B64 => |step| step.set_bit(|old, bit| old & !bit),
        S_BITSET1_B32 | S_BITSET1_B64 => |step| step.set_bit(|old, bit| old | bit),
        S_BITCMP0_B32 | S_BITCMP0_B64 => |step| step.test_bit(false),
        S_BITCMP1_B32 | S_BITCMP1_B64 => |step| step.test_bit(true),
        S_PACK_LL_B32_B16 => word!(|a, b| (a.with_field(16, 16, b), Kept)),
        S_PACK_LH_B32_B16 => word!(|a, b| (b.with_field(0, 16, a), Kept)),
        S_PACK_HL_B32_B16 => word!(|a, b| ((a >> 16) | (b << 16), Kept)),
        S_PACK_HH_B32_B16 => word!(|a, b| (b.with_field(0, 16, a >> 16), Kept)),

        S_CMOV_B32 | S_CMOV_B64 => |step| {
            let (new, old) = (step.scalar_pair(Slot::Src0)?, step.scalar_pair(Slot::Dst)?);
            step.finish(Wide::select(step.wave.scc, new, old), Kept)
        },
        S_MOVK_I32 => |step| step.write_scalar(Slot::Dst, &[step.simm16()]),
        S_CMOVK_I32 => |step| {
            let old = step.scalar(Slot::Dst)?;
            step.write_scalar(Slot::Dst, &[step.wave.scc.select(step.simm16(), old)])
        },
        S_ADDK_CO_I32 => |step| {
            let (a, b) = (step.scalar(Slot::Dst)?, step.simm16());
            step.finish(Wide::unsigned(a + b), Is(a.add_overflows(b)))
        },
        S_MULK_I32 => |step| {
            let product = step.scalar(Slot::Dst)? * step.simm16();
            step.write_scalar(Slot::Dst, &[product])
        },
        _ => return None,
    })
}

fn carry<V>((result, carry): (Word<V>, Bit<V>)) -> (Word<V>, Scc<V>) {
    (result, Is(carry))
}

fn shift_add<V: Value>(a: Word<V>, amount: u32, b: Word<V>) -> (Word<V>, Scc<V>) {
    let (sum, carry) = (a << amount).carrying_add(b, false.into());
    (sum, Is(carry | (a >> (32 - amount)).ne(0)))
}

/// The low `width` bits set, for any width.
fn ones<V: Value>(width: Word<V>) -> Wide<V> {
    Wide::select(width.lt(64), (Wide::from(1) << width) - 1.into(), u64::MAX.into())
}

/// The low bits of `shifted` as a signed number. Bits 22:16 of `field` say how many.
fn signed_field<V: Value>(shifted: Wide<V>, field: Word<V>) -> Wide<V> {
    let width = field.field(16, 7).min(64);
    Wide::select(width.eq(0), 0.into(), (shifted << width.negated()).sar(width.negated()))
}

/// Where `zeros` finds the first one in two words, or -1 if there is none.
fn first_of<V: Value>(first: Word<V>, second: Word<V>, zeros: fn(Word<V>) -> Word<V>) -> Wide<V> {
    Wide::unsigned(
        first.eq(0).select(second.eq(0).select(u32::MAX, zeros(second) + 32), zeros(first)),
    )
}

/// Each of the low 16 bits twice.
fn doubled<V: Value>(word: Word<V>) -> Word<V> {
    (0..16).fold(0.into(), |all: Word<V>, bit| all | (word.bit(bit).word() * 3) << (2 * bit))
}

/// The lowest bit of each four says whether any of them is set.
fn any_in_quad<V: Value>(word: Word<V>) -> Word<V> {
    (word | word >> 1 | word >> 2 | word >> 3) & 0x1111_1111
}

fn quads<V: Value>(word: Word<V>) -> Word<V> {
    (0..8).fold(0.into(), |all: Word<V>, quad| all | word.field(4 * quad, 4).ne(0).word() << quad)
}

/// What a bitwise instruction does with EXEC.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exec {
    Untouched,
    /// EXEC is the second source and takes the result; `Dst` takes the old EXEC.
    Saved,
    /// As `Saved`, but `Dst` takes the result too.
    Written,
}

/// A bitwise instruction, such as `s_and_not1_saveexec_b32`.
#[derive(Clone, Copy)]
pub(super) struct Logic {
    gate: Gate,
    /// Which of the first source, the second and the result.
    inverted: Option<usize>,
    exec: Exec,
}

#[derive(Clone, Copy)]
enum Gate {
    And,
    Or,
    Xor,
}

impl Logic {
    pub fn of(op: Op) -> Option<Logic> {
        use {Exec::*, Gate::*, Op::*};
        let (plain, first, second, result) = (None, Some(0), Some(1), Some(2));
        let (gate, inverted, exec) = match op {
            S_AND_B32 | S_AND_B64 => (And, plain, Untouched),
            S_OR_B32 | S_OR_B64 => (Or, plain, Untouched),
            S_XOR_B32 | S_XOR_B64 => (Xor, plain, Untouched),
            S_NAND_B32 | S_NAND_B64 => (And, result, Untouched),
            S_NOR_B32 | S_NOR_B64 => (Or, result, Untouched),
            S_XNOR_B32 | S_XNOR_B64 => (Xor, result, Untouched),
            S_AND_NOT1_B32 | S_AND_NOT1_B64 => (And, second, Untouched),
            S_OR_NOT1_B32 | S_OR_NOT1_B64 => (Or, second, Untouched),
            S_AND_SAVEEXEC_B32 | S_AND_SAVEEXEC_B64 => (And, plain, Saved),
            S_OR_SAVEEXEC_B32 | S_OR_SAVEEXEC_B64 => (Or, plain, Saved),
            S_XOR_SAVEEXEC_B32 | S_XOR_SAVEEXEC_B64 => (Xor, plain, Saved),
            S_NAND_SAVEEXEC_B32 | S_NAND_SAVEEXEC_B64 => (And, result, Saved),
            S_NOR_SAVEEXEC_B32 | S_NOR_SAVEEXEC_B64 => (Or, result, Saved),
            S_XNOR_SAVEEXEC_B32 | S_XNOR_SAVEEXEC_B64 => (Xor, result, Saved),
            S_AND_NOT0_SAVEEXEC_B32 | S_AND_NOT0_SAVEEXEC_B64 => (And, first, Saved),
            S_OR_NOT0_SAVEEXEC_B32 | S_OR_NOT0_SAVEEXEC_B64 => (Or, first, Saved),
            S_AND_NOT1_SAVEEXEC_B32 | S_AND_NOT1_SAVEEXEC_B64 => (And, second, Saved),
            S_OR_NOT1_SAVEEXEC_B32 | S_OR_NOT1_SAVEEXEC_B64 => (Or, second, Saved),
            S_AND_NOT0_WREXEC_B32 | S_AND_NOT0_WREXEC_B64 => (And, first, Written),
            S_AND_NOT1_WREXEC_B32 | S_AND_NOT1_WREXEC_B64 => (And, second, Written),
            _ => return None,
        };
        Some(Logic { gate, inverted, exec })
    }

    fn apply<V: Value>(self, a: Word<V>, b: Word<V>) -> Word<V> {
        let inverted =
            |word: Word<V>, place: usize| if self.inverted == Some(place) { !word } else { word };
        let (a, b) = (inverted(a, 0), inverted(b, 1));
        let result = match self.gate {
            Gate::And => a & b,
            Gate::Or => a | b,
            Gate::Xor => a ^ b,
        };
        inverted(result, 2)
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        if self.exec == Exec::Untouched {
            let [a, b] = step.scalars()?;
            return step.finish(a.zip(b, |a, b| self.apply(a, b)), NonZero);
        }
        let halves = &[Sgpr::EXEC_LO, Sgpr::EXEC_HI][..step.operand(Slot::Dst)?.dwords.into()];
        let (source, mut kept) = (step.scalar_pair(Slot::Src0)?, [0.into(); 2]);
        for ((&half, source), kept) in halves.iter().zip([source.lo, source.hi]).zip(&mut kept) {
            let old = step.sgpr(half);
            let new = self.apply(source, old);
            step.wave.set_sgpr(half, new);
            *kept = if self.exec == Exec::Saved { old } else { new };
        }
        step.write_scalar(Slot::Dst, &kept[..halves.len()])?;
        let any =
            halves.iter().fold(false.into(), |any: Bit<_>, &half| any | step.sgpr(half).ne(0));
        step.set_scc(any);
        Ok(())
    }
}

impl<D: Domain> Step<'_, D> {
    fn simm16(&self) -> Scalar<D> {
        self.immediate(Modifier::Simm16).sign_extend(16)
    }

    /// The bit of the operand in `slot` that the source in `index` numbers.
    fn bit_mask(&mut self, slot: Slot, index: Slot) -> Result<Wide<D::Value>, Stop> {
        let bits = 32 * u32::from(self.operand(slot)?.dwords);
        Ok(Wide::from(1) << (self.scalar(index)? & (bits - 1)))
    }

    fn set_bit(&mut self, update: fn(Scalar<D>, Scalar<D>) -> Scalar<D>) -> Done {
        let (old, bit) = (self.scalar_pair(Slot::Dst)?, self.bit_mask(Slot::Dst, Slot::Src0)?);
        self.finish(old.zip(bit, update), Kept)
    }

    fn test_bit(&mut self, wanted: bool) -> Done {
        let (source, bit) = (self.scalar_pair(Slot::Src0)?, self.bit_mask(Slot::Src0, Slot::Src1)?);
        self.wave.scc = source.zip(bit, |source, bit| source & bit).eq(0.into()) ^ wanted;
        Ok(())
    }

    fn scalars<const N: usize>(&mut self) -> Result<[Wide<D::Value>; N], Stop> {
        let mut sources = [0.into(); N];
        for (source, slot) in sources.iter_mut().zip(SOURCES) {
            *source = self.scalar_pair(slot)?;
        }
        Ok(sources)
    }

    fn set_scc(&mut self, bit: Bit<D::Value>) {
        if !self.prepared.keeps_scc {
            self.wave.scc = bit;
        }
    }

    /// Writes as much of `result` as `Dst` holds, and SCC.
    fn finish(&mut self, result: Wide<D::Value>, scc: Scc<D::Value>) -> Done {
        let words: &[Scalar<D>] =
            &[result.lo, result.hi][..usize::from(self.operand(Slot::Dst)?.dwords)];
        match scc {
            Kept => {}
            NonZero => {
                self.set_scc(words.iter().fold(false.into(), |any: Bit<_>, word| any | word.ne(0)))
            }
            Is(bit) => self.set_scc(bit),
        }
        self.write_scalar(Slot::Dst, words)
    }
}
