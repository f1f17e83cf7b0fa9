//! A memory instruction with the register values that it has read, to be carried out later.

use super::footprint::Footprint;
use crate::device::Cause;
use crate::device::port::{Port, active};
use crate::exec::Prepared;
use crate::isa::{Access, AccessKind, Register, Sgpr, Unit, Vgpr};
use crate::lanes::Concrete;
use crate::wave::{VGPRS, Wave};

pub struct Request {
    line: Prepared<Concrete>,
    pub address: u64,
    /// The lanes that are its concern, if EXEC has them. A flat access is two requests.
    lanes: u32,
    /// A wave that holds only what the instruction reads.
    sources: Wave<Concrete>,
    pub footprint: Footprint,
}

/// Whether `wave` may hold anything in `vgpr` but its entry value.
fn has_touched(wave: &Wave<Concrete>, vgpr: Vgpr) -> bool {
    usize::from(vgpr.0) < VGPRS && wave.place(vgpr.0.into()).is_some()
}

fn copy(register: Register, from: &mut Wave<Concrete>, to: &mut Wave<Concrete>, port: &mut Port) {
    match register {
        // A block access names VGPRs that it skips, and that may not be allocated.
        Register::Vgpr(vgpr) if !has_touched(from, vgpr) => {}
        Register::Vgpr(vgpr) => *to.vgpr(port, vgpr) = *from.vgpr(port, vgpr),
        Register::Sgpr(sgpr) => to.set_sgpr(sgpr, from.sgpr(port, sgpr)),
        Register::Scc => to.scc = from.scc,
        Register::Mode => to.set_mode(from.mode()),
    }
}

fn registers(line: &Prepared<Concrete>, wave: &Wave<Concrete>, kind: AccessKind) -> Vec<Register> {
    let accesses = line.instruction().accesses(wave.banks().unwrap_or_default());
    accesses
        .filter(|access| access.kind == kind)
        .flat_map(|access| Access::registers(&access))
        .collect()
}

impl Request {
    pub fn new(
        line: &Prepared<Concrete>,
        address: u64,
        lanes: u32,
        wave: &mut Wave<Concrete>,
        port: &mut Port<'_>,
    ) -> Request {
        let mut sources = Wave::new(port);
        for register in registers(line, wave, AccessKind::Read).into_iter().chain([Register::Mode])
        {
            copy(register, wave, &mut sources, port);
        }
        sources.set_sgpr(Sgpr::EXEC_LO, wave.sgpr(port, Sgpr::EXEC_LO) & lanes);
        let footprint = match line.instruction().unit() {
            Unit::Vmem => Footprint::of(line, sources.clone(), port),
            _ => Footprint::default(),
        };
        Request { line: line.clone(), address, lanes, sources, footprint }
    }

    /// Reads its registers, EXEC, M0 and the banks again.
    pub fn replay(&mut self, wave: &mut Wave<Concrete>, port: &mut Port<'_>) {
        *self = Request::new(&self.line, self.address, self.lanes, wave, port);
    }

    pub fn overwrites_a_source_of(&self, older: &Request) -> bool {
        let read = registers(&older.line, &older.sources, AccessKind::Read);
        [AccessKind::Write, AccessKind::PartialWrite]
            .into_iter()
            .flat_map(|kind| registers(&self.line, &self.sources, kind))
            .any(|written| read.contains(&written))
    }

    /// Makes the access, and throws its result away.
    pub fn attempt(&self, port: &mut Port<'_>) -> Result<(), Cause> {
        port.execute(&self.line, self.address, &mut self.sources.clone()).map(drop)
    }

    /// Makes the access, and writes its result to `wave`.
    pub fn complete(self, wave: &mut Wave<Concrete>, port: &mut Port<'_>) -> Result<(), Cause> {
        let Request { line, address, sources: mut own, .. } = self;
        let [read, written, merged] =
            [AccessKind::Read, AccessKind::Write, AccessKind::PartialWrite]
                .map(|kind| registers(&line, &own, kind));
        for &register in merged.iter().filter(|register| !read.contains(register)) {
            copy(register, wave, &mut own, port);
        }
        let mut before = (!merged.is_empty()).then(|| own.clone());
        let lanes = own.sgpr(port, Sgpr::EXEC_LO).0;
        port.execute(&line, address, &mut own)?;
        wave.assumptions |= own.assumptions;
        for register in written.into_iter().chain(merged) {
            match register {
                Register::Vgpr(vgpr) if has_touched(&own, vgpr) => {
                    let new = *own.vgpr(port, vgpr);
                    // What a partial write keeps may have changed since it was read as an address.
                    let old = before.as_mut().map(|before| *before.vgpr(port, vgpr));
                    let target = wave.vgpr(port, vgpr);
                    for lane in active(lanes) {
                        let bits = old.map_or(u32::MAX, |old| old[lane] ^ new[lane]);
                        target[lane] = target[lane] & !bits | new[lane] & bits;
                    }
                }
                _ => copy(register, &mut own, wave, port),
            }
        }
        Ok(())
    }
}
