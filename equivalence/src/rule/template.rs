//! Assembly with `{expressions}`, `if` and `for`.

use super::expr::Expr;
use super::value::{File, Form, Value};
use super::{Result, error};
use std::fmt::Write;
use std::ops::Range;

/// One side of a rule may expand to this many lines and turns of a loop.
const MAX_STEPS: usize = 20_000;
const MAX_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 32;

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    Expr(Expr),
}

/// Text with expressions in it.
#[derive(Clone, Debug)]
pub struct Line {
    pub pieces: Vec<Piece>,
    pub span: Range<usize>,
}

impl Line {
    pub fn parse(text: &str, span: Range<usize>, names: &[String]) -> Result<Line> {
        let (mut pieces, mut at) = (Vec::new(), span.start);
        while let Some(open) = text[at..span.end].find('{').map(|open| at + open) {
            let close = open
                + text[open..span.end]
                    .find('}')
                    .ok_or_else(|| error(open..open + 1, "this `{` is not closed"))?;
            pieces.extend([
                Piece::Text(text[at..open].into()),
                Piece::Expr(Expr::parse(text, open + 1..close, names)?),
            ]);
            at = close + 1;
        }
        pieces.push(Piece::Text(text[at..span.end].into()));
        Ok(Line { pieces, span })
    }

    pub fn write(&self, out: &mut String, scope: &[Value], vgprs: Vgprs) -> Result<()> {
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Expr(expr) => _ = write!(out, "{}", vgprs.spell(expr.value(scope)?)),
            }
            if out.len() > MAX_BYTES {
                let message =
                    format!("this side expands past the limit of {} MiB", MAX_BYTES >> 20);
                return Err(error(self.span.clone(), message));
            }
        }
        Ok(())
    }
}

/// How VGPRs are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vgprs {
    /// v0 to v1023; the assembler switches banks.
    Physical,
    /// As the 8-bit field holds them; the rule switches banks.
    Encoded,
}

impl Vgprs {
    pub fn spell(self, mut value: Value) -> Value {
        if let (Vgprs::Encoded, Value::Operand(operand)) = (self, &mut value)
            && let Form::Registers(File::Vector, range) = &mut operand.form
        {
            *range = range.start % 256..range.start % 256 + range.len() as u16;
        }
        value
    }
}

#[derive(Clone, Debug)]
pub enum Item {
    Line(Line),
    If(Expr, Template, Template),
    For(Expr, Expr, Template),
}

#[derive(Clone, Debug, Default)]
pub struct Template(pub Vec<Item>);

/// The lines of one shape.
#[derive(Default)]
pub struct Expansion {
    pub text: String,
    /// Where in the rule file each line comes from.
    pub spans: Vec<Range<usize>>,
    steps: usize,
}

impl Expansion {
    fn step(&mut self, span: &Range<usize>) -> Result<()> {
        self.steps += 1;
        let message = || format!("this side expands past the limit of {MAX_STEPS} steps");
        if self.steps > MAX_STEPS { Err(error(span.clone(), message())) } else { Ok(()) }
    }
}

type Lines<'a> = std::slice::Iter<'a, Range<usize>>;

impl Template {
    /// Parses `lines`, which are spans of `text` without comments or outer spaces.
    pub fn parse(text: &str, lines: &[Range<usize>], names: &mut Vec<String>) -> Result<Template> {
        match Template::block(text, &mut lines.iter(), names, 0)? {
            (template, None) => Ok(template),
            (_, Some(span)) => Err(error(span, "this closes no `if` or `for`")),
        }
    }

    /// The items up to an `else`, an `end` or the last line, and the span of that `else` or `end`.
    fn block(
        text: &str,
        lines: &mut Lines,
        names: &mut Vec<String>,
        nesting: usize,
    ) -> Result<(Template, Option<Range<usize>>)> {
        let mut items = Vec::new();
        while let Some(span) = lines.next().cloned() {
            let line = &text[span.clone()];
            let mut inner = |names: &mut Vec<String>, closers: &[&str]| {
                if nesting == MAX_NESTING {
                    return Err(error(
                        span.clone(),
                        format!("blocks nest past the limit of {MAX_NESTING}"),
                    ));
                }
                let (block, closer) = Template::block(text, lines, names, nesting + 1)?;
                let closer = closer.map(|closer| text[closer].to_ascii_lowercase());
                let closer = closer.filter(|closer| closers.contains(&closer.as_str()));
                Ok((block, closer.ok_or_else(|| error(span.clone(), "this has no `end`"))?))
            };
            // Keywords take any letter case, as the assembly around them does.
            let (lower, words) =
                (line.to_ascii_lowercase(), Vec::from_iter(line.split_whitespace()));
            items.push(match lower.split_whitespace().collect::<Vec<_>>()[..] {
                ["else" | "end"] => return Ok((Template(items), Some(span))),
                ["if", ..] => {
                    let condition = Expr::parse(text, span.start + 2..span.end, names)?;
                    let (yes, closer) = inner(names, &["else", "end"])?;
                    Item::If(
                        condition,
                        yes,
                        if closer == "else" {
                            inner(names, &["end"])?.0
                        } else {
                            Template::default()
                        },
                    )
                }
                ["for", _, "in", _, ..] if line.contains("..") => {
                    let start = words[3].as_ptr() as usize - text.as_ptr() as usize;
                    let dots = start
                        + text[start..span.end]
                            .find("..")
                            .ok_or_else(|| error(span.clone(), "expected a range"))?;
                    let (from, to) = (
                        Expr::parse(text, start..dots, names)?,
                        Expr::parse(text, dots + 2..span.end, names)?,
                    );
                    names.push(words[1].to_owned());
                    let body = inner(names, &["end"])?.0;
                    names.pop();
                    Item::For(from, to, body)
                }
                ["for", ..] => return Err(error(span, "expected `for NAME in FIRST..END`")),
                _ => Item::Line(Line::parse(text, span, names)?),
            });
        }
        Ok((Template(items), None))
    }

    /// The span of every line, whichever way the conditions go.
    pub fn lines(&self) -> Vec<Range<usize>> {
        let of_item = |item: &Item| match item {
            Item::Line(line) => vec![line.span.clone()],
            Item::If(_, yes, no) => [yes.lines(), no.lines()].concat(),
            Item::For(.., body) => body.lines(),
        };
        self.0.iter().flat_map(of_item).collect()
    }

    pub fn expand(&self, scope: &mut Vec<Value>, vgprs: Vgprs, out: &mut Expansion) -> Result<()> {
        for item in &self.0 {
            match item {
                Item::Line(line) => {
                    line.write(&mut out.text, scope, vgprs)?;
                    out.text.push('\n');
                    out.spans.push(line.span.clone());
                    out.step(&line.span)?;
                }
                Item::If(condition, yes, no) => {
                    out.step(&condition.span)?;
                    if condition.holds(scope)? { yes } else { no }.expand(scope, vgprs, out)?
                }
                Item::For(from, to, body) => {
                    out.step(&to.span)?;
                    for number in from.number(scope)?..to.number(scope)? {
                        out.step(&to.span)?;
                        scope.push(Value::Number(number));
                        body.expand(scope, vgprs, out)?;
                        scope.pop();
                    }
                }
            }
        }
        Ok(())
    }
}
