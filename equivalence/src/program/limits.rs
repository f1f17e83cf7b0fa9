//! The time and memory that one pair of programs may take.

use crate::Options;
use std::time::Instant;

/// About what a node takes, with its share of all that is computed for a graph.
const BYTES_PER_NODE: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exceeded {
    #[error("the time limit has passed")]
    Time,
    #[error("the check would pass the memory limit")]
    Memory,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub deadline: Option<Instant>,
    nodes: u64,
}

impl Limits {
    pub fn from_now(options: &Options) -> Limits {
        let deadline = options.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        Limits { deadline, nodes: options.memory_limit / BYTES_PER_NODE }
    }

    /// Whether work that holds this many `nodes` may go on.
    pub fn check(self, nodes: usize) -> Result<(), Exceeded> {
        rjcheck_semantics::cancel::checkpoint();
        match self.deadline {
            _ if nodes as u64 > self.nodes => Err(Exceeded::Memory),
            Some(deadline) if deadline <= Instant::now() => Err(Exceeded::Time),
            _ => Ok(()),
        }
    }
}
