//! `rjcheck scan`.

use super::files::SelectionArgs;
use super::options::ModelArgs;
use super::outcome::{BAD_INPUT, Outcome, note, print, status};
use crate::report::listings;
use crate::report::scan::Narrator;
use crate::{Details, Error, Input, ScanDetails, ScanQuestion, Session, Target, Verdict};
use std::path::PathBuf;

/// What in these files cannot run on A0, and which rule covers it?
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rjcheck scan /opt/rocm/lib")]
pub struct Args {
    /// Code objects, offload bundles, HIP binaries, kpack archives, or folders of them
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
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

/// Tells of what was not read. Damage is bad input, whatever the rest shows.
fn finish(verdict: Verdict, details: &ScanDetails) -> u8 {
    details.passed_over.iter().for_each(|file| note(format_args!("passed over {}", file.line())));
    for file in &details.unread {
        let label = if file.is_bad_input { "error" } else { "not read" };
        note(format_args!("{label}: {}", file.line()));
    }
    if details.bad_input().is_some() { BAD_INPUT } else { status(verdict) }
}

fn list(args: &Args, question: &ScanQuestion) -> Outcome {
    let mut headers = Vec::new();
    let details = question.list(|header, bytes| {
        if let Some(folder) = &args.extract {
            let file = folder.join(format!("{}.hsaco", header.id.to_string().replace(':', "-")));
            crate::command::gate::save(&file, bytes).map_err(Error::new)?;
        }
        let line = header.line();
        headers.push(header);
        if args.json { Ok(()) } else { print(line) }
    })?;
    let status = finish(details.floor(), &details);
    if args.json {
        print(listings::objects(&headers, &details))?;
    }
    Ok(status)
}

pub fn run(args: &Args) -> Outcome {
    let mut question = ScanQuestion::new(&args.inputs);
    question.code_object_index = args.selection.code_object_index;
    (question.kernel, question.target) = (args.selection.kernel.clone(), args.target.clone());
    question.rules = args.rules.iter().map(Input::from).collect();
    if args.list || args.extract.is_some() {
        return list(args, &question);
    }
    let (mut narrator, mut objects) = (Narrator::new(args.notes, args.all), Vec::new());
    let report = Session::new(args.model.settings())?.scan_each(&question, |object| {
        if !args.json {
            return print(narrator.object(&object));
        }
        objects.push(object);
        Ok(())
    })?;
    let report = report.with_objects(objects);
    let Details::Scan(details) = &report.details else { return Ok(status(report.verdict)) };
    let status = finish(report.verdict, details);
    print(if args.json { report.to_json() } else { narrator.ending(details) })?;
    Ok(status)
}
