//! Probes of conversions, NaNs and approximations.

use super::{Recipe, each, recipe_of, set_mode};
use crate::running::rows::Input;
use rjcheck_semantics::model::{Alternative, Fact, Stepping};

/// Pairs of f32, as rows.
fn pairs(values: &[(f32, f32)]) -> Vec<Input> {
    values.iter().map(|(a, b)| [a.to_bits(), b.to_bits(), 0, 0]).collect()
}

/// Each lane has scales of its own in v6, and all codes are subnormal.
fn scaled(stepping: Stepping) -> Recipe {
    let fp8 = |sel| format!("v_cvt_scale_pk8_f32_fp8 v[32:39], v[4:5], v6 scale_sel:{sel}");
    let fp4 = |sel| format!("v_cvt_scale_pk8_f32_fp4 v[32:39], v4, v6 scale_sel:{sel}");
    let mut steps = [[0, 1, 2, 4].map(fp8), [0, 1, 2, 3].map(fp4)].concat();
    steps.extend([
        fp8(7),
        fp4(0) + "\nv_cvt_scalef32_pk8_fp4_f32 v8, v[32:39], v7\nv_mov_b32 v32, v8",
    ]);
    if stepping == Stepping::B0 {
        steps.extend([4, 5, 6, 7].map(fp4).into_iter().chain([fp8(8)]));
    }
    let results = each(0..steps.len() as u32, |step| {
        format!("{}\nv_mov_b32 v{}, v32", steps[step as usize], 10 + step)
    });
    let row = |lane: u32| {
        [0x0101_0101, 0x0101_0101, 0xa080_6040 + lane * 0x0101_0101, (0x40 + lane % 16) << 23]
    };
    recipe_of(
        "widens under each lane's and byte's scale, and narrows to subnormals, while MODE flushes",
        steps.len(),
        &(0..32).map(row).collect::<Vec<_>>(),
        set_mode(4, 4, 0) + &results,
    )
}

pub fn recipe(fact: Fact, stepping: Stepping) -> Option<Recipe> {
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
        Fact::OmodUnderflow => recipe_of(
            "halves the least negative normals, a subnormal and -0, in f32 and f16",
            2,
            &[[0x8080_0000, 0x8400, 0, 0], [0x80ff_0000, 0x8700, 0, 0], [0x8000_0001, 0x8001, 0, 0], [1 << 31, 0x8000, 0, 0]],
            "v_max_num_f32_e64 v10, v4, v4 div:2
             v_mov_b32 v11, 0
             v_max_num_f16_e64 v11, v5, v5 div:2",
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
        Fact::CvtScale => scaled(stepping),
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
