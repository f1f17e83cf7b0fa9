//! Runs whole kernels: waves, workgroups and clusters around one memory.
//!
//! Ordinarily every access completes at once and waves take turns in a fixed order. That shows what
//! code computes, not whether it waits long enough: for that, set [`Emulator::late`].

mod barrier;
mod code;
mod fault;
mod late;
mod memory;
mod port;

pub use code::Code;
pub use fault::{Cause, Fault};
pub use memory::{IMAGE_BASE, Memory};

use crate::domain::LANES;
use crate::exec::{Machine, Next};
use crate::lanes::Concrete;
use crate::model::{Facts, Model, Stepping};
use crate::wave::Wave;
use barrier::Counter;
use late::Backlog;
use port::{Port, Seat};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

/// How many instructions a wave runs before the next takes over, so that one may spin on another.
const TURN: u64 = 4096;

/// What the launch hardware is told.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// The address of the first instruction, counted from [`IMAGE_BASE`].
    pub entry: u64,
    /// In workgroups. Each dimension is a multiple of the cluster's.
    pub grid: [u32; 3],
    /// In work-items.
    pub workgroup: [u32; 3],
    /// In workgroups.
    pub cluster: Option<[u32; 3]>,
    pub user_sgprs: Vec<u32>,
    pub mode: u32,
    pub vgprs: u16,
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
}

/// What runs the code.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Emulator {
    pub stepping: Stepping,
    pub model: Model,
    /// How many instructions all waves together may run.
    pub step_limit: u64,
    /// Lets an access past the LDS allocation read 0 or be dropped, as on hardware. Otherwise it is
    /// a fault.
    pub allow_lds_overrun: bool,
    /// With a seed, accesses complete as late and as far out of order as the waits allow, they may
    /// be replayed, and turns vary in length. Code that waits enough and has no race gives the
    /// ordinary result under every seed.
    pub late: Option<u64>,
    /// Moves the code, the apertures and the scratch base, as another machine might. Only for code
    /// that has no data beside it.
    #[doc(hidden)]
    pub displacement: u8,
}

/// What a finished run did.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Statistics {
    pub instructions: u64,
    /// The facts that its results rest on.
    pub assumptions: Facts,
}

/// What the waves of a workgroup share.
struct Workgroup {
    id: [u32; 3],
    lds: Vec<u8>,
    barrier: Counter,
}

struct Running {
    wave: Wave<Concrete>,
    seat: Seat,
    /// Only in a late run.
    backlog: Option<Backlog>,
    /// The address of the next instruction, and of the one before it.
    next: u64,
    last: u64,
}

/// Every point of a box, with x changing fastest.
fn points([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])))
}

impl Emulator {
    pub const DEFAULT_STEP_LIMIT: u64 = 100_000_000;

    pub fn new(stepping: Stepping) -> Emulator {
        Emulator {
            stepping,
            model: Model::default(),
            step_limit: Self::DEFAULT_STEP_LIMIT,
            allow_lds_overrun: false,
            late: None,
            displacement: 0,
        }
    }

    #[doc(hidden)]
    pub fn run(
        &self,
        code: &mut Code,
        dispatch: &Dispatch,
        memory: &mut Memory,
    ) -> Result<Statistics, Fault> {
        let (shape, mut statistics) = (dispatch.cluster.unwrap_or([1; 3]), Statistics::default());
        let mut seeds = self.late.map(Pcg64Mcg::seed_from_u64);
        for cluster in points([0, 1, 2].map(|axis| dispatch.grid[axis] / shape[axis])) {
            self.run_cluster(code, dispatch, memory, cluster, &mut seeds, &mut statistics)?;
        }
        Ok(statistics)
    }

    fn run_cluster(
        &self,
        code: &mut Code,
        dispatch: &Dispatch,
        memory: &mut Memory,
        cluster: [u32; 3],
        seeds: &mut Option<Pcg64Mcg>,
        statistics: &mut Statistics,
    ) -> Result<(), Fault> {
        let shape = dispatch.cluster.unwrap_or([1; 3]);
        let waves = dispatch.workgroup.iter().product::<u32>().div_ceil(LANES as u32);
        let domain = Concrete::detect();
        let mut cluster_barrier = Counter::new(shape.iter().product());
        let (mut workgroups, mut running) = (Vec::new(), Vec::new());
        for (index, place) in points(shape).enumerate() {
            let id = [0, 1, 2].map(|axis| cluster[axis] * shape[axis] + place[axis]);
            let mut workgroup = Workgroup {
                id,
                lds: vec![0; dispatch.lds_bytes as usize],
                barrier: Counter::new(waves),
            };
            for number in 0..waves {
                let mut seat = Seat::new(dispatch, cluster, (index, place), number);
                let wave = Wave::new(&mut Port {
                    emulator: self,
                    domain,
                    dispatch,
                    memory,
                    workgroup: &mut workgroup,
                    cluster: &mut cluster_barrier,
                    seat: &mut seat,
                });
                let (backlog, next) = (seeds.as_mut().map(Backlog::new), dispatch.entry);
                running.push(Running { wave, seat, backlog, next, last: next });
            }
            workgroups.push(workgroup);
        }

        while !running.is_empty() {
            crate::cancel::checkpoint();
            let before = statistics.instructions;
            for Running { wave, seat, backlog, next, last } in &mut running {
                let workgroup = &mut workgroups[seat.workgroup];
                let mut port = Port {
                    emulator: self,
                    domain,
                    dispatch,
                    memory,
                    workgroup,
                    cluster: &mut cluster_barrier,
                    seat,
                };
                let places = [next, &mut *last];
                let outcome = match backlog {
                    None => take_turn(None, code, wave, &mut port, places, statistics),
                    Some(backlog) => {
                        take_late_turn(backlog, code, wave, &mut port, places, statistics)
                    }
                };
                if let Err(cause) = outcome {
                    let culprit = backlog.as_ref().and_then(Backlog::culprit);
                    return Err(port.fault(code, culprit.unwrap_or(*last), cause));
                }
            }
            if statistics.instructions == before {
                let Running { seat, last, .. } = &mut running[0];
                let workgroup = &mut workgroups[seat.workgroup];
                let port = Port {
                    emulator: self,
                    domain,
                    dispatch,
                    memory,
                    workgroup,
                    cluster: &mut cluster_barrier,
                    seat,
                };
                return Err(port.fault(code, *last, Cause::Deadlock));
            }
            running.retain(|running| !running.seat.ended);
        }
        Ok(())
    }
}

/// Inlined at each call, so that the ordinary loop never asks whether the run is late.
#[inline(always)]
fn take_turn(
    mut backlog: Option<&mut Backlog>,
    code: &mut Code,
    wave: &mut Wave<Concrete>,
    port: &mut Port<'_>,
    [next, last]: [&mut u64; 2],
    statistics: &mut Statistics,
) -> Result<(), Cause> {
    let emulator = port.emulator;
    let (domain, Emulator { model, stepping, .. }) = (port.domain, *emulator);
    let length = backlog.as_mut().map_or(Ok(TURN), |backlog| backlog.begin_turn(wave, port))?;
    for _ in 0..length {
        if port.is_held() {
            break;
        }
        let line = code.fetch(*next, emulator).inspect_err(|cause| {
            // A jump out of the code is the fault of the instruction that made it.
            if !matches!(cause, Cause::LeftCode) {
                *last = *next;
            }
        })?;
        *last = *next;
        if statistics.instructions == emulator.step_limit {
            return Err(Cause::StepLimit(emulator.step_limit));
        }
        statistics.instructions += 1;
        let outcome = match &mut backlog {
            None => Machine { domain, model, stepping, wave, world: port }.execute(line, *next),
            Some(backlog) => Ok(backlog.issue(line, *next, wave, port)?),
        };
        if let Some(cause) = &port.seat.trouble {
            return Err(cause.clone());
        }
        match outcome.map_err(Cause::from)? {
            Next::Following => *next += 4 * line.instruction().words().len() as u64,
            Next::Offset(offset) => *next = offset as u64,
            Next::Elsewhere => return Err(Cause::LeftCode),
            Next::End => {
                statistics.assumptions |= wave.assumptions;
                port.end();
                break;
            }
        }
    }
    Ok(())
}

/// Kept apart, so that the ordinary loop has the host's registers to itself.
#[cold]
#[inline(never)]
fn take_late_turn(
    backlog: &mut Backlog,
    code: &mut Code,
    wave: &mut Wave<Concrete>,
    port: &mut Port<'_>,
    places: [&mut u64; 2],
    statistics: &mut Statistics,
) -> Result<(), Cause> {
    take_turn(Some(backlog), code, wave, port, places, statistics)
}
