//! Code and values that B0 reaches in ways which are easy to lose sight of.

use crate::toolchain::{assemble, build, build_with};
use crate::{assert_none, check, shortfall};

const STORE: &str = "global_store_b32 v0, v1, s[0:1]";
const SET: &str = r#"unless broken, "v_mov_b32 v1, 1", "v_mov_b32 v1, 2""#;

fn kernel(body: &str, rest: &str) -> String {
    format!("kernel k\n{body}\ns_endpgm\n{rest}\ndescriptor k, private=16")
}

fn function(name: &str, body: &str) -> String {
    format!(".type {name}, @function\n{name}:\n{body}\n")
}

/// `expected` holds the verdicts of B0 against itself, and against its `broken` form.
fn verdicts(source: &str, make: impl Fn(&str, &[&str]) -> Vec<u8>, expected: [&str; 2]) {
    let (b0, broken) = (make(source, &[]), make(source, &["broken"]));
    assert_none([
        shortfall(source, &check(&b0, &b0), expected[0]),
        shortfall(source, &check(&b0, &broken), expected[1]),
    ]);
}

fn with_symbols(source: &str, symbols: &[&str]) -> Vec<u8> {
    build_with(source, symbols, &["-z", "notext"])
}

#[test]
fn a_function_is_checked_however_its_address_gets_to_the_call() {
    let callee = function("g", &format!("{SET}\n{STORE}\ns_set_pc_i64 s[30:31]"));
    for pointer in [
        "address_of 4, g\ns_cmovk_i32 s4, 0\ns_cmovk_i32 s5, 0",
        "address_of 4, g\ns_cmovk_i32 s4, 0\ns_cmovk_i32 s5, 0\ns_cmovk_i32 s4, 4",
        "s_mov_b64 s[4:5], g@abs64",
        "s_mov_b64 s[6:7], g@abs64\nv_mov_b64 v[2:3], s[6:7]\nv_readfirstlane_b32 s4, v2\nv_readfirstlane_b32 s5, v3",
        "s_mov_b64 s[6:7], g@abs64\ns_cselect_b64 s[4:5], s[6:7], s[2:3]",
    ] {
        let source = kernel(&format!("{pointer}\ns_swap_pc_i64 s[30:31], s[4:5]"), &callee);
        verdicts(&source, assemble, ["proved", "value"]);
        verdicts(&source, with_symbols, ["proved", "value"]);
    }
}

#[test]
fn a_jump_to_the_link_register_is_a_return_only_if_that_may_hold_the_return_address() {
    let target = function("g", &format!("{STORE}\ns_endpgm\n.data\nslot: .quad g\n.text"));
    let read = "v_readfirstlane_b32 s30, v2\nv_readfirstlane_b32 s31, v3";
    let with_callee = |body: &str| {
        let callee = function("f", &format!("{SET}\n{body}"));
        kernel("s_call_i64 s[30:31], f", &(callee + &target))
    };
    for body in [
        format!("address_of 4, g\nv_mov_b64 v[2:3], s[4:5]\n{read}"),
        format!("address_of 4, slot\nglobal_load_b64 v[2:3], v0, s[4:5]\ns_wait_idle\n{read}"),
        "address_of 4, slot\ns_load_b64 s[30:31], s[4:5], 0\ns_wait_idle".to_owned(),
        format!(
            "address_of 4, g\nv_mov_b64 v[2:3], s[30:31]\nv_cndmask_b32 v2, v2, s4, s8
             v_cndmask_b32 v3, v3, s5, s8\n{read}"
        ),
    ] {
        let source = with_callee(&format!("{body}\ns_set_pc_i64 s[30:31]"));
        verdicts(&source, with_symbols, ["undecided"; 2]);
    }
    // The function that it jumps to would come back here, and not to the caller.
    let call_by_hand = with_callee("address_of 30, g\ns_set_pc_i64 s[2:3]");
    verdicts(&call_by_hand, with_symbols, ["undecided"; 2]);

    let through_memory = format!(
        "v_mov_b64 v[2:3], s[30:31]\nscratch_store_b64 off, v[2:3], off\ns_wait_idle\n{STORE}
         s_mov_b64 s[30:31], 0\nscratch_load_b64 v[2:3], off, off\ns_wait_idle\n{read}
         s_set_pc_i64 s[30:31]"
    );
    verdicts(&with_callee(&through_memory), with_symbols, ["proved", "value"]);
}

#[test]
fn nothing_is_known_of_a_literal_that_the_loader_fills_in() {
    // The branches keep the search from taking the patched instruction into a region.
    let next = "s_cbranch_vccz 2f\ns_nop 0\n2:";
    let folded = r#"unless broken, "v_mov_b32 v1, s4", "v_mov_b32 v1, 0""#;
    for body in [
        format!("s_mov_b32 s4, outside@abs32@lo\n{next}\n{folded}"),
        format!("s_and_b32 s4, s2, outside@abs32@lo\n{next}\n{folded}"),
        format!("s_cmp_eq_u32 s4, outside@abs32@lo\ns_cbranch_scc1 1f\ns_endpgm\n1:\n{folded}"),
        format!("{SET}\n{next}\ns_mov_b32 exec_lo, outside@abs32@lo"),
    ] {
        verdicts(&kernel(&format!("{body}\n{STORE}"), ""), assemble, ["proved", "value"]);
    }
    let pair = "v_mov_b32 v2, outside@abs32@lo\nds_load_2addr_b32 v[4:5], v2 offset1:1";
    verdicts(&kernel(pair, ""), assemble, ["illegal"; 2]);
}

#[test]
fn a_relocation_may_not_reach_into_an_opcode() {
    let source = format!(
        r#".text
        .p2align 8
        .fill 63, 4, 0xbf800000
        unless broken, "", ".reloc ., R_AMDGPU_ABS64, outside"
        s_nop 0
        {}
        .data
        .quad outside"#,
        kernel(STORE, "")
    );
    verdicts(&source, with_symbols, ["proved", "undecided"]);
}

#[test]
fn a_stored_pc_that_has_not_moved_does_not_excuse_one_that_has() {
    let pcs = "s_get_pc_i64 s[4:5]\nunless broken, \"\", \"s_nop 0\"\ns_get_pc_i64 s[6:7]";
    for store in [
        "v_mov_b32 v2, s6\nv_mov_b32 v3, s4\nglobal_store_b64 v0, v[2:3], s[0:1]",
        "v_mov_b32 v2, s6\nv_mov_b32 v3, s4\nds_store_b64 v0, v[2:3]",
        "s_cselect_b32 s4, s4, s6\nv_mov_b32 v1, s4\nds_store_b32 v0, v1",
    ] {
        verdicts(&kernel(&format!("{pcs}\n{store}"), ""), build, ["undecided"; 2]);
    }
}

#[test]
fn code_after_an_abort_is_skipped_under_a_named_assumption() {
    let source = kernel(&format!("s_trap 2\n{SET}\n{STORE}"), "");
    let report = check(&build(&source, &[]), &build(&source, &["broken"]));
    assert_none([shortfall("abort", &report, "proved")]);
    assert_eq!(Vec::from_iter(report.assumptions), ["abort-ends"]);
}
