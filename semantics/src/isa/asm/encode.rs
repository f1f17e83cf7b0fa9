//! Fits a parsed statement to the first form that can hold it.

use super::banks::{Naming, Needs};
use super::cursor::{Cursor, within};
use super::error::{Result, Span, SyntaxError, ensure, error, unknown};
use super::number::{self, Constant};
use super::statement::{Argument, Given, Setting, Statement, Term, operand_names};
use crate::isa::dpp::Dpp;
use crate::isa::encoding::{Encoding, Place, VOPD_DST_X, Words};
use crate::isa::form::{Extension, Form, Half, Item, ModifierSpec, OperandSpec, Presence, SVE};
use crate::isa::immediate::{Notation, temporal_hints};
use crate::isa::instruction::Instruction;
use crate::isa::modifier::{Modifier, Style};
use crate::isa::operand::{Slot, Value, code};
use crate::isa::print::absent_spelling;
use crate::isa::register::Sgpr;
use crate::isa::row::Kinds;

/// Parses and encodes the rest of the line. Also gives the banks that its VGPRs are in.
pub fn instruction(cursor: &mut Cursor, naming: Naming) -> Result<(Instruction, Needs)> {
    let x = Statement::parse(cursor)?;
    let y = if cursor.eat("::") { Some(Statement::parse(cursor)?) } else { None };
    cursor.expect_end()?;
    let span = cursor.since(x.span.start);
    let extension = x.dpp.map_or(Extension::None, Dpp::extension);
    // Longer forms take more, so the last one's complaint is the one to show.
    let mut outcome = None;
    for form in x.opcode.forms().iter().filter(|form| form.extension == extension) {
        let is_short = form.encoding.length() == 1;
        if !form.encoding.is_dual() && x.short.is_some_and(|short| short != is_short) {
            continue;
        }
        let mut encoder =
            Encoder { cursor, naming, words: [0; 4], literal: None, needs: Needs::default() };
        let filled = match (&y, form.encoding.y_half()) {
            (None, _) if !form.encoding.is_dual() => encoder.fill(form, &x),
            (Some(y), Some(half)) if y.dpp.is_none() => {
                let Some(y_form) = y.opcode.forms().iter().find(|form| form.encoding == half)
                else {
                    continue;
                };
                encoder.fill(form, &x).and_then(|()| encoder.fill(y_form, y))
            }
            _ => continue,
        };
        match filled.and_then(|()| encoder.finish(form, &span)) {
            Ok(encoded) => return Ok(encoded),
            Err(error) => outcome = Some(error),
        }
    }
    let is_dual = x.opcode.forms()[0].encoding.is_dual();
    Err(outcome.unwrap_or_else(|| {
        let message = match y {
            Some(_) => "these two instructions cannot be paired in this order",
            None if is_dual => "a dual instruction needs `::` and a second half",
            None if x.dpp.is_some() => "this instruction has no such DPP encoding",
            None => "this instruction has no encoding with that suffix",
        };
        error(&span, message)
    }))
}

struct Encoder<'c, 'a> {
    cursor: &'c Cursor<'a>,
    naming: Naming,
    words: Words,
    literal: Option<Constant>,
    needs: Needs,
}

impl Encoder<'_, '_> {
    fn finish(mut self, form: &Form, span: &Span) -> Result<(Instruction, Needs)> {
        let start = usize::from(form.length);
        let literal: &[u32] = match self.literal {
            Some(Constant::Literal32(word)) => &[word],
            Some(Constant::Literal64(bits)) => &[bits as u32, (bits >> 32) as u32],
            _ => &[],
        };
        self.words[start..start + literal.len()].copy_from_slice(literal);
        let decoded = Instruction::decode(&self.words[..start + literal.len()]);
        let instruction = decoded.map_err(|_| error(span, "these operands cannot be encoded"))?;
        match instruction.broken_restriction() {
            Some(restriction) => Err(error(span, restriction.to_string())),
            None => Ok((instruction, self.needs)),
        }
    }

    /// Adds one statement's bits to the words. Modifiers go first, since some decide which
    /// operands there are and how wide.
    fn fill(&mut self, form: &Form, statement: &Statement) -> Result<()> {
        for (word, blank) in self.words.iter_mut().zip(form.blank) {
            *word |= blank;
        }
        if let Some(dpp) = statement.dpp {
            dpp.encode(form, &mut self.words);
        }
        // The valid names of a temporal hint depend on the scope.
        let settings = |hints| statement.settings.iter().filter(move |s| (s.name == "th") == hints);
        for setting in settings(false).chain(settings(true)) {
            self.setting(form, setting)?;
        }
        let is_implied = |item: &&Item| matches!(item, Item::Operand(spec) if matches!(spec.place, Place::Implied(_)));
        let implied = form.items.iter().filter(is_implied).count();
        let omits_implied = implied > 0 && statement.arguments.len() + implied == form.items.len();
        let mut arguments = statement.arguments.iter();
        let mut registers = [None; 6];
        for (item, register) in form.items.iter().zip(&mut registers) {
            let is_unreturned = matches!(item, Item::Operand(spec)
                if spec.declared.slot == Slot::Dst && spec.code(&self.words).is_none());
            if is_unreturned || omits_implied && is_implied(&item) {
                continue;
            }
            match (item, arguments.next()) {
                (Item::Immediate(spec, notation), Some(argument)) => {
                    self.immediate(spec, *notation, argument)?
                }
                (Item::Operand(spec), Some(argument)) => {
                    self.operand(form, spec, argument, statement)?;
                    *register = Some((spec, argument));
                }
                (Item::Immediate(_, Notation::Optional), None) => {}
                (Item::Operand(spec), None) if may_be_omitted(form, spec) => self.write_null(spec),
                _ => return Err(miscounted(form, "too few operands", &statement.span)),
            }
        }
        if let Some(extra) = arguments.next() {
            return Err(miscounted(form, "too many operands", &extra.span));
        }
        registers
            .into_iter()
            .flatten()
            .try_for_each(|(spec, argument)| self.check_tuple(form, spec, argument))
    }

    fn setting(&mut self, form: &Form, setting: &Setting) -> Result<()> {
        let (name, span) = (setting.field(), &setting.span);
        let Some(spec) = form.modifiers.iter().find(|spec| spec.layout.name == name) else {
            let is_zeros =
                matches!(setting.given, Given::List { entries: [0, 0, 0, 0, 0, 0, 0, 0], .. });
            if is_zeros && name == "op_sel" && form.encoding == Encoding::Vop3 {
                return Ok(());
            }
            return Err(error(
                span,
                format!("`{}` does not take `{}` here", form.opcode.mnemonic(), setting.name),
            ));
        };
        let value = match (spec.layout.style, setting.given) {
            (Style::Flag, _) => setting.flag()?,
            (Style::Signed, _) => setting.integer(-(1 << 23), (1 << 23) - 1)?,
            (Style::NonNegative, _) => setting.integer(0, (1 << 23) - 1)?,
            (Style::Swizzle, Given::Swizzle(offset)) => offset,
            (Style::List, _) => list(form, spec, setting)?,
            (Style::Omod, _) => match (setting.name, setting.given) {
                (_, Given::Integer(1)) => 0,
                ("mul", Given::Integer(2)) => 1,
                ("mul", Given::Integer(4)) => 2,
                ("div", Given::Integer(2)) => 3,
                _ => return Err(error(span, "expected `mul:2`, `mul:4` or `div:2`")),
            },
            (Style::Names(names), Given::Name(given)) => {
                named(names.iter().copied().zip(0..), given, span)?
            }
            (Style::Names(names), _) => setting.integer(0, names.len() as i64 - 1)?,
            (Style::TemporalHint, Given::Name(given)) => {
                let scope =
                    form.modifier(Modifier::Scope).map_or(0, |scope| scope.get(&self.words));
                let hints = temporal_hints(form.row, scope).iter().copied();
                named(
                    hints.filter(|hint| hint.1 <= spec.mask).chain([("TH_DEFAULT", 0)]),
                    given,
                    span,
                )?
            }
            _ => setting.integer(0, spec.mask.into())?,
        };
        spec.set(&mut self.words, value);
        Ok(())
    }

    fn immediate(
        &mut self,
        spec: &ModifierSpec,
        notation: Notation,
        argument: &Argument,
    ) -> Result<()> {
        let span = &argument.span;
        ensure(!argument.neg && !argument.abs, span, "an immediate takes no `neg` or `abs`")?;
        ensure(argument.forced.is_none(), span, "an immediate is not a literal")?;
        let value = match argument.term {
            Term::Symbolic(given, value) if given == notation => value.into(),
            Term::Integer(number)
                if number.late && !self.cursor.symbols.complete && notation == Notation::Label =>
            {
                0
            }
            Term::Integer(target) if notation == Notation::Label && target.addresses == 1 => {
                let distance = target.value.wrapping_sub(self.cursor.address + 4);
                let is_near = distance % 4 == 0 && i16::try_from(distance / 4).is_ok();
                ensure(is_near, span, "a branch cannot reach this target")?;
                distance / 4
            }
            Term::Integer(number) => self.cursor.absolute(number, span)?,
            _ => return Err(error(span, "expected an immediate of this instruction's kind")),
        };
        let range = match notation {
            Notation::Sendmsg | Notation::Optional => 0..=spec.mask.into(),
            _ => spec.range(),
        };
        spec.set(&mut self.words, within(value, range, span)?);
        Ok(())
    }

    fn write_null(&mut self, spec: &OperandSpec) {
        spec.write(&mut self.words, Value::Scalar(Sgpr::NULL), false);
    }

    fn operand(
        &mut self,
        form: &Form,
        spec: &OperandSpec,
        argument: &Argument,
        statement: &Statement,
    ) -> Result<()> {
        let span = &argument.span;
        let absent = absent_spelling(form.encoding, spec.declared.slot)
            .filter(|_| spec.presence != Presence::Always);
        let fold_signs = self.signs(form, spec, argument)?;
        let mismatch = || error(span, format!("expected {}", describe(spec.kinds)));
        let (value, high) = match argument.term {
            Term::Off if absent == Some("off") => {
                if spec.presence == Presence::UnlessNull {
                    self.write_null(spec);
                }
                return ensure(
                    spec.code(&self.words).is_none(),
                    span,
                    "`offen` and `idxen` need a VGPR",
                );
            }
            Term::Scalar { first: Sgpr::NULL, .. }
                if spec.presence == Presence::UnlessNull && absent != Some("null") =>
            {
                return Err(mismatch());
            }
            Term::Integer(_)
                if spec.declared.slot == Slot::Soffset && form.offset_replaces_soffset() =>
            {
                let is_only = statement.settings.iter().all(|setting| setting.name != "offset");
                ensure(is_only, span, "the offset is given twice")?;
                self.write_null(spec);
                let offset = form.modifier(Modifier::Offset).ok_or_else(mismatch)?;
                return self.immediate(offset, Notation::SignedHex, argument);
            }
            Term::Integer(number) if number.addresses != 0 => {
                let name = self.cursor.original(span);
                return Err(unknown("register or constant", name, span, operand_names()));
            }
            Term::Integer(_) | Term::Float(_)
                if spec.kinds.has(Kinds::INLINE) || spec.kinds.has(Kinds::LITERAL) =>
            {
                match number::encode(form, spec, argument, fold_signs)? {
                    Constant::Inline(code) => (Value::Inline(code), None),
                    literal => return self.literal(spec, literal, span),
                }
            }
            Term::Vgpr { first, high, .. } if spec.kinds.has(Kinds::VGPR) => {
                self.needs.add(self.naming, spec.role, first, span)?;
                (Value::Vgpr(first as u8), high)
            }
            Term::Scalar { first, .. } => (Value::Scalar(first), None),
            Term::Special(value) => (value, None),
            _ => return Err(mismatch()),
        };
        if !spec.kinds.admits(value) {
            return Err(mismatch());
        }
        self.half(spec, value, high, statement, span)?;
        spec.write(&mut self.words, value, high == Some(true));
        if spec.presence == Presence::Enabled(SVE) {
            SVE.fill(&mut self.words);
        }
        match spec.place {
            Place::Implied(register) => {
                ensure(value == Value::Scalar(register), span, "expected `vcc_lo`")
            }
            Place::DualDst(_) => {
                let parities_differ = (VOPD_DST_X.get(&self.words) ^ value.code()) & 1 != 0;
                ensure(parities_differ, span, "one destination must be even and the other odd")
            }
            _ => ensure(
                spec.presence == Presence::UnlessNull || spec.code(&self.words).is_some(),
                span,
                "expected `off`, since neither `offen` nor `idxen` is set",
            ),
        }
    }

    /// Sets NEG and ABS. Says whether they must be folded into a constant instead.
    fn signs(&mut self, form: &Form, spec: &OperandSpec, argument: &Argument) -> Result<bool> {
        let mut fold = false;
        for (given, field) in [(argument.neg, spec.neg), (argument.abs, spec.abs)] {
            match field.filter(|_| !form.row.is_matrix()) {
                _ if !given => {}
                Some(field) => field.fill(&mut self.words),
                None => fold = true,
            }
        }
        let is_number = matches!(argument.term, Term::Integer(_) | Term::Float(_));
        let is_plain = form.encoding.is_short_vector() && form.extension == Extension::None;
        let folds = is_number && is_plain && spec.declared.mods && spec.place != Place::Literal;
        ensure(!fold || folds, &argument.span, "this operand cannot take that `neg` or `abs`")?;
        Ok(fold)
    }

    fn half(
        &mut self,
        spec: &OperandSpec,
        value: Value,
        high: Option<bool>,
        statement: &Statement,
        span: &Span,
    ) -> Result<()> {
        match (spec.half, high) {
            (Half::InNumber, _) => {
                let is_near = !matches!(value, Value::Vgpr(128..));
                ensure(is_near, span, "a 32-bit encoding reaches the halves of v0 to v127 only")
            }
            (Half::OpSel(field), Some(high)) => {
                let has_op_sel = statement.settings.iter().any(|setting| setting.name == "op_sel");
                let agrees = !has_op_sel || (field.get(&self.words) != 0) == high;
                field.set(&mut self.words, high.into());
                ensure(agrees, span, "`op_sel` selects the other half of this register")
            }
            _ => ensure(high.is_none(), span, "this operand is a whole register"),
        }
    }

    fn literal(&mut self, spec: &OperandSpec, literal: Constant, span: &Span) -> Result<()> {
        let is_only = *self.literal.get_or_insert(literal) == literal;
        if let Place::Code(field) = spec.place {
            let is_long = matches!(literal, Constant::Literal64(_));
            field.set(&mut self.words, if is_long { code::LITERAL64 } else { code::LITERAL32 });
        }
        ensure(is_only, span, "an instruction has room for one literal only")
    }

    /// Checks a register's width and alignment, once the other operands have settled them.
    fn check_tuple(&self, form: &Form, spec: &OperandSpec, argument: &Argument) -> Result<()> {
        let expected = spec.dwords(form, &self.words);
        let (value, dwords) = match argument.term {
            Term::Vgpr { first, dwords, .. } => (Value::Vgpr(first as u8), dwords),
            Term::Scalar { first: Sgpr::NULL, .. } => (Value::Scalar(Sgpr::NULL), expected),
            Term::Scalar { first, dwords } => (Value::Scalar(first), dwords),
            _ => return Ok(()),
        };
        if dwords != expected {
            let plural = if expected == 1 { "" } else { "s" };
            return Err(error(
                &argument.span,
                format!("expected {expected} register{plural}, found {dwords}"),
            ));
        }
        let message = match value {
            Value::Scalar(Sgpr::NULL) => "a descriptor cannot be `null`",
            Value::Scalar(_) if dwords > 2 => "this tuple must start at a multiple of 4",
            _ => "this tuple must start at an even register",
        };
        ensure(spec.aligns(value, dwords), &argument.span, message)
    }
}

fn may_be_omitted(form: &Form, spec: &OperandSpec) -> bool {
    spec.presence == Presence::UnlessNull
        && (form.offset_replaces_soffset()
            || absent_spelling(form.encoding, spec.declared.slot).is_none())
}

fn miscounted(form: &Form, problem: &str, span: &Span) -> SyntaxError {
    let returns = form.row.is_vmem_atomic() && form.encoding != Encoding::Buffer;
    let hint =
        if returns { ": an atomic has a destination exactly when `th` has RETURN" } else { "" };
    error(span, format!("{problem} for `{}`{hint}", form.opcode.mnemonic()))
}

fn named(
    names: impl Iterator<Item = (&'static str, u32)> + Clone,
    given: &str,
    span: &Span,
) -> Result<u32> {
    let found = names.clone().find(|name| name.0.eq_ignore_ascii_case(given));
    let value = span.end - given.len()..span.end;
    found
        .map(|name| name.1)
        .ok_or_else(|| unknown("value", given, &value, names.map(|name| name.0)))
}

/// The value of a modifier such as `op_sel:[0,1]`. Entries past the last one keep their default.
fn list(form: &Form, spec: &ModifierSpec, setting: &Setting) -> Result<u32> {
    let Given::List { entries, count: count @ ..=4 } = setting.given else {
        return Err(error(&setting.span, "expected a list such as `[0,1,0]`"));
    };
    let (mut value, mut positions) = (0, form.list_entries(spec));
    for &entry in &entries[..count] {
        let bit = positions.next().map_or(0, |position| 1 << position);
        let is_spare_default = bit == 0 && spec.default != 0;
        let repeats_dst = bit == 4 && form.row.accumulates() && entries[3] == 1;
        let is_valid =
            entry == 0 || entry == 1 && (bit & spec.mask != 0 || is_spare_default || repeats_dst);
        ensure(is_valid, &setting.span, "an entry is set that this instruction does not have")?;
        value |= bit * u32::from(entry);
    }
    Ok(value)
}

fn describe(kinds: Kinds) -> String {
    let names = [
        (Kinds::VGPR, "a VGPR"),
        (Kinds::SGPR, "an SGPR"),
        (Kinds::M0, "m0"),
        (Kinds::INLINE, "an inline constant"),
        (Kinds::LITERAL, "a literal"),
    ];
    let allowed: Vec<&str> =
        names.iter().filter(|name| kinds.has(name.0)).map(|name| name.1).collect();
    match allowed.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => allowed.concat(),
    }
}
