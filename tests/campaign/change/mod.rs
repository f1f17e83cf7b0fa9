//! Turns a B0 program into an A0 one.

pub mod right;
pub mod wrong;

use crate::Random;
use crate::program::{KERNEL, Line, Program};
use rand::Rng;
use rand::seq::IteratorRandom;

/// What a change touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Kernel,
    Function,
    Rule,
    /// Anything but instructions. `pair` cannot see it.
    File,
}

pub struct Change {
    pub name: &'static str,
    pub weight: u32,
    /// Gives `None`, and changes nothing, if the program has no place for it.
    pub apply: fn(&mut Program, &mut Random) -> Option<Place>,
}

const fn change(
    name: &'static str,
    weight: u32,
    apply: fn(&mut Program, &mut Random) -> Option<Place>,
) -> Change {
    Change { name, weight, apply }
}

/// Lets `edit` change the body of a random routine.
fn in_body(
    program: &mut Program,
    random: &mut Random,
    edit: impl FnOnce(&mut Vec<Line>, &mut Random) -> Option<()>,
) -> Option<Place> {
    let index = random.random_range(0..program.routines.len());
    let routine = &mut program.routines[index];
    edit(&mut routine.body, random)?;
    Some(if routine.entry == KERNEL { Place::Kernel } else { Place::Function })
}

/// A random index from which the rest of `lines` is `suitable`, and what that made of it.
fn find<T>(
    lines: &[Line],
    random: &mut Random,
    suitable: impl Fn(&[Line]) -> Option<T>,
) -> Option<(usize, T)> {
    (0..lines.len()).filter_map(|at| Some((at, suitable(&lines[at..])?))).choose(random)
}

/// Puts `new` before a random line, or at the end.
fn insert(body: &mut Vec<Line>, random: &mut Random, new: Vec<Line>) -> Option<()> {
    let at = random.random_range(0..=body.len());
    body.splice(at..at, new);
    Some(())
}
