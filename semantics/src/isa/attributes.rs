//! What a row says about its opcode's behaviour. Code asks these, and never reads a mnemonic.

use super::encoding::Encoding;
use super::instruction::Instruction;
use super::memory::Memory;
use super::modifier::Modifier;
use super::op::Op;
use super::operand::{Slot, Type};
use super::register::Register;
use super::row::{Flag, Row, expect};
use super::table::Opcode;
use super::waits::WaitFields;
use crate::float::{BF6, E4M3, E5M2, FP4, FP6, Format};
use crate::model::Fact;

/// When a conditional branch is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BranchTest {
    /// SCC, `vcc_lo` or `exec_lo`.
    pub register: Register,
    /// Whether it is taken when the register is 0, or when it is not.
    pub if_zero: bool,
}

/// The orderings of two values that a compare accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

impl Relation {
    fn parse(name: &str) -> Relation {
        const ORDERINGS: [(&str, u8); 8] =
            [("lt", 1), ("eq", 2), ("le", 3), ("gt", 4), ("lg", 5), ("ge", 6), ("o", 7), ("u", 8)];
        let set = match name.strip_prefix('n') {
            Some(opposite) => !expect(&ORDERINGS, opposite),
            None => expect(&ORDERINGS, name),
        };
        let [less, equal, greater, unordered] = [1, 2, 4, 8].map(|bit| set & bit != 0);
        Relation { less, equal, greater, unordered }
    }
}

/// A type of number, with its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Unsigned(u8),
    Signed(u8),
    Float(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compare {
    /// `None` for a class test.
    pub relation: Option<Relation>,
    pub number: Number,
}

impl Compare {
    fn parse([relation, ty]: [&str; 2]) -> Compare {
        let bits = ty[1..].parse().expect("a width");
        let kinds = [
            ("u", Number::Unsigned(bits)),
            ("i", Number::Signed(bits)),
            ("f", Number::Float(bits)),
        ];
        let relation = (relation != "class").then(|| Relation::parse(relation));
        Compare { relation, number: expect(&kinds, &ty[..1]) }
    }

    /// Whether it only asks if two integers are the same, or if they differ.
    pub fn tests_equality(&self) -> bool {
        !matches!(self.number, Number::Float(_))
            && self.relation.is_some_and(|relation| relation.less == relation.greater)
    }
}

/// The elements of A or B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factor {
    Float(Format),
    /// Of this many bits. `neg_lo` says whether they are signed.
    Integer(u8),
}

impl Factor {
    pub fn bits(self) -> u32 {
        match self {
            Factor::Float(format) => format.bits(),
            Factor::Integer(bits) => bits.into(),
        }
    }
}

/// A WMMA or SWMMAC. N is always 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixShape {
    pub m: u32,
    pub k: u32,
    /// Of A and B.
    pub factors: [Factor; 2],
    /// It is an `f8f6f4` opcode, whose modifiers give the factors.
    pub by_modifier: bool,
    pub sparse: bool,
    /// How many k share a scale, if it has a scale prefix.
    pub scale_block: Option<u8>,
}

/// By the value of `matrix_a_fmt`. Decoding rejects any other.
const MATRIX_FORMATS: [Format; 5] = [E4M3, E5M2, FP6, BF6, FP4];

impl MatrixShape {
    fn parse(row: &Row) -> Option<MatrixShape> {
        let [shape, a, b] = row.list("matrix")?;
        let (m, k) = shape.split_once("x16x").expect("a matrix shape");
        let [m, k] = [m, k].map(|size| size.parse().expect("a size"));
        let factors = [a, b].map(|name| match name {
            "any" => Factor::Float(MATRIX_FORMATS[0]),
            "iu8" => Factor::Integer(8),
            "iu4" => Factor::Integer(4),
            _ => Factor::Float(format(name)),
        });
        let (sparse, scale_block) = (row.has(Flag::Sparse), row.number("scale_block"));
        Some(MatrixShape { m, k, factors, by_modifier: a == "any", sparse, scale_block })
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.factors[0], Factor::Integer(_))
    }

    /// The formats of A and B, unless they are integers.
    pub fn formats(&self) -> Option<[Format; 2]> {
        let [Factor::Float(a), Factor::Float(b)] = self.factors else { return None };
        Some([a, b])
    }
}

/// A conversion to or from a format of at most 8 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    pub from: Format,
    pub to: Format,
    /// It converts 8 or 16 values under one scale.
    pub scaled: bool,
}

fn format(name: &str) -> Format {
    Format::named(name).expect("a float format")
}

#[derive(Debug, Default)]
pub struct Attributes {
    pub single: Option<Op>,
    pub test: Option<BranchTest>,
    pub waits: Option<WaitFields>,
    pub memory: Option<Memory>,
    pub matrix: Option<MatrixShape>,
    pub compare: Option<Compare>,
    pub conversion: Option<Conversion>,
    pub a0: Option<Fact>,
}

impl Attributes {
    /// The keys of the `key=value` words that these are read from.
    pub const KEYS: &[&str] = &[
        "single",
        "taken_if_zero",
        "taken_unless_zero",
        "waits",
        "load",
        "store",
        "atomic",
        "to_lds",
        "from_lds",
        "half",
        "transposes",
        "two_addresses",
        "matrix",
        "scale_block",
        "cmp",
        "converts",
        "a0",
    ];

    pub fn parse(row: &Row, section: Encoding) -> Attributes {
        let test = |key, if_zero| {
            Some(BranchTest { register: row.value(key)?.parse().expect("a register"), if_zero })
        };
        let conversion =
            |[from, to]: [Format; 2]| Conversion { from, to, scaled: row.has(Flag::Scaled) };
        let fact = |name| Fact::all().find(|fact| fact.name() == name).expect("a fact");
        Attributes {
            single: row.value("single").map(|name| Opcode::named(name).expect("an opcode").op()),
            test: test("taken_if_zero", true).or_else(|| test("taken_unless_zero", false)),
            waits: row.value("waits").map(WaitFields::parse),
            memory: Memory::parse(row, section),
            matrix: MatrixShape::parse(row),
            compare: row.list("cmp").map(Compare::parse),
            conversion: row.list("converts").map(|names| conversion(names.map(format))),
            a0: row.value("a0").map(fact),
        }
    }
}

/// The bit of `s_sleep` that makes it last until a wake-up.
const SLEEP_FOREVER: u32 = 0x8000;

/// A whole VOPD answers for its X half.
#[doc(hidden)]
impl Instruction {
    #[inline]
    pub fn branch_test(&self) -> Option<BranchTest> {
        self.form.row.attributes.test
    }

    /// Whether it changes nothing but when things happen: padding, waits, hints and prefetches.
    /// It may still count on a wait counter, or fill a slot.
    #[inline]
    pub fn is_only_timing(&self) -> bool {
        self.form.row.has(Flag::Timing)
            && (self.op() != Op::S_SLEEP || self.modifier(Modifier::Simm16) & SLEEP_FOREVER == 0)
    }

    #[inline]
    pub fn memory(&self) -> Option<Memory> {
        self.form.row.attributes.memory
    }

    #[inline]
    pub fn matrix(&self) -> Option<MatrixShape> {
        let mut shape = self.form.row.attributes.matrix?;
        if shape.by_modifier {
            shape.factors = [Modifier::MatrixAFmt, Modifier::MatrixBFmt]
                .map(|format| Factor::Float(MATRIX_FORMATS[self.modifier(format) as usize]));
        }
        Some(shape)
    }

    #[inline]
    pub fn compare(&self) -> Option<Compare> {
        self.form.row.attributes.compare
    }

    #[inline]
    pub fn conversion(&self) -> Option<Conversion> {
        self.form.row.attributes.conversion
    }

    /// Whether it is a transcendental of any width, f64 included.
    #[inline]
    pub fn is_any_transcendental(&self) -> bool {
        self.form.row.has(Flag::Transcendental)
    }

    /// Whether LLVM counts it in the double-precision pipe (DPMACC).
    #[inline]
    pub fn is_dpmacc(&self) -> bool {
        self.form.row.has(Flag::Dpmacc)
    }

    /// Whether it is a scalar instruction that names or leaves a barrier.
    #[inline]
    pub fn is_barrier(&self) -> bool {
        self.form.row.has(Flag::Barrier)
    }

    /// Whether it is one of the `s_sendmsg` family.
    #[inline]
    pub fn is_message(&self) -> bool {
        self.form.row.has(Flag::Message)
    }

    /// The source that DPP takes from another lane. An integer `v_subrev` swaps its sources first
    /// (llvm/llvm-project#216835).
    #[inline]
    pub fn dpp_source(&self) -> Slot {
        if self.form.row.has(Flag::DppSrc1) { Slot::Src1 } else { Slot::Src0 }
    }

    /// The fact by which this opcode may differ on A0. `forms` says when it applies.
    #[inline]
    pub fn a0_fact(&self) -> Option<Fact> {
        self.form.row.attributes.a0
    }
}

impl Op {
    /// The type that the row gives an operand.
    pub fn operand_type(self, slot: Slot) -> Option<Type> {
        self.row().operands().find(|operand| operand.slot == slot).map(|operand| operand.ty)
    }
}
