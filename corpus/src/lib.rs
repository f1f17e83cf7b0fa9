//! Code objects, containers and translator runs for rjcheck.

pub mod code_object;
pub mod container;
#[doc(hidden)]
pub mod gate;
#[doc(hidden)]
pub mod qualify;
pub mod validation;
