//! What is known of a wave at one point: scalar constants, MODE, and where code addresses are.

use std::collections::BTreeSet;

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::isa::{Register, Sgpr, Vgpr};
use rustc_hash::FxHashMap;

use super::footprint::{Vgprs, scalar_bits};
use super::graph::NodeId;

/// A register that may hold more addresses than this holds unlisted ones.
const MOST_PLACES: usize = 256;

/// The code addresses that a register may hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Places {
    pub members: BTreeSet<u64>,
    /// It may hold the address that this function returns to.
    pub returns: bool,
    /// It may hold some other return address, or one of too many to list.
    pub unlisted: bool,
    /// It may hold a value of unknown origin.
    pub open: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlacesId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

/// What depends on the small number that the node `selector` last read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cases {
    pub selector: NodeId,
    /// For each value of that number.
    pub contents: Vec<(u32, Content)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CasesId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    Number(Known),
    Code(Half, PlacesId),
    /// An address outside the code. It is kept only in case a transfer or a table takes it.
    Data(Half, u64),
    /// Of SCC: the carry out of moving the low half of the address `from`.
    Carry {
        from: u64,
        by: u32,
        subtract: bool,
    },
    Cases(CasesId),
}

impl Content {
    pub const UNKNOWN: Content = Content::Number(Known::ANY);

    pub fn known(self) -> Known {
        if let Content::Number(known) = self { known } else { Known::ANY }
    }
}

/// Holds each set of addresses once, so that contents are small and compare by id.
#[derive(Default)]
pub struct Table {
    sets: Vec<Places>,
    ids: FxHashMap<Places, PlacesId>,
    /// Each with what holds in all its cases.
    cases: Vec<(Cases, Content)>,
    case_ids: FxHashMap<Cases, CasesId>,
}

impl Table {
    pub fn code(&mut self, half: Half, places: Places) -> Content {
        let id = *self.ids.entry(places).or_insert_with_key(|places| {
            self.sets.push(places.clone());
            PlacesId(self.sets.len() as u32 - 1)
        });
        Content::Code(half, id)
    }

    pub fn one(&mut self, half: Half, address: u64) -> Content {
        self.code(half, Places { members: [address].into(), ..Places::default() })
    }

    pub fn by_case(&mut self, cases: Cases) -> Content {
        if let Some(&id) = self.case_ids.get(&cases) {
            return Content::Cases(id);
        }
        let all = cases.contents.iter().map(|case| case.1).reduce(|a, b| self.join(a, b));
        // Addresses that come from a table are never paired with the other side's. So they are marked
        // as unlisted, which makes any use undecided but a jump that is compared case by case.
        // Example: `s_add_nc_u64 s[4:5], s[4:5], s[6:7]` adds an entry to the PC. `s_set_pc_i64 s[4:5]`
        // may use the sum, but a store of s4 may write another number on A0.
        let all = all.map(|all| match all {
            Content::Code(half, _) => {
                self.code(half, Places { unlisted: true, ..Places::default() })
            }
            other => other,
        });
        let id = CasesId(self.cases.len() as u32);
        self.case_ids.insert(cases.clone(), id);
        self.cases.push((cases, all.unwrap_or(Content::UNKNOWN)));
        Content::Cases(id)
    }

    pub fn cases(&self, content: Content) -> Option<&Cases> {
        if let Content::Cases(id) = content { Some(&self.cases[id.0 as usize].0) } else { None }
    }

    /// `content` without its dependence on a selector.
    pub fn flat(&self, content: Content) -> Content {
        if let Content::Cases(id) = content { self.cases[id.0 as usize].1 } else { content }
    }

    pub fn places(&self, content: Content) -> &Places {
        static ANYTHING: Places =
            Places { members: BTreeSet::new(), returns: false, unlisted: false, open: true };
        match self.flat(content) {
            Content::Code(_, id) => &self.sets[id.0 as usize],
            _ => &ANYTHING,
        }
    }

    /// The code address of which `content` is certainly this half.
    pub fn exactly(&self, content: Content, half: Half) -> Option<u64> {
        let Places { members, returns, unlisted, open } = self.places(content);
        let certain = matches!(content, Content::Code(mine, _) if mine == half);
        members
            .first()
            .copied()
            .filter(|_| certain && members.len() == 1 && !(returns | unlisted | open))
    }

    /// The address, of code or data, that a pair certainly holds.
    pub fn address(&self, pair: [Content; 2]) -> Option<u64> {
        let (low, high) = match pair {
            [Content::Data(Half::Low, low), Content::Data(Half::High, high)] => (low, high),
            [low, high] => (self.exactly(low, Half::Low)?, self.exactly(high, Half::High)?),
        };
        (low == high).then_some(low)
    }

    /// `content` as another function sees it.
    pub fn abroad(&mut self, content: Content) -> Content {
        match (self.flat(content), self.places(content)) {
            (Content::Code(half, _), places) if places.returns => {
                self.code(half, Places { returns: false, unlisted: true, ..places.clone() })
            }
            (flat, _) => flat,
        }
    }

    pub fn join(&mut self, a: Content, b: Content) -> Content {
        if a == b {
            return a;
        }
        match (self.flat(a), self.flat(b)) {
            (Content::Code(half, _), other) | (other, Content::Code(half, _)) => {
                let (a, b) = (self.places(a), self.places(b));
                let is_mixed = !matches!(other, Content::Code(theirs, _) if theirs == half);
                let mut members = &a.members | &b.members;
                let unlisted = a.unlisted || b.unlisted || members.len() > MOST_PLACES;
                if members.len() > MOST_PLACES || a.is_lost() || b.is_lost() {
                    members = [Places::LOST].into();
                }
                let (returns, open) = (a.returns || b.returns, a.open || b.open || is_mixed);
                self.code(half, Places { members, returns, unlisted, open })
            }
            (a, b) => Content::Number(a.known().either(b.known())),
        }
    }
}

impl Places {
    /// The only member of a set that grew too large. No instruction starts there.
    pub const LOST: u64 = u64::MAX;

    pub fn is_lost(&self) -> bool {
        self.members.contains(&Places::LOST)
    }
}

/// A register, or one lane of a VGPR. The lanes of a VGPR sort directly after the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Sgpr(Sgpr),
    Scc,
    Vgpr(Vgpr, Option<u8>),
}

/// What a function has done to the registers of its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Custody {
    /// The scalar registers that hold what they held at entry.
    pub kept: u128,
    pub keeps_mode: bool,
    /// Where else the entry value of an SGPR is.
    pub saved: Vec<(Location, Sgpr)>,
    pub written: Vgprs,
    /// The VGPRs that it stored in private memory before it wrote them.
    pub stored: Vgprs,
    /// Its return address has gone where it is not followed, and may come back from there.
    pub has_lost_link: bool,
}

impl Custody {
    pub fn at_entry() -> Custody {
        let (saved, written, stored) = Default::default();
        Custody { kept: u128::MAX, keeps_mode: true, saved, written, stored, has_lost_link: false }
    }

    pub fn keeps(&self, sgpr: Sgpr) -> bool {
        self.kept & scalar_bits(Register::Sgpr(sgpr), 1) != 0
    }

    /// The SGPR whose entry value is at `location`.
    pub fn origin(&self, location: Location) -> Option<Sgpr> {
        match location {
            Location::Sgpr(sgpr) if self.keeps(sgpr) => Some(sgpr),
            _ => self.saved.iter().find(|saved| saved.0 == location).map(|saved| saved.1),
        }
    }

    pub fn put(&mut self, location: Location, origin: Sgpr) {
        match location == Location::Sgpr(origin) {
            true => self.kept |= scalar_bits(Register::Sgpr(origin), 1),
            false => self.saved.push((location, origin)),
        }
    }

    fn join(&mut self, other: &Custody) {
        self.kept &= other.kept;
        self.keeps_mode &= other.keeps_mode;
        self.saved.retain(|saved| other.saved.contains(saved));
        self.stored = self.stored & other.stored;
        self.written = self.written | other.written;
        self.has_lost_link |= other.has_lost_link;
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    /// In order of location. Whatever is absent is unknown.
    pub contents: Vec<(Location, Content)>,
    /// Without the banks.
    pub mode: Known,
    /// Some lane is certainly on.
    pub has_active_lane: bool,
    /// The PC has been read, and no address has been made of it yet.
    pub building: bool,
    /// Absent in a kernel, which returns to nobody.
    pub custody: Option<Box<Custody>>,
}

/// The locations of `count` registers.
pub fn locations(first: Register, count: u16) -> std::ops::Range<Location> {
    let vgpr = |number| Location::Vgpr(Vgpr(number), None);
    match first {
        Register::Sgpr(Sgpr(code)) => {
            Location::Sgpr(Sgpr(code))..Location::Sgpr(Sgpr(code + count as u8))
        }
        Register::Vgpr(Vgpr(number)) => vgpr(number)..vgpr(number + count),
        Register::Scc => Location::Scc..vgpr(0),
        Register::Mode => Location::Scc..Location::Scc,
    }
}

impl State {
    pub fn new(mode: Known, has_active_lane: bool) -> State {
        State { contents: Vec::new(), mode, has_active_lane, building: false, custody: None }
    }

    fn find(&self, location: Location) -> Result<usize, usize> {
        self.contents.binary_search_by_key(&location, |entry| entry.0)
    }

    pub fn get(&self, location: Location) -> Content {
        if location == Location::Sgpr(Sgpr::NULL) {
            return Content::Number(Known::exactly(0));
        }
        self.find(location).map_or(Content::UNKNOWN, |index| self.contents[index].1)
    }

    /// The number in a scalar register or MODE.
    pub fn known(&self, register: Register) -> Known {
        match register {
            Register::Sgpr(sgpr) => self.get(Location::Sgpr(sgpr)).known(),
            Register::Scc => match self.get(Location::Scc).known().value() {
                Some(scc) => Known::exactly(scc),
                None => Known::at_most(1),
            },
            Register::Mode => self.mode,
            Register::Vgpr(_) => Known::ANY,
        }
    }

    pub fn set(&mut self, location: Location, content: Content) {
        match (self.find(location), content == Content::UNKNOWN) {
            (Ok(index), true) => drop(self.contents.remove(index)),
            (Ok(index), false) => self.contents[index].1 = content,
            (Err(index), false) => self.contents.insert(index, (location, content)),
            (Err(_), true) => {}
        }
    }

    fn span(&self, first: Register, count: u16) -> std::ops::Range<usize> {
        let position = |location| self.contents.partition_point(|entry| entry.0 < location);
        let range = locations(first, count);
        // Most instructions write VGPRs, which come last and seldom hold anything known.
        if self.contents.last().is_none_or(|last| last.0 < range.start) {
            return 0..0;
        }
        position(range.start)..position(range.end)
    }

    /// Everything known to be in `count` registers, lanes included.
    pub fn within(&self, first: Register, count: u16) -> impl Iterator<Item = Content> {
        self.contents[self.span(first, count)].iter().map(|entry| entry.1)
    }

    pub fn forget(&mut self, first: Register, count: u16) {
        let span = self.span(first, count);
        if !span.is_empty() {
            self.contents.drain(span);
        }
        let Some(custody) = &mut self.custody else { return };
        custody.saved.retain(|saved| !locations(first, count).contains(&saved.0));
        match first {
            Register::Vgpr(first) => custody.written.add(first, count),
            _ => custody.kept &= !scalar_bits(first, count as u8),
        }
    }

    /// Whether a register that may hold `places` is taken to hold this function's return address. An unknown
    /// value counts too, by the calling convention, if the return address went where it is not followed.
    ///
    /// Example: `v_writelane_b32 v40, s30, 0` saves the address, and v40 goes to the stack and back.
    /// The final `s_set_pc_i64 s[30:31]` then has an unknown target, and is still taken for a return.
    pub fn takes_for_return(&self, places: &Places) -> bool {
        let is_lost = self.custody.as_ref().is_some_and(|custody| custody.has_lost_link);
        let is_return = if places.open {
            places.returns || is_lost
        } else {
            places.returns && !places.unlisted
        };
        is_return && places.members.is_empty()
    }

    pub fn holds_addresses(&self) -> bool {
        self.contents.iter().any(|entry| matches!(entry.1, Content::Code(..) | Content::Cases(_)))
    }

    /// Merges in another path, and returns whether anything changed. With `widens`, a number that
    /// changes is forgotten: a loop's counter would otherwise take a turn for each of its values.
    pub fn join(&mut self, other: &State, table: &mut Table, widens: bool) -> bool {
        if self == other {
            return false;
        }
        let mut joined = State {
            contents: Vec::with_capacity(self.contents.len()),
            mode: self.mode.either(other.mode),
            has_active_lane: self.has_active_lane && other.has_active_lane,
            building: self.building && other.building,
            custody: self.custody.clone(),
        };
        if let (Some(mine), Some(theirs)) = (&mut joined.custody, &other.custody) {
            mine.join(theirs);
        }
        let added = other.contents.iter().filter(|entry| self.find(entry.0).is_err());
        for (location, mine) in
            self.contents.iter().copied().chain(added.map(|it| (it.0, Content::UNKNOWN)))
        {
            match table.join(mine, other.get(location)) {
                either @ Content::Number(_) if widens && either != mine => {}
                either => joined.set(location, either),
            }
        }
        let changed = joined != *self;
        *self = joined;
        changed
    }
}
