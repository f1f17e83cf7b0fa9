use super::*;
use std::fs;

const B0: &str = "tests/cases/ds2_load_address_overwritten/b0.s";
const GOOD: &str = "tests/cases/ds2_load_address_overwritten/good.s";

/// The arguments that check `side` of each reported miscompile, and the kinds of finding that its bad side may have.
fn cases(side: &str) -> Vec<(Vec<String>, Vec<Value>)> {
    let folders = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let cases: Vec<_> = (folders.filter(|folder| folder.is_dir()))
        .map(|folder| {
            let case: Value =
                serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
            let [b0, a0] = ["b0.s", side].map(|file| folder.join(file).display().to_string());
            let fixed = ["pair", &b0, &a0, "--json", "--dead", case["dead"].as_str().unwrap()];
            let flags = case["args"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
            (
                fixed.into_iter().chain(flags).map(str::to_owned).collect(),
                case["bad"].as_array().unwrap().clone(),
            )
        })
        .collect();
    assert!(cases.len() >= 43);
    cases
}

fn run(arguments: &[String], portable: bool) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rjcheck"));
    finish(command.args(arguments).envs(portable.then_some(("RJCHECK_PORTABLE", "1"))), b"")
}

#[test]
fn every_right_replacement_is_proved() {
    for (arguments, _) in cases("good.s") {
        let ran = run(&arguments, false);
        let report = ran.json();
        assert_eq!(
            (ran.status, &report["schema"], &report["verdict"]),
            (0, &1.into(), &"proved".into()),
            "{arguments:?}: {report:#}"
        );
    }
}

#[test]
fn every_reported_miscompile_is_refuted_for_its_reason() {
    for (arguments, kinds) in cases("bad.s") {
        let ran = run(&arguments, false);
        let report = ran.json();
        let findings = report["findings"].as_array().unwrap();
        assert!(
            ran.status == 1 && findings.iter().all(|finding| kinds.contains(&finding["kind"])),
            "{arguments:?}: {report:#}"
        );
        assert_eq!(run(&arguments, true).out, ran.out, "the portable path differs");
        for finding in findings.iter().filter(|finding| finding["kind"] == "value") {
            let replayed = shell(&format!("{} --json", finding["reproduce"].as_str().unwrap()));
            assert!(
                replayed.status == 1
                    && replayed.json()["findings"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .any(|again| again["counterexample"] == finding["counterexample"]),
                "{arguments:?}"
            );
        }
    }
}

#[test]
fn a_counterexample_shows_inputs_results_and_the_step_to_blame() {
    let case = "tests/cases/e5m3_ties_round_up";
    let text = rjcheck(&[
        "pair",
        &format!("{case}/b0.s"),
        &format!("{case}/bad.s"),
        "--dead",
        "v26-v31,s12-s13",
    ])
    .out;
    for part in [
        "REFUTED",
        "= 0x47880000  (69632.0)",
        "(all else 0)",
        "B0 ends  v6 = 0x000000f8  (65536.0",
        "A0 ends  v6 = 0x000000f9",
        "> v_",
        "replay   rjcheck pair",
    ] {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
    assert!(!text.contains('\u{1b}'));
}

#[test]
fn bad_input_gets_its_place_and_status_2() {
    let faults = [
        (
            "s_nop 0\n  ds_lode_b64 v[0:1], v2\n",
            &["standard input:2:3", "did you mean `ds_load_b64`"][..],
        ),
        ("ds_load_b64 v[1:2], v2", &["standard input:1:13"]),
        ("s_nop 0\n.long 0xd9d80000", &["standard input:2:"]),
        ("s\0_\0n\0", &["not UTF-8 text"]),
    ];
    for (text, parts) in faults {
        let ran = with_input(&["pair", B0, "-"], text);
        assert!(
            ran.status == 2
                && ran.out.is_empty()
                && parts.iter().all(|part| ran.err.contains(part)),
            "{}",
            ran.err
        );
    }
    let flags = [
        (["--dead", "v9-v2"], "v9-v2"),
        (["--set", "m0"], "NAME=VALUE"),
        (["--set", "scc=2"], "1 bits"),
        (["--set", "s0=1,s0=2"], "no entry state"),
        (["--allow", "anything"], "nan-payload"),
        (["--replay", "v0=1"], "v2[0]=8"),
    ];
    for (flag, part) in flags {
        let ran = rjcheck(&[&["pair", B0, GOOD], &flag[..]].concat());
        assert!(ran.status == 2 && ran.err.contains(part), "{}", ran.err);
    }
    assert!(rjcheck(&["pair", "missing.s", GOOD]).err.contains("missing.s"));
    assert_eq!(with_input(&["pair", "-", GOOD], "; nothing\n").status, 2);
    assert!(
        with_input(&["pair", B0, "-"], "s_nop 0\n".repeat(20_000))
            .err
            .contains("at most 16384 words")
    );
}

#[test]
fn an_instruction_without_semantics_is_undecided_by_name() {
    let ran = with_input(&["pair", B0, "-", "--json"], "s_movrels_b32 s0, s1");
    assert_eq!((ran.status, &ran.json()["verdict"]), (3, &"undecided".into()));
    assert!(ran.json()["undecided"][0].as_str().unwrap().contains("s_movrels_b32"));
}

#[test]
fn queries_are_written_out_on_request() {
    let (folder, case) = (tempfile::tempdir().unwrap(), "tests/cases/e5m3_ties_round_up");
    let sides = ["b0.s", "good.s"].map(|file| format!("{case}/{file}"));
    let ran = rjcheck(&[
        "pair",
        &sides[0],
        &sides[1],
        "--dead",
        "v26-v31,s12-s13",
        "--dump-smt",
        folder.path().to_str().unwrap(),
    ]);
    let queries: Vec<_> = fs::read_dir(folder.path())
        .unwrap()
        .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap())
        .collect();
    // Both bytes of all 32 lanes are one obligation.
    assert_eq!((ran.status, queries.len()), (0, 1));
    assert!(queries[0].ends_with("(check-sat)\n"));
    assert_eq!(
        rjcheck(&["pair", &sides[0], &sides[1], "--dead", "v26-v31,s12-s13", "--budget", "1"])
            .status,
        3
    );
}

#[test]
fn everyday_rewrites_get_their_verdicts() {
    let folder = tempfile::tempdir().unwrap();
    let b0 = folder.path().join("b0.s");
    for line in include_str!("pairs.jsonl").lines() {
        let pair: Value = serde_json::from_str(line).unwrap();
        std::fs::write(&b0, pair["b0"].as_str().unwrap()).unwrap();
        let mut arguments = vec!["pair", b0.to_str().unwrap(), "-", "--json"];
        arguments.extend(pair["args"].as_array().unwrap().iter().filter_map(Value::as_str));
        let report = with_input(&arguments, pair["a0"].as_str().unwrap()).json();
        assert_eq!(report["verdict"], pair["verdict"], "{}: {report}", pair["name"]);
    }
}

#[test]
fn a_model_file_may_be_a_pipe() {
    use rjcheck_corpus::probe::{ModelFile, Stored};
    let arguments = ["rule", "s_clause", "--model", "/dev/stdin"];
    let ran = with_input(&arguments, ModelFile::default().to_json());
    assert_eq!(ran.status, 0, "{}", ran.err);
}
