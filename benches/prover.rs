//! CPU time of the whole command: on everyday rewrites, on many branches, and on one rule. With the
//! path of another `rjcheck` in `RJCHECK_BASELINE`, the rule is timed with that too, in turns.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use wait4::Wait4;

const PROGRAM: &str = env!("CARGO_BIN_EXE_rjcheck");
const BRANCHES: u32 = 30;

#[derive(serde::Deserialize)]
struct Case {
    name: String,
    verdict: String,
    b0: String,
    a0: String,
    args: Vec<String>,
}

fn cpu_time(command: &mut Command, status: i32) -> io::Result<Duration> {
    let ended = command.stdout(Stdio::null()).spawn()?.wait4()?;
    assert_eq!(ended.status.code(), Some(status), "{command:?}");
    Ok(ended.rusage.utime + ended.rusage.stime)
}

fn pair(folder: &Path, case: &Case) -> io::Result<Duration> {
    std::fs::write(folder.join("b0.s"), &case.b0)?;
    std::fs::write(folder.join("a0.s"), &case.a0)?;
    let mut command = Command::new(PROGRAM);
    command.current_dir(folder).args(["pair", "b0.s", "a0.s"]).args(&case.args);
    cpu_time(&mut command, (case.verdict == "refuted").into())
}

fn main() -> io::Result<()> {
    let (folder, mut times) = (tempfile::tempdir()?, Vec::new());
    for line in include_str!("../tests/commands/pairs.jsonl").lines() {
        let case: Case = serde_json::from_str(line)?;
        times.push((pair(folder.path(), &case)?, case.name));
    }
    times.sort();
    let (median, (longest, slowest)) = (times[times.len() / 2].0, &times[times.len() - 1]);
    println!(
        "{} rewrites: median {median:.1?} (under 50 ms), slowest {slowest} {longest:.1?} (under 5 s)",
        times.len()
    );

    let [b0, a0] = ["v_mul_lo_u32 v0, v0, 9", "v_lshl_add_u32 v0, v0, 3, v0"].map(|arm| {
        let each = (0..BRANCHES)
            .map(|bit| format!("s_bitcmp1_b32 s0, {bit}\ns_cbranch_scc0 L{bit}\n{arm}\nL{bit}:\n"));
        each.collect::<Vec<_>>().concat()
    });
    let case = Case { name: String::new(), verdict: "proved".into(), b0, a0, args: Vec::new() };
    println!("{BRANCHES} independent branches: {:.1?} (under 1 s)", pair(folder.path(), &case)?);

    let programs: Vec<_> =
        [PROGRAM.into()].into_iter().chain(std::env::var_os("RJCHECK_BASELINE")).collect();
    let mut best = vec![Duration::MAX; programs.len()];
    for _ in 0..5 {
        for (program, best) in programs.iter().zip(&mut best) {
            *best = cpu_time(Command::new(program).args(["rule", "wmma_split_f16"]), 0)?.min(*best);
        }
    }
    println!("rule wmma_split_f16: {:.1?}", best[0]);
    if let [mine, baseline] = best[..] {
        println!(
            "the baseline takes {baseline:.1?}: {:.2} times that (at most 2)",
            mine.div_duration_f64(baseline)
        );
    }
    Ok(())
}
