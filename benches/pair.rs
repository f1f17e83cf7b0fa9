//! The whole `pair` command: on a 32-lane E5M3 pack against z3 alone on the query for one lane, and
//! on the slowest of the reported miscompiles.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
const PACK: &str = "e5m3_negative_clamped_to_zero";

#[derive(serde::Deserialize)]
struct Case {
    dead: String,
    args: Vec<String>,
}

fn median(rounds: usize, mut work: impl FnMut()) -> Duration {
    let mut times: Vec<Duration> = (0..rounds)
        .map(|_| {
            let start = Instant::now();
            work();
            start.elapsed()
        })
        .collect();
    times.sort();
    times[times.len() / 2]
}

fn pair(folder: &Path, side: &str) -> std::io::Result<Command> {
    let case: Case = serde_json::from_slice(&std::fs::read(folder.join("case.json"))?)?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_rjcheck"));
    command.current_dir(folder).args(["pair", "b0.s", side, "--dead", &case.dead]).args(case.args);
    command.stdout(Stdio::null());
    Ok(command)
}

fn expect(command: &mut Command, status: i32) {
    assert_eq!(command.status().ok().and_then(|status| status.code()), Some(status), "{command:?}");
}

fn main() -> std::io::Result<()> {
    let (folder, pack) = (tempfile::tempdir()?, Path::new(CASES).join(PACK));
    expect(pair(&pack, "good.s")?.arg("--dump-smt").arg(folder.path()), 0);
    let mut queries: Vec<String> = Vec::new();
    for entry in std::fs::read_dir(&folder)? {
        queries.push(std::fs::read_to_string(entry?.path())?.replace("(check-sat)", ""));
    }
    assert_eq!(queries.len(), 1);

    let alone = median(15, || {
        z3::with_z3_config(&z3::Config::new(), || {
            let solver = z3::Solver::new_for_logic("QF_BV").unwrap_or_default();
            solver.from_string(queries[0].as_str());
            assert_eq!(solver.check(), z3::SatResult::Unsat);
        });
    });
    let mut command = pair(&pack, "good.s")?;
    let whole = median(15, || expect(&mut command, 0));
    println!(
        "pair {whole:.1?}, z3 alone {alone:.1?}: {:.2} times (at most 4)",
        whole.div_duration_f64(alone)
    );

    let mut slowest = (Duration::ZERO, String::new());
    for entry in std::fs::read_dir(CASES)? {
        let entry = entry?;
        for (side, status) in [("good.s", 0), ("bad.s", 1)] {
            if entry.path().is_dir() {
                let mut command = pair(&entry.path(), side)?;
                let time = median(3, || expect(&mut command, status));
                slowest = slowest.max((time, format!("{}/{side}", entry.file_name().display())));
            }
        }
    }
    let (time, name) = slowest;
    println!(
        "slowest case, {name}, {time:.1?} (under 1 s): {:.2} times z3 alone on the pack",
        time.div_duration_f64(alone)
    );
    Ok(())
}
