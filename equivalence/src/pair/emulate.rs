//! Runs a pair on the emulator, from the encoded words, and says what differs.

use super::compare::{Check, Comparison, Place, compare};
use super::entry::{Address, Entry, Source, Written};
use super::inexact::Inexact;
use super::run::Program;
use super::tolerance::beyond_accuracy;
use super::{Aim, Problem};
use crate::state::State;
use crate::{Allow, Relaxation};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::float::BF16;
use rjcheck_semantics::isa::Unit;
use rjcheck_semantics::lanes::Concrete;
use rjcheck_semantics::word::Word;
use rjcheck_semantics::world::{Condition, Space};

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
    /// Any difference between the sides would have counted as a fault.
    pub is_conclusive: bool,
    /// Whether a given word had to be moved into its bounds.
    pub is_out_of_bounds: bool,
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
            words.floats.iter().filter(|(part, _)| part.format != BF16).any(|(part, _)| {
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
        let mut source = Source::new(self.problem, entry, detailed);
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
                let is_bounded =
                    admissible && !inexact.escapes && source.approximations.are_bounded();
                self.difference(&sides, &inexact, &mut source).or_else(|| {
                    is_bounded.then(|| beyond_accuracy(&sides, |seed| self.skewed(entry, seed)))?
                })
            };
            faults.extend(fault.map(|fault| (Aim::Value, fault)));
        }
        faults.retain(|_| admissible && !inexact.escapes);
        let is_complete = sides.b0.is_complete() && sides.a0.is_complete();
        let is_conclusive =
            admissible && defined && is_complete && inexact.is_empty() && !inexact.escapes;
        Trial {
            sides,
            admissible,
            is_conclusive,
            is_out_of_bounds: source.is_out_of_bounds,
            faults,
            read: source.read.unwrap_or_default(),
        }
    }

    /// The checks of a run in which each approximate result is off, in the way that `seed` picks.
    fn skewed(&self, entry: Entry<'_>, seed: u64) -> Vec<Check<Concrete>> {
        let mut source = Source::new(self.problem, entry, false);
        source.approximations.skew(seed);
        compare(Concrete::detect(), self.problem, &self.programs, &mut source, false).checks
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
