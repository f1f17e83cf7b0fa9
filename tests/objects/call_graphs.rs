//! Sources with many calls, for the tests and the benchmark.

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
        // A short branch cannot skip thousands of calls.
        let skip = if calls.len() < 1000 { "s_cbranch_scc1 1f" } else { "" };
        format!(
            "f{number}: s_wait_idle\nscratch_store_b32 off, v40, s32\ns_wait_xcnt 0\ns_add_co_i32 s32, s32, 16
             v_writelane_b32 v40, s30, 0\nv_writelane_b32 v40, s31, 1\nload_two 4, 2\nv_xor3_b32 v2, v2, v4, v5\n{step}
             s_sub_co_u32 s40, s40, 1\n{skip}\n{calls}1: v_readlane_b32 s30, v40, 0\nv_readlane_b32 s31, v40, 1
             s_add_co_i32 s32, s32, -16\nscratch_load_b32 v40, off, s32\ns_wait_loadcnt 0\ns_set_pc_i64 s[30:31]\n"
        )
    };
    let functions: String = (0..count).map(function).collect();
    format!(
        "kernel k\ns_call_i64 s[30:31], f0\nglobal_store_b32 v0, v2, s[36:37]\ns_endpgm\n{functions}descriptor k, 48, 0, 1"
    )
}

pub fn ring(count: usize) -> String {
    source(count, |it| vec![(it + 1) % count])
}

pub fn mutual() -> String {
    source(2, |_| vec![0, 1, 0])
}

/// Each function calls the next twice.
pub fn chain(count: usize) -> String {
    source(count, |it| if it + 1 < count { vec![it + 1; 2] } else { Vec::new() })
}

/// One function calls another `count` times.
pub fn fan(count: usize) -> String {
    source(2, |it| vec![1; count * (1 - it)])
}
