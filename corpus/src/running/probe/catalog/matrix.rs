//! Probes of WMMA arithmetic.

use super::{Recipe, SEEDS, each, recipe_of, set_mode, settle};
use rjcheck_semantics::model::{Alternative, Fact, Stepping};
use std::ops::Range;

fn wmma(instruction: &str) -> String {
    format!("v_wmma_{instruction}\n{}", settle())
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

pub fn recipe(fact: Fact, stepping: Stepping) -> Option<Recipe> {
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
        Fact::WaitEndsGap => {
            let product = "v_wmma_f32_16x16x32_f16 v[64:71], v[32:39], v[48:55], 0\n";
            let hurried = "s_wait_alu depctr_va_vdst(0)\nv_mov_b32 v10, v71\nv_mov_b32 v55, 0\n";
            let body = [factors(0x07, 0x38), product.into(), hurried.into(), copy(11, 64..71)];
            recipe_of(
                "reads a result and overwrites a factor directly after the wait",
                8,
                SEEDS,
                body.concat(),
            )
            .leaving_open(Alternative::OnlySlotsEndGap, 0..8)
            .partial()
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
