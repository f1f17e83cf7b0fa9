//! Code objects, containers and translator runs for rjcheck.

mod allowance;
pub mod code_object;
pub mod container;
#[doc(hidden)]
pub mod gate;
pub mod launch;
#[doc(hidden)]
pub mod oracle;
#[doc(hidden)]
pub mod probe;
#[doc(hidden)]
pub mod qualify;
pub mod validation;
