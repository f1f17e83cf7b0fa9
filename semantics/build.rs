//! Writes the `Op` enum, with a variant for each row of the instruction table.

use std::path::PathBuf;
use std::{env, fs, io};

/// In the order in which `isa/table.rs` loads them.
const FILES: [&str; 3] = ["scalar", "vector", "memory"];

fn main() -> io::Result<()> {
    // For the build id, which rjcheck-corpus computes. Watching an absolute path makes this run
    // again if the checkout is moved or copied with its `target`.
    let root = env::current_dir()?;
    println!("cargo::metadata=root={}", root.display());
    println!("cargo::rerun-if-changed={}", root.join("build.rs").display());
    let mut names = Vec::new();
    for file in FILES {
        let path = format!("src/isa/table/{file}.txt");
        println!("cargo::rerun-if-changed={path}");
        let text = fs::read_to_string(path)?;
        let rows = text.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_digit()));
        names.extend(rows.filter_map(|row| row.split_whitespace().nth(1)).map(str::to_uppercase));
    }
    let directory = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(PathBuf::from(directory).join("ops.rs"), format!("ops! {{ {} }}", names.join(" ")))
}
