//! A rewritten region as a question for the prover.

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::isa::{AccessKind, Banks, Instruction, Op, Register, assemble};

use super::renaming::Renaming;
use super::span::Span;
use crate::program::flow::{Graph, Kind, Node, NodeId};
use crate::side::{A0, B0};

const S_BRANCH: u32 = 0xbfa0_0000;
const S_SET_VGPR_MSB: u32 = 0xbf86_0000;
/// Nothing else in a replacement reads the trap temporaries, so they can stand for any value.
const TTMP: std::ops::Range<u8> = 108..124;

/// Two fragments that start with banks 0, and what is known around them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Obligation {
    pub b0: Vec<Instruction>,
    pub a0: Vec<Instruction>,
    pub dead: Vec<Register>,
    /// Private memory holds only the A0 side's spills.
    pub spills: bool,
    pub mode: Known,
    pub known: Vec<(Register, Known)>,
    /// The relaxations that change results apply.
    pub is_relaxed: bool,
}

pub struct Region<'a> {
    pub sides: [(&'a Graph, &'a Span); 2],
    pub dead: Vec<Register>,
    /// Written SGPRs of which only bits 31:16 are live, because bits 15:0 are a multicast mask. The
    /// prover knows only whole dead registers, so both fragments end by clearing those bits.
    ///
    /// Example: A0 clears the mask in s4 for `tensor_load_to_lds s[0:3], s[4:11]`. Without a final
    /// `s_pack_hh_b32_b16 s4, 0, s4` on both sides, s4 would differ.
    pub multicast_masks: Vec<Register>,
    pub mode: Known,
    pub known: Vec<(Register, Known)>,
}

fn decode(word: u32) -> Option<Instruction> {
    Instruction::decode(&[word]).ok()
}

impl Region<'_> {
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.sides.iter().flat_map(|&(graph, span)| span.nodes.iter().map(move |&id| &graph[id]))
    }

    /// The region with its own registers, waits and bank switches.
    pub fn literal(&self) -> Option<Obligation> {
        let exits = self.sides.map(|(graph, span)| graph[span.exit].banks);
        let switch = |banks: Banks| decode(S_SET_VGPR_MSB | u32::from(banks.0));
        let [b0, a0] = self.sides.map(|(graph, span)| {
            let mut code = self.fragment(graph, span, &|register| register, |node| {
                Some(
                    node.instruction
                        .filter(|instruction| !node.kind.is_glue() || is_spacing(instruction)),
                )
            })?;
            let entry = graph[span.start].banks?;
            code.splice(..0, switch(entry).filter(|_| entry != Banks(0)));
            // Each side's banks are followed apart, so they need not end alike.
            if exits[B0] != exits[A0] {
                code.extend(switch(exits[A0].and(exits[B0])?));
            }
            Some(code)
        });
        Some(self.obligation(b0?, a0?, self.dead.clone(), self.known.clone()))
    }

    /// The region without its glue, with registers numbered in order of use and all in bank 0.
    /// Sites that differ only in those respects then share one proof.
    pub fn renamed(&self) -> Option<Obligation> {
        let names = Renaming::of(
            self.nodes().filter(|node| !matches!(node.kind, Kind::Quiet | Kind::Jump)),
        )?;
        let [b0, a0] = self.sides.map(|(graph, span)| {
            self.fragment(graph, span, &|register| names.get(register), |node| {
                match node.instruction {
                    Some(op) if !node.kind.is_glue() => names.apply(&op, node.banks?).map(Some),
                    _ => Some(None),
                }
            })
        });
        let mut dead: Vec<_> = self.dead.iter().map(|&register| names.get(register)).collect();
        dead.sort_unstable();
        let known = self.known.iter().map(|&(register, known)| (names.get(register), known));
        Some(self.obligation(b0?, a0?, dead, known.collect()))
    }

    /// One side's code. `translate` gives what stands for a node, or fails.
    fn fragment(
        &self,
        graph: &Graph,
        span: &Span,
        name: &dyn Fn(Register) -> Register,
        translate: impl Fn(&Node) -> Option<Option<Instruction>>,
    ) -> Option<Vec<Instruction>> {
        let is_ttmp = |first| matches!(first, Register::Sgpr(sgpr) if TTMP.contains(&sgpr.0));
        let mut arbitrary = 0..TTMP.len();
        let mut code = lay_out(graph, span, |node| {
            if node.kind != Kind::Builder {
                return Some(Vec::from_iter(translate(node)?));
            }
            // A replacement may build an address for a far jump. A fragment has no place in memory, so each
            // register that is built gets an arbitrary value, from a TTMP that the region does not use.
            // Example: `s_get_pc_i64 s[4:5]` becomes `s_mov_b32 s4, ttmp0; s_mov_b32 s5, ttmp1`. If it
            // were just left out, A0 could overwrite a live s4 unseen.
            self.nodes()
                .flat_map(Node::accesses)
                .all(|access| !is_ttmp(access.first))
                .then_some(())?;
            let writes = node.accesses().filter(|access| access.kind != AccessKind::Read);
            let havoc = writes.flat_map(|access| access.registers()).map(|register| {
                let source = arbitrary.next()?;
                assemble_one(&match name(register) {
                    Register::Scc => format!("s_cmp_eq_u32 ttmp{source}, 0"),
                    register => format!("s_mov_b32 {register}, ttmp{source}"),
                })
            });
            havoc.collect()
        })?;
        for mask in self.multicast_masks.iter().map(|&register| name(register)) {
            code.push(assemble_one(&format!("s_pack_hh_b32_b16 {mask}, 0, {mask}"))?);
        }
        Some(code)
    }

    fn obligation(
        &self,
        b0: Vec<Instruction>,
        a0: Vec<Instruction>,
        dead: Vec<Register>,
        known: Vec<(Register, Known)>,
    ) -> Obligation {
        let spills = !self.sides[A0].1.spills.is_empty();
        Obligation { b0, a0, dead, spills, mode: self.mode, known, is_relaxed: false }
    }
}

/// The glue that a listing keeps. Hints would be events to the prover.
fn is_spacing(instruction: &Instruction) -> bool {
    instruction.is_wait() || matches!(instruction.op(), Op::S_NOP | Op::V_NOP | Op::S_SET_VGPR_MSB)
}

fn assemble_one(text: &str) -> Option<Instruction> {
    Instruction::decode(&assemble(text).ok()?.words).ok()
}

/// Puts the nodes of a span one after another, with branches to match. `translate` gives each
/// node's instructions, or fails.
fn lay_out(
    graph: &Graph,
    span: &Span,
    mut translate: impl FnMut(&Node) -> Option<Vec<Instruction>>,
) -> Option<Vec<Instruction>> {
    let end = span.nodes.len();
    let position = |from: usize, id: NodeId| {
        span.nodes[from + 1..].iter().position(|&node| node == id).map_or(end, |by| from + 1 + by)
    };
    // Each instruction, with the position of the node that it branches to.
    let mut code: Vec<(Instruction, Option<usize>)> = Vec::new();
    let mut starts = Vec::with_capacity(end + 1);
    for (index, &id) in span.nodes.iter().enumerate() {
        starts.push(code.len());
        let successors = graph.successors(id);
        let target = successors.get(1).map(|&taken| position(index, taken));
        code.extend(translate(&graph[id])?.into_iter().map(|instruction| (instruction, target)));
        let next = position(index, successors[0]);
        if next != index + 1 {
            code.push((decode(S_BRANCH)?, Some(next)));
        }
    }
    starts.push(code.len());
    let resolve = |(index, &(instruction, target)): (usize, &(Instruction, Option<usize>))| {
        let Some(target) = target else { return Some(instruction) };
        let skipped: usize =
            code[index + 1..starts[target]].iter().map(|op| op.0.words().len()).sum();
        decode(instruction.words()[0] & !0xffff | u32::try_from(skipped).ok()?)
    };
    code.iter().enumerate().map(resolve).collect()
}
