//! Scalar integer arithmetic and logic.

use super::integer::{first_one, reverse_bits};
use super::operands::SOURCES;
use super::{Done, Handler, Step, Stop};
use crate::domain::{Domain, Scalar};
use crate::isa::{Modifier, Sgpr, Slot};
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

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    Some(match name {
        "s_mov_b32" | "s_mov_b64" => wide!(|a| (a, Kept)),
        "s_not_b32" | "s_not_b64" => wide!(|a| (a.zip(a, |a, _| !a), NonZero)),
        "s_cselect_b32" | "s_cselect_b64" => {
            wide!(|a, b; scc| (a.zip(b, |a, b| scc.select(a, b)), Kept))
        }
        "s_add_nc_u64" => wide!(|a, b| (a + b, Kept)),
        "s_sub_nc_u64" => wide!(|a, b| (a - b, Kept)),
        "s_mul_i32" | "s_mul_u64" => wide!(|a, b| (a * b, Kept)),
        "s_lshl_b64" => wide!(|a, amount| (a << amount.lo, NonZero)),
        "s_lshr_b64" => wide!(|a, amount| (a >> amount.lo, NonZero)),
        "s_lshl_b32" => word!(|a, amount| (a << amount, NonZero)),
        "s_lshr_b32" => word!(|a, amount| (a >> amount, NonZero)),
        "s_ashr_i32" => word!(|a, amount| (a.sar(amount), NonZero)),
        "s_add_co_u32" => word!(|a, b| carry(a.carrying_add(b, false.into()))),
        "s_sub_co_u32" => word!(|a, b| carry(a.borrowing_sub(b, false.into()))),
        "s_add_co_ci_u32" => word!(|a, b; scc| carry(a.carrying_add(b, scc))),
        "s_sub_co_ci_u32" => word!(|a, b; scc| carry(a.borrowing_sub(b, scc))),
        "s_add_co_i32" => word!(|a, b| (a + b, Is(a.add_overflows(b)))),
        "s_sub_co_i32" => word!(|a, b| (a - b, Is(((a ^ b) & (a ^ (a - b))).bit(31)))),
        "s_mul_hi_u32" => word!(|a, b| (a.mul_hi(b), Kept)),
        "s_mul_hi_i32" => word!(|a, b| (a.mul_hi_signed(b), Kept)),
        "s_ashr_i64" => wide!(|a, amount| (a.sar(amount.lo), NonZero)),
        "s_lshl1_add_u32" => word!(|a, b| shift_add(a, 1, b)),
        "s_lshl2_add_u32" => word!(|a, b| shift_add(a, 2, b)),
        "s_lshl3_add_u32" => word!(|a, b| shift_add(a, 3, b)),
        "s_lshl4_add_u32" => word!(|a, b| shift_add(a, 4, b)),
        "s_min_u32" => word!(|a, b| (a.min(b), Is(a.lt(b)))),
        "s_max_u32" => word!(|a, b| (a.max(b), Is(a.ge(b)))),
        "s_min_i32" => word!(|a, b| (a.min_signed(b), Is(a.lt_signed(b)))),
        "s_max_i32" => word!(|a, b| (a.max_signed(b), Is(!a.lt_signed(b)))),
        "s_abs_i32" => word!(|a| (a.max_signed(a.negated()), NonZero)),
        "s_absdiff_i32" => word!(|a, b| ((a - b).max_signed(b - a), NonZero)),
        "s_sext_i32_i8" => word!(|a| (a.sign_extend(8), Kept)),
        "s_sext_i32_i16" => word!(|a| (a.sign_extend(16), Kept)),

        "s_bfm_b32" => word!(|width, offset| (width.ones() << offset, Kept)),
        "s_bfm_b64" => wide!(|width, offset| (ones(width.lo & 63) << offset.lo, Kept)),
        "s_bfe_u32" => word!(|a, field| {
            let width = field.field(16, 7);
            ((a >> field) & width.lt(32).select(width.ones(), u32::MAX), NonZero)
        }),
        "s_bfe_i32" => {
            word!(|a, field| (signed_field(Wide::signed(a.sar(field)), field).lo, NonZero))
        }
        "s_bfe_u64" => wide!(|a, field| (
            (a >> field.lo).zip(ones(field.lo.field(16, 7)), |a, mask| a & mask),
            NonZero
        )),
        "s_bfe_i64" => wide!(|a, field| (signed_field(a.sar(field.lo), field.lo), NonZero)),
        "s_brev_b32" => word!(|a| (reverse_bits(a), Kept)),
        "s_brev_b64" => wide!(|a| (Wide { lo: reverse_bits(a.hi), hi: reverse_bits(a.lo) }, Kept)),
        "s_bitreplicate_b64_b32" => {
            wide!(|a| (Wide { lo: doubled(a.lo), hi: doubled(a.lo >> 16) }, Kept))
        }
        "s_wqm_b32" | "s_wqm_b64" => wide!(|a| (a.zip(a, |a, _| any_in_quad(a) * 15), NonZero)),
        "s_quadmask_b32" | "s_quadmask_b64" => {
            wide!(|a| (Wide::unsigned(quads(a.lo) | quads(a.hi) << 8), NonZero))
        }
        "s_bcnt1_i32_b32" | "s_bcnt1_i32_b64" => {
            wide!(|a| (Wide::unsigned(a.lo.count_ones() + a.hi.count_ones()), NonZero))
        }
        "s_bcnt0_i32_b32" => word!(|a| ((!a).count_ones(), NonZero)),
        "s_bcnt0_i32_b64" => {
            wide!(|a| (Wide::unsigned((!a.lo).count_ones() + (!a.hi).count_ones()), NonZero))
        }
        "s_clz_i32_u32" => word!(|a| (first_one(a), Kept)),
        "s_cls_i32" => word!(|a| (first_one(a ^ a.sar(31)), Kept)),
        "s_clz_i32_u64" => wide!(|a| (first_of(a.hi, a.lo, Word::leading_zeros), Kept)),
        "s_cls_i32_i64" => wide!(|a| (
            first_of(a.hi ^ a.hi.sar(31), a.lo ^ a.hi.sar(31), Word::leading_zeros),
            Kept
        )),
        "s_ctz_i32_b32" | "s_ctz_i32_b64" => {
            wide!(|a| (first_of(a.lo, a.hi, Word::trailing_zeros), Kept))
        }
        "s_bitset0_b32" | "s_bitset0_b64" => |step| step.set_bit(|old, bit| old & !bit),
        "s_bitset1_b32" | "s_bitset1_b64" => |step| step.set_bit(|old, bit| old | bit),
        "s_bitcmp0_b32" | "s_bitcmp0_b64" => |step| step.test_bit(false),
        "s_bitcmp1_b32" | "s_bitcmp1_b64" => |step| step.test_bit(true),
        "s_pack_ll_b32_b16" => word!(|a, b| (a.with_field(16, 16, b), Kept)),
        "s_pack_lh_b32_b16" => word!(|a, b| (b.with_field(0, 16, a), Kept)),
        "s_pack_hl_b32_b16" => word!(|a, b| ((a >> 16) | (b << 16), Kept)),
        "s_pack_hh_b32_b16" => word!(|a, b| (b.with_field(0, 16, a >> 16), Kept)),

        "s_cmov_b32" | "s_cmov_b64" => |step| {
            let (new, old) = (step.scalar_pair(Slot::Src0)?, step.scalar_pair(Slot::Dst)?);
            step.finish(Wide::select(step.wave.scc, new, old), Kept)
        },
        "s_movk_i32" => |step| step.write_scalar(Slot::Dst, &[step.immediate()]),
        "s_cmovk_i32" => |step| {
            let old = step.scalar(Slot::Dst)?;
            step.write_scalar(Slot::Dst, &[step.wave.scc.select(step.immediate(), old)])
        },
        "s_addk_co_i32" => |step| {
            let (a, b) = (step.scalar(Slot::Dst)?, step.immediate());
            step.finish(Wide::unsigned(a + b), Is(a.add_overflows(b)))
        },
        "s_mulk_i32" => |step| {
            let product = step.scalar(Slot::Dst)? * step.immediate();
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

/// What a name such as `s_and_not1_saveexec_b32` says.
#[derive(Clone, Copy)]
pub(super) struct Logic {
    gate: Gate,
    /// The first source, the second, and the result.
    inverts: [bool; 3],
    exec: Exec,
}

#[derive(Clone, Copy)]
enum Gate {
    And,
    Or,
    Xor,
}

impl Logic {
    pub fn named(name: &str) -> Option<Logic> {
        let stem = name.strip_suffix("_b32").or(name.strip_suffix("_b64"))?;
        let kinds = [("_saveexec", Exec::Saved), ("_wrexec", Exec::Written), ("", Exec::Untouched)];
        let (stem, exec) =
            kinds.iter().find_map(|&(suffix, exec)| Some((stem.strip_suffix(suffix)?, exec)))?;
        let gate = match stem {
            "s_and" | "s_nand" | "s_and_not0" | "s_and_not1" => Gate::And,
            "s_or" | "s_nor" | "s_or_not0" | "s_or_not1" => Gate::Or,
            "s_xor" | "s_xnor" => Gate::Xor,
            _ => return None,
        };
        let inverts = [
            stem.ends_with("not0"),
            stem.ends_with("not1"),
            matches!(stem, "s_nand" | "s_nor" | "s_xnor"),
        ];
        Some(Logic { gate, inverts, exec })
    }

    fn apply<V: Value>(self, a: Word<V>, b: Word<V>) -> Word<V> {
        let inverted = |word: Word<V>, place: usize| if self.inverts[place] { !word } else { word };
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
    fn immediate(&self) -> Scalar<D> {
        Word::from(self.modifier(Modifier::Simm16)).sign_extend(16)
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
