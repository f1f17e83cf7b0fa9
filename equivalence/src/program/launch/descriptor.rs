//! What a kernel descriptor gives a kernel, and what a translator may change in it.

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::descriptor::*;
use rjcheck_semantics::hwreg;

use super::limits::number;
use super::{Account, Kernel};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Never,
    /// Checked against the code and the processor's limits instead.
    Free,
    MayRise,
    MayFall,
}

/// A bit belongs to the first field that covers it.
const CHANGES: &[(Field, Change)] = &[
    (GROUP_SIZE, Change::Never),
    (PRIVATE_SIZE, Change::MayRise),
    (KERNARG_SIZE, Change::Never),
    (ENTRY_OFFSET, Change::Free),
    (PREFETCH_LINES, Change::Free),
    (NAMED_BARRIERS, Change::Never),
    (RSRC3, Change::Never),
    (VGPR_GRANULES, Change::Free),
    (FLOAT_MODE, Change::Never),
    // Once DX10_CLAMP and IEEE_MODE; on this processor they affect only scheduling and counters.
    (ROUND_ROBIN, Change::MayFall),
    (DISABLE_PERF, Change::MayFall),
    (FP16_OVERFLOW, Change::Never),
    (MEMORY_ORDERED, Change::MayRise),
    (FORWARD_PROGRESS, Change::MayRise),
    (RSRC1, Change::Never),
    (PRIVATE_ENABLED, Change::MayRise),
    (RSRC2, Change::Never),
    (WAVE32, Change::MayRise),
    (USES_DYNAMIC_STACK, Change::Never),
    (PROPERTIES, Change::Never),
    (PRELOAD, Change::Never),
];

fn changes() -> impl Iterator<Item = (Field, Change)> {
    CHANGES.iter().copied().chain(RESERVED.map(|field| (field, Change::Never)))
}

/// What a kernel is given to run with.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub vgprs: u16,
    /// Bytes for each lane; 0 if private memory is off.
    pub private_bytes: u64,
    /// What the metadata gives instead, which some runtimes go by; 0 if it is silent.
    pub noted_bytes: u64,
    pub dynamic_stack: bool,
    pub mode: Known,
}

impl Resources {
    /// For a function, whose caller could be any kernel.
    pub const UNKNOWN: Resources = Resources {
        vgprs: 1024,
        private_bytes: 0,
        noted_bytes: 0,
        dynamic_stack: true,
        mode: Known::ANY,
    };

    pub fn of(kernel: &Kernel) -> Resources {
        let get = |field: Field| field.of(&kernel.descriptor);
        Resources {
            vgprs: vgprs(&kernel.descriptor),
            private_bytes: get(PRIVATE_SIZE) * get(PRIVATE_ENABLED),
            noted_bytes: number(kernel, ".private_segment_fixed_size").unwrap_or(0),
            dynamic_stack: get(USES_DYNAMIC_STACK) != 0,
            mode: Known::masked(mode(&kernel.descriptor), 0xff | hwreg::FP16_OVFL.mask()),
        }
    }
}

/// Bytes for each lane, even if private memory is off.
pub(super) fn private_size(kernel: &Kernel) -> u64 {
    PRIVATE_SIZE.of(&kernel.descriptor)
}

/// How much code, from the entry on, is fetched at launch.
pub(super) fn prefetch_bytes(kernel: &Kernel) -> u64 {
    PREFETCH_LINES.of(&kernel.descriptor) * PREFETCH_LINE
}

pub(super) fn compare(b0: &Kernel, a0: &Kernel, account: &mut Account) {
    let mut claimed = [false; 8 * SIZE];
    for (field, change) in changes() {
        let [b0_value, a0_value] = [b0, a0].map(|kernel| field.of(&kernel.descriptor));
        let mut changed = false;
        for (shift, bit) in field.bits().enumerate() {
            changed |= !std::mem::replace(&mut claimed[bit], true)
                && (b0_value ^ a0_value) >> shift & 1 != 0;
        }
        let allowed = match change {
            Change::Never => false,
            Change::Free => true,
            Change::MayRise => a0_value > b0_value,
            Change::MayFall => a0_value < b0_value,
        };
        if changed && !allowed {
            account.refute(format!(
                "the descriptor changes {} from {b0_value:#x} to {a0_value:#x}",
                field.name
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_has_a_field() {
        assert!((0..8 * SIZE).all(|bit| changes().any(|(field, _)| field.bits().contains(&bit))));
    }
}
