//! Holds the float formats, their arithmetic and the reference WMMA sum to `rustc_apfloat`.

mod fused;
mod ieee;
mod oracle;
mod product;
mod small;
