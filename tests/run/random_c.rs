//! Random C functions must give the same bits on the host and on the emulator.
//!
//! Each is built twice for gfx1250: with a row in each lane, which needs the vector ALU, and with a
//! row in each workgroup, which lets the compiler use the scalar one. `RJCHECK_C_ROUNDS` asks for
//! more functions.

use crate::common::*;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_semantics::model::Stepping;
use std::fmt::Write;
use std::process::Command;

const ROWS: usize = 128;
const INPUT_WORDS: usize = 8;
const STATEMENTS: usize = 30;

/// Each type with two values from the row, and its constants. Floats start quiet, since C does not
/// say what a signalling NaN does.
const TYPES: [(&str, [&str; 2], &[&str]); 10] = [
    ("u32", ["in[0]", "in[1]"], &["1", "64", "-16", "0xffff", "0x80000000", "0x12345678"]),
    (
        "u64",
        ["(u64)in[2] << 32 | in[3]", "(u64)in[1] << 32 | in[4]"],
        &["7", "-3", "0x80000000", "-0x12345678", "0x123456789abc"],
    ),
    ("u16", ["in[2]", "in[3] >> 16"], &["3", "-2", "0x8001"]),
    ("u16x2", ["CAST(u16x2, in[0])", "CAST(u16x2, in[3])"], &[]),
    (
        "float",
        ["E(canonicalize)(CAST(float, in[4]))", "E(canonicalize)(CAST(float, in[5]))"],
        &["0.5", "-4", "0.1", "3e20"],
    ),
    (
        "half",
        ["E(canonicalize)(CAST(halfx2, in[6]).x)", "E(canonicalize)(CAST(halfx2, in[7]).y)"],
        &["2", "-0.5", "0.3"],
    ),
    (
        "halfx2",
        ["E(canonicalize)(CAST(halfx2, in[6]))", "E(canonicalize)(CAST(halfx2, in[7]))"],
        &[],
    ),
    ("floatx2", ["(floatx2){v8, v9}", "(floatx2){v9, v10}"], &[]),
    ("brain", ["BRAIN(v8)", "BRAIN(v9)"], &[]),
    (
        "double",
        [
            "E(canonicalize)(CAST(double, (u64)in[4] << 32 | in[0]))",
            "E(canonicalize)(CAST(double, (u64)in[5] << 32 | in[1]))",
        ],
        &["4", "-1.5", "0.1"],
    ),
];

/// A type and an expression.
type Statement = (&'static str, String);

/// `template` with its operands and numbers chosen.
fn instance(random: &mut Pcg64, template: &str, earlier: &[Statement]) -> String {
    let (mut text, mut rest) = (String::new(), template);
    while let Some(start) = rest.find(['$', '#']) {
        let (marker, tail) = rest[start..].split_at(1);
        let is_part =
            |c: char| if marker == "#" { c.is_ascii_digit() } else { c.is_ascii_alphanumeric() };
        let (name, after) = tail.split_at(tail.find(|c| !is_part(c)).unwrap_or(tail.len()));
        let constants = TYPES.iter().find(|ty| ty.0 == name).map_or(&[][..], |ty| ty.2);
        let choice = match constants.choose(random) {
            _ if marker == "#" => random.random_range(0..name.parse::<u32>().unwrap()).to_string(),
            Some(constant) if random.random_ratio(1, 8) => format!("(({name}){constant})"),
            _ => {
                let values: Vec<_> =
                    (0..earlier.len()).filter(|&index| earlier[index].0 == name).collect();
                format!("v{}", values.choose(random).unwrap())
            }
        };
        text += &(rest[..start].to_owned() + &choice);
        rest = after;
    }
    text + rest
}

/// Functions that together use every operation once.
fn functions(random: &mut Pcg64) -> Vec<Vec<Statement>> {
    let lines = include_str!("operations.txt").lines().filter(|line| !line.starts_with('#'));
    let mut operations: Vec<_> = lines.filter_map(|line| line.split_once(' ')).collect();
    operations.shuffle(random);
    let function = |operations: &[(&'static str, &str)]| {
        let mut statements: Vec<Statement> = TYPES
            .iter()
            .flat_map(|(ty, first, _)| first.map(|value| (*ty, value.into())))
            .collect();
        for (ty, template) in operations {
            statements.push((ty, instance(random, template, &statements)));
        }
        statements
    };
    operations.chunks(STATEMENTS).map(function).collect()
}

/// Each function reports every value that it computes.
fn source(functions: &[Vec<Statement>], rows: &[u32]) -> String {
    let (mut text, mut kernels, mut calls) =
        (include_str!("prelude.h").to_owned(), String::new(), String::new());
    for (number, statements) in functions.iter().enumerate() {
        let count = statements.len();
        writeln!(text, "INLINE void f{number}(const u32 *restrict in, u64 *restrict out) {{")
            .unwrap();
        for (index, (ty, expression)) in statements.iter().enumerate() {
            writeln!(
                text,
                "  {ty} v{index} = {expression}; RESULT(out, {index}, of_{ty}(v{index}));"
            )
            .unwrap();
        }
        text += "}\n";
        for (kind, row) in [("vector", "workitem"), ("scalar", "workgroup")] {
            writeln!(
                kernels,
                "__attribute__((amdgpu_kernel)) void {kind}{number}(GLOBAL const u32 *restrict in, GLOBAL u64 *restrict out) {{\n  \
                 u32 row = __builtin_amdgcn_{row}_id_x(); f{number}((const u32 *)in + {INPUT_WORDS} * row, (u64 *)out + {count} * row);\n}}"
            )
            .unwrap();
        }
        writeln!(calls, "  for (int row = 0; row < {ROWS}; row++) subnormal = 0, f{number}(rows + {INPUT_WORDS} * row, 0);").unwrap();
    }
    let rows = format!("{rows:?}").replace(['[', ']'], "");
    format!(
        "{text}#ifdef __AMDGCN__\n{kernels}#else\nconst u32 rows[] = {{{rows}}};\nint main(void) {{\n{calls}}}\n#endif\n"
    )
}

/// Some rows hold floats of like size, and others the ends of every range.
fn rows(random: &mut Pcg64) -> Vec<u32> {
    const EDGES: [u32; 12] = [
        0,
        1,
        0x7fff,
        0x8000,
        0x7f_ffff,
        0x80_0000,
        0x3f80_3c00,
        0x7bff_0400,
        0x7f7f_ffff,
        0x7f80_7c00,
        0x7f80_0000,
        0x7ff0_0000,
    ];
    let word = |index: usize| {
        let bits: u32 = random.random();
        match (index / INPUT_WORDS % 4, index % INPUT_WORDS) {
            (0, _) => bits,
            (1, _) => EDGES.choose(random).unwrap() ^ [0, 0, 1 << 31, u32::MAX][bits as usize % 4],
            (_, 4 | 5) => (bits & 0x83ff_ffff) + 0x3e80_0000,
            (_, 6 | 7) => (bits & 0x8fff_8fff) + 0x3800_3800,
            _ => bits >> random.random_range(0..32),
        }
    };
    (0..ROWS * INPUT_WORDS).map(word).collect()
}

fn agree(seed: u64, denormals: &str, contraction: &str) {
    let (mut random, folder) = (Pcg64::seed_from_u64(seed), tempfile::tempdir().unwrap());
    let (functions, rows) = (functions(&mut random), rows(&mut random));
    let [path, program] = ["functions.c", "host"].map(|name| folder.path().join(name));
    std::fs::write(&path, source(&functions, &rows)).unwrap();
    let common = ["-w", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno"];
    tool(
        Command::new("clang-22")
            .args(common)
            .args(["-O1", "-ffp-contract=off", "-lm", "-o"])
            .args([&program, &path]),
    );
    let host = tool(&mut Command::new(&program));
    let mut host = host
        .as_chunks::<9>()
        .0
        .iter()
        .map(|[open, bits @ ..]| (*open != 0, u64::from_le_bytes(*bits)));

    let settings =
        [format!("-fdenormal-fp-math-f32={denormals}"), format!("-ffp-contract={contraction}")];
    let flags = [
        &common[..],
        &[
            "-Xclang",
            &settings[0],
            &settings[1],
            if contraction == "fast" { "-DFUSES" } else { "-UFUSES" },
        ],
    ]
    .concat();
    let object = compile(&path, &flags);
    let (mut compared, mut total) = (0, 0);
    for (number, statements) in functions.iter().enumerate() {
        let expected: Vec<_> = host.by_ref().take(ROWS * statements.len()).collect();
        let arguments =
            [buffer(rows.iter().copied(), u32::to_le_bytes), zeros(8 * ROWS * statements.len())];
        for (kind, grid, items) in [("vector", 1, ROWS), ("scalar", ROWS, 1)] {
            let launch = launch(&format!("{kind}{number}"), [grid as u32, 1], items as u32);
            let results =
                values(&run(&object, Stepping::B0, &launch, &arguments)[1], u64::from_le_bytes);
            total += results.len();
            for (index, (ours, &(open, theirs))) in results.iter().zip(&expected).enumerate() {
                if open && denormals != "ieee" {
                    continue;
                }
                compared += 1;
                let (row, (ty, expression)) =
                    (index / statements.len(), &statements[index % statements.len()]);
                assert!(
                    *ours == theirs,
                    "seed {seed}, {} in {:?}, row {row}: {ty} v{} = {expression} gives {ours:#x}, but {theirs:#x} on the host, after {:x?}",
                    launch.kernel,
                    folder.keep(),
                    index % statements.len(),
                    &results[row * statements.len()..index],
                );
            }
        }
    }
    assert!(2 * compared > total, "only {compared} of {total} results were compared");
}

fn under(denormals: &str, first_seed: u64) {
    let rounds = std::env::var("RJCHECK_C_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    for (seed, contraction) in (first_seed..).zip(["off", "on", "fast"].repeat(rounds)) {
        agree(seed, denormals, contraction);
    }
}

#[test]
fn with_subnormals_kept() {
    under("ieee", 0);
}

#[test]
fn with_subnormals_flushed() {
    under("preserve-sign", 1 << 20);
}
