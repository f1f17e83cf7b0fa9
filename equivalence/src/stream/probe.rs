//! Whether a stretch of A0 code can leave a hazard that its B0 stretch would have ended, on any path.
//!
//! Paths differ in how many instructions have followed the producer. So both stretches are run after a
//! row of copies of it, each of which is one older than the next.
//!
//! Example: B0 has `ds_load_b32 v4, v0; s_wait_dscnt 1`, and A0 has the wait first. After the copies of
//! an earlier load, B0's wait covers them all, and A0's leaves the last.

use super::{Code, Complaint, Step};
use crate::side::{A0, B0};
use rjcheck_semantics::hazard::{
    Barred, COUNTER_LIMIT, Observed, Registers, Rules, Scoreboard, Site, Start,
};
use rjcheck_semantics::isa::{Banks, Instruction, Modifier, Op, Unit, Vgpr, assemble};
use rjcheck_semantics::model::{Alternative, Fact, Model, Stepping};
use rustc_hash::{FxHashMap, FxHashSet};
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

/// Registers and amounts, by the rule, its producer unless that is in the stretch, and how a debt bars them.
type Marks = FxHashMap<(Fact, Option<Site>, Option<Barred>), Vec<(Registers, u8)>>;

fn is_covered(marks: &[(Registers, u8)], &(registers, amount): &(Registers, u8)) -> bool {
    let enough = || marks.iter().filter(|mark| mark.1 >= amount).map(|mark| &mark.0);
    enough().any(|it| *it == registers)
        || enough().next().is_some()
            && registers.iter().all(|one| enough().any(|it| it.contains(one)))
}

/// All that the rules ask of an instruction, but for its registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Outline(Op, [u32; 7]);

impl From<Step<'_>> for Outline {
    fn from(Step { instruction, .. }: Step) -> Outline {
        use Modifier::*;
        let modifiers = [Simm16, Scope, Th, MatrixAFmt, MatrixBFmt, MatrixAReuse, MatrixBReuse];
        Outline(instruction.op(), modifiers.map(|it| instruction.modifier(it)))
    }
}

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
    fact: Fact,
    producer: Site,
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

/// The state after a row of copies of `instruction`.
fn after(
    model: &Model,
    fact: Fact,
    start: Start,
    instruction: &Instruction,
    banks: Banks,
) -> Scoreboard {
    let is_expert = matches!(fact, Fact::VaVdst | Fact::VmVsrc);
    let setting = if is_expert { model.with(Alternative::AnyMode) } else { *model };
    let (mut board, ignored) = (Scoreboard::new(&setting, start), &mut Observed::default());
    for site in (COPIES..).take(COUNTER_LIMIT.into()).map(Site) {
        run(&mut board, rules(model, Stepping::A0), Step { site, instruction, banks }, ignored);
    }
    board
}

impl<'a> Probe<'a> {
    /// Serves for the complaint's fact and producer, with any other consumer. A producer that is one of
    /// many may be any in `all`.
    pub fn new(
        model: &'a Model,
        complaint: &Complaint,
        code: &'a impl Code,
        all: impl Iterator<Item = Step<'a>>,
    ) -> Probe<'a> {
        let Complaint { fact, producer, consumer, .. } = *complaint;
        let after = |start, instruction, banks| after(model, fact, start, instruction, banks);
        let [global, lds, idle] = &*STAND_INS;
        let mut boards = match code.step(producer) {
            // Only the kernel's start leads to this one.
            _ if fact == Fact::EntryPrologue => Vec::new(),
            Some(step) => vec![after(Start::Fragment, step.instruction, step.banks)],
            None if producer == Site::MANY => {
                let (mut outlines, mut kinds) = (FxHashSet::default(), FxHashSet::default());
                let steps = all
                    .filter(|step| step.instruction.unit() != Unit::Control)
                    .filter(|&step| outlines.insert(Outline::from(step)));
                let boards = steps.map(|step| after(Start::Fragment, step.instruction, step.banks));
                // One serves for all that leave the same debts.
                let is_new = |board: &Scoreboard| {
                    let debts = board.debts(rules(model, Stepping::A0), &mut Observed::default());
                    kinds.insert(Vec::from_iter(
                        debts.iter().map(|it| (it.fact, it.barred, it.remaining)),
                    ))
                };
                boards.filter(is_new).collect()
            }
            None => {
                let loads = [global, lds].map(|load| after(Start::Fragment, load, Banks(0)));
                [Scoreboard::new(model, Start::Function)].into_iter().chain(loads).collect()
            }
        };
        if producer == consumer {
            boards.push(after(Start::Kernel, idle, Banks(0)));
        }
        Probe { model, fact, producer, boards }
    }

    pub fn finds_worse(&self, stretch: &Stretch, consumer: Option<Step>) -> bool {
        // Run a second time, the consumer could break the rule on both sides, and hide a first time on A0.
        let consumer =
            consumer.filter(|own| stretch.steps[A0].iter().all(|it| it.site != own.site));
        self.boards.iter().any(|board| {
            let b0 = self.marks(board.clone(), Stepping::B0, &stretch.steps[B0], consumer);
            stretch.worst_paths().iter().any(|path| {
                let a0 = self.marks(board.clone(), Stepping::A0, path, consumer);
                a0.iter().any(|(key, marks)| {
                    b0.get(key).is_none_or(|b0| !marks.iter().all(|it| is_covered(b0, it)))
                })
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
    ) -> Marks {
        let (own, observed) = (rules(self.model, stepping), &mut Observed::default());
        stretch.iter().for_each(|&step| run(&mut board, own, step, observed));
        let debts = board.debts(own, observed);
        consumer.into_iter().for_each(|step| run(&mut board, own, step, observed));

        let mut marks = Marks::default();
        let mut mark = |fact, producer: Site, registers: Registers, barred, amount: u8| {
            let producer = Some(producer).filter(|it| it.0 >= COPIES);
            marks.entry((fact, producer, barred)).or_default().push((registers, amount));
        };
        let Probe { fact, producer, .. } = *self;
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
