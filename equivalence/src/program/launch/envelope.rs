//! What a code object holds besides its image, free of any file format.

/// Everything about an object that its [`Image`](crate::program::Image) leaves out. Two default
/// envelopes compare equal.
#[doc(hidden)]
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Envelope {
    /// Every defined function symbol, local ones and kernels included, in address order.
    pub symbols: Vec<Symbol>,
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
}
