//! Combinations of operands that the formats can express but hardware does not support.

use super::effects::AccessKind;
use super::encoding::Encoding;
use super::instruction::Instruction;
use super::modifier::Modifier;
use super::operand::{Operand, Slot, Type, Value};
use super::register::{Register, Sgpr};
use super::row::Flag;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Restriction {
    #[error("too many scalar sources: the constant bus carries at most {0}")]
    ConstantBus(usize),
    #[error("the two halves of a dual instruction write the same VGPR")]
    SharedDestination,
    #[error("the two halves of a dual instruction read source {0} from the same VGPR bank")]
    SharedBank(usize),
    #[error("a scalar source of a packed f32 instruction has no high half for op_sel or op_sel_hi")]
    PackedScalar,
    #[error("the offset of a buffer access may not be negative")]
    NegativeOffset,
    #[error("a tensor transfer takes two groups or four")]
    TensorGroups,
}

impl Instruction {
    pub(super) fn broken_restriction(&self) -> Option<Restriction> {
        let encoding = self.form.encoding;
        let has = |slot| self.operand(slot).is_some();
        match encoding {
            Encoding::Buffer | Encoding::Smem if self.has_negative_buffer_offset() => {
                Some(Restriction::NegativeOffset)
            }
            Encoding::Image if has(Slot::Group2) != has(Slot::Group3) => {
                Some(Restriction::TensorGroups)
            }
            _ if encoding.is_vector_alu() => {
                self.constant_bus().or_else(|| self.dual_banks()).or_else(|| self.packed_scalar())
            }
            _ => None,
        }
    }

    pub(super) fn has_buffer_resource(&self) -> bool {
        self.operand(Slot::Saddr).is_some_and(|base| base.dwords == 4)
    }

    fn has_negative_buffer_offset(&self) -> bool {
        let offset = self.form.modifier(Modifier::Offset);
        self.has_buffer_resource() && offset.is_some_and(|spec| (spec.get(&self.bits) as i32) < 0)
    }

    /// §7.2.2.2, counted as LLVM counts it: a register read at two widths is two values.
    fn constant_bus(&self) -> Option<Restriction> {
        let limit = if self.form.row.has(Flag::OneScalar) { 1 } else { 2 };
        let (mut carried, mut count) = ([(0, false); 2], 0);
        let mut fits = |entry: (u32, bool)| {
            if carried[..count].contains(&entry) {
                return true;
            }
            let has_room = count < limit;
            if has_room {
                carried[count] = entry;
                count += 1;
            }
            has_room
        };
        let within_limit = self.parts().all(|part| {
            let sources = part.operands().filter(|operand| {
                !matches!(operand.slot, Slot::Dst | Slot::Sdst)
                    && !matches!(
                        operand.value,
                        Value::Vgpr(_) | Value::Inline(_) | Value::Scalar(Sgpr::NULL)
                    )
            });
            let implicit = part.form.row.implicit.iter().filter_map(|access| match access {
                (Register::Sgpr(register), AccessKind::Read) => Some((register.0.into(), false)),
                _ => None,
            });
            let entry = |operand: Operand| {
                let is_register = matches!(operand.value, Value::Scalar(_) | Value::Literal(_));
                (operand.value.code(), is_register && operand.dwords > 1)
            };
            sources.map(entry).chain(implicit).all(&mut fits)
        });
        (!within_limit).then_some(Restriction::ConstantBus(limit))
    }

    /// §7.8: each source port reads one register from each of the four VGPR cache banks.
    fn dual_banks(&self) -> Option<Restriction> {
        let halves = self.halves()?;
        let vgprs = |half: &Instruction, slot| {
            let accumulates = half.form.row.accumulates();
            let slot = if slot == Slot::Src2 && accumulates { Slot::Dst } else { slot };
            let operand = half.operand(slot)?;
            let Value::Vgpr(first) = operand.value else { return None };
            Some(u16::from(first)..u16::from(first) + u16::from(operand.dwords))
        };
        let collide = |slot, mask: u16, may_share: bool| {
            let (Some(x), Some(y)) = (vgprs(&halves[0], slot), vgprs(&halves[1], slot)) else {
                return false;
            };
            !(may_share && x == y) && x.into_iter().any(|x| y.clone().any(|y| (x ^ y) & mask == 0))
        };
        if collide(Slot::Dst, u16::MAX, false) {
            return Some(Restriction::SharedDestination);
        }
        // The second of two moves reads through the SRC2 port.
        if halves.iter().all(|half| !half.form.row.declares(Slot::Src1)) {
            return None;
        }
        let src2_mask = if self.form.encoding == Encoding::VopdX { 1 } else { 3 };
        let ports = [(Slot::Src0, 3), (Slot::Src1, 3), (Slot::Src2, src2_mask)];
        let port = ports.iter().position(|&(slot, mask)| collide(slot, mask, true));
        port.map(Restriction::SharedBank)
    }

    /// §7.7.1.
    fn packed_scalar(&self) -> Option<Restriction> {
        let selects = self.modifier(Modifier::OpSel) | self.modifier(Modifier::OpSelHi);
        let broken =
            [Slot::Src0, Slot::Src1, Slot::Src2].iter().enumerate().any(|(index, &slot)| {
                selects >> index & 1 != 0
                    && self.operand(slot).is_some_and(|operand| {
                        operand.ty == Type::PkF32
                            && !matches!(operand.value, Value::Vgpr(_))
                            && operand.constant().is_none()
                    })
            });
        broken.then_some(Restriction::PackedScalar)
    }
}
