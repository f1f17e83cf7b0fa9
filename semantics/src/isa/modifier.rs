//! Modifiers: every field that is neither an opcode nor an operand.

use super::encoding::Encoding::{self, *};
use super::encoding::{Field, Words, bit, bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Modifier {
    /// The raw immediate of a SOPP or SOPK, `hwreg` included.
    Simm16,
    /// The message of `s_sendmsg_rtn`.
    Message,
    /// The immediate length of a scalar prefetch.
    Length,
    /// A byte offset, sign-extended if its field is signed.
    Offset,
    Offset0,
    Offset1,
    Clamp,
    Omod,
    /// A bit per source; in VOP3, bit 3 is the destination's.
    OpSel,
    OpSelHi,
    NegLo,
    NegHi,
    /// The byte's number, whichever way round the opcode stores its bits.
    ByteSel,
    ScaleSel,
    Bitop3,
    Scope,
    Th,
    Nv,
    ScaleOffset,
    Offen,
    Idxen,
    Tfe,
    /// Of `v_permlane16_swap_b32`. A DPP word has its own.
    BoundCtrl,
    /// Of `v_permlane16_swap_b32`. A DPP word has its own.
    FetchInactive,
    MatrixAFmt,
    MatrixBFmt,
    MatrixAScale,
    MatrixBScale,
    MatrixAScaleFmt,
    MatrixBScaleFmt,
    MatrixAReuse,
    MatrixBReuse,
    IndexKey,
}

/// How assembly writes a modifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// The name alone.
    Flag,
    Unsigned,
    /// A signed 24-bit offset.
    Signed,
    /// A signed 24-bit offset that may not be negative.
    NonNegative,
    /// Decimal up to 10, then hexadecimal.
    TruthTable,
    /// `[0,1,0]`, an entry per source.
    List,
    /// One of these names, which are the only valid values.
    Names(&'static [&'static str]),
    Omod,
    TemporalHint,
    Swizzle,
}

/// A modifier in some encodings.
#[derive(Debug)]
pub struct Layout {
    /// The word in a row that gives an opcode this modifier.
    pub switch: &'static str,
    pub encodings: &'static [Encoding],
    pub modifier: Modifier,
    pub name: &'static str,
    /// The value's pieces, lowest first.
    pub fields: &'static [Field],
    pub style: Style,
}

impl Layout {
    #[inline]
    pub fn get(&self, words: &Words) -> u32 {
        self.fields.iter().rev().fold(0, |value, field| value << field.width | field.get(words))
    }

    /// Replaces the bits of the value that `mask` selects.
    pub fn set(&self, words: &mut Words, value: u32, mask: u32) {
        let mut value = self.get(words) & !mask | value & mask;
        for field in self.fields {
            field.set(words, value);
            value >>= field.width;
        }
    }

    pub fn max(&self) -> u32 {
        u32::MAX >> (32 - self.fields.iter().map(|field| field.width).sum::<u8>())
    }
}

pub const OFFEN: Field = bit(62);
pub const IDXEN: Field = bit(63);
pub const TFE: Field = bit(22);
/// The bit of TH that makes an atomic return the old value.
pub const ATOMIC_RETURN: Field = bit(52);

/// The dwords of a `f8f6f4` operand in each format.
pub const FORMAT_DWORDS: [u8; 5] = [16, 16, 12, 12, 8];
const FORMATS: Style = Style::Names(&[
    "MATRIX_FMT_FP8",
    "MATRIX_FMT_BF8",
    "MATRIX_FMT_FP6",
    "MATRIX_FMT_BF6",
    "MATRIX_FMT_FP4",
]);
const ROWS: Style = Style::Names(&["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"]);
const SCALE_FORMATS: Style =
    Style::Names(&["MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"]);
const SCOPES: Style = Style::Names(&["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"]);

const FLAT: &[Encoding] = &[Flat, Scratch, Global];
const VMEM: &[Encoding] = &[Buffer, Flat, Scratch, Global, Image];
const PREFIX: &[Encoding] = &[Vop3p, Vop3px2];

/// The switch of a modifier that every opcode of its encodings has.
pub const ALWAYS: &str = "*";
/// The switch of a modifier that is written as an operand, which a row's columns declare.
pub const POSITIONAL: &str = "";

const fn layout(
    switch: &'static str,
    encodings: &'static [Encoding],
    modifier: Modifier,
    name: &'static str,
    fields: &'static [Field],
    style: Style,
) -> Layout {
    Layout { switch, encodings, modifier, name, fields, style }
}

use Modifier::*;
use Style::{Flag, List, NonNegative, Signed, Unsigned};

/// In the order in which LLVM prints them.
#[rustfmt::skip]
pub static LAYOUTS: &[Layout] = &[
    layout(POSITIONAL, &[Sopk, Sopp], Simm16, "", &[bits(15, 0)], Unsigned),
    layout(POSITIONAL, &[Sop1], Message, "", &[bits(7, 0)], Unsigned),
    layout(POSITIONAL, &[Smem], Length, "", &[bits(10, 6)], Unsigned),
    layout(POSITIONAL, &[Smem], Offset, "", &[bits(55, 32)], Signed),

    layout("bitop3", &[Vop3], Bitop3, "bitop3", &[bits(63, 61), bits(10, 8), bits(60, 59)], Style::TruthTable),
    layout("bitop3", &[Vopd3Y], Bitop3, "bitop3", &[bits(87, 80)], Style::TruthTable),
    layout(ALWAYS, &[Vop3], OpSel, "op_sel", &[bits(14, 11)], List),
    layout("lane_sel", &[Vop3], OpSel, "op_sel", &[bits(12, 11)], List),
    layout("lane_flags", &[Vop3], BoundCtrl, "bound_ctrl", &[bit(12)], Unsigned),
    layout("lane_flags", &[Vop3], FetchInactive, "fi", &[bit(11)], Unsigned),
    layout("src_byte", &[Vop3], ByteSel, "byte_sel", &[bit(12), bit(11)], Unsigned),
    layout("dst_byte", &[Vop3], ByteSel, "byte_sel", &[bits(14, 13)], Unsigned),
    layout("scale_sel", &[Vop3], ScaleSel, "scale_sel", &[bits(14, 11)], Unsigned),

    layout("packed", &[Vop3p], OpSel, "op_sel", &[bits(13, 11)], List),
    layout("packed", &[Vop3p], OpSelHi, "op_sel_hi", &[bits(60, 59), bit(14)], List),
    layout("mix", &[Vop3p], OpSel, "op_sel", &[bits(13, 11)], List),
    layout("mix", &[Vop3p], OpSelHi, "op_sel_hi", &[bits(60, 59), bit(14)], List),
    layout("index_key", &[Vop3p], IndexKey, "index_key", &[bit(11)], Unsigned),
    layout("formats", &[Vop3p], MatrixAFmt, "matrix_a_fmt", &[bits(13, 11)], FORMATS),
    layout("formats", &[Vop3p], MatrixBFmt, "matrix_b_fmt", &[bits(60, 59), bit(14)], FORMATS),
    layout("formats", &[Vop3px2], MatrixAFmt, "matrix_a_fmt", &[bits(77, 75)], FORMATS),
    layout("formats", &[Vop3px2], MatrixBFmt, "matrix_b_fmt", &[bits(124, 123), bit(78)], FORMATS),
    layout("scales", PREFIX, MatrixAScale, "matrix_a_scale", &[bit(11)], ROWS),
    layout("scales", PREFIX, MatrixBScale, "matrix_b_scale", &[bit(59)], ROWS),
    layout("scales", PREFIX, MatrixAScaleFmt, "matrix_a_scale_fmt", &[bits(62, 61)], SCALE_FORMATS),
    layout("scales", PREFIX, MatrixBScaleFmt, "matrix_b_scale_fmt", &[bits(9, 8)], SCALE_FORMATS),
    layout("reuse", PREFIX, MatrixAReuse, "matrix_a_reuse", &[bit(13)], Flag),
    layout("reuse", PREFIX, MatrixBReuse, "matrix_b_reuse", &[bit(14)], Flag),
    layout("neg_lo", &[Vop3p], NegLo, "neg_lo", &[bits(63, 61)], List),
    layout("neg_hi", &[Vop3p], NegHi, "neg_hi", &[bits(10, 8)], List),
    layout("neg_lo", &[Vop3px2], NegLo, "neg_lo", &[bits(127, 125)], List),
    layout("neg_hi", &[Vop3px2], NegHi, "neg_hi", &[bits(74, 72)], List),
    layout("clamp", &[Vop3, Vop3p], Clamp, "clamp", &[bit(15)], Flag),
    layout("omod", &[Vop3], Omod, "mul", &[bits(60, 59)], Style::Omod),

    layout("offset", &[Ds], Offset, "offset", &[bits(15, 0)], Unsigned),
    layout("swizzle", &[Ds], Offset, "offset", &[bits(15, 0)], Style::Swizzle),
    layout("offsets", &[Ds], Offset0, "offset0", &[bits(7, 0)], Unsigned),
    layout("offsets", &[Ds], Offset1, "offset1", &[bits(15, 8)], Unsigned),
    layout(ALWAYS, &[Buffer], Idxen, "idxen", &[IDXEN], Flag),
    layout(ALWAYS, &[Buffer], Offen, "offen", &[OFFEN], Flag),
    layout("offset", &[Smem], Offset, "offset", &[bits(55, 32)], Signed),
    layout("offset", FLAT, Offset, "offset", &[bits(95, 72)], Signed),
    layout("unsigned_offset", &[Smem], Offset, "offset", &[bits(55, 32)], NonNegative),
    layout("unsigned_offset", &[Buffer], Offset, "offset", &[bits(95, 72)], NonNegative),
    layout("scale_offset", &[Smem], ScaleOffset, "scale_offset", &[bit(56)], Flag),
    layout("scale_offset", FLAT, ScaleOffset, "scale_offset", &[bit(48)], Flag),
    layout("cache", &[Smem], Th, "th", &[bits(24, 23)], Style::TemporalHint),
    layout("cache", &[Smem], Scope, "scope", &[bits(22, 21)], SCOPES),
    layout("cache", &[Smem], Nv, "nv", &[bit(20)], Flag),
    layout("cache", VMEM, Th, "th", &[bits(54, 52)], Style::TemporalHint),
    layout("cache", VMEM, Scope, "scope", &[bits(51, 50)], SCOPES),
    layout("cache", VMEM, Nv, "nv", &[bit(7)], Flag),
    layout("tfe", &[Buffer], Tfe, "tfe", &[TFE], Flag),
];

pub fn is_switch(word: &str) -> bool {
    LAYOUTS.iter().any(|layout| layout.switch == word)
}
