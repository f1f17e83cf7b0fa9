//! Slots that must pass after a WMMA or a transcendental, which keep executing after they issue.

use super::issue::Issue;
use super::{Barred, Debt, Observed, Registers, Rules, Site, merge, merge_paths};
use crate::isa::{AluCounter, MatrixShape, MemoryKind, Op, Register, Sgpr, Slot, Unit};
use crate::model::{Alternative, Fact, Stepping};

/// A multi-cycle instruction that is still executing.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Running {
    fact: Fact,
    site: Site,
    result: Registers,
    sources: Registers,
    /// Slots left before an overlapping VALU may issue.
    valu: u8,
    /// Slots left before a matrix op may take the result as A, B or index.
    matrix: u8,
    /// No slot has passed yet.
    is_fresh: bool,
    /// EXEC may have become 0 since, so an ordinary VALU may be skipped and fill no slot.
    exec_changed: bool,
    /// A wait for `va_vdst(0)` has passed. What follows is safe only by an assumption.
    is_awaited: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Spacing(Vec<Running>);

/// Whether a product runs in the matrix unit, beside the VALU. One on f32 data runs in the VALU.
pub(super) fn is_xdl(shape: &MatrixShape) -> bool {
    shape.factors[0].bits() < 32
}

/// The slots that a product needs before an overlapping VALU and before a dependent matrix op.
fn gap(shape: &MatrixShape, Rules { model, stepping, .. }: Rules) -> (Fact, u8, u8) {
    if shape.is_integer() {
        let (valu, matrix) = match model.reading(Fact::WmmaIntGap) {
            _ if !shape.sparse => (8, 9),
            Some(Alternative::SparseGap8) => (8, 9),
            Some(Alternative::SparseGap4) => (4, 5),
            None if !model.keeps_policy() => (4, 5),
            _ => (5, 5),
        };
        return (Fact::WmmaIntGap, valu, matrix);
    }
    let widest = shape.factors[0].bits().max(shape.factors[1].bits());
    let is_slowest = shape.by_modifier && widest == 8;
    let is_quickest = if shape.by_modifier { widest == 4 } else { widest == 8 && shape.k == 64 };
    let valu = match (model.reading(Fact::WmmaFloatGap), stepping) {
        (Some(Alternative::FloatGapLlc), _) if is_slowest => 8,
        (Some(_), _) => 4,
        _ if !is_xdl(shape) => 0,
        _ if shape.sparse => 2,
        (_, Stepping::A0) if is_slowest => 8,
        (_, Stepping::B0) if is_quickest => 1,
        _ => 4,
    };
    (Fact::WmmaFloatGap, valu, valu + 1)
}

/// LLVM lets async and tensor transfers fill a slot, as they issue through the VALU's port.
fn is_transfer(issue: &Issue) -> bool {
    let kind = issue.instruction.memory().map(|memory| memory.kind);
    matches!(kind, Some(MemoryKind::ToLds | MemoryKind::FromLds))
}

impl Spacing {
    pub fn step(&mut self, issue: &Issue, observed: &mut Observed) {
        let model = issue.rules.model;
        if !self.0.is_empty() {
            if issue.is_valu() || !model.keeps_policy() && is_transfer(issue) {
                self.0.retain_mut(|running| {
                    running.meet(issue, observed);
                    running.valu > 0 || running.matrix > 0
                });
            }
            let completes = issue.waits.is_some_and(|it| it.alu(AluCounter::VaVdst) == Some(0))
                && !model.has(Alternative::OnlySlotsEndGap);
            let moves_exec = issue.writes.contains(Register::Sgpr(Sgpr::EXEC_LO));
            for running in &mut self.0 {
                running.is_awaited |= completes && running.fact != Fact::TransGap;
                running.exec_changed |= moves_exec && model.keeps_policy();
            }
        }
        let ((fact, valu, matrix), sources) = match issue.instruction.matrix() {
            Some(shape) => {
                let sources = issue.in_slots(&[Slot::Src0, Slot::Src1, Slot::Src2]);
                (gap(&shape, issue.rules), sources)
            }
            None if issue.instruction.is_any_transcendental() => {
                ((Fact::TransGap, 1, 0), issue.in_slots(&[Slot::Src0]))
            }
            None => return,
        };
        self.add(&[Running {
            fact,
            site: issue.site,
            result: issue.writes,
            sources,
            valu,
            matrix,
            is_fresh: true,
            exec_changed: false,
            is_awaited: false,
        }]);
    }

    fn add(&mut self, more: &[Running]) {
        merge(&mut self.0, more, |running| (running.site, running.is_awaited), Running::worst);
    }

    pub fn join(&mut self, other: &Spacing) {
        let kind = |it: &Running| (it.fact, it.is_awaited, it.result, it.sources);
        merge_paths(&mut self.0, &other.0, |running| &mut running.site, kind, Running::worst);
    }

    pub fn debts(&self, debts: &mut Vec<Debt>, observed: &mut Observed) {
        for running in &self.0 {
            if running.is_awaited {
                observed.assumptions.insert(Fact::WaitEndsGap);
                continue;
            }
            let owed = [
                (Barred::Use, running.result, running.valu),
                (Barred::Overwrite, running.sources, running.valu),
                (Barred::Factor, running.result, running.matrix),
            ];
            for (barred, registers, remaining) in owed {
                let (fact, producer) = (running.fact, running.site);
                let debt = Debt { fact, producer, barred, registers, remaining };
                debts.extend((remaining > 0 && !registers.is_empty()).then_some(debt));
            }
        }
    }
}

impl Running {
    fn worst(&mut self, other: &Running) {
        self.result.extend(&other.result);
        self.sources.extend(&other.sources);
        self.valu = self.valu.max(other.valu);
        self.matrix = self.matrix.max(other.matrix);
        self.is_fresh |= other.is_fresh;
        self.exec_changed |= other.exec_changed;
    }

    /// The registers that the VALU `issue` uses too soon, and by how many slots.
    fn conflict(&self, issue: &Issue) -> Option<(Registers, u8)> {
        let overlap = |used: Option<Registers>| match self.sources.shared_with(&issue.writes) {
            Some(overwritten) => Some(overwritten.with(&used.unwrap_or_default())),
            None => used,
        };
        match issue.instruction.matrix() {
            _ if !issue.is_valu() => None,
            // Transcendentals share a pipe, which keeps them in order.
            _ if self.fact == Fact::TransGap && issue.instruction.is_any_transcendental() => None,
            _ if self.fact == Fact::TransGap => {
                Some((overlap(self.result.shared_with(&issue.reads))?, self.valu))
            }
            Some(shape) => {
                let slots = [Slot::Src0, Slot::Src1, Slot::Src2];
                let factors = issue.in_slots(&slots[..2 + usize::from(shape.sparse)]);
                let missing = if is_xdl(&shape) { self.matrix } else { self.is_fresh.into() };
                Some((self.result.shared_with(&factors)?, missing))
            }
            None => Some((overlap(issue.touches(&self.result))?, self.valu)),
        }
    }

    /// Checks `issue` against this instruction, and counts the slot that it fills.
    fn meet(&mut self, issue: &Issue, observed: &mut Observed) {
        match self.conflict(issue).filter(|conflict| conflict.1 > 0) {
            Some(_) if self.is_awaited => observed.assumptions.insert(Fact::WaitEndsGap),
            Some((registers, missing)) => {
                issue.breaks_by(observed, self.fact, self.site, registers, missing);
            }
            None => {}
        }
        let only_nops =
            self.fact == Fact::WmmaIntGap && issue.rules.model.has(Alternative::OnlyNopsCount);
        let may_be_skipped = self.exec_changed && issue.unit != Unit::Matrix;
        if issue.op == Op::V_NOP || !only_nops && !may_be_skipped {
            self.valu = self.valu.saturating_sub(1);
            self.matrix = self.matrix.saturating_sub(1);
            self.is_fresh = false;
        }
    }
}
