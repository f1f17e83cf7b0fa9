//! What a gfx1250 instruction is and does, on the B0 and A0 steppings. No solver, no files.
//!
//! [`isa`] decodes, encodes, parses and prints instructions, and [`model`] lists what is known and
//! assumed about the steppings. The hidden modules serve the other rjcheck crates, and may change
//! in any release.
//!
//! ```
//! use rjcheck_semantics::isa::{Instruction, assemble};
//! use rjcheck_semantics::model::{Fact, Model};
//!
//! let words = assemble("v_cvt_pk_fp8_f32 v0, v1, v2 clamp").unwrap().words;
//! let pack = Instruction::decode(&words).unwrap();
//! assert_eq!(rjcheck_semantics::forms::illegal_on_a0(&pack, &Model::default()), Some(Fact::E5m3));
//! ```

pub mod forms;
pub mod isa;
pub mod model;

#[doc(hidden)]
pub mod bits;
#[doc(hidden)]
pub mod cancel;
#[doc(hidden)]
pub mod descriptor;
#[doc(hidden)]
pub mod device;
#[doc(hidden)]
pub mod domain;
#[doc(hidden)]
pub mod exec;
#[doc(hidden)]
pub mod float;
#[doc(hidden)]
pub mod hazard;
#[doc(hidden)]
pub mod hwreg;
#[doc(hidden)]
pub mod lanes;
#[doc(hidden)]
pub mod matrix;
#[doc(hidden)]
pub mod wave;
#[doc(hidden)]
pub mod word;
#[doc(hidden)]
pub mod world;
