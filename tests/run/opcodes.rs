//! Opcodes that only builtins reach, against host arithmetic and clang's constant folding.

use crate::common::*;
use rand::Rng;
use rjcheck_corpus::launch::Emulator;
use rjcheck_corpus::rows::{Harness, Input, Output, Resources};
use rjcheck_semantics::float::{BF16, E4M3, E5M2, F16, F32, Format};
use rjcheck_semantics::isa::{Opcode, assemble};
use rjcheck_semantics::model::Stepping;
use std::array::from_fn;

/// Runs `body` with each lane's 64 bytes of `wide` in v32-v47, and all subnormals kept.
fn wave(body: &str, rows: &[Input], wide: &[u8]) -> Vec<Output> {
    let load = |quad: usize| {
        let (first, offset) = (32 + 4 * quad, 16 * (rows.len() + quad));
        format!("global_load_b128 v[{first}:{}], v2, s[4:5] offset:{offset}\n", first + 3)
    };
    let loads: String = (0..if wide.is_empty() { 0 } else { 4 }).map(load).collect();
    let code = assemble(&(loads + &body.replace("; ", "\n"))).expect(body);
    let harness = Harness::new(code, Resources { mode: 0xf0, ..Resources::default() });
    harness.run(&Emulator::new(Stepping::B0), rows, wide).expect(body).0
}

fn tuple(first: u32, bits: u32) -> String {
    format!("v[{first}:{}]", first + bits / 32 - 1)
}

/// Element `index` of a little-endian bit string.
fn element(words: &[u32], width: u32, index: u32) -> u32 {
    let bit = |place: u32| words[place as usize / 32] >> (place % 32) & 1;
    (0..width).map(|place| bit(index * width + place) << place).sum()
}

/// The codes next to `value`, toward zero and away from it. `None` past the largest.
fn neighbours(format: Format, value: f64) -> Option<[u32; 2]> {
    let (mut below, mut above) = (0, format.max());
    while above - below > 1 {
        let middle = below.midpoint(above);
        *if format.value(middle) <= value.abs() { &mut below } else { &mut above } = middle;
    }
    let sign = format.sign_bit() * u32::from(value.is_sign_negative());
    (value.abs() <= format.value(above)).then_some([below | sign, above | sign])
}

fn nearest(format: Format, value: f64) -> Option<u32> {
    let codes = neighbours(format, value)?;
    let [below, above] = codes.map(|code| (format.value(code) - value).abs());
    Some(codes[usize::from(above < below || above == below && codes[0] % 2 == 1)])
}

#[test]
fn scaled_conversions_round_as_the_host_does() {
    let (mut random, mut opcodes) = (random(), 0);
    for name in Opcode::all().map(Opcode::mnemonic).filter(|name| name.starts_with("v_cvt_scale")) {
        let parts: Vec<_> = name.rsplit('_').collect();
        let [from, to] = [0, 1].map(|part| Format::named(parts[part]).unwrap());
        let (count, stochastic) = (parts[2][2..].parse::<u32>().unwrap(), name.contains("_sr_"));
        let widens = from.bits() < to.bits();
        let mut code = || match widens {
            true => random.random_range(0..1 << from.bits()),
            false => nearest(from, f64::from(random.random_range(-4096..4096)) / 256.0).unwrap(),
        };
        let codes: Vec<u32> = (0..32 * count).map(|_| code()).collect();
        let lane = |codes: &[u32]| packed(from, codes).into_iter().chain([0; 64]).take(64);
        let wide: Vec<_> = codes.chunks(count as usize).flat_map(lane).collect();
        let scale = |lane: usize| 122 + lane as u32 % 16;
        let rows: Vec<_> =
            (0..32).map(|lane| [scale(lane) * 0x0101_0101, scale(lane) << 23, 0, 0]).collect();
        let rest = if widens {
            "v4"
        } else if stochastic {
            "v6, v5"
        } else {
            "v5"
        };
        let body = format!(
            "{name} {}, {}, {rest}",
            tuple(10, count * to.bits()),
            tuple(32, count * from.bits())
        );
        let (results, mut compared) = (wave(&body, &rows, &wide), 0);
        for (index, &code) in (0..).zip(&codes) {
            let lane = (index / count) as usize;
            let factor = 2f64.powi(scale(lane) as i32 - 127);
            let exact = if widens { from.value(code) * factor } else { from.value(code) / factor };
            // A seed of 0 truncates.
            let truncated =
                |[below, above]: [u32; 2]| if to.value(above) == exact { above } else { below };
            let expected =
                if stochastic { neighbours(to, exact).map(truncated) } else { nearest(to, exact) };
            let saturated = to.max() | (to.sign_bit() * u32::from(exact < 0.0));
            let Some(expected) = expected.or((to.bits() < 8).then_some(saturated)) else {
                continue;
            };
            assert_eq!(
                element(&results[lane], to.bits(), index % count),
                expected,
                "{name} of {exact}"
            );
            compared += 1;
        }
        assert!(2 * compared > codes.len(), "{name}");
        opcodes += 1;
    }
    assert_eq!(opcodes, 45);
}

/// The expected bytes are those of MLIR's `amdgpu.scaled_ext_packed_matrix`.
#[test]
fn scales_come_from_the_selected_lane_and_byte() {
    let scale = |lane: u32, byte: u32| 64 + 32 * byte + lane;
    let rows: Vec<_> = (0..32)
        .map(|lane| {
            [0x38, 2, u32::from_le_bytes(from_fn(|byte| scale(lane, byte as u32) as u8)), 0]
        })
        .collect();
    for (source, sel, first_lane, bytes) in [
        ("fp4 v[10:17], v5", 0, 0, [0, 1]),
        ("fp4 v[10:17], v5", 3, 16, [2, 3]),
        ("fp4 v[10:17], v5", 5, 16, [0, 2]),
        ("fp4 v[10:17], v5", 6, 0, [1, 3]),
        ("fp8 v[10:17], v[4:5]", 1, 16, [0, 0]),
        ("fp8 v[10:17], v[4:5]", 4, 0, [1, 1]),
        ("fp8 v[10:17], v[4:5]", 8, 0, [0, 1]),
        ("fp8 v[10:17], v[4:5]", 9, 0, [0, 1]),
        ("fp8 v[10:17], v[4:5]", 10, 16, [2, 3]),
        ("fp8 v[10:17], v[4:5]", 11, 16, [2, 3]),
    ] {
        let results =
            wave(&format!("v_cvt_scale_pk8_f32_{source}, v6 scale_sel:{sel}"), &rows, &[]);
        for (lane, result) in (0..).zip(results) {
            assert_eq!(
                result[0] >> 23,
                scale(first_lane + lane % 16, bytes[lane as usize / 16]),
                "{source} {sel}"
            );
        }
    }
}

#[test]
fn stochastic_rounding_is_unbiased() {
    let seeds =
        |step: u32| (0..1024u32).map(move |row| (row * step) << 22 | (row * step % 1024) << 6);
    let value = 1.328125f32;
    for (body, format) in [
        ("v_cvt_f16_f32 v4, v4; v_cvt_sr_fp8_f16 v10, v4, v5", E4M3),
        ("v_cvt_f16_f32 v4, v4; v_cvt_sr_bf8_f16 v10, v4, v5", E5M2),
        ("v_cvt_sr_pk_bf16_f32 v10, v6, v6, v5", BF16),
        ("v_cvt_sr_pk_f16_f32 v10, v6, v6, v5", F16),
        ("v_mov_b32 v32, v4; v_cvt_scalef32_sr_pk8_fp8_f32 v[10:11], v[32:39], v5, 1.0", E4M3),
    ] {
        let input = if format.bits() == 16 { value + 3.0 / 4096.0 } else { value };
        let rows: Vec<_> =
            seeds(5).map(|seed| [value.to_bits(), seed, input.to_bits(), 0]).collect();
        let results = wave(body, &rows, &[]);
        let sum: f64 = results.iter().map(|row| format.value(element(row, format.bits(), 0))).sum();
        assert_eq!(sum / 1024.0, f64::from(input), "{body}");
    }
}

#[test]
fn lookups_and_quad_sums_match_the_host() {
    let mut random = random();
    // Some bytes are 0, which the masked sums skip.
    let wide: Vec<u8> =
        (0..2048).map(|_| random.random::<u8>() * u8::from(random.random_ratio(5, 6))).collect();
    let words: Vec<_> = wide.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let each = |body: &str, width: u32, count: u32, expected: &dyn Fn(&[u32], u32) -> u32| {
        for (result, words) in wave(body, &[[0; 4]; 32], &wide).iter().zip(words.chunks(16)) {
            (0..count).for_each(|index| {
                assert_eq!(element(result, width, index), expected(words, index), "{body}")
            });
        }
    };
    for (width, operands) in [
        (4, "v[10:11], v33, v32"),
        (6, "v[10:12], v34, v[32:33]"),
        (8, "v[10:13], v[34:35], v[32:33]"),
    ] {
        let body = format!("v_perm_pk16_b{width}_u4 {operands}, v[36:37]");
        each(&body, width, 16, &|words, index| {
            element(words, width, element(&words[4..], 4, index))
        });
    }
    for (name, width) in [("qsad_pk_u16", 16), ("mqsad_pk_u16", 16), ("mqsad_u32", 32)] {
        let body = format!(
            "v_{name}_u8 {}, v[32:33], v34, {}",
            tuple(10, 4 * width),
            tuple(36, 4 * width)
        );
        each(&body, width, 4, &|words, index| {
            let pairs =
                (0..4).map(|byte| (element(words, 8, index + byte), element(&words[2..], 8, byte)));
            let counted = pairs.filter(|pair| pair.1 != 0 || name.starts_with('q'));
            let sum = counted.fold(element(&words[4..], width, index), |sum, (a, b)| {
                sum.wrapping_add(a.abs_diff(b))
            });
            element(&[sum], width, 0)
        });
    }
}

/// Memory holds a matrix by columns. Each lane loads the piece that the figure of §10.9.2 gives it,
/// which for 8 bits is also Triton's choice, and must end up with its row as a WMMA takes it.
#[test]
fn transposing_loads_give_rows() {
    let mut random = random();
    let columns: Vec<u8> = (0..2048).map(|_| random.random()).collect();
    let words: Vec<_> =
        columns.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    type Piece = fn(u32) -> u32;
    let forms: [(u32, u32, Piece); 3] = [
        (16, 128, |lane| 16 * (lane % 8 + lane / 16 * 8) + (lane & 8)),
        (8, 64, |lane| 16 * (lane % 4 + lane / 8 * 4) + (lane & 4) * 2),
        (4, 64, |lane| 16 * [0, 16, 8, 24][lane as usize / 8] + 16 * (lane % 8)),
    ];
    for (width, bits, piece) in forms {
        let rows: Vec<_> = (0..32).map(|lane| [piece(lane) * width / 8, 0, 0, 0]).collect();
        let load = format!("load_tr{width}_b{bits} {}, v4", tuple(10, bits));
        let copy = "global_load_b128 v[32:35], v1, s[4:5] offset:512; ds_store_b128 v1, v[32:35]";
        for body in [format!("global_{load}, s[4:5] offset:512"), format!("{copy}; ds_{load}")] {
            for (lane, result) in (0..).zip(wave(&body, &rows, &columns)) {
                for index in 0..bits / width {
                    let k = lane / 16 * (bits / width) + index;
                    assert_eq!(
                        element(&result, width, index),
                        element(&words, width, 16 * k + lane % 16),
                        "{body}"
                    );
                }
            }
        }
    }
}

fn double_row(value: f64, third: u32) -> Input {
    [value.to_bits() as u32, (value.to_bits() >> 32) as u32, third, 0]
}

fn double_of(result: &Output) -> f64 {
    f64::from_bits(u64::from(result[1]) << 32 | u64::from(result[0]))
}

#[test]
fn argument_reduction_matches_clangs_folding() {
    let cases: Vec<_> = [0.5, 3e10, 1e17, -2e99, 7e200, 1e285, 1e300]
        .into_iter()
        .flat_map(|value| [0, 1, 2].map(|segment| (value, segment)))
        .collect();
    let calls = cases.iter().map(|(value, segment)| {
        format!("*out++ = __builtin_amdgcn_trig_preop({value:e}, {segment});")
    });
    let folder = Folder::new();
    folder.write(
        "fold.c",
        format!(
            "__attribute__((amdgpu_kernel)) void fold(__attribute__((address_space(1))) double *out) {{ {} }}",
            calls.collect::<String>()
        ),
    );
    let source = folder.0.path().join("fold.c");
    assert!(!String::from_utf8_lossy(&compile(&source, &["-S"])).contains("v_trig_preop"));
    let folded = run(
        &compile(&source, &[]),
        Stepping::B0,
        &launch("fold", [1, 1], 1),
        &[zeros(8 * cases.len())],
    );
    let rows: Vec<_> = cases.iter().map(|&(value, segment)| double_row(value, segment)).collect();
    let ours = wave("v_trig_preop_f64 v[10:11], v[4:5], v6", &rows, &[]);
    assert_eq!(
        ours.iter().map(double_of).collect::<Vec<_>>(),
        values(&folded[0], f64::from_le_bytes)
    );
}

#[test]
fn fractions_and_legacy_products_match_the_host() {
    let inputs = [2.75f64, -1.2, -1e-30, 1e300, 5e-324, -7.0];
    let results =
        wave("v_fract_f64 v[10:11], v[4:5]", &inputs.map(|value| double_row(value, 0)), &[]);
    for (value, result) in inputs.iter().zip(&results) {
        assert_eq!(
            double_of(result).to_bits(),
            (value - value.floor()).min(1f64.next_down()).to_bits()
        );
    }
    let inputs = [[0.1, 0.7, -0.07], [0.0, f32::INFINITY, 3.0], [f32::NAN, -0.0, -2.5]];
    let rows = inputs.map(|[a, b, c]| [a, b, c, 0.0].map(f32::to_bits));
    for ([a, b, c], result) in
        inputs.into_iter().zip(wave("v_fma_dx9_zero_f32 v10, v4, v5, v6", &rows, &[]))
    {
        assert_eq!(result[0], if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) }.to_bits());
    }
}

/// Lanes take turns on one place, and each gets what those before it left.
#[test]
fn float_atomics_match_the_host() {
    let inputs: Vec<f64> = integers(&mut random(), 32, -30..30)
        .into_iter()
        .map(|value| f64::from(value) / 4.0)
        .collect();
    type Update = fn(f64, f64) -> f64;
    let (add, min, max): (Update, Update, Update) = (|a, b| a + b, f64::min, f64::max);
    let forms = [("pk_add", add, "f16"), ("pk_add", add, "bf16")].into_iter();
    let extremes =
        ["f32", "f64"].into_iter().flat_map(|ty| [("min_num", min, ty), ("max_num", max, ty)]);
    for (operation, update, ty) in forms.chain(extremes) {
        let row = |value: f64| match Format::named(ty) {
            None => double_row(value, 0),
            Some(F32) => [(value as f32).to_bits(), 0, 0, 0],
            Some(half) => [nearest(half, value).unwrap() * 0x1_0001, 0, 0, 0],
        };
        let rows: Vec<_> = inputs.iter().copied().map(row).collect();
        let bits = if ty == "f64" { 64 } else { 32 };
        let (result, data) = (tuple(10, bits), tuple(4, bits));
        for body in [
            format!("ds_{operation}_rtn_{ty} {result}, v3, {data}"),
            format!(
                "global_atomic_{operation}_{ty} {result}, v3, {data}, s[6:7] th:TH_ATOMIC_RETURN"
            ),
        ] {
            let mut held = 0.0;
            for (result, &input) in wave(&body, &rows, &[]).iter().zip(&inputs) {
                assert_eq!(result[..2], row(held)[..2], "{body}");
                held = update(held, input);
            }
        }
    }
}
