//! Runs the passes of a chunk over blocks of inputs, in vector instructions.

use super::Field;
use super::chunk::{Pass, Program, Source};
use rjcheck_semantics::lanes::Concrete;
use rjcheck_semantics::word::{Op, Value};

const BLOCK: usize = 1 << 10;
/// Keeps blocks from lying whole pages apart, where they would contend for cache sets.
const PADDED: usize = BLOCK + 80;

#[derive(Clone)]
#[repr(align(64))]
struct Block([u32; PADDED]);

/// What one thread needs for chunks of `size` inputs.
pub struct Blocks<'a> {
    fields: &'a [Field],
    size: u64,
    /// For each input, the bits that differ within a block. A short chunk repeats to fill it.
    low_parts: Vec<Option<Box<Block>>>,
    slots: Vec<Block>,
}

impl<'a> Blocks<'a> {
    pub fn new(fields: &'a [Field], size: u64) -> Blocks<'a> {
        let low_part = |field: &Field| {
            (field.mask != 0)
                .then(|| Box::new(Block(std::array::from_fn(|i| field.at(i as u64 & (size - 1))))))
        };
        Blocks { fields, size, low_parts: fields.iter().map(low_part).collect(), slots: Vec::new() }
    }

    /// The first counter in the chunk from `start` for which the answer is not 0.
    pub fn search(&mut self, program: &Program, start: u64) -> Option<u64> {
        let answer = match program.answer {
            Source::Same(answer) => return (answer != 0).then_some(start),
            Source::Slot(slot) => slot,
        };
        self.slots.resize(self.slots.len().max(program.slots), Block([0; PADDED]));
        Concrete::detect().vectorized(
            #[inline(always)]
            || {
                for first in (start..start + self.size).step_by(BLOCK) {
                    for &(pass, slot) in &program.passes {
                        self.run(pass, slot, first);
                    }
                    let answers = &self.slots[answer].0[..BLOCK];
                    if answers.iter().fold(0, |any, word| any | word) != 0 {
                        return answers
                            .iter()
                            .position(|&word| word != 0)
                            .map(|i| first + i as u64);
                    }
                }
                None
            },
        )
    }

    #[inline(always)]
    fn run(&mut self, pass: Pass, slot: usize, first: u64) {
        let (below, rest) = self.slots.split_at_mut(slot);
        let (out, above) = rest.split_at_mut(1);
        let out = &mut out[0];
        let side = |source| match source {
            Source::Same(word) => Side::Same(word),
            Source::Slot(other) if other < slot => Side::Varying(&below[other]),
            Source::Slot(other) => Side::Varying(&above[other - slot - 1]),
        };
        match pass {
            Pass::Op(op, a, b) => apply(op, out, side(a), side(b)),
            Pass::Select(c, a, b) => select(out, side(c), side(a), side(b)),
            Pass::Input(id) => {
                let high = Side::Same(self.fields[id].at(first));
                let low = self.low_parts[id].as_deref().map_or(Side::Same(0), Side::Varying);
                or(out, low, high)
            }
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
fn or(out: &mut Block, a: Side<'_>, b: Side<'_>) {
    indexed!(a => indexed!(b => fill(out, |i| a(i) | b(i))))
}

#[inline(always)]
fn select(out: &mut Block, condition: Side<'_>, yes: Side<'_>, no: Side<'_>) {
    indexed!(condition => indexed!(yes => indexed!(no => {
        fill(out, |i| u32::select(condition(i), yes(i), no(i)))
    })))
}
