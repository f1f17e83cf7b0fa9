//! Which registers hold floats that B0 computed. Relaxations apply to those and to nothing else.

use super::run::Executed;
use crate::{Allow, Relaxation};
use rjcheck_semantics::domain::{Domain, Scalar};
use rjcheck_semantics::each_lane;
use rjcheck_semantics::float::convert::convert;
use rjcheck_semantics::float::{Control, F16, F32, Format};
use rjcheck_semantics::isa::{
    AccessKind, Op, Operand, Register, Sgpr, Slot, Type, Unit, Value, Vgpr,
};
use rjcheck_semantics::wave::{VGPRS, Wave};
use rjcheck_semantics::word::{self, Bit, Word};
use rjcheck_semantics::world::World;

/// A float within a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub format: Format,
    pub offset: u32,
}

const WHOLE: Part = Part { format: F32, offset: 0 };
const HALVES: [Part; 2] = [Part { format: F16, offset: 0 }, Part { format: F16, offset: 16 }];

impl Part {
    pub fn of<V: word::Value>(self, word: Word<V>) -> Word<V> {
        word.field(self.offset, self.format.bits())
    }

    pub fn mask(self) -> u32 {
        word::low_bits(self.format.bits()) << self.offset
    }

    /// Whether `allow` accepts the float in `a0` for another one in `b0`.
    pub fn excused<V: word::Value>(self, allow: Allow, b0: Word<V>, a0: Word<V>) -> Bit<V> {
        let (format, b0, a0) = (self.format, self.of(b0), self.of(a0));
        (format.is_nan(b0) & format.is_nan(a0) & allow.has(Relaxation::NanPayload))
            | (format.is_zero(b0) & format.is_zero(a0) & allow.has(Relaxation::SignedZero))
    }
}

fn parts(operand: &Operand) -> &'static [Part] {
    match operand.ty {
        Type::F32 | Type::PkF32 => &[WHOLE],
        Type::PkF16 => &HALVES,
        Type::F16 if operand.high => &HALVES[1..],
        Type::F16 => &HALVES[..1],
        _ => &[],
    }
}

/// The floats that `step` computes in each dword of `result`. What it keeps is not among them.
fn computed(step: &Executed, result: &Operand) -> &'static [Part] {
    let keeps_some = step
        .registers(AccessKind::PartialWrite)
        .any(|kept| vgprs(step, result).any(|vgpr| kept == Register::Vgpr(vgpr)));
    match step.instruction.op() {
        // DPP may keep any lane.
        _ if step.instruction.dpp().is_some() => &[],
        Op::V_FMA_MIXLO_F16 => &HALVES[..1],
        Op::V_FMA_MIXHI_F16 => &HALVES[1..],
        _ if keeps_some && result.ty != Type::F16 => &[],
        _ => parts(result),
    }
}

/// The operands of `step`, or of both its halves.
fn operands(step: &Executed) -> Vec<Operand> {
    match step.instruction.halves() {
        Some(halves) => halves.iter().flat_map(|half| half.operands()).collect(),
        None => step.instruction.operands().collect(),
    }
}

fn vgprs(step: &Executed, operand: &Operand) -> impl Iterator<Item = Vgpr> + use<> {
    let (first, dwords) =
        (step.banks.and_then(|banks| operand.vgpr(banks)), u16::from(operand.dwords));
    first
        .into_iter()
        .flat_map(move |first| (first.0..(first.0 + dwords).min(VGPRS as u16)).map(Vgpr))
}

/// The float results of the product `step`, each widened to f32.
pub fn widened<D: Domain>(
    domain: D,
    step: &Executed,
    wave: &mut Wave<D>,
    world: &mut dyn World<D>,
) -> Vec<D::Vector> {
    let Some(result) = step.instruction.operand(Slot::Dst) else { return Vec::new() };
    let dwords: Vec<_> = vgprs(step, &result).map(|vgpr| *wave.vgpr(world, vgpr)).collect();
    let widen = |dword: D::Vector, part: Part| match part.format {
        F32 => dword,
        _ => each_lane!(domain, |dword| convert(
            F16,
            F32,
            part.of(dword),
            true.into(),
            Control::ieee()
        )),
    };
    dwords
        .iter()
        .flat_map(|&dword| parts(&result).iter().map(move |&part| widen(dword, part)))
        .collect()
}

pub struct Floats<D: Domain> {
    allow: Allow,
    /// The floats that B0 last wrote to each VGPR, and the lanes that got them.
    held: Vec<(Vgpr, Part, Scalar<D>)>,
    /// EXEC as the present instruction found it.
    exec: Scalar<D>,
    /// What `no-nans` and `no-infs` take to be 1 in every lane.
    pub premises: Vec<D::Vector>,
}

impl<D: Domain> Floats<D> {
    pub fn new(allow: Allow) -> Self {
        Floats { allow, held: Vec::new(), exec: 0.into(), premises: Vec::new() }
    }

    pub fn in_register(&self, register: Register) -> Vec<(Part, Scalar<D>)> {
        let held = self.held.iter().filter(|held| Register::Vgpr(held.0) == register);
        held.map(|&(_, part, lanes)| (part, lanes)).collect()
    }

    pub fn before(
        &mut self,
        domain: D,
        step: &Executed,
        wave: &mut Wave<D>,
        world: &mut dyn World<D>,
    ) {
        self.exec = wave.sgpr(world, Sgpr::EXEC_LO);
        // With DPP a source is read from other lanes than those that are active.
        if step.instruction.dpp().is_none() {
            // Packed math may read only one part of a source.
            let is_whole = |ty| {
                step.instruction.unit() == Unit::Matrix || !matches!(ty, Type::PkF16 | Type::PkF32)
            };
            self.restrict(domain, step, wave, world, |operand| {
                if operand.slot != Slot::Dst && is_whole(operand.ty) { parts(operand) } else { &[] }
            });
        }
    }

    pub fn after(
        &mut self,
        domain: D,
        step: &Executed,
        wave: &mut Wave<D>,
        world: &mut dyn World<D>,
    ) {
        self.restrict(domain, step, wave, world, |operand| {
            if operand.slot == Slot::Dst { computed(step, operand) } else { &[] }
        });
        let (operands, exec) = (operands(step), self.exec);
        let copied = match (step.instruction.op(), &operands[..]) {
            (Op::V_MOV_B32, [_, source]) if step.instruction.dpp().is_none() => vgprs(step, source)
                .flat_map(|vgpr| self.in_register(Register::Vgpr(vgpr)))
                .collect(),
            _ => Vec::new(),
        };
        let results: Vec<_> = operands.iter().filter(|operand| operand.slot == Slot::Dst).collect();
        let written = match results[..] {
            [result] => match computed(step, result) {
                [only] => only.mask(),
                _ => u32::MAX,
            },
            _ => u32::MAX,
        };
        // M0 may pick any VGPR in place of the one that is named.
        if step.instruction.indexes_registers()
            && step.written().any(|it| matches!(it, Register::Vgpr(_)))
        {
            self.held.clear();
        }
        for register in step.written() {
            self.held
                .retain(|held| Register::Vgpr(held.0) != register || held.1.mask() & written == 0);
        }
        for result in results {
            for vgpr in vgprs(step, result) {
                self.held.extend(computed(step, result).iter().map(|&part| (vgpr, part, exec)));
                self.held.extend(copied.iter().map(|&(part, lanes)| (vgpr, part, lanes & exec)));
            }
        }
    }

    /// Assumes that the floats `chosen` in each operand of `step` are not what the relaxations rule out.
    fn restrict(
        &mut self,
        domain: D,
        step: &Executed,
        wave: &mut Wave<D>,
        world: &mut dyn World<D>,
        chosen: impl Fn(&Operand) -> &'static [Part],
    ) {
        let (no_nans, no_infs) =
            (self.allow.has(Relaxation::NoNans), self.allow.has(Relaxation::NoInfs));
        if !(no_nans || no_infs) || !matches!(step.instruction.unit(), Unit::Valu | Unit::Matrix) {
            return;
        }
        let active = domain.lane_bits(self.exec);
        for operand in operands(step).into_iter().filter(|operand| !chosen(operand).is_empty()) {
            let scalar = if let Value::Scalar(sgpr) = operand.value {
                Some(Register::Sgpr(sgpr))
            } else {
                None
            };
            for register in vgprs(step, &operand).map(Register::Vgpr).chain(scalar) {
                let word = wave.register(domain, world, register);
                self.premises.extend(chosen(&operand).iter().map(|part| {
                    each_lane!(domain, |word, active| {
                        let barred = (part.format.is_nan(part.of(word)) & no_nans)
                            | (part.format.is_infinite(part.of(word)) & no_infs);
                        (!(barred & active.ne(0))).word()
                    })
                }));
            }
        }
    }
}
