//! What a session can be asked, each with the method that answers it.

mod object;
mod pair;
mod rule;
mod run;
mod scan;

pub use object::ObjectQuestion;
pub use pair::PairQuestion;
pub use rule::RuleQuestion;
pub use run::{Emulation, KernelRun, Ran, RowsRun};
#[cfg(feature = "command")]
pub(crate) use run::{LDS_BYTES, VGPRS};
pub use scan::ScanQuestion;
