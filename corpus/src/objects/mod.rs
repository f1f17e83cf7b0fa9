//! Code objects: the containers that hold them, ELF in and out, and the check of one against another.

mod allowance;
pub mod code_object;
pub mod container;
pub mod names;
pub mod validation;
pub(crate) mod writer;
