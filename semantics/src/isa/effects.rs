//! What an instruction touches: registers, wait counters and the program counter.

use std::fmt;

use super::dpp::Dpp;
use super::encoding::Encoding;
use super::form::{Extension, Form, Half, Item};
use super::immediate::{Notation, hwreg, lacks_payload};
use super::instruction::Instruction;
use super::modifier::Modifier;
use super::op::Op;
use super::operand::{Slot, Type, Value};
use super::register::{Banks, Register, Sgpr, Vgpr};
use super::row::Flag;

/// The part of the processor that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Salu,
    /// SOPP: branches, waits and the like.
    Control,
    Smem,
    Valu,
    /// WMMA and SWMMAC.
    Matrix,
    Lds,
    /// Buffer, flat, global, scratch, cluster and async accesses.
    Vmem,
    Tensor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    Write,
    /// A write that may keep some bits or lanes even where EXEC is on. The old value lives on,
    /// although no `Read` is listed for that.
    PartialWrite,
}

/// A read or write of consecutive registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub first: Register,
    pub count: u8,
    pub kind: AccessKind,
    /// `None` for a register that no operand names.
    pub slot: Option<Slot>,
}

impl Access {
    #[inline]
    pub fn registers(&self) -> impl Iterator<Item = Register> + use<> {
        let first = self.first;
        (0..self.count).map(move |step| match first {
            Register::Vgpr(Vgpr(number)) => Register::Vgpr(Vgpr(number + u16::from(step))),
            Register::Sgpr(Sgpr(code)) => Register::Sgpr(Sgpr(code + step)),
            single => single,
        })
    }
}

/// A wait counter (§5.7.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Counter {
    Load,
    Store,
    Ds,
    Km,
    Async,
    Tensor,
    X,
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const NAMES: [&str; 7] =
            ["loadcnt", "storecnt", "dscnt", "kmcnt", "asynccnt", "tensorcnt", "xcnt"];
        f.write_str(NAMES[*self as usize])
    }
}

/// Where execution goes next. A displacement is in bytes from the following instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flow {
    Next,
    Jump(i64),
    Branch(i64),
    Call(i64),
    /// `s_set_pc_i64`, `s_add_pc_i64` and `s_rfe_i64`.
    IndirectJump,
    IndirectCall,
    /// `s_endpgm`, and the `s_code_end` padding, which traps.
    End,
}

impl Form {
    #[inline]
    fn unit(&self) -> Unit {
        match self.encoding {
            _ if self.row.is_matrix() => Unit::Matrix,
            _ if self.row.has(Flag::Tensor) => Unit::Tensor,
            Encoding::Sopp => Unit::Control,
            Encoding::Smem => Unit::Smem,
            Encoding::Ds => Unit::Lds,
            encoding if encoding.is_scalar_alu() => Unit::Salu,
            encoding if encoding.is_vector_alu() => Unit::Valu,
            _ => Unit::Vmem,
        }
    }
}

impl Op {
    pub fn unit(self) -> Unit {
        self.opcode().forms()[0].unit()
    }
}

impl Instruction {
    #[inline]
    pub fn unit(&self) -> Unit {
        self.form.unit()
    }

    /// Every register that the instruction reads or writes, implicit ones included. NULL is never
    /// listed, nor is MODE for supplying `banks`, nor a write to a TTMP, which does nothing.
    pub fn accesses(&self, banks: Banks) -> impl Iterator<Item = Access> + use<> {
        let filler = Access { first: Register::Scc, count: 0, kind: AccessKind::Read, slot: None };
        // Two dual FMAs need the most room.
        let (mut list, mut count) = ([filler; 12], 0);
        self.for_each_access(banks, |access| {
            list[count] = access;
            count += 1;
        });
        list.into_iter().take(count)
    }

    /// Gives `visit` each of [`Instruction::accesses`].
    #[doc(hidden)]
    #[inline]
    pub fn for_each_access(&self, banks: Banks, mut visit: impl FnMut(Access)) {
        let has_float = match self.halves() {
            Some([x, y]) => {
                x.operand_accesses(banks, &mut visit) | y.operand_accesses(banks, &mut visit)
            }
            None => self.operand_accesses(banks, &mut visit),
        };
        let mut implicit = |first, kind| visit(Access { first, count: 1, kind, slot: None });
        let row = self.form.row;
        for &(register, kind) in &row.implicit {
            let is_void = match (register, kind) {
                (Register::Scc, AccessKind::Write) => self.names_ttmp_result(),
                (Register::Sgpr(Sgpr::M0), _) => self.message().is_some_and(lacks_payload),
                _ => false,
            };
            if !is_void {
                implicit(register, kind);
            }
        }
        let unit = self.unit();
        if matches!(unit, Unit::Valu | Unit::Matrix | Unit::Lds | Unit::Vmem)
            && !row.has(Flag::NoExec)
        {
            implicit(Register::Sgpr(Sgpr::EXEC_LO), AccessKind::Read);
        }
        // FP16_OVFL also decides whether an integer matrix product saturates.
        if (has_float || unit == Unit::Matrix)
            && !row.implicit.contains(&(Register::Mode, AccessKind::Read))
        {
            implicit(Register::Mode, AccessKind::Read);
        }
        if let Some(id) = self.hardware_register() {
            let is_read = row.declares(Slot::Dst);
            let kind = if is_read { AccessKind::Read } else { AccessKind::PartialWrite };
            match id {
                hwreg::MODE => implicit(Register::Mode, kind),
                hwreg::STATE_PRIV => implicit(Register::Scc, kind),
                // STATUS holds EXECZ and VCCZ.
                hwreg::STATUS if is_read => {
                    implicit(Register::Sgpr(Sgpr::EXEC_LO), kind);
                    implicit(Register::Sgpr(Sgpr::VCC_LO), kind);
                }
                _ => {}
            }
        }
    }

    /// Lists the operands' accesses, and says whether any operand is a float.
    #[inline]
    fn operand_accesses(&self, banks: Banks, visit: &mut impl FnMut(Access)) -> bool {
        let drops_lanes = match self.dpp() {
            Some(Dpp::Dpp16 { row_mask, bank_mask, bound_ctrl, .. }) => {
                !bound_ctrl || row_mask & bank_mask != 0xf
            }
            _ => false,
        };
        let mut has_float = false;
        for spec in &self.form.operands {
            let declared = &spec.declared;
            has_float |= declared.ty.is_float();
            let Some(operand) = self.read(spec) else { continue };
            let (first, count) = match (operand.vgpr(banks), operand.value) {
                (Some(vgpr), _) => (Register::Vgpr(vgpr), operand.dwords),
                (_, Value::Scalar(sgpr)) if sgpr != Sgpr::NULL => {
                    (Register::Sgpr(sgpr), operand.dwords)
                }
                (_, Value::Scc) => (Register::Scc, 1),
                _ => continue,
            };
            let access = Access { first, count, kind: AccessKind::Read, slot: Some(operand.slot) };
            if declared.read {
                visit(access);
            }
            if declared.write && !matches!(first, Register::Sgpr(sgpr) if sgpr.is_ttmp()) {
                let is_partial = declared.partial || drops_lanes || spec.half != Half::Fixed;
                let kind = if is_partial { AccessKind::PartialWrite } else { AccessKind::Write };
                visit(Access { kind, ..access });
            }
        }
        has_float
    }

    /// Whether `Dst` is a TTMP. A scalar instruction then leaves SCC alone too (§3.3.1).
    #[inline]
    pub(crate) fn names_ttmp_result(&self) -> bool {
        self.operand(Slot::Dst)
            .is_some_and(|dst| matches!(dst.value, Value::Scalar(sgpr) if sgpr.is_ttmp()))
    }

    /// The id of the message that it sends.
    #[inline]
    pub(crate) fn message(&self) -> Option<u32> {
        self.is_message()
            .then(|| self.modifier(Modifier::Simm16) | self.modifier(Modifier::Message))
    }

    /// The register that `s_getreg` or `s_setreg` names.
    #[inline]
    pub(super) fn hardware_register(&self) -> Option<u32> {
        if self.form.encoding != Encoding::Sopk {
            return None;
        }
        self.form.items.iter().find_map(|item| match item {
            Item::Immediate(spec, Notation::Hwreg) => Some(hwreg::id(spec.get(&self.bits))),
            _ => None,
        })
    }

    /// The wait counters that the instruction increments.
    #[inline]
    pub fn counters(&self) -> impl Iterator<Item = Counter> + use<> {
        let row = self.form.row;
        let atomic = row.is_vmem_atomic().then(|| match self.operand(Slot::Dst) {
            Some(_) => Counter::Load,
            None => Counter::Store,
        });
        atomic.into_iter().chain(row.counters.iter().copied())
    }

    #[inline]
    pub fn flow(&self) -> Flow {
        let displacement = || 4 * i64::from(self.modifier(Modifier::Simm16) as i16);
        match self.form.row.flow {
            Flow::Jump(_) => Flow::Jump(displacement()),
            Flow::Branch(_) => Flow::Branch(displacement()),
            Flow::Call(_) => Flow::Call(displacement()),
            flow => flow,
        }
    }

    /// Whether this is a 16- or 32-bit transcendental operation.
    #[inline]
    pub fn is_transcendental(&self) -> bool {
        self.is_any_transcendental() && self.form.operands[0].declared.ty != Type::F64
    }

    /// Whether the only effect is to write the registers in [`Instruction::accesses`] as a function
    /// of those read. Waits and bank switches are not pure.
    pub fn is_pure(&self) -> bool {
        let row = self.form.row;
        matches!(self.unit(), Unit::Salu | Unit::Control | Unit::Valu | Unit::Matrix)
            && !row.has(Flag::Impure)
            && !row.has(Flag::Indexed)
            && row.counters.is_empty()
            && row.flow == Flow::Next
    }

    /// Whether a lane reads or writes another lane, or an inactive one.
    pub fn is_cross_lane(&self) -> bool {
        let row = self.form.row;
        row.has(Flag::CrossLane) || row.is_matrix() || self.form.extension != Extension::None
    }

    /// How many registers from its first an access may touch, if M0 is at most `m0`. One that is out
    /// of range is not written, and reads as the first of its file.
    #[doc(hidden)]
    #[inline]
    pub fn reach(&self, access: &Access, m0: u32) -> u16 {
        use Op::*;
        if !self.indexes_registers() {
            return access.count.into();
        }
        let plain = match self.op() {
            S_MOVRELS_B32 | S_MOVRELS_B64 | V_MOVRELS_B32 => Some(Slot::Dst),
            S_MOVRELD_B32 | S_MOVRELD_B64 | V_MOVRELD_B32 => Some(Slot::Src0),
            _ => None,
        };
        let room = match access.first {
            _ if access.slot.is_none() || access.slot == plain => 0,
            Register::Vgpr(first) => 1024u16.saturating_sub(first.0),
            Register::Sgpr(first) => Sgpr::NULL.0.saturating_sub(first.0).into(),
            _ => 0,
        };
        m0.saturating_add(access.count.into()).min(room.max(access.count.into()).into()) as u16
    }

    /// Whether M0 picks registers, so that [`Instruction::accesses`] cannot name them exactly.
    pub fn indexes_registers(&self) -> bool {
        self.form.row.has(Flag::Indexed)
    }
}
