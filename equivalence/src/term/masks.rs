//! What a loop over lanes, such as a waterfall loop, does to its mask and to its values.

use super::{Head, Term, TermMap, Terms, rewrite};
use rjcheck_semantics::word::{Op, Value, Word};

impl<'a> Term<'a> {
    /// Whether it is built from the results of vector compares.
    pub fn is_mask(self) -> bool {
        self.is_mask_within(4)
    }

    fn is_mask_within(self, depth: u8) -> bool {
        match self.parts() {
            Some((Head::Op(Op::And | Op::Or | Op::Xor), args)) => {
                depth > 0 && args.iter().any(|arg| arg.is_mask_within(depth - 1))
            }
            parts => parts.is_some_and(|parts| parts.0 == Head::Ballot),
        }
    }
}

impl<'a> Terms<'a> {
    /// Whether `later` has only lanes of `earlier`, and lacks the first of them, in every state.
    pub fn drops_first_lane(&'a self, earlier: Term<'a>, later: Term<'a>) -> bool {
        let (off, on) = (Term::Const(0), Term::Const(1));
        let is_off = |lane, was, more: &[(Term<'a>, Term<'a>)]| {
            let known = [&[(self.lane_bit(earlier, lane), was)], more].concat();
            self.substitute(self.lane_bit(later, lane), &known) == off
        };
        let first = (Word(earlier).trailing_zeros() & 31).0;
        is_off(self.lane(), off, &[]) && is_off(first, on, &[(Word(earlier).eq(0).0, off)])
    }

    /// `term`, where each result of the lanes whose VGPR equals some scalar is made from that VGPR.
    pub fn unpeeled(&'a self, term: Term<'a>) -> Term<'a> {
        rewrite(term, &mut TermMap::default(), Term::is_arithmetic, |node, args| match *args {
            [condition, yes, no] => {
                let mut equal = Vec::new();
                equalities(condition, 3, &mut equal);
                Term::select(condition, self.substitute(yes, &equal), no)
            }
            _ => self.make(node.head, args),
        })
    }
}

/// The scalars that equal a vector wherever `bit` is 1, each with that vector.
fn equalities<'a>(bit: Term<'a>, depth: u8, found: &mut Vec<(Term<'a>, Term<'a>)>) {
    match bit.parts() {
        Some((Head::Op(Op::Eq), &[a, b])) if a.varies() != b.varies() => {
            found.push(if a.varies() { (b, a) } else { (a, b) })
        }
        Some((Head::Op(Op::And), parts)) if depth > 0 => {
            let bits = parts.iter().filter(|part| part.possible_ones() == 1);
            bits.for_each(|&part| equalities(part, depth - 1, found))
        }
        _ => {}
    }
}
