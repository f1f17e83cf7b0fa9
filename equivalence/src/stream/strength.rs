//! What B0 has completed, A0 must have too: at each event, at each access, and where code is left.
//!
//! The *age* of an access is how many later ones its counter has counted, and a wait for N completes those of
//! age N or more. Each access that A0 may have pending is followed with two ages: its own, and that of the B0
//! access whose work it does. Of two with the same A0 age, only the one that is older on B0 is kept, since
//! any wait that shows the other to be late shows it too. So the state is small, and joins lose nothing.
//!
//! Example: A0 swaps two `global_load_b32`. B0's first load has age 1 on B0 and age 0 on A0, so
//! `s_wait_loadcnt 1` completes it on B0 alone.

use super::{Complaint, Judgement, Problem, Severity, Step};
use rjcheck_semantics::hazard::{COUNTER_LIMIT, Queue, Site, Start, counts};
use rjcheck_semantics::hwreg::{Field, SCHED_MODE};
use rjcheck_semantics::isa::{
    AluCounter, Counter, Flow, Instruction, MemoryKind, Modifier, Op, Segment, Waits,
};
use rjcheck_semantics::model::{Alternative, Fact, Model};
use std::cmp::Reverse;

/// The fields of `s_wait_alu` that hand-written code waits on, although few rules call for them.
const UNEXPLAINED: [AluCounter; 5] = {
    use AluCounter::*;
    [HoldCnt, SaSdst, VaSdst, VaSsrc, VaVcc]
};

/// An A0 access or event, and a B0 one whose work it does, each by its position in a list of steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Link {
    pub a0: usize,
    pub b0: usize,
    pub is_event: bool,
}

/// Whether an instruction may be an access or an event.
pub(crate) fn is_observed(instruction: &Instruction) -> bool {
    let stays_in_wave = instruction.is_pure()
        || instruction.is_only_timing()
        || instruction.indexes_registers()
        || instruction.flow() != Flow::Next
        || matches!(instruction.op(), Op::S_GET_PC_I64 | Op::S_GETREG_B32 | Op::S_SET_VGPR_MSB)
        || Field::set_by(instruction).is_some();
    !stays_in_wave || instruction.counters().next().is_some()
}

/// Whether an access is one by which waves may release memory to each other, or acquire it.
pub(crate) fn is_scoped(instruction: &Instruction) -> bool {
    let has_scope = || instruction.modifier(Modifier::Scope) != 0;
    instruction.memory().is_some_and(|memory| memory.monitor || has_scope())
}

/// How far an access has come on one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Aged(u8),
    /// Completed before the step at this position.
    Done(Reverse<usize>),
}

const LONG_DONE: Progress = Progress::Done(Reverse(0));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    counter: Counter,
    queue: Queue,
    /// Other waves can tell whether a later access has overtaken it: it writes memory that they can
    /// read, or it has a scope and so may acquire what they wrote.
    orders: bool,
}

impl Class {
    fn of(instruction: &Instruction, (counter, queue): (Counter, Queue)) -> Class {
        let orders = writes_shared_memory(instruction) || is_scoped(instruction);
        Class { counter, queue, orders }
    }
}

/// An access that A0 has pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Token {
    class: Class,
    age: u8,
    b0: Progress,
    site: Site,
}

/// The accesses that A0 may have pending at one point of both programs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Strength {
    /// In order of class and age.
    tokens: Vec<Token>,
    /// B0 may be in scheduling mode 2.
    is_expert: bool,
    /// The code is a whole program, whose waves may signal to each other through LDS.
    may_signal: bool,
}

/// What one instruction does to the counters.
struct Effect {
    waits: Option<Waits>,
    counts: [Option<(Counter, Queue)>; 2],
}

impl Effect {
    fn of(step: &Step) -> Effect {
        let mut counts = counts(step.instruction);
        let waits = step.instruction.is_wait().then(|| step.instruction.waits());
        Effect { waits, counts: [counts.next(), counts.next()] }
    }

    fn counts_on(&self, counter: Counter) -> bool {
        self.counts.iter().flatten().any(|it| it.0 == counter)
    }

    /// The age of an access afterwards, unless it is complete. It is so before a wait, and after
    /// the instruction that would have made its counter overflow.
    #[inline]
    fn on(&self, class: Class, age: u8) -> Option<u8> {
        if self.waits.is_some_and(|it| it.counter(class.counter).is_some_and(|count| count <= age))
        {
            return None;
        }
        let mut counts = self.counts.iter().flatten();
        let ages = counts.any(|it| it.0 == class.counter && it.1.ages(class.queue));
        Some(age + u8::from(ages)).filter(|&age| age < COUNTER_LIMIT)
    }
}

/// What becomes of an access of this age over `effects`, which start at the position `first`.
fn progress(effects: &[Effect], first: usize, class: Class, mut age: u8) -> Progress {
    for (position, effect) in effects.iter().enumerate().skip(first) {
        match effect.on(class, age) {
            Some(older) => age = older,
            None => return Progress::Done(Reverse(position + usize::from(effect.waits.is_none()))),
        }
    }
    Progress::Aged(age)
}

fn writes_shared_memory(instruction: &Instruction) -> bool {
    instruction.memory().is_some_and(|memory| {
        memory.segment != Segment::Scratch
            && !matches!(memory.kind, MemoryKind::Load | MemoryKind::Prefetch)
    })
}

impl Token {
    /// An access that code which is not followed may have left pending on both sides.
    fn foreign(counter: Counter) -> Token {
        let queue = if counter == Counter::Km { Queue::Unordered } else { Queue::Ordered };
        let orders = !matches!(counter, Counter::Load | Counter::Km);
        let class = Class { counter, queue, orders };
        Token { class, age: 0, b0: Progress::Aged(0), site: Site::BEFORE }
    }

    /// Whether B0 completed it before the step at `position`.
    fn is_done_by(&self, position: usize) -> bool {
        matches!(self.b0, Progress::Done(done) if done.0 <= position)
    }

    /// Whether it matters that this access, which B0 has completed, is still pending on A0 at `step`.
    /// It always does at an event. At a plain access it does if only the wait kept the two in order:
    /// vector loads stay in program order without one, and so do accesses to LDS among themselves.
    ///
    /// Example: B0 has `global_store_b32; s_wait_storecnt 0; global_store_b32`, for data and then a
    /// flag. Without the wait, another wave may see the flag before the data.
    fn shows_at(&self, step: &Step, link: &Link) -> bool {
        let segment = step.instruction.memory().map(|memory| memory.segment);
        let is_in_order = self.class.counter == Counter::Ds && segment == Some(Segment::Lds);
        // A scalar load goes through another cache than a store, which may get there first.
        let may_be_overwritten = self.class.counter == Counter::Km
            && segment != Some(Segment::Lds)
            && writes_shared_memory(step.instruction);
        link.is_event
            || may_be_overwritten
            || self.class.orders && !is_in_order && segment != Some(Segment::Scratch)
    }

    /// Whether this pending load matters at `step` if waves signal to each other through LDS. An access
    /// to LDS has no scope to mark it as a release or an acquire, so B0's wait is the only sign, and
    /// this is a doubt.
    ///
    /// Example: in `global_load_b32; s_wait_loadcnt 0; ds_store_b32`, the store may tell another wave that
    /// the buffer is free. Without the wait, that wave could overwrite it before the load has read it.
    fn may_show_at(&self, step: &Step) -> bool {
        let Some(memory) = step.instruction.memory() else { return false };
        match (self.class.counter, memory.segment) {
            (Counter::Load | Counter::Km, Segment::Lds) => memory.kind != MemoryKind::Load,
            (Counter::Ds, segment) => !matches!(segment, Segment::Lds | Segment::Scratch),
            _ => false,
        }
    }

    fn complaint(&self, consumer: Site, problem: Problem) -> Complaint {
        let (fact, severity) = (Fact::WaitStrength, Severity::Fault);
        Complaint { consumer, fact, producer: self.site, severity, problem }
    }
}

impl Strength {
    pub fn new(model: &Model, start: Start) -> Strength {
        use Counter::*;
        let has_earlier_work = start == Start::Function
            || start == Start::Fragment && model.has(Alternative::UnknownInFlight);
        let earlier = [Load, Store, Ds, Km, Async, Tensor].map(Token::foreign);
        Strength {
            tokens: if has_earlier_work { earlier.into() } else { Vec::new() },
            is_expert: start == Start::Fragment && model.has(Alternative::AnyMode),
            may_signal: start != Start::Fragment,
        }
    }

    /// Follows both sides through one stretch. `links` is sorted. Only the waits and the steps that
    /// [`is_observed`] accepts need be listed, with any `s_setreg`. `end` is A0's last site, or the next.
    pub fn advance(
        &mut self,
        [b0, a0]: [&[Step]; 2],
        links: &[Link],
        end: Site,
        judgement: &mut Judgement,
    ) {
        self.compare_alu_waits([b0, a0], end, judgement);
        let b0_effects: Vec<_> = b0.iter().map(Effect::of).collect();
        for token in &mut self.tokens {
            if let Progress::Aged(age) = token.b0 {
                token.b0 = progress(&b0_effects, 0, token.class, age);
            }
        }
        let mut coming = Vec::new();
        for link in links {
            let Step { site, instruction, .. } = a0[link.a0];
            for (counter, queue) in counts(instruction) {
                let class = Class::of(instruction, (counter, queue));
                // Later waits were written for the counters that B0's access uses. On any other
                // counter, B0 is taken to be done at once, so A0 needs a wait of its own.
                // Example: A0 has `flat_load_b32` for B0's `global_load_b32`. It counts on DScnt too,
                // which B0's `s_wait_loadcnt 0` does not wait for.
                let b0 = match b0_effects[link.b0].counts_on(counter) {
                    true => progress(&b0_effects, link.b0 + 1, class, 0),
                    false => Progress::Done(Reverse(link.b0 + 1)),
                };
                coming.push((link.a0, Token { class, age: 0, b0, site }));
            }
        }
        let (mut coming, mut links) = (&coming[..], links);
        for (position, step) in a0.iter().enumerate() {
            let here = links.split_off(..links.partition_point(|it| it.a0 == position));
            let issued = coming.split_off(..coming.partition_point(|it| it.0 == position));
            for link in here.unwrap_or_default() {
                for token in self.tokens.iter().filter(|token| token.is_done_by(link.b0)) {
                    let late = token.complaint(step.site, Problem::Pending(token.class.counter));
                    if token.shows_at(step, link) {
                        judgement.complaints.push(late);
                    } else if self.may_signal && token.may_show_at(step) {
                        judgement.complaints.push(Complaint { severity: Severity::Doubt, ..late });
                    }
                }
                let is_private =
                    step.instruction.memory().is_some_and(|it| it.segment == Segment::Scratch);
                let overtaken = coming.iter().map(|it| &it.1).filter(|token| {
                    token.is_done_by(link.b0)
                        && (link.is_event || token.class.orders && !is_private)
                });
                judgement
                    .complaints
                    .extend(overtaken.map(|it| it.complaint(step.site, Problem::Overtaken)));
            }
            let effect = Effect::of(step);
            if effect.waits.is_some() || effect.counts[0].is_some() {
                self.tokens.retain_mut(|token| {
                    effect.on(token.class, token.age).map(|age| token.age = age).is_some()
                });
            }
            issued.unwrap_or_default().iter().for_each(|it| _ = self.add(it.1));
        }
        for token in self.tokens.iter_mut().filter(|it| matches!(it.b0, Progress::Done(_))) {
            token.b0 = LONG_DONE;
        }
    }

    /// Whether each access is as old on A0 as on B0, or older.
    pub fn keeps_up(&self) -> bool {
        self.tokens.iter().all(|token| token.b0 <= Progress::Aged(token.age))
    }

    /// As [`Strength::advance`] over one instruction that both sides run, while A0 [keeps up](Strength::keeps_up).
    pub fn advance_alike(&mut self, step: &Step) {
        self.is_expert |= Field::set_by(step.instruction).is_some_and(|it| it.id == SCHED_MODE);
        let effect = Effect::of(step);
        self.tokens.retain_mut(|token| {
            let Progress::Aged(b0) = token.b0 else { return true };
            let older = effect.on(token.class, token.age).zip(effect.on(token.class, b0));
            older.map(|(a0, b0)| (token.age, token.b0) = (a0, Progress::Aged(b0))).is_some()
        });
        for count in effect.counts.into_iter().flatten() {
            let class = Class::of(step.instruction, count);
            self.add(Token { class, age: 0, b0: Progress::Aged(0), site: step.site });
        }
    }

    /// Doubts each wait on an [`UNEXPLAINED`] field that B0 has in scheduling mode 2, and A0 drops or
    /// weakens. Hardware resolves fewer dependencies in that mode, and the sources do not say which.
    ///
    /// Example: A0 drops B0's `s_wait_alu depctr_sa_sdst(0)`. No known rule needs it, but B0's author
    /// may know of one, so the verdict is undecided.
    fn compare_alu_waits(
        &mut self,
        [b0, a0]: [&[Step]; 2],
        consumer: Site,
        judgement: &mut Judgement,
    ) {
        for step in b0 {
            self.is_expert |= Field::set_by(step.instruction).is_some_and(|it| it.id == SCHED_MODE);
            if !self.is_expert || !step.instruction.is_wait() {
                continue;
            }
            let waits = step.instruction.waits();
            let is_dropped = |&counter: &AluCounter| {
                let mut limits = a0.iter().filter_map(|it| it.instruction.waits().alu(counter));
                waits.alu(counter).is_some_and(|wanted| limits.all(|limit| limit > wanted))
            };
            judgement.complaints.extend(UNEXPLAINED.into_iter().find(is_dropped).map(|counter| {
                let (fact, severity) = (Fact::WaitStrength, Severity::Doubt);
                let problem = Problem::Unexplained(counter);
                Complaint { consumer, fact, producer: Site::BEFORE, severity, problem }
            }));
        }
    }

    /// Returns whether `token` adds anything.
    fn add(&mut self, token: Token) -> bool {
        match self.tokens.binary_search_by_key(&(token.class, token.age), |it| (it.class, it.age)) {
            Ok(same) if self.tokens[same].b0 >= token.b0 => return false,
            Ok(same) => self.tokens[same] = token,
            Err(place) => self.tokens.insert(place, token),
        }
        true
    }

    /// A function that keeps the calling convention has run. It need not wait for its stores and
    /// transfers before it returns.
    pub fn return_from_call(&mut self) {
        for counter in [Counter::Store, Counter::Async, Counter::Tensor] {
            self.add(Token::foreign(counter));
        }
    }

    pub fn forget(&mut self) {
        self.tokens.clear();
    }

    /// Merges in another path, and returns whether anything changed. With `widens`, a new access
    /// may have any greater age too: a loop that never waits would otherwise take a turn for each.
    pub fn join(&mut self, other: &Strength, widens: bool) -> bool {
        let mut is_changed = other.is_expert && !self.is_expert;
        self.is_expert |= other.is_expert;
        for &token in &other.tokens {
            if !self.add(token) {
                continue;
            }
            is_changed = true;
            if let Progress::Aged(b0) = token.b0
                && widens
            {
                for more in 1..COUNTER_LIMIT - token.age.max(b0) {
                    self.add(Token {
                        age: token.age + more,
                        b0: Progress::Aged(b0 + more),
                        ..token
                    });
                }
            }
        }
        is_changed
    }

    /// Code that was written for B0 comes next, at `site`: each of its waits must complete as much.
    pub fn leave(&self, site: Site, judgement: &mut Judgement) {
        let behind = self.tokens.iter().filter(|token| token.b0 > Progress::Aged(token.age));
        judgement
            .complaints
            .extend(behind.map(|it| it.complaint(site, Problem::Pending(it.class.counter))));
    }
}
