//! Floats as bit-vectors, with explicit rounding, denormal and overflow modes.

pub mod arithmetic;
pub mod convert;
mod format;
pub mod fp8;
mod round;

pub use format::*;
pub use round::{Control, Rounding, Unpacked};
