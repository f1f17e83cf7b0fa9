//! Reads names, punctuation and integer expressions from one line.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::error::{Result, Span, SyntaxError, ensure, error, unknown};
use super::source::Source;
use crate::isa::immediate::VERSIONS;

/// The value of an expression.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number {
    pub value: i64,
    /// How many label addresses are added, less those subtracted: 1 for an address, 0 for a number.
    pub addresses: i64,
    /// A label is involved, so the value is only a stand-in until every label is known.
    pub late: bool,
}

impl Number {
    pub fn plain(value: i64) -> Number {
        Number { value, ..Number::default() }
    }

    pub fn address(value: i64) -> Number {
        Number { value, addresses: 1, late: true }
    }
}

/// Labels and `.set` names, as they are spelled in the text.
#[derive(Default)]
pub struct Symbols<'a> {
    /// Each definition, after the place in the text from which it holds.
    pub values: FxHashMap<&'a str, Vec<(usize, Number)>>,
    /// The whole text has been read once.
    pub complete: bool,
}

impl Symbols<'_> {
    /// The last definition of `name` before `position`, and the first one after.
    fn around(&self, name: &str, position: usize) -> [Option<Number>; 2] {
        let all = self.values.get(name).map_or(&[][..], Vec::as_slice);
        let (before, after) = all.split_at(all.partition_point(|it| it.0 <= position));
        [before.last(), after.first()].map(|definition| definition.map(|it| it.1))
    }
}

pub fn is_numeral(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

const MAX_NESTING: u32 = 64;

/// The binary operators, from the loosest level to the tightest, as in the GNU assembler.
const OPERATORS: [&[&str]; 3] = [&["+", "-"], &["|", "&", "^"], &["<<", ">>", "*", "/", "%"]];

#[derive(Clone)]
pub struct Cursor<'a> {
    source: &'a Source<'a>,
    pub symbols: &'a Symbols<'a>,
    /// The byte offset of the line's first word, which `.` names.
    pub address: i64,
    position: usize,
    end: usize,
    /// Where the last token ended.
    consumed: usize,
    nesting: u32,
    /// Some expression used a label.
    pub saw_label: bool,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Source, span: &Span, symbols: &'a Symbols, address: i64) -> Cursor<'a> {
        let (position, end) = (span.start, span.end);
        let mut cursor = Cursor {
            source,
            symbols,
            address,
            position,
            end,
            consumed: position,
            nesting: 0,
            saw_label: false,
        };
        cursor.advance(0);
        cursor
    }

    pub fn rest(&self) -> &'a str {
        &self.source.code[self.position..self.end]
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn at_end(&self) -> bool {
        self.position == self.end
    }

    /// Steps over some bytes and the blanks after them.
    pub fn advance(&mut self, bytes: usize) {
        self.position += bytes;
        self.consumed = self.position;
        self.position = self.end - self.rest().trim_ascii_start().len();
    }

    /// From `start` to the end of the last token.
    pub fn since(&self, start: usize) -> Span {
        start..self.consumed.max(start)
    }

    /// The text of a span in its own letter case.
    pub fn original(&self, span: &Span) -> &'a str {
        &self.source.text[span.clone()]
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// An error at the next token.
    pub fn expected(&self, what: &str) -> SyntaxError {
        let Some(next) = self.rest().chars().next() else {
            return error(&self.since(self.consumed), format!("expected {what}"));
        };
        let span = self.position..self.position + self.peek_word().len().max(next.len_utf8());
        let found = self.original(&span).escape_default();
        error(&span, format!("expected {what}, found `{found}`"))
    }

    /// The run of name characters that comes next, which may be a number or empty.
    pub fn peek_word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.bytes().position(|byte| !is_name_byte(byte)).unwrap_or(rest.len())]
    }

    /// The next word, if it is a name. The cursor stays put otherwise.
    pub fn name(&mut self) -> Option<(&'a str, Span)> {
        let (word, start) = (self.peek_word(), self.position);
        word.bytes().next().filter(|first| !first.is_ascii_digit())?;
        self.advance(word.len());
        Some((word, self.since(start)))
    }

    /// Steps over `name(`.
    pub fn eat_call(&mut self, name: &str) -> bool {
        let after = self.rest().strip_prefix(name);
        after.is_some_and(|after| after.trim_ascii_start().starts_with('('))
            && self.eat(name)
            && self.eat("(")
    }

    /// A decimal number with a point or an exponent, and perhaps a minus sign.
    pub fn float(&mut self) -> Option<f64> {
        let rest = self.rest();
        let mut previous = b'e';
        let length = rest.bytes().position(|byte| {
            let is_sign = matches!(byte, b'+' | b'-') && previous == b'e';
            previous = byte;
            !is_name_byte(byte) && !is_sign
        });
        let token = &rest[..length.unwrap_or(rest.len())];
        let value = token.contains(['.', 'e']).then(|| token.parse().ok())??;
        self.advance(token.len());
        Some(value)
    }

    /// An expression that involves no address.
    pub fn integer(&mut self) -> Result<i64> {
        let start = self.position;
        let number = self.expression()?;
        self.absolute(number, &self.since(start))
    }

    pub fn integer_in(&mut self, range: RangeInclusive<u32>) -> Result<u32> {
        let start = self.position;
        let value = self.integer()?;
        let (low, high) = range.into_inner();
        within(value, low.into()..=high.into(), &self.since(start))
    }

    pub fn absolute(&self, number: Number, span: &Span) -> Result<i64> {
        let message = || format!("`{}` is not a known constant", self.original(span));
        if number.addresses == 0 { Ok(number.value) } else { Err(error(span, message())) }
    }

    pub fn expression(&mut self) -> Result<Number> {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Result<Number> {
        let Some(operators) = OPERATORS.get(level) else { return self.primary() };
        let start = self.position;
        let mut left = self.binary(level + 1)?;
        while let Some(&operator) = operators.iter().find(|operator| self.eat(operator)) {
            let right = self.binary(level + 1)?;
            let (a, b, span) = (left.value, right.value, self.since(start));
            let is_numeric = level == 0 || (left.addresses, right.addresses) == (0, 0);
            ensure(is_numeric, &span, "a label can only be added or subtracted")?;
            let shift = u32::try_from(b).unwrap_or(u32::MAX);
            let value = match operator {
                "+" => Some(a.wrapping_add(b)),
                "-" => Some(a.wrapping_sub(b)),
                "|" => Some(a | b),
                "&" => Some(a & b),
                "^" => Some(a ^ b),
                "<<" => a.checked_shl(shift),
                ">>" => (a as u64).checked_shr(shift).map(|value| value as i64),
                "*" => Some(a.wrapping_mul(b)),
                "/" => a.checked_div(b),
                _ => a.checked_rem(b),
            };
            left = Number {
                value: value.ok_or_else(|| error(&span, "this expression has no value"))?,
                addresses: left.addresses + if operator == "-" { -1 } else { 1 } * right.addresses,
                late: left.late || right.late,
            };
        }
        Ok(left)
    }

    /// A number, a symbol, or a parenthesised or negated expression.
    pub fn primary(&mut self) -> Result<Number> {
        let start = self.position;
        if let Some(opener) = ["(", "-", "+", "~"].into_iter().find(|opener| self.eat(opener)) {
            self.nesting += 1;
            ensure(self.nesting <= MAX_NESTING, &self.since(start), "this nests too deeply")?;
            let inner = if opener == "(" { self.expression()? } else { self.primary()? };
            self.nesting -= 1;
            let negated = |value| Number { value, addresses: -inner.addresses, ..inner };
            return match opener {
                "(" => self.expect(")").map(|()| inner),
                "-" => Ok(negated(inner.value.wrapping_neg())),
                "~" => Ok(negated(!inner.value)),
                _ => Ok(inner),
            };
        }
        if let Some((_, span)) = self.name() {
            return self.symbol(&span);
        }
        let word = self.peek_word();
        if word.strip_suffix(['b', 'f']).is_some_and(is_numeral) {
            self.advance(word.len());
            return self.symbol(&self.since(start));
        }
        let (digits, radix) = match word.as_bytes() {
            [] => return Err(self.expected("an operand")),
            [b'0', b'x', ..] => (&word[2..], 16),
            [b'0', b'b', ..] => (&word[2..], 2),
            [b'0', ..] => (word, 8),
            _ => (word, 10),
        };
        let value = u64::from_str_radix(digits, radix).map_err(|_| self.expected("an integer"))?;
        self.advance(word.len());
        Ok(Number::plain(value as i64))
    }

    fn symbol(&mut self, span: &Span) -> Result<Number> {
        let name = self.original(span);
        let built_in = || VERSIONS.iter().find(|version| version.0 == name);
        // `1b` and `1f` are the nearest labels `1`, backward and forward.
        let numeral = name.strip_suffix(['b', 'f', 'B', 'F']).filter(|it| is_numeral(it));
        let [before, after] = self.symbols.around(numeral.unwrap_or(name), span.start);
        let defined = match numeral {
            Some(_) if name.ends_with(['b', 'B']) => before,
            Some(_) => after,
            None => before.or(after),
        };
        let number = match (defined, built_in()) {
            _ if name == "." => Number::address(self.address),
            (Some(number), _) => number,
            (_, Some(&(_, value))) => Number::plain(value.into()),
            _ if self.symbols.complete => {
                return Err(unknown("label", name, span, self.symbols.values.keys().copied()));
            }
            _ => Number::address(self.address),
        };
        self.saw_label |= number.late;
        Ok(number)
    }
}

/// The low 32 bits of a value that must lie in `range`.
pub fn within(value: i64, range: RangeInclusive<i64>, span: &Span) -> Result<u32> {
    let (low, high) = (range.start(), range.end());
    let message = || format!("{value} is out of range: expected {low} to {high}");
    if range.contains(&value) { Ok(value as u32) } else { Err(error(span, message())) }
}
