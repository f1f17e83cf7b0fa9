//! The columns of a table row: operands and flags. `docs/instructions.md` gives the grammar.
//!
//! The table is compiled in and a test reads every row, so a malformed row panics.

use super::attributes::Attributes;
use super::effects::{AccessKind, Counter, Flow};
use super::encoding::Encoding;
use super::immediate::Notation;
use super::memory::{MemoryKind, Segment};
use super::modifier::{self, Modifier};
use super::operand::{Slot, Type, Value};
use super::register::{Register, Sgpr};

/// A set of kinds of value that an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    const LETTERS: &str = "vsmeilk";
    pub const VGPR: Kinds = Kinds(1);
    /// SGPRs, VCC, trap temporaries and NULL.
    pub const SGPR: Kinds = Kinds(2);
    pub const M0: Kinds = Kinds(4);
    pub const EXEC: Kinds = Kinds(8);
    pub const INLINE: Kinds = Kinds(16);
    pub const LITERAL: Kinds = Kinds(32);
    /// The literal that always follows the opcode.
    pub const CONSTANT: Kinds = Kinds(64);

    pub fn of(letters: &str) -> Kinds {
        let position = |letter| Self::LETTERS.find(letter).expect("an operand kind");
        Kinds(letters.chars().map(|letter| 1 << position(letter)).sum())
    }

    #[inline]
    pub fn has(self, other: Kinds) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn without(self, other: Kinds) -> Kinds {
        Kinds(self.0 & !other.0)
    }

    #[inline]
    pub fn admits(self, value: Value) -> bool {
        self.has(match value {
            Value::Vgpr(_) => Kinds::VGPR,
            Value::Scalar(Sgpr::M0) => Kinds::M0,
            Value::Scalar(Sgpr::EXEC_LO | Sgpr::EXEC_HI) => Kinds::EXEC,
            Value::Scalar(_) => Kinds::SGPR,
            Value::Inline(_) => Kinds::INLINE,
            Value::Literal(_) => Kinds::LITERAL,
            // SCC and the apertures go wherever both SGPRs and constants do.
            _ => Kinds(Kinds::SGPR.0 | Kinds::INLINE.0),
        })
    }
}

const SLOTS: [(&str, Slot); 17] = [
    ("dst", Slot::Dst),
    ("sdst", Slot::Sdst),
    ("src0", Slot::Src0),
    ("src1", Slot::Src1),
    ("src2", Slot::Src2),
    ("scale_a", Slot::ScaleA),
    ("scale_b", Slot::ScaleB),
    ("addr", Slot::Addr),
    ("saddr", Slot::Saddr),
    ("soffset", Slot::Soffset),
    ("data0", Slot::Data0),
    ("data1", Slot::Data1),
    ("lds_addr", Slot::LdsAddr),
    ("group0", Slot::Group0),
    ("group1", Slot::Group1),
    ("group2", Slot::Group2),
    ("group3", Slot::Group3),
];

const TYPES: [(&str, Type); 15] = [
    ("b16", Type::B16),
    ("i16", Type::I16),
    ("f16", Type::F16),
    ("bf16", Type::Bf16),
    ("b32", Type::B32),
    ("f32", Type::F32),
    ("pkb16", Type::PkB16),
    ("pkf16", Type::PkF16),
    ("pkbf16", Type::PkBf16),
    ("b64", Type::B64),
    ("i64", Type::I64),
    ("f64", Type::F64),
    ("pkf32", Type::PkF32),
    ("mask", Type::Mask),
    ("", Type::Tuple),
];

const IMMEDIATES: [(&str, Modifier); 4] = [
    ("simm16", Modifier::Simm16),
    ("message", Modifier::Message),
    ("offset", Modifier::Offset),
    ("length", Modifier::Length),
];

const NOTATIONS: [(&str, Notation); 11] = [
    ("small", Notation::Small),
    ("barrier", Notation::Barrier),
    ("hex", Notation::Hex),
    ("signed", Notation::SignedHex),
    ("optional", Notation::Optional),
    ("label", Notation::Label),
    ("hwreg", Notation::Hwreg),
    ("sendmsg", Notation::Sendmsg),
    ("depctr", Notation::Depctr),
    ("delay", Notation::Delay),
    ("version", Notation::Version),
];

pub const COUNTERS: [(&str, Counter); 7] = [
    ("load", Counter::Load),
    ("store", Counter::Store),
    ("ds", Counter::Ds),
    ("km", Counter::Km),
    ("async", Counter::Async),
    ("tensor", Counter::Tensor),
    ("x", Counter::X),
];

const FLOWS: [(&str, Flow); 5] = [
    ("jump", Flow::Jump(0)),
    ("call", Flow::Call(0)),
    ("indirect_jump", Flow::IndirectJump),
    ("indirect_call", Flow::IndirectCall),
    ("end", Flow::End),
];

macro_rules! flags {
    ($($flag:ident $word:literal)*) => {
        /// A fact about an opcode that a bare word in its row states.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Flag { $($flag),* }

        const FLAGS: &[(&str, Flag)] = &[$(($word, Flag::$flag)),*];
    };
}

flags! {
    Addtid "addtid"
    Barrier "barrier"
    Block "block"
    CacheOp "cache_op"
    Cluster "cluster"
    CrossLane "cross"
    Dpmacc "dpmacc"
    Dpp "dpp"
    DppSrc1 "dpp_src1"
    IgnoresMods "ignores_mods"
    Impure "impure"
    Indexed "indexed"
    LlvmOnly "llvm_only"
    Message "message"
    Mix "mix"
    Monitor "monitor"
    NoExec "no_exec"
    NoSuffix "no_suffix"
    OneScalar "one_scalar"
    Prefetch "prefetch"
    Scaled "scaled"
    Scales "scales"
    Signed "signed"
    Signs "signs"
    Sparse "sparse"
    StoreHints "store_hints"
    Tensor "tensor"
    Timing "timing"
    Transcendental "trans"
}

/// The flag that keeps a VOP1 or VOP2 opcode out of VOP3.
pub const SHORT_ONLY: &str = "short";

/// The flags that admit a VOPD opcode to each half of each format.
pub const DUAL_HALVES: [(&str, Encoding); 4] = [
    ("x", Encoding::VopdX),
    ("y", Encoding::VopdY),
    ("x3", Encoding::Vopd3X),
    ("y3", Encoding::Vopd3Y),
];

pub fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

pub fn expect<T: Copy>(table: &[(&str, T)], name: &str) -> T {
    find(table, name).unwrap_or_else(|| panic!("unknown word `{name}` in the instruction table"))
}

/// An operand as its row declares it, before an encoding gives it a field.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    pub slot: Slot,
    pub ty: Type,
    /// The type by which LLVM reads and prints this operand's constants.
    pub spelled: Type,
    pub dwords: u8,
    /// The kinds of value, if not those that the field usually takes.
    pub kinds: Option<Kinds>,
    pub read: bool,
    pub write: bool,
    pub partial: bool,
    /// Takes `neg` and `abs`.
    pub mods: bool,
    /// Shares its field with another operand, and is not written in assembly.
    pub hidden: bool,
    /// A 16-bit operand that LLVM 22 prints without `.l` or `.h`.
    pub bare: bool,
    /// A tuple that may start at an odd VGPR.
    pub odd: bool,
    /// The matrix format sets the width.
    pub by_format: bool,
    /// The assembler writes float constants as literals.
    pub no_inline: bool,
}

impl Declared {
    fn parse(slot: Slot, text: &str) -> Declared {
        let mut parts = text.split('+');
        let head = parts.next().unwrap_or_default();
        let (head, kinds) = head.split_once('/').map_or((head, None), |(a, b)| (a, Some(b)));
        let (head, spelled) = head.split_once('@').map_or((head, None), |(a, b)| (a, Some(b)));
        let (name, count) = head.split_once('x').map_or((head, None), |(a, b)| (a, Some(b)));
        let ty = expect(&TYPES, name);
        let natural = if ty.is_64_bit() || ty == Type::PkF32 { 2 } else { 1 };
        let write = matches!(slot, Slot::Dst | Slot::Sdst);
        let mut operand = Declared {
            slot,
            ty,
            spelled: spelled.map_or(ty, |name| expect(&TYPES, name)),
            dwords: count.map_or(natural, |count| count.parse().expect("a dword count")),
            kinds: kinds.map(Kinds::of),
            read: !write,
            write,
            partial: false,
            mods: !write && ty.is_single_float(),
            hidden: false,
            bare: false,
            odd: false,
            by_format: false,
            no_inline: false,
        };
        for attribute in parts {
            match attribute {
                "read" => operand.read = true,
                "write" => operand.write = true,
                "part" => operand.partial = true,
                "mods" => operand.mods = true,
                "nomods" => operand.mods = false,
                "hidden" => operand.hidden = true,
                "bare" => operand.bare = true,
                "odd" => operand.odd = true,
                "format" => operand.by_format = true,
                "noinline" => operand.no_inline = true,
                _ => panic!("unknown operand attribute `{attribute}` in the instruction table"),
            }
        }
        operand
    }

    /// 0, 1 or 2 for an ALU source.
    pub fn source_index(&self) -> Option<u8> {
        [Slot::Src0, Slot::Src1, Slot::Src2].iter().position(|&s| s == self.slot).map(|i| i as u8)
    }
}

/// One of the comma-separated items after a mnemonic.
#[derive(Clone, Copy, Debug)]
pub enum Column {
    Operand(Declared),
    Immediate(Modifier, Notation),
}

/// Everything that a row says about its opcode.
#[derive(Debug)]
pub struct Row {
    pub columns: Vec<Column>,
    pub implicit: Vec<(Register, AccessKind)>,
    pub counters: Vec<Counter>,
    /// With a displacement of 0.
    pub flow: Flow,
    /// The words that switch modifiers on, each with the sources that it is limited to.
    pub modifiers: Vec<(&'static str, Option<u32>)>,
    pub attributes: Attributes,
    /// The `key=value` words that the attributes come from.
    values: Vec<(&'static str, &'static str)>,
    flags: [bool; FLAGS.len()],
}

impl Row {
    pub fn parse(words: impl Iterator<Item = &'static str>, section: Encoding) -> Row {
        let mut row = Row {
            columns: Vec::new(),
            implicit: Vec::new(),
            counters: Vec::new(),
            flow: Flow::Next,
            modifiers: Vec::new(),
            attributes: Attributes::default(),
            values: Vec::new(),
            flags: [false; FLAGS.len()],
        };
        for word in words {
            if let Some((name, text)) = word.split_once(':') {
                row.columns.push(match find(&IMMEDIATES, name) {
                    Some(modifier) => Column::Immediate(modifier, expect(&NOTATIONS, text)),
                    None => Column::Operand(Declared::parse(expect(&SLOTS, name), text)),
                });
            } else if let Some((key, list)) = word.split_once('=') {
                row.set(key, list);
            } else {
                row.raise(word);
            }
        }
        row.attributes = Attributes::parse(&row, section);
        if let Some(test) = row.attributes.test {
            row.flow = Flow::Branch(0);
            row.implicit.push((test.register, AccessKind::Read));
        }
        row
    }

    fn set(&mut self, key: &'static str, list: &'static str) {
        let accesses = [
            ("reads", AccessKind::Read),
            ("writes", AccessKind::Write),
            ("keeps", AccessKind::PartialWrite),
        ];
        match key {
            "flow" => self.flow = expect(&FLOWS, list),
            "counts" => self.counters.extend(list.split(',').map(|name| expect(&COUNTERS, name))),
            "neg_lo" | "neg_hi" => {
                let sources = list.bytes().map(|digit| 1 << (digit - b'0')).sum();
                self.modifiers.push((key, Some(sources)));
            }
            _ if Attributes::KEYS.contains(&key) => self.values.push((key, list)),
            _ => {
                let access =
                    |name: &str| (name.parse().expect("a register"), expect(&accesses, key));
                self.implicit.extend(list.split(',').map(access));
            }
        }
    }

    fn raise(&mut self, word: &'static str) {
        let (flag, is_modifier) = (find(FLAGS, word), modifier::is_switch(word));
        let is_encoding = word == SHORT_ONLY || find(&DUAL_HALVES, word).is_some();
        assert!(flag.is_some() || is_modifier || is_encoding, "unknown flag `{word}`");
        if let Some(flag) = flag {
            self.flags[flag as usize] = true;
        }
        if is_modifier {
            self.modifiers.push((word, None));
        }
    }

    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.flags[flag as usize]
    }

    pub fn value(&self, key: &str) -> Option<&'static str> {
        find(&self.values, key)
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.value(key).map(|text| text.parse().ok().expect("a number"))
    }

    pub fn list<const N: usize>(&self, key: &str) -> Option<[&'static str; N]> {
        let items: Vec<_> = self.value(key)?.split(',').collect();
        Some(items.try_into().expect("a list of the right length"))
    }

    #[inline]
    pub fn is_matrix(&self) -> bool {
        self.attributes.matrix.is_some()
    }

    /// Whether it is an atomic outside LDS, which returns the old value only if `th` asks for it.
    #[inline]
    pub fn is_vmem_atomic(&self) -> bool {
        self.attributes.memory.is_some_and(|it| it.is_atomic() && it.segment != Segment::Lds)
    }

    /// Whether its operands and temporal hints are laid out as a store's.
    pub fn is_store(&self) -> bool {
        let kind = self.attributes.memory.map(|memory| memory.kind);
        matches!(kind, Some(MemoryKind::Store | MemoryKind::FromLds)) || self.has(Flag::StoreHints)
    }

    pub fn operands(&self) -> impl Iterator<Item = &Declared> {
        self.columns.iter().filter_map(|column| match column {
            Column::Operand(operand) => Some(operand),
            Column::Immediate(..) => None,
        })
    }

    pub fn declares(&self, slot: Slot) -> bool {
        self.operands().any(|operand| operand.slot == slot)
    }

    /// Whether the destination is also a source.
    pub fn accumulates(&self) -> bool {
        self.operands().any(|operand| operand.slot == Slot::Dst && operand.read)
    }

    /// A bit for each ALU source that passes the test.
    pub fn sources(&self, test: impl Fn(&Declared) -> bool) -> u32 {
        let passing = self.operands().filter(|operand| test(operand));
        passing.filter_map(Declared::source_index).map(|index| 1 << index).sum()
    }
}
