//! An entry state, written out: the words that are not 0.

use crate::InputError;
use crate::precondition::{integer, number, register};
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::isa::{Register, Vgpr};
use rjcheck_semantics::world::{Input, Space};
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// One word of what a wave is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cell {
    Input(Input),
    Lane(Vgpr, u8),
    /// The aligned dword at `address`, as it is after `epoch` events. Only private memory has lanes.
    Memory {
        space: Space,
        epoch: u16,
        lane: u8,
        address: u64,
    },
    Reply {
        event: u16,
        index: u8,
        lane: u8,
    },
    /// A word of a number that a rule leaves open.
    Parameter(u32),
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Cell::Input(input) => input.fmt(f),
            Cell::Lane(vgpr, lane) => write!(f, "{vgpr}[{lane}]"),
            Cell::Memory { space: Space::Scratch, lane, address, .. } => {
                write!(f, "scratch[{lane}][{address:#x}]")
            }
            Cell::Memory { space, epoch: 0, address, .. } => {
                write!(f, "{}[{address:#x}]", space.name())
            }
            Cell::Memory { space, epoch, address, .. } => {
                write!(f, "{}@{epoch}[{address:#x}]", space.name())
            }
            Cell::Reply { event, index, lane } => write!(f, "reply@{event}[{index}][{lane}]"),
            Cell::Parameter(index) => write!(f, "parameter[{index}]"),
        }
    }
}

/// Where a word of a witness is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Location {
    /// One lane of v0 to v1023.
    Vgpr {
        index: u16,
        lane: u8,
    },
    /// By the number that encodes it: 106 is VCC_LO, 125 is M0 and 126 is EXEC_LO.
    Sgpr {
        index: u8,
    },
    Scc,
    Mode,
    /// As it is after `epoch` events, such as barriers.
    Lds {
        address: u64,
        epoch: u16,
    },
    Global {
        address: u64,
        epoch: u16,
    },
    Scratch {
        address: u64,
        lane: u8,
    },
    /// A hardware register, or what an event takes or gives. The text beside it says which.
    Other,
}

impl Location {
    pub(crate) fn of_register(register: Register, lane: u8) -> Location {
        match register {
            Register::Vgpr(vgpr) => Location::Vgpr { index: vgpr.0, lane },
            Register::Sgpr(sgpr) => Location::Sgpr { index: sgpr.0 },
            Register::Scc => Location::Scc,
            Register::Mode => Location::Mode,
        }
    }
}

impl Cell {
    pub(crate) fn location(self) -> Location {
        match self {
            Cell::Lane(vgpr, lane) => Location::of_register(Register::Vgpr(vgpr), lane),
            Cell::Input(Input::Sgpr(sgpr)) => Location::Sgpr { index: sgpr.0 },
            Cell::Input(Input::Scc) => Location::Scc,
            Cell::Input(Input::Mode) => Location::Mode,
            Cell::Memory { space, epoch, lane, address } => match space {
                Space::Lds => Location::Lds { address, epoch },
                Space::Global => Location::Global { address, epoch },
                Space::Scratch => Location::Scratch { address, lane },
            },
            Cell::Input(_) | Cell::Reply { .. } | Cell::Parameter(_) => Location::Other,
        }
    }

    fn parse(text: &str) -> Option<Cell> {
        let mut parts = text.split('[');
        let head = parts.next()?;
        let indices = parts
            .map(|part| u64::try_from(integer(part.strip_suffix(']')?)?).ok())
            .collect::<Option<Vec<_>>>()?;
        let (name, epoch) = head
            .split_once('@')
            .map_or(Some((head, 0)), |(name, epoch)| Some((name, epoch.parse().ok()?)))?;
        let lane = |lane: u64| (lane < LANES as u64).then_some(lane as u8);
        let space = Space::ALL.into_iter().find(|space| space.name() == name);
        let words = (0..2).flat_map(|word| [Input::ScratchBase(word), Input::CodeAddress(word)]);
        let mut others =
            words.chain((0..64).map(Input::Hardware)).chain([Input::SharedBase, Input::NanPayload]);
        Some(match (register(name), space, &indices[..]) {
            (Some(Register::Vgpr(vgpr)), _, &[index]) => Cell::Lane(vgpr, lane(index)?),
            (Some(Register::Sgpr(sgpr)), _, []) => Cell::Input(Input::Sgpr(sgpr)),
            (Some(Register::Scc), _, []) => Cell::Input(Input::Scc),
            (Some(Register::Mode), _, []) => Cell::Input(Input::Mode),
            (_, Some(space @ Space::Scratch), &[index, address]) if address % 4 == 0 => {
                Cell::Memory { space, epoch: 0, lane: lane(index)?, address }
            }
            (_, Some(space @ (Space::Lds | Space::Global)), &[address]) if address % 4 == 0 => {
                Cell::Memory { space, epoch, lane: 0, address }
            }
            (.., &[index, of]) if name == "reply" => {
                Cell::Reply { event: epoch, index: index.try_into().ok()?, lane: lane(of)? }
            }
            (.., []) => Cell::Input(others.find(|input| input.to_string() == name)?),
            _ => return None,
        })
    }
}

/// An entry state in which all else is 0. It parses from text such as `exec=1 v2[0]=8 lds[0xc]=1`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State(pub(crate) BTreeMap<Cell, u32>);

impl State {
    #[doc(hidden)]
    pub fn cells(&self) -> impl Iterator<Item = (Cell, u32)> {
        self.0.iter().map(|(&cell, &word)| (cell, word))
    }

    #[doc(hidden)]
    pub fn get(&self, cell: Cell) -> u32 {
        self.0.get(&cell).copied().unwrap_or(0)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells: Vec<_> = self.0.iter().map(|(cell, bits)| format!("{cell}={bits:#x}")).collect();
        f.write_str(&cells.join(" "))
    }
}

impl FromStr for State {
    type Err = InputError;
    fn from_str(text: &str) -> Result<State, InputError> {
        let cell = |item: &str| {
            let (place, value) = item.split_once('=')?;
            Some((Cell::parse(place)?, number(value)?))
        };
        let bad = |item: &str| {
            InputError::new(format!(
                "`{item}` is not a setting such as exec=1, v2[0]=8 or lds[0xc]=1"
            ))
        };
        let text = text.to_ascii_lowercase();
        crate::list_items(&text)
            .map(|item| cell(item).ok_or_else(|| bad(item)))
            .collect::<Result<_, _>>()
            .map(State)
    }
}
