//! Instructions to test with. They are found by asking LLVM, not by reading our own table.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_semantics::isa::Instruction;

use crate::llvm;

/// A generator that depends only on this instruction, so that a new row disturbs no other's samples.
fn rng(seed: Instruction) -> Pcg64 {
    Pcg64::seed_from_u64(
        seed.words().iter().fold(0, |hash, &word| hash.rotate_left(21) ^ u64::from(word)),
    )
}

/// `count` samples made from each instruction.
pub fn sample<T>(
    instructions: impl IntoIterator<Item = Instruction>,
    count: usize,
    make: impl Fn(&mut Pcg64, Instruction) -> T,
) -> Vec<T> {
    let mut samples = Vec::new();
    for instruction in instructions {
        let mut rng = rng(instruction);
        samples.extend((0..count).map(|_| make(&mut rng, instruction)));
    }
    samples
}

const LITERAL: u32 = 0x1357;
const DPP16: u32 = 0xff01_0108;

/// The second word of a VOP3 or VOP3P with these source codes.
const fn sources(src0: u32, src1: u32, src2: u32) -> u32 {
    src0 | src1 << 9 | src2 << 18
}

/// A format: where its opcode is, how many there can be, and for each word some operand fields to
/// try. Some combination suits each opcode.
struct Format(usize, u32, u32, &'static [&'static [u32]]);

const ALU_SOURCES: &[u32] = &[
    sources(264, 288, 320),
    sources(264, 288, 24),
    sources(264, 16, 24),
    sources(264, 288, 0),
    sources(264, 16, 0),
    sources(8, 16, 0),
    sources(264, 0, 0),
    sources(8, 0, 0),
    0,
];
const DPP_SOURCES: &[u32] =
    &[sources(250, 288, 320), sources(250, 288, 24), sources(250, 288, 0), sources(250, 0, 0)];
const FLAT_DATA: &[u32] = &[32, 16 << 23, 0];

#[rustfmt::skip]
const FORMATS: &[Format] = &[
    Format(0, 23, 96, &[&[0x8020_1008], &[LITERAL]]),
    Format(0, 23, 29, &[&[0xb020_0001, 0xb000_0001], &[LITERAL]]),
    Format(0, 8, 256, &[&[0xbea0_0008, 0xbe80_0008, 0xbea0_0000, 0xbea0_007d, 0xbe80_007d]]),
    Format(0, 16, 128, &[&[0xbf00_1008]]),
    Format(0, 16, 128, &[&[0xbf80_0001, 0xbf80_0000]]),
    Format(0, 13, 64, &[&[0xf400_0804, 0xf400_0040, 0xf400_0000], &[0x2000_0004, 0]]),
    Format(0, 25, 62, &[&[0x0040_2108], &[LITERAL], &[LITERAL]]),
    Format(0, 25, 62, &[&[0x0040_20fa], &[DPP16]]),
    Format(0, 9, 256, &[&[0x7e40_0108, 0x7e00_0000]]),
    Format(0, 9, 256, &[&[0x7e40_00fa], &[DPP16]]),
    Format(0, 17, 256, &[&[0x7c00_2108]]),
    Format(0, 17, 256, &[&[0x7c00_20fa], &[DPP16]]),
    Format(0, 16, 1024, &[&[0xd400_0040, 0xd400_0000], ALU_SOURCES]),
    Format(0, 16, 1024, &[&[0xd400_0040], DPP_SOURCES, &[DPP16]]),
    Format(0, 16, 256, &[&[0xcc00_0000, 0xcc00_4060], &[sources(264, 288, 320), sources(264, 288, 0), sources(264, 288, 320) | 3 << 27, sources(264, 288, 256)]]),
    Format(0, 16, 256, &[&[0xcc00_0060], &[sources(250, 288, 320)], &[DPP16]]),
    Format(2, 16, 256, &[&[0xcc35_0000], &[sources(258, 260, 256)], &[0xcc00_0060, 0xcc00_4060], &[sources(264, 288, 320), sources(264, 288, 320) | 3 << 27]]),
    Format(2, 16, 256, &[&[0xcc3a_0000], &[sources(258, 260, 256)], &[0xcc00_0060, 0xcc00_4060], &[sources(264, 288, 320), sources(264, 288, 320) | 3 << 27]]),
    Format(0, 22, 16, &[&[0xc808_2108, 0xc808_0108], &[0x2022_2309], &[LITERAL]]),
    Format(0, 17, 32, &[&[0xc900_2108], &[0x2022_2309, 0x2022_0109], &[LITERAL]]),
    Format(0, 18, 64, &[&[0xcf00_4108], &[0x1810_010b, 0x0010_010b, 0x0000_010b], &[0x2b00_1320]]),
    Format(0, 12, 64, &[&[0xcf10_010b], &[0x0013_0108], &[0x2818_1023, 0x2800_1023, 0x2800_0023]]),
    Format(0, 18, 256, &[&[0xd800_0000], &[0x2018_1008, 0x2000_1008, 0x2000_0008, 0x2000_0000, 0x18_1008, 0x1008, 0x1000, 8, 0]]),
    Format(0, 14, 256, &[&[0xc400_0004], &[0x4080_1020], &[0x410]]),
    Format(0, 14, 256, &[&[0xec00_0004], FLAT_DATA, &[0x408]]),
    Format(0, 14, 256, &[&[0xed00_0004], &[32 | 1 << 17, 16 << 23 | 1 << 17], &[0x408]]),
    Format(0, 14, 256, &[&[0xee00_0004, 0xee00_007c], FLAT_DATA, &[0x408, 0]]),
    Format(0, 14, 256, &[&[0xd040_0001], &[0x7c00_0000], &[0x201c_0c08]]),
];

/// Whether LLVM printed a whole instruction without complaint.
pub fn is_clean(text: &str) -> bool {
    !text.contains("/*")
}

/// For each opcode of each format that LLVM decodes: some words, perhaps too many, and their text.
pub static DISCOVERED: LazyLock<Vec<(Vec<u32>, String)>> = LazyLock::new(|| {
    let (mut keys, mut candidates) = (Vec::new(), Vec::new());
    for (index, &Format(word, shift, count, choices)) in FORMATS.iter().enumerate() {
        let extend = |heads: Vec<Vec<u32>>, next: &&[u32]| {
            heads
                .iter()
                .flat_map(|head| next.iter().map(|&word| [head, &[word][..]].concat()))
                .collect()
        };
        let blanks = choices.iter().fold(vec![vec![]], extend);
        for (op, blank) in (0..count).flat_map(|op| blanks.iter().map(move |blank| (op, blank))) {
            let mut words = blank.clone();
            words[word] |= op << shift;
            keys.push((index, op));
            candidates.push(words);
        }
    }
    // LLVM's disassembler takes some operands that its assembler rejects, so ask both.
    let texts = llvm::disassemble(&candidates);
    let decoded = keys.into_iter().zip(candidates).zip(texts);
    let decoded =
        decoded.filter_map(|(entry, text)| Some((entry, text.filter(|text| is_clean(text))?)));
    let (entries, texts): (Vec<_>, Vec<_>) = decoded.unzip();
    let again = llvm::assemble(&texts, llvm::Halves::True16);
    let mut found = BTreeMap::new();
    for (((key, words), text), again) in entries.into_iter().zip(texts).zip(again) {
        // It also parts a scale prefix from a body whose unused bits are not as it writes them.
        if again.is_some() && !(words.len() == 4 && text.contains("ld_scale")) {
            found.entry(key).or_insert((words, text));
        }
    }
    found.into_values().collect()
});

/// One instruction of each opcode in each of its encodings.
pub fn seeds() -> impl Iterator<Item = Instruction> {
    DISCOVERED.iter().filter_map(|(words, _)| Instruction::decode(words).ok())
}

/// Changes a few bits, or puts an interesting operand code where some format has a source.
pub fn mutate(rng: &mut Pcg64, instruction: Instruction) -> Vec<u32> {
    const CODES: [u32; 16] =
        [3, 106, 108, 124, 125, 126, 128, 193, 230, 233, 234, 235, 242, 253, 254, 255];
    let mut words = instruction.words().to_vec();
    let word = &mut words[rng.random_range(0..instruction.words().len())];
    if rng.random_ratio(1, 4) {
        let &(shift, mask) =
            [(0, 0xff), (8, 0xff), (0, 0x1ff), (9, 0x1ff), (18, 0x1ff)].choose(rng).unwrap();
        *word = *word & !(mask << shift) | CODES.choose(rng).unwrap() << shift;
    } else {
        *word ^= rng.random_range(1..8) << rng.random_range(0..32);
    }
    words.extend([rng.random_range(0x100..0x3000), rng.random_range(0x100..0x3000)]);
    words
}

/// A random walk among the instructions with the same opcode and no undefined bits.
fn vary(rng: &mut Pcg64, seed: Instruction) -> Instruction {
    (0..60).fold(seed, |current, _| match Instruction::decode(&mutate(rng, current)) {
        Ok(next) if next.opcode() == seed.opcode() && !next.has_undefined_bits() => next,
        _ => current,
    })
}

/// `count` variations of every seed.
pub fn variations(count: usize) -> Vec<Instruction> {
    let varied = sample(seeds(), count, |rng, seed| vary(rng, seed).canonical());
    varied.into_iter().filter(|instruction| !instruction.has_undefined_bits()).collect()
}
