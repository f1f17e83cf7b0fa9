//! Code objects, containers and translator runs for rjcheck.
//!
//! [`validation`] checks a translated file against its source, [`container`] and [`code_object`]
//! read such files, and [`launch`] runs their kernels. The hidden modules serve the `rjcheck`
//! command, and may change in any release.
//!
//! ```
//! use rjcheck_corpus::validation::{Selection, validate};
//! use rjcheck_equivalence::{Options, Verdict, program::Validator};
//! # use rjcheck_corpus::qualify::{FloatMode, Kernel};
//! # let object = |code: &str| {
//! #     let text = format!("{code}\nglobal_store_b32 v0, v1, s[0:1]\ns_endpgm");
//! #     let words = rjcheck_semantics::isa::assemble(&text).unwrap().words;
//! #     let float_mode = FloatMode::Default;
//! #     Kernel { name: "triple".into(), words, vgprs: 2, sgprs: 2, float_mode }.to_elf()
//! # };
//!
//! // The bytes of two code objects, as `std::fs::read` gives them.
//! let b0: Vec<u8> = object("v_mul_lo_u32 v1, 3, v0");
//! let a0: Vec<u8> = object("v_lshl_add_u32 v1, v0, 1, v0");
//!
//! // One validator serves many objects, and keeps its proofs.
//! let validator = Validator::new(Options::default());
//! let report = validate(&validator, &b0, &a0, &Selection::default())?.report;
//! assert_eq!(report.verdict, Verdict::Proved);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each folder uses only those before it in this order: system, objects, running, gate.
#[doc(hidden)]
pub mod gate;
mod objects;
mod running;
mod system;

pub use objects::{code_object, container, validation};
pub use running::launch;

#[doc(hidden)]
pub use gate::qualify;
#[doc(hidden)]
pub use objects::names;
#[doc(hidden)]
pub use running::{probe, rows};

#[doc(hidden)]
#[deprecated(since = "0.1.1", note = "renamed to `rows`")]
pub mod oracle {
    pub use crate::rows::*;
}
