//! Vector and scalar compares. The mnemonic names the relation and the type.

use super::{Done, Step, Stop};
use crate::domain::Domain;
use crate::each_lane;
use crate::float::arithmetic::{self, Relation};
use crate::float::{Control, F16, F32, Format, double};
use crate::isa::Slot;
use crate::word::{Bit, Value, Wide};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// A relation, as the set of orderings that it accepts.
#[derive(Clone, Copy)]
struct Accepts(u8);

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

/// What a name such as `v_cmp_lt_u32` says.
#[derive(Clone, Copy)]
pub(super) struct Form {
    scalar: bool,
    /// `None` for a class test.
    accepts: Option<Accepts>,
    operands: Operands,
}

impl Form {
    pub fn named(name: &str) -> Option<Form> {
        let [unit, "cmp" | "cmpx", relation, ty] = name.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let operands = match ty {
            "u16" | "u32" | "u64" => Operands::Integer(0),
            "i16" => Operands::Integer(1 << 15),
            "i32" => Operands::Integer(1 << 31),
            "i64" => Operands::Integer(1 << 63),
            "f16" => Operands::Float(F16),
            "f32" => Operands::Float(F32),
            "f64" => Operands::Double,
            _ => return None,
        };
        let accepts = if relation == "class" { None } else { Some(Accepts::named(relation)?) };
        Some(Form { scalar: unit == "s", accepts, operands })
    }

    pub fn run<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        // `clamp` only makes a compare raise exceptions.
        step.take_clamp();
        let Some(accepts) = self.accepts else { return self.class(step) };
        if self.scalar {
            let (a, b) = (step.scalar_pair(Slot::Src0)?, step.scalar_pair(Slot::Src1)?);
            step.wave.scc = accepts.holds(match self.operands {
                Operands::Integer(sign_bit) => integers(sign_bit, a, b),
                Operands::Float(format) => {
                    let [a, b] = [a, b].map(|side| side.lo.field(0, format.bits()));
                    arithmetic::compare(format, a, b, step.control(format).keep_inputs)
                }
                Operands::Double => return Err(Stop::NoSemantics),
            });
            return Ok(());
        }
        let [bits] = match self.operands {
            Operands::Integer(sign_bit) => {
                let sources = step.source_pairs()?;
                step.map_pairs(
                    &sources,
                    #[inline(always)]
                    |[a, b, _]| [accepts.holds(integers(sign_bit, a, b)).word()],
                )
            }
            Operands::Float(format) => {
                let ([a, b], keep) = (step.sources()?, step.control(format).keep_inputs);
                [each_lane!(step.domain, |a, b| accepts
                    .holds(arithmetic::compare(format, a, b, keep))
                    .word())]
            }
            Operands::Double => {
                let (sources, keep) =
                    (step.source_pairs()?, Control::of_double(step.wave.mode()).keep_inputs);
                step.map_pairs(
                    &sources,
                    #[inline(always)]
                    |[a, b, _]| [accepts.holds(double::compare(a, b, keep)).word()],
                )
            }
        };
        step.write_mask(&bits)
    }

    fn class<D: Domain>(self, step: &mut Step<'_, D>) -> Done {
        let [[lo, hi], [mask, _], _] = step.source_pairs()?;
        let (format, code) = match self.operands {
            Operands::Float(format) => (format, lo),
            _ => (F32, each_lane!(step.domain, |lo, hi| double::classmate(Wide { lo, hi }))),
        };
        step.write_mask(&each_lane!(step.domain, |code, mask| mask
            .bit(arithmetic::class(format, code))
            .word()))
    }
}
