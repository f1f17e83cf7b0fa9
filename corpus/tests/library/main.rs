//! What the crate promises to a program that links it.

mod build_id;
mod layers;
mod released;
mod supervision;
