//! Times `rjcheck object` against `llvm-objdump-22 -d` on generated pairs, in one run.
//!
//!     cargo bench --bench object [-- INSTRUCTIONS]
//!     cargo bench --bench object -- folders B0_FOLDER A0_FOLDER
//!
//! One instruction in a hundred is a site. A tenth of the sites are E5M3 conversions
//! under divergent EXEC, whose scratch registers the kernel uses for other things in between.
//! With `folders`, it times the objects of one folder against their namesakes in the other instead.

#[path = "../tests/objects/call_graphs.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod call_graphs;
#[path = "../tests/objects/toolchain.rs"]
mod toolchain;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use wait4::Wait4;

/// B0 instructions for each site.
const ROUND: usize = 100;

/// One assembly line for each side.
#[derive(Default)]
struct Kernel {
    sides: [String; 2],
    instructions: usize,
}

impl Kernel {
    fn site(&mut self, b0: &str, a0: &str) {
        self.instructions += b0.lines().filter(|line| !line.ends_with(':')).count();
        for (side, text) in self.sides.iter_mut().zip([b0, a0]) {
            side.extend([text, "\n"]);
        }
    }

    fn both(&mut self, text: &str) {
        self.site(text, text);
    }

    /// Values live in v2-v95 and temporaries in v96-v127.
    fn filler(&mut self, random: &mut Pcg64, until: usize) {
        while self.instructions < until {
            let [a, b, c] = [(); 3].map(|()| random.random_range(2..96));
            let (t, s) = (random.random_range(96..128), random.random_range(12..40));
            let choice = if until - self.instructions < 4 { 0 } else { random.random_range(0..16) };
            self.both(&match choice {
                0..6 => format!("v_fma_f32 v{a}, v{b}, v{c}, v{a}"),
                6..10 => format!("v_mul_f32 v{t}, v{b}, v{c}\nv_add_f32 v{a}, v{t}, v{a}"),
                10..12 => format!("s_add_co_i32 s{s}, s8, {b}\nv_xor_b32 v{a}, s{s}, v{c}"),
                12 => format!(
                    "v_cmp_lt_f32 vcc_lo, v{a}, v{b}\nv_cndmask_b32 v{a}, v{b}, v{c}, vcc_lo"
                ),
                13 => {
                    format!("global_load_b32 v{a}, v1, s[0:1] offset:{}\ns_wait_loadcnt 0", 4 * b)
                }
                14 => format!("global_store_b32 v1, v{a}, s[0:1] offset:{}\ns_wait_xcnt 0", 4 * b),
                _ => format!("ds_load_b32 v{a}, v1 offset:{}\ns_wait_dscnt 0", 4 * b),
            });
        }
    }

    fn costly_site(&mut self, random: &mut Pcg64) {
        let [d, a, b] = [(); 3].map(|()| random.random_range(2..96));
        let (t, u) = (2 * random.random_range(48..59), random.random_range(12..39));
        let byte = random.random_range(0..4);
        let (b0, a0) = match random.random_range(0..3) {
            0 => (
                format!("v_cvt_pk_fp8_f32 v{d}.l, v{a}, v{b} clamp"),
                format!("e5m3_pack v{d}, v{a}, v{b}, {t}, {u}"),
            ),
            1 => (
                format!("v_cvt_sr_fp8_f32 v{d}, v{a}, v{b} byte_sel:{byte} clamp"),
                format!("e5m3_stochastic v{d}, v{a}, v{b}, {byte}, {t}, {u}"),
            ),
            _ => (
                format!("v_cvt_f32_fp8 v{d}, v{a} byte_sel:{byte} clamp"),
                format!("e5m3_unpack v{d}, v{a}, {byte}, {t}, {u}"),
            ),
        };
        self.site(&b0, &format!("s_wait_idle\n{a0}"));
    }

    fn cheap_site(&mut self, random: &mut Pcg64) {
        let (d, x, y) = (
            2 * random.random_range(20..44),
            random.random_range(0..32),
            random.random_range(32..64),
        );
        let offsets = format!("offset0:{x} offset1:{y}");
        let (b0, a0) = match random.random_range(0..5) {
            0..2 => (
                format!("ds_load_2addr_b32 v[{d}:{d}+1], v1 {offsets}"),
                format!("ds_load_b32 v{d}, v1 offset:4*{x}\nds_load_b32 v[{d}+1], v1 offset:4*{y}"),
            ),
            2..4 => (
                format!("ds_store_2addr_b32 v1, v{d}, v{y} {offsets}"),
                format!("ds_store_b32 v1, v{d} offset:4*{x}\nds_store_b32 v1, v{y} offset:4*{y}"),
            ),
            _ => {
                let operands = format!("v[{d}:{d}+7], v[2:17], v[18:33], v[{d}:{d}+7]");
                (
                    format!("v_wmma_f32_16x16x128_fp8_fp8 {operands}"),
                    format!(
                        "v_wmma_scale_f32_16x16x128_f8f6f4 {operands}, 0, 0\ns_wait_alu 0x0f9f\nv_nop"
                    ),
                )
            }
        };
        self.site(&b0, &a0);
        self.both("s_wait_dscnt 0");
    }

    /// Rounds alternate between a loop and a divergent branch.
    fn generate(&mut self, name: usize, rounds: usize, random: &mut Pcg64) {
        self.both(&format!("kernel k{name}"));
        self.both("v_lshlrev_b32 v1, 2, v0");
        for round in 0..rounds {
            let (start, label) = (self.instructions, format!(".L{name}_{round}"));
            let diverges = round % 2 == 0;
            self.filler(random, start + 30);
            self.both(&match diverges {
                true => format!("v_cmp_lt_f32 vcc_lo, v2, v3\ns_and_saveexec_b32 s4, vcc_lo\ns_cbranch_execz {label}"),
                false => format!("s_mov_b32 s5, s9\n{label}:"),
            });
            self.filler(random, start + 60);
            if round % 10 == 0 {
                self.costly_site(random)
            } else {
                self.cheap_site(random)
            }
            self.filler(random, start + ROUND - 2);
            self.both(&match diverges {
                true => format!("{label}:\ns_or_b32 exec_lo, exec_lo, s4\ns_nop 0"),
                false => format!("s_sub_co_u32 s5, s5, 1\ns_cbranch_scc0 {label}"),
            });
        }
        self.both(&format!("s_endpgm\ndescriptor k{name}, 128"));
    }
}

#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    cpu: f64,
    mebibytes: f64,
}

fn measure(command: &mut Command) -> Cost {
    let start = Instant::now();
    let used = command.stdout(Stdio::null()).spawn().and_then(|mut child| child.wait4()).unwrap();
    assert!(used.status.success(), "{command:?}: {}", used.status);
    Cost {
        wall: start.elapsed().as_secs_f64(),
        cpu: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
        mebibytes: used.rusage.maxrss as f64 / f64::from(1 << 20),
    }
}

fn files(kernels: usize, instructions: usize) -> [PathBuf; 2] {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    ["b0", "a0"].map(|side| folder.join(format!("{side}-{kernels}-{instructions}.hsaco")))
}

fn write_pair(kernels: usize, instructions: usize) {
    let (mut source, mut random) = (Kernel::default(), Pcg64::seed_from_u64(1250));
    (0..kernels)
        .for_each(|name| source.generate(name, instructions / kernels / ROUND, &mut random));
    for (file, text) in files(kernels, instructions).iter().zip(source.sides) {
        std::fs::write(file, toolchain::build(&text, &[])).unwrap();
    }
}

fn compare(kernels: usize, instructions: usize) -> Cost {
    // A child's peak memory starts from its parent's, so the text is made in another process.
    let this = std::env::current_exe().unwrap();
    toolchain::run(Command::new(this).args([
        "write",
        &kernels.to_string(),
        &instructions.to_string(),
    ]));
    let files = files(kernels, instructions);
    let ours = object(&files);
    let theirs = measure(Command::new("llvm-objdump-22").arg("-d").args(&files));
    let Cost { wall, cpu, mebibytes } = ours;
    println!(
        "{instructions:>9} instructions in {kernels:>4} kernels: {wall:.2} s, {cpu:.2} s CPU, {mebibytes:.0} MiB; \
         against llvm-objdump {:.2}x the time, {:.2}x the CPU",
        wall / theirs.wall,
        cpu / theirs.cpu,
    );
    ours
}

fn object(files: &[PathBuf; 2]) -> Cost {
    measure(Command::new(env!("CARGO_BIN_EXE_rjcheck")).arg("object").args(files))
}

fn call_graphs() {
    let shapes = [
        ("ring", call_graphs::ring as fn(_) -> _, 100),
        ("chain", call_graphs::chain, 100),
        ("fan", call_graphs::fan, 10_000),
    ];
    for (name, source, size) in shapes {
        let [small, large] = [size, 10 * size].map(|size| {
            let files = files(0, size);
            for (file, symbols) in files.iter().zip([&[][..], &["A0"]]) {
                std::fs::write(file, toolchain::build(&source(size), symbols)).unwrap();
            }
            (0..3).map(|_| object(&files).cpu).fold(f64::INFINITY, f64::min)
        });
        println!(
            "a {name} of {size} calls: {small:.3} s CPU; ten times that: {:.1}x",
            large / small
        );
    }
}

fn folders(b0: &Path, a0: &Path) {
    let (mut ours, mut theirs, mut most, mut count) = (0.0, 0.0, 0f64, 0);
    for entry in b0.read_dir().unwrap().map(Result::unwrap) {
        let files = [entry.path(), a0.join(entry.file_name())];
        let cost = object(&files);
        theirs += measure(Command::new("llvm-objdump-22").arg("-d").args(&files)).cpu;
        (ours, most, count) = (ours + cost.cpu, most.max(cost.mebibytes), count + 1);
    }
    println!(
        "{count} objects: {ours:.1} s CPU, {:.2}x that of llvm-objdump; at most {most:.0} MiB",
        ours / theirs
    );
}

fn main() {
    let words: Vec<_> = std::env::args().skip_while(|word| word != "folders").collect();
    if let [_, b0, a0, ..] = &words[..] {
        return folders(Path::new(b0), Path::new(a0));
    }
    let numbers: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    if std::env::args().any(|word| word == "write") {
        return write_pair(numbers[0], numbers[1]);
    }
    let instructions = numbers.first().copied().unwrap_or(1_000_000);
    for kernels in [1, 100] {
        let [small, large] = [instructions / 10, instructions].map(|size| compare(kernels, size));
        println!(
            "ten times the input: {:.1}x the time, {:.1}x the CPU, {:.1}x the memory",
            large.wall / small.wall,
            large.cpu / small.cpu,
            large.mebibytes / small.mebibytes,
        );
    }
    call_graphs();
}
