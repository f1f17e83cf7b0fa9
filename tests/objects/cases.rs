//! The labelled cases in `tests/misses` and `tests/cases`, through the command.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use rjcheck_equivalence::{Dead, Fragment};
use rjcheck_semantics::isa::{Banks, Register, Sgpr, Vgpr};
use serde_json::Value;

use crate::assert_none;
use crate::toolchain::{build, run};

#[derive(serde::Deserialize)]
struct Case {
    bad: Vec<String>,
    dead: String,
    args: Vec<String>,
    #[serde(default)]
    object: bool,
    #[serde(default)]
    may_be_undecided: bool,
    #[serde(default)]
    warning_only: bool,
}

/// Each case of `folder`, with each translation that it has.
fn translations(folder: &str) -> Vec<(Case, PathBuf)> {
    let folders = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let files = folders.flat_map(|entry| {
        let folder = entry.unwrap().path();
        ["good.s", "bad.s"].map(|name| folder.join(name))
    });
    let case = |file: &Path| {
        serde_json::from_slice(&std::fs::read(file.with_file_name("case.json")).unwrap()).unwrap()
    };
    files.filter(|file| file.is_file()).map(|file| (case(&file), file)).collect()
}

fn report(command: &str, files: [&Path; 2], flags: &[String]) -> Value {
    let mut rjcheck = Command::new(env!("CARGO_BIN_EXE_rjcheck"));
    serde_json::from_slice(
        &rjcheck.arg(command).args(files).args(flags).arg("--json").output().unwrap().stdout,
    )
    .unwrap()
}

fn object_report(objects: [Vec<u8>; 2], flags: &[String]) -> Value {
    let files = objects.map(|bytes| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        file
    });
    report("object", [files[0].path(), files[1].path()], flags)
}

fn link(source: &Path) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let [object, linked] = ["object", "linked"].map(|name| folder.path().join(name));
    let target = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-filetype=obj", "-o"];
    run(Command::new("llvm-mc-22").args(target).args([&object, source]));
    run(Command::new("ld.lld-22").args(["-shared", "-o"]).args([&linked, &object]));
    std::fs::read(linked).unwrap()
}

#[test]
fn every_subtle_fault_gets_its_label() {
    let all = translations("tests/misses");
    assert!(all.len() > 120);
    let shortfalls = all.par_iter().map(|(case, file)| {
        let b0 = file.with_file_name("b0.s");
        let report = match case.object {
            true => object_report([link(&b0), link(file)], &case.args),
            false => report(
                "pair",
                [&b0, file],
                &[&case.args[..], &[format!("--dead={}", case.dead)]].concat(),
            ),
        };
        let findings = report["findings"].as_array().unwrap();
        let is_met = match report["verdict"].as_str().unwrap() {
            "proved" => {
                file.ends_with("good.s") || case.warning_only && report["warnings"][0].is_object()
            }
            _ if file.ends_with("good.s") || case.warning_only => false,
            "undecided" => case.may_be_undecided,
            _ => {
                case.bad.is_empty()
                    || findings.iter().any(|it| case.bad.iter().any(|kind| it["kind"] == **kind))
            }
        };
        (!is_met).then(|| format!("{}: {report:#}", file.display()))
    });
    assert_none(shortfalls.collect::<Vec<_>>());
}

#[test]
fn a_far_branch_through_a_live_pair_is_one_finding() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/misses/far_branch_s8");
    let report = object_report(["b0.s", "bad.s"].map(|name| link(&folder.join(name))), &[]);
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 1, "{report:#}");
    assert!(findings[0]["message"].as_str().unwrap().contains("s8, which is live"));
}

fn fragment(file: &Path) -> Fragment {
    Fragment::parse(&std::fs::read_to_string(file).unwrap()).unwrap()
}

/// The registers that `fragments` name, each VGPR in every bank.
fn named(fragments: &[Fragment]) -> BTreeSet<Register> {
    let instructions = fragments.iter().flat_map(|it| it.instructions());
    let accesses = instructions
        .flat_map(|(_, it)| [0, 0x55, 0xaa, 0xff].map(|banks| it.accesses(Banks(banks))));
    accesses.flatten().flat_map(|access| access.registers()).collect()
}

/// A kernel that runs `fragment` in any state. Then it calls a pointer, where all spacing must be
/// paid, and uses each of the `live` registers.
fn kernel_around(fragment: &Fragment, live: &BTreeSet<Register>, private: u32) -> Vec<u8> {
    let mut source = "kernel k\n".to_owned();
    for (mask, offset, width) in [(0xff, 0, 8), (1, 23, 1), (1, 25, 1)] {
        writeln!(source, "s_and_b32 s97, s96, {mask}\nv_nop\nv_nop\ns_setreg_b32 hwreg(1, {offset}, {width}), s97").unwrap();
    }
    source += "s_nop 0\n";
    fragment.words().iter().for_each(|word| writeln!(source, ".long {word:#x}").unwrap());
    for link in [30, 31].into_iter().filter(|&it| live.contains(&Register::Sgpr(Sgpr(it)))) {
        writeln!(source, "s_mov_b32 s{}, s{link}", link + 64).unwrap();
    }
    source += "s_swap_pc_i64 s[30:31], s[98:99]\ns_wait_idle\n";
    if live.contains(&Register::Scc) {
        source += "s_cbranch_scc1 1f\ns_sleep 0x8000\n1:\n";
    }
    source += "s_cbranch_execz 1f\ns_sleep 0x8000\n1: s_mov_b32 exec_lo, -1\n";
    for &register in live {
        source += &match register {
            Register::Vgpr(Vgpr(number @ ..1024)) => {
                format!(
                    "s_set_vgpr_msb {}\nds_store_b32 v{1}, v{1}\n",
                    (number >> 8) * 5,
                    number & 255
                )
            }
            Register::Sgpr(Sgpr(link @ (30 | 31))) => {
                format!("s_set_vgpr_msb 0\nv_mov_b32 v0, s{}\nds_store_b32 v0, v0\n", link + 64)
            }
            Register::Sgpr(sgpr) => {
                format!("s_set_vgpr_msb 0\nv_mov_b32 v0, {sgpr}\nds_store_b32 v0, v0\n")
            }
            _ => continue,
        };
    }
    writeln!(
        source,
        "s_endpgm\nf: s_set_pc_i64 s[30:31]\n.data\n.quad f\ndescriptor k, 1024, {private}"
    )
    .unwrap();
    build(&source, &[])
}

#[test]
fn a_kernel_around_a_pair_does_not_contradict_it() {
    let all: Vec<_> = ["tests/cases", "tests/misses"]
        .into_iter()
        .flat_map(translations)
        .filter(|it| !it.0.object)
        .collect();
    let verdicts = all.par_iter().map(|(case, file)| {
        let dead: Dead = case.dead.parse().unwrap();
        let fragments = [&file.with_file_name("b0.s"), file].map(|file| fragment(file));
        let live = &named(&fragments) - &dead.registers;
        let b0 = kernel_around(&fragments[0], &live, if dead.scratch { 0 } else { 256 });
        // A kernel has no way to declare a precondition.
        let flags = case
            .args
            .iter()
            .take_while(|flag| !flag.starts_with("--set"))
            .cloned()
            .collect::<Vec<_>>();
        let report = object_report([b0, kernel_around(&fragments[1], &live, 256)], &flags);
        let is_wrong = match report["verdict"].as_str().unwrap() {
            _ if flags != case.args => false,
            "proved" => file.ends_with("bad.s") && !case.warning_only,
            "refuted" => file.ends_with("good.s"),
            _ => false,
        };
        (
            report["verdict"] == "undecided",
            is_wrong.then(|| format!("{}: {:#}", file.display(), report["findings"])),
        )
    });
    let (undecided, shortfalls): (Vec<_>, Vec<_>) = verdicts.unzip();
    assert_none(shortfalls);
    assert!(10 * undecided.iter().filter(|&&it| it).count() < all.len(), "too many are undecided");
}
