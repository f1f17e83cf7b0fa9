//! What the assembler makes of an open number in a line: a hole, or else nothing that can stay open.

use super::Result;
use super::shape::with_banks;
use super::template::{Line, Piece};
use super::trace::{Found, Tracer, constant};
use super::value::{FIRST_FLOAT, INLINE_FLOATS, Value};
use crate::term::Term;
use rjcheck_semantics::exec::Hole;
use rjcheck_semantics::isa::{self, Instruction, Operand, Type, assemble_physical};
use rjcheck_semantics::model::Stepping;
use rjcheck_semantics::word::{Bit, Wide, Word};

type Number<'a> = Wide<Term<'a>>;

/// The signs around a number.
#[derive(Clone, Copy, Default)]
struct Signs {
    neg: bool,
    abs: bool,
    /// Not `neg`, but the sign of an integer.
    minus: bool,
}

/// The signs of what stands between `before` and `after`, if that is a whole operand or a whole setting.
fn signs(before: &str, after: &str) -> Option<Signs> {
    let (mut before, mut after) = (before, after);
    let mut strip = |opening: &str, closing: &str| {
        let rest = before.strip_suffix(opening).zip(after.strip_prefix(closing));
        rest.map(|rest| (before, after) = rest).is_some()
    };
    let abs = strip("abs(", ")") || strip("|", "|");
    let neg = strip("neg(", ")");
    let dash = !neg && strip("-", "");
    let is_first = before.ends_with(char::is_whitespace) && before.split_whitespace().count() == 1;
    let rest = after.trim_start();
    let ends = rest.is_empty()
        || rest.starts_with(',')
        || rest.starts_with("::")
        || rest.len() < after.len() && rest.starts_with(char::is_alphabetic);
    ((is_first || before.trim_end().ends_with([',', ':'])) && ends).then_some(Signs {
        neg: neg || dash && abs,
        abs,
        minus: dash && !abs,
    })
}

pub(super) fn instruction(text: &str) -> Option<Instruction> {
    let code = assemble_physical(text).ok()?.into();
    let mut instructions = with_banks(&code);
    instructions.next().filter(|_| instructions.next().is_none()).map(|it| it.0)
}

/// An open number that is a whole operand or setting.
struct Place<'a> {
    /// Which of the line's texts is its digits.
    text: usize,
    number: Number<'a>,
    signs: Signs,
    /// It is the parameter for the literals of an operand.
    is_literal: bool,
}

/// The one hole in which `first` and `second` differ, where they were given 1 and 2.
fn difference(first: &Instruction, second: &Instruction) -> Option<(usize, Hole)> {
    let mut holes = Vec::new();
    for (index, (first, second)) in first.parts().zip(second.parts()).enumerate() {
        let fields = Hole::fields(&first)
            .into_iter()
            .map(|field| field.0)
            .filter(|&field| [first, second].map(|it| it.modifier(field)) == [1, 2]);
        holes.extend(fields.map(|field| (index, Hole::Field(field))));
        let changed = first.operands().filter(|operand| {
            let other = second.operand(operand.slot).and_then(|other| other.constant());
            operand.constant().zip(other).is_some_and(|(mine, other)| mine != other)
        });
        holes.extend(changed.map(|operand| (index, Hole::Constant(operand.slot))));
    }
    if let [hole] = holes[..] { Some(hole) } else { None }
}

/// The bits of each inline float in an operand like this one.
fn inline_floats(operand: Operand) -> impl Iterator<Item = u64> {
    let (ty, shift) = match operand.ty {
        Type::F16 | Type::PkF16 => (Type::F16, 0),
        Type::Bf16 | Type::PkBf16 => (Type::F32, 16),
        Type::B64 | Type::I64 | Type::F64 => (Type::F64, 0),
        _ => (Type::F32, 0),
    };
    let codes = (FIRST_FLOAT..).take(INLINE_FLOATS.len());
    codes.filter_map(move |code| {
        Some(Operand { value: isa::Value::Inline(code), ty, ..operand }.constant()? >> shift)
    })
}

fn width(ty: Type) -> u32 {
    match ty {
        Type::B16 | Type::I16 | Type::F16 | Type::Bf16 => 16,
        Type::B64 | Type::I64 | Type::F64 => 64,
        _ => 32,
    }
}

/// A constant, in a class whose members are all encoded alike.
struct Class<'a> {
    bits: Number<'a>,
    /// Among the integers that can be inline.
    is_small: bool,
    is_float: bool,
}

impl<'a> Tracer<'a, '_> {
    pub fn line(&mut self, stepping: Stepping, line: &Line) -> Result<()> {
        let (mut texts, mut opens) = (Vec::new(), Vec::new());
        for piece in &line.pieces {
            let expr = match piece {
                Piece::Expr(expr) => expr,
                Piece::Text(text) => {
                    texts.push(text.clone());
                    continue;
                }
            };
            let (open, value) = (self.open(expr)?, expr.value(&self.scope)?);
            let text = self.shape.rule.vgprs.spell(value.clone()).to_string();
            // The digits of an operand stand apart from its `neg(` and `abs(`.
            let digits = match value.as_operand().filter(|_| open.is_some()) {
                Some(_) => text.rfind('(').map_or(0, |at| at + 1)..text.trim_end_matches(')').len(),
                None => 0..text.len(),
            };
            opens.extend(open.map(|open| (texts.len() + 1, open.word, value)));
            texts.extend(
                [0..digits.start, digits.clone(), digits.end..text.len()]
                    .map(|it| text[it].to_owned()),
            );
        }
        if opens.is_empty() {
            return Ok(());
        }
        let (actual, mut places) = (instruction(&texts.concat()), Vec::new());
        for (text, word, value) in opens {
            let dpp = actual.filter(|it| it.dpp().map(|dpp| dpp.word().into()) == value.number());
            match (&value, signs(&texts[..text].concat(), &texts[text + 1..].concat())) {
                (Value::Dpp(_), _) if dpp.is_some() => {
                    self.found(stepping, dpp, (0, Hole::Dpp), word)
                }
                (Value::Number(_) | Value::Operand(_), Some(signs))
                    if !signs.minus || !self.observe(word.hi.bit(31)) =>
                {
                    let number = if signs.minus { constant(0) - word } else { word };
                    let is_literal = value.as_operand().is_some_and(|operand| operand.is_literal());
                    places.push(Place { text, number, signs, is_literal });
                }
                _ => drop(self.pin(word)),
            }
        }
        self.fill(stepping, texts, actual, &places);
        Ok(())
    }

    fn found(
        &mut self,
        stepping: Stepping,
        actual: Option<Instruction>,
        (part, hole): (usize, Hole),
        word: Number<'a>,
    ) {
        let line = self.lines;
        self.holes.extend(actual.map(|instruction| Found {
            stepping,
            line,
            instruction,
            part,
            hole,
            word,
        }));
    }

    /// Finds the hole of each place by trying small numbers there, as `actual` may not assemble.
    fn fill(
        &mut self,
        stepping: Stepping,
        mut texts: Vec<String>,
        actual: Option<Instruction>,
        places: &[Place<'a>],
    ) {
        for place in places {
            texts[place.text] = "1".into();
            if place.signs.minus
                && let Some(sign) = texts[..place.text].iter_mut().rfind(|it| !it.is_empty())
            {
                sign.pop();
            }
        }
        let with = |place: &Place, digits: &str| {
            instruction(
                &[&texts[..place.text].concat(), digits, &texts[place.text + 1..].concat()]
                    .concat(),
            )
        };
        let probe = instruction(&texts.concat());
        let holes = places.iter().map(|place| difference(&probe?, &with(place, "2")?));
        let holes: Vec<_> = holes.collect();
        // The literals of the line, of which it can hold one.
        let mut literals = Vec::new();
        for (part, instruction) in probe.iter().flat_map(Instruction::parts).enumerate() {
            let fixed = instruction
                .operands()
                .filter(|it| !holes.contains(&Some((part, Hole::Constant(it.slot)))));
            literals.extend(fixed.filter_map(|it| match it.value {
                isa::Value::Literal(bits) => Some(constant(bits as i64)),
                _ => None,
            }));
        }
        for (place, hole) in places.iter().zip(holes) {
            let part = |whole: Option<Instruction>| whole?.parts().nth(hole?.0);
            let word = match (hole, part(actual).or(part(probe))) {
                (Some((_, Hole::Field(field))), Some(instruction)) => {
                    self.field(place.number, &instruction, field)
                }
                (Some((_, Hole::Constant(slot))), Some(instruction)) => {
                    instruction.operand(slot).and_then(|mut operand| {
                        operand.ty = instruction.spelled_type(slot)?;
                        self.operand(stepping, place, operand, part(actual), &mut literals)
                    })
                }
                _ => None,
            };
            match hole.zip(word) {
                Some((hole, word)) => self.found(stepping, actual, hole, word),
                None => drop(self.pin(place.number)),
            }
        }
    }

    fn field(
        &mut self,
        number: Number<'a>,
        instruction: &Instruction,
        field: isa::Modifier,
    ) -> Option<Number<'a>> {
        let (_, range) = Hole::fields(instruction).into_iter().find(|it| it.0 == field)?;
        self.is_out_of_range |= !self.observe(
            (number - constant(*range.start())).lt(constant(range.end() - range.start() + 1)),
        );
        Some(Wide::unsigned(if field == isa::Modifier::Simm16 {
            number.lo & 0xffff
        } else {
            number.lo
        }))
    }

    /// The bits that `operand` has for every number of this one's class, if they can stay open.
    fn operand(
        &mut self,
        stepping: Stepping,
        place: &Place<'a>,
        operand: Operand,
        actual: Option<Instruction>,
        literals: &mut Vec<Number<'a>>,
    ) -> Option<Number<'a>> {
        let Some(Class { bits, is_small, is_float }) = self.class(place, operand) else {
            return Some(place.number);
        };
        let is_inline = actual.is_some() && matches!(operand.value, isa::Value::Inline(_));
        if is_inline && place.is_literal && stepping == Stepping::B0 {
            self.is_inline = true;
            return Some(bits);
        } else if is_float || is_small != is_inline {
            return None;
        } else if !is_small {
            if width(operand.ty) == 64 && !literals.is_empty() {
                return None;
            }
            // The one word of an f64 literal is its high one.
            for word in literals.iter().flat_map(|other| [other.lo, other.hi]) {
                self.observe(word.eq(bits.lo));
            }
            literals.push(bits);
        }
        let Some(actual) = actual else { return Some(bits) };
        let held = operand.constant().filter(|_| Hole::is_data(&actual, &operand))?;
        // No two of these agree on part of a class.
        let widened =
            [bits, Wide::unsigned(bits.lo), Wide::signed(bits.lo), Wide { hi: bits.lo, ..bits }];
        widened.into_iter().find(|&word| self.value(word) as u64 == held)
    }

    /// `None` for the numbers that are too large for the operand.
    fn class(
        &mut self,
        Place { number, signs, .. }: &Place<'a>,
        operand: Operand,
    ) -> Option<Class<'a>> {
        let (number, width) = (*number, width(operand.ty));
        let mut is_within = |least: i64, end: i64| {
            self.observe((number - constant(least)).lt(constant(end - least)))
        };
        let fits = if width == 16 {
            is_within(-(1 << 15), 1 << 16)
        } else {
            is_within(-(1 << 31), 1 << 32)
        };
        let is_half_float = matches!(operand.ty, Type::F16 | Type::Bf16);
        let mut bits = match width {
            16 | 32 if !fits => return None,
            16 if is_within(-(1 << 15), -16) && is_half_float => Wide::unsigned(number.lo & 0xffff),
            16 => {
                is_within(-16, 65);
                Wide::unsigned(number.lo)
            }
            32 => Wide::unsigned(number.lo),
            _ if !fits || is_within(-16, 65) => number,
            _ if operand.ty == Type::F64 => Wide { lo: 0.into(), hi: number.lo },
            _ => {
                let _ = is_within(0, 1 << 31) || is_within(0, 1 << 32);
                number
            }
        };
        // Where the encoding has no bit for a sign, the assembler changes the constant.
        let sign = |is_folded: bool| Wide::from(u64::from(is_folded) << (width - 1));
        bits = bits.zip(sign(signs.abs && !operand.abs), |bits, sign| bits & !sign);
        bits = bits.zip(sign(signs.neg && !operand.neg), |bits, sign| bits ^ sign);
        if width == 64 {
            // That decides whether the literal needs a second word.
            self.observe(if operand.ty == Type::F64 { bits.lo.eq(0) } else { bits.hi.eq(0) });
        }
        let small: Bit<_> = match width {
            64 => (bits + constant(16)).lt(constant(81)),
            _ => {
                ((bits.lo + 16) & Word::from(if is_half_float { 0xffff } else { u32::MAX })).lt(81)
            }
        };
        let float =
            inline_floats(operand).fold(false.into(), |any: Bit<_>, it| any | bits.eq(it.into()));
        Some(Class { bits, is_small: self.observe(small), is_float: self.observe(float) })
    }
}
