//! Floats as bit-vectors, with explicit rounding, denormal and overflow modes.

pub mod arithmetic;
pub mod convert;
pub mod double;
mod format;
pub mod fp8;
mod limbs;
mod round;
pub mod scaled;

pub use format::*;
pub use round::{Control, Rounding, Unpacked};
