//! The effect of one instruction on what is known of a wave.

use std::collections::BTreeSet;

use rjcheck_semantics::hwreg::{self, Field};
use rjcheck_semantics::isa::{
    AccessKind, Banks, Instruction, Modifier, Operand, Register, Sgpr, Slot, Unit, Value, Vgpr,
};
use rjcheck_semantics::model::Model;
use rjcheck_semantics::word::Word;

use super::graph::{AddressUse, Built, Misuse};
use super::image::Image;
use super::known::Known;
use super::opcodes::{self, Fold, Part, Width};
use super::values::{Content, Half, Location, PlaceTable, Scc, State};

/// What an instruction turned out to do with code addresses.
#[derive(Default)]
pub(super) struct Outcome {
    pub built: Vec<Built>,
    pub misuse: Option<Misuse>,
}

pub(super) struct Tracker<'a> {
    image: &'a Image<'a>,
    model: &'a Model,
    pub table: PlaceTable,
    /// Code addresses made by adding to the PC: functions and labels.
    labels: BTreeSet<u64>,
    /// What `s_get_pc_i64` has returned.
    pcs: BTreeSet<u64>,
    /// Labels that went where they are not followed, so that any unknown value may be one.
    pub escaped: BTreeSet<u64>,
    /// Those of them that other kernels can load.
    pub published: BTreeSet<u64>,
}

type Writes = Vec<(Location, Content)>;

impl<'a> Tracker<'a> {
    pub fn new(image: &'a Image<'a>, model: &'a Model, pointers: BTreeSet<u64>) -> Self {
        let (table, labels, pcs, published) = Default::default();
        Tracker { image, model, table, labels, pcs, escaped: pointers, published }
    }

    /// Applies an instruction that is not a transfer. `next` is the address after it.
    pub fn step(
        &mut self,
        state: &mut State,
        instruction: &Instruction,
        banks: Option<Banks>,
        next: u64,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        let mut writes = Writes::new();
        let mut scc = Scc::Unknown;
        let Some(banks) = banks.or(is_scalar(instruction).then_some(Banks(0))) else {
            // Any VGPR may be read or written.
            self.clobber(state, Register::Vgpr(Vgpr(0)), 2048);
            let outcome = self.step(state, instruction, Some(Banks(0)), next);
            self.clobber(state, Register::Vgpr(Vgpr(0)), 2048);
            return outcome;
        };
        for half in opcodes::halves(instruction) {
            let part = opcodes::part(&half);
            let followed = match part {
                Part::GetPc => {
                    state.building = true;
                    outcome.built = both_halves(&half, next);
                    true
                }
                Part::Move => self.copy(state, &half, banks, &mut writes),
                Part::ShiftDown => self.high_half(state, &half, banks, &mut writes).is_some(),
                Part::ReadLane | Part::WriteLane => {
                    self.copy_lane(state, &half, banks, &mut writes)
                }
                Part::Fold(Fold::Add { subtract, width }) => {
                    outcome.built = self.offset(state, &half, subtract, width, &mut scc);
                    !outcome.built.is_empty()
                }
                _ => false,
            };
            if !followed && state.holds_code() {
                outcome.misuse = self.consume(state, &half, banks).or(outcome.misuse);
            }
            if outcome.built.is_empty() {
                self.fold(state, &half, &mut writes, &mut scc);
            }
        }
        for &Built { register, half, address } in &outcome.built {
            let is_sum = opcodes::part(instruction) != Part::GetPc;
            state.building &= !(is_sum && half == Half::High);
            let content = if self.image.is_code(address) || !is_sum {
                if is_sum { &mut self.labels } else { &mut self.pcs }.insert(address);
                self.table.one(half, address)
            } else {
                Content::Data(half, address)
            };
            writes.push((Location::Sgpr(register), content));
        }
        self.overwrite(state, instruction, banks, &writes, scc);
        outcome
    }

    fn overwrite(
        &mut self,
        state: &mut State,
        instruction: &Instruction,
        banks: Banks,
        writes: &Writes,
        scc: Scc,
    ) {
        let one_lane = matches!(writes[..], [(Location::Vgpr(_, Some(_)), _)]);
        for access in instruction.accesses(banks).filter(|access| access.kind != AccessKind::Read) {
            match access.first {
                Register::Scc => state.scc = scc,
                Register::Mode => state.mode = self.mode_after(state, instruction),
                _ if one_lane => {}
                first => self.clobber(state, first, access.count.into()),
            }
            state.has_active_lane &= access.first != Register::Sgpr(Sgpr::EXEC_LO);
        }
        if instruction.indexes_registers() {
            match instruction.unit() {
                Unit::Salu => self.clobber(state, Register::Sgpr(Sgpr(0)), Sgpr::NULL.0.into()),
                _ => self.clobber(state, Register::Vgpr(Vgpr(0)), 2048),
            }
        }
        for &(location, content) in writes {
            state.set(location, content);
        }
    }

    pub fn clobber(&mut self, state: &mut State, first: Register, count: u16) {
        // Inactive lanes keep what they held.
        if matches!(first, Register::Vgpr(_)) || count > 32 {
            for content in state.within(first, count) {
                self.escaped.extend(self.table.places(content).members.intersection(&self.labels));
            }
        }
        state.forget(first, count);
    }

    /// One dword of an operand.
    pub fn read(&mut self, state: &State, operand: Operand, banks: Banks, dword: u8) -> Content {
        match (operand.value, operand.vgpr(banks), operand.constant()) {
            (Value::Scalar(Sgpr::NULL), ..) => state.sgpr(Sgpr::NULL),
            (Value::Scalar(first), ..) => state.sgpr(Sgpr(first.0 + dword)),
            (_, Some(first), _) => {
                let lanes = state.within(Register::Vgpr(Vgpr(first.0 + u16::from(dword))), 1);
                lanes.fold(Content::UNKNOWN, |all, lane| self.table.join(all, lane))
            }
            (.., Some(bits)) => Content::Number(Known::exactly((bits >> (32 * dword)) as u32)),
            _ => Content::UNKNOWN,
        }
    }

    pub fn source(&mut self, state: &State, instruction: &Instruction, slot: Slot) -> Content {
        let operand = instruction.operand(slot);
        operand.map_or(Content::UNKNOWN, |operand| self.read(state, operand, Banks(0), 0))
    }

    fn copy(
        &mut self,
        state: &State,
        mov: &Instruction,
        banks: Banks,
        writes: &mut Writes,
    ) -> bool {
        let Some(destination) = mov.operand(Slot::Dst) else { return false };
        let keeps = mov.mnemonic().starts_with("s_cmov").then_some(destination);
        let sources = [mov.operand(Slot::Src0), mov.operand(Slot::Src1), keeps];
        for dword in 0..destination.dwords {
            let read = sources.map(|source| Some(self.read(state, source?, banks, dword)));
            let content = read.into_iter().flatten().reduce(|a, b| self.table.join(a, b));
            writes.extend(content.and_then(|content| placed(destination, banks, dword, content)));
        }
        true
    }

    fn high_half(
        &mut self,
        state: &State,
        shift: &Instruction,
        banks: Banks,
        writes: &mut Writes,
    ) -> Option<()> {
        let reversed = shift.unit() == Unit::Valu;
        let (value, amount) =
            if reversed { (Slot::Src1, Slot::Src0) } else { (Slot::Src0, Slot::Src1) };
        self.source(state, shift, amount).known().value().filter(|&amount| amount == 32)?;
        let high = self.read(state, shift.operand(value)?, banks, 1);
        writes.extend(placed(shift.operand(Slot::Dst)?, banks, 0, high));
        Some(())
    }

    fn copy_lane(
        &mut self,
        state: &State,
        copy: &Instruction,
        banks: Banks,
        writes: &mut Writes,
    ) -> bool {
        let (Some(destination), Some(source)) = (copy.operand(Slot::Dst), copy.operand(Slot::Src0))
        else {
            return false;
        };
        let lane = self.source(state, copy, Slot::Src1).known().value().map(|lane| lane as u8 & 31);
        let mut content = self.read(state, source, banks, 0);
        match (destination.value, destination.vgpr(banks), source.vgpr(banks)) {
            (Value::Scalar(sgpr), _, Some(vgpr)) => {
                let in_lane = state.get(Location::Vgpr(vgpr, lane));
                let exact = lane.is_some() && in_lane != Content::UNKNOWN;
                let whole = state.get(Location::Vgpr(vgpr, None));
                if lane.is_some() {
                    content =
                        if exact { in_lane } else { self.table.join(whole, Content::UNKNOWN) };
                }
                writes.push((Location::Sgpr(sgpr), content));
            }
            (_, Some(vgpr), _) if lane.is_some() || matches!(content, Content::Code(..)) => {
                writes.push((Location::Vgpr(vgpr, lane), content));
            }
            _ => {}
        }
        true
    }

    /// The halves that result from adding a constant to a known code address.
    fn offset(
        &mut self,
        state: &State,
        add: &Instruction,
        subtract: bool,
        width: Width,
        scc: &mut Scc,
    ) -> Vec<Built> {
        let mut sum = |base: Slot, amount: Slot| {
            let Value::Scalar(register) = add.operand(Slot::Dst)?.value else { return None };
            let mut read =
                |slot, dword| Some(self.read(state, add.operand(slot)?, Banks(0), dword));
            let (low, by) = (read(base, 0)?, read(amount, 0)?.known().value()?);
            let moved = |from: u64, by: u64| {
                from.wrapping_add(if subtract { by.wrapping_neg() } else { by })
            };
            let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
            Some(match (width, state.scc) {
                (Width::Both, _) => {
                    let (high, by_high) = (read(base, 1)?, read(amount, 1)?.known().value()?);
                    let from = self.table.exactly(low, Half::Low)?;
                    self.table.exactly(high, Half::High).filter(|&same| same == from)?;
                    both_halves(add, moved(from, wide(by, by_high)))
                }
                (Width::Low, _) => {
                    let from = self.table.exactly(low, Half::Low)?;
                    *scc = Scc::Carry { from, by, subtract };
                    vec![Built {
                        register,
                        half: Half::Low,
                        address: moved(from, by as i32 as u64),
                    }]
                }
                (Width::High, Scc::Carry { from, by: by_low, subtract: same })
                    if same == subtract =>
                {
                    self.table.exactly(low, Half::High).filter(|&same| same == from)?;
                    vec![Built {
                        register,
                        half: Half::High,
                        address: moved(from, wide(by_low, by)),
                    }]
                }
                _ => return None,
            })
        };
        let built = sum(Slot::Src0, Slot::Src1);
        built.or_else(|| (!subtract).then(|| sum(Slot::Src1, Slot::Src0))?).unwrap_or_default()
    }

    /// Follows constants through scalar arithmetic.
    fn fold(&mut self, state: &State, op: &Instruction, writes: &mut Writes, scc: &mut Scc) {
        let part = opcodes::part(op);
        let result = match part {
            Part::GetReg => Known::new(!(Field { offset: 0, ..Field::named_by(op) }).mask(), 0),
            Part::Fold(fold) => {
                let [a, b] =
                    [Slot::Src0, Slot::Src1].map(|slot| self.source(state, op, slot).known());
                folded(fold, op, a, b, scc).unwrap_or_default()
            }
            _ => return,
        };
        if let Some(Value::Scalar(sgpr)) = op.operand(Slot::Dst).map(|operand| operand.value) {
            writes.push((Location::Sgpr(sgpr), Content::Number(result)));
        }
    }

    /// Notes the code addresses that an instruction takes as plain numbers or stores.
    fn consume(&mut self, state: &State, user: &Instruction, banks: Banks) -> Option<Misuse> {
        let mut misuse = None;
        let is_memory = matches!(user.unit(), Unit::Smem | Unit::Vmem | Unit::Lds | Unit::Tensor);
        for access in user.accesses(banks).filter(|access| access.kind == AccessKind::Read) {
            for content in state.within(access.first, access.count.into()) {
                let places = self.table.places(content);
                let labels = || places.members.intersection(&self.labels);
                self.escaped.extend(labels());
                let mut members = places.members.iter().copied();
                let dispatches = !places.open && places.members.intersection(&self.pcs).count() > 1;
                let (kind, address) = match access.slot {
                    Some(Slot::Data0 | Slot::Data1) if opcodes::is_private(user) => continue,
                    Some(Slot::Data0 | Slot::Data1) => {
                        self.published.extend(labels());
                        (AddressUse::Stored, members.find(|at| !self.labels.contains(at)))
                    }
                    _ if dispatches => (AddressUse::Dispatch, members.next()),
                    _ if opcodes::part(user) == Part::Opaque => {
                        // Functions keep their identities, but nothing says that a PC does.
                        let is_test = !is_memory;
                        (
                            AddressUse::Offset,
                            members.find(|at| is_test && !self.labels.contains(at)),
                        )
                    }
                    Some(Slot::Saddr) if !places.open && members.len() == 1 => {
                        (AddressUse::Loaded, members.next())
                    }
                    _ if is_memory || user.mnemonic().contains("add") || places.open => {
                        (AddressUse::Offset, members.next())
                    }
                    _ => (AddressUse::Computed, members.next()),
                };
                misuse = address.map(|address| Misuse { kind, address }).or(misuse);
            }
        }
        misuse
    }

    /// MODE after an instruction that writes it. The banks are no part of the result.
    fn mode_after(&mut self, state: &State, write: &Instruction) -> Known {
        let immediate = write.modifier(Modifier::Simm16) & 15;
        let nibble = |at: u32| {
            state.mode.monotone(Known::NOTHING, |mode, _| mode & !(15 << at) | immediate << at)
        };
        match write.mnemonic() {
            "s_round_mode" => nibble(hwreg::ROUND_32.offset),
            "s_denorm_mode" => nibble(hwreg::DENORM_32.offset),
            "s_set_vgpr_msb" => state.mode,
            _ => {
                let mode = self.setreg(state, write, state.mode);
                Known::new(mode.mask & !hwreg::BANK_BITS, mode.bits)
            }
        }
    }

    fn setreg(&mut self, state: &State, setreg: &Instruction, mode: Known) -> Known {
        mode.monotone(self.source(state, setreg, Slot::Src0).known(), |mode, source| {
            hwreg::mode_after_setreg(setreg, self.model, Word(mode), Word(source)).0
        })
    }

    /// The banks after `instruction`, given the state before it.
    pub fn banks_after(
        &mut self,
        state: &State,
        instruction: &Instruction,
        banks: Option<Banks>,
    ) -> Option<Banks> {
        match opcodes::part(instruction) {
            Part::Quiet if instruction.mnemonic() == "s_set_vgpr_msb" => {
                hwreg::banks_after(instruction, self.model, Banks(0))
            }
            Part::SetReg if Field::set_by(instruction).is_some_and(|f| f.id == hwreg::MODE) => {
                let before = banks.map(|banks| Known::new(hwreg::BANK_BITS, banks.to_mode()));
                let mode = self.setreg(state, instruction, before.unwrap_or_default());
                (!mode.mask & hwreg::BANK_BITS == 0).then(|| Banks::from_mode(mode.bits))
            }
            _ => banks,
        }
    }
}

/// The write of `content` to one dword of a destination. In a VGPR, only code addresses are followed.
fn placed(
    destination: Operand,
    banks: Banks,
    dword: u8,
    content: Content,
) -> Option<(Location, Content)> {
    let location = match (destination.value, destination.vgpr(banks), content) {
        (Value::Scalar(first), ..) if first != Sgpr::NULL => Location::Sgpr(Sgpr(first.0 + dword)),
        (_, Some(first), Content::Code(..)) => {
            Location::Vgpr(Vgpr(first.0 + u16::from(dword)), None)
        }
        _ => return None,
    };
    Some((location, content))
}

fn is_scalar(instruction: &Instruction) -> bool {
    matches!(instruction.unit(), Unit::Salu | Unit::Control | Unit::Smem | Unit::Tensor)
}

/// `address`, written to the destination pair of `instruction`.
pub(super) fn both_halves(instruction: &Instruction, address: u64) -> Vec<Built> {
    match instruction.operand(Slot::Dst).map(|operand| operand.value) {
        Some(Value::Scalar(first)) if first != Sgpr::NULL => vec![
            Built { register: first, half: Half::Low, address },
            Built { register: Sgpr(first.0 + 1), half: Half::High, address },
        ],
        _ => Vec::new(),
    }
}

fn folded(fold: Fold, op: &Instruction, a: Known, b: Known, scc: &mut Scc) -> Option<Known> {
    Some(match fold {
        Fold::Constant => Known::exactly(op.modifier(Modifier::Simm16) as i16 as u32),
        Fold::And => a.monotone(b, |a, b| a & b),
        Fold::AndNot => a.monotone(b.inverted(), |a, b| a & b),
        Fold::Or => a.monotone(b, |a, b| a | b),
        Fold::ShiftLeft => b.value().map(|_| a.monotone(b, u32::wrapping_shl))?,
        Fold::ShiftRight => b.value().map(|_| a.monotone(b, u32::wrapping_shr))?,
        Fold::Pack { high0, high1 } => {
            let half = |word: u32, high: bool| if high { word >> 16 } else { word & 0xffff };
            a.monotone(b, |a, b| half(a, high0) | half(b, high1) << 16)
        }
        Fold::Add { subtract, width: Width::Low | Width::Signed } => {
            let b = if subtract { b.value()?.wrapping_neg() } else { b.value()? };
            Known::exactly(a.value()?.wrapping_add(b))
        }
        Fold::Add { .. } => return None,
        Fold::Abs => Known::exactly((a.value()? as i32).unsigned_abs()),
        Fold::AtLeast | Fold::Below => {
            let below = (a.value()? as i32) < b.value()? as i32;
            *scc = Scc::Is(below == (fold == Fold::Below));
            return None;
        }
    })
}
