//! The emulator against other people's compilers, and the `run` and `probe` commands.

mod common;
mod kernels;
mod random_c;
