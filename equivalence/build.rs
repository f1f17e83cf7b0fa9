//! Lists the files in `rules/`, so that adding a bundled rule is adding a file.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    // For the build id, which rjcheck-corpus computes. Watching an absolute path makes this run
    // again if the checkout is moved or copied with its `target`.
    let root = env::current_dir()?;
    println!("cargo::metadata=root={}", root.display());
    println!("cargo::rerun-if-changed={}", root.join("build.rs").display());
    println!("cargo::rerun-if-changed=rules");
    let mut names = Vec::new();
    for entry in fs::read_dir("rules")? {
        let file = entry?.file_name();
        names.extend(file.to_str().and_then(|file| file.strip_suffix(".rule")).map(str::to_owned));
    }
    names.sort();
    let row = |name: &String| {
        format!(
            "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/rules/{name}.rule\"))),\n"
        )
    };
    let list = format!("&[\n{}]", names.iter().map(row).collect::<String>());
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("rules.rs"), list)
}
