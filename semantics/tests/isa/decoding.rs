//! Words to operands, and the bits that text does not show.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_semantics::isa::*;

use crate::samples::{mutate, sample, seeds, variations};
use crate::{instruction, words};

/// The words of `text` with one bit flipped, counting across words.
fn flipped(text: &str, bit: usize) -> Result<Instruction, DecodeError> {
    let mut words = words(text);
    words[bit / 32] ^= 1 << (bit % 32);
    Instruction::decode(&words)
}

fn source(text: &str, slot: Slot) -> Operand {
    instruction(text).operand(slot).unwrap()
}

const WMMA: &str = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]";
const SCALED: &str = "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0, v40, s1";

#[test]
fn words_that_llvm_refuses_decode() {
    let rows: Vec<&str> = include_str!("encodings.tsv").lines().skip(1).collect();
    assert_eq!(rows.len(), 4);
    for row in rows {
        let columns: Vec<&str> = row.split('\t').collect();
        let hidden = words(&format!("source_words: {}", columns[0]));
        let decoded = Instruction::decode(&hidden).unwrap();
        assert_eq!((decoded.words(), decoded.to_string().as_str()), (&hidden[..], columns[1]));
        assert_eq!(decoded.canonical(), instruction(columns[1]));
        assert!(!decoded.has_undefined_bits(), "{decoded:?}");
    }
}

#[test]
fn ignored_bits_vanish_from_the_canonical_form() {
    for (text, bit) in [
        ("v_add_f32_e64 v0, v1, v2", 57),
        ("v_cmpx_eq_u32_e64 v1, v2", 1),
        ("v_cvt_f32_fp8_e64 v0, v1 clamp", 61),
        ("v_pk_add_f16 v0, v1, v2", 14),
        ("v_add_f32_e64_dpp v0, v1, v2 row_shl:1", 84),
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v2", 41),
        ("scratch_load_b32 v0, off, s1", 64),
        ("global_atomic_add_u32 v[0:1], v2, off", 32),
        (WMMA, 59),
        (SCALED, 58),
    ] {
        let changed = flipped(text, bit).unwrap();
        assert_eq!(changed.canonical(), instruction(text), "{text}");
        assert!(!changed.has_undefined_bits(), "{text}");
    }
}

#[test]
fn unexplained_bits_are_undefined_and_survive() {
    for (text, bit) in [
        (WMMA, 15),
        (WMMA, 61),
        (SCALED, 15),
        (SCALED, 79),
        ("v_add_nc_u32_e64 v0, v1, v2", 61),
        ("v_add_f32_e64 v0, v1, v2", 11),
        ("v_pk_add_u16 v0, v1, v2", 61),
        ("v_cvt_pk_bf8_f32 v0.l, v1, v2", 15),
        ("v_mov_b32 v0, v1 row_shl:1", 49),
        ("ds_load_b32 v0, v1", 17),
        ("global_load_b32 v0, v1, s[2:3]", 8),
        ("s_wait_idle", 0),
        // These make a third scalar source, and two reads from one VGPR cache bank.
        ("v_fma_f32 v0, s1, s2, v3", 58),
        ("v_dual_add_f32 v0, v1, v2 :: v_dual_add_f32 v1, v4, v3", 32),
    ] {
        let changed = flipped(text, bit).unwrap();
        assert!(changed.has_undefined_bits() && !instruction(text).has_undefined_bits(), "{text}");
        assert_eq!(changed.canonical(), changed, "{text}");
    }
}

#[test]
fn an_unused_source_that_asks_for_a_literal_is_undefined() {
    assert!(Instruction::decode(&[0xd503_0000, 0x03fe_0501]).unwrap().has_undefined_bits());
}

type Observed = (Opcode, Vec<Operand>, [u32; 33], Option<Dpp>);

/// Everything that the semantics can learn about an instruction.
fn observed(instruction: Instruction) -> Vec<Observed> {
    use Modifier::*;
    #[rustfmt::skip]
    const MODIFIERS: [Modifier; 33] = [
        Simm16, Message, Length, Offset, Offset0, Offset1, Clamp, Omod, OpSel, OpSelHi, NegLo, NegHi,
        ByteSel, ScaleSel, Bitop3, Scope, Th, Nv, ScaleOffset, Offen, Idxen, Tfe, BoundCtrl,
        FetchInactive, MatrixAFmt, MatrixBFmt, MatrixAScale, MatrixBScale, MatrixAScaleFmt,
        MatrixBScaleFmt, MatrixAReuse, MatrixBReuse, IndexKey,
    ];
    if let Some(halves) = instruction.halves() {
        return halves.map(observed).concat();
    }
    let operands: Vec<Operand> = instruction.operands().collect();
    let modifiers = MODIFIERS.map(|modifier| instruction.modifier(modifier));
    vec![(instruction.opcode(), operands, modifiers, instruction.dpp())]
}

#[test]
fn every_bit_is_visible_ignored_or_undefined() {
    for original in variations(1) {
        let before = observed(original);
        for bit in 0..32 * original.words().len() {
            let mut words = original.words().to_vec();
            words[bit / 32] ^= 1 << (bit % 32);
            let Ok(changed) = Instruction::decode(&words) else { continue };
            if changed.opcode() != original.opcode() || changed.has_undefined_bits() {
                continue;
            }
            // Only the top half of a 64-bit literal can go unread, by a narrower operand.
            let is_spare = bit >= 64
                && original.operands().any(|operand| {
                    matches!(operand.value, Value::Literal(_)) && operand.dwords == 1
                });
            let same_length = changed.words().len() == words.len();
            let (is_ignored, looks_alike) =
                (changed.canonical() == original, observed(changed) == before);
            assert!(
                is_ignored == looks_alike || looks_alike && (is_spare || !same_length),
                "bit {bit} of {original:?}"
            );
        }
    }
}

#[test]
fn words_that_encode_nothing_are_invalid() {
    for (text, bit) in [
        ("s_mov_b64 s[0:1], s[2:3]", 0),
        ("s_load_b128 s[0:3], s[4:5]", 7),
        ("ds_load_b64 v[0:1], v2", 56),
        ("s_mov_b32 s0, -16", 0),
        ("v_mov_b32 v0, v1 row_shl:1", 40),
        ("v_readfirstlane_b32 s0, v1", 8),
        ("v_add_f32_e64 v0, 0x1234, v1", 32),
        (WMMA, 40),
        (&format!("{SCALED} matrix_a_scale_fmt:1"), 62),
    ] {
        assert_eq!(flipped(text, bit), Err(DecodeError::Invalid), "{text}");
    }
    assert_eq!(Instruction::decode(&[0]), Err(DecodeError::Invalid));
    assert_eq!(Instruction::decode(&[u32::MAX]), Err(DecodeError::Invalid));
}

#[test]
fn every_cut_is_truncated() {
    for whole in variations(1) {
        // A scale prefix is also an instruction of its own.
        let cuts = (0..whole.words().len()).filter(|&cut| (cut, whole.words().len()) != (2, 4));
        for cut in cuts {
            assert_eq!(
                Instruction::decode(&whole.words()[..cut]),
                Err(DecodeError::Truncated),
                "{whole:?}"
            );
        }
    }
}

#[test]
fn constants_follow_their_operand_type() {
    for (text, bits) in [
        ("v_mov_b32 v0, -2", 0xffff_fffe),
        ("v_mov_b32 v0, 1.0", 0x3f80_0000),
        ("v_add_f16 v0.l, 1.0, v1.l", 0x3c00),
        ("v_mov_b64 v[0:1], -2", u64::MAX - 1),
        ("v_mov_b64 v[0:1], 0x123456789", 0x1_2345_6789),
        ("v_add_f64 v[0:1], 1.5, v[2:3]", 1.5f64.to_bits()),
        ("v_add_f64 v[0:1], -4.0, v[2:3]", (-4f64).to_bits()),
        ("v_max_u64 v[0:1], 0x80000000, v[2:3]", 0x8000_0000),
        ("v_max_i64 v[0:1], 0x80000000, v[2:3]", 0xffff_ffff_8000_0000),
        ("v_pk_add_f32 v[0:1], 2.0, v[2:3]", 0x4000_0000_4000_0000),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE), 230", 230),
    ] {
        assert_eq!(source(text, Slot::Src0).constant(), Some(bits), "{text}");
    }
}

#[test]
fn short_and_long_encodings_look_alike() {
    for text in [
        "v_add_co_ci_u32# v0, vcc_lo, s1, v2, vcc_lo",
        "v_cmp_lt_f16# vcc_lo, v1.h, v2.l",
        "v_cmpx_eq_u32# 3, v2",
        "v_cvt_f16_f32# v5.h, v1",
    ] {
        let view = |suffix| {
            let operands = instruction(&text.replace('#', suffix)).operands();
            Vec::from_iter(operands.map(|operand| (operand.slot, operand.value, operand.high)))
        };
        assert_eq!(view("_e32"), view("_e64"));
    }
    assert_eq!(source("v_cmpx_eq_u32 3, v2", Slot::Sdst).value, Value::Scalar(Sgpr::EXEC_LO));
}

#[test]
fn operands_are_in_operation_order() {
    let fmamk = "v_fmamk_f32 v0, v1, 0x1234, v2";
    assert_eq!(source(fmamk, Slot::Src1).value, Value::Literal(0x1234));
    assert_eq!(source(fmamk, Slot::Src2).role, Some(Role::Src2));
    let c = source(&format!("{WMMA} neg_hi:[0,0,1]"), Slot::Src2);
    assert_eq!((c.ty, c.dwords, c.neg, c.abs), (Type::F32, 8, false, true));
    assert_eq!(source(SCALED, Slot::ScaleA).vgpr(Banks(0xff)), Some(Vgpr(40)));
    assert_eq!(instruction("global_load_b32 v0, v[2:3], off").operand(Slot::Saddr), None);

    let pair = instruction("v_dual_mov_b32 v0, 1 :: v_dual_cndmask_b32 v3, v4, v5");
    let [x, y] = pair.halves().unwrap();
    assert_eq!((pair.operands().count(), x.operands().count(), y.halves()), (0, 2, None));
    assert_eq!(y.operand(Slot::Dst).unwrap().value, Value::Vgpr(3));
    assert_eq!(y.operand(Slot::Src2).unwrap().value, Value::Scalar(Sgpr::VCC_LO));
}

#[test]
fn modifiers_give_logical_values() {
    for (text, modifier, value) in [
        ("v_cvt_f32_fp8 v0, v1 byte_sel:1", Modifier::ByteSel, 1),
        ("v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:1", Modifier::ByteSel, 1),
        ("v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:3", Modifier::OpSel, 0),
        ("global_load_b32 v0, v[2:3], off offset:-4", Modifier::Offset, -4),
        ("ds_load_b32 v0, v1 offset:65535", Modifier::Offset, 65535),
        ("v_pk_add_f16 v0, v1, v2", Modifier::OpSelHi, 3),
        ("v_bitop3_b32 v0, v1, v2, v3 bitop3:0x96", Modifier::Bitop3, 0x96),
        ("v_mov_b32 v0, v1", Modifier::Clamp, 0),
    ] {
        assert_eq!(instruction(text).modifier(modifier) as i32, value, "{text}");
    }
}

#[test]
fn renaming_reencodes_or_refuses() {
    let shifted = |text, by: u8| {
        let renamed = instruction(text).with_registers(|operand| match operand.value {
            Value::Vgpr(number) => Value::Vgpr(number + by),
            other => other,
        });
        renamed.map(|instruction| instruction.to_string())
    };
    let (half, pair) =
        ("v_add_f16 v0.h, s1, v2.l", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, 7");
    assert_eq!(shifted(half, 5).unwrap(), "v_add_f16_e32 v5.h, s1, v7.l");
    assert_eq!(shifted(pair, 1).unwrap(), "v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v4, 7");
    assert_eq!(shifted(half, 128), None);
    assert_eq!(shifted(WMMA, 1), None);
    let carry = instruction("v_add_co_ci_u32 v0, vcc_lo, v1, v2, vcc_lo");
    let moved = |operand: Operand| {
        if operand.ty == Type::Mask { Value::Scalar(Sgpr(4)) } else { operand.value }
    };
    assert_eq!(carry.with_registers(moved), None);
    for original in variations(1) {
        assert_eq!(original.with_registers(|operand| operand.value), Some(original));
    }
}

#[test]
fn any_words_decode_without_panic() {
    let mut rng = Pcg64::seed_from_u64(1250);
    let noise = (0..100_000).map(|_| rng.random::<[u32; 4]>().to_vec());
    let mut decoded = 0;
    for words in noise.chain(sample(seeds(), 20, mutate)) {
        let Ok(instruction) = Instruction::decode(&words) else { continue };
        decoded += 1;
        assert!(words.starts_with(instruction.words()) && !instruction.to_string().is_empty());
        let canonical = instruction.canonical();
        assert_eq!(Instruction::decode(canonical.words()), Ok(canonical));
        assert_eq!(canonical.has_undefined_bits(), instruction.has_undefined_bits());
        assert!(instruction.accesses(Banks(0xff)).eq(canonical.accesses(Banks(0xff))));
    }
    assert!(decoded > 50_000);
}

#[test]
fn registers_and_banks_convert() {
    for name in ["v0", "v1023", "s105", "ttmp3", "vcc_lo", "m0", "exec_hi", "scc", "mode"] {
        assert_eq!(name.parse::<Register>().unwrap().to_string(), name);
    }
    for name in ["v1024", "s106", "vcc", "v+1", "v", ""] {
        assert!(name.parse::<Register>().is_err(), "{name}");
    }
    let banks = Banks::default().with(Role::Dst, 1).with(Role::Src0, 2).with(Role::Src2, 3);
    assert_eq!((banks, banks.to_mode()), (Banks(0b01_11_00_10), 0b11_00_10_01 << 12));
    assert_eq!(Banks::from_mode(banks.to_mode() | 0xfff0_0fff), banks);
    assert!(size_of::<Instruction>() <= 32);
}
