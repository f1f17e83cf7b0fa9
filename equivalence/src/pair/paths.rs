//! Follows every path through a pair with terms for values.

use super::Problem;
use super::compare::{Comparison, compare};
use super::log::Backend;
use crate::term::{Head, Store, Symbolic, Term};
use rjcheck_semantics::isa::Vgpr;
use rjcheck_semantics::word::{Bit, Op, Wide, Word};
use rjcheck_semantics::world::{Approximation, Input, Space, Transfer};

/// A pair with more paths than this is undecided.
pub const MAX_PATHS: usize = 1024;

/// One way through both sides.
pub struct Path<'a> {
    /// The conditions that were branched on, and how each went.
    pub decisions: Vec<(Term<'a>, bool)>,
    pub sides: Comparison<Symbolic<'a>, Term<'a>>,
}

impl<'a> Path<'a> {
    /// All that holds on this path, in every lane.
    pub fn premises(&self) -> Vec<Bit<Term<'a>>> {
        let decided = self.decisions.iter().map(|&(condition, taken)| Bit(condition) ^ !taken);
        let all = decided.chain(self.sides.premises.iter().map(|&premise| Bit(premise)));
        all.filter(|premise| premise.known() != Some(true)).collect()
    }
}

struct Explorer<'a> {
    domain: Symbolic<'a>,
    /// The decisions to repeat, and then the new ones.
    decisions: Vec<(Term<'a>, bool)>,
}

/// The address of dword `index` of a transfer.
pub fn dword_address<'a>(space: Space, [lo, hi]: [Term<'a>; 2], index: u8) -> [Term<'a>; 2] {
    let address = Wide { lo: Word(lo), hi: Word(hi) } + (4 * u64::from(index)).into();
    [address.lo.0, if space == Space::Global { address.hi.0 } else { Term::Const(0) }]
}

impl<'a> Backend<Symbolic<'a>> for Explorer<'a> {
    type Memory = Term<'a>;

    fn input(&mut self, input: Input) -> Word<Term<'a>> {
        Word(self.domain.terms.make(Head::Input(input), &[]))
    }

    fn vgpr(&mut self, vgpr: Vgpr) -> Term<'a> {
        self.domain.terms.make(Head::Vgpr(vgpr), &[self.domain.terms.lane()])
    }

    fn reply(&mut self, event: u16, index: u8) -> Term<'a> {
        self.domain.terms.make(Head::Reply { event, index }, &[self.domain.terms.lane()])
    }

    fn memory(&mut self, space: Space, epoch: u16) -> Term<'a> {
        self.domain.terms.make(Head::Memory { space, epoch }, &[])
    }

    fn load(
        &mut self,
        memory: &Term<'a>,
        transfer: &Transfer<Symbolic<'a>>,
        index: u8,
    ) -> Term<'a> {
        let address = dword_address(transfer.space, transfer.address, index);
        self.domain.terms.load(transfer.space, *memory, address, transfer.bytes.min(4))
    }

    fn store(
        &mut self,
        memory: &mut Term<'a>,
        transfer: &Transfer<Symbolic<'a>>,
        data: &[Term<'a>],
        limit: Option<u32>,
    ) {
        let (terms, Transfer { space, route, address, bytes, lanes }) =
            (self.domain.terms, transfer);
        let head = Head::Store { route: *route, bytes: *bytes, limit };
        let store = Store {
            head,
            bytes: (*bytes).into(),
            before: *memory,
            lanes: lanes.0,
            address: *address,
            data: terms.keep(data),
        };
        *memory = terms.store(*space, store);
    }

    fn decide(&mut self, condition: Bit<Term<'a>>) -> bool {
        let (condition, inverted) = match condition.0.as_op_const(Op::Xor) {
            Some((inverse, 1)) => (inverse, true),
            _ => (condition.0, false),
        };
        let earlier = self
            .decisions
            .iter()
            .find(|decision| decision.0 == condition)
            .map(|decision| decision.1);
        inverted
            ^ earlier.unwrap_or_else(|| {
                self.decisions.push((condition, false));
                false
            })
    }

    fn approximate(
        &mut self,
        of: Approximation,
        inputs: &[Term<'a>],
        mode: Word<Term<'a>>,
    ) -> Term<'a> {
        self.domain.terms.make(Head::Approximate(of), &[&[mode.0], inputs].concat())
    }

    fn note_product(&mut self, results: &[Term<'a>]) {
        results.iter().for_each(|&result| self.domain.note_rounded(result));
    }
}

/// Every path, unless there are more than [`MAX_PATHS`]. Some may be impossible.
pub fn explore<'a>(domain: Symbolic<'a>, problem: &Problem) -> Option<Vec<Path<'a>>> {
    let programs = problem.programs();
    let (mut explorer, mut paths) = (Explorer { domain, decisions: Vec::new() }, Vec::new());
    while paths.len() < MAX_PATHS {
        let sides = compare(domain, problem, &programs, &mut explorer, false);
        paths.push(Path { decisions: explorer.decisions.clone(), sides });
        // The next path goes the other way at the last decision that has one left.
        let Some(last) = explorer.decisions.iter().rposition(|decision| !decision.1) else {
            return Some(paths);
        };
        explorer.decisions.truncate(last + 1);
        explorer.decisions[last].1 = true;
    }
    None
}
