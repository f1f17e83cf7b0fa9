//! One concrete entry state, as the emulator reads it and writes over it.

use super::log::Backend;
use super::tolerance::Approximations;
use super::{Problem, register_of};
use crate::sample::Sample;
use crate::state::{Cell, State};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::float::F32;
use rjcheck_semantics::isa::{Register, Vgpr};
use rjcheck_semantics::lanes::{Concrete, Lanes};
use rjcheck_semantics::word::{Bit, Word};
use rjcheck_semantics::world::{Approximation, Input, Route, Space, Transfer};
use std::array;
use std::collections::BTreeMap;

/// Where the entry state comes from.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Sample(Sample<'a>),
    Given(&'a State),
    /// The cells that the state names, and the sample for all others.
    Partly(&'a State, Sample<'a>),
}

/// A byte of one lane's private memory, or of shared memory with lane 0.
pub type Address = (u8, u64);

/// The bytes that were written since the last event.
#[derive(Clone)]
pub struct Written {
    pub epoch: u16,
    pub bytes: BTreeMap<Address, (u8, Route)>,
}

pub struct Source<'a> {
    problem: &'a Problem<'a>,
    entry: Entry<'a>,
    /// What was read, if that is wanted.
    pub read: Option<State>,
    /// Under regrouping, whether some product may have rounded.
    pub rounded: bool,
    /// Under regrouping, the largest result of any product in each lane.
    pub largest: [f64; LANES],
    /// Whether a given word is outside a bound.
    pub is_out_of_bounds: bool,
    pub approximations: Approximations,
}

impl<'a> Source<'a> {
    pub fn new(problem: &'a Problem<'a>, entry: Entry<'a>, keeps_read: bool) -> Self {
        let read = keeps_read.then(State::default);
        Source {
            problem,
            entry,
            read,
            rounded: false,
            largest: [0.0; LANES],
            is_out_of_bounds: false,
            approximations: Approximations::default(),
        }
    }

    fn note(&mut self, cell: Cell, register: Option<Register>, mut word: u32) -> u32 {
        if let Entry::Partly(state, _) = self.entry {
            word = state.0.get(&cell).copied().unwrap_or(word);
        }
        if let Some(register) = register {
            let bounds = || self.problem.bounds(register);
            if !matches!(self.entry, Entry::Given(_)) {
                word = bounds().fold(word, |word, bound| bound.steer(word));
            }
            let pinned = self.problem.pin(register, Word(word)).0;
            // A word that is left out is the least that the bounds allow.
            if word != 0 && pinned != word && matches!(self.entry, Entry::Given(_)) {
                let set =
                    bounds().filter(|it| it.is_setting()).fold(Word(word), |word, it| it.pin(word));
                self.is_out_of_bounds |= bounds().any(|bound| bound.holds(set).0 == 0);
            }
            word = pinned;
        }
        if let Some(read) = self.read.as_mut().filter(|_| word != 0) {
            read.0.insert(cell, word);
        }
        word
    }

    fn cell(&mut self, cell: Cell) -> u32 {
        let word = match self.entry {
            Entry::Sample(sample) | Entry::Partly(_, sample) => sample.cell(cell),
            Entry::Given(state) => state.get(cell),
        };
        self.note(cell, None, word)
    }

    pub fn byte(&mut self, space: Space, memory: &Written, (lane, address): Address) -> u8 {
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
            (Entry::Sample(sample) | Entry::Partly(_, sample), _) => sample.input(input),
            (Entry::Given(state), _) => state.get(Cell::Input(input)),
        };
        Word(self.note(Cell::Input(input), register_of(input), word))
    }

    fn vgpr(&mut self, vgpr: Vgpr) -> Lanes {
        let cell = |lane: usize| Cell::Lane(vgpr, lane as u8);
        let mut lanes = [0; LANES];
        match self.entry {
            Entry::Sample(sample) | Entry::Partly(_, sample) => lanes = sample.vgpr(vgpr),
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
        self.approximations.give(of, inputs, mode.0)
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
