//! Tells the hazards that A0 brought in from those that it inherited.
//!
//! A hazard is inherited where B0 breaks the same rule, between the corresponding instructions, on
//! the same registers, and by at least as many slots. If B0 gives a WMMA three of its four slots,
//! A0 may too, but it may not give it two.

use super::follow::{Followed, follow};
use super::{Code, Complaint, Judgement, Problem, Severity, Step};
use rjcheck_semantics::hazard::{Barred, Debt, Site, Violation};
use rjcheck_semantics::isa::{AccessKind, Register};
use rjcheck_semantics::model::{Fact, Model, Stepping};
use rustc_hash::FxHashMap;

const FIRST_BLOCKS: usize = 4;

/// Whether the producer, and whether the consumer, must correspond to B0's for a violation to be
/// inherited. An end that the rule lets be almost any instruction need not.
///
/// Example: `v_perm_pk16_b4_u4` restricts whatever comes next. If B0 breaks that with one instruction
/// and A0 with another, it is the same hazard, so only the producers are matched.
fn ends(violation: &Violation) -> (bool, bool) {
    use Fact::*;
    match violation.fact {
        MsbXcnt | AtomicXcnt | SleepXcnt | TensorCount | CmpxPermlane => (false, true),
        PermPk16 | AsyncArrive => (true, false),
        EntryPrologue => (false, false),
        _ => (true, true),
    }
}

fn is_alone(violation: &Violation) -> bool {
    violation.producer == violation.consumer
}

/// Whether a rule is worth no warning where B0 breaks it too. Compilers break these all the time,
/// or the code does not show that they apply.
fn is_commonplace(violation: &Violation) -> bool {
    use Fact::*;
    matches!(violation.fact, AtomicXcnt | EntryPrologue | TensorSdst | WmmaReuse)
        || violation.producer == Site::BEFORE
}

fn may_spoil(violation: &Violation) -> bool {
    match violation.fact {
        Fact::CmpxPermlane | Fact::PermPk16 => true,
        _ if violation.registers.is_empty() => false,
        _ => violation.producer == Site::BEFORE || !is_commonplace(violation),
    }
}

fn writes(code: &impl Code, site: Site, register: Register) -> bool {
    let accesses = code.step(site).into_iter().flat_map(|it| it.instruction.accesses(it.banks));
    accesses
        .filter(|it| it.kind != AccessKind::Read)
        .any(|it| it.registers().any(|it| it == register))
}

fn on_other_path(fact: Fact, producer: Site, consumer: Site) -> Complaint {
    Complaint { consumer, fact, producer, severity: Severity::Doubt, problem: Problem::OtherPath }
}

/// A violation, or a debt with the site at which the code is left as its consumer.
#[derive(Clone, Copy)]
pub struct Breach {
    pub fact: Fact,
    /// Absent if it only stands for any of several.
    pub producer: Option<Site>,
    pub consumer: Site,
}

impl From<&Violation> for Breach {
    fn from(violation: &Violation) -> Breach {
        let producer = ends(violation).0.then_some(violation.producer);
        Breach { fact: violation.fact, producer, consumer: violation.consumer }
    }
}

struct Sides<'a, C, F> {
    b0: &'a C,
    a0: &'a C,
    originals: &'a F,
    is_copy: &'a dyn Fn(Site) -> bool,
    entails: &'a dyn Fn(Breach, [Site; 2]) -> bool,
}

impl<C: Code, F: Fn(Site) -> Vec<Site>> Sides<'_, C, F> {
    /// The B0 sites that an end of an A0 violation of `fact` may stand for.
    fn originals(&self, fact: Fact, site: Site) -> Vec<Site> {
        let Some(step) = self.a0.step(site) else { return vec![site] };
        let mut originals = (self.originals)(site);
        if fact == Fact::WmmaReuse {
            let bits = Some(step.instruction.canonical());
            originals.retain(|&b0| self.b0.step(b0).map(|it| it.instruction.canonical()) == bits);
        }
        originals
    }

    /// Whether B0 really touches the registers that the rules see at `b0`, or else `a0` touches the same.
    /// Under an index or unknown banks the rules take all that an instruction may reach.
    ///
    /// Example: with a load to v10 pending, B0's `v_movrels_b32 v30, v1` seems to read v10, though M0 is 1.
    /// That must not excuse an A0 `v_mov_b32 v31, v10` beside it.
    fn is_sure(&self, b0: Site, a0: Site) -> bool {
        let is_exact =
            |step: Step| self.b0.has_known_banks(b0) && !step.instruction.indexes_registers();
        self.b0.step(b0).is_none_or(is_exact) || (self.is_copy)(a0)
    }

    fn inherits(&self, a0: &Violation, b0_index: &Index) -> bool {
        let (by_producer, by_consumer) = ends(a0);
        let producers = if by_producer { self.originals(a0.fact, a0.producer) } else { Vec::new() };
        let places = match (by_producer, by_consumer) {
            (_, true) => self.originals(a0.fact, a0.consumer),
            (true, false) => producers.clone(),
            (false, false) => vec![Site::BEFORE],
        };
        let same_producer = |b0: &Violation| {
            let is_crowd = [b0.producer, a0.producer].contains(&Site::MANY);
            !by_producer || is_crowd || producers.contains(&b0.producer)
        };
        let there = places.iter().filter_map(|&place| b0_index.get(&(a0.fact, place))).flatten();
        let alike: Vec<_> = there
            .filter(|b0| same_producer(b0) && b0.shortfall >= a0.shortfall)
            // A wait that B0 lacks before an instruction does not excuse one that A0 lacks after it.
            .filter(|b0| by_consumer || !by_producer || is_alone(b0) == is_alone(a0))
            .filter(|b0| {
                a0.registers.is_empty()
                    || self.is_sure(b0.producer, a0.producer)
                        && self.is_sure(b0.consumer, a0.consumer)
            })
            .filter(|b0| (self.entails)(a0.into(), [b0.producer, b0.consumer]))
            .collect();
        // An early read spoils only its own result, so it excuses no early write.
        let covers = |b0: &Violation, register| {
            b0.registers.contains(register)
                && (writes(self.b0, b0.consumer, register)
                    || !writes(self.a0, a0.consumer, register))
        };
        !alike.is_empty() && a0.registers.iter().all(|it| alike.iter().any(|b0| covers(b0, it)))
    }

    /// Whether a debt restricts only the next instruction, and B0 has broken the rule with its own next one.
    ///
    /// Example: B0 ends in `v_perm_pk16_b4_u4 ...; s_mov_b32 s0, 0`. If A0 swaps the two, whatever comes
    /// next is no worse a follower than the move.
    fn is_forfeit(&self, a0: &Debt, b0_index: &Index, consumer: Site) -> bool {
        let &Debt { fact, producer, registers, remaining: shortfall, .. } = a0;
        let worst = Violation { fact, producer, consumer, registers, shortfall };
        ends(&worst) == (true, false) && self.inherits(&worst, b0_index)
    }

    /// Whether the spacing that A0 still needs where its code is left is covered by what B0 needs
    /// there. The code that comes next was written for B0, and can be trusted to supply only that much.
    ///
    /// Example: B0 ends in `v_wmma_f32_16x16x32_f16 ...; v_nop`. If A0 drops the `v_nop`, the code that
    /// follows may read the result one slot too soon.
    fn is_paid(&self, a0: &Debt, b0_debts: &[Debt], exit: Site) -> bool {
        let breach = Breach { fact: a0.fact, producer: Some(a0.producer), consumer: exit };
        let is_reuse = a0.fact == Fact::WmmaReuse;
        let covers = |b0: &&Debt| {
            // What may not be used may not be overwritten either, but for a transcendental's result.
            let is_stricter = (b0.barred, a0.barred) == (Barred::Use, Barred::Overwrite);
            b0.fact == a0.fact
                && (b0.barred == a0.barred || is_stricter && a0.fact != Fact::TransGap)
                && b0.remaining >= a0.remaining
                // Only a VALU leaves a debt on registers that an index may not have picked.
                && (b0.fact != Fact::VaVdst || self.is_sure(b0.producer, a0.producer))
                && (!is_reuse || self.originals(a0.fact, a0.producer).contains(&b0.producer))
        };
        let alike = || b0_debts.iter().filter(covers);
        let is_entailed = |b0: &Debt| (self.entails)(breach, [b0.producer, exit]);
        alike().any(is_entailed)
            && a0
                .registers
                .iter()
                .all(|it| alike().any(|b0| b0.registers.contains(it) && is_entailed(b0)))
    }
}

/// B0's violations, by the end that is looked up.
type Index<'a> = FxHashMap<(Fact, Site), Vec<&'a Violation>>;

fn index(b0: &Followed) -> Index<'_> {
    let mut index = Index::default();
    for violation in &b0.violations {
        let place = match ends(violation) {
            (_, true) => violation.consumer,
            (true, false) => violation.producer,
            (false, false) => Site::BEFORE,
        };
        index.entry((violation.fact, place)).or_default().push(violation);
    }
    index
}

/// Every rule that `a0` breaks. `originals` gives the B0 instructions that an A0 one copies or
/// replaces, and `is_copy` says whether it is known to run as its original does, on the same values.
pub fn judge<C: Code>(
    model: &Model,
    b0: &C,
    a0: &C,
    originals: impl Fn(Site) -> Vec<Site>,
    is_copy: &dyn Fn(Site) -> bool,
) -> Judgement {
    judge_where(model, b0, a0, originals, is_copy, &|_, _| true)
}

/// As [`judge`], but a breach of B0's, given by its producer and consumer, excuses one of A0's only if
/// that `entails` it.
pub fn judge_where<C: Code>(
    model: &Model,
    b0: &C,
    a0: &C,
    originals: impl Fn(Site) -> Vec<Site>,
    is_copy: &dyn Fn(Site) -> bool,
    entails: &dyn Fn(Breach, [Site; 2]) -> bool,
) -> Judgement {
    let a0_followed = follow(a0, model, Stepping::A0, usize::MAX);
    let mut judgement = Judgement { assumptions: a0_followed.assumptions, ..Judgement::default() };
    if a0_followed.violations.is_empty() && a0_followed.debts.is_empty() {
        return judgement;
    }
    let sides = Sides { b0, a0, originals: &originals, is_copy, entails };
    // What is excused only if every B0 hazard is taken to be real is in doubt.
    let lenient = Sides { is_copy: &|_| true, ..sides };
    let severity = |fact, may_be_inherited| {
        // A reuse hint that has new neighbours may or may not do harm.
        if may_be_inherited || fact == Fact::WmmaReuse { Severity::Doubt } else { Severity::Fault }
    };
    // Often all that A0 breaks is near the entry, and the first blocks of B0 show that it is inherited.
    let is_enough = |start: &Followed| {
        let b0_index = index(start);
        a0_followed.violations.iter().all(|it| sides.inherits(it, &b0_index))
    };
    let start = a0_followed.debts.is_empty().then(|| follow(b0, model, Stepping::B0, FIRST_BLOCKS));
    let b0_followed =
        start.filter(is_enough).unwrap_or_else(|| follow(b0, model, Stepping::B0, usize::MAX));
    let b0_index = index(&b0_followed);
    let never_replays = b0_followed.violations.iter().any(|it| it.fact == Fact::TransferXcnt);
    for violation @ &Violation { fact, producer, consumer, .. } in &a0_followed.violations {
        let mut is_inherited = sides.inherits(violation, &b0_index);
        judgement.excused.extend(is_inherited.then(|| on_other_path(fact, producer, consumer)));
        let register = violation.registers.iter().next();
        if is_inherited && may_spoil(violation) {
            let (severity, problem) = (Severity::Doubt, Problem::Race(register));
            judgement.races.push(Complaint { consumer, fact, producer, severity, problem });
        }
        if !is_inherited && fact == Fact::TransferXcnt && never_replays {
            judgement.assumptions.insert(Fact::NoReplay);
            is_inherited = true;
        }
        if !is_inherited || !is_commonplace(violation) {
            let severity = match is_inherited {
                true => Severity::Inherited,
                false => severity(fact, lenient.inherits(violation, &b0_index)),
            };
            let problem = Problem::TooSoon(register);
            judgement.complaints.push(Complaint { consumer, fact, producer, severity, problem });
        }
    }
    if judgement.assumptions.contains(Fact::NoReplay) {
        // Then no path has such a hazard.
        judgement.excused.retain(|it| it.fact != Fact::TransferXcnt);
    }
    for (&exit, debts) in &a0_followed.debts {
        let exits = sides.originals(Fact::WaitStrength, exit);
        let owed = exits
            .first()
            .and_then(|exit| b0_followed.debts.get(exit))
            .map_or(&[][..], Vec::as_slice);
        for debt in debts {
            if sides.is_paid(debt, owed, exit) || sides.is_forfeit(debt, &b0_index, exit) {
                judgement.excused.push(on_other_path(debt.fact, debt.producer, exit));
                continue;
            }
            let (fact, problem) = match debt.barred {
                Barred::Until(counter) => (Fact::WaitStrength, Problem::Pending(counter)),
                _ => (debt.fact, Problem::Owed),
            };
            let (consumer, producer) = (exit, debt.producer);
            let severity = severity(fact, lenient.is_paid(debt, owed, exit));
            judgement.complaints.push(Complaint { consumer, fact, producer, severity, problem });
        }
    }
    judgement
}
