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

    /// `word` with the bits that this fixes.
    pub(crate) fn pin<V: Value>(&self, word: Word<V>) -> Word<V> {
        match self.relation {
            Relation::Equal => (word & !(self.mask << self.offset)) | self.value << self.offset,
            _ => word,
        }
    }

    pub(crate) fn holds<V: Value>(&self, word: Word<V>) -> Bit<V> {
        let field = (word >> self.offset) & self.mask;
        match self.relation {
            Relation::Equal => field.eq(self.value),
            Relation::NotEqual => field.ne(self.value),
            Relation::AtMost => field.le(self.value),
            Relation::AtLeast => field.ge(self.value),
            Relation::Below => field.lt(self.value),
            Relation::Above => field.gt(self.value),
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
