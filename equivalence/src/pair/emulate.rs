//! Runs a pair on the emulator, from the encoded words, and says what differs.

use super::compare::{Check, Comparison, Place, compare};
use super::inexact::Inexact;
use super::log::Backend;
use super::run::Program;
use super::{Aim, Problem, register_of};
use crate::sample::Sample;
use crate::state::{Cell, State};
use crate::{Allow, Relaxation};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::float::F32;
use rjcheck_semantics::isa::{Register, Unit, Vgpr};
use rjcheck_semantics::lanes::{self, Concrete, Lanes};
use rjcheck_semantics::word::{Bit, Word};
use rjcheck_semantics::world::{Approximation, Condition, Input, Route, Space, Transfer};
use std::array;
use std::collections::BTreeMap;

/// Where the entry state comes from.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Sample(Sample<'a>),
    Given(&'a State),
}

/// A byte of one lane's private memory, or of shared memory with lane 0.
pub type Address = (u8, u64);

/// The bytes that were written since the last event.
#[derive(Clone)]
pub struct Written {
    pub epoch: u16,
    pub bytes: BTreeMap<Address, (u8, Route)>,
}

struct Source<'a> {
    problem: &'a Problem<'a>,
    entry: Entry<'a>,
    /// What was read, if that is wanted.
    read: Option<State>,
    /// Under regrouping, whether some product may have rounded.
    rounded: bool,
    /// Under regrouping, the largest result of any product in each lane.
    largest: [f64; LANES],
}

impl Source<'_> {
    fn note(&mut self, cell: Cell, register: Option<Register>, mut word: u32) -> u32 {
        if let Some(register) = register {
            if let Entry::Sample(_) = self.entry {
                word = self.problem.bounds(register).fold(word, |word, bound| bound.steer(word));
            }
            word = self.problem.pin(register, Word(word)).0;
        }
        if let Some(read) = self.read.as_mut().filter(|_| word != 0) {
            read.0.insert(cell, word);
        }
        word
    }

    fn cell(&mut self, cell: Cell) -> u32 {
        let word = match self.entry {
            Entry::Sample(sample) => sample.cell(cell),
            Entry::Given(state) => state.get(cell),
        };
        self.note(cell, None, word)
    }

    fn byte(&mut self, space: Space, memory: &Written, (lane, address): Address) -> u8 {
        match memory.bytes.get(&(lane, address)) {
            Some(&(byte, _)) => byte,
            None => {
                (self.cell(Cell::Memory {
                    space,
                    epoch: memory.epoch,
                    lane,
                    address: address & !3,
                }) >> (8 * (address & 3))) as u8
            }
        }
    }
}

/// Byte `offset` of what `lane` transfers.
fn address(transfer: &Transfer<Concrete>, lane: usize, offset: u32) -> Address {
    let [lo, hi] = transfer.address.each_ref().map(|words| words[lane]);
    match transfer.space {
        Space::Global => (0, (u64::from(hi) << 32 | u64::from(lo)).wrapping_add(offset.into())),
        Space::Lds => (0, lo.wrapping_add(offset).into()),
        Space::Scratch => (lane as u8, lo.wrapping_add(offset).into()),
    }
}

impl Backend<Concrete> for Source<'_> {
    type Memory = Written;

    fn input(&mut self, input: Input) -> Word<u32> {
        let word = match (self.entry, &self.problem.modes) {
            (Entry::Sample(sample), Some(modes)) if input == Input::Mode => modes.choose(&sample),
            (Entry::Sample(sample), _) => sample.input(input),
            (Entry::Given(state), _) => state.get(Cell::Input(input)),
        };
        Word(self.note(Cell::Input(input), register_of(input), word))
    }

    fn vgpr(&mut self, vgpr: Vgpr) -> Lanes {
        let cell = |lane: usize| Cell::Lane(vgpr, lane as u8);
        let mut lanes = [0; LANES];
        match self.entry {
            Entry::Sample(sample) => lanes = sample.vgpr(vgpr),
            Entry::Given(state) => {
                for (&cell, &word) in state.0.range(cell(0)..=cell(LANES - 1)) {
                    if let Cell::Lane(_, lane) = cell {
                        lanes[usize::from(lane)] = word;
                    }
                }
            }
        }
        array::from_fn(|lane| self.note(cell(lane), Some(Register::Vgpr(vgpr)), lanes[lane]))
    }

    fn reply(&mut self, event: u16, index: u8) -> Lanes {
        array::from_fn(|lane| self.cell(Cell::Reply { event, index, lane: lane as u8 }))
    }

    fn memory(&mut self, _: Space, epoch: u16) -> Written {
        Written { epoch, bytes: BTreeMap::new() }
    }

    fn load(&mut self, memory: &Written, transfer: &Transfer<Concrete>, index: u8) -> Lanes {
        array::from_fn(|lane| {
            let bytes = if transfer.lanes.0 >> lane & 1 == 1 {
                u32::from(transfer.bytes.min(4))
            } else {
                0
            };
            (0..bytes).fold(0, |word, byte| {
                let address = address(transfer, lane, 4 * u32::from(index) + byte);
                word | u32::from(self.byte(transfer.space, memory, address)) << (8 * byte)
            })
        })
    }

    fn store(
        &mut self,
        memory: &mut Written,
        transfer: &Transfer<Concrete>,
        data: &[Lanes],
        limit: Option<u32>,
    ) {
        for lane in (0..LANES).filter(|lane| transfer.lanes.0 >> lane & 1 == 1) {
            for offset in 0..u32::from(transfer.bytes) {
                let address = address(transfer, lane, offset);
                if limit.is_none_or(|limit| address.1 < limit.into()) {
                    let byte = data[offset as usize / 4][lane] >> (8 * (offset % 4));
                    memory.bytes.insert(address, (byte as u8, transfer.route));
                }
            }
        }
    }

    fn decide(&mut self, condition: Bit<u32>) -> bool {
        condition.0 == 1
    }

    fn approximate(&mut self, of: Approximation, inputs: &[Lanes], mode: Word<u32>) -> Lanes {
        lanes::approximate(of, inputs, mode.0)
    }

    /// Any value will do: no fault counts that it reaches.
    fn opaque(&mut self, _: &[Lanes], _: u8) -> Lanes {
        [0; LANES]
    }

    /// Small whole numbers differ by more than a few roundings can explain, even in f16. The reals have no -0.
    fn note_product(&mut self, results: &[Lanes]) {
        let is_small_integer =
            |sum: f32| sum.abs() < 256.0 && sum.fract() == 0.0 && sum.to_bits() != F32.sign_bit();
        self.rounded |=
            !results.as_flattened().iter().all(|&bits| is_small_integer(f32::from_bits(bits)));
        for (lane, bits) in results.iter().flat_map(|lanes| (0..LANES).zip(lanes)) {
            let size =
                if F32.is_nan(Word(*bits)).0 == 1 { f64::INFINITY } else { F32.value(*bits).abs() };
            self.largest[lane] = self.largest[lane].max(size);
        }
    }
}

/// What the emulator found wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The check of this number fails in `lane`.
    Word {
        check: usize,
        lane: usize,
    },
    /// The memory check of this number fails at `address`. A byte is `None` if it was not written.
    Memory {
        check: usize,
        address: Address,
        b0: Option<u8>,
        a0: Option<u8>,
    },
    Event(usize),
    /// The A0 requirement of this number is not met in `lane`.
    Requirement {
        requirement: usize,
        lane: usize,
    },
}

/// Both sides, run from one entry state.
pub struct Trial {
    pub sides: Comparison<Concrete, Written>,
    /// Whether the entry state meets every premise.
    pub admissible: bool,
    /// The first fault of each kind. There are none unless the state is admissible.
    pub faults: Vec<(Aim, Fault)>,
    /// The part of the entry state that was read, if it was asked for.
    pub read: State,
}

impl Trial {
    /// Whether `fault` is no more than the sign of a zero or the payload of a NaN.
    pub fn is_slight(&self, fault: Fault) -> bool {
        let lenient = Allow::from(Relaxation::SignedZero) | Relaxation::NanPayload.into();
        matches!(fault, Fault::Word { check, .. } if differing_lane(&self.sides.checks[check], lenient).is_none())
    }

    pub fn fault(&self, aim: Aim) -> Option<Fault> {
        self.faults.iter().find(|fault| fault.0 == aim).map(|fault| fault.1)
    }
}

pub struct Emulator<'a> {
    pub problem: &'a Problem<'a>,
    programs: [Program<'a, Concrete>; 2],
}

/// The bits of `lane` that have to match and do not.
pub fn differing_bits(check: &Check<Concrete>, allow: Allow, lane: usize) -> u32 {
    let (b0, a0) = (check.b0[lane], check.a0[lane]);
    if b0 == a0 || check.lanes.0 >> lane & 1 == 0 {
        return 0;
    }
    let floats = check.floats.iter().filter(|(part, lanes)| {
        lanes.0 >> lane & 1 == 1 && part.excused(allow, Word(b0), Word(a0)).0 == 1
    });
    floats.fold(b0 ^ a0, |difference, (part, _)| difference & !part.mask())
}

fn differing_lane(check: &Check<Concrete>, allow: Allow) -> Option<usize> {
    (0..LANES).find(|&lane| differing_bits(check, allow, lane) != 0)
}

/// A result of a B0 product that is further from A0's than rounding each partial sum could take it.
fn beyond_rounding(sides: &Comparison<Concrete, Written>, largest: &[f64; LANES]) -> Option<Fault> {
    sides.checks.iter().enumerate().find_map(|(check, words)| {
        let Place::Register(register) = words.place else { return None };
        let writer = sides
            .b0
            .steps
            .iter()
            .rfind(|step| step.written().any(|written| written == register))?;
        let far = |&lane: &usize| {
            words.floats.iter().any(|(part, _)| {
                let [b0, a0] = [words.b0[lane], words.a0[lane]]
                    .map(|word| part.format.value(part.of(Word(word)).0));
                (b0 - a0).abs() > largest[lane].max(1.0) / 64.0
            })
        };
        let lane = (0..LANES).find(far).filter(|_| writer.instruction.unit() == Unit::Matrix)?;
        Some(Fault::Word { check, lane })
    })
}

impl<'a> Emulator<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        Emulator { problem, programs: problem.programs() }
    }

    /// With `detailed`, the trial keeps what was read and what each instruction wrote.
    pub fn run(&self, entry: Entry<'_>, detailed: bool) -> Trial {
        let mut source = Source {
            problem: self.problem,
            entry,
            read: detailed.then(State::default),
            rounded: false,
            largest: [0.0; LANES],
        };
        let sides =
            compare(Concrete::detect(), self.problem, &self.programs, &mut source, detailed);
        let admissible = sides.premises.as_flattened().iter().all(|&holds| holds == 1);
        let mut faults = Vec::new();
        let mut defined =
            sides.b0.log.requirements.iter().all(|requirement| !requirement.2.contains(&0));
        let known = sides.a0.stops.first().map_or(usize::MAX, |stop| stop.0);
        for (requirement, &(step, condition, holds)) in sides.a0.log.requirements.iter().enumerate()
        {
            match (condition, holds.iter().position(|&holds| holds == 0)) {
                (_, None) => {}
                (Condition::Legal(fact), Some(lane)) if step < known => {
                    faults.push((Aim::Legal(fact), Fault::Requirement { requirement, lane }))
                }
                _ => defined = false,
            }
        }
        let inexact = Inexact::of(&sides);
        if defined {
            let fault = if source.rounded {
                beyond_rounding(&sides, &source.largest).filter(|_| inexact.is_empty())
            } else {
                self.difference(&sides, &inexact, &mut source)
            };
            faults.extend(fault.map(|fault| (Aim::Value, fault)));
        }
        faults.retain(|_| admissible && !inexact.escapes);
        Trial { sides, admissible, faults, read: source.read.unwrap_or_default() }
    }

    fn difference(
        &self,
        sides: &Comparison<Concrete, Written>,
        inexact: &Inexact,
        source: &mut Source,
    ) -> Option<Fault> {
        let mut checks =
            sides.checks.iter().enumerate().filter(|(_, check)| !inexact.reaches(check.place));
        let word = checks.find_map(|(check, words)| {
            Some(Fault::Word { check, lane: differing_lane(words, self.problem.allow)? })
        });
        sides.unmatched_event.map(Fault::Event).or(word).or_else(|| {
            sides.memories.iter().enumerate().find_map(|(check, memory)| {
                let mut written = memory.b0.bytes.keys().chain(memory.a0.bytes.keys());
                let &address = written.find(|&&address| match memory.space {
                    Space::Scratch => {
                        source.byte(memory.space, &memory.b0, address)
                            != source.byte(memory.space, &memory.a0, address)
                    }
                    _ => memory.b0.bytes.get(&address) != memory.a0.bytes.get(&address),
                })?;
                let [b0, a0] = [&memory.b0, &memory.a0]
                    .map(|side| side.bytes.get(&address).map(|byte| byte.0));
                Some(Fault::Memory { check, address, b0, a0 })
            })
        })
    }
}
