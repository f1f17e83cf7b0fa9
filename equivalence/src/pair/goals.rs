//! What has to be proved of one path, cut into the smallest claims that stand alone.

use super::compare::Check;
use super::log::Access;
use super::paths::{Path, dword_address};
use super::prove::{Claim, Prover};
use super::run::Run;
use super::{Aim, Problem, order, reentry};
use crate::solver::leaves;
use crate::term::{Head, Symbolic, Term, TermMap, Terms, reachable, rewrite};
use rjcheck_semantics::model::{Fact, Stepping};
use rjcheck_semantics::word::{Bit, Op, Word};
use rjcheck_semantics::world::{Condition, Route, Space};
use rustc_hash::FxHashSet;

/// How many selects deep a pair of values is taken apart.
const DEPTH: u8 = 4;

/// What it means if a claim fails.
#[derive(Clone, PartialEq)]
pub enum Failure {
    /// A finding, once a replay shows it.
    Finding(Aim),
    /// The pair is undecided, for this reason.
    Doubt(String),
}

pub type Goal<'a> = (Failure, Claim<'a>);

pub fn goals<'a>(problem: &Problem, path: &Path<'a>, prover: &mut Prover<'a, '_>) -> Vec<Goal<'a>> {
    let sides = &path.sides;
    let mut goals: Vec<_> = [&sides.b0, &sides.a0]
        .into_iter()
        .flat_map(|run| requirements(problem, prover.terms, run))
        .collect();
    let mut claims = Vec::new();
    if sides.unmatched_event.is_some() {
        claims.push(Bit::from(false).into());
    } else if sides.b0.is_complete() && sides.a0.is_complete() {
        goals.extend(added_loads(problem, prover.terms, &sides.b0, &sides.a0));
        goals.extend(order::goals(problem, prover.terms, path));
        goals.extend(reentry::goals(problem, prover.terms, path));
    }

    let checks: Vec<_> = sides.checks.iter().filter(|check| check.b0 != check.a0).collect();
    let memories: Vec<_> = sides.memories.iter().filter(|memory| memory.b0 != memory.a0).collect();
    let pairs = checks
        .iter()
        .map(|check| (check.b0, check.a0))
        .chain(memories.iter().map(|memory| (memory.b0, memory.a0)));
    let (b0, mut a0): (Vec<_>, Vec<_>) =
        pairs.map(|(b0, a0)| (prover.on_path(b0), prover.on_path(a0))).unzip();
    prover.merge(&b0, &mut a0);
    let mut pairs = b0.into_iter().zip(a0);
    for (check, (b0, a0)) in checks.iter().zip(&mut pairs) {
        let active = Bit(prover.terms.lane_bit(check.lanes.0, prover.terms.lane()));
        Splitter { terms: prover.terms, problem, check, claims: &mut claims }.split(
            &[active],
            b0,
            a0,
            DEPTH,
        );
    }
    for (memory, (b0, a0)) in memories.iter().zip(pairs).filter(|(_, (b0, a0))| b0 != a0) {
        let [b0_memory, a0_memory] = [b0, a0].map(|memory| prover.terms.coalesced(memory));
        let mut a0_memory = [a0_memory];
        if [b0_memory, a0_memory[0]] != [b0, a0] {
            prover.merge(&[b0_memory], &mut a0_memory);
        }
        if a0_memory != [b0_memory] {
            claims.push(prover.terms.memories_agree(memory.space, b0, a0).into());
        }
    }
    goals.extend(claims.into_iter().map(|claim| (Failure::Finding(Aim::Value), claim)));
    goals.retain(|(_, claim)| claim.holds.known() != Some(true));
    goals
}

/// The conditions that a side's instructions need, up to the first one that could not be run.
fn requirements<'a, 'r>(
    problem: &'r Problem,
    terms: &'a Terms<'a>,
    run: &'r Run<Symbolic<'a>, Term<'a>>,
) -> impl Iterator<Item = Goal<'a>> + 'r {
    let known = run.stops.first().map_or(usize::MAX, |stop| stop.0);
    let open = run
        .log
        .requirements
        .iter()
        .filter(move |&&(step, _, holds)| step < known && holds != Term::Const(1));
    open.filter_map(move |&(position, condition, holds)| {
        let step = &run.steps[position];
        let failure = match condition {
            // A compiler for A0 knows alignments from the source, which the code does not show.
            Condition::Legal(Fact::Ds2Align)
                if !problem.model.keeps_policy()
                    && !is_shown_by_code(terms, run, position, holds) =>
            {
                return None;
            }
            Condition::Legal(fact) => Failure::Finding(Aim::Legal(fact)),
            Condition::FullExec if step.stepping == Stepping::B0 => return None,
            Condition::FullExec => {
                Failure::Doubt(format!("{step} has an unknown result: EXEC may not be full"))
            }
            Condition::Defined(why) => {
                Failure::Doubt(format!("{step} has an unknown result: {why}"))
            }
        };
        Some((failure, Bit(holds).into()))
    })
}

/// Whether the code alone, with its open numbers, decides `holds` in the lanes that take part in an access.
fn is_shown_by_code<'a>(
    terms: &'a Terms<'a>,
    run: &Run<Symbolic<'a>, Term<'a>>,
    step: usize,
    holds: Term<'a>,
) -> bool {
    let lanes =
        run.log.accesses.iter().filter(|access| access.step == step).map(|access| access.lanes.0);
    let active = lanes.map(|lanes| terms.lane_bit(lanes, terms.lane()));
    let mut given: TermMap = active.map(|bit| (bit, Term::Const(1))).collect();
    let left = rewrite(holds, &mut given, |_| true, |node, args| terms.make(node.head, args));
    left != Term::Const(1)
        && crate::solver::leaves([left])
            .iter()
            .all(|it| matches!(it.head(), Some(Head::Parameter(_))))
}

/// A read of global or private memory that B0 does not make could fault, and a plain read is no
/// stand-in for an atomic one. Neither shows in the values.
fn added_loads<'a>(
    problem: &Problem,
    terms: &'a Terms<'a>,
    b0: &Run<Symbolic<'a>, Term<'a>>,
    a0: &Run<Symbolic<'a>, Term<'a>>,
) -> Vec<Goal<'a>> {
    let has_atomics = b0.log.accesses.iter().any(|access| access.route == Route::Atomic);
    let watched = |load: &&Access<_>| {
        !load.is_store
            && match load.space {
                Space::Global => true,
                Space::Lds => has_atomics,
                // Where it is dead, A0 has been given it for spills.
                Space::Scratch => !problem.pair.dead.scratch,
            }
    };
    let describe = |load: &Access<Symbolic<'a>>| {
        (
            Bit(terms.lane_bit(load.lanes.0, terms.lane())),
            dword_address(load.space, load.address, load.index),
        )
    };
    let key = |load: &Access<Symbolic<'a>>| {
        (load.space, load.route, load.epoch, load.bytes, load.lanes.0, describe(load).1)
    };
    let same: FxHashSet<_> = b0.log.accesses.iter().filter(watched).map(key).collect();
    // An exchange is an event too, which B0 has to share.
    let is_added = |load: &&Access<_>| load.route != Route::Atomic && !same.contains(&key(load));
    let added = a0.log.accesses.iter().filter(watched).filter(is_added);
    let goals = added.map(|load| {
        let (active, [lo, hi]) = describe(load);
        let like = |other: &&Access<_>| {
            (other.space, other.route, other.epoch) == (load.space, load.route, load.epoch)
                && other.bytes >= load.bytes
        };
        let holds = b0.log.accesses.iter().filter(watched).filter(like).map(describe).fold(
            false.into(),
            |any: Bit<_>, (active, other)| {
                any | (active & Word(lo).eq(Word(other[0])) & Word(hi).eq(Word(other[1])))
            },
        );
        let reason = format!(
            "{} may read {} memory in a way that B0 does not",
            a0.steps[load.step],
            load.space.name()
        );
        (Failure::Doubt(reason), Claim { given: vec![active], holds })
    });
    goals.collect()
}

struct Splitter<'a, 'r> {
    terms: &'a Terms<'a>,
    problem: &'r Problem<'r>,
    check: &'r Check<Symbolic<'a>>,
    claims: &'r mut Vec<Claim<'a>>,
}

/// The bits that are 1 wherever `bit` is, as it is their `and`.
fn conjuncts(bit: Term<'_>) -> Vec<Term<'_>> {
    reachable([bit], |bit| match bit.parts() {
        Some((Head::Op(Op::And), args)) if args.iter().all(|it| it.possible_ones() == 1) => args,
        _ => &[],
    })
}

impl<'a> Splitter<'a, '_> {
    fn claim(&mut self, given: &[Bit<Term<'a>>], holds: Bit<Term<'a>>) {
        self.claims.push(Claim { given: given.to_vec(), holds });
    }

    fn split(&mut self, given: &[Bit<Term<'a>>], b0: Term<'a>, a0: Term<'a>, depth: u8) {
        if b0 == a0 {
            return;
        }
        let lane_bit = |mask| Word(self.terms.lane_bit(mask, self.terms.lane()));
        let is_uniform =
            !b0.varies() && !a0.varies() && given.iter().all(|given| !given.0.varies());
        match (b0.as_select(), a0.as_select()) {
            // Writes under one EXEC. Other selects stay whole, so that a sweep sees all of a function.
            (Some([active, b0_new, b0_old]), Some([other, a0_new, a0_old]))
                if active == other && depth > 0 && b0_old == a0_old =>
            {
                self.split(&[given, &[Bit(active)]].concat(), b0_new, a0_new, depth - 1);
            }
            // B0 writes some of the lanes, as under DPP, and A0 keeps the others in its own way.
            (Some([written, b0_new, b0_old]), Some([active, a0_new, a0_old]))
                if depth > 0
                    && a0_old == b0_old
                    && conjuncts(written).contains(&active)
                    && written != active
                    && {
                        let skipped = [(written, Term::Const(0)), (active, Term::Const(1))];
                        self.terms.substitute(a0_new, &skipped)
                            == self.terms.substitute(b0_old, &skipped)
                    } =>
            {
                let ones: Vec<_> =
                    conjuncts(written).into_iter().map(|bit| (bit, Term::Const(1))).collect();
                let [b0, a0] = [b0_new, a0_new].map(|side| self.terms.substitute(side, &ones));
                self.split(&[given, &[Bit(written)]].concat(), b0, a0, depth - 1);
            }
            // Two masks are equal if they are in every lane's bit.
            _ if b0.is_mask() && a0.is_mask() && is_uniform => {
                let holds = lane_bit(b0).eq(lane_bit(a0));
                self.claim(given, holds);
            }
            _ => self.slice(given, Word(b0), Word(a0)),
        }
    }

    /// One claim for each float that may be excused, and one for each run of bytes with the same inputs.
    fn slice(&mut self, given: &[Bit<Term<'a>>], b0: Word<Term<'a>>, a0: Word<Term<'a>>) {
        let mut claimed = 0;
        for &(part, lanes) in &self.check.floats {
            let excused = part.excused(self.problem.allow, b0, a0)
                & Bit(self.terms.lane_bit(lanes.0, self.terms.lane()));
            if excused.known() != Some(false) {
                self.claim(given, part.of(b0).eq(part.of(a0)) | excused);
                claimed |= part.mask();
            }
        }
        let mut runs: Vec<(u32, u32, FxHashSet<Term<'a>>)> = Vec::new();
        for offset in [0, 8, 16, 24].into_iter().filter(|offset| claimed >> offset & 1 == 0) {
            let inputs =
                leaves([b0.field(offset, 8).0, a0.field(offset, 8).0]).into_iter().collect();
            match runs.last_mut() {
                Some((start, width, same)) if *start + *width == offset && *same == inputs => {
                    *width += 8
                }
                _ => runs.push((offset, 8, inputs)),
            }
        }
        for (offset, width, _) in runs {
            self.claim(given, b0.field(offset, width).eq(a0.field(offset, width)));
        }
    }
}
