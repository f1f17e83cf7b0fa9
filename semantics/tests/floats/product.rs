//! The reference WMMA sum against exact sums in apfloat's 113-bit format.

use crate::apfloat::*;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_semantics::domain::Domain;
use rjcheck_semantics::float::*;
use rjcheck_semantics::lanes::{Concrete, Lanes};
use rjcheck_semantics::matrix::*;
use rustc_apfloat::ieee::{Double, Quad, Single};
use rustc_apfloat::{Float, Round, Status};
use std::array;

const NEAREST: Round = Round::NearestTiesToEven;

/// A or B as plain codes, by row and then by k or by block.
#[derive(Clone)]
struct Factor {
    format: Format,
    codes: [Vec<u32>; 16],
    scales: Option<(Format, [Vec<u32>; 16])>,
}

impl Factor {
    fn run(&self) -> usize {
        match self.format.bits() {
            32 => 2,
            16 => 8,
            8 => 16,
            _ => 32,
        }
    }

    /// Laid out bit by bit as §7.12.2 of the guide describes.
    fn vgprs(&self) -> Vec<Lanes> {
        let (run, width) = (self.run(), self.format.bits() as usize);
        let mut vgprs = vec![[0; 32]; self.codes[0].len() * width / 64];
        for (row, codes) in self.codes.iter().enumerate() {
            for (k, code) in codes.iter().enumerate() {
                for bit in 0..width {
                    let place = (run * (k / (2 * run)) + k % run) * width + bit;
                    vgprs[place / 32][row + 16 * (k / run % 2)] |=
                        (code >> bit & 1) << (place % 32);
                }
            }
        }
        vgprs
    }

    fn matrix<'a>(&self, vgprs: &'a [Lanes], half: usize) -> Matrix<'a, Concrete> {
        let scales = self.scales.as_ref().map(|(format, rows)| {
            let block = |block: usize| {
                array::from_fn(|lane| if lane / 16 == half { rows[lane % 16][block] } else { 0 })
            };
            Scales { format: *format, codes: (0..rows[0].len()).map(block).collect(), half }
        });
        Matrix { element: Element::Float(self.format), run: self.run(), vgprs, scales }
    }

    fn value(&self, row: usize, k: usize) -> f64 {
        let scale = self.scales.as_ref().map_or(1.0, |(format, rows)| {
            format.value(rows[row][k * rows[row].len() / self.codes[row].len()])
        });
        self.format.value(self.codes[row][k]) * scale
    }
}

fn quad(value: f64) -> Quad {
    cast(Double::from_bits(value.to_bits().into()), NEAREST)
}

/// Checks D against C plus the products from `first` on. Earlier ones must cancel.
fn check(a: &Factor, b: &Factor, c: &[Lanes; 8], summation: Summation, first: usize) {
    let (a_vgprs, b_vgprs) = (a.vgprs(), b.vgprs());
    let arithmetic = Arithmetic { opcode: None, summation };
    let product =
        Product { a: a.matrix(&a_vgprs, 0), b: b.matrix(&b_vgprs, 1), index: &[], arithmetic };
    let d = Concrete::detect().multiply(&product, c);
    assert_eq!(d, Concrete::portable().multiply(&product, c));
    for (row, column) in (0..256).map(|element| (element / 16, element % 16)) {
        let (vgpr, lane) = (row % 8, column + 16 * (row / 8));
        let mut sum: Quad = cast(soft::<Single>(c[vgpr][lane]), NEAREST);
        for k in first..a.codes[0].len() {
            let next = quad(a.value(row, k)).mul_add(quad(b.value(column, k)), sum);
            assert!(!next.status.contains(Status::INEXACT), "the inputs outrun apfloat");
            sum = next.value;
            if summation == Summation::Stepwise {
                sum = cast(cast::<_, Single>(sum, NEAREST), NEAREST);
            }
        }
        let (ours, theirs) = (d[vgpr][lane], cast::<_, Single>(sum, NEAREST));
        assert!(
            agree(ours.into(), theirs),
            "{:?} x {:?}: {ours:#x} against {theirs}",
            a.format,
            b.format
        );
    }
}

/// A code within `spread` binades of 1, or rarely a zero or the code after the largest.
fn code(random: &mut Pcg64, format: Format, spread: u32) -> u32 {
    let reach = spread << format.fraction_bits();
    let magnitude = match random.random_range(0..1000) {
        0 => (format.max() + 1) % (1 << format.magnitude_bits()),
        1..100 if format != E8M0 => 0,
        _ => random.random_range(
            format.one().saturating_sub(reach)..=format.max().min(format.one() + reach),
        ),
    };
    magnitude | if random.random() { format.sign_bit() } else { 0 }
}

fn rows(random: &mut Pcg64, format: Format, length: usize, spread: u32) -> [Vec<u32>; 16] {
    array::from_fn(|_| (0..length).map(|_| code(random, format, spread)).collect())
}

fn accumulator(random: &mut Pcg64) -> [Lanes; 8] {
    array::from_fn(|_| array::from_fn(|_| code(random, F32, 12)))
}

#[test]
fn every_format_sums_as_apfloat_does() {
    let mut random = Pcg64::seed_from_u64(4);
    for (formats, depth, scales) in [
        ([F32; 2], 4, None),
        ([F16; 2], 32, None),
        ([BF16; 2], 32, None),
        ([E4M3, E5M2], 64, None),
        ([E4M3; 2], 128, None),
        ([E5M2; 2], 128, None),
        ([FP6, E4M3], 128, Some((E8M0, 4))),
        ([FP4, BF6], 128, Some((E8M0, 8))),
        ([FP4; 2], 128, Some((E5M3, 4))),
        ([FP4; 2], 128, Some((E4M3, 8))),
    ] {
        for spread in [1, 6, 14] {
            let [a, b] = formats.map(|format| Factor {
                format,
                codes: rows(&mut random, format, depth, spread),
                scales: scales
                    .map(|(format, blocks)| (format, rows(&mut random, format, blocks, spread))),
            });
            check(&a, &b, &accumulator(&mut random), Summation::Whole, 0);
            if scales.is_none() {
                check(&a, &b, &accumulator(&mut random), Summation::Stepwise, 0);
            }
        }
    }
}

#[test]
fn huge_terms_cancel_without_loss() {
    let mut random = Pcg64::seed_from_u64(5);
    for _ in 0..8 {
        let [mut a, mut b] = [(); 2].map(|()| Factor {
            format: BF16,
            codes: rows(&mut random, BF16, 32, 8),
            scales: None,
        });
        for (row, k) in (0..128).map(|index| (index / 8, index % 8)) {
            let [x, y] = [(); 2].map(|()| random.random_range(1..=BF16.max()));
            (a.codes[row][k], a.codes[row][k + 8]) = (x, x | BF16.sign_bit());
            (b.codes[row][k], b.codes[row][k + 8]) = (y, y);
        }
        check(&a, &b, &accumulator(&mut random), Summation::Whole, 16);
    }
}

#[test]
fn a_far_smaller_term_breaks_a_tie_and_zeros_keep_their_sign() {
    let power = |exponent: i32| BF16.one().wrapping_add_signed(exponent << 7);
    let negative = BF16.sign_bit();
    let factor = |start: &[u32], rest: u32| {
        let row = start.iter().copied().chain([rest; 32]).take(32).collect::<Vec<_>>();
        Factor { format: BF16, codes: array::from_fn(|_| row.clone()), scales: None }
    };
    for (start, rest, c) in [
        (&[power(-24), power(-100)][..], 0, F32.one()),
        (&[power(-24), power(-100) | negative], 0, F32.one() + 1),
        (&[power(40)], 0, F32.one()),
        (&[power(40), power(16)], 0, power(-60) << 16),
        (&[], negative, 1 << 31),
        (&[0], negative, 1 << 31),
        (&[power(0), power(0) | negative], negative, 1 << 31),
    ] {
        check(&factor(start, rest), &factor(&[], BF16.one()), &[[c; 32]; 8], Summation::Whole, 0);
    }
}
