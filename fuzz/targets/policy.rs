//! Every file that the gate reads: policies, waivers, lists, manifests and verdicts.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use rjcheck_corpus::gate::{
    Baseline, Corpus, Policy, Selection, Verdicts, Waivers, semantic_tests,
};

/// Holds the objects that the seeds name.
static CORPUS: LazyLock<Corpus> = LazyLock::new(|| {
    let sums = concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/policy/SHA256SUMS");
    Corpus::packaged(Path::new(""), sums.as_ref()).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path();
    std::fs::write(path, bytes).unwrap();
    let tests = ["demo_test".to_owned()];
    let errors = [
        Policy::read(&CORPUS, Some(path), None).err(),
        Policy::read(&CORPUS, None, Some(path)).err(),
        Policy::default().pin_tests(path, &tests, &CORPUS).err(),
        Selection::new(&CORPUS, path).err(),
        Waivers::read(path, &CORPUS).err(),
        semantic_tests(path).err(),
        Corpus::packaged(Path::new(""), path).err(),
        Baseline::read(path).err(),
        Verdicts::open(path).err(),
    ];
    for error in errors.into_iter().flatten() {
        assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
    }
});
