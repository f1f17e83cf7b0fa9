//! Tries every input of a query, without z3.
//!
//! Inputs are counted through in blocks that differ only in their lowest bits. A step that those
//! bits cannot reach is computed once for the block; the others run over the whole block in
//! vector instructions, one step at a time.

use super::query::{Id, Query, Step};
use crate::Progress;
use rayon::prelude::*;
use rjcheck_semantics::lanes::Concrete;
use rjcheck_semantics::word::{Op, Value, low_bits};

/// How many input bits a sweep takes, besides those of MODE.
const INPUT_BITS: u32 = 32;
const BLOCK_BITS: u32 = 10;
const BLOCK: usize = 1 << BLOCK_BITS;
/// Keeps blocks from lying whole pages apart, where they would contend for cache sets.
const PADDED: usize = BLOCK + 80;
/// Blocks in one task of a thread.
const TASK: u64 = 1 << 12;

#[derive(Clone)]
#[repr(align(64))]
struct Block([u32; PADDED]);

pub struct Sweep<'a> {
    steps: &'a [Step],
    /// For each step that is an input: the bits that matter, and how many lower counter bits there are.
    fields: Vec<(u32, u32)>,
    bits: u32,
    /// For each step that varies within a block, where its block is kept.
    slots: Vec<Option<usize>>,
    slot_count: usize,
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
        let (mut fields, mut bits) = (vec![(0, 0); steps.len()], 0);
        for modes in [false, true] {
            for (id, step) in steps.iter().enumerate() {
                if let Step::Input { bits: possible, is_mode } = *step
                    && is_mode == modes
                {
                    fields[id] = (possible & demanded[id], bits);
                    bits += fields[id].0.count_ones();
                }
            }
            if !modes && bits > INPUT_BITS {
                return None;
            }
        }

        let mut varying: Vec<u32> = Vec::with_capacity(steps.len());
        for (&step, &(mask, lower)) in steps.iter().zip(&fields) {
            let reached = operands(step).fold(0, |reached, operand| reached | varying[operand]);
            // Every bit up to the highest that varies.
            let below = low_bits(32 - reached.leading_zeros());
            varying.push(match step {
                Step::Input { .. } => deposit((BLOCK as u64 - 1) >> lower, mask),
                Step::Op(Op::Lt, a, _) if constant(steps, a).is_some_and(|c| !c & below == 0) => 0,
                Step::Op(op, _, b) => match (op, constant(steps, b)) {
                    (Op::And | Op::Shl | Op::Shr, Some(c)) => op.eval(reached, c),
                    (Op::Add, Some(c)) if c & below == 0 => reached,
                    (Op::Lt, Some(c)) if c & below == 0 => 0,
                    (Op::And | Op::Or | Op::Xor, _) => reached,
                    _ => u32::from(reached != 0).wrapping_neg(),
                },
                Step::Select(c, ..) if varying[c as usize] != 0 => u32::MAX,
                _ => reached,
            });
        }

        // Slots are used again once their step is dead, so that the blocks stay in the nearest cache.
        let mut last_use = vec![usize::MAX; steps.len()];
        (0..)
            .zip(steps)
            .for_each(|(id, &step)| operands(step).for_each(|operand| last_use[operand] = id));
        let (mut slots, mut free, mut slot_count) = (Vec::<Option<usize>>::new(), Vec::new(), 0);
        for (id, &step) in steps.iter().enumerate() {
            slots.push((varying[id] != 0).then(|| {
                free.pop().unwrap_or_else(|| {
                    slot_count += 1;
                    slot_count - 1
                })
            }));
            for operand in operands(step) {
                if last_use[operand] == id {
                    last_use[operand] = usize::MAX;
                    free.extend(slots[operand]);
                }
            }
        }
        Some(Sweep { steps, fields, bits, slots, slot_count })
    }

    pub fn inputs(&self) -> u64 {
        1 << self.bits
    }

    /// The first inputs that make the query 1, if any do.
    pub fn run(&self, progress: &dyn Progress) -> Option<Vec<u32>> {
        let blocks = self.inputs().div_ceil(BLOCK as u64);
        let low_parts: Vec<_> = (self.fields.iter())
            .map(|&(mask, lower)| {
                (mask != 0).then(|| {
                    Box::new(Block(std::array::from_fn(|i| deposit(i as u64 >> lower, mask))))
                })
            })
            .collect();
        // Tasks go out one by one, so that no thread is left with a long tail.
        let tasks = (0..blocks.div_ceil(TASK) as usize).into_par_iter().with_max_len(1);
        let counter = tasks.map(|task| task as u64).find_map_first(|task| {
            let range = task * TASK..blocks.min((task + 1) * TASK);
            progress.advance(self.inputs().min((range.end - range.start) * BLOCK as u64));
            let (mut firsts, mut slots) =
                (vec![0; self.steps.len()], vec![Block([0; PADDED]); self.slot_count]);
            Concrete::detect().vectorized(
                #[inline(always)]
                || {
                    for block in range {
                        let start = block << BLOCK_BITS;
                        if let Some(index) = self.block(start, &low_parts, &mut firsts, &mut slots)
                        {
                            return Some(start + index as u64);
                        }
                    }
                    None
                },
            )
        })?;
        let inputs = self
            .steps
            .iter()
            .zip(&self.fields)
            .filter(|(step, _)| matches!(step, Step::Input { .. }));
        Some(inputs.map(|(_, &(mask, lower))| deposit(counter >> lower, mask)).collect())
    }

    /// Runs the block of inputs from `start`. `firsts` gets each step's value for the first of them.
    #[inline(always)]
    fn block(
        &self,
        start: u64,
        low_parts: &[Option<Box<Block>>],
        firsts: &mut [u32],
        slots: &mut [Block],
    ) -> Option<usize> {
        for (id, &step) in self.steps.iter().enumerate() {
            let first = |id: Id| firsts[id as usize];
            let value = match step {
                Step::Const(bits) => bits,
                Step::Input { .. } => deposit(start >> self.fields[id].1, self.fields[id].0),
                Step::Op(op, a, b) => op.eval(first(a), first(b)),
                Step::Select(c, a, b) => u32::select(first(c), first(a), first(b)),
            };
            if let Some(slot) = self.slots[id] {
                let (below, rest) = slots.split_at_mut(slot);
                let (out, above) = rest.split_first_mut()?;
                let side = |id: Id| match self.slots[id as usize] {
                    None => Side::Same(first(id)),
                    Some(other) if other < slot => Side::Varying(&below[other]),
                    Some(other) => Side::Varying(&above[other - slot - 1]),
                };
                match (step, &low_parts[id]) {
                    (Step::Op(op, a, b), _) => apply(op, out, side(a), side(b)),
                    (Step::Select(c, a, b), _) => select(out, side(c), side(a), side(b)),
                    (_, Some(low)) => fill(out, |i| value | low.0[i]),
                    _ => {}
                }
            }
            firsts[id] = value;
        }
        let last = self.steps.len() - 1;
        match self.slots[last] {
            None => (firsts[last] != 0).then_some(0),
            Some(slot) if slots[slot].0[..BLOCK].iter().fold(0, |any, word| any | word) == 0 => {
                None
            }
            Some(slot) => slots[slot].0.iter().position(|&word| word != 0),
        }
    }
}

/// An operand over one block.
#[derive(Clone, Copy)]
enum Side<'a> {
    Same(u32),
    Varying(&'a Block),
}

#[inline(always)]
fn fill(out: &mut Block, value: impl Fn(usize) -> u32) {
    for (index, word) in out.0[..BLOCK].iter_mut().enumerate() {
        *word = value(index);
    }
}

/// Runs `$body` with `$side` turned into a function of the index, in a loop of its own for each kind.
macro_rules! indexed {
    ($side:ident => $body:expr) => {
        match $side {
            Side::Same(word) => {
                let $side = |_: usize| word;
                $body
            }
            Side::Varying(block) => {
                let $side = |index: usize| block.0[index];
                $body
            }
        }
    };
}

#[inline(always)]
fn apply(op: Op, out: &mut Block, a: Side<'_>, b: Side<'_>) {
    macro_rules! each {
        ($($op:ident)*) => {
            match op { $(Op::$op => indexed!(a => indexed!(b => fill(out, |i| Op::$op.eval(a(i), b(i))))),)* }
        };
    }
    each!(Add Sub Mul MulHi And Or Xor Shl Shr Sar Eq Lt LtSigned Min Max LeadingZeros CountOnes)
}

#[inline(always)]
fn select(out: &mut Block, condition: Side<'_>, yes: Side<'_>, no: Side<'_>) {
    match condition {
        Side::Same(condition) => {
            let chosen = if condition != 0 { yes } else { no };
            indexed!(chosen => fill(out, chosen))
        }
        Side::Varying(conditions) => {
            indexed!(yes => indexed!(no => fill(out, |i| u32::select(conditions.0[i], yes(i), no(i)))))
        }
    }
}
