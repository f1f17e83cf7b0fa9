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
use std::ops::Range;
use std::sync::LazyLock;

/// The sites of the copies start here, above those of any code.
const COPIES: u32 = 1 << 31;

/// Accesses that may be in flight, and the wait that a rule about one instruction may ask for.
static STAND_INS: LazyLock<[Instruction; 4]> = LazyLock::new(|| {
    [
        "global_load_b32 v0, v[0:1], off",
        "global_store_b32 v[2:3], v2, off",
        "ds_load_b32 v0, v0",
        "s_wait_idle",
    ]
    .map(|text| {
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

/// The code of each side from one shared step to the next.
pub struct Stretch<'a> {
    pub steps: [Vec<Step<'a>>; 2],
    /// The A0 steps that a branch among them may skip.
    pub skippable: Range<usize>,
}

impl<'a> Stretch<'a> {
    /// Whether A0 runs B0's code with more waits in it.
    fn only_waits_more(&self) -> bool {
        let mut b0 = self.steps[B0].iter().map(|it| it.instruction).peekable();
        let is_harmless =
            |it: &Step| b0.next_if_eq(&it.instruction).is_some() || it.instruction.is_wait();
        self.skippable.is_empty() && self.steps[A0].iter().all(is_harmless) && b0.next().is_none()
    }

    /// Of the steps that A0 may skip, any one may be the only one that runs, or none may.
    fn worst_paths(&self) -> impl Iterator<Item = Vec<Step<'a>>> {
        let (steps, Range { start, end }) = (&self.steps[A0], self.skippable.clone());
        let choices = steps[start..end].chunks(1).chain([&[][..]]);
        choices.map(move |step| [&steps[..start], step, &steps[end..]].concat())
    }
}

pub struct Probe<'a> {
    model: &'a Model,
    fact: Fact,
    producer: Site,
    /// The states from which the stretches are run.
    boards: Vec<Scoreboard>,
    /// Whether the producer needs more on A0, so that unchanged code too may do less against it.
    pub is_stricter: bool,
}

fn run(board: &mut Scoreboard, rules: Rules, step: Step, observed: &mut Observed) {
    let accesses = Vec::from_iter(step.instruction.accesses(step.banks));
    board.step(rules, step.site, step.instruction, (step.banks, &accesses), observed);
}

fn rules(model: &Model, stepping: Stepping) -> Rules<'_> {
    Rules { model, stepping, last_vgpr: Vgpr(u16::MAX) }
}

/// The state after `count` steps that go round `cycle`, in the mode in which `fact` holds.
fn after(rules: Rules, fact: Fact, start: Start, cycle: &[Step], count: usize) -> Scoreboard {
    let is_expert = matches!(fact, Fact::VaVdst | Fact::VmVsrc);
    let setting = if is_expert { rules.model.with(Alternative::AnyMode) } else { *rules.model };
    let (mut board, ignored) = (Scoreboard::new(&setting, start), &mut Observed::default());
    for (site, &step) in (COPIES..).map(Site).zip(cycle.iter().cycle().take(count)) {
        run(&mut board, rules, Step { site, ..step }, ignored);
    }
    board
}

/// What is owed, whatever the registers.
fn owed(board: &Scoreboard, rules: Rules) -> Vec<(Fact, Barred, u8)> {
    let debts = board.debts(rules, &mut Observed::default());
    debts.iter().map(|it| (it.fact, it.barred, it.remaining)).collect()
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
        let [b0, a0] = [Stepping::B0, Stepping::A0].map(|stepping| rules(model, stepping));
        let row = |start, cycle: &[Step]| after(a0, fact, start, cycle, COUNTER_LIMIT.into());
        let alone = |own, step| owed(&after(own, fact, Start::Fragment, &[step], 1), own);
        let [load, store, lds, idle] = STAND_INS.each_ref().map(|instruction| Step {
            site: producer,
            instruction,
            banks: Banks(0),
        });
        let (mut boards, mut kinds) = (Vec::new(), FxHashSet::default());
        let producers = match code.step(producer) {
            // Only the kernel's start leads to this one.
            _ if fact == Fact::EntryPrologue => Vec::new(),
            Some(step) => vec![step],
            None if producer == Site::MANY => {
                let mut outlines = FxHashSet::default();
                let steps = all.filter(|&step| outlines.insert(Outline::from(step)));
                let mut steps = Vec::from_iter(
                    steps.filter(|&step| kinds.insert([b0, a0].map(|it| alone(it, step)))),
                );
                // Some rules have no debts of their own.
                let owes = |step: &Step<'a>| alone(a0, *step).iter().any(|it| it.0 == fact);
                if steps.iter().any(owes) {
                    steps.retain(owes);
                }
                steps
            }
            None => {
                boards.push(Scoreboard::new(model, Start::Function));
                vec![load, lds]
            }
        };
        for &step in &producers {
            boards.push(row(Start::Fragment, &[step]));
            // An access may be older on one counter than on another: a store ages a load only on XCNT
            // and vm_vsrc.
            if step.instruction.unit() == Unit::Vmem {
                boards
                    .extend([load, store].map(|other| row(Start::Fragment, &[other, step, other])));
            }
        }
        if producer == consumer {
            boards.push(row(Start::Kernel, &[idle]));
        }
        let is_stricter = producers.iter().any(|&step| {
            let most = |own| alone(own, step).iter().filter(|it| it.0 == fact).map(|it| it.2).max();
            most(a0) > most(b0)
        });
        Probe { model, fact, producer, boards, is_stricter }
    }

    /// `originals` are the B0 sites that the `consumer` stands for.
    pub fn finds_worse(
        &self,
        stretch: &Stretch,
        consumer: Option<Step>,
        originals: &[Site],
    ) -> bool {
        // These rules concern code with many hazards, and no wait can do them harm.
        if matches!(self.fact, Fact::VmVsrc | Fact::VaVdst | Fact::TensorCount)
            && stretch.only_waits_more()
        {
            return false;
        }
        // Run a second time, the consumer could break the rule on both sides, and hide a first time on A0.
        let is_outside = |own: &Step| stretch.steps[A0].iter().all(|it| it.site != own.site);
        let last = consumer.filter(is_outside).map(|step| Step { site: Site::END, ..step });
        let own = Vec::from_iter(consumer.map(|it| it.site));
        self.boards.iter().any(|board| {
            let b0 = self.marks(board.clone(), Stepping::B0, &stretch.steps[B0], last, originals);
            stretch.worst_paths().any(|path| {
                let a0 = self.marks(board.clone(), Stepping::A0, &path, last, &own);
                a0.iter().any(|(key, marks)| {
                    b0.get(key).is_none_or(|b0| !marks.iter().all(|it| is_covered(b0, it)))
                })
            })
        })
    }

    /// What the stretch leaves owing, and what its `consumers` and then the `last` step break.
    fn marks(
        &self,
        mut board: Scoreboard,
        stepping: Stepping,
        stretch: &[Step],
        last: Option<Step>,
        consumers: &[Site],
    ) -> Marks {
        let (own, observed) = (rules(self.model, stepping), &mut Observed::default());
        stretch.iter().for_each(|&step| run(&mut board, own, step, observed));
        let debts = board.debts(own, observed);
        last.into_iter().for_each(|step| run(&mut board, own, step, observed));

        let mut marks = Marks::default();
        let mut mark = |fact, producer: Site, registers: Registers, barred, amount: u8| {
            let producer = Some(producer).filter(|it| it.0 >= COPIES);
            marks.entry((fact, producer, barred)).or_default().push((registers, amount));
        };
        let Probe { fact, producer, .. } = *self;
        let counts =
            |site| fact == Fact::EntryPrologue || site == Site::END || consumers.contains(&site);
        for it in observed.violations.iter().filter(|it| it.fact == fact && counts(it.consumer)) {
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
