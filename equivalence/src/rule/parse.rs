//! Reads a rule file.

use super::expr::Expr;
use super::template::{Line, Template, Vgprs};
use super::value::{File, Value};
use super::{Parameter, Result, Rule, error, nearest};
use crate::{Allow, FindingKind, Verdict};
use std::ops::Range;

/// The version of the format.
const VERSION: &str = "1";
const MAX_NAMES: usize = 64;
const MAX_BYTES: usize = 256 << 10;
/// Without its comment.
const MAX_LINE_BYTES: usize = 4096;

const KEYWORDS: [&str; 17] = [
    "about", "expect", "choice", "operand", "number", "flag", "dpp", "scratch", "borrowed", "let",
    "where", "require", "allow", "dead", "banks", "b0:", "a0:",
];
const KINDS: [FindingKind; 4] =
    [FindingKind::Value, FindingKind::Illegal, FindingKind::Hazard, FindingKind::Layout];

/// What is left of a line.
struct Words<'a> {
    text: &'a str,
    rest: Range<usize>,
}

impl<'a> Words<'a> {
    fn next(&mut self) -> Option<(&'a str, Range<usize>)> {
        let word = self.text[self.rest.clone()].split_whitespace().next()?;
        let span = self.rest.start..self.rest.start + word.len();
        self.rest.start = self.rest.end - self.text[span.end..self.rest.end].trim_start().len();
        Some((word, span))
    }

    fn word(&mut self, what: &str) -> Result<(&'a str, Range<usize>)> {
        self.next().ok_or_else(|| error(self.rest.clone(), format!("expected {what}")))
    }

    fn one_of<T: Copy>(&mut self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let names: Vec<_> = choices.iter().map(|choice| format!("`{}`", choice.0)).collect();
        let (word, span) = self.word(&names.join(" or "))?;
        let found = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(word));
        found
            .map(|choice| choice.1)
            .ok_or_else(|| nearest(span, what, word, choices.iter().map(|choice| choice.0)))
    }

    /// All that is left, which may not be nothing.
    fn all(&mut self, what: &str) -> Result<Range<usize>> {
        let end = self.rest.end;
        let all = std::mem::replace(&mut self.rest, end..end);
        if all.is_empty() { Err(error(all, format!("expected {what}"))) } else { Ok(all) }
    }
}

/// The spans of the lines that are not blank, without comments or outer spaces.
fn lines(text: &str) -> Vec<Range<usize>> {
    let spans = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(|line| {
        let code = ["#", ";", "//"]
            .iter()
            .fold(line, |line, comment| line.split(comment).next().unwrap_or(line));
        // A description is prose, in which `;` is not a comment.
        let is_prose =
            line.split_whitespace().next().is_some_and(|w| w.eq_ignore_ascii_case("about"));
        let code = if is_prose { line } else { code }.trim();
        let start = code.as_ptr() as usize - text.as_ptr() as usize;
        start..start + code.len()
    });
    spans.filter(|span| !span.is_empty()).collect()
}

pub fn parse(name: &str, text: &str) -> Result<Rule> {
    if text.len() > MAX_BYTES {
        return Err(error(0..0, format!("this rule is past the limit of {} KiB", MAX_BYTES >> 10)));
    }
    let lines = lines(text);
    if let Some(line) = lines.iter().find(|line| line.len() > MAX_LINE_BYTES) {
        let message = format!("this line is past the limit of {MAX_LINE_BYTES} bytes");
        return Err(error(line.clone(), message));
    }
    let is = |span: &Range<usize>, label: &str| text[span.clone()].eq_ignore_ascii_case(label);
    let first = lines.first().cloned().unwrap_or_default();
    match text[first.clone()].to_ascii_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ["rjcheck-rule", VERSION] => {}
        ["rjcheck-rule", version] => {
            return Err(error(
                first,
                format!("this rjcheck reads version {VERSION} of the format, not {version}"),
            ));
        }
        _ => return Err(error(first, format!("a rule file starts with `rjcheck-rule {VERSION}`"))),
    }
    let b0 = lines.iter().position(|span| is(span, "b0:"));
    let mut rule = Rule {
        name: name.to_owned(),
        source: text.to_owned(),
        about: String::new(),
        expected: (Verdict::Proved, None),
        names: Vec::new(),
        parameters: Vec::new(),
        conditions: Vec::new(),
        requirements: Vec::new(),
        dead: Vec::new(),
        allow: Allow::default(),
        vgprs: Vgprs::Physical,
        b0: Template::default(),
        a0: Template::default(),
        readers: Default::default(),
    };
    for span in &lines[1..b0.unwrap_or(lines.len())] {
        let mut words = Words { text, rest: span.clone() };
        rule.declare(&mut words)?;
        if !words.rest.is_empty() {
            return Err(error(words.rest, "expected the end of the line"));
        }
    }
    let end = lines.last().map_or(0..0, |last| last.end..last.end);
    let b0 = b0.ok_or_else(|| {
        error(end.clone(), "expected a line `b0:`, and the original code after it")
    })?;
    let a0 = lines.iter().rposition(|span| is(span, "a0:")).filter(|&a0| a0 > b0 + 1);
    let a0 = a0.ok_or_else(|| {
        error(end, "expected the original code, then a line `a0:` and its replacement")
    })?;
    rule.b0 = Template::parse(text, &lines[b0 + 1..a0], &mut rule.names)?;
    rule.a0 = Template::parse(text, &lines[a0 + 1..], &mut rule.names)?;
    Ok(rule)
}

impl Rule {
    fn declare(&mut self, words: &mut Words) -> Result<()> {
        let text = words.text;
        match words.one_of("keyword", &KEYWORDS.map(|keyword| (keyword, keyword)))? {
            "about" => {
                self.about =
                    [&self.about, &text[words.all("a description")?]].join(" ").trim().to_owned()
            }
            "expect" => {
                let verdicts = [
                    ("proved", Verdict::Proved),
                    ("refuted", Verdict::Refuted),
                    ("undecided", Verdict::Undecided),
                ];
                self.expected = (words.one_of("verdict", &verdicts)?, None);
                if self.expected.0 == Verdict::Refuted && !words.rest.is_empty() {
                    let names = KINDS.map(|kind| kind.to_string());
                    let kinds: Vec<_> = names.iter().map(String::as_str).zip(KINDS).collect();
                    self.expected.1 = Some(words.one_of("kind of finding", &kinds)?);
                }
            }
            "where" => {
                self.conditions.push(Expr::parse(text, words.all("a condition")?, &self.names)?)
            }
            "require" => self.requirements.push(Line::parse(
                text,
                words.all("a precondition")?,
                &self.names,
            )?),
            "dead" => self.dead.push(Line::parse(text, words.all("registers")?, &self.names)?),
            "allow" => {
                let span = words.all("a relaxation")?;
                self.allow = self.allow
                    | text[span.clone()]
                        .parse()
                        .map_err(|cause| error(span, format!("{cause}")))?;
            }
            "banks" => {
                self.vgprs = words.one_of(
                    "setting",
                    &[("automatic", Vgprs::Physical), ("manual", Vgprs::Encoded)],
                )?
            }
            "b0:" | "a0:" => {
                return Err(error(
                    words.rest.clone(),
                    "expected `b0:` on a line of its own, and `a0:` after its code",
                ));
            }
            keyword => {
                let (name, span) = words.word("a name")?;
                if self.names.iter().any(|known| known == name) || self.names.len() == MAX_NAMES {
                    return Err(error(
                        span,
                        format!("`{name}` is declared twice, or after {MAX_NAMES} other names"),
                    ));
                } else if !name.starts_with(|c: char| c.is_ascii_alphabetic())
                    || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                {
                    return Err(error(span, "a name is a letter, then letters, digits and `_`"));
                }
                self.parameters.push(self.parameter(keyword, words)?);
                self.names.push(name.to_owned());
            }
        }
        Ok(())
    }

    fn parameter(&self, keyword: &str, words: &mut Words) -> Result<Parameter> {
        let text = words.text;
        Ok(match keyword {
            "choice" => Parameter::Choice(
                text[words.all("the words to choose from")?]
                    .split_whitespace()
                    .map(Value::word)
                    .collect(),
            ),
            "number" => Parameter::Number,
            "dpp" => Parameter::Dpp,
            "flag" => {
                Parameter::Flag(Value::Text(text[words.all("the text of the modifier")?].into()))
            }
            "let" => {
                words.one_of("sign", &[("=", ())])?;
                Parameter::Let(Expr::parse(text, words.all("an expression")?, &self.names)?)
            }
            _ => {
                let file = words
                    .one_of("register file", &[("vgpr", File::Vector), ("sgpr", File::Scalar)])?;
                let dwords = words
                    .all("")
                    .ok()
                    .map(|span| Expr::parse(text, span, &self.names))
                    .transpose()?;
                match keyword {
                    "operand" => Parameter::Operand(file, dwords),
                    _ => Parameter::Scratch { file, dwords, dead: keyword == "scratch" },
                }
            }
        })
    }
}
