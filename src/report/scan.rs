//! The report on a scan.

use super::causes::{self, Causes, Section};
use super::text::{self, counted};
use super::{
    Assumption, Details, Finding, Flagged, ObjectHeader, Reason, Report, ScanDetails,
    ScannedObject, Site, Unread, one_line,
};
use crate::{FindingKind, ReasonKind, Verdict};
use rjcheck_corpus::gate::{self, Kind, gist};
use rjcheck_corpus::names;
use rjcheck_equivalence::program::{Item, KernelScan, Status};
use rjcheck_semantics::model::Model;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

impl ObjectHeader {
    pub(crate) fn line(&self) -> String {
        let ObjectHeader { file, index, target, id, bytes, name } = self;
        one_line(format!("{file}  {index}  {target}  {id}  {bytes} bytes  {name}").trim_end())
            + "\n"
    }
}

/// An object's name, as `corpus check` gives it. Only one in a container has a `name` of its own.
pub fn object_name(file: &str, index: usize, name: &str) -> String {
    if name.is_empty() { file.to_owned() } else { format!("{file}#{index}") }
}

impl Unread {
    pub(crate) fn line(&self) -> String {
        one_line(&format!("{}: {}", self.file, self.reason))
    }
}

impl ScanDetails {
    /// The best verdict that is possible: what was not read is never proved.
    pub(crate) fn floor(&self) -> Verdict {
        if self.unread.is_empty() { Verdict::Proved } else { Verdict::Undecided }
    }

    /// What is wrong with the inputs that are damaged or cannot be had.
    pub(crate) fn bad_input(&self) -> Option<String> {
        let bad: Vec<_> =
            self.unread.iter().filter(|it| it.is_bad_input).map(Unread::line).collect();
        (!bad.is_empty()).then(|| bad.join("\n"))
    }
}

impl Report {
    /// `verdict` is that of the objects which were read.
    pub(crate) fn of_scan(
        verdict: Verdict,
        assumptions: &BTreeSet<String>,
        model: &Model,
        details: ScanDetails,
    ) -> Report {
        let unread = details.unread.iter().map(|it| Reason::new(ReasonKind::Unread, it.line()));
        Report {
            reasons: unread.collect(),
            assumptions: assumptions.iter().map(|it| Assumption::labelled(model, it)).collect(),
            ..Report::new("scan", verdict.max(details.floor()), Details::Scan(details))
        }
    }

    /// Adds the items of the objects that were scanned.
    pub(crate) fn with_objects(mut self, objects: Vec<ScannedObject>) -> Report {
        for ScannedObject { header, kernels } in &objects {
            for KernelScan { name, items, .. } in kernels {
                let (object, kernel) = (Some(header.id.to_string()), Some(name.clone()));
                let site = Site { object, kernel, ..Site::default() };
                items.iter().for_each(|item| self.add_item(item, &site));
            }
        }
        if let Details::Scan(details) = &mut self.details {
            details.objects = objects;
        }
        self
    }

    fn add_item(&mut self, item: &Item, site: &Site) {
        let Item { offset, status, policy, .. } = *item;
        let (list, kind) = match status.finding_kind() {
            Some(kind) => (&mut self.findings, kind),
            None if item.is_warning => (&mut self.warnings, FindingKind::Hazard),
            None if status == Status::Undecided => {
                let message = format!("at {}: {}", text::offset(offset), item.message);
                let reason = Reason::new(ReasonKind::Unaccounted, message);
                return self.reasons.push(Reason { site: site.clone(), ..reason });
            }
            None => return,
        };
        list.push(Finding {
            rule: item.rule.map(String::from),
            site: site.clone(),
            flagged: Some(Flagged {
                offset,
                instruction: item.instruction.clone(),
                status,
                policy,
            }),
            ..Finding::new(kind, item.message.clone(), item.fact)
        });
    }

    pub(crate) fn bad_input(&self) -> Option<String> {
        let Details::Scan(details) = &self.details else { return None };
        details.bad_input()
    }
}

/// Words a scan one object at a time, and keeps only one example of each cause.
#[derive(Default)]
pub struct Narrator {
    /// Also show what is no worse on A0 than on B0.
    notes: bool,
    /// Show every item of every kernel.
    all: bool,
    objects: usize,
    kernels: usize,
    /// Those that A0 cannot run.
    refuted_kernels: usize,
    is_undecided: bool,
    causes: Causes,
    statuses: BTreeMap<String, usize>,
}

impl Narrator {
    pub fn new(notes: bool, all: bool) -> Narrator {
        Narrator { notes, all, ..Narrator::default() }
    }

    pub fn object(&mut self, ScannedObject { header, kernels }: &ScannedObject) -> String {
        self.objects += 1;
        self.kernels += kernels.len();
        let is_refuted = |items: &[Item]| items.iter().any(|it| it.status.finding_kind().is_some());
        self.refuted_kernels += kernels.iter().filter(|it| is_refuted(&it.items)).count();
        for item in kernels.iter().flat_map(|kernel| &kernel.items) {
            self.is_undecided |= item.status == Status::Undecided;
            *self.statuses.entry(item.status.to_string()).or_default() += 1;
        }
        if self.all {
            return describe_all(kernels, header.line(), self.notes);
        }
        self.group(kernels, &object_name(&header.file, header.index, &header.name));
        header.line()
    }

    fn group(&mut self, kernels: &[KernelScan], object: &str) {
        for kernel in kernels {
            for item in kernel.items.iter().filter(|item| self.notes || item.status != Status::Note)
            {
                let kind = item.status.finding_kind().map_or(Kind::Undecided, Kind::from);
                let section = match item.status {
                    Status::Note if item.is_warning => Section::Inherited,
                    Status::Note => Section::Harmless,
                    _ => Section::Failing,
                };
                let finding = gate::Finding {
                    kernel: Some(kernel.name.clone()),
                    ..gate::Finding::new(kind, describe_item(item))
                };
                let title = premise(item).unwrap_or_else(|| gist(&item.message));
                self.causes.add_as(
                    (section, item.status.to_string(), title),
                    object,
                    &finding,
                    None,
                );
            }
        }
    }

    pub fn ending(self, details: &ScanDetails) -> String {
        let ScanDetails { instructions, undecoded, unread, .. } = details;
        let items: String =
            self.statuses.iter().map(|(status, count)| format!(", {count} {status}")).collect();
        let mut answer = match self.refuted_kernels {
            0 if self.is_undecided || self.objects == 0 => "some code could not be followed".into(),
            0 if unread.is_empty() => "A0 can run all of it".to_owned(),
            0 => "nothing was found in what was read".to_owned(),
            kernels => format!("A0 cannot run all of it ({kernels} of the kernels)"),
        };
        if !unread.is_empty() {
            let _ = write!(answer, "; {} not read", counted(unread.len(), "input"));
        }
        format!(
            "{}{}, {}, {instructions} instructions, {undecoded} undecoded{items}: {answer}\n",
            describe_causes(self.causes),
            counted(self.objects, "object"),
            counted(self.kernels, "kernel"),
        )
    }
}

pub fn describe(details: &ScanDetails) -> String {
    let mut narrator = Narrator::default();
    let objects: String = details.objects.iter().map(|object| narrator.object(object)).collect();
    let unread: String =
        details.unread.iter().map(|it| format!("not read: {}\n", it.line())).collect();
    objects + &narrator.ending(details) + &unread
}

/// The fact that an item concerns, and the rule that covers it.
fn premise(item: &Item) -> Option<String> {
    let rule = item.rule.map_or("no rule".to_owned(), |rule| format!("rule {rule}"));
    Some(format!("{}{}, {rule}", item.fact?, if item.policy { " (policy)" } else { "" }))
}

fn describe_item(item: &Item) -> String {
    let Item { offset, status, instruction, message, .. } = item;
    let premise = premise(item).map(|premise| premise + ": ").unwrap_or_default();
    let offset = text::offset(*offset);
    format!("    {offset}  {status:<9} {instruction}\n{:24}{premise}{message}\n", "")
}

fn describe_all(kernels: &[KernelScan], mut out: String, notes: bool) -> String {
    for kernel in kernels {
        let name = one_line(&names::short(&kernel.name));
        let _ = writeln!(out, "  {name}: {} instructions", kernel.instructions);
        let items = kernel.items.iter().filter(|item| notes || item.status != Status::Note);
        out.extend(items.map(describe_item));
    }
    out
}

fn describe_causes(causes: Causes) -> String {
    let (groups, mut out) = (causes.sorted(), String::new());
    for (section, run) in causes::sections(&groups) {
        out += match section {
            Section::Failing => "",
            Section::Inherited => "\n  Notes: B0 does this too\n",
            _ => "\n  Notes: conditions that are met\n",
        };
        for (_, group) in run {
            let example = &group.examples[0];
            let (item, place) = (&example.finding.message, example.place());
            let _ = writeln!(out, "\n{item}{0:24}in {place}\n{0:24}{1}", "", group.extent());
        }
    }
    if groups.iter().any(|(_, group)| group.occurrences > 1) {
        out += "\n--all shows every item.";
    }
    if out.is_empty() { out } else { out + "\n" }
}
