//! Whether the state certainly meets the conditions that A0 puts on some instructions.

use rjcheck_semantics::isa::{AccessKind, Instruction, Modifier, Register, Sgpr, Slot, Value};
use rjcheck_semantics::model::Fact;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Kind, Node, NodeId};
use super::known::Known;
use super::lanes::{Lanes, Masks};
use super::opcodes;
use super::values::State;

/// How many instructions the search for an address's alignment may look at.
const SEARCH_LIMIT: usize = 100_000;

/// Whether the condition `fact` on a node is met on every path.
pub(super) fn holds(
    fact: Fact,
    graph: &Graph,
    id: NodeId,
    masks: &mut Masks,
    settled: &mut Settled,
) -> bool {
    graph[id].meets_condition || fact == Fact::Ds2Align && is_aligned(graph, id, masks, settled)
}

/// Decides the conditions on scalar registers, from the state just before the instruction.
pub(super) fn scalar_condition_holds(fact: Fact, instruction: &Instruction, state: &State) -> bool {
    let (register, must_be_zero) = match (fact, instruction.operand(Slot::Group1)) {
        (Fact::ClusterMask, _) => (Value::Scalar(Sgpr::M0), 0xffff),
        (Fact::AddtidM0, _) => (Value::Scalar(Sgpr::M0), 0xf_0000),
        (Fact::TensorMask, Some(group)) => (group.value, 0xffff),
        _ => return false,
    };
    matches!(register, Value::Scalar(sgpr) if !state.sgpr(sgpr).known().zeros() & must_be_zero == 0)
}

/// What the proof of a replacement may take for granted. M0 is live there, so A0 has it too.
pub(super) fn constants(fact: Fact, state: &State) -> Vec<(Sgpr, Known)> {
    let m0 = state.sgpr(Sgpr::M0).known();
    if fact == Fact::AddtidM0 && m0.mask != 0 { vec![(Sgpr::M0, m0)] } else { Vec::new() }
}

/// A claim that the low bits of a register are zero, in some lanes, just before a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Claim {
    before: NodeId,
    register: Register,
    bits: u32,
    lanes: Lanes,
}

/// Claims that earlier searches decided. Many accesses share an address made far before them.
#[derive(Default)]
pub(super) struct Settled(FxHashMap<Claim, bool>);

/// Whether the address of a two-address DS access is a multiple of its element size on every path.
fn is_aligned(graph: &Graph, id: NodeId, masks: &mut Masks, settled: &mut Settled) -> bool {
    let node = &graph[id];
    let address = node.instruction.and_then(|access| access.operand(Slot::Addr)?.vgpr(node.banks?));
    let Some(address) = address else { return false };
    let bits = if node.mnemonic().ends_with("b64") { 3 } else { 2 };
    let mut claims =
        vec![Claim { before: id, register: Register::Vgpr(address), bits, lanes: Lanes::ACTIVE }];
    settled.0.insert(claims[0], false);
    let first = claims[0];
    // A claim that comes round again holds by induction over the loop.
    let mut seen = FxHashSet::default();
    while let Some(claim) = claims.pop() {
        let known = settled.0.get(&claim).copied().filter(|_| claim != first);
        if claim.lanes == Lanes::NONE || known == Some(true) || !seen.insert(claim) {
            continue;
        }
        if known == Some(false) || claim.before == NodeId::ENTRY || seen.len() > SEARCH_LIMIT {
            return false;
        }
        for before in graph.predecessors(claim.before) {
            if reduce(&graph[before], Claim { before, ..claim }, masks, &mut claims).is_none() {
                return false;
            }
        }
    }
    settled.0.insert(first, true);
    true
}

/// Turns a claim about the state after `node` into claims about the state before it.
fn reduce(node: &Node, claim: Claim, masks: &mut Masks, claims: &mut Vec<Claim>) -> Option<()> {
    let instruction = node.instruction.filter(|op| !op.indexes_registers())?;
    let banks = node.banks.filter(|_| node.kind != Kind::ExternalCall)?;
    let assignments = masks.assignments(node, masks.support(claim.lanes));
    let mut lanes = masks.before(claim.lanes, &assignments);
    for half in opcodes::halves(&instruction) {
        let mut writes = half.accesses(banks).filter(|access| access.kind != AccessKind::Read);
        let Some(write) = writes.find(|write| write.registers().any(|r| r == claim.register))
        else {
            continue;
        };
        let is_vector = matches!(claim.register, Register::Vgpr(_));
        let plain = write.kind == AccessKind::Write && write.slot == Some(Slot::Dst);
        let modified = half.modifier(Modifier::Clamp) != 0 || half.is_cross_lane();
        (plain && write.count == 1 && !modified).then_some(())?;
        let read = if is_vector { masks.and(lanes, Lanes::ACTIVE) } else { Lanes::ALL };
        lanes = if is_vector { masks.and(lanes, Lanes::INACTIVE) } else { Lanes::NONE };
        for (slot, bits) in sources(&half, claim.bits)?.into_iter().filter(|source| source.1 > 0) {
            let operand = half.operand(slot)?;
            let (register, lanes) = match (operand.vgpr(banks), operand.value, operand.constant()) {
                (.., Some(constant)) if constant.trailing_zeros() >= bits => continue,
                (Some(vgpr), ..) => (Register::Vgpr(vgpr), read),
                (_, Value::Scalar(sgpr), _) => (Register::Sgpr(sgpr), Lanes::ALL),
                _ => return None,
            };
            claims.push(Claim { register, bits, lanes, ..claim });
        }
    }
    claims.push(Claim { lanes, ..claim });
    Some(())
}

/// How many low bits of each source must be zero for `bits` of the result to be.
fn sources(instruction: &Instruction, bits: u32) -> Option<Vec<(Slot, u32)>> {
    use Slot::{Src0, Src1, Src2};
    let constant = |slot| instruction.operand(slot).and_then(|operand| operand.constant());
    let shifted = |value, amount| {
        (value, bits.saturating_sub(constant(amount).map_or(0, |amount| amount as u32 & 31)))
    };
    // One factor, or one side of an AND, is enough: lean on the constant if there is one.
    let zeros = |slot| constant(slot).map_or(0, u64::trailing_zeros);
    let (lead, other) = if constant(Src0).is_some() { (Src0, Src1) } else { (Src1, Src0) };
    let product = (other, bits.saturating_sub(zeros(lead)));
    let masked = (other, if zeros(lead) >= bits { 0 } else { bits });
    let name = instruction.mnemonic();
    Some(match name.strip_prefix("v_dual_").or(name.get(2..))? {
        "mov_b32" => vec![(Src0, bits)],
        "lshlrev_b32" => vec![shifted(Src1, Src0)],
        "lshl_b32" => vec![shifted(Src0, Src1)],
        "lshl_add_u32" | "lshl_or_b32" => vec![shifted(Src0, Src1), (Src2, bits)],
        "add_lshl_u32" => vec![shifted(Src0, Src2), shifted(Src1, Src2)],
        "and_b32" => vec![masked],
        "and_or_b32" => vec![masked, (Src2, bits)],
        "mul_lo_u32" | "mul_u32_u24" | "mul_i32_i24" | "mul_i32" => vec![product],
        "mad_u32" | "mad_u32_u24" | "mad_i32_i24" => vec![product, (Src2, bits)],
        "add3_u32" | "or3_b32" | "xor3_b32" => vec![(Src0, bits), (Src1, bits), (Src2, bits)],
        "add_nc_u32" | "sub_nc_u32" | "subrev_nc_u32" | "add_co_u32" | "add_co_i32"
        | "sub_co_u32" | "sub_co_i32" | "or_b32" | "xor_b32" | "cndmask_b32" | "cselect_b32" => {
            vec![(Src0, bits), (Src1, bits)]
        }
        _ => return None,
    })
}
