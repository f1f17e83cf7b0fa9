//! The two commands, as a user runs them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::toolchain::build;
use crate::{path, read};

struct Run {
    status: i32,
    text: String,
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    fn expect(self, status: i32, part: &str) -> Run {
        assert!(
            self.status == status && self.text.contains(part),
            "exit {}: {}",
            self.status,
            self.text
        );
        self
    }
}

/// Runs in the folder of the test objects, with `TMP` standing for `scratch`.
fn rjcheck(scratch: &Path, line: &str) -> Run {
    let arguments =
        line.split_whitespace().map(|word| word.replace("TMP", scratch.to_str().unwrap()));
    let output = Command::new(env!("CARGO_BIN_EXE_rjcheck"))
        .current_dir(path(""))
        .args(arguments)
        .output()
        .unwrap();
    Run {
        status: output.status.code().unwrap(),
        text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    }
}

#[test]
fn a_failing_site_is_named_and_fails_again_as_a_pair() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| rjcheck(folder.path(), line);
    let line = "object twins/hip_lds/b0.hsaco twins/hip_lds/bad-wrong-bank.hsaco";
    let report = run(&format!("{line} --json --write-sites TMP")).expect(1, "refuted").json();
    let finding = &report["findings"][0];
    assert_eq!((&finding["kind"], &finding["kernel"]), (&"value".into(), &"two_banks".into()));
    assert_eq!(finding["object"], report["objects"][0]["b0"]);
    for (side, first) in [("b0", "ds_store_2addr_b32"), ("a0", "ds_store_b32")] {
        assert_eq!(finding[side]["offset"], finding[side]["listing"][0]["offset"]);
        assert!(finding[side]["listing"][0]["text"].as_str().unwrap().starts_with(first));
    }
    assert_eq!(report["summary"]["kernels"]["refuted"], 1);
    let flags = std::fs::read_to_string(folder.path().join("site-1/flags")).unwrap();
    run(&format!("pair TMP/site-1/b0.s TMP/site-1/a0.s {flags} --json")).expect(1, "\"value\"");
    run(line).expect(1, "two_banks of fnv1a64:");
    run(&format!("{line} --kernel pair_sums")).expect(0, "PROVED");
}

#[test]
fn objects_are_listed_extracted_and_selected() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| rjcheck(folder.path(), line);
    let listed =
        run("scan containers/libkernels.so --extract TMP --json").expect(0, "gfx1250").json();
    let name = listed["objects"][1]["id"].as_str().unwrap().replace(':', "-") + ".hsaco";
    assert!(
        std::fs::read(folder.path().join(name)).unwrap() == read("twins/hip_fp8_wmma/b0.hsaco")
    );

    let line = "object containers/libkernels.so twins/hip_fp8_wmma/good-inline.hsaco";
    run(line).expect(0, "1: fnv1a64:");
    run(&format!("{line} --code-object-index 1")).expect(0, "PROVED");
    run(&format!("{line} --code-object-index 0")).expect(2, "different kernels");
    run(&format!("{line} --code-object-index 2")).expect(2, "it holds 2");
    run(&format!("{line} --kernel absent")).expect(2, "no kernel is named `absent`");
    let both =
        run("object containers/libkernels.so containers/libkernels.so --json").expect(1, "illegal");
    assert_eq!(both.json()["objects"].as_array().unwrap().len(), 2);
    run("scan containers --target MI455X:xnack+ --list").expect(0, "compressed.hipfb");
    run("scan containers --target gfx942").expect(2, "gfx942 is another processor");
}

#[test]
fn scan_reports_forms_hazards_and_policy() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| rjcheck(folder.path(), line);
    let barred = build("kernel k\ns_barrier_signal_isfirst -3\ns_endpgm\ndescriptor k", &[]);
    std::fs::write(folder.path().join("barred"), barred).unwrap();
    run("scan TMP").expect(1, "barrier-isfirst, no rule");
    let report = run("scan twins/hip_e5m3_fp4 --json").expect(1, "refuted").json();
    assert_eq!((&report["instructions"], &report["undecoded"]), (&102.into(), &0.into()));
    assert_eq!(report["mnemonics"]["v_cvt_f32_fp8"], 2);
    let findings = report["findings"].as_array().unwrap();
    for (kernel, kind, fact, policy) in [
        ("e5m3_round_trip", "illegal", "e5m3", false),
        ("fp4_32x16", "illegal", "wmma-m32", false),
        ("block16_scales", "hazard", "wmma-done", true),
        ("half_result", "hazard", "setreg-lead", true),
    ] {
        let matches = |f: &Value| {
            f["kernel"] == kernel && f["kind"] == kind && f["fact"] == fact && f["policy"] == policy
        };
        assert!(findings.iter().any(matches), "{fact}");
    }
    run("scan twins/hip_lds/b0.hsaco").expect(1, "ds2-align (policy), rule ds_2addr");
    run("scan twins/hip_lds/good-inline.hsaco").expect(0, "A0 can run all of it");
    run("scan twins/triton_attention/native-strict.hsaco").expect(0, "gfx1250-strict");
    run("scan twins/triton_attention/native-strict.hsaco --model policy=default")
        .expect(1, "(policy)");
}

#[test]
fn bad_input_gets_a_message() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| rjcheck(folder.path(), line);
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    run("scan TMP").expect(2, "no such gfx1250 code object");
    write("short", &read("twins/hip_lds/good-inline.hsaco")[..6000]);
    write("empty", &[]);
    write("garbled", &build("kernel k\n.long 0xffffffff\ndescriptor k", &[]));
    run("object twins/hip_lds/b0.hsaco TMP/short").expect(2, "short: truncated or corrupt");
    run("object TMP/empty twins/hip_lds/b0.hsaco").expect(2, "empty: not a code object");
    run("object TMP/absent TMP/empty").expect(2, "absent: No such file");
    run("object twins/hip_lds/b0.hsaco twins/hip_calls/good-inline.hsaco")
        .expect(2, "different kernels");
    run("scan TMP").expect(2, "short: truncated or corrupt");
    assert_eq!(run("scan TMP/garbled --json").expect(3, "undecided").json()["undecoded"], 1);
    std::fs::File::create(folder.path().join("huge")).unwrap().set_len(17 << 30).unwrap();
    run("scan TMP/huge").expect(2, "over the limit of 16 GiB");
}
