//! Probes that set up a counterexample's entry state, run one side, and report what differs.
//!
//! A counterexample may lean on things that no kernel can choose, such as what another wave wrote.
//! So each way to stage it is tried on the emulator, and kept only if the sides differ there.

mod stage;
mod window;

use super::catalog::ALL_LDS;
use super::{Error, Probe};
use crate::running::launch::{Cause, Fault};
use crate::running::rows::{MAX_SCRATCH, OUTPUTS, Resources};
use rjcheck_equivalence::{
    Cell, Checker, Finding, FindingKind, Pair, PairOutcome, Precondition, State,
};
use rjcheck_semantics::hwreg::banks_after;
use rjcheck_semantics::isa::{
    AccessKind, Banks, Flow, MemoryKind, Operand, Register, Segment, Sgpr, Slot, Unit, Value,
};
use rjcheck_semantics::model::{Fact, Facts, Model, Stepping};
use rjcheck_semantics::wave::VGPRS;
use rjcheck_semantics::world::Space;
use stage::{Spares, Stage};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use window::{Pointer, Window};

/// How far from a pointer, or into scratch, the code may go. The least that will do is taken.
const REACHES: [u32; 5] = [256, 4 << 10, 64 << 10, 1 << 20, 16 << 20];

fn unfit(why: impl fmt::Display) -> Error {
    Error(format!("this counterexample cannot be probed: {why}"))
}

/// The words of the entry state that are not 0.
#[derive(Clone)]
struct Entry(BTreeMap<Cell, u32>);

impl Entry {
    /// No other wave runs, so what the counterexample finds after an event is there from the start.
    fn of(state: &State) -> Entry {
        let mut cells = BTreeMap::new();
        for (mut cell, word) in state.cells() {
            if let Cell::Memory { epoch, .. } = &mut cell {
                *epoch = 0;
            }
            cells.entry(cell).or_insert(word);
        }
        Entry(cells)
    }

    fn get(&self, cell: Cell) -> u32 {
        self.0.get(&cell).copied().unwrap_or(0)
    }

    /// The lane, the address and the word of each cell of `wanted`.
    fn memory(&self, wanted: Space) -> impl Iterator<Item = (u8, u64, u32)> {
        self.0.iter().filter_map(move |(&cell, &word)| match cell {
            Cell::Memory { space, lane, address, .. } if space == wanted => {
                Some((lane, address, word))
            }
            _ => None,
        })
    }
}

/// What a probe reports.
#[derive(Clone, Copy)]
enum Place {
    Register(Register),
    /// A register that holds an address, counted from the window.
    Offset(Register),
    Byte {
        space: Space,
        lane: u8,
        address: u64,
    },
    Digest,
}

impl Place {
    /// The place that the message of a finding starts with.
    fn named_in(message: &str) -> Option<Place> {
        let words: Vec<_> = message.split(' ').collect();
        let [name, "byte", address, ref rest @ ..] = words[..] else {
            return words[0].parse().ok().map(Place::Register);
        };
        let space = Space::ALL.into_iter().find(|space| space.name() == name)?;
        let lane = if let ["of", "lane", lane, ..] = rest { lane.parse().ok()? } else { 0 };
        let address = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?;
        Some(Place::Byte { space, lane, address })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Register(register) => register.fmt(f),
            Place::Offset(register) => write!(f, "{register}, less the address after the rows"),
            Place::Byte { space, address, .. } => write!(f, "{} byte {address:#x}", space.name()),
            Place::Digest => f.write_str("a checksum of LDS and global memory"),
        }
    }
}

/// If `operand` is part of a tensor descriptor, the fields that make it move one element (§10.11).
fn one_element_tile(operand: Operand) -> Vec<Precondition> {
    let fields: &[(u8, u32, u32)] = match operand.slot {
        Slot::Group0 => &[(0, !0, 1), (3, 3 << 30, 2 << 30)],
        Slot::Group1 => &[(0, 7 << 18, 0), (1, !0 << 16, 1 << 16), (3, !0 << 16, 1 << 16)],
        _ => &[],
    };
    let Value::Scalar(Sgpr(first)) = operand.value else { return Vec::new() };
    let fix = |&(word, mask, value): &(u8, u32, u32)| {
        Precondition::bits(Register::Sgpr(Sgpr(first + word)), mask, value)
    };
    fields.iter().map(fix).collect()
}

/// What the two sides may touch.
#[derive(Default)]
struct Footprint {
    registers: BTreeSet<Register>,
    written: BTreeSet<Register>,
    /// Those that are added to a pointer, or that index scratch.
    offsets: BTreeSet<Register>,
    /// What makes each tensor descriptor a valid one.
    descriptors: Vec<Precondition>,
    has_lds: bool,
    has_scratch: bool,
}

impl Footprint {
    fn of(pair: &Pair, model: &Model) -> Result<Footprint, Error> {
        let mut all = Footprint::default();
        for code in [&pair.b0, &pair.a0] {
            let mut banks = Banks::default();
            for (_, instruction) in code.instructions() {
                if instruction.flow() == Flow::End {
                    return Err(unfit(format!(
                        "`{instruction}` ends the wave before it can report"
                    )));
                }
                if instruction.indexes_registers() {
                    return Err(unfit(format!("M0 picks the registers of `{instruction}`")));
                }
                all.descriptors.extend(instruction.operands().flat_map(one_element_tile));
                all.has_lds |= instruction.unit() == Unit::Lds;
                if let Some(memory) = instruction.memory() {
                    all.has_lds |= matches!(memory.kind, MemoryKind::ToLds | MemoryKind::FromLds);
                    all.has_scratch |= memory.segment == Segment::Scratch;
                }
                for access in instruction.accesses(banks) {
                    let exist = access.registers().filter(
                        |register| !matches!(register, Register::Vgpr(vgpr) if usize::from(vgpr.0) >= VGPRS),
                    );
                    let is_offset =
                        matches!(access.slot, Some(Slot::Addr | Slot::Saddr | Slot::Soffset));
                    if is_offset
                        && instruction.unit() != Unit::Lds
                        && access.registers().count() == 1
                    {
                        all.offsets.insert(access.first);
                    }
                    let is_read = access.kind == AccessKind::Read;
                    if is_read { &mut all.registers } else { &mut all.written }.extend(exist);
                }
                banks = banks_after(&instruction, model, banks)
                    .ok_or_else(|| unfit("its VGPR banks depend on a register"))?;
            }
        }
        all.registers.extend(&all.written);
        Ok(all)
    }
}

struct Search<'a> {
    pair: &'a Pair,
    model: Model,
    entry: Entry,
    footprint: Footprint,
    spares: Spares,
}

/// How many words before the end of its kernel a side stops, and why.
type Stopped = (usize, Fault);

impl Search<'_> {
    /// The probes of both sides, without predictions.
    fn probes(
        &self,
        entry: &Entry,
        (window, reach): &(Window, u32),
        place: Place,
    ) -> Result<[Probe; 2], Error> {
        let Footprint { registers, has_lds, has_scratch, .. } = &self.footprint;
        let resources = Resources {
            vgprs: self.spares.vgprs(registers),
            lds_bytes: if *has_lds { ALL_LDS } else { 0 },
            scratch_bytes: if *has_scratch { MAX_SCRATCH.min(*reach) } else { 0 },
            ..Resources::default()
        };
        let (entry, extra) = window.relocate(entry);
        let stage = Stage { entry: &entry, window, registers, resources, spares: self.spares };
        let side = |stepping: Stepping, code| {
            Ok(Probe {
                name: stepping.to_string().to_lowercase(),
                fact: None,
                scope: String::new(),
                settles: false,
                stepping,
                resources,
                body: stage.body(code, place)?,
                outputs: 1,
                rows: stage.rows(),
                extra: extra.clone(),
                predictions: Vec::new(),
            })
        };
        Ok([side(Stepping::B0, &self.pair.b0)?, side(Stepping::A0, &self.pair.a0)?])
    }

    /// The sides that do not run to their ends in `memory`.
    fn strays(&self, memory: &(Window, u32)) -> Result<Vec<Stopped>, Error> {
        let probes = self.probes(&self.entry, memory, Place::Register(Register::Scc))?;
        let stop = |probe: &Probe| {
            let fault = probe.results(self.model).err()?;
            Some((probe.harness().words().len().saturating_sub(fault.address as usize / 4), fault))
        };
        Ok(probes.iter().filter_map(stop).collect())
    }

    /// A window and a reach under which both sides run to their ends. Registers are taken for
    /// pointers one pair at a time, for as long as that gets a side further.
    fn memory(&self) -> Result<(Window, u32), Error> {
        let left = |stops: &[Stopped]| stops.iter().map(|stop| stop.0).sum::<usize>();
        let (candidates, mut last) =
            (Pointer::candidates(&self.footprint.registers), String::new());
        for reach in REACHES {
            let around = |pointers| Some((Window::around(pointers, &self.entry, reach)?, reach));
            let Some(mut memory) = around(Vec::new()) else { continue };
            let mut stops = self.strays(&memory)?;
            'grow: while let Some((_, fault)) = stops.first() {
                if !matches!(fault.cause, Cause::OutOfRange { .. }) {
                    return Err(unfit(fault.description()));
                }
                last = fault.instruction.map_or(last, |instruction| instruction.to_string());
                let memory_used = fault.instruction.and_then(|instruction| instruction.memory());
                if memory_used.is_some_and(|used| used.segment == Segment::Scratch) {
                    break;
                }
                let taken = memory.0.pointers.clone();
                for &candidate in candidates.iter().filter(|candidate| !taken.contains(candidate)) {
                    let Some(wider) = around([&taken[..], &[candidate]].concat()) else { continue };
                    let later = self.strays(&wider)?;
                    if left(&later) < left(&stops) {
                        (memory, stops) = (wider, later);
                        continue 'grow;
                    }
                }
                break;
            }
            if stops.is_empty() {
                return Ok(memory);
            }
        }
        Err(unfit(format!(
            "`{last}` goes neither near a pointer that two neighbouring registers hold at entry, nor \
             into the first {MAX_SCRATCH} bytes of scratch"
        )))
    }

    /// The probes that report `place`, if they tell the sides apart.
    fn show(
        &self,
        entry: &Entry,
        memory: &(Window, u32),
        place: Place,
    ) -> Result<Option<[Probe; 2]>, Error> {
        let mut probes = self.probes(entry, memory, place)?;
        let [Ok(b0), Ok(a0)] = probes.each_ref().map(|probe| probe.results(self.model)) else {
            return Ok(None);
        };
        let differs = |(b0, a0): (&[Option<u32>; OUTPUTS], &[Option<u32>; OUTPUTS])| {
            b0[0].zip(a0[0]).is_some_and(|(b0, a0)| b0 != a0)
        };
        let Some(row) = b0.iter().zip(&a0).position(differs) else { return Ok(None) };
        for probe in &mut probes {
            probe.scope = format!("reports {place}, in which the sides differ in row {row}");
        }
        Ok(Some(probes))
    }

    /// The places to try, each with its entry state.
    fn attempts(&self, named: Option<Place>, is_exact: bool) -> Vec<(Entry, Place)> {
        let mut attempts: Vec<_> = named.iter().map(|&place| (self.entry.clone(), place)).collect();
        match named {
            Some(Place::Register(register)) => {
                attempts.push((self.entry.clone(), Place::Offset(register)))
            }
            // A store that only one side makes shows only if it changes the byte.
            Some(place @ Place::Byte { space, lane, address }) => {
                let (mut entry, cell) = (
                    self.entry.clone(),
                    Cell::Memory { space, epoch: 0, lane, address: address & !3 },
                );
                *entry.0.entry(cell).or_insert(0) ^= 0xff << (8 * (address & 3));
                attempts.push((entry, place));
            }
            _ => {}
        }
        // The effect of an event that differs may land anywhere.
        if is_exact {
            let live = self.footprint.written.difference(&self.pair.dead.registers);
            let places = [Place::Digest].into_iter().chain(live.copied().map(Place::Register));
            attempts.extend(places.map(|place| (self.entry.clone(), place)));
        }
        attempts
    }
}

fn value_finding(report: &PairOutcome) -> Option<&Finding> {
    let mut findings = report.findings.iter();
    findings.find(|finding| finding.kind == FindingKind::Value && finding.counterexample.is_some())
}

/// A probe for each stepping, of the counterexample in `report`. If no kernel can stage that one,
/// `checker` is asked for one with small offsets and valid descriptors, and then with small registers.
pub fn of_counterexample(
    checker: &Checker,
    pair: &Pair,
    report: &PairOutcome,
) -> Result<[Probe; 2], Error> {
    let (model, verdict) = (checker.options().model, report.verdict());
    let finding = value_finding(report).ok_or_else(|| {
        Error(format!("the pair is {verdict}, with no counterexample of values to probe"))
    })?;
    of_finding(pair, finding, model, report.assumptions).or_else(|error| {
        let Footprint { offsets, registers, descriptors, .. } = Footprint::of(pair, &model)?;
        let is_data = |register: &Register| match register {
            Register::Sgpr(sgpr) => ![Sgpr::EXEC_LO, Sgpr::NULL].contains(sgpr),
            other => matches!(other, Register::Vgpr(_)),
        };
        let small = |registers: BTreeSet<Register>| -> Vec<_> {
            let data = registers.into_iter().filter(is_data);
            data.map(|register| Precondition::bits(register, !0xfff, 0)).collect()
        };
        let again = |bounds: Vec<Precondition>| {
            let mut bounded = pair.clone();
            bounded.preconditions.extend(bounds);
            let report = checker.check(&bounded).ok()?;
            of_finding(pair, value_finding(&report)?, model, report.assumptions).ok()
        };
        let tries = [[small(offsets), descriptors].concat(), small(registers)];
        tries.into_iter().filter(|bounds| !bounds.is_empty()).find_map(again).ok_or(error)
    })
}

/// `assumptions` are the facts whose other readings are worth predicting.
fn of_finding(
    pair: &Pair,
    finding: &Finding,
    model: Model,
    assumptions: Facts,
) -> Result<[Probe; 2], Error> {
    let example = finding.counterexample.as_ref().ok_or_else(|| unfit("it has no entry state"))?;
    let (entry, mut footprint) =
        (Entry::of(&example.state.parse().map_err(unfit)?), Footprint::of(pair, &model)?);
    footprint.registers.extend(entry.0.keys().filter_map(|cell| match cell {
        Cell::Lane(vgpr, _) => Some(Register::Vgpr(*vgpr)),
        _ => None,
    }));
    let search =
        Search { pair, model, entry, spares: Spares::beside(&footprint.registers)?, footprint };
    let memory = search.memory()?;
    let is_exact = !assumptions.iter().any(|fact| fact == Fact::Approximations);
    for (entry, place) in search.attempts(Place::named_in(&finding.message), is_exact) {
        let Some(mut probes) = search.show(&entry, &memory, place)? else { continue };
        for probe in &mut probes {
            let others =
                assumptions.iter().flat_map(Fact::alternatives).filter(|&other| !model.has(other));
            for reading in [None].into_iter().chain(others.map(Some)) {
                probe.predict(model, reading, 0..0).map_err(|fault| unfit(fault.description()))?;
            }
        }
        return Ok(probes);
    }
    Err(unfit(format!(
        "{}, but that shows only to other waves, or depends on where the machine puts things",
        finding.message
    )))
}
