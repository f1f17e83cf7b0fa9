//! Shows that a number which selects has no value beyond its limits.
//!
//! The limits were found by trying values with all else plain. That misses the 3 of `mul:{N + 1}`, and
//! takes `offset:{ROW - FIRST}` to need FIRST at most 0. So the solver is asked for values beyond them.
//! Each answer is turned down by a `where`, or puts a number where the assembler has no room for it, or
//! else moves the limits.

use super::Result;
use super::regions::Family;
use super::shape::Shape;
use super::spelling::instruction;
use super::template::{Line, Piece};
use super::trace::Tracer;
use super::value::Value;
use crate::solver::{Effort, Solver};
use crate::term::Terms;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The least and the greatest value.
pub type Limits = (i64, i64);

/// A number with up to this many values gets them all, if it cannot be left open.
pub const MANY_VALUES: i64 = 1 << 17;
const MAX_ROUNDS: usize = 64;
/// No field skips this many values.
const WIDEST_GAP: i64 = 16;

/// The limits of what `accepts` takes, if that is a range around 0.
pub fn search(mut accepts: impl FnMut(i64) -> Result<bool>) -> Result<Limits> {
    let mut limit = |sign: i64| -> Result<i64> {
        (0..32).rev().try_fold(0, |found, bit| {
            let further = found + (sign << bit);
            Ok(if accepts(further)? { further } else { found })
        })
    };
    Ok((limit(-1)?, limit(1)?))
}

/// What is known across the variants of a rule.
#[derive(Default)]
pub struct Bounder {
    solver: Solver,
    /// The numbers that the assembler takes between two texts, if they are few.
    rooms: FxHashMap<[String; 2], Option<Limits>>,
}

impl Bounder {
    fn room(&mut self, around: [String; 2]) -> Option<Limits> {
        *self.rooms.entry(around).or_insert_with_key(|[before, after]| {
            // The ends of a tuple, as in `v[{N}:{N + 1}]`, limit each other.
            let opened = before.rsplit_once('[').filter(|it| !it.1.contains(']'));
            opened.is_none_or(|it| it.0.ends_with(':')).then_some(())?;
            let accepts = |number| instruction(&format!("{before}{number}{after}")).is_some();
            let (least, most) = search(|number| Ok(accepts(number))).ok()?;
            let last = |mut found: i64, sign: i64| {
                let next = |from: i64| (1..=WIDEST_GAP).map(move |step| from + sign * step);
                for _ in 0..MAX_ROUNDS {
                    let Some(further) = next(found).rfind(|&it| accepts(it)) else {
                        return Some(found);
                    };
                    found = further;
                }
                None
            };
            let limits = last(least, -1).zip(last(most, 1))?;
            (limits.1 < i32::MAX.into() && [limits.0, limits.1].into_iter().any(accepts))
                .then_some(limits)
        })
    }

    /// Whether `line` has a number that is out of its room, for all the values that `tracer` then has.
    fn overflows(&mut self, tracer: &mut Tracer, line: &Line) -> Result<bool> {
        let (mut texts, mut places) = (Vec::new(), Vec::new());
        for piece in &line.pieces {
            texts.push(match piece {
                Piece::Text(text) => text.clone(),
                Piece::Expr(expr) => match (tracer.open(expr)?, expr.value(&tracer.scope)?) {
                    (Some(open), Value::Number(number)) => {
                        places.push((texts.len(), open, number));
                        String::new()
                    }
                    (_, value) => tracer.shape.rule.vgprs.spell(value).to_string(),
                },
            });
        }
        // The other places get a number that leaves this one all its room.
        for filler in ["0", "1"] {
            places.iter().for_each(|place| texts[place.0] = filler.into());
            for &(at, open, number) in &places {
                let room = self.room([texts[..at].concat(), texts[at + 1..].concat()]);
                if let Some(room) = room.filter(|room| !(room.0..=room.1).contains(&number)) {
                    return Ok(!tracer.observe(open.is_within(room)));
                }
            }
        }
        Ok(false)
    }

    /// Moves the `limits` of the numbers that select until no shape beyond them can assemble, whatever all
    /// its `numbers` are. Returns whether that came to an end.
    pub fn close(
        &mut self,
        home: &Shape,
        numbers: &[usize],
        limits: &mut BTreeMap<usize, Limits>,
    ) -> Result<bool> {
        let arena = bumpalo::Bump::new();
        let terms = Terms::new(&arena);
        let (mut family, mut ruled_out) = (Family::new(&terms, home, numbers)?, false.into());
        for _ in 0..MAX_ROUNDS {
            family.go_beyond(limits.iter().map(|(&index, &limits)| (index, limits)));
            // Any answer will do, since the limits end up around all such values.
            let ask = |query: &_| self.solver.answer(query, Effort::Brief, None);
            let shape = match family.next(ask, ruled_out)? {
                Ok(Some(shape)) => shape,
                end => return Ok(end.is_ok()),
            };
            let mut tracer = family.tracer(&shape);
            let mut is_out = tracer.declarations()?;
            if !is_out {
                // That bounds the loops.
                shape.b0_text()?;
                tracer.template(&shape.rule.b0, &mut |tracer, line| {
                    is_out = is_out || self.overflows(tracer, line)?;
                    Ok(())
                })?;
            }
            ruled_out = tracer.condition & is_out;
            for (&index, (least, most)) in limits.iter_mut().filter(|_| !is_out) {
                let number = shape.values[index].number().unwrap_or(0);
                (*least, *most) = (number.min(*least), number.max(*most));
                if most.abs_diff(*least) >= MANY_VALUES.unsigned_abs() {
                    return Ok(false);
                }
            }
        }
        Ok(false)
    }
}
