//! Files, processes and threads. Nothing here knows what a code object is.

mod digest;
mod error;
pub(crate) mod files;
mod output;
pub(crate) mod process;
mod supervisor;
pub(crate) mod workers;

pub use digest::Digest;
pub use error::{Error, Result};
pub use output::{Scratch, save, write_whole};
pub use process::{Limits, kill, own_resident_bytes, process_tree};
pub use supervisor::Supervisor;
