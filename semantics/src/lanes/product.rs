//! The reference arithmetic of a WMMA. Witnesses use it; proofs do not.

use super::{Concrete, Lanes, exact};
use crate::float::fp8::widen;
use crate::float::{self, F32, Format};
use crate::matrix::{Element, Matrix, Product, Summation, TILE_VGPRS};
use crate::word::{Word, low_bits};
use std::array;
use std::sync::LazyLock;

/// One k of all 16 rows or columns. A double holds every element, scaled, and every product exactly.
type Slice = [f64; 16];

/// The values of all codes, for the formats of at most 8 bits.
fn table(element: Element) -> Option<&'static [f64; 256]> {
    static TABLES: LazyLock<Vec<(Element, [f64; 256])>> = LazyLock::new(|| {
        use float::*;
        let floats = [E4M3, E5M2, E5M3, FP6, BF6, FP4, E8M0].map(|format| {
            (Element::Float(format), array::from_fn(|code| format.value(code as u32)))
        });
        let integers = [
            (Element::Signed8, array::from_fn(|code| f64::from(code as i8))),
            (Element::Unsigned8, array::from_fn(|code| code as f64)),
        ];
        floats.into_iter().chain(integers).collect()
    });
    TABLES.iter().find(|table| table.0 == element).map(|table| &table.1)
}

fn decoder(element: Element) -> impl Fn(u32) -> f64 {
    let table = table(element);
    move |code| match (table, element) {
        (Some(table), _) => table[code as usize & 0xff],
        (None, Element::Float(format)) => {
            f32::from_bits(widen(format, Word(code), Word(F32.default_nan())).0).into()
        }
        (None, _) => f64::from(code),
    }
}

/// Field number `index` of the bit string that `vgprs` hold in `lane`.
#[inline(always)]
fn field(vgprs: &[Lanes], lane: usize, index: usize, bits: usize) -> u32 {
    let (vgpr, shift) = (index * bits / 32, index * bits % 32);
    let next = if shift + bits > 32 { vgprs[vgpr + 1][lane] << (32 - shift) } else { 0 };
    (vgprs[vgpr][lane] >> shift | next) & low_bits(bits as u32)
}

/// The elements and the scales, by k.
fn decode(matrix: &Matrix<'_, Concrete>) -> (Vec<Slice>, Vec<Slice>) {
    let (value, table, bits) =
        (decoder(matrix.element), table(matrix.element), matrix.element.bits());
    let (mut elements, mut scales) = (vec![[0.0; 16]; matrix.depth()], Vec::new());
    for piece in matrix.pieces() {
        let vgprs = &matrix.vgprs[piece.vgprs.clone()];
        if let (Some(table), 8) = (table, bits) {
            for (vgpr, slices) in vgprs.iter().zip(elements[piece.k.clone()].as_chunks_mut::<4>().0)
            {
                for (row, word) in vgpr.as_chunks::<16>().0[piece.half].iter().enumerate() {
                    for (slice, byte) in slices.iter_mut().zip(word.to_le_bytes()) {
                        slice[row] = table[usize::from(byte)];
                    }
                }
            }
        } else {
            for (index, slice) in elements[piece.k.clone()].iter_mut().enumerate() {
                *slice =
                    array::from_fn(|row| value(field(vgprs, row + 16 * piece.half, index, bits)));
            }
        }
        if let Some((of, codes)) = matrix.scale_of(&piece) {
            let scale = decoder(Element::Float(of.format));
            scales.resize(piece.k.end, array::from_fn(|row| scale(codes[row + 16 * of.half])));
        }
    }
    (elements, scales)
}

/// For each packed element of a sparse A and each row, the k of the element of B that it meets.
fn partners(depth: usize, index: &[Lanes]) -> Vec<[usize; 16]> {
    let per_lane = depth / 2;
    let partner = |c: usize, row: usize| {
        4 * (c / 2) + field(index, row + 16 * (c / per_lane), c % per_lane, 2) as usize
    };
    (0..depth).map(|c| array::from_fn(|row| partner(c, row))).collect()
}

/// Spreads a sparse A over twice the depth. That is quicker, but only for integers does 0 * B add nothing.
fn expand(packed: &[Slice], index: &[Lanes]) -> Vec<Slice> {
    let mut dense = vec![[0.0; 16]; 2 * packed.len()];
    for (slice, partners) in packed.iter().zip(partners(packed.len(), index)) {
        for (row, (element, k)) in slice.iter().zip(partners).enumerate() {
            dense[k][row] += element;
        }
    }
    dense
}

/// The elements of B that no index picks take no part, even if they are infinite.
fn multiply_sparse(
    product: &Product<'_, Concrete>,
    a: &[Slice],
    b: &[Slice],
    c: &[Lanes; TILE_VGPRS],
) -> [Lanes; TILE_VGPRS] {
    let partners = partners(a.len(), product.index);
    tile(c, |row, column, c| {
        let terms = a.iter().zip(&partners).map(|(a, k)| a[row] * b[k[row]][column]);
        match product.arithmetic.summation {
            Summation::Whole => bits(exact::sum(terms.chain([f32::from_bits(c).into()]))),
            _ => bits(terms.fold(f32::from_bits(c), |sum, term| exact::add(sum.into(), term))),
        }
    })
}

/// How many bits span all finite `slices`, if each has at most `precision`.
#[inline(always)]
fn span(slices: &[Slice], precision: u32) -> u32 {
    let exponent = |value: &f64| (value.to_bits() >> 52 & 0x7ff) as u32;
    let (low, high) =
        slices.as_flattened().iter().map(exponent).fold((0x7ff, 0), |(low, high), exponent| {
            let finite = exponent != 0 && exponent != 0x7ff;
            (
                if finite { exponent.min(low) } else { low },
                if finite { exponent.max(high) } else { high },
            )
        });
    high.saturating_sub(low) + precision
}

fn precision(matrix: &Matrix<'_, Concrete>) -> u32 {
    let of = |format: Format| format.fraction_bits() + 1;
    let scale = matrix.scales.as_ref().map_or(0, |scales| of(scales.format));
    scale + if let Element::Float(format) = matrix.element { of(format) } else { 8 }
}

/// The products summed in doubles, by row and column. Each product is exact, so fusing changes nothing.
#[inline(always)]
fn plain_sums<const FUSED: bool>(a: &[Slice], b: &[Slice]) -> [Slice; 16] {
    let mut all = [[0.0; 16]; 16];
    // Two rows at a time keep enough additions in flight.
    for (pair, rows) in all.as_chunks_mut::<2>().0.iter_mut().enumerate() {
        let mut sums = [[-0.0; 16]; 2];
        for (a, b) in a.iter().zip(b) {
            for (sums, a) in sums.iter_mut().zip(a.as_chunks::<2>().0[pair]) {
                for (sum, b) in sums.iter_mut().zip(b) {
                    *sum = if FUSED { a.mul_add(*b, *sum) } else { a * b + *sum };
                }
            }
        }
        *rows = sums;
    }
    all
}

/// The Euclidean length of each row.
#[inline(always)]
fn lengths(slices: &[Slice]) -> Slice {
    let mut squares = [0.0; 16];
    for slice in slices {
        squares.iter_mut().zip(slice).for_each(|(square, element)| *square += element * element);
    }
    squares.map(f64::sqrt)
}

/// Builds D from a function of row, column and the element of C.
#[inline(always)]
fn tile(
    c: &[Lanes; TILE_VGPRS],
    element: impl Fn(usize, usize, u32) -> u32,
) -> [Lanes; TILE_VGPRS] {
    let mut d = *c;
    for row in 0..16 {
        for (column, word) in d[row % 8].as_chunks_mut::<16>().0[row / 8].iter_mut().enumerate() {
            *word = element(row, column, *word);
        }
    }
    d
}

#[inline(always)]
fn bits(result: f32) -> u32 {
    if result.is_nan() { F32.default_nan() } else { result.to_bits() }
}

pub fn multiply(
    domain: Concrete,
    product: &Product<'_, Concrete>,
    c: &[Lanes; TILE_VGPRS],
) -> [Lanes; TILE_VGPRS] {
    let ((mut a, a_scales), (mut b, b_scales)) = (decode(&product.a), decode(&product.b));
    if !product.index.is_empty() {
        if let Element::Float(_) = product.a.element {
            return multiply_sparse(product, &a, &b, c);
        }
        a = expand(&a, product.index);
    }
    let depth = b.len();
    let steps = |row: usize, column: usize, k: std::ops::Range<usize>, start: f32| {
        k.fold(start, |sum, k| exact::add(sum.into(), a[k][row] * b[k][column]))
    };
    match (product.a.element, product.arithmetic.summation) {
        (Element::Signed8 | Element::Unsigned8, _) => {
            let sums = plain_sums::<false>(&a, &b);
            return tile(c, |row, column, c| c.wrapping_add(sums[row][column] as i32 as u32));
        }
        (_, Summation::Stepwise) => {
            return tile(c, |row, column, c| bits(steps(row, column, 0..depth, f32::from_bits(c))));
        }
        (_, Summation::Blockwise(block)) => {
            let block = usize::from(block);
            return tile(c, |row, column, c| {
                bits((0..depth).step_by(block).fold(f32::from_bits(c), |sum, k| {
                    sum + steps(row, column, k..k + block, 0.0)
                        * a_scales[k][row] as f32
                        * b_scales[k][column] as f32
                }))
            });
        }
        (_, Summation::Whole) => {}
    }
    domain.vectorized(
        #[inline(always)]
        || {
            for (elements, scales) in [(&mut a, &a_scales), (&mut b, &b_scales)] {
                let scales = scales.as_flattened();
                elements
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(scales)
                    .for_each(|(element, scale)| *element *= scale);
            }
            let sums = if domain.fuses() {
                plain_sums::<true>(&a, &b)
            } else {
                plain_sums::<false>(&a, &b)
            };
            // A sum of 128 terms is off by less than 2^-45 of the sum of their sizes, which the
            // lengths bound. Mostly both ends of that range round alike.
            let (a_lengths, b_lengths) = (lengths(&a), lengths(&b));
            let mut ends = [*c; 2];
            for (end, slack) in
                ends.iter_mut().zip([-1.0, 1.0].map(|sign| sign / (1u64 << 45) as f64))
            {
                *end = tile(
                    c,
                    #[inline(always)]
                    |row, column, c| {
                        let sum = sums[row][column] + slack * a_lengths[row] * b_lengths[column];
                        bits(exact::add(sum, f32::from_bits(c).into()))
                    },
                );
            }
            if ends[0] == ends[1] {
                return ends[0];
            }
            let needed =
                span(&a, precision(&product.a)) + span(&b, precision(&product.b)) + depth.ilog2();
            tile(c, |row, column, c| {
                let [low, high] = ends.each_ref().map(|end| end[row % 8][column + 16 * (row / 8)]);
                let c = f32::from_bits(c).into();
                if low == high {
                    low
                } else if needed <= f64::MANTISSA_DIGITS {
                    bits(exact::add(sums[row][column], c))
                } else {
                    bits(exact::sum(a.iter().zip(&b).map(|(a, b)| a[row] * b[column]).chain([c])))
                }
            })
        },
    )
}
