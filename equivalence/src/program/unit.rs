//! Takes one kernel, or all the functions that are entry points, through the stages.

use std::collections::BTreeSet;
use std::ops::Range;

use rjcheck_semantics::model::Stepping;

use super::check::data::{AddressPairs, DataMap};
use super::check::prover::Prover;
use super::check::registers::{self, Growth};
use super::check::{self, Analyses, Case, Proof, addresses};
use super::explain::{Counts, explain};
use super::flow::{
    AddressUse, Copies, Facts, Interface, Kind, Liveness, Root, Setting, Side, explore,
};
use super::image::{Image, Kernel, Referent};
use super::launch::{Envelope, Resources};
use super::limits::{Exceeded, Limits};
use super::report::{Log, Remark};
use super::search::{self, Widening};
use crate::side::{A0, B0};

/// What stays the same for all units of two objects.
#[derive(Clone, Copy)]
pub struct Objects<'a> {
    pub images: [&'a Image<'a>; 2],
    pub envelopes: [&'a Envelope; 2],
    pub data: &'a DataMap<'a>,
    pub prover: &'a Prover,
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub enum Unit<'a> {
    Kernel([&'a Kernel; 2]),
    Functions(&'a AddressPairs),
}

/// What one unit needs to know of the others.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Surroundings {
    /// The code addresses that are in memory.
    pub pointers: AddressPairs,
    pub interface: Interface,
}

#[derive(Default)]
pub struct Outcome {
    pub proof: Option<Proof>,
    pub log: Log,
    pub counts: Counts,
    /// The names of the entry points with B0 code that the walk did not reach.
    pub partly_compared: Vec<String>,
    pub escaped: AddressPairs,
    /// The B0 labels that its jumps through pointers may reach.
    pub labels: BTreeSet<u64>,
    pub has_open_call: bool,
    pub has_open_jump: bool,
    /// What it reads as a function, and what it reads after a call through a pointer.
    pub interface: Interface,
    pub growths: Vec<Growth>,
    pub jump_tables: Vec<Range<u64>>,
    /// It adds to a code address what may come from a jump table that was not recognised.
    pub loses_addresses: bool,
    /// The addresses of the B0 sections that it can reach.
    pub sections: BTreeSet<u64>,
}

/// The code addresses in memory, if some do not start a function.
pub fn labels(pointers: impl Iterator<Item = u64>, envelope: &Envelope) -> BTreeSet<u64> {
    let pointers: BTreeSet<_> = pointers.collect();
    if pointers.iter().all(|&at| symbol_at(envelope, at).is_some()) {
        BTreeSet::new()
    } else {
        pointers
    }
}

pub fn symbol_at(envelope: &Envelope, address: u64) -> Option<&str> {
    let found = envelope.symbols.binary_search_by_key(&address, |symbol| symbol.address).ok()?;
    Some(&envelope.symbols[found].name)
}

/// What reports call the functions at `entries`.
pub fn function_names(image: &Image, envelope: &Envelope, entries: &[u64]) -> Vec<String> {
    let exported: std::collections::BTreeMap<_, _> =
        image.functions.iter().map(|(name, &at)| (at, name.as_str())).collect();
    let name = |at: &u64| match exported.get(at).copied().or_else(|| symbol_at(envelope, *at)) {
        Some(name) => name.to_owned(),
        None => format!("function at {:#x}", image.text_offset(*at)),
    };
    entries.iter().map(name).collect()
}

impl Objects<'_> {
    pub fn check(&self, unit: Unit, around: &Surroundings) -> Outcome {
        let mut copies = Copies::new();
        loop {
            match self.try_check(unit, around, &copies) {
                Ok((outcome, more)) if outcome.proof.is_some() || more.len() <= copies.len() => {
                    return outcome;
                }
                Ok((_, more)) => copies = more,
                Err(exceeded) => {
                    let log = Log {
                        undecided: vec![Remark {
                            reason: crate::ReasonKind::Limit,
                            ..Remark::new(exceeded.to_string())
                        }],
                        ..Log::default()
                    };
                    return Outcome {
                        log,
                        partly_compared: self.names(unit),
                        ..Outcome::default()
                    };
                }
            }
        }
    }

    /// The names of a unit's entry points, in order of B0 address.
    fn names(&self, unit: Unit) -> Vec<String> {
        match unit {
            Unit::Kernel(kernels) => vec![kernels[B0].name.clone()],
            Unit::Functions(entries) => {
                let b0_entries = BTreeSet::from_iter(entries.iter().map(|pair| pair.0));
                function_names(self.images[B0], self.envelopes[B0], &Vec::from_iter(b0_entries))
            }
        }
    }

    /// Also gives the copies of B0 functions that would match those which A0 has.
    fn try_check(
        &self,
        unit: Unit,
        around: &Surroundings,
        copies: &Copies,
    ) -> Result<(Outcome, Copies), Exceeded> {
        let Objects { images, envelopes, data, prover, limits } = *self;
        let model = &prover.options().model;
        let of_side = |pairs: &AddressPairs, side: usize| {
            BTreeSet::from_iter(pairs.iter().map(|pair| [pair.0, pair.1][side]))
        };
        let functions = [B0, A0].map(|side| match unit {
            Unit::Kernel(_) => Vec::new(),
            Unit::Functions(entries) => Vec::from_iter(of_side(entries, side)),
        });
        let has_labels =
            !labels(around.pointers.iter().map(|pair| pair.0), envelopes[B0]).is_empty();
        let graph = |side: usize, stepping| {
            let labels = if has_labels { of_side(&around.pointers, side) } else { BTreeSet::new() };
            let copies = if side == B0 { copies } else { &Copies::new() };
            let root = match unit {
                Unit::Kernel(kernels) => Root::Kernel(kernels[side]),
                Unit::Functions(_) => Root::Functions(&functions[side]),
            };
            explore(
                Setting { image: images[side], model, stepping, labels: &labels, copies, limits },
                root,
            )
        };
        let (b0_graph, a0_graph) =
            rayon::join(|| graph(B0, Stepping::B0), || graph(A0, Stepping::A0));
        let (b0_graph, a0_graph) = (b0_graph?, a0_graph?);
        let names = self.names(unit);
        let (resources, entries) = match unit {
            Unit::Kernel(kernels) => {
                (kernels.map(Resources::of), vec![[b0_graph.roots[0], a0_graph.roots[0]]])
            }
            Unit::Functions(entries) => {
                let root = |side: usize, at| {
                    [&b0_graph, &a0_graph][side].roots
                        [functions[side].partition_point(|&it| it < at)]
                };
                let entries = entries.iter().map(|pair| [root(B0, pair.0), root(A0, pair.1)]);
                ([Resources::UNKNOWN; 2], entries.collect())
            }
        };
        let (b0, a0) = (
            Side { image: images[B0], graph: &b0_graph },
            Side { image: images[A0], graph: &a0_graph },
        );
        let case = Case { b0, a0, names: &names, resources, model, data, prover, limits };
        let has_open_call = b0_graph.nodes.iter().any(|node| node.kind.is_open());
        let mut outcome =
            Outcome { has_open_call, has_open_jump: b0_graph.has_open_jump, ..Outcome::default() };
        if let Some(remark) = dispatcher(a0) {
            outcome.log.add(remark.doubts());
            return Ok((Outcome { partly_compared: names, ..outcome }, Copies::new()));
        }
        let (mut interface, stashes) = (around.interface, a0_graph.stashes_addresses());
        if let Unit::Functions(_) = unit {
            interface.results |= Interface::usual_results();
        }
        let mut liveness = Liveness::new(&b0_graph, model, interface, stashes, limits)?;
        for &root in b0_graph.roots.iter().filter(|_| matches!(unit, Unit::Functions(_))) {
            outcome.interface.arguments |= liveness.arguments(root);
        }
        let mut analyses = Analyses { liveness, facts: Facts::new(&a0_graph, model, Stepping::A0) };
        let start = (&entries[..], around.pointers.clone());
        let (walk, proof) =
            check::check(&case, &mut analyses, &mut Widening::default(), start, &mut outcome.log);
        if proof.is_none() {
            outcome.partly_compared = partly_compared(&case, &walk);
        }
        outcome.proof = proof;
        outcome.counts = explain(&case, &mut analyses, &walk, envelopes, &mut outcome.log);
        for id in b0_graph.ids().filter(|_| has_open_call || b0_graph.has_open_jump) {
            match b0_graph[id].kind {
                Kind::OpenCall | Kind::TailCall => {
                    outcome.interface.results |= analyses.liveness.after(id)
                }
                Kind::ComputedJump => outcome
                    .labels
                    .extend(b0_graph.successors(id).iter().map(|&to| b0_graph[to].address)),
                _ => {}
            }
        }
        if let Unit::Functions(_) = unit {
            outcome.growths = registers::growths(&case, &walk);
        }
        outcome.escaped = addresses::escaped(&case, &walk);
        outcome.jump_tables = addresses::jump_tables(&case, &mut analyses);
        outcome.loses_addresses = b0_graph.nodes.iter().any(|node| node.kind == Kind::Lost)
            || b0_graph
                .notes
                .values()
                .any(|notes| notes.misuse.is_some_and(|it| it.kind == AddressUse::Offset));
        outcome.sections = sections_reached(b0);
        let copies = if outcome.proof.is_none() {
            search::copies(&case, &walk, &entries)
        } else {
            Copies::new()
        };
        Ok((outcome, copies))
    }
}

fn partly_compared(case: &Case, walk: &check::walk::Walk) -> Vec<String> {
    let graph = case.b0.graph;
    let mut is_reached = vec![false; graph.nodes.len()];
    for (position, _) in (0..).zip(&walk.strides) {
        walk.nodes(case, position, 0).for_each(|id| is_reached[id.index()] = true);
    }
    let missed = graph.ids().filter(|id| !is_reached[id.index()]);
    let roots: BTreeSet<_> = missed.map(|id| graph.frame(id).root).collect();
    roots.into_iter().filter_map(|root| case.names.get(root).cloned()).collect()
}

/// The sections that a graph takes an address in, and those that pointers there lead to.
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

/// Finds A0 code that several sites share, and that compares their PCs to tell them apart. The graph would
/// lead from every site to every arm, so a difference found there might be on a path that never runs.
///
/// Example: two sites run `s_get_pc_i64 s[4:5]` and jump to one `s_cmp_eq_u32 s4, s6`. The walk would
/// also hold the first site's B0 code against the second site's replacement.
fn dispatcher(a0: Side) -> Option<Remark> {
    let mut notes = a0.graph.notes.iter();
    let (&id, _) =
        notes.find(|(_, notes)| notes.misuse.is_some_and(|it| it.kind == AddressUse::Dispatch))?;
    let remark = Remark::new("A0 dispatches on the PC of several sites, which is not followed");
    Some(Remark { a0: Some(a0.excerpt(id, &[id])), ..remark })
}
