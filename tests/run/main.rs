//! The emulator against other people's compilers, and the `run` and `probe` commands.

mod command;
mod common;
mod coverage;
mod kernels;
mod lanes;
mod late;
mod matrices;
mod modifiers;
mod opcodes;
mod probes;
mod proofs;
mod random_c;
mod tensors;
mod vectors;
