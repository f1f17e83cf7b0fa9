//! Ctrl-C and closed pipes.

use super::*;
use rjcheck_corpus::container::files_under;
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

const SETUP: &str = r#"
    cp "$ROOT"/tests/cases/e5m3_ties_round_up/*.s "$ROOT"/tests/objects/twins/hip_lds/b*.hsaco .
    echo 1 2 3 4 > rows; echo 'v_mov_b32 v10, v4' > body.s; echo '{"expected_failures": {}}' > none
    sum=$(sha256sum b0.hsaco | cut -c-64); mkdir -p corpus/{objects,manifests}
    cp b0.hsaco corpus/objects/$sum.hsaco; echo "$sum  objects/$sum.hsaco" > corpus/manifests/SHA256SUMS
    printf 'rjcheck-rule 1\nb0:\ns_nop 0\na0:\n' > nop.rule
    mkdir -p out; echo old > out/linked; ln -s out/linked link"#;
const FILES: &str = "--input-manifest corpus/manifests/SHA256SUMS --expected-failures none";
const DEAD: &str = "--dead v26-v31,s12-s13";

/// Every command, with every flag that writes a file. Later ones read what earlier ones wrote.
fn commands() -> Vec<String> {
    let commit = "a".repeat(40);
    let reports = "--junit out/junit --markdown link --html /dev/stdout";
    [
        "--help",
        "completions bash",
        "model",
        "rule --list",
        "rule nop.rule --json",
        "rule absent",
        &format!("pair b0.s good.s {DEAD} --dump-smt out/smt"),
        "object b0.hsaco bad-ds-offset.hsaco --write-sites out/sites",
        "scan b0.hsaco",
        "scan b0.hsaco --extract out/objects",
        "run body.s rows --ieee 1",
        "run b0.hsaco --kernel transpose32 --workgroup 256 --arg zeros:f4:32x32 \
            --arg zeros:f4:32x32 --arg i32:32 --save 1=out/saved.npy",
        "probe list",
        "probe write e5m3-negative --out out/probes",
        "probe read out/probes/e5m3-negative out/probes/e5m3-negative/predicted-default.txt",
        &format!("probe pair b0.s bad.s {DEAD} --out out/witness"),
        "qualify nop.rule --emit out/shapes",
        "qualify nop.rule --translator 'cat {input}' --verdicts out/qualified",
        "corpus check . --translator 'cat {input}' --shard 2/100 --cache cache --verdicts out/part",
        "corpus merge out/qualified --html out/page --json",
        &format!("corpus merge out/qualified {reports}"),
        &format!(
            "corpus collect --translator \"sh -c 'cat \\$2' sh {{input}}\" --corpus corpus {FILES} \
             --fragments $(mktemp -d) --workers 1 --timeout 60 --keep-outputs out/kept"
        ),
        &format!(
            "corpus finalize --fragments $(dirname tmp.*/*.json | head -1) --output out/pairs {FILES} \
             --expected-rewrites none --package-lock none --source-commit {commit} \
             --corpus-commit {commit} --rocm-sdk-version 1"
        ),
        "corpus compare --baseline out/pairs --candidate out/pairs --markdown out/comparison",
        "corpus compare --baseline none --candidate none --markdown out/comparison",
    ]
    .map(|line| format!("rjcheck {line}"))
    .into()
}

fn prepared() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    assert!(script(folder.path(), &format!("set -e; {SETUP}")).status().unwrap().success());
    folder
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

/// A file that is only ever replaced by another cannot be torn.
#[test]
fn a_closed_pipe_is_quiet_and_no_file_is_written_in_place() {
    let folder = prepared();
    let (folder, out) = (folder.path(), folder.path().join("out"));
    let statuses: Vec<_> =
        commands().iter().map(|line| finish(&mut script(folder, line), b"")).collect();
    let failed: Vec<_> =
        statuses.iter().filter(|ran| ran.err.contains("error")).map(|ran| &ran.err).collect();
    assert_eq!(failed.len(), 2, "{failed:?}");
    // While a file is open, no other can take its number.
    let open = |path: std::path::PathBuf| (fs::File::open(&path).unwrap(), path);
    let files: Vec<_> = files_under(&out).unwrap().into_iter().map(open).collect();
    assert!(files.len() > 30 && fs::read_to_string(out.join("linked")).unwrap() != "old\n");

    for (line, open) in commands().iter().zip(statuses) {
        let unread = script(folder, line).stdout(closed_pipe()).output().unwrap();
        assert_eq!(unread.status.code(), Some(open.status), "{line}");
        let said = String::from_utf8(unread.stderr).unwrap();
        assert_eq!(said.lines().count(), open.err.lines().count(), "{line}: {said}");
        let unheard = script(folder, line).stdout(closed_pipe()).stderr(closed_pipe()).status();
        assert_eq!(unheard.unwrap().code(), Some(open.status), "{line}");
    }
    for (old, path) in files {
        assert_ne!(old.metadata().unwrap().ino(), path.metadata().unwrap().ino(), "{path:?}");
    }
}

/// Sends Ctrl-C to `line` once `folder` has a file and `then` has passed, and expects it to die.
fn interrupt(root: &Path, line: &str, folder: &str, then: Duration) {
    let mut child = script(root, &format!("exec {line}")).stdout(Stdio::null()).spawn().unwrap();
    while files_under(&root.join(folder)).unwrap_or_default().is_empty() {
        assert!(child.try_wait().unwrap().is_none(), "{line}");
        std::thread::sleep(Duration::from_millis(2));
    }
    std::thread::sleep(then);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() && start.elapsed() < Duration::from_secs(20) {
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::INT.as_raw()), "{line}");
}

#[test]
fn ctrl_c_stops_the_solver_and_caches_no_verdict() {
    use rjcheck_corpus::qualify::{FloatMode, Kernel};
    // xy = (x & y)(x | y) + (x & ~y)(~x & y), which z3 does not prove in minutes.
    let b0 = "s_mul_i32 s0, s0, s1";
    let a0 = "s_and_b32 s2, s0, s1\ns_or_b32 s3, s0, s1\ns_xor_b32 s0, s0, s2\ns_xor_b32 s1, s1, s2
        s_mul_i32 s2, s2, s3\ns_mul_i32 s0, s0, s1\ns_add_co_u32 s0, s0, s2";
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for (side, code) in [("b0", b0), ("a0", a0)] {
        let text = format!("{code}\nv_mov_b32 v1, s0\nglobal_store_b32 v0, v1, s[4:5]\ns_endpgm");
        let words = rjcheck_semantics::isa::assemble(&text).unwrap().words;
        let kernel =
            Kernel { name: "k".into(), words, vgprs: 8, sgprs: 8, float_mode: FloatMode::Default };
        fs::create_dir(root.join(side)).unwrap();
        fs::write(root.join(side).join("k.hsaco"), kernel.to_elf()).unwrap();
        fs::write(root.join(format!("{side}.s")), code).unwrap();
    }
    fs::write(root.join("verdicts"), "old").unwrap();
    let before = files_under(root).unwrap();
    for line in [
        "pair b0.s a0.s --dead s1-s3,scc",
        "corpus check b0 --outputs a0 --cache cache --verdicts verdicts --html page",
    ] {
        let line = format!("rjcheck {line} --budget 4000000000 --dump-smt smt");
        interrupt(root, &line, "smt", Duration::from_millis(500));
        fs::remove_dir_all(root.join("smt")).unwrap();
        assert_eq!(files_under(root).unwrap(), before);
    }
    assert_eq!(fs::read_to_string(root.join("verdicts")).unwrap(), "old");
}

#[test]
fn ctrl_c_among_many_writes_leaves_only_whole_files() {
    let folder = tempfile::tempdir().unwrap();
    interrupt(
        folder.path(),
        "rjcheck qualify ds_storexchg_2addr --emit out",
        "out",
        Duration::from_millis(30),
    );
    for path in files_under(folder.path()).unwrap() {
        assert_eq!(path.extension().unwrap_or_default(), "hsaco");
        rjcheck_corpus::code_object::CodeObject::parse(&fs::read(path).unwrap()).unwrap();
    }
}
