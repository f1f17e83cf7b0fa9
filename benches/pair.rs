//! The whole `pair` command on a 32-lane E5M3 pack, against z3 alone on the query for one lane.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const CASE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/e5m3_negative_clamped_to_zero");

fn median(mut work: impl FnMut()) -> Duration {
    let mut times: Vec<Duration> = (0..15)
        .map(|_| {
            let start = Instant::now();
            work();
            start.elapsed()
        })
        .collect();
    times.sort();
    times[times.len() / 2]
}

fn pair(flags: &[&std::ffi::OsStr]) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rjcheck"));
    command
        .current_dir(CASE)
        .args(["pair", "b0.s", "good.s", "--dead", "v16-v21,s8-s9"])
        .args(flags);
    assert!(command.stdout(Stdio::null()).status().is_ok_and(|status| status.success()));
}

fn main() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    pair(&["--dump-smt".as_ref(), folder.path().as_os_str()]);
    let mut queries: Vec<String> = Vec::new();
    for entry in std::fs::read_dir(&folder)? {
        queries.push(std::fs::read_to_string(entry?.path())?.replace("(check-sat)", ""));
    }
    assert_eq!(queries.len(), 1);

    let alone = median(|| {
        z3::with_z3_config(&z3::Config::new(), || {
            let solver = z3::Solver::new_for_logic("QF_BV").unwrap_or_default();
            solver.from_string(queries[0].as_str());
            assert_eq!(solver.check(), z3::SatResult::Unsat);
        });
    });
    let whole = median(|| pair(&[]));
    println!(
        "pair {whole:.1?}, z3 alone {alone:.1?}: {:.2} times (target: at most 4)",
        whole.div_duration_f64(alone)
    );
    Ok(())
}
