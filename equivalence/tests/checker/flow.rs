//! Loops, and branches whose ways are merged.

use super::*;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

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
fn thirty_branches_around_accesses_waits_and_products_are_one_path() {
    let two = |bit: u32| {
        format!("ds_load_2addr_b32 v[2:3], v1 offset0:{bit} offset1:40 | s_wait_dscnt 0")
    };
    let split = |bit: u32, wait| {
        format!(
            "ds_load_b32 v2, v1 offset:{} | ds_load_b32 v3, v1 offset:160 | s_wait_dscnt {wait}",
            4 * bit
        )
    };
    let store = |bit: u32| format!("global_store_b32 v0, v2, s[2:3] offset:{}", 4 * bit);
    let b0 = branches(30, |bit| format!("{} | {}", two(bit), store(bit)));
    let a0 = |odd: u32| {
        branches(30, |bit| format!("{} | {}", split(bit, u32::from(bit == odd) * 2), store(bit)))
    };
    proved(&b0, &a0(30), "");
    refuted(FindingKind::Hazard, &b0, &a0(17), "");

    let stores = |odd: u32| {
        branches(30, |bit| {
            format!("ds_store_b32 v0, v1 offset:{}", 4 * bit + u32::from(bit == odd))
        })
    };
    proved(&stores(30), &format!("s_nop 0 | {}", stores(30)), "");
    refuted(FindingKind::Value, &stores(30), &stores(3), "");

    let loads = branches(30, |bit| format!("s_load_b32 s{}, s[2:3], {}", bit + 8, 4 * bit));
    proved(&loads, &format!("s_nop 0 | {loads}"), "");

    let product = |form: &str| branches(30, |_| format!("{form} | {WAIT}"));
    proved(
        &product("v_wmma_f32_16x16x128_fp8_fp8 v[0:7], v[8:23], v[24:39], v[0:7]"),
        &product("v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[0:7], 0, 0"),
        "set=exec=0xffffffff",
    );
}

#[test]
fn a_relaxation_holds_only_on_the_ways_that_compute_a_float() {
    let with = |code: &'static str| branches(30, move |bit| format!("{code} v{}, v0, v1", bit + 2));
    let (b0, a0) = (with("v_add_f32"), with("v_add_f32").replace("v0, v1", "v1, v0"));
    proved(&b0, &a0, "allow=nan-payload");
    refuted(FindingKind::Value, &b0, &a0, "");
    // Where the first sum is skipped, v2 is an integer.
    let quieted = format!("v_max_num_f32 v2, v2, v2 | {a0}");
    refuted(FindingKind::Value, &b0, &quieted, "allow=nan-payload set=denorm32=3 samples=0");
}

#[test]
fn what_b0_leaves_pending_on_one_way_is_no_excuse_on_another() {
    let padded = |last: &str| {
        format!("{} | s_bitcmp1_b32 s1, 0 | {last}", branches(12, |_| "v_not_b32 v0, v0".into()))
    };
    for (early, late) in [("v_rcp_f32 v2, v3", "v_nop"), ("ds_load_b32 v2, v3", "s_wait_dscnt 0")] {
        let code = |branch: &str| padded(&format!("{early} | {branch} E | {late} | E:"));
        refuted(FindingKind::Hazard, &code("s_cbranch_scc0"), &code("s_cbranch_scc1"), "");
    }
}

/// Each way, written out with jumps in place of its branches, is the second opinion.
#[test]
fn merged_ways_prove_just_when_each_way_does() {
    const BRANCHES: usize = 4;
    const LINES: [&str; 20] = [
        "ds_load_b32 v2, v0",
        "ds_load_b32 v3, v0 offset:4",
        "ds_store_b32 v0, v2",
        "ds_store_b32 v0, v4 offset:4",
        "global_load_b32 v4, v0, s[2:3]",
        "global_store_b32 v0, v3, s[2:3]",
        "global_store_b32 v1, v5, s[2:3]",
        "s_load_b32 s4, s[2:3], 0",
        "s_wait_dscnt 0",
        "s_wait_dscnt 1",
        "s_wait_loadcnt 0",
        "s_wait_storecnt 0",
        "s_wait_storecnt 1",
        "s_wait_xcnt 0",
        "s_wait_idle",
        "v_nop",
        "v_rcp_f32 v6, v7",
        "v_not_b32 v5, v5",
        "v_add_nc_u32 v7, v2, v6",
        "s_barrier_signal -1",
    ];
    // Every other part is an arm, and the rest lie between them.
    let code = |parts: &[Vec<&str>], way: Option<usize>| {
        let part = |(index, lines): (usize, &Vec<&str>)| {
            let (bit, lines) = (index / 2, [&["s_nop 0"], &lines[..]].concat().join(" | "));
            let branch = match way.map(|way| way >> bit & 1) {
                None => format!("s_cbranch_scc0 L{bit}"),
                Some(0) => format!("s_branch L{bit}"),
                Some(_) => "s_branch 0".into(),
            };
            if index % 2 == 0 {
                lines
            } else {
                format!("s_bitcmp1_b32 s0, {bit} | {branch} | {lines} | L{bit}:")
            }
        };
        parts.iter().enumerate().map(part).collect::<Vec<_>>().join(" | ")
    };
    let mut options = Options::default();
    options.budget.resources = 0;
    options.samples = 16;
    let (checker, mut random, mut proofs) =
        (Checker::new(options), rand_pcg::Pcg64Mcg::seed_from_u64(4), 0);
    for _ in 0..300 {
        let mut part = |_| {
            let count = random.random_range(0..3);
            Vec::from_iter((0..count).map(|_| *LINES.choose(&mut random).unwrap()))
        };
        let b0 = Vec::from_iter((0..=2 * BRANCHES).map(&mut part));
        // A line is dropped, or moved to another part, or copied there.
        let mut a0 = b0.clone();
        let [from, to] = [(); 2].map(|()| random.random_range(0..a0.len()));
        let Some(&line) = a0[from].last() else { continue };
        let change = random.random_range(0..3);
        a0[from].pop_if(|_| change < 2);
        a0[to].extend((change > 0).then_some(line));
        let verdict = |way| {
            checker.check_briefly(&pair(&code(&b0, way), &code(&a0, way), "").0).unwrap().verdict()
        };
        let (merged, mut ways) = (verdict(None), (0..1 << BRANCHES).map(|way| verdict(Some(way))));
        let agrees = match merged {
            Verdict::Proved => ways.all(|it| it != Verdict::Refuted),
            Verdict::Refuted => ways.any(|it| it != Verdict::Proved),
            Verdict::Undecided => true,
        };
        assert!(agrees, "{merged:?}:\n{}\n{}", code(&b0, None), code(&a0, None));
        proofs += usize::from(merged == Verdict::Proved);
    }
    assert!(proofs > 40, "{proofs}");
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

#[test]
fn a_fault_behind_a_guessed_branch_is_a_doubt() {
    const UNMODELLED: &str = "v_pk_add_max_u16 v3, v3, v0, s0 clamp";
    let guarded = |source: &str, compare: &str, body: &str| {
        format!("{source} | {compare} | s_cbranch_vccz L | {body} | L:")
    };
    // The padding gives the two sides different unknowns.
    for body in ["v_cmpx_gt_i32 s3, v2", "global_load_b32 v0, v4, s[8:9]", "s_endpgm"] {
        let b0 = guarded(UNMODELLED, "v_cmp_gt_i32 vcc_lo, v2, v3", body);
        undecided("no semantics", &b0, &format!("s_nop 0 | {b0}"), "");
    }
    // No power of two is below zero, but the solver does not know that.
    let never = |body| guarded("v_exp_f32 v3, v0 | v_nop", "v_cmp_gt_f32 vcc_lo, 0, v3", body);
    undecided("may be impossible", &never("s_nop 0"), &never("s_endpgm"), "");

    // A fault that every path shows needs no guess.
    let b0 = guarded(UNMODELLED, "v_cmp_gt_i32 vcc_lo, v2, v3", "v_nop");
    breaks("cmpx-permlane", &b0, &format!("{b0} | v_cmpx_gt_i32 s3, v2"), "");
}
