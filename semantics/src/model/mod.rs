//! The steppings as data: what is known or assumed about them, and which side of each dispute a
//! run takes.

mod alternatives;
mod facts;

pub use alternatives::Alternative;
pub use facts::{Class, Evidence, Fact};

use std::fmt;

/// A revision of the chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stepping {
    /// What compilers target.
    B0,
    /// What translators emit.
    A0,
}

impl fmt::Display for Stepping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A reading of every disputed fact. The default takes none of the alternatives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Model {
    alternatives: u64,
    /// For each stepping, the facts whose reading a probe confirmed on it.
    measured: [Facts; 2],
}

/// A `NAME=VALUE` setting that names no fact or no reading of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownSetting(String);

impl Fact {
    pub fn named(name: &str) -> Result<Fact, UnknownSetting> {
        Fact::all().find(|fact| fact.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let nearest = Fact::all().map(Fact::name).min_by_key(|n| strsim::levenshtein(n, name));
            UnknownSetting(format!(
                "no fact is named `{name}`; the nearest is `{}`",
                nearest.unwrap_or_default()
            ))
        })
    }
}

impl Model {
    pub fn has(&self, alternative: Alternative) -> bool {
        self.alternatives >> alternative as u32 & 1 != 0
    }

    /// This model with `alternative` in place of any other reading of its fact.
    pub fn with(self, alternative: Alternative) -> Model {
        self.with_reading(alternative.fact(), Some(alternative))
    }

    /// A measurement is of one reading, so another loses it.
    fn with_reading(mut self, fact: Fact, reading: Option<Alternative>) -> Model {
        if self.reading(fact) != reading {
            self.measured = self.measured.map(|facts| Facts(facts.0 & !(1 << fact as u32)));
        }
        let bit = |alternative: Alternative| 1 << alternative as u32;
        self.alternatives &= !fact.alternatives().map(bit).sum::<u64>();
        self.alternatives |= reading.map_or(0, bit);
        self
    }

    /// Records that hardware of `stepping` followed this model's reading of `fact`.
    pub fn mark_measured(&mut self, fact: Fact, stepping: Stepping) {
        self.measured[stepping as usize].insert(fact);
    }

    /// The steppings on which this model's reading of `fact` was measured.
    pub fn measured_on(&self, fact: Fact) -> impl Iterator<Item = Stepping> {
        [Stepping::B0, Stepping::A0]
            .into_iter()
            .filter(move |&stepping| self.measured[stepping as usize].contains(fact))
    }

    /// The alternative taken for `fact`, if any.
    pub fn reading(&self, fact: Fact) -> Option<Alternative> {
        fact.alternatives().find(|&alternative| self.has(alternative))
    }

    /// Whether breaking `fact` is a finding: `policy=hardware` drops what only translators ask for.
    pub fn enforces(&self, fact: Fact) -> bool {
        !fact.is_policy() || self.keeps_policy()
    }

    /// Whether what only translators ask for is enforced.
    #[doc(hidden)]
    pub fn keeps_policy(&self) -> bool {
        !self.has(Alternative::HardwareOnly)
    }

    /// Applies a `NAME=VALUE` setting.
    pub fn set(&mut self, setting: &str) -> Result<(), UnknownSetting> {
        let setting = setting.to_ascii_lowercase();
        let (name, value) = setting.split_once('=').unwrap_or((&setting, ""));
        let (name, value) = (name.trim(), value.trim());
        let fact = Fact::named(name)?;
        *self = match fact.alternatives().find(|alternative| alternative.name() == value) {
            Some(alternative) => self.with(alternative),
            None if value == "default" => self.with_reading(fact, None),
            None => {
                let names =
                    ["default"].into_iter().chain(fact.alternatives().map(Alternative::name));
                let names = names.collect::<Vec<_>>().join(", ");
                return Err(UnknownSetting(format!("`{name}` takes one of: {names}")));
            }
        };
        Ok(())
    }

    /// How a verdict names `fact` under this model: `NAME`, or `NAME=VALUE` for an alternative.
    pub fn label(&self, fact: Fact) -> String {
        match self.reading(fact) {
            Some(alternative) => format!("{}={}", fact.name(), alternative.name()),
            None => fact.name().to_owned(),
        }
    }

    /// What this model takes to be true of `fact`.
    pub fn statement(&self, fact: Fact) -> &'static str {
        self.reading(fact).map_or(fact.statement(), Alternative::statement)
    }
}

/// A set of facts, such as those that a proof used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts(u128);

impl Facts {
    pub fn insert(&mut self, fact: Fact) {
        self.0 |= 1 << fact as u32;
    }

    pub fn contains(self, fact: Fact) -> bool {
        self.0 >> fact as u32 & 1 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Fact> {
        Fact::all().filter(move |&fact| self.contains(fact))
    }
}

impl std::ops::BitOrAssign for Facts {
    fn bitor_assign(&mut self, other: Facts) {
        self.0 |= other.0;
    }
}
