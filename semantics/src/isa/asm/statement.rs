//! Parses an instruction's text, before any encoding is chosen.

use super::cursor::{Cursor, Number, within};
use super::error::{Result, Span, ensure, error, unknown};
use super::symbolic;
use crate::isa::dpp::{Dpp, ROW_CONTROLS};
use crate::isa::immediate::Notation;
use crate::isa::modifier::{LAYOUTS, Style};
use crate::isa::operand::{SPECIAL_SOURCES, Value};
use crate::isa::register::{NAMED_SCALARS, Sgpr};
use crate::isa::table::Opcode;

#[derive(Clone, Copy, Debug)]
pub enum Term {
    /// `high` is set by `.l` or `.h`.
    Vgpr {
        first: u16,
        dwords: u8,
        high: Option<bool>,
    },
    Scalar {
        first: Sgpr,
        dwords: u8,
    },
    Special(Value),
    Integer(Number),
    Float(f64),
    Symbolic(Notation, u32),
    Off,
}

/// `lit(...)` or `lit64(...)`, which forbids an inline constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forced {
    Literal32,
    Literal64,
}

#[derive(Debug)]
pub struct Argument {
    pub term: Term,
    pub neg: bool,
    pub abs: bool,
    pub forced: Option<Forced>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum Given<'a> {
    Flag,
    Integer(i64),
    List { entries: [u8; 8], count: usize },
    Name(&'a str),
    Swizzle(u32),
}

/// A modifier as written.
#[derive(Debug)]
pub struct Setting<'a> {
    pub name: &'a str,
    pub given: Given<'a>,
    pub span: Span,
}

/// An encoding suffix, with whether it asks for the short encoding and for DPP.
type Suffix = (&'static str, Option<bool>, bool);

const SUFFIXES: [Suffix; 5] = [
    ("_e64_dpp", Some(false), true),
    ("_e32", Some(true), false),
    ("_e64", Some(false), false),
    ("_dpp", Some(true), true),
    ("", None, false),
];

/// The modifiers that no row of the layout table names.
const OTHER_MODIFIERS: [&str; 5] = ["quad_perm", "dpp8", "row_mask", "bank_mask", "div"];

pub struct Statement<'a> {
    pub opcode: Opcode,
    /// Set by `_e32` or `_e64`.
    pub short: Option<bool>,
    pub arguments: Vec<Argument>,
    pub settings: Vec<Setting<'a>>,
    pub dpp: Option<Dpp>,
    pub span: Span,
}

impl<'a> Statement<'a> {
    /// Reads up to the end of the line, or up to the `::` before a Y half.
    pub fn parse(cursor: &mut Cursor<'a>) -> Result<Statement<'a>> {
        let (name, span) = cursor.name().ok_or_else(|| cursor.expected("an instruction"))?;
        let mut stems =
            SUFFIXES.iter().filter_map(|suffix| Some((name.strip_suffix(suffix.0)?, suffix)));
        let (stem, &(suffix, short, wants_dpp)) = stems.next().expect("the empty suffix");
        let Some(opcode) = Opcode::named(stem).or_else(|| Opcode::aliased(stem)) else {
            let mut error = unknown("mnemonic", stem, &span, Opcode::all().map(Opcode::mnemonic));
            error.suggestion = error.suggestion.map(|nearest| nearest + suffix);
            return Err(error);
        };
        let (mut arguments, mut settings) = (Vec::with_capacity(6), Vec::new());
        let mut after_comma = true;
        while !cursor.at_end() && !cursor.rest().starts_with("::") {
            if settings.is_empty() && !starts_setting(cursor, after_comma) {
                arguments.push(argument(cursor)?);
            } else {
                let setting = setting(cursor)?;
                let is_new =
                    settings.iter().all(|other: &Setting| other.field() != setting.field());
                ensure(is_new, &setting.span, "this modifier is given twice")?;
                settings.push(setting);
            }
            after_comma = cursor.eat(",");
        }
        let dpp = take_dpp(&mut settings)?;
        ensure(dpp.is_some() || !wants_dpp, &span, "expected a DPP control such as `row_shl:1`")?;
        let message = "with DPP the suffix is `_dpp` or `_e64_dpp`";
        ensure(dpp.is_none() || wants_dpp || suffix.is_empty(), &span, message)?;
        Ok(Statement { opcode, short, arguments, settings, dpp, span: cursor.since(span.start) })
    }
}

fn starts_setting(cursor: &Cursor, after_comma: bool) -> bool {
    let mut ahead = cursor.clone();
    let Some((name, _)) = ahead.name() else { return false };
    let rest = ahead.rest();
    if rest.starts_with(':') && !rest.starts_with("::") {
        return true;
    }
    let is_operand = || {
        name == "off" || rest.starts_with('(') || !matches!(register(&mut cursor.clone()), Ok(None))
    };
    // Of the flags, only `nv` can come first, as in `global_inv nv`.
    if after_comma { name == "nv" } else { !is_operand() }
}

fn modifier_names() -> impl Iterator<Item = &'static str> + Clone {
    let controls = ROW_CONTROLS.iter().map(|control| control.0);
    LAYOUTS.iter().map(|layout| layout.name).chain(controls).chain(OTHER_MODIFIERS)
}

fn setting<'a>(cursor: &mut Cursor<'a>) -> Result<Setting<'a>> {
    let (name, span) = cursor.name().ok_or_else(|| cursor.expected("a modifier"))?;
    if !modifier_names().any(|known| known == name) {
        return Err(unknown("modifier", cursor.original(&span), &span, modifier_names()));
    }
    let takes_name = || {
        let style = LAYOUTS.iter().find(|layout| layout.name == name).map(|layout| layout.style);
        matches!(style, Some(Style::Names(_) | Style::TemporalHint))
    };
    let given = if cursor.rest().starts_with("::") || !cursor.eat(":") {
        Given::Flag
    } else if cursor.eat("[") {
        let (mut entries, mut count) = ([0; 8], 0);
        while count == 0 || count < entries.len() && cursor.eat(",") {
            entries[count] = cursor.integer_in(0..=7)? as u8;
            count += 1;
        }
        cursor.expect("]")?;
        Given::List { entries, count }
    } else if cursor.eat_call("swizzle") {
        Given::Swizzle(symbolic::swizzle(cursor)?)
    } else if let Some((_, value)) = takes_name().then(|| cursor.name()).flatten() {
        Given::Name(cursor.original(&value))
    } else {
        Given::Integer(cursor.integer()?)
    };
    Ok(Setting { name, given, span: cursor.since(span.start) })
}

impl Setting<'_> {
    /// The name of the field that it sets, which `mul` and `div` share.
    pub fn field(&self) -> &str {
        if self.name == "div" { "mul" } else { self.name }
    }

    pub fn integer(&self, low: i64, high: i64) -> Result<u32> {
        match self.given {
            Given::Integer(value) => within(value, low..=high, &self.span),
            _ => Err(error(&self.span, format!("expected `{}:` and an integer", self.name))),
        }
    }

    pub fn flag(&self) -> Result<u32> {
        ensure(matches!(self.given, Given::Flag), &self.span, "this modifier takes no value")
            .map(|()| 1)
    }

    /// A list of exactly `length` lane numbers, each below `length`.
    fn lanes(&self, length: usize) -> Result<[u8; 8]> {
        match self.given {
            Given::List { entries, count }
                if count == length && entries.iter().all(|&lane| usize::from(lane) < length) =>
            {
                Ok(entries)
            }
            _ => Err(error(&self.span, format!("expected {length} lane numbers below {length}"))),
        }
    }
}

/// Removes the settings that make up a DPP word.
fn take_dpp(settings: &mut Vec<Setting>) -> Result<Option<Dpp>> {
    let row_control = |name| ROW_CONTROLS.iter().find(|control| control.0 == name);
    let is_control = |name| matches!(name, "dpp8" | "quad_perm") || row_control(name).is_some();
    let Some(index) = settings.iter().position(|setting| is_control(setting.name)) else {
        return Ok(None);
    };
    let setting = settings.remove(index);
    let mut take = |name, default, max| {
        let index = settings.iter().position(|setting| setting.name == name);
        index.map_or(Ok(default), |index| settings.remove(index).integer(0, max))
    };
    let fetch_inactive = take("fi", 0, 1)? != 0;
    let control = match row_control(setting.name) {
        Some((_, base, amounts)) if *amounts.end() == 0 => setting.flag().map(|_| *base)?,
        Some((_, base, amounts)) => {
            base + setting.integer((*amounts.start()).into(), (*amounts.end()).into())? as u16
        }
        None if setting.name == "dpp8" => {
            return Ok(Some(Dpp::Dpp8 { lanes: setting.lanes(8)?, fetch_inactive }));
        }
        None => setting.lanes(4)?.iter().rev().fold(0, |all, &lane| all << 2 | u16::from(lane)),
    };
    Ok(Some(Dpp::Dpp16 {
        control,
        row_mask: take("row_mask", 15, 15)? as u8,
        bank_mask: take("bank_mask", 15, 15)? as u8,
        bound_ctrl: take("bound_ctrl", 0, 1)? != 0,
        fetch_inactive,
    }))
}

fn argument(cursor: &mut Cursor) -> Result<Argument> {
    let start = cursor.position();
    let neg_call = cursor.eat_call("neg");
    // A minus sign before a number is part of the number.
    let neg_sign = !neg_call && cursor.rest().starts_with('-') && {
        let mut ahead = cursor.clone();
        ahead.eat("-");
        let negates = ahead.eat("|") || ahead.eat_call("abs") || register(&mut ahead)?.is_some();
        negates && cursor.eat("-")
    };
    let abs_call = cursor.eat_call("abs");
    let abs_bars = !abs_call && cursor.eat("|");
    let literals = [("lit", Forced::Literal32), ("lit64", Forced::Literal64)];
    let forced = literals.into_iter().find(|call| cursor.eat_call(call.0)).map(|call| call.1);
    let term = if let Some(register) = register(cursor)? {
        ensure(forced.is_none(), &cursor.since(start), "a register is not a literal")?;
        register
    } else if let Some(value) = cursor.float() {
        Term::Float(value)
    } else if let Some((notation, value)) = symbolic::immediate(cursor)? {
        Term::Symbolic(notation, value)
    } else if cursor.peek_word() == "off" && cursor.eat("off") {
        Term::Off
    } else {
        Term::Integer(if abs_bars { cursor.primary()? } else { cursor.expression()? })
    };
    for (opened, closer) in
        [(forced.is_some(), ")"), (abs_bars, "|"), (abs_call, ")"), (neg_call, ")")]
    {
        if opened {
            cursor.expect(closer)?;
        }
    }
    let (neg, abs) = (neg_call || neg_sign, abs_call || abs_bars);
    Ok(Argument { term, neg, abs, forced, span: cursor.since(start) })
}

/// The names that an operand may have apart from numbered registers.
pub fn operand_names() -> impl Iterator<Item = &'static str> {
    let scalars = NAMED_SCALARS.iter().map(|named| named.0);
    scalars.chain(SPECIAL_SOURCES.iter().map(|source| source.0)).chain(["off"])
}

/// The register that comes next. The cursor stays put if none does.
fn register(cursor: &mut Cursor) -> Result<Option<Term>> {
    let (word, start) = (cursor.peek_word(), cursor.position());
    let (word_stem, high) = match word.rsplit_once('.') {
        Some((stem, half @ ("l" | "h"))) => (stem, Some(half == "h")),
        _ => (word, None),
    };
    let file = word_stem.trim_end_matches(|digit: char| digit.is_ascii_digit());
    let (base, size) = match file {
        "v" => (None, 1024),
        "s" => (Some(0), Sgpr::VCC_LO.0.into()),
        "ttmp" => (Some(Sgpr::TTMP0.0), 16),
        _ => return Ok(named_register(word).inspect(|_| cursor.advance(word.len()))),
    };
    let (first, last) = if word == file {
        if !cursor.rest()[word.len()..].trim_ascii_start().starts_with('[') {
            return Ok(None);
        }
        cursor.advance(word.len());
        cursor.expect("[")?;
        let first = cursor.integer()?;
        let last = if cursor.eat(":") { cursor.integer()? } else { first };
        cursor.expect("]")?;
        (first, last)
    } else {
        cursor.advance(word.len());
        let number = word_stem[file.len()..].parse().unwrap_or(i64::MAX);
        (number, number)
    };
    let span = cursor.since(start);
    if first < 0 || last >= size {
        return Err(error(&span, format!("no such register: {file}0 to {file}{} exist", size - 1)));
    }
    ensure(first <= last && last - first < 32, &span, "expected a range of 1 to 32 registers")?;
    ensure(base.is_none() || high.is_none(), &span, "only a VGPR has halves")?;
    let dwords = (last - first + 1) as u8;
    Ok(Some(match base {
        Some(base) => Term::Scalar { first: Sgpr(base + first as u8), dwords },
        None => Term::Vgpr { first: first as u16, dwords, high },
    }))
}

fn named_register(word: &str) -> Option<Term> {
    let scalar = NAMED_SCALARS.iter().find(|named| named.0 == word);
    let is_source = |name: &str| name == word || name.strip_prefix("src_") == Some(word);
    let special = || SPECIAL_SOURCES.iter().find(|source| is_source(source.0));
    scalar
        .map(|&(_, first, dwords)| Term::Scalar { first, dwords })
        .or_else(|| special().map(|source| Term::Special(source.1)))
}
