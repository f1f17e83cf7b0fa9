//! What a wait instruction waits for.

use super::effects::Counter;
use super::immediate::DEPCTR;
use super::instruction::Instruction;
use super::modifier::Modifier;
use super::row::{COUNTERS, expect};

/// The fields of a wait's immediate.
#[derive(Debug)]
pub enum WaitFields {
    /// Six bits for each counter, from this offset up.
    Counters(Vec<(Counter, u32)>),
    Alu,
    /// None: it waits until every counter is 0.
    Idle,
}

impl WaitFields {
    pub(super) fn parse(text: &str) -> WaitFields {
        let field = |text: &str| {
            let (name, offset) = text.split_once('@').expect("a counter and its offset");
            (expect(&COUNTERS, name), offset.parse().expect("an offset"))
        };
        match text {
            "alu" => WaitFields::Alu,
            "idle" => WaitFields::Idle,
            _ => WaitFields::Counters(text.split(',').map(field).collect()),
        }
    }
}

/// A field of `s_wait_alu`, in the order of `DEPCTR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// From the lowest field up.
    pub const ALL: [AluCounter; 7] = {
        use AluCounter::*;
        [SaSdst, VaVcc, VmVsrc, HoldCnt, VaSsrc, VaSdst, VaVdst]
    };

    pub fn name(self) -> &'static str {
        DEPCTR[self as usize].name.trim_start_matches("depctr_")
    }
}

/// The highest count that each counter may still have after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waits {
    counters: [Option<u8>; 7],
    alu: [Option<u8>; 7],
}

impl Waits {
    pub fn counter(&self, counter: Counter) -> Option<u8> {
        self.counters[counter as usize]
    }

    pub fn alu(&self, counter: AluCounter) -> Option<u8> {
        self.alu[counter as usize]
    }

    pub fn any_counter(&self) -> bool {
        self.counters.iter().any(Option::is_some)
    }
}

#[doc(hidden)]
impl Instruction {
    /// Whether it is an `s_wait_*`, even one that waits for nothing.
    #[inline]
    pub fn is_wait(&self) -> bool {
        self.form.row.attributes.waits.is_some()
    }

    #[inline]
    pub fn waits(&self) -> Waits {
        let mut waits = Waits::default();
        // A field of all ones waits for nothing.
        let field = |offset: u32, ones: u32| {
            let value = self.modifier(Modifier::Simm16) >> offset & ones;
            (value != ones).then_some(value as u8)
        };
        match &self.form.row.attributes.waits {
            None => {}
            Some(WaitFields::Idle) => waits = Waits { counters: [Some(0); 7], alu: [Some(0); 7] },
            Some(WaitFields::Alu) => {
                waits.alu = std::array::from_fn(|row| field(DEPCTR[row].shift, DEPCTR[row].max));
            }
            Some(WaitFields::Counters(fields)) => {
                for &(counter, offset) in fields {
                    waits.counters[counter as usize] = field(offset, 63);
                }
            }
        }
        waits
    }
}
