//! Lays a program out, and gives each label its address.

use crate::program::{DESCRIPTOR, KERNEL, Label, Line, Program, Symbol, decode, descriptor, parse};
use std::collections::HashMap;

pub const PAGE: u64 = 0x1000;
/// The loader's tables come before this.
const RODATA: u64 = 0x800;
/// The dynamic section comes first in the page of the variables.
pub const DYNAMIC_BYTES: u64 = 0x100;
const S_CODE_END: u32 = 0xbf9f_0000;
/// Instruction prefetch reads this many words past the code.
const GUARD_WORDS: usize = 96;

#[derive(Default)]
pub struct Section {
    pub address: u64,
    pub words: Vec<u32>,
}

impl Section {
    pub fn end(&self) -> u64 {
        self.address + 4 * self.words.len() as u64
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn align(&mut self, words: usize, filler: u32) {
        self.words.resize(self.words.len().next_multiple_of(words), filler);
    }
}

pub struct Image<'a> {
    pub program: &'a Program,
    pub rodata: Section,
    pub text: Section,
    pub data: Section,
    /// The address of each pointer, and what it points at.
    pub relocations: Vec<(u64, u64)>,
    /// The words of the kernel's body.
    pub body: Vec<u32>,
    labels: HashMap<Label, u64>,
}

impl<'a> Image<'a> {
    /// No length depends on an address, so the second pass knows them all.
    pub fn of(program: &'a Program) -> Image<'a> {
        Image::pass(program, Image::pass(program, HashMap::new()).labels)
    }

    fn pass(program: &'a Program, labels: HashMap<Label, u64>) -> Image<'a> {
        let [rodata, text, data] = Default::default();
        let mut image = Image {
            program,
            rodata,
            text,
            data,
            relocations: Vec::new(),
            body: Vec::new(),
            labels,
        };
        let mut text = Section { address: PAGE, words: vec![S_CODE_END; program.text_padding] };
        for routine in &program.routines {
            if routine.entry == KERNEL {
                text.align(64, S_CODE_END);
            }
            image.add(&mut text, &[Line::Label(routine.entry)]);
            image.add(&mut text, &routine.prologue);
            let start = text.words.len();
            image.add(&mut text, &routine.body);
            if routine.entry == KERNEL {
                image.body = text.words[start..].to_vec();
            }
            image.add(&mut text, &routine.epilogue);
        }
        image.add(&mut text, &program.among_code);
        text.words.extend([S_CODE_END; GUARD_WORDS]);

        let mut rodata = Section { address: RODATA, words: Vec::new() };
        image.add(&mut rodata, &program.constants);
        rodata.align(16, 0);
        rodata.words.extend(vec![0; program.descriptor_padding]);
        let mut words = program.descriptor;
        let distance = image.address(KERNEL, 0).wrapping_sub(rodata.end()) as u32;
        words[descriptor::ENTRY] = words[descriptor::ENTRY].wrapping_add(distance);
        image.add(&mut rodata, &[Line::Label(DESCRIPTOR)]);
        rodata.words.extend(words);
        rodata.align(32, 0);

        let address = text.end().next_multiple_of(PAGE) + DYNAMIC_BYTES;
        let mut data = Section { address, words: Vec::new() };
        image.add(&mut data, &program.variables);
        data.words.extend([0; 2]);
        Image { rodata, text, data, ..image }
    }

    fn address(&self, label: Label, skew: i64) -> u64 {
        self.labels.get(&label).map_or(0, |address| address.wrapping_add_signed(skew))
    }

    pub fn value(&self, symbol: &Symbol) -> u64 {
        self.address(symbol.at, symbol.skew)
    }

    fn add(&mut self, section: &mut Section, lines: &[Line]) {
        for line in lines {
            let (here, words) = (section.end(), &mut section.words);
            let ahead = |label, skew| self.address(label, skew).wrapping_sub(here + 4);
            match *line {
                Line::Op(op) => words.extend(op.words()),
                Line::Label(label) => _ = self.labels.insert(label, here),
                Line::Jump(op, to) => {
                    words.push(op.words()[0] | (ahead(to, 0) / 4) as u32 & 0xffff)
                }
                Line::Address { pair, of, skew } => {
                    let pair = format!("s[{pair}:{}]", pair + 1);
                    let text =
                        format!("s_get_pc_i64 {pair}\ns_add_nc_u64 {pair}, {pair}, 0x123456789");
                    words.extend(parse(&text).iter().map(|op| op.words()[0]));
                    words.extend([0, 32].map(|shift| (ahead(of, skew) >> shift) as u32));
                }
                Line::Pc { pair, label } => {
                    words.extend(parse(&format!("s_get_pc_i64 s[{pair}:{}]", pair + 1))[0].words());
                    self.labels.insert(label, here + 4);
                }
                Line::Word(word) => words.push(word),
                Line::Distance { from, to } => {
                    words.push(self.address(to, 0).wrapping_sub(self.address(from, 0)) as u32)
                }
                Line::Pointer { to, skew } => {
                    words.extend([0; 2]);
                    self.relocations.push((here, self.address(to, skew)));
                }
            }
        }
    }

    /// The kernel's body, as input for `pair`.
    pub fn fragment(&self) -> String {
        let line = |op: rjcheck_semantics::isa::Instruction| {
            let words: Vec<_> = op.words().iter().map(|word| format!("{word:#010x}")).collect();
            format!(".long {:46} ; {op}\n", words.join(", "))
        };
        decode(&self.body).into_iter().map(line).collect()
    }
}
