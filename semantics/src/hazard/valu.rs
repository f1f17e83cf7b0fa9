//! VALU instructions that `va_vdst` still counts.

use super::issue::Issue;
use super::spacing::is_xdl;
use super::{Barred, Debt, Observed, Registers, Site, merge, merge_paths};
use crate::isa::{AluCounter, Unit};
use crate::model::Fact;

/// `va_vdst` has four bits, and issue stalls before it would overflow.
const DEPTH: u8 = 15;

/// Instructions of one pipe complete in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pipe {
    Matrix,
    Transcendental,
    Double,
    Core,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Running {
    pipe: Pipe,
    site: Site,
    results: Registers,
    sources: Registers,
    /// A wait for N ends it if N is at most this.
    later: u8,
}

impl Running {
    fn worst(&mut self, other: &Running) {
        self.later = self.later.min(other.later);
        self.results.extend(&other.results);
        self.sources.extend(&other.sources);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Valus {
    /// Followed in scheduling mode 2 only.
    running: Vec<Running>,
    /// The results of WMMAs on 8-bit or narrower floats, which A0 runs more slowly.
    slow: Vec<(Site, Registers)>,
}

impl Valus {
    pub fn step(&mut self, issue: &Issue, observed: &mut Observed) {
        if let Some(count) = issue.waits.and_then(|waits| waits.alu(AluCounter::VaVdst)) {
            self.running.retain(|running| count > running.later);
            self.slow.retain(|_| count > 0);
        }
        // One report for each product is enough. Kept on, it would pair with every later reader.
        self.slow.retain(|(site, results)| {
            let early = results.shared_with(&issue.reads);
            issue.breaks_on(observed, Fact::WmmaDone, *site, early);
            early.is_none()
        });
        match issue.unit {
            Unit::Lds | Unit::Vmem => {
                for Running { site, results, sources, .. } in &self.running {
                    issue.breaks_on(observed, Fact::VaVdst, *site, issue.touches(results));
                    let overwritten = sources.shared_with(&issue.writes);
                    issue.breaks_on(observed, Fact::VaVdst, *site, overwritten);
                }
            }
            Unit::Valu | Unit::Matrix => self.issue(issue),
            _ => {}
        }
    }

    fn issue(&mut self, issue: &Issue) {
        let shape = issue.instruction.matrix();
        let is_slow = shape.is_some_and(|shape| {
            !shape.sparse && !shape.is_integer() && shape.factors[0].bits() <= 8
        });
        if is_slow && issue.rules.hold_to(Fact::WmmaDone) {
            // Only a wait ends it, but a later write of the same registers stands for it.
            self.slow.retain(|earlier| earlier.1 != issue.writes);
            self.slow.push((issue.site, issue.writes));
        }
        if !issue.settings.is_expert {
            return;
        }
        let pipe = match shape {
            Some(shape) if is_xdl(&shape) => Pipe::Matrix,
            _ if issue.instruction.is_any_transcendental() => Pipe::Transcendental,
            _ if issue.instruction.is_dpmacc() => Pipe::Double,
            _ => Pipe::Core,
        };
        // A scale prefix counts as an instruction of its own.
        let count = 1 + u8::from(shape.is_some_and(|shape| shape.scale_block.is_some()));
        let mut overflows = false;
        for running in self.running.iter_mut().filter(|running| running.pipe == pipe) {
            running.later += count;
            overflows |= running.later >= DEPTH;
        }
        if overflows {
            self.running.retain(|running| running.later < DEPTH);
        }
        let (results, sources) = (issue.writes.vgprs(), issue.reads.vgprs());
        if !results.is_empty() || !sources.is_empty() {
            self.add(&[Running { pipe, site: issue.site, results, sources, later: 0 }]);
        }
    }

    fn add(&mut self, more: &[Running]) {
        merge(&mut self.running, more, |running| running.site, Running::worst);
    }

    pub fn join(&mut self, other: &Valus) {
        let kind = |running: &Running| (running.pipe, running.results, running.sources);
        merge_paths(
            &mut self.running,
            &other.running,
            |running| &mut running.site,
            kind,
            Running::worst,
        );
        merge(&mut self.slow, &other.slow, |slow| slow.1, |_, _| ());
    }

    pub fn debts(&self, debts: &mut Vec<Debt>) {
        for &(producer, registers) in &self.slow {
            let (fact, barred) = (Fact::WmmaDone, Barred::Use);
            debts.push(Debt { fact, producer, barred, registers, remaining: 1 });
        }
        for running in &self.running {
            let (fact, producer, remaining) = (Fact::VaVdst, running.site, DEPTH - running.later);
            let owed = [(Barred::Use, running.results), (Barred::Overwrite, running.sources)];
            for (barred, registers) in owed.into_iter().filter(|owed| !owed.1.is_empty()) {
                debts.push(Debt { fact, producer, barred, registers, remaining });
            }
        }
    }
}
