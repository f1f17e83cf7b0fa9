//! What a gfx1250 instruction is and does, on the B0 and A0 steppings.

pub mod isa;
