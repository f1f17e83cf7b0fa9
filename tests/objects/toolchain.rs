//! Builds code objects with LLVM 22.

use std::path::Path;
use std::process::Command;

const MACROS: &str = include_str!("macros.s");

/// Runs a tool that must succeed, and returns what it printed.
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A relocatable object, assembled with each of `symbols` defined.
pub fn assemble(source: &str, symbols: &[&str]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [MACROS, source].concat()).unwrap();
    run(Command::new("llvm-mc-22")
        .args([
            "-triple=amdgcn-amd-amdhsa",
            "-mcpu=gfx1250",
            "-mattr=+real-true16",
            "-filetype=obj",
        ])
        .args(symbols.iter().map(|symbol| format!("--defsym={symbol}=1")))
        .arg(file.path()))
}

/// A linked object with no symbols but the exported ones.
pub fn build(source: &str, symbols: &[&str]) -> Vec<u8> {
    build_with(source, symbols, &["--strip-all"])
}

/// An object that is linked with these `flags`.
pub fn build_with(source: &str, symbols: &[&str], flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let [object, linked] = ["object", "linked"].map(|name| Path::join(folder.path(), name));
    std::fs::write(&object, assemble(source, symbols)).unwrap();
    run(Command::new("ld.lld-22").args(flags).args(["-shared", "-o"]).args([&linked, &object]));
    std::fs::read(linked).unwrap()
}
