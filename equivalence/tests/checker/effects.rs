//! Illegal forms, events, waits and spacing: what equal values do not show.

use super::FindingKind::{Illegal, Value};
use super::*;

const BARRIER: &str = "s_barrier_signal -1 | s_barrier_wait -1";

#[test]
fn every_form_that_a0_lacks_is_illegal_and_its_neighbour_is_not() {
    let forms = [
        (
            "cvt-block16",
            "v_cvt_scale_pk8_f16_fp4 v[0:3], v4, v5 scale_sel:4",
            "v_cvt_scale_pk8_f16_fp8 v[0:3], v[4:5], v6 scale_sel:7",
        ),
        (
            "cvt-block16",
            "v_cvt_scale_pk8_f16_bf8 v[0:3], v[4:5], v6 scale_sel:8",
            "v_cvt_scale_pk16_f16_fp6 v[0:7], v[8:10], v11 scale_sel:3",
        ),
        (
            "fsb-64",
            "v_mov_b64 v[0:1], src_flat_scratch_base_lo",
            "v_mov_b32 v0, src_flat_scratch_base_hi",
        ),
        ("barrier-isfirst", "s_barrier_signal_isfirst -3", "s_barrier_signal_isfirst m0"),
        ("barrier-state", "s_get_barrier_state s0, -1", "s_get_barrier_state s0, 1"),
        ("e5m3", "v_cvt_f32_fp8 v0, v1 clamp", "v_cvt_f32_fp8 v0, v1"),
        ("monitor-sleep", "s_monitor_sleep 0x8000", "s_monitor_sleep 5"),
    ];
    for (fact, barred, fine) in forms {
        breaks(fact, barred, barred, "");
        assert_eq!(check(fine, fine, "").findings, [], "{fine}");
    }
}

#[test]
fn a_state_condition_binds_only_where_it_can_fail() {
    let two = "ds_load_2addr_b64 v[0:3], v4 offset1:1";
    breaks("ds2-align", two, two, "set=v4[1:0]=0");
    proved(two, two, "set=v4[2:0]=0");
    proved(two, two, "set=exec=0");
    let addtid = "ds_load_addtid_b32 v0";
    assert!(refuted(Illegal, addtid, addtid, "").has(Value));
    proved(addtid, addtid, "set=m0<0x10000");
    let cluster = "cluster_load_b32 v0, v1, s[0:1]";
    breaks("cluster-mask", cluster, cluster, "set=m0[14:0]=0 samples=0");
    proved(cluster, cluster, "set=m0[15:0]=0");
    // An illegal form counts only on a path that can be taken.
    let guarded = |value| {
        format!(
            "s_cmp_eq_u32 s0, s1 | s_cbranch_scc0 skip | s_cmp_eq_u32 s1, {value} | s_cbranch_scc1 skip | s_clause 1 | skip:"
        )
    };
    proved("s_nop 0", &guarded("s0"), "dead=scc");
    breaks("clause", "s_nop 0", &guarded("s2"), "dead=scc");
}

#[test]
fn events_keep_their_order_operands_and_scope() {
    let changed = [
        (BARRIER, "s_nop 0"),
        (BARRIER, "s_barrier_signal -3 | s_barrier_wait -1"),
        ("global_inv scope:SCOPE_SYS", "global_inv scope:SCOPE_DEV"),
        ("global_load_b32 v0, v1, s[0:1] scope:SCOPE_DEV", "global_load_b32 v0, v1, s[0:1]"),
        ("global_store_b32 v0, v1, s[0:1]", "global_store_b32 v0, v1, s[0:1] th:TH_STORE_NT"),
        (
            "global_wb | s_sendmsg sendmsg(MSG_INTERRUPT)",
            "s_sendmsg sendmsg(MSG_INTERRUPT) | global_wb",
        ),
        ("global_atomic_add_u32 v0, v1, s[0:1]", "global_atomic_add_u32 v0, v2, s[0:1]"),
        (
            "s_sendmsg_rtn_b32 s2, sendmsg(MSG_RTN_GET_REALTIME) | s_wait_kmcnt 0",
            "s_sendmsg_rtn_b32 s2, sendmsg(MSG_RTN_GET_DOORBELL) | s_wait_kmcnt 0",
        ),
        ("s_ttracedata_imm 1", "s_ttracedata_imm 2"),
        ("ds_add_u32 v0, v1 offset:4", "ds_add_u32 v0, v1 offset:8"),
        (
            "global_load_async_to_lds_b32 v0, v1, s[0:1]",
            "global_load_async_to_lds_b32 v2, v1, s[0:1]",
        ),
        ("tensor_store_from_lds s[0:3], s[4:11]", "tensor_store_from_lds s[12:15], s[4:11]"),
    ];
    for (b0, a0) in changed {
        proved(b0, b0, "");
        refuted(Value, b0, a0, "");
        refuted(Value, b0, a0, "samples=0");
    }
}

/// A later plain store leaves the same memory, but another wave may have looked in between.
#[test]
fn an_event_holds_its_data() {
    for store in [
        "global_store_b32 v2, DATA, s[4:5]",
        "global_store_d16_hi_b8 v2, DATA, s[4:5]",
        "buffer_store_b32 DATA, v2, s[4:7], null offen",
    ] {
        let [right, wrong] = ["v3", "v9"].map(|data| store.replace("DATA", data));
        let b0 = format!("{right} scope:SCOPE_SYS | s_wait_idle");
        let a0 = format!("{wrong} scope:SCOPE_SYS | {right} | s_wait_idle");
        refuted(Value, &b0, &a0, "set=s7=1");
    }
    let byte = |data| format!("global_store_b8 v2, {data}, s[4:5] scope:SCOPE_SYS | s_wait_idle");
    proved(&byte("v3"), &format!("v_and_b32 v9, 0xff, v3 | {}", byte("v9")), "dead=v9");
    refuted(
        Value,
        "ds_storexchg_rtn_b32 v1, v2, v3 | s_wait_idle",
        "ds_storexchg_rtn_b32 v1, v2, v9 | ds_storexchg_rtn_b32 v8, v2, v3 | s_wait_idle",
        "dead=v8",
    );
    let first = "s_barrier_signal_isfirst -1 | s_wait_kmcnt 0";
    refuted(Value, first, &format!("s_cmp_eq_u32 0, 1 | {first}"), "");
    let with_m0 = |message| {
        (format!("s_sendmsg {message}"), format!("s_mov_b32 m0, 0 | s_sendmsg {message}"))
    };
    let (interrupt, dealloc) = (with_m0(1), with_m0(3));
    refuted(Value, &interrupt.0, &interrupt.1, "dead=m0");
    proved(&dealloc.0, &dealloc.1, "dead=m0");
}

#[test]
fn accesses_do_not_cross_an_event() {
    for access in [
        "ds_load_b32 v0, v1 | s_wait_dscnt 0",
        "global_store_b32 v0, v1, s[0:1] | s_wait_storecnt 0",
    ] {
        refuted(Value, &format!("{access} | {BARRIER}"), &format!("{BARRIER} | {access}"), "");
    }
}

#[test]
fn other_waves_can_see_what_one_wave_cannot() {
    refuted(
        Value,
        "s_nop 0",
        "ds_load_b32 v0, v1 | s_wait_dscnt 0 | ds_store_b32 v1, v0 | s_wait_dscnt 0",
        "dead=v0",
    );
    let exchange = "ds_storexchg_rtn_b32 v0, v1, v2 | s_wait_dscnt 0";
    refuted(Value, exchange, "ds_load_b32 v0, v1 | ds_store_b32 v1, v2 | s_wait_dscnt 0", "");
    refuted(
        Value,
        exchange,
        "ds_load_b32 v0, v1 | ds_storexchg_rtn_b32 v3, v1, v2 | s_wait_dscnt 0",
        "dead=v3",
    );
    undecided(
        "in a way that B0 does not",
        "s_nop 0",
        "global_load_b32 v0, v1, s[0:1] | s_wait_loadcnt 0",
        "dead=v0",
    );
    let split = "global_load_b32 v0, v2, s[0:1] | global_load_b32 v1, v2, s[0:1] offset:4 | s_wait_loadcnt 0";
    proved("global_load_b64 v[0:1], v2, s[0:1] | s_wait_loadcnt 0", split, "");
}

#[test]
fn a_weakened_wait_is_a_hazard() {
    let transfer = "global_load_async_to_lds_b32 v0, v1, s[0:1]";
    let (x, y) = ("ds_load_b32 v2, v0", "ds_load_b32 v3, v1");
    let weakened = [
        (
            format!("ds_store_b32 v0, v1 | s_wait_dscnt 0 | {BARRIER}"),
            format!("ds_store_b32 v0, v1 | {BARRIER} | s_wait_dscnt 0"),
        ),
        (
            format!("{transfer} | s_wait_asynccnt 0 | {x}"),
            format!("{transfer} | {x} | s_wait_asynccnt 0"),
        ),
        (
            "global_store_b32 v0, v1, s[0:1] | s_wait_storecnt 0".into(),
            "global_store_b32 v0, v1, s[0:1] | s_wait_xcnt 0".into(),
        ),
        (
            "global_load_b32 v0, v1, s[0:1] | s_wait_xcnt 0".into(),
            "global_load_b32 v0, v1, s[0:1]".into(),
        ),
        // A later wait for 1 would retire the first load on B0, but the second on A0.
        (format!("{x} | {y}"), format!("{y} | {x}")),
    ];
    for (b0, a0) in &weakened {
        proved(b0, b0, "");
        breaks("wait-strength", b0, a0, "");
    }
    proved(&format!("{x} | {y}"), &format!("{y} | {x} | s_wait_dscnt 0"), "");
    proved(
        "ds_load_2addr_b32 v[2:3], v0 offset1:1",
        "ds_load_b32 v2, v0 | ds_load_b32 v3, v0 offset:4",
        "",
    );
}

#[test]
fn a_shared_rule_binds_unless_b0_broke_it_with_the_same_instructions() {
    let wmma = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0";
    let mode_2 = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2";
    let rules = [
        (
            "load-pending",
            "s_load_b32 s2, s[0:1], 0 | s_load_b32 s3, s[0:1], 4".into(),
            "s_wait_kmcnt 0",
            "s_wait_kmcnt 1",
            "s_mov_b32 s4, s2",
        ),
        (
            "load-pending",
            "global_load_b32 v0, v1, s[0:1]".into(),
            "s_wait_loadcnt 0",
            "s_wait_dscnt 0",
            "ds_load_b32 v0, v2",
        ),
        (
            "wmma-float-gap",
            format!("{wmma} | {}", nops(3)),
            "v_mov_b32 v30, v30",
            "s_nop 7",
            "v_mov_b32 v8, 0",
        ),
        ("trans-gap", "v_rcp_f32 v0, v1".into(), "v_nop", "s_nop 0", "v_mov_b32 v2, v0"),
        (
            "perm-pk16",
            "v_perm_pk16_b4_u4 v[0:1], v2, v3, v[4:5]".into(),
            "v_nop",
            "s_nop 0",
            "s_nop 1",
        ),
        (
            "msb-after-setreg",
            format!("{} | s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0", nops(2)),
            "s_nop 0",
            "",
            "s_set_vgpr_msb 1",
        ),
        (
            "msb-xcnt",
            "global_store_b32 v0, v1, s[0:1]".into(),
            "s_wait_xcnt 0",
            "s_nop 0",
            "s_set_vgpr_msb 1 | s_wait_idle",
        ),
        (
            "source-xcnt",
            "global_load_b32 v0, v1, s[0:1]".into(),
            "s_wait_xcnt 0",
            "s_nop 0",
            "v_mov_b32 v1, 0 | s_wait_idle",
        ),
        (
            "fsb-alias",
            "s_mov_b32 s102, 0".into(),
            "s_wait_alu 0",
            "s_wait_alu depctr_sa_sdst(0)",
            "s_mov_b32 s0, src_flat_scratch_base_lo",
        ),
        ("va-vdst", format!("{mode_2} | v_mov_b32 v0, 4"), WAIT, "v_nop", "ds_load_b32 v1, v0"),
        (
            "vm-vsrc",
            format!("{mode_2} | ds_load_b32 v1, v0"),
            "s_wait_alu depctr_vm_vsrc(0)",
            WAIT,
            "v_mov_b32 v0, 4",
        ),
    ];
    for (fact, producer, cure, no_cure, consumer) in rules {
        let [guarded, unguarded]: [String; 2] =
            [cure, no_cure].map(|between| format!("{producer} | {between} | {consumer}"));
        breaks(fact, &guarded, &unguarded, "");
        assert_eq!(check(&guarded, &guarded, "").findings, [], "{guarded}");
        assert_eq!(check(&unguarded, &unguarded, "").findings, [], "{unguarded}");
    }
}

#[test]
fn a0_spacing_is_counted_in_slots_and_discharged_by_the_end() {
    let wmma = "v_wmma_i32_16x16x64_iu8 v[0:7], v[8:15], v[16:23], 0";
    let fill = ["v_mov_b32 v30, v30"; 9].join(" | ");
    proved(wmma, &format!("{wmma} | {fill}"), "");
    breaks("wmma-int-gap", wmma, &format!("{wmma} | {} | s_nop 7", nops(8)), "");
    // With no lane active those moves may be skipped.
    let idle = format!("{wmma} | s_mov_b32 exec_lo, s0");
    breaks("wmma-int-gap", &idle, &format!("{idle} | {fill}"), "");
    let scaled = "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0, 0, 0";
    breaks("wmma-done", scaled, &format!("{scaled} | {}", nops(32)), "");
    let halted = format!("s_sethalt 0 | {scaled} | {WAIT}");
    breaks("sethalt", &halted, &halted, "");
}

#[test]
fn the_halves_of_a_split_load_stand_for_the_wide_one() {
    let wide = |offset: u32| format!("global_load_b64 v[2:3], v8, s[0:1] offset:{offset}");
    for offset in [0, 8, 4092] {
        let half = |index: u32| {
            format!("global_load_b32 v{}, v8, s[0:1] offset:{}", 2 + index, offset + 4 * index)
        };
        // The same load again is still pending at the end.
        let rest = format!("s_wait_loadcnt 0 | v_mov_b32 v4, v3 | {}", wide(offset));
        let b0 = format!("{} | {rest}", wide(offset));
        let a0 = format!("{} | {} | {rest}", half(1), half(0));
        proved(&b0, &a0, "");
        proved(&b0, &a0, "set=s0=0 set=s1=5 set=v8[5:0]=0 set=v8<4096");
        refuted(Value, &b0, &format!("{} | {} | {rest}", half(1).replace("v8", "v9"), half(0)), "");
    }
}

#[test]
fn a_private_load_that_b0_does_not_make_may_fault() {
    let load = |address: &str| format!("scratch_load_b32 v1, {address} | s_wait_idle");
    let b0 = load("off, s2");
    for address in ["off, s3", "off, s2 offset:-16", "v2, off", "off, off offset:4096"] {
        undecided("in a way that B0 does not", &b0, &load(address), "dead=v1");
    }
    undecided("in a way that B0 does not", "s_nop 0", &b0, "dead=v1");
    proved(&b0, &format!("s_mov_b32 s4, s2 | {}", load("off, s4")), "dead=s4");
    proved(&b0, "s_wait_idle", "dead=v1");
}
