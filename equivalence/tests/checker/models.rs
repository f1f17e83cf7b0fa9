//! Each other reading of a disputed fact changes some verdict.

use std::collections::BTreeSet;

use super::*;
use Verdict::{Proved, Refuted, Undecided};
use rjcheck_semantics::model::Alternative;

#[test]
fn every_alternative_changes_a_verdict() {
    let same = |code: &str| (code.to_owned(), code.to_owned());
    let two = |b0: &str, a0: &str| (b0.to_owned(), a0.to_owned());
    let padded = |code: &str, count| (code.to_owned(), format!("{code} | {}", nops(count)));
    let packs = |input: &str, code: u32| {
        two(&format!("v_cvt_pk_fp8_f32 v0, {input}, 0 clamp"), &format!("v_mov_b16 v0.l, {code}"))
    };
    let rounds = |input: u32, seed: &str, code: u32| {
        two(
            &format!("v_mov_b32 v0, {input} | v_cvt_sr_fp8_f32 v0, v0, {seed} clamp"),
            &format!("v_mov_b32 v0, {}", input | code),
        )
    };
    let wide = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]";
    let unpacks = two("v_cvt_f32_fp8 v0, -1 clamp", "v_mov_b32 v0, 0x7fa3d000");
    let addtid = two(
        "ds_load_addtid_b32 v0",
        "v_mbcnt_lo_u32_b32 v0, -1, 0 | v_lshl_add_u32 v0, v0, 2, m0 | ds_load_b32 v0, v0",
    );
    let stores = |first: u32, second: u32| {
        two(
            &format!("ds_store_2addr_b32 v0, v1, v2 offset0:{first} offset1:{second}"),
            &format!(
                "ds_store_b32 v0, v1 offset:{} | ds_store_b32 v0, v2 offset:{} | s_wait_dscnt 0",
                4 * first,
                4 * second
            ),
        )
    };
    let exchanges = two(
        "ds_storexchg_2addr_rtn_b32 v[4:5], v0, v1, v2",
        "ds_storexchg_rtn_b32 v4, v0, v1 | ds_storexchg_rtn_b32 v5, v0, v2",
    );
    let folded = two("ds_load_b32 v0, v1 offset:8", "v_add_nc_u32 v0, 8, v1 | ds_load_b32 v0, v0");
    let reads_zero = |address: u32| {
        two(
            &format!("v_mov_b32 v0, {address} | ds_load_b32 v0, v0 | s_wait_dscnt 0"),
            "v_mov_b32 v0, 0",
        )
    };
    let set_mode = |form: &str, source: &str| {
        format!("{} | s_setreg_{form} hwreg(HW_REG_WAVE_MODE, 0, 1), {source} | s_nop 0", nops(2))
    };
    let sparse = "v_swmmac_i32_16x16x128_iu8 v[0:7], v[8:15], v[16:31], v[32:33]";
    let dense = "v_wmma_i32_16x16x64_iu8 v[0:7], v[8:15], v[16:23], v[24:31]";
    let k128 = "v_wmma_f32_16x16x128_fp8_fp8 v[0:7], v[8:23], v[24:39], 0";
    let scaled =
        format!("v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0, 0, 0 | {WAIT}");
    let used = |count| {
        let product = "v_swmmac_f32_16x16x64_f16 v[0:7], v[8:15], v[16:31], v32";
        format!("{product} | {} | v_mov_b32 v40, v0 | {}", nops(count), nops(4))
    };
    let k64 = |ty: &str, d: &str| {
        format!(
            "v_wmma_{ty}_16x16x64_fp8_fp8 {d}, v[8:15], v[24:31], 0 | {WAIT} | v_wmma_{ty}_16x16x64_fp8_fp8 {d}, v[16:23], v[32:39], {d} | {WAIT}"
        )
    };
    let f16 = "v_wmma_f16_16x16x128_fp8_fp8 v[0:3], v[8:23], v[24:39], 0";
    let packed = format!(
        "{} | v_nop | {}",
        scaled.replace("v[0:7]", "v[40:47]"),
        (0..4)
            .map(|i| format!("v_cvt_pk_f16_f32 v{i}, v{}, v{}", 40 + 2 * i, 41 + 2 * i))
            .collect::<Vec<_>>()
            .join(" | ")
    );
    let cluster = two("cluster_load_b32 v0, v1, s[0:1]", "global_load_b32 v0, v1, s[0:1]");

    let rows = [
        ("wmma-scale16=absent", same(&scaled.replace("scale_", "scale16_")), "", Proved, Refuted),
        ("barrier-isfirst=every-id", same("s_barrier_signal_isfirst -1"), "", Proved, Refuted),
        (
            "barrier-isfirst=illegal-on-b0",
            two("s_barrier_signal_isfirst -3", "s_barrier_signal -3"),
            "dead=scc",
            Proved,
            Undecided,
        ),
        ("addtid-m0=wrap-20", addtid, "set=m0=0xffffc", Proved, Refuted),
        ("addtid-m0=wrap-16", same("ds_load_addtid_b32 v0"), "set=m0=0xfffc", Proved, Refuted),
        ("wmma-int-gap=sparse-8", padded(sparse, 5), "", Proved, Refuted),
        (
            "wmma-int-gap=sparse-4",
            same(&format!("{sparse} | {} | v_mov_b32 v40, v0 | v_nop", nops(4))),
            "",
            Refuted,
            Proved,
        ),
        (
            "wmma-int-gap=only-v-nop",
            same(&format!("{dense} | {} | v_mov_b32 v40, 0", nops(8))),
            "",
            Proved,
            Refuted,
        ),
        ("wmma-float-gap=comgr-b0", two(&used(8), &used(3)), "", Proved, Refuted),
        ("wmma-float-gap=llc", two(&used(8), &used(2)), "", Proved, Refuted),
        ("e5m3-negative=zero", packs("-1.0", 0x78), "", Proved, Refuted),
        ("e5m3-overflow=saturate", packs("0x7f800000", 0xfe), "", Refuted, Proved),
        ("e5m3-nan=quiet", unpacks.clone(), "", Proved, Refuted),
        ("e5m3-nan=any", unpacks, "", Proved, Refuted),
        ("e5m3-stochastic=shift-first", rounds(0x3600_0000, "-1", 1), "", Refuted, Proved),
        ("e5m3-stochastic=drop-carry", rounds(0x3f80_0000, "-1", 0x79), "", Refuted, Proved),
        ("ds2-collisions=data0-stays", stores(1, 1), "", Proved, Refuted),
        ("ds2-collisions=lane-by-lane", stores(0, 1), "", Proved, Refuted),
        ("ds2-collisions=in-order", exchanges, "", Refuted, Proved),
        ("ds2-collisions=any-order", stores(0, 1), "", Proved, Undecided),
        ("lds-address=no-wrap", folded, "", Proved, Refuted),
        (
            "lds-address=aligned",
            two("ds_load_b32 v0, v1 offset:1", "ds_load_b32 v0, v1"),
            "set=v1=0",
            Refuted,
            Proved,
        ),
        ("lds-address=64k", reads_zero(0x1_0000), "", Refuted, Proved),
        (
            "setreg-banks=named-field",
            two(&set_mode("imm32_b32", "0x1000"), &set_mode("imm32_b32", "0")),
            "",
            Refuted,
            Proved,
        ),
        (
            "setreg-banks=literal-only",
            two(&set_mode("b32", "s0"), &set_mode("imm32_b32", "0")),
            "set=s0=0x1000",
            Refuted,
            Proved,
        ),
        (
            "wmma-overlap=undefined",
            same(&scaled.replace("v[0:7]", "v[8:15]")),
            "",
            Proved,
            Undecided,
        ),
        ("wmma-shared-arithmetic=runs-of-8", two(k128, &scaled), "", Proved, Undecided),
        ("wmma-shared-arithmetic=per-opcode", two(k128, &scaled), "", Proved, Undecided),
        ("wmma-accumulation=stepwise", two(k128, &k64("f32", "v[0:7]")), "", Refuted, Proved),
        ("wmma-f16-result=each-pass", two(f16, &k64("f16", "v[0:3]")), "", Refuted, Proved),
        (
            "wmma-f16-result=keep-infinity",
            two(
                &f16.replace("fp8_fp8", "bf8_fp8"),
                &packed.replacen(" | ", " matrix_a_fmt:MATRIX_FMT_BF8 | ", 1),
            ),
            "dead=v40-v47 set=denorm16=3 allow=nan-payload",
            Refuted,
            Proved,
        ),
        (
            "wmma-int-overflow=clamp-ignored",
            two(&format!("{dense} clamp"), &padded(dense, 9).1),
            "",
            Refuted,
            Proved,
        ),
        (
            "selector-231=undefined",
            same("s_mov_b32 s0, src_flat_scratch_base_hi"),
            "",
            Proved,
            Undecided,
        ),
        ("multicast=observable", cluster, "", Proved, Refuted),
        (
            "pk-f16-denormals=keep",
            two("v_cvt_pk_f16_f32 v0, 0x33800000, 0", "v_mov_b32 v0, 1"),
            "",
            Refuted,
            Proved,
        ),
        (
            "omod-underflow=positive",
            two("v_mul_f32_e64 v0, 0x80800000, 1.0 div:2", "v_mov_b32 v0, 0"),
            "",
            Refuted,
            Proved,
        ),
        (
            "scheduling-mode=any",
            two("ds_load_b32 v0, v1 offset:8", "v_add_nc_u32 v0, 8, v1 | ds_load_b32 v0, v0"),
            "",
            Proved,
            Refuted,
        ),
        ("in-flight=unknown", two("s_nop 0", "v_mov_b32 v0, 0"), "dead=v0", Proved, Refuted),
        (
            "policy=hardware",
            same(
                "s_clause 1 | ds_load_2addr_b32 v[0:1], v2 | s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 1), 0",
            ),
            "",
            Refuted,
            Proved,
        ),
        (
            "wait-ends-gap=no",
            two(&format!("{wide} | {}", nops(5)), &format!("{wide} | {WAIT}")),
            "",
            Proved,
            Refuted,
        ),
    ];
    let settings: BTreeSet<_> = Alternative::all()
        // Only whole objects have a note; `tests/objects/launch.rs` covers it.
        .filter(|&other| other != Alternative::PrivateFromDescriptor)
        .map(|other| format!("{}={}", other.fact().name(), other.name()))
        .collect();
    assert_eq!(rows.iter().map(|row| row.0.to_owned()).collect::<BTreeSet<_>>(), settings);
    let mut wrong = Vec::new();
    for (setting, (b0, a0), flags, by_default, with_setting) in rows {
        for (flags, expected) in
            [(flags.to_owned(), by_default), (format!("{flags} model={setting}"), with_setting)]
        {
            let report = check(&b0, &a0, &flags);
            if report.verdict() != expected {
                wrong.push(format!(
                    "{setting} with `{flags}`: {:?} {:?}",
                    report.findings.first().map(|found| &found.message),
                    report.undecided
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
