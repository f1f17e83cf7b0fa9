//! 32-bit words and bits over any value domain.
//!
//! Every instruction is written once with these types. Over `u32` that code is the emulator; over
//! terms it is the prover's input. Nothing here branches on a value, so a loop over lanes compiles
//! to vector instructions.

mod wide;

pub use wide::Wide;

use std::ops;

/// The primitives. A domain implements these and `select`; all else is built from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    Add,
    Sub,
    Mul,
    /// The high word of the unsigned product.
    MulHi,
    And,
    Or,
    Xor,
    /// Shifts use the low five bits of the amount, as the hardware does.
    Shl,
    Shr,
    Sar,
    /// Comparisons give 0 or 1.
    Eq,
    Lt,
    LtSigned,
    Min,
    Max,
    /// Counts ignore the second operand.
    LeadingZeros,
    CountOnes,
}

impl Op {
    pub const ALL: [Op; 17] = {
        use Op::*;
        [
            Add,
            Sub,
            Mul,
            MulHi,
            And,
            Or,
            Xor,
            Shl,
            Shr,
            Sar,
            Eq,
            Lt,
            LtSigned,
            Min,
            Max,
            LeadingZeros,
            CountOnes,
        ]
    };

    #[inline(always)]
    pub fn eval(self, a: u32, b: u32) -> u32 {
        match self {
            Op::Add => a.wrapping_add(b),
            Op::Sub => a.wrapping_sub(b),
            Op::Mul => a.wrapping_mul(b),
            Op::MulHi => ((u64::from(a) * u64::from(b)) >> 32) as u32,
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Shl => a.wrapping_shl(b),
            Op::Shr => a.wrapping_shr(b),
            Op::Sar => (a as i32).wrapping_shr(b) as u32,
            Op::Eq => u32::from(a == b),
            Op::Lt => u32::from(a < b),
            Op::LtSigned => u32::from((a as i32) < (b as i32)),
            Op::Min => a.min(b),
            Op::Max => a.max(b),
            Op::LeadingZeros => a.leading_zeros(),
            Op::CountOnes => a.count_ones(),
        }
    }
}

/// What stands for 32 bits in a domain.
pub trait Value: Copy {
    fn constant(bits: u32) -> Self;
    fn apply(op: Op, a: Self, b: Self) -> Self;
    /// `condition` is 0 or 1.
    fn select(condition: Self, yes: Self, no: Self) -> Self;
    /// The bits, if they are the same in every state.
    fn known(self) -> Option<u32>;
}

impl Value for u32 {
    #[inline(always)]
    fn constant(bits: u32) -> u32 {
        bits
    }
    #[inline(always)]
    fn apply(op: Op, a: u32, b: u32) -> u32 {
        op.eval(a, b)
    }
    #[inline(always)]
    fn select(condition: u32, yes: u32, no: u32) -> u32 {
        std::hint::select_unpredictable(condition != 0, yes, no)
    }
    #[inline(always)]
    fn known(self) -> Option<u32> {
        Some(self)
    }
}

/// A word with wrapping arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct Word<V>(pub V);

/// A truth value, held as 0 or 1.
#[derive(Clone, Copy, Debug)]
pub struct Bit<V>(pub V);

impl<V: Value> From<u32> for Word<V> {
    #[inline(always)]
    fn from(bits: u32) -> Self {
        Word(V::constant(bits))
    }
}

impl<V: Value> From<Bit<V>> for Word<V> {
    #[inline(always)]
    fn from(bit: Bit<V>) -> Self {
        Word(bit.0)
    }
}

impl<V: Value> From<bool> for Bit<V> {
    #[inline(always)]
    fn from(truth: bool) -> Self {
        Bit(V::constant(truth.into()))
    }
}

macro_rules! operators {
    ($ty:ident: $($name:ident $method:ident $op:ident),*) => {$(
        impl<V: Value, R: Into<$ty<V>>> ops::$name<R> for $ty<V> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: R) -> Self {
                $ty(V::apply(Op::$op, self.0, other.into().0))
            }
        }
    )*};
}
operators!(Word: Add add Add, Sub sub Sub, Mul mul Mul, Shl shl Shl, Shr shr Shr);
operators!(Word: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(Bit: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl<V: Value> ops::Not for Word<V> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        self ^ u32::MAX
    }
}

impl<V: Value> ops::Not for Bit<V> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        self ^ true
    }
}

macro_rules! methods {
    ($($name:ident($a:ident, $b:ident) -> $result:ident = $body:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(self, other: impl Into<Self>) -> $result<V> {
            let ($a, $b): (Self, Self) = (self, other.into());
            $body
        }
    )*};
}

/// The low `width` bits set.
#[inline(always)]
pub const fn low_bits(width: u32) -> u32 {
    ((1u64 << width) - 1) as u32
}

impl<V: Value> Word<V> {
    methods! {
        mul_hi(a, b) -> Word = Word(V::apply(Op::MulHi, a.0, b.0));
        mul_hi_signed(a, b) -> Word = a.mul_hi(b) - (a.sar(31) & b) - (b.sar(31) & a);
        sar(a, b) -> Word = Word(V::apply(Op::Sar, a.0, b.0));
        min(a, b) -> Word = Word(V::apply(Op::Min, a.0, b.0));
        max(a, b) -> Word = Word(V::apply(Op::Max, a.0, b.0));
        min_signed(a, b) -> Word = a.lt_signed(b).select(a, b);
        max_signed(a, b) -> Word = a.lt_signed(b).select(b, a);
        eq(a, b) -> Bit = Bit(V::apply(Op::Eq, a.0, b.0));
        ne(a, b) -> Bit = !a.eq(b);
        lt(a, b) -> Bit = Bit(V::apply(Op::Lt, a.0, b.0));
        gt(a, b) -> Bit = b.lt(a);
        le(a, b) -> Bit = !b.lt(a);
        ge(a, b) -> Bit = !a.lt(b);
        lt_signed(a, b) -> Bit = Bit(V::apply(Op::LtSigned, a.0, b.0));
        bit(a, index) -> Bit = Bit(((a >> index) & 1).0);
        add_overflows(a, b) -> Bit = (!(a ^ b) & (a ^ (a + b))).bit(31);
        saturating_add_signed(a, b) -> Word = a.add_overflows(b).select(a.sar(31) ^ 0x7fff_ffff, a + b);
    }

    #[inline(always)]
    pub fn leading_zeros(self) -> Self {
        Word(V::apply(Op::LeadingZeros, self.0, V::constant(0)))
    }

    #[inline(always)]
    pub fn count_ones(self) -> Self {
        Word(V::apply(Op::CountOnes, self.0, V::constant(0)))
    }

    #[inline(always)]
    pub fn trailing_zeros(self) -> Self {
        (!self & (self - 1)).count_ones()
    }

    #[inline(always)]
    pub fn negated(self) -> Self {
        Word::from(0) - self
    }

    /// The low `self` bits set; only five bits of `self` count.
    #[inline(always)]
    pub fn ones(self) -> Self {
        (Word::from(1) << self) - 1
    }

    #[inline(always)]
    pub fn field(self, offset: u32, width: u32) -> Self {
        (self >> offset) & low_bits(width)
    }

    #[inline(always)]
    pub fn with_field(self, offset: u32, width: u32, value: impl Into<Self>) -> Self {
        let mask = low_bits(width) << offset;
        (self & !mask) | ((value.into() << offset) & mask)
    }

    #[inline(always)]
    pub fn sign_extend(self, width: u32) -> Self {
        (self << (32 - width)).sar(32 - width)
    }

    /// The sum and the carry out.
    #[inline(always)]
    pub fn carrying_add(self, other: Self, carry: Bit<V>) -> (Self, Bit<V>) {
        let partial = self + other;
        let sum = partial + carry;
        (sum, partial.lt(self) | sum.lt(partial))
    }

    /// The difference and the borrow out.
    #[inline(always)]
    pub fn borrowing_sub(self, other: Self, borrow: Bit<V>) -> (Self, Bit<V>) {
        let partial = self - other;
        (partial - borrow, self.lt(other) | partial.lt(borrow))
    }

    #[inline(always)]
    pub fn known(self) -> Option<u32> {
        self.0.known()
    }
}

impl<V: Value> Bit<V> {
    #[inline(always)]
    pub fn select(self, yes: impl Into<Word<V>>, no: impl Into<Word<V>>) -> Word<V> {
        Word(V::select(self.0, yes.into().0, no.into().0))
    }

    #[inline(always)]
    pub fn implies(self, other: Self) -> Self {
        !self | other
    }

    #[inline(always)]
    pub fn word(self) -> Word<V> {
        self.into()
    }

    #[inline(always)]
    pub fn known(self) -> Option<bool> {
        self.0.known().map(|bits| bits != 0)
    }
}
