//! What does this code compute?

use crate::{Argument, Error, ErrorKind, Input, Result, Session, Stepping, Target};
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::launch::{self, Cause, Emulator, Fault, Launch, Statistics};
use rjcheck_corpus::names::{self, Picker};
use rjcheck_corpus::rows::{Harness, MAX_SCRATCH, Resources};
use rjcheck_semantics::hwreg::FLOAT_FIELDS;
use rjcheck_semantics::isa::assemble;
use rjcheck_semantics::model::Fact;
use serde::Serialize;
use std::ops::RangeInclusive;

pub(crate) const LDS_BYTES: RangeInclusive<i64> = 0..=320 << 10;
/// The kernel around a body uses v0 to v25.
pub(crate) const VGPRS: RangeInclusive<i64> = 26..=1024;

/// How the emulator runs code. Each field is the option of `rjcheck run` of that name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Emulation {
    pub stepping: Stepping,
    /// Bytes of LDS: 4096 for rows unless given, and for a kernel those besides its own.
    pub lds: Option<u32>,
    /// Let an access past the LDS allocation read 0 or be dropped, as on hardware.
    pub allow_lds_overrun: bool,
    /// With a seed, accesses complete late and out of order, so that a missing wait shows.
    pub late: Option<u64>,
    /// How many instructions all waves of a dispatch may run.
    pub step_limit: u64,
}

impl Default for Emulation {
    fn default() -> Emulation {
        Emulation {
            stepping: Stepping::B0,
            lds: None,
            allow_lds_overrun: false,
            late: None,
            step_limit: Emulator::DEFAULT_STEP_LIMIT,
        }
    }
}

/// A body to run once for each row. It finds the row in v4 to v7, and leaves results in v10 to v25.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowsRun {
    pub body: Input,
    /// Take this function of a body that is a compiler's whole `-S` file.
    pub function: Option<String>,
    /// One for each lane.
    pub rows: Vec<[u32; 4]>,
    /// Bytes to put after the rows in the input buffer.
    pub extra: Vec<u8>,
    /// The float fields of MODE, in their places. The default flushes only f32 subnormals.
    pub mode: u32,
    /// How many VGPRs the kernel around the body declares.
    pub vgprs: u16,
    /// How many bytes of scratch it gives each lane.
    pub scratch: u32,
    pub emulation: Emulation,
}

impl RowsRun {
    pub fn new(body: impl Into<Input>, rows: Vec<[u32; 4]>) -> RowsRun {
        let Resources { mode, vgprs, scratch_bytes: scratch, .. } = Resources::default();
        let (function, extra, emulation) = Default::default();
        RowsRun { body: body.into(), function, rows, extra, mode, vgprs, scratch, emulation }
    }

    /// Sets one float field of MODE, by the name that a precondition gives it, such as `denorm16`.
    pub fn set_mode(&mut self, name: &str, value: u32) -> Result<()> {
        let Some(&(_, field)) = FLOAT_FIELDS.iter().find(|row| row.0 == name) else {
            let names = FLOAT_FIELDS.map(|row| row.0).join(", ");
            return Err(Error::new(format!("`{name}` is not a field of MODE; they are {names}")));
        };
        within(name, value, 0..=(field.mask() >> field.offset).into())?;
        self.mode = self.mode & !field.mask() | value << field.offset;
        Ok(())
    }

    pub(crate) fn resources(&self) -> Resources {
        let lds_bytes = self.emulation.lds.unwrap_or(Resources::default().lds_bytes);
        Resources { mode: self.mode, lds_bytes, vgprs: self.vgprs, scratch_bytes: self.scratch }
    }
}

/// A kernel of a code object to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelRun {
    pub object: Input,
    /// A unique part of its symbol or C++ name will do.
    pub kernel: String,
    pub arguments: Vec<Argument>,
    /// In workgroups.
    pub grid: [u32; 3],
    /// In work-items. It is needed unless the kernel fixes it.
    pub workgroup: Option<[u32; 3]>,
    /// In workgroups. The default is the kernel's own.
    pub cluster: Option<[u32; 3]>,
    pub emulation: Emulation,
}

impl KernelRun {
    pub fn new(object: impl Into<Input>, kernel: &str, arguments: Vec<Argument>) -> KernelRun {
        let (object, kernel) = (object.into(), kernel.to_owned());
        let (workgroup, cluster, emulation) = Default::default();
        KernelRun { object, kernel, arguments, grid: [1; 3], workgroup, cluster, emulation }
    }
}

/// What a run computed. A run proves nothing, so this has no verdict.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ran {
    /// v10 to v25, for each row.
    #[serde(skip)]
    pub rows: Vec<[u32; 16]>,
    /// The rows that show 0 because their lanes ended with EXEC off, or the body ended the wave.
    pub unstored_rows: Vec<usize>,
    /// The symbol of the kernel that ran.
    pub kernel: Option<String>,
    /// Its arguments, as it left them.
    #[serde(skip)]
    pub arguments: Vec<Argument>,
    pub instructions: u64,
    /// No source gives the exact bits of some result, such as a transcendental's.
    pub approximate: bool,
    /// The facts of the model that the results rest on.
    pub assumptions: Vec<String>,
    stepping: String,
    late: Option<u64>,
}

impl Ran {
    fn new(emulator: &Emulator, statistics: &Statistics) -> Ran {
        let facts = statistics.assumptions;
        Ran {
            rows: Vec::new(),
            unstored_rows: Vec::new(),
            kernel: None,
            arguments: Vec::new(),
            instructions: statistics.instructions,
            approximate: facts.contains(Fact::Approximations),
            assumptions: facts.iter().map(|fact| emulator.model.label(fact)).collect(),
            stepping: emulator.stepping.to_string().to_lowercase(),
            late: emulator.late,
        }
    }
}

fn within(name: &str, value: u32, range: RangeInclusive<i64>) -> Result<()> {
    let (least, most) = (range.start(), range.end());
    let problem = || Error::new(format!("{name}: {value} is not between {least} and {most}"));
    range.contains(&value.into()).then_some(()).ok_or_else(problem)
}

fn stopped(fault: &Fault, message: String) -> Error {
    let hint = match &fault.cause {
        Cause::Unmodelled(_) => return Error::of_kind(ErrorKind::Unmodelled, message),
        Cause::StepLimit(_) => " (see --step-limit)",
        Cause::OutOfRange { access, .. } if access.contains("of LDS") => {
            " (--lds allocates more; --allow-lds-overrun lets it read 0 or be dropped, as on hardware)"
        }
        _ => "",
    };
    Error::of_kind(ErrorKind::Fault, message + hint)
}

impl Session {
    pub fn run_rows(&self, run: &RowsRun) -> Result<Ran> {
        let emulator = self.emulator(&run.emulation)?;
        within("vgprs", run.vgprs.into(), VGPRS)?;
        within("scratch", run.scratch, 0..=MAX_SCRATCH.into())?;
        self.run(|| {
            let source = run.body.code("BODY")?;
            let body = source.assembled(run.function.as_deref(), assemble)?;
            let harness = Harness::new(body, run.resources());
            let finished = harness.run(&emulator, &run.rows, &run.extra);
            let (rows, statistics) = finished.map_err(|fault| {
                let name = &source.name;
                let place = match harness.line_of(&fault) {
                    Some(line) => format!("{name}:{line}"),
                    None => {
                        format!("after {name}, which must keep v0-v2, s[4:7] and the VGPR banks")
                    }
                };
                stopped(&fault, format!("{place}, in wave {}: {}", fault.wave, fault.description()))
            })?;
            let unstored_rows = harness.unstored(&emulator, &run.rows, &run.extra, &rows);
            Ok(Ran { rows, unstored_rows, ..Ran::new(&emulator, &statistics) })
        })
    }

    /// Takes the run whole, since its buffers may be large and come back in the result.
    pub fn run_kernel(&self, run: KernelRun) -> Result<Ran> {
        let emulator = self.emulator(&run.emulation)?;
        let KernelRun { object, kernel, mut arguments, grid, workgroup, cluster, emulation } = run;
        self.run(|| {
            let (bytes, name) = (object.binary("OBJECT")?, object.binary_name("OBJECT"));
            let object = CodeObject::parse(&bytes).map_err(Error::at(&name))?;
            let mut picker = Picker::new(&kernel);
            picker.offer(object.image.kernels.iter().map(|kernel| &*kernel.name));
            let mut launch = Launch::new(picker.pick().map_err(Error::at(&name))?);
            (launch.grid, launch.workgroup, launch.cluster) = (grid, workgroup, cluster);
            launch.dynamic_lds = emulation.lds.unwrap_or(0);
            let finished = launch.run(&object, &emulator, &mut arguments);
            let statistics = finished.map_err(|error| match error {
                launch::Error::Fault(fault) => {
                    let shown = crate::report::one_line(&names::short(&launch.kernel));
                    stopped(&fault, format!("{shown} {fault}"))
                }
                other => Error::at(&name)(other),
            })?;
            Ok(Ran { kernel: Some(launch.kernel), arguments, ..Ran::new(&emulator, &statistics) })
        })
    }

    /// Does work that has no verdict to leave undecided.
    pub(super) fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.work(work)
            .map_err(|_| Error::of_kind(ErrorKind::Cancelled, "the run was cancelled"))?
    }

    fn emulator(&self, emulation: &Emulation) -> Result<Emulator> {
        within("lds", emulation.lds.unwrap_or(0), LDS_BYTES)?;
        let mut emulator = Emulator::new(emulation.stepping);
        (emulator.model, emulator.late) = (*self.model(&Target::Gfx1250), emulation.late);
        emulator.step_limit = emulation.step_limit;
        emulator.allow_lds_overrun = emulation.allow_lds_overrun;
        Ok(emulator)
    }
}
