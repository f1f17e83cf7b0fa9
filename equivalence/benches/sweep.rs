//! A sweep of the E5M3 pack's 2^32 inputs, against a compiled vector loop of the same two functions.

use rjcheck_equivalence::{Checker, Options, Rule};
use rjcheck_semantics::float::{E5M3, fp8};
use rjcheck_semantics::lanes::Concrete;
use rjcheck_semantics::word::Word;
use std::hint::black_box;
use std::time::{Duration, Instant};

/// The A0 side of `fp8_e5m3_pack`, for one source.
#[inline(always)]
fn replacement(input: u32, ovfl: u32) -> u32 {
    let magnitude = input & 0x7fff_ffff;
    let shift = (133 - (magnitude >> 23) as i32).clamp(20, 26) as u32;
    let code = if magnitude < 0x3880_0000 {
        magnitude & 0x7f_ffff | 0x80_0000
    } else {
        magnitude - 0x3800_0000
    };
    let rounded = (code + (code >> shift & 1) + (((1 << shift) - 1) >> 1)) >> shift;
    if magnitude <= 0x7f80_0000 { rounded.min(0xff - ovfl) } else { 0xff }
}

/// Like the sweep, it leaves out the sign, which neither function reads, and adds FP16_OVFL.
fn compiled_loop() -> Duration {
    let start = Instant::now();
    for ovfl in [0, 1].map(black_box::<u32>) {
        let differences = Concrete::detect().vectorized(
            #[inline(always)]
            || {
                let mut differences = 0;
                for input in 0..black_box(1u32 << 31) {
                    differences |= fp8::narrow(E5M3, Word(input), Word(ovfl).bit(0)).0
                        ^ replacement(input, ovfl);
                }
                differences
            },
        );
        assert_eq!(differences, 0);
    }
    start.elapsed()
}

fn sweep(threads: usize) -> Result<Duration, Box<dyn std::error::Error>> {
    let rule =
        Rule::bundled().iter().find(|rule| rule.name() == "fp8_e5m3_pack").ok_or("no such rule")?;
    let checker = Checker::new(Options::default());
    checker.check(&rule.plain_shapes()?[0].pair()?)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let start = Instant::now();
    assert_eq!(pool.install(|| checker.sweep(&()))?.inputs, 1 << 32);
    Ok(start.elapsed())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Other work on the host only ever adds time, so each is the best of a few interleaved rounds.
    let [mut compiled, mut one, mut two] = [Duration::MAX; 3];
    for _ in 0..5 {
        (compiled, one, two) =
            (compiled.min(compiled_loop()), one.min(sweep(1)?), two.min(sweep(2)?));
    }
    println!(
        "sweep {one:.2?}, compiled loop {compiled:.2?}: {:.2} times (at most 4; aim 2)",
        one.div_duration_f64(compiled)
    );
    println!(
        "two threads {two:.2?}: {:.2} times as fast as one (at least 1.8)",
        one.div_duration_f64(two)
    );
    Ok(())
}
