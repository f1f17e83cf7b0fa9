//! Words of which some bits are known.

/// `bits` is zero outside `mask`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Known {
    pub mask: u32,
    pub bits: u32,
}

impl Known {
    pub const NOTHING: Known = Known { mask: 0, bits: 0 };

    pub fn exactly(bits: u32) -> Known {
        Known { mask: u32::MAX, bits }
    }

    pub fn new(mask: u32, bits: u32) -> Known {
        Known { mask, bits: bits & mask }
    }

    pub fn value(self) -> Option<u32> {
        (self.mask == u32::MAX).then_some(self.bits)
    }

    pub fn zeros(self) -> u32 {
        self.mask & !self.bits
    }

    /// What holds of a word that may be either.
    pub fn join(self, other: Known) -> Known {
        Known::new(self.mask & other.mask & !(self.bits ^ other.bits), self.bits)
    }

    /// Applies a function in which no result bit falls when an input bit rises.
    pub fn monotone(self, other: Known, function: impl Fn(u32, u32) -> u32) -> Known {
        let least = function(self.bits, other.bits);
        Known::new(!(least ^ function(!self.zeros(), !other.zeros())), least)
    }

    pub fn inverted(self) -> Known {
        Known::new(self.mask, !self.bits)
    }
}

impl From<rjcheck_semantics::bits::Known> for Known {
    fn from(word: rjcheck_semantics::bits::Known) -> Known {
        Known::new(word.zeros | word.ones, word.ones)
    }
}
