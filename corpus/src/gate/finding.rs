//! A finding as it is stored, and what makes two findings the same one.

use std::fmt;

use rjcheck_equivalence::{Grid, Verdict};
use serde::{Deserialize, Serialize};

use super::{Digest, Kind};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub kernel: Option<String>,
    /// The bundled rule that covers the B0 form.
    pub rule: Option<String>,
    /// The fact of the model that is broken, or that made a rewrite necessary.
    pub fact: Option<String>,
    /// From the start of `.text`.
    pub b0_offset: Option<i64>,
    pub a0_offset: Option<i64>,
    pub b0_listing: Vec<String>,
    pub a0_listing: Vec<String>,
    pub grids: Vec<Grid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counterexample: Option<Witness>,
    /// The witness was not run from the kernel's entry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub local: bool,
    /// The ratchet's baseline has it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
    /// The reason of the waiver that accepts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
}

/// A state at the start of a region, and the two results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    /// What is not 0.
    pub given: Vec<Word>,
    pub b0: Option<Word>,
    pub a0: Option<Word>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Word {
    pub place: String,
    pub bits: u32,
    /// The number or numbers that the bits stand for.
    pub reading: Option<String>,
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {:#010x}", self.place, self.bits)?;
        self.reading.iter().try_for_each(|reading| write!(f, "  ({reading})"))
    }
}

/// Names a finding from one run to the next, in 16 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id([u8; 8]);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bytes = hex::FromHex::from_hex(&text);
        bytes.map(Self).map_err(|_| format!("expected an id of 16 hex digits, found {text:?}"))
    }
}

impl Finding {
    /// One about no place in particular.
    pub fn new(kind: Kind, message: String) -> Self {
        Self {
            kind,
            message,
            kernel: None,
            rule: None,
            fact: None,
            b0_offset: None,
            a0_offset: None,
            b0_listing: Vec::new(),
            a0_listing: Vec::new(),
            grids: Vec::new(),
            counterexample: None,
            local: false,
            known: false,
            waiver: None,
        }
    }

    /// Made of what a change to the translator cannot move: the B0 object, the function, the B0
    /// offset, the kind and the fact. Without an offset, the gist of the message stands for one.
    pub fn id(&self, input: Digest) -> Id {
        let place = self.b0_offset.map_or_else(|| gist(&self.message), |at| at.to_string());
        let [kernel, fact] =
            [&self.kernel, &self.fact].map(|name| name.clone().unwrap_or_default());
        let digest =
            Digest::of_parts([input.to_string(), kernel, place, self.kind.to_string(), fact]);
        Id(std::array::from_fn(|index| digest.0[index]))
    }

    /// Whether it stands against the gate.
    pub fn counts(&self) -> bool {
        !self.known && self.waiver.is_none()
    }

    pub(super) fn verdict(&self) -> Verdict {
        if self.kind == Kind::Undecided { Verdict::Undecided } else { Verdict::Refuted }
    }
}

/// The first line of a message, with each number and register index blanked.
pub fn gist(message: &str) -> String {
    let blank = |word: &str| {
        let number = word.trim_start_matches(['v', 's']);
        let rest = number.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        match number.starts_with(|c: char| c.is_ascii_digit()) {
            true => format!("{}#{rest}", &word[..word.len() - number.len()]),
            false => word.to_owned(),
        }
    };
    let line = message.lines().next().unwrap_or_default();
    line.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_').map(blank).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_do_not_split_a_cause() {
        let gist = super::gist("v12 differs at .text+0x1c after ds_load_b32 in B0\nlane 3");
        assert_eq!(gist, "v# differs at .text+# after ds_load_b32 in B0");
    }
}
