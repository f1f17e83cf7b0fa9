//! The emulator against other people's compilers, and the `run` and `probe` commands.

mod command;
mod common;
mod coverage;
mod kernels;
mod lanes;
mod probes;
mod random_c;
