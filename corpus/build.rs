//! Digests the sources of the three libraries, so that one build does not trust another's verdicts.
//!
//! The other two say through their `links` key where their sources are, so this works alike in a
//! checkout and among unpacked packages.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

const CRATES: [&str; 3] =
    ["DEP_RJCHECK_SEMANTICS_ROOT", "DEP_RJCHECK_EQUIVALENCE_ROOT", "CARGO_MANIFEST_DIR"];

/// What a crate is compiled from. `cargo package` rewrites the manifest, so that is left out.
fn sources(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    ["build.rs", "src", "rules"]
        .map(|name| root.join(name))
        .into_iter()
        .filter(|path| path.exists())
}

/// Covers the name and the contents of each file, but not where its crate lies.
pub fn digest(roots: &[PathBuf]) -> io::Result<String> {
    // Editors leave hidden files beside the sources.
    let is_shown = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut hasher = Sha256::new();
    for (index, root) in roots.iter().enumerate() {
        let walk = |path| WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown);
        for entry in sources(root).flat_map(walk) {
            let path = entry?.into_path();
            if path.is_file() {
                let name = path.strip_prefix(root).map_err(io::Error::other)?;
                hasher.update([index as u8]);
                hasher.update(Sha256::digest(name.as_os_str().as_encoded_bytes()));
                hasher.update(Sha256::digest(fs::read(&path)?));
            }
        }
    }
    Ok(hex::encode(hasher.finalize()))
}

fn main() -> io::Result<()> {
    let root = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .ok_or_else(|| io::Error::other(format!("{name} is not set")))
    };
    let roots = CRATES.into_iter().map(root).collect::<io::Result<Vec<_>>>()?;
    if let Some(root) = roots.iter().find(|root| !root.join("src/lib.rs").is_file()) {
        return Err(io::Error::other(format!("{} holds no sources", root.display())));
    }
    for path in roots.iter().flat_map(|root| sources(root)) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    println!("cargo::rustc-env=RJCHECK_SOURCES={}", digest(&roots)?);
    Ok(())
}
