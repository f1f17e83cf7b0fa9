//! Probes, with the emulator standing in for the hardware.

use crate::common::*;
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::launch::{Argument, Cause, Emulator, Error};
use rjcheck_corpus::probe::{Probe, Stored};
use rjcheck_equivalence::{Checker, FindingKind, Fragment, Options, Pair};
use rjcheck_semantics::model::{Class, Fact, Stepping};
use serde_json::json;
use std::process::Command;

fn all() -> impl Iterator<Item = Probe> {
    Probe::facts().flat_map(|fact| {
        [Stepping::B0, Stepping::A0]
            .into_iter()
            .flat_map(move |stepping| Probe::of_fact(fact, stepping))
    })
}

/// Launches the probe's code object as a user would. `None` if the reading gives it no result.
fn measure(probe: &Probe, object: &[u8], reading: &str) -> Option<Vec<Vec<u32>>> {
    let mut emulator = Emulator::new(probe.stepping);
    emulator.allow_lds_overrun = true;
    if reading != "default" {
        emulator.model.set(reading).unwrap();
    }
    let input =
        [buffer(probe.rows.concat(), u32::to_le_bytes).bytes(), &probe.extra.to_bytes()].concat();
    let mut arguments = [Argument::Buffer(input), zeros(64 * 32)];
    match launch("probe", [1, 1], 32).run(
        &CodeObject::parse(object).unwrap(),
        &emulator,
        &mut arguments,
    ) {
        Ok(_) => {
            Some(values(&arguments[1], u32::from_le_bytes).chunks(16).map(Vec::from).collect())
        }
        Err(Error::Fault(fault)) if matches!(fault.cause, Cause::Unmodelled(_)) => None,
        Err(error) => panic!("{}: {error}", probe.name),
    }
}

/// LLVM must make the same code and descriptor from the assembly as rjcheck wrote itself.
fn assembles_alike(probe: &Probe) {
    let folder = Folder::new();
    folder.write("kernel.s", probe.assembly());
    let in_folder = |program: &str, arguments: &str| {
        tool(Command::new(program).current_dir(&folder.0).args(arguments.split(' ')))
    };
    in_folder(
        "llvm-mc-22",
        "-triple=amdgcn-amd-amdhsa -mcpu=gfx1250 -filetype=obj kernel.s -o kernel.o",
    );
    in_folder("ld.lld-22", "-shared kernel.o -o kernel.hsaco");
    let [theirs, ours] = [folder.read("kernel.hsaco"), probe.code_object()].map(|bytes| {
        let image = CodeObject::parse(&bytes).unwrap().image;
        let kernel = &image.kernels[0];
        let code =
            image.bytes_at(kernel.entry()).unwrap()[..4 * probe.harness().words().len()].to_vec();
        (
            code,
            kernel.descriptor[..12].to_vec(),
            [&kernel.descriptor[48..52], &[kernel.descriptor[52] & 1]].concat(),
            kernel.descriptor[56..].to_vec(),
            kernel.metadata[".args"].clone(),
        )
    });
    assert!(
        theirs == ours,
        "{}: {:x?} against {:x?}",
        probe.name,
        (theirs.1, theirs.2, theirs.3),
        (ours.1, ours.2, ours.3)
    );
}

#[test]
fn every_assumption_has_a_probe() {
    let assumptions = Fact::all().filter(|fact| fact.class() == Class::Assumption);
    let missing: Vec<_> =
        assumptions.filter(|&fact| Probe::of_fact(fact, Stepping::B0).is_err()).collect();
    assert_eq!(missing, []);
}

#[test]
fn each_probe_recognises_each_reading() {
    for probe in all() {
        assembles_alike(&probe);
        assert_eq!(Probe::from_json(&probe.to_json()).unwrap(), probe);
        for (index, prediction) in probe.predictions.iter().enumerate() {
            let Some(measured) = measure(&probe, &probe.code_object(), &prediction.reading) else {
                assert!(prediction.is_open() && index > 0, "{}", prediction.reading);
                continue;
            };
            let followed = probe.conclude(&measured).unwrap().followed;
            assert_eq!(
                followed.contains(&prediction.reading.as_str()),
                !prediction.is_open(),
                "{}",
                prediction.reading
            );
            // Two readings that claim the same results must claim different values, or nothing is settled.
            let claims = |prediction: &rjcheck_corpus::probe::Prediction| {
                prediction.rows[0].map(|word| word.is_some())
            };
            let rivals = probe.predictions[..index]
                .iter()
                .filter(|other| claims(other) == claims(prediction));
            assert!(
                !probe.settles || rivals.into_iter().all(|other| other.rows != prediction.rows),
                "{}",
                prediction.reading
            );
        }
        assert_eq!(
            probe.conclude(&vec![vec![0x5a5a_5a5a; 16]; 32]).unwrap().followed,
            [""; 0],
            "{}",
            probe.name
        );
    }
}

#[test]
fn probes_break_no_stream_rule() {
    let checker = Checker::new(Options::default());
    for probe in all() {
        let pair =
            Pair::new(Fragment::parse("s_nop 0").unwrap(), Fragment::parse(&probe.body).unwrap());
        let findings = checker.check_briefly(&pair).unwrap().findings;
        let hazards: Vec<_> =
            findings.iter().filter(|finding| finding.kind == FindingKind::Hazard).collect();
        assert!(hazards.is_empty(), "{}: {hazards:?}", probe.name);
    }
}

const PACK: &str = "v_cvt_pk_fp8_f32 v0, v1, v2 clamp";

#[test]
fn a_measurement_reaches_the_verdict() {
    let folder = Folder::new();
    folder
        .rjcheck("probe write e5m3-negative pk-f16-denormals --out probes")
        .says(0, &["e5m3-negative=zero"]);
    let (body, rows) = ("probes/e5m3-negative/body.s", "probes/e5m3-negative/rows.txt");
    folder.write(
        "measured.txt",
        folder.rjcheck(&format!("run {body} {rows} --model e5m3-negative=zero")).ok(),
    );
    folder
        .rjcheck("probe read probes/e5m3-negative measured.txt")
        .says(0, &["follows e5m3-negative=zero"]);
    let pinned = format!("run {body} --pinned probes/e5m3-negative/pinned.json");
    folder
        .rjcheck(&pinned)
        .says(1, &["row 0, v10: 00007800 is pinned, but the emulator gives 00007878"]);
    folder.rjcheck(&format!("{pinned} --model probes/model.json")).says(0, &["0 of 32"]);

    folder
        .rjcheck("probe read probes/pk-f16-denormals probes/pk-f16-denormals/predicted-default.txt")
        .says(0, &["follows default"]);
    folder.write("b0.s", "v_cvt_pk_f16_f32 v0, v1, v2").write("pack.s", PACK);
    let check =
        |flags: &str| folder.rjcheck(&format!("pair b0.s b0.s --model probes/model.json {flags}"));
    check("").says(0, &["measured pk-f16-denormals on B0"]);
    assert_eq!(
        check("--json").json()["measured"],
        json!([{ "assumption": "pk-f16-denormals", "steppings": ["b0"] }])
    );
    assert_eq!(check("--json --model pk-f16-denormals=keep").json()["measured"], json!([]));
    folder
        .rjcheck("pair pack.s b0.s --model probes/model.json")
        .says(1, &["measured e5m3-negative=zero on B0"]);
}

#[test]
fn a_contradicted_assumption_is_not_taken_silently() {
    let folder = Folder::new();
    folder.rjcheck("probe write --all --out .").ok();
    folder
        .write("odd.txt", "5a5a5a5a 5a5a5a5a 0x5 0x5 0x5 0x5\r\n".repeat(32))
        .write("short.txt", "5a5a5a5a\n");
    folder
        .rjcheck("probe read ds2-collisions odd.txt")
        .says(1, &["follows none", "takes `any-order`"]);
    folder.rjcheck("model --model model.json").says(0, &["ds2-collisions=any-order  ("]);
    folder.rjcheck("probe read e5m3-negative odd.txt").says(1, &["follows none"]);
    folder.rjcheck("model --model model.json").says(2, &["e5m3-negative", "no reading"]);
    folder.rjcheck("model --model model.json --model e5m3-negative=default").ok();
    folder.rjcheck("probe read e5m3-negative short.txt").says(2, &["needs 32 rows"]);
    folder.rjcheck("probe write e5m3-negativ --out .").says(2, &["e5m3-negative"]);
    folder.rjcheck("probe write e5m3-nan --stepping a0 --out .").says(2, &["only B0"]);
    folder.rjcheck("model --model e5m3-nan/probe.json").says(2, &["rjcheck-model"]);
    folder.rjcheck("model --model absent.json").says(2, &["absent.json"]);
}

/// These texts are version 1 as it was released. They must never be edited.
#[test]
fn files_of_version_1_still_open() {
    let model = r#"{"format": "rjcheck-model", "version": 1, "measurements": [
        {"fact": "e5m3-negative", "reading": "zero", "stepping": "b0", "settled": true}]}"#;
    let resources =
        r#""stepping": "b0", "resources": {"mode": 192, "lds_bytes": 4096, "vgprs": 128}"#;
    let pinned = format!(
        r#"{{"format": "rjcheck-pinned-rows", "version": 1, "probe": "p", {resources}, "rows": [{{"input": [3212836864, 0, 0, 0], "output": [0]}}]}}"#
    );
    let manifest = format!(
        r#"{{"format": "rjcheck-probe", "version": 1, "name": "p", "fact": null, "scope": "", "settles": false, {resources}, "body": "",
        "outputs": 1, "rows": [[0, 0, 0, 0]], "predictions": [{{"reading": "default", "rows": [[7{}]]}}]}}"#,
        ", null".repeat(15)
    );
    let folder = Folder::new();
    folder
        .write("model.json", model)
        .write("later.json", model.replace(": 1,", ": 2,"))
        .write("old.json", pinned)
        .write("probe.json", manifest);
    folder
        .write("body.s", PACK.replace("v0, v1, v2", "v10, v4, v5"))
        .write("measured.txt", "00000007");
    folder.rjcheck("run body.s --pinned old.json --model model.json").says(0, &["0 of 1"]);
    folder.rjcheck("probe read . measured.txt").says(0, &["follows default"]);
    folder.rjcheck("model --model later.json").says(2, &["version 2"]);
}

/// Writes the probes of a refuted pair, and checks that a machine would tell its sides apart.
fn tells_apart(b0: &str, a0: &str, flags: &str) {
    let folder = Folder::new();
    folder.write("b0.s", b0).write("a0.s", a0);
    folder.rjcheck(&format!("probe pair b0.s a0.s --out . {flags}")).ok();
    let results = ["b0", "a0"].map(|side| {
        let manifest = String::from_utf8(folder.read(&format!("{side}/probe.json"))).unwrap();
        let probe = Probe::from_json(&manifest).unwrap();
        assembles_alike(&probe);
        assert_eq!(folder.read(&format!("{side}/rows.bin"))[512..], probe.extra.to_bytes());
        let object = folder.read(&format!("{side}/kernel.hsaco"));
        let measured = measure(&probe, &object, "default").unwrap();
        let column: String = measured.iter().map(|row| format!("{:08x}\n", row[0])).collect();
        folder.write("measured.txt", &column);
        folder.rjcheck(&format!("probe read {side} measured.txt")).says(0, &["follows default"]);
        folder
            .rjcheck(&format!("run {side}/body.s --pinned {side}/pinned.json"))
            .says(0, &["0 of 32"]);
        column
    });
    assert_ne!(results[0], results[1], "{b0}");
}

#[test]
fn reported_miscompiles_become_kernels() {
    let cases = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    for name in [
        "e5m3_ties_round_up",
        "e5m3_pack_clobbers_vcc",
        "ds2_load_address_overwritten",
        "ds2_incoming_bank_ignored",
        "wmma_f16_rounded_twice",
        "cluster_scalar_base_misencoded",
        "tensor_mask_clear_leaks",
    ] {
        let read = |file: &str| std::fs::read_to_string(cases.join(name).join(file)).unwrap();
        let case: serde_json::Value = serde_json::from_str(&read("case.json")).unwrap();
        let flags = case["args"].as_array().into_iter().flatten().filter_map(|flag| flag.as_str());
        let dead = format!("--dead={}", case["dead"].as_str().unwrap_or(""));
        tells_apart(&read("b0.s"), &read("bad.s"), &flags.fold(dead, |all, flag| all + " " + flag));
    }
}

#[test]
fn counterexamples_in_memory_become_kernels() {
    let moved = "global_load_b32 v0, v[2:3], off\ns_wait_idle\nv_add_nc_u64 v[2:3], v[2:3], 4";
    // The A0 side is the B0 side with one edit.
    for (b0, old, new) in [
        ("global_load_b32 v0, v[2:3], off offset:-5000", "-5000", "4"),
        ("s_mov_b64 s[2:3], s[0:1]\ns_load_b32 s4, s[2:3], 0x8", "0x8", "0x10"),
        ("global_store_b32 v0, v1, s[0:1]", "b32", "b16"),
        ("global_store_b32 v[2:3], v0, off\nglobal_store_b32 v[4:5], v1, off", "v1,", "v0,"),
        ("global_atomic_add_u32 v[2:3], v0, off", "v0,", "v1,"),
        ("s_barrier_signal -1\ns_barrier_wait -1\nds_load_b32 v0, v1", "v1", "v1 offset:4"),
        ("buffer_load_b32 v0, v1, s[0:3], null offen", "offen", "offen offset:4"),
        ("scratch_load_b32 v0, v1, off offset:1000", "1000", "4"),
        ("scratch_store_b32 off, v0, s0", "b32", "b8"),
        ("v_lshlrev_b32 v1, 8, v3\nscratch_load_b32 v0, v1, off", ", off", ", off offset:4"),
        (moved, ", 4", ", 8"),
    ] {
        let b0 = format!("{b0}\ns_wait_idle");
        tells_apart(&b0, &b0.replace(old, new), "");
    }
}

#[test]
fn what_no_kernel_can_show_is_refused() {
    for (b0, a0, reason) in [
        ("v_nop", "v_nop", "the pair is proved"),
        ("s_barrier_signal -1", "s_nop 0", "only to other waves"),
        ("s_mov_b32 s0, 0", "s_mov_b32 s0, src_flat_scratch_base_lo", "where the machine puts"),
        (
            "v_mov_b64 v[2:3], 8\nglobal_store_b8 v[2:3], v0, off",
            "v_mov_b64 v[2:3], 8",
            "global_store_b8",
        ),
    ] {
        let folder = Folder::new();
        folder.write("b0.s", b0).write("a0.s", a0);
        folder.rjcheck("probe pair b0.s a0.s --out .").says(2, &[reason]);
    }
}
