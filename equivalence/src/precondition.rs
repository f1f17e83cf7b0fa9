//! What the user declares about the entry state.

use crate::InputError;
use rjcheck_semantics::hwreg::{BANK_BITS, FLOAT_FIELDS, MODE_BITS};
use rjcheck_semantics::isa::{Register, Sgpr};
use rjcheck_semantics::word::{Bit, Value, Word, low_bits};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Relation {
    Equal,
    NotEqual,
    AtMost,
    AtLeast,
    Below,
    Above,
}

/// Longer spellings come first, so that `<=` is not read as `<`.
const RELATIONS: [(&str, Relation); 7] = [
    ("==", Relation::Equal),
    ("!=", Relation::NotEqual),
    ("<=", Relation::AtMost),
    (">=", Relation::AtLeast),
    ("<", Relation::Below),
    (">", Relation::Above),
    ("=", Relation::Equal),
];

/// A bound on some bits of a register at entry; for a VGPR, in every lane. It parses from text
/// such as `exec=0xffffffff`, `denorm16=3` or `m0[19:0] <= 0xfff80`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Precondition {
    pub(crate) register: Register,
    offset: u32,
    /// The bits concerned, from `offset` up.
    mask: u32,
    relation: Relation,
    value: u32,
}

impl Precondition {
    /// The bits of `register` under `mask` are those of `value`.
    pub fn bits(register: Register, mask: u32, value: u32) -> Precondition {
        Precondition { register, offset: 0, mask, relation: Relation::Equal, value: value & mask }
    }

    pub(crate) fn at_most(register: Register, value: u32) -> Precondition {
        Precondition { register, offset: 0, mask: u32::MAX, relation: Relation::AtMost, value }
    }

    /// `word` itself if it meets the bound, and else a word that does. Built into an entry value, this
    /// holds in every lane that is ever read, and gives the simplifier known bits.
    pub(crate) fn pin<V: Value>(&self, word: Word<V>) -> Word<V> {
        let field = (word >> self.offset) & self.mask;
        let at_most = |most: u32| match most & most.wrapping_add(1) {
            0 => field & most,
            _ => field.min(most),
        };
        let pinned = match self.relation {
            Relation::Equal => self.value.into(),
            // The banks in MODE have to stay known.
            _ if self.register == Register::Mode => return word,
            Relation::NotEqual => field.eq(self.value).select(self.value ^ 1, field),
            Relation::AtMost => at_most(self.value),
            Relation::Below => at_most(self.value.saturating_sub(1)),
            Relation::AtLeast => field.max(self.value),
            Relation::Above => field.max(self.value.saturating_add(1).min(self.mask)),
        };
        (word & !(self.mask << self.offset)) | pinned << self.offset
    }

    /// Whether it gives bits their value, so that a state need not repeat them.
    pub(crate) fn is_setting(&self) -> bool {
        self.relation == Relation::Equal
    }

    /// The words at and next to its number.
    pub(crate) fn edges(&self) -> [u32; 3] {
        [0, 1, u32::MAX].map(|step| (self.value.wrapping_add(step) & self.mask) << self.offset)
    }

    /// The largest number that it could compare with.
    pub(crate) fn largest(&self) -> u32 {
        self.mask
    }

    pub(crate) fn holds<V: Value>(&self, word: Word<V>) -> Bit<V> {
        self.holds_against(word, self.value.into())
    }

    /// Whether `word` meets the bound, with `value` for its number.
    pub(crate) fn holds_against<V: Value>(&self, word: Word<V>, value: Word<V>) -> Bit<V> {
        let field = (word >> self.offset) & self.mask;
        match self.relation {
            Relation::Equal => field.eq(value),
            Relation::NotEqual => field.ne(value),
            Relation::AtMost => field.le(value),
            Relation::AtLeast => field.ge(value),
            Relation::Below => field.lt(value),
            Relation::Above => field.gt(value),
        }
    }

    /// `word` if it meets the bound, or else a word at the edge of the bound.
    pub(crate) fn steer(&self, word: u32) -> u32 {
        let with =
            |value: u32| word & !(self.mask << self.offset) | (value & self.mask) << self.offset;
        let candidates = [
            word,
            with(self.value),
            with(self.value.wrapping_sub(1)),
            with(self.value.wrapping_add(1)),
        ];
        candidates.into_iter().find(|&word| self.holds(Word(word)).0 == 1).unwrap_or(word)
    }
}

/// A 32-bit number in decimal, hex or binary; a negative one is in two's complement.
pub(crate) fn number(text: &str) -> Option<u32> {
    u32::try_from(integer(text)?)
        .ok()
        .or_else(|| i32::try_from(integer(text)?).ok().map(|n| n as u32))
}

pub(crate) fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let prefixes = [("0x", 16), ("0X", 16), ("0b", 2), ("", 10)];
    let (digits, radix) =
        prefixes.iter().find_map(|&(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)))?;
    Some(sign * i128::from(u64::from_str_radix(digits, radix).ok()?))
}

/// A register by its assembly name; `exec` and `vcc` are their wave32 halves.
pub(crate) fn register(name: &str) -> Option<Register> {
    match name {
        "exec" => Some(Register::Sgpr(Sgpr::EXEC_LO)),
        "vcc" => Some(Register::Sgpr(Sgpr::VCC_LO)),
        _ => name.parse().ok().filter(|&register| register != Register::Sgpr(Sgpr::NULL)),
    }
}

/// The register, offset and width that `name` gives.
fn field(name: &str) -> Option<(Register, u32, u32)> {
    if let Some((_, field)) =
        FLOAT_FIELDS.iter().find(|row| row.0 == name.trim_start_matches("mode."))
    {
        return Some((Register::Mode, field.offset, field.width));
    }
    let Some((name, bits)) = name.strip_suffix(']').and_then(|name| name.split_once('[')) else {
        return register(name)
            .map(|register| (register, 0, if register == Register::Scc { 1 } else { 32 }));
    };
    let (high, low) = bits.split_once(':').unwrap_or((bits, bits));
    let (high, low) = (number(high)?, number(low)?);
    (low <= high && high < 32).then(|| Some((register(name)?, low, high - low + 1)))?
}

impl FromStr for Precondition {
    type Err = InputError;
    fn from_str(text: &str) -> Result<Precondition, InputError> {
        let bad = |why: String| InputError::new(format!("in `{}`: {why}", text.trim()));
        let compact: String = text.to_ascii_lowercase().split_whitespace().collect();
        let split = RELATIONS
            .iter()
            .find_map(|&(sign, relation)| Some((compact.split_once(sign)?, relation)));
        let ((name, value), relation) = split.ok_or_else(|| bad("expected NAME=VALUE".into()))?;
        let (register, offset, width) = field(name).ok_or_else(|| {
            let fields = FLOAT_FIELDS.map(|row| row.0).join(", ");
            bad(format!(
                "`{name}` is not a register, bits of one such as m0[15:0], or one of {fields}"
            ))
        })?;
        let mask = low_bits(width);
        let value = number(value).filter(|value| value & !mask == 0);
        let value =
            value.ok_or_else(|| bad(format!("expected a number of at most {width} bits")))?;
        if register == Register::Mode
            && relation == Relation::Equal
            && value << offset & (BANK_BITS | !MODE_BITS) != 0
        {
            return Err(bad("the VGPR banks and the unused bits of MODE are 0 at entry".into()));
        }
        Ok(Precondition { register, offset, mask, relation, value })
    }
}

impl fmt::Display for Precondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Precondition { register, offset, mask, value, .. } = *self;
        let named = FLOAT_FIELDS
            .iter()
            .find(|row| register == Register::Mode && row.1.mask() == mask << offset);
        let sign = RELATIONS.iter().rfind(|row| row.1 == self.relation).map_or("", |row| row.0);
        match named {
            Some((name, field)) => write!(f, "{name}{sign}{}", value << offset >> field.offset),
            None if mask == u32::MAX || register == Register::Scc => {
                write!(f, "{register}{sign}{value:#x}")
            }
            None if mask & (mask + 1) == 0 && mask != 0 => {
                write!(f, "{register}[{}:{offset}]{sign}{value:#x}", offset + mask.ilog2())
            }
            None => write!(f, "{register}&{mask:#x}{sign}{value:#x}"),
        }
    }
}
