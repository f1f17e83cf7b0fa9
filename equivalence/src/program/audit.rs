//! The checks on a kernel that follow the walk: legality, hazards and registers.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rjcheck_semantics::forms;
use rjcheck_semantics::hazard::Violation;
use rjcheck_semantics::hwreg::Field;
use rjcheck_semantics::isa::{Register, Unit};
use rjcheck_semantics::model::Fact;
use rustc_hash::{FxHashMap, FxHashSet};

use super::align::{Aligner, Origin};
use super::graph::{Graph, Kind, NodeId};
use super::opcodes::{self, Part};
use super::report::Remark;
use super::waits::{Gauge, Unmet};
use super::{conditions, hazards};
use crate::FindingKind;

/// The hardware register that holds the size of the wave's allocation.
const GPR_ALLOC: u32 = 5;

impl Aligner<'_> {
    /// A remark about A0 nodes, shown beside the B0 nodes that they came from.
    fn about(&self, nodes: &[NodeId], fact: Option<Fact>, message: String) -> Remark {
        let olds = nodes.iter().filter_map(|id| match self.origins[id.index()] {
            Origin::Copy(old) | Origin::New(old) => Some(old),
            Origin::Unvisited => None,
        });
        let olds: Vec<_> = olds.collect();
        Remark {
            fact: fact.map(Fact::name),
            b0: olds.last().map(|&at| self.b0.excerpt(at, &olds)),
            a0: nodes.last().map(|&at| self.a0.excerpt(at, nodes)),
            ..Remark::new(message)
        }
    }

    fn original(&self, id: NodeId) -> Option<NodeId> {
        match self.origins[id.index()] {
            Origin::Copy(old) => Some(old),
            _ => None,
        }
    }

    /// Whether A0 can run each of its instructions, changed or not.
    pub(super) fn audit_forms(&mut self) {
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let mut settled = conditions::Settled::default();
        let undecoded: Vec<_> = b0.ids().filter(|&id| b0[id].kind == Kind::Undecoded).collect();
        for &id in &undecoded {
            let b0 = Some(self.b0.excerpt(id, &[id]));
            self.log
                .undecided
                .push(Remark { b0, ..Remark::new("B0 reaches a word that is no instruction") });
        }
        for id in a0.ids() {
            let node = &a0[id];
            let Some(instruction) = &node.instruction else {
                // If B0 has the same word, it may be an instruction that the table lacks.
                let shared = undecoded.iter().any(|&old| self.b0.text(old) == self.a0.text(id))
                    || node.kind == Kind::RunsOff
                        && b0.nodes.iter().any(|old| old.kind == Kind::RunsOff);
                if !shared && self.original(id).is_none() {
                    let message = "A0 reaches a word that is no instruction".to_owned();
                    self.log.refute(FindingKind::Illegal, self.about(&[id], None, message));
                }
                continue;
            };
            let broken = forms::illegal_on_a0(instruction, self.model).or_else(|| {
                let fact = forms::condition_on_a0(instruction, self.model)?;
                let holds = self.proved.contains(&id)
                    || conditions::holds(fact, a0, id, &mut self.liveness.masks, &mut settled);
                (!holds).then_some(fact)
            });
            if let Some(fact) = broken {
                let message = self.model.statement(fact).to_owned();
                self.log.refute(FindingKind::Illegal, self.about(&[id], Some(fact), message));
            }
            if node.banks.is_none() && instruction.unit() == Unit::Matrix {
                let reason =
                    "the VGPR banks are not known, so the spacing after this cannot be checked";
                self.log.undecided.push(self.about(&[id], None, reason.to_owned()));
            }
        }
    }

    /// `broken` is every rule that the A0 stream breaks.
    pub(super) fn audit_hazards(&mut self, broken: &BTreeSet<Violation>, is_kernel: bool) {
        let b0 = self.b0.graph;
        let key = |fact, producer: NodeId, consumer: NodeId| {
            (fact, b0[producer].address, b0[consumer].address)
        };
        let mut in_b0: Option<FxHashSet<_>> = None;
        let mut reported = FxHashSet::default();
        for violation in broken {
            let ends = [violation.producer, violation.consumer]
                .map(|site| self.original(hazards::node(site)));
            // This rule only forbids dropping a wait; new code is held to it by the B0 waits it keeps.
            if violation.fact == Fact::SourceXcnt && ends.contains(&None) {
                continue;
            }
            if let (false, [Some(producer), Some(consumer)]) = (violation.always_binds(), ends) {
                let in_b0 = in_b0.get_or_insert_with(|| {
                    let all = hazards::violations(b0, self.model, is_kernel, |_, _| ());
                    all.iter()
                        .map(|v| key(v.fact, hazards::node(v.producer), hazards::node(v.consumer)))
                        .collect()
                });
                if in_b0.contains(&key(violation.fact, producer, consumer)) {
                    continue;
                }
            }
            if reported.insert((violation.fact, violation.consumer)) {
                let (nodes, message) = hazards::describe(self.a0, self.model, violation);
                self.log
                    .refute(FindingKind::Hazard, self.about(&nodes, Some(violation.fact), message));
            }
        }
    }

    pub(super) fn audit_waits(&mut self, is_kernel: bool) {
        let graphs = [self.b0.graph, self.a0.graph];
        let mut unmet: FxHashMap<NodeId, Vec<(Unmet, bool)>> = FxHashMap::default();
        for place in
            self.owed.iter().flat_map(|owed| owed.unmet(graphs, |id| self.original(id).is_some()))
        {
            let matters = matches!(place.gauge, Gauge::Alu(_));
            unmet.entry(place.at).or_default().push((place, matters));
        }
        if unmet.is_empty() {
            return;
        }
        // A wait is not missed if its counter is certainly 0. Ages differ by path, so they are no guide.
        hazards::violations(graphs[1], self.model, is_kernel, |id, board| {
            for (place, matters) in unmet.get_mut(&id).into_iter().flatten() {
                let mut in_flight = board.in_flight().iter();
                *matters |=
                    !is_kernel || in_flight.any(|op| Gauge::Counter(op.counter) == place.gauge);
            }
        });
        let mut missed: Vec<_> = unmet.into_values().flatten().filter(|place| place.1).collect();
        missed.sort_by_key(|(place, _)| (place.wait, place.at));
        missed.dedup_by_key(|(place, _)| place.wait);
        for (Unmet { wait, gauge, limit, at }, _) in missed {
            let message =
                format!("B0 waits until {} is at most {limit}; A0 gets here without", gauge.name());
            let remark = Remark {
                fact: Some(Fact::WaitStrength.name()),
                ..self.remark((wait, at), message)
            };
            self.log.refute(FindingKind::Hazard, remark);
        }
    }

    /// Whether the descriptor gives A0 the VGPRs that it uses.
    pub(super) fn audit_registers(&mut self) {
        let [old, new] = self.resources.map(|resources| resources.vgprs);
        let (b0, a0) = (self.b0.graph, self.a0.graph);
        let beyond = a0
            .par_ids()
            .filter_map(|id| Some((id, highest_vgpr(a0, id).filter(|&top| top >= new)?)));
        if let Some((id, top)) =
            beyond.find_first(|&(id, _)| new != old || self.original(id).is_none())
        {
            let message = format!("v{top} is used, but the descriptor gives {new} VGPRs");
            self.log.refute(FindingKind::Layout, self.about(&[id], None, message));
        }
        let unbounded = |id: &NodeId| {
            let node = &a0[*id];
            node.banks.is_none()
                || node.kind == Kind::ExternalCall
                || node.instruction.is_some_and(|op| op.indexes_registers())
        };
        if new < old
            && let Some(id) = a0.ids().find(unbounded)
        {
            let message =
                format!("the descriptor gives {new} VGPRs, not {old}, and this may use any");
            self.log.refute(FindingKind::Layout, self.about(&[id], None, message));
        }
        let sees_count = |id: NodeId| {
            let read = b0[id].instruction.filter(|op| opcodes::part(op) == Part::GetReg);
            read.is_some_and(|read| Field::named_by(&read).id == GPR_ALLOC)
                || highest_vgpr(b0, id) >= Some(old)
        };
        if new != old
            && let Some(id) = b0.par_ids().find_first(|&id| sees_count(id))
        {
            let b0 = Some(self.b0.excerpt(id, &[id]));
            let reason = "B0 depends here on how many VGPRs it has, and A0 has another number";
            self.log.undecided.push(Remark { b0, ..Remark::new(reason) });
        }
    }
}

fn highest_vgpr(graph: &Graph, id: NodeId) -> Option<u16> {
    let node = &graph[id];
    let tops = node.instruction?.accesses(node.banks?).filter_map(|access| match access.first {
        Register::Vgpr(first) => Some(first.0 + u16::from(access.count) - 1),
        _ => None,
    });
    tops.max()
}
