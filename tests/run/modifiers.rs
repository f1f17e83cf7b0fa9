//! Semantics that ignore a modifier would prove two different instructions equal. And the short way
//! that plain instructions take must give what the general one does.

use crate::common::random;
use rand::Rng;
use rand::seq::IndexedRandom;
use rjcheck_corpus::launch::Emulator;
use rjcheck_corpus::rows::{Harness, Output, Resources};
use rjcheck_semantics::isa::{Instruction, Listing, Modifier, Operand, Slot, Unit, assemble};
use rjcheck_semantics::model::Stepping;

const ROWS: usize = 512;

/// VOP3 and VOP3P: the bits that mark each, and how many opcodes it has. VOP3P has `op_sel_hi` set,
/// without which a mixed operation ignores `op_sel`.
const ENCODINGS: [(u64, u64); 2] = [(0xd400_0000, 1024), (0x1800_0000_cc00_4000, 128)];

fn decode(bits: u64) -> Option<Instruction> {
    let instruction = Instruction::decode(&[bits as u32, (bits >> 32) as u32]).ok()?;
    (!instruction.has_undefined_bits()).then_some(instruction)
}

/// Each opcode with sources from v32 on, and its result in v10 or s10.
fn instances() -> impl Iterator<Item = (u64, Instruction)> {
    let instance = |opcode: u64| {
        let sources = [[288, 304, 306], [288, 304, 20], [288, 20, 21], [20, 0, 0]].into_iter();
        let encode = |[a, b, c]: [u64; 3], dst: u64| opcode | dst | (a | b << 9 | c << 18) << 32;
        let mut all = sources.flat_map(|sources| [10, 126].map(|dst| encode(sources, dst)));
        all.find_map(|bits| Some((bits, decode(bits)?)))
    };
    let opcodes = ENCODINGS
        .into_iter()
        .flat_map(|(mark, count)| (0..count).map(move |number| mark | number << 16));
    opcodes.filter_map(instance).filter(|(_, instruction)| instruction.unit() != Unit::Matrix)
}

struct Bench {
    wide: Vec<u8>,
    around: [Vec<u32>; 2],
}

impl Bench {
    fn new() -> Bench {
        const HALVES: [u16; 8] = [0, 0x8000, 0x3c00, 0xbf80, 0x7fff, 0xffff, 0x7f80, 0x4040];
        let mut random = random();
        let mut half = |index: usize| match index / 64 % 5 {
            0 => random.random(),
            1 => *HALVES.choose(&mut random).unwrap(),
            // Equal sizes, with a sign only at the top of an f32 or of an f64.
            2 => 0x4040 | u16::from(index % 2 == 1 && random.random()) << 15,
            3 => 0x4040 | u16::from(index % 4 == 3 && random.random()) << 15,
            _ => random.random::<u16>() & 0x87ff | 0x3800,
        };
        let wide = (0..ROWS * 64).flat_map(|index| half(index).to_le_bytes()).collect();
        let load = |quad: usize| {
            let (first, offset) = (32 + 4 * quad, 16 * (ROWS + quad));
            format!("global_load_b128 v[{first}:{}], v3, s[4:5] offset:{offset}\n", first + 3)
        };
        let scalars = "v_mov_b32 v10, v47\nv_readfirstlane_b32 s20, v33\ns_mov_b32 s21, 4\ns_mov_b32 m0, 0\n\
                       s_mov_b32 exec_lo, 0xff5aff6f";
        let before =
            format!("v_lshlrev_b32 v3, 7, v0\n{}{scalars}", (0..8).map(load).collect::<String>());
        let after =
            "s_add_co_u32 s10, s10, exec_lo\ns_mov_b32 exec_lo, -1\nv_xor_b32 v25, s10, v25";
        Bench { wide, around: [&before[..], after].map(|text| assemble(text).unwrap().words) }
    }

    /// `None` if the run stops.
    fn run(&self, words: &[u32]) -> Option<Vec<Output>> {
        let words = [&self.around[0], words, &self.around[1]].concat();
        let body = Listing { lines: vec![1; words.len()], words };
        let harness = Harness::new(body, Resources { mode: 0xf0, ..Resources::default() });
        let rows = [[0; 4]; ROWS];
        Some(harness.run(&Emulator::new(Stepping::B0), &rows, &self.wide).ok()?.0)
    }
}

#[test]
fn every_modifier_has_an_effect_or_stops_the_run() {
    let (bench, mut ignored, mut tried) = (Bench::new(), Vec::new(), 0);
    for (bits, plain) in instances() {
        let Some(results) = bench.run(plain.words()) else { continue };
        for modified in (8..16).chain(59..64).filter_map(|bit| decode(bits ^ 1 << bit)) {
            let is_other_register = modified.operand(Slot::Sdst) != plain.operand(Slot::Sdst);
            if modified.canonical() != plain.canonical() && !is_other_register {
                tried += 1;
                if !may_change_nothing(&modified)
                    && bench.run(modified.words()).as_ref() == Some(&results)
                {
                    ignored.push(modified.to_string());
                }
            }
        }
    }
    assert!(tried > 2000 && ignored.is_empty(), "of {tried}:\n{}", ignored.join("\n"));
}

/// The modifiers that the guide gives no effect on a result.
fn may_change_nothing(instruction: &Instruction) -> bool {
    let is = |parts: &[&str]| parts.iter().any(|part| instruction.mnemonic().contains(part));
    let only_raises =
        is(&["v_cmp", "cvt_i", "cvt_u", "cvt_pk_i16_f32", "cvt_pk_u16_f32", "_i32_f32"]);
    let ignores_sign = |operand: Operand| {
        (operand.abs || operand.neg)
            && (is(&["_o_", "_u_", "frexp_exp", "trig_preop"])
                || is(&["class"]) && operand.slot == Slot::Src1)
    };
    instruction.modifier(Modifier::Clamp) != 0 && only_raises
        || instruction.operands().any(ignores_sign)
        || instruction.modifier(Modifier::ScaleSel) == 8 && is(&["fp4", "fp6", "bf6"])
        || is(&["bitop3"]) && instruction.modifier(Modifier::Bitop3) == 0
        || is(&["permlane16_swap"])
}

/// An instruction takes the short way only once its registers have been touched.
#[test]
fn an_instruction_gives_the_same_whichever_way_it_runs() {
    let bench = Bench::new();
    let [cold, warm] = ["v_nop", "v_mov_b32 v100, 0"].map(|text| assemble(text).unwrap().words);
    let report = assemble("v_mov_b32 v10, v100").unwrap().words;
    let mut compared = 0;
    for instruction in instances().filter_map(|(bits, _)| decode(bits & !0xff | 100)) {
        let [cold, warm] =
            [&cold, &warm].map(|start| bench.run(&[start, instruction.words(), &report].concat()));
        assert!(cold == warm, "{instruction}");
        compared += usize::from(cold.is_some());
    }
    assert!(compared > 400, "{compared}");
}
