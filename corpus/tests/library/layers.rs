//! The top folders of `src/` use each other in one direction only.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;
use rjcheck_corpus::container::files_under;

/// Each may use those before it.
const FOLDERS: [&str; 4] = ["system", "objects", "running", "gate"];

/// The first step of each path that leaves a module this deep for the crate's root. A group, as in
/// `crate::{..}`, and the root itself under another name give an empty step.
fn uses(source: &str, depth: usize) -> BTreeSet<String> {
    let path =
        Regex::new(&format!(r"\b(?:crate|super(?:::super){{{}}})(?:::(\w*)| as )", depth - 1))
            .unwrap();
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let steps = code.flat_map(|line| path.captures_iter(line));
    steps.map(|found| found.get(1).map_or("", |step| step.as_str()).to_owned()).collect()
}

#[test]
fn no_folder_uses_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in files_under(&root).unwrap().iter().filter(|file| **file != root.join("lib.rs")) {
        let module = file.strip_prefix(&root).unwrap();
        let rank = FOLDERS.iter().position(|folder| module.starts_with(folder));
        let allowed =
            &FOLDERS[..=rank.unwrap_or_else(|| panic!("{module:?} is in no known folder"))];
        let depth = module.iter().count() - usize::from(module.ends_with("mod.rs"));
        // A name that lib.rs re-exports is refused too, since it would hide its folder.
        for used in uses(&fs::read_to_string(file).unwrap(), depth) {
            assert!(allowed.contains(&&*used), "{module:?} uses crate::{used}");
        }
    }
}

#[test]
fn every_way_to_the_root_is_seen() {
    let source = "use crate::gate::Cache;\nuse crate::{a, b};\n// crate::comment\n\
        use super::sibling;\nsuper::super::running::run();";
    assert_eq!(Vec::from_iter(uses(source, 2)), ["", "gate", "running"]);
}
