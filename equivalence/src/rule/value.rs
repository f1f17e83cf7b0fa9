//! What a rule's parameters and expressions stand for.

use rjcheck_semantics::isa::{Dpp, Instruction, assemble};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The inline floats, in the order of their codes.
pub const INLINE_FLOATS: [&str; 9] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
pub const FIRST_FLOAT: u8 = 240;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum File {
    Vector,
    Scalar,
}

impl File {
    /// What the first register of a tuple must be a multiple of.
    pub fn alignment(self, dwords: u16) -> u16 {
        dwords.next_power_of_two().min(if self == File::Vector { 2 } else { 4 })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Consecutive registers. VGPRs go by their physical numbers.
    Registers(File, Range<u16>),
    /// A constant or a special register, as the assembler spells it.
    Other(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub form: Form,
    pub neg: bool,
    pub abs: bool,
}

impl From<Form> for Operand {
    fn from(form: Form) -> Operand {
        Operand { form, neg: false, abs: false }
    }
}

impl Operand {
    pub fn registers(&self) -> Option<(File, Range<u16>)> {
        match &self.form {
            Form::Registers(file, range) => Some((*file, range.clone())),
            Form::Other(_) => None,
        }
    }

    pub fn vgprs(&self) -> Option<Range<u16>> {
        self.registers()
            .filter(|registers| registers.0 == File::Vector)
            .map(|registers| registers.1)
    }

    pub fn is_constant(&self) -> bool {
        matches!(&self.form, Form::Other(text) if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
    }

    /// Constants that need a word of their own are written in hex.
    pub fn is_literal(&self) -> bool {
        matches!(&self.form, Form::Other(text) if text.starts_with("0x"))
    }

    pub fn overlaps(&self, other: &Operand) -> bool {
        match self.registers().zip(other.registers()) {
            Some(((file, mine), (other_file, theirs))) => {
                file == other_file && mine.start < theirs.end && theirs.start < mine.end
            }
            None => self.form == other.form && !self.is_constant(),
        }
    }

    /// The inverse of `to_string`.
    pub fn parse(text: &str) -> Operand {
        let (neg, text) = unwrap_call(text, "neg(");
        let (abs, text) = unwrap_call(text, "abs(");
        let registers = || {
            let file = [("v", File::Vector), ("s", File::Scalar)]
                .into_iter()
                .find(|file| text.starts_with(file.0))?
                .1;
            let numbers = text[1..].trim_start_matches('[').trim_end_matches(']');
            let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
            let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last && last < 1024).then_some(Form::Registers(file, first..last + 1))
        };
        Operand { form: registers().unwrap_or_else(|| Form::Other(text.into())), neg, abs }
    }
}

fn unwrap_call<'a>(text: &'a str, opening: &str) -> (bool, &'a str) {
    text.strip_prefix(opening)
        .and_then(|rest| rest.strip_suffix(')'))
        .map_or((false, text), |inner| (true, inner))
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.neg { "neg(" } else { "" }, if self.abs { "abs(" } else { "" })?;
        match &self.form {
            Form::Other(text) => f.write_str(text)?,
            Form::Registers(file, range) => {
                let prefix = if *file == File::Vector { 'v' } else { 's' };
                match range.len() {
                    1 => write!(f, "{prefix}{}", range.start)?,
                    _ => write!(f, "{prefix}[{}:{}]", range.start, range.end - 1)?,
                }
            }
        }
        f.write_str(&"))"[..usize::from(self.neg) + usize::from(self.abs)])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Also a truth value, as 0 or 1.
    Number(i64),
    Text(Arc<str>),
    Operand(Operand),
    /// All that follows the operands of a DPP form.
    Dpp(Dpp),
}

impl Value {
    /// A word of a `choice`.
    pub fn word(text: &str) -> Value {
        let number = crate::precondition::integer(text).and_then(|number| number.try_into().ok());
        number.map_or_else(|| Value::Text(text.into()), Value::Number)
    }

    /// The DPP controls that `text` spells.
    pub fn dpp(text: &str) -> Option<Value> {
        let words = assemble(&format!("v_mov_b32_dpp v0, v0 {text}")).ok()?.words;
        Instruction::decode(&words).ok()?.dpp().map(Value::Dpp)
    }

    /// The number in it, if it is one of many that are spelled alike.
    pub fn number(&self) -> Option<i64> {
        match self {
            Value::Number(number) => Some(*number),
            Value::Operand(Operand { form: Form::Other(text), .. }) => {
                crate::precondition::integer(text).map(|number| number as i64)
            }
            Value::Dpp(dpp) => Some(dpp.word().into()),
            _ => None,
        }
    }

    /// The inverse of [`Value::number`].
    pub fn with_number(&self, number: i64) -> Value {
        match self {
            Value::Operand(operand) => {
                let text =
                    if operand.is_literal() { format!("{number:#x}") } else { number.to_string() };
                Value::Operand(Operand { form: Form::Other(text.into()), ..*operand })
            }
            Value::Dpp(dpp) => Value::Dpp(dpp.with_word(number as u32)),
            _ => Value::Number(number),
        }
    }

    pub fn is_true(&self) -> bool {
        !matches!(self, Value::Number(0)) && !matches!(self, Value::Text(text) if text.is_empty())
    }

    pub fn as_operand(&self) -> Option<&Operand> {
        if let Value::Operand(operand) = self { Some(operand) } else { None }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Number(number) => number.fmt(f),
            Value::Text(text) => f.write_str(text),
            Value::Operand(operand) => operand.fmt(f),
            Value::Dpp(dpp) => dpp.fmt(f),
        }
    }
}
