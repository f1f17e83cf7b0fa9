//! Each rule on the instruction stream: A0 may keep B0's hazard, but may not bring it in.

use super::*;

/// A fact, and code whose middle part it needs.
const NEEDED: &[[&str; 4]] = &[
    ["load-pending", "global_load_b32 v1, v0, s[0:1]", "s_wait_loadcnt 0", "ds_load_b32 v1, v0"],
    [
        "load-pending",
        "s_load_b32 s4, s[0:1], 0",
        "s_wait_kmcnt 0",
        "s_mov_b32 m0, 1 | s_movrels_b32 s5, s3",
    ],
    [
        "load-pending",
        "global_load_b32 v5, v0, s[0:1]",
        "s_wait_loadcnt 0",
        "s_mov_b32 m0, 3 | v_movrels_b32 v1, v2",
    ],
    ["source-xcnt", "global_store_b32 v0, v1, s[0:1]", "s_wait_xcnt 0", "v_mov_b32 v1, 0"],
    ["source-xcnt", "global_load_b32 v1, v0, s[0:1]", "s_wait_xcnt 0", "s_mov_b32 exec_lo, s2"],
    ["source-xcnt", "s_load_b32 s4, s[0:1], 0", "s_wait_xcnt 0", "s_mov_b32 s0, 0"],
    [
        "transfer-xcnt",
        "global_load_async_to_lds_b32 v1, v0, s[0:1]",
        "s_wait_xcnt 0",
        "s_mov_b32 s0, 0",
    ],
    [
        "atomic-xcnt",
        "global_store_b32 v0, v1, s[0:1]",
        "s_wait_xcnt 0",
        "global_atomic_add_u32 v2, v3, s[2:3]",
    ],
    [
        "smem-group",
        "s_load_b32 s4, s[0:1], 0",
        "s_nop 0 | s_wait_xcnt 0",
        "s_load_b64 s[0:1], s[2:3], 0",
    ],
    ["trans-gap", "v_rcp_f64 v[0:1], v[2:3]", "v_nop", "v_mov_b32 v4, v0"],
    ["trans-gap", "v_s_rcp_f32 s4, s0", "v_nop", "v_mov_b32 v4, s4"],
    ["trans-gap", "v_exp_f32 v0, v2", "v_nop", "v_mov_b32 v2, 0"],
    [
        "async-arrive",
        "s_nop 0",
        "s_wait_alu depctr_vm_vsrc(0)",
        "ds_atomic_async_barrier_arrive_b64 v0 | s_wait_alu depctr_vm_vsrc(0)",
    ],
    [
        "tensor-count",
        "tensor_store_from_lds s[0:3], s[4:11]",
        "s_wait_tensorcnt 10",
        "tensor_store_from_lds s[0:3], s[4:11]",
    ],
    [
        "tensor-sdst",
        "s_mov_b32 s5, 0",
        "s_wait_alu depctr_sa_sdst(0)",
        "tensor_store_from_lds s[0:3], s[4:11]",
    ],
    [
        "fsb-alias",
        "s_mov_b32 s102, 0",
        "s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)",
        "s_mov_b32 s0, src_flat_scratch_base_lo",
    ],
    [
        "wmma-float-gap",
        "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[24:31] | v_nop | v_nop | v_nop",
        "v_nop",
        "v_mov_b32 v24, 0",
    ],
    [
        "wmma-float-gap",
        "v_swmmac_f32_16x16x64_f16 v[0:7], v[8:15], v[16:31], v32 | v_nop",
        "v_nop",
        "v_mov_b32 v32, 0",
    ],
    [
        "va-vdst",
        "s_setreg_imm32_b32 hwreg(26, 0, 2), 2 | v_mov_b32 v2, v1",
        "s_wait_alu depctr_va_vdst(0)",
        "ds_load_b32 v1, v0",
    ],
    [
        "vm-vsrc",
        "s_setreg_imm32_b32 hwreg(26, 0, 2), 2 | ds_store_b32 v0, v1",
        "s_wait_alu depctr_vm_vsrc(0)",
        "v_mov_b32 v1, 0",
    ],
    [
        "vm-vsrc",
        "s_setreg_imm32_b32 hwreg(26, 0, 2), 2 | global_store_b32 v0, v1, s[0:1] | buffer_store_b32 v2, v3, s[4:7], null offen | s_wait_xcnt 0 | s_wait_alu depctr_vm_vsrc(1)",
        "s_wait_alu depctr_vm_vsrc(0)",
        "v_mov_b32 v1, 0",
    ],
];

#[test]
fn a_hazard_is_a_finding_only_if_a0_brought_it_in() {
    for [fact, before, wait, after] in NEEDED {
        let (safe, early) = (format!("{before} | {wait} | {after}"), format!("{before} | {after}"));
        let report = check(&safe, &safe, "");
        assert_eq!((report.verdict(), &report.warnings[..]), (Verdict::Proved, &[][..]), "{safe}");
        breaks(fact, &safe, &early, "");
        let report = check(&early, &early, "");
        let warned: Vec<_> =
            report.warnings.iter().filter_map(|it| Some(it.fact?.name())).collect();
        // Compilers break these two all the time.
        let is_commonplace = ["atomic-xcnt", "tensor-sdst"].contains(fact);
        assert_eq!(
            (report.verdict(), warned.contains(fact)),
            (Verdict::Proved, !is_commonplace),
            "{early}"
        );
    }
}

#[test]
fn a_prefetch_limits_a_scalar_load_only_beside_another_load() {
    let (prefetch, load) = ("s_prefetch_data s[8:9], 0, null, 1", "s_load_b32 s0, s[0:1], 16");
    let other = "s_load_b32 s4, s[2:3], 0";
    for (code, is_hazard) in [
        (format!("{prefetch} | {load}"), false),
        (format!("{prefetch} | {prefetch} | {load}"), false),
        (format!("{prefetch} | {load} | {other}"), true),
        (format!("{other} | {prefetch} | {load}"), true),
    ] {
        let warnings = check(&code, &code, "").warnings;
        let mut facts = warnings.iter().filter_map(|it| it.fact);
        assert_eq!(facts.any(|fact| fact.name() == "smem-group"), is_hazard, "{code}");
    }
}

#[test]
fn a0_may_come_no_closer_than_b0() {
    let spaced = |slots| {
        let product = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]";
        format!("{product} | {} | v_mov_b32 v24, v0 | {}", nops(slots), nops(4))
    };
    proved(&spaced(2), &spaced(2), "");
    proved(&spaced(2), &spaced(3), "");
    breaks("wmma-float-gap", &spaced(2), &spaced(1), "");
}

#[test]
fn without_policy_only_a_known_misalignment_is_illegal() {
    let load = "ds_load_2addr_b32 v[0:1], v2 offset1:1";
    let report = check(load, load, "model=policy=hardware");
    assert_eq!(report.verdict(), Verdict::Proved);
    assert!(report.assumptions.iter().any(|fact| fact.name() == "ds2-aligned"));
    breaks("ds2-align", load, load, "model=policy=hardware set=v2[1:0]=2");
    let odd = format!("v_or_b32 v2, 1, v2 | {load}");
    breaks("ds2-align", &odd, &odd, "model=policy=hardware");
}

#[test]
fn a_hazard_that_b0_only_seems_to_have_excuses_nothing() {
    let (load, wait) = ("ds_load_b32 v10, v20", "s_wait_dscnt 0");
    for (index, indexed, early) in [
        ("s_movk_i32 m0, 1", "v_movrels_b32 v30, v1", "v_mov_b32 v31, v10"),
        ("s_bfm_b32 m0, 1, 0", "v_movrels_b32 v30, v1", "v_mov_b32 v31, v10"),
        ("s_movk_i32 m0, 1", "v_movreld_b32 v1, v30", "v_mov_b32 v10, 0"),
    ] {
        let long = |line: &str| line.replace("_b32 ", "_b32_e64 ");
        let b0 = format!("{index} | {load} | {indexed} | {wait} | {early}");
        let a0 = format!("{index} | {load} | {} | {} | {wait}", long(early), long(indexed));
        assert_ne!(check(&b0, &a0, "").verdict(), Verdict::Proved, "{a0}");
        proved(&b0, &format!("{index} | {load} | {indexed} | {wait} | {}", long(early)), "");
    }
}

#[test]
fn what_b0_breaks_with_its_next_instruction_a0_may_leave_open() {
    let (wait, other) = ("s_wait_alu depctr_vm_vsrc(0)", "s_mov_b32 s0, 0");
    let arrive = format!("{wait} | ds_atomic_async_barrier_arrive_b64 v0");
    for (fact, first, filler) in [
        ("async-arrive", &arrive[..], wait),
        ("perm-pk16", "v_perm_pk16_b4_u4 v[0:1], v2, v3, v[4:5]", "v_nop"),
    ] {
        let (broken, open) = (format!("{first} | {other}"), format!("{other} | {first}"));
        proved(&broken, &open, "");
        breaks(fact, &open, &broken, "");
        breaks(fact, &format!("{first} | {filler} | {other}"), &open, "");
    }
}

#[test]
fn a_wait_that_b0_lacks_on_one_side_excuses_none_on_the_other() {
    let wait = "s_wait_alu depctr_vm_vsrc(0)";
    let arrive = "ds_atomic_async_barrier_arrive_b64 v0";
    let [before, after] = [[wait, arrive], [arrive, wait]].map(|it| it.join(" | ") + " | v_nop");
    breaks("async-arrive", &before, &after, "");
    breaks("async-arrive", &after, &before, "");
    breaks("async-arrive", &format!("{arrive} | {wait}"), &format!("{wait} | {arrive}"), "");
}

#[test]
fn a_result_that_came_too_soon_may_have_no_new_use() {
    const RACE: &str = "changed code may rely on the result";
    let early = "ds_load_b32 v1, v0 | v_mov_b32 v2, v1 | s_wait_dscnt 0";
    for (b0, a0) in [
        ("v_mov_b32 v2, v1", "v_nop"),
        ("v_or_b32 v2, 0, v1 | v_mov_b32 v3, v2", "v_mov_b32 v3, v2 | v_or_b32 v2, 0, v1"),
        (
            "v_cmp_ne_u32 vcc_lo, v2, v1 | s_cbranch_vccnz L | v_nop | s_mov_b32 s5, 0 | L:",
            "v_cmp_ne_u32 vcc_lo, v2, v1 | s_cbranch_vccnz L | v_nop | s_mov_b32 s5, vcc_lo | L:",
        ),
        ("v_add_nc_u32 v3, 1, v1", "v_add_nc_u32 v3, 1, v2"),
        ("v_not_b32 v3, v2 | v_not_b32 v4, v1", "v_not_b32 v3, v2 | v_mov_b32 v4, v3"),
        (
            "ds_store_b32 v5, v2 | ds_store_b32 v5, v1 | s_wait_idle",
            "ds_store_b32 v5, v2 | s_wait_idle",
        ),
        (
            "scratch_store_b32 off, v2, off | scratch_load_b32 v4, off, off | s_wait_idle | v_mov_b32 v4, v1",
            "scratch_store_b32 off, v2, off | scratch_load_b32 v4, off, off | s_wait_idle",
        ),
    ] {
        undecided(RACE, &format!("{early} | {b0}"), &format!("{early} | {a0}"), "");
    }
    let store =
        "global_store_b32 v2, v1, s[0:1] | v_mov_b32 v5, v1 | v_mov_b32 v1, 0 | s_wait_idle";
    undecided(RACE, &format!("{store} | global_store_b32 v2, v5, s[0:1] | s_wait_idle"), store, "");
    let copied = format!("{early} | v_not_b32 v3, v2");
    proved(&format!("{copied} | v_mov_b32 v4, 0"), &format!("{copied} | v_xor_b32 v4, v4, v4"), "");
    let rewritten = check(early, &early.replace("v_mov_b32 v2,", "v_or_b32 v2, 0,"), "");
    assert_eq!(rewritten.verdict(), Verdict::Proved);
    assert!(rewritten.assumptions.contains(rjcheck_semantics::model::Fact::InheritedHarmless));
}
