//! Finds every entry point. Checking one unit may show more, and what others must keep for it.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::check::data::AddressPairs;
use super::flow::Interface;
use super::image::{Kernel, Referent};
use super::unit::{Objects, Outcome, Surroundings, Unit, symbol_at};
use crate::side::{A0, B0};

/// The units of two objects, each with its latest outcome.
pub struct Units<'a> {
    objects: Objects<'a>,
    pub kernels: Vec<([&'a Kernel; 2], Option<Outcome>)>,
    pub functions: Option<Outcome>,
    pub exports: AddressPairs,
    pub around: Surroundings,
    /// What the functions read, and what their callers read after them.
    learned: Interface,
}

impl<'a> Units<'a> {
    pub fn new(
        objects: Objects<'a>,
        kernels: Vec<[&'a Kernel; 2]>,
        pointers: AddressPairs,
        exports: AddressPairs,
    ) -> Self {
        let kernels = kernels.into_iter().map(|pair| (pair, None)).collect();
        let around = Surroundings { pointers, ..Surroundings::default() };
        Units { objects, kernels, functions: None, exports, around, learned: Interface::default() }
    }

    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.kernels.iter().filter_map(|kernel| kernel.1.as_ref()).chain(&self.functions)
    }

    /// Whether a call through a pointer is likely to leave the object.
    fn calls_out(&self) -> bool {
        let mut relocations = self.objects.images[B0].relocations.iter();
        self.around.pointers.is_empty()
            || relocations.any(|it| matches!(it.referent, Referent::External(_)))
    }

    /// Checks the units until each has been checked with all that the others show. A pointer that
    /// one stores, another may call. Unless `is_complete`, only those that they store are entry points.
    pub fn settle(&mut self, is_complete: bool) {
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

            // A code address in memory is an entry point, unless it is only a label: it has no symbol, a jump
            // reaches it, and nothing calls through a pointer. The walk has then checked it from that jump.
            // Example: `s_set_pc_i64 s[4:5]` goes to a label from a table in memory. Checked as a
            // function too, the code there would be held to a calling convention that it never kept.
            let is_called = self.outcomes().any(|it| it.has_open_call);
            let reached: BTreeSet<_> =
                self.outcomes().flat_map(|it| it.labels.iter().copied()).collect();
            not_labels.extend(labels.difference(&reached).copied().collect::<Vec<_>>());
            labels = &reached - &not_labels;
            let is_label = |at| {
                !is_called && labels.contains(&at) && symbol_at(objects.envelopes[B0], at).is_none()
            };
            let is_kernel = |pair: &(u64, u64)| {
                let kernels = &objects.images[B0].kernels;
                let found = kernels
                    .binary_search_by_key(&pair.0, Kernel::entry)
                    .ok()
                    .map(|it| &kernels[it].name);
                found.is_some_and(|name| {
                    objects.images[A0]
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
                // What callers read after a call counts as a result, but not if calls may leave the object.
                // All the usual arguments are then live at each call, and would look like results.
                // Example: with two `s_swap_pc_i64` in a row, s20 is live between them as a possible
                // argument. If that made it a result, no function could use s20 as a temporary on A0.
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
