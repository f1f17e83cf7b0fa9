//! Rules on the instruction stream: waits and spacing that hardware leaves to software.
//!
//! A [`Scoreboard`] follows one path, or several once joined. It reports each instruction that
//! comes too early, with the instruction that it should have waited for. Whether a shared rule is
//! excused because B0 broke it too is for the caller, which knows what was copied.

mod counters;
mod dependencies;
mod registers;
mod spacing;
mod waits;

pub use counters::InFlight;
pub use registers::Registers;
pub use waits::{AluCounter, Waits};

use crate::hwreg::{self, Field};
use crate::isa::{Banks, Instruction, Modifier, Register, Unit};
use crate::model::{Alternative, Class, Fact, Model};
use counters::Counters;
use dependencies::Dependencies;
use registers::Touched;
use spacing::Spacing;

/// The caller's name for an instruction, such as its index or offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);

impl Site {
    /// Stands for whatever ran before the first instruction.
    pub const BEFORE: Site = Site(u32::MAX);
}

/// A broken rule: `consumer` came too soon after `producer`. They are the same for a rule about
/// one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Violation {
    pub fact: Fact,
    pub producer: Site,
    pub consumer: Site,
    pub register: Option<Register>,
}

impl Violation {
    /// Whether the rule binds A0 whatever the B0 code does.
    pub fn always_binds(&self) -> bool {
        self.fact.class() == Class::Hazard
    }
}

/// Spacing or a wait that later code would have to supply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Debt {
    pub fact: Fact,
    pub producer: Site,
    /// The registers that later code may not touch yet; empty if the rule names none.
    pub registers: Registers,
    /// How many slots are missing, or 1 for a wait.
    pub remaining: u8,
}

/// One instruction as the rules see it.
struct Issue<'a> {
    site: Site,
    instruction: &'a Instruction,
    name: &'static str,
    unit: Unit,
    banks: Banks,
    touched: Touched,
    waits: Waits,
    changes_banks: bool,
    model: &'a Model,
}

impl Issue<'_> {
    fn is_valu(&self) -> bool {
        matches!(self.unit, Unit::Valu | Unit::Matrix)
    }

    fn breaks(&self, fact: Fact, producer: Site, register: Option<Register>) -> Violation {
        Violation { fact, producer, consumer: self.site, register }
    }
}

/// What the instructions so far have left pending.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scoreboard {
    counters: Counters,
    spacing: Spacing,
    dependencies: Dependencies,
    /// How many `v_nop` directly precede, up to two.
    nops: u8,
    /// Instructions that restrict the very next one.
    lead: Vec<(Fact, Site)>,
    halt: Option<Site>,
    scaled_wmma: Option<Site>,
    /// In a kernel that may not have touched vector memory yet: how long the open clause lasts.
    entry_clause: Option<u8>,
}

impl Scoreboard {
    /// The state at the start of a fragment.
    pub fn at_fragment(model: &Model) -> Scoreboard {
        let mut board = Scoreboard::default();
        if model.has(Alternative::AnyMode) {
            board.dependencies.enter_mode_2();
        }
        if model.has(Alternative::UnknownInFlight) {
            board.counters.add_earlier_work();
        }
        board
    }

    /// The state at a kernel's entry.
    pub fn at_kernel() -> Scoreboard {
        Scoreboard { entry_clause: Some(0), ..Scoreboard::default() }
    }

    /// Issues `instruction` under `banks`, and appends every rule that it breaks, A0's own included.
    pub fn step(
        &mut self,
        model: &Model,
        site: Site,
        instruction: &Instruction,
        banks: Banks,
        violations: &mut Vec<Violation>,
    ) {
        let issue = Issue {
            site,
            instruction,
            name: instruction.mnemonic(),
            unit: instruction.unit(),
            banks,
            touched: Touched::by(instruction, banks),
            waits: Waits::of(instruction),
            changes_banks: hwreg::banks_after(instruction, model, banks) != Some(banks),
            model,
        };
        self.neighbours(&issue, violations);
        self.counters.step(&issue, violations);
        self.spacing.step(&issue, violations);
        self.dependencies.step(&issue, violations);
    }

    /// The rules about single instructions and direct neighbours.
    fn neighbours(&mut self, issue: &Issue, violations: &mut Vec<Violation>) {
        let Issue { site, name, instruction, .. } = *issue;
        let mut broken = |fact: Fact, producer: Site| {
            if issue.model.enforces(fact) {
                violations.push(issue.breaks(fact, producer, None));
            }
        };
        for (fact, producer) in self.lead.drain(..) {
            let unsafe_here = match fact {
                Fact::MsbAfterSetreg => name == "s_set_vgpr_msb",
                _ => name != "v_nop",
            };
            if unsafe_here {
                broken(fact, producer);
            }
        }
        if Field::set_by(instruction).is_some_and(|field| field.id == hwreg::MODE) {
            if self.nops < 2 {
                broken(Fact::SetregLead, site);
            }
            self.lead.push((Fact::MsbAfterSetreg, site));
        }
        self.nops = if name == "v_nop" { (self.nops + 1).min(2) } else { 0 };

        if let Some(remaining) = self.entry_clause {
            if issue.unit == Unit::Vmem && remaining > 0 {
                broken(Fact::EntryVmem, site);
            }
            self.entry_clause = (issue.unit != Unit::Vmem).then_some(remaining.saturating_sub(1));
        }
        let immediate = || instruction.modifier(Modifier::Simm16);
        match name {
            "s_clause" => {
                broken(Fact::Clause, site);
                self.entry_clause = self.entry_clause.map(|_| (immediate() & 63) as u8 + 1);
            }
            "s_monitor_sleep" if immediate() & 0x8000 != 0 => broken(Fact::MonitorSleep, site),
            "s_sethalt" => {
                self.halt.get_or_insert(site);
                self.scaled_wmma.into_iter().for_each(|wmma| broken(Fact::Sethalt, wmma));
            }
            _ if name.starts_with("v_wmma_scale") => {
                self.scaled_wmma.get_or_insert(site);
                self.halt.into_iter().for_each(|halt| broken(Fact::Sethalt, halt));
            }
            _ if name.starts_with("v_perm_pk16") => self.lead.push((Fact::PermPk16, site)),
            _ => {}
        }
    }

    /// Merges in another path, keeping the worst of both. Returns whether anything changed.
    pub fn join(&mut self, other: &Scoreboard) -> bool {
        let before = self.clone();
        self.counters.join(&other.counters);
        self.spacing.join(&other.spacing);
        self.dependencies.join(&other.dependencies);
        self.nops = self.nops.min(other.nops);
        merge(&mut self.lead, &other.lead, |&lead| lead, |_, _| ());
        self.halt = self.halt.or(other.halt);
        self.scaled_wmma = self.scaled_wmma.or(other.scaled_wmma);
        self.entry_clause = self.entry_clause.max(other.entry_clause);
        *self != before
    }

    /// The memory instructions and messages that no wait has covered yet.
    pub fn in_flight(&self) -> &[InFlight] {
        self.counters.in_flight()
    }

    /// The spacing and ALU waits that are still owed.
    pub fn debts(&self) -> Vec<Debt> {
        let lead = self.lead.iter().map(|&(fact, producer)| Debt {
            fact,
            producer,
            registers: Registers::default(),
            remaining: 1,
        });
        lead.chain(self.spacing.debts()).chain(self.dependencies.debts()).collect()
    }
}

/// Adds the entries of `from` to `into`; `worst` combines those with the same key.
fn merge<T: Clone, K: PartialEq>(
    into: &mut Vec<T>,
    from: &[T],
    key: impl Fn(&T) -> K,
    worst: impl Fn(&mut T, &T),
) {
    for entry in from {
        match into.iter_mut().find(|mine| key(mine) == key(entry)) {
            Some(mine) => worst(mine, entry),
            None => into.push(entry.clone()),
        }
    }
}
