//! A program before it is laid out, in a form that is easy to change.

use rjcheck_semantics::isa::{AccessKind, Banks, Instruction, Register, assemble};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

/// The parts of the one buffer that a program is given, as offsets. It starts with 64 bytes for each lane.
pub mod buffer {
    pub const ADDRESS: u64 = 0x7f00_0000_0000;
    /// Only read.
    pub const SCALARS: usize = 0x1000;
    /// What comes before is random, and the rest starts as 0.
    pub const RESULTS: usize = 0x4000;
    /// Where a kernel leaves the address of a function. Addresses differ, so it is not compared.
    pub const MAILBOX: usize = 0x8000;
    pub const BYTES: usize = 0x9000;
}

/// The private bytes of each lane of a B0 kernel. Its stack starts at 32.
pub const PRIVATE_BYTES: u32 = 256;
pub const KERNEL: Label = Label(0);
pub const DESCRIPTOR: Label = Label(1);
/// The exported array of function pointers.
pub const SLOTS: Label = Label(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line {
    Op(Instruction),
    Label(Label),
    /// A branch or an `s_call`, with its target.
    Jump(Instruction, Label),
    /// Puts the address of a label, plus `skew` bytes, into a pair of SGPRs.
    Address {
        pair: u8,
        of: Label,
        skew: i64,
    },
    /// Puts the PC into a pair of SGPRs, and gives it a label.
    Pc {
        pair: u8,
        label: Label,
    },
    Word(u32),
    Distance {
        from: Label,
        to: Label,
    },
    /// Eight bytes that a relocation fills with an address.
    Pointer {
        to: Label,
        skew: i64,
    },
}

impl Line {
    pub fn op(&self) -> Option<Instruction> {
        if let Line::Op(op) = self { Some(*op) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Routine {
    pub entry: Label,
    pub prologue: Vec<Line>,
    /// The part that is changed. That is all of a function.
    pub body: Vec<Line>,
    pub epilogue: Vec<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SymbolKind {
    Kernel,
    Function,
    Data { bytes: u64 },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub at: Label,
    pub skew: i64,
}

/// The words of a kernel descriptor that the campaign sets or reads.
pub mod descriptor {
    pub const LDS_BYTES: usize = 0;
    pub const PRIVATE_BYTES: usize = 1;
    pub const KERNARG_BYTES: usize = 2;
    pub const ENTRY: usize = 4;
    pub const RSRC1: usize = 12;
    pub const RSRC2: usize = 13;
    pub const PROPERTIES: usize = 14;
}

/// The keys of the note that the campaign changes or reads.
pub mod note {
    pub const LDS_BYTES: &str = ".group_segment_fixed_size";
    pub const PRIVATE_BYTES: &str = ".private_segment_fixed_size";
    pub const WORKGROUP: &str = ".max_flat_workgroup_size";
    pub const VGPRS: &str = ".vgpr_count";
}

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// In their order in `.text`.
    pub routines: Vec<Routine>,
    /// Data after the last routine.
    pub among_code: Vec<Line>,
    pub constants: Vec<Line>,
    pub variables: Vec<Line>,
    pub symbols: Vec<Symbol>,
    /// The linker adds the distance to the kernel to the entry offset.
    pub descriptor: [u32; 16],
    pub note: BTreeMap<&'static str, u32>,
    /// Where the note puts the one argument.
    pub argument_offset: u32,
    pub abi_version: u8,
    /// The words of padding before the first routine, and before the descriptor.
    pub text_padding: usize,
    pub descriptor_padding: usize,
    pub work_items: u32,
    /// What is dead after the kernel's body, if that body can be put to `pair`.
    pub dead: Option<Vec<String>>,
    /// What `pair` is told of the state before that body. It is true in every run.
    pub given: Vec<String>,
    labels: u32,
}

impl Program {
    /// One with a kernel's launch settings and symbols, but no code. `vgprs` is a multiple of 16.
    pub fn new(vgprs: u32, float_mode: u8) -> Program {
        const LDS_BYTES: u32 = 4096;
        const ORDERED_WITH_PROGRESS: u32 = 3 << 30;
        let mut words = [0; 16];
        words[descriptor::LDS_BYTES] = LDS_BYTES;
        words[descriptor::PRIVATE_BYTES] = PRIVATE_BYTES;
        words[descriptor::KERNARG_BYTES] = 8;
        words[descriptor::RSRC1] =
            (vgprs / 16 - 1) | u32::from(float_mode) << 12 | ORDERED_WITH_PROGRESS;
        // Private memory and two user SGPRs. Those point at the arguments, and waves have 32 lanes.
        words[descriptor::RSRC2] = 1 | 2 << 1;
        words[descriptor::PROPERTIES] = 1 << 3 | 1 << 10;
        let symbol = |name: &str, kind, at| Symbol { name: name.into(), kind, at, skew: 0 };
        Program {
            routines: Vec::new(),
            among_code: Vec::new(),
            constants: Vec::new(),
            variables: vec![Line::Label(SLOTS)],
            symbols: vec![
                symbol("k", SymbolKind::Kernel, KERNEL),
                symbol("k.kd", SymbolKind::Data { bytes: 64 }, DESCRIPTOR),
            ],
            descriptor: words,
            note: BTreeMap::from([
                (note::LDS_BYTES, LDS_BYTES),
                (note::PRIVATE_BYTES, PRIVATE_BYTES),
                (note::WORKGROUP, if vgprs > 128 { 128 } else { 1024 }),
                (note::VGPRS, vgprs),
                (".kernarg_segment_align", 8),
                (".kernarg_segment_size", 8),
                (".sgpr_count", 106),
                (".wavefront_size", 32),
            ]),
            argument_offset: 0,
            abi_version: 4,
            text_padding: 0,
            descriptor_padding: 0,
            work_items: 32,
            dead: None,
            given: Vec::new(),
            labels: SLOTS.0,
        }
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    pub fn functions(&self) -> Vec<Label> {
        self.routines.iter().map(|it| it.entry).filter(|&entry| entry != KERNEL).collect()
    }

    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.routines.iter().flat_map(|routine| &routine.body)
    }
}

pub fn decode(mut words: &[u32]) -> Vec<Instruction> {
    let next = || {
        let op = Instruction::decode(words).ok()?;
        words = &words[op.words().len()..];
        Some(op)
    };
    std::iter::from_fn(next).collect()
}

/// Programs are made of a few thousand texts, so each is assembled once.
pub fn parse(text: &str) -> Vec<Instruction> {
    thread_local!(static PARSED: RefCell<HashMap<String, Vec<Instruction>>> = RefCell::default());
    let assembled = || decode(&assemble(text).unwrap_or_else(|it| panic!("{text}: {it:?}")).words);
    PARSED.with_borrow_mut(|parsed| parsed.entry(text.into()).or_insert_with(assembled).clone())
}

pub fn lines(text: &str) -> Vec<Line> {
    parse(text).into_iter().map(Line::Op).collect()
}

/// `instruction` is a branch or a call, without its last operand.
pub fn jump(instruction: &str, to: Label) -> Line {
    Line::Jump(parse(&format!("{instruction} 0"))[0], to)
}

/// Each is the opposite of its neighbour.
pub const BRANCHES: [&str; 6] = [
    "s_cbranch_scc0",
    "s_cbranch_scc1",
    "s_cbranch_vccz",
    "s_cbranch_vccnz",
    "s_cbranch_execz",
    "s_cbranch_execnz",
];

/// The registers that an instruction names or implies.
#[derive(Clone, Default)]
pub struct Uses {
    pub read: Vec<Register>,
    pub written: Vec<Register>,
}

impl Uses {
    pub fn of(op: &Instruction) -> Uses {
        Uses::under(op, Banks::default())
    }

    pub fn under(op: &Instruction, banks: Banks) -> Uses {
        let mut uses = Uses::default();
        for access in op.accesses(banks) {
            let is_read = access.kind == AccessKind::Read;
            if is_read { &mut uses.read } else { &mut uses.written }.extend(access.registers());
        }
        uses
    }

    pub fn has(&self, register: Register) -> bool {
        self.read.contains(&register) || self.written.contains(&register)
    }

    pub fn has_any(&self, registers: &[Register]) -> bool {
        registers.iter().any(|&register| self.has(register))
    }
}
