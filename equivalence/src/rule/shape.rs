//! One instance of a rule: a value for each parameter, and the pair that results.

use super::template::{Expansion, Line, Template, Vgprs};
use super::value::{File, Form, Operand, Value};
use super::{Parameter, Result, Rule, error};
use crate::{Fragment, InputError, Pair};
use rjcheck_semantics::forms::is_forbidden;
use rjcheck_semantics::isa::{
    Banks, Instruction, Listing, Modifier, Op, SyntaxError, Unit, assemble, assemble_physical,
};
use std::fmt;
use std::ops::Range;

/// Where scratch registers start, clear of all operands. The VGPRs are in bank 0.
const SCRATCH_VGPRS: u16 = 160;
const SCRATCH_SGPRS: u16 = 72;

/// The operands and modifiers of one instance of a rule. It prints as `--shape` takes it.
#[derive(Clone)]
pub struct Shape<'r> {
    pub(super) rule: &'r Rule,
    /// By parameter.
    pub(super) values: Vec<Value>,
}

impl Rule {
    /// The shape in which parameter number i, with `dwords` registers if it is an operand, has
    /// the value `pick(i, dwords)`. Scratch registers and `let` follow from the others.
    pub(super) fn bind(&self, mut pick: impl FnMut(usize, u16) -> Value) -> Result<Shape<'_>> {
        let (mut values, mut free) = (Vec::new(), [SCRATCH_VGPRS, SCRATCH_SGPRS]);
        for (index, parameter) in self.parameters.iter().enumerate() {
            let size = match parameter {
                Parameter::Operand(_, Some(size))
                | Parameter::Scratch { dwords: Some(size), .. } => {
                    let dwords = u16::try_from(size.number(&values)?)
                        .ok()
                        .filter(|dwords| (1..=32).contains(dwords));
                    dwords
                        .ok_or_else(|| error(size.span.clone(), "a tuple has 1 to 32 registers"))?
                }
                _ => 1,
            };
            values.push(match *parameter {
                Parameter::Let(ref expr) => expr.value(&values)?,
                Parameter::Scratch { file, .. } => {
                    let start = free[file as usize].next_multiple_of(file.alignment(size));
                    free[file as usize] = start + size;
                    Value::Operand(Form::Registers(file, start..start + size).into())
                }
                _ => pick(index, size),
            });
        }
        Ok(Shape { rule: self, values })
    }

    /// Each name and value that `text` gives or implies, so that a shape stays valid when its rule gains
    /// or splits a modifier. A flag or a number that is left out is 0. `NEG_ABS=1` sets the flags NEG and
    /// ABS, and `REUSE=1` sets REUSE_A and REUSE_B, unless the rule has a parameter of that very name.
    fn settings<'a>(&'a self, text: &'a str) -> Vec<(&'a str, &'a str)> {
        let parameters = || self.names.iter().map(String::as_str).zip(&self.parameters);
        let flags = || parameters().filter(|it| matches!(it.1, Parameter::Flag(_))).map(|it| it.0);
        let mut settings = Vec::new();
        for setting in text.split_whitespace() {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            let mut meant: Vec<_> = match name.split('_').all(|part| flags().any(|it| it == part)) {
                true => name.split('_').collect(),
                false => flags().filter(|it| it.split('_').next() == Some(name)).collect(),
            };
            if meant.is_empty() || parameters().any(|it| it.0 == name) {
                meant = vec![name];
            }
            settings.extend(meant.into_iter().map(|name| (name, value)));
        }
        for (name, parameter) in parameters() {
            let is_optional = matches!(parameter, Parameter::Flag(_) | Parameter::Number);
            if is_optional && settings.iter().all(|setting| setting.0 != name) {
                settings.push((name, "0"));
            }
        }
        settings
    }

    /// The shape that `text`, such as `D=v[2:5] BYTE=2`, describes.
    pub fn shape(&self, text: &str) -> std::result::Result<Shape<'_>, InputError> {
        let settings = self.settings(text);
        let free = || {
            self.names
                .iter()
                .zip(&self.parameters)
                .filter(|(_, parameter)| parameter.is_free())
                .map(|(name, _)| name.as_str())
        };
        let mut given: Vec<_> = settings.iter().map(|setting| setting.0).collect();
        let mut wanted: Vec<_> = free().collect();
        given.sort_unstable();
        wanted.sort_unstable();
        if given != wanted {
            return Err(InputError::new(format!(
                "a shape of this rule gives NAME=VALUE for each of: {}",
                free().collect::<Vec<_>>().join(" ")
            )));
        }
        let shape = self.bind(|index, _| {
            let value = settings
                .iter()
                .find(|setting| setting.0 == self.names[index])
                .map_or("", |setting| setting.1);
            match &self.parameters[index] {
                Parameter::Operand(..) => Value::Operand(Operand::parse(value)),
                Parameter::Flag(_) if value == "0" => Value::Text("".into()),
                Parameter::Flag(on) => on.clone(),
                Parameter::Dpp => {
                    let spelled = value.replace('/', " ");
                    Value::dpp(&spelled).unwrap_or(Value::Text(spelled.into()))
                }
                _ => Value::word(value),
            }
        });
        shape.map_err(|cause| InputError::new(cause.message))
    }
}

/// The instructions of straight `code` that are no part of a bank switch, each with its banks.
pub(super) fn with_banks(code: &Fragment) -> impl Iterator<Item = (Instruction, Banks)> {
    let mut banks = Banks::default();
    code.instructions().filter_map(move |(_, instruction)| {
        if instruction.op() == Op::S_SET_VGPR_MSB {
            banks = Banks(instruction.modifier(Modifier::Simm16) as u8);
        }
        (!matches!(instruction.op(), Op::S_SET_VGPR_MSB | Op::S_WAIT_XCNT))
            .then_some((instruction, banks))
    })
}

fn assembled(text: &str, vgprs: Vgprs) -> Result<Listing> {
    if vgprs == Vgprs::Physical { assemble_physical(text) } else { assemble(text) }
}

impl<'r> Shape<'r> {
    /// This shape with another value for some parameters.
    pub(super) fn with(&self, changes: &[(usize, Value)]) -> Result<Shape<'r>> {
        let changed =
            |index| changes.iter().find(|change| change.0 == index).map(|change| &change.1);
        self.rule.bind(|index, _| changed(index).unwrap_or(&self.values[index]).clone())
    }

    /// For each of the last words of one side of the pair, the line of the expansion that gives it, from 1.
    pub(super) fn origins(&self, template: &Template) -> Result<Vec<u32>> {
        Ok(assembled(&self.expand(template, self.rule.vgprs)?.text, self.rule.vgprs)?.lines)
    }

    pub(super) fn expand(&self, template: &Template, vgprs: Vgprs) -> Result<Expansion> {
        let mut expansion = Expansion::default();
        template.expand(&mut self.values.clone(), vgprs, &mut expansion)?;
        Ok(expansion)
    }

    /// An error of the assembler in `expansion`, moved to the place in the rule file that caused it.
    fn relocate(&self, expansion: &Expansion, cause: SyntaxError) -> SyntaxError {
        let before = expansion.text.get(..cause.span.start).unwrap_or("");
        let number = before.matches('\n').count().min(expansion.spans.len().saturating_sub(1));
        let (span, line) = (
            expansion.spans.get(number).cloned().unwrap_or_default(),
            expansion.text.lines().nth(number).unwrap_or(""),
        );
        let culprit = expansion.text.get(cause.span).filter(|culprit| !culprit.is_empty());
        let narrowed = culprit.and_then(|culprit| {
            Some((self.rule.source[span.clone()].find(culprit)?, culprit.len()))
        });
        SyntaxError {
            span: narrowed.map_or(span.clone(), |(start, length)| {
                span.start + start..span.start + start + length
            }),
            message: format!("{}, in `{line}` (shape {self})", cause.message),
            suggestion: cause.suggestion,
        }
    }

    /// Assembles one side. Its lines are numbered as in the rule file.
    fn assemble(&self, template: &Template, vgprs: Vgprs, banks: Banks) -> Result<Fragment> {
        self.encode(&self.expand(template, vgprs)?, vgprs, banks)
    }

    fn encode(&self, expansion: &Expansion, vgprs: Vgprs, banks: Banks) -> Result<Fragment> {
        let mut listing =
            assembled(&expansion.text, vgprs).map_err(|cause| self.relocate(expansion, cause))?;
        let mut last = (0, 1);
        for line in &mut listing.lines {
            let start = expansion
                .spans
                .get(*line as usize - 1)
                .or(expansion.spans.last())
                .map_or(0, |span| span.start);
            last = if start < last.0 { (0, 1) } else { last };
            last = (start, last.1 + self.rule.source[last.0..start].matches('\n').count() as u32);
            *line = last.1;
        }
        if banks != Banks::default() {
            listing.words.splice(..0, assemble(&format!("s_set_vgpr_msb {}", banks.0))?.words);
            listing.lines.insert(0, listing.lines.first().copied().unwrap_or(1));
        }
        Ok(listing.into())
    }

    /// The B0 code, with the bank switches that its registers need. It is an error if there is no
    /// such instruction.
    pub fn b0(&self) -> Result<Fragment> {
        self.encode_b0(&self.expand(&self.rule.b0, Vgprs::Physical)?)
    }

    /// The B0 code, or `None` if there is no such instruction. An expression that fails is a fault
    /// of the rule, unless a `where` turns the shape down.
    pub(super) fn candidate(&self) -> Result<Option<Fragment>> {
        rjcheck_semantics::cancel::checkpoint();
        match self.expand(&self.rule.b0, Vgprs::Physical) {
            Ok(expansion) => Ok(self.encode_b0(&expansion).ok()),
            Err(_) if self.is_excluded()? => Ok(None),
            Err(cause) => {
                Err(SyntaxError { message: format!("{} (shape {self})", cause.message), ..cause })
            }
        }
    }

    /// Where in the rule file the lines of the B0 code stand.
    pub(super) fn b0_lines(&self) -> Result<Vec<Range<usize>>> {
        Ok(self.expand(&self.rule.b0, Vgprs::Physical)?.spans)
    }

    fn encode_b0(&self, expansion: &Expansion) -> Result<Fragment> {
        let code = self.encode(expansion, Vgprs::Physical, Banks::default())?;
        let undefined =
            with_banks(&code).find(|(instruction, banks)| is_forbidden(instruction, *banks));
        undefined.map_or(Ok(()), |(instruction, _)| {
            Err(error(0..0, format!("the ISA guide does not allow `{instruction}`")))
        })?;
        Ok(code)
    }

    /// The B0 code as text, with physical VGPR numbers and no bank switches.
    pub fn b0_text(&self) -> Result<String> {
        Ok(self.expand(&self.rule.b0, Vgprs::Physical)?.text)
    }

    /// Whether a `where` of the rule turns this shape down.
    pub fn is_excluded(&self) -> Result<bool> {
        self.rule
            .conditions
            .iter()
            .try_fold(false, |excluded, condition| Ok(excluded || !condition.holds(&self.values)?))
    }

    pub(super) fn declared<T: std::str::FromStr<Err = InputError>>(
        &self,
        line: &Line,
    ) -> Result<Option<T>> {
        let mut text = String::new();
        line.write(&mut text, &self.values, Vgprs::Physical)?;
        let parse = || {
            text.parse().map_err(|cause: InputError| error(line.span.clone(), cause.to_string()))
        };
        (!text.trim().is_empty()).then(parse).transpose()
    }

    /// Both sides, with what the rule declares about them.
    pub fn pair(&self) -> Result<Pair> {
        self.pair_from(self.b0()?)
    }

    pub(super) fn pair_from(&self, mut b0: Fragment) -> Result<Pair> {
        let (rule, mut banks) = (self.rule, Banks::default());
        if rule.vgprs == Vgprs::Encoded {
            // Both sides start under the banks of B0's first vector instruction.
            let leading = b0
                .instructions()
                .map(|(_, instruction)| instruction)
                .take_while(|op| matches!(op.unit(), Unit::Control | Unit::Salu));
            let switch = leading.filter(|op| op.op() == Op::S_SET_VGPR_MSB).last();
            banks = Banks(switch.map_or(0, |op| op.modifier(Modifier::Simm16) as u8));
            b0 = self.assemble(&rule.b0, Vgprs::Encoded, banks)?;
        }
        let mut pair = Pair::new(b0, self.assemble(&rule.a0, rule.vgprs, banks)?);
        pair.allow = rule.allow;
        for line in &rule.requirements {
            pair.preconditions.extend(self.declared::<crate::Precondition>(line)?);
        }
        for line in &rule.dead {
            pair.dead.extend(&self.declared(line)?.unwrap_or_default());
        }
        for (parameter, value) in rule.parameters.iter().zip(&self.values) {
            let taken = |scratch: &Operand| {
                self.registers()
                    .any(|(_, file, range)| scratch.overlaps(&Form::Registers(file, range).into()))
            };
            if matches!(parameter, Parameter::Scratch { .. })
                && value.as_operand().is_some_and(taken)
            {
                return Err(error(
                    0..0,
                    format!("the scratch registers {value} overlap an operand (shape {self})"),
                ));
            } else if let Parameter::Scratch { dead: true, .. } = parameter {
                pair.dead.extend(
                    &value
                        .to_string()
                        .parse()
                        .map_err(|_| error(0..0, "the rule has too many scratch registers"))?,
                );
            }
        }
        Ok(pair)
    }

    /// The operands that are registers: their parameter numbers, files and ranges.
    pub(super) fn registers(&self) -> impl Iterator<Item = (usize, File, Range<u16>)> {
        let operands = (0..)
            .zip(&self.values)
            .filter(|&(index, _)| matches!(self.rule.parameters[index], Parameter::Operand(..)));
        operands.filter_map(|(index, value)| {
            value.as_operand()?.registers().map(|(file, range)| (index, file, range))
        })
    }
}

impl fmt::Display for Shape<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.rule.names.iter().zip(&self.rule.parameters).zip(&self.values);
        let settings = all.filter(|((_, parameter), _)| parameter.is_free()).map(
            |((name, parameter), value)| match parameter {
                Parameter::Flag(_) => format!("{name}={}", u8::from(value.is_true())),
                Parameter::Dpp => format!("{name}={}", value.to_string().replace(' ', "/")),
                _ => format!("{name}={value}"),
            },
        );
        f.write_str(&settings.collect::<Vec<_>>().join(" "))
    }
}
