//! The checker's own test: nothing that the emulator can tell apart may be proved.
//!
//! `RJCHECK_MUTANTS` sets how many pairs the tests make in all. With `RJCHECK_MUTANT_LOG`, each also
//! writes its reports into that folder, for `scripts/campaign`.

mod generate;
mod kernels;
mod pairs;

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use rjcheck_equivalence::{Options, Verdict};
use std::collections::BTreeMap;

use std::path::PathBuf;

/// How one pair ended.
struct Trial {
    verdict: Verdict,
    /// Everything that the checker said of it.
    report: String,
    /// What shows that the checker was wrong, if anything does.
    fault: Option<String>,
}

fn log_folder() -> Option<PathBuf> {
    std::env::var_os("RJCHECK_MUTANT_LOG").map(PathBuf::from)
}

/// One way to make pairs.
struct Kind {
    name: &'static str,
    /// Its part of all pairs.
    percent: u64,
    /// Small, since a query that runs out of it takes longest and tests nothing.
    budget: u32,
}

impl Kind {
    /// With no samples, a wrong mutant reaches the terms and the solver.
    fn options(&self, samples: u32) -> Options {
        let mut options = Options::default();
        (options.samples, options.budget.resources) = (samples, self.budget);
        options
    }
}

/// Runs `trial` on each seed, and returns the share of the pairs that ended each way.
fn campaign(
    &Kind { name, percent, .. }: &Kind,
    trial: impl Fn(&mut Pcg64Mcg) -> Option<Trial> + Sync,
) -> BTreeMap<Verdict, f64> {
    let all = std::env::var("RJCHECK_MUTANTS").map_or(2000, |count| count.parse().unwrap());
    let count = (all * percent).div_ceil(100);
    let folder = log_folder();
    let run = |seed| {
        let random = &mut Pcg64Mcg::seed_from_u64(seed);
        let Trial { verdict, report, fault } = (0..100).find_map(|_| trial(random)).unwrap();
        // Where nothing is opaque, terms and emulator are the same function, so every model replays.
        let fault = fault.or(report.contains("internal error").then(|| report.clone()));
        let line =
            if folder.is_some() { format!("{seed} {verdict} {report:?}\n") } else { String::new() };
        (verdict, line, fault.map(|fault| format!("seed {seed}: {fault}")))
    };
    let (mut verdicts, mut log, mut faults) = (BTreeMap::new(), String::new(), Vec::new());
    for (verdict, line, fault) in (0..count).into_par_iter().map(run).collect::<Vec<_>>() {
        *verdicts.entry(verdict).or_insert(0) += 1;
        log += &line;
        faults.extend(fault);
    }
    println!("{name}: {count} pairs, {verdicts:?}, {} faults", faults.len());
    if let Some(folder) = folder {
        std::fs::write(folder.join(format!("{name}.log")), log).unwrap();
        std::fs::write(folder.join("z3"), rjcheck_equivalence::solver_version()).unwrap();
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    verdicts.into_iter().map(|(verdict, some)| (verdict, f64::from(some) / count as f64)).collect()
}
