//! A question for the solver, cut loose from the terms that it came from.
//!
//! Inputs are numbered in order of use, so the same computation on other registers is the same
//! query. That is the key under which its answer is kept.

use crate::term::{Head, Term, TermMap, reachable};
use rjcheck_semantics::word::{Bit, Op, Value, Word};
use rjcheck_semantics::world::Input;
use rustc_hash::FxHashMap;

/// The position of a step in its query.
pub type Id = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Const(u32),
    /// The next input, of which only `bits` can be set.
    Input {
        bits: u32,
        is_mode: bool,
    },
    Op(Op, Id, Id),
    Select(Id, Id, Id),
}

/// Straight-line code. The question is whether some input makes its last step 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub steps: Vec<Step>,
}

/// The solver knows what arithmetic computes. Every other term is an input to it.
fn operands(term: Term<'_>) -> &[Term<'_>] {
    if term.is_arithmetic() { term.args() } else { &[] }
}

/// The terms under `roots` that are inputs to the solver.
pub fn leaves<'a>(roots: impl IntoIterator<Item = Term<'a>>) -> Vec<Term<'a>> {
    let mut nodes = reachable(roots, operands);
    nodes.retain(|&term| !term.is_arithmetic());
    nodes
}

/// A leaf as a function and its arguments. A memory, a product or a mask is part of the function.
pub fn application(leaf: Term<'_>) -> ((Option<Head>, Option<Term<'_>>), &[Term<'_>]) {
    match (leaf.head(), leaf.args()) {
        (
            head @ Some(Head::Load { .. } | Head::Element { .. } | Head::LaneBit | Head::Ballot),
            [first, rest @ ..],
        ) => ((head, Some(*first)), rest),
        (head, args) => ((head, None), args),
    }
}

/// `claim`, and that the leaves in it give equal results for equal arguments.
fn with_congruence<'a>(mut claim: Bit<Term<'a>>, extra: &[Term<'a>]) -> Bit<Term<'a>> {
    let mut known = TermMap::<()>::default();
    let mut applications = FxHashMap::<_, Vec<Term<'a>>>::default();
    let mut pending = leaves([claim.0].into_iter().chain(extra.iter().copied()));
    pending.reverse();
    while let Some(leaf) = pending.pop() {
        if known.insert(leaf, ()).is_some() {
            continue;
        }
        let (function, args) = application(leaf);
        let others = applications.entry(function).or_default();
        let mut compared = Vec::new();
        for &other in others.iter() {
            let pairs = args.iter().zip(application(other).1);
            let same = pairs.fold(Bit::from(true), |same, (&a, &b)| same & Word(a).eq(Word(b)));
            if same.known() != Some(false) {
                claim = claim & same.implies(Word(leaf).eq(Word(other)));
                compared.push(same.0);
            }
        }
        others.push(leaf);
        pending.extend(leaves(compared).into_iter().filter(|leaf| !known.contains_key(leaf)));
    }
    claim
}

/// A query, and which of its steps computes each term.
pub struct Posed<'a> {
    pub query: Query,
    pub steps: TermMap<'a, Id>,
}

impl<'a> Posed<'a> {
    /// Asks whether `claim` can hold. The query also computes each of `extra`.
    pub fn new(claim: Bit<Term<'a>>, extra: &[Term<'a>]) -> Posed<'a> {
        Posed::as_it_is(with_congruence(claim, extra), extra)
    }

    /// Likewise, but each leaf may be anything, whatever its arguments are.
    pub fn as_it_is(Bit(root): Bit<Term<'a>>, extra: &[Term<'a>]) -> Posed<'a> {
        let (mut steps, mut ids) = (Vec::new(), TermMap::<Id>::default());
        let mut stack: Vec<_> = [root].iter().chain(extra).map(|&term| (term, false)).collect();
        while let Some((term, ready)) = stack.pop() {
            if !ready {
                if !ids.contains_key(&term) {
                    stack.push((term, true));
                    stack.extend(operands(term).iter().rev().map(|&arg| (arg, false)));
                }
                continue;
            }
            steps.push(match (term, term.parts()) {
                (Term::Const(bits), _) => Step::Const(bits),
                (_, Some((Head::Op(op), [a, b]))) => Step::Op(op, ids[a], ids[b]),
                (_, Some((Head::Select, [c, a, b]))) => Step::Select(ids[c], ids[a], ids[b]),
                _ => Step::Input {
                    bits: term.possible_ones(),
                    is_mode: term.head() == Some(Head::Input(Input::Mode)),
                },
            });
            ids.insert(term, steps.len() as Id - 1);
        }
        if ids[&root] as usize != steps.len() - 1 {
            steps.push(Step::Op(Op::Or, ids[&root], ids[&root]));
        }
        Posed { query: Query { steps }, steps: ids }
    }
}

impl Query {
    /// About how much memory z3 takes to turn the query into gates. It does not stop while it does that.
    pub fn circuit_bytes(&self) -> u64 {
        const BYTES_PER_GATE: u64 = 400;
        let is_constant = |id: Id| matches!(self.steps[id as usize], Step::Const(_));
        let gates = self.steps.iter().map(|step| match *step {
            Step::Const(_) | Step::Input { .. } => 0,
            Step::Op(Op::Shl | Op::Shr | Op::Sar | Op::And | Op::Or, _, by) if is_constant(by) => 0,
            Step::Op(Op::MulHi, ..) => 8192,
            Step::Op(Op::Mul, ..) => 2048,
            Step::Op(Op::And | Op::Or | Op::Xor | Op::Eq, ..) | Step::Select(..) => 32,
            Step::Op(..) => 160,
        });
        BYTES_PER_GATE * gates.sum::<u64>()
    }

    /// How many of its steps are `op` on two unknowns.
    pub fn count(&self, op: Op) -> usize {
        let is_unknown = |id: Id| !matches!(self.steps[id as usize], Step::Const(_));
        let is_counted = |step: &&Step| matches!(**step, Step::Op(it, a, b) if it == op && is_unknown(a) && is_unknown(b));
        self.steps.iter().filter(is_counted).count()
    }

    pub fn inputs(&self) -> impl Iterator<Item = Id> {
        (0..)
            .zip(&self.steps)
            .filter(|(_, step)| matches!(step, Step::Input { .. }))
            .map(|(id, _)| id)
    }

    pub fn holds(&self, inputs: &[u32]) -> bool {
        self.values(inputs).last() == Some(&1)
    }

    /// The value of every step. Inputs that are missing are 0.
    pub fn values<V: Value>(&self, inputs: &[V]) -> Vec<V> {
        let mut inputs = inputs.iter().copied();
        self.evaluate(|| inputs.next().unwrap_or(V::constant(0)))
    }

    /// The value of every step, with each input taken from `input`.
    pub fn evaluate<V: Value>(&self, mut input: impl FnMut() -> V) -> Vec<V> {
        rjcheck_semantics::cancel::checkpoint();
        let mut values: Vec<V> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            values.push(step.apply(&values, &mut input));
        }
        values
    }
}

impl Step {
    /// Its value, from those of the steps before it.
    #[inline]
    pub fn apply<V: Value>(self, earlier: &[V], input: impl FnOnce() -> V) -> V {
        let value = |id: Id| earlier[id as usize];
        match self {
            Step::Const(bits) => V::constant(bits),
            Step::Input { bits, .. } => (Word(input()) & bits).0,
            Step::Op(op, a, b) => V::apply(op, value(a), value(b)),
            Step::Select(c, a, b) => V::select(value(c), value(a), value(b)),
        }
    }
}
