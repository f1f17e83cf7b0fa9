//! An executor that knows no instruction's meaning, as a second opinion on the validator.
//!
//! Each result is a hash of the operation and its sources, each branch goes by the hash of its
//! condition, and a loaded register holds rubbish until a wait covers the load. It shares only the
//! instruction table with the validator. Programs whose traces agree run the same operations on
//! the same values, along the paths tried.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rjcheck_equivalence::program::Image;
use rjcheck_semantics::hwreg::banks_after;
use rjcheck_semantics::isa::Waits;
use rjcheck_semantics::isa::{AccessKind, Banks, Counter, Flow, Instruction, Register};

const MOST_EFFECTS: usize = 160;
const MOST_STEPS: usize = 20_000;

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// An effect, with the earlier effects that no wait has covered by then.
#[derive(Debug)]
pub struct Effect {
    pub hash: u64,
    pub in_flight: Vec<(usize, Counter)>,
}

pub fn decode(bytes: &[u8]) -> Option<Instruction> {
    let words = bytes.as_chunks().0.iter().take(4).map(|&word| u32::from_le_bytes(word));
    Instruction::decode(&words.collect::<Vec<_>>()).ok()
}

struct Wave {
    seed: u64,
    registers: HashMap<Register, u64>,
    banks: Banks,
    /// Each unfinished effect on each of its counters, with the registers that it will write.
    in_flight: Vec<(usize, Counter, Vec<Register>)>,
    effects: Vec<Effect>,
}

impl Wave {
    fn read(&self, register: Register) -> u64 {
        let pending = self.in_flight.iter().any(|op| op.2.contains(&register));
        let value = self.registers.get(&register).copied().unwrap_or(hash((self.seed, register)));
        value ^ u64::from(pending)
    }

    fn wait(&mut self, waits: Waits) {
        for index in 0..self.in_flight.len() {
            let counter = self.in_flight[index].1;
            let later = self.in_flight[index + 1..].iter().filter(|op| op.1 == counter).count();
            // Scalar loads return in any order.
            let later = if counter == Counter::Km { 0 } else { later };
            if waits.counter(counter).is_some_and(|count| usize::from(count) <= later) {
                self.in_flight[index].0 = usize::MAX;
            }
        }
        self.in_flight.retain(|op| op.0 != usize::MAX);
    }

    /// Runs one instruction as an unknown function, and returns its hash.
    fn apply(&mut self, instruction: &Instruction) -> u64 {
        let operation = instruction.canonical();
        let sources =
            operation.accesses(self.banks).filter(|access| access.kind != AccessKind::Write);
        let sources: Vec<_> =
            sources.flat_map(|access| access.registers()).map(|r| self.read(r)).collect();
        let result = hash((operation.words(), sources));
        let writes =
            operation.accesses(self.banks).filter(|access| access.kind != AccessKind::Read);
        let written: Vec<_> = writes.flat_map(|access| access.registers()).collect();
        self.registers.extend(written.iter().map(|&register| (register, hash((result, register)))));
        if !operation.is_pure() && !matches!(operation.flow(), Flow::Branch(_)) {
            let in_flight = self.in_flight.iter().map(|op| (op.0, op.1)).collect();
            let counters = operation.counters().filter(|&counter| counter != Counter::X);
            self.in_flight
                .extend(counters.map(|counter| (self.effects.len(), counter, written.clone())));
            self.effects.push(Effect { hash: result, in_flight });
        }
        result
    }
}

/// The effects of a kernel that makes no calls. `spoil` names a register to garble, and where.
pub fn trace(image: &Image, entry: u64, seed: u64, spoil: Option<(u64, Register)>) -> Vec<Effect> {
    let (registers, banks, in_flight, effects) = Default::default();
    let mut wave = Wave { seed, registers, banks, in_flight, effects };
    let mut pc = entry;
    for _ in 0..MOST_STEPS {
        if let Some((_, register)) = spoil.filter(|spoil| spoil.0 == pc) {
            wave.registers.insert(register, !wave.read(register));
        }
        let instruction = image.bytes_at(pc).and_then(decode).expect("an instruction");
        pc += 4 * instruction.words().len() as u64;
        let name = instruction.mnemonic();
        let idle = ["s_wait_", "s_nop", "v_nop", "s_delay_alu", "s_sleep", "s_set_vgpr_msb"];
        match instruction.flow() {
            Flow::Next if idle.iter().any(|prefix| name.starts_with(prefix)) => {
                wave.wait(instruction.waits())
            }
            Flow::Next => drop(wave.apply(&instruction)),
            Flow::Jump(by) => pc = pc.wrapping_add_signed(by),
            Flow::Branch(by) => {
                let condition = instruction
                    .accesses(wave.banks)
                    .map(|access| wave.read(access.first))
                    .sum::<u64>();
                let taken = hash((name, condition, wave.effects.len())).is_multiple_of(2);
                pc = pc.wrapping_add_signed(if taken { by } else { 0 });
            }
            Flow::End => break,
            _ => panic!("`{instruction}` is a call"),
        }
        wave.banks = banks_after(&instruction, &Default::default(), wave.banks).unwrap();
        if wave.effects.len() >= MOST_EFFECTS {
            break;
        }
    }
    wave.effects
}
