//! `corpus check`: translator faults, policy files and waivers.

use rjcheck_corpus::gate::Digest;
use serde_json::{Value, json};

use crate::world::{LOAD, WMMA, World, assert_has, digest, object, pins, policy, refusal};

fn waivers(entries: &[Value]) -> String {
    json!({"version": 1, "waivers": entries}).to_string()
}

crate::tests! {
    fn a_right_translator_passes_and_a_wrong_one_is_refuted() {
        let world = World::with_folder(&["a", "b"]);
        world.write("corpus/README", "not an object");
        let report = world.check("", "", 0).json();
        assert_eq!((&report["schema"], &report["verdict"]), (&json!(1), &json!("proved")));
        assert_eq!(report["summary"]["statuses"], json!({"proved": 2}));
        for (fault, kind) in [("overlap", "value"), ("copy", "illegal")] {
            let report = world.check(&format!("--fault {fault}"), "", 1).json();
            let findings = report["findings"].as_array().unwrap();
            assert!(findings.iter().any(|f| f["kind"] == kind && f["kernel"] == "b"), "{report}");
        }
    }

    fn one_bad_object_fails_alone() {
        let world = World::with_folder(&["crash", "empty", "garbage", "good", "refuse"]);
        world.write("corpus/cut.hsaco", &object("cut", LOAD)[..900]);
        world.write("corpus/text.hsaco", "not an object");
        std::os::unix::fs::symlink("nowhere", world.path("corpus/link.hsaco")).unwrap();
        let objects = world.check("", "", 3).objects();
        assert_eq!(objects["good"]["status"], "proved");
        for (name, cause) in [
            ("crash", "signal 6"),
            ("cut", "status 2"),
            ("empty", "empty output"),
            ("garbage", "not an AMDGPU code object"),
            ("link", "No such file"),
            ("refuse", "legalization .text+0x10"),
            ("text", "status 2"),
        ] {
            assert_eq!(objects[name]["status"], "failed");
            assert_has(&objects[name]["note"], &[cause]);
        }
    }

    fn limits_stop_a_translator_and_no_child_outlives_the_run() {
        let world = World::with_folder(&["daemon", "glutton", "orphan"]);
        let objects = world.check("--log log", "--memory-limit-mib 100", 3).objects();
        assert_has(&objects["glutton"]["note"], &["memory limit of 100 MiB"]);
        assert_eq!([&objects["daemon"]["status"], &objects["orphan"]["status"]], ["proved"; 2]);
        assert_eq!(world.children().len(), 2);

        world.write("slow/hang.hsaco", object("hang", LOAD));
        let slow = "corpus check slow --translator 'rj_dbt_translate --log log' --timeout 1";
        assert_has(world.run(slow, 3).stdout, &["time limit of 1 s"]);
        assert!(world.children().iter().all(|process| !process.exists()));

        let flood = "corpus check slow --translator 'yes {input}' --memory-limit-mib 16";
        assert_has(world.run(flood, 3).stdout, &["wrote more than"]);
    }

    fn a_translator_that_rewrites_its_input_gains_nothing() {
        World::with_folder(&["tamper"]).check("", "", 1);
    }

    fn an_input_must_have_its_digest() {
        let world = World::with_extraction(&["a", "b"]);
        world.write(&format!("corpus/objects/{}.hsaco", digest("a")), object("other", LOAD));
        let output = world.check("", "", 3);
        assert_has(&output.stdout, &["SHA-256 mismatch"]);
        assert_eq!(output.json()["summary"]["statuses"], json!({"proved": 1, "failed": 1}));
    }

    fn an_extraction_that_lacks_objects_does_not_pass() {
        let world = World::with_extraction(&["a"]);
        let run = |complete: bool, count: u32, flags: &str, status| {
            let summary = json!({"complete": complete, "unique_code_objects": count, "failures": []});
            world.write("corpus/summary.json", summary.to_string());
            world.check("", flags, status).stderr
        };
        run(true, 1, "", 0);
        assert_has(run(false, 1, "", 2), &["summary.json", "key complete"]);
        run(false, 1, "--allow-incomplete-corpus", 0);
        assert_has(run(true, 2, "--allow-incomplete-corpus", 2), &["unique_code_objects"]);
    }

    fn a_list_in_any_order_gives_the_same_run_and_may_not_repeat() {
        let (world, sums) = (World::with_extraction(&["a", "b", "c"]), "corpus/manifests/SHA256SUMS");
        let (sorted, lines) = (world.check("", "", 0).stdout, world.read(sums));
        world.write(sums, lines.split_inclusive('\n').rev().collect::<String>());
        assert_eq!(world.check("", "", 0).stdout, sorted);
        world.write(sums, lines.repeat(2));
        assert_has(world.check("", "", 2).stderr, &["repeats"]);
    }

    fn a_translator_in_the_working_folder_comes_before_the_search_path() {
        let world = World::with_folder(&["a"]);
        std::os::unix::fs::symlink("/bin/false", world.path("rj_dbt_translate")).unwrap();
        world.run("corpus check corpus --translator rj_dbt_translate", 3);
    }

    fn an_expected_failure_must_happen_as_declared() {
        let world = World::with_extraction(&["good", "refuse"]);
        let run = |entry: Value, fault: &str, status| {
            world.write("xfail", policy("expected_failures", json!({digest("refuse"): entry})));
            world.check(fault, "--expected-failures xfail", status).stdout
        };
        assert_has(run(refusal(), "", 0), &["excluded", "known gap"]);
        let mut anchored = refusal();
        anchored["stderr_regex"] = json!(r"0x10\ refuse$");
        run(anchored, "", 0);
        assert_has(run(refusal(), "--fault none", 1), &["unexpected success"]);
        assert_has(run(json!({"kind": "timeout", "reason": "slow"}), "", 1), &["a time-out"]);
        for (key, value) in [("returncode", json!(5)), ("stderr_regex", json!("another cause"))] {
            let mut entry = refusal();
            entry[key] = value;
            assert_has(run(entry, "", 1), &["the expected failure is status"]);
        }
    }

    fn a_pin_must_match_exactly() {
        let world = World::with_extraction(&["a"]);
        for (count, status) in [(1, 0), (0, 1), (2, 1)] {
            world.write("pins", pins("a", json!(count)));
            let report = world.check("", "--expected-rewrites pins", status).json();
            assert_eq!(report["verdict"] == "proved", status == 0);
        }
    }

    fn semantic_tests_select_programs_and_pin_them() {
        let world = World::new();
        world.write("corpus/x/build/bin/demo_test", object("demo", LOAD));
        world.write("corpus/x/build/bin/left_out_test", object("crash", LOAD));
        world.write("tests", r#"{"semantics": ["demo_test"]}"#);
        let run = |name: &str, count: u32, status| {
            let tests = json!({name: {"instructions_requiring_rewrite": count, "extra": 0}});
            world.write("counts", json!({"schema": 1, "tests": tests}).to_string());
            world.check("", "--semantic-tests tests --semantic-rewrites counts", status)
        };
        assert_eq!(run("demo_test", 1, 0).objects().len(), 1);
        assert_has(run("demo_test", 2, 1).stdout, &["pinned to 2 rewrites, found 1"]);
        assert_has(run("other_test", 1, 2).stderr, &["counts", "tests.demo_test"]);
        world.write("corpus/y/build/bin/demo_test", object("demo", LOAD));
        assert_has(run("demo_test", 1, 2).stderr, &["build/bin/demo_test, found 2"]);
    }

    fn every_object_of_a_container_is_an_input() {
        let world = World::new();
        let library = include_bytes!("../objects/containers/libkernels.so");
        world.write("corpus/lib.so", library);
        let objects = world.run("corpus check corpus --json --translator 'cat {input}'", 1).objects();
        assert_eq!(objects.keys().collect::<Vec<_>>(), ["lib.so#0", "lib.so#1"]);
        assert!(objects.values().all(|object| object["input"] == object["output"]));
    }

    fn outputs_come_from_a_template_or_a_folder_and_names_meet_no_shell() {
        let world = World::new();
        let name = "-x $(touch ran); {output} 'a'.hsaco";
        world.write(&format!("corpus/{name}"), object("a", "v_nop"));
        world.run("corpus check corpus --translator 'cp {input} {output}'", 0);
        let script = world.run(r#"corpus check corpus --translator "sh -c 'cat {input}'""#, 2);
        assert_has(script.stderr, &["part of a script"]);
        assert!(!world.path("ran").exists());

        world.write("out/other.hsaco", "");
        assert_has(world.run("corpus check corpus --outputs out", 3).stdout, &["no output"]);
        world.write(&format!("out/{name}"), object("a", "v_nop"));
        world.run("corpus check corpus --outputs out", 0);
    }

    fn a_malformed_policy_names_the_file_the_key_and_what_was_expected() {
        let world = World::with_extraction(&["a"]);
        let failures = |entry: Value| policy("expected_failures", json!({digest("a"): entry}));
        let pin = format!(r#""{}":{{"instructions_requiring_rewrite":1}}"#, digest("a"));
        let loose = json!({"object": digest("a"), "relaxation": "no-nans", "reason": "why"});
        let mut unknown = loose.clone();
        unknown["relaxation"] = json!("anything");
        for (flag, text, words) in [
            ("expected-rewrites", pins("a", json!(true)), "instructions_requiring_rewrite"),
            ("expected-rewrites", pins("a", json!(-1)), "instructions_requiring_rewrite"),
            ("expected-rewrites", pins("gone", json!(1)), "absent from the corpus"),
            ("expected-rewrites", pins("a", json!(1)).replace("a0\"", "b0\""), "output_revision"),
            ("expected-rewrites", pins("a", json!(1)).replace(&pin, &[&*pin; 2].join(",")), "twice"),
            ("expected-failures", failures(json!({"kind": "slow", "reason": "x"})), ".kind"),
            ("expected-failures", failures(json!({"kind": "timeout", "reason": ""})), ".reason"),
            ("expected-failures", failures(refusal()).replace("legal", "("), "stderr_regex"),
            ("expected-failures", policy("expected_failures", json!({"AB": {}})), "64 lowercase"),
            ("expected-failures", r#"{"target" 1}"#.to_owned(), "line 1"),
            ("waivers", "[1, []]".to_owned(), "an array"),
            ("waivers", waivers(&[loose]), "waivers[0]"),
            ("waivers", waivers(&[unknown]), "waivers[0].relaxation"),
            ("waivers", waivers(&[]).replace('1', "2"), "version"),
        ] {
            world.write("policy.json", text);
            let error = world.check("", &format!("--{flag} policy.json"), 2).stderr;
            assert_has(error, &["policy.json", words, "expected"]);
        }
    }

    fn nothing_to_check_is_an_error() {
        let world = World::new();
        world.write("corpus/README", "text");
        assert_has(world.check("", "", 2).stderr, &["no gfx1250 code object"]);
        world.add("a");
        assert_has(world.run("corpus check corpus --translator absent", 2).stderr, &["absent"]);
    }

    fn a_waiver_covers_only_what_it_names_and_a_stale_one_fails() {
        let world = World::new();
        let bytes = object("k", &[WMMA; 2].join("\n"));
        world.write("corpus/k.hsaco", &bytes);
        let strict = world.check("", "", 1).json();
        let findings = strict["findings"].as_array().unwrap();
        let [first, last] = [&findings[0], findings.last().unwrap()];
        assert_ne!(first["b0_offset"], last["b0_offset"]);
        let waiver = |key: &str, value: &Value, relaxation: &str| {
            json!({"object": Digest::of(&bytes), key: value, "relaxation": relaxation, "reason": "K split"})
        };
        let run = |entries: &[Value], status| {
            world.write("waivers", waivers(entries));
            world.check("", "--waivers waivers", status)
        };
        let sites = [first, last].map(|finding| waiver("site", &finding["b0_offset"], "regrouping"));
        let by_rule = |relaxation| waiver("rule", &first["fact"], relaxation);

        let waived = run(&sites, 0);
        assert_eq!(waived.objects()["k"]["status"], "waived");
        assert_has(&waived.json()["relaxations"], &["regrouping"]);
        run(&[by_rule("regrouping")], 0);
        assert_eq!(run(&sites[..1], 1).objects()["k"]["status"], "refuted");
        assert_eq!(run(&[by_rule("signed-zero")], 1).objects()["k"]["status"], "refuted");
        for stale in [by_rule("signed-zero"), waiver("site", &json!("0x400"), "regrouping")] {
            assert_has(run(&[by_rule("regrouping"), stale], 1).stdout, &["stale waiver"]);
        }
    }
}
