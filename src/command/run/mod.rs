//! `rjcheck run`.

mod kernel;
mod rows;

use super::options::ModelArgs;
use super::outcome::{Outcome, UNDECIDED, note};
use crate::question::LDS_BYTES;
use crate::{Emulation, Error, ErrorKind, Ran, Session, Stepping};
use std::path::PathBuf;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SteppingArg {
    B0,
    A0,
}

impl From<SteppingArg> for Stepping {
    fn from(stepping: SteppingArg) -> Stepping {
        match stepping {
            SteppingArg::B0 => Stepping::B0,
            SteppingArg::A0 => Stepping::A0,
        }
    }
}

/// What does this code compute?
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rjcheck run body.s rows.txt --stepping a0 --outs 2
  rjcheck run body.s rows.txt --late 1
  rjcheck run matmul.hsaco --kernel matmul --grid 2,2 --workgroup 128 \\
      --arg a.npy --arg b.npy --arg zeros:f4:128x128 --arg i32:128 --save 2=c.npy

Exit status: 0 it ran, 1 pinned rows differ, 2 bad input or a fault in the code, 3 no semantics.")]
pub struct Args {
    /// Instructions that read v4-v7 and write v10-v25; with --kernel, a code object
    body: PathBuf,
    /// Four 32-bit values a line, one line for each lane
    #[arg(required_unless_present_any = ["kernel", "pinned"], conflicts_with_all = ["kernel", "pinned"])]
    rows: Option<PathBuf>,
    /// The chip to emulate
    #[arg(long, value_enum, ignore_case = true, default_value = "b0", conflicts_with = "pinned")]
    stepping: SteppingArg,
    /// Bytes of LDS: 4096 for rows unless given, and for a kernel those besides its own
    #[arg(long, value_name = "BYTES", conflicts_with = "pinned", value_parser = clap::value_parser!(u32).range(LDS_BYTES))]
    lds: Option<u32>,
    /// Let an access past the LDS allocation read 0 or be dropped, as on hardware
    #[arg(long)]
    allow_lds_overrun: bool,
    /// Complete accesses late and out of order, and replay them, so that a missing wait shows
    #[arg(long, value_name = "SEED")]
    late: Option<u64>,
    /// Stop after this many instructions, over all waves of a dispatch
    #[arg(long, value_name = "N", default_value_t = Emulation::default().step_limit)]
    step_limit: u64,
    #[command(flatten)]
    model: ModelArgs,
    /// Print one JSON object on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    of_rows: rows::Args,
    #[command(flatten)]
    of_kernel: kernel::Args,
}

pub fn run(args: &Args) -> Outcome {
    let Args { lds, allow_lds_overrun, late, step_limit, .. } = *args;
    let stepping = args.stepping.into();
    let emulation = Emulation { stepping, lds, allow_lds_overrun, late, step_limit };
    let session = Session::new(args.model.settings())?;
    match &args.of_kernel.kernel {
        Some(name) => kernel::run(args, name, &session, emulation),
        None => rows::run(args, &session, emulation),
    }
}

/// A fault of the code is bad input, but one that rjcheck cannot model is not.
fn stopped(args: &Args, error: Error) -> Outcome {
    if args.late.is_some() && error.kind() != ErrorKind::Input {
        note("note: if the code runs without --late, it lacks a wait or has a race");
    }
    if error.kind() != ErrorKind::Unmodelled {
        return Err(error.into());
    }
    note(format_args!("undecided: {error}"));
    Ok(UNDECIDED)
}

fn warn_if_approximate(ran: &Ran) {
    if ran.approximate {
        note(
            "note: results are approximate: no source gives the exact bits of transcendentals, division steps and some conversions",
        );
    }
}
