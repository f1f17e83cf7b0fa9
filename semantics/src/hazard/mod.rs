//! Rules on the instruction stream: waits and spacing that hardware leaves to software.
//!
//! A [`Scoreboard`] follows one path, or several once joined. It reports each instruction that
//! comes too early, with the instruction that it should have waited for. Whether B0 breaks the same
//! rule is for the caller, which knows what was copied.

mod accesses;
mod issue;
mod neighbours;
mod registers;
mod scalars;
mod spacing;
mod valu;

pub use accesses::{COUNTER_LIMIT, Queue, counts};
pub use registers::Registers;

use crate::isa::{Access, Banks, Counter, Instruction, Vgpr};
use crate::model::{Alternative, Class, Fact, Facts, Model, Stepping};
use accesses::Accesses;
use issue::{Issue, Settings};
use neighbours::Neighbours;
use scalars::Scalars;
use spacing::Spacing;
use valu::Valus;

/// The caller's name for an instruction, such as its index or offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);

impl Site {
    /// Stands for whatever ran before the first instruction.
    pub const BEFORE: Site = Site(u32::MAX);
    /// Stands for any of many accesses that branches may skip.
    pub const MANY: Site = Site(u32::MAX - 1);
    /// Stands for whatever runs after a fragment.
    pub const END: Site = Site(u32::MAX - 2);
}

/// Where a stream starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Fragment,
    Kernel,
    /// The caller may still be loading the arguments.
    Function,
}

/// What one stream is held to.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub model: &'a Model,
    pub stepping: Stepping,
    /// The last VGPR that the wave owns.
    pub last_vgpr: Vgpr,
}

/// A broken rule: `consumer` came too soon after `producer`. They are the same for a rule about
/// one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Violation {
    pub fact: Fact,
    pub producer: Site,
    pub consumer: Site,
    /// Those that were touched too soon; empty if the rule names none.
    pub registers: Registers,
    /// How many slots are missing, or 1 for a wait.
    pub shortfall: u8,
}

impl Fact {
    /// Whether this rule on the instruction stream binds A0 whatever the B0 code does.
    #[doc(hidden)]
    pub fn always_binds(self) -> bool {
        self.class() == Class::Hazard
    }
}

/// What later code may not do yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barred {
    /// Touching the registers, or whatever the fact names.
    Use,
    Overwrite,
    /// Taking the registers as a factor of a matrix op.
    Factor,
    /// Touching the registers before a wait for this counter.
    Until(Counter),
}

/// Spacing or a wait that later code would have to supply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Debt {
    pub fact: Fact,
    pub producer: Site,
    pub barred: Barred,
    /// Empty if the rule names none.
    pub registers: Registers,
    /// How many slots are missing, or how strong a wait must be. Less is easier to pay.
    pub remaining: u8,
}

/// What a stream has shown so far.
#[derive(Debug, Default)]
pub struct Observed {
    pub violations: Vec<Violation>,
    /// What the absence of other violations rests on.
    pub assumptions: Facts,
}

/// What the instructions so far have left pending.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scoreboard {
    settings: Settings,
    accesses: Accesses,
    valus: Valus,
    scalars: Scalars,
    spacing: Spacing,
    neighbours: Neighbours,
}

impl Scoreboard {
    pub fn new(model: &Model, start: Start) -> Scoreboard {
        let is_expert = start == Start::Fragment && model.has(Alternative::AnyMode);
        Scoreboard {
            settings: Settings::new(start, is_expert),
            accesses: Accesses::new(start),
            neighbours: Neighbours::new(start),
            ..Scoreboard::default()
        }
    }

    /// Issues `instruction`, which has these accesses under these banks, and adds every rule that it
    /// breaks to `observed`.
    pub fn step(
        &mut self,
        rules: Rules,
        site: Site,
        instruction: &Instruction,
        under: (Banks, &[Access]),
        observed: &mut Observed,
    ) {
        let issue = Issue::new(rules, self.settings, site, instruction, under);
        self.neighbours.step(&issue, observed);
        self.accesses.step(&issue, observed);
        self.valus.step(&issue, observed);
        self.scalars.step(&issue, observed);
        self.spacing.step(&issue, observed);
        self.settings.step(&issue);
    }

    /// A function that keeps the calling convention has run, and has left nothing pending.
    pub fn return_from_call(&mut self, model: &Model) {
        let settings = Settings::new(Start::Function, self.settings.is_expert);
        *self = Scoreboard { settings, ..Scoreboard::new(model, Start::Fragment) };
    }

    /// Merges in another path, keeping the worst of both. Returns whether anything changed.
    pub fn join(&mut self, other: &Scoreboard) -> bool {
        let before = self.clone();
        self.settings.join(other.settings);
        self.accesses.join(&other.accesses);
        self.valus.join(&other.valus);
        self.scalars.join(&other.scalars);
        self.spacing.join(&other.spacing);
        self.neighbours.join(&other.neighbours);
        *self != before
    }

    /// The spacing and the waits that are still owed.
    pub fn debts(&self, rules: Rules, observed: &mut Observed) -> Vec<Debt> {
        let mut debts: Vec<_> = self.neighbours.debts().collect();
        self.accesses.debts(&mut debts);
        self.valus.debts(&mut debts);
        self.scalars.debts(&mut debts);
        self.spacing.debts(&mut debts, observed);
        debts.retain(|debt| rules.hold_to(debt.fact));
        debts
    }
}

impl Rules<'_> {
    fn hold_to(&self, fact: Fact) -> bool {
        self.model.enforces(fact) && (self.stepping == Stepping::A0 || !fact.always_binds())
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

/// As [`merge`], where the key is an entry's `site` and its `kind`. Where so many paths meet that the
/// list would grow with them, as at the entry of a function, entries give up their sites.
fn merge_paths<T: Clone, K: PartialEq>(
    into: &mut Vec<T>,
    from: &[T],
    site: impl Fn(&mut T) -> &mut Site,
    kind: impl Fn(&T) -> K,
    worst: impl Fn(&mut T, &T),
) {
    const CROWD: usize = 128;
    if from.is_empty() {
        return;
    }
    let mut all = [&std::mem::take(into)[..], from].concat();
    let is_crowded =
        all.len() > 2 * CROWD || all.iter_mut().any(|entry| *site(entry) == Site::MANY);
    let mut sites = Vec::new();
    for mut entry in all {
        *site(&mut entry) = if is_crowded { Site::MANY } else { *site(&mut entry) };
        let own = *site(&mut entry);
        match sites
            .iter()
            .zip(&mut *into)
            .find(|(site, mine)| **site == own && kind(mine) == kind(&entry))
        {
            Some((_, mine)) => worst(mine, &entry),
            None => {
                sites.push(own);
                into.push(entry);
            }
        }
    }
}
