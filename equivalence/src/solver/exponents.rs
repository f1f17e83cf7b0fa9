//! Splits a float query by whether the exponent of each operand is the lowest, the highest or between.
//!
//! The cases are no easier for z3 as they are. But within one of them, two circuits that compute the
//! same in different formats have many steps that are equal, which [`super::matching`] then finds.

use super::query::{Id, Query, Step};
use super::{Answer, Bounds, Solver};
use rjcheck_semantics::word::Op;
use std::ops::RangeInclusive;
use std::time::Instant;

/// How many exponents a query is split by: those of the first operation.
const EXPONENTS: usize = 2;
/// The largest exponent fields of f16, of f32 and bf16, and of f64.
const HIGHEST: [u32; 3] = [0x1f, 0xff, 0x7ff];

/// A range for each of some steps.
pub type Case = Vec<(Id, RangeInclusive<u32>)>;

impl Query {
    /// The steps that are tested as the exponent field of a float is, each with its highest value.
    fn exponents(&self) -> impl Iterator<Item = (Id, u32)> {
        let with_constant = |id: Id, wanted: Op| match self.steps[id as usize] {
            Step::Op(op, a, b) if op == wanted => match self.steps[b as usize] {
                Step::Const(bits) => Some((a, bits)),
                _ => None,
            },
            _ => None,
        };
        (0..self.steps.len() as Id).filter_map(move |id| {
            let (field, _) = with_constant(id, Op::Eq).filter(|it| it.1 == 0)?;
            let (shifted, highest) =
                with_constant(field, Op::And).filter(|it| HIGHEST.contains(&it.1))?;
            with_constant(shifted, Op::Shr).map(|_| (field, highest))
        })
    }

    /// Cases that cover every input between them, the likeliest to be hard first.
    fn cases(&self) -> Vec<Case> {
        self.exponents().take(EXPONENTS).fold(vec![Case::new()], |cases, (field, highest)| {
            let classes = [1..=highest - 1, 0..=0, highest..=highest];
            let extended =
                |case: Case| classes.clone().map(|it| [&case[..], &[(field, it)]].concat());
            cases.into_iter().flat_map(extended).collect()
        })
    }
}

impl Solver {
    /// The answer, if `query` has exponents and a first try settles each case of them.
    pub(super) fn by_exponent(&self, query: &Query, bounds: Bounds) -> Option<Answer> {
        query.exponents().next()?;
        let deadline = Instant::now().checked_add(bounds.budget.time);
        for case in query.cases() {
            match self.by_matching(query, &case, || bounds.until(deadline)) {
                Answer::Impossible => {}
                Answer::Unknown(_) => return None,
                found => return Some(found),
            }
        }
        Some(Answer::Impossible)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::Posed;
    use crate::term::Terms;
    use rjcheck_semantics::float::{BF16, Control, arithmetic::add};
    use rjcheck_semantics::word::Word;

    /// Whether `a + b` and `-a - b` can differ in size, or else the operands can be `planted`.
    fn answer(planted: Option<[u32; 2]>) -> Option<Answer> {
        let arena = bumpalo::Bump::new();
        let terms = Terms::new(&arena);
        let [a, b] = [0, 1].map(|index| Word(terms.parameter(index)) & 0xffff);
        let [sum, negated] = [(a, false), (a ^ BF16.sign_bit(), true)]
            .map(|(a, subtracts)| BF16.magnitude(add(BF16, a, b, subtracts, Control::ieee())));
        let is_planted = planted.map_or(false.into(), |[x, y]| a.eq(x) & b.eq(y));
        let query = Posed::new(sum.ne(negated) | is_planted, &[]).query;
        let answer = Solver::default().by_exponent(&query, Bounds::default());
        assert!(!matches!(&answer, Some(Answer::Possible(inputs)) if !query.holds(inputs)));
        answer
    }

    #[test]
    fn the_cases_prove_two_adders_equal_and_hide_no_input() {
        assert_eq!(answer(None), Some(Answer::Impossible));
        for planted in [[0x7f35, 0x00b5], [0x1235, 0x0035]] {
            assert!(matches!(answer(Some(planted)), Some(Answer::Possible(_))), "{planted:x?}");
        }
    }
}
