//! Sets of registers.

use crate::isa::{Register, Sgpr, Vgpr};

/// Tuples may run past v1023, so the scalar registers are numbered well above it.
const SGPRS: u16 = 2048;
const SCC: u16 = SGPRS + 256;
const MODE: u16 = SCC + 1;

/// Enough for what both halves of a dual instruction read, with their implicit operands.
const CAPACITY: usize = 9;

/// A few runs of registers, held without allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Registers {
    runs: [(u16, u16); CAPACITY],
    len: u8,
    /// A bit for each group of four numbers, modulo 64. Most sets are told apart by it alone.
    groups: u64,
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
    pub(super) const NONE: Registers = Registers { runs: [(0, 0); CAPACITY], len: 0, groups: 0 };

    #[inline]
    pub(super) fn run(first: Register, count: u16) -> Registers {
        let mut registers = Registers::NONE;
        registers.add(first, count);
        registers
    }

    fn runs(&self) -> &[(u16, u16)] {
        &self.runs[..usize::from(self.len)]
    }

    #[inline]
    pub(super) fn add(&mut self, first: Register, count: u16) {
        let start = number(first);
        self.add_run((start, start + count));
    }

    #[inline]
    fn add_run(&mut self, mut run: (u16, u16)) {
        if self.runs().iter().any(|mine| mine.0 <= run.0 && run.1 <= mine.1) {
            return;
        }
        if usize::from(self.len) < CAPACITY {
            self.len += 1;
        } else {
            // Too many registers can only raise a hazard, never hide one.
            let last = self.runs[CAPACITY - 1];
            run = (last.0.min(run.0), last.1.max(run.1));
        }
        self.runs[usize::from(self.len) - 1] = run;
        let (first, last) = (u32::from(run.0 / 4), u32::from((run.1 - 1) / 4));
        self.groups |= (u64::MAX >> 63u32.saturating_sub(last - first)).rotate_left(first);
    }

    pub(super) fn extend(&mut self, other: &Registers) {
        other.runs().iter().for_each(|&run| self.add_run(run));
    }

    pub(super) fn with(mut self, other: &Registers) -> Registers {
        self.extend(other);
        self
    }

    pub(super) fn vgprs(&self) -> Registers {
        let mut vgprs = Registers::NONE;
        self.runs().iter().filter(|run| run.0 < SGPRS).for_each(|&run| vgprs.add_run(run));
        vgprs
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains(&self, register: Register) -> bool {
        self.runs().iter().any(|&(start, end)| (start..end).contains(&number(register)))
    }

    /// The registers that both sets hold, if there are any.
    #[inline(always)]
    pub(super) fn shared_with(&self, other: &Registers) -> Option<Registers> {
        (self.groups & other.groups != 0).then(|| self.overlap(other))?
    }

    fn overlap(&self, other: &Registers) -> Option<Registers> {
        let mut shared = None;
        for mine in self.runs() {
            for theirs in other.runs().iter().filter(|it| mine.0 < it.1 && it.0 < mine.1) {
                let run = (mine.0.max(theirs.0), mine.1.min(theirs.1));
                shared.get_or_insert(Registers::NONE).add_run(run);
            }
        }
        shared
    }

    pub fn iter(&self) -> impl Iterator<Item = Register> + '_ {
        self.runs().iter().flat_map(|&(start, end)| (start..end).map(register))
    }
}
