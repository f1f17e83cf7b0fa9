//! Turns a written number into an inline constant or a literal, as LLVM does.

use super::error::{Result, ensure, error};
use super::statement::{Argument, Forced, Term};
use crate::isa::constant::{inline_code, inline_integer};
use crate::isa::encoding::Place;
use crate::isa::form::{Form, OperandSpec};
use crate::isa::operand::Type;
use crate::isa::row::Kinds;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    Inline(u8),
    Literal32(u32),
    Literal64(u64),
}

/// Rounds to the nearest float with these field widths. Overflow and underflow give `None`.
fn narrow(value: f64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let bias = (1 << (exponent_bits - 1)) - 1;
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - bias, bias + 1);
    let scaled = value.abs() * 2f64.powi(fraction_bits as i32 - exponent);
    // The hidden bit of a normal number adds the last 1 to its exponent field.
    let field = ((exponent + bias - 1) as u64) << fraction_bits;
    let magnitude = field.saturating_add(scaled.round_ties_even() as u64);
    let overflows = magnitude >> fraction_bits >= (1 << exponent_bits) - 1;
    let underflows = magnitude >> fraction_bits == 0 && scaled.fract() != 0.0;
    let sign = u64::from(value.is_sign_negative()) << (exponent_bits + fraction_bits);
    (!overflows && !underflows).then_some(sign | magnitude)
}

fn fits(value: i64, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << bits).contains(&value)
}

/// The bits that a number stands for in an operand of this type.
fn bits_of(term: Term, ty: Type) -> Option<u64> {
    const INVERSE_TWO_PI: u32 = 0x3e22_f983;
    match (term, ty) {
        (Term::Float(value), Type::F64) => Some(value.to_bits()),
        (Term::Float(value), Type::B64 | Type::I64) => {
            inline_code(value.to_bits(), ty).map(|_| value.to_bits())
        }
        (Term::Float(value), Type::F16 | Type::PkF16) => narrow(value, 5, 10),
        // The inline constant is the f32 one cut short, not rounded.
        (Term::Float(value), Type::Bf16 | Type::PkBf16) => match (value as f32).to_bits() {
            INVERSE_TWO_PI => Some((INVERSE_TWO_PI >> 16).into()),
            _ => narrow(value, 8, 7),
        },
        (Term::Float(value), Type::B16 | Type::I16) => {
            narrow(value, 5, 10).and(narrow(value, 8, 23))
        }
        (Term::Float(value), _) => narrow(value, 8, 23),
        (Term::Integer(number), _) => {
            let value = number.value;
            match ty {
                // A 32-bit integer is the top half of a double.
                Type::F64 if fits(value, 32) && !(-16..=64).contains(&value) => {
                    Some((value as u64) << 32)
                }
                _ if ty.is_64_bit() => Some(value as u64),
                Type::F16 | Type::Bf16 if value < -16 => {
                    fits(value, 16).then_some((value as u16).into())
                }
                _ => fits(value, if ty.is_16_bit() { 16 } else { 32 })
                    .then_some((value as u32).into()),
            }
        }
        _ => None,
    }
}

/// Encodes a number for an operand. With `fold_signs` its `neg` and `abs` change the bits.
pub fn encode(
    form: &Form,
    spec: &OperandSpec,
    argument: &Argument,
    fold_signs: bool,
) -> Result<Constant> {
    let (ty, span) = (spec.declared.spelled, &argument.span);
    let too_wide = || error(span, "this number does not fit the operand");
    // The length must not depend on a label, whose value comes later.
    let is_late = matches!(argument.term, Term::Integer(number) if number.late);
    let may_inline = spec.kinds.has(Kinds::INLINE) && argument.forced.is_none() && !is_late;
    let mut bits = match argument.term {
        Term::Integer(number) if argument.forced == Some(Forced::Literal64) && ty.is_64_bit() => {
            number.value as u64
        }
        Term::Integer(number) if !may_inline && ty == Type::F64 && fits(number.value, 32) => {
            (number.value as u64) << 32
        }
        term => bits_of(term, ty).ok_or_else(too_wide)?,
    };
    if fold_signs {
        let width = if ty.is_16_bit() { 16 } else { 32 << u32::from(ty.is_64_bit()) };
        let sign = 1 << (width - 1);
        bits &= if argument.abs { !sign } else { u64::MAX };
        bits ^= if argument.neg { sign } else { 0 };
    }
    let is_allowed =
        |&code: &u8| may_inline && (!spec.declared.no_inline || inline_integer(code).is_some());
    if let Some(code) = inline_code(bits, ty).filter(is_allowed) {
        return Ok(Constant::Inline(code));
    }
    ensure(spec.kinds.has(Kinds::LITERAL), span, "this operand cannot be a literal")?;
    if !ty.is_64_bit() {
        return Ok(Constant::Literal32(bits as u32));
    }
    let is_short = match ty {
        Type::F64 => bits as u32 == 0,
        _ => bits < 1 << 31 || argument.forced == Some(Forced::Literal32) && fits(bits as i64, 32),
    };
    let must_be_long = is_late
        || argument.forced == Some(Forced::Literal64)
        || form.operands.iter().any(|spec| spec.place == Place::Literal);
    match (ty, argument.term) {
        _ if form.encoding.takes_literal64() && (must_be_long || !is_short) => {
            Ok(Constant::Literal64(bits))
        }
        // LLVM drops the low half of a written double where only 32 bits fit.
        (Type::F64, Term::Float(_)) => Ok(Constant::Literal32((bits >> 32) as u32)),
        (Type::F64, _) if is_short => Ok(Constant::Literal32((bits >> 32) as u32)),
        (Type::B64 | Type::I64, _) if fits(bits as i64, 32) => Ok(Constant::Literal32(bits as u32)),
        _ => Err(too_wide()),
    }
}
