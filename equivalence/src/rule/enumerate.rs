//! Finds the shapes of a rule. The author names its parameters; what each can be is learned by
//! trying candidates on the assembler.

use super::limits::{self, Bounder, Limits, MANY_VALUES};
use super::placement::{Banking, Grain, Tuple, bankings, overlaps, place};
use super::shape::Shape;
use super::value::{File, Form, INLINE_FLOATS, Operand, Value};
use super::{Parameter, Result, Rule, error};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// Sources other than numbered registers. The first three stand for their classes: inline integer,
/// inline float and literal. 0xe6 is a literal whose value is also an operand code.
const OTHER_SOURCES: [&str; 11] =
    ["0", "1.0", "0x42f60000", "-1", "64", "-4.0", "0xe6", "vcc_lo", "vcc", "m0", "exec_lo"];
const CLASSES: usize = 3;
/// Stands for the literals of an operand that has only 16 bits.
const SHORT_LITERAL: &str = "0x57b0";

/// DPP controls. The first six stand for their classes, which differ in all that is not a number.
const CONTROLS: [&str; 11] = [
    "quad_perm:[1,0,3,2]",
    "row_shl:1 bound_ctrl:1",
    "row_ror:3 row_mask:0x1 fi:1",
    "row_xmask:5 bank_mask:0x6 bound_ctrl:1 fi:1",
    "dpp8:[7,0,1,1,3,2,5,4]",
    "dpp8:[1,2,3,4,5,6,7,0] fi:1",
    "row_shr:2",
    "row_shl:15 row_mask:0x2 bank_mask:0x9",
    "row_mirror",
    "row_half_mirror bound_ctrl:1",
    "row_share:2",
];
const CONTROL_CLASSES: usize = 6;

/// A number with at most this many values gets them all, not only its limits.
const FEW_VALUES: i64 = 128;
/// How many rows are tried in search of one that no `where` turns down.
const MAX_HOMES: usize = 1 << 14;
const MAX_VARIANTS: usize = 4096;
/// The default run multiplies out the numbers and flags if that gives at most this many shapes.
const MAX_MODIFIER_PRODUCT: usize = 256;

/// What one parameter can be. The first class is its plain value.
#[derive(Clone, Default)]
pub struct Dimension {
    pub classes: Vec<Value>,
    /// Further members of those classes.
    members: Vec<Value>,
    banked: bool,
    /// The least and the greatest value of a number.
    pub limits: Limits,
    /// It is a number that proofs leave open. Any other gets each of its values.
    pub is_open: bool,
}

/// One word for each `choice`, and what the other parameters can then be.
pub struct Variant<'r> {
    rule: &'r Rule,
    /// By parameter. Registers have their width, but no place yet.
    pub dimensions: Vec<Dimension>,
    /// The row that the others vary: the plain one, or another if a `where` turns that down.
    home: Vec<Value>,
    /// The numbers that select are known to have no values beyond their limits.
    pub is_bounded: bool,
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

fn with(row: &[Value], index: usize, value: &Value) -> Vec<Value> {
    let mut row = row.to_vec();
    row[index] = value.clone();
    row
}

fn unplaced(file: File, dwords: u16) -> Value {
    Value::Operand(Form::Registers(file, 0..dwords).into())
}

fn controls(
    range: impl std::slice::SliceIndex<[&'static str], Output = [&'static str]>,
) -> Vec<Value> {
    CONTROLS[range].iter().filter_map(|text| Value::dpp(text)).collect()
}

/// Row `number` of the product of `lists`, in which the first list changes fastest.
fn row(lists: &[Vec<Value>], mut number: usize) -> Vec<Value> {
    let pick = |list: &Vec<Value>| {
        let value = list[number % list.len()].clone();
        number /= list.len();
        value
    };
    lists.iter().map(pick).collect()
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
                Parameter::Dpp => controls(..1).remove(0),
                _ => words[index].clone(),
            })?;
            let home = plain.values.clone();
            let dimensions = plain
                .values
                .into_iter()
                .map(|value| Dimension { classes: vec![value], ..Dimension::default() });
            let variant =
                Variant { rule: self, dimensions: dimensions.collect(), home, is_bounded: false };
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
    pub fn probe(&mut self, bounder: &mut Bounder) -> Result<()> {
        for (index, parameter) in self.rule.parameters.iter().enumerate() {
            // An operand that this variant's B0 code does not name is no dimension.
            if matches!(parameter, Parameter::Operand(..)) && !self.plain()?.may_name(index) {
                let unused = Value::Operand(Form::Other("unused".into()).into());
                self.dimensions[index].classes = vec![unused];
                continue;
            }
            let (classes, members) = match parameter {
                Parameter::Flag(on) => (vec![on.clone()], Vec::new()),
                Parameter::Dpp => (controls(1..CONTROL_CLASSES), controls(CONTROL_CLASSES..)),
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
        self.find_home()?;
        let home = self.at_home(&self.home)?;
        for (index, dimension) in self.dimensions.iter_mut().enumerate() {
            let (min, max) = dimension.limits;
            let selects = |number| home.with(&[(index, Value::Number(number))])?.selects(index);
            dimension.is_open = max - min >= FEW_VALUES
                && (max - min >= MANY_VALUES || !selects(max - 1)? && !selects(max / 3)?);
        }
        self.bound(&home, bounder);
        Ok(())
    }

    /// The parameters that are numbers.
    fn all_numbers(&self) -> impl Iterator<Item = usize> {
        let parameters = &self.rule.parameters;
        (0..parameters.len()).filter(|&index| matches!(parameters[index], Parameter::Number))
    }

    /// The numbers that select.
    pub fn selectors(&self) -> impl Iterator<Item = usize> {
        self.all_numbers().filter(|&index| !self.dimensions[index].is_open)
    }

    fn bound(&mut self, home: &Shape, bounder: &mut Bounder) {
        let limits = self.selectors().map(|index| (index, self.dimensions[index].limits));
        let (mut limits, numbers) =
            (BTreeMap::from_iter(limits), Vec::from_iter(self.all_numbers()));
        // An expression may fail on values that the solver picks, which shows nothing.
        self.is_bounded =
            limits.is_empty() || bounder.close(home, &numbers, &mut limits) == Ok(true);
        for (index, limits) in limits.into_iter().filter(|_| self.is_bounded) {
            self.dimensions[index].limits = limits;
        }
    }

    /// Without this, `where SEL > 3` would leave every operand plain.
    fn find_home(&mut self) -> Result<()> {
        let (plain, mut rows) = (self.plain_values(), Vec::new());
        if self.plain()?.is_excluded() != Ok(true) {
            return Ok(());
        }
        let mut lists: Vec<_> =
            self.dimensions.iter().map(|it| [&it.classes[..], &it.members].concat()).collect();
        for (list, parameter) in lists.iter_mut().zip(&self.rule.parameters) {
            list.truncate(if matches!(parameter, Parameter::Operand(..)) { 1 } else { usize::MAX });
        }
        let count = size(lists.iter().map(Vec::as_slice));
        rows.push(plain.clone());
        rows.extend(self.variations(&plain).filter(|row| {
            (0..row.len()).all(|it| row[it] == plain[it] || row[it].as_operand().is_some())
        }));
        let modified = rows.iter().flat_map(|operands| {
            let lists = &lists;
            (0..count.min(MAX_HOMES / 4)).map(move |number| {
                let merged = row(lists, number).into_iter().zip(operands);
                merged
                    .map(
                        |(mine, theirs)| {
                            if theirs.as_operand().is_some() { theirs.clone() } else { mine }
                        },
                    )
                    .collect::<Vec<_>>()
            })
        });
        for row in modified.take(MAX_HOMES) {
            let shape = self.at_home(&row)?;
            if shape.is_excluded() == Ok(false) && shape.candidate()?.is_some() {
                self.home = row;
                break;
            }
        }
        Ok(())
    }

    /// `row` with one parameter at a time changed to each of its values.
    fn variations<'s>(&'s self, row: &'s [Value]) -> impl Iterator<Item = Vec<Value>> + 's {
        self.dimensions.iter().enumerate().flat_map(move |(index, dimension)| {
            let values = dimension.classes[1..].iter().chain(&dimension.members);
            values.map(move |value| with(row, index, value))
        })
    }

    /// The parameters of `shape` whose numbers a proof leaves open.
    pub fn open(&self, shape: &Shape) -> Vec<usize> {
        let is_open = |&index: &usize| match self.rule.parameters[index] {
            Parameter::Operand(..) | Parameter::Dpp => shape.values[index].number().is_some(),
            _ => self.dimensions[index].is_open,
        };
        (0..shape.values.len()).filter(is_open).collect()
    }

    /// Each inline float in each operand, of which [`Variant::each_class`] has only two.
    pub fn inline_floats(&self) -> Result<Vec<Shape<'r>>> {
        let mut shapes = Vec::new();
        for (index, dimension) in self.dimensions.iter().enumerate() {
            if dimension.classes.iter().filter_map(Value::as_operand).any(Operand::is_constant) {
                for text in INLINE_FLOATS {
                    let mut row = self.home.clone();
                    row[index] = Value::Operand(Form::Other(text.into()).into());
                    shapes.push(self.at_home(&row)?);
                }
            }
        }
        Ok(shapes)
    }

    /// Every combination of the flags and of the numbers that are not left open, unless they are more than `cap`.
    /// The operands are those of the home row, or if that is turned down of the first of `shapes` that is not.
    pub fn selections<'s>(
        &self,
        cap: usize,
        shapes: impl Iterator<Item = &'s Shape<'s>>,
    ) -> Result<Option<Product<'_, 'r>>> {
        let list = |(dimension, parameter): (&Dimension, &Parameter)| match parameter {
            Parameter::Number if !dimension.is_open => {
                (dimension.limits.0..=dimension.limits.1).map(Value::Number).collect()
            }
            Parameter::Flag(_) | Parameter::Dpp => dimension.classes.clone(),
            _ => dimension.classes[..1].to_vec(),
        };
        let lists: Vec<Vec<_>> =
            self.dimensions.iter().zip(&self.rule.parameters).map(list).collect();
        let is_accepted = |it: &Shape| it.is_excluded() == Ok(false) && it.b0().is_ok();
        let (home, count) = (self.at_home(&self.home)?, size(lists.iter().map(Vec::as_slice)));
        let other = if is_accepted(&home) { None } else { { shapes }.find(|it| is_accepted(it)) };
        let places = vec![other.map_or(&home.values, |it| &it.values).clone()];
        Ok((count <= cap).then(|| Product {
            variant: self,
            places,
            modifiers: (0..count).map(|it| row(&lists, it)).collect(),
        }))
    }

    /// The limits of a number, the two values in the middle, and those next to 0.
    fn numbers(&mut self, index: usize) -> Result<(Vec<Value>, Vec<Value>)> {
        let (min, max) = limits::search(|number| self.accepts(index, &Value::Number(number)))?;
        self.dimensions[index].limits = (min, max);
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
        let mut others = OTHER_SOURCES.map(|text| Form::Other(text.into()));
        if !self.accepts(index, &Value::Operand(others[CLASSES - 1].clone().into()))? {
            others[CLASSES - 1] = Form::Other(SHORT_LITERAL.into());
        }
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
        let mut shapes = self.around(self.plain_values())?;
        if self.home != self.plain_values() {
            shapes.extend(self.around(self.home.clone())?);
        }
        let mut seen = FxHashSet::default();
        shapes.retain(|shape| seen.insert(shape.values.clone()));
        Ok(shapes)
    }

    fn around(&self, plain: Vec<Value>) -> Result<Vec<Shape<'r>>> {
        let mut rows = vec![plain.clone()];
        if size(self.lists(false)) <= MAX_MODIFIER_PRODUCT {
            rows.extend(product(self.lists(false)));
        }
        rows.extend(self.variations(&plain));
        // A flag may change what A0 needs of an operand, so each one also meets each class of source.
        let is_flag = |&index: &usize| matches!(self.rule.parameters[index], Parameter::Flag(_));
        let flags = (0..plain.len()).filter(is_flag);
        let flagged: Vec<_> = flags
            .filter_map(|index| Some(with(&plain, index, self.dimensions[index].classes.get(1)?)))
            .collect();
        for (index, classes) in self.lists(true).enumerate() {
            for row in &flagged {
                rows.extend(classes[1..].iter().map(|value| with(row, index, value)));
            }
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
        for (turn, index) in self.all_numbers().enumerate().filter(|(turn, _)| turn % 2 == 1) {
            distinct[index] =
                self.dimensions[index].classes.get(turn).unwrap_or(&plain[index]).clone();
        }
        for starts in together.chain(spread).flatten() {
            shapes.extend([
                self.placed(&plain, &indices, &starts)?,
                self.placed(&distinct, &indices, &starts)?,
            ]);
        }
        for overlap in super::placement::overlaps(&tuples, Grain::Classes) {
            let Some(starts) = place(&tuples, &overlap, Banking::All(0)) else { continue };
            for row in &flagged {
                shapes.push(self.placed(row, &indices, &starts)?);
            }
        }
        Ok(shapes)
    }

    /// The product of all classes and members in disjoint registers, unless it has more than `cap` shapes.
    pub fn members(&self, cap: usize) -> Option<Product<'_, 'r>> {
        let [operands, modifiers] = [true, false].map(|operands| {
            let list = |(dimension, parameter): (&Dimension, &Parameter)| match matches!(
                parameter,
                Parameter::Operand(..)
            ) == operands
            {
                true => [&dimension.classes[..], &dimension.members].concat(),
                false => dimension.classes[..1].to_vec(),
            };
            self.dimensions.iter().zip(&self.rule.parameters).map(list).collect::<Vec<_>>()
        });
        if size(operands.iter().chain(&modifiers).map(Vec::as_slice)) > cap {
            return None;
        }
        let [operands, modifiers] =
            [operands, modifiers].map(|it| product(it.iter().map(Vec::as_slice)));
        let places =
            operands.iter().filter_map(|row| Some(self.at_home(row).ok()?.values)).collect();
        Some(Product { variant: self, places, modifiers })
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
    pub variant: &'v Variant<'r>,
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
