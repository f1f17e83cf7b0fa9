//! `rjcheck scan`.

mod inputs;

use crate::causes::{self, Causes, Section};
use crate::options::ModelArgs;
use crate::outcome::{BAD_INPUT, Failure, Outcome, print, status};
use crate::terminal::{note, one_line};
use crate::text::counted;
use crate::{files, json, text};
use inputs::{Stop, Unread, each_object};
use rjcheck_corpus::code_object::{CodeObject, Identity, Target};
use rjcheck_corpus::gate::{Finding, Kind, gist};
use rjcheck_corpus::names::{self, Picker};
use rjcheck_equivalence::program::{Item, Scan, Status, scan_with_rules};
use rjcheck_equivalence::{FindingKind, Verdict};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;

/// What in these files cannot run on A0, and which rule covers it?
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rjcheck scan /opt/rocm/lib")]
pub struct Args {
    /// Code objects, offload bundles, HIP binaries, kpack archives, or folders of them
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    selection: files::SelectionArgs,
    /// Take only the objects for this processor: gfx1250, cdna5, mi455x or gfx1250-strict
    #[arg(long, value_name = "NAME")]
    target: Option<Target>,
    /// List the code objects instead of scanning them
    #[arg(long, alias = "list-code-objects", conflicts_with = "kernel")]
    list: bool,
    /// List the code objects, and write each into this folder under its id
    #[arg(long, value_name = "DIR", conflicts_with = "kernel")]
    extract: Option<PathBuf>,
    /// A rule file of your own, to be named where it accepts an instruction. `rjcheck rule` proves it
    #[arg(long = "rule", alias = "rules", value_name = "FILE")]
    rules: Vec<String>,
    /// Also show what is no worse on A0 than on B0
    #[arg(long)]
    notes: bool,
    /// Show every item of every kernel, and not one of each cause
    #[arg(long)]
    all: bool,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

/// Ends with `report` under `--json`. What was not read is never proved, and damage is bad input.
fn finish(args: &Args, verdict: Verdict, unread: &[Unread], mut report: Value) -> Outcome {
    let bad: Vec<_> = unread.iter().filter(|it| it.is_bad_input).map(Unread::line).collect();
    for file in unread {
        note(format_args!(
            "{}: {}",
            if file.is_bad_input { "error" } else { "not read" },
            file.line()
        ));
    }
    if args.json {
        report["unread"] = unread.iter().map(Unread::json).collect();
        if !bad.is_empty() {
            report["error"] = json!(bad.join("\n"));
        }
        json::print(report)?;
    }
    Ok(if bad.is_empty() { status(verdict) } else { BAD_INPUT.into() })
}

fn floor(unread: &[Unread]) -> Verdict {
    if unread.is_empty() { Verdict::Proved } else { Verdict::Undecided }
}

fn list(args: &Args) -> Outcome {
    let mut objects = Vec::new();
    let unread = each_object(args, |found| {
        let id = Identity::of(found.bytes);
        if let Some(folder) = &args.extract {
            let file = folder.join(format!("{}.hsaco", id.to_string().replace(':', "-")));
            crate::gate::save(&file, found.bytes).map_err(Failure::from)?;
        }
        let (line, value) = found.header(id);
        objects.push(value);
        if args.json { Ok(()) } else { Ok(print(line)?) }
    })?;
    finish(args, floor(&unread), &unread, json!({ "objects": objects }))
}

#[derive(Default)]
struct Totals {
    objects: Vec<Value>,
    findings: Vec<Value>,
    warnings: Vec<Value>,
    assumptions: BTreeSet<String>,
    scanned: usize,
    kernels: usize,
    /// Those that A0 cannot run.
    refuted_kernels: usize,
    verdict: Option<Verdict>,
    causes: Causes,
    instructions: usize,
    undecoded: usize,
    mnemonics: BTreeMap<&'static str, usize>,
    statuses: BTreeMap<String, usize>,
}

impl Totals {
    fn add(&mut self, scan: &Scan) {
        self.scanned += 1;
        self.kernels += scan.kernels.len();
        self.verdict = self.verdict.max(Some(scan.verdict()));
        let is_refuted = |items: &[Item]| items.iter().any(|it| it.status.finding_kind().is_some());
        self.refuted_kernels += scan.kernels.iter().filter(|it| is_refuted(&it.items)).count();
        self.instructions += scan.instructions;
        self.undecoded += scan.undecoded;
        self.assumptions.extend(scan.assumptions.iter().cloned());
        scan.mnemonics
            .iter()
            .for_each(|(name, count)| *self.mnemonics.entry(name).or_default() += count);
        for item in scan.kernels.iter().flat_map(|kernel| &kernel.items) {
            *self.statuses.entry(item.status.to_string()).or_default() += 1;
        }
    }

    fn keep(&mut self, scan: &Scan, mut header: Value) -> Result<(), Failure> {
        for kernel in &scan.kernels {
            for item in &kernel.items {
                let (list, kind) = match item.status.finding_kind() {
                    Some(kind) => (&mut self.findings, kind),
                    None if item.is_warning => (&mut self.warnings, FindingKind::Hazard),
                    None => continue,
                };
                let mut finding = serde_json::to_value(item)?;
                (finding["kind"], finding["kernel"]) = (json!(kind), json!(kernel.name));
                finding["object"] = header["id"].clone();
                list.push(finding);
            }
        }
        header["kernels"] = serde_json::to_value(&scan.kernels)?;
        self.objects.push(header);
        Ok(())
    }

    fn group(&mut self, scan: &Scan, object: &str, notes: bool) {
        for kernel in &scan.kernels {
            for item in kernel.items.iter().filter(|item| notes || item.status != Status::Note) {
                let kind = item.status.finding_kind().map_or(Kind::Undecided, Kind::from);
                let section = match item.status {
                    Status::Note if item.is_warning => Section::Inherited,
                    Status::Note => Section::Harmless,
                    _ => Section::Failing,
                };
                let finding = Finding {
                    kernel: Some(kernel.name.clone()),
                    ..Finding::new(kind, describe_item(item))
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

    fn take(
        &mut self,
        args: &Args,
        Scanned { scan, name, header: (line, value) }: Scanned,
    ) -> Result<(), Failure> {
        self.add(&scan);
        if args.json {
            self.keep(&scan, value)
        } else if args.all {
            print(describe_all(&scan, line, args.notes))
        } else {
            self.group(&scan, &name, args.notes);
            print(line)
        }
    }
}

struct Scanned {
    scan: Scan,
    name: String,
    header: (String, Value),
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

fn describe_all(scan: &Scan, mut out: String, notes: bool) -> String {
    for kernel in &scan.kernels {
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

pub fn run(args: &Args) -> Outcome {
    if args.list || args.extract.is_some() {
        return list(args);
    }
    let rules = args.rules.iter().map(|argument| crate::rule::named(argument));
    // An item holds the name of its rule for as long as the program runs.
    let rules = &*rules.collect::<Result<Vec<_>, _>>()?.leak();
    let mut totals = Totals::default();
    // Which kernel is meant is known only at the end, so each that may be is kept until then.
    let (mut picker, mut candidates) =
        (args.selection.kernel.as_deref().map(Picker::new), Vec::new());
    let unread = each_object(args, |found| {
        let object = CodeObject::parse(found.bytes).map_err(Stop::Unreadable)?;
        let model = args.model.applied_to(object.target.default_model())?;
        let symbols = || object.image.kernels.iter().map(|kernel| &*kernel.name);
        let mut kernel = None;
        if let Some(picker) = &mut picker {
            picker.offer(symbols());
            kernel = picker.pick().ok().filter(|&picked| symbols().any(|it| it == picked));
            if kernel.is_none() {
                return Ok(());
            }
        }
        let scan = scan_with_rules(&object.image, &model, kernel, rules).map_err(Failure::from)?;
        let scanned = Scanned { scan, name: found.name(), header: found.header(object.identity) };
        match kernel {
            Some(kernel) => candidates.push((kernel.to_owned(), scanned)),
            None => totals.take(args, scanned)?,
        }
        Ok(())
    })?;
    if let Some(picked) = picker.as_ref().map(Picker::pick).transpose()? {
        let mut chosen = candidates.into_iter().filter(|(kernel, _)| kernel == picked);
        chosen.try_for_each(|(_, scanned)| totals.take(args, scanned))?;
    }
    let verdict = floor(&unread).max(totals.verdict.unwrap_or(Verdict::Undecided));
    let Totals { scanned, kernels, refuted_kernels, instructions, undecoded, .. } = totals;
    if !args.json {
        let items: String =
            totals.statuses.iter().map(|(status, count)| format!(", {count} {status}")).collect();
        let mut answer = match totals.verdict {
            Some(Verdict::Refuted) => {
                format!("A0 cannot run all of it ({refuted_kernels} of the kernels)")
            }
            Some(Verdict::Proved) if unread.is_empty() => "A0 can run all of it".to_owned(),
            Some(Verdict::Proved) => "nothing was found in what was read".to_owned(),
            _ => "some code could not be followed".to_owned(),
        };
        if !unread.is_empty() {
            let _ = write!(answer, "; {} not read", counted(unread.len(), "input"));
        }
        print(format_args!(
            "{}{}, {}, {instructions} instructions, {undecoded} undecoded{items}: {answer}\n",
            describe_causes(totals.causes),
            counted(scanned, "object"),
            counted(kernels, "kernel"),
        ))?;
    }
    let mut report = json!({
        "verdict": verdict, "assumptions": totals.assumptions,
        "instructions": instructions, "undecoded": undecoded, "mnemonics": totals.mnemonics,
    });
    for (key, list) in
        [("findings", totals.findings), ("warnings", totals.warnings), ("objects", totals.objects)]
    {
        report[key] = list.into();
    }
    finish(args, verdict, &unread, report)
}
