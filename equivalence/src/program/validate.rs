//! Validates a translated program against its source.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rjcheck_semantics::model::Model;
use rustc_hash::FxHashSet;

use super::align::Aligner;
use super::data::{AddressPairs, DataMap};
use super::explore::{Start, explore};
use super::graph::{AddressUse, Kind, Notes};
use super::hazards;
use super::image::{Image, Kernel, Referent, Section};
use super::launch::{self, Account, Envelope, Resources};
use super::liveness::{Live, Liveness};
use super::oracle::{ObligationId, Oracle};
use super::report::{Log, Remark, Report, Side, Summary, Tally};
use crate::{FindingKind, Options};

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
    oracle: Oracle,
}

/// A kernel, or a function that is checked on its own.
struct Root<'a> {
    name: String,
    entries: [u64; 2],
    kernels: Option<[&'a Kernel; 2]>,
    /// Callers in other objects see its results.
    is_exported: bool,
}

#[derive(Default)]
struct Outcome {
    log: Log,
    instructions: usize,
    sites: Tally,
    obligations: FxHashSet<ObligationId>,
    rewrites: FxHashSet<(u64, u64)>,
    /// Code addresses that it leaves in memory.
    published: AddressPairs,
    /// The pairs of function entries that it called.
    called: AddressPairs,
    has_open_transfer: bool,
    /// The addresses of the B0 sections that it can reach.
    sections: BTreeSet<u64>,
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
        Validator { oracle: Oracle::new(options) }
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
        let model = self.oracle.model();
        let mut roots = kernel_roots(b0, a0, kernel)?;
        let data = DataMap::new(b0, a0);
        let mut whole = Log::default();
        enter(launch::object([b0, a0], envelopes, model), model, &mut whole);
        let (mut pointers, faults) = data.compare();
        let mut outcomes: Vec<Option<Outcome>> = Vec::new();
        // A function pointer that one kernel stores, another may call.
        loop {
            outcomes.resize_with(roots.len(), || None);
            roots.par_iter().zip(&mut outcomes).for_each(|(root, outcome)| {
                outcome.get_or_insert_with(|| self.check(root, [b0, a0], &data, &pointers));
            });
            let known = pointers.len();
            pointers.extend(outcomes.iter().flatten().flat_map(|outcome| &outcome.published));
            if pointers.len() > known {
                outcomes
                    .iter_mut()
                    .for_each(|slot| drop(slot.take_if(|done| done.has_open_transfer)));
            } else if kernel.is_some()
                || !add_functions(&mut roots, &outcomes, [b0, a0], &pointers, &mut whole)
            {
                break;
            }
        }
        check_identities(&pointers, b0, &mut whole);
        for (address, message) in faults {
            // A fault in data belongs to each kernel that takes an address in that section.
            let section = b0.section_at(address).map(|section| section.address);
            let users = outcomes
                .iter_mut()
                .flatten()
                .filter(|outcome| section.is_some_and(|at| outcome.sections.contains(&at)));
            let mut logs: Vec<_> = users.map(|outcome| &mut outcome.log).collect();
            logs.extend(logs.is_empty().then_some(&mut whole));
            logs.into_iter()
                .for_each(|log| log.refute(FindingKind::Layout, Remark::new(&*message)));
        }
        if roots.is_empty() && b0.sections.iter().any(Section::holds_instructions) {
            whole
                .undecided
                .push(Remark::new("the object has code, but no kernel or function to start from"));
        }

        let mut summary = Summary::default();
        let (mut log, mut obligations, mut rewrites) =
            (Log::default(), FxHashSet::default(), FxHashSet::default());
        // What belongs to no kernel is still easier to act on with the only one named.
        log.absorb(
            whole,
            roots.first().filter(|_| roots.len() == 1).map(|root| root.name.as_str()),
        );
        for (root, mut outcome) in roots.iter().zip(outcomes.into_iter().flatten()) {
            if let Some(kernels) = root.kernels {
                enter(launch::kernel([b0, a0], envelopes, kernels, model), model, &mut outcome.log);
            }
            summary.kernels.count(outcome.log.verdict(), root.kernels.is_some().into());
            summary.instructions += outcome.instructions;
            summary.sites.add(outcome.sites);
            obligations.extend(outcome.obligations);
            rewrites.extend(outcome.rewrites);
            log.absorb(outcome.log, Some(&root.name));
        }
        (summary.obligations, summary.rewrites) = (obligations.len(), rewrites.len());
        let verdict = log.verdict();
        let Log { findings, undecided, assumptions } = log;
        let relaxations = self.oracle.options().allow.names().collect();
        Ok(Report { verdict, assumptions, relaxations, findings, undecided, summary })
    }

    fn check(
        &self,
        root: &Root,
        images: [&Image; 2],
        data: &DataMap,
        pointers: &AddressPairs,
    ) -> Outcome {
        let model = self.oracle.model();
        let is_kernel = root.kernels.is_some();
        let resources =
            root.kernels.map_or([Resources::UNKNOWN; 2], |pair| pair.map(Resources::of));
        let graph = |side: usize| {
            let start =
                Start { address: root.entries[side], mode: resources[side].mode.into(), is_kernel };
            let stored = pointers.iter().map(|&(old, new)| [old, new][side]);
            explore(images[side], model, start, stored.collect())
        };
        let (old, new) = rayon::join(|| graph(0), || graph(1));
        let sides =
            [Side { image: images[0], graph: &old }, Side { image: images[1], graph: &new }];
        if let Some(log) = dispatcher(sides[1]) {
            return Outcome { log, ..Outcome::default() };
        }
        let align = || {
            let liveness = Liveness::new(
                &old,
                model,
                resources[0].vgprs,
                Live::after_return(root.is_exported),
            );
            let mut aligner =
                Aligner::new(sides, resources, liveness, &self.oracle, data, pointers.clone());
            aligner.run();
            aligner
        };
        let (mut aligner, broken) =
            rayon::join(align, || hazards::violations(&new, model, is_kernel, |_, _| ()));
        aligner.audit_forms();
        aligner.audit_hazards(&broken, is_kernel);
        aligner.audit_waits(is_kernel);
        aligner.audit_addresses();
        aligner.audit_prefetches();
        aligner.audit_registers();

        let Aligner { mut log, addresses, sites, obligations, rewrites, called, .. } = aligner;
        let calls_out = old.nodes.iter().any(|node| node.kind == Kind::ExternalCall);
        if old.has_open_transfer || new.has_open_transfer {
            log.assume(super::INDIRECT_TARGETS);
            let mut relocations = images[0].relocations.iter();
            if !calls_out
                && relocations.any(|entry| matches!(entry.referent, Referent::External(_)))
            {
                let reason = "an indirect call may reach a function that is linked in later";
                log.undecided.push(Remark::new(reason));
            }
        }
        if old.has_open_return || new.has_open_return || calls_out || !is_kernel {
            log.assume(super::CALLING_CONVENTION);
        }
        let mut instructions: Vec<_> =
            old.nodes.iter().filter(|n| n.instruction.is_some()).map(|n| n.address).collect();
        instructions.sort_unstable();
        instructions.dedup();
        let published = addresses.into_iter().filter(|pair| old.published.contains(&pair.0));
        Outcome {
            log,
            instructions: instructions.len(),
            sites,
            obligations,
            rewrites: rewrites.0,
            published: published.filter(|pair| new.published.contains(&pair.1)).collect(),
            called,
            has_open_transfer: old.has_open_transfer,
            sections: sections_reached(sides[0]),
        }
    }
}

fn enter(account: Account, model: &Model, log: &mut Log) {
    // The report has no place for warnings yet.
    drop(account.warnings);
    account.assumptions.iter().for_each(|fact| log.assume(&model.label(fact)));
    for complaint in account.unmet {
        match complaint.kind {
            Some(kind) => log.refute(kind, Remark::new(complaint.message)),
            None => log.undecided.push(Remark::new(complaint.message)),
        }
    }
}

/// The sections that a kernel takes an address in, and those that pointers there lead to.
fn sections_reached(Side { image, graph }: Side) -> BTreeSet<u64> {
    let mut addresses: Vec<_> =
        graph.notes.values().flat_map(|notes| &notes.built).map(|built| built.address).collect();
    let mut reached = BTreeSet::new();
    while let Some(address) = addresses.pop() {
        if let Some(section) =
            image.section_at(address).filter(|section| reached.insert(section.address))
        {
            for relocation in image.relocations_in(section.address..section.address + section.size)
            {
                if let Referent::Address(to) = relocation.referent {
                    addresses.push(to);
                }
            }
        }
    }
    reached
}

/// Paths through a shared dispatcher cannot be told apart, so nothing found there could be trusted.
fn dispatcher(a0: Side) -> Option<Log> {
    let dispatches =
        |notes: &Notes| notes.misuse.is_some_and(|misuse| misuse.kind == AddressUse::Dispatch);
    let id =
        *a0.graph.notes.iter().filter(|(_, notes)| dispatches(notes)).map(|(id, _)| id).min()?;
    let remark = Remark::new("A0 dispatches on the PC of several sites, which is not followed");
    let undecided = vec![Remark { a0: Some(a0.excerpt(id, &[id])), ..remark }];
    Some(Log { undecided, ..Log::default() })
}

fn kernel_roots<'a>(
    b0: &'a Image,
    a0: &'a Image,
    only: Option<&str>,
) -> Result<Vec<Root<'a>>, Mismatch> {
    let by_name = |image: &'a Image| -> BTreeMap<&str, &Kernel> {
        image.kernels.iter().map(|kernel| (kernel.name.as_str(), kernel)).collect()
    };
    let (olds, news) = (by_name(b0), by_name(a0));
    let lone = |kernel: &str, side| Mismatch::Kernels { kernel: kernel.to_owned(), side };
    let roots = select(b0, only)?.into_iter().map(|old| {
        let new = *news.get(old.name.as_str()).ok_or_else(|| lone(&old.name, "B0"))?;
        let entries = [old.entry(), new.entry()];
        Ok(Root { name: old.name.clone(), entries, kernels: Some([old, new]), is_exported: false })
    });
    let roots = roots.collect::<Result<_, _>>()?;
    match news.keys().find(|name| only.is_none() && !olds.contains_key(*name)) {
        Some(name) => Err(lone(name, "A0")),
        None => Ok(roots),
    }
}

/// Adds the functions that no kernel calls but that have a pointer or a name outside the object.
/// Returns whether there were any.
fn add_functions(
    roots: &mut Vec<Root>,
    outcomes: &[Option<Outcome>],
    [b0, a0]: [&Image; 2],
    pointers: &AddressPairs,
    log: &mut Log,
) -> bool {
    let mut checked: BTreeSet<_> =
        outcomes.iter().flatten().flat_map(|done| done.called.iter().copied()).collect();
    checked.extend(roots.iter().map(|root| (root.entries[0], root.entries[1])));
    let known = roots.len();
    for (name, &old) in &b0.functions {
        match a0.functions.get(name) {
            Some(&new) if !checked.insert((old, new)) => {}
            Some(&new) => roots.push(Root {
                name: name.clone(),
                entries: [old, new],
                kernels: None,
                is_exported: true,
            }),
            None => {
                log.refute(FindingKind::Layout, Remark::new(format!("function {name} is missing")))
            }
        }
    }
    for &(old, new) in pointers.iter().filter(|&&pair| checked.insert(pair)) {
        let name = format!("function at {:#x}", b0.text_offset(old));
        roots.push(Root { name, entries: [old, new], kernels: None, is_exported: false });
    }
    roots.len() > known
}

/// Stored pointers can be compared, so those that were equal must stay equal, and no others.
fn check_identities(pointers: &AddressPairs, b0: &Image, log: &mut Log) {
    let (mut olds, mut news) = (BTreeSet::new(), BTreeSet::new());
    if let Some(&(old, _)) =
        pointers.iter().find(|(old, new)| !(olds.insert(*old) & news.insert(*new)))
    {
        let offset = b0.text_offset(old);
        log.undecided.push(Remark::new(format!(
            "pointers to the code at {offset:#x} may compare differently on A0"
        )));
    }
}
