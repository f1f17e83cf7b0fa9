//! Makes the B0 programs.

mod flight;
pub mod instructions;
pub mod programs;
pub mod rules;
