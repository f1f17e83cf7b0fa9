//! Validates a translated program against its source: every entry point, all data, and the launch.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashSet;

use super::check::account;
use super::check::data::{AddressPairs, DataMap};
use super::check::prover::Prover;
use super::flow::{Interface, only_aborts};
use super::image::{Image, Kernel, Referent, Section};
use super::launch::{self, Account, Envelope, Resources};
use super::limits::Limits;
use super::report::{Log, Remark, Report, Summary, Unmet};
use super::unit::{Objects, Outcome, Surroundings, Unit, symbol_at};
use crate::{FindingKind, Options, Verdict};

/// Why two programs cannot be compared at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    #[error("the objects hold different kernels: `{kernel}` is only in the {side} one")]
    Kernels { kernel: String, side: &'static str },
    #[error("no kernel is named `{name}`; the object has: {known}")]
    NoSuchKernel { name: String, known: String },
}

/// Validates translated programs. It remembers each proof, so keep one for many objects; threads
/// can share it.
pub struct Validator {
    prover: Prover,
}

/// The kernels of `image` that `name` selects: all of them, if it is absent.
pub(super) fn select<'a>(
    image: &'a Image,
    name: Option<&str>,
) -> Result<Vec<&'a Kernel>, Mismatch> {
    let Some(name) = name else { return Ok(image.kernels.iter().collect()) };
    let bare = name.strip_suffix(".kd").unwrap_or(name);
    let found = image.kernels.iter().find(|kernel| kernel.name == bare);
    found.map(|kernel| vec![kernel]).ok_or_else(|| {
        let known: Vec<_> =
            image.kernels.iter().take(20).map(|kernel| kernel.name.as_str()).collect();
        Mismatch::NoSuchKernel { name: name.to_owned(), known: known.join(", ") }
    })
}

impl Validator {
    pub fn new(options: Options) -> Validator {
        Validator { prover: Prover::new(options) }
    }

    /// Checks that `a0` does on A0 what `b0` does on B0: in `kernel`, or else in every kernel.
    pub fn validate(
        &self,
        b0: &Image,
        a0: &Image,
        kernel: Option<&str>,
    ) -> Result<Report, Mismatch> {
        self.validate_enveloped([b0, a0], [&Envelope::default(); 2], kernel)
    }

    /// As [`Validator::validate`], and accounts for the headers, notes and tables too.
    #[doc(hidden)]
    pub fn validate_enveloped(
        &self,
        [b0, a0]: [&Image; 2],
        envelopes: [&Envelope; 2],
        kernel: Option<&str>,
    ) -> Result<Report, Mismatch> {
        let options = self.prover.options();
        let (model, data) = (&options.model, DataMap::new(b0, a0));
        let limits = Limits::from_now(options);
        let objects =
            Objects { images: [b0, a0], envelopes, data: &data, prover: &self.prover, limits };
        let kernels = kernel_pairs(b0, a0, kernel)?;
        let (pointers, faults) = data.compare(&[]);
        let mut whole = Log::default();
        let (exports, mut items) = exports(b0, a0, kernel.is_none(), &mut whole);
        let mut units = Units::new(objects, kernels.clone(), pointers, exports);
        let mut is_complete = kernel.is_none();
        units.settle(is_complete);
        // One kernel can be checked alone only if it calls no pointer, and no table of another differs.
        if !is_complete
            && (!faults.is_empty()
                || units.outcomes().any(|it| it.has_open_call || it.has_open_jump))
        {
            let all = kernel_pairs(b0, a0, None).unwrap_or_default();
            let others = all.iter().filter(|other| other[0].name != kernels[0][0].name);
            units.kernels.extend(others.map(|&other| (other, None)));
            is_complete = units.outcomes().any(|it| it.has_open_call || it.has_open_jump);
            units.settle(is_complete);
            let is_open =
                |it: &(_, Option<Outcome>)| it.1.as_ref().is_none_or(|it| it.proof.is_none());
            if is_complete && (all.is_empty() || units.kernels[1..].iter().any(is_open)) {
                items.push(Err(Remark::new(
                    "a kernel that may store the pointers which this one calls is not proved",
                )
                .doubts()));
            }
        }
        items.push(identities(&(&units.around.pointers | &units.exports), b0));
        if kernels.is_empty()
            && units.functions.is_none()
            && b0.sections.iter().any(Section::holds_instructions)
        {
            items.push(Err(Remark::new(
                "the object has code, but no kernel or function to start from",
            )
            .doubts()));
        }
        items.extend(entered(launch::object([b0, a0], envelopes, model), &mut whole));

        let tables: Vec<_> =
            units.outcomes().flat_map(|it| it.jump_tables.iter().cloned()).collect();
        let faults = if tables.is_empty() { faults } else { data.compare(&tables).1 };
        let growths =
            units.functions.as_mut().map(|it| std::mem::take(&mut it.growths)).unwrap_or_default();
        let selected = units.kernels.into_iter().take(kernels.len());
        let selected =
            selected.map(|(kernels, outcome)| (Some(kernels), outcome.unwrap_or_default()));
        let outcomes: Vec<_> =
            selected.chain(units.functions.map(|outcome| (None, outcome))).collect();
        // A fault in data belongs to each unit that takes an address in that section.
        let is_in = |outcome: &Outcome, address| {
            b0.section_at(address).is_some_and(|it| outcome.sections.contains(&it.address))
        };
        let may_be_table = outcomes.iter().any(|it| it.1.loses_addresses);
        let fault = |message: &String| match may_be_table {
            true => {
                Err(Remark::new(format!("{message}, but it may hold distances between code"))
                    .doubts())
            }
            false => Err(Remark::new(message).refutes(FindingKind::Layout)),
        };
        let unowned =
            faults.iter().filter(|fault| !outcomes.iter().any(|it| is_in(&it.1, fault.0)));
        items.extend(unowned.map(|it| fault(&it.1)));

        let mut verdict = judge(account(&mut whole, items).is_some(), &mut whole);
        let (mut summary, mut log) = (Summary::default(), Log::default());
        let (mut obligations, mut rewrites) = (FxHashSet::default(), FxHashSet::default());
        let mut partly_compared = Vec::new();
        // What belongs to no kernel is still easier to act on with the only one named.
        log.absorb(
            whole,
            kernels.first().filter(|_| kernels.len() == 1).map(|it| it[0].name.as_str()),
        );
        for (kernels, mut outcome) in outcomes {
            let mut items: Vec<_> =
                faults.iter().filter(|it| is_in(&outcome, it.0)).map(|it| fault(&it.1)).collect();
            if let Some(kernels) = kernels {
                items.extend(entered(
                    launch::kernel([b0, a0], envelopes, kernels, model),
                    &mut outcome.log,
                ));
                let callees = growths.iter().filter(|_| outcome.has_open_call);
                items.extend(callees.map(|growth| growth.fits(kernels.map(Resources::of))));
            }
            let is_proved = account(&mut outcome.log, items).is_some() && outcome.proof.is_some();
            let own = judge(is_proved, &mut outcome.log);
            verdict = verdict.max(own);
            summary.kernels.count(own, kernels.is_some().into());
            summary.instructions += outcome.counts.instructions;
            summary.sites.add(outcome.counts.sites);
            obligations.extend(outcome.counts.obligations);
            rewrites.extend(outcome.counts.rewrites);
            partly_compared.extend(outcome.partly_compared);
            log.absorb(outcome.log, kernels.map(|it| it[0].name.as_str()));
        }
        (summary.obligations, summary.rewrites) = (obligations.len(), rewrites.len());
        let Log { findings, warnings, undecided, assumptions } = log;
        let assumptions = assumptions.iter().map(|fact| model.label(fact)).collect();
        let relaxations = self.prover.allow.names().collect();
        Ok(Report {
            verdict,
            assumptions,
            relaxations,
            findings,
            warnings,
            undecided,
            partly_compared,
            summary,
        })
    }
}

/// Without a proof the verdict is at best undecided, whether or not anything was said.
fn judge(is_proved: bool, log: &mut Log) -> Verdict {
    match (log.findings.is_empty(), log.undecided.is_empty()) {
        (false, _) => Verdict::Refuted,
        (true, true) if is_proved => Verdict::Proved,
        (true, is_silent) => {
            log.undecided
                .extend(is_silent.then(|| Remark::new("some of the code was not accounted for")));
            Verdict::Undecided
        }
    }
}

/// The units of two objects, each with its latest outcome.
struct Units<'a> {
    objects: Objects<'a>,
    kernels: Vec<([&'a Kernel; 2], Option<Outcome>)>,
    functions: Option<Outcome>,
    exports: AddressPairs,
    around: Surroundings,
    /// What the functions read, and what their callers read after them.
    learned: Interface,
}

impl<'a> Units<'a> {
    fn new(
        objects: Objects<'a>,
        kernels: Vec<[&'a Kernel; 2]>,
        pointers: AddressPairs,
        exports: AddressPairs,
    ) -> Self {
        let kernels = kernels.into_iter().map(|pair| (pair, None)).collect();
        let around = Surroundings { pointers, ..Surroundings::default() };
        Units { objects, kernels, functions: None, exports, around, learned: Interface::default() }
    }

    fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.kernels.iter().filter_map(|kernel| kernel.1.as_ref()).chain(&self.functions)
    }

    /// Whether a call through a pointer is likely to leave the object.
    fn calls_out(&self) -> bool {
        let mut relocations = self.objects.images[0].relocations.iter();
        self.around.pointers.is_empty()
            || relocations.any(|it| matches!(it.referent, Referent::External(_)))
    }

    /// Checks the units until each has been checked with all that the others show. A pointer that
    /// one stores, another may call. Unless `is_complete`, only those that they store are entry points.
    fn settle(&mut self, is_complete: bool) {
        let (objects, mut entries) = (self.objects, None);
        // Labels that stopped being reached when they were taken for labels.
        let (mut labels, mut not_labels) = (BTreeSet::new(), BTreeSet::new());
        loop {
            self.around.interface = self.learned;
            if self.calls_out() {
                self.around.interface.arguments |= Interface::usual_arguments();
            }
            let around = self.around.clone();
            let stale = self.kernels.par_iter_mut().filter(|kernel| kernel.1.is_none());
            stale.for_each(|(pair, outcome)| {
                *outcome = Some(objects.check(Unit::Kernel(*pair), &around))
            });
            let escaped: AddressPairs =
                self.outcomes().flat_map(|it| it.escaped.iter().copied()).collect();
            self.around.pointers.extend(&escaped);

            // What a jump reaches is walked there. Only a call could enter it in another way.
            let is_called = self.outcomes().any(|it| it.has_open_call);
            let reached: BTreeSet<_> =
                self.outcomes().flat_map(|it| it.labels.iter().copied()).collect();
            not_labels.extend(labels.difference(&reached).copied().collect::<Vec<_>>());
            labels = &reached - &not_labels;
            let is_label = |at| {
                !is_called && labels.contains(&at) && symbol_at(objects.envelopes[0], at).is_none()
            };
            let is_kernel = |pair: &(u64, u64)| {
                let kernels = &objects.images[0].kernels;
                let found = kernels
                    .binary_search_by_key(&pair.0, Kernel::entry)
                    .ok()
                    .map(|it| &kernels[it].name);
                found.is_some_and(|name| {
                    objects.images[1]
                        .kernels
                        .iter()
                        .any(|it| it.name == *name && it.entry() == pair.1)
                })
            };
            let taken = if is_complete { &self.around.pointers } else { &escaped };
            let mut wanted: AddressPairs =
                taken.iter().copied().filter(|it| !is_label(it.0) && !is_kernel(it)).collect();
            wanted.extend(self.exports.iter().filter(|_| is_complete));

            let inputs = Some((wanted, self.around.clone()));
            let is_stale = inputs != entries;
            if let Some((wanted, around)) = inputs.as_ref().filter(|_| is_stale) {
                self.functions =
                    (!wanted.is_empty()).then(|| objects.check(Unit::Functions(wanted), around));
            }
            entries = inputs;
            let (mut learned, calls_out) = (self.learned, self.calls_out());
            let is_called = self.outcomes().any(|it| it.has_open_call);
            for outcome in self.outcomes().filter(|_| is_called) {
                learned.arguments |= outcome.interface.arguments;
                // What may be an argument of the next call would pass for a result of this one.
                if !calls_out && !around.pointers.is_empty() {
                    learned.results |= outcome.interface.results;
                }
            }
            let has_changed = around.pointers != self.around.pointers
                || learned.arguments != self.learned.arguments;
            let has_new_pointers =
                self.functions.iter().any(|it| !it.escaped.is_subset(&self.around.pointers));
            let has_new_labels = self.functions.iter().any(|it| is_stale && !it.labels.is_empty());
            if std::mem::replace(&mut self.learned, learned) == learned
                && !(has_changed || has_new_pointers || has_new_labels)
            {
                return;
            }
            for (_, outcome) in &mut self.kernels {
                outcome.take_if(|it| has_changed && (it.has_open_call || it.has_open_jump));
            }
        }
    }
}

/// Keeps the warnings and assumptions of `account`, and returns what it could not account for.
fn entered(account: Account, log: &mut Log) -> Vec<Result<(), Unmet>> {
    account
        .warnings
        .into_iter()
        .for_each(|warning| log.warn(FindingKind::Layout, Remark::new(warning)));
    log.assumptions |= account.assumptions;
    let unmet = account.unmet.into_iter().map(|complaint| match complaint.kind {
        Some(kind) => Remark::new(complaint.message).refutes(kind),
        None => Remark::new(complaint.message).doubts(),
    });
    unmet.map(Err).collect()
}

fn kernel_pairs<'a>(
    b0: &'a Image,
    a0: &'a Image,
    only: Option<&str>,
) -> Result<Vec<[&'a Kernel; 2]>, Mismatch> {
    let by_name = |image: &'a Image| -> BTreeMap<&str, &Kernel> {
        image.kernels.iter().map(|kernel| (kernel.name.as_str(), kernel)).collect()
    };
    let (olds, news) = (by_name(b0), by_name(a0));
    let lone = |kernel: &str, side| Mismatch::Kernels { kernel: kernel.to_owned(), side };
    let pairs = select(b0, only)?
        .into_iter()
        .map(|old| Ok([old, *news.get(old.name.as_str()).ok_or_else(|| lone(&old.name, "B0"))?]));
    let pairs = pairs.collect::<Result<_, _>>()?;
    match news.keys().find(|name| only.is_none() && !olds.contains_key(*name)) {
        Some(name) => Err(lone(name, "A0")),
        None => Ok(pairs),
    }
}

/// The functions that other objects can call, and with `are_needed`, a fault for each that A0 lacks.
fn exports(
    b0: &Image,
    a0: &Image,
    are_needed: bool,
    log: &mut Log,
) -> (AddressPairs, Vec<Result<(), Unmet>>) {
    let (mut pairs, mut faults) = (AddressPairs::new(), Vec::new());
    for (name, &old) in &b0.functions {
        let new = a0.functions.get(name).copied();
        // HIP puts such functions in every object, and translators drop them unless a vtable has them.
        if only_aborts(b0, old) && !new.is_some_and(|new| only_aborts(a0, new)) {
            log.assumptions.insert(Fact::NoAbortCall);
            log.warn(
                FindingKind::Layout,
                Remark::new(format!("function {name}, which only aborts, was not carried over")),
            );
        } else if let Some(new) = new {
            pairs.insert((old, new));
        } else if are_needed {
            faults.push(Err(
                Remark::new(format!("function {name} is missing")).refutes(FindingKind::Layout)
            ));
        }
    }
    (pairs, faults)
}

/// Pointers can be compared, so those that were equal must stay equal, and no others.
fn identities(pointers: &AddressPairs, b0: &Image) -> Result<(), Unmet> {
    let (mut olds, mut news) = (BTreeSet::new(), BTreeSet::new());
    match pointers.iter().find(|(old, new)| !(olds.insert(*old) & news.insert(*new))) {
        Some(&(old, _)) => {
            let offset = b0.text_offset(old);
            Err(Remark::new(format!(
                "pointers to the code at {offset:#x} may compare differently on A0"
            ))
            .doubts())
        }
        None => Ok(()),
    }
}
