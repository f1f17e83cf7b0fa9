//! Running code on the emulator: whole kernels, fragments over rows, and probes of the hardware.

pub mod launch;
pub mod probe;
pub mod rows;
