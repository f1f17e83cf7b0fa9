//! Under which MODE settings a refuted pair holds after all.

use super::emulate::Emulator;
use super::entry::Entry;
use super::{Aim, Problem};
use crate::sample::Sample;
use crate::state::{Cell, State};
use crate::{Checker, Precondition};
use rjcheck_semantics::hwreg::FLOAT_FIELDS;
use rjcheck_semantics::isa::Register;
use rjcheck_semantics::word::{Bit, Value, Word};
use rjcheck_semantics::world::Input;

/// How many witnesses are sought before the search is given up.
const MAX_ROUNDS: usize = 48;

/// For each of [`FLOAT_FIELDS`], a set of values as a bit mask.
type Cube = [u32; FLOAT_FIELDS.len()];

/// Every combination of the float fields.
fn all_modes() -> Vec<u32> {
    FLOAT_FIELDS.iter().fold(vec![0], |modes, (_, field)| {
        (0..1 << field.width)
            .flat_map(|value| modes.iter().map(move |mode| mode | value << field.offset))
            .collect()
    })
}

fn in_cube<V: Value>(cube: &Cube, mode: Word<V>) -> Bit<V> {
    cube.iter().zip(FLOAT_FIELDS).fold(true.into(), |all: Bit<V>, (&values, (_, field))| {
        all & Word::from(values).bit(field.of(mode))
    })
}

/// A set of MODE settings that is not empty.
#[derive(Clone)]
pub struct Modes {
    members: Vec<u32>,
    /// Covers the members, and none of the settings that were ruled out.
    cubes: Vec<Cube>,
}

impl Modes {
    fn new(members: Vec<u32>, ruled_out: &[u32]) -> Modes {
        let holds = |cube: &Cube, mode: u32| in_cube(cube, Word(mode)).0 == 1;
        let mut cubes = Vec::new();
        for &mode in &members {
            if cubes.iter().any(|cube| holds(cube, mode)) {
                continue;
            }
            let mut cube: Cube = FLOAT_FIELDS.map(|(_, field)| 1 << field.of(Word(mode)).0);
            for (index, (_, field)) in FLOAT_FIELDS.iter().enumerate() {
                for value in 0..1 << field.width {
                    let mut wider = cube;
                    wider[index] |= 1 << value;
                    if !ruled_out.iter().any(|&mode| holds(&wider, mode)) {
                        cube = wider;
                    }
                }
            }
            cubes.push(cube);
        }
        Modes { members, cubes }
    }

    pub fn contain<V: Value>(&self, mode: Word<V>) -> Bit<V> {
        self.cubes.iter().fold(false.into(), |any: Bit<V>, cube| any | in_cube(cube, mode))
    }

    pub fn choose(&self, sample: &Sample) -> u32 {
        self.members[sample.choose(self.members.len())]
    }

    /// The bits that all members share. Fixing them lets terms simplify.
    fn fixed(&self) -> Precondition {
        let varying =
            self.members.iter().fold(0, |varying, mode| varying | (mode ^ self.members[0]));
        Precondition::bits(Register::Mode, float_bits() & !varying, self.members[0])
    }

    fn describe(&self) -> String {
        let describe = |cube: &Cube| {
            let fields = cube
                .iter()
                .zip(FLOAT_FIELDS)
                .filter(|(values, (_, field))| values.count_ones() < 1 << field.width);
            let fields = fields.map(|(values, (name, _))| {
                let values: Vec<_> = (0..4)
                    .filter(|value| values >> value & 1 == 1)
                    .map(|value| value.to_string())
                    .collect();
                format!("{name}={}", values.join("|"))
            });
            fields.collect::<Vec<_>>().join(" and ")
        };
        self.cubes.iter().map(describe).collect::<Vec<_>>().join(", or ")
    }
}

fn float_bits() -> u32 {
    FLOAT_FIELDS.iter().map(|(_, field)| field.mask()).sum()
}

/// The settings under which the values are proved equal. Each of the others has a witness.
pub fn holds_under(checker: &Checker, problem: &Problem, mut witness: State) -> Option<String> {
    let emulator = Emulator::new(problem);
    let (mut open, mut ruled_out) = (all_modes(), Vec::new());
    open.retain(|&mode| {
        let word = problem.pin(Register::Mode, Word(mode));
        word.0 & float_bits() == mode
            && problem.bounds(Register::Mode).all(|bound| bound.holds(word).0 == 1)
    });
    for _ in 0..MAX_ROUNDS {
        let (cell, before) = (Cell::Input(Input::Mode), open.len());
        let other_bits = witness.get(cell) & !float_bits();
        ruled_out.extend(open.extract_if(.., |&mut mode| {
            witness.0.insert(cell, other_bits | mode);
            emulator.run(Entry::Given(&witness), false).fault(Aim::Value).is_some()
        }));
        if open.is_empty() || open.len() == before {
            return None;
        }
        let modes = Modes::new(open.clone(), &ruled_out);
        let mut narrowed = problem.clone();
        narrowed.preconditions.push(modes.fixed());
        let description = modes.describe();
        narrowed.modes = Some(modes);
        match checker.values(&narrowed)? {
            None => return Some(description),
            Some(next) => witness = next,
        }
    }
    None
}
