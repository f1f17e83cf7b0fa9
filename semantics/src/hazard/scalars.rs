//! SGPR writes that some readers see late, until a wait for `sa_sdst` or `va_sdst`.

use super::issue::Issue;
use super::{Barred, Debt, Observed, Registers, Site, merge, merge_paths};
use crate::hwreg::Field;
use crate::isa::{AluCounter, Op, Register, Sgpr, Slot, Unit, Value};
use crate::model::Fact;

/// A write to the SGPR delays reads of this half of the flat scratch base, by selector or by
/// hardware register.
const ALIASES: [(Sgpr, Value, u32); 2] =
    [(Sgpr(102), Value::FlatScratchBaseLo, 20), (Sgpr(103), Value::FlatScratchBaseHi, 21)];
/// After this many other SGPR writes, one to an alias has landed.
const ALIAS_WRITES: u8 = 10;
/// After this many instructions, a tensor transfer sees a write to its descriptor.
const DESCRIPTOR_INSTRUCTIONS: u8 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Write {
    site: Site,
    registers: Registers,
    remaining: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Scalars {
    aliases: Vec<Write>,
    recent: Vec<Write>,
    /// A bit for each SGPR that held the multicast mask of a tensor load since the last wait.
    masks: u128,
    /// Writes to those, which do not lapse.
    restores: Vec<Write>,
}

impl Write {
    fn worst(&mut self, other: &Write) {
        self.registers.extend(&other.registers);
        self.remaining = self.remaining.max(other.remaining);
    }
}

fn add(writes: &mut Vec<Write>, more: &[Write]) {
    merge(writes, more, |write| write.site, Write::worst);
}

fn age(writes: &mut Vec<Write>) {
    writes.retain_mut(|write| {
        write.remaining -= 1;
        write.remaining > 0
    });
}

/// The aliases whose half of the base `issue` reads.
fn aliases_read(issue: &Issue) -> Registers {
    let mut read = Registers::NONE;
    for (sgpr, selector, id) in ALIASES {
        let mut operands = issue.instruction.parts().flat_map(|half| half.operands());
        let by_selector = operands.any(|operand| {
            operand.value == selector
                || operand.dwords > 1 && ALIASES.iter().any(|alias| alias.1 == operand.value)
        });
        if by_selector
            || issue.op == Op::S_GETREG_B32 && Field::named_by(issue.instruction).id == id
        {
            read.add(Register::Sgpr(sgpr), 1);
        }
    }
    read
}

impl Scalars {
    pub fn step(&mut self, issue: &Issue, observed: &mut Observed) {
        if let Some(waits) = issue.waits.filter(|waits| waits.alu(AluCounter::SaSdst) == Some(0)) {
            self.recent.clear();
            self.masks &= if self.restores.is_empty() { u128::MAX } else { 0 };
            self.restores.clear();
            self.aliases.retain(|_| waits.alu(AluCounter::VaSdst) != Some(0));
        }
        self.follow_aliases(issue, observed);
        if issue.rules.hold_to(Fact::TensorSdst) {
            self.follow_descriptors(issue, observed);
        }
    }

    fn follow_aliases(&mut self, issue: &Issue, observed: &mut Observed) {
        let is_alu = issue.is_valu() || issue.unit == Unit::Salu;
        if !self.aliases.is_empty() {
            let read = aliases_read(issue);
            for Write { site, registers, .. } in &self.aliases {
                issue.breaks_on(observed, Fact::FsbAlias, *site, registers.shared_with(&read));
            }
            let numbered = Registers::run(Register::Sgpr(Sgpr(0)), u16::from(Sgpr::VCC_HI.0) + 1);
            if is_alu && issue.writes.shared_with(&numbered).is_some() {
                age(&mut self.aliases);
            }
        }
        if is_alu
            && let Some(registers) =
                issue.writes.shared_with(&Registers::run(Register::Sgpr(ALIASES[0].0), 2))
        {
            add(
                &mut self.aliases,
                &[Write { site: issue.site, registers, remaining: ALIAS_WRITES }],
            );
        }
    }

    fn follow_descriptors(&mut self, issue: &Issue, observed: &mut Observed) {
        if issue.unit == Unit::Tensor {
            for Write { site, registers, .. } in self.recent.iter().chain(&self.restores) {
                let early = registers.shared_with(&issue.reads);
                issue.breaks_on(observed, Fact::TensorSdst, *site, early);
            }
            self.restores.clear();
            self.masks = match issue.instruction.operand(Slot::Group1).map(|group| group.value) {
                Some(Value::Scalar(first)) if issue.op == Op::TENSOR_LOAD_TO_LDS => 1 << first.0,
                _ => 0,
            };
        }
        age(&mut self.recent);
        if issue.unit == Unit::Salu {
            let (site, registers) = (issue.site, issue.writes);
            let is_mask = |it| matches!(it, Register::Sgpr(sgpr) if self.masks >> sgpr.0 & 1 != 0);
            if self.masks != 0 && registers.iter().any(is_mask) {
                self.restores = vec![Write { site, registers, remaining: 1 }];
            } else {
                add(
                    &mut self.recent,
                    &[Write { site, registers, remaining: DESCRIPTOR_INSTRUCTIONS }],
                );
            }
        }
    }

    pub fn join(&mut self, other: &Scalars) {
        let lists = [
            (&mut self.aliases, &other.aliases),
            (&mut self.recent, &other.recent),
            (&mut self.restores, &other.restores),
        ];
        for (mine, theirs) in lists {
            merge_paths(
                mine,
                theirs,
                |write| &mut write.site,
                |write| write.registers,
                Write::worst,
            );
        }
        self.masks |= other.masks;
    }

    pub fn debts(&self, debts: &mut Vec<Debt>) {
        for (fact, writes) in [(Fact::FsbAlias, &self.aliases), (Fact::TensorSdst, &self.restores)]
        {
            debts.extend(writes.iter().map(|&Write { site, registers, remaining }| Debt {
                fact,
                producer: site,
                barred: Barred::Use,
                registers,
                remaining,
            }));
        }
    }
}
