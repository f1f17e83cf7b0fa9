//! Rules: a rewrite written once with parameters, and checked in every operand shape.

mod accept;
mod arms;
mod check;
mod copying;
mod covered;
mod enumerate;
mod expr;
mod limits;
mod mentions;
mod parse;
mod placement;
mod regions;
mod shape;
mod spelling;
mod template;
mod trace;
mod traits;
mod value;

pub use check::{Coverage, RuleReport, ShapeCounts};
pub use covered::Covered;
pub use shape::Shape;

use crate::{Allow, FindingKind, Verdict};
use expr::Expr;
use rjcheck_semantics::isa::{Opcode, SyntaxError};
use std::ops::Range;
use std::sync::LazyLock;
use template::{Line, Template, Vgprs};
use value::{File, Value};

type Result<T> = std::result::Result<T, SyntaxError>;

/// A shape, and the number of its variant.
type Candidate<'r> = (usize, Shape<'r>);

/// Without the product of the classes, which has a cap of its own.
const MAX_SHAPES: usize = 200_000;

const BUNDLED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));

#[derive(Clone, Debug)]
enum Parameter {
    /// One of some words, such as the formats in a mnemonic.
    Choice(Vec<Value>),
    /// An operand of the B0 code, and its width. The checker tries every form that it can take.
    Operand(File, Option<Expr>),
    /// An immediate. The checker finds its limits.
    Number,
    /// This text, or nothing.
    Flag(Value),
    /// The controls of a DPP form.
    Dpp,
    /// Registers for the A0 code. Unless they are dead, it has to restore them.
    Scratch {
        file: File,
        dwords: Option<Expr>,
        dead: bool,
    },
    Let(Expr),
}

impl Parameter {
    /// Whether a shape gives its value.
    fn is_free(&self) -> bool {
        !matches!(self, Parameter::Scratch { .. } | Parameter::Let(_))
    }
}

/// A B0 sequence and its A0 replacement, with parameters for operands and modifiers.
#[derive(Clone, Debug)]
pub struct Rule {
    name: String,
    source: String,
    about: String,
    expected: (Verdict, Option<FindingKind>),
    /// The name of each parameter.
    names: Vec<String>,
    parameters: Vec<Parameter>,
    conditions: Vec<Expr>,
    requirements: Vec<Line>,
    dead: Vec<Line>,
    allow: Allow,
    vgprs: Vgprs,
    b0: Template,
    a0: Template,
    readers: std::sync::OnceLock<Vec<accept::Reader>>,
}

impl Rule {
    /// Reads the text of a rule file. An error points into `text`.
    pub fn parse(name: &str, text: &str) -> Result<Rule> {
        parse::parse(name, text)
    }

    /// The rules that come with rjcheck, in order of name.
    pub fn bundled() -> &'static [Rule] {
        static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
            let parse = |&(name, text): &(&str, &str)| {
                Rule::parse(name, text).unwrap_or_else(|cause| panic!("{name}: {cause:?}"))
            };
            BUNDLED.iter().map(parse).collect()
        });
        &RULES
    }

    /// The bundled rules, expected to be proved, whose B0 side holds `opcode`. The plainest is first.
    pub fn covering(opcode: Opcode) -> impl Iterator<Item = &'static Rule> {
        static OPCODES: LazyLock<Vec<(Opcode, &'static Rule)>> = LazyLock::new(|| {
            let proved = Rule::bundled().iter().filter(|rule| rule.expected() == Verdict::Proved);
            let mut all: Vec<_> = proved
                .flat_map(|rule| rule.opcodes().into_iter().map(move |opcode| (opcode, rule)))
                .collect();
            all.sort_by_key(|(_, rule)| rule.name.len());
            all
        });
        OPCODES.iter().filter(move |row| row.0 == opcode).map(|row| row.1)
    }

    /// The bundled rules for the DPP forms of what this one rewrites.
    #[doc(hidden)]
    pub fn dpp_forms(&self) -> impl Iterator<Item = &'static Rule> {
        let has_dpp = |rule: &&Rule| rule.parameters.iter().any(|it| matches!(it, Parameter::Dpp));
        self.opcodes().into_iter().flat_map(Rule::covering).filter(has_dpp)
    }

    /// The opcodes that open the B0 side: those that the rule is about.
    fn opcodes(&self) -> std::collections::BTreeSet<Opcode> {
        let plain =
            self.plain_shapes().unwrap_or_default().into_iter().filter_map(|shape| shape.b0().ok());
        plain.filter_map(|code| Some(code.instructions().next()?.1.opcode())).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn about(&self) -> &str {
        &self.about
    }

    /// The text of the rule file.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The verdict that the rule declares.
    pub fn expected(&self) -> Verdict {
        self.expected.0
    }

    /// Each variant with all that its parameters can be, and the shapes of [`Coverage::EachClass`]
    /// with the number of their variant. Some of those may not be instructions.
    fn candidates(&self) -> Result<(Vec<enumerate::Variant<'_>>, Vec<Candidate<'_>>)> {
        let (mut variants, mut shapes) = (self.variants()?, Vec::new());
        let mut bounder = limits::Bounder::default();
        for (number, variant) in variants.iter_mut().enumerate() {
            variant.probe(&mut bounder)?;
            shapes.extend(variant.each_class()?.into_iter().map(|shape| (number, shape)));
            if shapes.len() > MAX_SHAPES {
                return Err(error(
                    0..0,
                    format!("the rule is past the limit of {MAX_SHAPES} shapes"),
                ));
            }
        }
        Ok((variants, shapes))
    }

    /// For each combination of the choices: disjoint registers in bank 0, and no modifier.
    pub fn plain_shapes(&self) -> Result<Vec<Shape<'_>>> {
        self.variants()?.iter().map(|variant| variant.plain()).collect()
    }

    /// The shapes of [`Coverage::EachClass`], with those that a `where` excludes.
    pub fn shapes(&self) -> Result<Vec<Shape<'_>>> {
        let mut shapes = Vec::new();
        for (_, shape) in self.candidates()?.1 {
            shapes.extend(shape.candidate()?.map(|_| shape));
        }
        Ok(shapes)
    }
}

fn error(span: Range<usize>, message: impl Into<String>) -> SyntaxError {
    SyntaxError { span, message: message.into(), suggestion: None }
}

/// The error for a `word` that is none of the `known` ones.
fn nearest<'a>(
    span: Range<usize>,
    what: &str,
    word: &str,
    known: impl Iterator<Item = &'a str>,
) -> SyntaxError {
    let suggestion = known.min_by_key(|known| strsim::levenshtein(known, word)).map(str::to_owned);
    SyntaxError { suggestion, ..error(span, format!("unknown {what} `{word}`")) }
}
