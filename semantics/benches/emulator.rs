//! How fast the emulator runs, against baselines that are measured in the same run.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_semantics::domain::{Domain, LANES, Scalar};
use rjcheck_semantics::exec::{Machine, Prepared};
use rjcheck_semantics::isa::{Instruction, Sgpr, Vgpr, assemble};
use rjcheck_semantics::lanes::{Concrete, Lanes};
use rjcheck_semantics::matrix::{Product, TILE_VGPRS};
use rjcheck_semantics::model::{Model, Stepping};
use rjcheck_semantics::wave::Wave;
use rjcheck_semantics::word::{Bit, Word};
use rjcheck_semantics::world::{Condition, Event, Input, Transfer, World};
use std::borrow::Cow;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

const INTEGER: &str = "
    v_add_nc_u32 v4, v0, v1
    v_lshl_or_b32 v5, v4, 3, v2
    v_xor_b32 v6, v5, v0
    v_mul_lo_u32 v7, v6, v1
    v_bfe_u32 v8, v7, 4, 12
    v_min_u32 v9, v8, v2
    v_and_or_b32 v10, v9, v3, v4
    v_sub_nc_u32 v11, v10, v5";

const FLOAT: &str = "
    v_add_f32 v4, v0, v1
    v_mul_f32 v5, v4, v2
    v_fma_f32 v6, v5, v3, v0
    v_sub_f32 v7, v6, v1
    v_mul_f32 v8, 0.5, v7
    v_fma_f32 v9, v8, v0, v4
    v_max_num_f32 v10, v9, v2
    v_add_f32 v11, v10, v5";

/// A domain that holds one lane of the wave, so that each instruction runs once for each.
#[derive(Clone, Copy)]
struct OneLane(u32);

impl Domain for OneLane {
    type Value = u32;
    type Vector = u32;

    fn constant(bits: u32) -> u32 {
        bits
    }
    fn splat(self, word: Word<u32>) -> u32 {
        word.0
    }
    fn lane_ids(self) -> u32 {
        self.0
    }
    #[inline(always)]
    fn map<const N: usize, const M: usize>(
        self,
        inputs: [&u32; N],
        op: impl Fn([Word<u32>; N]) -> [Word<u32>; M],
    ) -> [u32; M] {
        op(inputs.map(|&word| Word(word))).map(|word| word.0)
    }
    fn lane_bits(self, mask: Word<u32>) -> u32 {
        mask.bit(self.0).0
    }
    fn write_lanes(self, target: &mut u32, mask: Word<u32>, new: &u32) {
        *target = mask.bit(self.0).select(*new, *target).0;
    }
    fn active(self, vector: &u32, _: Word<u32>) -> Cow<'_, u32> {
        Cow::Borrowed(vector)
    }
    fn ballot(self, _: &u32) -> Word<u32> {
        unreachable!("the code stays within its lanes")
    }
    fn read_lane(self, _: &u32, _: Word<u32>) -> Word<u32> {
        unreachable!("the code stays within its lanes")
    }
    fn permute(self, _: &u32, _: &u32) -> u32 {
        unreachable!("the code stays within its lanes")
    }
    fn multiply(self, _: &Product<'_, Self>, _: &[u32; TILE_VGPRS]) -> [u32; TILE_VGPRS] {
        unreachable!("the code stays within its lanes")
    }
}

/// The first VGPRs, a full EXEC, and nothing else.
struct Registers<V>(Vec<V>);

impl<D: Domain<Value = u32>> World<D> for Registers<D::Vector> {
    fn input(&mut self, input: Input) -> Scalar<D> {
        Word(if input == Input::Sgpr(Sgpr::EXEC_LO) { u32::MAX } else { 0 })
    }
    fn entry_vgpr(&mut self, vgpr: Vgpr) -> D::Vector {
        self.0[usize::from(vgpr.0) % self.0.len()]
    }
    fn require(&mut self, _: Condition, _: &D::Vector) {}
    fn load(&mut self, _: &Transfer<D>, _: u8) -> D::Vector {
        unreachable!("the code uses only registers")
    }
    fn store(&mut self, _: &Transfer<D>, _: &[D::Vector], _: Option<u32>) {
        unreachable!("the code uses only registers")
    }
    fn event(&mut self, _: Event<D>) {
        unreachable!("the code uses only registers")
    }
    fn reply(&mut self, _: u8) -> D::Vector {
        unreachable!("the code uses only registers")
    }
    fn decide(&mut self, _: Bit<u32>) -> bool {
        unreachable!("the code does not branch")
    }
}

/// Nanoseconds for one call. The best of many short runs leaves out other programs' time.
fn time(calls: u32, mut work: impl FnMut()) -> f64 {
    let run = |_| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(calls)
    };
    (0..200).map(run).fold(f64::INFINITY, f64::min)
}

/// Nanoseconds for one instruction of `code`, and what it leaves in v11.
fn run<D: Domain<Value = u32>>(
    domain: D,
    code: &str,
    vgprs: Vec<D::Vector>,
    calls: u32,
) -> (f64, D::Vector) {
    let prepare =
        |line: &str| Prepared::new(Instruction::decode(&assemble(line).unwrap().words).unwrap());
    let code: Vec<_> = code.trim().lines().map(prepare).collect();
    let mut world = Registers(vgprs);
    let mut wave = Wave::new(&mut world);
    let mut machine = Machine {
        domain,
        model: Model::default(),
        stepping: Stepping::B0,
        wave: &mut wave,
        world: &mut world,
    };
    let total = time(calls, || {
        code.iter().for_each(|line| _ = machine.execute(black_box(line), 0).unwrap())
    });
    (total / code.len() as f64, *wave.vgpr(&mut world, Vgpr(11)))
}

type Rows<const WIDTH: usize, const HEIGHT: usize> = [[f32; WIDTH]; HEIGHT];

#[inline(always)]
fn plain_product(a: &Rows<128, 16>, b: &Rows<16, 128>) -> Rows<16, 16> {
    let mut d = [[0.0; 16]; 16];
    for (a, d) in a.iter().zip(&mut d) {
        for (a, b) in a.iter().zip(b) {
            d.iter_mut().zip(b).for_each(|(d, b)| *d += a * b);
        }
    }
    d
}

fn main() -> ExitCode {
    let (mut random, host, mut met) = (Pcg64::seed_from_u64(0), Concrete::detect(), true);
    let mut vgprs = |count, word: fn(&mut Pcg64) -> u32| -> Vec<Lanes> {
        (0..count).map(|_| std::array::from_fn(|_| word(&mut random))).collect()
    };
    let numbers = vgprs(4, |random| random.random_range(-9f32..9.0).to_bits());
    for (name, code) in [("integer", INTEGER), ("f32", FLOAT)] {
        let (whole, result) = run(host, code, numbers.clone(), 200);
        let lane = |lane: usize| {
            let (time, word) = run(
                OneLane(lane as u32),
                code,
                numbers.iter().map(|vgpr| vgpr[lane]).collect(),
                50,
            );
            assert_eq!(word, result[lane]);
            time
        };
        let apart: f64 = (0..LANES).map(lane).sum();
        let portable = run(Concrete::portable(), code, numbers.clone(), 50).0;
        println!(
            "{name:8}{whole:8.1} ns an instruction, {:.1} times as fast as one lane at a time (at least 8); {portable:.1} ns on the portable path",
            apart / whole
        );
        met &= apart >= 8.0 * whole;
    }

    let (a, b) = ([[1.5; 128]; 16], [[0.5; 16]; 128]);
    let plain = time(20, || _ = black_box(plain_product(black_box(&a), black_box(&b))));
    let widest = time(20, || {
        _ = black_box(host.vectorized(
            #[inline(always)]
            || plain_product(black_box(&a), black_box(&b)),
        ))
    });
    println!(
        "a plain 16x16x128 f32 product takes {plain:.0} ns, or {widest:.0} ns with the emulator's vector instructions"
    );
    // Any byte that is finite in both formats.
    let codes = vgprs(32, |random| {
        u32::from_le_bytes(
            [(); 4].map(|()| random.random_range(0..0x7c) | random.random::<u8>() & 0x80),
        )
    });
    for formats in ["fp8_fp8", "fp8_bf8", "bf8_bf8"] {
        let wmma = run(
            host,
            &format!("v_wmma_f32_16x16x128_{formats} v[32:39], v[0:15], v[16:31], 0"),
            codes.clone(),
            20,
        )
        .0;
        println!(
            "{formats:8}{wmma:8.0} ns a WMMA, {:.1} times the plain product (at most 4), or {:.1} times the vector one",
            wmma / plain,
            wmma / widest
        );
        met &= wmma <= 4.0 * plain;
    }
    if met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
