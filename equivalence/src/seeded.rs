//! The settings of every property test.

use proptest::test_runner::{Config, RngSeed};

/// The seed is fixed, unless `PROPTEST_RNG_SEED` gives another.
pub fn config(cases: u32) -> Config {
    let usual = Config::default();
    let rng_seed = match usual.rng_seed {
        RngSeed::Random => RngSeed::Fixed(1250),
        given => given,
    };
    Config { cases, rng_seed, failure_persistence: None, ..usual }
}
