//! Random instructions.

use crate::Random;
use crate::program::parse;
use rand::Rng;
use rand::seq::IndexedRandom;
use rjcheck_semantics::exec::Prepared;
use rjcheck_semantics::forms::illegal_on_a0;
use rjcheck_semantics::isa::{
    Addressing, Flow, Instruction, MemoryKind, Modifier, Op, Register, Segment, Sgpr, Slot, Unit,
    Value,
};
use rjcheck_semantics::lanes::Concrete;
use rjcheck_semantics::model::Model;
use std::collections::HashSet;
use std::sync::LazyLock;

/// One instruction of each encoding and kind, from which the others are reached by flipping bits.
const ARITHMETIC: &str = "s_and_b32 s0, s1, s2\ns_mov_b32 s0, 0x1234\ns_cmp_lt_u32 s0, s1\ns_and_saveexec_b32 s0, s1
    s_lshl_b64 s[0:1], s[2:3], s1\ns_cselect_b32 s0, s1, s2\ns_mov_b32 m0, s1\ns_xor_b32 exec_lo, exec_lo, s1
    v_cndmask_b32 v0, v1, v2, vcc_lo\nv_and_b32 v0, 0xff00, v2\nv_mov_b32 v0, v1\nv_cndmask_b32 v0, v1, v2, s0
    v_cmp_lt_u32 vcc_lo, v0, v1\nv_cmpx_gt_i32 s0, v1\nv_bfe_u32 v0, v1, 8, v2\nv_lshl_or_b32 v0, v1, 16, v2
    v_add_co_ci_u32 v0, s0, v1, v2, s1\nv_cvt_f16_f32 v0.h, v1\nv_max_num_f32 v0, v1, v2\nv_pk_max_u16 v0, v1, v2
    v_cvt_f32_fp8 v0, v1 byte_sel:1\nv_readlane_b32 s0, v1, s2\nv_writelane_b32 v0, s1, 3\nv_readfirstlane_b32 s0, v1
    v_mbcnt_lo_u32_b32 v0, -1, 0\nv_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, v2, v3\nv_permlane16_b32 v0, v1, s0, s1
    ds_bpermute_b32 v0, v1, v2\nv_mov_b32 v0, v1 row_shr:1\nv_add_nc_u64 v[0:1], v[2:3], s[0:1]";
const ACCESSES: &str = "ds_load_b32 v0, v1\nds_load_b64 v[0:1], v1 offset:8\nds_store_b16 v0, v1 offset:2
    ds_store_b32 v0, v1 offset:4\nscratch_store_b32 off, v0, off offset:4\nscratch_load_b32 v0, off, off offset:4
    global_load_b32 v0, v1, s[0:1]\nglobal_load_b32 v0, v1, s[0:1] offset:4\nglobal_load_b64 v[0:1], v1, s[0:1] offset:8
    global_store_b32 v0, v1, s[0:1]\nglobal_store_b32 v0, v1, s[0:1] offset:12\ns_load_b32 s0, s[0:1], 4
    global_atomic_add_u32 v0, v1, v2, s[0:1] th:TH_ATOMIC_RETURN\nflat_load_b32 v0, v1, s[0:1] offset:4
    buffer_store_b32 v0, v1, s[4:7], null offen offset:8";
/// A random access stays in the first 32 bytes of its lane's memory.
const LAST_OFFSET: u32 = 16;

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
pub fn flip(instruction: Instruction, random: &mut Random) -> Instruction {
    let attempt = |_| {
        let bits = [(); 2].map(|()| random.random_range(0..32 * instruction.words().len()));
        flipped(instruction, &bits[..random.random_range(1..=2)], random.random())
    };
    (0..200).find_map(attempt).unwrap_or(instruction)
}

/// `instruction` on a few registers, so that instructions feed each other. An access gets the
/// address of its lane's own memory.
pub fn crowd(instruction: Instruction, random: &mut Random) -> Option<Instruction> {
    let segment = instruction.memory().map(|memory| memory.segment);
    instruction.with_registers(|operand| {
        let number = random.random_range(0..4) & if operand.dwords > 1 { 2 } else { 3 };
        match (segment, operand.slot, operand.value) {
            (Some(_), Slot::Addr, _) => Value::Vgpr(44),
            (Some(Segment::Scalar), Slot::Saddr, _) => Value::Scalar(Sgpr(66)),
            (Some(Segment::Buffer), Slot::Saddr, _) => Value::Scalar(Sgpr(68)),
            (_, Slot::Saddr, _) => Value::Scalar(Sgpr(64)),
            (.., Value::Vgpr(_)) => Value::Vgpr(number),
            (.., Value::Scalar(sgpr)) if sgpr < Sgpr::VCC_LO || sgpr.is_ttmp() => {
                Value::Scalar(Sgpr(number))
            }
            (.., other) => other,
        }
    })
}

fn is_arithmetic(op: &Instruction) -> bool {
    use Op::*;
    // The first makes a value that moves with the code. No padding may follow the others.
    let is_barred =
        matches!(op.op(), S_GET_PC_I64 | V_PERM_PK16_B4_U4 | V_PERM_PK16_B6_U4 | V_PERM_PK16_B8_U4);
    // Wider operands would overlap, which leaves the result open.
    let is_narrow = op.operands().all(|operand| operand.dwords <= 2);
    match op.unit() {
        Unit::Salu | Unit::Valu => op.is_pure() && is_narrow && !is_barred,
        Unit::Lds => op.memory().is_none() && op.operand(Slot::Dst).is_some(),
        _ => false,
    }
}

fn is_own_access(op: &Instruction) -> bool {
    let Some(memory) = op.memory() else { return false };
    let has = |slot| op.operand(slot).is_some();
    let is_addressed = match memory.segment {
        Segment::Lds => has(Slot::Addr),
        Segment::Global | Segment::Flat => has(Slot::Addr) && has(Slot::Saddr),
        Segment::Buffer => op.modifier(Modifier::Offen) > op.modifier(Modifier::Idxen),
        Segment::Scratch => !has(Slot::Addr) && !has(Slot::Saddr),
        Segment::Scalar => true,
        Segment::ScalarBuffer | Segment::Tensor => false,
    };
    // Nothing may come between this one and the wait that the code after a fragment may start with.
    op.op() != Op::DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64
        && is_addressed
        && matches!(memory.kind, MemoryKind::Load | MemoryKind::Store | MemoryKind::Atomic(_))
        && memory.addressing == Addressing::Single
        && op.operands().all(|operand| operand.dwords <= 4)
        && op.modifier(Modifier::Offset) <= LAST_OFFSET
        && (!memory.is_atomic() || op.modifier(Modifier::Offset).is_multiple_of(8))
        && op.modifier(Modifier::ScaleOffset) == 0
        && !has(Slot::Soffset)
        && !op.is_cross_lane()
}

/// Instructions of one sort that run on both steppings.
pub struct Pool {
    /// The starts, and then one instruction of each other opcode that they lead to.
    known: Vec<Instruction>,
    starts: usize,
    suits: fn(&Instruction) -> bool,
}

pub static ARITHMETIC_POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new(ARITHMETIC, is_arithmetic));
pub static ACCESS_POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new(ACCESSES, is_own_access));

impl Pool {
    fn new(starts: &str, suits: fn(&Instruction) -> bool) -> Pool {
        let mut known = parse(starts);
        let (starts, mut seen, mut next) = (known.len(), HashSet::new(), 0);
        while let Some(&from) = known.get(next) {
            let steps = (0..32).flat_map(|bit| [vec![bit], vec![bit, (bit + 1) % 32]]);
            let found = steps.filter_map(|bits| flipped(from, &bits, 0x0002_0501)).filter(suits);
            known.extend(found.filter(|op| seen.insert(op.opcode())).map(|op| op.canonical()));
            next += 1;
        }
        Pool { known, starts, suits }
    }

    pub fn draw(&self, random: &mut Random) -> Instruction {
        loop {
            let end = if random.random_ratio(1, 3) { self.known.len() } else { self.starts };
            let start = *self.known[..end].choose(random).unwrap();
            let walked = (0..random.random_range(0..3)).fold(start, |op, _| flip(op, random));
            if let Some(op) = crowd(walked, random).filter(self.suits)
                && op.flow() == Flow::Next
                && op.a0_fact().or(illegal_on_a0(&op, &Model::default())).is_none()
                && !op.has_undefined_bits()
            {
                return op;
            }
        }
    }
}

pub const EXEC: Register = Register::Sgpr(Sgpr::EXEC_LO);

#[test]
fn random_code_reaches_most_opcodes() {
    let counts = [&ARITHMETIC_POOL, &ACCESS_POOL].map(|pool| pool.known.len());
    assert!(counts[0] > 600 && counts[1] > 150, "{counts:?}");
}
