//! Where the elements of a WMMA's operands lie, for every domain.

use crate::domain::Domain;
use crate::float::Format;
use crate::isa::Opcode;
use std::ops::Range;

/// VGPRs in a 16x16 tile of 32-bit elements. Element (m, n) is in VGPR m % 8, lane n + 16 * (m / 8).
pub const TILE_VGPRS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Element {
    Float(Format),
    Signed8,
    Unsigned8,
}

impl Element {
    pub fn bits(self) -> usize {
        match self {
            Element::Float(format) => format.bits() as usize,
            Element::Signed8 | Element::Unsigned8 => 8,
        }
    }
}

/// The block scales of a matrix.
pub struct Scales<D: Domain> {
    pub format: Format,
    /// One code for each block of K.
    pub codes: Vec<D::Vector>,
    /// Row i takes its scales from lane i + 16 * `half`.
    pub half: usize,
}

/// The 16 rows of A, or the 16 columns of B.
pub struct Matrix<'a, D: Domain> {
    pub element: Element,
    /// How many consecutive k lie in one half of the lanes before the other half takes over.
    pub run: usize,
    pub vgprs: &'a [D::Vector],
    pub scales: Option<Scales<D>>,
}

/// Consecutive elements that fill whole VGPRs: those of row i are in lane i + 16 * `half`, as one
/// little-endian bit string.
#[derive(Clone, Debug)]
pub struct Piece {
    pub k: Range<usize>,
    pub vgprs: Range<usize>,
    pub half: usize,
}

impl<D: Domain> Matrix<'_, D> {
    /// How many elements a row holds.
    pub fn depth(&self) -> usize {
        self.vgprs.len() * 64 / self.element.bits()
    }

    /// The row in order of k. No piece spans two scale blocks.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> + use<D> {
        let (run, bits) = (self.run, self.element.bits());
        let length = run.min(16);
        (0..self.depth()).step_by(length).map(move |k| {
            let slot = run * (k / (2 * run)) + k % run;
            Piece {
                k: k..k + length,
                vgprs: slot * bits / 32..(slot + length) * bits / 32,
                half: k / run % 2,
            }
        })
    }

    /// The scales, with the codes that apply to `piece`.
    pub fn scale_of(&self, piece: &Piece) -> Option<(&Scales<D>, &D::Vector)> {
        let scales = self.scales.as_ref()?;
        Some((scales, &scales.codes[piece.k.start * scales.codes.len() / self.depth()]))
    }
}

/// How the products of one element are summed. Only equal arithmetic is taken to give equal results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Arithmetic {
    /// Set when each opcode may compute in its own way.
    pub opcode: Option<Opcode>,
    pub summation: Summation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Summation {
    /// Unknown to a proof. The emulator sums exactly and rounds once.
    Whole,
    /// In order of k, rounding to f32 each time.
    Stepwise,
    /// As `Stepwise`, but each block of this many is summed from zero and then scaled.
    Blockwise(u8),
}

pub struct Product<'a, D: Domain> {
    pub a: Matrix<'a, D>,
    pub b: Matrix<'a, D>,
    /// For a sparse A, two bits an element: its place within a group of four. Empty for a dense A.
    pub index: &'a [D::Vector],
    pub arithmetic: Arithmetic,
}
