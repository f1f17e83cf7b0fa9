//! What is known of a term in every state: some bits, and an upper bound.

use super::Head;
use rjcheck_semantics::word::{Op, low_bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub zeros: u32,
    /// Also a lower bound.
    pub ones: u32,
    pub max: u32,
}

impl Known {
    pub fn exactly(bits: u32) -> Known {
        Known { zeros: !bits, ones: bits, max: bits }
    }

    fn new(zeros: u32, ones: u32, max: u32) -> Known {
        let max = max.min(!zeros);
        Known { zeros: zeros | !low_bits(32 - max.leading_zeros()), ones, max }
    }

    fn at_most(max: u32) -> Known {
        Known::new(0, 0, max)
    }

    pub fn value(self) -> Option<u32> {
        (self.ones == self.max).then_some(self.ones)
    }

    fn either(self, other: Known) -> Known {
        Known::new(self.zeros & other.zeros, self.ones & other.ones, self.max.max(other.max))
    }

    fn truth(always: bool, never: bool) -> Known {
        if always || never { Known::exactly(always.into()) } else { Known::at_most(1) }
    }

    /// The bits of `self + other + carry` where both operands and the carry into them are known.
    fn sum(self, other: Known, carry: u32, max: Option<u32>) -> Known {
        let most = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let carries = !(most ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & carries;
        Known::new(!most & known, least & known, max.unwrap_or(u32::MAX))
    }

    fn shifted(self, op: Op, amount: u32) -> Known {
        let (possible, ones) = (op.eval(!self.zeros, amount), op.eval(self.ones, amount));
        let max = match op {
            Op::Shr => self.max >> amount,
            Op::Shl if amount <= self.max.leading_zeros() => self.max << amount,
            _ => u32::MAX,
        };
        Known::new(!possible, ones, max)
    }

    fn binary(op: Op, a: Known, b: Known) -> Known {
        match op {
            Op::Add => a.sum(b, 0, a.max.checked_add(b.max)),
            Op::Sub => {
                let complement = Known { zeros: b.ones, ones: b.zeros, max: !b.ones };
                a.sum(complement, 1, (a.ones >= b.max).then(|| a.max - b.ones))
            }
            Op::Mul => {
                let zeros = low_bits((a.zeros.trailing_ones() + b.zeros.trailing_ones()).min(32));
                Known::new(zeros, 0, a.max.saturating_mul(b.max))
            }
            Op::MulHi => Known::at_most(op.eval(a.max, b.max)),
            Op::And => Known::new(a.zeros | b.zeros, a.ones & b.ones, a.max.min(b.max)),
            Op::Or => Known::new(a.zeros & b.zeros, a.ones | b.ones, u32::MAX),
            Op::Xor => Known::new(
                a.zeros & b.zeros | a.ones & b.ones,
                a.zeros & b.ones | a.ones & b.zeros,
                u32::MAX,
            ),
            Op::Shl | Op::Shr | Op::Sar => match b.value() {
                Some(amount) => a.shifted(op, amount & 31),
                None => (0..32)
                    .filter(|&amount| {
                        amount & b.zeros == 0 && b.ones & 31 & !amount == 0 && amount <= b.max
                    })
                    .map(|amount| a.shifted(op, amount))
                    .reduce(Known::either)
                    .unwrap_or(Known::at_most(u32::MAX)),
            },
            Op::Eq => Known::truth(
                false,
                a.ones & b.zeros != 0 || a.zeros & b.ones != 0 || a.max < b.ones || b.max < a.ones,
            ),
            Op::LtSigned if (a.max | b.max) >> 31 != 0 => Known::at_most(1),
            Op::Lt | Op::LtSigned => Known::truth(a.max < b.ones, a.ones >= b.max),
            Op::Min => Known::new(a.zeros & b.zeros, a.ones & b.ones, a.max.min(b.max)),
            Op::Max => a.either(b),
            Op::LeadingZeros => Known::at_most(a.ones.leading_zeros()),
            Op::CountOnes => Known::at_most(a.zeros.count_zeros()),
        }
    }

    pub fn of(head: Head, arg: impl Fn(usize) -> Known) -> Known {
        match head {
            Head::Op(op) => Known::binary(op, arg(0), arg(1)),
            Head::Select => arg(1).either(arg(2)),
            Head::Lane => Known::at_most(31),
            Head::LaneBit => Known::at_most(1),
            Head::Byte { .. } => Known::at_most(0xff),
            Head::Load { bytes } => Known::at_most(low_bits(8 * u32::from(bytes))),
            _ => Known::at_most(u32::MAX),
        }
    }
}
