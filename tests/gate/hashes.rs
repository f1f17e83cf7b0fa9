//! `corpus collect`, `finalize` and `compare`.

use std::fs;

use rjcheck_corpus::gate::Digest;
use serde_json::{Value, json};

use crate::world::{LOAD, World, assert_has, digest, object, policy, refusal};

const FILES: &str = "--input-manifest corpus/manifests/SHA256SUMS --expected-failures xfail";

fn world() -> World {
    let world = World::with_extraction(&["a", "b", "refuse"]);
    world.write("xfail", policy("expected_failures", json!({digest("refuse"): refusal()})));
    world.write("pins", "only hashed");
    world.write("lock", "hashed too");
    world
}

fn collect(run: &str, stand_in_flags: &str) -> String {
    format!(
        "corpus collect --translator 'rj_dbt_translate {stand_in_flags}' --corpus corpus {FILES} \
         --fragments {run} --workers 2 --timeout 60"
    )
}

fn finalize(run: &str) -> String {
    format!(
        "corpus finalize --fragments {run} --output {run}.json {FILES} --expected-rewrites pins \
         --package-lock lock --source-commit {} --corpus-commit {} --rocm-sdk-version 7.1.0a+1",
        "a".repeat(40),
        "b".repeat(64)
    )
}

fn compare(candidate: &str) -> String {
    format!("corpus compare --baseline base.json --candidate {candidate}.json --markdown out/c.md")
}

fn record(world: &World, run: &str, stand_in_flags: &str) {
    world.run(&collect(run, stand_in_flags), 0);
    world.run(&finalize(run), 0);
}

crate::tests! {
    fn fragments_and_the_manifest_are_byte_exact() {
        let world = world();
        world.run(&(collect("base", "--log log") + " --keep-outputs kept"), 0);
        world.run(&finalize("base"), 0);
        assert_eq!(world.read("log").matches("--verify-idempotence /").count(), 2);
        let mut inputs = [digest("a"), digest("b")];
        inputs.sort();
        let size = object("a", LOAD).len();
        let pairs = inputs.map(|input| {
            let output = fs::read(world.path(&format!("kept/objects/{input}.hsaco"))).unwrap();
            let (bytes, output) = (output.len(), Digest::of(&output));
            let fragment = format!(
                r#"{{"input_bytes":{size},"input_sha256":"{input}","output_bytes":{bytes},"output_sha256":"{output}"}}"#
            );
            assert_eq!(world.read(&format!("base/{input}.json")), fragment + "\n");
            format!(
                r#"    {{
      "input_bytes": {size},
      "input_sha256": "{input}",
      "output_bytes": {bytes},
      "output_sha256": "{output}"
    }}"#
            )
        });
        let [failures, pins, sums, lock] = ["xfail", "pins", "corpus/manifests/SHA256SUMS", "lock"]
            .map(|name| Digest::of(world.read(name).as_bytes()));
        let (excluded, pairs) = (digest("refuse"), pairs.join(",\n"));
        let (source, corpus) = ("a".repeat(40), "b".repeat(64));
        let expected = format!(
            r#"{{
  "excluded_inputs": [
    "{excluded}"
  ],
  "pairs": [
{pairs}
  ],
  "profile": {{
    "input_revision": "b0",
    "output_mode": "code-object",
    "output_revision": "a0",
    "target": "gfx1250",
    "verify_idempotence": true
  }},
  "provenance": {{
    "corpus_commit": "{corpus}",
    "expected_failures_sha256": "{failures}",
    "expected_rewrites_sha256": "{pins}",
    "input_manifest_sha256": "{sums}",
    "package_lock_sha256": "{lock}",
    "rocm_sdk_version": "7.1.0a+1",
    "rocm_systems_commit": "{source}"
  }},
  "schema_version": 1
}}
"#
        );
        assert_eq!(world.read("base.json"), expected);
        world.run("corpus check corpus --outputs kept --expected-failures xfail", 0);
    }

    fn a_partial_run_never_becomes_a_manifest() {
        let world = world();
        assert_has(world.run(&collect("none", "--fault crash"), 1).stderr, &["2 of 2", "signal"]);
        assert_has(world.run(&finalize("none"), 1).stderr, &["missing=2"]);
        world.run(&collect("run", ""), 0);
        assert_has(world.run(&collect("run", ""), 1).stderr, &["not empty"]);
        let [kept, extra] = ["a", "refuse"].map(|name| format!("run/{}.json", digest(name)));
        world.write(&extra, world.read(&kept));
        assert_has(world.run(&finalize("run"), 1).stderr, &["name does not match"]);
        world.write(&extra, world.read(&kept).replace(&digest("a"), &digest("refuse")));
        assert_has(world.run(&finalize("run"), 1).stderr, &["extra=1"]);
        assert!(!world.path("run.json").exists() && !world.path("none.json").exists());
    }

    fn flags_are_taken_as_argparse_takes_them() {
        let line = collect("run", "").replace("--fragments", "--frag");
        world().run(&format!("{line} --workers 100000 --timeout inf"), 0);
    }

    fn bad_values_exit_1() {
        let world = world();
        for (good, bad) in [("--workers 2", "--workers 0"), ("--timeout 60", "--timeout -1")] {
            world.run(&collect("run", "").replace(good, bad), 1);
        }
        world.run(&collect("run", ""), 0);
        for (good, bad) in [("aaaa ", "AAAA "), ("7.1.0a+1", "'7|1'")] {
            assert_has(world.run(&finalize("run").replace(good, bad), 1).stderr, &["expected"]);
        }
        world.write("corpus/manifests/SHA256SUMS", format!("{}  a.hsaco\n", digest("a")));
        assert_has(world.run(&finalize("run"), 1).stderr, &["SHA256SUMS: line 1"]);
    }

    fn compare_tells_unchanged_incomparable_and_invalid_apart() {
        let world = world();
        record(&world, "base", "");
        type Edit = fn(&mut Value);
        let edits: [(Edit, i32); 10] = [
            (|_| (), 0),
            (|m| m["provenance"]["rocm_systems_commit"] = json!("c".repeat(40)), 0),
            (|m| m["provenance"]["rocm_sdk_version"] = json!("8"), 3),
            (|m| m["pairs"].as_array_mut().unwrap().truncate(1), 3),
            (|m| m["pairs"].as_array_mut().unwrap().reverse(), 1),
            (|m| m["pairs"][0]["verdict"] = json!("proved"), 1),
            (|m| m["pairs"][0]["output_bytes"] = json!(0), 1),
            (|m| m["pairs"][0] = m["pairs"][0].as_object().unwrap().values().cloned().collect(), 1),
            (|m| m["profile"]["verify_idempotence"] = json!(false), 1),
            (|m| m["excluded_inputs"][0] = m["pairs"][0]["input_sha256"].clone(), 1),
        ];
        for (edit, status) in edits {
            let mut manifest = serde_json::from_str(&world.read("base.json")).unwrap();
            edit(&mut manifest);
            world.write("edited.json", manifest.to_string());
            world.run(&compare("edited"), status);
        }
    }

    fn a_manifest_serves_as_a_baseline() {
        let world = world();
        record(&world, "base", "--fault offset");
        for mode in ["--ratchet", "--changed-only"] {
            let flags = format!("--expected-failures xfail --baseline base.json {mode}");
            let run = |fault: &str, status| {
                let script = format!("case $1 in *{}*) f=refuse;; *) f={fault};; esac", digest("refuse"));
                world.write("wrap", format!("{script}; exec rj_dbt_translate --fault $f \"$@\""));
                world.run(&format!("corpus check corpus --json --translator 'sh wrap' {flags}"), status)
            };
            assert_ne!(run("offset", 0).json()["verdict"], "proved");
            assert_eq!(run("none", 0).json()["verdict"], "proved");
            run("overlap", 1);
        }
    }

    fn compare_says_whether_each_new_output_is_proved() {
        let world = world();
        record(&world, "base", "--fault copy");
        for (run, status, verdict) in [("right", 0, "| proved |"), ("overlap", 1, "| **refuted** |")] {
            let fault = if run == "right" { String::new() } else { format!("--fault {run}") };
            record(&world, run, &fault);
            world.check(&fault, &format!("--expected-failures xfail --verdicts {run}.jsonl"), status);
            world.run(&format!("{} --verdicts {run}.jsonl", compare(run)), 2);
            assert_eq!(world.read("out/c.md").matches(verdict).count(), 2);
        }
        world.check("", "--expected-failures xfail --allow no-nans --verdicts lax.jsonl", 0);
        world.run(&format!("{} --verdicts lax.jsonl", compare("right")), 2);
        assert_has(world.read("out/c.md"), &["2 proved with a relaxation"]);
        world.run(&format!("{} --verdicts right.jsonl --max-details 1", compare("overlap")), 2);
        assert_has(world.read("out/c.md"), &["2 **not checked**", "first 1 of 2"]);
    }
}
