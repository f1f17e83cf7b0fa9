//! `rjcheck scan`.

use crate::options::ModelArgs;
use crate::outcome::{Failure, Outcome, print, status};
use crate::{files, json, text};
use rjcheck_corpus::code_object::{CodeObject, Identity, Target};
use rjcheck_corpus::container::{self, Entry};
use rjcheck_equivalence::program::{Item, Mismatch, Scan, Status, scan};
use rjcheck_equivalence::{FindingKind, Verdict};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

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
    /// Also show what is no worse on A0 than on B0
    #[arg(long)]
    notes: bool,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

/// One code object among the inputs.
struct Found<'a> {
    path: &'a Path,
    index: usize,
    entry: &'a Entry<'a>,
    bytes: &'a [u8],
}

impl Found<'_> {
    fn header(&self, id: Identity) -> (String, Value) {
        let Found { path, index, entry: Entry { name, target, .. }, bytes } = self;
        let (file, size) = (path.display().to_string(), bytes.len());
        let line = format!("{file}  {index}  {target}  {id}  {size} bytes  {name}");
        let value = json!({ "file": file, "index": index, "target": target, "id": id, "bytes": size, "name": name });
        (line.trim_end().to_owned() + "\n", value)
    }
}

/// Calls `visit` on each selected object. In a folder, files that have none are passed over.
fn each_object(
    args: &Args,
    mut visit: impl FnMut(Found) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut count = 0;
    for input in &args.inputs {
        let in_folder = input.is_dir();
        let paths = if in_folder { container::files_under(input) } else { Ok(vec![input.clone()]) };
        for path in &paths.map_err(|error| files::failure(input, error))? {
            let contents = files::open(path)?;
            let entries = match container::supported_entries(&contents) {
                Err(error) if in_folder && error.is_irrelevant() => continue,
                entries => entries.map_err(|error| files::failure(path, error))?,
            };
            let wanted = args.selection.code_object_index;
            if let Some(index) = wanted.filter(|&index| index >= entries.len() && !in_folder) {
                return Err(files::failure(
                    path,
                    container::Error::Index { index, count: entries.len() },
                ));
            }
            for (index, entry) in entries.iter().enumerate() {
                if wanted.is_none_or(|wanted| wanted == index)
                    && args.target.iter().all(|t| *t == entry.target)
                {
                    let bytes = entry.bytes().map_err(|error| files::failure(path, error))?;
                    visit(Found { path, index, entry, bytes: &bytes })?;
                    count += 1;
                }
            }
        }
    }
    if count == 0 {
        Err(Failure::new("the inputs hold no such gfx1250 code object"))
    } else {
        Ok(())
    }
}

fn list(args: &Args) -> Outcome {
    let mut objects = Vec::new();
    each_object(args, |found| {
        let id = Identity::of(found.bytes);
        if let Some(folder) = &args.extract {
            let file = folder.join(format!("{}.hsaco", id.to_string().replace(':', "-")));
            rjcheck_corpus::gate::save(&file, found.bytes)?;
        }
        let (line, value) = found.header(id);
        objects.push(value);
        if args.json { Ok(()) } else { print(line) }
    })?;
    if args.json {
        json::print(json!({ "objects": objects }))?;
    }
    Ok(std::process::ExitCode::SUCCESS)
}

#[derive(Default)]
struct Totals {
    objects: Vec<Value>,
    findings: Vec<Value>,
    warnings: Vec<Value>,
    assumptions: BTreeSet<String>,
    kernels: usize,
    instructions: usize,
    undecoded: usize,
    mnemonics: BTreeMap<&'static str, usize>,
    statuses: BTreeMap<String, usize>,
}

impl Totals {
    fn add(&mut self, scan: &Scan) {
        self.kernels += scan.kernels.len();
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
}

fn describe(scan: &Scan, mut out: String, notes: bool) -> String {
    for kernel in &scan.kernels {
        let _ = writeln!(out, "  {}: {} instructions", kernel.name, kernel.instructions);
        for item in kernel.items.iter().filter(|item| notes || item.status != Status::Note) {
            let Item { offset, status, instruction, message, fact, policy, rule, .. } = item;
            let _ = writeln!(out, "    {}  {status:<9} {instruction}", text::offset(*offset));
            let _ = match (fact, rule) {
                (Some(fact), rule) => {
                    let rule =
                        rule.as_ref().map_or("no rule".to_owned(), |rule| format!("rule {rule}"));
                    writeln!(
                        out,
                        "{:24}{fact}{}, {rule}: {message}",
                        "",
                        if *policy { " (policy)" } else { "" }
                    )
                }
                (None, _) => writeln!(out, "{:24}{message}", ""),
            };
        }
    }
    out
}

pub fn run(args: &Args) -> Outcome {
    if args.list || args.extract.is_some() {
        return list(args);
    }
    let (mut totals, mut verdict, mut missing) =
        (Totals::default(), Verdict::Proved, None::<Mismatch>);
    each_object(args, |found| {
        let object =
            CodeObject::parse(found.bytes).map_err(|error| files::failure(found.path, error))?;
        let model = args.model.applied_to(object.target.default_model())?;
        let Ok(scan) = scan(&object.image, &model, args.selection.kernel.as_deref())
            .map_err(|error| missing = Some(error))
        else {
            return Ok(());
        };
        verdict = verdict.max(scan.verdict());
        totals.add(&scan);
        let (line, header) = found.header(object.identity);
        if args.json {
            totals.keep(&scan, header)
        } else {
            print(describe(&scan, line, args.notes))
        }
    })?;
    if let Some(missing) = missing.filter(|_| totals.kernels == 0) {
        return Err(missing.into());
    }
    let Totals {
        objects,
        findings,
        warnings,
        assumptions,
        kernels,
        instructions,
        undecoded,
        mnemonics,
        statuses,
    } = totals;
    if args.json {
        json::print(json!({
            "verdict": verdict, "assumptions": assumptions, "findings": findings, "warnings": warnings,
            "objects": objects,
            "instructions": instructions, "undecoded": undecoded, "mnemonics": mnemonics,
        }))?;
    } else {
        let items: String =
            statuses.iter().map(|(status, count)| format!(", {count} {status}")).collect();
        let answer = match verdict {
            Verdict::Proved => "A0 can run all of it",
            Verdict::Refuted => "A0 cannot run all of it",
            Verdict::Undecided => "some code could not be followed",
        };
        print(format_args!(
            "{kernels} kernels, {instructions} instructions, {undecoded} undecoded{items}: {answer}\n"
        ))?;
    }
    Ok(status(verdict))
}
