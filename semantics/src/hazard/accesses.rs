//! Memory instructions in flight: what each has yet to write, to read, and to read again on a replay.

use super::issue::{Issue, Replay};
use super::{Barred, Debt, Observed, Registers, Site, Start, merge};
use crate::hwreg;
use crate::isa::{
    AluCounter, Counter, Flow, Instruction, Memory, MemoryKind, Modifier, Op, Register, Segment,
    Sgpr, Slot, Unit, Vgpr, Waits,
};
use crate::model::Fact;

/// Counters have six bits, and issue stalls before one would overflow.
pub const COUNTER_LIMIT: u8 = 63;
/// More entries than one path is likely to have in flight.
const CROWD: usize = 256;
const VECTOR_COUNTERS: [Counter; 2] = [Counter::Load, Counter::Store];
/// The VGPRs and SGPRs that hold a function's arguments.
const ARGUMENTS: (u16, u16) = (32, 30);

/// Instructions of one counter and one queue complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Ordered,
    /// Async stores are in order with each other, but not with async loads.
    AsyncStore,
    /// Scalar loads and messages, which only a wait for 0 covers.
    Unordered,
}

impl Queue {
    /// Whether an instruction of this queue makes an earlier one of `other` older.
    pub fn ages(self, other: Queue) -> bool {
        self == other && self != Queue::Unordered
    }
}

/// The counters that show `instruction` complete, each with its queue there.
pub fn counts(instruction: &Instruction) -> impl Iterator<Item = (Counter, Queue)> + use<> {
    let is_store = instruction.memory().is_some_and(|memory| memory.kind == MemoryKind::FromLds);
    instruction.counters().filter_map(move |counter| match counter {
        Counter::X => None,
        Counter::Km => Some((counter, Queue::Unordered)),
        Counter::Async if is_store => Some((counter, Queue::AsyncStore)),
        _ => Some((counter, Queue::Ordered)),
    })
}

/// How XCNT counts an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Translation {
    Vector,
    Scalar,
    /// An async or tensor transfer. LLVM does not count it, so it makes no access older.
    Transfer,
}

impl Translation {
    fn of(issue: &Issue) -> Option<Translation> {
        if issue.unit == Unit::Smem {
            return Some(Translation::Scalar);
        }
        issue.instruction.counters().find(|&counter| counter == Counter::X)?;
        let is_transfer = counts(issue.instruction)
            .any(|(counter, _)| matches!(counter, Counter::Async | Counter::Tensor));
        Some(if is_transfer { Translation::Transfer } else { Translation::Vector })
    }

    fn fact(self) -> Fact {
        if self == Translation::Transfer { Fact::TransferXcnt } else { Fact::SourceXcnt }
    }

    /// Whether an instruction of this kind is translated after an earlier one of `other`.
    fn follows(self, other: Translation) -> bool {
        self != Translation::Scalar && (other == self || other == Translation::Transfer)
    }
}

/// The path by which a memory instruction reads its VGPRs. Each is in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Port {
    Lds,
    /// Global and scratch accesses too.
    Flat,
    Buffer,
}

/// Something that an instruction has yet to finish. A wait for N ends it if N is at most `later`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Pending<Kind> {
    kind: Kind,
    later: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Access {
    site: Site,
    results: Registers,
    sources: Registers,
    /// A flat access counts on two counters.
    completion: [Option<Pending<(Counter, Queue)>>; 2],
    translation: Option<Pending<Translation>>,
    /// The age of the first later access on each of [`VECTOR_COUNTERS`]. Translation is in order,
    /// so in `store; load; s_wait_loadcnt 0` the wait ends the store's replay too.
    followers: [Option<u8>; 2],
    /// Followed in scheduling mode 2 only.
    reading: Option<Pending<Port>>,
    /// The barrier whose wait delivers the result.
    barrier: Option<u16>,
}

fn older<Kind: Copy>(mine: &mut Option<Pending<Kind>>, theirs: Option<Pending<Kind>>) {
    *mine = [*mine, theirs].into_iter().flatten().min_by_key(|pending| pending.later);
}

fn age<Kind>(pending: &mut Option<Pending<Kind>>, ages: impl Fn(&Kind) -> bool) {
    if let Some(Pending { kind, later }) = pending {
        *later += u8::from(ages(kind));
    }
}

impl Access {
    fn is_complete(&self) -> bool {
        self.completion == [None; 2]
    }

    fn matters(&self) -> bool {
        self.translation.is_some()
            || self.reading.is_some()
            || !self.results.is_empty() && !self.is_complete()
    }

    fn worst(&mut self, other: &Access) {
        self.results.extend(&other.results);
        self.sources.extend(&other.sources);
        older(&mut self.completion[0], other.completion[0]);
        older(&mut self.completion[1], other.completion[1]);
        self.followers = match (self.translation, other.translation) {
            // This arm is first, or two ways that are both translated would take turns for ever.
            (_, None) => self.followers,
            (None, _) => other.followers,
            _ => [0, 1].map(|index| self.followers[index].min(other.followers[index])),
        };
        older(&mut self.translation, other.translation);
        older(&mut self.reading, other.reading);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Accesses {
    list: Vec<Access>,
    /// So many paths have met that accesses to the same registers share an entry.
    is_crowded: bool,
}

/// Whether hardware waits for XCNT to reach 0 before `issue`.
fn drains(issue: &Issue) -> bool {
    use Op::*;
    issue.instruction.flow() != Flow::Next
        || issue.instruction.is_message()
        || issue.sets.is_some()
        || matches!(
            issue.op,
            S_GETREG_B32
                | S_SET_VGPR_MSB
                | S_TRAP
                | S_BARRIER_SIGNAL
                | S_BARRIER_SIGNAL_ISFIRST
                | S_BARRIER_WAIT
        )
}

/// Whether `issue` may be an access that must happen only once. Code does not show which are volatile.
fn happens_once(issue: &Issue) -> bool {
    let once = |memory: Memory| match memory.kind {
        MemoryKind::Atomic(_) => true,
        MemoryKind::Load | MemoryKind::Store => issue.instruction.modifier(Modifier::Scope) != 0,
        _ => false,
    };
    issue.unit == Unit::Vmem && issue.instruction.memory().is_some_and(once)
}

impl Accesses {
    pub fn new(start: Start) -> Accesses {
        let vgprs = Registers::run(Register::Vgpr(Vgpr(0)), ARGUMENTS.0);
        let sgprs = Registers::run(Register::Sgpr(Sgpr(0)), ARGUMENTS.1);
        let pending = |counter, queue| Some(Pending { kind: (counter, queue), later: 0 });
        let earlier = |results, completion| Access {
            site: Site::BEFORE,
            results,
            sources: Registers::NONE,
            completion,
            translation: None,
            followers: [None; 2],
            reading: None,
            barrier: None,
        };
        let loads = [Counter::Load, Counter::Ds].map(|counter| pending(counter, Queue::Ordered));
        let scalar = [pending(Counter::Km, Queue::Unordered), None];
        let list = [earlier(vgprs, loads), earlier(sgprs, scalar)];
        let list = if start == Start::Function { list.into() } else { Vec::new() };
        Accesses { list, is_crowded: false }
    }

    pub fn step(&mut self, issue: &Issue, observed: &mut Observed) {
        let is_alu = matches!(issue.unit, Unit::Valu | Unit::Matrix | Unit::Control);
        let translation = if is_alu { None } else { Translation::of(issue) };
        if !self.list.is_empty() {
            if let Some(waits) = &issue.waits {
                self.wait(waits);
            }
            self.drain(issue, translation, observed);
            self.check(issue, translation, observed);
        }
        if !is_alu || issue.instruction.counters().next().is_some() {
            self.issue(issue, translation);
        }
    }

    fn wait(&mut self, waits: &Waits) {
        for access in &mut self.list {
            let covers =
                |counter, later| waits.counter(counter).is_some_and(|count| count <= later);
            let mut followers = VECTOR_COUNTERS.into_iter().zip(access.followers);
            let is_passed =
                followers.any(|(counter, age)| age.is_some_and(|age| covers(counter, age)));
            access.translation.take_if(|it| is_passed || covers(Counter::X, it.later));
            access
                .reading
                .take_if(|it| waits.alu(AluCounter::VmVsrc).is_some_and(|n| n <= it.later));
        }
        self.complete(|_, it| waits.counter(it.kind.0).is_some_and(|count| count <= it.later));
    }

    /// An access that has completed was translated, and has read its sources.
    fn complete(&mut self, done: impl Fn(&Access, Pending<(Counter, Queue)>) -> bool) {
        for access in &mut self.list {
            let left = access.completion.map(|it| it.filter(|&it| !done(access, it)));
            if std::mem::replace(&mut access.completion, left) != left {
                // The LDS half of a flat access needs no translation.
                let is_translated = left.iter().flatten().all(|it| it.kind.0 == Counter::Ds);
                access.translation.take_if(|_| is_translated);
                access.reading.take_if(|_| left == [None; 2]);
            }
        }
        self.list.retain(Access::matters);
        self.is_crowded &= !self.list.is_empty();
    }

    /// Applies the waits that hardware adds before `issue`, and checks those that it does not.
    fn drain(&mut self, issue: &Issue, translation: Option<Translation>, observed: &mut Observed) {
        if issue.op == Op::S_BARRIER_WAIT {
            let id = issue.instruction.modifier(Modifier::Simm16) as u16;
            self.complete(|access, _| access.barrier == Some(id));
        }
        if self.list.iter().all(|access| access.translation.is_none()) {
            return;
        }
        let changes_banks = || {
            hwreg::banks_after(issue.instruction, issue.rules.model, issue.banks)
                != Some(issue.banks)
        };
        let sleeps = matches!(issue.op, Op::S_SLEEP | Op::S_MONITOR_SLEEP)
            && issue.instruction.modifier(Modifier::Simm16) & 0x8000 != 0;
        let drains = drains(issue);
        let (switches, once) = (drains && changes_banks(), happens_once(issue));
        let leaves_group = issue.settings.replay == Replay::Cleared && translation.is_none();
        for access in &mut self.list {
            let Some(Pending { kind, .. }) = access.translation else { continue };
            let guards = [
                (Fact::MsbXcnt, switches && kind != Translation::Scalar),
                (Fact::AtomicXcnt, once && kind == Translation::Vector),
                (Fact::SleepXcnt, sleeps),
            ];
            for (fact, _) in guards.into_iter().filter(|guard| guard.1) {
                issue.breaks(observed, fact, access.site);
            }
            let other_kind = match translation {
                Some(Translation::Scalar) => kind != Translation::Scalar,
                Some(Translation::Vector) => kind == Translation::Scalar,
                _ => false,
            };
            if drains || other_kind || leaves_group {
                access.translation = None;
            }
        }
        self.list.retain(Access::matters);
    }

    fn check(&self, issue: &Issue, translation: Option<Translation>, observed: &mut Observed) {
        if issue.reads.is_empty() && issue.writes.is_empty() {
            return;
        }
        // LLVM reads STATE_PRIV, which holds SCC, without waiting for a barrier's answer.
        let is_exempt = issue.op == Op::S_GETREG_B32 && !issue.rules.model.keeps_policy();
        for access in &self.list {
            if !(access.is_complete() || is_exempt && access.barrier.is_some()) {
                let early = issue.touches(&access.results);
                issue.breaks_on(observed, Fact::LoadPending, access.site, early);
            }
            let Some(overwritten) = access.sources.shared_with(&issue.writes) else { continue };
            if access.reading.is_some() {
                let vgprs = Some(overwritten.vgprs()).filter(|vgprs| !vgprs.is_empty());
                issue.breaks_on(observed, Fact::VmVsrc, access.site, vgprs);
            }
            match access.translation {
                // A load returns after its own translation, and so after every earlier one.
                _ if translation == Some(Translation::Vector) => {}
                Some(it) if it.kind != Translation::Transfer => {
                    issue.breaks_on(observed, Fact::SourceXcnt, access.site, Some(overwritten));
                }
                Some(_) if issue.settings.replay == Replay::MayBeSet => {
                    issue.breaks_on(observed, Fact::TransferXcnt, access.site, Some(overwritten));
                }
                _ => {}
            }
        }
    }

    fn issue(&mut self, issue: &Issue, translation: Option<Translation>) {
        let mut counted = counts(issue.instruction);
        let completion = [counted.next(), counted.next()];
        let port = match issue.instruction.memory().map(|memory| memory.segment) {
            _ if issue.unit == Unit::Lds => Some(Port::Lds),
            Some(Segment::Buffer) => Some(Port::Buffer),
            _ => (issue.unit == Unit::Vmem).then_some(Port::Flat),
        };
        let port = port.filter(|_| issue.settings.is_expert);
        if completion[0].is_none() && translation.is_none() && port.is_none() {
            return;
        }
        let mut overflows = false;
        for access in &mut self.list {
            for pending in &mut access.completion {
                age(pending, |&(counter, queue)| {
                    completion.iter().flatten().any(|it| it.0 == counter && it.1.ages(queue))
                });
                overflows |= pending.is_some_and(|it| it.later >= COUNTER_LIMIT);
            }
            let follows = |&kind: &Translation| translation.is_some_and(|it| it.follows(kind));
            age(&mut access.translation, follows);
            for (counter, follower) in VECTOR_COUNTERS.into_iter().zip(&mut access.followers) {
                if completion.iter().flatten().any(|it| it.0 == counter) {
                    let first = access.translation.filter(|it| follows(&it.kind)).map(|_| 0);
                    *follower = follower.map(|age| (age + 1).min(COUNTER_LIMIT)).or(first);
                }
            }
            age(&mut access.reading, |&kind| port == Some(kind));
            overflows |= access.translation.take_if(|it| it.later >= COUNTER_LIMIT).is_some();
            overflows |= access.reading.take_if(|it| it.later >= COUNTER_LIMIT).is_some();
        }
        if overflows {
            self.complete(|_, it| it.later >= COUNTER_LIMIT);
        }
        let barrier = (issue.op == Op::S_BARRIER_SIGNAL_ISFIRST)
            .then(|| Some(issue.instruction.operand(Slot::Src0)?.constant()? as u16));
        let access = Access {
            site: issue.site,
            results: issue.writes,
            sources: issue.reads,
            completion: completion.map(|kind| Some(Pending { kind: kind?, later: 0 })),
            translation: translation.map(|kind| Pending { kind, later: 0 }),
            followers: [None; 2],
            reading: port
                .filter(|_| !issue.reads.vgprs().is_empty())
                .map(|kind| Pending { kind, later: 0 }),
            barrier: barrier.flatten(),
        };
        if access.matters() {
            merge(&mut self.list, &[access], |access| access.site, Access::worst);
        }
    }

    /// Accesses that branches can skip never age, so a run of them would pile up without bound.
    pub fn join(&mut self, other: &Accesses) {
        let kinds = |access: &Access| access.completion.map(|it| it.map(|it| it.kind));
        self.is_crowded |= other.is_crowded || self.list.len().max(other.list.len()) > CROWD;
        if self.is_crowded {
            let mut all = [&std::mem::take(&mut self.list)[..], &other.list].concat();
            all.iter_mut().for_each(|access| access.site = Site::MANY);
            let key = |it: &Access| (kinds(it), it.results, it.sources, it.barrier);
            merge(&mut self.list, &all, key, Access::worst);
        } else {
            // Only a function's arguments share a site, and their registers tell them apart.
            let key = |it: &Access| (it.site, (it.site == Site::BEFORE).then_some(it.results));
            merge(&mut self.list, &other.list, key, Access::worst);
        }
    }

    pub fn debts(&self, debts: &mut Vec<Debt>) {
        for access in &self.list {
            let mut owe = |fact, barred, registers: Registers, later: u8| {
                let (producer, remaining) = (access.site, COUNTER_LIMIT - later);
                let debt = Debt { fact, producer, barred, registers, remaining };
                debts.extend((!registers.is_empty()).then_some(debt));
            };
            for it in access.completion.iter().flatten() {
                owe(Fact::LoadPending, Barred::Until(it.kind.0), access.results, it.later);
            }
            if let Some(it) = access.translation {
                owe(it.kind.fact(), Barred::Until(Counter::X), access.sources, it.later);
            }
            if let Some(it) = access.reading {
                owe(Fact::VmVsrc, Barred::Overwrite, access.sources.vgprs(), it.later);
            }
        }
    }
}
