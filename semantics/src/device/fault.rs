//! Why a run stopped early.

use crate::exec::Stop;
use crate::isa::{Instruction, Vgpr};
use crate::model::Fact;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// rjcheck does not know the result.
    #[error("{0}")]
    Unmodelled(String),
    #[error("cannot run on A0 ({}): {}", .0.name(), .0.statement())]
    Illegal(Fact),
    #[error("is out of range in lane {lane}: {access}")]
    OutOfRange { lane: usize, access: String },
    #[error("uses {vgpr}, but the kernel has only {allocated} VGPRs")]
    Unallocated { vgpr: Vgpr, allocated: u16 },
    #[error("was reached at the limit of {0} instructions; the code may loop forever")]
    StepLimit(u64),
    #[error("waits for a barrier that can never complete")]
    Deadlock,
    #[error("leads outside the code")]
    LeftCode,
    #[error("({0:#010x}) is not an instruction")]
    Undecodable(u32),
}

impl From<Stop> for Cause {
    fn from(stop: Stop) -> Cause {
        Cause::Unmodelled(stop.to_string())
    }
}

/// The instruction at which a run stopped, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// As the code object numbers it.
    pub address: u64,
    pub instruction: Option<Instruction>,
    pub workgroup: [u32; 3],
    pub wave: u32,
    pub cause: Cause,
}

impl Fault {
    /// The instruction and the cause, without their place.
    pub fn description(&self) -> String {
        match self.instruction {
            Some(instruction) => format!("`{instruction}` {}", self.cause),
            None => format!("the word there {}", self.cause),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { address, workgroup: [x, y, z], wave, .. } = self;
        write!(
            f,
            "at {address:#x}, in wave {wave} of workgroup {x},{y},{z}: {}",
            self.description()
        )
    }
}

impl std::error::Error for Fault {}
