//! The build id follows the sources, and nothing else.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use rjcheck_corpus::gate::BUILD_ID;

#[expect(dead_code, reason = "its `main` is for cargo")]
#[path = "../../build.rs"]
mod build;

const FILES: [&str; 4] = ["build.rs", "src/lib.rs", "src/isa/table/scalar.txt", "rules/a.rule"];

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// The digest of two crates in a new folder, after `change`.
fn digest_after(change: impl Fn(&[PathBuf; 2])) -> String {
    let folder = tempfile::tempdir().unwrap();
    let roots = ["one", "two"].map(|name| folder.path().join(name));
    for root in &roots {
        FILES.iter().for_each(|file| write(&root.join(file), "text"));
    }
    change(&roots);
    build::digest(&roots).unwrap()
}

#[test]
fn it_is_of_this_checkout() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let roots = ["semantics", "equivalence", "corpus"].map(|name| workspace.join(name));
    let digest = build::digest(&roots).unwrap();
    assert_eq!(BUILD_ID, format!("{} {digest}", env!("CARGO_PKG_VERSION")));
}

#[test]
fn every_change_of_a_source_alters_it() {
    let mut seen = HashSet::from([digest_after(|_| ())]);
    for (index, file) in (0..2).flat_map(|index| FILES.map(|file| (index, file))) {
        let changes: [fn(&Path); 3] = [
            |path| write(path, "test"),
            |path| fs::remove_file(path).unwrap(),
            |path| fs::rename(path, path.with_file_name("src").with_extension("x")).unwrap(),
        ];
        // A build script under another name is none.
        for change in &changes[..if file == "build.rs" { 2 } else { 3 }] {
            assert!(seen.insert(digest_after(|roots| change(&roots[index].join(file)))), "{file}");
        }
    }
}

#[test]
fn its_place_its_tests_and_what_packaging_rewrites_do_not() {
    let others = ["Cargo.toml", "tests/main.rs", "src/.lib.rs.swp"];
    let changed = digest_after(|[root, _]| others.iter().for_each(|it| write(&root.join(it), "")));
    assert_eq!(changed, digest_after(|_| ()));
}
