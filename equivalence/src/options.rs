//! What a check may assume and spend.

use crate::InputError;
use crate::solver::Budget;
use rjcheck_semantics::model::Model;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// A kind of difference that the user accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Relaxation {
    /// Matrix products may be summed in any order and grouping, as real numbers are.
    Regrouping,
    /// Where B0 computes a NaN, A0 may compute any NaN.
    NanPayload,
    /// Where B0 computes a zero, A0 may compute the other zero.
    SignedZero,
    /// No float operand or result of B0 is a NaN.
    NoNans,
    /// No float operand or result of B0 is infinite.
    NoInfs,
}

const RELAXATIONS: [(Relaxation, &str); 5] = [
    (Relaxation::Regrouping, "regrouping"),
    (Relaxation::NanPayload, "nan-payload"),
    (Relaxation::SignedZero, "signed-zero"),
    (Relaxation::NoNans, "no-nans"),
    (Relaxation::NoInfs, "no-infs"),
];

/// A set of relaxations. It parses from a list such as `nan-payload,signed-zero`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Allow(u8);

impl Allow {
    pub fn has(self, relaxation: Relaxation) -> bool {
        self.0 >> relaxation as u8 & 1 != 0
    }

    /// Those that rule inputs out. Under them alone, results are still equal bit for bit.
    pub(crate) fn premises(self) -> Allow {
        Allow(self.0 & (Allow::from(Relaxation::NoNans) | Relaxation::NoInfs.into()).0)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        RELAXATIONS.into_iter().filter(move |row| self.has(row.0)).map(|row| row.1)
    }
}

impl From<Relaxation> for Allow {
    fn from(relaxation: Relaxation) -> Allow {
        Allow(1 << relaxation as u8)
    }
}

impl std::ops::BitOr for Allow {
    type Output = Allow;
    fn bitor(self, other: Allow) -> Allow {
        Allow(self.0 | other.0)
    }
}

impl FromStr for Allow {
    type Err = InputError;
    fn from_str(text: &str) -> Result<Allow, InputError> {
        crate::list_items(text).try_fold(Allow::default(), |allow, name| {
            match RELAXATIONS.iter().find(|row| row.1.eq_ignore_ascii_case(name)) {
                Some(row) => Ok(allow | row.0.into()),
                None => {
                    let names = RELAXATIONS.map(|row| row.1).join(", ");
                    Err(InputError::new(format!("`{name}` is not a relaxation; they are {names}")))
                }
            }
        })
    }
}

/// The settings of a [`Checker`](crate::Checker).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub model: Model,
    pub allow: Allow,
    pub budget: Budget,
    /// A folder that gets each query sent to z3, as SMT-LIB.
    pub dump_smt: Option<PathBuf>,
    /// How many random waves are run before z3 is asked.
    pub samples: u32,
    /// How long one pair of programs may take. Past it, their verdict is undecided.
    pub time_limit: Option<Duration>,
    /// How many bytes the graphs of one kernel may take, and how many z3 may.
    pub memory_limit: u64,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            model: Model::default(),
            allow: Allow::default(),
            budget: Budget::default(),
            dump_smt: None,
            samples: 128,
            time_limit: None,
            memory_limit: 4 << 30,
        }
    }
}
