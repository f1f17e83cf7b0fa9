//! Random instructions, and small changes to code.

use rand::Rng;
use rand::seq::IndexedRandom;
use rjcheck_equivalence::Fragment;
use rjcheck_semantics::exec::Prepared;
use rjcheck_semantics::isa::{Flow, Instruction, Sgpr, Unit, Value};
use rjcheck_semantics::lanes::Concrete;
use std::collections::HashSet;
use std::sync::LazyLock;

/// One instruction of each encoding and kind, from which the others are reached by flipping bits.
const STARTS: &str = "s_and_b32 s0, s1, s2\ns_mov_b32 s0, 0x1234\ns_cmp_lt_u32 s0, s1\ns_and_saveexec_b32 s0, s1
    s_lshl_b64 s[0:1], s[2:3], s1\ns_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE, 0, 8)\ns_denorm_mode 3
    s_cselect_b32 s0, s1, s2\ns_mov_b32 m0, s1\ns_xor_b32 exec_lo, exec_lo, s1\nv_cndmask_b32 v0, v1, v2, vcc_lo
    v_and_b32 v0, 0xff00, v2\nv_mov_b32 v0, v1\nv_cndmask_b32 v0, v1, v2, s0\nv_cmp_lt_u32 vcc_lo, v0, v1
    v_cmpx_gt_i32 s0, v1\nv_bfe_u32 v0, v1, 8, v2\nv_lshl_or_b32 v0, v1, 16, v2\nv_add_co_ci_u32 v0, s0, v1, v2, s1
    v_cvt_f16_f32 v0.h, v1\nv_max_num_f32 v0, v1, v2\nv_cvt_f32_fp8 v0, v1 byte_sel:1\nv_pk_max_u16 v0, v1, v2
    v_readlane_b32 s0, v1, s2\nv_writelane_b32 v0, s1, 3\nv_readfirstlane_b32 s0, v1\nv_mbcnt_lo_u32_b32 v0, -1, 0
    v_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, v2, v3\nv_permlane16_b32 v0, v1, s0, s1\nds_bpermute_b32 v0, v1, v2
    v_mov_b32 v0, v1 row_shr:1\nv_add_nc_u64 v[0:1], v[2:3], s[0:1]\nds_load_b32 v0, v1\nds_store_b16 v0, v1 offset:2
    scratch_store_b32 off, v0, off offset:4\nscratch_load_b32 v0, off, off offset:4\nglobal_load_b32 v0, v1, s[0:1]";

pub fn parse(text: &str) -> Vec<Instruction> {
    let code = Fragment::parse(text).unwrap_or_else(|error| panic!("{text}: {error:?}"));
    code.instructions().map(|(_, instruction)| instruction).collect()
}

/// `instruction` with these bits flipped, if that is another one that runs.
fn flipped(instruction: Instruction, bits: &[usize], spare: u32) -> Option<Instruction> {
    let mut words = [instruction.words(), &[spare; 2]].concat();
    bits.iter().for_each(|bit| words[bit / 32] ^= 1 << (bit % 32));
    let mutant = Instruction::decode(&words).ok()?;
    (mutant.canonical() != instruction.canonical()
        && Prepared::<Concrete>::new(mutant).has_semantics())
    .then_some(mutant)
}

/// `instruction` with another operand, constant, opcode or modifier.
pub fn flip(instruction: Instruction, random: &mut impl Rng) -> Instruction {
    let attempt = |_| {
        let bits = [(); 2].map(|()| random.random_range(0..32 * instruction.words().len()));
        flipped(instruction, &bits[..random.random_range(1..=2)], random.random())
    };
    (0..200).find_map(attempt).unwrap_or(instruction)
}

/// The starts, and then one instruction of each other opcode that they lead to.
static POOL: LazyLock<(usize, Vec<Instruction>)> = LazyLock::new(|| {
    let mut pool = parse(STARTS);
    let (starts, mut seen, mut next) = (pool.len(), HashSet::new(), 0);
    while let Some(&from) = pool.get(next) {
        let steps = (0..32).flat_map(|bit| [vec![bit], vec![bit, (bit + 1) % 32]]);
        let found = steps.filter_map(|bits| flipped(from, &bits, 0x0002_0501));
        let plain = found.filter(|op| op.flow() == Flow::Next && op.unit() != Unit::Matrix);
        pool.extend(plain.filter(|op| seen.insert(op.opcode())).map(|op| op.canonical()));
        next += 1;
    }
    (starts, pool)
});

/// `instruction` on a few registers, so that instructions feed each other.
pub fn crowd(instruction: Instruction, random: &mut impl Rng) -> Option<Instruction> {
    instruction.with_registers(|operand| {
        let number = random.random_range(0..4) & if operand.dwords > 1 { 2 } else { 3 };
        match operand.value {
            Value::Vgpr(_) => Value::Vgpr(number),
            Value::Scalar(sgpr) if sgpr < Sgpr::VCC_LO && operand.dwords <= 2 => {
                Value::Scalar(Sgpr(number))
            }
            other => other,
        }
    })
}

/// An instruction that `suits`, with the wait that it needs.
pub fn instruction(random: &mut impl Rng, suits: fn(&Instruction) -> bool) -> Vec<Instruction> {
    let (starts, pool) = &*POOL;
    loop {
        let choices = if random.random_ratio(1, 3) { pool } else { &pool[..*starts] };
        let start = *choices.choose(random).unwrap();
        let walked = (0..random.random_range(0..4)).fold(start, |op, _| flip(op, random));
        if let Some(op) = crowd(walked, random).filter(|op| op.flow() == Flow::Next && suits(op)) {
            let wait = op.counters().next().map(|_| parse("s_wait_idle"));
            return [vec![op], wait.unwrap_or_default()].concat();
        }
    }
}

/// Drops, repeats, swaps, renames or changes one instruction.
pub fn mutate(code: &mut Vec<Instruction>, random: &mut impl Rng) {
    // Padding is most of some rules, and changing it tests no value.
    let is_padding =
        |op: &Instruction| op.mnemonic() == "v_nop" || op.mnemonic().starts_with("s_wait");
    let places = (0..3).map(|_| random.random_range(0..code.len()));
    let at = places.min_by_key(|&at| is_padding(&code[at])).unwrap();
    match random.random_range(0..12) {
        0 => drop(code.remove(at)),
        1 => code.insert(at, code[at]),
        2 | 3 if at > 0 => code.swap(at - 1, at),
        4 => code[at] = crowd(code[at], random).unwrap_or(code[at]),
        _ => code[at] = flip(code[at], random),
    }
}

#[test]
fn random_code_reaches_most_opcodes() {
    assert!(POOL.1.len() > 700, "{}", POOL.1.len());
}
