//! Whole listings, errors, and physical VGPR names.

use rand::Rng;
use rand::seq::IndexedRandom;
use rjcheck_semantics::isa::{assemble, assemble_physical};

use crate::llvm::{self, Halves};
use crate::samples::{sample, seeds};
use crate::words;

const PROGRAM: &str = r#"
    .text
    .globl kernel
    .set stride, 4
kernel:
    s_getreg_b32 s0, hwreg(HW_REG_MODE, 23, 1)
    s_get_pc_i64 s[2:3]
.Lbase: s_add_u32 s2, s2, done - .Lbase
again:
    v_add_u32 v0, (1 << 3) + 2 * stride, v0    ; a comment
    v_cvt_f32_f16_e64 v1, v2.h /* another */
    v_max_f32 v1, 1.5e3, v1                    // and a third
    ds_swizzle_b32 v1, v2 offset:swizzle(BITMASK_PERM, "01pip")
    s_wait_alu depctr_va_vdst(0) & depctr_sa_sdst(0)
    s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(SALU_CYCLE_1)
    s_cbranch_execz done
    s_cbranch_scc1 again
    .long 0xcc350000, 0x04010080
    v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0
    .p2align 5
done:
    s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
    s_endpgm
"#;

#[test]
fn a_program_and_its_dumps_give_llvms_words() {
    for halves in [Halves::True16, Halves::Fake16] {
        assert_eq!(words(&llvm::objdump(PROGRAM, halves)), words(PROGRAM));
    }
}

#[test]
fn text_as_people_save_it_gives_the_same_words() {
    let clean =
        "top: v_add_f32 v0, -v1, s2 clamp ; sum\ns_wait_alu depctr_va_vdst(0)\ns_branch top\n";
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.replace(' ', "\t"),
        clean.to_uppercase(),
        clean.trim_end().to_owned(),
        clean.replace("sum", "Σ, 合計"),
        format!("# note\n/* two\nlines */{clean}"),
    ] {
        assert_eq!(words(&text), words(clean), "{text:?}");
    }
}

#[test]
fn each_word_knows_its_line() {
    let listing =
        assemble("s_nop 0\n\n/* a\nb */ s_mov_b32 s0, 100\n.long 0xe6, 0xbf800000").unwrap();
    assert_eq!(listing.lines, [1, 4, 4, 5, 5]);
}

#[test]
fn carried_words_win_over_hidden_bits_only() {
    let hidden = [0xd503_0000, 0x0202_0501];
    for comment in [
        "// 000000001900: D5030000 02020501",
        "; encoding: [0x00,0x00,0x03,0xd5,0x01,0x05,0x02,0x02]",
    ] {
        assert_eq!(words(&format!("v_add_f32_e64 v0, v1, v2 {comment}")), hidden);
        let error = assemble(&format!("v_add_f32_e64 v0, v1, v3 {comment}")).unwrap_err();
        assert!(error.message.contains("`v_add_f32_e64 v0, v1, v2`"), "{error}");
    }
    assert_eq!(words("x: s_branch x ; encoding: [A,A,0xa0,0xbf]"), [0xbfa0_ffff]);
    assert!(assemble("v_cvt_f32_f16_e64 v0, v1.l // 00000000: D58B0800 00000101").is_err());
    assert_eq!(words("  target_words: d5030000 02020501\n  target_words: BF800000")[..2], hidden);
}

#[test]
fn errors_point_at_their_cause() {
    for (text, culprit, complaint, suggestion) in [
        ("s_nop 0\nv_ad_f32_e32 v0, v1, v2", "v_ad_f32_e32", "mnemonic", Some("v_add_f32_e32")),
        ("frobnicate v0", "frobnicate", "mnemonic", None),
        ("v_cndmask_b32 v0, v1, v2, vcc_l0", "vcc_l0", "register", Some("vcc_lo")),
        ("v_add_f32 v0, v1, v2 clmap", "clmap", "modifier", Some("clamp")),
        ("ds_load_b32 v0, v1 ofset:4", "ofset", "modifier", Some("offset")),
        ("global_inv scope:SCOPE_SYST", "SCOPE_SYST", "value", Some("SCOPE_SYS")),
        (
            "s_getreg_b32 s0, hwreg(HW_REG_WAVE_MOD)",
            "HW_REG_WAVE_MOD",
            "hardware",
            Some("HW_REG_WAVE_MODE"),
        ),
        ("s_wait_alu depctr_va_dst(0)", "depctr_va_dst", "field", Some("depctr_va_sdst")),
        ("done: s_branch dnoe", "dnoe", "label", Some("done")),
        (".lnog 1", ".lnog", "directive", Some(".long")),
        ("a: a:", "a", "already defined", None),
        ("v_and_b32 v0, v1, v2 clamp", "clamp", "does not take", None),
        ("ds_load_b64 v[1:2], v0", "v[1:2]", "even", None),
        ("ds_load_b64 v1, v0", "v1", "expected 2 registers", None),
        ("ds_load_b32 v1, s0", "s0", "expected a VGPR", None),
        ("ds_load_b32 v1, v0 offset:65536", "offset:65536", "0 to 65535", None),
        ("v_mov_b32 v300, 0", "v300", "s_set_vgpr_msb", None),
        ("s_mov_b32 s106, 0", "s106", "s0 to s105", None),
        ("v_fma_f32 v0, 100, 101, v1", "101", "one literal", None),
        ("v_fma_f32 v0, s0, s1, s2", "v_fma_f32 v0, s0, s1, s2", "constant bus", None),
        ("v_mov_b32 v0 ; none", "v_mov_b32 v0", "too few", None),
        ("v_mov_b32 v0, v1, v2", "v2", "too many", None),
        ("v_mov_b32 v0,\u{a0}v1", "\u{a0}", "\\u{a0}", None),
        ("s_nop 0\n  .long 0xd5030000 ; cut\n", ".long 0xd5030000", "cut off", None),
        ("s_nop 0 /* open", "/*", "never ends", None),
        ("source_words: bf80", "bf80", "8 hexadecimal", None),
        ("source_words: bf800000\ntarget_words: bf800000", "target_words", "separate", None),
        ("source_words: bf800000\nsource: s_nop 0", "source", "word lines", None),
    ] {
        let error = assemble(text).expect_err(text);
        assert_eq!((&text[error.span.clone()], error.suggestion.as_deref()), (culprit, suggestion));
        assert!(error.message.contains(complaint), "{text}: {error}");
    }
}

#[test]
fn physical_names_switch_banks() {
    let switch = |immediate: u32| format!("s_wait_xcnt 0\ns_set_vgpr_msb {immediate}\n");
    for (physical, encoded) in [
        ("v_mov_b32 v1, v2", "v_mov_b32 v1, v2".to_owned()),
        (
            "v_mov_b32 v257, v514\nv_mov_b32 v258, s0\nv_mov_b32 v3, 0",
            format!(
                "{}v_mov_b32 v1, v2\nv_mov_b32 v2, s0\n{}v_mov_b32 v3, 0\n{}",
                switch(0x42),
                switch(0x4202),
                switch(0x200)
            ),
        ),
        (
            "v_mov_b32 v256, 0\nx: v_mov_b32 v256, 0\ns_branch x",
            format!(
                "{0}v_mov_b32 v0, 0\n{1}x: {0}v_mov_b32 v0, 0\n{1}s_branch x",
                switch(0x40),
                switch(0x4000)
            ),
        ),
        // A MODE write may load the banks, so they are set again although they seem right.
        (
            "v_mov_b32 v256, 0\ns_setreg_imm32_b32 1, 1\nv_mov_b32 v256, 0",
            format!(
                "{}v_mov_b32 v0, 0\ns_setreg_imm32_b32 1, 1\ns_nop 0\n{}v_mov_b32 v0, 0\n{}",
                switch(0x40),
                switch(0x4040),
                switch(0x4000)
            ),
        ),
    ] {
        let listing = assemble_physical(physical).unwrap();
        assert_eq!((listing.lines.len(), &listing.words), (listing.words.len(), &words(&encoded)));
    }
    for (text, culprit) in [
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v257, v2", "v257"),
        ("v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0, v256, 0", "v256"),
        ("ds_load_b128 v[1022:1025], v0", "v[1022:1025]"),
    ] {
        assert_eq!(&text[assemble_physical(text).unwrap_err().span], culprit);
    }
}

#[test]
fn any_text_assembles_or_fails_without_panic() {
    #[rustfmt::skip]
    const SCRAPS: [&str; 32] = [
        "", " ", ",", "\n", "\r", ":", "::", "(", ")", "[", "]", "-", "|", "\"", ";", "/*", "*/", "é",
        ".", ".h", "0x", "99999999999999999999", "-9223372036854775808", "/0", "<<70", "1e999", "x:",
        "x", "lit64(", "<x>:", "// 00000000: BF800000", ".long ",
    ];
    let lines: Vec<&str> = PROGRAM.lines().collect();
    let texts = sample(seeds(), 4, |rng, seed| {
        let mut text =
            if rng.random() { seed.to_string() } else { lines.choose(rng).unwrap().to_string() };
        for _ in 0..rng.random_range(1..4) {
            let start = rng.random_range(0..=text.len());
            let range = start..text.len().min(start + rng.random_range(0..3));
            if text.get(range.clone()).is_some() {
                text.replace_range(range, SCRAPS.choose(rng).unwrap());
            }
        }
        text
    });
    let deep = format!("s_nop {}", "(-".repeat(100_000));
    for text in texts.iter().chain([&deep]) {
        for outcome in [assemble(text), assemble_physical(text)] {
            match outcome {
                Ok(listing) => assert_eq!(listing.words.len(), listing.lines.len(), "{text:?}"),
                Err(error) => assert!(text.get(error.span).is_some(), "{text:?}"),
            }
        }
    }
}

/// The words are llvm-mc 24's.
#[test]
fn the_spellings_of_llvm_24_assemble() {
    for (text, words) in [
        ("v_ashr_pk_u8_i32 v1.h, v2, v3, v4", [0xd6914001, 0x4120702]),
        ("v_ashr_pk_i8_i32 v0.l, v2, v3, v4", [0xd6900000, 0x4120702]),
        ("v_rcp_bf16_e64 v1.l, v2.h clamp mul:2", [0xd5f98801, 0xa010102]),
        ("v_tanh_bf16_e64 v1.l, v2.l div:2", [0xd5ca0001, 0x1a010102]),
        (
            "s_prefetch_inst s[0:1], 0x4, s2, 1 th:TH_LOAD_NT scope:SCOPE_SE",
            [0xf4a48040, 0x4000004],
        ),
        ("s_prefetch_data_pc_rel 0x4, null, 1 th:TH_LOAD_HT nv", [0xf5150040, 0xf8000004]),
        ("s_buffer_prefetch_data s[0:3], 0x4, s16, 1 th:TH_LOAD_LU", [0xf584e040, 0x20000004]),
        ("v_cvt_pk_fp8_f16_e64 v64.l, v8", [0xd7720040, 0x2010108]),
    ] {
        let (ours, theirs) = (
            crate::instruction(text),
            rjcheck_semantics::isa::Instruction::decode(&words).unwrap(),
        );
        assert_eq!(ours.canonical(), theirs.canonical(), "{text}");
        assert!(!theirs.has_undefined_bits(), "{text}");
    }
}
