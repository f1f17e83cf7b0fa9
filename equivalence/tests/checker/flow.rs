//! Loops, and branches whose ways are merged.

use super::*;

/// Branches on each of `count` bits of s0, with `arm` of the bit's number as what may be skipped.
fn branches(count: u32, arm: impl Fn(u32) -> String) -> String {
    let each = (0..count).map(|bit| {
        format!("s_bitcmp1_b32 s0, {bit} | s_cbranch_scc0 L{bit} | {} | L{bit}:", arm(bit))
    });
    each.collect::<Vec<_>>().join(" | ")
}

#[test]
fn thirty_branches_are_one_path() {
    let b0 = branches(30, |_| "v_mul_lo_u32 v0, v0, 9".into());
    proved(&b0, &branches(30, |_| "v_lshl_add_u32 v0, v0, 3, v0".into()), "");
    for samples in ["", "samples=0"] {
        let b0 = branches(30, |bit| format!("v_xor_b32 v0, {bit}, v0"));
        let wrong = branches(30, |bit| format!("v_xor_b32 v0, {}, v0", bit + u32::from(bit == 17)));
        refuted(FindingKind::Value, &b0, &wrong, samples);
    }
    let selects = (0..30)
        .map(|bit| format!("s_bitcmp1_b32 s0, {bit} | s_cselect_b32 s{0}, s1, s{0}", bit + 2));
    proved(
        &branches(30, |bit| format!("s_mov_b32 s{}, s1", bit + 2)),
        &selects.collect::<Vec<_>>().join(" | "),
        "",
    );
}

#[test]
fn merged_arms_may_nest_and_have_an_else() {
    let arms = |yes: &'static str, no: &'static str| {
        branches(12, move |bit| {
            format!(
                "s_bitcmp1_b32 s1, {bit} | s_cbranch_scc1 Y{bit} | {no} | s_branch L{bit} | Y{bit}: | {yes}"
            )
        })
    };
    let b0 = arms("v_add_nc_u32 v0, v0, v0", "v_not_b32 v0, v0");
    proved(&b0, &arms("v_lshlrev_b32 v0, 1, v0", "v_xor_b32 v0, -1, v0"), "");
    refuted(
        FindingKind::Value,
        &b0,
        &arms("v_not_b32 v0, v0", "v_add_nc_u32 v0, v0, v0"),
        "samples=0",
    );
}

#[test]
fn a_hazard_on_one_of_the_merged_ways_is_found() {
    let code = |last: &str| {
        format!(
            "{} | v_rcp_f32 v2, v3 | s_cbranch_vccz E | v_nop | E: | {last} | v_mov_b32 v4, v2",
            branches(30, |_| "v_not_b32 v0, v0".into())
        )
    };
    proved(&code("v_nop"), &code("v_nop | v_nop"), "");
    refuted(FindingKind::Hazard, &code("v_nop"), &code("s_nop 0"), "");
}

#[test]
fn a_loop_proves_only_if_it_is_shown_to_end() {
    let counted = "s_mov_b32 s1, 0 | L: | s_cmp_eq_u32 s0, 0 | s_cbranch_scc1 E | s_add_co_i32 s1, s1, 3 | s_sub_co_i32 s0, s0, 1 | s_branch L | E:";
    let product = "s_mul_i32 s1, s0, 3";
    proved(product, counted, "dead=s0,scc set=s0<64");
    undecided("not shown to end within 64 turns", product, counted, "dead=s0,scc set=s0<65");
    undecided("not shown to end", "s_nop 0", "L: | s_branch L", "");
    refuted(FindingKind::Value, "s_mul_i32 s1, s0, 4", counted, "dead=s0,scc");
    let (pair, options) = pair(product, counted, "dead=s0,scc set=s0<65");
    assert_eq!(
        Checker::new(options).unrolling(65).check(&pair).unwrap().verdict(),
        Verdict::Proved
    );
}

#[test]
fn a_waterfall_loop_ends_only_if_it_drops_its_first_lane() {
    let waterfall = |compare: &str, body: &str| {
        format!(
            "s_mov_b32 s2, exec_lo | L: | v_readfirstlane_b32 s0, v1 | {compare} | s_and_saveexec_b32 s1, vcc_lo | {body} | s_and_not1_b32 exec_lo, s1, exec_lo | s_cbranch_execnz L | s_mov_b32 exec_lo, s2"
        )
    };
    let (b0, dead, equal) =
        ("v_mul_lo_u32 v0, v1, v2", "dead=s0-s2,vcc_lo,scc", "v_cmp_eq_u32 vcc_lo, s0, v1");
    proved(b0, &waterfall(equal, "v_mul_lo_u32 v0, s0, v2"), dead);
    refuted(
        FindingKind::Value,
        b0,
        &waterfall("v_cmp_le_u32 vcc_lo, s0, v1", "v_mul_lo_u32 v0, s0, v2"),
        dead,
    );
    let (pair, mut options) =
        pair("s_nop 0", &waterfall("v_cmp_lt_u32 vcc_lo, s0, v1", "s_nop 0"), dead);
    options.budget.resources = 1;
    let report = Checker::new(options).unrolling(36).check(&pair).unwrap();
    assert!(report.undecided.iter().any(|it| it.contains("not shown to end")), "{report:#?}");
}
