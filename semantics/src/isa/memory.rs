//! What a row says about an opcode's use of memory.

use super::encoding::Encoding;
use super::operand::{Slot, Type};
use super::row::{Flag, Row, expect};
use crate::float::{BF16, F16, Format};

/// How an instruction finds its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    Lds,
    Global,
    Scratch,
    /// Global memory, LDS or scratch, by the address of each lane.
    Flat,
    Buffer,
    /// Through the scalar data cache or the instruction cache.
    Scalar,
    ScalarBuffer,
    /// A tile that a descriptor names.
    Tensor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Load,
    Store,
    Atomic(Update),
    /// An async or tensor transfer from global memory.
    ToLds,
    /// An async or tensor transfer to global memory.
    FromLds,
    /// Fetches data or an address translation, and returns nothing.
    Prefetch,
    /// Writes a cache back or invalidates it.
    Cache,
}

/// What an atomic does to the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    Swap,
    CompareSwap,
    ConditionalSwap,
    Add,
    FloatAdd,
    PackedAdd(Format),
    MinNum,
    MaxNum,
    Sub,
    ReverseSub,
    ClampedSub,
    ConditionalSub,
    Min,
    Max,
    And,
    Or,
    Xor,
    MaskOr,
    Increment,
    Decrement,
    Append,
    Consume,
    BarrierArrive,
}

const UPDATES: [(&str, Update); 24] = [
    ("swap", Update::Swap),
    ("compare_swap", Update::CompareSwap),
    ("conditional_swap", Update::ConditionalSwap),
    ("add", Update::Add),
    ("float_add", Update::FloatAdd),
    ("pk_add_f16", Update::PackedAdd(F16)),
    ("pk_add_bf16", Update::PackedAdd(BF16)),
    ("min_num", Update::MinNum),
    ("max_num", Update::MaxNum),
    ("sub", Update::Sub),
    ("reverse_sub", Update::ReverseSub),
    ("clamped_sub", Update::ClampedSub),
    ("conditional_sub", Update::ConditionalSub),
    ("min", Update::Min),
    ("max", Update::Max),
    ("and", Update::And),
    ("or", Update::Or),
    ("xor", Update::Xor),
    ("mask_or", Update::MaskOr),
    ("increment", Update::Increment),
    ("decrement", Update::Decrement),
    ("append", Update::Append),
    ("consume", Update::Consume),
    ("barrier_arrive", Update::BarrierArrive),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addressing {
    Single,
    /// By the lane's number, with no address VGPR.
    Addtid,
    /// Two offsets, in units of this many elements.
    Two(u32),
    /// The dwords that M0 picks from 32.
    Block,
}

/// Where the data lies in its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    Dwords,
    /// In the half of one VGPR that starts at this bit.
    Half(u32),
    /// Spread over the lanes in elements of this many bits.
    Transposed(u32),
}

/// How much a lane moves at one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Width {
    /// 0 for a tile, a prefetch and a cache operation.
    pub bytes: u8,
    pub signed: bool,
    pub placement: Placement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub segment: Segment,
    pub kind: MemoryKind,
    pub addressing: Addressing,
    pub width: Width,
    /// M0 holds a multicast mask.
    pub cluster: bool,
    /// It also sets a monitor on its cache line.
    pub monitor: bool,
}

impl Memory {
    pub(super) fn parse(row: &Row, section: Encoding) -> Option<Memory> {
        let sized = [
            ("load", MemoryKind::Load),
            ("store", MemoryKind::Store),
            ("to_lds", MemoryKind::ToLds),
            ("from_lds", MemoryKind::FromLds),
        ];
        let (kind, size) = match row.list("atomic") {
            Some([update, size]) => (MemoryKind::Atomic(expect(&UPDATES, update)), size),
            None if row.has(Flag::Prefetch) => (MemoryKind::Prefetch, "b0"),
            None if row.has(Flag::CacheOp) => (MemoryKind::Cache, "b0"),
            None => sized.iter().find_map(|&(key, kind)| Some((kind, row.value(key)?)))?,
        };
        let has_resource = row.operands().any(|it| (it.slot, it.ty) == (Slot::Saddr, Type::Tuple));
        let segment = match section {
            Encoding::Ds => Segment::Lds,
            Encoding::Global => Segment::Global,
            Encoding::Scratch => Segment::Scratch,
            Encoding::Flat => Segment::Flat,
            Encoding::Buffer => Segment::Buffer,
            Encoding::Image => Segment::Tensor,
            _ if has_resource => Segment::ScalarBuffer,
            _ => Segment::Scalar,
        };
        let addressing = match row.number("two_addresses") {
            Some(stride) => Addressing::Two(stride),
            None if row.has(Flag::Addtid) => Addressing::Addtid,
            None if row.has(Flag::Block) => Addressing::Block,
            None => Addressing::Single,
        };
        let placement = match row.value("half") {
            Some(half) => Placement::Half(expect(&[("lo", 0), ("hi", 16)], half)),
            None => row.number("transposes").map_or(Placement::Dwords, Placement::Transposed),
        };
        let bits: u16 = if size == "tile" { 0 } else { size[1..].parse().expect("a size") };
        let width = Width { bytes: (bits / 8) as u8, signed: size.starts_with('i'), placement };
        let (cluster, monitor) = (row.has(Flag::Cluster), row.has(Flag::Monitor));
        Some(Memory { segment, kind, addressing, width, cluster, monitor })
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.kind, MemoryKind::Atomic(_))
    }
}
