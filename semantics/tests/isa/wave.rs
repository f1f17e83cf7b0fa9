//! Runs one instruction on a random wave, and records what it touches.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash};

use rjcheck_semantics::exec::{Machine, Next, Prepared};
use rjcheck_semantics::hwreg::{BANK_BITS, MODE_BITS};
use rjcheck_semantics::isa::{Banks, Instruction, Register, Sgpr, Vgpr};
use rjcheck_semantics::lanes::{self, Concrete, Lanes};
use rjcheck_semantics::model::{Model, Stepping};
use rjcheck_semantics::wave::Wave;
use rjcheck_semantics::word::{Bit, Word};
use rjcheck_semantics::world::{Approximation, Condition, Event, Input, Transfer, World};
use rustc_hash::FxBuildHasher;

/// A different bank for each role.
pub const BANKS: Banks = Banks(0b01_10_00_01);

pub fn noise(key: impl Hash) -> u32 {
    let hash = FxBuildHasher.hash_one(key);
    ((hash ^ hash >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// An entry state. One register may be given other bits.
#[derive(Clone, Copy)]
pub struct Entry {
    pub seed: u32,
    pub flipped: Option<(Register, u32)>,
}

impl Entry {
    pub fn word(self, register: Register, lane: usize) -> u32 {
        let lane = if matches!(register, Register::Vgpr(_)) { lane } else { 0 };
        let (bits, style) = (noise((self.seed, register, lane)), noise((register, self.seed)));
        let word = match (register, self.seed % 2) {
            // Half of the states are tame, so that instructions with conditions run too.
            (Register::Sgpr(Sgpr::EXEC_LO), 0) => u32::MAX,
            (Register::Sgpr(Sgpr::M0), 0) => bits & 6,
            _ => [bits, bits, bits & 15, bits | !15, bits & 0x80ff_83ff, 8][style as usize % 6],
        };
        let word = word ^ self.flipped.filter(|it| it.0 == register).map_or(0, |it| it.1);
        match register {
            Register::Scc => word & 1,
            Register::Mode => word & MODE_BITS & !BANK_BITS | BANKS.to_mode(),
            _ => word,
        }
    }

    pub fn lanes(self, register: Register) -> Lanes {
        std::array::from_fn(|lane| self.word(register, lane))
    }
}

#[derive(PartialEq)]
pub struct Record {
    /// The SGPRs and VGPRs whose old content was fetched.
    pub fetched: BTreeSet<Register>,
    /// Each register that was touched, afterwards.
    pub after: BTreeMap<Register, Lanes>,
    /// A digest of each access and event.
    pub effects: Vec<u32>,
    pub next: Next,
}

struct Recorder {
    entry: Entry,
    record: Record,
    is_defined: bool,
}

fn active(vectors: &[Lanes], mask: u32) -> Vec<u32> {
    let words = vectors.iter().flat_map(|vector| (0..).zip(vector));
    words.filter(|(lane, _)| mask >> lane & 1 != 0).map(|(_, &word)| word).collect()
}

impl Recorder {
    fn access(&mut self, transfer: &Transfer<Concrete>, data: &[Lanes]) -> u32 {
        let mask = transfer.lanes.0;
        let digest = noise((mask, active(&transfer.address, mask), active(data, mask)));
        self.record.effects.push(digest);
        digest
    }
}

impl World<Concrete> for Recorder {
    fn input(&mut self, input: Input) -> Word<u32> {
        Word(match input {
            Input::Sgpr(sgpr) => {
                self.record.fetched.insert(Register::Sgpr(sgpr));
                self.entry.word(Register::Sgpr(sgpr), 0)
            }
            Input::Scc => self.entry.word(Register::Scc, 0),
            Input::Mode => self.entry.word(Register::Mode, 0),
            _ => noise((self.entry.seed, input)),
        })
    }

    fn entry_vgpr(&mut self, vgpr: Vgpr) -> Lanes {
        self.record.fetched.insert(Register::Vgpr(vgpr));
        self.entry.lanes(Register::Vgpr(vgpr))
    }

    fn load(&mut self, transfer: &Transfer<Concrete>, index: u8) -> Lanes {
        let digest = self.access(transfer, &[]);
        std::array::from_fn(|lane| noise((digest, index, lane)))
    }

    fn store(&mut self, transfer: &Transfer<Concrete>, data: &[Lanes], _: Option<u32>) {
        self.access(transfer, data);
    }

    fn event(&mut self, event: Event<Concrete>) {
        let mask = event.lanes.map_or(u32::MAX, |lanes| lanes.0);
        let scalars: Vec<_> = event.scalars.iter().map(|word| word.0).collect();
        self.record.effects.push(noise((scalars, mask, active(&event.vectors, mask))));
    }

    fn reply(&mut self, index: u8) -> Lanes {
        std::array::from_fn(|lane| noise((self.entry.seed, index, lane)))
    }

    fn decide(&mut self, condition: Bit<u32>) -> bool {
        condition.0 != 0
    }

    fn require(&mut self, _: Condition, holds: &Lanes) {
        self.is_defined &= !holds.contains(&0);
    }

    fn approximate(
        &mut self,
        of: Approximation,
        inputs: &[Lanes],
        mode: Word<u32>,
    ) -> Option<Lanes> {
        Some(lanes::approximate(of, inputs, mode.0))
    }
}

/// `None` if the instruction stops, or is undefined in this state.
pub fn run(instruction: Instruction, entry: Entry) -> Option<Record> {
    let (fetched, after, effects) = Default::default();
    let record = Record { fetched, after, effects, next: Next::Following };
    let mut world = Recorder { entry, record, is_defined: true };
    let (domain, mut wave) = (Concrete::detect(), Wave::new(&mut world));
    wave.set_banks(BANKS);
    let (model, stepping) = (Model::default(), Stepping::B0);
    let mut machine = Machine { domain, model, stepping, wave: &mut wave, world: &mut world };
    world.record.next = machine.execute(&Prepared::new(instruction), 0).ok()?;
    for register in wave.touched().collect::<Vec<_>>() {
        let lanes = wave.register(domain, &mut world, register);
        world.record.after.insert(register, lanes);
    }
    world.is_defined.then_some(world.record)
}
