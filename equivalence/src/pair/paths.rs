//! Follows every path through a pair with terms for values.

use super::compare::{Comparison, compare};
use super::log::Backend;
use super::prove::Prover;
use super::run::Program;
use super::{Problem, merge, stream, ways};
use crate::solver::{Effort, Solver};
use crate::stream::Judgement;
use crate::term::{Head, Store, Symbolic, Term, TermMap};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::isa::Vgpr;
use rjcheck_semantics::word::{Bit, Op, Wide, Word};
use rjcheck_semantics::world::{Approximation, Input, Space, Transfer};

/// A pair with more paths than this is undecided.
pub const MAX_PATHS: usize = 1024;
/// So is one whose paths have more steps than this in all.
const MAX_STEPS: usize = 4 << 20;
/// How many of its paths are then picked at random, since one of them may refute it.
const PICKED_PATHS: usize = 32;
/// With fewer branches that could be merged, it costs less to follow each path.
const MERGED_BRANCHES: usize = 5;
/// How many of the latest decisions may hold the mask that a loop had one turn earlier.
const TURN_DECISIONS: usize = 4;

/// One way through both sides.
pub struct Path<'a> {
    /// The conditions that were branched on, and how each went.
    pub decisions: Vec<(Term<'a>, bool)>,
    pub sides: Comparison<Symbolic<'a>, Term<'a>>,
    /// If the ways of some branches were run as one, what any of them may break.
    pub merged: Option<Judgement>,
}

impl<'a> Path<'a> {
    /// All that holds on this path, in every lane.
    pub fn premises(&self) -> Vec<Bit<Term<'a>>> {
        let decided = self.decisions.iter().map(|&(condition, taken)| Bit(condition) ^ !taken);
        let all = decided.chain(self.sides.premises.iter().map(|&premise| Bit(premise)));
        all.filter(|premise| premise.known() != Some(true)).collect()
    }

    /// What the solver may have guessed to reach this path. For example, each side gets its own
    /// unknown for an instruction without semantics, so a later branch seems to go two ways.
    pub fn guess(&self) -> Option<&'static str> {
        let has_stops = !self.sides.b0.stops.is_empty() || !self.sides.a0.stops.is_empty();
        (has_stops && !self.decisions.is_empty())
            .then_some("an instruction without semantics")
            .or_else(|| super::prove::opaque_part(self.decisions.iter().map(|it| it.0)))
    }
}

struct Explorer<'a> {
    domain: Symbolic<'a>,
    /// The decisions to repeat, and then the new ones.
    decisions: Vec<(Term<'a>, bool)>,
    /// Picks the way of a new decision. Without it that is `false`.
    random: Option<Pcg64Mcg>,
    /// For masks that were tested, how many lanes each can have.
    populations: TermMap<'a, usize>,
}

impl<'a> Explorer<'a> {
    /// Whether `condition` says that a mask is empty, and it has lost a lane in each of 32 turns.
    fn has_drained(&mut self, condition: Term<'a>) -> bool {
        let tested = |condition: Term<'a>| condition.as_op_const(Op::Eq).filter(|it| it.1 == 0);
        let Some((mask, _)) = tested(condition).filter(|it| it.0.is_mask()) else { return false };
        if !self.populations.contains_key(&mask) {
            let latest = self.decisions.iter().rev().take(TURN_DECISIONS);
            let earlier = latest.filter_map(|decision| Some(tested(decision.0)?.0));
            let bounds = earlier
                .filter(|&earlier| self.domain.terms.drops_first_lane(earlier, mask))
                .map(|earlier| self.populations.get(&earlier).unwrap_or(&LANES).saturating_sub(1));
            let population = bounds.min().unwrap_or(LANES);
            self.populations.insert(mask, population);
        }
        self.populations[&mask] == 0
    }
}

/// The address of dword `index` of a transfer.
pub fn dword_address<'a>(space: Space, [lo, hi]: [Term<'a>; 2], index: u8) -> [Term<'a>; 2] {
    let whole = Wide { lo: Word(lo), hi: Word(hi) };
    let (base, offset) = without_offset(whole).filter(|_| index > 0).unwrap_or((whole, 0));
    let address = base + (offset + 4 * u64::from(index)).into();
    [address.lo.0, if space == Space::Global { address.hi.0 } else { Term::Const(0) }]
}

/// `address` as a base and a constant, if it was made so. Dword 1 at `offset:8` and dword 0 at
/// `offset:12` then get the same term, and not two carries against one.
fn without_offset(address: Wide<Term<'_>>) -> Option<(Wide<Term<'_>>, u64)> {
    let (lo, offset) = address.lo.0.as_op_const(Op::Add)?;
    let offset = u64::from(offset);
    let carry = (Wide::unsigned(Word(lo)) + offset.into()).hi;
    let hi = match address.hi.0.as_op(Op::Add) {
        _ if carry.known() == Some(0) => address.hi.0,
        Some((hi, added)) | Some((added, hi)) if added == carry.0 => hi,
        _ => return None,
    };
    Some((Wide { lo: Word(lo), hi: Word(hi) }, offset))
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
                // A decision that starts as `true` is never taken the other way.
                let way =
                    self.has_drained(condition) || self.random.as_mut().is_some_and(Rng::random);
                self.decisions.push((condition, way));
                way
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

/// Paths through a pair. Some may be impossible.
pub struct Paths<'a> {
    pub found: Vec<Path<'a>>,
    /// Whether every entry state takes one of them.
    pub is_complete: bool,
}

impl Paths<'_> {
    pub fn are_merged(&self) -> bool {
        self.found.iter().any(|path| path.merged.is_some())
    }
}

struct Search<'a, 'p> {
    domain: Symbolic<'a>,
    problem: &'p Problem<'p>,
    programs: [Program<'p, Symbolic<'a>>; 2],
    /// What is assumed of the open numbers.
    premises: Vec<Term<'a>>,
}

impl<'a> Search<'a, '_> {
    fn explorer(&self, random: Option<Pcg64Mcg>) -> Explorer<'a> {
        Explorer {
            domain: self.domain,
            decisions: Vec::new(),
            random,
            populations: TermMap::default(),
        }
    }

    fn follow(&self, explorer: &mut Explorer<'a>) -> Path<'a> {
        let mut sides = compare(self.domain, self.problem, &self.programs, explorer, false);
        sides.premises.extend(&self.premises);
        Path { decisions: explorer.decisions.clone(), sides, merged: None }
    }

    /// Every path, unless they are too many.
    fn all(&self) -> Option<Vec<Path<'a>>> {
        let (mut explorer, mut paths, mut steps) = (self.explorer(None), Vec::new(), 0);
        while paths.len() < MAX_PATHS && steps < MAX_STEPS {
            let path = self.follow(&mut explorer);
            steps += path.sides.b0.steps.len() + path.sides.a0.steps.len();
            paths.push(path);
            // The next path goes the other way at the last decision that has one left.
            let Some(last) = explorer.decisions.iter().rposition(|decision| !decision.1) else {
                return Some(paths);
            };
            explorer.decisions.truncate(last + 1);
            explorer.decisions[last].1 = true;
        }
        None
    }

    /// Every path with branches merged, unless one of their ways may break a rule that B0 keeps, and
    /// whether any has a warning.
    fn merged(&mut self, solver: &Solver) -> Option<(Vec<Path<'a>>, bool)> {
        // A program needs each way by itself, and so does a chain of products that is regrouped.
        if self.problem.pair.is_embedded || self.problem.regroups() {
            return None;
        }
        let branches = self.programs.each_ref().map(|program| merge::mergeable(program.fragment));
        if branches.iter().map(Vec::len).sum::<usize>() < MERGED_BRANCHES {
            return None;
        }
        self.programs.iter_mut().zip(branches).for_each(|(program, it)| program.merged = it);
        let paths = self.all();
        self.programs.iter_mut().for_each(|program| program.merged.clear());
        let (mut paths, mut is_warned) = (paths?, false);
        for path in &mut paths {
            let prover = Prover::new(self.domain.terms, solver, self.problem, path, Effort::Brief);
            path.merged = Some(ways::judge(self.problem, path, &prover)?);
            let report = stream::judge(self.problem, path);
            if !report.findings.is_empty() || !report.undecided.is_empty() {
                return None;
            }
            is_warned |= !report.warnings.is_empty();
        }
        Some((paths, is_warned))
    }
}

/// With a solver for `merging`, the ways of branches are run as one path where they can be.
pub fn explore<'a>(domain: Symbolic<'a>, problem: &Problem, merging: Option<&Solver>) -> Paths<'a> {
    let mut programs = problem.programs();
    let premises = problem.holes.map(|holes| holes.open(domain.terms, problem, &mut programs));
    let mut search = Search { domain, problem, programs, premises: premises.unwrap_or_default() };
    // A complaint about merged ways may concern one that is impossible, so single paths have to show it.
    let found = match merging.and_then(|solver| search.merged(solver)) {
        Some((merged, false)) => Some(merged),
        Some((merged, true)) => search.all().or(Some(merged)),
        None => search.all(),
    };
    let picked = || {
        let seeds = (0..PICKED_PATHS as u64).filter(|_| !problem.pair.is_embedded);
        seeds
            .map(|seed| search.follow(&mut search.explorer(Some(Pcg64Mcg::seed_from_u64(seed)))))
            .collect()
    };
    Paths { is_complete: found.is_some(), found: found.unwrap_or_else(picked) }
}
