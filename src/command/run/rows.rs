//! `rjcheck run BODY ROWS`, with the options and the output of the hardware oracle.

use super::{stopped, warn_if_approximate};
use crate::command::files::{failure, read_buffer};
use crate::command::outcome::{Failure, Outcome, SUCCESS, note, print, status};
use crate::question::VGPRS;
use crate::report::listings::{self, Echo};
use crate::source::Source;
use crate::{Emulation, RowsRun, Session, Verdict};
use clap::value_parser;
use rjcheck_corpus::probe::{PinnedRows, Stored};
use rjcheck_corpus::rows::{self, FIRST_OUTPUT, Input, MAX_SCRATCH, OUTPUTS, Output, Resources};
use rjcheck_semantics::hwreg::{DENORM_16, DENORM_32, FP16_OVFL, Field, ROUND_16, ROUND_32};
use rjcheck_semantics::isa::assemble;
use rjcheck_semantics::word::Word;
use std::path::{Path, PathBuf};

/// More differences than this are only counted.
const MAX_SHOWN: usize = 16;

#[derive(clap::Args)]
#[group(id = "of_rows", conflicts_with = "kernel")]
#[command(next_help_heading = "Rows")]
pub struct Args {
    /// Take rows, stepping and MODE from a file of `rjcheck probe read`, and check its results
    #[arg(long, value_name = "FILE", conflicts_with_all = ["outs", "denorm32", "denorm16", "round32", "round16", "fp16_overflow", "vgprs", "scratch"])]
    pinned: Option<PathBuf>,
    /// Take this function of a body that is a compiler's whole -S file
    #[arg(long, value_name = "SYMBOL")]
    function: Option<String>,
    /// Read the rows as `run` prints its results: the first four of each line, and 0 for any that it lacks
    #[arg(long, conflicts_with = "pinned")]
    hex_rows: bool,
    /// How many of v10-v25 to print
    #[arg(long, value_name = "N", default_value_t = OUTPUTS as u8, value_parser = value_parser!(u8).range(1..=OUTPUTS as i64))]
    outs: u8,
    /// f32 subnormals: bit 0 keeps inputs, bit 1 keeps outputs [default: 0]
    #[arg(long, value_name = "0-3", value_parser = value_parser!(u32).range(..4))]
    denorm32: Option<u32>,
    /// The same for f16 and f64 [default: 3]
    #[arg(long, value_name = "0-3", value_parser = value_parser!(u32).range(..4))]
    denorm16: Option<u32>,
    /// f32 rounding: to nearest even, up, down or toward zero [default: 0]
    #[arg(long, value_name = "0-3", value_parser = value_parser!(u32).range(..4))]
    round32: Option<u32>,
    /// The same for f16 and f64 [default: 0]
    #[arg(long, value_name = "0-3", value_parser = value_parser!(u32).range(..4))]
    round16: Option<u32>,
    /// Saturate f16 overflows [default: 0]
    #[arg(long, value_name = "0|1", value_parser = value_parser!(u32).range(..2))]
    fp16_overflow: Option<u32>,
    /// How many VGPRs the kernel around the body declares
    #[arg(long, value_name = "N", default_value_t = Resources::default().vgprs, value_parser = value_parser!(u16).range(VGPRS))]
    vgprs: u16,
    /// How many bytes of scratch it gives each lane
    #[arg(long, value_name = "BYTES", default_value_t = 0, value_parser = value_parser!(u32).range(..=i64::from(MAX_SCRATCH)))]
    scratch: u32,
    /// Bytes to put after the rows in the input buffer
    #[arg(long, value_name = "FILE")]
    extra: Option<PathBuf>,
    /// Only read the inputs
    #[arg(long, conflicts_with = "pinned")]
    validate_only: bool,
    #[arg(long, hide = true, value_parser = value_parser!(u32).range(..2))]
    ieee: Option<u32>,
    #[arg(long, hide = true, value_parser = value_parser!(u32).range(..2))]
    dx10_clamp: Option<u32>,
    #[arg(long, hide = true)]
    wave64: bool,
    #[arg(long, hide = true)]
    coarse: bool,
}

impl Args {
    fn resources(&self, lds: Option<u32>) -> Result<Resources, Failure> {
        if self.wave64 {
            return Err(Failure::new("--wave64: gfx1250 has only waves of 32 lanes"));
        }
        for (flag, given) in [("ieee", self.ieee), ("dx10-clamp", self.dx10_clamp)] {
            if given.is_some() {
                note(format_args!("note: --{flag} is ignored: gfx1250 has no such mode bit"));
            }
        }
        let Resources { mode, lds_bytes, .. } = Resources::default();
        let fields = [
            (DENORM_32, self.denorm32),
            (DENORM_16, self.denorm16),
            (ROUND_32, self.round32),
            (ROUND_16, self.round16),
            (FP16_OVFL, self.fp16_overflow),
        ];
        let set = |mode: Word<u32>, (field, value): (Field, Option<u32>)| {
            value.map_or(mode, |value| mode.with_field(field.offset, field.width, value))
        };
        Ok(Resources {
            mode: fields.into_iter().fold(Word(mode), set).0,
            lds_bytes: lds.unwrap_or(lds_bytes),
            vgprs: self.vgprs,
            scratch_bytes: self.scratch,
        })
    }
}

/// The rows, and what is known of their results.
struct Job {
    rows: Vec<Input>,
    resources: Resources,
    outs: usize,
    pinned: Option<PinnedRows>,
}

fn job(args: &super::Args) -> Result<Job, Failure> {
    let resources = args.of_rows.resources(args.lds)?;
    let path = args.of_rows.pinned.as_ref().or(args.rows.as_ref()).expect("clap requires one");
    if [path, &args.body] == [Path::new("-"); 2] {
        return Err(Failure::new("only one input can come from standard input"));
    }
    let source = Source::read(path)?;
    if args.of_rows.pinned.is_none() {
        let input = |row: Vec<u32>| std::array::from_fn(|at| row.get(at).copied().unwrap_or(0));
        let rows = match args.of_rows.hex_rows {
            true => rows::parse_outputs(&source.text).map(|it| it.into_iter().map(input).collect()),
            false => rows::parse_inputs(&source.text),
        };
        let rows = rows.map_err(|error| source.error(&error))?;
        return Ok(Job { rows, resources, outs: args.of_rows.outs.into(), pinned: None });
    }
    let pinned = PinnedRows::from_json(&source.text).map_err(|error| failure(path, error))?;
    let outs = pinned.width().map_err(|error| failure(path, error))?;
    Ok(Job {
        rows: pinned.rows.iter().map(|row| row.input).collect(),
        resources: pinned.resources,
        outs,
        pinned: Some(pinned),
    })
}

fn differences(pinned: &PinnedRows, results: &[Output]) -> Vec<String> {
    let rows = pinned.rows.iter().zip(results).enumerate();
    let all = rows.flat_map(|(row, (pinned, ours))| {
        let words = (FIRST_OUTPUT..)
            .zip(pinned.output.iter().zip(ours))
            .filter(|(_, (pinned, ours))| pinned != ours);
        words.map(move |(vgpr, (pinned, ours))| {
            format!("row {row}, v{vgpr}: {pinned:08x} is pinned, but the emulator gives {ours:08x}")
        })
    });
    all.collect()
}

pub fn run(args: &super::Args, session: &Session, mut emulation: Emulation) -> Outcome {
    let (Job { rows, resources, outs, pinned }, own) = (job(args)?, &args.of_rows);
    let source = Source::read_code(&args.body)?;
    let read = |path: &PathBuf| read_buffer(path).map_err(|error| failure(path, error));
    let pinned_extra = || pinned.as_ref().map(|pinned| pinned.extra.to_bytes());
    let extra = own.extra.as_ref().map(read).transpose()?.or_else(pinned_extra).unwrap_or_default();
    if own.validate_only {
        source.assembled(own.function.as_deref(), assemble)?;
        note(format_args!("the body and {} rows are valid", rows.len()));
        return Ok(SUCCESS);
    }
    if let Some(pinned) = &pinned {
        (emulation.stepping, emulation.allow_lds_overrun) = (pinned.stepping, true);
    }
    let Resources { mode, lds_bytes, vgprs, scratch_bytes: scratch } = resources;
    let (body, function) = (source.clone().into(), own.function.clone());
    emulation.lds = Some(lds_bytes);
    let run = RowsRun { body, function, rows, extra, mode, vgprs, scratch, emulation };
    let ran = match session.run_rows(&run) {
        Ok(ran) => ran,
        Err(error) => return stopped(args, error),
    };

    warn_if_approximate(&ran);
    if let [first, ..] = ran.unstored_rows[..] {
        note(format_args!(
            "note: {} of {} rows, from row {first}, show 0 because nothing was stored for them: \
             their lanes ended with EXEC off, or the body ended the wave",
            ran.unstored_rows.len(),
            run.rows.len()
        ));
    }
    let differences = pinned.as_ref().map(|pinned| differences(pinned, &ran.rows));
    match &differences {
        _ if args.json => {
            let Args { ieee, dx10_clamp, coarse: is_coarse, .. } = *own;
            let echo = Echo { body: &source.text, outs, ieee, dx10_clamp, is_coarse };
            print(listings::rows(&run, &ran, &echo, differences.as_deref()))?;
        }
        None => print(rows::format_outputs(&ran.rows, outs))?,
        Some(differences) => {
            let lines: String =
                differences.iter().take(MAX_SHOWN).map(|line| format!("{line}\n")).collect();
            let (differing, all) = (differences.len(), outs * run.rows.len());
            print(format_args!("{lines}{differing} of {all} pinned results differ\n"))?;
        }
    }
    Ok(if differences.is_some_and(|all| !all.is_empty()) {
        status(Verdict::Refuted)
    } else {
        SUCCESS
    })
}
