//! A rule is proved for every offset, constant and DPP control, or it says that it is not.

use super::rules::{bundled, check_rule, rule};
use super::*;
use rjcheck_equivalence::{Coverage, RuleReport};
use rjcheck_semantics::isa::Banks;

fn checked(text: &str) -> RuleReport {
    check_rule(&rule(text), Coverage::EachClass)
}

#[track_caller]
fn holds(text: &str) -> RuleReport {
    let found = checked(text);
    assert_eq!(found.report.verdict(), Verdict::Proved, "{found:#?}");
    found
}

/// The rule is refuted in a shape that holds `setting`, and that fails again by itself.
#[track_caller]
fn fails_at(setting: &str, text: &str) -> RuleReport {
    let (rule, found) = (rule(text), checked(text));
    assert!(
        found.report.verdict() == Verdict::Refuted && found.shape.contains(setting),
        "{found:#?}"
    );
    let (pair, example) =
        (rule.shape(&found.shape).unwrap().pair().unwrap(), &found.report.findings[0]);
    let state = example.counterexample.as_ref().unwrap().state.parse().unwrap();
    let replayed = Checker::new(Options::default()).replay(&pair, &state).unwrap();
    assert_eq!(replayed.verdict(), Verdict::Refuted);
    found
}

fn lds(offset: &str) -> String {
    format!(
        "operand D vgpr | operand ADDR vgpr | number N | b0: | ds_load_b32 {{D}}, {{ADDR}} offset:{{N}} | a0: | ds_load_b32 {{D}}, {{ADDR}} offset:{offset}"
    )
}

#[test]
fn an_offset_that_no_sample_has_is_found() {
    let found = fails_at("N=256", &lds("{N < 4096 ? N & 255 : N}"));
    assert_eq!(found.pattern, None);
    fails_at("N=12345", &lds("{N == 12345 ? 0 : N}"));
    fails_at("N=21845", &lds("{N + (N * 3 == 65535)}"));
    fails_at("N=777", &lds("{N - (N / 7 == 111 && N % 7 == 0)}"));
    fails_at(
        "N=4096",
        "operand D vgpr | operand ADDR vgpr | operand BASE sgpr 2 | number N | b0: | cluster_load_b32 {D}, {ADDR}, {BASE} offset:{N} | a0: | global_load_b32 {D}, {ADDR}, {BASE} offset:{N >= 0 && N < 65536 ? N & 0xfff : N}",
    );
}

#[test]
fn right_arithmetic_on_offsets_proves() {
    for offset in
        ["{N}", "{(N >> 8 << 8) + (N & 255)}", "{N / 12 * 12 + N % 12}", "{N > 99 ? N : 1 + N - 1}"]
    {
        let covered = holds(&lds(offset)).covered;
        assert_eq!((covered[2].name.as_str(), covered[2].values.as_str()), ("N", "every value"));
    }
    holds(
        "operand D vgpr | operand ADDR vgpr 2 | number N | scratch T vgpr 2 | where N >= 0 | b0: | global_load_b32 {D}, {ADDR}, off offset:{N} | s_wait_loadcnt 0 | a0: | v_add_nc_u64 {T}, {N}, {ADDR} | global_load_b32 {D}, {T}, off | s_wait_loadcnt 0",
    );
    holds(
        "operand D sgpr | number N | b0: | s_movk_i32 {D}, {N} | a0: | s_mov_b32 {D}, {N < 32768 ? N : N - 65536}",
    );
    fails_at(
        "N=32768",
        "operand D sgpr | number N | b0: | s_movk_i32 {D}, {N} | a0: | s_mov_b32 {D}, {N == 32768 ? N : N < 32768 ? N : N - 65536}",
    );
}

#[test]
fn a_bound_may_hold_a_number() {
    let text = |bound| {
        format!(
            "operand X sgpr | number N | where N >= 0 && !is_constant(X) | require {{X}} <= {{{bound}}} | b0: | s_cmp_le_u32 {{X}}, {{N}} | a0: | s_cmp_eq_u32 0, 0"
        )
    };
    holds(&text("N"));
    fails_at("N=70000", &text("N + (N == 70000)"));
}

#[test]
fn an_immediate_that_does_not_fit_is_an_error() {
    let rule = rule(&lds("{N + (N == 40000) * 65536}"));
    let error =
        Checker::new(Options::default()).check_rule(&rule, Coverage::EachClass, &()).unwrap_err();
    assert!(
        error.message.contains("out of range") && error.message.contains("N=40000"),
        "{error:?}"
    );
}

#[test]
fn every_literal_and_inline_constant_is_covered() {
    let moved = |wrong: &str| {
        format!(
            "operand D vgpr | operand X vgpr | b0: | v_mov_b32 {{D}}, {{X}} | a0: | v_mov_b32 {{D}}, {{{wrong} ? 0 : X}}"
        )
    };
    fails_at("X=0xdeadbeef", &moved("X == '0xdeadbeef'"));
    fails_at("X=37", &moved("X == 37"));
    fails_at("X=-2.0", &moved("X == '-2.0'"));
    // This is right for each literal that is sampled.
    fails_at(
        "X=0x",
        "operand D vgpr | operand X vgpr | where is_literal(X) | b0: | v_mov_b32 {D}, {X} | a0: | v_and_b32 {D}, -2, {X}",
    );
    holds(
        "operand D vgpr | operand X vgpr | b0: | v_mul_f32 {D}, {X}, v0 | a0: | v_mul_f32_e64 {D}, {X}, v0",
    );
    holds(
        "operand D vgpr | operand X vgpr | b0: | v_cvt_f32_f16 {D}, {X} | a0: | v_cvt_f32_f16 {D}, {X} | v_nop",
    );
    holds(
        "operand D sgpr 2 | operand X sgpr 2 | dead scc | b0: | s_mov_b64 {D}, {X} | a0: | s_or_b64 {D}, {X}, 0",
    );
}

#[test]
fn numbers_that_select_get_every_combination() {
    fails_at(
        "A=5 B=9",
        "number A | number B | b0: | v_mov_b32_dpp v0, v1 row_mirror row_mask:{A} bank_mask:{B} | a0: | v_mov_b32_dpp v0, v1 row_mirror row_mask:{A} bank_mask:{B + (A == 5 && B == 9)}",
    );
    fails_at(
        "N=150",
        "number N | b0: | v_bitop3_b32 v0, v1, v2, v3 bitop3:{N} | a0: | v_bitop3_b32 v0, v1, v2, v3 bitop3:{N - (N == 150)}",
    );
}

#[test]
fn a_number_that_cannot_be_covered_is_undecided() {
    let found = checked(
        "number N | b0: | global_load_b32 v0, v[2:3], off offset:{N}*1 | a0: | global_load_b32 v0, v[2:3], off offset:{N}*1",
    );
    assert!(found.report.undecided[0].starts_with("N could only be sampled"), "{found:#?}");
    assert!(found.covered[0].is_sampled);
}

#[test]
fn a_where_on_a_number_hides_no_operand_shape() {
    fails_at(
        "D=v4 X=v4",
        "operand D vgpr | operand X vgpr | number BYTE | where BYTE == 2 && is_vgpr(X) | b0: | v_cvt_f32_fp8 {D}, {X} byte_sel:{BYTE} | a0: | v_mov_b32 {D}, 0 | v_cvt_f32_fp8 {D}, {X} byte_sel:{BYTE}",
    );
}

#[test]
fn each_a0_arm_is_reached_or_reported() {
    let text = |condition| {
        format!(
            "operand D vgpr | operand X vgpr | b0: | v_mov_b32 {{D}}, {{X}} | a0: | if {condition} | v_not_b32 {{D}}, {{X}} | else | v_mov_b32 {{D}}, {{X}} | end"
        )
    };
    fails_at("X=0x", &text("is_literal(X) && bank(D) == 3"));
    let warnings = holds(&text("is_literal(X) && is_vgpr(X)")).report.warnings;
    assert!(
        warnings[0]
            .message
            .starts_with("no shape reaches the A0 arm `v_not_b32 {D}, {X}` on line 8")
    );
}

#[test]
fn every_dpp_control_is_covered() {
    let text =
        |a0| format!("dpp C | scratch T vgpr | b0: | v_mov_b32_dpp v0, v1 {{C}} | a0: | {a0}");
    holds(&text("v_mov_b32 {T}, 0 | v_or_b32_dpp v0, v1, {T} {C}"));
    // Lane 14 reading lane 4 is in none of the controls that are sampled.
    let taken = "v_mbcnt_lo_u32_b32 v9, -1, 0 | v_mov_b32 {T}, 0 | v_mov_b32_dpp {T}, v9 {C} | v_lshl_or_b32 {T}, v9, 8, {T} | v_cmp_eq_u32 s9, 0xe04, {T}";
    let text = text(&format!("v_mov_b32_dpp v0, v1 {{C}} | {taken} | v_cndmask_b32 v0, v0, 0, s9"));
    fails_at("C=row_", &format!("dead v9,s9 | {text}"));
}

#[test]
fn a_rule_accepts_only_its_own_shapes() {
    let accepts = |name: &str, text: &str, banks: u8| {
        let (_, instruction) = Fragment::parse(text).unwrap().instructions().next().unwrap();
        bundled(name).accepts(&instruction, Banks(banks))
    };
    let (plain, moved) = (
        "v_cvt_pk_fp8_f32 v1.h, -v2, s3 clamp",
        "v_cvt_pk_fp8_f32_e64_dpp v1, v2, v3 clamp row_shr:3 row_mask:1",
    );
    assert!(accepts("fp8_e5m3_pack", plain, 0) && !accepts("fp8_e5m3_pack", moved, 0));
    assert!(accepts("fp8_e5m3_pack_dpp", moved, 0) && !accepts("fp8_e5m3_pack_dpp", plain, 0));
    assert!(accepts("ds_2addr", "ds_load_2addr_stride64_b64 v[0:3], v1 offset0:127 offset1:9", 0));
    assert!(!accepts("ds_2addr", "ds_load_2addr_stride64_b64 v[0:3], v1 offset0:128 offset1:9", 0));
    assert!(accepts("cluster_load", "cluster_load_b32 v1, v2, s[4:5] offset:-77 scale_offset", 0));
    let exchange = "ds_storexchg_2addr_rtn_b32 v[0:1], v0, v2, v3 offset1:1";
    assert!(
        !accepts("ds_storexchg_2addr", exchange, 0) && accepts("ds_storexchg_2addr", exchange, 1)
    );
}

#[test]
fn a_number_in_a_64_bit_literal_has_all_its_bits() {
    let halves = |b0: &str, high: &str| {
        format!(
            "number N | b0: | {b0} | a0: | s_mov_b32 s4, {{N & 0xffffffff}} | s_mov_b32 s5, {{{high}}}"
        )
    };
    let whole = "s_mov_b64 s[4:5], {N}";
    holds(&halves(whole, "N >> 32"));
    fails_at("N=", &halves(whole, "N < 0 ? -1 : 0"));
    fails_at(
        "N=",
        &halves("s_mov_b32 s4, {N & 0xffffffff} | s_mov_b32 s5, {N >> 32}", "N < 0 ? -1 : 0"),
    );
    for op in ["v_max_num_f64", "v_add_nc_u64"] {
        let rule = format!(
            "number N | b0: | {op} v[0:1], {{N}}, v[2:3] | a0: | {op} v[0:1], {{N > 0xffffffff ? 0 : N}}, v[2:3]"
        );
        fails_at("N=", &rule);
    }
}

#[test]
fn a_number_is_left_open_where_its_plain_value_does_not_assemble() {
    let shifted = |a0: &str| {
        format!(
            "number N | number S | flag F clamp | let BASE = (S == 3) * (!!F) * 70000 | b0: | v_cvt_f32_bf8 v1, v1 byte_sel:{{S}} | v_add_nc_u32 v0, v0, v0 {{F}} | ds_store_b32 v2, v3 offset:{{N - BASE}} | a0: | v_cvt_f32_bf8 v1, v1 byte_sel:{{S}} | v_add_nc_u32 v0, v0, v0 {{F}} | ds_store_b32 v2, v3 offset:{{{a0}}}"
        )
    };
    holds(&shifted("N - BASE"));
    fails_at("S=3 F=1", &shifted("N & 0xffff"));
}

#[test]
fn an_arm_that_needs_two_members_is_reached() {
    let rule = |condition: &str| {
        format!(
            "operand X vgpr | operand Y vgpr | flag F clamp | b0: | v_add_nc_u32 v0, {{X}}, {{Y}} {{F}} | a0: | if {condition} | v_nop | else | v_add_nc_u32 v0, {{X}}, {{Y}} {{F}} | end"
        )
    };
    fails_at("X=m0", &rule("F && X == 'm0'"));
    fails_at("X=vcc_lo Y=exec_lo", &rule("X == 'vcc_lo' && Y == 'exec_lo'"));
    fails_at("Y=-4.0", &rule("is_literal(X) && Y == '-4.0'"));
}

#[test]
fn a_number_that_selects_gets_every_value_that_assembles() {
    let scaled = |b0: &str, a0: &str| {
        format!(
            "number N | b0: | v_add_f32_e64 v1, v2, v3 mul:{{{b0}}} | a0: | v_add_f32_e64 v1, v2, v3 mul:{{{a0}}}"
        )
    };
    fails_at("N=3", &scaled("N + 1", "(N & 1) + 1"));
    holds(&scaled("N + 1", "1 + N"));
    let lone = checked(&scaled("N == 300 ? 4 : 1 + 2 * (N != 0)", "1"));
    assert_ne!(lone.report.verdict(), Verdict::Proved);
    let rows = |first: &str, a0: &str| {
        checked(&format!(
            "number ROW | number FIRST | where {first} && ROW >= FIRST && FIRST >= 0 | b0: | ds_load_b32 v1, v2 offset:{{8192 * (ROW - FIRST)}} | a0: | ds_load_b32 v1, v2 offset:{{8192 * ({a0})}}"
        ))
        .report
        .verdict()
    };
    assert_eq!(rows("FIRST < 3", "FIRST == 2 ? 0 : ROW - FIRST"), Verdict::Refuted);
    assert_eq!(rows("FIRST < 3", "ROW - FIRST"), Verdict::Proved);
    assert_eq!(rows("1", "FIRST == 100000 ? 0 : ROW - FIRST"), Verdict::Undecided);
}

#[test]
fn an_operand_that_only_some_shapes_name_is_one() {
    let operands = "operand X vgpr | operand Y vgpr";
    let a0 = "a0: | v_mov_b32 v1, {plain(X)}";
    fails_at(
        "PICK=",
        &format!("{operands} | number PICK | b0: | v_mov_b32 v1, {{PICK ? Y : X}} | {a0}"),
    );
    fails_at(
        "X=",
        &format!("{operands} | let Z = is_constant(X) ? Y : X | b0: | v_mov_b32 v1, {{Z}} | {a0}"),
    );
}

#[test]
fn no_literal_hides_the_values_of_another() {
    fails_at(
        "N=1065353216",
        "number N | b0: | v_fma_f32 v0, {N}, 0x1234, v1 | a0: | v_fma_f32 v0, {N * (N != 0x3f800000)}, 0x1234, v1",
    );
    let class = "v_cmp_class_f64_e64 s0, 1000, {N}";
    fails_at(
        "N=1000",
        &format!(
            "number N | dead scc | where N == 0 || N > 99 | b0: | {class} | a0: | {class} | s_xor_b32 s0, s0, {{N * 2 == 2000}}"
        ),
    );
}

#[test]
fn an_open_address_that_is_misaligned_is_not_assumed_away() {
    let text = "number N | let ADDR = 1024 + (N & 0x10) / 16 * (1 - (N >> 5 & 1)) | b0: | v_mov_b32 v2, {ADDR} | ds_load_b32 v4, v2 | ds_load_b32 v5, v2 offset:4 | s_wait_dscnt 0 | a0: | v_mov_b32 v2, {ADDR} | ds_load_2addr_b32 v[4:5], v2 offset1:1 | s_wait_dscnt 0";
    let mut options = Options::default();
    options.model.set("policy=hardware").unwrap();
    let found = Checker::new(options).check_rule(&rule(text), Coverage::EachClass, &()).unwrap();
    assert!(found.report.has(FindingKind::Illegal), "{found:#?}");
}

#[test]
fn a_flag_meets_each_class_of_source_and_of_overlap() {
    for wrong in ["is_constant(X)", "overlap(D, X)"] {
        fails_at(
            "F=1",
            &format!(
                "operand D vgpr | operand X vgpr | flag F clamp | b0: | v_add_nc_u32 {{D}}, {{X}}, 1 {{F}} | a0: | v_add_nc_u32 {{D}}, {{X}}, {{1 + (!!F) * {wrong}}} {{F}}"
            ),
        );
    }
}
