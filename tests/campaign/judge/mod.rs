//! The two opinions on a pair of programs.

pub mod checker;
mod launch;
pub mod runs;
