//! Hardware registers, as `s_getreg` and `s_setreg` name them, and the fields of MODE.

use crate::isa::{Banks, Instruction, Modifier, Op, Slot};
use crate::model::{Alternative, Model};
use crate::word::{Value, Word, low_bits};

pub const MODE: u32 = 1;
pub const STATE_PRIV: u32 = crate::isa::immediate::hwreg::STATE_PRIV;
pub const SCHED_MODE: u32 = 26;

/// The bits of MODE that exist.
pub const MODE_BITS: u32 = 0x0f8f_f0ff;
/// The bits of MODE that hold the VGPR banks.
pub const BANK_BITS: u32 = 0x000f_f000;

/// A field of a hardware register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub id: u32,
    pub offset: u32,
    pub width: u32,
}

pub const ROUND_32: Field = Field { id: MODE, offset: 0, width: 2 };
pub const ROUND_16: Field = Field { id: MODE, offset: 2, width: 2 };
pub const DENORM_32: Field = Field { id: MODE, offset: 4, width: 2 };
pub const DENORM_16: Field = Field { id: MODE, offset: 6, width: 2 };
pub const FP16_OVFL: Field = Field { id: MODE, offset: 23, width: 1 };

/// The fields of MODE that change float results, by the names that users write.
pub const FLOAT_FIELDS: [(&str, Field); 5] = [
    ("round32", ROUND_32),
    ("round16", ROUND_16),
    ("denorm32", DENORM_32),
    ("denorm16", DENORM_16),
    ("fp16_ovfl", FP16_OVFL),
];

impl Field {
    /// The field in the immediate of an `s_getreg` or `s_setreg`.
    pub fn named_by(instruction: &Instruction) -> Field {
        let bits = instruction.modifier(Modifier::Simm16);
        let offset = bits >> 6 & 31;
        Field { id: bits & 63, offset, width: ((bits >> 11 & 31) + 1).min(32 - offset) }
    }

    /// The field that `instruction` writes, if it is an `s_setreg`.
    pub fn set_by(instruction: &Instruction) -> Option<Field> {
        matches!(instruction.op(), Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32)
            .then(|| Field::named_by(instruction))
    }

    pub fn mask(self) -> u32 {
        low_bits(self.width) << self.offset
    }

    #[inline(always)]
    pub fn of<V: Value>(self, register: Word<V>) -> Word<V> {
        register.field(self.offset, self.width)
    }
}

/// MODE after the `s_setreg` `instruction` wrote `source` to it.
pub fn mode_after_setreg<V: Value>(
    instruction: &Instruction,
    model: &Model,
    mode: Word<V>,
    source: Word<V>,
) -> Word<V> {
    let field = Field::named_by(instruction);
    let mode = mode.with_field(field.offset, field.width, source) & MODE_BITS;
    let from_register = instruction.op() == Op::S_SETREG_B32;
    if model.has(Alternative::NamedFieldOnly)
        || model.has(Alternative::LiteralLoadsBanks) && from_register
    {
        mode
    } else {
        (mode & !BANK_BITS) | (source & BANK_BITS)
    }
}

/// The banks after `instruction`, unless they depend on a register's value.
pub fn banks_after(instruction: &Instruction, model: &Model, banks: Banks) -> Option<Banks> {
    if instruction.op() == Op::S_SET_VGPR_MSB {
        return Some(Banks(instruction.modifier(Modifier::Simm16) as u8));
    }
    if Field::set_by(instruction).is_none_or(|field| field.id != MODE) {
        return Some(banks);
    }
    let after = |source: u32| {
        Banks::from_mode(
            mode_after_setreg(instruction, model, Word(banks.to_mode()), Word(source)).0,
        )
    };
    match instruction.operand(Slot::Src0)?.constant() {
        Some(literal) => Some(after(literal as u32)),
        None => (after(0) == after(u32::MAX)).then(|| after(0)),
    }
}
