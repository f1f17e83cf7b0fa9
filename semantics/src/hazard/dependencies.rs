//! Dependencies that `s_wait_alu` resolves.

use super::AluCounter::{SaSdst, VaSdst, VaVdst, VmVsrc};
use super::{Debt, Issue, Registers, Site, Violation, merge};
use crate::hwreg::{Field, SCHED_MODE};
use crate::isa::{Counter, Register, Sgpr, Slot, Unit, Value};
use crate::model::Fact;

/// A write to one of these SGPRs delays reads of that half of the flat scratch base.
const ALIASES: [(Sgpr, Value); 2] =
    [(Sgpr(102), Value::FlatScratchBaseLo), (Sgpr(103), Value::FlatScratchBaseHi)];

/// What has to pass after an instruction. Instructions of one pipe complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pipe {
    /// A WMMA on 8-bit or narrower floats, which A0 runs more slowly.
    SlowMatrix,
    Matrix,
    Transcendental,
    Double,
    Valu,
    /// The source reads of a memory instruction, with the counter that shows it complete.
    Sources(Counter),
    /// A write to s102 or s103.
    ScratchAlias,
}

impl Pipe {
    fn fact(self) -> Fact {
        match self {
            Pipe::SlowMatrix => Fact::WmmaDone,
            Pipe::Sources(_) => Fact::VmVsrc,
            Pipe::ScratchAlias => Fact::FsbAlias,
            _ => Fact::VaVdst,
        }
    }

    /// After this many later instructions of the pipe, the hardware's counter would have
    /// overflowed or the need has lapsed.
    fn depth(self) -> u8 {
        match self {
            Pipe::Sources(_) => 63,
            Pipe::ScratchAlias => 10,
            _ => 15,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Pending {
    pipe: Pipe,
    site: Site,
    registers: Registers,
    later: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Dependencies {
    pending: Vec<Pending>,
    /// The wave may be in scheduling mode 2, where software orders VALU and memory instructions.
    mode_2: bool,
}

impl Dependencies {
    pub fn enter_mode_2(&mut self) {
        self.mode_2 = true;
    }

    pub fn step(&mut self, issue: &Issue, violations: &mut Vec<Violation>) {
        let waits = &issue.waits;
        self.pending.retain(|op| {
            let covers = |wait: Option<u8>| wait.is_some_and(|count| count <= op.later);
            !match op.pipe {
                Pipe::SlowMatrix => waits.alu(VaVdst) == Some(0),
                Pipe::ScratchAlias => waits.alu(SaSdst) == Some(0) && waits.alu(VaSdst) == Some(0),
                Pipe::Sources(counter) => {
                    covers(waits.alu(VmVsrc)) || covers(waits.counter(counter))
                }
                _ => covers(waits.alu(VaVdst)),
            }
        });
        let memory = matches!(issue.unit, Unit::Lds | Unit::Vmem);
        let reported = violations.len();
        for op in &self.pending {
            let early = match op.pipe {
                Pipe::SlowMatrix => op.registers.shared_with(&issue.touched.reads),
                Pipe::ScratchAlias => Self::aliased_read(op, issue),
                Pipe::Sources(counter) => (op.registers.shared_with(&issue.touched.writes))
                    .filter(|_| !issue.instruction.counters().any(|mine| mine == counter)),
                _ if memory => issue.touched.any_of(&op.registers),
                _ => None,
            };
            if early.is_some() {
                violations.push(issue.breaks(op.pipe.fact(), op.site, early));
            }
        }
        // One report for each product is enough. Kept on, it would pair with every later reader.
        for found in violations[reported..].iter().filter(|found| found.fact == Fact::WmmaDone) {
            self.pending.retain(|op| op.pipe != Pipe::SlowMatrix || op.site != found.producer);
        }
        self.record(issue, memory);
    }

    fn aliased_read(op: &Pending, issue: &Issue) -> Option<Register> {
        let halves = issue.instruction.halves().unwrap_or([*issue.instruction; 2]);
        let reads = |selector| {
            halves.iter().flat_map(|half| half.operands()).any(|operand| {
                let whole_base =
                    operand.dwords > 1 && ALIASES.iter().any(|alias| alias.1 == operand.value);
                operand.value == selector || whole_base
            })
        };
        let aliases = ALIASES.iter().map(|&(sgpr, selector)| (Register::Sgpr(sgpr), selector));
        aliases
            .filter(|&(sgpr, selector)| op.registers.contains(sgpr) && reads(selector))
            .map(|(sgpr, _)| sgpr)
            .next()
    }

    fn record(&mut self, issue: &Issue, memory: bool) {
        let Issue { name, instruction, touched, .. } = issue;
        if let Some(field) =
            Field::set_by(instruction).filter(|field| field.id == SCHED_MODE && field.offset < 2)
        {
            let value = instruction.operand(Slot::Src0).and_then(|source| source.constant());
            let cleared =
                field.offset == 0 && field.width >= 2 && value.is_some_and(|value| value & 3 == 0);
            self.mode_2 = !cleared;
        }
        if name.starts_with("v_wmma")
            && (name.ends_with("p8") || name.ends_with("f8") || name.ends_with("f4"))
        {
            self.push(Pipe::SlowMatrix, issue.site, touched.writes.vgprs());
        }
        if issue.is_valu() || issue.unit == Unit::Salu {
            let mut written = touched.writes.iter();
            if written
                .any(|register| matches!(register, Register::Sgpr(sgpr) if sgpr <= Sgpr::VCC_HI))
            {
                let aliased =
                    ALIASES.iter().any(|alias| touched.writes.contains(Register::Sgpr(alias.0)));
                self.push(
                    Pipe::ScratchAlias,
                    issue.site,
                    if aliased { touched.writes } else { Registers::default() },
                );
            }
        }
        if !self.mode_2 {
            return;
        }
        if issue.is_valu() && !touched.writes.vgprs().is_empty() {
            let pipe = match issue.unit {
                Unit::Matrix => Pipe::Matrix,
                _ if instruction.is_transcendental() => Pipe::Transcendental,
                _ if name.contains("f64") => Pipe::Double,
                _ => Pipe::Valu,
            };
            self.push(pipe, issue.site, touched.writes.vgprs());
        } else if memory
            && let Some(counter) = instruction.counters().find(|&counter| counter != Counter::X)
        {
            self.push(Pipe::Sources(counter), issue.site, touched.reads.vgprs());
        }
    }

    fn push(&mut self, pipe: Pipe, site: Site, registers: Registers) {
        self.pending.retain_mut(|op| {
            if op.pipe == Pipe::SlowMatrix {
                // Only a wait retires it, but a later write of the same registers stands for it.
                return pipe != op.pipe || op.registers != registers;
            }
            op.later += u8::from(op.pipe == pipe);
            op.later < op.pipe.depth()
        });
        if !registers.is_empty() {
            self.add(&[Pending { pipe, site, registers, later: 0 }]);
        }
    }

    fn add(&mut self, more: &[Pending]) {
        merge(
            &mut self.pending,
            more,
            // Slow products never age, so those with one result share an entry.
            |op| {
                (op.pipe, if op.pipe == Pipe::SlowMatrix { Err(op.registers) } else { Ok(op.site) })
            },
            |mine, theirs| {
                mine.later = mine.later.min(theirs.later);
                mine.registers.extend(&theirs.registers);
            },
        );
    }

    pub fn join(&mut self, other: &Dependencies) {
        self.add(&other.pending);
        self.mode_2 |= other.mode_2;
    }

    pub fn debts(&self) -> impl Iterator<Item = Debt> {
        self.pending.iter().map(|op| Debt {
            fact: op.pipe.fact(),
            producer: op.site,
            registers: op.registers,
            remaining: 1,
        })
    }
}
