//! What the order of instructions alone shows on one path: illegal forms, hazards, and where it ends.

use super::Problem;
use super::links::{self, Route};
use super::paths::{Path, dword_address};
use super::races;
use super::run::{Executed, Exit};
use crate::side::{A0, B0};
use crate::stream::{self, Code, Complaint, Judgement, Leaves, Link, Severity, Step, Strength};
use crate::term::Term;
use crate::{Finding, FindingKind, PairOutcome, ReasonKind};
use rjcheck_semantics::forms::{deallocates, illegal_on_a0, misuse, needs_vgprs};
use rjcheck_semantics::hazard::{Site, Start};
use rjcheck_semantics::isa::{Op, Register, Vgpr};
use rjcheck_semantics::model::{Alternative, Fact, Model};
use rjcheck_semantics::world::Space;
use rustc_hash::FxHashSet;
use std::cell::LazyCell;
use std::ops::Range;

/// One side's path, which is a graph of one block.
struct Line<'a> {
    steps: &'a [Executed],
    /// Code that was written for B0 comes next.
    is_left: bool,
}

impl Code for Line<'_> {
    fn starts(&self) -> impl Iterator<Item = (usize, Start)> {
        [(0, Start::Fragment)].into_iter()
    }

    fn blocks(&self) -> usize {
        1
    }

    fn sites(&self, _: usize) -> Range<u32> {
        0..self.steps.len() as u32
    }

    fn successors(&self, _: usize) -> impl Iterator<Item = usize> {
        std::iter::empty()
    }

    fn leaves(&self, _: usize) -> Option<Leaves> {
        self.is_left.then_some(Leaves::ForGood(Site::END))
    }

    fn step(&self, site: Site) -> Option<Step<'_>> {
        let Executed { instruction, banks, .. } = self.steps.get(site.0 as usize)?;
        Some(Step { site, instruction, banks: banks.unwrap_or_default() })
    }

    fn last_vgpr(&self) -> Option<Vgpr> {
        None
    }
}

impl Line<'_> {
    fn steps(&self) -> Vec<Step<'_>> {
        self.sites(0).filter_map(|site| self.step(Site(site))).collect()
    }

    fn describe(&self, site: Site) -> String {
        match self.steps.get(site.0 as usize) {
            Some(step) => step.to_string(),
            None if site == Site::END => "the end of the fragment".into(),
            None => "an instruction before the fragment".into(),
        }
    }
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
pub fn judge(problem: &Problem, path: &Path<'_>) -> PairOutcome {
    let (model, sides, mut report) = (&problem.model, &path.sides, PairOutcome::default());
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
        side.stops.iter().for_each(|&(step, stop)| {
            report.doubt(ReasonKind::Unmodelled, format!("{} {stop}", side.steps[step]))
        });
        for (step, why) in side.steps.iter().filter_map(|it| Some((it, misuse(&it.instruction)?))) {
            report.doubt(ReasonKind::Unmodelled, format!("{step} has an unknown result: {why}"));
        }
        let mut freed = side.steps.iter().skip_while(|step| !deallocates(&step.instruction));
        if let Some(step) = freed.find(|step| needs_vgprs(&step.instruction)) {
            report.doubt(
                ReasonKind::Unmodelled,
                format!("{step} has an unknown result: the wave has given up its VGPRs"),
            );
        }
        if let Exit::Loops(line) = side.exit {
            report.doubt(ReasonKind::Limit, format!(
                "{name} line {line} is in a loop that is not shown to end within {} turns (--unroll)",
                problem.unroll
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

    let is_matched = sides.is_matched();
    let links =
        || if is_matched { links::of(path, &links::counterparts(path)) } else { Vec::new() };
    if reshapes_accesses(path) {
        report.assumptions.insert(Fact::PlainAccesses);
    }
    if problem.pair.is_embedded {
        report.routes.push(Route::new(path, &links()));
        return report;
    }
    let lines = lines(path);
    let steps = [lines[B0].steps, lines[A0].steps];
    let all_originals = LazyCell::new(|| links::originals(steps[B0], steps[A0]));
    let mut judgement = path.merged.clone().unwrap_or_else(|| {
        let originals = |site: Site| all_originals[site.0 as usize].clone();
        let is_copy = links::copies(lines[B0].steps, lines[A0].steps);
        let mut judgement = stream::judge(model, &lines[B0], &lines[A0], originals, &is_copy);
        if is_matched {
            compare_waits(model, &lines, &links(), &mut judgement);
        }
        judgement
    });
    if !judgement.races.is_empty() {
        races::doubt(steps, &all_originals, &mut judgement);
    }
    if model.has(Alternative::UnknownInFlight) {
        borrowed_registers(model, path, &mut report);
    }
    word(model, judgement, &lines, &mut report);
    report
}

fn lines<'p>(Path { sides, .. }: &'p Path<'_>) -> [Line<'p>; 2] {
    let is_left = sides.a0.exit.goes_on();
    [&sides.b0, &sides.a0].map(|side| Line { steps: &side.steps, is_left })
}

fn compare_waits(model: &Model, [b0, a0]: &[Line; 2], links: &[Link], judgement: &mut Judgement) {
    let mut strength = Strength::new(model, Start::Fragment);
    strength.advance([&b0.steps(), &a0.steps()], links, Site::END, judgement);
    if a0.is_left {
        strength.leave(Site::END, judgement);
    }
}

/// Whether A0 completes all that B0 does, if its accesses do the work that `links` say.
pub fn completes_as_much(problem: &Problem, path: &Path<'_>, links: &[Link]) -> bool {
    let mut judgement = Judgement::default();
    compare_waits(&problem.model, &lines(path), links, &mut judgement);
    judgement.complaints.is_empty()
}

/// Whether the sides cut shared memory into other pieces, so that alignment or the order of lanes may show.
fn reshapes_accesses(Path { sides, .. }: &Path<'_>) -> bool {
    let [b0, a0] = [&sides.b0, &sides.a0].map(|side| {
        let shared = side.log.accesses.iter().filter(|access| access.space != Space::Scratch);
        shared.map(|it| {
            (
                it.space,
                it.is_store,
                it.bytes,
                it.lanes.0,
                dword_address(it.space, it.address, it.index),
            )
        })
    });
    let matters = b0
        .clone()
        .chain(a0.clone())
        .any(|(space, is_store, ..)| is_store || space == Space::Global);
    matters && b0.ne(a0)
}

fn word(model: &Model, judgement: Judgement, lines: &[Line; 2], report: &mut PairOutcome) {
    report.assumptions |= judgement.assumptions;
    for complaint in judgement.complaints {
        let Complaint { fact, severity, .. } = complaint;
        let message = complaint.message(model, |site| lines[A0].describe(site));
        match severity {
            Severity::Inherited => {
                report.warn(Finding::new(FindingKind::Hazard, Some(fact), message))
            }
            Severity::Doubt => report.doubt(ReasonKind::Unaccounted, message),
            Severity::Fault => report.find(Finding::new(FindingKind::Hazard, Some(fact), message)),
        }
    }
}

/// An earlier load may still write any register that B0 leaves alone.
fn borrowed_registers(model: &Model, path: &Path<'_>, report: &mut PairOutcome) {
    let (b0, a0) = (&path.sides.b0, &path.sides.a0);
    let (mut own, mut idle) = (FxHashSet::default(), FxHashSet::default());
    for (index, step) in b0.steps.iter().enumerate() {
        own.extend(step.written().map(|register| (register, b0.guard(index).0)));
    }
    for (index, step) in a0.steps.iter().enumerate() {
        // Where ways are merged, only a step that runs whenever this one does can speak for it.
        let guards = [a0.guard(index).0, Term::Const(1)];
        idle.extend((step.instruction.op() == Op::S_WAIT_IDLE).then_some(guards[0]));
        let is_borrowed = |&register: &Register| {
            register != Register::Mode
                && !guards.iter().any(|&it| idle.contains(&it) || own.contains(&(register, it)))
        };
        if let Some(register) = step.written().find(is_borrowed) {
            let rule = model.statement(Fact::InFlight);
            let message = format!("{step} writes {register} with no s_wait_idle before it: {rule}");
            return report.find(Finding::new(FindingKind::Hazard, Some(Fact::InFlight), message));
        }
    }
}
