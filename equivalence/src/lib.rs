//! Proves or refutes that gfx1250 A0 code matches its B0 original.

pub mod program;
