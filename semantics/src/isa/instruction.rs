//! Decoding, and access to an instruction's operands and modifiers.

use std::fmt;

use super::constant;
use super::dpp::Dpp;
use super::encoding::{Encoding, Place, VOPD_DST_X, Words, bits};
use super::form::{Extension, Form, Half, OperandSpec, Presence, Width};
use super::modifier::{FORMAT_DWORDS, IDXEN, Modifier, OFFEN, Style, TFE};
use super::operand::{Operand, Slot, Type, Value, code};
use super::register::Sgpr;
use super::row::{Flag, Kinds};
use super::table::Opcode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum DecodeError {
    #[error("the instruction's last words are cut off")]
    Truncated,
    #[error("the words encode no instruction")]
    Invalid,
}

use DecodeError::{Invalid, Truncated};

/// A valid instruction. It prints as `llvm-mc` prints it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub(super) form: &'static Form,
    pub(super) bits: Words,
    pub(super) length: u8,
    /// Both halves of a VOPD. `form` is then the X half's.
    pub(super) is_pair: bool,
}

#[inline]
fn find_form(encoding: Encoding, number: u32, words: &Words) -> Option<&'static Form> {
    let forms = Opcode::numbered(encoding, number)?.forms();
    let plain = forms.iter().find(|form| form.encoding == encoding)?;
    let extension = match plain.src0_field().get(words) {
        code::DPP16 if plain.row.has(Flag::Dpp) => Extension::Dpp16,
        code::DPP8 | code::DPP8_FI if plain.row.has(Flag::Dpp) => Extension::Dpp8,
        _ => return Some(plain),
    };
    forms.iter().find(|form| form.encoding == encoding && form.extension == extension)
}

impl Instruction {
    /// Decodes the instruction at the start of `words`.
    pub fn decode(words: &[u32]) -> Result<Instruction, DecodeError> {
        let mut bits: Words = match words.first_chunk() {
            Some(chunk) => *chunk,
            None => std::array::from_fn(|index| words.get(index).copied().unwrap_or(0)),
        };
        let encoding = Encoding::of(*words.first().ok_or(Truncated)?).ok_or(Invalid)?;
        let number = encoding.op().get(&bits);
        let mut form = find_form(encoding, number, &bits).ok_or(Invalid)?;
        if form.row.has(Flag::Scales) && Encoding::of(bits[2]) == Some(Encoding::Vop3p) {
            let number = number << 8 | Encoding::Vop3px2.op().get(&bits);
            form = find_form(Encoding::Vop3px2, number, &bits).unwrap_or(form);
        }
        if words.len() < form.length.into() {
            return Err(Truncated);
        }
        let mut literal_words = 0;
        check(form, &bits, &mut literal_words)?;
        let is_pair = form.encoding.y_half().is_some();
        if is_pair {
            check(y_form(form, &bits).ok_or(Invalid)?, &bits, &mut literal_words)?;
        }
        let length = form.length + literal_words;
        if words.len() < length.into() {
            return Err(Truncated);
        }
        for (index, word) in bits.iter_mut().enumerate() {
            *word = if index < length.into() { *word } else { 0 };
        }
        Ok(Instruction { form, bits, length, is_pair })
    }

    /// The instruction's words. A VOPD half gives those of the whole.
    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.bits[..self.length.into()]
    }

    #[inline]
    pub fn opcode(&self) -> Opcode {
        self.form.opcode
    }

    /// LLVM's name without `_e32`, `_e64` or `_dpp`. A whole VOPD gives its X half's.
    #[inline]
    pub fn mnemonic(&self) -> &'static str {
        self.form.opcode.mnemonic()
    }

    /// The two halves of a VOPD or VOPD3, each an instruction with ordinary slots.
    #[inline]
    pub fn halves(&self) -> Option<[Instruction; 2]> {
        let y = if self.is_pair { y_form(self.form, &self.bits)? } else { return None };
        Some([self.form, y].map(|form| Instruction { form, is_pair: false, ..*self }))
    }

    /// The halves of a VOPD, or else the instruction itself.
    #[doc(hidden)]
    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = Instruction> + Clone + use<> {
        self.halves().unwrap_or([*self; 2]).into_iter().take(1 + usize::from(self.is_pair))
    }

    #[inline]
    fn specs(&self) -> &'static [OperandSpec] {
        if self.is_pair { &[] } else { &self.form.operands }
    }

    /// The operands that are present, with the `vcc_lo` that a 32-bit encoding implies. `off`, a
    /// NULL `saddr` or `soffset` and omitted tensor groups are left out. A whole VOPD has none.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = Operand> + use<> {
        let this = *self;
        self.specs().iter().filter_map(move |spec| this.read(spec))
    }

    #[inline]
    pub fn operand(&self, slot: Slot) -> Option<Operand> {
        self.read(self.specs().iter().find(|spec| spec.declared.slot == slot)?)
    }

    /// The type in which assembly writes a constant in `slot`. A mixed-precision source is written as a
    /// half, whatever it is read as.
    #[doc(hidden)]
    pub fn spelled_type(&self, slot: Slot) -> Option<Type> {
        Some(self.specs().iter().find(|spec| spec.declared.slot == slot)?.declared.spelled)
    }

    /// A modifier's value, or 0 if the instruction has no such modifier.
    #[inline]
    pub fn modifier(&self, modifier: Modifier) -> u32 {
        self.form.modifier(modifier).map_or(0, |spec| spec.get(&self.bits))
    }

    /// Every modifier that the instruction has, with its value.
    pub(crate) fn modifiers(&self) -> impl Iterator<Item = (Modifier, u32)> {
        self.form.modifiers.iter().map(|spec| (spec.layout.modifier, spec.get(&self.bits)))
    }

    /// The numbers that assembly takes for `modifier`, if the instruction has it.
    pub(crate) fn range_of(&self, modifier: Modifier) -> Option<std::ops::RangeInclusive<i64>> {
        let (least, most) = self.form.modifier(modifier)?.range().into_inner();
        Some(if self.has_buffer_resource() { least.max(0) } else { least }..=most)
    }

    #[inline]
    pub fn dpp(&self) -> Option<Dpp> {
        (self.form.extension != Extension::None).then(|| Dpp::decode(self.form, &self.bits))?
    }

    #[inline(always)]
    pub(super) fn read(&self, spec: &OperandSpec) -> Option<Operand> {
        let (declared, words) = (&spec.declared, &self.bits);
        let code = spec.code(words)?;
        let mut value = Value::from_code(code).unwrap_or_else(|| self.literal(declared.ty));
        let (mut ty, mut high) = (declared.ty, false);
        match (spec.half, value) {
            (Half::Fixed, _) => {}
            (Half::InNumber, Value::Vgpr(number)) => {
                (value, high) = (Value::Vgpr(number & 0x7f), number > 0x7f);
            }
            // §4.1: without OPSEL, a bf16 source takes the top of an inline f32.
            (Half::InNumber, _) => high = ty == Type::Bf16 && matches!(value, Value::Inline(_)),
            (Half::OpSel(field), _) => high = field.get(words) != 0,
            (Half::Mix { narrow, high: field }, _) => {
                if narrow.get(words) != 0 {
                    (ty, high) = (declared.spelled, field.get(words) != 0);
                }
            }
        }
        Some(Operand {
            slot: declared.slot,
            value,
            ty,
            dwords: spec.dwords(self.form, words),
            role: spec.role,
            high,
            neg: spec.neg.is_some_and(|field| field.get(words) != 0),
            abs: spec.abs.is_some_and(|field| field.get(words) != 0),
        })
    }

    /// The words of the literal, if there is one.
    pub(super) fn literal_words(&self) -> &[u32] {
        &self.words()[self.form.length.into()..]
    }

    fn literal(&self, ty: Type) -> Value {
        Value::Literal(match *self.literal_words() {
            [low, high] if ty.is_64_bit() => u64::from(high) << 32 | u64::from(low),
            [low, ..] => constant::widen(low, ty),
            [] => unreachable!("decoding checked that the literal is there"),
        })
    }

    fn whole(&self) -> Instruction {
        let redecoded = self.form.encoding.is_dual().then(|| Instruction::decode(self.words()));
        redecoded.and_then(Result::ok).unwrap_or(*self)
    }

    /// The same instruction with the bits that hardware ignores set as LLVM sets them. Two
    /// instructions with equal canonical forms behave alike.
    #[must_use]
    pub fn canonical(&self) -> Instruction {
        let mut bits = self.bits;
        for Instruction { form, .. } in self.whole().parts() {
            let mut ignored = form.ignored;
            for field in &form.spare_sources {
                if Value::from_code(field.get(&bits)).is_some() {
                    field.fill(&mut ignored);
                }
            }
            // The field of a disabled VGPR is not read, unless another operand shares it.
            for spec in form.operands.iter().filter(|spec| !spec.declared.hidden) {
                if let (Place::Vgpr(field), None) = (spec.place, spec.code(&bits)) {
                    field.fill(&mut ignored);
                }
            }
            for (index, word) in bits.iter_mut().enumerate() {
                *word = *word & !ignored[index] | form.blank[index] & ignored[index];
            }
        }
        Instruction { bits, ..*self }
    }

    /// Whether the guide leaves this instruction's behaviour open. Either a bit is set that no
    /// operand or modifier explains and that is not known to be ignored, or the operands break a
    /// rule that the assembler enforces, such as the limit on scalar sources.
    pub fn has_undefined_bits(&self) -> bool {
        let whole = self.whole().canonical();
        let (mut blank, mut explained) = ([0; 4], [0; 4]);
        for Instruction { form, .. } in whole.parts() {
            for index in 0..4 {
                blank[index] |= form.blank[index];
                explained[index] |= form.explained[index];
            }
        }
        let stray = |index: usize| (whole.bits[index] ^ blank[index]) & !explained[index] != 0;
        (0..whole.form.length.into()).any(stray) || whole.broken_restriction().is_some()
    }

    /// Re-encodes the instruction with each register operand replaced by what `rename` returns for
    /// it. Gives `None` if the same encoding cannot hold the result.
    pub fn with_registers(&self, mut rename: impl FnMut(Operand) -> Value) -> Option<Instruction> {
        let mut bits = self.bits;
        let mut wanted = Vec::new();
        for part in self.parts() {
            for spec in &part.form.operands {
                let Some(operand) = part.read(spec) else { continue };
                let is_register = matches!(operand.value, Value::Vgpr(_) | Value::Scalar(_));
                let value = if is_register { rename(operand) } else { operand.value };
                if value != operand.value {
                    spec.write(&mut bits, value, operand.high);
                }
                wanted.push(Operand { value, ..operand });
            }
        }
        // Reading back catches every value that its field cannot hold.
        let whole = Instruction::decode(&bits[..self.length.into()]).ok()?;
        let renamed = Instruction { form: self.form, is_pair: self.is_pair, ..whole };
        let fits = whole.parts().any(|part| part.form == self.form)
            && whole.length == self.length
            && renamed.parts().flat_map(|part| part.operands()).eq(wanted);
        let newly_broken =
            whole.broken_restriction().is_some() && self.whole().broken_restriction().is_none();
        (fits && !newly_broken).then_some(renamed)
    }
}

#[inline]
fn y_form(x: &Form, words: &Words) -> Option<&'static Form> {
    let encoding = x.encoding.y_half()?;
    find_form(encoding, encoding.op().get(words), words)
}

/// Checks every operand and modifier of one form, and notes how many words its literal has.
#[inline]
fn check(form: &Form, words: &Words, literal_words: &mut u8) -> Result<(), DecodeError> {
    if form.has_reserved_values {
        let reserved = form.modifiers.iter().any(|spec| {
            matches!(spec.layout.style, Style::Names(names) if spec.get(words) >= names.len() as u32)
        });
        if reserved {
            return Err(Invalid);
        }
    }
    if form.extension == Extension::Dpp16 && Dpp::decode(form, words).is_none() {
        return Err(Invalid);
    }
    for spec in &form.operands {
        let Some(code) = spec.code(words) else { continue };
        let valid = match Value::from_code(code) {
            Some(value) => spec.kinds.admits(value) && spec.aligns(value, spec.dwords(form, words)),
            None => {
                let needed = match code {
                    code::LITERAL32 => 1,
                    code::LITERAL64 if form.encoding.takes_literal64() => 2,
                    _ => return Err(Invalid),
                };
                let agrees = *literal_words == 0 || *literal_words == needed;
                *literal_words = needed;
                agrees && spec.kinds.has(Kinds::LITERAL)
            }
        };
        if !valid {
            return Err(Invalid);
        }
    }
    Ok(())
}

impl OperandSpec {
    /// The operand as a 9-bit source code, or `None` if it is absent.
    #[inline(always)]
    pub(super) fn code(&self, words: &Words) -> Option<u32> {
        let code = match self.place {
            Place::Code(field) => field.get(words),
            Place::Vgpr(field) => 256 + field.get(words),
            Place::SgprPair(field) => 2 * field.get(words),
            Place::DualDst(field) => 256 + 2 * field.get(words) + (!VOPD_DST_X.get(words) & 1),
            Place::Implied(register) => register.0.into(),
            Place::Literal if self.declared.ty.is_64_bit() => code::LITERAL64,
            Place::Literal => code::LITERAL32,
        };
        let present = match self.presence {
            Presence::Always => true,
            Presence::Enabled(field) => field.get(words) != 0,
            Presence::UnlessNull => code != Sgpr::NULL.0.into(),
        };
        present.then_some(code)
    }

    /// Stores a register or inline constant. The caller checks that it fits.
    pub(super) fn write(&self, words: &mut Words, value: Value, high: bool) {
        let in_number = high && self.half == Half::InNumber && matches!(value, Value::Vgpr(_));
        let code = value.code() | u32::from(in_number) << 7;
        match self.place {
            Place::Code(field) | Place::Vgpr(field) => field.set(words, code),
            Place::SgprPair(field) | Place::DualDst(field) => field.set(words, code >> 1),
            Place::Implied(_) | Place::Literal => {}
        }
    }

    #[inline(always)]
    pub(super) fn dwords(&self, form: &Form, words: &Words) -> u8 {
        match self.width {
            Width::Fixed => self.declared.dwords,
            Width::FlatAddress => 1 + u8::from(bits(6, 0).get(words) == Sgpr::NULL.0.into()),
            Width::BufferAddress => (IDXEN.get(words) + OFFEN.get(words)) as u8,
            Width::BufferLoad => self.declared.dwords + TFE.get(words) as u8,
            Width::Format(modifier) => {
                let format = form.modifier(modifier).map_or(0, |spec| spec.get(words));
                FORMAT_DWORDS[format as usize]
            }
        }
    }

    /// Whether a tuple of this operand may start at `value`.
    #[inline]
    pub(super) fn aligns(&self, value: Value, dwords: u8) -> bool {
        match value {
            _ if dwords == 1 => true,
            Value::Vgpr(number) => number % 2 == 0 || self.declared.odd,
            // §3.4.5: NULL is no descriptor.
            Value::Scalar(Sgpr::NULL) => dwords == 2 || self.declared.write,
            Value::Scalar(first) => first.starts_tuple(dwords),
            _ => true,
        }
    }
}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{self}` {:08x?}", self.words())
    }
}
