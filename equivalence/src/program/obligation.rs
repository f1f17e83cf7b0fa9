//! A rewritten region as a question for the prover.

use std::fmt::Write;

use rjcheck_semantics::hwreg::{self, Field};
use rjcheck_semantics::isa::{
    AccessKind, Banks, Flow, Instruction, Register, Sgpr, Value, Vgpr, assemble,
};

use super::graph::{Graph, Kind, Node, NodeId};
use super::known::Known;
use super::opcodes::{self, Part};
use super::report::PairInput;
use super::span::Span;

const S_BRANCH: u32 = 0xbfa0_0000;
const S_SET_VGPR_MSB: u32 = 0xbf86_0000;
/// Nothing else in a replacement reads the trap temporaries, so they can stand for any value.
const TTMP: std::ops::Range<u8> = 108..124;

/// Two fragments that start with banks 0, and what is known around them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Obligation {
    pub b0: Vec<Instruction>,
    pub a0: Vec<Instruction>,
    pub dead: Vec<Register>,
    /// Private memory holds only the A0 side's spills.
    pub spills: bool,
    pub mode: Known,
    pub constants: Vec<(Sgpr, Known)>,
}

pub(super) struct Region<'a> {
    pub sides: [(&'a Graph, &'a Span); 2],
    pub dead: Vec<Register>,
    /// Written SGPRs whose low halves are dead.
    pub multicast_masks: Vec<Register>,
    pub mode: Known,
    pub constants: Vec<(Sgpr, Known)>,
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
                Some(node.instruction.filter(|_| node.kind != Kind::Jump))
            })?;
            let entry = graph[span.nodes.first().copied().unwrap_or(span.exit)].banks?;
            code.splice(..0, switch(entry).filter(|_| entry != Banks(0)));
            // Each side's banks are followed apart, so they need not end alike.
            if exits[0] != exits[1] {
                code.extend(switch(exits[1].and(exits[0])?));
            }
            Some(code)
        });
        Some(self.obligation(b0?, a0?, self.dead.clone(), self.constants.clone()))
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
        let constants = self.constants.iter().filter_map(|&(sgpr, known)| {
            let Register::Sgpr(sgpr) = names.get(Register::Sgpr(sgpr)) else { return None };
            Some((sgpr, known))
        });
        Some(self.obligation(b0?, a0?, dead, constants.collect()))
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
            // A far jump inside a replacement: the proof may not depend on the address.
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
        constants: Vec<(Sgpr, Known)>,
    ) -> Obligation {
        let spills = !self.sides[1].1.spills.is_empty();
        Obligation { b0, a0, dead, spills, mode: self.mode, constants }
    }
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

/// Registers that overlapping tuples tie together, and so move as one.
struct Run {
    is_vector: bool,
    start: u16,
    end: u16,
    alignment: u16,
    renamed: u16,
}

struct Renaming(Vec<Run>);

/// A register that may be renamed, by file and number.
fn numbered(register: Register) -> Option<(bool, u16)> {
    match register {
        Register::Vgpr(vgpr) => Some((true, vgpr.0)),
        Register::Sgpr(sgpr) if sgpr < Sgpr::VCC_LO => Some((false, sgpr.0.into())),
        _ => None,
    }
}

impl Renaming {
    fn of<'a>(nodes: impl Iterator<Item = &'a Node>) -> Option<Renaming> {
        let mut runs: Vec<Run> = Vec::new();
        for node in nodes {
            let instruction = node.instruction?;
            let sees_banks = match opcodes::part(&instruction) {
                Part::GetReg => Field::named_by(&instruction).mask() & hwreg::BANK_BITS != 0,
                part => part == Part::SetReg,
            };
            if sees_banks || instruction.indexes_registers() {
                return None;
            }
            for access in node.accesses() {
                let Some((is_vector, start)) = numbered(access.first) else { continue };
                let count = u16::from(access.count);
                let alignment = count.next_power_of_two().min(if is_vector { 2 } else { 4 });
                let mut run = Run { is_vector, start, end: start + count, alignment, renamed: 0 };
                let mut first = runs.len();
                for index in (0..runs.len()).rev() {
                    let other = &runs[index];
                    if other.is_vector == is_vector
                        && other.start < run.end
                        && run.start < other.end
                    {
                        (run.start, run.end) = (run.start.min(other.start), run.end.max(other.end));
                        run.alignment = run.alignment.max(other.alignment);
                        runs.remove(index);
                        first = index;
                    }
                }
                runs.insert(first, run);
            }
        }
        let mut free = [0u16; 2];
        for run in &mut runs {
            let free = &mut free[usize::from(run.is_vector)];
            run.renamed = *free + run.start.wrapping_sub(*free) % run.alignment;
            *free = run.renamed + run.end - run.start;
        }
        // A tuple that runs past the last VGPR would stop doing so.
        let in_range = runs.iter().all(|run| run.end <= 1024);
        (in_range && free[0] <= Sgpr::VCC_LO.0.into() && free[1] <= 256).then_some(Renaming(runs))
    }

    fn get(&self, register: Register) -> Register {
        let Some((is_vector, number)) = numbered(register) else { return register };
        let holds =
            |run: &&Run| run.is_vector == is_vector && (run.start..run.end).contains(&number);
        match self.0.iter().find(holds).map(|run| run.renamed + number - run.start) {
            Some(renamed) if is_vector => Register::Vgpr(Vgpr(renamed)),
            Some(renamed) => Register::Sgpr(Sgpr(renamed as u8)),
            None => register,
        }
    }

    fn apply(&self, instruction: &Instruction, banks: Banks) -> Option<Instruction> {
        let renamed = instruction.with_registers(|operand| {
            let register = match (operand.vgpr(banks), operand.value) {
                (Some(vgpr), _) => Register::Vgpr(vgpr),
                (_, Value::Scalar(sgpr)) => Register::Sgpr(sgpr),
                (_, other) => return other,
            };
            match self.get(register) {
                Register::Vgpr(vgpr) => Value::Vgpr(vgpr.0 as u8),
                Register::Sgpr(sgpr) => Value::Scalar(sgpr),
                _ => operand.value,
            }
        })?;
        (renamed.has_undefined_bits() == instruction.has_undefined_bits()).then_some(renamed)
    }
}

impl Obligation {
    /// The `NAME=VALUE` preconditions that `rjcheck pair` can be given.
    pub fn settings(&self) -> Vec<String> {
        let fields =
            hwreg::FLOAT_FIELDS.iter().filter(|(_, field)| !self.mode.mask & field.mask() == 0);
        let fields = fields.map(|(name, field)| {
            format!("{name}={}", (self.mode.bits & field.mask()) >> field.offset)
        });
        let constants = self.constants.iter();
        let constants =
            constants.filter_map(|(sgpr, known)| Some(format!("{sgpr}={:#x}", known.value()?)));
        fields.chain(constants).collect()
    }

    pub fn pair_input(&self) -> PairInput {
        let dead = self.dead.iter().map(Register::to_string);
        let dead: Vec<_> = dead.chain(self.spills.then(|| "scratch".to_owned())).collect();
        let mut flags: Vec<_> = self.settings().iter().map(|set| format!("--set={set}")).collect();
        flags.extend((!dead.is_empty()).then(|| format!("--dead={}", dead.join(","))));
        PairInput { b0: listing(&self.b0), a0: listing(&self.a0), flags }
    }
}

/// Assembly that gives back the same words, even where text would hide some bits.
fn listing(code: &[Instruction]) -> String {
    code.iter().fold(String::new(), |mut text, instruction| {
        let words: Vec<_> =
            instruction.words().iter().map(|word| format!("{word:#010x}")).collect();
        let plain = instruction.flow() == Flow::Next
            && instruction.canonical() == *instruction
            && !instruction.has_undefined_bits();
        let _ = match plain {
            true => writeln!(text, "{instruction}"),
            false => writeln!(text, ".long {} ; {instruction}", words.join(", ")),
        };
        text
    })
}
