//! The layout of a kernel descriptor, for all that read, write or compare one.

use std::ops::Range;

use crate::hwreg::FP16_OVFL;

pub const SIZE: usize = 64;
pub const ALIGNMENT: u64 = 64;
pub const ENTRY_ALIGNMENT: u64 = 256;
/// The unit of [`VGPR_GRANULES`].
pub const VGPR_GRANULE: u16 = 16;
/// The unit of [`PREFETCH_LINES`], in bytes.
pub const PREFETCH_LINE: u64 = 128;

pub type Bytes = [u8; SIZE];

/// A run of at most 64 bits of the descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: &'static str,
    /// Counted from the start of the descriptor.
    first_bit: usize,
    width: usize,
}

const fn field(name: &'static str, byte: usize, width: usize) -> Field {
    Field { name, first_bit: 8 * byte, width }
}

pub const GROUP_SIZE: Field = field("group_segment_fixed_size", 0, 32);
pub const PRIVATE_SIZE: Field = field("private_segment_fixed_size", 4, 32);
pub const KERNARG_SIZE: Field = field("kernarg_size", 8, 32);
pub const ENTRY_OFFSET: Field = field("kernel_code_entry_byte_offset", 16, 64);

pub const RSRC3: Field = field("compute_pgm_rsrc3", 44, 32);
pub const PREFETCH_LINES: Field = RSRC3.part("inst_pref_size", 4, 8);
pub const NAMED_BARRIERS: Field = RSRC3.part("named_barrier_count", 14, 3);

pub const RSRC1: Field = field("compute_pgm_rsrc1", 48, 32);
/// One less than their number.
pub const VGPR_GRANULES: Field = RSRC1.part("next_free_vgpr", 0, 6);
/// In the order of MODE's low byte.
pub const FLOAT_MODE: Field = RSRC1.part("float mode", 12, 8);
pub const ROUND_ROBIN: Field = RSRC1.part("round_robin_scheduling", 21, 1);
pub const DISABLE_PERF: Field = RSRC1.part("disable_perf", 23, 1);
pub const FP16_OVERFLOW: Field = RSRC1.part("fp16_overflow", 26, 1);
pub const MEMORY_ORDERED: Field = RSRC1.part("memory_ordered", 30, 1);
pub const FORWARD_PROGRESS: Field = RSRC1.part("forward_progress", 31, 1);

pub const RSRC2: Field = field("compute_pgm_rsrc2", 52, 32);
pub const PRIVATE_ENABLED: Field = RSRC2.part("enable_private_segment", 0, 1);
pub const USER_SGPR_COUNT: Field = RSRC2.part("user_sgpr_count", 1, 6);

pub const PROPERTIES: Field = field("kernel_code_properties", 56, 16);
/// A bit for each value that a wave can be given in its first SGPRs, in their order.
pub const USER_SGPR_ENABLES: Field = PROPERTIES.part("user SGPR enables", 0, 7);
pub const KERNARG_POINTER: Field = USER_SGPR_ENABLES.part("user_sgpr_kernarg_segment_ptr", 3, 1);
pub const WAVE32: Field = PROPERTIES.part("wavefront_size32", 10, 1);
pub const USES_DYNAMIC_STACK: Field = PROPERTIES.part("uses_dynamic_stack", 11, 1);

pub const PRELOAD: Field = field("kernarg_preload", 58, 16);
pub const PRELOAD_LENGTH: Field = PRELOAD.part("kernarg_preload_length", 0, 7);
pub const PRELOAD_OFFSET: Field = PRELOAD.part("kernarg_preload_offset", 7, 9);

pub const RESERVED: [Field; 5] = {
    const NAME: &str = "a reserved field";
    [
        field(NAME, 12, 32),
        field(NAME, 24, 64),
        field(NAME, 32, 64),
        field(NAME, 40, 32),
        field(NAME, 60, 32),
    ]
};

impl Field {
    const fn part(self, name: &'static str, bit: usize, width: usize) -> Field {
        assert!(bit + width <= self.width);
        Field { name, first_bit: self.first_bit + bit, width }
    }

    pub fn bits(self) -> Range<usize> {
        self.first_bit..self.first_bit + self.width
    }

    pub fn of(self, descriptor: &Bytes) -> u64 {
        let bit = |index: usize| u64::from(descriptor[index / 8] >> (index % 8) & 1);
        self.bits().rev().fold(0, |value, index| value << 1 | bit(index))
    }

    /// Stores as many of the low bits of `value` as fit.
    pub fn set(self, descriptor: &mut Bytes, value: u64) {
        for (shift, index) in self.bits().enumerate() {
            let byte = &mut descriptor[index / 8];
            *byte = *byte & !(1 << (index % 8)) | ((value >> shift & 1) as u8) << (index % 8);
        }
    }
}

/// How many VGPRs a wave gets.
pub fn vgprs(descriptor: &Bytes) -> u16 {
    (VGPR_GRANULES.of(descriptor) as u16 + 1) * VGPR_GRANULE
}

/// The float fields of MODE at launch, in their places.
pub fn mode(descriptor: &Bytes) -> u32 {
    (FLOAT_MODE.of(descriptor) | FP16_OVERFLOW.of(descriptor) << FP16_OVFL.offset) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setting_a_field_leaves_its_neighbours() {
        let mut bytes = [0xff; SIZE];
        FLOAT_MODE.set(&mut bytes, 0x15a);
        assert_eq!(bytes[48..52], 0xfff5_afff_u32.to_le_bytes());
        assert_eq!((FLOAT_MODE.of(&bytes), vgprs(&bytes)), (0x5a, 1024));
    }
}
