//! Findings grouped by cause, as `object`, `scan` and `corpus` report them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rjcheck_corpus::gate::{Finding, Id, Kind, gist};
use rjcheck_corpus::names;

use super::terminal::one_line;
use super::text::{self, counted};

const EXAMPLES: usize = 5;
/// Further causes are counted together, which bounds a report's size.
const CAUSES_PER_SECTION: usize = 100;
const TITLE_CHARS: usize = 100;
/// More of a listing than this is left to `--json`.
const MAX_LINES: usize = 24;
pub const LOCAL: &str =
    "this state agrees with all that is known here, but was not reached from the entry";

/// A part of a report, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Failing,
    Known,
    Waived,
    Declared,
    Inherited,
    Harmless,
}

impl Section {
    pub fn of_warning(kind: Kind) -> Self {
        if kind == Kind::Hazard { Self::Inherited } else { Self::Harmless }
    }

    pub fn is_warning(self) -> bool {
        self >= Self::Inherited
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Failing => "Failing",
            Self::Known => "As in the baseline",
            Self::Waived => "Waived",
            Self::Declared => "Declared or refused",
            Self::Inherited => "Warnings: B0 does this too",
            Self::Harmless => "Warnings: differences that no wave can see",
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub section: Section,
    /// `Kind` has value findings first. What is no finding counts as undecided here.
    rank: Kind,
    pub label: String,
    pub title: String,
}

#[derive(Clone)]
pub struct Example {
    pub object: String,
    pub finding: Finding,
    pub id: Option<Id>,
}

#[derive(Default)]
pub struct Group {
    pub occurrences: usize,
    pub kernels: usize,
    pub objects: usize,
    /// From different objects.
    pub examples: Vec<Example>,
    last_object: Option<String>,
    last_kernels: BTreeSet<String>,
}

/// The findings of one object must be added before those of the next.
#[derive(Default)]
pub struct Causes {
    groups: BTreeMap<Cause, Group>,
    sizes: BTreeMap<Section, usize>,
}

impl Causes {
    pub fn add(&mut self, section: Section, object: &str, finding: &Finding, id: Option<Id>) {
        let title = match (finding.kind, &finding.rule, &finding.fact) {
            (Kind::Value, Some(rule), _) => format!("wrong rewrite of {rule}"),
            (Kind::Illegal | Kind::Hazard, _, Some(fact)) => format!("breaks {fact}"),
            _ => gist(&finding.message),
        };
        self.add_as((section, finding.kind.to_string(), title), object, finding, id);
    }

    /// As `add`, under a label and a title of the caller's.
    pub fn add_as(
        &mut self,
        (section, label, title): (Section, String, String),
        object: &str,
        finding: &Finding,
        id: Option<Id>,
    ) {
        let title = one_line(&title).chars().take(TITLE_CHARS).collect();
        let mut cause = Cause { section, rank: finding.kind, label, title };
        if !self.groups.contains_key(&cause) {
            let size = self.sizes.entry(section).or_default();
            *size += 1;
            if *size > CAUSES_PER_SECTION {
                cause.title = "other causes".to_owned();
            }
        }
        let group = self.groups.entry(cause).or_default();
        let example = || Example { object: object.to_owned(), finding: finding.clone(), id };
        group.occurrences += 1;
        if group.last_object.as_deref() != Some(object) {
            group.last_object = Some(object.to_owned());
            group.last_kernels.clear();
            group.objects += 1;
            group.examples.extend((group.examples.len() < EXAMPLES).then(example));
        }
        if let Some(kernel) = finding.kernel.as_ref().filter(|it| !group.last_kernels.contains(*it))
        {
            group.last_kernels.insert(kernel.clone());
            group.kernels += 1;
        }
        if finding.counterexample.is_some() && group.examples[0].finding.counterexample.is_none() {
            group.examples.retain(|other| other.object != object);
            group.examples.insert(0, example());
            group.examples.truncate(EXAMPLES);
        }
    }

    /// By section, then by kind, and then with the most widespread first.
    pub fn sorted(self) -> Vec<(Cause, Group)> {
        let mut groups = Vec::from_iter(self.groups);
        groups.sort_by_key(|(cause, group)| {
            (cause.section, cause.rank, Reverse((group.objects, group.occurrences)))
        });
        groups
    }
}

/// The runs of sorted groups that are in one section.
pub fn sections(groups: &[(Cause, Group)]) -> impl Iterator<Item = (Section, &[(Cause, Group)])> {
    groups.chunk_by(|a, b| a.0.section == b.0.section).map(|run| (run[0].0.section, run))
}

impl Group {
    pub fn extent(&self) -> String {
        let kernels = (self.kernels > 0).then(|| counted(self.kernels, "kernel") + " of ");
        let (times, objects) = (counted(self.occurrences, "time"), counted(self.objects, "object"));
        format!("{times} in {}{objects}", kernels.unwrap_or_default())
    }
}

impl Example {
    /// The kernel and its object.
    pub fn place(&self) -> String {
        let kernel = self.finding.kernel.as_ref().map(|kernel| names::short(kernel) + " of ");
        one_line(&(kernel.unwrap_or_default() + &self.object))
    }

    /// Appends the whole finding, with `label` beside its message.
    pub fn describe(&self, out: &mut String, label: &str) {
        let finding = &self.finding;
        let fact = finding.fact.as_ref().map_or(String::new(), |fact| format!(" [{fact}]"));
        let message = format!("{}{fact}", finding.message);
        // The bar keeps a translator's line from passing for a CI system's command.
        let bar = |(index, line)| format!("{}{line}", if index > 0 { "| " } else { "" });
        text::block(out, label, message.lines().enumerate().map(bar));
        text::block(out, "in", [self.place()]);
        text::block(out, "B0", listing(finding.b0_offset, &finding.b0_listing));
        text::block(out, "A0", listing(finding.a0_offset, &finding.a0_listing));
        if let Some(witness) = &finding.counterexample {
            text::witness(out, witness, "--json");
            text::block(out, "local", finding.local.then_some(LOCAL));
        }
        text::block(out, "waiver", &finding.waiver);
        text::block(out, "id", self.id.map(|id| id.to_string()));
    }
}

fn listing(offset: Option<i64>, lines: &[String]) -> Vec<String> {
    let mut shown: Vec<_> = lines.iter().take(MAX_LINES).cloned().collect();
    match lines.len() {
        0 => shown.extend(offset.map(|offset| format!("{offset:#06x}  (nothing)"))),
        all if all > MAX_LINES => shown.push(format!("and {} more", all - MAX_LINES)),
        _ => {}
    }
    shown
}

/// Appends a section: one example of each cause that fails, and a line for each other cause.
pub fn describe(out: &mut String, section: Section, groups: &[(Cause, Group)]) {
    if section != Section::Failing {
        let _ = writeln!(out, "\n  {}", section.heading());
    }
    for (cause, group) in groups {
        let line = format!("{}: {}", cause.title, group.extent());
        if section == Section::Failing {
            out.push('\n');
            group.examples[0].describe(out, &cause.label);
            text::block(out, "cause", [line]);
        } else {
            let example = &group.examples[0].finding;
            // Without a place, the numbers in a message are all that it has to say.
            let is_plain = group.occurrences == 1 && example.b0_offset.is_none();
            let line =
                if is_plain { format!("{}: {}", example.message, group.extent()) } else { line };
            let reason = example.waiver.iter().map(|reason| format!("waiver: {reason}"));
            let label = if section.is_warning() { "warning" } else { &cause.label };
            text::block(out, label, [line].into_iter().chain(reason));
        }
    }
}
