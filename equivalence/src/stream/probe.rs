//! Whether a stretch of A0 code can leave a hazard that its B0 stretch would have ended, on any path.
//!
//! Paths differ in how many instructions have followed the producer. So both stretches are run after a
//! row of copies of it, each of which is one older than the next.
//!
//! Example: B0 has `ds_load_b32 v4, v0; s_wait_dscnt 1`, and A0 has the wait first. After the copies of
//! an earlier load, B0's wait covers them all, and A0's leaves the last.

use super::{Complaint, Step};
use crate::side::{A0, B0};
use rjcheck_semantics::hazard::{
    Barred, COUNTER_LIMIT, Observed, Registers, Rules, Scoreboard, Site, Start,
};
use rjcheck_semantics::isa::{Banks, Instruction, Register, Vgpr, assemble};
use rjcheck_semantics::model::{Alternative, Fact, Model, Stepping};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// The sites of the copies start here, above those of any code.
const COPIES: u32 = 1 << 31;

/// What a caller may have left in flight, and the wait that a rule about one instruction may ask for.
static STAND_INS: LazyLock<[Instruction; 3]> = LazyLock::new(|| {
    ["global_load_b32 v0, v[0:1], off", "ds_load_b32 v0, v0", "s_wait_idle"].map(|text| {
        let words = assemble(text).expect("a known instruction").words;
        Instruction::decode(&words).expect("what was just assembled")
    })
});

/// A rule, its producer unless that is in the stretch, a register, and how a debt bars it.
type Mark = (Fact, Option<Site>, Option<Register>, Option<Barred>);

/// The code of each side from one shared step to the next, which is its last.
pub struct Stretch<'a> {
    pub steps: [Vec<Step<'a>>; 2],
    /// Whether A0 branches on the way.
    pub forks: bool,
}

impl<'a> Stretch<'a> {
    /// Where A0 branches, any step may be the only one before the last, or none may.
    fn worst_paths(&self) -> Vec<Vec<Step<'a>>> {
        match self.steps[A0].split_last() {
            Some((&last, rest)) if self.forks => {
                rest.iter().map(|&step| vec![step, last]).chain([vec![last]]).collect()
            }
            _ => vec![self.steps[A0].clone()],
        }
    }
}

pub struct Probe<'a> {
    model: &'a Model,
    complaint: &'a Complaint,
    consumer: Option<Step<'a>>,
    /// The states from which the stretches are run.
    boards: Vec<Scoreboard>,
}

fn run(board: &mut Scoreboard, rules: Rules, step: Step, observed: &mut Observed) {
    let accesses = Vec::from_iter(step.instruction.accesses(step.banks));
    board.step(rules, step.site, step.instruction, (step.banks, &accesses), observed);
}

fn rules(model: &Model, stepping: Stepping) -> Rules<'_> {
    Rules { model, stepping, last_vgpr: Vgpr(u16::MAX) }
}

impl<'a> Probe<'a> {
    /// `None` if the complaint's producer only stands for any of many.
    pub fn new(
        model: &'a Model,
        complaint: &'a Complaint,
        [producer, consumer]: [Option<Step<'a>>; 2],
    ) -> Option<Probe<'a>> {
        let is_expert = matches!(complaint.fact, Fact::VaVdst | Fact::VmVsrc);
        let setting = if is_expert { model.with(Alternative::AnyMode) } else { *model };
        let after = |start, instruction, banks| {
            let (mut board, ignored) = (Scoreboard::new(&setting, start), &mut Observed::default());
            for site in (COPIES..).take(COUNTER_LIMIT.into()).map(Site) {
                run(
                    &mut board,
                    rules(model, Stepping::A0),
                    Step { site, instruction, banks },
                    ignored,
                );
            }
            board
        };
        let [global, lds, idle] = &*STAND_INS;
        let mut boards = match producer {
            // Only the kernel's start leads to this one.
            _ if complaint.fact == Fact::EntryPrologue => Vec::new(),
            Some(step) => vec![after(Start::Fragment, step.instruction, step.banks)],
            None if complaint.producer == Site::BEFORE => {
                let loads = [global, lds].map(|load| after(Start::Fragment, load, Banks(0)));
                [Scoreboard::new(model, Start::Function)].into_iter().chain(loads).collect()
            }
            None => return None,
        };
        if complaint.producer == complaint.consumer {
            boards.push(after(Start::Kernel, idle, Banks(0)));
        }
        Some(Probe { model, complaint, consumer, boards })
    }

    pub fn finds_worse(&self, stretch: &Stretch) -> bool {
        // Run a second time, the consumer could break the rule on both sides, and hide a first time on A0.
        let is_inside = stretch.steps[A0].iter().any(|it| it.site == self.complaint.consumer);
        let consumer = self.consumer.filter(|_| !is_inside);
        self.boards.iter().any(|board| {
            let b0 = self.marks(board.clone(), Stepping::B0, &stretch.steps[B0], consumer);
            stretch.worst_paths().iter().any(|path| {
                let a0 = self.marks(board.clone(), Stepping::A0, path, consumer);
                a0.iter().any(|(mark, amount)| b0.get(mark) < Some(amount))
            })
        })
    }

    /// What the stretch and then the consumer break, and what the stretch leaves owing, each by how much.
    fn marks(
        &self,
        mut board: Scoreboard,
        stepping: Stepping,
        stretch: &[Step],
        consumer: Option<Step>,
    ) -> FxHashMap<Mark, u8> {
        let (own, observed) = (rules(self.model, stepping), &mut Observed::default());
        stretch.iter().for_each(|&step| run(&mut board, own, step, observed));
        let debts = board.debts(own, observed);
        consumer.into_iter().for_each(|step| run(&mut board, own, step, observed));

        let mut marks = FxHashMap::default();
        let mut mark = |fact, producer: Site, registers: Registers, barred, amount: u8| {
            let producer = Some(producer).filter(|it| it.0 >= COPIES);
            for register in registers.iter().map(Some).chain([None]) {
                let most = marks.entry((fact, producer, register, barred)).or_insert(amount);
                *most = amount.max(*most);
            }
        };
        let Complaint { fact, producer, .. } = *self.complaint;
        for it in observed.violations.iter().filter(|it| it.fact == fact) {
            mark(fact, it.producer, it.registers, None, it.shortfall);
        }
        // What else the stretch itself leaves owing has a complaint of its own, if it matters.
        for it in debts.iter().filter(|it| !it.fact.always_binds()) {
            let is_concerned = stepping == Stepping::B0
                || it.fact == fact && (it.producer == producer || it.registers.is_empty());
            if it.producer.0 >= COPIES || is_concerned {
                mark(it.fact, it.producer, it.registers, Some(it.barred), it.remaining);
            }
        }
        marks
    }
}
