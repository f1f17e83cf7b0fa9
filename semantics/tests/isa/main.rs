//! Tests of the instruction table. LLVM 22 is the reference for encodings and syntax.

mod bits;
mod decoding;
mod effects;
mod footprint;
mod llvm;
mod samples;
mod sweep;
mod syntax;
mod wave;

use rjcheck_semantics::isa::{Instruction, assemble};

fn words(text: &str) -> Vec<u32> {
    assemble(text).unwrap_or_else(|error| panic!("`{text}`: {error}")).words
}

fn instruction(text: &str) -> Instruction {
    Instruction::decode(&words(text)).unwrap()
}
