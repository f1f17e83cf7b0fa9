//! What becomes of a result that `--allow` lets differ.

use rjcheck_equivalence::Options;
use rjcheck_equivalence::program::Validator;

use crate::toolchain::build;
use crate::{assert_none, check_with, shortfall};

#[test]
fn a_relaxed_result_may_be_computed_with_but_not_looked_at() {
    let mut options = Options::default();
    options.allow = "signed-zero,nan-payload".parse().unwrap();
    let validator = Validator::new(options);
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
        ("undecided", "v_rcp_f32 v3, v2\nv_nop"),
        ("undecided", "v_add_f16 v3.l, v2.h, v2.h"),
        ("undecided", "v_readfirstlane_b32 s4, v2\nv_mov_b32 v3, s4"),
        (
            "undecided",
            "ds_store_b32 v0, v2\nds_load_b32 v4, v0\ns_wait_dscnt 0\nv_ashrrev_i32 v3, 31, v4",
        ),
    ];
    assert_none(uses.map(|(expected, code)| {
        let source = format!(
            "kernel k\neither \"v_add_f32 v2, 0, v1\", \"v_mul_f32 v2, 1.0, v1\"\n{code}
             global_store_b64 v0, v[2:3], s[0:1]\ns_endpgm\ndescriptor k"
        );
        shortfall(
            code,
            &check_with(&validator, &build(&source, &[]), &build(&source, &["A0"])),
            expected,
        )
    }));
}
