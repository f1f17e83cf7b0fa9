//! Holds the float formats, their arithmetic and the reference WMMA sum to `rustc_apfloat`.

mod apfloat;
mod fused;
mod ieee;
mod product;
mod small;
