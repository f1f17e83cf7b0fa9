//! The ratchet on findings, waivers of findings, and what a baseline must not lose.

use rjcheck_corpus::gate::Digest;
use serde_json::{Value, json};

use crate::world::{LOAD, World, assert_has, object};

const RATCHET: &str = "--baseline base --ratchet";
/// Two sites, with enough in step between them that each is judged alone.
const B0: &str = "v_mul_lo_u32 v1, 3, v0
    global_store_b32 v8, v1, s[0:1]
    v_mov_b32 v4, 1
    v_mov_b32 v5, 2
    global_store_b64 v8, v[4:5], s[2:3]
    v_mul_lo_u32 v2, 5, v0
    global_store_b32 v9, v2, s[0:1]";
const MODE_WRITE: &str = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0";

/// A corpus of one kernel.
fn with_kernel(b0: &str) -> World {
    let world = World::new();
    world.write("corpus/k.hsaco", object("k", b0));
    world
}

#[track_caller]
fn check(world: &World, a0: &str, flags: &str, status: i32) -> crate::world::Output {
    world.write("out/k.hsaco", object("k", a0));
    world.run(&format!("corpus check corpus --outputs out {flags}"), status)
}

fn waive(world: &World, b0: &str, mut entry: Value) {
    (entry["object"], entry["reason"]) = (json!(Digest::of(&object("k", b0))), json!("measured"));
    world.write("waivers", json!({"version": 1, "waivers": [entry]}).to_string());
}

/// The corpus and the outputs of which `verdicts-1-twins.jsonl` is the record.
fn released_baseline() -> World {
    let world = World::new();
    for (name, twin) in [
        ("corpus/good", "hip_lds/b0"),
        ("out/good", "hip_lds/good-inline"),
        ("corpus/bad", "hip_scratch/b0"),
        ("out/bad", "hip_scratch/bad-ds-offset"),
    ] {
        let path = format!("{}/tests/objects/twins/{twin}.hsaco", env!("CARGO_MANIFEST_DIR"));
        world.write(&format!("{name}.hsaco"), std::fs::read(path).unwrap());
    }
    world.write("base", include_str!("verdicts-1-twins.jsonl"));
    world
}

crate::tests! {
    fn a_second_fault_in_a_refuted_object_fails() {
        let (world, one) = (with_kernel(B0), B0.replace("3, v0", "4, v0"));
        let id = check(&world, &one, "--verdicts base --json", 1).json()["findings"][0]["id"].clone();
        let moved = check(&world, &format!("v_nop\nv_nop\n{one}"), &format!("{RATCHET} --json"), 0).json();
        assert_eq!((&moved["findings"][0]["id"], &moved["findings"][0]["known"]), (&id, &json!(true)));
        for (a0, kind) in [
            (one.replace("5, v0", "6, v0"), "value"),
            (B0.replace("5, v0", "6, v0"), "value"),
            (format!("{one}\ns_clause 1"), "hazard"),
        ] {
            let report = check(&world, &a0, &format!("{RATCHET} --json"), 1).json();
            let is_new = |it: &Value| it["known"] == false && it["kind"] == kind;
            assert!(report["findings"].as_array().unwrap().iter().any(is_new), "{report}");
        }
        let text = check(&world, &one.replace("5, v0", "6, v0"), RATCHET, 1).stdout;
        let (new, known) = text.split_once("As in the baseline").unwrap();
        assert!(new.contains("v2, 6, v0") && !new.contains("v1, 4, v0"), "{text}");
        assert_has(known, &["value", "1 time in 1 kernel of 1 object"]);
    }

    fn a_new_undecided_site_fails_and_a_kernel_that_was_cut_short_is_named() {
        let (world, one) = (with_kernel(B0), B0.replace("3, v0", "4, v0"));
        check(&world, &one, "--verdicts base", 1);
        let lost = one.replace("v_mul_lo_u32 v2", "s_set_pc_i64 s[4:5]\nv_mul_lo_u32 v2");
        let report = check(&world, &lost, &format!("{RATCHET} --json"), 3).json();
        assert_eq!(report["objects"][0]["partly_compared"], json!(["k"]));
        check(&world, &lost, "--verdicts base", 1);
        assert_has(check(&world, &lost, RATCHET, 0).stdout, &["1 not fully compared"]);
        assert_has(world.run("object corpus/k.hsaco out/k.hsaco", 1).stdout, &["k was not fully compared"]);
    }

    fn a_waived_finding_stays_in_the_report_and_proves_nothing() {
        let b0 = format!("{MODE_WRITE}\n{B0}");
        let world = with_kernel(&b0);
        let finding = check(&world, &b0, "--json", 1).json()["findings"][0].clone();
        assert_eq!(finding["kind"], "hazard");
        for (key, value) in [("id", "id"), ("site", "b0_offset"), ("rule", "fact")] {
            waive(&world, &b0, json!({"kind": "hazard", key: finding[value]}));
            let report = check(&world, &b0, "--waivers waivers --json", 0).json();
            assert_eq!((&report["verdict"], &report["findings"][0]["waiver"]), (&json!("refuted"), &json!("measured")));
        }
        let text = check(&world, &b0, "--waivers waivers --verdicts base --html h --markdown m", 0).stdout;
        for report in [text, world.read("h"), world.read("m")] {
            assert_has(report, &["passed, but not proved", "Waived", "measured", "setreg-lead"]);
        }
        check(&world, &b0, RATCHET, 1);
        check(&world, &b0.replace("3, v0", "4, v0"), "--waivers waivers", 1);
        let mended = check(&world, &format!("v_nop\nv_nop\n{b0}"), "--waivers waivers", 1);
        assert_has(mended.stdout, &["stale waiver"]);
        for (entry, cause) in [
            (json!({"kind": "value", "site": 0}), "hazard or layout"),
            (json!({"kind": "hazard"}), "an `id`"),
            (json!({"kind": "hazard", "site": 0, "relaxation": "no-nans"}), "either"),
        ] {
            waive(&world, &b0, entry);
            assert_has(check(&world, &b0, "--waivers waivers", 2).stderr, &[cause]);
        }
    }

    fn a_layout_finding_with_no_offset_is_waived_by_its_id() {
        let world = released_baseline();
        world.write("out/bad.hsaco", include_bytes!("../objects/twins/hip_scratch/bad-float-mode.hsaco"));
        let line = "corpus check corpus --outputs out --json";
        let report = world.run(line, 1).json();
        let waiver = |finding: &Value| {
            json!({"object": report["objects"][0]["input"], "kind": "layout", "id": finding["id"], "reason": "x"})
        };
        let waivers: Vec<_> = report["findings"].as_array().unwrap().iter().map(waiver).collect();
        world.write("waivers", json!({"version": 1, "waivers": waivers}).to_string());
        assert_eq!(world.run(&format!("{line} --waivers waivers"), 0).json()["summary"]["accepted"], 1);
    }

    fn a_failing_run_never_replaces_its_baseline() {
        let world = World::with_folder(&["a", "b"]);
        world.check("", "--verdicts base", 0);
        std::os::unix::fs::symlink("base", world.path("link")).unwrap();
        let before = world.read("base");
        for name in ["base", "./base", "link"] {
            let run = world.check("--fault offset", &format!("{RATCHET} --verdicts {name}"), 1);
            assert_has(run.stderr, &["is kept", "base.failed"]);
            let shard = world.check("", &format!("{RATCHET} --shard 1/2 --verdicts {name}"), 2);
            assert_has(shard.stderr, &["is the baseline"]);
        }
        for shard in [1, 2] {
            world.check("--fault offset", &format!("{RATCHET} --shard {shard}/2 --verdicts s{shard}"), 1);
        }
        world.run("corpus merge s1 s2 --verdicts base", 1);
        assert_eq!(world.read("base"), before);
        world.run("corpus merge base.failed", 1);

        world.add("c");
        world.check("", &format!("{RATCHET} --verdicts base"), 0);
        assert!(world.read("base").contains("c.hsaco") && !world.path("base.failed").exists());
    }

    fn a_proof_outlives_runs_that_skip_it() {
        let world = with_kernel(B0);
        let a0 = B0.replace("v_mul_lo_u32 v1, 3, v0", "v_lshl_add_u32 v1, v0, 1, v0");
        check(&world, &a0, "--verdicts base", 0);
        for _ in 0..2 {
            let report = check(&world, &a0, "--baseline base --changed-only --verdicts base --json", 0).json();
            let object = &report["objects"][0];
            assert_eq!((&object["status"], &object["proved_before"]), (&json!("unchanged"), &json!(true)));
        }
        let rushed = check(&world, &a0, &format!("{RATCHET} --time-limit 1e-9"), 3).stdout;
        assert_has(rushed, &["The checker changed and the output did not"]);
    }

    fn an_object_that_left_the_corpus_is_named() {
        let world = World::with_folder(&["gone", "kept"]);
        world.check("", "--verdicts base", 0);
        std::fs::remove_file(world.path("corpus/gone.hsaco")).unwrap();
        let report = world.check("", &format!("{RATCHET} --verdicts v"), 0).json();
        assert_eq!(report["departed"][0]["name"], "gone.hsaco");
        let text = world.run("corpus merge v --markdown m --html h", 0).stdout;
        for report in [text, world.read("m"), world.read("h")] {
            assert_has(report, &["1 object of the baseline left the corpus: gone.hsaco"]);
        }
    }

    fn a_released_baseline_ratchets_but_its_proofs_are_checked_again() {
        let world = released_baseline();
        let line = format!("corpus check corpus --outputs out {RATCHET} --changed-only");
        let output = world.run(&format!("{line} --json --verdicts new"), 0);
        assert_eq!(output.json()["summary"]["statuses"], json!({"proved": 1, "refuted": 1}));
        assert_has(output.stderr, &["another build of rjcheck"]);
        let header: Value = serde_json::from_str(world.read("new").lines().next().unwrap()).unwrap();
        assert_eq!(header["setup"]["options"]["models"]["gfx1250-strict"], json!(["policy=hardware"]));

        // As if that release had proved the wrong output.
        let unseen = world.read("base").replace(r#""findings":[{"#, r#""findings":[],"unseen":[{"#);
        world.write("base", unseen.replace("refuted", "proved"));
        assert_has(world.run(&line, 1).stdout, &["The checker changed and the output did not"]);
    }

    fn a_strict_object_is_held_only_to_the_hardware() {
        const FLAGS: usize = 48;
        let (world, mut bytes) = (World::new(), object("k", &format!("s_clause 0\n{}", LOAD.lines().last().unwrap())));
        let line = "corpus check corpus --outputs corpus";
        world.write("corpus/k.hsaco", &bytes);
        world.run(line, 1);
        bytes[FLAGS] = 0xeb;
        world.write("corpus/k.hsaco", &bytes);
        world.run(line, 0);
        world.run(&format!("{line} --model policy=default"), 1);
    }
}
