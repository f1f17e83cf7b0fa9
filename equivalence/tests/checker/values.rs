//! Registers and memory: rare faults, relaxations, MODE, and what is left undecided.

use super::FindingKind::{Layout, Value};
use super::*;

fn witness(report: &PairOutcome) -> &str {
    &report.findings[0].counterexample.as_ref().unwrap().state
}

const COPY: &str = "v_mov_b32 v1, v0";

#[test]
fn a_fault_on_one_input_in_four_billion_is_found() {
    // The input is hidden behind a product, so no constant in the code leads sampling to it.
    let a0 = "v_mul_lo_u32 v2, 0x9e3779b1, v0 | v_cmp_ne_u32 s0, 0x12345678, v2 | v_cndmask_b32 v1, 7, v0, s0";
    let report = refuted(Value, COPY, a0, "dead=v2,s0");
    let given = &report.findings[0].counterexample.as_ref().unwrap().given;
    assert_eq!(given.len(), 2, "{given:?}");
    assert_eq!(given[1].bits.wrapping_mul(0x9e37_79b1), 0x1234_5678);
}

#[test]
fn a_fault_in_one_lane_is_found() {
    let a0 = "v_readlane_b32 s0, v1, 21 | v_mov_b32 v1, v0 | v_writelane_b32 v1, s0, 21";
    for samples in ["samples=0", "samples=64"] {
        let report = refuted(Value, COPY, a0, &format!("dead=s0 {samples}"));
        assert_eq!(report.findings[0].message, "v1 differs in lane 21");
        assert!(witness(&report).starts_with("exec_lo=0x200000 "), "{report:#?}");
    }
}

#[test]
fn a_fault_under_one_exec_mask_is_found() {
    let a0 = "s_mul_i32 s0, exec_lo, 0x9e3779b1 | s_cmp_eq_u32 s0, 0x12345678 | s_cbranch_scc1 skip | v_mov_b32 v1, v0 | skip:";
    let report = refuted(Value, COPY, a0, "dead=s0,scc");
    assert_eq!(
        report.findings[0].counterexample.as_ref().unwrap().given[0].bits.wrapping_mul(0x9e37_79b1),
        0x1234_5678
    );
    proved(COPY, "s_cbranch_execz skip | v_mov_b32 v1, v0 | skip:", "");
}

#[test]
fn a_witness_replays_and_blames_the_step_where_the_sides_part() {
    let (b0, a0) = (
        "v_lshlrev_b32 v1, 2, v0 | v_add_nc_u32 v2, 1, v1",
        "v_lshlrev_b32 v1, 3, v0 | v_add_nc_u32 v2, 1, v1",
    );
    let report = refuted(Value, b0, a0, "dead=v1");
    let trace = &report.findings[0].counterexample.as_ref().unwrap().a0_trace;
    assert_eq!(trace.iter().map(|line| line.goes_wrong).collect::<Vec<_>>(), [true, false]);
    let (pair, options) = pair(b0, a0, "dead=v1");
    let checker = Checker::new(options);
    assert_eq!(
        checker.replay(&pair, &witness(&report).parse().unwrap()).unwrap().findings,
        report.findings
    );
    assert_eq!(
        checker.replay(&pair, &"exec=1".parse().unwrap()).unwrap().verdict(),
        Verdict::Undecided
    );
}

#[test]
fn masks_and_carries_are_compared_lane_by_lane() {
    proved("v_cmp_lt_u32 s0, v0, v1", "v_cmp_gt_u32 s0, v1, v0", "");
    proved(
        "v_cmp_le_u32 s0, v0, v1",
        "v_cmp_gt_u32 s0, v0, v1 | s_and_not1_b32 s0, exec_lo, s0",
        "dead=scc",
    );
    refuted(
        Value,
        "v_cmp_le_u32 s0, v0, v1",
        "v_cmp_gt_u32 s0, v0, v1 | s_not_b32 s0, s0",
        "dead=scc samples=0",
    );
    proved(
        "v_add_nc_u64 v[0:1], v[2:3], v[4:5]",
        "v_add_co_u32 v0, s0, v2, v4 | v_add_co_ci_u32 v1, null, v3, v5, s0",
        "dead=s0",
    );
}

#[test]
fn preconditions_narrow_the_entry_state_and_must_be_satisfiable() {
    refuted(Value, COPY, "v_and_b32 v1, 0xff, v0", "");
    proved(COPY, "v_and_b32 v1, 0xff, v0", "set=v0<256");
    refuted(Value, COPY, "v_and_b32 v1, 0xff, v0", "set=v0<257");
    let wmma = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0";
    for (code, flags) in
        [(COPY, "set=s0=1 set=s0=2"), (COPY, "set=m0<4 set=m0>9"), (wmma, "set=exec=1")]
    {
        let (pair, options) = pair(code, code, flags);
        assert!(
            Checker::new(options).check(&pair).unwrap_err().to_string().contains("no entry state"),
            "{flags}"
        );
    }
}

#[test]
fn a_pair_that_needs_some_mode_is_refuted_and_says_which() {
    let report = refuted(Value, "v_mul_f32 v1, 1.0, v0", COPY, "allow=nan-payload");
    assert_eq!(report.holds_under.as_deref(), Some("denorm32=3"));
    let report = refuted(
        Value,
        "v_cvt_pk_f16_f32 v1, v0, 0",
        "v_cvt_f16_f32 v1.l, v0 | v_and_b32 v1, 0xffff, v1",
        "",
    );
    assert_eq!(report.holds_under.as_deref(), Some("round16=0"));
    assert_eq!(refuted(Value, COPY, "v_not_b32 v1, v0", "").holds_under, None);
}

#[test]
fn each_relaxation_excuses_only_its_own_difference() {
    let cases = [
        ("v_mul_f32 v1, 1.0, v0", COPY, "nan-payload"),
        ("v_add_f32 v1, 0, v0", "v_mul_f32 v1, 1.0, v0", "signed-zero"),
        ("v_max_num_f32 v1, v0, v2", "v_maximum_f32 v1, v0, v2", "no-nans"),
        ("v_minimum_f32 v1, 0x7f7fffff, v0", "v_mul_f32 v1, 1.0, v0", "no-infs"),
    ];
    for (b0, a0, needed) in cases {
        let flags = |allow| format!("set=denorm32=3 set=round32=0 allow={allow}");
        proved(b0, a0, &flags(needed));
        refuted(
            Value,
            b0,
            a0,
            &flags(if needed == "signed-zero" { "no-nans" } else { "signed-zero" }),
        );
    }
    // An integer that looks like a NaN is not one, and neither is what an inactive lane keeps.
    refuted(Value, "v_mov_b32 v1, 0x7fc00000", "v_mov_b32 v1, 0x7fc00001", "allow=nan-payload");
    let clobbers = "v_mov_b32 v1, 0x7fc00000 | s_mov_b32 exec_lo, 1 | v_mul_f32 v1, 1.0, v0";
    refuted(Value, clobbers, &clobbers.replace("7fc00000", "7fc00001"), "allow=nan-payload");
}

/// Replaces the bits of v1 under `mask` by `new` where they are `old`, in every lane.
fn replacing(mask: u32, old: u32, new: u32) -> String {
    format!(
        "s_mov_b32 s11, exec_lo | s_mov_b32 exec_lo, -1 | v_and_b32 v5, {mask:#x}, v1 | \
         v_cmp_eq_u32 s10, {old:#x}, v5 | v_xor_b32 v5, {:#x}, v1 | v_cndmask_b32 v1, v1, v5, s10 | \
         s_mov_b32 exec_lo, s11",
        old ^ new
    )
}

#[test]
fn no_relaxation_reaches_what_an_instruction_keeps() {
    let in_half = |offset: u32| {
        [(0x8000, 0), (0x7e00, 0x7e01), (0x7c00, 1)]
            .map(|(old, new)| (0xffff << offset, old << offset, new << offset))
    };
    let whole = [(1 << 31, 0), (0x7fc0_0000, 0x7fc0_0001), (0x7f80_0000, 1)]
        .map(|(old, new)| (u32::MAX, old, new));
    let cases = [
        ("v_fma_mixhi_f16 v1, v2, v3, v4", in_half(0)),
        ("v_fma_mixlo_f16 v1, v2, v3, v4", in_half(16)),
        ("v_add_f16 v1.h, v2.l, v3.l", in_half(0)),
        ("v_cvt_f16_f32 v1.l, v2", in_half(16)),
        ("v_cvt_sr_fp8_f32 v1, v2, v3 byte_sel:3", in_half(0)),
        ("v_add_f32 v1, v2, v3 quad_perm:[0,1,2,3] row_mask:0", whole),
        ("v_add_f16 v1.l, v2.l, v3.l quad_perm:[0,1,2,3] bank_mask:0", in_half(0)),
        // M0 picks v1 for an integer.
        ("v_mov_b32 v1, 0 | v_add_f32 v1, v1, v1 | s_mov_b32 m0, 1 | v_movreld_b32 v0, v2", whole),
    ];
    for (b0, changes) in cases {
        let relaxations = ["signed-zero,no-nans", "nan-payload,no-nans", "no-infs"];
        for ((mask, old, new), allow) in changes.into_iter().zip(relaxations) {
            let a0 = format!("{b0} | {}", replacing(mask, old, new));
            refuted(Value, b0, &a0, &format!("set=exec_lo=-1 dead=v5,s10,s11 allow={allow}"));
        }
    }
}

#[test]
fn relaxations_reach_each_half_that_is_computed() {
    let [low, high] = ["lo", "hi"].map(|half| format!("v_fma_mix{half}_f16 v1, v2, v3, v4"));
    for (b0, offset) in [(&low, 0), (&high, 16), (&format!("{low} | {high}"), 0)] {
        let a0 = format!("{b0} | {}", replacing(0xffff << offset, 0x8000 << offset, 0));
        proved(b0, &a0, "set=exec_lo=-1 dead=v5,s10,s11 allow=signed-zero");
    }
}

#[test]
fn a_k_split_is_equal_only_over_the_reals() {
    let b0 = "v_wmma_f32_16x16x128_fp8_bf8 v[0:7], v[8:23], v[24:39], v[40:47]";
    let step = |a: &str, b: &str, c: &str| {
        format!("v_wmma_f32_16x16x64_fp8_bf8 v[0:7], v[{a}], v[{b}], v[{c}] | {WAIT}")
    };
    let reversed =
        format!("{} | {}", step("16:23", "32:39", "40:47"), step("8:15", "24:31", "0:7"));
    assert!(refuted(Value, b0, &reversed, "").regrouped_ulps > Some(0));
    proved(b0, &reversed, "allow=regrouping");
    let crossed = format!("{} | {}", step("8:15", "32:39", "40:47"), step("16:23", "24:31", "0:7"));
    assert_eq!(refuted(Value, b0, &crossed, "").regrouped_ulps, None);
    refuted(Value, b0, &crossed, "allow=regrouping");
}

#[test]
fn matrix_operands_may_be_recomputed() {
    let product = |scale| {
        format!(
            "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0, {scale}, v41 | {WAIT}"
        )
    };
    proved(
        &product("v40"),
        &format!(
            "v_sub_nc_u32 v50, 0, v40 | v_not_b32 v50, v50 | v_add_nc_u32 v50, 1, v50 | {}",
            product("v50")
        ),
        "dead=v50",
    );
    refuted(
        Value,
        &product("v40"),
        &format!("v_sub_nc_u32 v50, 0, v40 | v_not_b32 v50, v50 | {}", product("v50")),
        "dead=v50",
    );
}

#[test]
fn stores_commute_only_if_no_two_lanes_collide() {
    let b0 = "ds_store_2addr_b32 v0, v1, v2 offset0:1 offset1:2 | s_wait_dscnt 0";
    let a0 = "ds_store_b32 v0, v2 offset:8 | ds_store_b32 v0, v1 offset:4 | s_wait_dscnt 0";
    refuted(Value, b0, a0, "");
    let strided = |shift: u32, code: &str| {
        format!("v_mbcnt_lo_u32_b32 v0, -1, 0 | v_lshl_add_u32 v0, v0, {shift}, s0 | {code}")
    };
    proved(&strided(3, b0), &strided(3, a0), "");
    refuted(Value, &strided(2, b0), &strided(2, a0), "");
}

#[test]
fn a_spill_is_undone_only_under_the_same_exec_and_from_its_own_slot() {
    let spill = |between: &str, offset| {
        format!(
            "scratch_store_b32 off, v5, off offset:8 | s_wait_storecnt 0 | v_not_b32 v5, v0 | v_not_b32 v1, v5 | {between} | scratch_load_b32 v5, off, off offset:{offset} | s_wait_loadcnt 0"
        )
    };
    proved(COPY, &spill("s_nop 0", 8), "dead=scratch");
    refuted(Value, COPY, &spill("s_nop 0", 8), "");
    refuted(Value, COPY, &spill("s_nop 0", 6), "dead=scratch samples=0");
    refuted(Value, COPY, &spill("s_and_b32 exec_lo, exec_lo, 1", 8), "dead=scratch,exec,scc");
}

#[test]
fn computed_jumps_are_followed_and_exits_must_match() {
    let jump = |distance| {
        format!(
            "s_get_pc_i64 s[0:1] | s_add_nc_u64 s[0:1], s[0:1], {distance} | s_set_pc_i64 s[0:1] | v_not_b32 v0, v0 | {COPY}"
        )
    };
    proved(COPY, &jump(12), "dead=s0-s1");
    refuted(Value, COPY, &jump(8), "dead=s0-s1");
    refuted(Layout, COPY, "v_mov_b32 v1, v0 | s_branch 3", "");
    refuted(Layout, COPY, "v_mov_b32 v1, v0 | s_endpgm", "");
    refuted(Value, "s_set_pc_i64 s[30:31]", "s_set_pc_i64 s[28:29]", "");
}

#[test]
fn what_is_not_understood_is_undecided_by_name() {
    undecided("s_movrels_b32", "s_movrels_b32 s0, s1", "s_movrels_b32 s0, s1", "");
    undecided("loop", "s_nop 0", "again: | s_cbranch_scc1 again", "");
    undecided(
        "banks",
        COPY,
        &format!("{} | s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), s0 | {COPY}", nops(2)),
        "dead=mode",
    );
    undecided(
        "v1023",
        "s_set_vgpr_msb 0xc0 | ds_load_b128 v[254:257], v0",
        "s_set_vgpr_msb 0xc0 | ds_load_b128 v[254:257], v0",
        "",
    );
    let wmma = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0";
    undecided("reuse", wmma, &format!("{wmma} matrix_a_reuse"), "");
    undecided("EXEC", "s_nop 0", &format!("{wmma} | {}", nops(5)), "dead=v0-v7");
}

#[test]
fn a_sparse_product_depends_on_its_index_and_on_every_lane() {
    let padded = |product: &str| format!("v_swmmac_{product} | {} | {WAIT}", nops(9));
    let sparse = &padded("f32_16x16x64_f16 v[0:7], v[8:15], v[16:31], v32");
    proved(sparse, &format!("v_not_b32 v8, v8 | v_not_b32 v8, v8 | {sparse}"), "");
    refuted(Value, sparse, &sparse.replace("v32", "v33"), "");
    refuted(Value, sparse, &format!("v_writelane_b32 v8, 0, 7 | {sparse}"), "dead=v8");
    // No source gives all the bits of these, so a copy proves and a change has no witness.
    for open in [
        sparse.replace("v32", "v32 index_key:1"),
        padded("bf16f32_16x16x64_bf16 v[0:7], v[8:15], v[16:31], v32"),
    ] {
        proved(&open, &format!("v_not_b32 v8, v8 | v_not_b32 v8, v8 | {open}"), "");
        undecided("opaque", &open, sparse, "");
    }
    let narrow = padded("f16_16x16x128_fp8_bf8 v[0:3], v[8:15], v[16:31], v[32:33]");
    proved(&narrow, &narrow, "");
    refuted(Value, &narrow, &narrow.replace("fp8_bf8", "bf8_fp8"), "");
}

#[test]
fn dpp_moves_the_second_source_of_an_integer_subrev() {
    let dpp = "quad_perm:[1,0,3,2] bound_ctrl:1";
    for (reversed, plain, is_swapped) in [
        ("v_subrev_nc_u32_dpp v0,", "v_sub_nc_u32 v0,", true),
        ("v_subrev_co_u32_e64_dpp v0, s0,", "v_sub_co_u32 v0, s0,", true),
        ("v_subrev_f32_dpp v0,", "v_sub_f32 v0,", false),
    ] {
        let b0 = format!("{reversed} v1, v2 {dpp}");
        let first = format!("v_mov_b32_dpp v0, v1 {dpp} | {plain} v2, v0");
        let second = format!("v_mov_b32_dpp v0, v2 {dpp} | {plain} v0, v1");
        let [right, wrong] = if is_swapped { [second, first] } else { [first, second] };
        proved(&b0, &right, "");
        refuted(Value, &b0, &wrong, "");
    }
}

#[test]
fn inline_constants_are_read_as_the_guide_says_or_not_at_all() {
    // `v_pk_fmac_f16 v10, 1.0, v5` and `v_pk_fmac_f16 v10, 2, v5`.
    for (word, half) in [(0x7814_0af2, 0x3c00), (0x7814_0a82, 2)] {
        let through = |bits: u32| format!("v_mov_b32 v1, {bits} | v_pk_fmac_f16 v10, v1, v5");
        proved(&format!(".long {word}"), &through(half << 16 | half), "dead=v1");
        refuted(Value, &format!(".long {word}"), &through(half), "dead=v1");
    }
    undecided("op_sel", "v_cvt_f32_bf16_e32 v0, 1.0", "v_mov_b32 v0, 1.0", "");
    let literal = "v_s_rcp_f16 s0, lit(0x3c00) | v_nop";
    undecided("literal", "v_s_rcp_f16 s0, 1.0 | v_nop", literal, "");
}

#[test]
fn a_write_to_a_ttmp_does_nothing() {
    for write in
        ["s_add_co_u32 ttmp0, s0, s1", "s_get_pc_i64 ttmp[0:1]", "v_readfirstlane_b32 ttmp3, v0"]
    {
        proved("s_nop 0", write, "");
    }
    proved("s_and_b32 exec_lo, exec_lo, s0", "s_and_saveexec_b32 ttmp0, s0", "dead=scc");
    refuted(Value, "s_mov_b32 s1, s0", "s_mov_b32 ttmp0, s0 | s_mov_b32 s1, ttmp0", "");
}
