//! A product's term means what the emulator computes, however products are chained and regrouped.
//!
//! The elements are bytes, or FP4 with small scales, so every sum is exact in any order.

use super::*;
use rand::Rng;
use rjcheck_semantics::float::{E8M0, FP4};
use rjcheck_semantics::matrix::{Matrix, Product, Scales, Summation, TILE_VGPRS};

/// The entry VGPRs hold elements, then scales, then C.
const DATA: usize = 6;
const SCALES: usize = 2;

/// The elements of one row in a piece, times their scale.
fn row<'a>(piece: Term<'a>, row: u32, value: &mut dyn FnMut(Term<'a>, u32) -> u32) -> Vec<f64> {
    let Some((Head::Piece { element, .. }, [scale, dwords @ ..])) = piece.parts() else { panic!() };
    let scale = 2f64.powi(value(*scale, row) as i32 - 127);
    let bytes = dwords.iter().flat_map(|&dword| value(dword, row).to_le_bytes());
    let fp4 = |code: u8| {
        [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][usize::from(code & 7)]
            * [1.0, -1.0][usize::from(code >> 3)]
    };
    let numbers = bytes.flat_map(|byte| match element {
        Element::Signed8 => vec![f64::from(byte as i8)],
        Element::Unsigned8 => vec![f64::from(byte)],
        Element::Float(_) => vec![fp4(byte & 15), fp4(byte >> 4)],
    });
    numbers.map(|number| number * scale).collect()
}

/// Element (m, n) of `product`, plus `c`.
pub fn element<'a>(
    product: Term<'a>,
    [m, n]: [u32; 2],
    c: u32,
    value: &mut dyn FnMut(Term<'a>, u32) -> u32,
) -> u32 {
    let mut sum = 0.0;
    for &[a, b] in product.args().as_chunks().0 {
        let (a, b) = (row(a, m, value), row(b, n, value));
        assert_eq!(a.len(), b.len());
        sum += a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    }
    match product.args().first().and_then(|piece| piece.head()) {
        Some(Head::Piece { element: Element::Float(_), .. }) => {
            (f32::from_bits(c) + sum as f32).to_bits()
        }
        _ => c.wrapping_add(sum as i32 as u32),
    }
}

/// Makes up to three products, each of which may add to the one before or to a shuffle of it.
fn chain<D: Domain>(
    domain: D,
    entry: &[D::Vector],
    is_float: bool,
    seed: u64,
) -> [D::Vector; TILE_VGPRS] {
    let random = &mut Pcg64Mcg::seed_from_u64(seed);
    let lanes = domain.lane_ids();
    let other_half = each_lane!(domain, |lanes| lanes ^ 16);
    let summation = [Summation::Whole, Summation::Stepwise][random.random_range(0..2)];
    let mut d: [_; TILE_VGPRS] = std::array::from_fn(|vgpr| entry[DATA + SCALES + vgpr]);
    for _ in 0..random.random_range(1..=3) {
        let vgprs = [(); 2].map(|()| {
            let zeros = [0..0, 0..4, 2..6][random.random_range(0..3)].clone();
            std::array::from_fn::<_, 8, _>(|vgpr| match entry[random.random_range(0..DATA)] {
                _ if zeros.contains(&vgpr) => D::constant(0),
                vector if random.random_ratio(1, 4) => domain.permute(&vector, &other_half),
                vector => vector,
            })
        });
        let bytes_run = [8, 16][random.random_range(0..2)];
        let [a, b] = vgprs.each_ref().map(|vgprs| {
            let element = [Element::Signed8, Element::Unsigned8][random.random_range(0..2)];
            let (blocks, half) = ([4, 8][random.random_range(0..2)], random.random_range(0..2));
            let codes = (0..blocks).map(|_| entry[DATA + random.random_range(0..SCALES)]);
            let codes = codes.map(|word| each_lane!(domain, |word| word & 0xff)).collect();
            let scales = (summation == Summation::Whole && random.random()).then_some(Scales {
                format: E8M0,
                codes,
                half,
            });
            match is_float {
                true => Matrix { element: Element::Float(FP4), run: 32, vgprs, scales },
                false => Matrix { element, run: bytes_run, vgprs, scales: None },
            }
        });
        match random.random_range(0..5) {
            0 => d.swap(2, 5),
            1 => d = d.map(|vector| domain.permute(&vector, &other_half)),
            _ => {}
        }
        let arithmetic = Arithmetic { opcode: None, summation };
        d = domain.multiply(&Product { a, b, index: &[], arithmetic }, &d);
    }
    d
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_product_is_the_sum_that_its_pieces_give(seed: u64, is_float: bool, regroup: bool) {
        let random = &mut Pcg64Mcg::seed_from_u64(!seed);
        let word = |vgpr: usize, random: &mut Pcg64Mcg| match vgpr {
            ..DATA => random.random(),
            _ if vgpr < DATA + SCALES => random.random_range(126..=128),
            _ => (random.random_range(1..999) as f32).to_bits(),
        };
        let entry: Vec<Lanes> = (0..DATA + SCALES + TILE_VGPRS).map(|vgpr| [(); 32].map(|()| word(vgpr, random))).collect();
        let arena = Bump::new();
        let terms = Terms::new(&arena);
        let vgprs: Vec<_> = (0..entry.len() as u16).map(|it| terms.make(Head::Vgpr(Vgpr(it)), &[terms.lane()])).collect();
        let symbolic = chain(Symbolic { terms: &terms, regroup }, &vgprs, is_float, seed);
        let seen = &mut FxHashMap::default();
        for (term, lanes) in symbolic.into_iter().zip(chain(Concrete::detect(), &entry, is_float, seed)) {
            for lane in [0, 9, 22, 31] {
                prop_assert_eq!(evaluate(term, lane, &entry, seen), lanes[lane as usize], "lane {}", lane);
            }
        }
    }
}
