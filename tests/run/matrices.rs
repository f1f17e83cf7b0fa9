//! Matrix kernels from clang, Triton and IREE must compute the mathematical answer, and their A0
//! twins the same memory. All sums are exact, so no order of summation is presumed.

use crate::common::*;
use rand::Rng;
use rand_pcg::Pcg64;
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::launch::{Argument, Launch};
use rjcheck_semantics::float::{BF6, BF16, E4M3, E5M2, E5M3, E8M0, F16, FP4, FP6, Format};
use rjcheck_semantics::model::Stepping::B0;

/// Codes whose values are multiples of `step` and at most `limit` in size.
fn codes(random: &mut Pcg64, format: Format, count: usize, step: f64, limit: f64) -> Vec<u32> {
    let fits = |code: &u32| format.value(*code).abs() <= limit && format.value(*code) % step == 0.0;
    let all: Vec<_> = (0..1 << format.bits()).filter(fits).collect();
    (0..count).map(|_| all[random.random_range(0..all.len())]).collect()
}

fn decoded(format: Format, codes: &[u32]) -> Vec<f64> {
    codes.iter().map(|&code| format.value(code)).collect()
}

fn halves(format: Format, argument: &Argument) -> Vec<f64> {
    decoded(format, &values(argument, |bytes| u16::from_le_bytes(bytes).into()))
}

/// Of matrices in row-major order.
fn product(a: &[f64], b: &[f64], depth: usize) -> Vec<f64> {
    let width = b.len() / depth;
    let row = |a: &[f64]| {
        let mut sums = vec![0.0; width];
        for (a, b) in a.iter().zip(b.chunks(width)) {
            sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
        }
        sums
    };
    a.chunks(depth).flat_map(row).collect()
}

fn only_kernel(folder: &str, workgroups: u32) -> Launch {
    launch(
        &CodeObject::parse(&read(folder, "b0")).unwrap().image.kernels[0].name,
        [workgroups, 1],
        128,
    )
}

#[test]
fn iree_fp8_matmul() {
    let mut random = random();
    let [a, b] = [(); 2].map(|()| codes(&mut random, E4M3, 256 * 1024, 0.25, 8.0));
    let arguments =
        [Argument::Buffer(packed(E4M3, &a)), Argument::Buffer(packed(E4M3, &b)), zeros(4 << 16)];
    let result = with_twins("iree_fp8", &only_kernel("iree_fp8", 8), &arguments);
    assert!(floats(&result[2]) == product(&decoded(E4M3, &a), &decoded(E4M3, &b), 1024));
}

#[test]
fn iree_int8_matmul() {
    let mut random = random();
    let [a, b] = [(); 2].map(|()| integers(&mut random, 256 * 512, -128..128));
    let [bytes_a, bytes_b] = [&a, &b].map(|matrix| buffer(matrix.clone(), |value| [value as u8]));
    let result =
        with_twins("iree_int8", &only_kernel("iree_int8", 8), &[bytes_a, bytes_b, zeros(4 << 16)]);
    let [a, b] = [a, b].map(|matrix| matrix.into_iter().map(f64::from).collect::<Vec<_>>());
    assert!(
        values(&result[2], |bytes| f64::from(i32::from_le_bytes(bytes))) == product(&a, &b, 512)
    );
}

fn triton(kernel: &str, grid: [u32; 2]) -> Launch {
    let mut launch = launch(kernel, grid, 128);
    launch.dynamic_lds = 160 << 10;
    launch
}

#[test]
fn triton_f16_matmul() {
    let (mut random, n, k) = (random(), 512, 192);
    let [a, b] = [256 * k, k * n].map(|count| codes(&mut random, F16, count, 1.0, 3.0));
    let arguments = [
        Argument::Buffer(packed(F16, &a)),
        Argument::Buffer(packed(F16, &b)),
        zeros(512 * n),
        int(n),
        int(k),
        null(),
        null(),
    ];
    let result = with_twins("triton_f16_wide", &triton("f16_matmul", [1, 2]), &arguments);
    assert!(halves(F16, &result[2]) == product(&decoded(F16, &a), &decoded(F16, &b), k));
}

#[test]
fn triton_tensor_descriptor_matmul() {
    // No size is a multiple of the 64 of a tile.
    let (mut random, m, n, k) = (random(), 80, 112, 208);
    let [a, b] = [m * k, k * n].map(|count| codes(&mut random, F16, count, 1.0, 3.0));
    let inputs = [&a, &b].map(|codes| Argument::Buffer(packed(F16, codes)));
    let arguments =
        [&inputs[..], &[zeros(4 * m * n), int(m), int(n), int(k), null(), null()]].concat();
    let object = include_bytes!("tensors/matmul.hsaco");
    let result = run(object, B0, &triton("matmul", [2, 2]), &arguments);
    assert!(floats(&result[2]) == product(&decoded(F16, &a), &decoded(F16, &b), k));
}

fn scale_codes(random: &mut Pcg64, count: usize) -> Vec<u32> {
    (0..count).map(|_| random.random_range(126..129)).collect()
}

#[test]
fn triton_mxfp4_matmul() {
    let (mut random, n, k) = (random(), 128, 512);
    // The kernel steps k bytes from row to row, and reads the first half of them.
    let [a, b] = [(); 2].map(|()| codes(&mut random, FP4, n * 2 * k, 0.5, 6.0));
    let [a_scales, b_scales] = [(); 2].map(|()| scale_codes(&mut random, n * k / 32));
    let inputs = [(FP4, &a), (FP4, &b), (E8M0, &a_scales), (E8M0, &b_scales)]
        .map(|(format, codes)| Argument::Buffer(packed(format, codes)));
    let arguments = [&inputs[..], &[zeros(4 * n * n), int(n), int(k), null(), null()]].concat();
    let result = with_twins("triton_mxfp4", &triton("mxfp4_matmul", [2, 2]), &arguments);
    let [a, b] = [(a, a_scales), (b, b_scales)].map(|(codes, scales)| {
        let element = |index: usize| {
            FP4.value(codes[index / k * 2 * k + index % k]) * E8M0.value(scales[index / 32])
        };
        (0..n * k).map(element).collect::<Vec<_>>()
    });
    assert!(floats(&result[4]) == product(&a, &transposed(&b, k), k));
}

#[test]
fn triton_attention() {
    let (mut random, length) = (random(), 128);
    let [q, k, v] = [1.0, 1.0, 4.0].map(|limit| codes(&mut random, BF16, length * 64, 1.0, limit));
    let inputs = [&q, &k, &v].map(|codes| Argument::Buffer(packed(BF16, codes)));
    let scale = Argument::Value(1f32.to_le_bytes().into());
    let arguments =
        [&inputs[..], &[zeros(length * 128), int(length), scale, null(), null()]].concat();
    let launch = triton("attention", [2, 1]);
    let result = with_twins("triton_attention", &launch, &arguments);
    let strict = run(&read("triton_attention", "native-strict"), B0, &launch, &arguments);

    // Whole scores make each weight a power of two, so only the f32 sums and the last step round.
    let scores = product(&decoded(BF16, &q), &transposed(&decoded(BF16, &k), 64), 64);
    let weights = scores.chunks(length).enumerate().flat_map(|(row, scores)| {
        let total: f64 = scores[..=row].iter().map(|score| score.exp2()).sum();
        (0..length)
            .map(move |column| if column <= row { scores[column].exp2() / total } else { 0.0 })
    });
    let expected = product(&weights.collect::<Vec<_>>(), &decoded(BF16, &v), length);
    for output in [&result[3], &strict[3]] {
        for (ours, exact) in halves(BF16, output).iter().zip(&expected) {
            assert!((ours - exact).abs() <= exact.abs() / 256.0 + 1e-5, "{ours} against {exact}");
        }
    }
}

/// A WMMA operand that a HIP kernel loads straight into registers: 16 rows or columns of 128.
struct Operand {
    format: Format,
    codes: Vec<u32>,
}

impl Operand {
    fn new(random: &mut Pcg64, format: Format) -> Operand {
        Operand { format, codes: codes(random, format, 2048, 0.5, 2.0) }
    }

    /// Each lane's `bytes`, laid out as §7.12.6.1 of the guide draws them.
    fn lanes(&self, bytes: usize) -> Vec<u8> {
        let run = if self.format.bits() == 8 { 16 } else { 32 };
        let lane = |lane: usize| {
            let row = &self.codes[lane % 16 * 128..][..128];
            let mut own = packed(
                self.format,
                &row.chunks(run).skip(lane / 16).step_by(2).flatten().copied().collect::<Vec<_>>(),
            );
            own.resize(bytes, 0);
            own
        };
        (0..32).flat_map(lane).collect()
    }

    /// Read as `format`, with row i scaled by block as `scales[i]` says.
    fn values(&self, format: Format, scales: Option<&[u32]>) -> Vec<f64> {
        let scale = |index: usize| {
            scales.map_or(1.0, |scales| E8M0.value(scales[index * scales.len() / 2048]))
        };
        self.codes
            .iter()
            .enumerate()
            .map(|(index, &code)| format.value(code) * scale(index))
            .collect()
    }

    fn plain(&self) -> Vec<f64> {
        self.values(self.format, None)
    }
}

fn operands<'a>(all: impl IntoIterator<Item = &'a Operand>, bytes: usize) -> Argument {
    Argument::Buffer(all.into_iter().flat_map(|operand| operand.lanes(bytes)).collect())
}

/// The sum of the products, as each lane holds it.
fn tile(pairs: &[(Vec<f64>, Vec<f64>)]) -> Vec<f64> {
    let products: Vec<_> =
        pairs.iter().map(|(a, b)| product(a, &transposed(b, 128), 128)).collect();
    let element = |index: usize| {
        products.iter().map(|d| d[(index % 8 + index / 128 * 8) * 16 + index / 8 % 16]).sum()
    };
    (0..256).map(element).collect()
}

/// An operand whose codes are small numbers in both 8-bit formats.
fn either_format(random: &mut Pcg64) -> Operand {
    let code = |_| [0x00, 0x38, 0x3c, 0x40, 0xb8, 0xbc, 0xc0][random.random_range(0..7)];
    Operand { format: E4M3, codes: (0..2048).map(code).collect() }
}

#[test]
fn clang_fp8_gemm() {
    let mut random = random();
    let [a, b] =
        [8, 4].map(|count| (0..count).map(|_| either_format(&mut random)).collect::<Vec<_>>());
    let result = with_twins(
        "hip_fp8_wmma",
        &launch("fp8_gemm", [2, 1], 32),
        &[operands(&a, 64), operands(&b, 64), zeros(8192), int(2)],
    );
    let formats = [E4M3, E5M2];
    let expected = (0..8).flat_map(|index| {
        let (block, i, j) = (index / 4, index / 2 % 2, index % 2);
        tile(&[0, 1].map(|k| {
            (
                a[4 * block + 2 * k + i].values(formats[i], None),
                b[2 * k + j].values(formats[j], None),
            )
        }))
    });
    assert_eq!(floats(&result[2]), expected.collect::<Vec<_>>());
}

#[test]
fn clang_mixed_formats() {
    let mut random = random();
    let a = [E4M3, FP6, FP4].map(|format| Operand::new(&mut random, format));
    let b = [E5M2, FP4, BF6].map(|format| Operand::new(&mut random, format));
    let scales = scale_codes(&mut random, 256);
    let arguments =
        [operands(&a, 64), operands(&b, 64), Argument::Buffer(packed(E8M0, &scales)), zeros(1024)];
    let result = with_twins("hip_fp8_wmma", &launch("mixed_formats", [1, 1], 32), &arguments);
    // The third product negates its C.
    let negated = |operand: &Operand| operand.plain().iter().map(|value| -value).collect();
    let expected = tile(&[
        (negated(&a[0]), b[0].plain()),
        (negated(&a[1]), b[1].plain()),
        (a[2].plain(), b[2].plain()),
        (b[0].values(E5M2, Some(&scales[..64])), a[0].values(E4M3, Some(&scales[128..192]))),
    ]);
    assert_eq!(floats(&result[3]), expected);
}

#[test]
fn clang_forms_that_only_b0_has() {
    let (mut random, object) = (random(), read("hip_e5m3_fp4", "b0"));
    let one_wave =
        |kernel, arguments: &[Argument]| run(&object, B0, &launch(kernel, [1, 1], 32), arguments);
    let [a, b, c] = [E4M3, E5M2, FP4].map(|format| Operand::new(&mut random, format));
    let result = one_wave("half_result", &[operands([&a], 64), operands([&b], 64), zeros(512)]);
    assert_eq!(halves(F16, &result[2]), tile(&[(a.plain(), b.plain())]));

    let scales = scale_codes(&mut random, 512);
    let scale_bytes = Argument::Buffer(packed(E8M0, &scales));
    let result = one_wave(
        "block16_scales",
        &[operands([&a], 64), operands([&c], 64), scale_bytes.clone(), zeros(1024)],
    );
    assert_eq!(
        floats(&result[3]),
        tile(&[(a.values(E4M3, Some(&scales[..128])), c.values(FP4, Some(&scales[256..384])))])
    );

    let [a, b] =
        [4, 2].map(|count| (0..count).map(|_| Operand::new(&mut random, FP4)).collect::<Vec<_>>());
    let tall = a.chunks(2).flat_map(|halves| {
        let [top, bottom] = [0, 1].map(|half| halves[half].lanes(32));
        top.chunks(32)
            .zip(bottom.chunks(32))
            .flat_map(|(top, bottom)| [top, bottom].concat())
            .collect::<Vec<_>>()
    });
    let result = one_wave(
        "fp4_32x16",
        &[Argument::Buffer(tall.collect()), operands(&b, 32), scale_bytes, zeros(2048)],
    );
    for half in 0..2 {
        let scaled = (
            a[2 + half].values(FP4, Some(&scales[64 * half..][..64])),
            b[1].values(FP4, Some(&scales[128..192])),
        );
        let ours: Vec<_> =
            floats(&result[3]).chunks(8).skip(half).step_by(2).flatten().copied().collect();
        assert_eq!(ours, tile(&[(a[half].plain(), b[0].plain()), scaled]));
    }

    let exact = decoded(E5M3, &codes(&mut random, E5M3, 96, 1.0, 1e5));
    let result = one_wave(
        "e5m3_round_trip",
        &[
            buffer(exact.clone(), |value| (value as f32).to_le_bytes()),
            zeros(128),
            zeros(128),
            int(7),
        ],
    );
    assert_eq!(
        floats(&result[2]),
        (0..32).map(|lane| exact[lane] + exact[lane + 64]).collect::<Vec<_>>()
    );
}

/// The operands are laid out as §7.12.4 draws them for 16 bits, and as rocjitsu has them for 8.
#[test]
fn sparse_products_pick_their_elements_of_b() {
    const PAIRS: [[u32; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];
    let mut random = random();
    for (product, [a_format, b_format], narrow) in [
        ("f32_16x16x64_f16 v[10:17]", [F16; 2], None),
        ("f32_16x16x64_bf16 v[10:17]", [BF16; 2], None),
        ("f16_16x16x64_f16 v[10:13]", [F16; 2], Some(F16)),
        ("f32_16x16x128_fp8_bf8 v[10:17]", [E4M3, E5M2], None),
        ("f16_16x16x128_bf8_fp8 v[10:13]", [E5M2, E4M3], Some(F16)),
    ] {
        let bits = a_format.bits() as usize;
        let (depth, run) = (1024 / bits, 128 / bits);
        let a = codes(&mut random, a_format, 16 * depth / 2, 1.0, 3.0);
        let mut b = codes(&mut random, b_format, 16 * depth, 1.0, 3.0);
        let mut index: Vec<_> =
            (0..16 * depth / 4).flat_map(|_| PAIRS[random.random_range(0..6)]).collect();
        // No row picks k = 3, so its NaNs must not show.
        index.chunks_mut(depth / 2).for_each(|row| row[..2].copy_from_slice(&[0, 2]));
        b.chunks_mut(depth).for_each(|column| column[3] = b_format.default_nan());

        let mut vgprs = std::collections::BTreeMap::<_, u32>::new();
        for (first, codes, bits, run) in
            [(32, &a, bits, run), (48, &b, bits, 2 * run), (64, &index, 2, depth / 4)]
        {
            for (row, codes) in codes.chunks(codes.len() / 16).enumerate() {
                for (k, code) in codes.iter().enumerate() {
                    let (lane, place) =
                        (row + 16 * (k / run % 2), (k / (2 * run) * run + k % run) * bits);
                    *vgprs.entry((first + place / 32, lane)).or_default() |= code << (place % 32);
                }
            }
        }
        let writes = vgprs
            .iter()
            .map(|((vgpr, lane), word)| format!("v_writelane_b32 v{vgpr}, {word}, {lane}\n"));
        let zeros = (10..18).map(|vgpr| format!("v_mov_b32 v{vgpr}, 0\n"));
        let selector = if bits == 16 { "v64" } else { "v[64:65]" };
        let body = writes.chain(zeros).collect::<String>()
            + &format!("v_swmmac_{product}, v[32:39], v[48:63], {selector}\n");
        let folder = Folder::new();
        folder.write("body.s", body).write("rows.txt", "0 0 0 0\n".repeat(32));
        let output = folder.rjcheck("run body.s rows.txt --outs 8").ok();
        for (lane, line) in output.lines().enumerate() {
            let words: Vec<_> =
                line.split(' ').map(|word| u32::from_str_radix(word, 16).unwrap()).collect();
            for m in 0..8 {
                let (row, column) = (m + 8 * (lane / 16), lane % 16);
                let term = |c: usize| {
                    let k = 4 * (c / 2) + index[row * depth / 2 + c] as usize;
                    a_format.value(a[row * depth / 2 + c]) * b_format.value(b[column * depth + k])
                };
                let found = match narrow {
                    Some(format) => format.value(words[m / 2] >> (16 * (m % 2)) & 0xffff),
                    None => f32::from_bits(words[m]).into(),
                };
                assert_eq!(
                    found,
                    (0..depth / 2).map(term).sum::<f64>(),
                    "{product} [{row}, {column}]"
                );
            }
        }
        assert_eq!(output.lines().count(), 32);
    }
}
