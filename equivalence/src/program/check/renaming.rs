//! Numbers the registers of a region in order of use, so that sites which are alike share a proof.

use rjcheck_semantics::hwreg::Field;
use rjcheck_semantics::isa::{Banks, Instruction, Register, Sgpr, Value, Vgpr};

use super::steps::sees_banks;
use crate::program::flow::Node;

/// Registers that overlapping tuples tie together, and so move as one.
struct Run {
    is_vector: bool,
    start: u16,
    end: u16,
    alignment: u16,
    renamed: u16,
}

pub struct Renaming(Vec<Run>);

/// A register that may be renamed, by file and number.
fn numbered(register: Register) -> Option<(bool, u16)> {
    match register {
        Register::Vgpr(vgpr) => Some((true, vgpr.0)),
        Register::Sgpr(sgpr) if sgpr < Sgpr::VCC_LO => Some((false, sgpr.0.into())),
        _ => None,
    }
}

impl Renaming {
    pub fn of<'a>(nodes: impl Iterator<Item = &'a Node>) -> Option<Renaming> {
        let mut runs: Vec<Run> = Vec::new();
        for node in nodes {
            let instruction = node.instruction?;
            let sets_register = Field::set_by(&instruction).is_some();
            if sets_register || sees_banks(&instruction) || instruction.indexes_registers() {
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

    pub fn get(&self, register: Register) -> Register {
        let Some((is_vector, number)) = numbered(register) else { return register };
        let holds =
            |run: &&Run| run.is_vector == is_vector && (run.start..run.end).contains(&number);
        match self.0.iter().find(holds).map(|run| run.renamed + number - run.start) {
            Some(renamed) if is_vector => Register::Vgpr(Vgpr(renamed)),
            Some(renamed) => Register::Sgpr(Sgpr(renamed as u8)),
            None => register,
        }
    }

    pub fn apply(&self, instruction: &Instruction, banks: Banks) -> Option<Instruction> {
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
