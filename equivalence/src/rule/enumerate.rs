//! Finds the shapes of a rule. The author names its parameters; what each can be is learned by
//! trying candidates on the assembler.

use super::placement::{Banking, Grain, Tuple, bankings, overlaps, place};
use super::shape::Shape;
use super::value::{File, Form, Operand, Value};
use super::{Parameter, Result, Rule, error};
use rustc_hash::FxHashSet;

/// Sources other than numbered registers. The first three stand for their classes: inline integer,
/// inline float and literal. 0xe6 is a literal whose value is also an operand code.
const OTHER_SOURCES: [&str; 11] =
    ["0", "1.0", "0x42f60000", "-1", "64", "-4.0", "0xe6", "vcc_lo", "vcc", "m0", "exec_lo"];
const CLASSES: usize = 3;

/// A number with at most this many values gets them all, not only its limits.
const FEW_VALUES: i64 = 128;
const MAX_VARIANTS: usize = 4096;
/// The default run multiplies out the numbers and flags if that gives at most this many shapes.
const MAX_MODIFIER_PRODUCT: usize = 256;

/// What one parameter can be. The first class is its plain value.
#[derive(Clone, Default)]
struct Dimension {
    classes: Vec<Value>,
    /// Further members of those classes.
    members: Vec<Value>,
    banked: bool,
}

/// One word for each `choice`, and what the other parameters can then be.
pub struct Variant<'r> {
    rule: &'r Rule,
    /// By parameter. Registers have their width, but no place yet.
    dimensions: Vec<Dimension>,
}

fn product<'a>(lists: impl Iterator<Item = &'a [Value]>) -> Vec<Vec<Value>> {
    lists.fold(vec![Vec::new()], |rows, list| {
        let extend = |row: &Vec<Value>| {
            list.iter()
                .map(|value| [&row[..], std::slice::from_ref(value)].concat())
                .collect::<Vec<_>>()
        };
        rows.iter().flat_map(extend).collect()
    })
}

fn size<'a>(lists: impl Iterator<Item = &'a [Value]>) -> usize {
    lists.fold(1, |size: usize, list| size.saturating_mul(list.len()))
}

fn unplaced(file: File, dwords: u16) -> Value {
    Value::Operand(Form::Registers(file, 0..dwords).into())
}

impl Rule {
    /// Every combination of the choices whose plain shape is an instruction.
    pub(super) fn variants(&self) -> Result<Vec<Variant<'_>>> {
        let unused = [Value::Number(0)];
        let lists = || {
            self.parameters.iter().map(|parameter| {
                if let Parameter::Choice(words) = parameter { words } else { &unused[..] }
            })
        };
        if size(lists()) > MAX_VARIANTS {
            return Err(error(
                0..0,
                format!("the choices have more than {MAX_VARIANTS} combinations"),
            ));
        }
        let mut variants = Vec::new();
        for words in product(lists()) {
            let plain = self.bind(|index, dwords| match self.parameters[index] {
                Parameter::Operand(file, _) => unplaced(file, dwords),
                Parameter::Flag(_) => Value::Text("".into()),
                _ => words[index].clone(),
            })?;
            let dimensions = plain
                .values
                .into_iter()
                .map(|value| Dimension { classes: vec![value], ..Dimension::default() });
            let variant = Variant { rule: self, dimensions: dimensions.collect() };
            let shape = variant.plain()?;
            // A combination that `where` turns down need not be an instruction.
            match shape.b0() {
                Ok(_) => variants.push(variant),
                Err(_) if shape.is_excluded()? => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(variants)
    }
}

impl<'r> Variant<'r> {
    fn plain_values(&self) -> Vec<Value> {
        self.dimensions.iter().map(|dimension| dimension.classes[0].clone()).collect()
    }

    /// Disjoint registers in bank 0, every number 0, and no modifier.
    pub fn plain(&self) -> Result<Shape<'r>> {
        self.at_home(&self.plain_values())
    }

    /// The register operands among `values`, and their parameter numbers.
    fn tuples(&self, values: &[Value]) -> (Vec<Tuple>, Vec<usize>) {
        let shape = Shape { rule: self.rule, values: values.to_vec() };
        let tuple = |(index, file, range): (usize, File, std::ops::Range<u16>)| {
            (
                Tuple {
                    file,
                    dwords: range.len() as i32,
                    banked: file == File::Vector && self.dimensions[index].banked,
                },
                index,
            )
        };
        shape.registers().map(tuple).unzip()
    }

    fn placed(&self, values: &[Value], indices: &[usize], starts: &[u16]) -> Result<Shape<'r>> {
        self.rule.bind(|index, _| {
            let mut value = values[index].clone();
            if let (Value::Operand(Operand { form: Form::Registers(_, range), .. }), Ok(tuple)) =
                (&mut value, indices.binary_search(&index))
            {
                *range = starts[tuple]..starts[tuple] + range.len() as u16;
            }
            value
        })
    }

    fn at_home(&self, values: &[Value]) -> Result<Shape<'r>> {
        let (tuples, indices) = self.tuples(values);
        let apart = (0..tuples.len()).map(|index| (index, 0)).collect();
        self.placed(values, &indices, &place(&tuples, &apart, Banking::All(0)).unwrap_or_default())
    }

    /// Whether B0 assembles with `value` for parameter `index`, and all else plain.
    fn accepts(&self, index: usize, value: &Value) -> Result<bool> {
        let mut values = self.plain_values();
        values[index] = value.clone();
        Ok(self.at_home(&values)?.candidate()?.is_some())
    }

    /// Learns what each parameter can be.
    pub fn probe(&mut self) -> Result<()> {
        for (index, parameter) in self.rule.parameters.iter().enumerate() {
            // An operand that this variant's B0 code does not name is no dimension.
            let unused = Value::Operand(Form::Other("unused".into()).into());
            if matches!(parameter, Parameter::Operand(..))
                && self.accepts(index, &unused) == Ok(true)
            {
                self.dimensions[index].classes = vec![unused];
                continue;
            }
            let (classes, members) = match parameter {
                Parameter::Flag(on) => (vec![on.clone()], Vec::new()),
                Parameter::Number => self.numbers(index)?,
                &Parameter::Operand(file, _) => self.sources(index, file)?,
                _ => continue,
            };
            let accepted = |values: Vec<Value>| -> Result<Vec<Value>> {
                let kept = |value| Ok(self.accepts(index, &value)?.then_some(value));
                values.into_iter().map(kept).filter_map(Result::transpose).collect()
            };
            let (classes, members) = (accepted(classes)?, accepted(members)?);
            self.dimensions[index].classes.extend(classes);
            self.dimensions[index].members = members;
        }
        Ok(())
    }

    /// The limits of a number, the two values in the middle, and those next to 0.
    fn numbers(&self, index: usize) -> Result<(Vec<Value>, Vec<Value>)> {
        let limit = |sign: i64| -> Result<i64> {
            (0..32).rev().try_fold(0, |found, bit| {
                let further = found + (sign << bit);
                Ok(if self.accepts(index, &Value::Number(further))? { further } else { found })
            })
        };
        let (min, max) = (limit(-1)?, limit(1)?);
        let mut classes = vec![min, -1, 1, max / 2, max / 2 + 1, max];
        classes.retain(|value| *value != 0 && (min..=max).contains(value));
        classes.sort_unstable();
        classes.dedup();
        let others =
            if max - min < FEW_VALUES { (min..=max).collect() } else { vec![2, 3, 4, max - 1] };
        let members = others
            .into_iter()
            .filter(|value| *value != 0 && !classes.contains(value))
            .map(Value::Number)
            .collect();
        Ok((classes.into_iter().map(Value::Number).collect(), members))
    }

    /// The other register file, constants and special registers; the classes also with `neg` and `abs`.
    fn sources(&mut self, index: usize, file: File) -> Result<(Vec<Value>, Vec<Value>)> {
        self.dimensions[index].banked = true;
        let (tuples, indices) = self.tuples(&self.plain_values());
        let (apart, tuple) = (
            (0..tuples.len()).map(|index| (index, 0)).collect(),
            indices.partition_point(|&other| other < index),
        );
        let starts = place(&tuples, &apart, Banking::Alone(tuple)).unwrap_or_default();
        self.dimensions[index].banked =
            self.placed(&self.plain_values(), &indices, &starts)?.candidate()?.is_some();

        let other_file = if file == File::Vector { File::Scalar } else { File::Vector };
        let registers =
            [file, other_file].map(|file| Form::Registers(file, 0..tuples[tuple].dwords as u16));
        let others = OTHER_SOURCES.map(|text| Form::Other(text.into()));
        let modified = |form: &Form| {
            [(false, false), (true, false), (false, true), (true, true)]
                .map(|(neg, abs)| Value::Operand(Operand { form: form.clone(), neg, abs }))
        };
        let classes = registers.iter().chain(&others[..CLASSES]).flat_map(modified).skip(1);
        Ok((
            classes.collect(),
            others[CLASSES..].iter().map(|form| Value::Operand(form.clone().into())).collect(),
        ))
    }

    /// The classes of the operands, or of the numbers and flags; the others are plain.
    fn lists(&self, operands: bool) -> impl Iterator<Item = &[Value]> {
        self.dimensions.iter().zip(&self.rule.parameters).map(move |(dimension, parameter)| {
            let varied = matches!(parameter, Parameter::Operand(..)) == operands;
            &dimension.classes[..if varied { dimension.classes.len() } else { 1 }]
        })
    }

    /// Every member of every class at least once. Some of these may not be instructions.
    pub fn each_class(&self) -> Result<Vec<Shape<'r>>> {
        let plain = self.plain_values();
        let mut rows = if size(self.lists(false)) <= MAX_MODIFIER_PRODUCT {
            product(self.lists(false))
        } else {
            vec![plain.clone()]
        };
        for (index, dimension) in self.dimensions.iter().enumerate() {
            rows.extend(dimension.classes[1..].iter().chain(&dimension.members).map(|value| {
                let mut row = plain.clone();
                row[index] = value.clone();
                row
            }));
        }
        let mut shapes: Vec<_> = rows.iter().map(|row| self.at_home(row)).collect::<Result<_>>()?;
        let (tuples, indices) = self.tuples(&plain);
        let overlaps = overlaps(&tuples, Grain::Members);
        let together = overlaps.iter().map(|overlap| place(&tuples, overlap, Banking::All(0)));
        let spread = bankings(&tuples, Grain::Members)
            .into_iter()
            .map(|banking| place(&tuples, &overlaps[0], banking));
        // Overlapping operands are met with the numbers apart too, since equal offsets hide most faults.
        let mut distinct = plain.clone();
        let numbers = (0..plain.len())
            .filter(|&index| matches!(self.rule.parameters[index], Parameter::Number));
        for (turn, index) in numbers.enumerate().filter(|(turn, _)| turn % 2 == 1) {
            distinct[index] =
                self.dimensions[index].classes.get(turn).unwrap_or(&plain[index]).clone();
        }
        for starts in together.chain(spread).flatten() {
            shapes.extend([
                self.placed(&plain, &indices, &starts)?,
                self.placed(&distinct, &indices, &starts)?,
            ]);
        }
        let mut seen = FxHashSet::default();
        shapes.retain(|shape| seen.insert(shape.values.clone()));
        Ok(shapes)
    }

    /// The product of the classes, unless it has more than `cap` shapes.
    pub fn product(&self, cap: usize) -> Option<Product<'_, 'r>> {
        if size(self.lists(true)).saturating_mul(size(self.lists(false))) > cap {
            return None;
        }
        let (modifiers, mut places) = (product(self.lists(false)), Vec::new());
        for operands in product(self.lists(true)) {
            let (tuples, indices) = self.tuples(&operands);
            let (bankings, mut seen) = (bankings(&tuples, Grain::Classes), FxHashSet::default());
            for overlap in overlaps(&tuples, Grain::Classes) {
                for starts in
                    bankings.iter().filter_map(|&banking| place(&tuples, &overlap, banking))
                {
                    if seen.insert(starts.clone()) {
                        places.extend(
                            self.placed(&operands, &indices, &starts)
                                .ok()
                                .map(|shape| shape.values),
                        );
                    }
                }
            }
            if places.len().saturating_mul(modifiers.len()) > cap {
                return None;
            }
        }
        Some(Product { variant: self, places, modifiers })
    }
}

/// The operands in each of `places`, with the numbers and flags in each of `modifiers`.
pub struct Product<'v, 'r> {
    variant: &'v Variant<'r>,
    places: Vec<Vec<Value>>,
    modifiers: Vec<Vec<Value>>,
}

impl<'r> Product<'_, 'r> {
    pub fn size(&self) -> usize {
        self.places.len() * self.modifiers.len()
    }

    pub fn shape(&self, number: usize) -> Result<Shape<'r>> {
        let (rule, count) = (self.variant.rule, self.modifiers.len());
        rule.bind(|index, _| match rule.parameters[index] {
            Parameter::Operand(..) => self.places[number / count][index].clone(),
            _ => self.modifiers[number % count][index].clone(),
        })
    }
}
