//! Everything around a wave: its entry state, memory, and whoever watches its effects.

use crate::domain::{Domain, Scalar};
use crate::float::Format;
use crate::isa::{MemoryKind, Modifier, Op, Opcode, Segment, Sgpr, Slot, Vgpr};
use crate::model::Fact;
use crate::word::Bit;
use std::fmt;

/// A scalar that the wave is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    Sgpr(Sgpr),
    Scc,
    Mode,
    /// A hardware register other than MODE, by id.
    Hardware(u8),
    /// A word of FLAT_SCRATCH_BASE.
    ScratchBase(u8),
    /// The high word of the LDS aperture.
    SharedBase,
    /// A word of the address at which the code lies.
    CodeAddress(u8),
    /// The bits of a NaN that no source gives.
    NanPayload,
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let half = |word: &u8| ["lo", "hi"][usize::from(word & 1)];
        match self {
            Input::Sgpr(sgpr) => sgpr.fmt(f),
            Input::Scc => f.write_str("scc"),
            Input::Mode => f.write_str("mode"),
            Input::Hardware(id) => write!(f, "hwreg{id}"),
            Input::ScratchBase(word) => write!(f, "scratch_base_{}", half(word)),
            Input::SharedBase => f.write_str("shared_base"),
            Input::CodeAddress(word) => write!(f, "code_address_{}", half(word)),
            Input::NanPayload => f.write_str("nan_payload"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Lds,
    Global,
    /// Private memory. Each lane has its own, so addresses are offsets within it.
    Scratch,
}

impl Space {
    pub const ALL: [Space; 3] = [Space::Lds, Space::Global, Space::Scratch];

    pub fn name(self) -> &'static str {
        ["lds", "global", "scratch"][self as usize]
    }
}

/// How an access reaches memory. One kind cannot stand in for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Route {
    Vector,
    /// Through the scalar cache, which vector stores do not update.
    Scalar,
    /// As half of an atomic exchange.
    Atomic,
}

/// One access of every active lane.
pub struct Transfer<D: Domain> {
    pub space: Space,
    pub route: Route,
    /// The low and the high word. Only global addresses use the high one; others wrap at 32 bits.
    pub address: [D::Vector; 2],
    /// 1, 2, or a multiple of 4.
    pub bytes: u8,
    pub lanes: Scalar<D>,
}

/// What an event does, apart from its data. Two events match only if this is equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// To an address outside the code.
    Jump,
    /// An access at addresses that were worked out, however the instruction formed them.
    Access {
        segment: Segment,
        kind: MemoryKind,
        bytes: u8,
        /// `scope`, `th` and `nv`.
        policy: [u32; 3],
    },
    /// An instruction that only its like can stand for.
    Instruction {
        op: Op,
        /// Every field but the offsets, which are data.
        modifiers: Vec<(Modifier, u32)>,
        /// Each operand that is present, with its dwords.
        operands: Vec<(Slot, u8)>,
        /// Source 0 is M0, which holds more of a barrier than a constant does.
        names_m0: bool,
    },
}

/// An effect that other waves or the host can see.
pub struct Event<D: Domain> {
    pub action: Action,
    pub scalars: Vec<Scalar<D>>,
    /// The lanes that take part, if it is a vector operation. It is never empty.
    pub lanes: Option<Scalar<D>>,
    pub vectors: Vec<D::Vector>,
    /// It is an access whose place is unknown. It may read and write private memory too, and no
    /// witness may lean on it.
    pub is_opaque: bool,
}

impl<D: Domain> Event<D> {
    /// An event of the wave as a whole.
    pub fn scalar(action: Action, scalars: Vec<Scalar<D>>) -> Self {
        Event { action, scalars, lanes: None, vectors: Vec::new(), is_opaque: false }
    }

    /// Whether the two can be compared word by word.
    pub fn is_like(&self, other: &Self) -> bool {
        let shape =
            |it: &Self| (it.scalars.len(), it.vectors.len(), it.lanes.is_some(), it.is_opaque);
        self.action == other.action && shape(self) == shape(other)
    }

    /// The memories that it may read or change.
    pub fn spaces(&self) -> &'static [Space] {
        if self.is_opaque { &Space::ALL } else { &[Space::Lds, Space::Global] }
    }
}

/// Something that must hold where an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Or else the instruction is illegal on A0.
    Legal(Fact),
    /// A WMMA needs a full EXEC.
    FullExec,
    /// Or else nothing is known of the result. The text says what went wrong.
    Defined(&'static str),
}

/// What an approximate instruction aims at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Function {
    Exp,
    Log,
    Rcp,
    Rsq,
    Sqrt,
    Sin,
    Cos,
    Tanh,
    DivScale,
    /// The lane's bit of the mask that `v_div_scale` writes.
    DivScaleFlag,
    DivFmas,
    DivFixup,
    TrigPreop,
    /// A result that the guide leaves open for these operands. The first input is the likeliest.
    Open,
}

/// What one result of an approximation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Precision {
    Narrow(Format),
    /// One word of an f64. Each input then comes as its low and its high word.
    Double {
        high: bool,
    },
}

/// One result of an instruction whose exact bits no source gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Approximation {
    /// Two opcodes may approximate one function differently.
    pub opcode: Opcode,
    pub function: Function,
    pub precision: Precision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    Workgroup,
    Cluster,
}

pub trait World<D: Domain> {
    /// Called once for each scalar register, when first read. Must always give the same answer.
    fn input(&mut self, input: Input) -> Scalar<D>;

    fn entry_vgpr(&mut self, vgpr: Vgpr) -> D::Vector;

    /// Dword `index` of the transfer; a narrower one is zero-extended. Inactive lanes get anything.
    fn load(&mut self, transfer: &Transfer<D>, index: u8) -> D::Vector;

    /// Lanes write in order, so the highest wins. Bytes at or past `limit` are dropped.
    fn store(&mut self, transfer: &Transfer<D>, data: &[D::Vector], limit: Option<u32>);

    /// After an event, its [`Event::spaces`] may hold anything.
    fn event(&mut self, event: Event<D>);

    /// Dword `index` of what the last event returned. A scalar result is in lane 0.
    fn reply(&mut self, index: u8) -> D::Vector;

    /// Whether `condition`, which is the same in all lanes, holds on the path being followed.
    fn decide(&mut self, condition: Bit<D::Value>) -> bool;

    /// `holds` is 0 in each lane that breaks `condition`, and 1 in the others.
    fn require(&mut self, condition: Condition, holds: &D::Vector);

    /// In each lane, `approximation` of that lane's `inputs` under the float bits of `mode`. A world
    /// without an answer stops the run.
    fn approximate(
        &mut self,
        _approximation: Approximation,
        _inputs: &[D::Vector],
        _mode: Scalar<D>,
    ) -> Option<D::Vector> {
        None
    }

    /// Whether this world holds every wave and all memory. Atomics, transfers and barriers then
    /// happen, instead of being events, and flat addresses have a known meaning.
    fn is_device(&self) -> bool {
        false
    }

    /// On a device, signals `barrier`. Returns whether this wave was first, if the barrier exists.
    fn signal(&mut self, _barrier: Barrier) -> Option<bool> {
        None
    }

    /// On a device, holds the wave after this instruction until `barrier` completes.
    fn wait(&mut self, _barrier: Barrier) {}
}
