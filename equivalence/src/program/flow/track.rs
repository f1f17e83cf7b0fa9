//! The effect of one instruction on what is known of a wave.

use std::collections::BTreeSet;

use rjcheck_semantics::bits::{self, Known};
use rjcheck_semantics::hwreg::{self, BANK_BITS};
use rjcheck_semantics::isa::{
    Access, AccessKind, Banks, Instruction, Op, Operand, Register, Segment, Sgpr, Slot, Unit,
    Value, Vgpr,
};
use rjcheck_semantics::model::{Fact, Facts, Model, Stepping};

use super::convention;
use super::footprint::Vgprs;
use super::graph::{AddressUse, Built, Misuse, Node, Notes};
use super::roles::{self, Role, Width, segment};
use super::values::{Content, Half, Location, Places, State, Table};
use crate::program::image::Image;

pub struct Tracker<'a> {
    pub image: &'a Image<'a>,
    model: &'a Model,
    stepping: Stepping,
    /// Numbers are followed through all scalar arithmetic, and not only while an address is built.
    pub is_thorough: bool,
    pub table: Table,
    /// Code addresses made by adding to the PC: functions and labels.
    labels: BTreeSet<u64>,
    pub escaped: BTreeSet<u64>,
    pub assumptions: Facts,
}

/// What an instruction turned out to do.
#[derive(Default)]
pub struct Effect {
    pub writes: Vec<(Location, Content)>,
    pub notes: Notes,
    /// MODE afterwards, banks included, if it may have changed.
    pub mode: Option<Known>,
}

pub const ANY_VGPR: (Register, u16) = (Register::Vgpr(Vgpr(0)), 2048);

impl<'a> Tracker<'a> {
    pub fn new(
        image: &'a Image<'a>,
        model: &'a Model,
        stepping: Stepping,
        is_thorough: bool,
    ) -> Self {
        let (table, labels, escaped, assumptions) = Default::default();
        Tracker { image, model, stepping, is_thorough, table, labels, escaped, assumptions }
    }

    /// What a node that is no transfer writes, where that is known.
    pub fn effect(&mut self, state: &State, node: &Node, instruction: &Instruction) -> Effect {
        let mut effect = Effect::default();
        let (banks, holds_addresses) = (node.banks.unwrap_or_default(), state.holds_addresses());
        let is_scalar = matches!(instruction.unit(), Unit::Salu | Unit::Control);
        if !is_scalar && !holds_addresses {
            return effect;
        }
        for half in instruction.parts() {
            let writes = &mut effect.writes;
            let role = if node.is_patched { Role::Other } else { Role::of(&half) };
            let is_followed = match role {
                Role::GetPc => {
                    effect.notes.built = both_halves(&half, node.end());
                    let is_kept = half.operand(Slot::Dst).and_then(writable).is_some();
                    let misuse = Misuse { kind: AddressUse::Computed, address: node.end() };
                    effect.notes.misuse =
                        (is_kept && effect.notes.built.is_empty()).then_some(misuse);
                    true
                }
                Role::Move => self.copy(state, &half, banks, writes).is_some(),
                Role::ShiftDown => self.high_half(state, &half, banks, writes).is_some(),
                Role::ReadLane | Role::WriteLane => {
                    self.copy_lane(state, &half, banks, writes).is_some()
                }
                Role::Add { .. } | Role::SignExtend if holds_addresses => {
                    effect.notes.built =
                        self.offset(state, &half, role, writes).unwrap_or_default();
                    !effect.notes.built.is_empty()
                }
                _ => false,
            };
            let is_address = |write: &(_, Content)| !self.table.places(write.1).members.is_empty();
            effect.notes.unstashes = role == Role::ReadLane && effect.writes.iter().any(is_address);
            if !is_followed && holds_addresses {
                effect.notes.misuse = self.consume(state, &half, banks).or(effect.notes.misuse);
            }
            let sets_mode = || {
                hwreg::Field::set_by(&half).is_some()
                    || half.unit() == Unit::Control
                        && half.accesses(banks).any(|it| it.first == Register::Mode)
            };
            if is_scalar
                && !is_followed
                && !node.is_patched
                && (self.is_thorough || state.building || sets_mode())
            {
                self.fold(state, node, &half, &mut effect);
            }
            for &Built { register, half, address } in &effect.notes.built {
                let is_sum = matches!(role, Role::Add { .. });
                let content = match self.image.is_code(address) || !is_sum {
                    true => self.table.one(half, address),
                    false => Content::Data(half, address),
                };
                self.labels.extend(is_sum.then_some(address));
                effect.writes.push((Location::Sgpr(register), content));
            }
        }
        effect
    }

    /// Follows numbers through scalar arithmetic, by the instruction's own semantics.
    fn fold(&mut self, state: &State, node: &Node, instruction: &Instruction, effect: &mut Effect) {
        let read = |register| match (register, node.banks) {
            (Register::Mode, Some(banks)) => state.mode.with_banks(banks),
            _ => state.known(register),
        };
        let Some(outcome) = bits::execute(instruction, self.model, self.stepping, read) else {
            return;
        };
        for (register, known) in outcome.written {
            match register {
                Register::Sgpr(sgpr) => {
                    effect.writes.push((Location::Sgpr(sgpr), Content::Number(known)))
                }
                Register::Scc if known.value().is_some() => {
                    effect.writes.push((Location::Scc, Content::Number(known)));
                }
                Register::Mode => effect.mode = Some(known),
                _ => {}
            }
        }
    }

    /// Makes the writes of `effect`, and forgets what else the node may write. Returns the banks after it.
    pub fn apply(
        &mut self,
        state: &mut State,
        node: &Node,
        (instruction, accesses): (&Instruction, &[Access]),
        effect: &Effect,
    ) -> Option<Banks> {
        let (mut banks, role) = (node.banks.unwrap_or_default(), Role::of(instruction));
        let copied = state.custody.as_ref().map(|custody| {
            let copies = exact_copies(state, instruction, banks).into_iter().flatten();
            Vec::from_iter(copies.filter_map(|(to, from)| Some((to, custody.origin(from)?))))
        });
        let one_lane = (role == Role::WriteLane).then(|| lane_of(state, instruction)).flatten();
        let mut are_banks_known = node.banks.is_some();
        if state.custody.is_some() && segment(instruction) == Some(Segment::Scratch) {
            self.save(state, instruction, banks);
        }
        for access in accesses.iter().filter(|access| access.kind != AccessKind::Read) {
            match (access.first, &mut state.custody) {
                (Register::Mode, custody) => {
                    custody.iter_mut().for_each(|custody| custody.keeps_mode = false);
                    let mode = effect.mode.unwrap_or(Known::ANY);
                    state.mode = Known::masked(mode.ones, (mode.zeros | mode.ones) & !BANK_BITS);
                    are_banks_known = mode.bits(BANK_BITS).is_some();
                    banks = Banks::from_mode(mode.ones);
                }
                (Register::Vgpr(vgpr), custody) if one_lane.is_some() => {
                    let lane = Location::Vgpr(vgpr, one_lane);
                    if let Some(custody) = custody {
                        custody.written.add(vgpr, 1);
                        custody.saved.retain(|saved| saved.0 != lane);
                    }
                    state.set(lane, Content::UNKNOWN);
                }
                (first @ Register::Sgpr(_), _)
                    if access.kind == AccessKind::PartialWrite && role != Role::Move =>
                {
                    self.lose_sight(state, (first, access.count.into()));
                    state.forget(first, access.count.into());
                }
                (first, _) => self.clobber(state, (first, access.count.into())),
            }
            state.has_active_lane &= access.first != Register::Sgpr(Sgpr::EXEC_LO);
            if let (Register::Vgpr(first), Some(custody)) = (access.first, &mut state.custody)
                && segment(instruction) == Some(Segment::Scratch)
            {
                let saved = custody.stored & convention::preserved_vgprs();
                let restored = Vgprs::run(first, access.count.into()) & saved;
                custody.written = custody.written - restored;
            }
        }
        effect.writes.iter().for_each(|&(location, content)| state.set(location, content));
        if let (Some(custody), Some(copied)) = (&mut state.custody, copied) {
            copied.into_iter().for_each(|(location, origin)| custody.put(location, origin));
        }
        let is_vector =
            !matches!(instruction.unit(), Unit::Salu | Unit::Control | Unit::Smem | Unit::Tensor);
        if is_vector && (node.banks.is_none() || instruction.indexes_registers()) {
            self.clobber(state, ANY_VGPR);
        } else if instruction.indexes_registers() {
            self.clobber(state, (Register::Sgpr(Sgpr(0)), Sgpr::NULL.0.into()));
        }
        let is_complete =
            |built: &Built| built.half == Half::High && matches!(role, Role::Add { .. });
        state.building |= role == Role::GetPc;
        state.building &= !effect.notes.built.iter().any(is_complete);
        are_banks_known.then_some(banks)
    }

    pub fn clobber(&mut self, state: &mut State, (first, count): (Register, u16)) {
        // The old value may survive: a VGPR keeps it in the lanes that are off, and a write that M0
        // indexes changes only some of these registers. So a label or function that was there escapes.
        // Example: v1 holds the address of a function. After `v_mov_b32 v1, 0`, `v_readlane_b32` can
        // still get it from a lane that was off, so the function must be checked as an entry point.
        if state.within(first, count).next().is_some()
            && (matches!(first, Register::Vgpr(_)) || count > 32)
        {
            self.lose_sight(state, (first, count));
        }
        state.forget(first, count);
    }

    /// What these registers hold lives on where it is not followed.
    fn lose_sight(&mut self, state: &mut State, (first, count): (Register, u16)) {
        let holds_link = state.within(first, count).any(|it| self.table.places(it).returns);
        state.within(first, count).for_each(|content| self.let_escape(content));
        state.custody.iter_mut().for_each(|custody| custody.has_lost_link |= holds_link);
    }

    /// Notes what a function stores with an `access` to its private memory.
    fn save(&mut self, state: &mut State, access: &Instruction, banks: Banks) {
        let Some(data) = access.operand(Slot::Data0) else { return };
        let Some((first, count)) = data.vgpr(banks).zip(Some(data.dwords.into())) else { return };
        self.lose_sight(state, (Register::Vgpr(first), count));
        if let Some(custody) = &mut state.custody {
            custody.stored = custody.stored | (Vgprs::run(first, count) - custody.written);
        }
    }

    pub fn are_labels(&self, places: &Places) -> bool {
        places.members.is_subset(&self.labels)
    }

    pub fn let_escape(&mut self, content: Content) {
        let places = self.table.places(content);
        self.escaped.extend(
            places.members.iter().filter(|&at| self.labels.contains(at) || places.is_lost()),
        );
    }

    /// One dword of an operand.
    pub fn read(&mut self, state: &State, operand: Operand, banks: Banks, dword: u8) -> Content {
        match (operand.value, operand.vgpr(banks), operand.constant()) {
            (Value::Scalar(Sgpr::NULL), ..) => state.get(Location::Sgpr(Sgpr::NULL)),
            (Value::Scalar(first), ..) => state.get(Location::Sgpr(Sgpr(first.0 + dword))),
            (_, Some(first), _) => {
                let lanes = state.within(Register::Vgpr(Vgpr(first.0 + u16::from(dword))), 1);
                lanes.fold(Content::UNKNOWN, |all, lane| self.table.join(all, lane))
            }
            (.., Some(bits)) => Content::Number(Known::exactly((bits >> (32 * dword)) as u32)),
            _ => Content::UNKNOWN,
        }
    }

    /// Both dwords of a scalar operand.
    pub fn pair(
        &mut self,
        state: &State,
        instruction: &Instruction,
        slot: Slot,
    ) -> Option<[Content; 2]> {
        let operand = instruction.operand(slot)?;
        Some([0, 1].map(|dword| self.read(state, operand, Banks(0), dword)))
    }

    fn copy(
        &mut self,
        state: &State,
        mov: &Instruction,
        banks: Banks,
        writes: &mut Writes,
    ) -> Option<()> {
        let destination = mov.operand(Slot::Dst)?;
        let keeps = matches!(mov.op(), Op::S_CMOV_B32 | Op::S_CMOV_B64).then_some(destination);
        let sources = [mov.operand(Slot::Src0), mov.operand(Slot::Src1), keeps];
        sources.iter().flatten().all(|source| !source.neg && !source.abs).then_some(())?;
        for dword in 0..destination.dwords {
            let read = sources.map(|source| Some(self.read(state, source?, banks, dword)));
            let content = read.into_iter().flatten().reduce(|a, b| self.table.join(a, b))?;
            writes.extend(self.placed(destination, banks, dword, content));
        }
        Some(())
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
        let amount = self.read(state, shift.operand(amount)?, banks, 0);
        let high = self.read(state, shift.operand(value)?, banks, 1);
        (amount.known().value() == Some(32) && matches!(high, Content::Code(..))).then_some(())?;
        writes.extend(self.placed(shift.operand(Slot::Dst)?, banks, 0, high));
        Some(())
    }

    fn copy_lane(
        &mut self,
        state: &State,
        copy: &Instruction,
        banks: Banks,
        writes: &mut Writes,
    ) -> Option<()> {
        let (destination, source) = (copy.operand(Slot::Dst)?, copy.operand(Slot::Src0)?);
        let lane = lane_of(state, copy);
        let content = match source.vgpr(banks).filter(|_| lane.is_some()) {
            Some(vgpr) => match state.get(Location::Vgpr(vgpr, lane)) {
                Content::UNKNOWN => {
                    self.table.join(state.get(Location::Vgpr(vgpr, None)), Content::UNKNOWN)
                }
                exact => exact,
            },
            None => self.read(state, source, banks, 0),
        };
        writes.extend(match self.placed(destination, banks, 0, content) {
            Some((Location::Vgpr(vgpr, _), content)) => Some((Location::Vgpr(vgpr, lane), content)),
            other => other,
        });
        Some(())
    }

    /// The write of `content` to one dword of a destination. In a VGPR, only code addresses are followed.
    fn placed(
        &self,
        destination: Operand,
        banks: Banks,
        dword: u8,
        content: Content,
    ) -> Option<(Location, Content)> {
        match (writable(destination), destination.vgpr(banks), self.table.flat(content)) {
            (Some(first), ..) => Some((Location::Sgpr(Sgpr(first.0 + dword)), content)),
            (_, Some(first), code @ Content::Code(..)) => {
                Some((Location::Vgpr(Vgpr(first.0 + u16::from(dword)), None), code))
            }
            _ => None,
        }
    }

    /// The halves that result from adding a constant to a known code address.
    fn offset(
        &mut self,
        state: &State,
        add: &Instruction,
        role: Role,
        writes: &mut Writes,
    ) -> Option<Vec<Built>> {
        let register = holds_address(add)?;
        let Role::Add { subtract, width } = role else {
            let [high, _] = self.pair(state, add, Slot::Src0).filter(|_| state.building)?;
            let address = self.table.exactly(high, Half::High)?;
            self.assumptions.insert(Fact::OpaqueAddresses);
            return Some(vec![Built { register, half: Half::High, address }]);
        };
        let (a, b) = (self.pair(state, add, Slot::Src0)?, self.pair(state, add, Slot::Src1)?);
        let is_reversed = !subtract && a[0].known().value().is_some();
        let (base, amount) = if is_reversed { (b, a) } else { (a, b) };
        let by = amount[0].known().value()?;
        let moved =
            |from: u64, by: u64| from.wrapping_add(if subtract { by.wrapping_neg() } else { by });
        let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        Some(match (width, state.get(Location::Scc)) {
            (Width::Both, _) => {
                let from =
                    self.table.address(base).filter(|_| matches!(base[0], Content::Code(..)))?;
                both_halves(add, moved(from, wide(by, amount[1].known().value()?)))
            }
            (Width::Low, _) => {
                let from = self.table.exactly(base[0], Half::Low)?;
                writes.push((Location::Scc, Content::Carry { from, by, subtract }));
                vec![Built { register, half: Half::Low, address: moved(from, by as i32 as u64) }]
            }
            (Width::High, Content::Carry { from, by: by_low, subtract: same })
                if same == subtract =>
            {
                self.table.exactly(base[0], Half::High).filter(|&same| same == from)?;
                vec![Built { register, half: Half::High, address: moved(from, wide(by_low, by)) }]
            }
            _ => return None,
        })
    }

    /// Notes the code addresses that an instruction takes as plain numbers, compares or stores.
    fn consume(&mut self, state: &State, user: &Instruction, banks: Banks) -> Option<Misuse> {
        let mut misuse = None;
        let is_test = user.compare().is_some_and(|compare| compare.tests_equality());
        for access in user.accesses(banks).filter(|access| access.kind == AccessKind::Read) {
            for content in state.within(access.first, access.count.into()) {
                let places = self.table.places(content);
                let is_unlisted = places.returns || places.unlisted;
                let mut members = places.members.iter().copied();
                let mut pcs = members.clone().filter(|at| !self.labels.contains(at));
                let has_more_pcs = pcs.clone().count() > 1;
                let is_data = matches!(access.slot, Some(Slot::Data0 | Slot::Data1));
                let (kind, address) = match access.slot {
                    _ if is_data && segment(user) == Some(Segment::Scratch) => {
                        self.escaped.extend(members);
                        continue;
                    }
                    _ if is_unlisted => (AddressUse::Unlisted, Some(0)),
                    _ if is_data => (AddressUse::Stored, pcs.next()),
                    _ if is_test && !places.open && has_more_pcs => {
                        (AddressUse::Dispatch, members.next())
                    }
                    // Pointers to functions and labels may be tested for equality, since `identities`
                    // checks that they compare alike on both sides. Nothing checks that for a bare PC.
                    // Example: `s_get_pc_i64 s[4:5]; s_cmp_eq_u32 s4, s6` may change its result when
                    // the code moves, so it is undecided.
                    _ if is_test => (AddressUse::Offset, pcs.next()),
                    Some(Slot::Saddr) if !places.open && members.len() == 1 => {
                        (AddressUse::Loaded, members.next())
                    }
                    _ if user.memory().is_some() || roles::adds(user) || places.open => {
                        (AddressUse::Offset, members.next())
                    }
                    _ => (AddressUse::Computed, members.next()),
                };
                if is_data || is_test {
                    self.let_escape(content);
                }
                let Some(address) = address else { continue };
                // A node records only one misuse, and `Stored` and `Loaded` may be accepted later. If
                // there are several, record one that never is, so that it cannot hide the others.
                // Example: `global_store_b32 v0, v1, s[0:1]` stores one of two PCs. If only the first
                // were recorded, and had not moved, the store would pass even if the second had.
                let is_alone = !has_more_pcs
                    && misuse.is_none_or(|it: Misuse| (it.kind, it.address) == (kind, address));
                misuse = Some(match kind {
                    AddressUse::Stored | AddressUse::Loaded if !is_alone => {
                        Misuse { kind: AddressUse::Computed, address }
                    }
                    _ => Misuse { kind, address },
                });
            }
        }
        misuse
    }
}

type Writes = Vec<(Location, Content)>;

/// The lane that `v_readlane` or `v_writelane` names.
fn lane_of(state: &State, copy: &Instruction) -> Option<u8> {
    let operand = copy.operand(Slot::Src1)?;
    let lane = match operand.value {
        Value::Scalar(sgpr) => state.known(Register::Sgpr(sgpr)).value()?,
        _ => operand.constant()? as u32,
    };
    Some(lane as u8 & 31)
}

/// Each location that `instruction` makes a copy of another, with that other.
fn exact_copies(
    state: &State,
    instruction: &Instruction,
    banks: Banks,
) -> [Option<(Location, Location)>; 2] {
    use Op::*;
    let location = |slot, dword| {
        let operand = instruction.operand(slot).filter(|operand| dword < operand.dwords)?;
        match operand.vgpr(banks) {
            Some(vgpr) => Some(Location::Vgpr(vgpr, Some(lane_of(state, instruction)?))),
            None => writable(operand).map(|first| Location::Sgpr(Sgpr(first.0 + dword))),
        }
    };
    match instruction.op() {
        S_MOV_B32 | S_MOV_B64 | V_READLANE_B32 | V_WRITELANE_B32 => {
            [0, 1].map(|dword| location(Slot::Dst, dword).zip(location(Slot::Src0, dword)))
        }
        _ => [None; 2],
    }
}

/// The first SGPR of an operand, unless writes to it do nothing.
fn writable(operand: Operand) -> Option<Sgpr> {
    let Value::Scalar(first) = operand.value else { return None };
    (first != Sgpr::NULL && !first.is_ttmp()).then_some(first)
}

/// The destination of `instruction`, if it is an ordinary SGPR. M0 and EXEC act on other instructions.
pub fn holds_address(instruction: &Instruction) -> Option<Sgpr> {
    writable(instruction.operand(Slot::Dst)?).filter(|&first| first < Sgpr::NULL)
}

/// `address`, written to the destination pair of `instruction`.
pub fn both_halves(instruction: &Instruction, address: u64) -> Vec<Built> {
    let halves = holds_address(instruction).map(|first| {
        [(first, Half::Low), (Sgpr(first.0 + 1), Half::High)].map(|(register, half)| Built {
            register,
            half,
            address,
        })
    });
    halves.into_iter().flatten().collect()
}
