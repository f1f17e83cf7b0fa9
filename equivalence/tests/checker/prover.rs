//! What the prover settles without a long search, and the near misses that it must not.

use super::*;

/// Proves the pair with no budget for z3 to speak of.
#[track_caller]
fn plainly(b0: &str, a0: &str, flags: &str) {
    let (pair, mut options) = pair(b0, a0, flags);
    options.budget.resources = 1;
    let report = Checker::new(options).check(&pair).unwrap();
    assert_eq!(report.verdict(), Verdict::Proved, "{report:#?}");
}

#[test]
fn a_report_proves_nothing_until_a_check_ends() {
    assert_eq!(PairOutcome::default().verdict(), Verdict::Undecided);
}

#[test]
fn sums_and_chains_have_one_order() {
    plainly(
        "v_add_nc_u32 v9, v1, v2 | v_mul_lo_u32 v0, v9, v9",
        "v_lshl_add_u32 v9, v1, 1, v2 | v_mul_lo_u32 v9, v9, v2 | v_mad_u32 v0, v1, v1, v9",
        "dead=v9",
    );
    plainly("v_min3_u32 v0, v1, v2, v3", "v_min3_u32 v0, v3, v2, v1", "");
    plainly("v_xor3_b32 v0, v1, v2, v1", "v_mov_b32 v0, v2", "");
    refuted(FindingKind::Value, "v_or3_b32 v0, v1, v2, v1", "v_mov_b32 v0, v2", "samples=0");
}

#[test]
fn bounds_hold_in_every_lane() {
    let read = "v_readlane_b32 s0, v2, 5";
    plainly("v_mul_lo_u32 v0, v1, v2", "v_mul_u32_u24 v0, v1, v2", "set=v1<0x1000000 set=v2<=999");
    proved(read, &format!("{read} | s_max_u32 s0, s0, 8"), "dead=scc set=v2>7");
    refuted(
        FindingKind::Value,
        read,
        &format!("{read} | s_max_u32 s0, s0, 9"),
        "dead=scc set=v2>7 samples=0",
    );
    proved(read, &format!("{read} | s_min_u32 s0, s0, 99"), "dead=scc set=v2!=100 set=v2<=100");
}

#[test]
fn halves_of_a_record_are_one_store_only_if_it_is_aligned() {
    let whole = "global_store_b128 v[2:3], v[4:7], off offset:32";
    let parts = [5, 4, 6, 7]
        .map(|it| format!("global_store_b32 v[2:3], v{it}, off offset:{}", 16 + 4 * it));
    let [whole, parts] =
        [whole, &parts.join(" | ")].map(|code| format!("{code} | s_wait_storecnt 0"));
    plainly(&whole, &parts, "set=v2[3:0]=0");
    refuted(FindingKind::Value, &whole, &parts, "set=v2[1:0]=0");
}

#[test]
fn relaxations_cover_f64_and_bf16() {
    for (op, a, b) in [("v_mul_f64 v[0:1]", "v[2:3]", "v[4:5]"), ("v_pk_mul_bf16 v0", "v2", "v4")] {
        let (op, swapped) = (&format!("{op}, {a}, {b}"), format!("{op}, {b}, {a}"));
        refuted(FindingKind::Value, op, &swapped, "");
        proved(op, &swapped, "allow=nan-payload");
        proved(op, &swapped, "allow=no-nans");
    }
    let (b0, a0) = ("v_max_num_f64 v[0:1], 0, 0", "v_mov_b32 v0, 0 | v_mov_b32 v1, 0x80000000");
    proved(b0, a0, "allow=signed-zero");
    refuted(FindingKind::Value, b0, &a0.replace("v0, 0", "v0, 1"), "allow=signed-zero");
    refuted(
        FindingKind::Value,
        &format!("{b0} | v_not_b32 v0, v2"),
        &format!("{a0} | v_not_b32 v0, v2"),
        "allow=signed-zero",
    );
}

#[test]
fn transcendentals_are_refuted_only_beyond_their_accuracy() {
    refuted(FindingKind::Value, "v_exp_f32 v0, v1 | v_nop", "v_log_f32 v0, v1 | v_nop", "");
    refuted(FindingKind::Value, "v_rcp_f16 v0.l, v1.l | v_nop", "v_rsq_f16 v0.l, v1.l | v_nop", "");
    undecided("opaque", "v_rcp_f32 v0, v1 | v_nop", "v_rcp_iflag_f32 v0, v1 | v_nop", "");
    let twice = "v_sqrt_f32 v0, v1 | v_nop | v_rcp_f32 v0, v0 | v_nop";
    undecided("opaque", "v_rsq_f32 v0, v1 | v_nop", twice, "");
    // An error of one place, made large by a difference, is no witness.
    let less = |code: &str| format!("v_rsq_f32 v2, v1 | v_nop | {code} | v_sub_f32 v0, v0, v2");
    undecided("opaque", &less("v_rsq_f32 v0, v1 | v_nop"), &less(twice), "");
}

#[test]
fn samples_fill_in_what_the_solver_leaves_to_a_product() {
    let product = format!("v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0 | {}", nops(8));
    let cleared = "s_cmp_eq_u32 s0, 0x12345 | s_cselect_b32 s1, 0, -1 | v_and_b32 v0, s1, v0";
    refuted(
        FindingKind::Value,
        &product,
        &format!("{product} | {cleared}"),
        "dead=s1,scc samples=0",
    );
}

#[test]
fn an_offset_fold_proves_or_names_its_precondition() {
    let b0 = "v_add_nc_u64 v[8:9], v[2:3], 16 | flat_load_b32 v0, v[8:9] | s_wait_loadcnt_dscnt 0";
    let a0 = "flat_load_b32 v0, v[2:3] offset:16 | s_wait_loadcnt_dscnt 0";
    proved(b0, a0, "dead=v8,v9 set=v2<0xfffffff0");
    undecided("no offset carries", b0, a0, "dead=v8,v9");
    let b0 =
        "v_add_nc_u32 v8, 16, v2 | buffer_load_b32 v0, v8, s[4:7], null offen | s_wait_loadcnt 0";
    let a0 = "buffer_load_b32 v0, v2, s[4:7], null offen offset:16 | s_wait_loadcnt 0";
    proved(b0, a0, "dead=v8 set=v2<0xfffffff0");
    assert_ne!(check(b0, a0, "dead=v8").verdict(), Verdict::Proved);
}

#[test]
fn the_reason_names_the_limit() {
    let (pair, mut options) = pair(
        "v_mul_hi_u32 v0, 0xaaaaaaab, v1 | v_lshrrev_b32 v0, 1, v0",
        "v_mul_hi_u32 v0, 0x55555556, v1",
        "set=v1<0x80000000",
    );
    options.budget.resources = 100;
    let report = Checker::new(options).check(&pair).unwrap();
    assert!(report.undecided[0].contains("100 units (--budget)"), "{report:#?}");
}
