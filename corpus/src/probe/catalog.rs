//! The probe of each assumption. A body reads its row from v4-v7 and writes results from v10 on.
//!
//! Each keeps every wait and spacing rule of both steppings, and leans on no other disputed fact.

use crate::oracle::{Input, Resources};
use rjcheck_semantics::model::{Alternative, Fact, Stepping};
use std::ops::Range;

pub const ALL_LDS: u32 = 320 << 10;

pub struct Recipe {
    pub scope: &'static str,
    pub body: String,
    pub outputs: usize,
    pub rows: Vec<Input>,
    pub resources: Resources,
    pub settles: bool,
    /// The results about which a reading says nothing, although the emulator gives them a value.
    pub open: Vec<(Option<Alternative>, Range<usize>)>,
}

fn recipe_of(
    scope: &'static str,
    outputs: usize,
    rows: &[Input],
    body: impl Into<String>,
) -> Recipe {
    Recipe {
        scope,
        body: body.into(),
        outputs,
        rows: rows.into(),
        resources: Resources::default(),
        settles: true,
        open: Vec::new(),
    }
}

impl Recipe {
    fn leaving_open(
        mut self,
        reading: impl Into<Option<Alternative>>,
        results: Range<usize>,
    ) -> Recipe {
        self.open.push((reading.into(), results));
        self
    }

    fn with_all_lds(self) -> Recipe {
        Recipe { resources: Resources { lds_bytes: ALL_LDS, ..self.resources }, ..self }
    }

    /// One wave cannot show that the fact holds, only that it does not.
    fn partial(self) -> Recipe {
        Recipe { settles: false, ..self }
    }
}

/// Writes `width` bits of MODE from `offset` up.
pub fn set_mode(offset: u32, width: u32, value: u32) -> String {
    format!(
        "v_nop\nv_nop\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, {offset}, {width}), {value:#x}\ns_nop 0\n"
    )
}

/// Enough for any result of a WMMA.
pub fn settle() -> String {
    "v_nop\n".repeat(9) + "s_wait_alu depctr_va_vdst(0)\n"
}

fn wmma(instruction: &str) -> String {
    format!("v_wmma_{instruction}\n{}", settle())
}

fn each(registers: Range<u32>, line: impl Fn(u32) -> String) -> String {
    registers.map(|register| line(register) + "\n").collect()
}

/// Fills A in v32-v47 and B in v48-v63 with bytes that the row seeds: `fixed`, with the bits of `free` random.
fn factors(free: u8, fixed: u8) -> String {
    let [free, fixed] = [free, fixed].map(|byte| u32::from(byte) * 0x0101_0101);
    let fill = |vgpr| {
        format!(
            "v_mul_lo_u32 v8, v8, v5\nv_xad_u32 v8, v8, v6, v0\nv_alignbit_b32 v8, v8, v8, 13\nv_and_or_b32 v{vgpr}, v8, s8, s9"
        )
    };
    format!(
        "s_mov_b32 s8, {free:#x}\ns_mov_b32 s9, {fixed:#x}\nv_add_nc_u32 v8, v4, v0\n{}",
        each(32..64, fill)
    )
}

/// E4M3 over its whole range but for the NaNs, so that sums round.
fn rounding_factors() -> String {
    factors(0xf7, 0)
}

/// E4M3 from 2 to 30, whose sums are exact in f32 but not in f16.
fn summable_factors() -> String {
    factors(0x9f, 0x40)
}

fn copy(to: u32, from: Range<u32>) -> String {
    each(from.clone(), |source| format!("v_mov_b32 v{}, v{source}", to + source - from.start))
}

/// Sets a bit of `result` wherever two tiles differ.
fn difference(result: u32, a: u32, b: u32) -> String {
    each(0..8, |row| {
        format!("v_xor_b32 v8, v{}, v{}\nv_or_b32 v{result}, v{result}, v8", a + row, b + row)
    })
}

const SEEDS: &[Input] =
    &[[0x1234_5678, 0x9e37_79b1, 0x7f4a_7c15, 0], [0xdead_beef, 0x85eb_ca6b, 0xc2b2_ae35, 0]];

/// Pairs of f32, as rows.
fn pairs(values: &[(f32, f32)]) -> Vec<Input> {
    values.iter().map(|(a, b)| [a.to_bits(), b.to_bits(), 0, 0]).collect()
}

/// The error says why there is none.
pub fn recipe(fact: Fact, stepping: Stepping) -> Result<Recipe, &'static str> {
    use Fact::*;
    Ok(match fact {
        E5m3Negative | E5m3Overflow | E5m3Nan | E5m3Stochastic | WmmaF16Result
        | WmmaSharedArithmetic | AddtidM0 | Multicast
            if stepping == Stepping::A0 =>
        {
            return Err("it uses a form or a state that only B0 has");
        }
        InFlight => {
            return Err(
                "it is about the code around a fragment, not the hardware; `rjcheck object` tracks what is pending",
            );
        }
        _ => conversion(fact)
            .or_else(|| matrix(fact, stepping))
            .or_else(|| state(fact))
            .ok_or("code that breaks it may hang or corrupt the device")?,
    })
}

fn conversion(fact: Fact) -> Option<Recipe> {
    const INFINITY: f32 = f32::INFINITY;
    let (saturating, flushing) = (set_mode(23, 1, 1), set_mode(4, 4, 0));
    Some(match fact {
        Fact::E5m3Negative => recipe_of(
            "packs negative normals, subnormals and zero",
            1,
            &pairs(&[(-1.0, 1.0), (-0.0, -114688.0), (-1e-5, -3.3), (-7.7e-6, -65536.0)]),
            "v_cvt_pk_fp8_f32 v10, v4, v5 clamp",
        ),
        Fact::E5m3Overflow => recipe_of(
            "packs the last tie, overflows, infinity and NaN, without FP16_OVFL and with it",
            2,
            &pairs(&[(118784.0, 118785.0), (INFINITY, 1e30), (f32::from_bits(0x7fc0_0000), f32::from_bits(0x7f80_0001))]),
            format!("v_cvt_pk_fp8_f32 v10, v4, v5 clamp\n{saturating}v_cvt_pk_fp8_f32 v11, v4, v5 clamp"),
        ),
        Fact::E5m3Nan => recipe_of(
            "unpacks 0xff, and subnormal and large codes while MODE flushes",
            5,
            &[[0xfef8_01ff, 0, 0, 0], [0x7808_07ff, 0, 0, 0]],
            format!(
                "v_cvt_f32_fp8_e64 v10, v4 clamp
                 v_cmp_u_f32 vcc_lo, v10, v10
                 v_cndmask_b32 v11, 0, 1, vcc_lo
                 {flushing}{}",
                each(1..4, |byte| format!("v_cvt_f32_fp8_e64 v{}, v4 byte_sel:{byte} clamp", 11 + byte))
            ),
        )
        .leaving_open(Alternative::AnyNan, 0..1),
        Fact::E5m3Stochastic => recipe_of(
            "rounds normal and subnormal results with seeds at the edges",
            1,
            &[
                [0x3600_0000, u32::MAX, 0, 0],
                [0x3680_0001, 0x7fff_ff00, 0, 0],
                [0x3f80_0000, u32::MAX, 0, 0],
                [0x3fff_ffff, 0x1000, 0, 0],
                [0x3f8f_ffff, 0, 0, 0],
                [0x3740_0000, 1 << 31, 0, 0],
            ],
            "v_cvt_sr_fp8_f32 v10, v4, v5 clamp",
        ),
        Fact::PkF16Denormals => recipe_of(
            "packs f16 subnormals while MODE keeps them and while it flushes them",
            2,
            &pairs(&[(1e-5, -3e-7), (6e-5, 1.0)]),
            format!("v_cvt_pk_f16_f32 v10, v4, v5\n{flushing}v_cvt_pk_f16_f32 v11, v4, v5"),
        ),
        Fact::ValuNan => recipe_of(
            "gives NaNs and invalid operands to f32 and f16 arithmetic, and to conversions",
            10,
            &[
                [0x7fc1_7e01, 0xff82_7c02, 0x7fc3_7e03, 0xff],
                [0x7f81_7c01, 0x7fc2_fe02, 0x3f80_3c00, 0x7f],
                [0x3f80_3c00, 0xffc2_7e02, 0x7f83_7c03, 0x7d],
                [0x7f80_0000, 0xff80_0000, 0x7f80_0000, 0xfe],
                [0x7f80_0000, 0, 0x7fc3_0000, 0],
            ],
            "v_add_f32 v10, v4, v5
             v_mul_f32 v11, v4, v5
             v_fma_f32 v12, v4, v5, v6
             v_pk_add_f16 v13, v4, v5
             v_cvt_floor_i32_f32 v14, v4
             v_cvt_nearest_i32_f32 v15, v5
             v_cvt_pk_fp8_f32 v16, v4, v5
             v_cvt_pk_bf8_f32 v17, v4, v5
             v_cvt_f32_fp8 v18, v7
             v_cvt_f32_bf8 v19, v7",
        ),
        Fact::NarrowDenormals => recipe_of(
            "converts, packs and mixes subnormals while MODE flushes them",
            7,
            &[[0x0040_0200, 0x8001_0001, 0x3700_0000, 0x0103], [0x007f_03ff, 0x0020_8100, 0x3380_0000, 0x8202]],
            format!(
                "{flushing}v_cvt_pk_bf16_f32 v10, v4, v5
                 v_cvt_f32_bf16 v11, v5
                 v_cvt_pk_f16_bf8 v12, v7
                 v_cvt_pk_bf8_f16 v13, v4
                 v_pack_b32_f16 v14, v4, v5
                 v_fma_mix_f32 v15, v4, 1.0, 0 op_sel_hi:[1,0,0]
                 v_fma_mixlo_f16 v16, v6, 1.0, 0"
            ),
        ),
        Fact::Approximations => recipe_of(
            "takes transcendentals where the guide gives the result, and elsewhere; compare the rows of both steppings",
            8,
            &(0..32).map(|row| [4f32.to_bits(), 0x3e00_0000 + row * 0x0023_4567, 0, 0]).collect::<Vec<_>>(),
            each(0..8, |result| {
                let name = ["rcp", "rsq", "sqrt", "exp", "log"][[0, 1, 2, 0, 1, 2, 3, 4][result as usize]];
                format!("v_{name}_f32 v{}, v{}\nv_nop", 10 + result, if result < 3 { 4 } else { 5 })
            }),
        )
        .leaving_open(None, 3..8)
        .partial(),
        _ => return None,
    })
}

fn matrix(fact: Fact, stepping: Stepping) -> Option<Recipe> {
    let whole = wmma("f32_16x16x128_fp8_fp8 v[64:71], v[32:47], v[48:63], 0");
    let unit_scaled = wmma("scale_f32_16x16x128_f8f6f4 v[80:87], v[32:47], v[48:63], 0, 0, 0");
    let saturating = set_mode(23, 1, 1);
    Some(match fact {
        Fact::WmmaAccumulation => {
            let halves = wmma("f32_16x16x64_fp8_fp8 v[72:79], v[32:39], v[48:55], 0")
                + &wmma("f32_16x16x64_fp8_fp8 v[72:79], v[40:47], v[56:63], v[72:79]");
            let body =
                [rounding_factors(), halves, unit_scaled, copy(10, 72..76), copy(14, 80..84)]
                    .concat();
            match stepping {
                Stepping::A0 => recipe_of(
                    "sums FP8 products that round: as two K=64, and with unit scales",
                    8,
                    SEEDS,
                    body,
                ),
                Stepping::B0 => recipe_of(
                    "sums FP8 products that round: as two K=64, with unit scales, and as one K=128",
                    12,
                    SEEDS,
                    body + &whole + &copy(18, 64..68),
                ),
            }
        }
        Fact::WmmaSharedArithmetic => {
            // In runs of 8, every second pair of VGPRs belongs to the other half of the lanes.
            let swap = |pair: u32| {
                let first = 32 + 4 * (pair / 2) + pair % 2;
                format!("v_permlane16_swap_b32 v{first}, v{}\nv_nop", first + 2)
            };
            let body = [
                rounding_factors(),
                whole,
                unit_scaled.clone(),
                wmma("f32_16x16x128_f8f6f4 v[72:79], v[32:47], v[48:63], 0"),
                "v_mov_b32 v9, 0x7f7f7f7f\n".into(),
                wmma("scale_f32_16x16x128_f8f6f4 v[88:95], v[32:47], v[48:63], 0, v9, v9"),
                difference(10, 64, 80),
                difference(11, 72, 80),
                difference(12, 88, 80),
                each(0..16, swap),
                unit_scaled,
                difference(13, 64, 80),
            ];
            recipe_of("compares K=128 FP8 with f8f6f4 that has no scales, inline 0 and 0x7f, on sums that round", 4, SEEDS, body.concat())
                .leaving_open(None, 3..4)
                .leaving_open(Alternative::RunsOf8, 0..1)
                .leaving_open(Alternative::PerOpcode, 0..4)
        }
        Fact::WmmaF16Result => {
            let body = [
                summable_factors(),
                wmma("f16_16x16x128_fp8_fp8 v[10:13], v[32:47], v[48:63], 0"),
                each(64..68, |vgpr| format!("v_mov_b32 v{vgpr}, 0xfc007c00")),
                saturating,
                wmma("f16_16x16x128_fp8_fp8 v[14:17], v[32:47], v[48:63], v[64:67]"),
            ];
            recipe_of(
                "narrows K=128 sums that are exact in f32, and infinities under FP16_OVFL",
                8,
                SEEDS,
                body.concat(),
            )
        }
        Fact::WmmaIntOverflow => {
            let product = |result: u32, clamp: &str| {
                wmma(&format!("i32_16x16x64_iu8 v[72:79], v[32:39], v[48:55], v[64:71]{clamp}"))
                    + &copy(result, 72..73)
            };
            let c = each(64..72, |vgpr| format!("v_mov_b32 v{vgpr}, 0x7fffff00"));
            let body = [
                factors(0xff, 0),
                c,
                product(10, ""),
                product(11, " clamp"),
                saturating,
                product(12, ""),
            ];
            recipe_of(
                "overflows an IU8 sum: plainly, with clamp, and under FP16_OVFL",
                3,
                SEEDS,
                body.concat(),
            )
        }
        Fact::WmmaOverlap => {
            let body = [
                summable_factors(),
                wmma("f32_16x16x64_fp8_fp8 v[32:39], v[32:39], v[48:55], 0"),
                wmma("f32_16x16x64_fp8_fp8 v[56:63], v[40:47], v[56:63], 0"),
                copy(10, 32..40),
                copy(64, 56..64),
                wmma("f32_16x16x64_fp8_fp8 v[66:73], v[40:47], v[48:55], v[64:71]"),
                copy(18, 66..74),
            ];
            recipe_of(
                "writes D over A, over B and over part of C, on exact sums",
                16,
                SEEDS,
                body.concat(),
            )
        }
        _ => return None,
    })
}

fn state(fact: Fact) -> Option<Recipe> {
    let banks = |setreg: &str, result: u32| {
        format!(
            "v_nop\nv_nop\n{setreg}\ns_nop 0\ns_getreg_b32 s9, hwreg(HW_REG_WAVE_MODE, 12, 8)\ns_set_vgpr_msb 0\nv_mov_b32 v{result}, s9\n"
        )
    };
    Some(match fact {
        Fact::Ds2Collisions => recipe_of(
            "collides the two accesses of a store and of an exchange, within a lane and between lanes",
            6,
            &(0..32).map(|lane| [0x100 + lane, 0x200 + lane, 0x300 + lane, 0]).collect::<Vec<_>>(),
            "v_lshlrev_b32 v8, 2, v0
             ds_store_2addr_b32 v8, v4, v5
             ds_load_b32 v10, v8
             ds_store_2addr_b32 v8, v4, v5 offset0:64 offset1:65
             ds_load_b32 v11, v8 offset:256
             ds_store_b32 v8, v6 offset:512
             ds_storexchg_2addr_rtn_b32 v[12:13], v8, v4, v5 offset0:128 offset1:128
             ds_load_b32 v14, v8 offset:512
             ds_store_2addr_b32 v7, v4, v5 offset0:200 offset1:201
             ds_load_b32 v15, v7 offset:800
             s_wait_dscnt 0x0",
        ),
        Fact::LdsAddress => recipe_of(
            "loads through a sum that wraps, from an odd address, and from the end of 320 KiB",
            3,
            &[[0x1122_3344, 0xffff_fffc, 1, ALL_LDS - 4]],
            "v_mov_b32 v8, 0
             ds_store_b32 v8, v4
             ds_store_b32 v8, v7 offset:4
             ds_store_b32 v7, v4
             ds_load_b32 v10, v5 offset:4
             ds_load_b32 v11, v6
             ds_load_b32 v12, v7
             s_wait_dscnt 0x0",
        )
        .with_all_lds(),
        Fact::AddtidM0 => recipe_of(
            "loads with an M0 whose sum passes 20 bits; the two readings that wrap differ only on A0",
            1,
            &[[0x1122_3344, 0, 0, 0]],
            "v_lshlrev_b32 v8, 2, v0
             ds_store_b32 v8, v4
             s_mov_b32 m0, 0xffffc
             s_nop 0
             ds_load_addtid_b32 v10
             s_wait_dscnt 0x0",
        )
        .partial(),
        Fact::SetregBanks => recipe_of(
            "writes the rounding field from a literal and from an SGPR that have bank bits set",
            2,
            &[[0; 4]],
            "s_mov_b32 s8, 0x39000\n".to_owned()
                + &banks("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0xe4000", 10)
                + &banks("s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), s8", 11),
        ),
        Fact::Selector231 => recipe_of(
            "compares the 32-bit source with the high half of the 64-bit one, in both ALUs",
            2,
            &[[0; 4]],
            "s_mov_b64 s[8:9], src_flat_scratch_base_lo
             s_xor_b32 s10, src_flat_scratch_base_hi, s9
             v_mov_b32 v10, s10
             v_mov_b32 v11, src_flat_scratch_base_hi
             v_xor_b32 v11, s9, v11",
        ),
        Fact::Multicast => recipe_of(
            "loads with two masks, but outside a cluster",
            2,
            SEEDS,
            each(0..2, |mask| format!("s_mov_b32 m0, {mask}\ns_nop 0\ncluster_load_b32 v{}, v1, s[4:5]\ns_wait_loadcnt 0x0\ns_wait_xcnt 0x0", 10 + mask)),
        )
        .leaving_open(Alternative::MaskObservable, 0..2)
        .partial(),
        Fact::SchedulingMode => recipe_of(
            "reads the mode in which a kernel starts, and stores a result without a wait",
            2,
            SEEDS,
            "s_getreg_b32 s8, hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2)
             v_mov_b32 v10, s8
             v_mul_lo_u32 v8, v4, v5
             ds_store_b32 v1, v8
             v_mov_b32 v8, 0
             ds_load_b32 v11, v1
             s_wait_dscnt 0x0",
        )
        .leaving_open(Alternative::AnyMode, 0..2)
        .partial(),
        _ => return None,
    })
}
