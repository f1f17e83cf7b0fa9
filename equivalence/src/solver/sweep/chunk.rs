//! What is left of a query once the upper bits of the counter are fixed.

use super::{Field, Id, Step, operands};
use rjcheck_semantics::word::{Op, Value, low_bits};

/// Where a pass finds an operand.
#[derive(Clone, Copy)]
pub enum Source {
    Same(u32),
    Slot(usize),
}

#[derive(Clone, Copy)]
pub enum Pass {
    /// The input at this step.
    Input(usize),
    Op(Op, Source, Source),
    Select(Source, Source, Source),
}

pub struct Program {
    /// Each pass, and the slot that it writes, which is none that it reads.
    pub passes: Vec<(Pass, usize)>,
    pub slots: usize,
    pub answer: Source,
}

/// A step over one chunk.
#[derive(Clone, Copy)]
struct Reach {
    /// Its value for the first input.
    first: u32,
    /// The bits that can differ from that.
    varying: u32,
    /// The step that computes it: itself, unless it is a select that always goes one way.
    home: usize,
}

impl Reach {
    fn least(self) -> u32 {
        self.first & !self.varying
    }

    fn most(self) -> u32 {
        self.first | self.varying
    }
}

/// The bits of `op` that can vary.
fn varying(op: Op, a: Reach, b: Reach) -> u32 {
    let either = a.varying | b.varying;
    let up_to_highest = low_bits(32 - either.leading_zeros());
    match op {
        _ if either == 0 => 0,
        Op::And => either & a.most() & b.most(),
        Op::Or => either & !a.least() & !b.least(),
        Op::Xor => either,
        Op::Shl | Op::Shr if b.varying == 0 => op.eval(a.varying, b.first),
        // Nothing carries out of the bits that vary.
        Op::Add if b.most() & up_to_highest == 0 => either,
        Op::Eq => u32::from((a.first ^ b.first) & !either == 0),
        Op::Lt => u32::from(a.least() < b.most() && a.most() >= b.least()),
        _ => u32::MAX,
    }
}

fn reaches(steps: &[Step], fields: &[Field], start: u64, size: u64) -> Vec<Reach> {
    let mut all: Vec<Reach> = Vec::with_capacity(steps.len());
    for (home, (&step, field)) in steps.iter().zip(fields).enumerate() {
        let of = |id: Id| all[id as usize];
        let reach = |first, varying| Reach { first, varying, home };
        all.push(match step {
            Step::Const(bits) => reach(bits, 0),
            Step::Input { .. } => reach(field.at(start), field.at(size - 1)),
            Step::Op(op, a, b) => {
                reach(op.eval(of(a).first, of(b).first), varying(op, of(a), of(b)))
            }
            Step::Select(c, a, b) if of(c).varying == 0 => of(if of(c).first != 0 { a } else { b }),
            Step::Select(c, a, b) => {
                reach(u32::select(of(c).first, of(a).first, of(b).first), u32::MAX)
            }
        });
    }
    all
}

/// The passes that compute the answer for the `size` inputs from `start`.
pub fn program(steps: &[Step], fields: &[Field], start: u64, size: u64) -> Program {
    let reaches = reaches(steps, fields, start, size);
    let computed = |id: usize| (reaches[id].varying != 0).then_some(reaches[id].home);
    let last = steps.len() - 1;
    let mut last_use = vec![None; steps.len()];
    computed(last).into_iter().for_each(|id| last_use[id] = Some(steps.len()));
    for id in (0..steps.len()).rev() {
        if last_use[id].is_some() {
            for operand in operands(steps[id]).filter_map(computed) {
                last_use[operand].get_or_insert(id);
            }
        }
    }

    // Slots are used again once their step is dead, so that the blocks stay in the nearest cache.
    let (mut slot_of, mut free) = (vec![0; steps.len()], Vec::new());
    let source = |id: Id, slot_of: &[usize]| match computed(id as usize) {
        Some(home) => Source::Slot(slot_of[home]),
        None => Source::Same(reaches[id as usize].first),
    };
    let (mut passes, mut slots) = (Vec::new(), 0);
    for (id, &step) in steps.iter().enumerate() {
        if last_use[id].is_none() {
            continue;
        }
        slot_of[id] = free.pop().unwrap_or(slots);
        slots = slots.max(slot_of[id] + 1);
        let of = |id| source(id, &slot_of);
        let pass = match step {
            Step::Op(op, a, b) => Pass::Op(op, of(a), of(b)),
            Step::Select(c, a, b) => Pass::Select(of(c), of(a), of(b)),
            _ => Pass::Input(id),
        };
        passes.push((pass, slot_of[id]));
        for operand in operands(step).filter_map(computed) {
            if last_use[operand].take_if(|user| *user == id).is_some() {
                free.push(slot_of[operand]);
            }
        }
    }
    Program { passes, slots, answer: source(last as Id, &slot_of) }
}
