//! Where each side is in an array that holds something of both.

pub const B0: usize = 0;
pub const A0: usize = 1;
