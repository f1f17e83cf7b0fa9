//! `run --late`: a dropped wait shows under some seed, and code that waits enough never differs.
//! [`run`] holds every compiled kernel of the other tests to that too.

use crate::common::*;
use rjcheck_corpus::rows::{Harness, Output, Resources};
use rjcheck_semantics::isa::assemble;
use rjcheck_semantics::model::Stepping::{A0, B0};

const SEEDS: u64 = 48;

/// v3 is the lane's offset in LDS, v[8:9] the flat address of its row, and v[26:27] that of its LDS.
/// s[8:19] describe a transfer of the first 512 bytes of the rows.
const SETUP: &str = "v_mov_b32 v3, v1; v_add_co_u32 v8, vcc_lo, s4, v1; v_add_co_ci_u32 v9, null, s5, 0, vcc_lo; \
    s_mov_b64 s[8:9], src_shared_base; v_mov_b32 v26, v1; v_mov_b32 v27, s9; \
    s_mov_b64 s[8:9], 1; s_mov_b32 s10, s4; s_or_b32 s11, s5, 0x80000000; \
    s_mov_b32 s12, 0x20000; s_mov_b32 s13, 0x800000; s_mov_b32 s15, 0x800000";

/// Short names for the instructions of the cases.
const WORDS: [(&str, &str); 9] = [
    ("ROW", "v3, s[4:5]"),
    ("TILE", "s[8:11], s[12:19]"),
    ("BARRIER", "s_barrier_signal -1; s_barrier_wait -1"),
    ("OTHER_WAVE", "v_xor_b32 v28, 512, v1"),
    ("SINGLE_GROUP", "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0"),
    ("LOAD", "global_load_b32 v10, v3, s[4:5]"),
    ("MOVE_ADDRESS", "v_xor_b32 v3, 16, v3"),
    ("ADD", "global_atomic_add_u32 v3, v5, s[4:5]"),
    ("; ", "\n"),
];

fn results(body: &str, waves: u32, late: Option<u64>) -> Option<Vec<Output>> {
    let text = format!("{SETUP}; {body}; s_wait_idle; s_mov_b32 exec_lo, -1");
    let text = WORDS.iter().fold(text, |text, (word, meaning)| text.replace(word, meaning));
    let listing = assemble(&text).unwrap_or_else(|error| panic!("{body}: {error}"));
    let rows: Vec<_> =
        (0..32 * waves).map(|row| [1, 2, 3, 4].map(|word| 1000 * word + row)).collect();
    let outcome = Harness::new(listing, Resources::default()).run(&emulator(B0, late), &rows, &[]);
    outcome.ok().map(|finished| finished.0)
}

/// Each body is right as it stands. Where it has `<right|wrong>` or `<right>`, the other reading must
/// show under some seed, although an ordinary run hides it.
fn check(waves: u32, bodies: &[&str]) {
    for body in bodies {
        let readings = body.split_once('<').map(|(before, rest)| {
            let (choice, after) = rest.split_once('>').unwrap();
            let (right, wrong) = choice.split_once('|').unwrap_or((choice, ""));
            [right, wrong].map(|text| format!("{before}{text}{after}"))
        });
        let right = readings.as_ref().map_or(*body, |[right, _]| right);
        let expected = Some(results(right, waves, None).unwrap_or_else(|| panic!("{body} fails")));
        let differing =
            |text| (0..SEEDS).find(|&seed| results(text, waves, Some(seed)) != expected);
        assert_eq!(differing(right), None, "{body}");
        if let Some([_, wrong]) = &readings {
            assert!(results(wrong, waves, None) == expected, "{body} needs no --late");
            assert!(differing(wrong).is_some(), "{body} never shows");
        }
    }
}

#[test]
fn results_arrive_late() {
    check(
        1,
        &[
            "LOAD; <s_wait_loadcnt 0>; v_mov_b32 v11, v10",
            "LOAD; <s_wait_loadcnt 0>; v_mov_b32 v10, 7",
            "LOAD; global_load_b32 v11, ROW offset:4; s_wait_loadcnt <1|2>; v_mov_b32 v12, v10",
            "LOAD; global_store_b32 v3, v4, s[4:5] offset:8; s_wait_loadcnt <0|1>; v_mov_b32 v12, v10",
            "LOAD; <s_wait_loadcnt 0>; global_load_b32 v10, ROW offset:4",
            "global_atomic_add_u32 v10, v3, v5, s[4:5] th:TH_ATOMIC_RETURN; <s_wait_loadcnt 0|s_wait_storecnt 0>; v_mov_b32 v11, v10",
            "ds_store_b32 v3, v4; ds_load_b32 v10, v3; ds_load_b32 v11, v3; s_wait_dscnt <1|2>; v_mov_b32 v12, v10",
            "ds_swizzle_b32 v10, v4 offset:swizzle(SWAP,1); <s_wait_loadcnt_dscnt 0x3f00|s_wait_loadcnt_dscnt 0x3f>; v_mov_b32 v11, v10",
            "s_load_b32 s20, s[4:5], 0; <s_wait_kmcnt 0>; v_mov_b32 v10, s20",
            "s_load_b32 s20, s[4:5], 0; s_load_b32 s21, s[4:5], 4; s_wait_kmcnt <0|1>; v_mov_b32 v10, s20",
            "ds_store_b32 v3, v4; flat_load_b32 v10, v[26:27]; <s_wait_dscnt 0|s_wait_loadcnt 0>; v_mov_b32 v11, v10",
            "flat_load_b32 v10, v[8:9]; <s_wait_loadcnt 0|s_wait_dscnt 0>; v_mov_b32 v11, v10",
        ],
    );
}

#[test]
fn transfers_complete_late() {
    check(
        1,
        &[
            "global_load_async_to_lds_b32 v3, ROW; <s_wait_asynccnt 0>; ds_load_b32 v10, v3; s_wait_dscnt 0",
            "ds_store_b32 v3, v5; <s_wait_dscnt 0>; global_store_async_from_lds_b32 v3, v3, s[4:5]; s_wait_asynccnt 0; LOAD",
            "global_load_async_to_lds_b32 v3, ROW; global_store_async_from_lds_b32 v3, v3, s[4:5] offset:8; s_wait_asynccnt <0|1>; ds_load_b32 v10, v3; s_wait_dscnt 0",
            "tensor_load_to_lds TILE; <s_wait_tensorcnt 0>; ds_load_b32 v10, v3; s_wait_dscnt 0",
            "tensor_store_from_lds TILE; <s_wait_tensorcnt 0>; ds_store_b32 v3, v5; s_wait_idle; LOAD",
            "tensor_load_to_lds TILE; s_mov_b32 s9, 512; tensor_load_to_lds TILE; s_wait_tensorcnt <1|2>; ds_load_b32 v10, v3; s_wait_dscnt 0",
        ],
    );
}

#[test]
fn other_waves_see_a_store_once_it_completes() {
    check(
        2,
        &[
            "OTHER_WAVE; ds_store_b32 v3, v4; <s_wait_dscnt 0>; BARRIER; ds_load_b32 v10, v28",
            "OTHER_WAVE; ds_load_b32 v10, v28; <s_wait_dscnt 0>; BARRIER; ds_store_b32 v3, v4",
            "OTHER_WAVE; global_store_b32 v3, v5, s[4:5]; <s_wait_storecnt 0>; BARRIER; global_load_b32 v10, v28, s[4:5]",
            // A flag after the data, which nothing but time completes.
            "OTHER_WAVE; global_store_b32 v3, v5, s[4:5]; <s_wait_storecnt 0>; global_store_b32 v3, v10, s[4:5] offset:8; \
         spin:; global_load_b32 v11, v28, s[4:5] offset:8; s_wait_loadcnt 0; v_cmp_ne_u32 vcc_lo, 0, v11; s_cbranch_vccnz spin; \
         global_load_b32 v12, v28, s[4:5]",
            // Exactly one of the waves is first.
            "OTHER_WAVE; s_cmp_eq_u32 0, 1; s_barrier_signal_isfirst -1; <s_wait_kmcnt 0>; s_cselect_b32 s20, 1, 0; s_barrier_wait -1; \
         v_mov_b32 v29, s20; ds_store_b32 v3, v29; s_wait_dscnt 0; BARRIER; ds_load_b32 v10, v28; s_wait_dscnt 0; v_add_nc_u32 v10, v10, v29",
        ],
    );
}

#[test]
fn replays_read_registers_again() {
    check(
        1,
        &[
            "LOAD; <s_wait_xcnt 0>; MOVE_ADDRESS",
            "LOAD; <s_wait_xcnt 0>; MOVE_ADDRESS; MOVE_ADDRESS",
            "LOAD; <s_wait_xcnt 0>; s_mov_b32 exec_lo, 1",
            "LOAD; global_load_b32 v11, v1, s[4:5]; s_wait_xcnt <1|2>; MOVE_ADDRESS",
            "global_store_b32 v3, v5, s[4:5]; <s_wait_xcnt 0>; v_mov_b32 v5, 0; LOAD",
            "s_mov_b32 m0, 1; global_load_block v[10:41], ROW; <s_wait_xcnt 0>; s_mov_b32 m0, 2",
            "s_mov_b64 s[22:23], s[4:5]; s_load_b32 s20, s[22:23], 0; s_load_b32 s21, s[4:5], 0; s_wait_xcnt <0|1>; \
         s_add_co_u32 s22, s22, 4; s_wait_kmcnt 0; v_mov_b32 v10, s20",
            "global_store_b32 v3, v5, s[4:5] offset:8; <s_wait_xcnt 0>; ADD; LOAD",
            "LOAD; <s_wait_loadcnt 0>; MOVE_ADDRESS",
            "LOAD; <s_branch next>; next:; MOVE_ADDRESS",
            "LOAD; <s_barrier_signal -1>; MOVE_ADDRESS",
            "LOAD; <s_getreg_b32 s20, hwreg(HW_REG_WAVE_MODE)>; MOVE_ADDRESS",
            "LOAD; <s_set_vgpr_msb 0>; MOVE_ADDRESS",
            "LOAD; <s_load_b32 s20, s[4:5], 0>; MOVE_ADDRESS",
            "global_store_b32 v3, v5, s[4:5]; global_load_b32 <v5|v6>, v1, s[4:5] offset:12; MOVE_ADDRESS; LOAD",
            "<SINGLE_GROUP>; LOAD; MOVE_ADDRESS",
        ],
    );
}

#[test]
fn hardware_keeps_some_order_by_itself() {
    let overflow = "global_load_b32 v11, ROW offset:4; ".repeat(63);
    check(
        1,
        &[
            "global_store_b32 v3, v5, s[4:5]; LOAD; global_store_b32 v3, v6, s[4:5]; global_load_b32 v11, ROW",
            "ds_store_b32 v3, v4; ds_load_b32 v10, v3; ds_store_b32 v3, v5; MOVE_ADDRESS; ds_load_b32 v10, v3",
            "LOAD; global_load_b32 v3, ROW offset:4",
            "ADD; ADD; LOAD",
            "global_load_async_to_lds_b32 v3, ROW; MOVE_ADDRESS; s_wait_asynccnt 0; ds_load_b32 v10, v1",
            "global_load_d16_b16 v10, ROW; v_mov_b16 v10.h, 7",
            "global_load_d16_hi_b16 v3, ROW; s_wait_loadcnt 0; v_mov_b32 v10, v3",
            &format!("LOAD; {overflow}v_mov_b32 v12, v10"),
        ],
    );
}

#[test]
fn a_translation_that_lacks_a_wait_shows() {
    let input = integers(&mut random(), 4096, 1..1000);
    let doubles = buffer(input.iter().map(|&value| f64::from(value)), f64::to_le_bytes);
    let cases = [
        ("hip_lds", launch("reduce_f64", [4, 1], 256), vec![doubles, zeros(32)]),
        (
            "hip_scratch",
            launch("median_filter", [1, 1], 70),
            vec![ints(&input), zeros(280), ints(&input)],
        ),
    ];
    for (folder, launch, arguments) in cases {
        let under =
            |name, late| run_on(&emulator(A0, late), &read(folder, name), &launch, &arguments).ok();
        let expected = under("good-inline", None);
        assert!(expected.is_some() && under("bad-missing-wait", None) == expected, "{folder}");
        assert!((0..4).any(|seed| under("bad-missing-wait", Some(seed)) != expected), "{folder}");
    }
}

#[test]
fn the_command_repeats_a_seed_and_blames_the_access() {
    let folder = Folder::new();
    folder.write("rows.txt", "5 6 7 8");
    let outputs = |body: &str| {
        folder.write("body.s", body);
        let output =
            |seed| folder.rjcheck(&format!("run body.s rows.txt --outs 1 --late {seed}")).ok();
        (0..8).map(output).collect::<Vec<_>>()
    };
    let load = "global_load_b32 v3, v1, s[4:5]\n";
    assert_eq!(outputs(&format!("{load}s_wait_loadcnt 0\nv_mov_b32 v10, v3")), ["00000005\n"; 8]);
    let hasty = format!("{load}v_mov_b32 v10, v3");
    assert!(outputs(&hasty).contains(&"00000000\n".into()));
    assert_eq!(outputs(&hasty), outputs(&hasty));
    assert_eq!(folder.rjcheck("run body.s rows.txt --late 3 --json").json()["late"], 3);

    folder.write("body.s", "v_nop\nglobal_load_b32 v3, v1, s[4:5] offset:4096\nv_nop\ns_wait_idle");
    folder.rjcheck("run body.s rows.txt --late 1").says(2, &["body.s:2", "out of range"]);
    folder.rjcheck("run body.s rows.txt --late soon").says(2, &["--late"]);
}
