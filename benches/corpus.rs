//! `corpus check` over many small objects: CPU time, the cache's gain and peak memory.
//!
//! `cargo bench --bench corpus [-- OBJECTS]`. The translator is the tests' stand-in, whose CPU
//! time is counted apart from rjcheck's own. The repeat run is that of the CI job in docs/gating.md,
//! with `--translator-id`. One without, which must translate everything again, is shown beside it.

#[path = "../tests/gate/stand_in.rs"]
mod stand_in;
#[path = "../tests/gate/world.rs"]
#[expect(dead_code, reason = "the rest serves the tests")]
mod world;

use std::fmt::Write;
use std::fs;
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_corpus::gate::Digest;
use world::World;

const OBJECTS: usize = 20_000;
/// What rocjitsu's maintainers report for their translator, in CPU time for each object.
const TRANSLATOR_MS: f64 = 18.6;

/// About 200 instructions, with four rewrite sites whose registers and offsets vary.
fn kernel(random: &mut Pcg64) -> String {
    let mut text = String::new();
    for _ in 0..4 {
        for _ in 0..48 {
            let name = ["v_add_nc_u32", "v_xor_b32", "v_mul_f32"][random.random_range(0..3)];
            let [d, a, b] = [(); 3].map(|()| random.random_range(0..40));
            let _ = writeln!(text, "{name} v{d}, v{a}, v{b}");
        }
        let (first, address) = (2 * random.random_range(0..20), random.random_range(0..40));
        let (pair, [low, high]) = (format!("v[{first}:{}]", first + 1), random.random::<[u8; 2]>());
        let _ = writeln!(
            text,
            "ds_load_2addr_b32 {pair}, v{address} offset0:{low} offset1:{high}
             s_wait_dscnt 0
             global_store_b64 v40, {pair}, s[0:1]"
        );
    }
    text
}

fn extraction(objects: usize) -> World {
    let (world, mut random, mut sums) = (World::new(), Pcg64::seed_from_u64(1), Vec::new());
    for _ in 0..objects {
        let object = world::object("kernel", &kernel(&mut random));
        let digest = Digest::of(&object);
        world.write(&format!("corpus/objects/{digest}.hsaco"), object);
        sums.push(format!("{digest}  objects/{digest}.hsaco\n"));
    }
    sums.sort();
    world.write("corpus/manifests/SHA256SUMS", sums.concat());
    world
}

struct Cost {
    wall: f64,
    own_cpu: f64,
    peak_mib: f64,
    /// The peak when half the time had passed.
    halfway_mib: f64,
}

fn measure(label: &str, world: &World, flags: &str) -> Cost {
    let reports = "--verdicts v --junit j --markdown m --html h";
    let line = world::check_line("", &format!("--workers 2 --cache cache {reports} {flags}"));
    let start = Instant::now();
    let mut run = world.rjcheck(&line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let read = |file: &str| fs::read_to_string(format!("/proc/{}/{file}", run.id())).unwrap();
    let stat = || read("stat").split(' ').map(str::to_owned).collect::<Vec<_>>();
    let (mut peak_kib, mut peaks) = (0.0, Vec::new());
    // Until it is reaped, a process that has ended still shows its own times and its children's.
    while stat()[2] != "Z" {
        let status = read("status");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak_kib = peak.map_or(peak_kib, |kib| kib.trim().parse().unwrap());
        peaks.push(peak_kib / 1024.0);
        std::thread::sleep(Duration::from_millis(10));
    }
    let ticks =
        |at: usize| stat()[at..at + 2].iter().map(|n| n.parse::<f64>().unwrap()).sum::<f64>();
    let [own_cpu, children] =
        [13, 15].map(|at| ticks(at) / rustix::param::clock_ticks_per_second() as f64);
    let (wall, peak_mib) = (start.elapsed().as_secs_f64(), peak_kib / 1024.0);
    assert!(run.wait().unwrap().success(), "{label}: not every object was proved");
    println!("{label:44} {wall:7.1} {own_cpu:9.1} {children:14.1} {peak_mib:9.1}");
    Cost { wall, own_cpu, peak_mib, halfway_mib: peaks[peaks.len() / 2] }
}

fn main() -> ExitCode {
    if stand_in::is_invoked() {
        return stand_in::main();
    }
    let objects = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(OBJECTS);
    let (tenth, all) = (extraction(objects.div_ceil(10)), extraction(objects));
    println!("{:44}  wall s own CPU s stand-in CPU s  peak MiB", format!("{objects} objects"));
    let small = measure("a tenth of them, empty cache", &tenth, "--translator-id 1");
    let cold = measure("empty cache", &all, "--translator-id 1");
    let translated = measure("repeat, translating again", &all, "");
    let remembered = measure("repeat with --translator-id", &all, "--translator-id 1");

    let each = 1000.0 * cold.own_cpu / objects as f64;
    let share = each / TRANSLATOR_MS;
    println!(
        "\nown CPU for each object: {each:.2} ms, {share:.2} of the {TRANSLATOR_MS} ms reported for rocjitsu"
    );
    for (label, repeat) in [("with --translator-id", remembered), ("translating again", translated)]
    {
        let (wall, cpu) = (cold.wall / repeat.wall, cold.own_cpu / repeat.own_cpu);
        println!("repeat {label}: {wall:.1} times as fast, {cpu:.1} times in own CPU");
    }
    println!("ten times the objects: {:.2} times the peak memory", cold.peak_mib / small.peak_mib);
    println!(
        "the whole run: {:.2} times the peak memory of its first half",
        cold.peak_mib / cold.halfway_mib
    );
    ExitCode::SUCCESS
}
