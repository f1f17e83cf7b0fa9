//! What a wait instruction waits for.

use crate::isa::{Counter, Instruction, Modifier, Unit};

/// The highest count that each counter may still have after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waits {
    counters: [Option<u8>; 7],
    pub va_vdst: Option<u8>,
    pub vm_vsrc: Option<u8>,
    pub va_sdst: Option<u8>,
    pub sa_sdst: Option<u8>,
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
        let field = |offset: u32, width: u32| {
            let ones = (1 << width) - 1;
            let value = instruction.modifier(Modifier::Simm16) >> offset & ones;
            (value != ones).then_some(value as u8)
        };
        match name {
            "idle" => {
                let zero = Some(0);
                Waits {
                    counters: [zero; 7],
                    va_vdst: zero,
                    vm_vsrc: zero,
                    va_sdst: zero,
                    sa_sdst: zero,
                }
            }
            "alu" => Waits {
                va_vdst: field(12, 4),
                va_sdst: field(9, 3),
                vm_vsrc: field(2, 3),
                sa_sdst: field(0, 1),
                ..waits
            },
            _ => {
                let rows = COUNTED.iter().filter(|row| row.0 == name);
                for &(counter, offset) in rows.flat_map(|row| row.1) {
                    waits.counters[counter as usize] = field(offset, 6);
                }
                waits
            }
        }
    }

    pub fn counter(&self, counter: Counter) -> Option<u8> {
        self.counters[counter as usize]
    }

    pub(super) fn any_counter(&self) -> bool {
        self.counters.iter().any(Option::is_some)
    }
}
