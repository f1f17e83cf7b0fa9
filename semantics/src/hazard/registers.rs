//! Sets of registers, and those that an instruction touches.

use crate::isa::{Access, AccessKind, Banks, Instruction, Register, Sgpr, Slot, Vgpr};

/// Tuples may run past v1023, so the scalar registers are numbered well above it.
const SGPRS: u16 = 2048;
const SCC: u16 = SGPRS + 256;
const MODE: u16 = SCC + 1;

/// Enough for both halves of a dual instruction, with their implicit operands.
const CAPACITY: usize = 12;

/// A few runs of registers, held without allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    runs: [(u16, u16); CAPACITY],
    len: u8,
}

fn number(register: Register) -> u16 {
    match register {
        Register::Vgpr(vgpr) => vgpr.0,
        Register::Sgpr(sgpr) => SGPRS + u16::from(sgpr.0),
        Register::Scc => SCC,
        Register::Mode => MODE,
    }
}

fn register(number: u16) -> Register {
    match number {
        ..SGPRS => Register::Vgpr(Vgpr(number)),
        SGPRS..SCC => Register::Sgpr(Sgpr((number - SGPRS) as u8)),
        SCC => Register::Scc,
        _ => Register::Mode,
    }
}

impl Registers {
    /// The registers of the operands of `instruction` in `slots`.
    pub(super) fn in_slots(instruction: &Instruction, banks: Banks, slots: &[Slot]) -> Registers {
        let mut registers = Registers::default();
        let named = |access: &Access| access.slot.is_some_and(|slot| slots.contains(&slot));
        instruction.accesses(banks).filter(named).for_each(|access| registers.add(&access));
        registers
    }

    fn runs(&self) -> &[(u16, u16)] {
        &self.runs[..usize::from(self.len)]
    }

    fn add(&mut self, access: &Access) {
        let start = number(access.first);
        self.add_run((start, start + u16::from(access.count)));
    }

    fn add_run(&mut self, run: (u16, u16)) {
        if self.runs().contains(&run) {
            return;
        }
        if usize::from(self.len) < CAPACITY {
            self.runs[usize::from(self.len)] = run;
            self.len += 1;
        } else {
            // Too many registers can only raise a hazard, never hide one.
            let last = &mut self.runs[CAPACITY - 1];
            *last = (last.0.min(run.0), last.1.max(run.1));
        }
    }

    pub(super) fn extend(&mut self, other: &Registers) {
        other.runs().iter().for_each(|&run| self.add_run(run));
    }

    pub(super) fn vgprs(&self) -> Registers {
        let mut vgprs = Registers::default();
        self.runs().iter().filter(|run| run.0 < SGPRS).for_each(|&run| vgprs.add_run(run));
        vgprs
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains(&self, register: Register) -> bool {
        self.runs().iter().any(|&(start, end)| (start..end).contains(&number(register)))
    }

    /// A register that both sets hold.
    pub fn shared_with(&self, other: &Registers) -> Option<Register> {
        self.runs().iter().find_map(|mine| {
            let theirs =
                other.runs().iter().find(|theirs| mine.0 < theirs.1 && theirs.0 < mine.1)?;
            Some(register(mine.0.max(theirs.0)))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Register> + '_ {
        self.runs().iter().flat_map(|&(start, end)| (start..end).map(register))
    }
}

pub(super) struct Touched {
    pub reads: Registers,
    pub writes: Registers,
}

impl Touched {
    pub fn by(instruction: &Instruction, banks: Banks) -> Touched {
        let (mut reads, mut writes) = (Registers::default(), Registers::default());
        for access in instruction.accesses(banks) {
            if access.kind == AccessKind::Read { &mut reads } else { &mut writes }.add(&access);
        }
        Touched { reads, writes }
    }

    /// One of `registers` that is read or written.
    pub fn any_of(&self, registers: &Registers) -> Option<Register> {
        registers.shared_with(&self.reads).or_else(|| registers.shared_with(&self.writes))
    }
}
