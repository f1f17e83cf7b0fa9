//! What is known of a register at a point: constants, known bits and an upper bound, from anywhere
//! before it.
//!
//! Few points are ever asked about, so the search runs backwards from the question. In a loop an answer
//! depends on itself. So each starts as "no value gets here", and is loosened until it covers every path.
//!
//! Example: after `s_mov_b32 s4, 0`, a loop runs `s_add_co_u32 s4, s4, 8`. The answer grows from 0 to
//! "a multiple of 8". Had it started as "anything", it would have stayed so.

use std::collections::hash_map::Entry;

use rjcheck_semantics::bits::{self, Known};
use rjcheck_semantics::isa::{AccessKind, Instruction, Number, Register, Sgpr, Slot, Unit, Value};
use rjcheck_semantics::model::{Fact, Model, Stepping};
use rustc_hash::FxHashMap;

use super::convention;
use super::footprint::scalar_bits;
use super::graph::{Graph, Kind, NodeId};
use super::lane_set::{LaneSet, Masks};
use crate::worklist::Worklist;

/// How many new questions one may raise. Nothing is known of the rest.
const MOST_QUESTIONS: usize = 50_000;
/// After this many changes, an answer gives up its upper bound.
const PATIENCE: u8 = 3;
const EXEC: Register = Register::Sgpr(Sgpr::EXEC_LO);

/// What a compare with a constant shows of its register.
#[derive(Clone, Copy)]
pub enum Bound {
    Is(u32),
    AtMost(u32),
}

impl Bound {
    pub fn narrow(self, known: Known) -> Known {
        match self {
            Bound::Is(value) if known.admits(value) => Known::exactly(value),
            Bound::AtMost(max) if (known.ones..known.max).contains(&max) => {
                let bounded = Known::at_most(max);
                Known {
                    zeros: known.zeros | bounded.zeros,
                    ones: known.ones,
                    max: max.min(!known.zeros),
                }
            }
            // If the two cannot both hold, the edge is never taken, and either will do.
            _ => known,
        }
    }
}

/// The register that the scalar `compare` tests, and what its giving `result` shows.
pub fn bound(compare: &Instruction, result: bool) -> Option<(Sgpr, Bound)> {
    let test = compare.compare().filter(|_| compare.unit() == Unit::Salu)?;
    let relation = test.relation?;
    let (a, b) = (compare.operand(Slot::Src0)?, compare.operand(Slot::Src1)?);
    let (sgpr, constant, below, above) = match (a.value, b.value) {
        (Value::Scalar(sgpr), _) => (sgpr, b.constant()?, relation.less, relation.greater),
        (_, Value::Scalar(sgpr)) => (sgpr, a.constant()?, relation.greater, relation.less),
        _ => return None,
    };
    let [below, equal, above] = [below, relation.equal, above].map(|holds| holds == result);
    let bound = match (test.number, below, equal, above) {
        (Number::Unsigned(32) | Number::Signed(32), false, true, false) => {
            Bound::Is(constant as u32)
        }
        (Number::Unsigned(32), true, _, false) => {
            Bound::AtMost((constant as u32).checked_sub((!equal).into())?)
        }
        _ => return None,
    };
    Some((sgpr, bound))
}

/// Whether the state meets a condition that A0 puts on an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Met,
    /// Nothing shows that it is broken. Without the translators' policy, this premise says that it is not.
    Open(Fact),
    Unmet,
}

/// What a register holds, in some lanes, just before a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Question {
    before: NodeId,
    register: Register,
    lanes: LaneSet,
}

struct Answer {
    question: Question,
    /// `None` while no value is known to get here.
    known: Option<Known>,
    changes: u8,
    /// The positions of the answers that were made from this one.
    users: Vec<usize>,
}

pub struct Facts<'a> {
    graph: &'a Graph,
    model: &'a Model,
    stepping: Stepping,
    masks: Masks,
    answers: Vec<Answer>,
    positions: FxHashMap<Question, usize>,
    /// The answers before this position are final.
    settled: usize,
    stale: Worklist<std::cmp::Reverse<usize>>,
    /// The facts of the model that the answers rest on.
    pub assumptions: rjcheck_semantics::model::Facts,
}

fn either(a: Option<Known>, b: Option<Known>) -> Option<Known> {
    [a, b].into_iter().flatten().reduce(Known::either)
}

impl<'a> Facts<'a> {
    pub fn new(graph: &'a Graph, model: &'a Model, stepping: Stepping) -> Self {
        let (answers, positions, assumptions) = Default::default();
        let (masks, stale) = (Masks::new(), Worklist::new([]));
        Facts { graph, model, stepping, masks, answers, positions, settled: 0, stale, assumptions }
    }

    /// What holds of `register` just before a node. For a VGPR, `lanes` is all or the active ones.
    pub fn known(&mut self, before: NodeId, register: Register, lanes: LaneSet) -> Known {
        let position = self.answers.len();
        let first =
            self.ask(Question { before, register, lanes }, None).map_or(position, |it| it.0);
        while let Some(std::cmp::Reverse(position)) = self.stale.pop() {
            let found = self.find(position);
            let answer = &mut self.answers[position];
            let mut known = either(answer.known, found);
            if known != answer.known {
                answer.changes = answer.changes.saturating_add(1);
                if answer.changes > PATIENCE {
                    known = known.map(|it| Known::masked(it.ones, it.zeros | it.ones));
                }
                answer.known = known;
                answer.users.iter().for_each(|&user| self.stale.push(std::cmp::Reverse(user)));
            }
        }
        self.answers[self.settled..].iter_mut().for_each(|answer| answer.users = Vec::new());
        self.settled = self.answers.len();
        self.answers.get(first).and_then(|answer| answer.known).unwrap_or(Known::ANY)
    }

    /// Whether the condition `fact` on the instruction of a node is met on every path.
    pub fn standing(&mut self, id: NodeId, fact: Fact) -> Standing {
        let node = &self.graph[id];
        let subject = node.instruction.and_then(|instruction| match fact {
            Fact::ClusterMask => Some((Register::Sgpr(Sgpr::M0), 0xffff)),
            Fact::AddtidM0 => Some((Register::Sgpr(Sgpr::M0), 0xf_0000)),
            Fact::TensorMask => match instruction.operand(Slot::Group1)?.value {
                Value::Scalar(first) => Some((Register::Sgpr(first), 0xffff)),
                _ => None,
            },
            Fact::Ds2Align => {
                let address = instruction.operand(Slot::Addr)?.vgpr(node.banks?)?;
                Some((Register::Vgpr(address), u32::from(instruction.memory()?.width.bytes) - 1))
            }
            _ => None,
        });
        let Some((register, must_be_zero)) = subject else { return Standing::Unmet };
        match self.known(id, register, LaneSet::ACTIVE) {
            known if known.bits(must_be_zero) == Some(0) => Standing::Met,
            // A compiler for A0 knows alignments from the source, which the code does not show.
            known if fact == Fact::Ds2Align && known.ones & must_be_zero == 0 => {
                Standing::Open(Fact::Ds2Aligned)
            }
            _ => Standing::Unmet,
        }
    }

    /// The position of the answer and its present value, or `None` if there are too many questions.
    fn ask(
        &mut self,
        mut question: Question,
        user: Option<usize>,
    ) -> Option<(usize, Option<Known>)> {
        if !matches!(question.register, Register::Vgpr(_)) {
            question.lanes = LaneSet::ALL;
        }
        let position = match self.positions.entry(question) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(_) if self.answers.len() - self.settled >= MOST_QUESTIONS => return None,
            Entry::Vacant(entry) => {
                self.stale.push(std::cmp::Reverse(self.answers.len()));
                self.answers.push(Answer { question, known: None, changes: 0, users: Vec::new() });
                *entry.insert(self.answers.len() - 1)
            }
        };
        let answer = &mut self.answers[position];
        let is_new = |user: &usize| position >= self.settled && answer.users.last() != Some(user);
        answer.users.extend(user.filter(is_new));
        Some((position, answer.known))
    }

    fn value(&mut self, question: Question, user: usize) -> Option<Known> {
        if question.lanes == LaneSet::NONE {
            return None;
        }
        self.ask(question, Some(user)).map_or(Some(Known::ANY), |answer| answer.1)
    }

    fn find(&mut self, position: usize) -> Option<Known> {
        let (graph, question) = (self.graph, self.answers[position].question);
        let mut known = graph.is_root(question.before).then_some(Known::ANY);
        for from in graph.predecessors(question.before) {
            let mut lanes = question.lanes;
            let mut edges =
                graph.successors(from).iter().enumerate().filter(|edge| *edge.1 == question.before);
            let shown =
                match (graph[from].kind == Kind::Branch).then(|| (edges.next(), edges.next())) {
                    Some((Some((edge, _)), None)) => graph[from].shows(edge),
                    _ => None,
                };
            if shown == Some((EXEC, true)) && matches!(question.register, Register::Vgpr(_)) {
                lanes = self.masks.and(lanes, LaneSet::INACTIVE);
            }
            let there = self.after(Question { before: from, lanes, ..question }, position);
            let bound =
                shown.and_then(|shown| self.shown_by_branch(from, shown, question.register));
            known = either(known, there.map(|it| bound.map_or(it, |bound| bound.narrow(it))));
        }
        known
    }

    /// What taking an edge of `branch`, on which `tested` is 0 or is not, shows of `register`.
    fn shown_by_branch(
        &self,
        branch: NodeId,
        (tested, is_zero): (Register, bool),
        register: Register,
    ) -> Option<Bound> {
        if tested == register {
            return (is_zero || tested == Register::Scc).then_some(Bound::Is((!is_zero).into()));
        }
        let first = self.graph.blocks[self.graph.block_of(branch)].nodes.start;
        let mut earlier = (first..branch.0).rev().map(NodeId);
        let compare = earlier.find(|&id| self.writes(id, register) || self.writes(id, tested))?;
        let (sgpr, bound) = bound(self.graph[compare].exact()?, !is_zero)?;
        (tested == Register::Scc && Register::Sgpr(sgpr) == register).then_some(bound)
    }

    fn writes(&self, id: NodeId, register: Register) -> bool {
        let node = &self.graph[id];
        let is_lost = node.kind.is_open()
            && match register {
                Register::Vgpr(vgpr) => !convention::preserved_vgprs().contains(vgpr),
                _ => convention::preserved_scalars() & scalar_bits(register, 1) == 0,
            };
        is_lost
            || node.kind != Kind::Quiet
                && self.graph.accesses(id).iter().filter(|it| it.kind != AccessKind::Read).any(
                    |access| {
                        let count = self.graph.reach(id, access);
                        match (access.first, register) {
                            (Register::Vgpr(first), Register::Vgpr(it)) => {
                                it.0.wrapping_sub(first.0) < count
                            }
                            (first, _) => {
                                scalar_bits(first, count as u8) & scalar_bits(register, 1) != 0
                            }
                        }
                    },
                )
    }

    /// The answer to `question` if it were put just after its node.
    fn after(&mut self, mut question: Question, user: usize) -> Option<Known> {
        let graph = self.graph;
        let first = graph.blocks[graph.block_of(question.before)].nodes.start;
        loop {
            let node = &graph[question.before];
            let support = self.masks.support(question.lanes);
            if support != 0 && node.kind != Kind::Quiet {
                let assignments = self.masks.assignments(node, support);
                question.lanes = self.masks.before(question.lanes, &assignments);
            }
            if self.writes(question.before, question.register) {
                return self.result(question, user);
            } else if question.before.0 == first {
                return self.value(question, user);
            }
            question.before.0 -= 1;
        }
    }

    /// What the node of `question` leaves in its register, which it may write.
    fn result(&mut self, question: Question, user: usize) -> Option<Known> {
        let node = &self.graph[question.before];
        let is_vector = matches!(question.register, Register::Vgpr(_));
        let Some((instruction, banks)) = node.exact().zip(node.banks) else {
            return Some(Known::ANY);
        };
        let names_exec =
            node.accesses().any(|it| it.slot.is_some() && it.registers().any(|it| it == EXEC));
        if node.kind != Kind::Work
            || !instruction.is_pure()
            || is_vector && (instruction.is_cross_lane() || names_exec)
        {
            return Some(Known::ANY);
        }
        let [written, kept] = match is_vector {
            true => [LaneSet::ACTIVE, LaneSet::INACTIVE]
                .map(|lanes| self.masks.and(question.lanes, lanes)),
            false => [LaneSet::ALL, LaneSet::NONE],
        };
        let kept = self.value(Question { lanes: kept, ..question }, user);
        if written == LaneSet::NONE {
            return kept;
        }
        let is_whole = |register| {
            let mut accesses = node.accesses().filter(|access| access.kind != AccessKind::Write);
            !accesses.any(|access| access.registers().any(|it| it == register))
        };
        let (model, stepping, mut is_reached) = (self.model, self.stepping, true);
        let outcome = bits::execute(instruction, model, stepping, |register| match register {
            Register::Mode => node.mode.with_banks(banks),
            // Only the lanes that the instruction writes are worked out here, so all are taken to be
            // on. The others hold their older value, which is `kept`, and is joined in below.
            // Example: after `v_mov_b32 v1, 0; s_mov_b32 exec_lo, -1`, v1 is 0 only in the lanes that
            // were on at the move. Without `kept` it would seem to be 0 in all.
            EXEC if is_vector => Known::exactly(u32::MAX),
            _ if is_whole(register) => Known::ANY,
            _ => {
                let source = self.value(Question { register, lanes: written, ..question }, user);
                is_reached &= source.is_some();
                let source = source.unwrap_or(Known::ANY);
                if register == Register::Scc { Bound::AtMost(1).narrow(source) } else { source }
            }
        });
        let outcome = outcome.unwrap_or_default();
        self.assumptions |= outcome.assumptions;
        let result = outcome
            .written
            .iter()
            .find(|it| it.0 == question.register)
            .map_or(Known::ANY, |it| it.1);
        either(kept, is_reached.then_some(result))
    }
}
