//! Which registers hold floats that B0 computed. Relaxations apply to those and to nothing else.

use super::run::Executed;
use crate::{Allow, Relaxation};
use rjcheck_semantics::domain::{Domain, Scalar};
use rjcheck_semantics::each_lane;
use rjcheck_semantics::float::convert::convert;
use rjcheck_semantics::float::{BF16, Control, F16, F32, Format, double};
use rjcheck_semantics::isa::{
    AccessKind, Op, Operand, Register, Sgpr, Slot, Type, Unit, Value, Vgpr,
};
use rjcheck_semantics::wave::{VGPRS, Wave};
use rjcheck_semantics::word::{self, Bit, Wide, Word};
use rjcheck_semantics::world::World;

/// A float within a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub format: Format,
    pub offset: u32,
}

const WHOLE: Part = Part { format: F32, offset: 0 };
const HALVES: [Part; 2] = [Part { format: F16, offset: 0 }, Part { format: F16, offset: 16 }];
const BRAIN_HALVES: [Part; 2] =
    [Part { format: BF16, offset: 0 }, Part { format: BF16, offset: 16 }];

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
        Type::PkBf16 => &BRAIN_HALVES,
        Type::Bf16 if operand.high => &BRAIN_HALVES[1..],
        Type::Bf16 => &BRAIN_HALVES[..1],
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
        Op::V_FMA_MIXLO_BF16 => &BRAIN_HALVES[..1],
        Op::V_FMA_MIXHI_BF16 => &BRAIN_HALVES[1..],
        // Only half of its result is known.
        Op::V_SWMMAC_BF16F32_16X16X64_BF16 => &[],
        _ if keeps_some && !matches!(result.ty, Type::F16 | Type::Bf16) => &[],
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

/// The first VGPR of `operand`, if that is one f64.
fn double_in(step: &Executed, operand: &Operand) -> Option<Vgpr> {
    vgprs(step, operand)
        .next()
        .filter(|_| operand.ty == Type::F64 && vgprs(step, operand).count() == 2)
}

/// The float results of the product `step`, each widened to f32.
pub fn widened<D: Domain>(
    domain: D,
    step: &Executed,
    wave: &mut Wave<D>,
    world: &mut dyn World<D>,
) -> Vec<D::Vector> {
    let result = step.instruction.operand(Slot::Dst).filter(|result| result.ty != Type::PkBf16);
    let Some(result) = result else { return Vec::new() };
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
    /// The first VGPR of each f64 that B0 last wrote, and the lanes that got it.
    doubles: Vec<(Vgpr, Scalar<D>)>,
    /// The states in which the present instruction runs.
    guard: Bit<D::Value>,
    /// EXEC as it found it there, and elsewhere 0.
    exec: Scalar<D>,
    /// What `no-nans` and `no-infs` take to be 1 in every lane.
    pub premises: Vec<D::Vector>,
}

impl<D: Domain> Floats<D> {
    pub fn new(allow: Allow) -> Self {
        Floats {
            allow,
            guard: true.into(),
            held: Vec::new(),
            doubles: Vec::new(),
            exec: 0.into(),
            premises: Vec::new(),
        }
    }

    pub fn in_register(&self, register: Register) -> Vec<(Part, Scalar<D>)> {
        let held = self.held.iter().filter(|held| Register::Vgpr(held.0) == register);
        held.map(|&(_, part, lanes)| (part, lanes)).collect()
    }

    /// Whether some bits hold one kind of float on one of the merged ways, and another kind on another.
    pub fn are_mixed(&self) -> bool {
        let collide =
            |a: &(Vgpr, Part, _), b: &(Vgpr, Part, _)| a.0 == b.0 && a.1.mask() & b.1.mask() != 0;
        let mut held = self.held.iter().enumerate();
        held.any(|(index, a)| self.held[..index].iter().any(|b| collide(a, b)))
    }

    fn hold(&mut self, vgpr: Vgpr, part: Part, lanes: Scalar<D>) {
        match self.held.iter_mut().find(|held| (held.0, held.1) == (vgpr, part)) {
            Some(held) => held.2 = held.2 | lanes,
            None => self.held.push((vgpr, part, lanes)),
        }
    }

    /// Gives `a0` each f64 of `b0` in the lanes where the relaxations accept its own for it.
    pub fn excuse_doubles(&self, domain: D, [b0, a0]: [&mut Wave<D>; 2], world: &mut dyn World<D>) {
        let [nans, zeros] =
            [Relaxation::NanPayload, Relaxation::SignedZero].map(|it| self.allow.has(it));
        for &(first, lanes) in self.doubles.iter().filter(|_| nans || zeros) {
            let vgprs = [first, Vgpr(first.0 + 1)];
            let [b0_lo, b0_hi] = vgprs.map(|vgpr| *b0.vgpr(world, vgpr));
            let [a0_lo, a0_hi] = vgprs.map(|vgpr| *a0.vgpr(world, vgpr));
            let held = domain.lane_bits(lanes);
            let excused = each_lane!(domain, |b0_lo, b0_hi, a0_lo, a0_hi, held| {
                let [b0, a0] = [Wide { lo: b0_lo, hi: b0_hi }, Wide { lo: a0_lo, hi: a0_hi }];
                let are_nans = double::is_nan(b0) & double::is_nan(a0) & nans;
                held & (are_nans | ((double::summary(b0) | double::summary(a0)).eq(0) & zeros))
            });
            for (vgpr, (b0_half, a0_half)) in
                vgprs.into_iter().zip([(b0_lo, a0_lo), (b0_hi, a0_hi)])
            {
                *a0.vgpr(world, vgpr) =
                    each_lane!(domain, |excused, b0_half, a0_half| Bit(excused.0)
                        .select(b0_half, a0_half));
            }
        }
    }

    pub fn before(
        &mut self,
        domain: D,
        step: &Executed,
        guard: Bit<D::Value>,
        wave: &mut Wave<D>,
        world: &mut dyn World<D>,
    ) {
        (self.guard, self.exec) = (guard, guard.select(wave.sgpr(world, Sgpr::EXEC_LO), 0));
        // With DPP a source is read from other lanes than those that are active.
        if step.instruction.dpp().is_none() {
            // Packed math may read only one part of a source.
            let is_whole = |ty| {
                step.instruction.unit() == Unit::Matrix
                    || !matches!(ty, Type::PkF16 | Type::PkBf16 | Type::PkF32)
            };
            self.restrict(domain, step, wave, world, |operand| {
                if operand.slot != Slot::Dst && is_whole(operand.ty) { parts(operand) } else { &[] }
            });
            self.restrict_doubles(domain, step, wave, world, false);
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
        let is_whole = step.instruction.dpp().is_none();
        if is_whole {
            self.restrict_doubles(domain, step, wave, world, true);
        }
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
            self.doubles.clear();
        }
        // What is overwritten is still held in the states that skip this step.
        let guard = self.guard;
        let survives = |lanes: &mut Scalar<D>| {
            *lanes = guard.select(0, *lanes);
            lanes.known() != Some(0)
        };
        for register in step.written() {
            self.doubles.retain_mut(|(first, lanes)| {
                (0..2).all(|it| Register::Vgpr(Vgpr(first.0 + it)) != register) || survives(lanes)
            });
            self.held.retain_mut(|(vgpr, part, lanes)| {
                Register::Vgpr(*vgpr) != register || part.mask() & written == 0 || survives(lanes)
            });
        }
        for result in results {
            let double = double_in(step, result).filter(|_| is_whole);
            self.doubles.extend(double.map(|first| (first, exec)));
            for vgpr in vgprs(step, result) {
                computed(step, result).iter().for_each(|&part| self.hold(vgpr, part, exec));
                copied.iter().for_each(|&(part, lanes)| self.hold(vgpr, part, lanes & exec));
            }
        }
    }

    /// As [`Floats::restrict`], for the f64 sources of `step` in VGPRs or SGPRs, or else its results.
    fn restrict_doubles(
        &mut self,
        domain: D,
        step: &Executed,
        wave: &mut Wave<D>,
        world: &mut dyn World<D>,
        results: bool,
    ) {
        let [no_nans, no_infs] =
            [Relaxation::NoNans, Relaxation::NoInfs].map(|it| self.allow.has(it));
        if !(no_nans || no_infs) {
            return;
        }
        let active = domain.lane_bits(self.exec);
        for operand in operands(step).iter().filter(|it| (it.slot == Slot::Dst) == results) {
            let registers = match (double_in(step, operand), operand.value) {
                (Some(first), _) => [first.0, first.0 + 1].map(|it| Register::Vgpr(Vgpr(it))),
                (_, Value::Scalar(first)) if operand.ty == Type::F64 && first != Sgpr::NULL => {
                    [first.0, first.0 + 1].map(|it| Register::Sgpr(Sgpr(it)))
                }
                _ => continue,
            };
            let [lo, hi] = registers.map(|register| wave.register(domain, world, register));
            self.premises.push(each_lane!(domain, |lo, hi, active| {
                let size = double::summary(Wide { lo, hi });
                let barred =
                    (size.gt(double::INFINITY) & no_nans) | (size.eq(double::INFINITY) & no_infs);
                (!(barred & active.ne(0))).word()
            }));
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
