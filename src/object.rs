//! `rjcheck object`.

use crate::causes::{self, Causes, Example, Section};
use crate::limits::LimitArgs;
use crate::measured;
use crate::options::CheckArgs;
use crate::outcome::{Failure, Outcome, print, status};
use crate::{files, json, text};
use rjcheck_corpus::container;
use rjcheck_corpus::gate::{Finding, Kind};
use rjcheck_corpus::validation::{self, Selection, Validation};
use rjcheck_equivalence::Verdict;
use rjcheck_equivalence::program::{ProgramOutcome, Remark, Validator};
use rjcheck_semantics::model::Model;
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
    let (b0, a0) = (files::open(&args.b0)?, files::open(&args.a0)?);
    let mut options = args.check.options()?;
    if let Ok(translated) = container::select(&a0, args.selection.code_object_index.unwrap_or(0)) {
        options.model = args.check.model.applied_to(translated.target.default_model())?;
    }
    let files::SelectionArgs { code_object_index, kernel } = args.selection.clone();
    let selection = Selection { code_object_index, kernel };
    let model = options.model;
    args.limits.apply(&mut options);
    let validate = || validation::validate(&Validator::new(options), &b0, &a0, &selection);
    let validation = args.limits.enforce(validate, |reason| give_up(args, reason)).map_err(
        |error| match error {
            validation::Error::B0(error) => files::failure(&args.b0, error),
            validation::Error::A0(error) => files::failure(&args.a0, error),
            other => other.into(),
        },
    )?;
    let commands = match &args.write_sites {
        Some(folder) => write_sites(folder, &validation.report, &args.check.repeat())
            .map_err(|error| files::failure(folder, error))?,
        None => Vec::new(),
    };
    if args.check.json {
        let mut object = serde_json::to_value(&validation)?;
        object["measured"] = measured::to_json(&model, &validation.report.assumptions);
        json::print(object)?;
    } else {
        print(describe(args, &model, &validation, &commands))?;
    }
    Ok(status(validation.report.verdict))
}

/// Reports a check that had to be cut off.
fn give_up(args: &Args, reason: &str) -> Result<(), Failure> {
    let verdict = Verdict::Undecided;
    if args.check.json {
        let (none, undecided) = ([(); 0], [serde_json::json!({ "message": reason })]);
        return json::print(serde_json::json!({
            "verdict": verdict, "assumptions": none, "findings": none, "warnings": none, "undecided": undecided,
        }));
    }
    let mut out = heading(args, verdict);
    text::block(&mut out, "undecided", [reason]);
    print(out)
}

fn heading(args: &Args, verdict: Verdict) -> String {
    let title = format!("{} against {}", args.a0.display(), args.b0.display());
    format!("{} {}\n", text::verdict(verdict), crate::terminal::one_line(&title))
}

fn remarks(report: &ProgramOutcome) -> impl Iterator<Item = (Section, Kind, &Remark)> {
    let findings = report.findings.iter().map(|it| (Section::Failing, it.kind.into(), &it.remark));
    let undecided = report.undecided.iter().map(|it| (Section::Failing, Kind::Undecided, it));
    let warnings = report.warnings.iter().map(|it| (Kind::from(it.kind), &it.remark));
    findings
        .chain(undecided)
        .chain(warnings.map(|(kind, it)| (Section::of_warning(kind), kind, it)))
}

/// Writes a folder for each distinct failing region, and returns the commands that check them.
fn write_sites(
    folder: &Path,
    report: &ProgramOutcome,
    shared: &[String],
) -> std::io::Result<Vec<String>> {
    let mut sites: Vec<_> =
        remarks(report).filter_map(|(_, _, remark)| remark.pair.as_ref()).collect();
    sites.dedup();
    let write = |(number, site): (usize, _)| {
        let rjcheck_equivalence::program::PairInput { b0, a0, flags, .. } = site;
        let folder = folder.join(format!("site-{number}"));
        let arguments = [flags, shared.to_vec()].concat();
        let flags = arguments.join(" ");
        for (name, text) in [("b0.s", b0), ("a0.s", a0), ("flags", format!("{flags}\n"))] {
            crate::gate::save(&folder.join(name), text)?;
        }
        let [b0, a0] = ["b0.s", "a0.s"].map(|name| folder.join(name).display().to_string());
        let words = [&b0, &a0].into_iter().chain(&arguments).map(String::as_str);
        Ok(format!("rjcheck pair {}", shlex::try_join(words).unwrap_or_default()))
    };
    (1..).zip(sites.into_iter().cloned()).map(write).collect()
}

fn describe(args: &Args, model: &Model, validation: &Validation, commands: &[String]) -> String {
    let (report, summary) = (&validation.report, &validation.report.summary);
    let (mut out, mut causes) = (heading(args, report.verdict), Causes::default());
    for (section, kind, remark) in remarks(report) {
        let (object, finding) =
            (remark.object.clone().unwrap_or_default(), Finding::of(kind, remark));
        if args.all {
            out.push('\n');
            let label = if section.is_warning() { "warning".to_owned() } else { kind.to_string() };
            Example { object, finding, id: None }.describe(&mut out, &label);
        } else {
            causes.add(section, &object, &finding, None);
        }
    }
    let groups = causes.sorted();
    causes::sections(&groups).for_each(|(section, run)| causes::describe(&mut out, section, run));
    out.push('\n');
    let has_more = groups.iter().any(|it| it.0.section.is_warning() || it.1.occurrences > 1);
    text::block(&mut out, "note", has_more.then_some("--all shows every finding and warning"));
    let partial =
        |name: &String| format!("{} was not fully compared", rjcheck_corpus::names::short(name));
    text::block(&mut out, "partial", report.partly_compared.iter().map(partial));
    let objects =
        validation.objects.iter().map(|pair| format!("{}: {} to {}", pair.index, pair.b0, pair.a0));
    text::block(&mut out, "objects", objects);
    text::block(
        &mut out,
        "kernels",
        [format!("{}, {} instructions", summary.kernels, summary.instructions)],
    );
    text::block(
        &mut out,
        "sites",
        [format!("{}, {} distinct obligations", summary.sites, summary.obligations)],
    );
    text::block(&mut out, "rewrites", [summary.rewrites.to_string()]);
    text::block(&mut out, "assumes", &report.assumptions);
    measured::describe(&mut out, model, &report.assumptions);
    text::block(&mut out, "allows", &report.relaxations);
    text::block(&mut out, "rerun", commands);
    out
}
