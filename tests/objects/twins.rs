//! Kernels from clang, Triton and IREE, with model-labelled right and wrong translations.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::container;
use rjcheck_corpus::validation::validate;
use rjcheck_equivalence::Verdict;
use rjcheck_equivalence::program::{Scan, Status, Validator, scan};
use serde::Deserialize;

use crate::{assert_none, check, path, read, shortfall};

#[derive(Deserialize)]
struct Source {
    b0: String,
    good: Vec<String>,
    bad: Vec<Fault>,
    instructions: usize,
    rewrites: BTreeMap<String, usize>,
}

#[derive(Deserialize)]
struct Fault {
    path: String,
    fault: String,
    kernel: String,
}

fn manifest() -> Vec<Source> {
    serde_json::from_slice(&twin("manifest.json")).unwrap()
}

fn twin(name: &str) -> Vec<u8> {
    read(&format!("twins/{name}"))
}

fn scanned(object: &[u8]) -> Scan {
    scan(&CodeObject::parse(object).unwrap().image, &Default::default(), None).unwrap()
}

#[test]
fn good_twins_prove_with_the_right_counts() {
    for source in manifest() {
        for name in &source.good {
            let report = check(&twin(&source.b0), &twin(name));
            assert_none([shortfall(name, &report, "proved")]);
            assert_eq!(report.summary.rewrites, source.rewrites.values().sum::<usize>(), "{name}");
            assert_eq!(report.summary.instructions, source.instructions, "{name}");
            assert_eq!(scanned(&twin(name)).verdict(), Verdict::Proved, "{name}");
        }
    }
}

#[test]
fn bad_twins_are_refuted_in_their_kernel() {
    let mut results = Vec::new();
    for source in manifest() {
        for Fault { path, fault, kernel } in &source.bad {
            let kind = match fault.as_str() {
                "b0-left-in" => "illegal",
                "missing-nops" | "missing-wait" => "hazard",
                "branch-target" | "trampoline-return" | "too-few-vgprs" | "float-mode" => "layout",
                _ => "value",
            };
            let mut report = check(&twin(&source.b0), &twin(path));
            report.findings.retain(|finding| finding.remark.kernel.as_ref() == Some(kernel));
            results.push(shortfall(path, &report, kind));
        }
    }
    assert_none(results);
}

#[test]
fn scan_decodes_every_object_and_container() {
    let files =
        ["twins", "containers"].map(|folder| container::files_under(&path(folder)).unwrap());
    let mut objects = 0;
    for file in files.concat() {
        let bytes = std::fs::read(&file).unwrap();
        for entry in container::supported_entries(&bytes).unwrap_or_default() {
            let scan = scanned(&entry.bytes().unwrap());
            let mut items = scan.kernels.iter().flat_map(|kernel| &kernel.items);
            assert!(items.all(|item| item.status != Status::Undecided), "{file:?}");
            assert!(scan.undecoded == 0 && scan.instructions > 0, "{file:?}");
            objects += 1;
        }
    }
    assert_eq!(objects, 109);
}

#[test]
fn scan_counts_what_the_compilers_wrote() {
    let mut counted = BTreeMap::new();
    for source in manifest() {
        let scan = scanned(&twin(&source.b0));
        assert_eq!((scan.instructions, scan.verdict()), (source.instructions, Verdict::Refuted));
        scan.mnemonics
            .into_iter()
            .for_each(|(name, count)| *counted.entry(name).or_insert(0) += count);
    }
    let rows =
        include_str!("twins/mnemonics.tsv").lines().skip(1).filter_map(|row| row.split_once('\t'));
    assert_eq!(counted, rows.map(|(name, count)| (name, count.parse().unwrap())).collect());
}

#[test]
fn a_fault_in_data_names_the_kernels_that_use_it() {
    let mut a0 = twin("hip_calls/good-inline.hsaco");
    let table = a0.windows(8).position(|bytes| bytes == [3, 6, 1, 4, 7, 2, 5, 0]).unwrap();
    a0[table] ^= 1;
    let report = check(&twin("hip_calls/b0.hsaco"), &a0);
    assert_none([shortfall("table", &report, "layout")]);
    assert_eq!(report.findings[0].remark.kernel.as_deref(), Some("call_direct"));
}

#[test]
fn damage_anywhere_never_panics_and_is_seldom_proved() {
    let validator = Validator::new(Default::default());
    let mut random = rand_pcg::Pcg64::seed_from_u64(4);
    let mut proved = 0;
    for round in 0..600 {
        let mut files = [twin("hip_calls/b0.hsaco"), twin("hip_calls/good-trampoline.hsaco")];
        // Past the metadata note lie the tables, descriptors, code and headers.
        let file = &mut files[round % 2];
        for _ in 0..24 {
            let at = random.random_range(0xa10..file.len() + 0x238) % file.len();
            file[at] = random.random();
        }
        let outcome = validate(&validator, &files[0], &files[1], &Default::default());
        proved += usize::from(outcome.is_ok_and(|done| done.report.verdict == Verdict::Proved));
    }
    assert!(proved < 30, "{proved}");
}
