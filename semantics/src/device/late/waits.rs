//! What an instruction waits for before it issues.
//!
//! The guide says little about XCNT, so what drains it is taken from LLVM's wait insertion.

use crate::isa::{Counter, Flow, Instruction, Op, Unit};
use crate::word::Word;

/// MODE.REPLAY_MODE. While it is clear, only one group of consecutive accesses can be replayed.
const MULTI_GROUP_BIT: u32 = 25;

/// All but XCNT, which counts translations.
pub const COMPLETION_COUNTERS: [Counter; 6] =
    [Counter::Load, Counter::Store, Counter::Ds, Counter::Km, Counter::Async, Counter::Tensor];

/// The most that `counter` can hold (§5.7.1).
pub fn capacity(counter: Counter) -> u32 {
    if counter == Counter::Km { 31 } else { 63 }
}

pub fn needs_translation(instruction: &Instruction) -> bool {
    instruction.counters().any(|counter| counter == Counter::X)
}

/// How high each counter may be when `instruction` runs. `s_endpgm` waits for everything.
pub fn limits(instruction: &Instruction) -> Vec<(Counter, u32)> {
    let (waits, ends) = (instruction.waits(), instruction.flow() == Flow::End);
    let limit = |counter| if ends { Some(0) } else { waits.counter(counter).map(u32::from) };
    let counters = [Counter::X].into_iter().chain(COMPLETION_COUNTERS);
    counters.filter_map(|counter| Some((counter, limit(counter)?))).collect()
}

/// Whether `instruction` drains XCNT, when that counts accesses of the unit `group`.
pub fn ends_replay(instruction: &Instruction, group: Unit, mode: Word<u32>) -> bool {
    let unit = instruction.unit();
    if mode.0 >> MULTI_GROUP_BIT & 1 == 0 {
        return !needs_translation(instruction) || unit != group;
    }
    if needs_translation(instruction) {
        return (unit == Unit::Smem) != (group == Unit::Smem);
    }
    instruction.flow() != Flow::Next
        || instruction.is_barrier()
        || instruction.is_message()
        || matches!(
            instruction.op(),
            Op::S_GETREG_B32 | Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32 | Op::S_SET_VGPR_MSB
        )
}
