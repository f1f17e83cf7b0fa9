//! What becomes of a result that `--allow` lets differ.

use rjcheck_equivalence::Options;
use rjcheck_equivalence::program::Validator;

use crate::toolchain::build;
use crate::{assert_none, check_with, shortfall};

/// Checks kernels in which B0 and A0 make v2, and perhaps v3, in their own ways, and then use it.
fn check_uses([b0, a0]: [&str; 2], uses: &[(&str, &str)]) {
    let mut options = Options::default();
    options.allow = "signed-zero,nan-payload".parse().unwrap();
    let validator = Validator::new(options);
    assert_none(uses.iter().map(|(expected, code)| {
        let source = format!(
            "kernel k\neither \"{b0}\", \"{a0}\"\n{code}
             global_store_b64 v0, v[2:3], s[0:1]\ns_endpgm\ndescriptor k"
        );
        let report = check_with(&validator, &build(&source, &[]), &build(&source, &["A0"]));
        shortfall(code, &report, expected)
    }));
}

#[test]
fn a_relaxed_result_may_be_computed_with_but_not_looked_at() {
    let uses = [
        ("proved", "v_mov_b32 v3, v2"),
        ("proved", "v_add_f32 v3, 1.0, v2"),
        (
            "proved",
            "v_mul_f32 v3, v2, v2\nv_mov_b32 v2, v0\nv_lshrrev_b32 v4, 31, v2\nds_store_b32 v0, v4",
        ),
        ("undecided", "v_lshrrev_b32 v3, 31, v2"),
        (
            "undecided",
            "v_mul_f32 v4, 2.0, v2\ns_cbranch_scc1 1f\nv_mov_b32 v4, 0\n1: v_and_b32 v3, v0, v4",
        ),
        ("undecided", "v_cmp_eq_u32 vcc_lo, 0, v2\ns_cbranch_vccz 1f\nv_mov_b32 v3, 1\n1:"),
        ("proved", "global_store_b32 v0, v2, s[0:1]\ns_load_b32 s4, s[2:3], 0\ns_wait_kmcnt 0"),
        (
            "undecided",
            "global_store_b32 v0, v2, s[0:1]\ns_wait_storecnt 0\ns_dcache_inv\ns_load_b32 s4, s[0:1], 0
             s_wait_kmcnt 0\nv_lshrrev_b32 v3, 31, s4",
        ),
        ("undecided", "v_rcp_f32 v3, v2\nv_nop"),
        ("undecided", "v_add_f16 v3.l, v2.h, v2.h"),
        ("undecided", "v_readfirstlane_b32 s4, v2\nv_mov_b32 v3, s4"),
        (
            "undecided",
            "ds_store_b32 v0, v2\nds_load_b32 v4, v0\ns_wait_dscnt 0\nv_ashrrev_i32 v3, 31, v4",
        ),
    ];
    check_uses(["v_add_f32 v2, 0, v1", "v_mul_f32 v2, 1.0, v1"], &uses);
}

#[test]
fn a_relaxed_bf16_is_no_other_float() {
    let uses = [
        ("proved", "v_mov_b32 v3, v2"),
        ("proved", "v_pk_mul_bf16 v3, v2, v0"),
        ("proved", "v_fma_mix_f32_bf16 v3, v2, v0, v0 op_sel_hi:[1,0,0]"),
        ("undecided", "v_pk_mul_f16 v3, v2, v0"),
        ("undecided", "v_mul_f32 v3, v2, v0"),
        ("undecided", "v_lshlrev_b32 v3, 16, v2"),
        (
            "undecided",
            "ds_store_b32 v0, v2\nds_load_b32 v4, v0\ns_wait_dscnt 0\nv_pk_mul_f16 v3, v4, v0",
        ),
    ];
    check_uses(["v_pk_add_bf16 v2, v0, v1", "v_pk_add_bf16 v2, v1, v0"], &uses);
}

#[test]
fn a_relaxed_f64_counts_only_as_a_whole() {
    let reload = |store: &str, load: &str, then: &str| {
        format!("ds_store_{store}\nds_load_{load}\ns_wait_dscnt 0\n{then}")
    };
    let (whole, square) = ("b64 v0, v[2:3]", "v_mul_f64 v[2:3], v[4:5], v[4:5]");
    let uses = [
        ("proved", "v_nop"),
        ("proved", "v_mul_f64 v[2:3], v[2:3], v[0:1]"),
        ("proved", &format!("v_mov_b64 v[4:5], v[2:3]\n{square}")),
        ("proved", "v_cvt_f32_f64 v2, v[2:3]\nv_add_f32 v3, v2, v2"),
        ("proved", &reload(whole, "b64 v[4:5], v0", square)),
        ("undecided", "v_add_f32 v3, v2, v2"),
        ("undecided", "v_mov_b32 v3, 0x3ff00000\nv_mul_f64 v[2:3], v[2:3], v[0:1]"),
        ("undecided", &format!("v_mov_b32 v4, v3\nv_mov_b32 v5, v2\n{square}")),
        ("undecided", "v_rcp_f64 v[2:3], v[2:3]\nv_nop"),
        ("undecided", "v_div_fixup_f64 v[2:3], v[0:1], v[2:3], v[0:1]"),
        ("undecided", &reload(whole, "b32 v4, v0", "v_add_f32 v3, v4, v4")),
        ("undecided", &reload("b32 v0, v2", "b64 v[4:5], v0", square)),
    ];
    check_uses(["v_add_f64 v[2:3], v[0:1], v[6:7]", "v_add_f64 v[2:3], v[6:7], v[0:1]"], &uses);
}
