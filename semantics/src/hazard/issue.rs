//! One instruction as the rules see it, and the settings that decide which rules apply.

use super::{Observed, Registers, Rules, Site, Start, Violation};
use crate::hwreg::{self, Field};
use crate::isa::{Access, AccessKind, Banks, Instruction, Op, Register, Sgpr, Slot, Unit, Waits};
use crate::model::Fact;

/// MODE's bit that lets accesses stay replayable across other instructions.
const REPLAY_MODE: Field = Field { id: hwreg::MODE, offset: 25, width: 1 };
const DEPENDENCY_MODE: Field = Field { id: hwreg::SCHED_MODE, offset: 0, width: 2 };

/// What is known of MODE's replay bit, from the mildest to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Replay {
    /// The code has cleared it. XCNT then drains before any instruction that is no access.
    Cleared,
    /// As the launch left it.
    #[default]
    Untouched,
    MayBeSet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    /// The wave may be in scheduling mode 2, where software orders VALU and memory instructions.
    pub is_expert: bool,
    pub replay: Replay,
    m0: Option<u32>,
}

impl Settings {
    pub fn new(start: Start, is_expert: bool) -> Settings {
        let replay = if start == Start::Kernel { Replay::Untouched } else { Replay::MayBeSet };
        Settings { is_expert, replay, m0: None }
    }

    pub fn step(&mut self, issue: &Issue) {
        let constant = || issue.instruction.operand(Slot::Src0)?.constant().map(|bits| bits as u32);
        if issue.writes.contains(Register::Sgpr(Sgpr::M0)) {
            self.m0 = constant().filter(|_| issue.op == Op::S_MOV_B32);
        }
        let Some(written) = issue.sets else { return };
        // Whether the write clears all of `field`, if it touches it.
        let clears = |field: Field| {
            (written.id == field.id && written.mask() & field.mask() != 0).then(|| {
                let zeros = constant().map_or(0, |bits| !(bits << written.offset));
                !(zeros & written.mask()) & field.mask() == 0
            })
        };
        if let Some(cleared) = clears(DEPENDENCY_MODE) {
            self.is_expert = !cleared;
        }
        if let Some(cleared) = clears(REPLAY_MODE) {
            self.replay = if cleared { Replay::Cleared } else { Replay::MayBeSet };
        }
    }

    pub fn join(&mut self, other: Settings) {
        self.is_expert |= other.is_expert;
        self.replay = self.replay.max(other.replay);
        self.m0 = self.m0.filter(|_| self.m0 == other.m0);
    }
}

pub(super) struct Issue<'a> {
    pub rules: Rules<'a>,
    pub settings: Settings,
    pub site: Site,
    pub instruction: &'a Instruction,
    pub op: Op,
    pub unit: Unit,
    pub banks: Banks,
    accesses: &'a [Access],
    /// MODE is in neither set: hardware orders it.
    pub reads: Registers,
    pub writes: Registers,
    pub waits: Option<Waits>,
    /// The field that an `s_setreg` writes.
    pub sets: Option<Field>,
}

impl<'a> Issue<'a> {
    pub fn new(
        rules: Rules<'a>,
        settings: Settings,
        site: Site,
        instruction: &'a Instruction,
        (banks, accesses): (Banks, &'a [Access]),
    ) -> Issue<'a> {
        let (op, unit) = (instruction.op(), instruction.unit());
        let (mut reads, mut writes) = (Registers::NONE, Registers::NONE);
        for access in accesses.iter().filter(|access| access.first != Register::Mode) {
            let set = if access.kind == AccessKind::Read { &mut reads } else { &mut writes };
            set.add(access.first, instruction.reach(access, settings.m0.unwrap_or(u32::MAX)));
        }
        let waits = instruction.is_wait().then(|| instruction.waits());
        let sets = Field::set_by(instruction);
        Issue {
            rules,
            settings,
            site,
            instruction,
            op,
            unit,
            banks,
            accesses,
            reads,
            writes,
            waits,
            sets,
        }
    }

    pub fn is_valu(&self) -> bool {
        matches!(self.unit, Unit::Valu | Unit::Matrix)
    }

    /// Whether it is a wait, padding or a bank switch, which other rules put between neighbours.
    pub fn is_filler(&self) -> bool {
        self.waits.is_some()
            || matches!(self.op, Op::S_NOP | Op::S_DELAY_ALU | Op::S_SET_VGPR_MSB | Op::S_CLAUSE)
    }

    /// The registers of the operands in `slots`.
    pub fn in_slots(&self, slots: &[Slot]) -> Registers {
        let mut registers = Registers::NONE;
        for access in self.accesses {
            if access.slot.is_some_and(|slot| slots.contains(&slot)) {
                registers.add(access.first, access.count.into());
            }
        }
        registers
    }

    /// Those of `registers` that it reads or writes.
    #[inline]
    pub fn touches(&self, registers: &Registers) -> Option<Registers> {
        match (registers.shared_with(&self.reads), registers.shared_with(&self.writes)) {
            (Some(read), Some(written)) => Some(read.with(&written)),
            (read, written) => read.or(written),
        }
    }

    /// Reports that it comes `shortfall` slots too soon after `producer`, on `registers`.
    pub fn breaks_by(
        &self,
        observed: &mut Observed,
        fact: Fact,
        producer: Site,
        registers: Registers,
        shortfall: u8,
    ) {
        if self.rules.hold_to(fact) {
            let consumer = self.site;
            observed.violations.push(Violation { fact, producer, consumer, registers, shortfall });
        }
    }

    /// Reports a missing wait after `producer`, if there are `registers` that needed it.
    #[inline]
    pub fn breaks_on(
        &self,
        observed: &mut Observed,
        fact: Fact,
        producer: Site,
        registers: Option<Registers>,
    ) {
        if let Some(registers) = registers {
            self.breaks_by(observed, fact, producer, registers, 1);
        }
    }

    /// Reports a broken rule that names no register.
    pub fn breaks(&self, observed: &mut Observed, fact: Fact, producer: Site) {
        self.breaks_by(observed, fact, producer, Registers::NONE, 1);
    }
}
