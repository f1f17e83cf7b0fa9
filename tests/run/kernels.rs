//! Clang's kernels for LDS, scratch, atomics, calls and clusters must compute what their sources say,
//! and their A0 twins the same memory.

use crate::common::*;
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::launch::{Argument, Emulator};
use rjcheck_semantics::model::Stepping::{A0, B0};

#[test]
fn clang_transpose_and_reduction() {
    let input = integers(&mut random(), 4096, -1 << 30..1 << 30);
    let result = with_twins(
        "hip_lds",
        &launch("transpose32", [2, 2], 256),
        &[ints(&input), zeros(16384), int(64)],
    );
    assert_eq!(result[1], ints(&transposed(&input, 64)));

    let input: Vec<_> = input.iter().map(|&value| f64::from(value) / 1024.0).collect();
    let result = with_twins(
        "hip_lds",
        &launch("reduce_f64", [4, 1], 256),
        &[buffer(input.clone(), f64::to_le_bytes), zeros(32)],
    );
    assert_eq!(
        result[1],
        buffer(input.chunks(1024).map(|part| part.iter().sum()), f64::to_le_bytes)
    );
}

#[test]
fn clang_lds_kernels() {
    let input = integers(&mut random(), 1024, -1 << 30..1 << 30);
    let wide: Vec<_> = input.iter().map(|&value| i64::from(value) * 100_003).collect();
    let result = with_twins(
        "hip_lds",
        &launch("pair_sums", [1, 1], 256),
        &[buffer(wide.clone(), i64::to_le_bytes), zeros(2048), zeros(1024)],
    );
    let partners = || (0..256).map(|item| item ^ 5);
    assert_eq!(
        result[1],
        buffer(partners().map(|j| wide[j] * 7 - wide[j + 256]), i64::to_le_bytes)
    );
    assert_eq!(
        result[2],
        buffer(partners().map(|j| wide[j + 512] as f32 / wide[j + 768] as f32), f32::to_le_bytes)
    );

    let result = with_twins(
        "hip_lds",
        &launch("list_walk", [1, 1], 256),
        &[ints(&input), zeros(1024), int(9)],
    );
    let step = |(sum, at): (i32, usize), _| {
        (sum.wrapping_mul(31).wrapping_add(input[at + 256]), input[at] as usize & 255)
    };
    let walks =
        (0..256).map(|start| (0..9).fold((0, start), step)).map(|(sum, at)| sum + at as i32);
    assert_eq!(result[1], buffer(walks, i32::to_le_bytes));

    let result =
        with_twins("hip_lds", &launch("two_banks", [1, 1], 32), &[ints(&input), zeros(128)]);
    assert_eq!(
        result[1],
        buffer((0..32).map(|lane| input[(lane ^ 1) + 32] - input[lane ^ 6]), i32::to_le_bytes)
    );
}

#[test]
fn clang_scratch_and_atomics() {
    let mut random = random();
    let (input, counts) =
        (integers(&mut random, 70 * 48, -999..999), integers(&mut random, 70, 0..200));
    let result = with_twins(
        "hip_scratch",
        &launch("median_filter", [1, 1], 70),
        &[ints(&input), zeros(280), ints(&counts)],
    );
    let medians = input.chunks(48).zip(&counts).map(|(window, count)| {
        let mut window = window[..*count as usize % 48].to_vec();
        window.sort();
        window.get(window.len() / 2).copied().unwrap_or(-1)
    });
    assert_eq!(result[1], buffer(medians, i32::to_le_bytes));

    // Three steps from quarters need at most 19 bits, so contraction changes nothing.
    let [re, im] = [(); 2].map(|()| {
        integers(&mut random, 192, -8..8)
            .iter()
            .map(|&value| value as f32 / 4.0)
            .collect::<Vec<_>>()
    });
    let mut histogram = [0; 64];
    for (re, im) in re.iter().zip(&im) {
        let orbit = std::iter::successors(Some((0.0, 0.0)), |(x, y)| {
            Some((x * x - y * y + re, 2.0 * x * y + im))
        });
        histogram[orbit.take(4).take_while(|(x, y)| x * x + y * y < 4.0).count()] += 1;
    }
    let arguments =
        [buffer(re, f32::to_le_bytes), buffer(im, f32::to_le_bytes), zeros(256), int(4)];
    assert_eq!(
        with_twins("hip_scratch", &launch("escape_histogram", [3, 1], 64), &arguments)[2],
        ints(&histogram)
    );
}

#[test]
fn clang_calls() {
    const COEFFICIENTS: [f32; 16] =
        [1.0, -0.5, 0.33, -0.25, 0.2, -0.17, 0.14, -0.125, 3.0, 1.0, 4.0, 1.5, 9.0, 2.0, 6.0, 5.0];
    let input: Vec<_> =
        integers(&mut random(), 768, 1..50).iter().map(|&value| value as f32 / 8.0).collect();
    let bytes = buffer(input.clone(), f32::to_le_bytes);
    let operations: [fn(f32) -> f32; 2] =
        [f32::recip, |x| x.mul_add(x, COEFFICIENTS[x as usize & 15])];
    for (which, operation) in operations.iter().enumerate() {
        let result = with_twins(
            "hip_calls",
            &launch("call_indirect", [1, 1], 64),
            &[bytes.clone(), zeros(256), int(which)],
        );
        assert_eq!(
            result[1],
            buffer(
                (0..64).map(|item| operation(input[item] + input[item + 64]) - input[item + 128]),
                f32::to_le_bytes
            )
        );
    }

    let result =
        with_twins("hip_calls", &launch("call_direct", [2, 1], 256), &[bytes, zeros(2048), int(4)]);
    let horner = |x: f32, first: usize, terms| {
        (0..terms).fold(0f32, |sum, term| sum.mul_add(x, COEFFICIENTS[(first + term) & 15]))
    };
    let expected = (0..512).map(|item| {
        let y = horner(input[item ^ 1], [3, 6, 1, 4, 7, 2, 5, 0][item & 7], 4);
        y + (input[item + 3] - input[item]) * horner(y, 2, 3)
    });
    assert_eq!(result[1], buffer(expected, f32::to_le_bytes));
}

#[test]
fn clang_clusters_tensors_and_flat_scratch() {
    let (object, input) = (read("hip_cluster_tdm", "b0"), integers(&mut random(), 1280, -999..999));
    let result =
        run(&object, B0, &launch("cluster_sum", [4, 1], 64), &[ints(&input), zeros(1024), int(3)]);
    let sum = |t: usize| {
        input[t]
            + input[2 * t + 128] * input[2 * t + 129]
            + (input[4 * t + 512] ^ input[4 * t + 515])
            + input[4 * (319 - t) + 2]
    };
    assert_eq!(result[1], buffer((0..256).map(|item| sum(item % 64)), i32::to_le_bytes));

    let result = run(&object, B0, &launch("flat_scratch", [1, 1], 64), &[ints(&input), zeros(256)]);
    assert_eq!(result[1], buffer(input[..64].iter().map(|value| value + 1), i32::to_le_bytes));

    // Tiles of 16x8 over a tensor of 12x7 with a stride of 20, which lies behind the descriptors.
    let group0 = |offset: u64| {
        [
            1,
            0,
            (Argument::address(0) + offset) as i32,
            ((Argument::address(0) + offset) >> 32) as i32 | 2 << 30,
        ]
    };
    let group1 = [2 << 16, 12 << 16, 7 << 16, 16 << 16, 8, 20, 0, 0];
    let tensor = input[..160].iter().map(|&value| (value as f32).to_bits() as i32);
    let memory: Vec<_> =
        [group0(32), group0(672)].concat().into_iter().chain(tensor).chain([0; 160]).collect();
    let mut launch = launch("tensor_double", [1, 1], 64);
    launch.dynamic_lds = 512;
    let result = run(&object, B0, &launch, &[ints(&memory), ints(&group1)]);
    let doubled = (0..160).map(|index| {
        if index % 20 < 12 && index / 20 < 7 { f64::from(2 * input[index]) } else { 0.0 }
    });
    assert_eq!(floats(&result[0])[168..], doubled.collect::<Vec<_>>());
}

#[test]
fn a0_rejects_the_b0_object() {
    let bytes = read("hip_fp8_wmma", "b0");
    let mut arguments = [zeros(4096), zeros(4096), zeros(4096), int(1)];
    let outcome = launch("fp8_gemm", [1, 1], 32).run(
        &CodeObject::parse(&bytes).unwrap(),
        &Emulator::new(A0),
        &mut arguments,
    );
    let message = outcome.unwrap_err().to_string();
    assert!(
        message.contains("v_wmma_f32_16x16x128_") && message.contains("wmma-k128"),
        "{message}"
    );
}
