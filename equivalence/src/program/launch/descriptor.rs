//! Kernel descriptors, and what a translator may change in them.

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::hwreg;

use super::{Account, Kernel};

pub(super) const PREFETCH_LINE: u64 = 128;
pub(super) const VGPR_GRANULE: u16 = 16;
pub const ENTRY_ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Never,
    /// Checked against the code and the processor's limits instead.
    Free,
    MayRise,
    MayFall,
}

#[derive(Clone, Copy)]
struct Field {
    name: &'static str,
    /// Counted from the start of the descriptor.
    first_bit: usize,
    width: usize,
    change: Change,
}

const fn field(name: &'static str, byte: usize, bit: usize, width: usize, change: Change) -> Field {
    Field { name, first_bit: 8 * byte + bit, width, change }
}

const RSRC3: usize = 44;
const RSRC1: usize = 48;
const RSRC2: usize = 52;
const PROPERTIES: usize = 56;

const PRIVATE_SIZE: Field = field("private_segment_fixed_size", 4, 0, 32, Change::MayRise);
const PREFETCH_LINES: Field = field("inst_pref_size", RSRC3, 4, 8, Change::Free);
const VGPR_GRANULES: Field = field("next_free_vgpr", RSRC1, 0, 6, Change::Free);
const FLOAT_MODE: Field = field("float mode", RSRC1, 12, 8, Change::Never);
const FP16_OVERFLOW: Field = field("fp16_overflow", RSRC1, 26, 1, Change::Never);
const PRIVATE_ENABLED: Field = field("enable_private_segment", RSRC2, 0, 1, Change::MayRise);
const DYNAMIC_STACK: Field = field("uses_dynamic_stack", PROPERTIES, 11, 1, Change::Never);

/// A bit belongs to the first field that covers it.
const FIELDS: &[Field] = &[
    field("group_segment_fixed_size", 0, 0, 32, Change::Never),
    PRIVATE_SIZE,
    field("kernarg_size", 8, 0, 32, Change::Never),
    field("kernel_code_entry_byte_offset", 16, 0, 64, Change::Free),
    PREFETCH_LINES,
    field("named_barrier_count", RSRC3, 14, 3, Change::Never),
    field("compute_pgm_rsrc3", RSRC3, 0, 32, Change::Never),
    VGPR_GRANULES,
    FLOAT_MODE,
    // Once DX10_CLAMP and IEEE_MODE; on this processor they affect only scheduling and counters.
    field("round_robin_scheduling", RSRC1, 21, 1, Change::MayFall),
    field("disable_perf", RSRC1, 23, 1, Change::MayFall),
    FP16_OVERFLOW,
    field("memory_ordered", RSRC1, 30, 1, Change::MayRise),
    field("forward_progress", RSRC1, 31, 1, Change::MayRise),
    field("compute_pgm_rsrc1", RSRC1, 0, 32, Change::Never),
    PRIVATE_ENABLED,
    field("compute_pgm_rsrc2", RSRC2, 0, 32, Change::Never),
    field("wavefront_size32", PROPERTIES, 10, 1, Change::MayRise),
    DYNAMIC_STACK,
    field("kernel_code_properties", PROPERTIES, 0, 16, Change::Never),
    field("kernarg_preload", 58, 0, 16, Change::Never),
    field("a reserved field", 12, 0, 32, Change::Never),
    field("a reserved field", 24, 0, 64, Change::Never),
    field("a reserved field", 32, 0, 64, Change::Never),
    field("a reserved field", 40, 0, 32, Change::Never),
    field("a reserved field", 60, 0, 32, Change::Never),
];

impl Field {
    fn bits(self) -> std::ops::Range<usize> {
        self.first_bit..self.first_bit + self.width
    }

    fn of(self, descriptor: &[u8; 64]) -> u64 {
        let bit = |index: usize| u64::from(descriptor[index / 8] >> (index % 8) & 1);
        self.bits().rev().fold(0, |value, index| value << 1 | bit(index))
    }
}

/// What a kernel is given to run with.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub vgprs: u16,
    /// Bytes for each lane; 0 if private memory is off.
    pub private_bytes: u64,
    pub dynamic_stack: bool,
    pub mode: Known,
}

impl Resources {
    /// For a function, whose caller could be any kernel.
    pub const UNKNOWN: Resources =
        Resources { vgprs: 1024, private_bytes: 0, dynamic_stack: true, mode: Known::ANY };

    pub fn of(kernel: &Kernel) -> Resources {
        let get = |field: Field| field.of(&kernel.descriptor);
        let overflow = (get(FP16_OVERFLOW) as u32) << hwreg::FP16_OVFL.offset;
        Resources {
            vgprs: (get(VGPR_GRANULES) as u16 + 1) * VGPR_GRANULE,
            private_bytes: get(PRIVATE_SIZE) * get(PRIVATE_ENABLED),
            dynamic_stack: get(DYNAMIC_STACK) != 0,
            mode: Known::masked(get(FLOAT_MODE) as u32 | overflow, 0xff | hwreg::FP16_OVFL.mask()),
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
    let mut claimed = [false; 512];
    for field in FIELDS {
        let [old, new] = [b0, a0].map(|kernel| field.of(&kernel.descriptor));
        let mut changed = false;
        for (shift, bit) in field.bits().enumerate() {
            changed |= !std::mem::replace(&mut claimed[bit], true) && (old ^ new) >> shift & 1 != 0;
        }
        let allowed = match field.change {
            Change::Never => false,
            Change::Free => true,
            Change::MayRise => new > old,
            Change::MayFall => new < old,
        };
        if changed && !allowed {
            account
                .refute(format!("the descriptor changes {} from {old:#x} to {new:#x}", field.name));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_has_a_field() {
        assert!((0..512).all(|bit| FIELDS.iter().any(|field| field.bits().contains(&bit))));
    }
}
