//! Follows a rule for one shape, with terms for its open numbers.
//!
//! Each choice that the rule or the assembler makes is made as it is for this shape, and becomes a
//! condition on the numbers. All values that meet the conditions give the same instructions, apart
//! from their holes.

use super::expr::{Expr, Kind};
use super::shape::Shape;
use super::template::{Item, Line, Piece, Template};
use super::value::{Operand, Value};
use super::{Parameter, Result};
use crate::Precondition;
use crate::term::{Term, TermMap, Terms, rewrite};
use rjcheck_semantics::exec::Hole;
use rjcheck_semantics::isa::{Instruction, Register};
use rjcheck_semantics::model::Stepping;
use rjcheck_semantics::word::{Bit, Value as _, Wide, Word};

/// A result of at most this many bits cannot overflow.
const SAFE_BITS: u32 = 62;

/// The [`Value::number`] of a value, as a term.
#[derive(Clone, Copy)]
pub struct Open<'a> {
    pub word: Wide<Term<'a>>,
    /// Its magnitude is at most two to this power.
    pub bits: u32,
}

pub fn constant<'a>(number: i64) -> Wide<Term<'a>> {
    (number as u64).into()
}

impl<'a> Open<'a> {
    pub fn is_within(self, (least, most): (i64, i64)) -> Bit<Term<'a>> {
        !self.word.lt_signed(constant(least)) & !constant(most).lt_signed(self.word)
    }

    fn fixed(number: i64) -> Self {
        Open { word: constant(number), bits: 64 - number.unsigned_abs().leading_zeros() }
    }
}

/// A hole, by its line in the expansion of one side.
pub struct Found<'a> {
    pub stepping: Stepping,
    pub line: u32,
    pub instruction: Instruction,
    pub part: usize,
    pub hole: Hole,
    pub word: Wide<Term<'a>>,
}

pub struct Tracer<'a, 'r> {
    terms: &'a Terms<'a>,
    pub shape: &'r Shape<'r>,
    /// The value of each term in this shape.
    values: TermMap<'a>,
    pub scope: Vec<Value>,
    /// By place in the scope.
    open: Vec<Option<Open<'a>>>,
    /// What the numbers share with those of this shape.
    pub condition: Bit<Term<'a>>,
    /// How many choices of the rule's own depended on them.
    pub choices: usize,
    /// Whether one had to be taken as it is.
    pub has_pinned: bool,
    /// Whether one does not fit its field.
    pub is_out_of_range: bool,
    /// Whether an operand that stands for the literals is an inline constant here.
    pub is_inline: bool,
    pub holes: Vec<Found<'a>>,
    /// Preconditions whose number is open.
    pub bounds: Vec<(Precondition, Term<'a>)>,
    /// How many lines of the present side were followed.
    pub lines: u32,
}

impl<'a, 'r> Tracer<'a, 'r> {
    /// `open` holds parameters by number, each made from the terms' parameters 2i and 2i + 1.
    pub fn new(terms: &'a Terms<'a>, shape: &'r Shape<'r>, open: &[(usize, Open<'a>)]) -> Self {
        let (mut values, mut opened) = (TermMap::default(), vec![None; shape.values.len()]);
        for &(index, term) in open {
            let number = shape.values[index].number().unwrap_or(0);
            for (half, bits) in [number as u32, (number >> 32) as u32].into_iter().enumerate() {
                values.insert(terms.parameter((2 * index + half) as u32), Term::Const(bits));
            }
            opened[index] = Some(term);
        }
        Tracer {
            terms,
            shape,
            values,
            scope: shape.values.clone(),
            open: opened,
            condition: true.into(),
            choices: 0,
            has_pinned: false,
            is_out_of_range: false,
            is_inline: false,
            holes: Vec::new(),
            bounds: Vec::new(),
            lines: 0,
        }
    }

    fn here(&mut self, word: Word<Term<'a>>) -> u32 {
        let terms = self.terms;
        let value =
            rewrite(word.0, &mut self.values, |_| true, |node, args| terms.make(node.head, args));
        value.known().expect("every parameter has a value")
    }

    /// What `word` is in this shape.
    pub fn value(&mut self, word: Wide<Term<'a>>) -> i64 {
        (u64::from(self.here(word.hi)) << 32 | u64::from(self.here(word.lo))) as i64
    }

    /// What `bit` is in this shape, and from now on for all values.
    pub fn observe(&mut self, bit: Bit<Term<'a>>) -> bool {
        let holds = self.here(bit.word()) == 1;
        self.condition = self.condition & (bit ^ !holds);
        holds
    }

    /// Keeps only the values for which `word` is what it is in this shape.
    pub fn pin(&mut self, word: Wide<Term<'a>>) -> i64 {
        let number = self.value(word);
        self.has_pinned |= word.eq(constant(number)).known().is_none();
        self.observe(word.eq(constant(number)));
        for open in &mut self.open {
            open.take_if(|open| open.word.eq(word).known() == Some(true));
        }
        number
    }

    fn fix(&mut self, expr: &Expr) -> Result<i64> {
        self.open(expr)?.map(|open| self.pin(open.word));
        expr.number(&self.scope)
    }

    fn holds(&mut self, expr: &Expr) -> Result<bool> {
        let (open, value) = (self.open(expr)?, expr.value(&self.scope)?);
        if let (Some(open), Value::Number(_)) = (open, &value) {
            self.choose(open.word.eq(constant(0)));
        }
        Ok(value.is_true())
    }

    fn choose(&mut self, bit: Bit<Term<'a>>) {
        self.choices += 1;
        self.observe(bit);
    }

    /// The term for `expr`, unless it has one value under the conditions so far.
    pub fn open(&mut self, expr: &Expr) -> Result<Option<Open<'a>>> {
        let parts = &expr.parts;
        Ok(match (&expr.kind, expr.operator()) {
            (Kind::Value(_), _) => None,
            (&Kind::Name(index), _) => self.open.get(index).copied().flatten(),
            (Kind::Not, _) => self.holds(&parts[0]).map(|_| None)?,
            (Kind::Choice, _) => {
                let taken = if self.holds(&parts[0])? { 1 } else { 2 };
                self.open(&parts[taken])?
            }
            (Kind::Slice, _) => {
                parts[1..].iter().try_for_each(|index| self.fix(index).map(drop))?;
                self.open(&parts[0])?
            }
            // A function gives the same for all constants that are spelled alike, or that constant again.
            (Kind::Call(_), _) => {
                let arguments: Vec<_> =
                    parts.iter().map(|it| self.open(it)).collect::<Result<_>>()?;
                let is_kept = expr.value(&self.scope)?.as_operand().is_some();
                arguments[0].filter(|_| is_kept)
            }
            (_, Some(sign @ ("||" | "&&"))) => {
                if self.holds(&parts[0])? == (sign == "&&") {
                    self.holds(&parts[1])?;
                }
                None
            }
            (_, Some("==" | "!=")) => self.compare(&parts[0], &parts[1]).map(|()| None)?,
            (_, sign) => {
                let opens = [self.open(&parts[0])?, self.open(&parts[1])?];
                let numbers = [parts[0].number(&self.scope)?, parts[1].number(&self.scope)?];
                let [a, b] = [0, 1].map(|side| opens[side].unwrap_or(Open::fixed(numbers[side])));
                let is_open = opens.iter().any(Option::is_some);
                is_open.then(|| self.arithmetic(sign.unwrap_or_default(), a, b)).flatten()
            }
        })
    }

    /// Two values are equal if they are spelled alike.
    fn compare(&mut self, left: &Expr, right: &Expr) -> Result<()> {
        let (open, mine, other) = match (self.open(left)?, self.open(right)?) {
            (None, None) => return Ok(()),
            (Some(a), Some(b)) => {
                self.choose(a.word.eq(b.word));
                return Ok(());
            }
            (Some(open), None) => (open, left, right),
            (None, Some(open)) => (open, right, left),
        };
        let other = Value::Operand(Operand::parse(&other.value(&self.scope)?.to_string()));
        match (mine.value(&self.scope)?, other.number()) {
            (Value::Dpp(_), _) => drop(self.pin(open.word)),
            (_, Some(number)) => self.choose(open.word.eq(constant(number))),
            _ => {}
        }
        Ok(())
    }

    fn arithmetic(&mut self, sign: &str, a: Open<'a>, b: Open<'a>) -> Option<Open<'a>> {
        let (x, y, most) = (a.word, b.word, a.bits.max(b.bits));
        let mut amount = || u32::try_from(self.pin(y)).ok().filter(|&amount| amount < 63);
        let (word, bits) = match sign {
            "<" | ">=" | ">" | "<=" => {
                self.choose(if matches!(sign, "<" | ">=") {
                    x.lt_signed(y)
                } else {
                    y.lt_signed(x)
                });
                return None;
            }
            "+" => (x + y, most + 1),
            "-" => (x - y, most + 1),
            "*" => (x * y, a.bits + b.bits),
            "|" => (x.zip(y, |x, y| x | y), most),
            "&" => (x.zip(y, |x, y| x & y), most),
            "<<" => amount().map_or((x, u32::MAX), |by| (x << by.into(), a.bits + by)),
            ">>" => amount().map_or((x, u32::MAX), |by| (x.sar(by.into()), a.bits)),
            _ => {
                let divisor = self.pin(y);
                let quotient = self.quotient(a, Some(divisor).filter(|&it| it != 0)?);
                (if sign == "/" { quotient } else { x - quotient * constant(divisor) }, a.bits)
            }
        };
        // Large operands are rare, and are taken one by one where the result could overflow.
        let is_small = |word: Wide<Term<'a>>| word.hi.eq(word.lo.sar(31));
        if bits <= SAFE_BITS || matches!(sign, "&" | "|" | ">>") && bits <= u64::BITS {
            Some(Open { word, bits })
        } else if matches!(sign, "+" | "-" | "*") && self.observe(is_small(x) & is_small(y)) {
            Some(Open { word, bits: if sign == "*" { SAFE_BITS } else { 32 } })
        } else {
            self.pin(x);
            self.pin(y);
            None
        }
    }

    /// Rounded toward zero.
    fn quotient(&mut self, dividend: Open<'a>, divisor: i64) -> Wide<Term<'a>> {
        let is_negative = self.observe(dividend.word.hi.bit(31));
        let signed = |word, is_negative| if is_negative { constant(0) - word } else { word };
        let (size, step) = (signed(dividend.word, is_negative), divisor.unsigned_abs());
        let quotient = match step.is_power_of_two() {
            true => size >> step.ilog2().into(),
            false => {
                let (mut quotient, mut rest) = (constant(0), size);
                let places = (dividend.bits + 1).min(63).saturating_sub(step.ilog2());
                for place in (0..places).rev() {
                    let fits = !rest.lt((step << place).into());
                    rest = Wide::select(fits, rest - (step << place).into(), rest);
                    let bit = Wide::unsigned(fits.word()) << place.into();
                    quotient = quotient.zip(bit, |a, b| a | b);
                }
                quotient
            }
        };
        signed(quotient, is_negative != (divisor < 0))
    }

    /// Follows the declarations, and returns whether a `where` turns the shape down.
    pub fn declarations(&mut self) -> Result<bool> {
        let rule = self.shape.rule;
        for (index, parameter) in rule.parameters.iter().enumerate() {
            match parameter {
                Parameter::Let(expr) => self.open[index] = self.open(expr)?,
                Parameter::Operand(_, Some(size))
                | Parameter::Scratch { dwords: Some(size), .. } => {
                    self.fix(size)?;
                }
                _ => {}
            }
        }
        rule.conditions
            .iter()
            .try_fold(false, |is_excluded, it| Ok(is_excluded || !self.holds(it)?))
    }

    pub fn side(&mut self, stepping: Stepping) -> Result<()> {
        let rule = self.shape.rule;
        self.lines = 0;
        let template = if stepping == Stepping::B0 { &rule.b0 } else { &rule.a0 };
        self.template(template, &mut |tracer, line| tracer.line(stepping, line))
    }

    /// Gives `visit` each line of `template`. The shape has been expanded before, so this ends.
    pub fn template(
        &mut self,
        template: &Template,
        visit: &mut dyn FnMut(&mut Self, &Line) -> Result<()>,
    ) -> Result<()> {
        for item in &template.0 {
            match item {
                Item::Line(line) => {
                    self.lines += 1;
                    visit(self, line)?;
                }
                Item::If(condition, yes, no) => {
                    let taken = if self.holds(condition)? { yes } else { no };
                    self.template(taken, visit)?;
                }
                Item::For(from, to, body) => {
                    for number in self.fix(from)?..self.fix(to)? {
                        self.scope.push(Value::Number(number));
                        self.template(body, visit)?;
                        self.scope.pop();
                    }
                }
            }
        }
        Ok(())
    }

    /// Follows `dead` and `require`.
    pub fn premises(&mut self) -> Result<()> {
        let rule = self.shape.rule;
        rule.dead.iter().try_for_each(|line| self.fix_pieces(&line.pieces))?;
        rule.requirements.iter().try_for_each(|line| self.requirement(line))
    }

    fn fix_pieces(&mut self, pieces: &[Piece]) -> Result<()> {
        for piece in pieces {
            if let Piece::Expr(expr) = piece {
                self.open(expr)?.map(|open| self.pin(open.word));
            }
        }
        Ok(())
    }

    fn requirement(&mut self, line: &Line) -> Result<()> {
        let bound = self.shape.declared::<Precondition>(line)?;
        let bound = bound.filter(|it| matches!(it.register, Register::Vgpr(_) | Register::Sgpr(_)));
        if let (Some(bound), [rest @ .., Piece::Text(sign), Piece::Expr(number), Piece::Text(end)]) =
            (bound, &line.pieces[..])
            && sign.trim_end().ends_with(['<', '>', '='])
            && end.is_empty()
            && let Some(Open { word, .. }) = self.open(number)?
            && self.observe(word.lt(constant(i64::from(bound.largest()) + 1)))
        {
            self.bounds.push((bound, word.lo.0));
            return self.fix_pieces(rest);
        }
        self.fix_pieces(&line.pieces)
    }
}
