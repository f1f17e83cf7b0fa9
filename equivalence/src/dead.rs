//! State that need not match at the end.

use crate::InputError;
use rjcheck_semantics::isa::{Register, Sgpr, Vgpr};
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// Dead registers. It parses from a list such as `v20-v23,s[10:11],vcc_lo,scc,scratch`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Dead {
    pub registers: BTreeSet<Register>,
    /// Private memory is dead too.
    pub scratch: bool,
}

impl Dead {
    pub fn extend(&mut self, other: &Dead) {
        self.registers.extend(&other.registers);
        self.scratch |= other.scratch;
    }
}

/// The registers of one item of the list.
fn registers(item: &str) -> Option<Vec<Register>> {
    let (first, last) = match (item, item.split_once('['), item.split_once('-')) {
        ("vcc" | "exec", ..) => (format!("{item}_lo"), format!("{item}_hi")),
        (_, Some((file, range)), _) => {
            let range = range.strip_suffix(']')?;
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            (format!("{file}{first}"), format!("{file}{last}"))
        }
        (_, _, Some((first, last))) => {
            let file = first.trim_end_matches(|c: char| c.is_ascii_digit());
            (first.to_owned(), format!("{file}{}", last.strip_prefix(file).unwrap_or(last)))
        }
        _ => return Some(vec![item.parse().ok()?]),
    };
    match (first.parse().ok()?, last.parse().ok()?) {
        (Register::Vgpr(a), Register::Vgpr(b)) if a <= b => {
            Some((a.0..=b.0).map(|n| Register::Vgpr(Vgpr(n))).collect())
        }
        (Register::Sgpr(a), Register::Sgpr(b)) if a <= b => {
            Some((a.0..=b.0).map(|n| Register::Sgpr(Sgpr(n))).collect())
        }
        _ => None,
    }
}

impl fmt::Display for Dead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let registers = Vec::from_iter(&self.registers);
        let runs = registers.chunk_by(|a, b| match (a, b) {
            (Register::Vgpr(a), Register::Vgpr(b)) => a.0 + 1 == b.0,
            (Register::Sgpr(a), Register::Sgpr(b)) => *b < Sgpr::VCC_LO && a.0 + 1 == b.0,
            _ => false,
        });
        let items = runs.map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        let items: Vec<_> = items.chain(self.scratch.then(|| "scratch".to_owned())).collect();
        f.write_str(&items.join(","))
    }
}

impl FromStr for Dead {
    type Err = InputError;
    fn from_str(text: &str) -> Result<Dead, InputError> {
        let mut dead = Dead::default();
        for item in crate::list_items(&text.to_ascii_lowercase()) {
            match registers(item) {
                Some(registers) => dead.registers.extend(registers),
                None if item == "scratch" => dead.scratch = true,
                None => {
                    return Err(InputError::new(format!(
                        "`{item}` is not a register, a range such as v20-v23, or `scratch`"
                    )));
                }
            }
        }
        Ok(dead)
    }
}
