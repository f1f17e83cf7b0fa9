//! Float operations that are another one in disguise. Each is restated before it becomes a circuit,
//! since no solver matches two different multipliers or adders quickly.

use super::Term;
use rjcheck_semantics::float::arithmetic::{self, Basic};
use rjcheck_semantics::float::{Control, Format, Rounding, double};
use rjcheck_semantics::word::{Wide, Word};

/// `op` on `[a, b, c]` by way of a simpler operation, or with its operands in their one order.
pub(super) fn restated<'a>(
    op: Basic,
    format: Format,
    [a, b, c]: [Word<Term<'a>>; 3],
    control: Control<Term<'a>>,
) -> Option<Word<Term<'a>>> {
    let plainly = |op, [a, b, c]: [Word<Term<'a>>; 3]| {
        restated(op, format, [a, b, c], control).unwrap_or_else(|| match op {
            Basic::Mul => arithmetic::mul(format, a, b, control),
            Basic::Fma => arithmetic::fma(format, [a, b, c], control),
            _ => arithmetic::add(format, a, b, op == Basic::Sub, control),
        })
    };
    let (one, sign) = (format.one(), format.sign_bit());
    let keeps_zeros = control.rounding.known().is_some_and(|it| it != Rounding::Down as u32);
    Some(match (op, b.known(), c.known()) {
        (Basic::Sub, ..) => return None,
        // Only which of two NaNs wins depends on the order.
        _ if a.0.rank() > b.0.rank() => (format.is_nan(a) & format.is_nan(b))
            .select(a | format.quiet_bit(), plainly(op, [b, a, c])),
        (Basic::Fma, Some(factor), _) if factor & !sign == one => {
            plainly(Basic::Add, [format.is_nan(a).select(a, a ^ (factor & sign)), c, c])
        }
        (Basic::Fma, _, Some(zero)) if zero == sign && keeps_zeros => {
            plainly(Basic::Mul, [a, b, b])
        }
        (Basic::Add, ..) if a.0 == b.0 => {
            let two = Word::from(one + (1 << format.fraction_bits()));
            plainly(Basic::Mul, [a, two, two])
        }
        _ => return None,
    })
}

/// `a * b + c` in f64, with its factors in their one order, or its addends if it is a sum.
pub(super) fn restated_double<'a>(
    [a, b, c]: [Wide<Term<'a>>; 3],
    control: Control<Term<'a>>,
) -> Option<Wide<Term<'a>>> {
    let is_sum = b.eq(double::ONE.into()).known() == Some(true);
    let (other, swapped) = if is_sum { (c, [c, b, a]) } else { (b, [b, a, c]) };
    let rank = |code: Wide<Term<'a>>| [code.hi.0.rank(), code.lo.0.rank()];
    (rank(a) > rank(other)).then(|| {
        let result =
            restated_double(swapped, control).unwrap_or_else(|| double::fma(swapped, control));
        Wide::select(double::is_nan(a) & double::is_nan(other), double::quiet(a), result)
    })
}
