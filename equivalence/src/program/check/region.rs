//! Puts a region that the search proposes to the prover, in its context.

use std::collections::BTreeSet;
use std::sync::Arc;

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::isa::{AccessKind, Register, Segment, Sgpr};
use rjcheck_semantics::model::Facts;

use super::obligation::{Obligation, Region};
use super::prover::{Answer, Effort, Glance, ObligationId, Reply};
use super::span::Span;
use super::{Analyses, Case};
use crate::pair::Route;
use crate::program::flow::{Graph, LaneSet, Live, NodeId, prefetch_may_fault, segment};
use crate::side::{A0, B0};

const EXEC: Register = Register::Sgpr(Sgpr::EXEC_LO);

/// How much of what is known at a site its region is given. With less, more sites share a proof.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    Mode,
    M0,
    All,
}

/// How hard a region is tried.
#[derive(Clone, Copy)]
pub struct Trial {
    pub context: Context,
    pub effort: Effort,
    /// Without it, z3 is not started.
    pub may_solve: bool,
}

/// A region with the prover's answer. Only [`Bridge::new`] makes one.
pub struct Bridge(Tried);

pub struct Tried {
    pub spans: [Span; 2],
    pub answer: Arc<Answer>,
    /// What gave the answer.
    pub effort: Effort,
    pub context: Context,
    pub is_relaxed: bool,
    pub obligation: Option<ObligationId>,
}

impl std::ops::Deref for Bridge {
    type Target = Tried;
    fn deref(&self) -> &Tried {
        &self.0
    }
}

/// The two sides of a region keep the walk's claim.
#[derive(Clone, Copy)]
pub struct Certificate<'a> {
    assumptions: Facts,
    routes: &'a [Route],
}

impl<'a> Certificate<'a> {
    pub fn assumptions(self) -> Facts {
        self.assumptions
    }

    /// Every path through the region.
    pub fn routes(self) -> &'a [Route] {
        self.routes
    }
}

impl Bridge {
    pub fn certificate(&self) -> Option<Certificate<'_>> {
        let Answer::Proved { assumptions, routes } = &*self.answer else { return None };
        Some(Certificate { assumptions: *assumptions, routes })
    }

    pub fn new(case: &Case, analyses: &mut Analyses, spans: [Span; 2], trial: Trial) -> Bridge {
        let undecided = |reason: &str| Answer::Undecided {
            kind: crate::ReasonKind::Unaccounted,
            reason: reason.to_owned(),
            is_sampled: false,
        };
        let live = analyses.liveness.before(spans[B0].exit);
        let written = written(analyses, &spans, &live);
        let answer = match obstacle(case, &spans) {
            Some(reason) => undecided(reason),
            None if spans[B0].is_pure && spans[A0].is_pure && written.iter().all(|it| !it.1) => {
                Answer::Proved { assumptions: Facts::default(), routes: vec![Route::default()] }
            }
            None => match Bridge::ask(case, analyses, &spans, (&written, &live), trial) {
                Some((obligation, context, (id, effort, answer))) => {
                    let (is_relaxed, obligation) = (obligation.is_relaxed, Some(id));
                    return Bridge(Tried {
                        spans,
                        answer,
                        effort,
                        context,
                        is_relaxed,
                        obligation,
                    });
                }
                None => {
                    undecided("the VGPR banks are not known here, or too many addresses are built")
                }
            },
        };
        let (answer, effort, context) = (Arc::new(answer), Effort::Full, Context::All);
        Bridge(Tried { spans, answer, effort, context, is_relaxed: false, obligation: None })
    }

    /// Asks with ever more context, and then with the relaxations, until one proves.
    fn ask(
        case: &Case,
        analyses: &mut Analyses,
        spans: &[Span; 2],
        (written, live): (&[(Register, bool)], &Live),
        trial: Trial,
    ) -> Option<(Obligation, Context, Reply)> {
        let may_relax = case.prover.allow != case.prover.allow.premises();
        let mut last: Option<(Obligation, _, _)> = None;
        for is_relaxed in [false, true].into_iter().take(1 + usize::from(may_relax)) {
            for context in [Context::Mode, Context::M0, Context::All]
                .into_iter()
                .filter(|&it| it <= trial.context)
            {
                let region = region(case, analyses, spans, (written, live), context);
                if let Some(last) = last.as_mut().filter(|it| {
                    it.0.is_relaxed == is_relaxed && it.0.known.len() == region.known.len()
                }) {
                    last.1 = context;
                    continue;
                }
                let obligation =
                    Obligation { is_relaxed, ..region.renamed().or_else(|| region.literal())? };
                let asked =
                    case.prover.ask(&obligation, trial.effort, trial.may_solve, case.limits);
                let is_over = match *asked.2 {
                    Answer::Proved { .. } => true,
                    Answer::Refuted(_) => false,
                    Answer::Undecided { .. } => !trial.may_solve,
                };
                last = Some((obligation, context, asked));
                if is_over {
                    return last;
                }
            }
        }
        last
    }

    pub fn glance(case: &Case, analyses: &mut Analyses, spans: &[Span; 2]) -> Glance {
        let live = analyses.liveness.before(spans[B0].exit);
        let written = written(analyses, spans, &live);
        let literal = region(case, analyses, spans, (&written, &live), Context::All).literal();
        literal.map_or(Glance::Differs, |it| {
            case.prover.glance(&Obligation { is_relaxed: true, ..it }, case.limits)
        })
    }

    /// The question that was asked, with the program's own registers.
    pub fn literal(&self, case: &Case, analyses: &mut Analyses) -> Option<Obligation> {
        let live = analyses.liveness.before(self.spans[B0].exit);
        let written = written(analyses, &self.spans, &live);
        let literal =
            region(case, analyses, &self.spans, (&written, &live), self.context).literal()?;
        Some(Obligation { is_relaxed: self.is_relaxed, ..literal })
    }
}

/// Why the prover cannot be asked about a region.
fn obstacle(case: &Case, [b0_span, a0_span]: &[Span; 2]) -> Option<&'static str> {
    let (b0, a0) = (case.b0.graph, case.a0.graph);
    let reaches_private = |graph: &Graph, id: NodeId| {
        graph[id]
            .instruction
            .is_some_and(|it| matches!(segment(&it), Some(Segment::Scratch | Segment::Flat)))
    };
    // A spill is ignored by telling the prover that private memory is dead, and that covers all of it.
    // Example: A0 spills with `scratch_store_b32 off, v1, off offset:64`, and drops B0's own
    // `scratch_store_b32 off, v2, off`. The lost store would go unseen.
    let is_mixed = !a0_span.spills.is_empty()
        && (b0_span.work(b0).any(|id| reaches_private(b0, id))
            || a0_span.work(a0).any(|id| !a0_span.spills.contains(&id) && reaches_private(a0, id)));
    if is_mixed {
        Some("spills are mixed with accesses to the program's own private memory")
    } else if a0_span.work(a0).any(|id| a0[id].instruction.as_ref().is_some_and(prefetch_may_fault))
    {
        Some("A0 has a prefetch of its own that is not speculative, and so may fault")
    } else {
        (!b0_span.spills.is_empty() || b0_span.nodes.iter().any(|&id| !b0.built(id).is_empty()))
            .then_some("B0 builds an address within the region")
    }
}

/// Each register that a region writes, and whether anything can see that.
pub fn written(
    analyses: &mut Analyses,
    [b0, a0]: &[Span; 2],
    live: &Live,
) -> Vec<(Register, bool)> {
    // An ordinary write is dead if its VGPR is live only in lanes that are off at the exit. That needs
    // no write of EXEC after it, which its span notes, and no matrix instruction that might run with lanes off.
    // Example: `v_mov_b32 v1, 0` spares the lanes that are off. Between `s_mov_b32 exec_lo, -1` and a
    // restore of EXEC it overwrites them, so all lanes must be asked about.
    let moves_exec = b0.writes.contains_key(&EXEC) || a0.writes.contains_key(&EXEC);
    let is_steady = match moves_exec {
        true => b0.matrix_ops + a0.matrix_ops == 0,
        false => a0.matrix_ops == 0 || b0.matrix_ops > 0,
    };
    let mut registers: Vec<_> = b0.writes.keys().chain(a0.writes.keys()).copied().collect();
    registers.sort_unstable();
    registers.dedup();
    let observed = |register| {
        let mut writes = [b0, a0].into_iter().filter_map(|span| span.writes.get(&register));
        let is_narrow = is_steady && writes.all(|write| write.lanes == LaneSet::ACTIVE);
        let lanes = if is_narrow { LaneSet::ACTIVE } else { LaneSet::ALL };
        (register, analyses.liveness.observes(b0.exit, live, register, lanes))
    };
    registers.into_iter().map(observed).collect()
}

/// The registers whose values at the start of a span it may read or keep a part of.
pub fn inputs(graph: &Graph, span: &Span) -> BTreeSet<Register> {
    let (mut inputs, mut written) = (BTreeSet::new(), BTreeSet::new());
    for id in span.work(graph) {
        let registers = |is_write| {
            let accesses =
                graph[id].accesses().filter(move |it| (it.kind == AccessKind::Write) == is_write);
            accesses.flat_map(|access| access.registers())
        };
        inputs.extend(registers(false).filter(|register| !written.contains(register)));
        written.extend(registers(true));
    }
    inputs
}

fn region<'r>(
    case: &Case<'r>,
    analyses: &mut Analyses,
    [b0, a0]: &'r [Span; 2],
    (written, live): (&[(Register, bool)], &Live),
    context: Context,
) -> Region<'r> {
    let sides = [(case.b0.graph, b0), (case.a0.graph, a0)];
    let mut known = Vec::new();
    if context != Context::Mode {
        // The prover takes a precondition to hold in all lanes. One that is known only of the active lanes
        // will do if EXEC is not written and no lane reads another, since the rest then affect nothing.
        // Example: after `v_mov_b32 v1, 0`, `v_add_nc_u32 v2, v1, v3` may rely on v1 being 0. But
        // `v_readlane_b32 s4, v1, 5` may not, because lane 5 may have been off.
        let is_lanewise = sides.iter().all(|&(graph, span)| {
            !span.writes.contains_key(&EXEC)
                && span
                    .work(graph)
                    .all(|id| graph[id].instruction.is_some_and(|it| !it.is_cross_lane()))
        });
        let lanes = if is_lanewise { LaneSet::ACTIVE } else { LaneSet::ALL };
        let mut registers = &inputs(case.b0.graph, b0) | &inputs(case.a0.graph, a0);
        registers.extend(
            written
                .iter()
                .filter(|it| {
                    it.1 && !(b0.writes.contains_key(&it.0) && a0.writes.contains_key(&it.0))
                })
                .map(|it| it.0),
        );
        for register in registers {
            let is_wanted = match register {
                Register::Mode => false,
                Register::Sgpr(Sgpr::M0) => true,
                Register::Sgpr(sgpr) => context == Context::All && !sgpr.is_ttmp(),
                _ => context == Context::All,
            };
            let fact = if is_wanted {
                analyses.facts.known(a0.start, register, lanes)
            } else {
                Known::ANY
            };
            let is_news =
                if register == Register::Scc { fact.value().is_some() } else { fact != Known::ANY };
            known.extend(is_news.then_some((register, fact)));
        }
    }
    Region {
        sides,
        dead: written.iter().filter(|written| !written.1).map(|written| written.0).collect(),
        multicast_masks: written
            .iter()
            .map(|written| written.0)
            .filter(|&it| live.ignores_low_half(it))
            .collect(),
        mode: case.a0.graph[a0.start].mode,
        known,
    }
}
