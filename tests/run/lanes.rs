//! Instructions that plain C does not reach: lane moves, atomics and rare operations.

use crate::common::*;
use rjcheck_corpus::launch::Emulator;
use rjcheck_corpus::rows::{Harness, Resources};
use rjcheck_semantics::isa::assemble;
use rjcheck_semantics::model::Stepping;

/// v10 of each lane. v4 holds 100 more than the lane's number, and v5 to v7 hold `rest`.
fn wave(body: &str, rest: [u32; 3]) -> Vec<u32> {
    let rows: Vec<_> = (0..32).map(|lane| [100 + lane, rest[0], rest[1], rest[2]]).collect();
    let body = assemble(&format!("{body}\ns_mov_b32 exec_lo, -1").replace("; ", "\n"))
        .unwrap_or_else(|error| panic!("{body}: {error}"));
    let results =
        Harness::new(body, Resources::default()).run(&Emulator::new(Stepping::B0), &rows, &[]);
    results.unwrap().0.iter().map(|row| row[0]).collect()
}

#[test]
fn lanes_move_as_the_guide_says() {
    type Expected = fn(u32) -> u32;
    let even = "s_mov_b32 exec_lo, 0x55555555; v_mov_b32 v10, 7";
    let cases: &[(&str, Expected)] = &[
        ("v_mov_b32 v10, v4 quad_perm:[3,3,0,1]", |l| {
            100 + l / 4 * 4 + [3, 3, 0, 1][l as usize % 4]
        }),
        ("v_mov_b32 v10, v4 row_shl:3", |l| if l % 16 < 13 { 103 + l } else { 0 }),
        ("v_add_nc_u32 v10, v4, v4 row_shr:1 bound_ctrl:1", |l| {
            if l % 16 > 0 { 199 + 2 * l } else { 100 + l }
        }),
        ("v_mov_b32 v10, v4 row_ror:2 row_mask:2 bank_mask:9", |l| {
            if matches!(l, 16..20 | 28..) { 116 + (l - 2) % 16 } else { 0 }
        }),
        ("v_mov_b32 v10, v4 row_mirror", |l| 100 + (l ^ 15)),
        ("v_mov_b32 v10, v4 row_half_mirror", |l| 100 + (l ^ 7)),
        ("v_mov_b32 v10, v4 row_share:5", |l| 105 + l / 16 * 16),
        ("v_mov_b32 v10, v4 dpp8:[1,2,3,4,5,6,7,0]", |l| 100 + l / 8 * 8 + (l + 1) % 8),
        (&format!("{even}; v_mov_b32 v10, v4 row_xmask:1"), |l| 7 * (1 - l % 2)),
        (&format!("{even}; v_mov_b32 v10, v4 row_xmask:1 bound_ctrl:1"), |_| 0),
        (&format!("{even}; v_mov_b32 v10, v4 row_xmask:1 fi:1"), |l| (101 + l) * (1 - l % 2)),
        ("v_cmp_ge_u32 vcc_lo, v4, v0 row_shr:4; v_mov_b32 v10, vcc_lo", |_| 0xfff0_fff0),
        ("s_mov_b32 s8, 0x87654321; v_permlanex16_b32 v10, v4, s8, 0x0fedcba9", |l| {
            100 + (!l & 16) + (l + 1) % 16
        }),
        ("v_permlane16_var_b32 v10, v4, v4", |l| 100 + (l & 16) + (l + 4) % 16),
        ("v_mov_b32 v10, v0; v_permlane16_swap_b32 v10, v4", |l| if l < 16 { l } else { 84 + l }),
        ("v_permlane_bcast_b32 v10, v4, 11, 8", |l| 103 + l / 8 * 8),
        ("v_permlane_up_b32 v10, v4, 3, 8", |l| if l % 8 < 3 { 100 + l } else { 97 + l }),
        ("v_permlane_down_b32 v10, v4, 3, 16", |l| if l % 16 < 13 { 103 + l } else { 100 + l }),
        ("v_permlane_xor_b32 v10, v4, 9, 8", |l| if l & 8 == 0 { 100 + l } else { 100 + (l ^ 9) }),
        ("ds_bpermute_b32 v10, v1, v4 offset:4", |l| 100 + (4 * l + 1) % 32),
        ("ds_permute_b32 v10, v1, v4", |l| if l % 4 == 0 { 124 + l / 4 } else { 0 }),
        ("ds_swizzle_b32 v10, v4 offset:0xc020", |l| 100 + (l + 1) % 32),
        ("ds_swizzle_b32 v10, v4 offset:0xe000", |l| 100 + (l.reverse_bits() >> 27)),
        ("ds_add_rtn_u32 v10, v3, v0", |l| (0..l).sum()),
        ("v_mov_b32 v8, 4; ds_inc_rtn_u32 v10, v3, v8", |l| l % 5),
        ("v_mov_b32 v8, 4; ds_dec_rtn_u32 v10, v3, v8", |l| (50 - l) % 5),
        ("v_sub_nc_u32 v8, 3, v0; ds_min_rtn_i32 v10, v3, v8", |l| (4 - l as i32).min(0) as u32),
        ("v_add_nc_u32 v8, 1, v0; ds_cmpstore_rtn_b32 v10, v3, v8, v0", |l| l),
        (
            "v_mov_b32 v5, 100; global_atomic_cmpswap_b32 v10, v3, v[4:5], s[4:5] th:TH_ATOMIC_RETURN",
            |l| if l < 2 { 100 } else { 101 },
        ),
        (
            "s_mov_b64 s[8:9], src_shared_base; ds_store_b32 v1, v4; flat_load_b32 v10, v1, s[8:9]",
            |l| 100 + l,
        ),
        (
            "s_mov_b64 s[8:9], s[4:5]; s_mov_b64 s[10:11], 1; buffer_load_b32 v10, v1, s[8:11], null offen",
            |l| if l < 8 { 100 + l } else { 0 },
        ),
    ];
    for (body, expected) in cases {
        assert_eq!(wave(body, [0; 3]), (0..32).map(expected).collect::<Vec<_>>(), "{body}");
    }
}

#[test]
fn rare_operations_give_the_guides_results() {
    let scalar = |instruction: &str| format!("{instruction}; v_mov_b32 v10, s8");
    for (body, sources, expected) in [
        (&*scalar("s_absdiff_i32 s8, 0x80000000, 1"), [0; 3], 0x7fff_ffff),
        (&scalar("s_quadmask_b32 s8, 0x10f00200"), [0; 3], 0xa4),
        (&scalar("s_wqm_b32 s8, 0x10f00200"), [0; 3], 0xf0f0_0f00),
        (&scalar("s_bitreplicate_b64_b32 s[8:9], 0x8005"), [0; 3], 0xc000_0033),
        (&scalar("s_cls_i32_i64 s8, -2"), [0; 3], 63),
        (&scalar("s_and_not0_wrexec_b32 s8, 6"), [0; 3], !6),
        (&scalar("s_mov_b32 s12, 9; s_mov_b32 m0, 2; s_movrels_b32 s8, s10"), [0; 3], 9),
        ("v_lerp_u8 v10, v5, v6, v7", [0xff00_0301, 0xff00_0402, 0x0100_0001], 0xff00_0302),
        ("v_msad_u8 v10, v5, v6, v7", [0x0905_0301, 0x0001_0700, 10], 18),
        ("v_sat_pk4_i4_i8 v10, v5", [0x80ff_037f, 0, 0], 0x8f37),
        ("v_prng_b32 v10, v5", [0x8000_0001, 0, 0], 199),
        ("v_cvt_off_f32_i4 v10, v5", [9, 0, 0], (-0.4375f32).to_bits()),
        ("v_fract_f32 v10, v5", [(-1e-9f32).to_bits(), 0, 0], 0x3f7f_ffff),
        ("v_med3_num_f32 v10, v5, v6, v7", [1f32, -3.0, 2.0].map(f32::to_bits), 1f32.to_bits()),
        ("v_add_f32 v10, v5, v6 mul:4", [1f32, 2.0, 0.0].map(f32::to_bits), 12f32.to_bits()),
        (
            "v_pk_fma_bf16 v10, v5, v6, v7 neg_hi:[0,0,1]",
            [0x4000_4040, 0x4080_3f80, 0x3f80_3f80],
            0x40e0_4080,
        ),
        ("v_cvt_pk_f16_fp8 v10, v5", [0xc038, 0, 0], 0xc000_3c00),
        ("v_cvt_pk_bf8_f16 v10, v5", [0xc000_3c00, 0, 0], 0xc03c),
        ("v_dot8_i32_iu4 v10, v5, v6, v7 neg_lo:[1,0,0]", [0xf2, 0xf3, 100], 91),
        (
            "v_dual_mov_b32 v10, v5 :: v_dual_mov_b32 v11, v10; v_sub_nc_u32 v10, v10, v11",
            [8, 0, 0],
            8,
        ),
        (&scalar("s_mov_b32 s12, 9; s_mov_b32 m0, 0x30002; s_movrelsd_2_b32 s5, s10"), [0; 3], 9),
        ("s_mov_b32 m0, 0x20001; v_movrelsd_2_b32 v8, v4", [8, 0, 0], 8),
        ("s_mov_b32 m0, 0x10006; v_swaprel_b32 v4, v4", [8, 0, 0], 8),
        ("v_swap_b32 v10, v5", [8, 0, 0], 8),
        ("v_pk_add_u16 v10, v5, -1", [0x0005_0003, 0, 0], 0x0004_0002),
    ] {
        assert_eq!(wave(body, sources)[0], expected, "{body}");
    }
}

/// LLVM's scan for atomics is DPP, lane permutes and lane reads, under a partial EXEC.
#[test]
fn a_compiled_scan_gives_prefix_sums() {
    let folder = Folder::new();
    folder.write(
        "scan.c",
        "__attribute__((amdgpu_kernel)) void scan(__attribute__((address_space(1))) unsigned *words) {
           unsigned item = __builtin_amdgcn_workitem_id_x();
           if (item % 3) words[item] = __atomic_fetch_add(words, item * item, __ATOMIC_RELAXED);
         }",
    );
    let object = compile(
        &folder.0.path().join("scan.c"),
        &["-mllvm", "-amdgpu-atomic-optimizer-strategy=DPP"],
    );
    let sum = |end: u32| (0..end).filter(|item| item % 3 != 0).map(|item| item * item).sum::<u32>();
    let expected =
        (0..64).map(|item| if item == 0 { sum(64) } else { sum(item) * u32::from(item % 3 != 0) });
    // The sums depend on the order of the two waves, which a late run changes.
    let ordinary = emulator(Stepping::B0, None);
    let result = run_on(&ordinary, &object, &launch("scan", [1, 1], 64), &[zeros(256)]);
    assert_eq!(result.unwrap()[0], buffer(expected, u32::to_le_bytes));
}
