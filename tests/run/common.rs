//! What the tests of `run` and `probe` share.

use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::launch::{Argument, Emulator, Launch};
use rjcheck_semantics::model::Stepping;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn object_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/objects/twins").join(name)
}

/// Runs a tool that must succeed, and returns what it printed.
pub fn tool(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A relocatable gfx1250 object, from C.
pub fn compile(source: &Path, flags: &[&str]) -> Vec<u8> {
    let target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", "-O2", "-c", "-o-"];
    tool(Command::new("clang-22").args(target).args(flags).arg(source))
}

pub fn launch(kernel: &str, grid: [u32; 2], items: u32) -> Launch {
    let mut launch = Launch::new(kernel);
    (launch.grid, launch.workgroup) = ([grid[0], grid[1], 1], Some([items, 1, 1]));
    launch
}

/// The arguments as the kernel leaves them.
pub fn run(
    object: &[u8],
    stepping: Stepping,
    launch: &Launch,
    arguments: &[Argument],
) -> Vec<Argument> {
    let (object, mut arguments) = (CodeObject::parse(object).unwrap(), arguments.to_vec());
    let outcome = launch.run(&object, &Emulator::new(stepping), &mut arguments);
    outcome.unwrap_or_else(|error| panic!("{} on {stepping}: {error}", launch.kernel));
    arguments
}

pub fn buffer<T, const N: usize>(
    values: impl IntoIterator<Item = T>,
    bytes: fn(T) -> [u8; N],
) -> Argument {
    Argument::Buffer(values.into_iter().flat_map(bytes).collect())
}

pub fn zeros(bytes: usize) -> Argument {
    Argument::Buffer(vec![0; bytes])
}

pub fn int(value: usize) -> Argument {
    Argument::Value((value as u32).to_le_bytes().into())
}

pub fn values<T, const N: usize>(argument: &Argument, value: fn([u8; N]) -> T) -> Vec<T> {
    argument.bytes().as_chunks().0.iter().copied().map(value).collect()
}
