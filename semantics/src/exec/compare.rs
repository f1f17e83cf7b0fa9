//! Vector and scalar compares. The row gives the relation and the type.

use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::arithmetic::{self, Relation};
use crate::float::{Control, F16, F32, Format, double};
use crate::isa::{self, Compare, Number, Slot};
use crate::word::{Bit, Value, Wide};

#[inline(always)]
fn holds<V: Value>(accepted: isa::Relation, relation: Relation<V>) -> Bit<V> {
    (relation.less & accepted.less)
        | (relation.equal & accepted.equal)
        | (relation.greater & accepted.greater)
        | (relation.unordered & accepted.unordered)
}

/// Orders two integers, which are signed if `sign_bit` is not 0.
#[inline(always)]
fn integers<V: Value>(sign_bit: u64, a: Wide<V>, b: Wide<V>) -> Relation<V> {
    let biased = |side: Wide<V>| side.zip(sign_bit.into(), |word, sign| word ^ sign);
    let (a, b) = (biased(a), biased(b));
    Relation { less: a.lt(b), equal: a.eq(b), greater: b.lt(a), unordered: false.into() }
}

#[derive(Clone, Copy)]
enum Operands {
    /// With this sign bit, or 0 if they are unsigned.
    Integer(u64),
    Float(Format),
    Double,
}

pub(super) fn run<D: Domain>(step: &mut Step<'_, D>, compare: Compare) -> Done {
    let operands = match compare.number {
        Number::Unsigned(_) => Operands::Integer(0),
        Number::Signed(bits) => Operands::Integer(1 << (bits - 1)),
        Number::Float(16) => Operands::Float(F16),
        Number::Float(32) => Operands::Float(F32),
        Number::Float(_) => Operands::Double,
    };
    // `clamp` only makes a compare raise exceptions.
    step.take_clamp();
    let Some(accepts) = compare.relation else { return class(step, operands) };
    if step.find(Slot::Sdst).is_none() {
        let (a, b) = (step.scalar_pair(Slot::Src0)?, step.scalar_pair(Slot::Src1)?);
        step.wave.scc = holds(
            accepts,
            match operands {
                Operands::Integer(sign_bit) => integers(sign_bit, a, b),
                Operands::Float(format) => {
                    let [a, b] = [a, b].map(|side| side.lo.field(0, format.bits()));
                    arithmetic::compare(format, a, b, step.control(format).keep_inputs)
                }
                Operands::Double => return Err(Stop::NoSemantics),
            },
        );
        return Ok(());
    }
    let [bits] = match operands {
        Operands::Integer(sign_bit) => {
            let sources = step.source_pairs()?;
            step.map_pairs(
                &sources,
                #[inline(always)]
                |[a, b, _]| [holds(accepts, integers(sign_bit, a, b)).word()],
            )
        }
        Operands::Float(format) => {
            let ([a, b], keep) = (step.sources()?, step.control(format).keep_inputs);
            [each_lane!(step.domain, |a, b| holds(
                accepts,
                arithmetic::compare(format, a, b, keep)
            )
            .word())]
        }
        Operands::Double => {
            let (sources, keep) =
                (step.source_pairs()?, Control::of_double(step.wave.mode()).keep_inputs);
            step.map_pairs(
                &sources,
                #[inline(always)]
                |[a, b, _]| [holds(accepts, double::compare(a, b, keep)).word()],
            )
        }
    };
    step.write_mask(&bits)
}

fn class<D: Domain>(step: &mut Step<'_, D>, operands: Operands) -> Done {
    let [[lo, hi], [mask, _], _] = step.source_pairs()?;
    let (format, code) = match operands {
        Operands::Float(format) => (format, lo),
        _ => (F32, each_lane!(step.domain, |lo, hi| double::classmate(Wide { lo, hi }))),
    };
    step.write_mask(&each_lane!(step.domain, |code, mask| mask
        .bit(arithmetic::class(format, code))
        .word()))
}
