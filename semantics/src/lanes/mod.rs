//! The concrete domain: a VGPR is 32 lanes in vector registers.

mod approximate;
mod division;
mod exact;
mod host;
mod product;

use crate::domain::{Domain, LANES};
use crate::float::Control;
use crate::float::arithmetic::Basic;
use crate::matrix::{Product, TILE_VGPRS};
use crate::word::Word;
use pulp::{Arch, Simd, WithSimd};
use std::array;
use std::borrow::Cow;
use std::sync::LazyLock;

pub use approximate::approximate;

/// The content of a VGPR.
pub type Lanes = [u32; LANES];

/// Runs instructions on the host, with the widest vector instructions that it has.
#[derive(Clone, Copy, Debug)]
pub struct Concrete(Arch);

struct Inlined<F>(F);

impl<R, F: FnOnce() -> R> WithSimd for Inlined<F> {
    type Output = R;
    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> R {
        self.0()
    }
}

impl Concrete {
    /// AVX2 where the host has it, unless `RJCHECK_PORTABLE` is set.
    pub fn detect() -> Concrete {
        static HOST: LazyLock<Concrete> =
            LazyLock::new(|| match std::env::var_os("RJCHECK_PORTABLE") {
                Some(_) => Concrete::portable(),
                None => Concrete(Arch::new()),
            });
        *HOST
    }

    /// Only what every host of this architecture has.
    pub fn portable() -> Concrete {
        Concrete(Arch::Scalar)
    }

    /// Whether the chosen instructions have a fused multiply-add.
    #[inline(always)]
    fn fuses(self) -> bool {
        !matches!(self.0, Arch::Scalar)
    }

    #[inline(never)]
    fn blend(self, target: &mut Lanes, mask: u32, new: &Lanes) {
        self.vectorized(
            #[inline(always)]
            || {
                let old = *target;
                *target = array::from_fn(|lane| {
                    let taken = u32::from(mask & 1 << lane != 0).wrapping_neg();
                    (new[lane] & taken) | (old[lane] & !taken)
                });
            },
        )
    }

    /// Runs `work` as compiled for the chosen instructions. It must be `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorized<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.dispatch(Inlined(work))
    }
}

impl Domain for Concrete {
    type Value = u32;
    type Vector = Lanes;

    #[inline(always)]
    fn constant(bits: u32) -> Lanes {
        [bits; LANES]
    }

    #[inline(always)]
    fn splat(self, word: Word<u32>) -> Lanes {
        [word.0; LANES]
    }

    #[inline(always)]
    fn lane_ids(self) -> Lanes {
        array::from_fn(|lane| lane as u32)
    }

    #[inline(always)]
    fn map<const N: usize, const M: usize>(
        self,
        inputs: [&Lanes; N],
        op: impl Fn([Word<u32>; N]) -> [Word<u32>; M],
    ) -> [Lanes; M] {
        self.vectorized(
            #[inline(always)]
            move || {
                let mut outputs = [[0; LANES]; M];
                for lane in 0..LANES {
                    let mut words = [Word(0); N];
                    for (word, input) in words.iter_mut().zip(inputs) {
                        *word = Word(input[lane]);
                    }
                    for (output, word) in outputs.iter_mut().zip(op(words)) {
                        output[lane] = word.0;
                    }
                }
                outputs
            },
        )
    }

    fn lane_bits(self, mask: Word<u32>) -> Lanes {
        let lanes = self.lane_ids();
        crate::each_lane!(self, |lanes| mask.bit(lanes).word())
    }

    fn ballot(self, bits: &Lanes) -> Word<u32> {
        Word(self.vectorized(
            #[inline(always)]
            || bits.iter().zip(0..).fold(0, |mask, (bit, lane): (_, u32)| mask | bit << lane),
        ))
    }

    fn read_lane(self, vector: &Lanes, lane: Word<u32>) -> Word<u32> {
        Word(vector[lane.0 as usize % LANES])
    }

    fn permute(self, vector: &Lanes, sources: &Lanes) -> Lanes {
        sources.map(|lane| vector[lane as usize % LANES])
    }

    #[inline(always)]
    fn write_lanes(self, target: &mut Lanes, mask: Word<u32>, new: &Lanes) {
        if mask.0 == u32::MAX {
            *target = *new;
            return;
        }
        self.blend(target, mask.0, new);
    }

    #[inline(always)]
    fn active(self, vector: &Lanes, _: Word<u32>) -> Cow<'_, Lanes> {
        Cow::Borrowed(vector)
    }

    fn multiply(self, product: &Product<'_, Self>, c: &[Lanes; TILE_VGPRS]) -> [Lanes; TILE_VGPRS] {
        product::multiply(self, product, c)
    }

    #[inline(always)]
    fn vectorized<R>(self, work: impl FnOnce() -> R) -> R {
        Concrete::vectorized(self, work)
    }

    #[inline(always)]
    fn shortcut(self, op: Basic, operands: [&Lanes; 3], control: Control<u32>) -> Option<Lanes> {
        host::compute(self, op, operands, control)
    }
}
