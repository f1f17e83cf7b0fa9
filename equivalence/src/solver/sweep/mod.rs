//! Tries every input of a query, without z3.
//!
//! Inputs are counted through in chunks that differ only in their lowest bits. What those bits
//! cannot reach is computed once for the chunk. The rest runs on every input, in vector instructions.

mod block;
mod chunk;

use super::query::{Id, Query, Step};
use crate::{Budget, Progress};
use block::Blocks;
use rayon::prelude::*;
use rjcheck_semantics::word::{Op, low_bits};

/// How many input bits a sweep takes, besides those of MODE.
const INPUT_BITS: u32 = 32;
const CHUNK_BITS: u32 = 16;
/// How many inputs are swept in place of one unit of z3's work.
const INPUTS_PER_UNIT: u64 = 64;
/// Chunks in one task of a thread.
const TASK: u64 = 1 << 6;

/// The part of the counter that an input takes.
#[derive(Clone, Copy, Default)]
struct Field {
    /// The bits of the input that matter.
    mask: u32,
    /// How many counter bits lie below them.
    lower: u32,
}

impl Field {
    fn at(self, counter: u64) -> u32 {
        deposit(counter >> self.lower, self.mask)
    }
}

pub struct Sweep<'a> {
    steps: &'a [Step],
    /// By step.
    fields: Vec<Field>,
    bits: u32,
}

fn operands(step: Step) -> impl Iterator<Item = usize> {
    let ids: [Option<Id>; 3] = match step {
        Step::Op(_, a, b) => [Some(a), Some(b), None],
        Step::Select(c, a, b) => [Some(c), Some(a), Some(b)],
        _ => [None; 3],
    };
    ids.into_iter().flatten().map(|id| id as usize)
}

fn constant(steps: &[Step], id: Id) -> Option<u32> {
    if let Step::Const(bits) = steps[id as usize] { Some(bits) } else { None }
}

/// The bits of each step that can change the answer.
fn demanded_bits(steps: &[Step]) -> Vec<u32> {
    let mut demanded = vec![0; steps.len()];
    demanded[steps.len() - 1] = u32::MAX;
    for (id, &step) in steps.iter().enumerate().rev() {
        let mask = demanded[id];
        let of_operands = match step {
            _ if mask == 0 => 0,
            Step::Op(op, _, b) => match (op, constant(steps, b)) {
                (Op::And, Some(c)) => mask & c,
                (Op::Shl, Some(c)) => mask >> (c & 31),
                (Op::Shr, Some(c)) => mask << (c & 31),
                (Op::And | Op::Or | Op::Xor, _) => mask,
                (Op::Add | Op::Sub | Op::Mul, _) => low_bits(32 - mask.leading_zeros()),
                _ => u32::MAX,
            },
            Step::Select(c, ..) => {
                demanded[c as usize] = u32::MAX;
                mask
            }
            _ => 0,
        };
        operands(step).for_each(|operand| demanded[operand] |= of_operands);
    }
    demanded
}

/// The low bits of `counter`, spread over the set bits of `mask`.
fn deposit(mut counter: u64, mut mask: u32) -> u32 {
    if mask & mask.wrapping_add(1) == 0 {
        return counter as u32 & mask;
    }
    let mut word = 0;
    while mask != 0 {
        word |= (counter as u32 & 1) << mask.trailing_zeros();
        (counter, mask) = (counter >> 1, mask & (mask - 1));
    }
    word
}

impl<'a> Sweep<'a> {
    /// A sweep of `query`, if its inputs are few enough.
    pub fn plan(query: &'a Query) -> Option<Sweep<'a>> {
        let steps = &query.steps[..];
        let demanded = demanded_bits(steps);
        let (mut fields, mut bits) = (vec![Field::default(); steps.len()], 0);
        for modes in [false, true] {
            for (id, step) in steps.iter().enumerate() {
                if let Step::Input { bits: possible, is_mode } = *step
                    && is_mode == modes
                    && possible & demanded[id] != 0
                {
                    fields[id] = Field { mask: possible & demanded[id], lower: bits };
                    bits += fields[id].mask.count_ones();
                }
            }
            if bits > if modes { u64::BITS - 1 } else { INPUT_BITS } {
                return None;
            }
        }
        Some(Sweep { steps, fields, bits })
    }

    pub fn inputs(&self) -> u64 {
        1 << self.bits
    }

    /// The first inputs that make the query 1, if any do.
    pub fn run(&self, progress: &dyn Progress) -> Option<Vec<u32>> {
        self.run_in_chunks(CHUNK_BITS, progress)
    }

    pub fn run_in_chunks(&self, chunk_bits: u32, progress: &dyn Progress) -> Option<Vec<u32>> {
        let size = 1 << chunk_bits.min(self.bits);
        let chunks = self.inputs() / size;
        // Tasks go out one by one, so that no thread is left with a long tail.
        let tasks = (0..chunks.div_ceil(TASK) as usize).into_par_iter().with_max_len(1);
        let search = |task: u64| {
            let range = task * TASK..chunks.min((task + 1) * TASK);
            progress.advance((range.end - range.start) * size);
            self.search(range, size)
        };
        let counter =
            crate::threads::pooled(|| tasks.map(|task| task as u64).find_map_first(search))?;
        Some(self.inputs_at(counter))
    }

    /// As [`Sweep::run`], on this thread alone, or `None` if that is more than `budget` stands for.
    pub fn run_within(&self, budget: Budget) -> Option<Option<Vec<u32>>> {
        if self.inputs() > u64::from(budget.resources) * INPUTS_PER_UNIT {
            return None;
        }
        let (size, start) = (1 << CHUNK_BITS.min(self.bits), std::time::Instant::now());
        let chunks = self.inputs() / size;
        for first in (0..chunks).step_by(TASK as usize) {
            if start.elapsed() >= budget.time {
                return None;
            } else if let Some(counter) = self.search(first..chunks.min(first + TASK), size) {
                return Some(Some(self.inputs_at(counter)));
            }
        }
        Some(None)
    }

    /// The first counter in these chunks that makes the query 1.
    fn search(&self, chunks: std::ops::Range<u64>, size: u64) -> Option<u64> {
        let mut blocks = Blocks::new(&self.fields, size);
        chunks.map(|number| number * size).find_map(|start| {
            rjcheck_semantics::cancel::checkpoint();
            blocks.search(&chunk::program(self.steps, &self.fields, start, size), start)
        })
    }

    fn inputs_at(&self, counter: u64) -> Vec<u32> {
        let inputs = self
            .steps
            .iter()
            .zip(&self.fields)
            .filter(|(step, _)| matches!(step, Step::Input { .. }));
        inputs.map(|(_, field)| field.at(counter)).collect()
    }
}
