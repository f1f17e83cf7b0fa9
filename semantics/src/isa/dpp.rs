//! The DPP word, which takes source 0 from another lane (§7.9).

use std::fmt;
use std::ops::RangeInclusive;

use super::encoding::Words;
use super::form::{Extension, Form};
use super::operand::code;
use crate::word::{Bit, Value, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dpp {
    Dpp16 { control: u16, row_mask: u8, bank_mask: u8, bound_ctrl: bool, fetch_inactive: bool },
    Dpp8 { lanes: [u8; 8], fetch_inactive: bool },
}

/// The controls after the 256 quad permutations: name, base code, and the amounts added to it. A
/// control whose only amount is 0 is written without one.
pub(super) const ROW_CONTROLS: [(&str, u16, RangeInclusive<u16>); 7] = [
    ("row_shl", 0x100, 1..=15),
    ("row_shr", 0x110, 1..=15),
    ("row_ror", 0x120, 1..=15),
    ("row_mirror", 0x140, 0..=0),
    ("row_half_mirror", 0x141, 0..=0),
    ("row_share", 0x150, 0..=15),
    ("row_xmask", 0x160, 0..=15),
];

/// A row control's name and amount.
fn row_control(control: u16) -> Option<(&'static str, Option<u16>)> {
    ROW_CONTROLS.iter().find_map(|(name, base, amounts)| {
        let amount = control.checked_sub(*base).filter(|amount| amounts.contains(amount))?;
        Some((*name, (*amounts.end() != 0).then_some(amount)))
    })
}

impl Dpp {
    /// The 24 bits that choose lanes, as they are encoded: the control and the masks, or the eight lanes.
    #[doc(hidden)]
    pub fn word(self) -> u32 {
        match self {
            Dpp::Dpp16 { control, row_mask, bank_mask, .. } => {
                u32::from(control) | u32::from(bank_mask) << 16 | u32::from(row_mask) << 20
            }
            Dpp::Dpp8 { lanes, .. } => {
                lanes.iter().rev().fold(0, |word, &lane| word << 3 | u32::from(lane))
            }
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_word(self, word: u32) -> Dpp {
        match self {
            Dpp::Dpp16 { bound_ctrl, fetch_inactive, .. } => Dpp::Dpp16 {
                control: (word & 0x1ff) as u16,
                row_mask: (word >> 20 & 0xf) as u8,
                bank_mask: (word >> 16 & 0xf) as u8,
                bound_ctrl,
                fetch_inactive,
            },
            Dpp::Dpp8 { fetch_inactive, .. } => {
                let lanes = std::array::from_fn(|lane| (word >> (3 * lane) & 7) as u8);
                Dpp::Dpp8 { lanes, fetch_inactive }
            }
        }
    }

    /// Whether the guide gives a meaning to [`Dpp::with_word`] of `word`.
    #[doc(hidden)]
    pub fn defines<V: Value>(self, word: Word<V>) -> Bit<V> {
        let Dpp::Dpp16 { fetch_inactive, .. } = self else { return true.into() };
        let control = word & 0x1ff;
        // With `fi`, a shift reads outside its row.
        let rows = ROW_CONTROLS.iter().filter(|row| !fetch_inactive || row.1 >= 0x120);
        rows.fold(control.lt(0x100), |any, (_, base, amounts)| {
            let [first, last] = [amounts.start(), amounts.end()].map(|it| u32::from(base + it));
            any | (control.ge(first) & control.le(last))
        })
    }

    /// `None` for a form without DPP, and for a reserved control.
    #[inline]
    pub(super) fn decode(form: &Form, words: &Words) -> Option<Dpp> {
        let word = || words[usize::from(form.length) - 1];
        match form.extension {
            Extension::None => None,
            Extension::Dpp16 => {
                let (word, control) = (word(), (word() >> 8 & 0x1ff) as u16);
                (control < 0x100 || row_control(control).is_some()).then_some(Dpp::Dpp16 {
                    control,
                    row_mask: (word >> 28) as u8,
                    bank_mask: (word >> 24 & 0xf) as u8,
                    bound_ctrl: word >> 19 & 1 != 0,
                    fetch_inactive: word >> 18 & 1 != 0,
                })
            }
            Extension::Dpp8 => Some(Dpp::Dpp8 {
                lanes: std::array::from_fn(|lane| (word() >> (8 + 3 * lane) & 7) as u8),
                fetch_inactive: form.src0_field().get(words) == code::DPP8_FI,
            }),
        }
    }

    /// Adds these controls to the blank words of a form with the matching extension.
    pub(super) fn encode(self, form: &Form, words: &mut Words) {
        let flags = match self {
            Dpp::Dpp16 { bound_ctrl, fetch_inactive, .. } => {
                u32::from(fetch_inactive) << 18 | u32::from(bound_ctrl) << 19
            }
            Dpp::Dpp8 { fetch_inactive, .. } => {
                if fetch_inactive {
                    form.src0_field().set(words, code::DPP8_FI);
                }
                0
            }
        };
        words[usize::from(form.length) - 1] |= self.word() << 8 | flags;
    }

    pub(super) fn extension(self) -> Extension {
        match self {
            Dpp::Dpp16 { .. } => Extension::Dpp16,
            Dpp::Dpp8 { .. } => Extension::Dpp8,
        }
    }
}

pub(super) fn write_list(
    f: &mut fmt::Formatter,
    name: &str,
    entries: impl Iterator<Item = u32>,
) -> fmt::Result {
    write!(f, "{name}:")?;
    for (index, entry) in entries.enumerate() {
        write!(f, "{}{entry}", if index == 0 { '[' } else { ',' })?;
    }
    f.write_str("]")
}

impl fmt::Display for Dpp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Dpp::Dpp16 { fetch_inactive, .. } | Dpp::Dpp8 { fetch_inactive, .. }) = *self;
        match *self {
            Dpp::Dpp8 { lanes, .. } => write_list(f, "dpp8", lanes.into_iter().map(u32::from))?,
            Dpp::Dpp16 { control, row_mask, bank_mask, bound_ctrl, .. } => {
                let quad = (0..4).map(|lane| u32::from(control) >> (2 * lane) & 3);
                match row_control(control) {
                    Some((name, Some(amount))) => write!(f, "{name}:{amount}")?,
                    Some((name, None)) => f.write_str(name)?,
                    None => write_list(f, "quad_perm", quad)?,
                }
                write!(f, " row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}")?;
                f.write_str(if bound_ctrl { " bound_ctrl:1" } else { "" })?;
            }
        }
        f.write_str(if fetch_inactive { " fi:1" } else { "" })
    }
}
