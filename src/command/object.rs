//! `rjcheck object`.

use super::files;
use super::limits::LimitArgs;
use super::options::CheckArgs;
use super::outcome::{Outcome, print, print_report, print_verdict, status};
use crate::report::text::block;
use crate::{Details, ObjectDetails, ObjectQuestion, ReasonKind, Report, Session};
use std::path::{Path, PathBuf};

/// Is this translated code object equivalent to its source?
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rjcheck object libkernels.so translated.hsaco --code-object-index 1"
)]
pub struct Args {
    /// The original: a code object, offload bundle, HIP binary or kpack archive
    b0: PathBuf,
    /// Its translation, in any of those forms
    a0: PathBuf,
    #[command(flatten)]
    selection: files::SelectionArgs,
    /// Write each failing region into this folder, as input for `rjcheck pair`
    #[arg(long, value_name = "DIR")]
    write_sites: Option<PathBuf>,
    /// Show every finding and warning, and not one of each cause
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    check: CheckArgs,
}

pub fn run(args: &Args) -> Outcome {
    let files::SelectionArgs { code_object_index, kernel } = args.selection.clone();
    let question =
        ObjectQuestion { code_object_index, kernel, ..ObjectQuestion::new(&args.b0, &args.a0) };
    let settings = args.limits.applied_to(args.check.settings());
    let (shared, session) = (settings.arguments(), Session::new(settings)?);
    let give_up = |reason: &str| {
        let report = Report::cut_off(&question.subject(), ReasonKind::Limit, reason);
        print_report(&report, args.check.json).map(drop)
    };
    let report = args.limits.enforce(|| session.object(&question), give_up)?;
    let Details::Object(details) = &report.details else {
        return print_report(&report, args.check.json);
    };
    let commands = match &args.write_sites {
        Some(folder) => {
            write_sites(folder, details, &shared).map_err(|error| files::failure(folder, error))?
        }
        None => Vec::new(),
    };
    if args.check.json {
        print(report.to_json())?;
    } else {
        let mut text = details.describe(&report, args.all);
        block(&mut text, "rerun", commands);
        print_verdict(report.verdict, &text)?;
    }
    Ok(status(report.verdict))
}

/// Writes a folder for each distinct failing region, and returns the commands that check them.
fn write_sites(
    folder: &Path,
    details: &ObjectDetails,
    shared: &[String],
) -> std::io::Result<Vec<String>> {
    let mut sites: Vec<_> =
        details.remarks.iter().filter_map(|(_, _, remark)| remark.pair.as_ref()).collect();
    sites.dedup();
    let write = |(number, site): (usize, _)| {
        let rjcheck_equivalence::program::PairInput { b0, a0, flags, .. } = site;
        let folder = folder.join(format!("site-{number}"));
        let arguments = [flags, shared.to_vec()].concat();
        let flags = arguments.join(" ");
        for (name, text) in [("b0.s", b0), ("a0.s", a0), ("flags", format!("{flags}\n"))] {
            crate::command::gate::save(&folder.join(name), text)?;
        }
        let [b0, a0] = ["b0.s", "a0.s"].map(|name| folder.join(name).display().to_string());
        let words = [&b0, &a0].into_iter().chain(&arguments).map(String::as_str);
        Ok(format!("rjcheck pair {}", shlex::try_join(words).unwrap_or_default()))
    };
    (1..).zip(sites.into_iter().cloned()).map(write).collect()
}
