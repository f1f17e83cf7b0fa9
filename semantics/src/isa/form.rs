//! A form: one opcode in one encoding, with every bit accounted for.
//!
//! Each bit is *explained* (an operand or modifier holds it), *ignored* (hardware is known not to
//! read it) or neither. A bit of the last kind that differs from `blank` is undefined.

use super::encoding::{Encoding, Field, Place, Words, bit, bits};
use super::immediate::Notation;
use super::modifier::{ALWAYS, ATOMIC_RETURN, LAYOUTS, Layout, Modifier, POSITIONAL, Style};
use super::operand::{Slot, Type, code};
use super::register::{Role, Sgpr};
use super::row::{Column, Declared, Flag, Kinds, Row};
use super::table::Opcode;

/// The DPP word that follows an instruction, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    None,
    Dpp16,
    Dpp8,
}

/// When an operand is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Always,
    /// While some bit of this field is set.
    Enabled(Field),
    UnlessNull,
}

/// What sets an operand's width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Fixed,
    /// A whole 64-bit address, or a 32-bit offset from SADDR.
    FlatAddress,
    /// A dword each for IDXEN and OFFEN.
    BufferAddress,
    /// One more dword under TFE.
    BufferLoad,
    Format(Modifier),
}

/// What selects the half of a 16-bit operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// Nothing does: the operand is wider, or always uses the low half.
    Fixed,
    /// Bit 7 of a VGPR's number.
    InNumber,
    OpSel(Field),
    /// A `fma_mix` source, which has 16 bits only while `narrow` is set.
    Mix {
        narrow: Field,
        high: Field,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct OperandSpec {
    pub declared: Declared,
    pub place: Place,
    pub role: Option<Role>,
    pub kinds: Kinds,
    pub presence: Presence,
    pub width: Width,
    pub half: Half,
    pub neg: Option<Field>,
    pub abs: Option<Field>,
}

#[derive(Clone, Copy, Debug)]
pub struct ModifierSpec {
    pub layout: &'static Layout,
    /// The bits of the value that this opcode has.
    pub mask: u32,
    /// The value when assembly does not mention it.
    pub default: u32,
}

impl ModifierSpec {
    #[inline]
    pub fn get(&self, words: &Words) -> u32 {
        let value = self.layout.get(words) & self.mask;
        match self.layout.style {
            Style::Signed | Style::NonNegative => ((value << 8) as i32 >> 8) as u32,
            _ => value,
        }
    }

    /// The numbers that assembly takes for it.
    pub fn range(&self) -> std::ops::RangeInclusive<i64> {
        match self.layout.style {
            Style::Signed => -(1 << 23)..=(1 << 23) - 1,
            Style::NonNegative => 0..=(1 << 23) - 1,
            _ if self.layout.modifier == Modifier::Simm16 => -0x8000..=0xffff,
            _ => 0..=self.mask.into(),
        }
    }

    pub fn set(&self, words: &mut Words, value: u32) {
        self.layout.set(words, value, self.mask);
    }
}

/// One of the comma-separated items that assembly writes after the mnemonic.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    Operand(OperandSpec),
    Immediate(ModifierSpec, Notation),
}

#[derive(Debug)]
pub struct Form {
    pub opcode: Opcode,
    pub row: &'static Row,
    pub encoding: Encoding,
    pub extension: Extension,
    /// The words before any literal, the DPP word included.
    pub length: u8,
    pub operands: Vec<OperandSpec>,
    pub modifiers: Vec<ModifierSpec>,
    pub items: Vec<Item>,
    /// Some modifier has values that encode nothing.
    pub has_reserved_values: bool,
    /// The words with every operand zero and every modifier at its default.
    pub blank: Words,
    pub explained: Words,
    pub ignored: Words,
    /// Unused source fields. They are ignored unless they ask for a literal or a DPP word.
    pub spare_sources: Vec<Field>,
}

impl PartialEq for Form {
    fn eq(&self, other: &Form) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Form {}

impl std::hash::Hash for Form {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.opcode, self.encoding as u8).hash(state);
    }
}

pub const SVE: Field = bit(49);
/// The bits of OPSEL_HI for each source of a VOP3P.
const OP_SEL_HI: [Field; 3] = [bit(59), bit(60), bit(14)];

impl Form {
    pub fn new(
        opcode: Opcode,
        row: &'static Row,
        encoding: Encoding,
        number: u16,
        extension: Extension,
    ) -> Form {
        let mut form = Form {
            opcode,
            row,
            encoding,
            extension,
            length: encoding.length() + u8::from(extension != Extension::None),
            operands: Vec::new(),
            modifiers: Vec::new(),
            items: Vec::new(),
            has_reserved_values: false,
            blank: encoding.blank(number),
            explained: [0; 4],
            ignored: [0; 4],
            spare_sources: Vec::new(),
        };
        encoding.op().fill(&mut form.explained);
        for column in &row.columns {
            match *column {
                Column::Operand(declared) => form.add_operand(declared),
                Column::Immediate(modifier, notation) => form.add_immediate(modifier, notation),
            }
        }
        for layout in LAYOUTS.iter().filter(|layout| layout.encodings.contains(&encoding)) {
            let switched = row.modifiers.iter().find(|switch| switch.0 == layout.switch);
            if switched.is_some() || layout.switch == ALWAYS {
                form.add_modifier(layout, switched.and_then(|switch| switch.1));
            }
        }
        form.add_extension();
        form.add_unused_fields();
        form
    }

    pub fn modifier(&self, modifier: Modifier) -> Option<&ModifierSpec> {
        self.modifiers.iter().find(|spec| spec.layout.modifier == modifier)
    }

    /// The field that holds SRC0 or a DPP code.
    #[inline]
    pub fn src0_field(&self) -> Field {
        if self.encoding.is_short_vector() { bits(8, 0) } else { bits(40, 32) }
    }

    /// The first bit of the DPP word.
    pub fn dpp_start(&self) -> u8 {
        32 * self.encoding.length()
    }

    /// Whether assembly writes the offset where a NULL SOFFSET would stand, as a scalar load does.
    pub fn offset_replaces_soffset(&self) -> bool {
        let is_named = |spec: &ModifierSpec| spec.layout.switch != POSITIONAL;
        self.encoding == Encoding::Smem && self.modifier(Modifier::Offset).is_some_and(is_named)
    }

    /// The bits that the entries of a list such as `op_sel:[0,1]` stand for.
    pub fn list_entries(&self, spec: &ModifierSpec) -> impl Iterator<Item = u32> + use<> {
        let sources = self.row.sources(|source| source.ty != Type::Mask);
        let has_own_mask =
            self.extension == Extension::None && self.items.len() == self.operands.len();
        let lists_dst = self.row.declares(Slot::Dst) || has_own_mask;
        let entries = match (self.encoding, spec.layout.switch) {
            // An accumulator is listed twice, as the third source and as the destination.
            (Encoding::Vop3, ALWAYS) if self.row.accumulates() => 0b1111,
            (Encoding::Vop3, ALWAYS) => sources | u32::from(lists_dst) << 3,
            (Encoding::Vop3, _) => spec.mask,
            _ => sources,
        };
        (0..4).filter(move |index| entries >> index & 1 != 0)
    }

    fn add_operand(&mut self, declared: Declared) {
        let (place, role) = self.place(&declared);
        let (neg, abs) = self.sign_bits(&declared, place);
        let spec = OperandSpec {
            declared,
            place,
            role,
            kinds: self.kinds(&declared, place),
            presence: self.presence(declared.slot),
            width: self.width(&declared),
            half: self.half(&declared, place),
            neg,
            abs,
        };
        let enable = if spec.presence == Presence::Enabled(SVE) { Some(SVE) } else { None };
        for field in [place.field(), neg, abs, enable].into_iter().flatten() {
            field.fill(&mut self.explained);
        }
        let unwritten = match place {
            Place::Implied(register) => register == Sgpr::EXEC_LO || self.encoding.is_dual(),
            _ => declared.hidden,
        };
        if !unwritten {
            self.items.push(Item::Operand(spec));
        }
        self.operands.push(spec);
    }

    fn place(&self, operand: &Declared) -> (Place, Option<Role>) {
        use Encoding::*;
        let is_mask = operand.ty == Type::Mask;
        let scalar = |field| (Place::Code(field), None);
        let slot = match (self.encoding, operand.slot) {
            _ if operand.kinds == Some(Kinds::CONSTANT) => return (Place::Literal, None),
            _ if operand.kinds == Some(Kinds::EXEC) => {
                return (Place::Implied(Sgpr::EXEC_LO), None);
            }
            (_, Slot::Src0) if self.extension != Extension::None => {
                let start = self.dpp_start();
                return (Place::Vgpr(bits(start + 7, start)), Some(Role::Src0));
            }
            (Vop2 | VopdX | VopdY, Slot::Src2) if is_mask => {
                return (Place::Implied(Sgpr::VCC_LO), None);
            }
            // A compare keeps its mask in VDST, and an async transfer its LDS address with the data.
            (Vop3, Slot::Sdst) if !self.row.declares(Slot::Dst) => Slot::Dst,
            (_, Slot::LdsAddr) if self.row.is_store() => Slot::Data0,
            (_, Slot::LdsAddr) => Slot::Dst,
            (_, slot) => slot,
        };
        let is_scalar = is_mask || operand.kinds.is_some_and(|kinds| !kinds.has(Kinds::VGPR));
        match self.encoding.place(slot).expect("a slot that the encoding has") {
            (Place::Vgpr(field) | Place::Code(field), _) if is_scalar => scalar(field),
            place => place,
        }
    }

    fn kinds(&self, operand: &Declared, place: Place) -> Kinds {
        let usual = match (place, operand.slot) {
            (Place::Vgpr(_) | Place::DualDst(_), _) => return Kinds::VGPR,
            (Place::Literal, _) => return Kinds::LITERAL,
            (_, Slot::Src1) if self.row.has(Flag::Mix) && self.extension != Extension::None => "v",
            _ if operand.ty == Type::Mask => "sme",
            (_, Slot::Saddr) if self.encoding == Encoding::Smem => "se",
            (_, Slot::Saddr) => "sm",
            (Place::Code(field), _) if field.width == 9 => "vsmeil",
            (Place::Code(field), _) if field.width == 8 => "smeil",
            _ => "sme",
        };
        let kinds = operand.kinds.unwrap_or(Kinds::of(usual));
        let no_room = self.extension != Extension::None
            || matches!(self.encoding, Encoding::Vopd3X | Encoding::Vopd3Y);
        if no_room { kinds.without(Kinds::LITERAL) } else { kinds }
    }

    fn presence(&self, slot: Slot) -> Presence {
        match (self.encoding, slot) {
            (_, Slot::Dst) if self.row.is_vmem_atomic() => Presence::Enabled(ATOMIC_RETURN),
            (Encoding::Scratch, Slot::Addr) => Presence::Enabled(SVE),
            (Encoding::Buffer, Slot::Addr) => Presence::Enabled(bits(63, 62)),
            (encoding, Slot::Saddr) if encoding.is_flat() => Presence::UnlessNull,
            (_, Slot::Soffset | Slot::Group2 | Slot::Group3) => Presence::UnlessNull,
            _ => Presence::Always,
        }
    }

    fn width(&self, operand: &Declared) -> Width {
        match (self.encoding, operand.slot) {
            (Encoding::Flat | Encoding::Global, Slot::Addr) => Width::FlatAddress,
            (Encoding::Buffer, Slot::Addr) => Width::BufferAddress,
            (Encoding::Buffer, Slot::Dst) if !self.row.is_vmem_atomic() => Width::BufferLoad,
            (_, Slot::Src0) if operand.by_format => Width::Format(Modifier::MatrixAFmt),
            (_, Slot::Src1) if operand.by_format => Width::Format(Modifier::MatrixBFmt),
            _ => Width::Fixed,
        }
    }

    fn half(&self, operand: &Declared, place: Place) -> Half {
        let index = operand.source_index();
        if let Some(index) = index.filter(|_| self.row.has(Flag::Mix)) {
            return Half::Mix { narrow: OP_SEL_HI[usize::from(index)], high: bit(11 + index) };
        }
        let takes_vgpr = self.kinds(operand, place).has(Kinds::VGPR);
        match self.encoding {
            _ if !operand.ty.is_16_bit() || !takes_vgpr => Half::Fixed,
            Encoding::Vop3 => Half::OpSel(bit(11 + index.unwrap_or(3))),
            _ => Half::InNumber,
        }
    }

    /// The NEG and ABS bits of a source.
    fn sign_bits(&self, operand: &Declared, place: Place) -> (Option<Field>, Option<Field>) {
        let is_accumulator = operand.slot == Slot::Src2 && operand.ty.is_float();
        let has_them = if self.row.is_matrix() { is_accumulator } else { operand.mods };
        let index = operand.source_index().filter(|_| has_them && place != Place::Literal);
        let Some(index) = index else { return (None, None) };
        let is_vop3sd = self.row.declares(Slot::Dst) && self.row.declares(Slot::Sdst);
        let (neg, abs) = match self.encoding {
            Encoding::Vop3 if is_vop3sd => (61 + index, None),
            Encoding::Vop3 | Encoding::Vop3p => (61 + index, Some(8 + index)),
            Encoding::Vop3px2 => (125 + index, Some(72 + index)),
            Encoding::Vopd3X => (41 + index, None),
            Encoding::Vopd3Y => (44 + index, None),
            _ if self.extension == Extension::Dpp16 => (52 + 2 * index, Some(53 + 2 * index)),
            _ => return (None, None),
        };
        (Some(bit(neg)), abs.map(bit))
    }

    fn add_immediate(&mut self, modifier: Modifier, notation: Notation) {
        let mut layouts = LAYOUTS.iter().filter(|layout| layout.switch == POSITIONAL);
        let layout = layouts.find(|layout| layout.modifier == modifier).expect("an immediate");
        self.add_modifier(layout, None);
        self.items.extend(self.modifiers.last().map(|spec| Item::Immediate(*spec, notation)));
    }

    fn add_modifier(&mut self, layout: &'static Layout, limit: Option<u32>) {
        let selects = |spec: &OperandSpec| match spec.half {
            Half::OpSel(field) => 1 << (field.low - 11),
            _ => 0,
        };
        let mask = match (layout.modifier, layout.switch) {
            (Modifier::OpSel, ALWAYS) => self.operands.iter().map(selects).sum(),
            (Modifier::OpSel | Modifier::OpSelHi, _) if self.encoding == Encoding::Vop3p => {
                self.row.sources(|_| true)
            }
            _ => limit.unwrap_or(layout.max()),
        };
        if mask == 0 {
            return;
        }
        // LLVM also takes NEG on integers and on a float A or B, which the guide leaves undefined.
        let floats = self.row.sources(|source| source.ty.is_float());
        let defined = match layout.modifier {
            Modifier::NegLo if self.row.has(Flag::Signs) => 0b011,
            Modifier::NegLo | Modifier::NegHi => mask & floats,
            _ => mask,
        };
        layout.set(&mut self.explained, u32::MAX, defined);
        let all_high = layout.modifier == Modifier::OpSelHi && !self.row.has(Flag::Mix);
        let spec = ModifierSpec { layout, mask, default: if all_high { mask } else { 0 } };
        spec.set(&mut self.blank, spec.default);
        self.has_reserved_values |=
            matches!(layout.style, Style::Names(names) if names.len() as u32 <= mask);
        self.modifiers.push(spec);
    }

    fn add_extension(&mut self) {
        let (start, src0) = (self.dpp_start(), self.src0_field());
        let (marker, control) = match self.extension {
            Extension::None => return,
            Extension::Dpp16 => (code::DPP16, 0xff0d_ff00),
            Extension::Dpp8 => (code::DPP8, 0xffff_ff00),
        };
        src0.set(&mut self.blank, marker);
        src0.fill(&mut self.explained);
        self.explained[usize::from(start / 32)] |= control;
        // §7.9.1: the instruction's own NEG and ABS apply instead.
        if self.extension == Extension::Dpp16 && !self.encoding.is_short_vector() {
            bits(start + 23, start + 20).fill(&mut self.ignored);
        }
    }

    /// Marks a field as ignored, and gives it the value that LLVM writes.
    fn ignore(&mut self, field: Field, written: u32) {
        field.fill(&mut self.ignored);
        field.set(&mut self.blank, written);
    }

    fn add_unused_fields(&mut self) {
        use Encoding::*;
        let row = self.row;
        if row.has(Flag::Scales) {
            self.spare_sources.push(bits(58, 50));
            bits(58, 50).set(&mut self.blank, 0x100);
        } else if self.encoding == Sop1 && bits(7, 0).get(&self.explained) == 0 {
            self.spare_sources.push(bits(7, 0));
        } else if matches!(self.encoding, Vop3 | Vop3p) {
            let unused = (0..3).filter(|index| row.sources(|_| true) >> index & 1 == 0);
            self.spare_sources.extend(unused.map(|index| bits(40 + 9 * index, 32 + 9 * index)));
        }
        match self.encoding {
            Vop3 if row.has(Flag::IgnoresMods) => {
                self.ignore(bits(10, 8), 0);
                self.ignore(bits(63, 61), 0);
            }
            Vop3 if self
                .operands
                .iter()
                .any(|spec| spec.place == Place::Implied(Sgpr::EXEC_LO)) =>
            {
                self.ignore(bits(7, 0), Sgpr::EXEC_LO.0.into());
            }
            Vop3p if !row.is_matrix() && row.has(Flag::Scales) => {}
            Vop3p | Vop3px2 => self.add_unused_op_sel_hi(),
            // §7.8: a move ignores VSRC1.
            VopdX | VopdY if !row.declares(Slot::Src1) => {
                self.ignore(if self.encoding == VopdX { bits(16, 9) } else { bits(48, 41) }, 0);
            }
            // §8.5.2: a PC-relative prefetch ignores SBASE.
            Smem if row.declares(Slot::Soffset) && !row.declares(Slot::Saddr) => {
                self.ignore(bits(5, 0), 0);
            }
            // Untyped accesses take their format from the opcode (§9.3).
            Buffer => self.ignore(bits(61, 55), 1),
            // LLVM fills DIM, DMASK and VADDR4 of a tensor transfer; shipped kernels leave them 0.
            Image => {
                for field in [bit(0), bit(22), bits(62, 58)] {
                    self.ignore(field, u32::MAX);
                }
            }
            _ => {}
        }
    }

    /// LLVM sets each OPSEL_HI bit that nothing else uses, where the guide and other compilers
    /// clear it for a matrix product or a missing source.
    fn add_unused_op_sel_hi(&mut self) {
        let body = if self.encoding == Encoding::Vop3px2 { 64 } else { 0 };
        let sources = self.row.sources(|_| true);
        for (index, field) in OP_SEL_HI.into_iter().enumerate() {
            let field = bit(body + field.low);
            if field.get(&self.explained) != 0 {
                continue;
            }
            field.fill(&mut self.blank);
            if self.row.is_matrix() || sources >> index & 1 == 0 {
                field.fill(&mut self.ignored);
            }
        }
    }
}
