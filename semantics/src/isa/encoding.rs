//! The microcode formats of chapter 14: how to recognise each, and where its fields are.

use super::operand::Slot;
use super::register::{Role, Sgpr};

/// An instruction's words. No instruction has more than four; the rest are zero.
pub type Words = [u32; 4];

/// A run of bits within one word, numbered across words as in the guide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub low: u8,
    pub width: u8,
}

/// The guide's `[high:low]`.
pub const fn bits(high: u8, low: u8) -> Field {
    Field { low, width: high - low + 1 }
}

pub const fn bit(position: u8) -> Field {
    bits(position, position)
}

impl Field {
    #[inline]
    pub const fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }

    #[inline]
    pub fn get(self, words: &Words) -> u32 {
        words[usize::from(self.low / 32 % 4)] >> (self.low % 32) & self.max()
    }

    /// Stores as many low bits of `value` as fit.
    pub fn set(self, words: &mut Words, value: u32) {
        let (word, shift) = (&mut words[usize::from(self.low / 32)], self.low % 32);
        *word = *word & !(self.max() << shift) | (value & self.max()) << shift;
    }

    pub fn fill(self, words: &mut Words) {
        self.set(words, u32::MAX);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    /// Also VOP3SD, which an opcode with both a vector and a mask result uses.
    Vop3,
    Vop3p,
    Vop3px2,
    VopdX,
    VopdY,
    Vopd3X,
    Vopd3Y,
    Ds,
    Buffer,
    Flat,
    Scratch,
    Global,
    Image,
}

use Encoding::*;

/// How a field names an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// An operand code of 7, 8 or 9 bits.
    Code(Field),
    Vgpr(Field),
    /// SMEM's SBASE, which omits the low bit.
    SgprPair(Field),
    /// VOPD's VDSTY, whose low bit is the opposite of VDSTX's.
    DualDst(Field),
    Implied(Sgpr),
    /// The literal that always follows the opcode.
    Literal,
}

pub const VOPD_DST_X: Field = bits(63, 56);

impl Place {
    pub fn field(self) -> Option<Field> {
        match self {
            Place::Code(field)
            | Place::Vgpr(field)
            | Place::SgprPair(field)
            | Place::DualDst(field) => Some(field),
            Place::Implied(_) | Place::Literal => None,
        }
    }
}

impl Encoding {
    pub const COUNT: usize = Image as usize + 1;

    /// The format of an instruction with this first word. A VOPD gives its X half, and a scale
    /// prefix gives VOP3P.
    #[inline]
    pub fn of(word: u32) -> Option<Encoding> {
        Some(match word >> 24 {
            0x00..=0x7b => Vop2,
            0x7c | 0x7d => Vopc,
            0x7e | 0x7f => Vop1,
            0x80..=0xaf => Sop2,
            0xb0..=0xbf => match word >> 23 {
                0x17d => Sop1,
                0x17e => Sopc,
                0x17f => Sopp,
                _ => Sopk,
            },
            0xc4..=0xc7 => Buffer,
            0xc8..=0xcb => VopdX,
            0xcc => Vop3p,
            0xcf => Vopd3X,
            0xd0..=0xd3 => Image,
            0xd4..=0xd7 => Vop3,
            0xd8..=0xdb => Ds,
            0xec => Flat,
            0xed => Scratch,
            0xee => Global,
            0xf4..=0xf7 => Smem,
            _ => return None,
        })
    }

    /// The first word's ENCODING bits, the OP field, and the words before any literal or DPP word.
    #[inline]
    const fn layout(self) -> (u32, Field, u8) {
        match self {
            Sop2 => (0x8000_0000, bits(29, 23), 1),
            Sopk => (0xb000_0000, bits(27, 23), 1),
            Sop1 => (0xbe80_0000, bits(15, 8), 1),
            Sopc => (0xbf00_0000, bits(22, 16), 1),
            Sopp => (0xbf80_0000, bits(22, 16), 1),
            Smem => (0xf400_0000, bits(18, 13), 2),
            Vop2 => (0, bits(30, 25), 1),
            Vop1 => (0x7e00_0000, bits(16, 9), 1),
            Vopc => (0x7c00_0000, bits(24, 17), 1),
            Vop3 => (0xd400_0000, bits(25, 16), 2),
            Vop3p => (0xcc00_0000, bits(23, 16), 2),
            Vop3px2 => (0xcc00_0000, bits(87, 80), 4),
            VopdX => (0xc800_0000, bits(25, 22), 2),
            VopdY => (0xc800_0000, bits(21, 17), 2),
            Vopd3X => (0xcf00_0000, bits(23, 18), 3),
            Vopd3Y => (0xcf00_0000, bits(17, 12), 3),
            Ds => (0xd800_0000, bits(25, 18), 2),
            Buffer => (0xc400_0000, bits(21, 14), 3),
            Flat => (0xec00_0000, bits(21, 14), 3),
            Scratch => (0xed00_0000, bits(21, 14), 3),
            Global => (0xee00_0000, bits(21, 14), 3),
            Image => (0xd000_0000, bits(21, 14), 3),
        }
    }

    #[inline]
    pub fn op(self) -> Field {
        self.layout().1
    }

    #[inline]
    pub fn length(self) -> u8 {
        self.layout().2
    }

    /// The words of this opcode with every operand field as LLVM leaves it when unused. A VOP3PX2
    /// number is the prefix's opcode and then the body's, a byte each.
    pub fn blank(self, number: u16) -> Words {
        let mut words = [self.layout().0, 0, 0, 0];
        self.op().set(&mut words, number.into());
        match self {
            Vop3px2 => {
                Vop3p.op().set(&mut words, u32::from(number >> 8));
                words[2] |= Vop3p.layout().0;
            }
            Flat | Scratch | Global => bits(6, 0).set(&mut words, Sgpr::NULL.0.into()),
            _ => {}
        }
        words
    }

    /// The VOP3 opcode of a VOPC, VOP2 or VOP1 opcode.
    pub fn promote(self, number: u16) -> Option<u16> {
        match self {
            Vopc => Some(number),
            Vop2 => Some(number + 0x100),
            Vop1 => Some(number + 0x180),
            _ => None,
        }
    }

    pub fn is_short_vector(self) -> bool {
        matches!(self, Vop1 | Vop2 | Vopc)
    }

    pub fn is_scalar_alu(self) -> bool {
        matches!(self, Sop2 | Sopk | Sop1 | Sopc)
    }

    pub fn is_flat(self) -> bool {
        matches!(self, Flat | Scratch | Global)
    }

    pub fn is_dual(self) -> bool {
        matches!(self, VopdX | VopdY | Vopd3X | Vopd3Y)
    }

    pub fn is_vector_alu(self) -> bool {
        self.is_short_vector() || self.is_dual() || matches!(self, Vop3 | Vop3p | Vop3px2)
    }

    /// The format of the Y half that goes with this X half.
    #[inline]
    pub fn y_half(self) -> Option<Encoding> {
        match self {
            VopdX => Some(VopdY),
            Vopd3X => Some(Vopd3Y),
            _ => None,
        }
    }

    pub fn takes_literal64(self) -> bool {
        self.is_short_vector() || matches!(self, Sop1 | Sop2 | Sopc)
    }

    /// Where this format keeps a slot, and whose bank applies to it (§3.3.2.3).
    pub fn place(self, slot: Slot) -> Option<(Place, Option<Role>)> {
        let scalar = |high, low| Some((Place::Code(bits(high, low)), None));
        let code = |low, role| Some((Place::Code(bits(low + 8, low)), Some(role)));
        let vgpr = |low, role| Some((Place::Vgpr(bits(low + 7, low)), Some(role)));
        match (self, slot) {
            (Sop2 | Sopk | Sop1, Slot::Dst) | (Sopk, Slot::Src0) => scalar(22, 16),
            (Sop2 | Sop1 | Sopc, Slot::Src0) => scalar(7, 0),
            (Sop2 | Sopc, Slot::Src1) | (Sop2, Slot::Src2) => scalar(15, 8),
            (Smem, Slot::Dst) => scalar(12, 6),
            (Smem, Slot::Saddr) => Some((Place::SgprPair(bits(5, 0)), None)),
            (Smem, Slot::Soffset) => scalar(63, 57),

            (Vop1 | Vop2, Slot::Dst) => vgpr(17, Role::Dst),
            (Vop2 | Vopc, Slot::Sdst) => Some((Place::Implied(Sgpr::VCC_LO), None)),
            (Vop1 | Vop2 | Vopc | VopdX | Vopd3X, Slot::Src0) => code(0, Role::Src0),
            (Vop2 | Vopc | VopdX, Slot::Src1) => vgpr(9, Role::Src1),
            (Vop2 | VopdX, Slot::Src2) => vgpr(9, Role::Src2),
            (Vop3 | Vop3p, Slot::Dst) => vgpr(0, Role::Dst),
            (Vop3, Slot::Sdst) => scalar(14, 8),
            (Vop3 | Vop3p | VopdY | Vopd3Y, Slot::Src0) => code(32, Role::Src0),
            (Vop3 | Vop3p, Slot::Src1) => code(41, Role::Src1),
            (Vop3 | Vop3p, Slot::Src2) => code(50, Role::Src2),
            (Vop3p | Vop3px2, Slot::ScaleA) => scalar(40, 32),
            (Vop3p | Vop3px2, Slot::ScaleB) => scalar(49, 41),
            (Vop3px2, Slot::Dst) | (Vopd3X, Slot::Dst) => vgpr(64, Role::Dst),
            (Vop3px2, Slot::Src0) => code(96, Role::Src0),
            (Vop3px2, Slot::Src1) => code(105, Role::Src1),
            (Vop3px2, Slot::Src2) => code(114, Role::Src2),

            (VopdX | Ds, Slot::Dst) => vgpr(56, Role::Dst),
            (VopdY, Slot::Dst) => Some((Place::DualDst(bits(55, 49)), Some(Role::Dst))),
            (VopdY, Slot::Src1) => vgpr(41, Role::Src1),
            (VopdY, Slot::Src2) => vgpr(41, Role::Src2),
            (Vopd3X, Slot::Src1) => vgpr(48, Role::Src1),
            (Vopd3X, Slot::Src2) => vgpr(56, Role::Src2),
            (Vopd3Y, Slot::Dst) => vgpr(88, Role::Dst),
            (Vopd3Y, Slot::Src1) => vgpr(72, Role::Src1),
            (Vopd3Y, Slot::Src2) => vgpr(80, Role::Src2),

            (Ds, Slot::Addr) => vgpr(32, Role::Src0),
            (Ds, Slot::Data0) => vgpr(40, Role::Src1),
            (Ds, Slot::Data1) => vgpr(48, Role::Src2),
            (Buffer, Slot::Dst | Slot::Data0) => vgpr(32, Role::Dst),
            (Buffer, Slot::Saddr) => scalar(47, 41),
            (Buffer, Slot::Soffset) | (Flat | Scratch | Global, Slot::Saddr) => scalar(6, 0),
            (Buffer | Flat | Scratch | Global, Slot::Addr) => vgpr(64, Role::Src0),
            (Flat | Scratch | Global, Slot::Dst) => vgpr(32, Role::Dst),
            (Flat | Scratch | Global, Slot::Data0) => vgpr(55, Role::Src1),
            (Image, Slot::Group0) => scalar(70, 64),
            (Image, Slot::Group1) => scalar(78, 72),
            (Image, Slot::Group2) => scalar(86, 80),
            (Image, Slot::Group3) => scalar(94, 88),
            _ => None,
        }
    }
}
