//! Inline constants and literals (§4.1).

use super::operand::Type;

const ZERO: u8 = 128;
const FIRST_FLOAT: u8 = 240;

/// The inline floats in code order: spelling, then f16, f32 and f64 bits.
const FLOATS: [(&str, u16, u32, u64); 9] = [
    ("0.5", 0x3800, 0x3f00_0000, 0x3fe0 << 48),
    ("-0.5", 0xb800, 0xbf00_0000, 0xbfe0 << 48),
    ("1.0", 0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    ("-1.0", 0xbc00, 0xbf80_0000, 0xbff0 << 48),
    ("2.0", 0x4000, 0x4000_0000, 0x4000 << 48),
    ("-2.0", 0xc000, 0xc000_0000, 0xc000 << 48),
    ("4.0", 0x4400, 0x4080_0000, 0x4010 << 48),
    ("-4.0", 0xc400, 0xc080_0000, 0xc010 << 48),
    ("0.15915494", 0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

/// The integer that an inline code stands for, unless it is a float.
pub fn inline_integer(code: u8) -> Option<i64> {
    match code {
        ZERO..=192 => Some(i64::from(code - ZERO)),
        193..=208 => Some(192 - i64::from(code)),
        _ => None,
    }
}

fn float(code: u8) -> (&'static str, u16, u32, u64) {
    FLOATS.get(usize::from(code.wrapping_sub(FIRST_FLOAT))).copied().unwrap_or_default()
}

pub fn float_spelling(code: u8, ty: Type) -> &'static str {
    if code == 248 && ty.is_64_bit() { "0.15915494309189532" } else { float(code).0 }
}

/// The dword, or for a 64-bit type the two dwords, that an inline constant puts on the bus.
pub fn inline_bits(code: u8, ty: Type) -> u64 {
    let (_, half, single, double) = float(code);
    match (inline_integer(code), ty) {
        (Some(integer), _) if ty.is_64_bit() => integer as u64,
        (Some(integer), _) => u64::from(integer as u32),
        (None, Type::B16 | Type::I16 | Type::F16 | Type::PkB16 | Type::PkF16) => half.into(),
        (None, _) if ty.is_64_bit() => double,
        (None, _) => single.into(),
    }
}

/// What a 32-bit literal supplies to an operand of this type.
pub fn widen(literal: u32, ty: Type) -> u64 {
    match ty {
        Type::I64 => i64::from(literal as i32) as u64,
        Type::F64 => u64::from(literal) << 32,
        _ => literal.into(),
    }
}

/// The inline code that LLVM writes for these bits. It takes integer 16-bit operands for 32-bit
/// ones here, and a bf16 constant for the top half of the f32 one.
pub fn inline_code(bits: u64, ty: Type) -> Option<u8> {
    let integer = match ty {
        _ if ty.is_64_bit() => bits as i64,
        Type::F16 | Type::Bf16 => i64::from(bits as i16),
        _ => i64::from(bits as i32),
    };
    match integer {
        0..=64 => return Some(ZERO + integer as u8),
        -16..0 => return Some((192 - integer) as u8),
        _ => {}
    }
    let position = FLOATS.iter().position(|&(_, half, single, double)| match ty {
        _ if ty.is_64_bit() => bits == double,
        Type::F16 => bits as u16 == half,
        Type::PkF16 => bits as u32 == u32::from(half),
        Type::Bf16 => u32::from(bits as u16) == single >> 16,
        Type::PkBf16 => bits as u32 == single >> 16,
        _ => bits as u32 == single,
    });
    position.map(|index| FIRST_FLOAT + index as u8)
}
