//! Puts a replayed witness in the reader's terms.

use super::Aim;
use super::compare::Place;
use super::emulate::{Emulator, Fault, Trial};
use super::entry::{Entry, Written};
use super::run::{Executed, Run};
use crate::sample::{Hints, Use};
use crate::side::{A0, B0};
use crate::state::{Cell, State};
use crate::{Counterexample, Finding, FindingKind, Location, Shown, TraceLine};
use rjcheck_semantics::float::{E5M3, F32, Format};
use rjcheck_semantics::hwreg::FLOAT_FIELDS;
use rjcheck_semantics::isa::{AccessKind, Modifier, Register};
use rjcheck_semantics::lanes::Concrete;
use rjcheck_semantics::word::{Word, low_bits};
use rjcheck_semantics::world::{Input, Space};

type Side = Run<Concrete, Written>;

/// The numbers that `bits` hold in `format`, the lowest first.
fn numbers(format: Format, bits: u32) -> String {
    let number = |index| {
        format!(
            "{:?}",
            format.value(bits >> (index * format.bits()) & low_bits(format.bits())) as f32
        )
    };
    (0..32 / format.bits()).map(number).collect::<Vec<_>>().join(", ")
}

fn mode_fields(mode: u32) -> String {
    FLOAT_FIELDS.map(|(name, field)| format!("{name}={}", field.of(Word(mode)).0)).join(" ")
}

fn given(cell: Cell, bits: u32, hints: &Hints) -> Shown {
    let register = match cell {
        Cell::Lane(vgpr, _) => Some(Register::Vgpr(vgpr)),
        Cell::Input(input) => super::register_of(input),
        _ => None,
    };
    let reading = match register.and_then(|register| hints.use_of(register)) {
        _ if cell == Cell::Input(Input::Mode) => Some(mode_fields(bits)),
        Some(Use::Float(format) | Use::Accumulator(format) | Use::Factor(format, true)) => {
            Some(numbers(format, bits))
        }
        _ => None,
    };
    Shown { place: cell.to_string(), location: cell.location(), bits, reading }
}

/// The format of the codes that `step` packs, if it does.
fn packed_format(step: &Executed) -> Option<Format> {
    let packing = step.instruction.conversion().filter(|it| it.from == F32 && it.to.bits() == 8)?;
    Some(if step.instruction.modifier(Modifier::Clamp) != 0 { E5M3 } else { packing.to })
}

/// The step before `end` that gave `register` its value in `lane`, and that value.
fn last_write(side: &Side, end: usize, register: Register, lane: usize) -> Option<(usize, u32)> {
    let steps = side.writes[..end.min(side.writes.len())].iter().enumerate();
    let writes: Vec<_> = steps
        .filter_map(|(step, writes)| {
            Some((step, writes.iter().find(|write| write.0 == register)?.1[lane]))
        })
        .collect();
    writes.chunk_by(|a, b| a.1 == b.1).last().map(|same| same[0])
}

/// The steps at which the sides part, given that `register` ends differently. Where both last
/// writers are one instruction, it only passed on a difference, so its sources are followed.
fn origin(sides: [&Side; 2], mut register: Register, lane: usize) -> [Option<usize>; 2] {
    let mut ends = sides.map(|side| side.steps.len());
    loop {
        let writes = [B0, A0].map(|side| last_write(sides[side], ends[side], register, lane));
        let [Some((b0, _)), Some((a0, _))] = writes else {
            return writes.map(|write| Some(write?.0));
        };
        ends = [b0, a0];
        let [step, other] = [B0, A0].map(|side| sides[side].steps[ends[side]]);
        let copied = step.instruction.canonical() == other.instruction.canonical()
            && step.banks == other.banks;
        let differs = |&source: &Register| {
            let [b0, a0] =
                [B0, A0].map(|side| Some(last_write(sides[side], ends[side], source, lane)?.1));
            b0 != a0
        };
        match step.registers(AccessKind::Read).find(differs) {
            Some(source) if copied => register = source,
            _ => return ends.map(Some),
        }
    }
}

fn last_store(side: &Side, space: Space, event: Option<usize>) -> Option<usize> {
    let stores = side.log.accesses.iter().filter(|access| access.is_store && access.space == space);
    stores
        .filter(|access| event.is_none_or(|event| access.epoch == event))
        .map(|access| access.step)
        .next_back()
}

fn trace(side: &Side, lane: usize, wrong: Option<usize>) -> Vec<TraceLine> {
    let lines = side.steps.iter().zip(&side.writes).enumerate().map(|(index, (step, writes))| {
        let writes: Vec<_> = writes
            .iter()
            .map(|(register, lanes)| format!("{register}={:#x}", lanes[lane]))
            .collect();
        TraceLine {
            line: step.line,
            instruction: step.instruction.to_string(),
            writes: writes.join(" "),
            goes_wrong: wrong == Some(index),
        }
    });
    lines.collect()
}

/// A fault in words.
struct Account {
    message: String,
    lane: usize,
    results: Option<[Shown; 2]>,
    /// The step to blame on each side.
    steps: [Option<usize>; 2],
}

fn account(trial: &Trial, fault: Fault, emulator: &Emulator) -> Account {
    let (b0, a0) = (&trial.sides.b0, &trial.sides.a0);
    let at_event =
        |event: usize| [b0, a0].map(|side| side.log.events.get(event).map(|logged| logged.step));
    let event_name = |event: usize| &b0.steps[b0.log.events[event].step];
    match fault {
        Fault::Word { check, lane } => {
            let check = &trial.sides.checks[check];
            let (place, steps) = match check.place {
                Place::Register(register) => {
                    (register.to_string(), origin([b0, a0], register, lane))
                }
                Place::Hardware(id) => (Input::Hardware(id).to_string(), [None; 2]),
                Place::Lanes { event } => {
                    (format!("EXEC at {}", event_name(event)), at_event(event))
                }
                Place::Operand { event, index } => {
                    (format!("operand word {index} of {}", event_name(event)), at_event(event))
                }
            };
            let is_vector = matches!(check.place, Place::Register(Register::Vgpr(_)));
            let message = if is_vector || lane > 0 {
                format!("{place} differs in lane {lane}")
            } else {
                format!("{place} differs")
            };
            let format = check
                .floats
                .first()
                .map(|float| float.0.format)
                .or(steps[B0].and_then(|step| packed_format(&b0.steps[step])));
            let reading = |bits: u32| match format {
                _ if check.place == Place::Register(Register::Mode) => mode_fields(bits),
                Some(format) => numbers(format, bits),
                None => (bits as i32).to_string(),
            };
            let location = match check.place {
                Place::Register(register) => Location::of_register(register, lane as u8),
                _ => Location::Other,
            };
            let results = [check.b0[lane], check.a0[lane]].map(|bits| Shown {
                place: place.clone(),
                location,
                bits,
                reading: Some(reading(bits)),
            });
            Account { message, lane, results: Some(results), steps }
        }
        Fault::Memory { check, address: (lane, address), b0: b0_byte, a0: a0_byte } => {
            let memory = &trial.sides.memories[check];
            let of_lane = if memory.space == Space::Scratch {
                format!(" of lane {lane}")
            } else {
                String::new()
            };
            let place = format!("{} byte {address:#x}{of_lane}", memory.space.name());
            let how = match (b0_byte, a0_byte) {
                (None, _) => "is written only by A0",
                (_, None) => "is written only by B0",
                _ if b0_byte == a0_byte => "is written atomically by only one side",
                _ => "differs",
            };
            let when = memory
                .event
                .map_or(String::new(), |event| format!(" before {}", event_name(event)));
            let epoch = memory.event.unwrap_or(b0.log.events.len()) as u16;
            let shown = |byte: u8| Shown {
                place: place.clone(),
                location: Cell::Memory { space: memory.space, epoch, lane, address }.location(),
                bits: byte.into(),
                reading: Some(byte.to_string()),
            };
            let stores =
                b0.log.accesses.iter().chain(&a0.log.accesses).filter(|access| access.is_store);
            let first_lane = stores
                .map(|access| access.lanes.0.trailing_zeros() as usize % 32)
                .next()
                .unwrap_or(0);
            Account {
                message: format!("{place} {how}{when}"),
                lane: if memory.space == Space::Scratch { lane.into() } else { first_lane },
                results: b0_byte.zip(a0_byte).map(|(b0, a0)| [shown(b0), shown(a0)]),
                steps: [b0, a0].map(|side| last_store(side, memory.space, memory.event)),
            }
        }
        Fault::Event(event) => {
            let steps = at_event(event);
            let message = match (
                steps[B0].map(|step| b0.steps[step]),
                steps[A0].map(|step| a0.steps[step]),
            ) {
                (Some(b0), Some(a0)) => {
                    format!("the effect of {b0} is replaced by that of {a0}")
                }
                (Some(only), None) | (None, Some(only)) => {
                    format!("the effect of {only} has no counterpart")
                }
                (None, None) => String::new(),
            };
            Account { message, lane: 0, results: None, steps }
        }
        Fault::Requirement { requirement, lane } => {
            let (step, condition, _) = a0.log.requirements[requirement];
            let why = match condition {
                rjcheck_semantics::world::Condition::Legal(fact) => {
                    emulator.problem.model.statement(fact)
                }
                _ => "",
            };
            Account {
                message: format!("{}: {why}", a0.steps[step]),
                lane,
                results: None,
                steps: [None, Some(step)],
            }
        }
    }
}

fn finding(emulator: &Emulator, trial: &Trial, aim: Aim, message: String) -> Finding {
    match aim {
        Aim::Value => Finding {
            grids: super::grids::of(trial, emulator.problem.allow),
            ..Finding::new(FindingKind::Value, None, message)
        },
        Aim::Legal(fact) => Finding::new(FindingKind::Illegal, Some(fact), message),
    }
}

/// The finding that `trial` shows, without its counterexample.
pub fn summarize(emulator: &Emulator, trial: &Trial, aim: Aim) -> Option<Finding> {
    Some(finding(emulator, trial, aim, account(trial, trial.fault(aim)?, emulator).message))
}

/// Replays `state`, and tells what it shows.
pub fn explain(emulator: &Emulator, hints: &Hints, aim: Aim, state: &State) -> Option<Finding> {
    let trial = emulator.run(Entry::Given(state), true);
    let Account { message, lane, results, steps } = account(&trial, trial.fault(aim)?, emulator);
    let [b0, a0] = results.map_or([None, None], |results| results.map(Some));
    let counterexample = Counterexample {
        given: trial.read.0.iter().map(|(&cell, &bits)| given(cell, bits, hints)).collect(),
        b0,
        a0,
        lane: lane as u8,
        // B0 is to blame for nothing, but shows what is missing if A0 has no step to blame.
        b0_trace: trace(&trial.sides.b0, lane, steps[B0].filter(|_| steps[A0].is_none())),
        a0_trace: trace(&trial.sides.a0, lane, steps[A0]),
        state: trial.read.to_string(),
    };
    Some(Finding {
        counterexample: Some(counterexample),
        ..finding(emulator, &trial, aim, message)
    })
}
