//! The symbolic domain: shared terms that simplify as they are built.
//!
//! A VGPR is one term, not 32: it may mention [`Head::Lane`], which stands for any lane. Reading
//! lane 5 substitutes 5 for it. So a lanewise rewrite gives one obligation for the whole wave.

mod domain;
mod expand;
mod floats;
mod lanes;
mod masks;
mod memory;
mod normal;
mod simplify;
#[cfg(test)]
mod tests;

pub use domain::Symbolic;
pub use expand::Products;
pub use memory::Store;

use bumpalo::Bump;
use rjcheck_semantics::bits::Known;
use rjcheck_semantics::float::Format;
use rjcheck_semantics::isa::Vgpr;
use rjcheck_semantics::matrix::{Arithmetic, Element};
use rjcheck_semantics::word::{Op, Value, low_bits};
use rjcheck_semantics::world::{Approximation, Input, Route, Space};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};

/// What a node computes. Its arguments are listed in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Op(Op),
    /// \[condition, yes, no]
    Select,
    /// The number of the lane in question.
    Lane,
    Input(Input),
    /// An entry value. \[lane]
    Vgpr(Vgpr),
    /// What an event returned. \[lane]
    Reply {
        event: u16,
        index: u8,
    },
    /// A result that no source defines exactly, opaque to the solver. \[mode, inputs...]
    Approximate(Approximation),
    /// A word of a number that is left open: the same in all lanes and on both sides.
    Parameter(u32),
    /// An operation that the solver is not told about. \[a, b]
    Abstract(Op),
    /// A word of the one address at which two memories are compared.
    Probe(u8),
    /// \[mask, lane]
    LaneBit,
    /// \[the bit of each lane]
    Ballot,

    /// A memory as it is after so many events.
    Memory {
        space: Space,
        epoch: u16,
    },
    /// A memory after one write by each lane. \[memory, lanes, address low, address high, data...]
    Store {
        route: Route,
        bytes: u8,
        limit: Option<u32>,
    },
    /// \[memory, address low, address high, lane]; the lane is 0 unless the memory is private.
    Load {
        bytes: u8,
    },
    /// A byte that no store has touched. \[address low, address high, lane]
    Byte {
        space: Space,
        epoch: u16,
    },

    /// Consecutive k of each row of a matrix. \[scale, dwords...]
    Piece {
        element: Element,
        scale: Format,
    },
    /// All lanes of some VGPRs, such as the indices of a sparse matrix. \[dwords...]
    Vectors,
    /// \[a piece of A, a piece of B, ...], or with an index \[index, pieces of A..., pieces of B...]
    Product(Arithmetic),
    /// A result of a product, opaque to the solver. \[product, lane, c]
    Element {
        vgpr: u8,
    },
}

impl Head {
    /// What is known of a node in every state, from what is known of its arguments.
    fn bounds(self, arg: impl Fn(usize) -> Known) -> Known {
        match self {
            Head::Op(op) => Known::apply(op, arg(0), arg(1)),
            Head::Select => arg(1).either(arg(2)),
            Head::Lane => Known::at_most(31),
            Head::LaneBit => Known::at_most(1),
            Head::Byte { .. } => Known::at_most(0xff),
            Head::Load { bytes } => Known::at_most(low_bits(8 * u32::from(bytes))),
            _ => Known::ANY,
        }
    }

    /// Whether it speaks of all lanes at once, so that `Lane` in its arguments is not the lane in question.
    pub fn binds_lane(self) -> bool {
        matches!(self, Head::Ballot | Head::Store { .. } | Head::Piece { .. } | Head::Vectors)
    }
}

pub struct Node<'a> {
    id: u32,
    terms: &'a Terms<'a>,
    pub head: Head,
    pub args: &'a [Term<'a>],
    known: Known,
    /// Whether it depends on the lane in question.
    varies: bool,
    /// A hash that ignores which registers are named, so that operands sort alike in every shape.
    outline: u64,
}

#[derive(Clone, Copy)]
pub enum Term<'a> {
    Const(u32),
    Node(&'a Node<'a>),
}

impl<'a> Term<'a> {
    fn key(self) -> u64 {
        match self {
            Term::Const(bits) => u64::from(bits),
            Term::Node(node) => 1 << 32 | u64::from(node.id),
        }
    }

    pub fn parts(self) -> Option<(Head, &'a [Term<'a>])> {
        match self {
            Term::Const(_) => None,
            Term::Node(node) => Some((node.head, node.args)),
        }
    }

    pub fn head(self) -> Option<Head> {
        Some(self.parts()?.0)
    }

    pub fn args(self) -> &'a [Term<'a>] {
        self.parts().map_or(&[], |parts| parts.1)
    }

    /// The operands, if this is an application of `op`.
    pub fn as_op(self, op: Op) -> Option<(Term<'a>, Term<'a>)> {
        match self.parts()? {
            (Head::Op(mine), &[a, b]) if mine == op => Some((a, b)),
            _ => None,
        }
    }

    /// The operands, if this is an application of `op` to a term and a constant.
    pub fn as_op_const(self, op: Op) -> Option<(Term<'a>, u32)> {
        let (a, b) = self.as_op(op)?;
        Some((a, b.known()?))
    }

    pub fn as_select(self) -> Option<[Term<'a>; 3]> {
        self.parts().filter(|parts| parts.0 == Head::Select)?.1.try_into().ok()
    }

    pub fn varies(self) -> bool {
        matches!(self, Term::Node(node) if node.varies)
    }

    fn bounds(self) -> Known {
        match self {
            Term::Const(bits) => Known::exactly(bits),
            Term::Node(node) => node.known,
        }
    }

    /// The bits that are not always 0.
    pub fn possible_ones(self) -> u32 {
        !self.bounds().zeros
    }

    /// The order of operands that commute. Constants come last.
    fn rank(self) -> (bool, u64, u64) {
        (self.known().is_some(), self.outline(), self.key())
    }

    /// Whether it is an operation on words of one lane.
    pub fn is_arithmetic(self) -> bool {
        matches!(self.head(), Some(Head::Op(_) | Head::Select))
    }

    fn outline(self) -> u64 {
        match self {
            Term::Const(bits) => u64::from(bits),
            Term::Node(node) => node.outline,
        }
    }
}

impl PartialEq for Term<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Term<'_> {}

impl Hash for Term<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.key());
    }
}

impl Value for Term<'_> {
    fn constant(bits: u32) -> Self {
        Term::Const(bits)
    }

    fn apply(op: Op, a: Self, b: Self) -> Self {
        match (a, b) {
            (Term::Const(a), Term::Const(b)) => Term::Const(op.eval(a, b)),
            (Term::Node(node), _) | (_, Term::Node(node)) => node.terms.binary(op, a, b),
        }
    }

    fn select(condition: Self, yes: Self, no: Self) -> Self {
        match condition {
            Term::Const(0) => no,
            Term::Const(_) => yes,
            Term::Node(node) => node.terms.select(condition, yes, no),
        }
    }

    fn known(self) -> Option<u32> {
        match self {
            Term::Const(bits) => Some(bits),
            Term::Node(_) => None,
        }
    }
}

pub type TermMap<'a, T = Term<'a>> = FxHashMap<Term<'a>, T>;

/// The terms of one check. Equal nodes are the same node.
pub struct Terms<'a> {
    arena: &'a Bump,
    nodes: RefCell<FxHashMap<(Head, &'a [Term<'a>]), &'a Node<'a>>>,
    /// For each lane that was read, what each term is there.
    lanes: RefCell<TermMap<'a, TermMap<'a>>>,
    /// The bit of each mask in each lane that was asked for.
    lane_bits: RefCell<FxHashMap<[Term<'a>; 2], Term<'a>>>,
    /// Rounded results of products, and the sums that they stand for over the reals.
    unrounded: RefCell<TermMap<'a>>,
}

impl<'a> Terms<'a> {
    pub fn new(arena: &'a Bump) -> Self {
        let nodes = FxHashMap::with_capacity_and_hasher(256, FxBuildHasher);
        Terms {
            arena,
            nodes: nodes.into(),
            lanes: Default::default(),
            lane_bits: Default::default(),
            unrounded: Default::default(),
        }
    }

    /// How many nodes there are.
    pub fn size(&self) -> usize {
        self.nodes.borrow().len()
    }

    /// The node as given, or the constant that it must be.
    fn intern(&'a self, head: Head, args: &[Term<'a>]) -> Term<'a> {
        let found = {
            // Shortens the key's lifetime to that of `args`.
            let nodes = self.nodes.borrow();
            let nodes: &FxHashMap<(Head, &[Term<'a>]), &'a Node<'a>> = &nodes;
            nodes.get(&(head, args)).copied()
        };
        if let Some(node) = found {
            return Term::Node(node);
        }
        let known = head.bounds(|index| args[index].bounds());
        if let Some(bits) = known.value() {
            return Term::Const(bits);
        }
        let anonymous = match head {
            Head::Vgpr(_) | Head::Element { .. } | Head::Input(Input::Sgpr(_)) => 0,
            _ => args.iter().fold(FxBuildHasher.hash_one(head), |hash, arg| {
                FxBuildHasher.hash_one((hash, arg.outline()))
            }),
        };
        if self.size().is_multiple_of(1 << 10) {
            rjcheck_semantics::cancel::checkpoint();
        }
        let mut nodes = self.nodes.borrow_mut();
        let node = &*self.arena.alloc(Node {
            id: nodes.len() as u32,
            terms: self,
            head,
            args: self.arena.alloc_slice_copy(args),
            known,
            varies: head == Head::Lane || !head.binds_lane() && args.iter().any(|arg| arg.varies()),
            outline: anonymous,
        });
        nodes.insert((head, node.args), node);
        Term::Node(node)
    }

    /// `head` applied to `args`, simplified.
    pub fn make(&'a self, head: Head, args: &[Term<'a>]) -> Term<'a> {
        match (head, args) {
            (Head::Op(op), &[a, b]) => Term::apply(op, a, b),
            (Head::Select, &[condition, yes, no]) => Term::select(condition, yes, no),
            (Head::LaneBit, &[mask, lane]) => self.lane_bit(mask, lane),
            (Head::Ballot, &[bits]) => self.ballot(bits),
            (Head::Store { .. }, &[memory, Term::Const(0), ..]) => memory,
            _ => self.intern(head, args),
        }
    }

    pub fn lane(&'a self) -> Term<'a> {
        self.intern(Head::Lane, &[])
    }

    pub fn parameter(&'a self, index: u32) -> Term<'a> {
        self.intern(Head::Parameter(index), &[])
    }

    /// `term` with each of `values` put in, as far as arithmetic leads to them.
    pub fn substitute(&'a self, term: Term<'a>, values: &[(Term<'a>, Term<'a>)]) -> Term<'a> {
        let mut done = values.iter().copied().filter(|it| it.0.known().is_none()).collect();
        rewrite(term, &mut done, Term::is_arithmetic, |node, args| self.make(node.head, args))
    }

    /// `term` in `lane`, which is below 32.
    pub fn at(&'a self, term: Term<'a>, lane: Term<'a>) -> Term<'a> {
        if !term.varies() || lane.head() == Some(Head::Lane) {
            return term;
        }
        // Taken out while in use: simplifying may read another lane.
        let mut done = self.lanes.borrow_mut().remove(&lane).unwrap_or_default();
        done.insert(self.lane(), lane);
        let result =
            rewrite(term, &mut done, Term::varies, |node, args| self.make(node.head, args));
        self.lanes.borrow_mut().insert(lane, done);
        result
    }
}

/// Rebuilds `root` from the leaves up, without recursion. `done` holds the terms that already
/// have a replacement, and terms that `enter` rejects stay as they are.
pub fn rewrite<'a>(
    root: Term<'a>,
    done: &mut TermMap<'a>,
    enter: impl Fn(Term<'a>) -> bool,
    mut build: impl FnMut(&'a Node<'a>, &[Term<'a>]) -> Term<'a>,
) -> Term<'a> {
    let (mut stack, mut args) = (vec![(root, false)], Vec::new());
    while let Some((term, ready)) = stack.pop() {
        let Term::Node(node) = term else { continue };
        if ready {
            args.clear();
            args.extend(node.args.iter().map(|arg| *done.get(arg).unwrap_or(arg)));
            done.insert(term, build(node, &args));
        } else if !done.contains_key(&term) && enter(term) {
            stack.push((term, true));
            stack.extend(node.args.iter().rev().map(|&arg| (arg, false)));
        }
    }
    *done.get(&root).unwrap_or(&root)
}

/// The nodes under `roots`, each once. Of each, only the arguments that `below` gives are entered.
pub fn reachable<'a>(
    roots: impl IntoIterator<Item = Term<'a>>,
    below: impl Fn(Term<'a>) -> &'a [Term<'a>],
) -> Vec<Term<'a>> {
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    let mut stack: Vec<_> = roots.into_iter().collect();
    while let Some(term) = stack.pop() {
        if term.head().is_some() && seen.insert(term) {
            found.push(term);
            stack.extend(below(term).iter().rev());
        }
    }
    found
}
