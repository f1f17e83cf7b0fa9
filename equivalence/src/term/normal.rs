//! A normal form, in which sums of products and other associative chains have one order.
//!
//! It can be far larger than the term, so it only serves to see whether a claim is plainly true.

use super::{Head, Term, TermMap, Terms, rewrite};
use rjcheck_semantics::word::{Op, Value, Word};

/// A longer sum or chain is left as it is.
const MAX_PARTS: usize = 64;
const MAX_DEGREE: usize = 6;

/// A sum of products modulo 2^32: the factors of each, in order, and its coefficient.
type Polynomial<'a> = Vec<(Vec<Term<'a>>, u32)>;

fn tidied(mut sum: Polynomial<'_>) -> Polynomial<'_> {
    sum.iter_mut().for_each(|(factors, _)| factors.sort_by_key(|factor| factor.key()));
    sum.sort_by(|a, b| a.0.iter().map(|it| it.key()).cmp(b.0.iter().map(|it| it.key())));
    sum.dedup_by(|later, kept| {
        let is_alike = later.0 == kept.0;
        kept.1 = kept.1.wrapping_add(if is_alike { later.1 } else { 0 });
        is_alike
    });
    sum.retain(|product| product.1 != 0);
    sum
}

fn times<'a>(a: &Polynomial<'a>, b: &Polynomial<'a>) -> Polynomial<'a> {
    let pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
    pairs.map(|(a, b)| ([&a.0[..], &b.0].concat(), a.1.wrapping_mul(b.1))).collect()
}

#[derive(Default)]
struct Normal<'a> {
    sums: TermMap<'a, Polynomial<'a>>,
    chains: TermMap<'a, (Op, Vec<Term<'a>>)>,
}

impl<'a> Normal<'a> {
    fn polynomial(&self, term: Term<'a>) -> Polynomial<'a> {
        match term {
            Term::Const(bits) => vec![(Vec::new(), bits)],
            _ => self.sums.get(&term).cloned().unwrap_or_else(|| vec![(vec![term], 1)]),
        }
    }

    fn sum(&mut self, op: Op, a: Term<'a>, b: Term<'a>) -> Option<Term<'a>> {
        let of = |term| self.polynomial(term);
        let sum = tidied(match (op, b) {
            (Op::Add, _) => [of(a), of(b)].concat(),
            (Op::Sub, _) => [of(a), times(&of(b), &of(Term::Const(u32::MAX)))].concat(),
            (Op::Mul, _) => times(&of(a), &of(b)),
            (Op::Shl, Term::Const(by)) => times(&of(a), &of(Term::Const(1 << (by & 31)))),
            _ => return None,
        });
        if sum.len() > MAX_PARTS || sum.iter().any(|product| product.0.len() > MAX_DEGREE) {
            return None;
        }
        let Word(term) = sum.iter().fold(Word::from(0), |total, (factors, coefficient)| {
            total + factors.iter().fold(Word::from(*coefficient), |all, &factor| all * Word(factor))
        });
        self.sums.entry(term).or_insert(sum);
        Some(term)
    }

    fn chain(&mut self, op: Op, a: Term<'a>, b: Term<'a>) -> Option<Term<'a>> {
        if !matches!(op, Op::And | Op::Or | Op::Xor | Op::Min | Op::Max) {
            return None;
        }
        let parts = |term: Term<'a>| match self.chains.get(&term) {
            Some((same, parts)) if *same == op => parts.clone(),
            _ => vec![term],
        };
        let mut all = [parts(a), parts(b)].concat();
        all.sort_by_key(|part| std::cmp::Reverse(part.key()));
        let kept = all.chunk_by(|a, b| a == b).filter(|same| op != Op::Xor || same.len() % 2 == 1);
        let all: Vec<_> = kept.map(|same| same[0]).collect();
        if all.len() > MAX_PARTS {
            return None;
        }
        let term =
            all.iter().copied().reduce(|a, b| Term::apply(op, a, b)).unwrap_or(Term::Const(0));
        if all.len() > 1 {
            self.chains.entry(term).or_insert((op, all));
        }
        Some(term)
    }
}

impl<'a> Terms<'a> {
    pub fn normal(&'a self, term: Term<'a>) -> Term<'a> {
        let mut normal = Normal::default();
        let enter = |term: Term<'a>| !term.head().is_some_and(Head::binds_lane);
        rewrite(term, &mut TermMap::default(), enter, |node, args| {
            let ordered = match (node.head, args) {
                (Head::Op(op), &[a, b]) => normal.sum(op, a, b).or_else(|| normal.chain(op, a, b)),
                _ => None,
            };
            ordered.unwrap_or_else(|| self.make(node.head, args))
        })
    }
}
