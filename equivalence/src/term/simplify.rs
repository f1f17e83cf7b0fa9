//! The rewrites applied as terms are built. Each keeps the value in every state.

use super::{Head, Term, Terms};
use Term::Const;
use rjcheck_semantics::word::{Op, Value, Word, low_bits};

/// How far the rewrites that look through several operations go.
const DEPTH: u8 = 8;
/// The same for masks, which a loop over lanes builds on in every turn.
const MASK_DEPTH: u8 = 255;

impl<'a> Terms<'a> {
    /// `op` on operands that are not both constants.
    pub(super) fn binary(&'a self, op: Op, a: Term<'a>, b: Term<'a>) -> Term<'a> {
        use Op::*;
        let commutes = matches!(op, Add | Mul | MulHi | And | Or | Xor | Eq | Min | Max);
        let (a, b) = if commutes && a.rank() > b.rank() { (b, a) } else { (a, b) };
        let simpler = match b {
            _ if op == Lt && carry(a, b).is_some() => carry(a, b),
            Const(c) => with_constant(op, a, c),
            _ => with_term(op, a, b),
        };
        simpler.map_or_else(|| self.intern(Head::Op(op), &[a, b]), |word| word.0)
    }

    pub(super) fn select(&'a self, condition: Term<'a>, yes: Term<'a>, no: Term<'a>) -> Term<'a> {
        if let Some((inverse, 1)) = condition.as_op_const(Op::Xor) {
            return Term::select(inverse, no, yes);
        }
        let decided = |arm: Term<'a>, taken: usize| match arm.as_select() {
            Some(inner) if inner[0] == condition => inner[taken],
            _ => arm,
        };
        match (decided(yes, 1), decided(no, 2)) {
            (yes, no) if yes == no => yes,
            (Const(1), Const(0)) => condition,
            (Const(0), Const(1)) => (Word(condition) ^ 1).0,
            (yes, no) => self.intern(Head::Select, &[condition, yes, no]),
        }
    }

    /// Bit `lane` of `mask`.
    pub fn lane_bit(&'a self, mask: Term<'a>, lane: Term<'a>) -> Term<'a> {
        self.lane_bit_within(mask, lane, MASK_DEPTH)
    }

    fn lane_bit_within(&'a self, mask: Term<'a>, lane: Term<'a>, depth: u8) -> Term<'a> {
        let inner = |mask| self.lane_bit_within(mask, lane, depth - 1);
        let remembered = |make: &dyn Fn() -> Term<'a>| {
            let known = self.lane_bits.borrow().get(&[mask, lane]).copied();
            known.unwrap_or_else(|| {
                let bit = make();
                self.lane_bits.borrow_mut().insert([mask, lane], bit);
                bit
            })
        };
        match mask.parts() {
            Some((Head::Ballot, &[bits])) => self.at(bits, lane),
            Some((Head::Op(op @ (Op::And | Op::Or | Op::Xor)), &[a, b])) if depth > 0 => {
                remembered(&|| Term::apply(op, inner(a), inner(b)))
            }
            Some((Head::Select, &[condition, yes, no])) if depth > 0 && !mask.varies() => {
                remembered(&|| Term::select(condition, inner(yes), inner(no)))
            }
            Some((Head::Op(Op::Shl), &[Const(1), amount])) => (Word(amount) & 31).eq(Word(lane)).0,
            Some(_) if lane.known().is_none() => self.intern(Head::LaneBit, &[mask, lane]),
            _ => Word(mask).bit(Word(lane)).0,
        }
    }

    pub(super) fn ballot(&'a self, bits: Term<'a>) -> Term<'a> {
        match bits.parts() {
            _ if !bits.varies() => Word(bits).negated().0,
            Some((Head::LaneBit, &[mask, lane]))
                if lane.head() == Some(Head::Lane) && !mask.varies() =>
            {
                mask
            }
            _ => self.intern(Head::Ballot, &[bits]),
        }
    }
}

/// A term that equals `term` wherever the bit `given` is 1.
pub(super) fn assuming<'a>(mut term: Term<'a>, given: Term<'a>) -> Term<'a> {
    let follows = |bit: Term<'a>| implies(given, bit, DEPTH);
    loop {
        term = match term.parts() {
            Some(_) if follows(term) => Const(1),
            Some((Head::Select, &[condition, yes, _])) if follows(condition) => yes,
            Some((Head::Select, &[condition, _, no])) if follows((Word(condition) ^ 1).0) => no,
            Some((Head::Op(Op::And), &[a, b])) if follows(b) && a.possible_ones() == 1 => a,
            Some((Head::Op(Op::And), &[a, b])) if follows(a) && b.possible_ones() == 1 => b,
            _ => return term,
        };
    }
}

fn implies<'a>(given: Term<'a>, bit: Term<'a>, depth: u8) -> bool {
    let through = |(a, b): (Term<'a>, Term<'a>)| {
        depth > 0
            && [a, b]
                .into_iter()
                .any(|part| part.possible_ones() == 1 && implies(part, bit, depth - 1))
    };
    given == bit || given.as_op(Op::And).is_some_and(through)
}

/// A term with the same bits as `term` under `mask`, and with no operand that only feeds other bits.
fn demanded(term: Term<'_>, mask: u32, depth: u8) -> Term<'_> {
    let (Some((Head::Op(op), &[a, b])), Some(depth)) = (term.parts(), depth.checked_sub(1)) else {
        return term;
    };
    let neutral = |side: Term<'_>, other: Term<'_>| match op {
        Op::And => mask & !side.bounds().ones & other.possible_ones() == 0,
        Op::Or | Op::Xor => mask & side.possible_ones() == 0,
        _ => false,
    };
    let inner_mask = match (op, b) {
        _ if neutral(b, a) => return demanded(a, mask, depth),
        _ if neutral(a, b) => return demanded(b, mask, depth),
        (Op::And, Const(c)) => mask & c,
        (Op::Or, Const(c)) => mask & !c,
        (Op::Shl, Const(c)) => mask >> c,
        (Op::Shr, Const(c)) => mask << c,
        _ => return term,
    };
    match demanded(a, inner_mask, depth) {
        inner if inner == a => term,
        inner => Term::apply(op, inner, b),
    }
}

/// `sum < part`, if that is the carry out of adding a constant. Only the bits of the constant above the
/// other addend's alignment can carry, so all fields of an aligned record have one high address word.
fn carry<'a>(sum: Term<'a>, part: Term<'a>) -> Option<Word<Term<'a>>> {
    let (base, added) =
        sum.as_op_const(Op::Add).filter(|it| part == it.0 || part == Const(it.1))?;
    let added = added & !low_bits(base.possible_ones().trailing_zeros());
    Some(Word(base).gt(!added).word())
}

fn with_constant(op: Op, a: Term<'_>, c: u32) -> Option<Word<Term<'_>>> {
    use Op::*;
    let (word, bounds) = (Word(a), a.bounds());
    let apply = |a, c| Word(Term::apply(op, a, Const(c)));
    if let (Add | And | Or | Xor, Some((inner, first))) = (op, a.as_op_const(op)) {
        return Some(apply(inner, op.eval(first, c)));
    }
    Some(match op {
        Add | Xor | Shl | Shr | Sar if c == 0 => word,
        Sub => word + c.wrapping_neg(),
        Mul if c.is_power_of_two() => word << c.ilog2(),
        MulHi if c.is_power_of_two() && c > 1 => word >> (32 - c.ilog2()),
        And if a.possible_ones() & !c == 0 => word,
        Or if c & !bounds.ones == 0 => word,
        Min if bounds.max <= c => word,
        Max if bounds.ones >= c => word,
        Shl | Shr | Sar if c > 31 => apply(a, c & 31),
        Sar if bounds.max >> 31 == 0 => word >> c,
        Eq if bounds.max == 1 && c <= 1 => word ^ (c ^ 1),
        Eq => a.as_op_const(Add).map(|(inner, added)| apply(inner, c.wrapping_sub(added)))?,
        CountOnes => match a.as_op_const(Add).filter(|sum| sum.1 == u32::MAX)?.0.as_op(Shl)? {
            (Const(1), amount) => Word(amount) & 31,
            _ => return None,
        },
        And | Shl | Shr => {
            let used = match op {
                Shl => u32::MAX >> c,
                Shr => u32::MAX << c,
                _ => c,
            };
            match (op, demanded(a, used, DEPTH)) {
                (_, trimmed) if trimmed != a => apply(trimmed, c),
                (And, _) => return None,
                _ => shift_of_constant_op(op, a, c)?,
            }
        }
        _ => return None,
    })
}

/// Folds a shift by `c` into a constant shift or mask below it.
fn shift_of_constant_op(op: Op, a: Term<'_>, c: u32) -> Option<Word<Term<'_>>> {
    let (Head::Op(inner_op), &[inner, Const(first)]) = a.parts()? else { return None };
    let inner = Word(inner);
    Some(match (op, inner_op) {
        _ if op == inner_op && first + c < 32 => Word(Term::apply(op, inner.0, Const(first + c))),
        (Op::Shr, Op::And) => (inner >> c) & (first >> c),
        (Op::Shr, Op::Shl) if first <= c => (inner >> (c - first)) & (u32::MAX >> c),
        (Op::Shr, Op::Shl) => (inner << (first - c)) & (u32::MAX >> c),
        _ => return None,
    })
}

fn with_term<'a>(op: Op, a: Term<'a>, b: Term<'a>) -> Option<Word<Term<'a>>> {
    use Op::*;
    let apply = |a, b| Word(Term::apply(op, a, b));
    match op {
        And | Or | Min | Max if a == b => Some(Word(a)),
        Sub | Xor | Lt | LtSigned if a == b => Some(0.into()),
        Eq if a.split().0 == b.split().0 => Some(u32::from(a.split().1 == b.split().1).into()),
        // Constants move to the outside of a sum, where addresses can be told apart by them.
        Add | Sub => match (a.as_op_const(Add), b.as_op_const(Add), a.as_op(Add)) {
            (Some((a, c)), ..) => Some(apply(a, b) + c),
            (_, Some((b, c)), _) => Some(apply(a, b) + op.eval(0, c)),
            (.., Some((x, y))) if op == Sub && (x == b || y == b) => {
                Some(Word(if x == b { y } else { x }))
            }
            _ => None,
        },
        _ => None,
    }
}
