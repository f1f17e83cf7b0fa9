//! Pairs whose values are equal in the model only because of something that it leaves out.

use super::*;
use rjcheck_semantics::isa::function_text;
use rjcheck_semantics::model::Fact;

const BACK: &str = "lead back into the fragment";
const OWN_WORDS: &str = "the fragment's own words";
const UNMATCHED: &str = "whether it does the work of";
const UNKNOWN: &str = "has an unknown result";
const ASYNC: &str = "global_load_async_to_lds_b32 v10, v[12:13], off";

#[test]
fn code_that_a_call_returns_to_is_not_passed_over() {
    for (code, flags) in [
        ("s_swap_pc_i64 s[30:31], s[0:1] | REST", ""),
        ("s_swap_pc_i64 s[30:31], s[0:1] | REST", "dead=s30,s31"),
        ("s_call_i64 s[30:31], 100 | REST", ""),
        ("s_cbranch_scc0 L | s_call_i64 s[30:31], -100 | REST | L: v_nop", ""),
        ("s_get_pc_i64 s[2:3] | s_add_nc_u64 s[2:3], s[2:3], 8 | s_set_pc_i64 s[0:1] | REST", ""),
        (
            "s_get_pc_i64 s[2:3] | s_add_nc_u64 s[2:3], s[2:3], s[4:5] | s_set_pc_i64 s[0:1] | REST",
            "",
        ),
        (
            "s_get_pc_i64 s[2:3] | s_cselect_b32 s4, 12, 16 | s_add_co_u32 s2, s2, s4 | s_set_pc_i64 s[0:1] | REST",
            "",
        ),
        (
            "s_get_pc_i64 s[2:3] | s_cmp_eq_u32 s3, 0 | s_cselect_b32 s4, 16, 20 | s_add_co_u32 s2, s2, s4 | s_set_pc_i64 s[0:1] | REST",
            "",
        ),
        (
            "s_get_pc_i64 s[2:3] | s_and_b32 s4, s3, 4 | s_add_co_u32 s2, s2, s4 | s_set_pc_i64 s[0:1] | REST",
            "",
        ),
        ("s_get_pc_i64 s[2:3] | s_add_nc_u64 s[2:3], s[2:3], 8 | s_branch L | REST | L: v_nop", ""),
        ("s_call_i64 s[30:31], L | REST | L: v_nop", ""),
        ("s_call_i64 s[2:3], L | REST | L: v_mov_b32 v9, s2 | ds_store_b32 v8, v9 | s_endpgm", ""),
        ("s_cmp_eq_u32 0, 0 | s_get_pc_i64 s[2:3] | s_cbranch_scc1 L | REST | L:", ""),
        ("s_get_pc_i64 s[2:3] | v_add_nc_u32 v9, s2, v8 | s_set_pc_i64 s[0:1] | REST", "dead=s2"),
        (
            "s_get_pc_i64 s[2:3] | s_add_co_u32 s2, s2, 16 | v_writelane_b32 v9, s2, 0 | s_set_pc_i64 s[0:1] | REST",
            "dead=s2",
        ),
        (
            "s_get_pc_i64 s[2:3] | v_add_nc_u32 v9, s2, 20 | ds_store_b32 v8, v9 | s_wait_dscnt 0 | s_set_pc_i64 s[0:1] | REST",
            "dead=s2,v9",
        ),
    ] {
        let [b0, a0] = ["v_mov_b32 v0, 1", "v_mov_b32 v0, 2"].map(|it| code.replace("REST", it));
        undecided(BACK, &b0, &a0, flags);
    }
    for last in ["s_swap_pc_i64 s[30:31], s[0:1]", "s_set_pc_i64 s[30:31]"] {
        proved(&format!("v_mov_b32 v0, 0 | {last}"), &format!("v_xor_b32 v0, v0, v0 | {last}"), "");
    }
}

#[test]
fn a_return_address_may_be_rebuilt_bit_by_bit() {
    let bit = |bit| format!("s_bitcmp1_b32 s2, {bit} | s_add_co_ci_u32 s4, s4, s4");
    let copy = Vec::from_iter((0..32).rev().map(bit)).join(" | ");
    // The last addition has a bit of the high word, and gives the address of either move.
    let [b0, a0] = [1, 2].map(|value| {
        format!(
            "s_get_pc_i64 s[2:3] | s_mov_b32 s4, 0 | {copy} | s_bitcmp1_b32 s3, 0 | s_cselect_b32 s5, 4, 0 \
             | s_add_co_u32 s4, s4, s5 | s_add_co_u32 s4, s4, 284 | s_set_pc_i64 s[0:1] \
             | v_mov_b32 v0, {value} | v_mov_b32 v1, {value}"
        )
    });
    undecided(BACK, &b0, &a0, "dead=s2,s3");
}

#[test]
fn a_relative_jump_must_be_shown_to_leave() {
    let jump = "s_get_pc_i64 s[0:1] | s_add_nc_u64 s[0:1], s[0:1], s[4:5] | s_set_pc_i64 s[0:1]";
    let [b0, a0] = [1, 2].map(|value| format!("{jump} | v_mov_b32 v0, {value}"));
    undecided(BACK, &b0, &a0, "");
    proved(&b0, &a0, "set=s5=0 set=s4>=12 set=s4<0x1000");
    let [b0, a0] =
        [1, 2].map(|value| format!("s_branch 2 | v_mov_b32 v0, {value} | s_endpgm | {jump}"));
    undecided(BACK, &b0, &a0, "");
}

#[test]
fn what_follows_fragments_of_unequal_length_is_at_unequal_distances() {
    let start = "s_get_pc_i64 s[0:1] | s_add_nc_u64 s[0:1], s[0:1], 64 | v_mov_b64 v[2:3], s[0:1]";
    for last in ["global_load_b32 v1, v[2:3], off", "s_load_b32 s2, s[0:1], 0"] {
        let [b0, same, longer] = ["s_nop 0", "s_nop 1", "s_nop 0 | s_nop 0"]
            .map(|padding| format!("{start} | {padding} | {last}"));
        proved(&b0, &same, "");
        undecided(OWN_WORDS, &b0, &longer, "");
    }
}

#[test]
fn data_among_the_code_is_not_taken_to_be_equal() {
    let reading = |load: &str, word: u32| {
        format!("s_get_pc_i64 s[0:1] | {load} | s_wait_idle | s_branch 1 | .long {word}")
    };
    for load in [
        "s_load_b32 s2, s[0:1], 16",
        "global_load_u8 v0, v1, s[0:1]",
        "flat_load_b32 v0, v1, s[0:1]",
    ] {
        undecided(OWN_WORDS, &reading(load, 1), &reading(load, 2), "");
    }
    let beyond = "s_load_b32 s2, s[0:1], 20";
    proved(&reading(beyond, 1), &reading(beyond, 2), "dead=s0,s1");
    // The code that follows could read the word through s[0:1].
    undecided(BACK, &reading(beyond, 1), &reading(beyond, 2), "");
}

#[test]
fn waits_are_judged_on_the_access_that_does_the_work() {
    // The same addresses, as other terms.
    let copies =
        "v_not_b32 v6, v4 | v_sub_nc_u32 v6, -1, v6 | v_not_b32 v7, v5 | v_sub_nc_u32 v7, -1, v7";
    let loads = |first: &str, second: &str| {
        format!(
            "{copies} | {ASYNC} | ds_load_b32 {first} | s_wait_asynccnt 0 | ds_load_b32 {second} | s_wait_dscnt 0"
        )
    };
    let b0 = loads("v1, v4", "v2, v5");
    // This one is right, but a proof cannot tell an early read from a late one.
    undecided("read again", &b0, &loads("v1, v6", "v2, v7"), "");
    undecided(UNMATCHED, &b0, &loads("v2, v7", "v1, v6"), "");

    let stores = |first: &str, second: &str, count: u32| {
        format!(
            "{copies} | ds_store_b32 {first} | ds_store_b32 {second} | s_wait_dscnt {count} | s_barrier_signal -1 | s_wait_dscnt 0"
        )
    };
    let apart = "set=exec=1 set=v4<16 set=v5[8]=1 set=v5<512";
    undecided(UNMATCHED, &stores("v4, v1", "v5, v2", 1), &stores("v7, v2", "v6, v1", 1), apart);
    proved(&stores("v4, v1", "v5, v2", 0), &stores("v7, v2", "v6, v1", 0), apart);

    let lanes = |[first, second]: [u32; 2], count: u32| {
        format!(
            "v_mbcnt_lo_u32_b32 v0, -1, 0 | s_mov_b32 exec_lo, {first} | ds_store_b8 v0, v1 | s_mov_b32 exec_lo, {second} | ds_store_b8 v0, v1 | s_wait_dscnt {count} | s_barrier_signal -1 | s_wait_dscnt 0"
        )
    };
    undecided(UNMATCHED, &lanes([1, 2], 1), &lanes([2, 1], 1), "set=exec=3 dead=exec");
    proved(&lanes([1, 2], 0), &lanes([2, 1], 0), "set=exec=3 dead=exec");
}

#[test]
fn a_load_from_before_a_transfer_ends_stands_for_no_later_one() {
    let around = |before: &str, after: &str| {
        format!(
            "{ASYNC} | {before} | s_wait_dscnt 0 | s_wait_asynccnt 0 | {after} | s_wait_dscnt 0"
        )
    };
    let twice = around("ds_load_b32 v1, v4", "ds_load_b32 v2, v4");
    undecided(UNMATCHED, &twice, &around("ds_load_b32 v1, v4", "v_mov_b32 v2, v1"), "");
    undecided("read again", &twice, &around("ds_load_b32 v2, v4", "ds_load_b32 v1, v4"), "");
    let again =
        |to: &str| format!("v_not_b32 v6, v4 | v_sub_nc_u32 v6, -1, v6 | ds_load_b32 {to}, v6");
    let [b0, a0] = [("v1", "v2"), ("v2", "v1")]
        .map(|(early, late)| around(&format!("ds_load_b32 {early}, v4"), &again(late)));
    undecided("read again", &b0, &a0, "");
    let halves = around("ds_load_u16 v1, v4", "ds_load_u16 v2, v4 offset:2");
    let whole = around("ds_load_b32 v1, v4", "v_lshrrev_b32 v2, 16, v1 | v_and_b32 v1, 0xffff, v1");
    undecided(UNMATCHED, &halves, &whole, "set=v4<1024");
    proved(&halves, &halves, "");
    let early = |load: &str, reuse: &str| {
        let late =
            |more: &str| around("ds_load_b32 v1, v4", &format!("{load} | s_wait_dscnt 0 | {more}"));
        undecided("read again", &late("v_nop"), &late(reuse), "set=v4<1024");
    };
    early("ds_load_u16 v2, v4 offset:2", "v_lshrrev_b32 v2, 16, v1");
    early("ds_load_u8 v2, v4 offset:1", "v_bfe_u32 v2, v1, 8, 8");
    early("ds_load_b64 v[2:3], v4", "v_mov_b32 v2, v1");
    // With no wait between them, two loads of one place are one.
    let once = "ds_load_b32 v1, v4 | s_wait_dscnt 0 | v_mov_b32 v2, v1";
    proved("ds_load_b32 v1, v4 | ds_load_b32 v2, v4 | s_wait_dscnt 0", once, "");
}

#[test]
fn a_store_may_overtake_a_scalar_load() {
    let order = |load: &str, store: &str| {
        [format!("{load} | s_wait_kmcnt 0 | {store}"), format!("{load} | {store} | s_wait_kmcnt 0")]
    };
    for (load, store) in [
        ("s_load_b32 s0, s[2:3], 0", "global_store_b32 v0, v1, s[2:3]"),
        ("s_load_b64 s[0:1], s[2:3], 8", "global_store_b8 v[2:3], v1, off"),
        ("s_buffer_load_b32 s0, s[4:7], 0", "buffer_store_b32 v1, v0, s[4:7], null offen"),
    ] {
        let [waited, early] = order(load, store);
        breaks("wait-strength", &waited, &early, "set=s7=0");
        proved(&early, &waited, "set=s7=0");
    }
    let [waited, early] = order("s_load_b32 s0, s[2:3], 0", "ds_store_b32 v0, v1");
    proved(&waited, &early, "");
}

#[test]
fn a_d16_load_may_keep_or_clear_the_other_half() {
    for (whole, low, high, address, wait) in [
        ("ds_load_u16", "ds_load_u16_d16", "ds_load_u16_d16_hi", "v0", "s_wait_dscnt 0"),
        (
            "global_load_u16",
            "global_load_d16_b16",
            "global_load_d16_hi_b16",
            "v0, s[0:1]",
            "s_wait_loadcnt 0",
        ),
        (
            "scratch_load_u8",
            "scratch_load_d16_u8",
            "scratch_load_d16_hi_u8",
            "v0, off",
            "s_wait_loadcnt 0",
        ),
    ] {
        let load = |op: &str, to: &str| format!("{op} {to}, {address} | {wait}");
        for (op, half) in [(low, "l"), (high, "h")] {
            let merged = format!("{} | v_mov_b16 v1.{half}, v2.l", load(whole, "v2"));
            undecided("opaque", &merged, &load(op, "v1"), "dead=v2");
            proved(&merged, &load(op, "v1"), "dead=v2 set=v1=0");
            proved(&load(op, "v1"), &format!("s_nop 0 | {}", load(op, "v1")), "");
        }
        undecided("opaque", &load(low, "v1"), &load(whole, "v1"), "");
    }
}

#[test]
fn operands_that_the_guide_rules_out_prove_nothing() {
    for (b0, a0) in [
        (
            "s_load_b32 s0, s[2:3], s4 | s_wait_kmcnt 0",
            "s_mov_b32 exec_hi, s4 | s_load_b32 s0, s[2:3], exec_hi | s_wait_kmcnt 0",
        ),
        (
            "s_mov_b64 s[8:9], exec | s_load_b32 s0, s[8:9], 0 | s_wait_kmcnt 0",
            "s_load_b32 s0, exec, 0 | s_wait_kmcnt 0",
        ),
        ("v_s_rcp_f32 s8, s1 | s_mov_b32 m0, s8 | v_nop", "v_s_rcp_f32 m0, s1 | v_nop"),
        ("v_cmp_eq_u32 s8, v0, v1 | s_mov_b32 m0, s8", "v_cmp_eq_u32 m0, v0, v1"),
        ("v_readfirstlane_b32 s8, v0 | s_mov_b32 exec_lo, s8", "v_readfirstlane_b32 exec_lo, v0"),
        ("v_add_co_u32 v2, s8, v0, v1 | s_mov_b32 exec_lo, s8", "v_add_co_u32 v2, exec_lo, v0, v1"),
        (
            "v_cmp_eq_u32 s8, v0, v1 | v_cndmask_b32 v2, v3, v4, s8",
            "v_cmp_eq_u32 exec_hi, v0, v1 | v_cndmask_b32 v2, v3, v4, exec_hi",
        ),
        ("s_mov_b32 s8, exec_lo | v_pk_add_u16 v0, s8, v1", "v_pk_add_u16 v0, exec_lo, v1"),
        (
            "v_mov_b32_dpp v8, v1 row_mirror bound_ctrl:1 | v_add_nc_u16 v0.l, v8.h, v2.l",
            "v_add_nc_u16_e64_dpp v0.l, v1.h, v2.l row_mirror bound_ctrl:1",
        ),
        (
            "s_mov_b32 m0, 1 | scratch_load_b32 v0, off, off | s_wait_loadcnt 0",
            "s_mov_b32 m0, 1 | scratch_load_block v[0:31], off, off | s_wait_loadcnt 0",
        ),
    ] {
        undecided(UNKNOWN, b0, a0, "dead=s8,s9,v8,exec_hi");
        proved(b0, b0, "");
    }
}

#[test]
fn nothing_uses_the_vgprs_once_they_are_given_up() {
    let free = "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)";
    for work in ["scratch_store_b32 off, v0, s0", "v_readlane_b32 s0, v0, 1", "v_mov_b32 v0, 0"] {
        let b0 = format!("{work} | {free} | s_endpgm");
        undecided("given up its VGPRs", &b0, &format!("{free} | {work} | s_endpgm"), "");
        proved(&b0, &format!("{work} | {free} | v_nop | s_endpgm"), "");
    }
}

#[test]
fn a_proof_that_cuts_memory_another_way_says_what_it_assumes() {
    let assumes = |b0: &str, a0: &str, flags: &str| {
        let [b0, a0] = [b0, a0].map(|code| format!("{code} | s_wait_idle"));
        let report = check(&b0, &a0, flags);
        assert_eq!(report.verdict(), Verdict::Proved, "{report:#?}");
        report.assumptions.contains(Fact::PlainAccesses)
    };
    let word = "global_store_b32 v0, v1, s[2:3]";
    let halves =
        "global_store_b16 v0, v1, s[2:3] | global_store_d16_hi_b16 v0, v1, s[2:3] offset:2";
    assert!(assumes(halves, word, "set=exec=1"));
    let [one, both] = [2, 3].map(|lanes| format!("s_mov_b32 exec_lo, {lanes} | {word}"));
    assert!(assumes(&one, &both, "set=v0=0 dead=exec"));
    assert!(!assumes(word, word, ""));
}

#[test]
fn no_directive_hides_the_rest_of_a_function() {
    let words = |between: &str| {
        let text = format!(
            ".type f,@function | f: | v_nop | {between} | L: v_mov_b32 v0, 1 | s_endpgm | .type h,@function | h: | s_endpgm | .data"
        );
        let text = text.replace(" | ", "\n");
        Fragment::parse(&function_text(&text, Some("f")).unwrap()).map(|it| it.words().len()).ok()
    };
    for between in [".size f, 12", ".type g,@function", ".section .rodata | .long 1 | .text"] {
        assert_eq!(words(between), Some(3), "{between}");
    }
    assert_eq!(words("s_endpgm | .size f, 8"), Some(2));
    assert_eq!(words(".section .rodata | .long 1 | .previous"), None);
    assert!(Fragment::parse("v_add_f32_e64 v0, v1, v2 mul:2 div:2").is_err());
}

#[test]
fn a_function_that_nothing_reaches_is_not_passed_over() {
    let is_whole = |f: &str| {
        let text = format!(".type f,@function\nf:\n{f}\n.type g,@function\ng:\ns_endpgm");
        rjcheck_semantics::isa::function_text(&text, None).is_ok()
    };
    assert!(!is_whole("s_set_pc_i64 s[30:31]") && !is_whole("s_endpgm ; g"));
    assert!(
        is_whole("v_nop") && is_whole("s_branch g") && is_whole("s_call_i64 s[30:31], g\ns_endpgm")
    );
    assert!(is_whole("s_branch 1f\n1: s_branch g") && !is_whole("s_endpgm\ns_branch g"));
    let text = ".type f,@function\nf: s_endpgm\n.type g,@function\ng: s_branch g";
    assert!(function_text(text, None).is_err());
    let text = ".type f,@function\nf: s_branch 1f\n1: s_endpgm\n.type g,@function\ng: v_nop\n1: s_branch g";
    assert!(function_text(text, None).is_err());
}
