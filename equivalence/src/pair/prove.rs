//! Proves claims about one path, by the cheapest means that works.

use super::Problem;
use super::paths::Path;
use crate::solver::{Answer, Effort, Posed, Solver, application, leaves};
use crate::state::{Cell, State};
use crate::term::{Head, Products, Term, TermMap, Terms, reachable, rewrite};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::word::{Bit, Op, Word};
use rustc_hash::FxHashSet;
use std::time::Instant;

/// A spelled-out query with more inputs than this is not asked.
const MAX_LEAVES: usize = 700;
/// Nor is one with more approximate results. Each two are compared, and no witness may lean on them.
const MAX_APPROXIMATIONS: usize = 31;
/// How many B0 nodes an A0 node is compared with.
const MAX_CANDIDATES: usize = 64;

pub const PRODUCT: &str = "a matrix product";

pub enum Outcome {
    Proved,
    /// Entry states on which the claim may fail. Only a replay can tell.
    Doubted(Vec<State>),
    Unknown(String),
}

/// What a search has to give. Pinning down one state takes more work than showing that there is one.
#[derive(PartialEq, Eq)]
enum Wanted {
    Existence,
    State,
}

/// Something that has to be 1 in every lane in which all of `given` are.
#[derive(Clone)]
pub struct Claim<'a> {
    pub given: Vec<Bit<Term<'a>>>,
    pub holds: Bit<Term<'a>>,
}

impl<'a> From<Bit<Term<'a>>> for Claim<'a> {
    fn from(holds: Bit<Term<'a>>) -> Self {
        Claim { given: Vec::new(), holds }
    }
}

pub struct Prover<'a, 's> {
    pub terms: &'a Terms<'a>,
    solver: &'s Solver,
    deadline: Option<Instant>,
    effort: Effort,
    has_looped: bool,
    premises: Vec<Bit<Term<'a>>>,
    /// What each term is known to equal on this path.
    equal: TermMap<'a>,
}

impl<'a, 's> Prover<'a, 's> {
    pub fn new(
        terms: &'a Terms<'a>,
        solver: &'s Solver,
        problem: &Problem,
        path: &Path<'a>,
        effort: Effort,
    ) -> Self {
        let (premises, mut equal) = (path.premises(), TermMap::default());
        for premise in &premises {
            match (premise.0.as_op_const(Op::Xor), premise.0.as_op_const(Op::Eq)) {
                (Some((inverse, 1)), _) => equal.insert(inverse, Term::Const(0)),
                (_, Some((term, value))) => equal.insert(term, Term::Const(value)),
                _ => None,
            };
        }
        let (deadline, has_looped) =
            (problem.pair.deadline, path.sides.b0.has_looped || path.sides.a0.has_looped);
        let mut prover = Prover { terms, solver, deadline, effort, has_looped, premises, equal };
        // An empty mask has no bit in the lane in question, which the solver cannot see for itself.
        for &(condition, _) in path.decisions.iter().filter(|decision| decision.1) {
            if let Some((mask, 0)) = condition.as_op_const(Op::Eq).filter(|it| it.0.is_mask()) {
                let is_off = !Bit(prover.on_path(terms.lane_bit(mask, terms.lane())));
                prover.premises.push(is_off);
            }
        }
        prover
    }

    /// `term`, with what the path fixes put in.
    pub fn on_path(&mut self, term: Term<'a>) -> Term<'a> {
        if self.equal.is_empty() {
            return term;
        }
        let term =
            rewrite(term, &mut self.equal, |_| true, |node, args| self.terms.make(node.head, args));
        if self.has_looped { self.terms.unpeeled(term) } else { term }
    }

    /// Rewrites each store, ballot and matrix piece in `a0` to one in `b0` with provably equal
    /// arguments. The solver sees these as inputs, so it could not match them itself.
    pub fn merge(&self, b0: &[Term<'a>], a0: &mut [Term<'a>]) {
        let spanning = |roots: &[Term<'a>]| {
            let mut nodes = reachable(roots.iter().copied(), Term::args);
            nodes.retain(|node| node.head().is_some_and(Head::binds_lane));
            nodes
        };
        let (b0_nodes, a0_nodes) = (spanning(b0), spanning(a0));
        let shared: FxHashSet<_> = b0_nodes.iter().copied().collect();
        if a0_nodes.iter().all(|node| shared.contains(node)) {
            return;
        }
        let mut done = TermMap::default();
        for root in a0 {
            *root = rewrite(
                *root,
                &mut done,
                |term| !shared.contains(&term),
                |node, args| {
                    let built = self.terms.make(node.head, args);
                    if !node.head.binds_lane()
                        || built.head() != Some(node.head)
                        || shared.contains(&built)
                    {
                        return built;
                    }
                    let claims = b0_nodes
                        .iter()
                        .filter_map(|&other| Some((other, self.same_arguments(built, other)?)));
                    let mut claims = claims.take(MAX_CANDIDATES);
                    claims
                        .find(|(_, claims)| claims.iter().all(|claim| self.holds_abstractly(claim)))
                        .map_or(built, |found| found.0)
                },
            );
        }
    }

    /// What makes two nodes that span all lanes equal.
    fn same_arguments(&self, a0: Term<'a>, b0: Term<'a>) -> Option<Vec<Claim<'a>>> {
        let equal = |(&a, &b): (&Term<'a>, &Term<'a>)| Word(a).eq(Word(b));
        let pairs = a0.args().iter().zip(b0.args());
        if a0.head() != b0.head() || a0.args().len() != b0.args().len() {
            return None;
        }
        let Some((store, other)) = a0.as_store().zip(b0.as_store()) else {
            return Some(pairs.map(|pair| equal(pair).into()).collect());
        };
        let [active, other_active] =
            [store.lanes, other.lanes].map(|lanes| self.terms.lane_bit(lanes, self.terms.lane()));
        let written =
            pairs.skip(2).map(|pair| Claim { given: vec![Bit(active)], holds: equal(pair) });
        (store.before == other.before)
            .then(|| [equal((&active, &other_active)).into()].into_iter().chain(written).collect())
    }

    fn ask(&self, posed: &Posed<'a>) -> Answer {
        self.solver.answer(&posed.query, self.effort, self.deadline)
    }

    /// Whether `bit` reads a VGPR in another lane than its own.
    fn crosses_lanes(&self, bit: Term<'a>) -> bool {
        let crosses = |leaf: &Term<'a>| matches!(leaf.parts(), Some((Head::Vgpr(_), &[lane])) if lane.varies() && lane != self.terms.lane());
        leaves([bit]).iter().any(crosses)
    }

    /// Whether `bit` is 0 once sums and chains are in order.
    fn is_plainly_false(&self, bit: Term<'a>) -> bool {
        self.terms.normal(bit) == Term::Const(0)
    }

    /// Tries `claim` with masks and loads as free inputs, and with only the premises that share an input with it.
    pub fn holds_abstractly(&self, claim: &Claim<'a>) -> bool {
        if claim.holds.known() == Some(true)
            || claim.given.iter().any(|given| given.known() == Some(false))
        {
            return true;
        }
        let mut fails = !claim.holds;
        let mut unused: Vec<_> = claim
            .given
            .iter()
            .chain(&self.premises)
            .map(|&premise| (premise, leaves([premise.0])))
            .collect();
        let mut inputs: FxHashSet<_> =
            if unused.is_empty() { Vec::new() } else { leaves([fails.0]) }.into_iter().collect();
        while let Some(index) =
            unused.iter().position(|(_, leaves)| leaves.iter().any(|leaf| inputs.contains(leaf)))
        {
            let (premise, leaves) = unused.remove(index);
            fails = fails & premise;
            inputs.extend(leaves);
        }
        if fails.known() == Some(true) {
            return false;
        }
        // Each turn of a loop reads another lane, and it seldom matters whether two are the same.
        if self.has_looped && self.ask(&Posed::as_it_is(fails, &[])) == Answer::Impossible {
            return true;
        }
        let (posed, broken) = (Posed::new(fails, &[]), (!claim.holds).0);
        let in_groups = || self.terms.in_lane_groups(broken);
        if self.solver.answer(&posed.query, Effort::Recall, None) == Answer::Impossible
            || in_groups().is_some_and(|mut all| all.all(|it| it == Term::Const(0)))
        {
            return true;
        }
        let crosses = self.crosses_lanes(broken);
        let unrouted = || Posed::as_it_is(Bit(self.terms.without_routing(fails.0)), &[]);
        let in_lane = |lane| self.is_plainly_false(self.terms.at(broken, Term::Const(lane)));
        let is_plain =
            || self.is_plainly_false(broken) || crosses && (0..LANES as u32).all(in_lane);
        self.effort > Effort::Recall && is_plain()
            || crosses && self.ask(&unrouted()) == Answer::Impossible
            || self.ask(&posed) == Answer::Impossible
    }

    pub fn prove(&self, claim: &Claim<'a>) -> Outcome {
        if self.holds_abstractly(claim) {
            return Outcome::Proved;
        }
        let fails = claim
            .given
            .iter()
            .chain(&self.premises)
            .fold(!claim.holds, |fails, &premise| fails & premise);
        match self.search(fails, Products::Opaque, Wanted::State) {
            Outcome::Doubted(mut states) => {
                // No entry state is known to give an opaque product its value, except where A and B are 0.
                if let Outcome::Doubted(more) = self.search(fails, Products::Vanish, Wanted::State)
                {
                    states.extend(
                        more.into_iter()
                            .filter(|state| !states.contains(state))
                            .collect::<Vec<_>>(),
                    );
                }
                Outcome::Doubted(states)
            }
            outcome => outcome,
        }
    }

    /// What the solver has to guess at in `claim`, if anything.
    pub fn opaque_part(&self, claim: &Claim<'a>) -> Option<&'static str> {
        let roots = claim.given.iter().chain(&self.premises).chain([&claim.holds]);
        opaque_part(roots.map(|bit| bit.0))
    }

    /// Looks for an entry state that takes this path and meets its premises in all lanes.
    pub fn find_entry(&self) -> Outcome {
        let everywhere = |premise: &Bit<Term<'a>>| {
            Word(self.terms.make(Head::Ballot, &[premise.0])).eq(u32::MAX)
        };
        self.search(
            self.premises
                .iter()
                .fold(true.into(), |all: Bit<_>, premise| all & everywhere(premise)),
            Products::Opaque,
            Wanted::Existence,
        )
    }

    /// Looks for an entry state on which `wanted` is 1. It is `Proved` that there is none.
    fn search(&self, wanted: Bit<Term<'a>>, products: Products, result: Wanted) -> Outcome {
        let too_large =
            || Outcome::Unknown("the memory accesses are too many to compare byte by byte".into());
        let Some(wanted) = self.terms.expand(wanted.0, products) else { return too_large() };
        if let Term::Const(bit) = wanted {
            return if bit == 0 {
                Outcome::Proved
            } else {
                Outcome::Doubted(vec![State::default()])
            };
        }
        let mut inputs = reachable([wanted], |term| {
            if term.as_select().is_some() { term.args() } else { application(term).1 }
        });
        inputs.retain(|input| !matches!(input.head(), Some(Head::Op(_) | Head::Select)));
        let is_approximate = |input: &&Term<'a>| matches!(input.head(), Some(Head::Approximate(_)));
        if inputs.len() > MAX_LEAVES {
            return too_large();
        } else if inputs.iter().filter(is_approximate).count() > MAX_APPROXIMATIONS {
            return Outcome::Unknown(
                "the approximate results are too many to compare lane by lane, and each is opaque to the solver".into(),
            );
        }
        let extra: Vec<_> = inputs
            .iter()
            .flat_map(|&input| application(input).1.iter().copied().chain([input]))
            .collect();
        let posed = Posed::new(Bit(wanted), &extra);
        match self.ask(&posed) {
            Answer::Impossible => Outcome::Proved,
            Answer::Unknown(reason) => Outcome::Unknown(reason),
            Answer::Possible(_) if result == Wanted::Existence => Outcome::Doubted(Vec::new()),
            Answer::Possible(model) => {
                let mut model = self.solver.witness(&posed.query, model, self.deadline).into_iter();
                let values = posed.query.evaluate(|| model.next().unwrap_or(0));
                Outcome::Doubted(vec![state_of(&inputs, |term| {
                    values[posed.steps[&term] as usize]
                })])
            }
        }
    }
}

/// The entry state in which each of `inputs` has its `value`.
fn state_of<'a>(inputs: &[Term<'a>], value: impl Fn(Term<'a>) -> u32) -> State {
    let mut state = State::default();
    for &input in inputs {
        let (cell, shift) = match input.parts() {
            Some((Head::Input(input), _)) => (Cell::Input(input), 0),
            Some((Head::Parameter(index), _)) => (Cell::Parameter(index), 0),
            Some((Head::Vgpr(vgpr), &[lane])) => (Cell::Lane(vgpr, value(lane) as u8), 0),
            Some((Head::Reply { event, index }, &[lane])) => {
                (Cell::Reply { event, index, lane: value(lane) as u8 }, 0)
            }
            Some((Head::Byte { space, epoch }, &[lo, hi, lane])) => {
                let address = u64::from(value(hi)) << 32 | u64::from(value(lo));
                (
                    Cell::Memory { space, epoch, lane: value(lane) as u8, address: address & !3 },
                    8 * (address & 3),
                )
            }
            _ => continue,
        };
        *state.0.entry(cell).or_default() |= value(input) << shift;
    }
    state
}

/// What the solver has to guess at in `roots`, if anything.
pub fn opaque_part<'a>(roots: impl Iterator<Item = Term<'a>>) -> Option<&'static str> {
    reachable(roots, Term::args).into_iter().find_map(|term| match term.head()? {
        Head::Element { .. } => Some(PRODUCT),
        Head::Approximate(_) => Some("a transcendental, a division step or an open result"),
        _ => None,
    })
}
