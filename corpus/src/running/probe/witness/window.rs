//! Global memory for a counterexample. Its addresses are any numbers, but a kernel has only its
//! buffer, so the surroundings of each pointer move into a window after the rows.

use super::Entry;
use crate::running::probe::Extra;
use rjcheck_equivalence::Cell;
use rjcheck_semantics::isa::{Register, Sgpr, Vgpr};
use rjcheck_semantics::world::{Input, Space};
use std::collections::BTreeSet;
use std::ops::Range;

/// A moved address keeps its alignment up to this.
const LINE: i128 = 256;

/// Two registers that hold an address at entry.
#[derive(Clone, Copy, PartialEq)]
pub struct Pointer {
    pub registers: [Register; 2],
    /// A buffer resource or a tensor descriptor keeps other fields above its address.
    mask: u64,
}

impl Pointer {
    /// Each pair of neighbours, the aligned ones first.
    pub fn candidates(registers: &BTreeSet<Register>) -> Vec<Pointer> {
        let mut all = Vec::new();
        for &low in registers {
            let (number, high, masks): (_, _, &[u64]) = match low {
                Register::Vgpr(Vgpr(number)) => (number, Register::Vgpr(Vgpr(number + 1)), &[!0]),
                Register::Sgpr(Sgpr(code)) if code <= Sgpr::VCC_LO.0 => {
                    (code.into(), Register::Sgpr(Sgpr(code + 1)), &[!0, !0 >> 7])
                }
                _ => continue,
            };
            let pointer = |&mask| (number % 2, Pointer { registers: [low, high], mask });
            all.extend(masks.iter().filter(|_| registers.contains(&high)).map(pointer));
        }
        all.sort_by_key(|candidate| candidate.0);
        all.into_iter().map(|candidate| candidate.1).collect()
    }

    /// Its cells and their value, in each lane that has its own.
    fn values(self, entry: &Entry) -> Vec<([Cell; 2], u64)> {
        let cells = match self.registers {
            [Register::Vgpr(low), Register::Vgpr(high)] => {
                (0..32).map(|lane| [low, high].map(|vgpr| Cell::Lane(vgpr, lane))).collect()
            }
            [Register::Sgpr(low), Register::Sgpr(high)] => {
                vec![[low, high].map(|sgpr| Cell::Input(Input::Sgpr(sgpr)))]
            }
            _ => Vec::new(),
        };
        let value =
            |[low, high]: [Cell; 2]| u64::from(entry.get(high)) << 32 | u64::from(entry.get(low));
        cells.into_iter().map(|cells| (cells, value(cells))).collect()
    }
}

#[derive(Clone)]
pub struct Window {
    pub pointers: Vec<Pointer>,
    /// The addresses that it holds, in order. They are signed, so that one range may span 0.
    ranges: Vec<Range<i128>>,
}

fn signed(address: u64) -> i128 {
    (address as i64).into()
}

impl Window {
    /// All that lies within `reach` of a pointer, unless that is too much.
    pub fn around(pointers: Vec<Pointer>, entry: &Entry, reach: u32) -> Option<Window> {
        let lines = pointers.iter().flat_map(|pointer| {
            let values = pointer.values(entry).into_iter();
            values.map(|(_, value)| signed(value & pointer.mask) & -LINE)
        });
        let mut ranges: Vec<Range<i128>> = Vec::new();
        for line in lines.collect::<BTreeSet<_>>() {
            let range = line - i128::from(reach)..line + LINE + i128::from(reach);
            match ranges.last_mut() {
                Some(last) if last.end >= range.start => last.end = range.end,
                _ => ranges.push(range),
            }
        }
        let bytes: i128 = ranges.iter().map(|range| range.end - range.start).sum();
        (bytes <= Extra::MAX_BYTES.into()).then_some(Window { pointers, ranges })
    }

    pub fn bytes(&self) -> u32 {
        self.ranges.iter().map(|range| (range.end - range.start) as u32).sum()
    }

    pub fn offset_of(&self, address: u64) -> Option<u32> {
        let (address, mut before) = (signed(address), 0);
        for range in &self.ranges {
            if range.contains(&address) {
                return Some((before + address - range.start) as u32);
            }
            before += range.end - range.start;
        }
        None
    }

    /// `entry` with each pointer made an offset into the window, and what the window holds.
    pub fn relocate(&self, entry: &Entry) -> (Entry, Extra) {
        let mut moved = entry.clone();
        for pointer in &self.pointers {
            for (cells, value) in pointer.values(entry) {
                let offset = self.offset_of(value & pointer.mask).unwrap_or(0);
                let words = [offset, ((value & !pointer.mask) >> 32) as u32];
                moved.0.extend(cells.into_iter().zip(words));
            }
        }
        let words = entry.memory(Space::Global);
        let words = words.filter_map(|(_, address, word)| Some((self.offset_of(address)?, word)));
        (moved, Extra { bytes: self.bytes(), words: words.collect() })
    }
}
