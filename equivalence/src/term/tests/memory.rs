//! Stores that pass each other, or are forwarded or joined, against a plain map of bytes.

use super::*;
use crate::pair::dword_address;
use rjcheck_semantics::word::Wide;
use std::collections::HashMap;

/// What memory holds before any store.
pub fn untouched(lo: u32, hi: u32, lane: u32) -> u8 {
    ((lo ^ hi.rotate_left(7) ^ lane << 20).wrapping_mul(0x9e37_79b9) >> 24) as u8
}

/// An access to `base + (v1 & mask) + stride * lane + offset`.
#[derive(Clone, Copy, Debug)]
struct Place {
    mask: u32,
    stride: u32,
    offset: u32,
    bytes: u8,
}

fn places() -> impl Strategy<Value = Vec<Place>> {
    let access = (
        prop_oneof![0..6u32, (0..4u32).prop_map(|it| 4 * it)],
        prop::sample::select(vec![1u8, 2, 4, 4, 8]),
    );
    // Most accesses of one run share a pattern, as only those can be told apart.
    let pattern =
        || (prop::sample::select(vec![0, 0, 0x18, 3]), prop::sample::select(vec![0, 4, 8, 16]));
    let accesses = prop::collection::vec((access, prop::option::weighted(0.2, pattern())), 2..5);
    (pattern(), accesses).prop_map(|(usual, accesses)| {
        let place = |((offset, bytes), own): (_, Option<_>)| {
            let (mask, stride) = own.unwrap_or(usual);
            Place { mask, stride, offset, bytes }
        };
        accesses.into_iter().map(place).collect()
    })
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn a_load_finds_what_was_stored(
        space in prop::sample::select(vec![Space::Lds, Space::Scratch, Space::Global]),
        places in places(),
        // Addresses may wrap, or carry into the high word.
        base in prop_oneof![word(), (0..40u32).prop_map(|it| !it)],
        alignment in prop::sample::select(vec![u32::MAX, !15]),
        exec in prop_oneof![Just(u32::MAX), word()],
        vectors in any::<[[u32; 32]; 2]>(),
    ) {
        let (arena, entry) = (Bump::new(), [[base; 32], vectors[0], vectors[1], [exec; 32], [7; 32]]);
        let terms = Terms::new(&arena);
        let [v1, v2] = [1, 2].map(|number| Word(terms.make(Head::Vgpr(Vgpr(number)), &[terms.lane()])));
        let scalars = inputs(&terms, 5);
        let address = |place: Place| {
            let index = (v1 & place.mask) + Word(terms.lane()) * place.stride;
            let start = Wide { lo: Word(scalars[0]) & alignment, hi: Word(scalars[4]) };
            let sum = Wide::from(u64::from(place.offset)) + (start + Wide::unsigned(index));
            [sum.lo.0, if space == Space::Global { sum.hi.0 } else { Term::Const(0) }]
        };
        let cell = |place: Place, lane: u32, byte: u32| {
            let index = (vectors[0][lane as usize] & place.mask) + lane * place.stride;
            let sum = (7 << 32 | u64::from(base & alignment)) + u64::from(index + place.offset + byte);
            let hi = if space == Space::Global { (sum >> 32) as u32 } else { 0 };
            (sum as u32, hi, if space == Space::Scratch { lane } else { 0 })
        };

        let (&read, written) = places.split_last().unwrap();
        let (mut memory, mut bytes) = (terms.make(Head::Memory { space, epoch: 0 }, &[]), HashMap::new());
        for (number, &place) in (0u32..).zip(written) {
            let salts = [2 * number, 2 * number + 1].map(|it| it * 0x0101_0101);
            let data = &salts.map(|salt| (v2 ^ salt).0)[..place.bytes.div_ceil(4).into()];
            let head = Head::Store { route: Route::Vector, bytes: place.bytes, limit: None };
            let (lanes, address, data) = (scalars[3], address(place), terms.keep(data));
            memory = terms.store(space, Store { head, bytes: place.bytes.into(), before: memory, lanes, address, data });
            for lane in (0..32).filter(|lane| exec >> lane & 1 == 1) {
                let stored = salts.map(|salt| (vectors[1][lane as usize] ^ salt).to_le_bytes()).concat();
                bytes.extend((0..place.bytes.into()).map(|byte| (cell(place, lane, byte), stored[byte as usize])));
            }
        }
        let (index, width, seen) = (read.bytes / 8, read.bytes.min(4), &mut FxHashMap::default());
        for memory in [memory, terms.coalesced(memory)] {
            let loaded = terms.load(space, memory, dword_address(space, address(read), index), width);
            let loaded = terms.expand(loaded, Products::Opaque).unwrap();
            for lane in [0, 1, 17, 31] {
                let expected = (0..u32::from(width)).rfold(0, |word, byte| {
                    let at = cell(read, lane, 4 * u32::from(index) + byte);
                    word << 8 | u32::from(bytes.get(&at).copied().unwrap_or(untouched(at.0, at.1, at.2)))
                });
                prop_assert_eq!(evaluate(loaded, lane, &entry, seen), expected, "lane {}", lane);
            }
        }
    }
}
