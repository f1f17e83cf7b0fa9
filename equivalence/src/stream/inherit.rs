//! Tells the hazards that A0 brought in from those that it inherited.
//!
//! A hazard is inherited where B0 breaks the same rule, between the corresponding instructions, on
//! the same registers, and by at least as many slots. If B0 gives a WMMA three of its four slots,
//! A0 may too, but it may not give it two.

use super::follow::{Followed, follow};
use super::{Code, Complaint, Judgement, Problem, Severity};
use rjcheck_semantics::hazard::{Barred, Debt, Site, Violation};
use rjcheck_semantics::model::{Fact, Model, Stepping};
use rustc_hash::FxHashMap;

/// Whether the producer and the consumer of a rule must correspond. Where either may be any
/// instruction at all, such as the one after `v_perm_pk16`, it tells nothing.
fn ends(violation: &Violation) -> (bool, bool) {
    use Fact::*;
    match violation.fact {
        MsbXcnt | AtomicXcnt | SleepXcnt | TensorCount | CmpxPermlane => (false, true),
        PermPk16 | AsyncArrive => (true, false),
        EntryPrologue => (false, false),
        _ => (true, true),
    }
}

/// Whether a rule is worth no warning where B0 breaks it too. Compilers break these all the time,
/// or the code does not show that they apply.
fn is_commonplace(violation: &Violation) -> bool {
    use Fact::*;
    matches!(violation.fact, AtomicXcnt | EntryPrologue | TensorSdst | WmmaReuse)
        || violation.producer == Site::BEFORE
}

/// A reuse hint that has new neighbours may or may not do harm.
fn severity(fact: Fact) -> Severity {
    if fact == Fact::WmmaReuse { Severity::Doubt } else { Severity::Fault }
}

struct Sides<'a, C, F> {
    b0: &'a C,
    a0: &'a C,
    originals: F,
}

impl<C: Code, F: Fn(Site) -> Vec<Site>> Sides<'_, C, F> {
    /// The B0 sites that an end of an A0 violation of `fact` may stand for.
    fn originals(&self, fact: Fact, site: Site) -> Vec<Site> {
        let Some(step) = self.a0.step(site) else { return vec![site] };
        let mut originals = (self.originals)(site);
        if fact == Fact::WmmaReuse {
            let bits = Some(step.instruction.canonical());
            originals.retain(|&old| self.b0.step(old).map(|it| it.instruction.canonical()) == bits);
        }
        originals
    }

    fn inherits(&self, new: &Violation, olds: &Index) -> bool {
        let (by_producer, by_consumer) = ends(new);
        let producers =
            if by_producer { self.originals(new.fact, new.producer) } else { Vec::new() };
        let places = match (by_producer, by_consumer) {
            (_, true) => self.originals(new.fact, new.consumer),
            (true, false) => producers.clone(),
            (false, false) => vec![Site::BEFORE],
        };
        let same_producer = |old: &Violation| {
            let is_crowd = [old.producer, new.producer].contains(&Site::MANY);
            !by_producer || is_crowd || producers.contains(&old.producer)
        };
        let there = places.iter().filter_map(|&place| olds.get(&(new.fact, place))).flatten();
        let alike: Vec<_> =
            there.filter(|old| same_producer(old) && old.shortfall >= new.shortfall).collect();
        let mut registers = new.registers.iter();
        !alike.is_empty() && registers.all(|it| alike.iter().any(|old| old.registers.contains(it)))
    }

    /// The code that follows was written for B0, so it supplies only what B0 still owes.
    fn is_paid(&self, new: &Debt, olds: &[Debt]) -> bool {
        let is_reuse = new.fact == Fact::WmmaReuse;
        let covers = |old: &&Debt| {
            // What may not be used may not be overwritten either, but for a transcendental's result.
            let is_stricter = (old.barred, new.barred) == (Barred::Use, Barred::Overwrite);
            old.fact == new.fact
                && (old.barred == new.barred || is_stricter && new.fact != Fact::TransGap)
                && old.remaining >= new.remaining
                && (!is_reuse || self.originals(new.fact, new.producer).contains(&old.producer))
        };
        let alike = || olds.iter().filter(covers);
        alike().next().is_some()
            && new.registers.iter().all(|it| alike().any(|old| old.registers.contains(it)))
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
/// replaces.
pub fn judge<C: Code>(
    model: &Model,
    b0: &C,
    a0: &C,
    originals: impl Fn(Site) -> Vec<Site>,
) -> Judgement {
    let new = follow(a0, model, Stepping::A0);
    let mut judgement = Judgement { complaints: Vec::new(), assumptions: new.assumptions };
    if new.violations.is_empty() && new.debts.is_empty() {
        return judgement;
    }
    let (old, sides) = (follow(b0, model, Stepping::B0), Sides { b0, a0, originals });
    let olds = index(&old);
    let never_replays = old.violations.iter().any(|it| it.fact == Fact::TransferXcnt);
    for violation @ &Violation { fact, producer, consumer, .. } in &new.violations {
        let mut is_inherited = sides.inherits(violation, &olds);
        if !is_inherited && fact == Fact::TransferXcnt && never_replays {
            judgement.assumptions.insert(Fact::NoReplay);
            is_inherited = true;
        }
        if !is_inherited || !is_commonplace(violation) {
            let severity = if is_inherited { Severity::Inherited } else { severity(fact) };
            let problem = Problem::TooSoon(violation.registers.iter().next());
            judgement.complaints.push(Complaint { consumer, fact, producer, severity, problem });
        }
    }
    for (&exit, debts) in &new.debts {
        let exits = sides.originals(Fact::WaitStrength, exit);
        let owed =
            exits.first().and_then(|exit| old.debts.get(exit)).map_or(&[][..], Vec::as_slice);
        for debt in debts.iter().filter(|debt| !sides.is_paid(debt, owed)) {
            let (fact, problem) = match debt.barred {
                Barred::Until(counter) => (Fact::WaitStrength, Problem::Pending(counter)),
                _ => (debt.fact, Problem::Owed),
            };
            let (consumer, producer, severity) = (exit, debt.producer, severity(fact));
            judgement.complaints.push(Complaint { consumer, fact, producer, severity, problem });
        }
    }
    judgement
}
