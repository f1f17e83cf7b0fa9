//! Whether an instruction is one of a rule's shapes.
//!
//! The parameters are read from the bits in which each was seen to land. That is only a guess: it
//! counts if the shape then assembles to the very instruction.

use super::shape::{Shape, with_banks};
use super::value::{FIRST_FLOAT, File, Form, INLINE_FLOATS, Operand, Value};
use super::{Parameter, Rule};
use crate::Verdict;
use rjcheck_semantics::isa::{self, Banks, Instruction, Opcode, Sgpr, Slot, Unit};
use rjcheck_semantics::model::Fact;

/// Where an instruction holds a parameter.
#[derive(Clone, Debug)]
enum Source {
    Operand(Slot),
    /// Bits of the encoding, each with what it adds to the number.
    Number(Vec<(u128, i64)>),
    /// The bits of the encoding that the flag changes.
    Flag(u128, Value),
    Dpp,
}

/// Reads the parameters of one variant from an instruction.
#[derive(Clone, Debug)]
pub struct Reader {
    opcode: Opcode,
    /// The values and the encoding of the plain shape.
    plain: (Vec<Value>, u128),
    sources: Vec<(usize, Source)>,
}

fn encoding(instruction: &Instruction) -> u128 {
    instruction
        .canonical()
        .words()
        .iter()
        .rev()
        .fold(0, |bits, &word| bits << 32 | u128::from(word))
}

/// The instruction that the rule is about: the first of the B0 side.
fn subject(shape: &Shape) -> Option<Instruction> {
    with_banks(&shape.b0().ok()?).next().map(|it| it.0)
}

/// An `operand` of `instruction` as a rule would be given it.
fn spelled(instruction: &Instruction, operand: isa::Operand, banks: Banks) -> Option<Value> {
    let registers =
        |file, first: u16| Form::Registers(file, first..first + u16::from(operand.dwords));
    let text = |text: String| Form::Other(text.into());
    let form = match operand.value {
        isa::Value::Vgpr(_) => registers(File::Vector, operand.vgpr(banks)?.0),
        isa::Value::Scalar(first) if first < Sgpr::VCC_LO => {
            registers(File::Scalar, first.0.into())
        }
        isa::Value::Scalar(first) if operand.dwords > 1 => {
            text(first.to_string().replace("_lo", ""))
        }
        isa::Value::Scalar(first) => text(first.to_string()),
        isa::Value::Inline(code @ FIRST_FLOAT..) => {
            text(INLINE_FLOATS.get(usize::from(code - FIRST_FLOAT))?.to_string())
        }
        isa::Value::Inline(_) => text((operand.constant()? as i32).to_string()),
        isa::Value::Literal(bits) => text(format!("{bits:#x}")),
        isa::Value::Scc => text("src_scc".into()),
        isa::Value::FlatScratchBaseLo => text("src_flat_scratch_base_lo".into()),
        isa::Value::FlatScratchBaseHi => text("src_flat_scratch_base_hi".into()),
        isa::Value::Aperture(_) => return None,
    };
    // A matrix instruction spells the signs of C as modifiers.
    let has_signs = instruction.unit() != Unit::Matrix;
    Some(Value::Operand(Operand {
        form,
        neg: operand.neg && has_signs,
        abs: operand.abs && has_signs,
    }))
}

impl Reader {
    fn new(plain: &Shape) -> Option<Reader> {
        let instruction = subject(plain)?;
        let changed = |index: usize, value: Value| {
            let other = subject(&plain.with(&[(index, value)]).ok()?)?;
            Some(encoding(&other) ^ encoding(&instruction)).filter(|&bits| bits != 0)
        };
        let source = |(index, parameter): (usize, &Parameter)| {
            let source = match parameter {
                Parameter::Operand(..) => {
                    let is_it = |it: &isa::Operand| {
                        spelled(&instruction, *it, Banks::default()).as_ref()
                            == Some(&plain.values[index])
                    };
                    Source::Operand(instruction.operands().find(is_it)?.slot)
                }
                Parameter::Number => {
                    let weights = (0..32).map(|bit| 1 << bit);
                    let mut bits: Vec<_> = weights
                        .map_while(|it| Some((changed(index, Value::Number(it))?, it)))
                        .collect();
                    let sign = -1 << bits.len();
                    bits.extend(changed(index, Value::Number(sign)).map(|it| (it, sign)));
                    Source::Number(bits)
                }
                Parameter::Flag(on) => Source::Flag(changed(index, on.clone())?, on.clone()),
                Parameter::Dpp => Source::Dpp,
                _ => return None,
            };
            Some((index, source))
        };
        let sources = plain.rule.parameters.iter().enumerate().filter_map(source).collect();
        Some(Reader {
            opcode: instruction.opcode(),
            plain: (plain.values.clone(), encoding(&instruction)),
            sources,
        })
    }

    fn read<'r>(
        &self,
        rule: &'r Rule,
        instruction: &Instruction,
        banks: Banks,
    ) -> Option<Shape<'r>> {
        let has = |bits: u128| (encoding(instruction) ^ self.plain.1) & bits == bits;
        let mut values = self.plain.0.clone();
        for (index, source) in &self.sources {
            values[*index] = match source {
                Source::Operand(slot) => spelled(instruction, instruction.operand(*slot)?, banks)?,
                Source::Number(bits) => {
                    Value::Number(bits.iter().filter(|it| has(it.0)).map(|it| it.1).sum())
                }
                Source::Flag(bits, on) if has(*bits) => on.clone(),
                Source::Flag(..) => continue,
                Source::Dpp => {
                    let dpp = instruction.dpp()?;
                    let is_defined = dpp.defines(rjcheck_semantics::word::Word(dpp.word())).0 == 1;
                    is_defined.then_some(Value::Dpp(dpp))?
                }
            };
        }
        rule.bind(|index, _| values[index].clone()).ok()
    }
}

impl Rule {
    /// Whether the B0 side opens with `instruction`, under `banks`, in a shape that no `where` turns down.
    #[doc(hidden)]
    pub fn accepts(&self, instruction: &Instruction, banks: Banks) -> bool {
        self.shape_of(instruction, banks).is_some()
    }

    /// The shape in which it [accepts](Rule::accepts) `instruction`.
    #[doc(hidden)]
    pub fn shape_of(&self, instruction: &Instruction, banks: Banks) -> Option<Shape<'_>> {
        let readers = self.readers.get_or_init(|| {
            self.plain_shapes().unwrap_or_default().iter().filter_map(Reader::new).collect()
        });
        let alike = readers.iter().filter(|reader| reader.opcode == instruction.opcode());
        alike.filter_map(|reader| reader.read(self, instruction, banks)).find(|shape| {
            subject(shape).is_some_and(|it| encoding(&it) == encoding(instruction))
                && shape.is_excluded() == Ok(false)
        })
    }

    /// The rule that mends `instruction` where it breaks `fact`: one of the user's `own`, or else a bundled one.
    #[doc(hidden)]
    pub fn mending<'r>(
        own: &'r [Rule],
        fact: Fact,
        instruction: &Instruction,
        banks: Banks,
    ) -> Option<&'r Rule> {
        use Fact::*;
        // A rule for the same opcode may exist for another reason, so the facts are listed.
        let is_mended = match fact {
            CvtBlock16 | WmmaK128 | WmmaM32 | WmmaBare | E5m3 | AddtidM0 | Ds2Align
            | ClusterMask | TensorMask => instruction.a0_fact() == Some(fact),
            _ => matches!(fact, Fsb64 | WmmaIntGap | WmmaDone | SetregLead | Clause),
        };
        let bundled = Rule::covering(instruction.opcode())
            .filter(|_| is_mended)
            .map(|rule| -> &Rule { rule });
        let mut rules = own.iter().filter(|rule| rule.expected() == Verdict::Proved).chain(bundled);
        rules.find(|rule| rule.accepts(instruction, banks))
    }
}
