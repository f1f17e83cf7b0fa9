//! `rjcheck probe`.

use super::files::failure;
use super::gate::save;
use super::outcome::{Failure, Outcome, SUCCESS, print, status};
use super::pair;
use super::run::SteppingArg;
use crate::Session;
use crate::report::listings::{self, Probed};
use crate::report::text::block;
use crate::source::Source;
use rjcheck_corpus::probe::{ModelFile, Prediction, Probe, Stored};
use rjcheck_corpus::rows::{FIRST_OUTPUT, parse_outputs};
use rjcheck_equivalence::Verdict;
use rjcheck_semantics::model::{Fact, Stepping};
use std::fmt::Write;
use std::path::{Path, PathBuf};

const MANIFEST: &str = "probe.json";
const PINNED: &str = "pinned.json";

/// How do I test an assumption, or a counterexample, on silicon?
#[derive(clap::Args)]
#[command(after_help = "Example:
  rjcheck probe write e5m3-negative --out probes
  (run probes/e5m3-negative/kernel.hsaco on a gfx1250, and keep its rows in measured.txt)
  rjcheck probe read probes/e5m3-negative measured.txt --model-file measured.json
  rjcheck rule fp8_e5m3_pack --model measured.json")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the assumptions, and what the probe of each exercises
    #[command(after_help = "Example:
  rjcheck probe list --json")]
    List {
        /// Print one JSON object on standard output
        #[arg(long)]
        json: bool,
    },
    /// Write the kernel, rows and predictions for assumptions of `rjcheck model`
    #[command(after_help = "Example:
  rjcheck probe write e5m3-negative ds2-collisions --out probes")]
    Write(WriteArgs),
    /// Write a kernel for each side of a pair's counterexample
    #[command(after_help = "Example:
  rjcheck probe pair b0.s a0.s --dead v20-v23 --out witness")]
    Pair {
        /// The folder to write into
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        pair: Box<pair::Args>,
    },
    /// Say which reading measured rows follow; the exit status is 1 if none
    #[command(after_help = "Example:
  rjcheck probe read probes/e5m3-negative measured.txt")]
    Read(ReadArgs),
}

#[derive(clap::Args)]
struct WriteArgs {
    #[arg(value_name = "NAME", required_unless_present = "all", conflicts_with = "all")]
    names: Vec<String>,
    /// Every probe that the stepping can run
    #[arg(long)]
    all: bool,
    /// The chip that will run them
    #[arg(long, value_enum, ignore_case = true, default_value = "b0")]
    stepping: SteppingArg,
    /// The folder in which each probe gets one of its own
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct ReadArgs {
    /// The folder of one probe
    probe: PathBuf,
    /// What the hardware gave: a line of hexadecimal words for each row, or - for standard input
    measured: PathBuf,
    /// The model file to create or add to [default: model.json beside the probe's folder]
    #[arg(long, value_name = "FILE")]
    model_file: Option<PathBuf>,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    match &args.command {
        Command::List { json } => list(*json),
        Command::Write(args) => write(args),
        Command::Pair { out, pair } => of_pair(pair, out),
        Command::Read(args) => read(args),
    }
}

fn list(as_json: bool) -> Outcome {
    let (mut out, mut objects) = (String::new(), Vec::new());
    for fact in Probe::facts() {
        let probes = [Stepping::B0, Stepping::A0].map(|stepping| Probe::of_fact(fact, stepping));
        let steppings: Vec<_> = probes
            .iter()
            .flatten()
            .map(|probe| probe.stepping.to_string().to_lowercase())
            .collect();
        let scope =
            probes[0].as_ref().map_or_else(ToString::to_string, |probe| probe.scope.clone());
        let settles = probes[0].as_ref().is_ok_and(|probe| probe.settles);
        let _ = writeln!(out, "{:<24}{:<7}{scope}", fact.name(), steppings.join(" "));
        objects.push(Probed { name: fact.name(), steppings, scope, settles });
    }
    print(if as_json { listings::probes(&objects) } else { out })?;
    Ok(SUCCESS)
}

/// As `rjcheck run` prints results, with question marks for those left open.
fn predicted(prediction: &Prediction, outputs: usize) -> String {
    let word = |word: &Option<u32>| word.map_or("????????".into(), |word| format!("{word:08x}"));
    prediction
        .rows
        .iter()
        .map(|row| row[..outputs].iter().map(word).collect::<Vec<_>>().join(" ") + "\n")
        .collect()
}

fn save_all(probes: &[Probe], out: &Path, as_json: bool) -> Outcome {
    let mut text = String::new();
    for probe in probes {
        let folder = out.join(&probe.name);
        let rows: String = probe
            .rows
            .iter()
            .map(|row| row.map(|word| format!("{word:#010x}")).join(" ") + "\n")
            .collect();
        save(&folder.join(MANIFEST), probe.to_json())?;
        save(&folder.join("kernel.s"), probe.assembly())?;
        save(&folder.join("kernel.hsaco"), probe.code_object())?;
        save(&folder.join("body.s"), &probe.body)?;
        save(&folder.join("rows.txt"), rows)?;
        let (words, extra) = (probe.rows.as_flattened().iter(), probe.extra.to_bytes());
        let bytes: Vec<_> = words.flat_map(|word| word.to_le_bytes()).collect();
        save(&folder.join("rows.bin"), [&bytes[..], &extra].concat())?;
        if !extra.is_empty() {
            save(&folder.join("extra.bin"), extra)?;
        }
        for prediction in &probe.predictions {
            save(
                &folder.join(format!("predicted-{}.txt", prediction.reading)),
                predicted(prediction, probe.outputs),
            )?;
        }
        let readings: Vec<_> =
            probe.predictions.iter().map(|prediction| prediction.reading.as_str()).collect();
        let _ = writeln!(text, "{}, for {}: {}", folder.display(), probe.stepping, probe.scope);
        block(&mut text, "predicts", [readings.join(", ")]);
    }
    print(if as_json { listings::written_probes(probes, out) } else { text })?;
    Ok(SUCCESS)
}

fn write(args: &WriteArgs) -> Outcome {
    let stepping = args.stepping.into();
    let named = |name: &String| Ok(Probe::of_fact(Fact::named(name)?, stepping)?);
    let probes = match args.all {
        true => Probe::facts().flat_map(|fact| Probe::of_fact(fact, stepping)).collect(),
        false => args.names.iter().map(named).collect::<Result<Vec<_>, Failure>>()?,
    };
    save_all(&probes, &args.out, args.json)
}

fn of_pair(args: &pair::Args, out: &Path) -> Outcome {
    save_all(&args.ask(Session::probes)?, out, args.check.json)
}

fn load<T: Stored>(path: &Path) -> Result<T, Failure> {
    T::from_json(&Source::read(path)?.text).map_err(|error| failure(path, error))
}

fn read(args: &ReadArgs) -> Outcome {
    let (probe, source) =
        (load::<Probe>(&args.probe.join(MANIFEST))?, Source::read(&args.measured)?);
    let measured = parse_outputs(&source.text).map_err(|error| source.error(&error))?;
    let conclusion = probe.conclude(&measured).map_err(|error| failure(&args.measured, error))?;
    let mut written = vec![args.probe.join(PINNED)];
    save(&written[0], conclusion.pinned.to_json())?;
    if let Some(measurement) = &conclusion.measurement {
        let beside = || {
            args.probe.file_name().map_or(args.probe.join("../model.json"), |_| {
                args.probe.with_file_name("model.json")
            })
        };
        let path = args.model_file.clone().unwrap_or_else(beside);
        let mut file = if path.exists() { load(&path)? } else { ModelFile::default() };
        file.record(measurement.clone());
        save(&path, file.to_json())?;
        written.push(path);
    }

    let account = |prediction: &Prediction| match prediction.misses(&measured).next() {
        _ if prediction.is_open() => format!("{}: predicts nothing", prediction.reading),
        None => format!("{}: agrees", prediction.reading),
        Some((row, column)) => format!(
            "{}: {} results differ; in row {row}, v{} is {:08x}, not {:08x}",
            prediction.reading,
            prediction.misses(&measured).count(),
            FIRST_OUTPUT + column,
            measured[row][column],
            prediction.rows[row][column].unwrap_or(0)
        ),
    };
    let accounts: Vec<_> = probe.predictions.iter().map(account).collect();
    let (follows, written) = (
        conclusion.followed.first(),
        written.iter().map(|path| path.display().to_string()).collect::<Vec<_>>(),
    );
    if args.json {
        print(listings::conclusion(&probe, &conclusion, &accounts, &written))?;
    } else {
        let mut out = format!(
            "{} on {} follows {}\n",
            probe.name,
            probe.stepping,
            follows.unwrap_or(&"none of the readings")
        );
        block(&mut out, "readings", &accounts);
        let note = conclusion.measurement.as_ref().and_then(|measurement| {
            match (&measurement.reading, follows) {
                (None, _) => Some(
                    "the model file will not load until --model names a reading of this fact"
                        .into(),
                ),
                (Some(open), None) => {
                    Some(format!("the model file takes `{open}`, which claims nothing"))
                }
                _ => (!measurement.settled).then(|| {
                    "this probe cannot settle the fact, so verdicts will not call it measured"
                        .into()
                }),
            }
        });
        block(&mut out, "note", note);
        block(&mut out, "wrote", &written);
        print(out)?;
    }
    Ok(if follows.is_some() { SUCCESS } else { status(Verdict::Refuted) })
}
