//! Whole programs: scanning one for what A0 cannot run, and validating a translated one.

mod image;

pub use image::{Image, Kernel, Referent, Relocation, Section};
