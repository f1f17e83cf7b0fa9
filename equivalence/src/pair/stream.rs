//! What the order of instructions alone shows on one path: illegal forms, hazards, and where it ends.

use super::paths::Path;
use super::run::{Executed, Exit};
use super::{Problem, waits};
use crate::{Finding, FindingKind, Report};
use rjcheck_semantics::forms::illegal_on_a0;
use rjcheck_semantics::hazard::{Debt, InFlight, Scoreboard, Site, Violation};
use rjcheck_semantics::isa::{Instruction, Modifier, Register, Unit};
use rjcheck_semantics::model::{Alternative, Class, Fact, Model};
use rustc_hash::{FxHashMap, FxHashSet};

/// A broken rule, with the bits of its producer and its consumer.
type Cause = (Fact, [Option<Instruction>; 2]);

/// One side's path, as the scoreboard saw it.
pub struct Stream<'a> {
    pub steps: &'a [Executed],
    violations: Vec<Violation>,
    /// What was in flight before each step that touches memory or sends a message, and at the end.
    pub in_flight: FxHashMap<usize, Vec<InFlight>>,
    debts: Vec<Debt>,
}

impl<'a> Stream<'a> {
    fn follow(
        model: &Model,
        steps: &'a [Executed],
        watched: impl Iterator<Item = usize>,
    ) -> Stream<'a> {
        let (mut board, mut violations) = (Scoreboard::at_fragment(model), Vec::new());
        let mut in_flight: FxHashMap<_, _> = watched.map(|step| (step, Vec::new())).collect();
        for (index, step) in steps.iter().enumerate() {
            if let Some(before) = in_flight.get_mut(&index) {
                *before = board.in_flight().to_vec();
            }
            board.step(
                model,
                Site(index as u32),
                &step.instruction,
                step.banks.unwrap_or_default(),
                &mut violations,
            );
        }
        in_flight.insert(steps.len(), board.in_flight().to_vec());
        Stream { steps, violations, in_flight, debts: board.debts() }
    }

    fn bits(&self, site: Site) -> Option<Instruction> {
        Some(self.steps.get(site.0 as usize)?.instruction.canonical())
    }

    pub fn describe(&self, site: Site) -> String {
        self.steps
            .get(site.0 as usize)
            .map_or("an instruction before the fragment".into(), Executed::to_string)
    }

    /// The violations, grouped by what a copy of the instructions involved would share. A bank
    /// change that B0 left unguarded is excused whatever was in flight.
    fn by_cause(&self) -> Vec<(Cause, Violation)> {
        let mut seen = FxHashSet::default();
        let causes = self.violations.iter().filter_map(|&violation| {
            let producer = (violation.fact != Fact::MsbXcnt).then_some(violation.producer);
            let cause = (
                violation.fact,
                [producer.and_then(|site| self.bits(site)), self.bits(violation.consumer)],
            );
            seen.insert((violation.fact, producer, violation.consumer))
                .then_some((cause, violation))
        });
        causes.collect()
    }

    /// Whether copies of `first` and `second` run in that order.
    fn has_in_order(&self, [first, second]: [Option<Instruction>; 2]) -> bool {
        let mut steps = self.steps.iter().map(|step| Some(step.instruction.canonical()));
        steps.any(|step| step == first) && steps.any(|step| step == second)
    }

    /// Each matrix instruction with a reuse hint, between the matrix instructions beside it.
    fn reuses(&self) -> Vec<(&Executed, [Option<Instruction>; 3])> {
        let products: Vec<_> =
            self.steps.iter().filter(|step| step.instruction.unit() == Unit::Matrix).collect();
        let hinted = |index: &usize| {
            [Modifier::MatrixAReuse, Modifier::MatrixBReuse]
                .iter()
                .any(|&hint| products[*index].instruction.modifier(hint) != 0)
        };
        let around = |index: usize| {
            [index.wrapping_sub(1), index, index + 1]
                .map(|at| Some(products.get(at)?.instruction.canonical()))
        };
        (0..products.len()).filter(hinted).map(|index| (products[index], around(index))).collect()
    }
}

pub fn hazard(model: &Model, fact: Fact, what: String) -> Finding {
    Finding::new(FindingKind::Hazard, Some(fact), format!("{what}: {}", model.statement(fact)))
}

fn describe_exit(exit: Exit) -> String {
    match exit {
        Exit::Leaves(0) => "falls through".into(),
        Exit::Leaves(bytes @ ..0) => format!("branches {} bytes before its start", -bytes),
        Exit::Leaves(bytes) => format!("branches {bytes} bytes past its end"),
        Exit::EndsProgram => "ends the program".into(),
        _ => "jumps to a computed address".into(),
    }
}

/// What is wrong or unclear on `path`, should it be possible.
pub fn judge(problem: &Problem, path: &Path<'_>) -> Report {
    let (model, sides, mut report) = (&problem.model, &path.sides, Report::default());
    for step in sides.a0.steps.iter().filter(|_| !problem.pair.is_embedded) {
        if let Some(fact) = illegal_on_a0(&step.instruction, model) {
            report.find(Finding::new(
                FindingKind::Illegal,
                Some(fact),
                format!("{step}: {}", model.statement(fact)),
            ));
        }
    }
    for (side, name) in [(&sides.b0, "B0"), (&sides.a0, "A0")] {
        side.stops
            .iter()
            .for_each(|&(step, stop)| report.doubt(format!("{} {stop}", side.steps[step])));
        if let Exit::Loops(line) = side.exit {
            report.doubt(format!(
                "{name} line {line} is in a loop, and control flow must be acyclic"
            ));
        }
    }
    if let Exit::Invalid(line) = sides.a0.exit {
        report.find(Finding::new(
            FindingKind::Illegal,
            None,
            format!("A0 line {line} is reached, but encodes no instruction"),
        ));
    }
    let complete = sides.b0.is_complete() && sides.a0.is_complete();
    if complete && sides.b0.exit != sides.a0.exit {
        let [b0, a0] = [sides.b0.exit, sides.a0.exit].map(describe_exit);
        report.find(Finding::new(FindingKind::Layout, None, format!("where B0 {b0}, A0 {a0}")));
    }

    let [b0, a0] = [&sides.b0, &sides.a0].map(|side| {
        let watched = side
            .log
            .events
            .iter()
            .map(|event| event.step)
            .chain(side.log.accesses.iter().map(|access| access.step));
        Stream::follow(model, &side.steps, watched)
    });
    if !problem.pair.is_embedded {
        violations(model, &b0, &a0, &mut report);
        if matches!(sides.a0.exit, Exit::Leaves(_) | Exit::Jumps) {
            debts(model, &b0, &a0, &mut report);
        }
        if complete && sides.unmatched_event.is_none() {
            waits::compare(model, path, &b0, &a0, &mut report);
        }
        if model.has(Alternative::UnknownInFlight) {
            borrowed_registers(model, &b0, &a0, &mut report);
        }
    }
    let kept = b0.reuses();
    for (step, _) in a0.reuses().iter().filter(|reuse| !kept.iter().any(|same| same.1 == reuse.1)) {
        report.doubt(format!(
            "{step} has an unknown result: its reuse hint may not hold beside other instructions"
        ));
    }
    report
}

/// A shared rule is excused only where both instructions were copied and B0 broke it too.
fn violations(model: &Model, b0: &Stream, a0: &Stream, report: &mut Report) {
    let mut excuses = FxHashMap::<_, usize>::default();
    b0.by_cause().into_iter().for_each(|(cause, _)| *excuses.entry(cause).or_default() += 1);
    for (cause, violation) in a0.by_cause() {
        if let Some(left @ 1..) = excuses.get_mut(&cause).filter(|_| !violation.always_binds()) {
            *left -= 1;
            continue;
        }
        if violation.fact == Fact::SourceXcnt && !b0.has_in_order(cause.1) {
            continue;
        }
        let [producer, consumer] =
            [violation.producer, violation.consumer].map(|site| a0.describe(site));
        let what = match violation.register {
            _ if violation.producer == violation.consumer => consumer,
            Some(register) => format!("{consumer} touches {register} too soon after {producer}"),
            None => format!("{consumer} comes too soon after {producer}"),
        };
        report.find(hazard(model, violation.fact, what));
    }
}

/// The code that follows was written for B0, so it supplies only what B0 still owes.
fn debts(model: &Model, b0: &Stream, a0: &Stream, report: &mut Report) {
    for debt in &a0.debts {
        let alike = || {
            b0.debts
                .iter()
                .filter(|other| other.fact == debt.fact && other.remaining >= debt.remaining)
        };
        let shared = debt.fact.class() != Class::Hazard
            && alike().next().is_some()
            && debt
                .registers
                .iter()
                .all(|register| alike().any(|other| other.registers.contains(register)));
        if !shared {
            let what = format!("the fragment ends too soon after {}", a0.describe(debt.producer));
            report.find(hazard(model, debt.fact, what));
        }
    }
}

/// An earlier load may still write any register that B0 leaves alone.
fn borrowed_registers(model: &Model, b0: &Stream, a0: &Stream, report: &mut Report) {
    let loadable = |register: &Register| !matches!(register, Register::Mode);
    let own: FxHashSet<_> = b0.steps.iter().flat_map(Executed::written).collect();
    for step in a0.steps.iter().take_while(|step| step.instruction.mnemonic() != "s_wait_idle") {
        if let Some(register) =
            step.written().filter(loadable).find(|register| !own.contains(register))
        {
            return report.find(hazard(
                model,
                Fact::InFlight,
                format!("{step} writes {register} with no s_wait_idle before it"),
            ));
        }
    }
}
