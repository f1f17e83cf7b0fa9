//! The gate leaves signals to its caller, and tells the caller what to clear away.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use rjcheck_corpus::gate::{BUILD_ID, Cache, Checker, Corpus, Gate, Limits, Shard, Source};
use rjcheck_corpus::gate::{Status, Supervisor, Translator};
use rjcheck_corpus::qualify::{FloatMode, Kernel};
use rjcheck_equivalence::Options;
use rustix::process::{Pid, Signal};

fn object(code: &str) -> Vec<u8> {
    let text = format!("{code}\nglobal_store_b32 v0, v1, s[0:1]\ns_endpgm");
    let words = rjcheck_semantics::isa::assemble(&text).unwrap().words;
    Kernel { name: "k".into(), words, vgprs: 2, sgprs: 2, float_mode: FloatMode::Default }.to_elf()
}

/// Translates and proves one object in `root`, and says how many verdicts were reused and computed.
fn gate(root: &Path, build: &str, supervisor: &'static dyn Supervisor) -> (usize, usize) {
    fs::create_dir_all(root.join("corpus")).unwrap();
    fs::write(root.join("corpus/k.hsaco"), object("v_mul_lo_u32 v1, 3, v0")).unwrap();
    fs::write(root.join("a0"), object("v_lshl_add_u32 v1, v0, 1, v0")).unwrap();
    let command = format!(r#"sh -c 'cat "$0"' '{}' {{input}}"#, root.join("a0").display());
    let limits = Limits { time: Duration::from_secs(600), memory: 1 << 30 };
    let translator = Translator::new(&command, limits, supervisor).unwrap();
    let cache = Cache::open(&root.join("cache"), supervisor).unwrap();
    let gate = Gate {
        corpus: Corpus::open(&root.join("corpus"), false).unwrap(),
        source: Source::Translator { translator, id: None },
        checker: Checker::new(build, Options::default(), Default::default(), Some(cache)),
        policy: Default::default(),
        waivers: Default::default(),
        against: None,
    };
    let (path, mut statuses) = (root.join("verdicts"), Vec::new());
    gate.run(Shard::WHOLE, NonZeroUsize::MIN, &path, supervisor, |it| statuses.push(it.status))
        .unwrap();
    assert_eq!(statuses, [Status::Proved]);
    gate.checker.reused_and_computed()
}

#[test]
fn a_run_catches_no_signal_and_adopts_no_orphan() {
    gate(tempfile::tempdir().unwrap().path(), BUILD_ID, &());
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let caught = u64::from_str_radix(caught.trim(), 16).unwrap();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        assert_eq!(caught >> (signal.as_raw() - 1) & 1, 0, "{signal:?}");
    }
    assert_eq!(rustix::process::child_subreaper().unwrap(), None);
}

#[test]
fn the_supervisor_hears_of_the_start_and_the_end_of_each_file_and_child() {
    #[derive(Debug)]
    struct Log(Mutex<BTreeMap<String, Vec<bool>>>);

    impl Supervisor for Log {
        fn note_file(&self, path: &Path, is_unfinished: bool) {
            assert_eq!(path.exists(), is_unfinished);
            self.0.lock().unwrap().entry(format!("file {path:?}")).or_default().push(is_unfinished);
        }

        fn note_group(&self, leader: Pid, is_running: bool) {
            self.0.lock().unwrap().entry(format!("group {leader}")).or_default().push(is_running);
        }
    }

    static LOG: Log = Log(Mutex::new(BTreeMap::new()));
    gate(tempfile::tempdir().unwrap().path(), BUILD_ID, &LOG);
    let log = LOG.0.lock().unwrap();
    assert!(log.values().all(|notes| *notes == [true, false]), "{log:?}");
    let count = |kind| log.keys().filter(|key| key.starts_with(kind)).count();
    // The translator's output, the cache's entry and the verdicts.
    assert_eq!((count("file"), count("group")), (3, 1), "{log:?}");
}

#[test]
fn the_cache_serves_only_the_build_that_filled_it() {
    let folder = tempfile::tempdir().unwrap();
    let counts = ["one", "one", "two"].map(|build| gate(folder.path(), build, &()));
    assert_eq!(counts, [(0, 1), (1, 0), (0, 1)]);
}
