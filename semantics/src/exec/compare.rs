//! Vector compares. The mnemonic names the relation and the type.

use super::{Done, Handler, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::arithmetic::{self, Relation};
use crate::float::{Control, F16, F32};
use crate::isa::Slot;
use crate::word::{Bit, Value, Wide};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// A relation, as the set of orderings that it accepts.
#[derive(Clone, Copy)]
pub(super) struct Accepts(u8);

impl Accepts {
    pub fn named(relation: &str) -> Option<Accepts> {
        Some(Accepts(match relation {
            "lt" => LESS,
            "eq" => EQUAL,
            "le" => LESS | EQUAL,
            "gt" => GREATER,
            "lg" | "ne" => LESS | GREATER,
            "ge" => GREATER | EQUAL,
            "o" => LESS | EQUAL | GREATER,
            "u" => UNORDERED,
            _ => !Accepts::named(relation.strip_prefix('n')?)?.0,
        }))
    }

    #[inline(always)]
    pub fn holds<V: Value>(self, relation: Relation<V>) -> Bit<V> {
        let accepts = |ordering| self.0 & ordering != 0;
        (relation.less & accepts(LESS))
            | (relation.equal & accepts(EQUAL))
            | (relation.greater & accepts(GREATER))
            | (relation.unordered & accepts(UNORDERED))
    }
}

/// The relation and the type in a name such as `v_cmp_lt_u32`.
pub(super) fn parse(name: &str) -> Option<(Accepts, &str)> {
    let mut parts = name.split('_').skip(2);
    Some((Accepts::named(parts.next()?)?, parts.next()?))
}

/// Orders two integers, which are signed if `sign_bit` is not 0.
#[inline(always)]
pub(super) fn integers<V: Value>(sign_bit: u64, a: Wide<V>, b: Wide<V>) -> Relation<V> {
    let [a, b] = [a, b].map(|side| side.zip(sign_bit.into(), |word, sign| word ^ sign));
    let below = |a: Wide<V>, b: Wide<V>| a.hi.lt(b.hi) | (a.hi.eq(b.hi) & a.lo.lt(b.lo));
    Relation { less: below(a, b), equal: a.eq(b), greater: below(b, a), unordered: false.into() }
}

/// The sign bit of an integer type such as `i16`, or 0 if it is unsigned.
pub(super) fn sign_bit(ty: &str) -> Option<u64> {
    Some(match ty {
        "u16" | "u32" | "u64" => 0,
        "i16" => 1 << 15,
        "i32" => 1 << 31,
        "i64" => 1 << 63,
        _ => return None,
    })
}

pub(super) fn handler<D: Domain>(name: &str) -> Option<Handler<D>> {
    let (_, ty) = parse(name).filter(|_| name.starts_with("v_cmp"))?;
    (matches!(ty, "f32" | "f16") || sign_bit(ty).is_some()).then_some(compare)
}

fn compare<D: Domain>(step: &mut Step<'_, D>) -> Done {
    let (accepts, ty) = parse(step.name()).ok_or(Stop::NoSemantics)?;
    // `clamp` only makes a compare raise exceptions.
    step.take_clamp();
    let ([a, a_hi], [b, b_hi]) = (step.source_pair(Slot::Src0)?, step.source_pair(Slot::Src1)?);
    let bits = match sign_bit(ty) {
        Some(sign_bit) => each_lane!(step.domain, |a, a_hi, b, b_hi| {
            accepts
                .holds(integers(sign_bit, Wide { lo: a, hi: a_hi }, Wide { lo: b, hi: b_hi }))
                .word()
        }),
        None => {
            let format = if ty == "f32" { F32 } else { F16 };
            let keep = Control::of(step.wave.mode(), format).keep_inputs;
            each_lane!(step.domain, |a, b| accepts
                .holds(arithmetic::compare(format, a, b, keep))
                .word())
        }
    };
    step.write_mask(&bits)
}
