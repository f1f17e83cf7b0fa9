//! The device as one wave sees it.

use super::barrier::Counter;
use super::{Cause, Code, Dispatch, Emulator, Fault, IMAGE_BASE, Memory, Workgroup};
use crate::domain::LANES;
use crate::exec::{Machine, Next, Prepared, Stop};
use crate::hwreg::SCHED_MODE;
use crate::isa::{Sgpr, Vgpr};
use crate::lanes::{self, Concrete, Lanes};
use crate::wave::Wave;
use crate::word::{Bit, Word, low_bits};
use crate::world::{Approximation, Barrier, Condition, Event, Input, Space, Transfer, World};

const TTMP0: usize = 108;
const IB_STS2: u8 = 28;
/// The high words of the apertures.
const SHARED_BASE: u32 = 0x1000_0000;
const PRIVATE_BASE: u32 = 0x2000_0000;

/// What belongs to one wave, other than its registers.
pub struct Seat {
    /// Its workgroup's place in the cluster.
    pub workgroup: usize,
    number: u32,
    sgprs: [u32; 128],
    scratch: Vec<u8>,
    /// How many rounds of each barrier it has waited for, counting one that holds it now.
    awaited: [u64; 2],
    /// Whether it was the first, at its last signal to a barrier that exists.
    pub was_first: Option<bool>,
    pub ended: bool,
    /// The first thing that went wrong in the present instruction.
    pub trouble: Option<Cause>,
}

impl Seat {
    /// Wave `number` of a workgroup, as §3.5 starts it.
    pub fn new(
        dispatch: &Dispatch,
        [x, y, z]: [u32; 3],
        (workgroup, place): (usize, [u32; 3]),
        number: u32,
    ) -> Seat {
        let mut sgprs = [0; 128];
        sgprs.iter_mut().zip(&dispatch.user_sgprs).for_each(|(sgpr, &word)| *sgpr = word);
        if let Some(shape) = dispatch.cluster {
            let fields = place
                .into_iter()
                .chain(shape.map(|size| size - 1))
                .chain([shape.iter().product::<u32>() - 1]);
            sgprs[TTMP0 + 6] = fields.rev().fold(0, |word, field| word << 4 | field);
        }
        sgprs[TTMP0 + 7..][..3].copy_from_slice(&[z << 16 | y, 1 << 30 | number << 25, x]);
        let items = dispatch.workgroup.iter().product::<u32>() - number * LANES as u32;
        sgprs[usize::from(Sgpr::EXEC_LO.0)] = low_bits(items.min(32));
        let scratch = vec![0; LANES * dispatch.scratch_bytes as usize];
        Seat {
            workgroup,
            number,
            sgprs,
            scratch,
            awaited: [0; 2],
            was_first: None,
            ended: false,
            trouble: None,
        }
    }
}

pub struct Port<'a> {
    pub emulator: &'a Emulator,
    pub domain: Concrete,
    pub dispatch: &'a Dispatch,
    pub memory: &'a mut Memory,
    pub workgroup: &'a mut Workgroup,
    pub cluster: &'a mut Counter,
    pub seat: &'a mut Seat,
}

/// The numbers of the set bits, lowest first.
pub fn active(mask: u32) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |lane| mask >> lane & 1 != 0)
}

impl Port<'_> {
    /// Carries out the instruction at `address`.
    pub fn execute(
        &mut self,
        line: &Prepared<Concrete>,
        address: u64,
        wave: &mut Wave<Concrete>,
    ) -> Result<Next, Cause> {
        let (domain, &Emulator { model, stepping, .. }) = (self.domain, self.emulator);
        let outcome = Machine { domain, model, stepping, wave, world: self }.execute(line, address);
        match &self.seat.trouble {
            Some(cause) => Err(cause.clone()),
            None => Ok(outcome?),
        }
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.seat.awaited[0] > self.workgroup.barrier.rounds
            || self.seat.awaited[1] > self.cluster.rounds
    }

    pub fn end(&mut self) {
        self.seat.ended = true;
        if self.workgroup.barrier.leave() {
            self.cluster.leave();
        }
    }

    pub fn fault(&self, code: &Code, address: u64, cause: Cause) -> Fault {
        Fault {
            address,
            instruction: code.decode(address),
            workgroup: self.workgroup.id,
            wave: self.seat.number,
            cause,
        }
    }

    fn report(&mut self, cause: Cause) {
        self.seat.trouble.get_or_insert(cause);
    }

    /// A lone wave has no workgroup barrier, and a lone workgroup no cluster barrier (§5.6).
    fn has(&self, barrier: Barrier) -> bool {
        match barrier {
            Barrier::Workgroup => self.dispatch.workgroup.iter().product::<u32>() > LANES as u32,
            Barrier::Cluster => self.dispatch.cluster.is_some(),
        }
    }

    /// The `length` bytes that lie `skip` bytes into the access of `lane`.
    #[inline(always)]
    fn reach(
        &mut self,
        transfer: &Transfer<Concrete>,
        lane: usize,
        skip: u32,
        length: usize,
        writes: bool,
    ) -> Option<&mut [u8]> {
        let [lo, hi] = [transfer.address[0][lane], transfer.address[1][lane]];
        let local = match transfer.space {
            Space::Global => {
                let address = (u64::from(hi) << 32 | u64::from(lo)).wrapping_add(skip.into());
                return self.memory.reach(address, length, writes);
            }
            Space::Lds => &mut self.workgroup.lds[..],
            Space::Scratch => {
                let size = self.dispatch.scratch_bytes as usize;
                &mut self.seat.scratch[lane * size..][..size]
            }
        };
        local.get_mut(lo.wrapping_add(skip) as usize..)?.get_mut(..length)
    }

    #[cold]
    fn overrun(&mut self, transfer: &Transfer<Concrete>, lane: usize, verb: &str) {
        let [lo, hi] = transfer.address.map(|words| words[lane]);
        let place = match transfer.space {
            Space::Global => self.memory.locate(u64::from(hi) << 32 | u64::from(lo)),
            Space::Lds if self.emulator.allow_lds_overrun => return,
            Space::Lds => {
                format!("offset {lo} of LDS, which has {} bytes", self.dispatch.lds_bytes)
            }
            Space::Scratch => format!(
                "offset {} of scratch, which has {} bytes a lane",
                lo as i32, self.dispatch.scratch_bytes
            ),
        };
        self.report(Cause::OutOfRange {
            lane,
            access: format!("it {verb} {} bytes at {place}", transfer.bytes),
        });
    }
}

impl World<Concrete> for Port<'_> {
    fn input(&mut self, input: Input) -> Word<u32> {
        let displacement = u32::from(self.emulator.displacement);
        Word(match input {
            Input::Sgpr(sgpr) => self.seat.sgprs[usize::from(sgpr.0 & 127)],
            Input::Mode => self.dispatch.mode,
            Input::Hardware(IB_STS2) => {
                u32::from(self.has(Barrier::Cluster)) << 6 | (self.seat.workgroup as u32) << 21
            }
            Input::Hardware(id) if u32::from(id) != SCHED_MODE => {
                self.report(Stop::Unsupported("this hardware register").into());
                0
            }
            Input::SharedBase => SHARED_BASE + (displacement << 16),
            Input::ScratchBase(0) => displacement << 8,
            Input::ScratchBase(_) => {
                let wave = (self.seat.workgroup as u32) << 5 | self.seat.number;
                PRIVATE_BASE ^ displacement << 26 | wave
            }
            Input::CodeAddress(0) => displacement << 8,
            Input::CodeAddress(_) => (IMAGE_BASE >> 32) as u32 + displacement,
            _ => 0,
        })
    }

    fn entry_vgpr(&mut self, vgpr: Vgpr) -> Lanes {
        if vgpr.0 >= self.dispatch.vgprs {
            self.report(Cause::Unallocated { vgpr, allocated: self.dispatch.vgprs });
        }
        let [width, height, _] = self.dispatch.workgroup;
        std::array::from_fn(|lane| {
            let item = self.seat.number * LANES as u32 + lane as u32;
            let id = (item % width) | (item / width % height) << 10 | (item / width / height) << 20;
            if vgpr.0 == 0 { id } else { 0 }
        })
    }

    fn load(&mut self, transfer: &Transfer<Concrete>, index: u8) -> Lanes {
        let (mut dword, length) = ([0; LANES], usize::from(transfer.bytes.min(4)));
        for lane in active(transfer.lanes.0) {
            match self.reach(transfer, lane, 4 * u32::from(index), length, false) {
                Some(&mut [a, b, c, d]) => dword[lane] = u32::from_le_bytes([a, b, c, d]),
                Some(bytes) => {
                    dword[lane] =
                        bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
                }
                None => self.overrun(transfer, lane, "reads"),
            }
        }
        dword
    }

    fn store(&mut self, transfer: &Transfer<Concrete>, data: &[Lanes], limit: Option<u32>) {
        let length = usize::from(transfer.bytes);
        for lane in active(transfer.lanes.0) {
            let bytes = data.iter().flat_map(|dword| dword[lane].to_le_bytes()).take(length);
            let start = transfer.address[0][lane];
            let kept = |skip: u32| limit.is_none_or(|limit| start.wrapping_add(skip) < limit);
            match self.reach(transfer, lane, 0, length, true) {
                Some(target) if kept(length as u32 - 1) => {
                    target.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte)
                }
                whole => {
                    if whole.is_none() {
                        self.overrun(transfer, lane, "writes");
                    }
                    for (skip, byte) in (0..).zip(bytes).filter(|&(skip, _)| kept(skip)) {
                        self.reach(transfer, lane, skip, 1, true)
                            .into_iter()
                            .for_each(|place| place[0] = byte);
                    }
                }
            }
        }
    }

    /// The only events that reach a device are cache hints, and jumps that the runner reports.
    fn event(&mut self, _: Event<Concrete>) {}

    fn reply(&mut self, _: u8) -> Lanes {
        self.report(Stop::NoSemantics.into());
        [0; LANES]
    }

    fn decide(&mut self, condition: Bit<u32>) -> bool {
        condition.0 != 0
    }

    fn require(&mut self, condition: Condition, holds: &Lanes) {
        if holds.contains(&0) {
            self.report(match condition {
                Condition::Legal(fact) => Cause::Illegal(fact),
                Condition::FullExec => Stop::Undefined("a WMMA needs a full EXEC").into(),
                Condition::Defined(why) => Stop::Undefined(why).into(),
            });
        }
    }

    fn approximate(
        &mut self,
        approximation: Approximation,
        inputs: &[Lanes],
        mode: Word<u32>,
    ) -> Option<Lanes> {
        Some(lanes::approximate(approximation, inputs, mode.0))
    }

    fn is_device(&self) -> bool {
        true
    }

    fn signal(&mut self, barrier: Barrier) -> Option<bool> {
        self.seat.was_first = self.has(barrier).then(|| match barrier {
            Barrier::Workgroup => self.workgroup.barrier.signal(),
            Barrier::Cluster => self.cluster.signal(),
        });
        self.seat.was_first
    }

    fn wait(&mut self, barrier: Barrier) {
        self.seat.awaited[barrier as usize] += u64::from(self.has(barrier));
    }
}
