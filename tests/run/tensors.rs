//! Tensor transfers: Triton's descriptors against the host, and the fields that it never sets.

use crate::common::*;
use rjcheck_corpus::launch::Argument;
use rjcheck_corpus::rows::{Harness, Resources};
use rjcheck_semantics::isa::assemble;
use rjcheck_semantics::model::Stepping::B0;

fn one_wave(kernel: &str, object: &[u8], arguments: &[Argument]) -> Vec<i32> {
    let mut launch = launch(kernel, [1, 1], 32);
    launch.dynamic_lds = 16 << 10;
    let result = run(object, B0, &launch, &[arguments, &[null(), null()]].concat());
    values(&result[1], i32::from_le_bytes)
}

#[test]
fn triton_loads_a_block_of_five_dimensions() {
    let tensor: Vec<_> = (1..=1536).collect();
    let object = include_bytes!("tensors/five_axes.hsaco");
    let expected = (0..2048).map(|index| {
        let place = [
            index / 512 + 1,
            index / 128 % 4 + 1,
            index / 64 % 2 + 1,
            index / 16 % 4 + 1,
            index % 16 + 8,
        ];
        let mut axes = place.into_iter().zip([3, 4, 2, 4, 16]);
        let offset =
            axes.try_fold(0, |offset, (at, size)| (at < size).then_some(offset * size + at));
        offset.map_or(0, |offset| tensor[offset])
    });
    let block = one_wave("five_axes", object, &[ints(&tensor), zeros(8192)]);
    assert_eq!(block, expected.collect::<Vec<_>>());
}

#[test]
fn triton_gathers_and_scatters_rows() {
    let source: Vec<_> = (1..=960).collect();
    let any_order = [39, 0, 7, 7, 21, 3, 38, 12, 5, 30, 1, 19, 2, 33, 8, 16];
    let past_the_end = std::array::from_fn(|index| 3 * index as i32 + 1);
    let distinct = std::array::from_fn(|index| 7 * index as i32 % 40);
    for (picks, places) in [(any_order, past_the_end), (past_the_end, distinct)] {
        let mut expected = vec![-1; 960];
        let narrow = buffer(picks, |pick| (pick as i16).to_le_bytes());
        let arguments = [ints(&source), ints(&expected), narrow, ints(&places)];
        for (pick, place) in picks.into_iter().zip(places) {
            if let Some(row) = expected.chunks_mut(24).nth(place as usize) {
                row.copy_from_slice(source.chunks(24).nth(pick as usize).unwrap_or(&[0; 24]));
            }
        }
        let object = include_bytes!("tensors/move_rows.hsaco");
        assert_eq!(one_wave("move_rows", object, &arguments), expected);
    }
}

const ITERATE: u32 = 1 << 19;
/// Three dwords after every four.
const PAD: u32 = 1 << 20 | 1 << 22 | 2 << 25;
const GATHER: u32 = 3 << 30 | 1;

/// The first dwords of LDS after a load, or of global memory after a store. Dword N starts as N in
/// global memory and as 100 + N in LDS. The tile is 2 rows of 3 dwords, in 9 rows that are 8 apart.
fn moved(loads: bool, first: u32, flags: u32, group2: [u32; 4]) -> Result<Vec<u32>, String> {
    let group1 = [2 << 16 | flags, 8 << 16, 9 << 16, 3 << 16, 2, 8, 0, 0];
    let words = (12..).zip(group1.into_iter().chain(group2));
    let setup: String =
        words.map(|(sgpr, word)| format!("s_mov_b32 s{sgpr}, {word:#x}\n")).collect();
    let (transfer, read) = match loads {
        true => ("tensor_load_to_lds", "ds_load_b32 v10, v3"),
        false => ("tensor_store_from_lds", "global_load_b32 v10, v3, s[4:5]"),
    };
    let body = format!(
        "{setup}s_mov_b64 s[8:9], {first:#x}\ns_mov_b32 s9, 0\ns_mov_b32 s10, s4\ns_or_b32 s11, s5, 0x80000000\n\
         v_lshlrev_b32 v3, 2, v0\nv_add_nc_u32 v8, 100, v0\nds_store_b32 v3, v8\ns_wait_idle\n\
         {transfer} s[8:11], s[12:19], s[20:23], s[20:23]\ns_wait_idle\n{read}\ns_wait_idle"
    );
    let rows: Vec<_> = (0..32).map(|row| [0, 1, 2, 3].map(|word| 4 * row + word)).collect();
    let harness = Harness::new(assemble(&body).unwrap(), Resources::default());
    let (results, _) =
        harness.run(&emulator(B0, None), &rows, &[]).map_err(|fault| fault.to_string())?;
    Ok(results.iter().map(|row| row[0]).collect())
}

#[test]
fn descriptors_move_what_the_guide_says() {
    // Twice, 7 dwords further in LDS and 4 in global memory.
    let twice = [0, 7, 4, 1 << 16];
    let cases: [(_, _, _, _, &[u32]); 7] = [
        (true, 0, 0, [0; 4], &[100, 101, 102]),
        (true, 1, PAD, [0; 4], &[0, 1, 2, 8, 104, 105, 106, 9, 10, 109]),
        (false, 1, PAD, [0; 4], &[100, 101, 102, 3, 4, 5, 6, 7, 103, 104, 105, 11]),
        (true, 1, ITERATE, twice, &[0, 1, 2, 8, 9, 10, 106, 4, 5, 6, 12, 13, 14, 113]),
        (
            false,
            1,
            ITERATE,
            twice,
            &[100, 101, 102, 3, 107, 108, 109, 7, 103, 104, 105, 11, 110, 111, 112, 15],
        ),
        (true, GATHER, PAD, [5, 2, 0, 0], &[40, 41, 42, 16, 104, 105, 106, 17, 18, 109]),
        (true, GATHER, 0, [8, 9, 0, 0], &[64, 65, 66, 0, 0, 0, 106]),
    ];
    for (loads, first, flags, group2, expected) in cases {
        let dwords = moved(loads, first, flags, group2).unwrap();
        assert_eq!(&dwords[..expected.len()], expected, "{loads} {first:#x} {flags:#x}");
    }
}

#[test]
fn descriptors_without_a_known_result_stop_the_run() {
    for (first, flags, group2, reason) in [
        (GATHER, 0, [9, 2, 0, 0], "out of bounds and out of order"),
        (1, ITERATE | PAD, [0, 7, 4, 1 << 16], "is padded"),
        (1, ITERATE, [0, 7, 4, 0xffff << 16], "larger than LDS"),
        (1, 1 << 18, [0; 4], "a barrier"),
    ] {
        let message = moved(true, first, flags, group2).unwrap_err();
        assert!(message.contains(reason), "{message}");
    }
}
