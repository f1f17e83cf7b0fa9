//! Terms as a value domain.

use super::simplify::assuming;
use super::{Head, Term, Terms};
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::float::arithmetic::Basic;
use rjcheck_semantics::float::{Control, E8M0, Format};
use rjcheck_semantics::matrix::{Arithmetic, Matrix, Product, Summation, TILE_VGPRS};
use rjcheck_semantics::word::{Value, Wide, Word};
use std::array;
use std::borrow::Cow;

#[derive(Clone, Copy)]
pub struct Symbolic<'a> {
    pub terms: &'a Terms<'a>,
    /// Treat matrix products as sums of real numbers, whose order and grouping do not matter.
    pub regroup: bool,
}

impl<'a> Domain for Symbolic<'a> {
    type Value = Term<'a>;
    type Vector = Term<'a>;

    fn constant(bits: u32) -> Term<'a> {
        Term::Const(bits)
    }

    fn splat(self, word: Word<Term<'a>>) -> Term<'a> {
        word.0
    }

    fn lane_ids(self) -> Term<'a> {
        self.terms.lane()
    }

    fn map<const N: usize, const M: usize>(
        self,
        inputs: [&Term<'a>; N],
        op: impl Fn([Word<Term<'a>>; N]) -> [Word<Term<'a>>; M],
    ) -> [Term<'a>; M] {
        op(inputs.map(|&term| Word(term))).map(|word| word.0)
    }

    fn lane_bits(self, mask: Word<Term<'a>>) -> Term<'a> {
        match mask.0 {
            Term::Const(u32::MAX) => Term::Const(1),
            mask => self.terms.lane_bit(mask, self.terms.lane()),
        }
    }

    fn ballot(self, bits: &Term<'a>) -> Word<Term<'a>> {
        Word(self.terms.ballot(*bits))
    }

    fn read_lane(self, vector: &Term<'a>, lane: Word<Term<'a>>) -> Word<Term<'a>> {
        Word(self.terms.at(*vector, lane.0))
    }

    fn permute(self, vector: &Term<'a>, sources: &Term<'a>) -> Term<'a> {
        self.terms.at(*vector, *sources)
    }

    fn write_lanes(self, target: &mut Term<'a>, mask: Word<Term<'a>>, new: &Term<'a>) {
        *target = Term::select(self.lane_bits(mask), *new, *target);
    }

    fn active<'v>(self, vector: &'v Term<'a>, mask: Word<Term<'a>>) -> Cow<'v, Term<'a>> {
        match self.lane_bits(mask) {
            Term::Const(_) => Cow::Borrowed(vector),
            active => Cow::Owned(assuming(*vector, active)),
        }
    }

    fn restated(
        self,
        op: Basic,
        format: Format,
        operands: [&Term<'a>; 3],
        control: Control<Term<'a>>,
    ) -> Option<Term<'a>> {
        super::floats::restated(op, format, operands.map(|&term| Word(term)), control)
            .map(|it| it.0)
    }

    fn restated_double(
        self,
        operands: &[[Term<'a>; 2]; 3],
        control: Control<Term<'a>>,
    ) -> Option<[Term<'a>; 2]> {
        let operands = operands.map(|[lo, hi]| Wide { lo: Word(lo), hi: Word(hi) });
        super::floats::restated_double(operands, control).map(|it| [it.lo.0, it.hi.0])
    }

    fn multiply(
        self,
        product: &Product<'_, Self>,
        c: &[Term<'a>; TILE_VGPRS],
    ) -> [Term<'a>; TILE_VGPRS] {
        let (terms, lane) = (self.terms, self.terms.lane());
        let (a, b) = (self.pieces(&product.a), self.pieces(&product.b));
        let mut c = *c;
        let factors = if product.index.is_empty() {
            let mut pairs: Vec<_> = a.into_iter().zip(b).map(|(a, b)| [a, b]).collect();
            // A chain of stepwise sums is one longer stepwise sum.
            if (self.regroup || product.arithmetic.summation == Summation::Stepwise)
                && let Some((earlier, start)) = self.earlier_product(product.arithmetic, &c)
            {
                pairs.splice(..0, earlier.as_chunks().0.iter().copied());
                c = start;
            }
            if self.regroup {
                let is_zero = |piece: &Term<'a>| {
                    piece.args()[1..].iter().all(|&dword| dword == Term::Const(0))
                };
                pairs.retain(|pair| !pair.iter().any(is_zero));
                pairs.sort_by_key(|pair| pair.map(Term::key));
            }
            pairs.into_flattened()
        } else {
            [vec![terms.make(Head::Vectors, product.index)], a, b].concat()
        };
        let product = terms.make(Head::Product(product.arithmetic), &factors);
        array::from_fn(|vgpr| {
            terms.make(Head::Element { vgpr: vgpr as u8 }, &[product, lane, c[vgpr]])
        })
    }
}

impl<'a> Symbolic<'a> {
    /// Each piece holds the terms of row i for lane i, wherever the layout put them.
    fn pieces(self, matrix: &Matrix<'_, Self>) -> Vec<Term<'a>> {
        let rows = [0, 16].map(|half| ((Word(self.terms.lane()) & 15) | half).0);
        let pieces = matrix.pieces().map(|piece| {
            let (scale, code) = match matrix.scale_of(&piece) {
                Some((scales, &codes)) => (scales.format, self.terms.at(codes, rows[scales.half])),
                None => (E8M0, Term::Const(E8M0.one())),
            };
            let dwords = matrix.vgprs[piece.vgprs]
                .iter()
                .map(|&dword| self.terms.at(dword, rows[piece.half]));
            let args: Vec<_> = [code].into_iter().chain(dwords).collect();
            self.terms.make(Head::Piece { element: matrix.element, scale }, &args)
        });
        pieces.collect()
    }

    /// If `c` is the whole result of a dense product with the same arithmetic: its factors and its C.
    fn earlier_product(
        self,
        arithmetic: Arithmetic,
        c: &[Term<'a>; TILE_VGPRS],
    ) -> Option<(&'a [Term<'a>], [Term<'a>; TILE_VGPRS])> {
        let unrounded = self.terms.unrounded.borrow();
        let sums = c.map(|c| *unrounded.get(&c).unwrap_or(&c));
        let product = *sums[0].args().first()?;
        let whole = (0..).zip(sums).all(|(vgpr, sum)| {
            sum.head() == Some(Head::Element { vgpr })
                && sum.args()[..2] == [product, self.terms.lane()]
        });
        let dense = product.args().first().and_then(|first| first.head()) != Some(Head::Vectors);
        (whole && dense && product.head() == Some(Head::Product(arithmetic)))
            .then(|| (product.args(), sums.map(|sum| sum.args()[2])))
    }

    /// Notes that `rounded`, an f16 result widened again, is its product's sum over the reals.
    pub fn note_rounded(self, rounded: Term<'a>) {
        let is_sum = |term: &Term<'a>| matches!(term.head(), Some(Head::Element { .. }));
        let nodes =
            super::reachable([rounded], |term| if is_sum(&term) { &[] } else { term.args() });
        if let [sum] = nodes.into_iter().filter(is_sum).collect::<Vec<_>>()[..] {
            self.terms.unrounded.borrow_mut().insert(rounded, sum);
        }
    }
}
