//! Validates a translated program against its source: every entry point, all data, and the launch.

use std::collections::{BTreeMap, BTreeSet};

use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashSet;

use super::check::account;
use super::check::data::{AddressPairs, DataMap};
use super::check::prover::Prover;
use super::entries::Units;
use super::flow::only_aborts;
use super::image::{Image, Kernel, Section};
use super::launch::{self, Account, Envelope, Resources};
use super::limits::Limits;
use super::report::{Log, ProgramOutcome, Remark, Summary, Unmet};
use super::unit::{Objects, Outcome};
use crate::side::B0;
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
    ) -> Result<ProgramOutcome, Mismatch> {
        self.validate_enveloped([b0, a0], [&Envelope::default(); 2], kernel)
    }

    /// As [`Validator::validate`], and accounts for the headers, notes and tables too.
    #[doc(hidden)]
    pub fn validate_enveloped(
        &self,
        [b0, a0]: [&Image; 2],
        envelopes: [&Envelope; 2],
        kernel: Option<&str>,
    ) -> Result<ProgramOutcome, Mismatch> {
        crate::threads::pooled(|| self.account_for([b0, a0], envelopes, kernel))
    }

    fn account_for(
        &self,
        [b0, a0]: [&Image; 2],
        envelopes: [&Envelope; 2],
        kernel: Option<&str>,
    ) -> Result<ProgramOutcome, Mismatch> {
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
        // With one kernel selected, the others are still needed in two cases. They may store code
        // addresses that this one calls or jumps to. And data that differs may be a jump table of
        // theirs, which is allowed to.
        // Example: this kernel runs `s_swap_pc_i64 s[30:31], s[4:5]` on a pointer that another kernel
        // stored. Only that kernel shows which function must be checked.
        if !is_complete
            && (!faults.is_empty()
                || units.outcomes().any(|it| it.has_open_call || it.has_open_jump))
        {
            let all = kernel_pairs(b0, a0, None).unwrap_or_default();
            let others = all.iter().filter(|other| other[B0].name != kernels[0][B0].name);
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
            kernels.first().filter(|_| kernels.len() == 1).map(|it| it[B0].name.as_str()),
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
            log.absorb(outcome.log, kernels.map(|it| it[B0].name.as_str()));
        }
        (summary.obligations, summary.rewrites) = (obligations.len(), rewrites.len());
        let Log { findings, warnings, undecided, assumptions } = log;
        let assumptions = assumptions.iter().map(|fact| model.label(fact)).collect();
        let relaxations = self.prover.allow.names().collect();
        Ok(ProgramOutcome {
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
    let (b0_kernels, a0_kernels) = (by_name(b0), by_name(a0));
    let lone = |kernel: &str, side| Mismatch::Kernels { kernel: kernel.to_owned(), side };
    let pairs = select(b0, only)?.into_iter().map(|b0_kernel| {
        Ok([
            b0_kernel,
            *a0_kernels.get(b0_kernel.name.as_str()).ok_or_else(|| lone(&b0_kernel.name, "B0"))?,
        ])
    });
    let pairs = pairs.collect::<Result<_, _>>()?;
    match a0_kernels.keys().find(|name| only.is_none() && !b0_kernels.contains_key(*name)) {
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
    for (name, &b0_entry) in &b0.functions {
        let a0_entry = a0.functions.get(name).copied();
        // HIP puts such functions in every object, and translators drop them unless a vtable has them.
        if only_aborts(b0, b0_entry) && !a0_entry.is_some_and(|a0_entry| only_aborts(a0, a0_entry))
        {
            log.assumptions.insert(Fact::NoAbortCall);
            log.warn(
                FindingKind::Layout,
                Remark::new(format!("function {name}, which only aborts, was not carried over")),
            );
        } else if let Some(a0_entry) = a0_entry {
            pairs.insert((b0_entry, a0_entry));
        } else if are_needed {
            faults.push(Err(
                Remark::new(format!("function {name} is missing")).refutes(FindingKind::Layout)
            ));
        }
    }
    (pairs, faults)
}

/// Code may compare pointers, so B0's code addresses must pair with A0's one to one.
///
/// Example: A0 merges two identical functions. Each proves, but `s_cmp_eq_u64 s[4:5], s[6:7]` on
/// pointers to the two gives 0 on B0 and 1 on A0.
fn identities(pointers: &AddressPairs, b0: &Image) -> Result<(), Unmet> {
    let (mut b0_seen, mut a0_seen) = (BTreeSet::new(), BTreeSet::new());
    match pointers.iter().find(|(b0_address, a0_address)| {
        !(b0_seen.insert(*b0_address) & a0_seen.insert(*a0_address))
    }) {
        Some(&(b0_address, _)) => {
            let offset = b0.text_offset(b0_address);
            Err(Remark::new(format!(
                "pointers to the code at {offset:#x} may compare differently on A0"
            ))
            .doubts())
        }
        None => Ok(()),
    }
}
