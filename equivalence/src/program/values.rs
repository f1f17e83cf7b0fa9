//! What is known of a wave at one point: scalar constants, MODE, and where code addresses are.

use std::collections::BTreeSet;

use rjcheck_semantics::isa::{Register, Sgpr, Vgpr};
use rustc_hash::FxHashMap;

use super::known::Known;

/// The code addresses that a register may hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Places {
    pub members: BTreeSet<u64>,
    /// It may also hold a value of unknown origin.
    pub open: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PlacesId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Number(Known),
    Code(Half, PlacesId),
    /// An address outside the code. It is kept only in case a transfer takes it.
    Data(Half, u64),
}

impl Content {
    pub const UNKNOWN: Content = Content::Number(Known::NOTHING);

    pub fn known(self) -> Known {
        match self {
            Content::Number(known) => known,
            Content::Code(..) | Content::Data(..) => Known::NOTHING,
        }
    }
}

/// Holds each set of addresses once, so that contents are small and compare by id.
#[derive(Default)]
pub(super) struct PlaceTable {
    sets: Vec<Places>,
    ids: FxHashMap<Places, PlacesId>,
}

impl PlaceTable {
    fn intern(&mut self, half: Half, places: Places) -> Content {
        let id = *self.ids.entry(places).or_insert_with_key(|places| {
            self.sets.push(places.clone());
            PlacesId(self.sets.len() as u32 - 1)
        });
        Content::Code(half, id)
    }

    pub fn one(&mut self, half: Half, address: u64) -> Content {
        self.intern(half, Places { members: [address].into(), open: false })
    }

    pub fn places(&self, content: Content) -> &Places {
        static ANYTHING: Places = Places { members: BTreeSet::new(), open: true };
        match content {
            Content::Code(_, id) => &self.sets[id.0 as usize],
            Content::Number(_) | Content::Data(..) => &ANYTHING,
        }
    }

    /// The address of which `content` is certainly this half.
    pub fn exactly(&self, content: Content, half: Half) -> Option<u64> {
        let Places { members, open } = self.places(content);
        let certain = matches!(content, Content::Code(mine, _) if mine == half) && !open;
        members.first().copied().filter(|_| certain && members.len() == 1)
    }

    pub fn join(&mut self, a: Content, b: Content) -> Content {
        match (a, b) {
            _ if a == b => a,

            (Content::Code(half, _), other) | (other, Content::Code(half, _)) => {
                let (a, b) = (self.places(a), self.places(b));
                let mixed = !matches!(other, Content::Code(theirs, _) if theirs == half);
                let open = a.open || b.open || mixed;
                self.intern(half, Places { members: &a.members | &b.members, open })
            }
            _ => Content::Number(a.known().join(b.known())),
        }
    }
}

/// A register, or one lane of a VGPR. The lanes of a VGPR sort directly after the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Location {
    Sgpr(Sgpr),
    Vgpr(Vgpr, Option<u8>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Scc {
    #[default]
    Unknown,
    Is(bool),
    /// The carry out of moving the low half of the address `from`.
    Carry {
        from: u64,
        by: u32,
        subtract: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct State {
    /// In order of location. Whatever is absent is unknown.
    contents: Vec<(Location, Content)>,
    pub scc: Scc,
    pub mode: Known,
    /// Some lane is certainly on.
    pub has_active_lane: bool,
    /// The PC has been read, and no address has been made of it yet.
    pub building: bool,
}

impl State {
    pub fn at_entry(mode: Known, has_active_lane: bool) -> State {
        State { mode, has_active_lane, ..State::default() }
    }

    fn find(&self, location: Location) -> Result<usize, usize> {
        self.contents.binary_search_by_key(&location, |entry| entry.0)
    }

    pub fn get(&self, location: Location) -> Content {
        self.find(location).map_or(Content::UNKNOWN, |index| self.contents[index].1)
    }

    pub fn sgpr(&self, sgpr: Sgpr) -> Content {
        if sgpr == Sgpr::NULL {
            return Content::Number(Known::exactly(0));
        }
        self.get(Location::Sgpr(sgpr))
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
        let (start, end) = match first {
            Register::Sgpr(Sgpr(code)) => {
                (Location::Sgpr(Sgpr(code)), Location::Sgpr(Sgpr(code + count as u8)))
            }
            Register::Vgpr(Vgpr(number)) => {
                (Location::Vgpr(Vgpr(number), None), Location::Vgpr(Vgpr(number + count), None))
            }
            Register::Scc | Register::Mode => return 0..0,
        };
        let position = |location| self.contents.partition_point(|entry| entry.0 < location);
        position(start)..position(end)
    }

    /// Everything known to be in `count` registers, lanes included.
    pub fn within(&self, first: Register, count: u16) -> impl Iterator<Item = Content> {
        self.contents[self.span(first, count)].iter().map(|entry| entry.1)
    }

    pub fn forget(&mut self, first: Register, count: u16) {
        self.contents.drain(self.span(first, count));
    }

    pub fn holds_code(&self) -> bool {
        self.contents.iter().any(|entry| matches!(entry.1, Content::Code(..)))
    }

    /// Merges in another path. Returns whether anything changed.
    pub fn join(&mut self, other: &State, table: &mut PlaceTable) -> bool {
        let mut joined = State {
            contents: Vec::with_capacity(self.contents.len()),
            scc: if self.scc == other.scc { self.scc } else { Scc::Unknown },
            mode: self.mode.join(other.mode),
            has_active_lane: self.has_active_lane && other.has_active_lane,
            building: self.building && other.building,
        };
        for &(location, _) in self.contents.iter().chain(&other.contents) {
            joined.set(location, table.join(self.get(location), other.get(location)));
        }
        let changed = joined != *self;
        *self = joined;
        changed
    }
}
