//! Prints an instruction as `llvm-mc` does with true 16-bit registers on.

use std::fmt::{self, Display, Formatter};

use super::constant;
use super::dpp::write_list;
use super::encoding::{Encoding, Place};
use super::form::{Extension, Half, Item, ModifierSpec, OperandSpec};
use super::immediate::{self, Notation};
use super::instruction::Instruction;
use super::modifier::{Modifier, POSITIONAL, Style};
use super::operand::{Operand, SPECIAL_SOURCES, Slot, Type, Value};
use super::register::{NAMED_SCALARS, Sgpr};
use super::row::Flag;

/// How assembly writes an operand that is not there, or `None` if it leaves the operand out.
pub(super) fn absent_spelling(encoding: Encoding, slot: Slot) -> Option<&'static str> {
    match (encoding, slot) {
        (_, Slot::Soffset) => Some("null"),
        (Encoding::Flat, _) | (_, Slot::Dst | Slot::Group2 | Slot::Group3) => None,
        _ => Some("off"),
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some([x, y]) = self.halves() {
            return write!(f, "{x} :: {y}");
        }
        write!(f, "{}{}", self.mnemonic(), self.suffix())?;
        let mut separator = " ";
        let mut separate = |f: &mut Formatter| f.write_str(std::mem::replace(&mut separator, ", "));
        for item in &self.form.items {
            match item {
                Item::Immediate(spec, Notation::Optional) if spec.get(&self.bits) == 0 => {}
                Item::Immediate(spec, notation) => {
                    separate(f)?;
                    notation.write(f, spec.get(&self.bits))?;
                }
                Item::Operand(spec) => {
                    let slot = spec.declared.slot;
                    if let Some(operand) = self.read(spec) {
                        separate(f)?;
                        self.write_operand(f, spec, operand)?;
                    } else if self.form.offset_replaces_soffset() {
                        separate(f)?;
                        Notation::SignedHex.write(f, self.modifier(Modifier::Offset))?;
                    } else if let Some(spelling) = absent_spelling(self.form.encoding, slot) {
                        separate(f)?;
                        f.write_str(spelling)?;
                    }
                }
            }
        }
        for spec in self.form.modifiers.iter().filter(|spec| spec.layout.switch != POSITIONAL) {
            self.write_modifier(f, spec)?;
        }
        self.dpp().map_or(Ok(()), |dpp| write!(f, " {dpp}"))
    }
}

impl Instruction {
    fn suffix(&self) -> &'static str {
        let (form, is_short) = (self.form, self.form.encoding.is_short_vector());
        let has_both_lengths = || {
            let other = |encoding: Encoding| encoding.is_short_vector() != is_short;
            form.opcode.forms().iter().any(|form| other(form.encoding))
        };
        match (form.extension, form.encoding) {
            (Extension::None, _) if form.row.has(Flag::NoSuffix) || !has_both_lengths() => "",
            (Extension::None, _) if is_short => "_e32",
            (Extension::None, _) => "_e64",
            (_, Encoding::Vopc) => "",
            _ if is_short => "_dpp",
            _ => "_e64_dpp",
        }
    }

    fn write_operand(
        &self,
        f: &mut Formatter,
        spec: &OperandSpec,
        operand: Operand,
    ) -> fmt::Result {
        // A matrix C shows its NEG and ABS bits as `neg_lo` and `neg_hi`.
        let shown = !self.form.row.is_matrix();
        let (open, close) = match (operand.neg && shown, operand.abs && shown) {
            (false, false) => ("", ""),
            (false, true) => ("|", "|"),
            (true, true) => ("-|", "|"),
            (true, false) if operand.constant().is_some() => ("neg(", ")"),
            (true, false) => ("-", ""),
        };
        f.write_str(open)?;
        let ty = spec.declared.spelled;
        match operand.value {
            Value::Vgpr(first) => {
                write_tuple(f, "v", first, operand.dwords)?;
                if matches!(spec.half, Half::InNumber | Half::OpSel(_)) && !spec.declared.bare {
                    f.write_str(if operand.high { ".h" } else { ".l" })?;
                }
            }
            Value::Scalar(first) => write_scalars(f, first, operand.dwords)?,
            Value::Inline(code) => write_inline(f, code, ty)?,
            Value::Literal(_) => self.write_literal(f, spec)?,
            special => {
                let names = SPECIAL_SOURCES.iter().filter(|source| source.1 == special);
                names.into_iter().try_for_each(|source| f.write_str(source.0))?;
            }
        }
        f.write_str(close)
    }

    fn write_literal(&self, f: &mut Formatter, spec: &OperandSpec) -> fmt::Result {
        let ty = spec.declared.spelled;
        let low = match *self.literal_words() {
            [low, 0] => return write!(f, "lit64({low:#x})"),
            [0, high] if ty == Type::F64 => return write!(f, "{high:#x}"),
            [low, high] if ty.is_64_bit() => {
                return write!(f, "{:#x}", u64::from(high) << 32 | u64::from(low));
            }
            _ => self.literal_words()[0],
        };
        let is_cut = ty.is_16_bit() && ty != Type::Bf16;
        let shown = if is_cut && spec.place != Place::Literal { low & 0xffff } else { low };
        let inline = constant::inline_code(constant::widen(low, ty), ty);
        match inline.filter(|_| !spec.declared.no_inline) {
            Some(code) if self.form.encoding == Encoding::Sopk => write_inline(f, code, ty),
            // Written plainly, it would assemble to the inline constant.
            Some(_) if spec.place != Place::Literal => write!(f, "lit({low:#x})"),
            _ => write!(f, "{shown:#x}"),
        }
    }

    fn write_modifier(&self, f: &mut Formatter, spec: &ModifierSpec) -> fmt::Result {
        let (name, value) = (spec.layout.name, spec.get(&self.bits));
        if (self.form.encoding, spec.layout.modifier) == (Encoding::Smem, Modifier::Offset) {
            if self.operand(Slot::Soffset).is_none() {
                return Ok(());
            }
            write!(f, " {name}:")?;
            return Notation::SignedHex.write(f, value);
        }
        // `v_cndmask_b16` shows its halves on its registers only.
        let has_mask = self.operand(Slot::Src2).is_some_and(|source| source.ty == Type::Mask);
        if value == spec.default || has_mask && spec.layout.modifier == Modifier::OpSel {
            return Ok(());
        }
        f.write_str(" ")?;
        match spec.layout.style {
            Style::Flag => f.write_str(name),
            Style::TruthTable if value > 10 => write!(f, "{name}:{value:#x}"),
            Style::Unsigned | Style::Signed | Style::NonNegative | Style::TruthTable => {
                write!(f, "{name}:{}", value as i32)
            }
            Style::List => {
                write_list(f, name, self.form.list_entries(spec).map(|i| value >> i & 1))
            }
            Style::Names(names) => write!(f, "{name}:{}", names[value as usize]),
            Style::Omod => f.write_str(["mul:1", "mul:2", "mul:4", "div:2"][value as usize]),
            Style::TemporalHint => {
                write!(f, "{name}:")?;
                let scope = self.modifier(Modifier::Scope);
                immediate::write_temporal_hint(f, self.form.row, value, scope)
            }
            Style::Swizzle => {
                write!(f, "{name}:")?;
                immediate::write_swizzle(f, value)
            }
        }
    }
}

fn write_tuple(f: &mut Formatter, prefix: &str, first: u8, dwords: u8) -> fmt::Result {
    match dwords {
        1 => write!(f, "{prefix}{first}"),
        _ => write!(f, "{prefix}[{first}:{}]", u16::from(first) + u16::from(dwords) - 1),
    }
}

fn write_scalars(f: &mut Formatter, first: Sgpr, dwords: u8) -> fmt::Result {
    let is_named =
        |named: &&(&str, Sgpr, u8)| named.1 == first && (named.2 == dwords || first == Sgpr::NULL);
    match NAMED_SCALARS.iter().find(is_named) {
        Some(named) => f.write_str(named.0),
        None if first >= Sgpr::TTMP0 => write_tuple(f, "ttmp", first.0 - Sgpr::TTMP0.0, dwords),
        None => write_tuple(f, "s", first.0, dwords),
    }
}

fn write_inline(f: &mut Formatter, code: u8, ty: Type) -> fmt::Result {
    match constant::inline_integer(code) {
        Some(integer) => write!(f, "{integer}"),
        None if matches!(ty, Type::B16 | Type::I16) => {
            write!(f, "{:#x}", constant::inline_bits(code, ty))
        }
        None => f.write_str(constant::float_spelling(code, ty)),
    }
}
