//! Scalar arithmetic, logic and compares.

use super::operands::SOURCES;
use super::{Done, Handler, Step, Stop, compare};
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
        "s_bfm_b32" => word!(|width, offset| (width.ones() << offset, Kept)),
        "s_bfe_u32" => word!(|a, field| {
            let width = field.field(16, 7);
            ((a >> field) & width.lt(32).select(width.ones(), u32::MAX), NonZero)
        }),
        "s_pack_ll_b32_b16" => word!(|a, b| (a.with_field(16, 16, b), Kept)),
        "s_pack_lh_b32_b16" => word!(|a, b| (b.with_field(0, 16, a), Kept)),
        "s_pack_hl_b32_b16" => word!(|a, b| ((a >> 16) | (b << 16), Kept)),
        "s_pack_hh_b32_b16" => word!(|a, b| (b.with_field(0, 16, a >> 16), Kept)),
        "s_movk_i32" => |step| {
            let immediate = Word::from(step.modifier(Modifier::Simm16));
            step.write_scalar(Slot::Dst, &[immediate.sign_extend(16)])
        },
        _ if compare_of(name).is_some() => |step| {
            let ((accepts, sign_bit), [a, b]) =
                (compare_of(step.name()).ok_or(Stop::NoSemantics)?, step.scalars()?);
            step.wave.scc = accepts.holds(compare::integers(sign_bit, a, b));
            Ok(())
        },
        _ if logic::<D::Value>(name, &["_b32", "_b64"]).is_some() => |step| {
            let (op, [a, b]) =
                (logic(step.name(), &["_b32", "_b64"]).ok_or(Stop::NoSemantics)?, step.scalars()?);
            step.finish(a.zip(b, op), NonZero)
        },
        _ if logic::<D::Value>(name, &["_saveexec_b32"]).is_some() => |step| {
            let op = logic(step.name(), &["_saveexec_b32"]).ok_or(Stop::NoSemantics)?;
            let (source, old) = (step.scalar(Slot::Src0)?, step.exec());
            step.wave.set_sgpr(Sgpr::EXEC_LO, op(source, old));
            step.write_scalar(Slot::Dst, &[old])?;
            step.wave.scc = step.exec().ne(0);
            Ok(())
        },
        _ => return None,
    })
}

fn carry<V>((result, carry): (Word<V>, Bit<V>)) -> (Word<V>, Scc<V>) {
    (result, Is(carry))
}

fn compare_of(name: &str) -> Option<(compare::Accepts, u64)> {
    let (accepts, ty) = compare::parse(name).filter(|_| name.starts_with("s_cmp_"))?;
    Some((accepts, compare::sign_bit(ty)?))
}

type Logic<V> = fn(Word<V>, Word<V>) -> Word<V>;

/// The bitwise operation in a name that ends in one of `suffixes`.
fn logic<V: Value>(name: &str, suffixes: &[&str]) -> Option<Logic<V>> {
    Some(match suffixes.iter().find_map(|suffix| name.strip_suffix(suffix))? {
        "s_and" => |a, b| a & b,
        "s_or" => |a, b| a | b,
        "s_xor" => |a, b| a ^ b,
        "s_nand" => |a, b| !(a & b),
        "s_nor" => |a, b| !(a | b),
        "s_xnor" => |a, b| !(a ^ b),
        "s_and_not0" => |a, b| !a & b,
        "s_or_not0" => |a, b| !a | b,
        "s_and_not1" => |a, b| a & !b,
        "s_or_not1" => |a, b| a | !b,
        _ => return None,
    })
}

impl<D: Domain> Step<'_, D> {
    fn scalars<const N: usize>(&mut self) -> Result<[Wide<D::Value>; N], Stop> {
        let mut sources = [0.into(); N];
        for (source, slot) in sources.iter_mut().zip(SOURCES) {
            *source = self.scalar_pair(slot)?;
        }
        Ok(sources)
    }

    /// Writes as much of `result` as `Dst` holds, and SCC.
    fn finish(&mut self, result: Wide<D::Value>, scc: Scc<D::Value>) -> Done {
        let words: &[Scalar<D>] =
            &[result.lo, result.hi][..usize::from(self.operand(Slot::Dst)?.dwords)];
        match scc {
            Kept => {}
            NonZero => {
                self.wave.scc =
                    words.iter().fold(false.into(), |any: Bit<_>, word| any | word.ne(0))
            }
            Is(bit) => self.wave.scc = bit,
        }
        self.write_scalar(Slot::Dst, words)
    }
}
