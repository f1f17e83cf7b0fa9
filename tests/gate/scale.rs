//! The cache, baselines and shards.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use rjcheck_corpus::container::files_under;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::world::{LOAD, World, assert_has, check_line, finish, object, pins};

/// Starts a check that hangs, and sends it `signal`.
fn stop(world: &World, line: &str, signal: Signal) {
    let mut run = world.rjcheck(line).stdout(Stdio::null()).spawn().unwrap();
    while world.children().is_empty() {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    // Lets rjcheck get from starting the translator to waiting for it.
    std::thread::sleep(Duration::from_millis(300));
    kill_process(Pid::from_child(&run), signal).unwrap();
    assert!(!run.wait().unwrap().success());
    // The translator's child is gone, or dead and waiting for init.
    let is_dead = |_| {
        std::thread::sleep(Duration::from_millis(10));
        let state = fs::read_to_string(world.children()[0].join("stat")).unwrap_or_default();
        state.is_empty() || state.contains(") Z ")
    };
    assert!((0..2000).any(is_dead));
}

crate::tests! {
    fn a_damaged_cache_entry_is_recomputed() {
        let world = World::with_folder(&["good", "offset"]);
        let first = world.check("", "--cache cache", 1);
        assert_has(&first.stderr, &["0 verdicts reused, 2 computed"]);
        let run = |counts: &str| {
            let again = world.check("", "--cache cache", 1);
            assert_eq!(again.stdout, first.stdout);
            assert_has(again.stderr, &[counts]);
        };
        run("2 verdicts reused, 0 computed");
        let paths = files_under(&world.path("cache")).unwrap();
        let entries: Vec<_> = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        let damages: [&dyn Fn(usize) -> String; 4] = [
            &|_| String::new(),
            &|index| entries[index][..entries[index].len() - 1].to_owned(),
            &|index| entries[index].replace("refuted", "proved").replace("rewrites\":1", "rewrites\":2"),
            &|index| entries[1 - index].clone(),
        ];
        for damage in damages {
            paths.iter().enumerate().for_each(|(index, path)| fs::write(path, damage(index)).unwrap());
            run("0 verdicts reused, 2 computed");
        }
    }

    fn the_cache_is_keyed_by_output_and_options() {
        let world = World::with_folder(&["a"]);
        world.check("", "--cache cache", 0);
        world.check("--fault offset", "--cache cache", 1);
        world.check("--fault copy", "--cache cache", 1);
        for options in ["--allow nan-payload", "--model policy=hardware"] {
            let output = world.check("", &format!("--cache cache {options}"), 0);
            assert_has(output.stderr, &["0 verdicts reused"]);
        }
    }

    fn only_a_translator_id_lets_the_cache_skip_the_translator() {
        let world = World::with_folder(&["a"]);
        let ids = ["", "", "--translator-id 1", "--translator-id 1", "--translator-id 2"];
        for (id, calls) in ids.into_iter().zip([1, 2, 3, 3, 4]) {
            world.check("--log log", &format!("--cache cache {id}"), 0);
            assert_eq!(world.read("log").lines().count(), calls);
        }
    }

    fn a_killed_run_leaves_no_verdicts_and_resumes() {
        let world = World::with_folder(&["a", "b", "hang"]);
        let line = check_line("--log log", "--cache cache --workers 1 --verdicts v.jsonl");
        stop(&world, &line, Signal::TERM);
        assert!(!world.path("v.jsonl").exists());
        let resumed = finish(world.rjcheck(&line).env("STAND_IN_RECOVERED", "1"), 0);
        assert_has(resumed.stderr, &["2 verdicts reused, 1 computed"]);
    }

    fn sigkill_leaves_no_translator_and_no_earlier_shard() {
        let world = World::with_folder(&["hang"]);
        world.check("--fault none", "--shard 1/2 --verdicts v", 0);
        stop(&world, &check_line("--log log", "--shard 1/2 --verdicts v"), Signal::KILL);
        assert!(!world.path("v").exists());
    }

    fn two_runs_share_a_cache() {
        let world = World::with_folder(&["a", "b", "c", "d", "e", "f", "offset"]);
        let alone = world.check("", "", 1).stdout;
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| assert_eq!(world.check("", "--cache cache", 1).stdout, alone));
            }
        });
        assert_has(world.check("", "--cache cache", 1).stderr, &["7 verdicts reused"]);
    }

    fn the_ratchet_fails_only_on_what_got_worse() {
        let world = World::with_folder(&["good", "offset", "refuse"]);
        world.check("", "--verdicts base", 1);
        let ratchet = |fault, status| world.check(fault, "--baseline base --ratchet", status);
        let same = ratchet("", 0).json();
        assert_eq!((&same["passed"], &same["verdict"]), (&json!(true), &json!("refuted")));
        let passed = |fault| ratchet(fault, if fault == "--fault refuse" { 3 } else { 1 }).objects();
        let passed = |fault| passed(fault).into_values().map(|o| o["passed"].clone()).collect::<Vec<_>>();
        assert_eq!(passed("--fault offset"), [false, true, false]);
        assert_eq!(passed("--fault overlap"), [false; 3]);
        assert_eq!(passed("--fault refuse"), [false, false, true]);
        let unreadable = world.check("--fault garbage", "--baseline base --ratchet", 3).objects();
        assert_eq!(unreadable["offset"]["passed"], false);
        let text = world.run("corpus check corpus --translator rj_dbt_translate --baseline base --ratchet", 0);
        assert_has(text.stdout, &["passed, but not proved", "only because of its baseline"]);
        world.write("pins", pins("offset", json!(9)));
        world.check("", "--baseline base --ratchet --expected-rewrites pins", 1);
        world.add("offset_new");
        assert_eq!(ratchet("", 1).json()["summary"]["failing"], 1);
    }

    fn one_input_under_two_names_has_two_histories() {
        let world = World::new();
        let [right, wrong] = [LOAD.split_once('\n').unwrap().1, ""].map(|body| object("k", body));
        let run = |outputs: [&[u8]; 2], flags: &str, status| {
            for (name, output) in ["a", "b"].into_iter().zip(outputs) {
                world.write(&format!("corpus/{name}.hsaco"), &right);
                world.write(&format!("out/{name}.hsaco"), output);
            }
            world.run(&format!("corpus check corpus --outputs out {flags}"), status);
        };
        run([&right, &wrong], "--verdicts base", 1);
        run([&right, &wrong], "--baseline base --ratchet", 0);
        run([&wrong, &right], "--baseline base --ratchet", 1);
    }

    fn changed_only_skips_accepted_outputs_and_claims_no_proof_of_them() {
        let world = World::with_folder(&["good", "offset"]);
        world.check("", "--verdicts base", 1);
        let run = |fault, status| world.check(fault, "--baseline base --changed-only", status).json();
        assert_eq!(run("", 1)["summary"]["statuses"], json!({"unchanged": 1, "refuted": 1}));
        let fixed = run("--fault none", 0);
        assert_eq!(fixed["summary"]["statuses"], json!({"unchanged": 1, "proved": 1}));
        assert_eq!(fixed["verdict"], "undecided");
        assert_eq!(run("--fault overlap", 1)["summary"]["statuses"], json!({"refuted": 2}));
    }

    fn changed_only_does_not_trust_a_proof_under_a_laxer_model() {
        let world = World::with_folder(&["copy"]);
        world.check("", "--model policy=hardware --verdicts base", 0);
        world.check("", "--baseline base --changed-only", 1);
    }

    fn merged_shards_equal_one_run_and_every_gap_is_noticed() {
        let world = World::with_folder(&["a", "b", "c", "offset", "z"]);
        let whole = world.check("", "--verdicts whole --workers 1", 1);
        for (index, status) in [(1, 1), (2, 0), (3, 0)] {
            world.check("", &format!("--shard {index}/3 --verdicts s{index}"), status);
        }
        assert_eq!(world.run("corpus merge s3 s1 s2 --json --verdicts all", 1).stdout, whole.stdout);
        assert_eq!(world.read("all"), world.read("whole"));

        world.check("--fault none", "--shard 1/3 --verdicts foreign", 0);
        world.write("cut", world.read("s1").lines().take(2).collect::<Vec<_>>().join("\n"));
        for (shards, cause) in [
            ("s2 s3", "missing shard 1/3"),
            ("s2 s2 s3", "repeats shard 2/3"),
            ("foreign s2 s3", "translator differs"),
            ("cut s2 s3", "expected 2 records, found 1"),
        ] {
            assert_has(world.run(&format!("corpus merge {shards}"), 2).stderr, &[cause]);
        }
        assert_has(world.check("", "--baseline s2 --ratchet", 2).stderr, &["only shard 2/3"]);
        assert_has(world.check("", "--shard 0/3", 2).stderr, &["I from 1 to N"]);
    }

    fn a_version_1_verdicts_file_still_opens() {
        let world = World::new();
        world.write("old", include_str!("verdicts-1.jsonl"));
        let report = world.run("corpus merge old --json", 1).json();
        assert_eq!(report["summary"]["statuses"], json!({"proved": 1, "failed": 1, "refuted": 1}));
        assert_eq!(report["findings"][0]["kernel"], "call_direct");
    }
}
