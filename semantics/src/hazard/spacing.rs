//! Slots that must pass after a WMMA or a transcendental, which keep executing after they issue.

use super::{Debt, Issue, Registers, Site, Violation, merge};
use crate::isa::{Modifier, Register, Sgpr, Slot, Unit};
use crate::model::{Alternative, Fact};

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
    /// EXEC may have become 0 since, so an ordinary VALU may be skipped and fill no slot.
    exec_changed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Spacing(Vec<Running>);

/// The slots that `issue` needs before an overlapping VALU and before a dependent matrix op.
fn gap(issue: &Issue) -> Option<(Fact, u8, u8)> {
    let Issue { name, model, instruction, .. } = *issue;
    if issue.unit != Unit::Matrix {
        return instruction.is_transcendental().then_some((Fact::TransGap, 1, 1));
    }
    if name.contains("_iu") {
        let (valu, matrix) = match model.reading(Fact::WmmaIntGap) {
            _ if !name.starts_with("v_swmmac") => (8, 9),
            Some(Alternative::SparseGap8) => (8, 9),
            Some(Alternative::SparseGap4) => (4, 5),
            _ => (5, 5),
        };
        return Some((Fact::WmmaIntGap, valu, matrix));
    }
    let eight_bit = |format| instruction.modifier(format) < 2;
    let mixed = name.ends_with("f4");
    let valu = match model.reading(Fact::WmmaFloatGap) {
        Some(Alternative::FloatGapLlc)
            if name.ends_with("f8f6f4")
                && (eight_bit(Modifier::MatrixAFmt) || eight_bit(Modifier::MatrixBFmt)) =>
        {
            8
        }
        Some(_) => 4,
        None if name.ends_with('8') && name.contains("x128") => 3,
        None if name.ends_with('8') || mixed => 1,
        None => 4,
    };
    Some((Fact::WmmaFloatGap, valu, valu + 1))
}

/// A, B and, for a sparse product, the index.
fn factors(issue: &Issue) -> Registers {
    let count = if issue.name.starts_with("v_swmmac") { 3 } else { 2 };
    Registers::in_slots(
        issue.instruction,
        issue.banks,
        &[Slot::Src0, Slot::Src1, Slot::Src2][..count],
    )
}

impl Spacing {
    pub fn step(&mut self, issue: &Issue, violations: &mut Vec<Violation>) {
        if issue.is_valu() {
            self.0.retain_mut(|running| {
                running.meet(issue, violations);
                running.valu > 0 || running.matrix > 0
            });
            if let Some((fact, valu, matrix)) = gap(issue) {
                let sources =
                    if issue.unit == Unit::Matrix { factors(issue) } else { issue.touched.reads };
                let (result, sources) = (issue.touched.writes.vgprs(), sources.vgprs());
                let site = issue.site;
                self.add(&[Running {
                    fact,
                    site,
                    result,
                    sources,
                    valu,
                    matrix,
                    exec_changed: false,
                }]);
            }
        }
        if issue.touched.writes.contains(Register::Sgpr(Sgpr::EXEC_LO)) {
            self.0.iter_mut().for_each(|running| running.exec_changed = true);
        }
    }

    fn add(&mut self, more: &[Running]) {
        merge(
            &mut self.0,
            more,
            |running| running.site,
            |mine, theirs| {
                mine.result.extend(&theirs.result);
                mine.sources.extend(&theirs.sources);
                mine.valu = mine.valu.max(theirs.valu);
                mine.matrix = mine.matrix.max(theirs.matrix);
                mine.exec_changed |= theirs.exec_changed;
            },
        );
    }

    pub fn join(&mut self, other: &Spacing) {
        self.add(&other.0);
    }

    pub fn debts(&self) -> impl Iterator<Item = Debt> {
        self.0.iter().map(|running| Debt {
            fact: running.fact,
            producer: running.site,
            registers: running.result,
            remaining: running.valu.max(running.matrix),
        })
    }
}

impl Running {
    /// Checks the VALU `issue` against this instruction, and counts the slot that it fills.
    fn meet(&mut self, issue: &Issue, violations: &mut Vec<Violation>) {
        let overlap = issue
            .touched
            .any_of(&self.result)
            .or_else(|| self.sources.shared_with(&issue.touched.writes));
        let early = if issue.unit == Unit::Matrix && self.fact != Fact::TransGap {
            self.result.shared_with(&factors(issue)).filter(|_| self.matrix > 0)
        } else {
            overlap.filter(|_| self.valu > 0)
        };
        if early.is_some() {
            violations.push(issue.breaks(self.fact, self.site, early));
        }
        let only_nops =
            self.fact == Fact::WmmaIntGap && issue.model.has(Alternative::OnlyNopsCount);
        let may_be_skipped = self.exec_changed && issue.unit != Unit::Matrix;
        let independent = overlap.is_none() || self.valu == 0;
        if issue.name == "v_nop" || independent && !only_nops && !may_be_skipped {
            self.valu = self.valu.saturating_sub(1);
            self.matrix = self.matrix.saturating_sub(1);
        }
    }
}
