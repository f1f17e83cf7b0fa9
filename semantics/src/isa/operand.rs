//! Decoded operands.

use super::constant;
use super::register::{Banks, Role, Sgpr, Vgpr};

/// What an operand is for, whatever field encodes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// The main result, scalar or vector; also loaded data and returned values.
    Dst,
    /// A compare mask or carry out; `exec_lo` for `v_cmpx`.
    Sdst,
    /// The first source; matrix A; the register source of a SOPK and the value of `s_setreg`.
    Src0,
    /// The second source; matrix B; the constant of `fmamk`.
    Src1,
    /// The third source; matrix C or the sparse index; a mask or carry in; the constant of `fmaak`.
    Src2,
    ScaleA,
    ScaleB,
    /// The address in VGPRs.
    Addr,
    /// The scalar base or the buffer resource.
    Saddr,
    Soffset,
    Data0,
    Data1,
    /// The LDS address of an async transfer.
    LdsAddr,
    Group0,
    Group1,
    Group2,
    Group3,
}

/// Where an operand's bits come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// The register number within its bank.
    Vgpr(u8),
    Scalar(Sgpr),
    /// An inline constant, by operand code.
    Inline(u8),
    /// The literal, already widened if the operand has 64 bits.
    Literal(u64),
    Scc,
    FlatScratchBaseLo,
    FlatScratchBaseHi,
    /// `src_shared_base` or `src_shared_limit`, by operand code.
    Aperture(u8),
}

/// Source operand codes (§4.1) that stand for extra words instead of a value.
pub(super) mod code {
    pub const DPP8: u32 = 233;
    pub const DPP8_FI: u32 = 234;
    pub const DPP16: u32 = 250;
    pub const LITERAL64: u32 = 254;
    pub const LITERAL32: u32 = 255;
}

/// The read-only scalar sources, as LLVM names them.
pub(super) const SPECIAL_SOURCES: [(&str, Value); 5] = [
    ("src_scc", Value::Scc),
    ("src_flat_scratch_base_lo", Value::FlatScratchBaseLo),
    ("src_flat_scratch_base_hi", Value::FlatScratchBaseHi),
    ("src_shared_base", Value::Aperture(235)),
    ("src_shared_limit", Value::Aperture(236)),
];

impl Value {
    /// The value of a 9-bit source code. Literal, DPP and reserved codes have none.
    #[inline]
    pub(super) fn from_code(code: u32) -> Option<Value> {
        Some(match code {
            256.. => Value::Vgpr(code as u8),
            0..128 => Value::Scalar(Sgpr(code as u8)),
            128..=208 | 240..=248 => Value::Inline(code as u8),
            230 => Value::FlatScratchBaseLo,
            231 => Value::FlatScratchBaseHi,
            235 | 236 => Value::Aperture(code as u8),
            253 => Value::Scc,
            _ => return None,
        })
    }

    pub(super) fn code(self) -> u32 {
        match self {
            Value::Vgpr(number) => 256 + u32::from(number),
            Value::Scalar(Sgpr(code)) | Value::Inline(code) | Value::Aperture(code) => code.into(),
            Value::FlatScratchBaseLo => 230,
            Value::FlatScratchBaseHi => 231,
            Value::Scc => 253,
            Value::Literal(_) => code::LITERAL32,
        }
    }
}

/// An operand's data type, as far as constants and modifiers depend on it. For a matrix C or D it
/// is the type of one dword.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    B16,
    I16,
    F16,
    Bf16,
    B32,
    F32,
    PkB16,
    PkF16,
    PkBf16,
    B64,
    I64,
    F64,
    PkF32,
    /// One bit per lane.
    Mask,
    /// Other wide data.
    Tuple,
}

impl Type {
    pub(super) fn is_16_bit(self) -> bool {
        matches!(self, Type::B16 | Type::I16 | Type::F16 | Type::Bf16)
    }

    pub(super) fn is_64_bit(self) -> bool {
        matches!(self, Type::B64 | Type::I64 | Type::F64)
    }

    pub(super) fn is_single_float(self) -> bool {
        matches!(self, Type::F16 | Type::Bf16 | Type::F32 | Type::F64)
    }

    pub(super) fn is_float(self) -> bool {
        self.is_single_float() || matches!(self, Type::PkF16 | Type::PkBf16 | Type::PkF32)
    }
}

/// One operand of a decoded instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub slot: Slot,
    pub value: Value,
    pub ty: Type,
    pub dwords: u8,
    /// Whose bank a VGPR in this place takes. Scale operands have none: they are in bank 0.
    pub role: Option<Role>,
    /// A 16-bit operand uses the high half. Packed operands use `OpSel` and `OpSelHi` instead.
    pub high: bool,
    pub neg: bool,
    pub abs: bool,
}

impl Operand {
    /// The bits that an inline constant or literal supplies, before `neg` and `abs`. A 16-bit
    /// operand gets a whole dword, from which `high` selects as it does from a register.
    pub fn constant(&self) -> Option<u64> {
        let supplied = match self.value {
            Value::Inline(code) => constant::inline_bits(code, self.ty),
            Value::Literal(bits) => bits,
            _ => return None,
        };
        Some(if self.ty == Type::PkF32 { supplied | supplied << 32 } else { supplied })
    }

    /// The physical number of the operand's first VGPR.
    #[inline]
    pub fn vgpr(&self, banks: Banks) -> Option<Vgpr> {
        let Value::Vgpr(number) = self.value else { return None };
        let bank = self.role.map_or(0, |role| banks.of(role));
        Some(Vgpr(u16::from(bank) << 8 | u16::from(number)))
    }
}
