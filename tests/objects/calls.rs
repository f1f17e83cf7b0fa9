//! Call graphs whose chains far outnumber their functions.

use crate::toolchain::build;
use crate::{assert_none, check, shortfall};

/// `count` functions, each of which calls those that `callees` gives. The last is wrong with `broken`.
fn source(count: usize, callees: impl Fn(usize) -> Vec<usize>) -> String {
    let function = |number: usize| {
        let calls: String = callees(number)
            .iter()
            .map(|it| format!("address_of 0, f{it}\ns_swap_pc_i64 s[30:31], s[0:1]\n"))
            .collect();
        let step = if number + 1 == count {
            "unless broken, \"v_add_nc_u32 v2, v2, v3\", \"v_sub_nc_u32 v2, v2, v3\""
        } else {
            ""
        };
        format!(
            "f{number}: s_wait_idle\nscratch_store_b32 off, v40, s32\ns_wait_xcnt 0\ns_add_co_i32 s32, s32, 16
             v_writelane_b32 v40, s30, 0\nv_writelane_b32 v40, s31, 1\nload_two 4, 2\nv_xor3_b32 v2, v2, v4, v5\n{step}
             s_sub_co_u32 s40, s40, 1\ns_cbranch_scc1 1f\n{calls}1: v_readlane_b32 s30, v40, 0\nv_readlane_b32 s31, v40, 1
             s_add_co_i32 s32, s32, -16\nscratch_load_b32 v40, off, s32\ns_wait_loadcnt 0\ns_set_pc_i64 s[30:31]\n"
        )
    };
    let functions: String = (0..count).map(function).collect();
    format!(
        "kernel k\ns_call_i64 s[30:31], f0\nglobal_store_b32 v0, v2, s[36:37]\ns_endpgm\n{functions}descriptor k, 48, 0, 1"
    )
}

#[test]
fn each_function_is_walked_once() {
    let shapes = [
        ("ring", 100, source(100, |it| vec![(it + 1) % 100])),
        ("mutual", 2, source(2, |_| vec![0, 1, 0])),
        ("chain", 100, source(100, |it| if it < 99 { vec![it + 1; 2] } else { vec![] })),
        ("fan", 2, source(2, |it| vec![1; 2000 * (1 - it)])),
    ];
    for (name, count, source) in shapes {
        let (b0, right) = (build(&source, &[]), build(&source, &["A0"]));
        let report = check(&b0, &right);
        assert_none([
            shortfall(name, &report, "proved"),
            shortfall(name, &check(&right, &right), "proved"),
            shortfall(name, &check(&b0, &build(&source, &["A0", "broken"])), "value"),
        ]);
        assert_eq!(report.summary.sites.total, count, "{name}");
    }
}
