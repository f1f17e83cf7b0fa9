//! Queries without their multipliers. Where both sides multiply the same numbers, it is enough that
//! equal factors give equal products, and z3 sees that far sooner than it matches two circuits.

use super::query::{Posed, Query};
use crate::term::{Head, Term, TermMap, Terms, rewrite};
use bumpalo::Bump;
use rjcheck_semantics::word::{Bit, Op, Value, Word, low_bits};

/// More products than this are not compared with each other.
const MAX_PRODUCTS: usize = 48;

/// What is true of the word `product` that `op` gives of `small` and `large`.
fn lemmas<V: Value>(op: Op, small: Word<V>, large: Word<V>, product: Word<V>) -> Bit<V> {
    let are_round = ((small | large) & low_bits(16)).eq(0);
    match op {
        Op::Mul => (are_round | small.eq(0)).implies(product.eq(0)),
        _ => product.le(small) & small.bit(31).implies(product.ge(1 << 30)),
    }
}

impl Query {
    /// A query that has an answer wherever this one has, with an unknown for each product of unknowns.
    pub(super) fn without_multipliers(&self) -> Option<Query> {
        if !(1..=MAX_PRODUCTS).contains(&(self.count(Op::Mul) + self.count(Op::MulHi))) {
            return None;
        }
        let arena = Bump::new();
        let (terms, mut inputs) = (Terms::new(&arena), 0..);
        let root = *self.evaluate(|| terms.parameter(inputs.next().unwrap_or(0))).last()?;
        let mut known = Bit::from(true);
        let root =
            rewrite(root, &mut TermMap::default(), Term::is_arithmetic, |node, args| {
                match (node.head, args) {
                    (
                        Head::Op(op @ (Op::Mul | Op::MulHi)),
                        &[a @ Term::Node(_), b @ Term::Node(_)],
                    ) => {
                        let [small, large] = [Word(a).min(Word(b)), Word(a).max(Word(b))];
                        let product = Word(terms.make(Head::Abstract(op), &[small.0, large.0]));
                        let has_its_bits = (product & !Term::Node(node).possible_ones()).eq(0);
                        known = known & has_its_bits & lemmas(op, small, large, product);
                        (product & Term::Node(node).possible_ones()).0
                    }
                    _ => terms.make(node.head, args),
                }
            });
        Some(Posed::new(Bit(root) & known, &[]).query)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::edge_word;
    use rand::SeedableRng;

    #[test]
    fn the_lemmas_hold_of_real_products() {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        for _ in 0..200_000 {
            let (a, b) = (edge_word(&mut random), edge_word(&mut random));
            for op in [Op::Mul, Op::MulHi] {
                let holds = lemmas(op, Word(a.min(b)), Word(a.max(b)), Word(op.eval(a, b)));
                assert_eq!(holds.0, 1, "{op:?} {a:#x} {b:#x}");
            }
        }
    }
}
