//! What a wait instruction waits for.

use crate::isa::immediate::DEPCTR;
use crate::isa::{Counter, Instruction, Modifier, Unit};

/// The highest count that each counter may still have after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waits {
    counters: [Option<u8>; 7],
    alu: [Option<u8>; 7],
}

/// A field of `s_wait_alu`, by its row in [`DEPCTR`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AluCounter {
    HoldCnt,
    SaSdst,
    VaVdst,
    VaSdst,
    VaSsrc,
    VaVcc,
    VmVsrc,
}

impl AluCounter {
    pub const ALL: [AluCounter; 7] = {
        use AluCounter::*;
        [SaSdst, VaVcc, VmVsrc, HoldCnt, VaSsrc, VaSdst, VaVdst]
    };

    pub fn name(self) -> &'static str {
        DEPCTR[self as usize].name.trim_start_matches("depctr_")
    }
}

/// Each wait with its counters and their offsets in the immediate.
const COUNTED: &[(&str, &[(Counter, u32)])] = &[
    ("loadcnt", &[(Counter::Load, 0)]),
    ("storecnt", &[(Counter::Store, 0)]),
    ("dscnt", &[(Counter::Ds, 0)]),
    ("kmcnt", &[(Counter::Km, 0)]),
    ("asynccnt", &[(Counter::Async, 0)]),
    ("tensorcnt", &[(Counter::Tensor, 0)]),
    ("xcnt", &[(Counter::X, 0)]),
    ("loadcnt_dscnt", &[(Counter::Load, 8), (Counter::Ds, 0)]),
    ("storecnt_dscnt", &[(Counter::Store, 8), (Counter::Ds, 0)]),
];

impl Waits {
    pub fn of(instruction: &Instruction) -> Waits {
        let mut waits = Waits::default();
        let name = instruction.mnemonic().strip_prefix("s_wait_");
        let (Unit::Control, Some(name)) = (instruction.unit(), name) else { return waits };
        // A field of all ones waits for nothing.
        let field = |offset: u32, ones: u32| {
            let value = instruction.modifier(Modifier::Simm16) >> offset & ones;
            (value != ones).then_some(value as u8)
        };
        match name {
            "idle" => Waits { counters: [Some(0); 7], alu: [Some(0); 7] },
            "alu" => Waits {
                alu: std::array::from_fn(|row| field(DEPCTR[row].shift, DEPCTR[row].max)),
                ..waits
            },
            _ => {
                let rows = COUNTED.iter().filter(|row| row.0 == name);
                for &(counter, offset) in rows.flat_map(|row| row.1) {
                    waits.counters[counter as usize] = field(offset, 63);
                }
                waits
            }
        }
    }

    pub fn counter(&self, counter: Counter) -> Option<u8> {
        self.counters[counter as usize]
    }

    pub fn alu(&self, counter: AluCounter) -> Option<u8> {
        self.alu[counter as usize]
    }

    pub(super) fn any_counter(&self) -> bool {
        self.counters.iter().any(Option::is_some)
    }
}
