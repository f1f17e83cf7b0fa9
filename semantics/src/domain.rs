//! The value domain that instructions are written over: words, and VGPRs of 32 lanes.

use crate::float::Control;
use crate::float::arithmetic::Basic;
use crate::matrix::{Product, TILE_VGPRS};
use crate::word::{Value, Word};
use std::borrow::Cow;

pub const LANES: usize = 32;

/// A scalar, or the content of one lane.
pub type Scalar<D> = Word<<D as Domain>::Value>;

/// A vector that starts a cache line, so that no access to it straddles two.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Aligned<V>(pub V);

pub trait Domain: Copy {
    type Value: Value;
    /// One word in each lane.
    type Vector: Copy;

    /// `bits` in each lane.
    fn constant(bits: u32) -> Self::Vector;

    fn splat(self, word: Scalar<Self>) -> Self::Vector;

    /// Each lane's number.
    fn lane_ids(self) -> Self::Vector;

    /// Applies `op` in each lane. Mark `op` as `#[inline(always)]`, or it will not use vector
    /// instructions.
    fn map<const N: usize, const M: usize>(
        self,
        inputs: [&Self::Vector; N],
        op: impl Fn([Scalar<Self>; N]) -> [Scalar<Self>; M],
    ) -> [Self::Vector; M];

    /// Each lane's bit of `mask`, as 0 or 1.
    fn lane_bits(self, mask: Scalar<Self>) -> Self::Vector;

    /// The mask of lanes that hold 1. The others hold 0.
    fn ballot(self, bits: &Self::Vector) -> Scalar<Self>;

    /// `lane` is below 32.
    fn read_lane(self, vector: &Self::Vector, lane: Scalar<Self>) -> Scalar<Self>;

    /// Each lane takes the word of the lane that `sources` names, which is below 32.
    fn permute(self, vector: &Self::Vector, sources: &Self::Vector) -> Self::Vector;

    /// Writes the lanes of `mask`, and keeps the others.
    fn write_lanes(self, target: &mut Self::Vector, mask: Scalar<Self>, new: &Self::Vector);

    /// `vector` in the lanes of `mask`, and anything in the others.
    fn active(self, vector: &Self::Vector, mask: Scalar<Self>) -> Cow<'_, Self::Vector>;

    /// A 16x16 tile of A*B + C in 32-bit elements. Integers wrap.
    fn multiply(
        self,
        product: &Product<'_, Self>,
        c: &[Self::Vector; TILE_VGPRS],
    ) -> [Self::Vector; TILE_VGPRS];

    /// Runs `work` as compiled for the domain's vector instructions. It must be `#[inline(always)]`.
    #[inline(always)]
    fn vectorized<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    /// The bits that [`crate::float::arithmetic`] gives in f32, if the domain has a quicker way to them.
    #[inline(always)]
    fn shortcut(
        self,
        _op: Basic,
        _operands: [&Self::Vector; 3],
        _control: Control<Self::Value>,
    ) -> Option<Self::Vector> {
        None
    }

    /// The same bits as `op` gives in `format`, if the domain prefers to compute them as another operation.
    #[inline(always)]
    fn restated(
        self,
        _op: Basic,
        _format: crate::float::Format,
        _operands: [&Self::Vector; 3],
        _control: Control<Self::Value>,
    ) -> Option<Self::Vector> {
        None
    }

    /// Likewise for `a * b + c` in f64, with the low word of each first.
    #[inline(always)]
    fn restated_double(
        self,
        _operands: &[[Self::Vector; 2]; 3],
        _control: Control<Self::Value>,
    ) -> Option<[Self::Vector; 2]> {
        None
    }
}

/// `each_lane!(domain, |a, b| expression)` maps the vectors `a` and `b` to one vector.
#[macro_export]
#[doc(hidden)]
macro_rules! each_lane {
    ($domain:expr, |$($vector:ident),*| $body:expr) => {{
        let [result] = $domain.map([$(&$vector),*], #[inline(always)] |[$($vector),*]| [$body]);
        result
    }};
}
