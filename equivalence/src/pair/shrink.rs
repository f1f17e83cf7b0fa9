//! Cuts a witness down to the few inputs that matter.

use super::Aim;
use super::emulate::Emulator;
use super::entry::Entry;
use crate::state::{Cell, State};
use rjcheck_semantics::word::low_bits;

/// Words are trimmed bit by bit only in a witness of at most this many.
const TRIMMED_CELLS: usize = 48;

/// The least state found, on the way from `state` to all zeros, that still shows `aim`.
pub fn shrink(emulator: &Emulator, aim: Aim, mut state: State) -> State {
    let slightness = |state: &State| {
        let trial = emulator.run(Entry::Given(state), false);
        trial.fault(aim).map(|fault| trial.is_slight(fault))
    };
    // A real difference must not shrink into the sign of a zero, which has another cause.
    let was_slight = slightness(&state) == Some(true);
    let shows = |state: &State| slightness(state).is_some_and(|slight| was_slight || !slight);
    for _ in 0..4 {
        let before = state.clone();
        // Scalars go first: a narrower EXEC frees whole lanes.
        trim(&mut state, |cell| matches!(cell, Cell::Input(_)), shows);
        drop_cells(&mut state, shows);
        if state.0.len() <= TRIMMED_CELLS {
            trim(&mut state, |_| true, shows);
        }
        if state == before {
            break;
        }
    }
    state
}

/// Zeroes runs of cells, from long runs to single ones.
fn drop_cells(state: &mut State, shows: impl Fn(&State) -> bool) {
    let mut length = state.0.len();
    while length > 0 {
        let cells: Vec<_> = state.0.iter().map(|(&cell, &word)| (cell, word)).collect();
        for run in cells.chunks(length) {
            run.iter().for_each(|(cell, _)| _ = state.0.remove(cell));
            if !shows(state) {
                state.0.extend(run.iter().copied());
            }
        }
        length = length.min(2 * state.0.len()) / 2;
    }
}

/// Clears runs of bits in the `chosen` cells, from the top down.
fn trim(state: &mut State, chosen: impl Fn(&Cell) -> bool, shows: impl Fn(&State) -> bool) {
    let cells: Vec<_> = state.0.keys().copied().filter(chosen).collect();
    for cell in cells {
        for width in [32, 16, 8, 4, 1] {
            for offset in (0..32 / width).rev().map(|index| index * width) {
                let word = state.get(cell);
                let trimmed = word & !(low_bits(width) << offset);
                state.0.insert(cell, trimmed);
                if trimmed != word && !shows(state) {
                    state.0.insert(cell, word);
                }
            }
        }
    }
    state.0.retain(|_, word| *word != 0);
}
