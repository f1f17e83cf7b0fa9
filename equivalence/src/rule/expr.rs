//! The expressions of a rule file.

use super::value::{File, Form, Operand, Value};
use super::{Result, error, nearest};
use std::ops::Range;

/// Expressions may nest this deep.
const MAX_DEPTH: usize = 64;

type Arithmetic = fn(i64, i64) -> Option<i64>;

/// Binary operators with their precedence. Longer spellings come first.
const OPERATORS: &[(&str, u8, Arithmetic)] = &[
    ("||", 1, |_, _| None),
    ("&&", 2, |_, _| None),
    ("==", 3, |_, _| None),
    ("!=", 3, |_, _| None),
    ("<<", 6, |a, b| a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?)),
    (">>", 6, |a, b| a.checked_shr(b.try_into().ok()?)),
    ("<=", 3, |a, b| Some((a <= b).into())),
    (">=", 3, |a, b| Some((a >= b).into())),
    ("<", 3, |a, b| Some((a < b).into())),
    (">", 3, |a, b| Some((a > b).into())),
    ("|", 4, |a, b| Some(a | b)),
    ("&", 5, |a, b| Some(a & b)),
    ("+", 7, i64::checked_add),
    ("-", 7, i64::checked_sub),
    ("*", 8, i64::checked_mul),
    ("/", 8, i64::checked_div),
    ("%", 8, i64::checked_rem),
];

type Function = fn(&[Value]) -> Option<Value>;

fn test(arguments: &[Value], holds: fn(&Operand) -> bool) -> Option<Value> {
    let [Value::Operand(operand)] = arguments else { return None };
    Some(Value::Number(holds(operand).into()))
}

/// Each function, with what it takes.
const FUNCTIONS: &[(&str, &str, Function)] = &[
    ("overlap", "an operand and one or more others", |arguments| {
        let operands: Vec<_> = arguments.iter().map(Value::as_operand).collect::<Option<_>>()?;
        let (first, others) = operands.split_first().filter(|split| !split.1.is_empty())?;
        Some(Value::Number(others.iter().any(|other| first.overlaps(other)).into()))
    }),
    ("is_vgpr", "an operand", |arguments| test(arguments, |operand| operand.vgprs().is_some())),
    ("is_constant", "an operand", |arguments| test(arguments, Operand::is_constant)),
    ("is_literal", "an operand", |arguments| test(arguments, Operand::is_literal)),
    ("bank", "an operand", |arguments| match arguments {
        [Value::Operand(operand)] => {
            Some(Value::Number(operand.vgprs().map_or(0, |vgprs| vgprs.start / 256).into()))
        }
        _ => None,
    }),
    ("plain", "an operand", |arguments| match arguments {
        [Value::Operand(operand)] => Some(Value::Operand(operand.form.clone().into())),
        _ => None,
    }),
    ("upper", "a word", |arguments| match arguments {
        [Value::Text(text)] => Some(Value::Text(text.to_uppercase().into())),
        _ => None,
    }),
];

#[derive(Clone, Debug)]
pub enum Kind {
    Value(Value),
    /// A name, by its place in the scope.
    Name(usize),
    Not,
    Binary(usize),
    /// `condition ? yes : no`
    Choice,
    /// `operand[first:last]`
    Slice,
    Call(usize),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Kind,
    pub parts: Vec<Expr>,
    pub span: Range<usize>,
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    end: usize,
    names: &'a [String],
    depth: usize,
}

impl<'a> Parser<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..self.end].trim_start();
        self.at = self.end - rest.len();
        rest
    }

    fn take(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol);
        self.at += if found { symbol.len() } else { 0 };
        found
    }

    fn expected<T>(&mut self, what: &str) -> Result<T> {
        let length = self.rest().chars().next().map_or(0, char::len_utf8);
        Err(error(self.at..self.at + length, format!("expected {what}")))
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.take(symbol) { Ok(()) } else { self.expected(&format!("`{symbol}`")) }
    }

    fn node(&mut self, start: usize, kind: Kind, parts: Vec<Expr>) -> Result<Expr> {
        self.depth += 1;
        if self.depth > 8 * MAX_DEPTH {
            return Err(error(start..self.at, "this expression is too long"));
        }
        Ok(Expr { kind, parts, span: start..self.at })
    }

    fn expression(&mut self, nesting: usize) -> Result<Expr> {
        let condition = self.binary(0, nesting)?;
        if !self.take("?") {
            return Ok(condition);
        }
        let yes = self.expression(nesting + 1)?;
        self.expect(":")?;
        let no = self.expression(nesting + 1)?;
        self.node(condition.span.start, Kind::Choice, vec![condition, yes, no])
    }

    fn binary(&mut self, above: u8, nesting: usize) -> Result<Expr> {
        let mut left = self.primary(nesting)?;
        loop {
            let rest = self.rest();
            let found = OPERATORS.iter().position(|operator| rest.starts_with(operator.0));
            let Some(index) = found.filter(|&index| OPERATORS[index].1 > above) else {
                return Ok(left);
            };
            self.at += OPERATORS[index].0.len();
            let right = self.binary(OPERATORS[index].1, nesting + 1)?;
            left = self.node(left.span.start, Kind::Binary(index), vec![left, right])?;
        }
    }

    fn primary(&mut self, nesting: usize) -> Result<Expr> {
        let (rest, start) = (self.rest(), self.at);
        if nesting > MAX_DEPTH {
            return Err(error(start..start, "this expression nests too deeply"));
        } else if self.take("!") {
            let operand = self.primary(nesting + 1)?;
            return self.node(start, Kind::Not, vec![operand]);
        } else if self.take("(") {
            let inner = self.expression(nesting + 1)?;
            return self.expect(")").map(|()| inner);
        } else if self.take("'") {
            let Some((text, _)) = rest[1..].split_once('\'') else {
                return self.expected("a closing `'` on this line");
            };
            self.at += text.len() + 1;
            return self.node(start, Kind::Value(Value::Text(text.into())), Vec::new());
        }
        let sign = usize::from(rest.starts_with('-'));
        let word = &rest[..rest[sign..]
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .map_or(rest.len(), |end| sign + end)];
        if word.len() == sign {
            return self.expected("a number, a name or `(`");
        }
        self.at += word.len();
        match Value::word(word) {
            number @ Value::Number(_) => self.node(start, Kind::Value(number), Vec::new()),
            _ if self.take("(") => self.call(word, start, nesting),
            _ => self.name(word, start, nesting),
        }
    }

    fn call(&mut self, name: &str, start: usize, nesting: usize) -> Result<Expr> {
        let Some(function) = FUNCTIONS.iter().position(|function| function.0 == name) else {
            return Err(nearest(
                start..start + name.len(),
                "function",
                name,
                FUNCTIONS.iter().map(|function| function.0),
            ));
        };
        let mut arguments = vec![self.expression(nesting + 1)?];
        while self.take(",") {
            arguments.push(self.expression(nesting + 1)?);
        }
        self.expect(")")?;
        self.node(start, Kind::Call(function), arguments)
    }

    fn name(&mut self, name: &str, start: usize, nesting: usize) -> Result<Expr> {
        let span = start..start + name.len();
        let Some(index) = self.names.iter().rposition(|known| known == name) else {
            return Err(nearest(span, "name", name, self.names.iter().map(String::as_str)));
        };
        let named = Expr { kind: Kind::Name(index), parts: Vec::new(), span };
        if !self.take("[") {
            return Ok(named);
        }
        let mut parts = vec![named, self.binary(0, nesting + 1)?];
        if self.take(":") {
            parts.push(self.binary(0, nesting + 1)?);
        }
        self.expect("]")?;
        self.node(start, Kind::Slice, parts)
    }
}

impl Expr {
    /// Parses `span` of `text`, in which `names` are in scope.
    pub fn parse(text: &str, span: Range<usize>, names: &[String]) -> Result<Expr> {
        let mut parser = Parser { text, at: span.start, end: span.end, names, depth: 0 };
        let expr = parser.expression(0)?;
        if parser.rest().is_empty() { Ok(expr) } else { parser.expected("an operator") }
    }

    /// The spelling of its operator, if it is a binary one.
    pub fn operator(&self) -> Option<&'static str> {
        if let Kind::Binary(index) = self.kind { Some(OPERATORS[index].0) } else { None }
    }

    pub fn number(&self, scope: &[Value]) -> Result<i64> {
        match self.value(scope)? {
            Value::Number(number) => Ok(number),
            other => {
                Err(error(self.span.clone(), format!("expected a number, but this is `{other}`")))
            }
        }
    }

    pub fn holds(&self, scope: &[Value]) -> Result<bool> {
        Ok(self.value(scope)?.is_true())
    }

    pub fn value(&self, scope: &[Value]) -> Result<Value> {
        let (parts, bad) = (&self.parts, |message: String| error(self.span.clone(), message));
        let truth = |holds: bool| Value::Number(holds.into());
        Ok(match self.kind {
            Kind::Value(ref value) => value.clone(),
            Kind::Name(index) => scope[index].clone(),
            Kind::Not => truth(!parts[0].holds(scope)?),
            Kind::Choice => parts[if parts[0].holds(scope)? { 1 } else { 2 }].value(scope)?,
            Kind::Binary(index) => match OPERATORS[index] {
                ("||", ..) => truth(parts[0].holds(scope)? || parts[1].holds(scope)?),
                ("&&", ..) => truth(parts[0].holds(scope)? && parts[1].holds(scope)?),
                (sign @ ("==" | "!="), ..) => truth(
                    (parts[0].value(scope)?.to_string() == parts[1].value(scope)?.to_string())
                        == (sign == "=="),
                ),
                (.., apply) => {
                    let result = apply(parts[0].number(scope)?, parts[1].number(scope)?);
                    Value::Number(
                        result.ok_or_else(|| bad("this overflows or divides by zero".into()))?,
                    )
                }
            },
            Kind::Call(index) => {
                let (name, takes, function) = FUNCTIONS[index];
                let arguments: Vec<_> =
                    parts.iter().map(|part| part.value(scope)).collect::<Result<_>>()?;
                function(&arguments).ok_or_else(|| bad(format!("`{name}` takes {takes}")))?
            }
            Kind::Slice => {
                let (first, last) =
                    (parts[1].number(scope)?, parts[parts.len() - 1].number(scope)?);
                let whole = parts[0].value(scope)?;
                let part = whole.as_operand().and_then(|operand| slice(operand, first, last));
                Value::Operand(
                    part.ok_or_else(|| {
                        bad(format!("`{whole}` has no registers {first} to {last}"))
                    })?,
                )
            }
        })
    }
}

/// Every part of a constant is that constant.
fn slice(operand: &Operand, first: i64, last: i64) -> Option<Operand> {
    let Some((file, range)): Option<(File, _)> = operand.registers() else {
        return (operand.is_constant() || (first, last) == (0, 0)).then(|| operand.clone());
    };
    let (first, last) = (u16::try_from(first).ok()?, u16::try_from(last).ok()?);
    (first <= last && usize::from(last) < range.len()).then(|| Operand {
        form: Form::Registers(file, range.start + first..range.start + last + 1),
        ..operand.clone()
    })
}
