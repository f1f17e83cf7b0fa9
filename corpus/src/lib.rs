//! Code objects, containers and translator runs for rjcheck.

pub mod code_object;
pub mod container;
pub mod validation;
