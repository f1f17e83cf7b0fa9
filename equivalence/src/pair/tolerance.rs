//! Witnesses that lean on transcendentals. No source gives their bits, but the guide gives their
//! accuracy, so two floats differ for certain if no such error brings them anywhere near each other.

use super::compare::{Check, Comparison};
use super::emulate::Fault;
use super::entry::Written;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rjcheck_semantics::domain::LANES;
use rjcheck_semantics::float::{F32, Format};
use rjcheck_semantics::lanes::{self, Concrete, Lanes};
use rjcheck_semantics::word::{Word, low_bits};
use rjcheck_semantics::world::{Approximation, Function, Precision};

/// How many runs with skewed results have to agree.
const RUNS: u64 = 16;
/// How many times as far apart as the skew moves them two results have to be.
const MARGIN: f64 = 8.0;

/// The approximate results of one run of both sides.
#[derive(Default)]
pub struct Approximations {
    skew: Option<Pcg64Mcg>,
    has_bounded: bool,
    has_unbounded: bool,
    /// How many times `v_div_scale`, `v_div_fmas` and `v_div_fixup` ran.
    division_steps: [usize; 3],
}

/// A normal `code` moved up or down by several times the guide's error of 1 ULP.
fn nudged(format: Format, code: u32, random: &mut impl Rng) -> Option<u32> {
    let (ulps, least) = (if format == F32 { 32 } else { 2 }, 1 << format.fraction_bits());
    let is_normal = (least + ulps..=format.max() - ulps).contains(&format.magnitude(Word(code)).0);
    is_normal.then(|| if random.random() { code + ulps } else { code - ulps })
}

impl Approximations {
    pub fn skew(&mut self, seed: u64) {
        self.skew = Some(Pcg64Mcg::seed_from_u64(seed));
    }

    /// Whether there were some, and the error of each has a bound. The steps of a division have one
    /// only together.
    pub fn are_bounded(&self) -> bool {
        let [scales, sums, fixups] = self.division_steps;
        self.has_bounded && !self.has_unbounded && scales == 2 * fixups && sums == fixups
    }

    pub fn give(&mut self, of: Approximation, inputs: &[Lanes], mode: u32) -> Lanes {
        use Function::*;
        match (of.function, of.precision) {
            (Open | TrigPreop, _) | (_, Precision::Double { .. }) => self.has_unbounded = true,
            (DivScale, _) => self.division_steps[0] += 1,
            (DivFmas, _) => self.division_steps[1] += 1,
            (DivFixup, _) => self.division_steps[2] += 1,
            (DivScaleFlag, _) => {}
            (_, Precision::Narrow(format)) => {
                self.has_bounded = true;
                if let Some(random) = &mut self.skew {
                    return skewed(of, format, &inputs[0], mode, random);
                }
            }
        }
        lanes::approximate(of, inputs, mode)
    }
}

/// `of` with an error in its input and its result, or anything at all where no accuracy is stated.
fn skewed(
    of: Approximation,
    format: Format,
    input: &Lanes,
    mode: u32,
    random: &mut impl Rng,
) -> Lanes {
    use Function::*;
    let moved = input.map(|code| nudged(format, code, random));
    let results = lanes::approximate(of, &[moved.map(Option::unwrap_or_default)], mode);
    std::array::from_fn(|lane| {
        let (x, y) = (format.value(input[lane]).abs(), format.value(results[lane]).abs());
        let bounded = moved[lane].and_then(|_| match of.function {
            // Near a zero of these the error is absolute.
            Sin | Cos | Log | Tanh if y < 1.0 / 16.0 => None,
            Sin | Cos if x > 1.0 => None,
            // The guide has this one flush its result.
            Rcp if y == 0.0 && format == F32 => Some(results[lane]),
            _ => nudged(format, results[lane], random),
        });
        bounded.unwrap_or_else(|| random.random::<u32>() & low_bits(format.bits()))
    })
}

/// A float of `sides` that stays far from its counterpart in each of the runs that `rerun` makes.
pub fn beyond_accuracy(
    sides: &Comparison<Concrete, Written>,
    rerun: impl Fn(u64) -> Vec<Check<Concrete>>,
) -> Option<Fault> {
    // Each float that is compared, with the least and the greatest value seen on each side.
    let mut floats = Vec::new();
    for (index, check) in sides.checks.iter().enumerate() {
        for &(part, held) in &check.floats {
            let lanes = (0..LANES).filter(|lane| (held.0 & check.lanes.0) >> lane & 1 == 1);
            floats.extend(lanes.map(|lane| (index, lane, part, [(f64::MAX, f64::MIN); 2])));
        }
    }
    for seed in 0..=RUNS {
        let skewed = (seed > 0).then(|| rerun(seed));
        let checks = skewed.as_ref().unwrap_or(&sides.checks);
        floats.retain_mut(|(index, lane, part, spans)| {
            let Some(check) = checks.get(*index) else { return false };
            let values =
                [check.b0[*lane], check.a0[*lane]].map(|it| part.format.value(part.of(Word(it)).0));
            for (span, value) in spans.iter_mut().zip(values) {
                *span = (span.0.min(value), span.1.max(value));
            }
            let [b0, a0] = *spans;
            let (gap, spread) = ((b0.0 - a0.1).max(a0.0 - b0.1), (b0.1 - b0.0) + (a0.1 - a0.0));
            let size = values[0].abs().max(values[1].abs());
            values.iter().all(|it| it.is_finite()) && gap > MARGIN * spread && gap > size / 64.0
        });
        if floats.is_empty() {
            break;
        }
    }
    floats.first().map(|&(check, lane, ..)| Fault::Word { check, lane })
}
