//! Runs LLVM's tools on many instructions at a time.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

const TARGET: [&str; 2] = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250"];

/// Follows each input, so that outputs line up with inputs even where LLVM rejects one.
const MARKER: (&str, u32) = ("s_sethalt 0x1234", 0xbf82_1234);

/// Whether LLVM names the halves of a VGPR.
#[derive(Clone, Copy)]
pub enum Halves {
    True16,
    Fake16,
}

impl Halves {
    fn flag(self) -> &'static str {
        match self {
            Halves::True16 => "--mattr=+real-true16",
            Halves::Fake16 => "--mattr=-real-true16",
        }
    }
}

fn run(tool: &str, arguments: &[&str], input: &Path) -> String {
    let output = Command::new(tool).args(arguments).arg(input).output();
    let output =
        output.unwrap_or_else(|error| panic!("cannot run {tool}; install llvm-22: {error}"));
    assert!(output.status.code().is_some(), "{tool} crashed");
    String::from_utf8(output.stdout).unwrap()
}

fn mc(arguments: &[&str], text: &str) -> String {
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, text).unwrap();
    run("llvm-mc-22", &[&TARGET, arguments].concat(), input.path())
}

/// The first line printed for each of `count` inputs.
fn answers(output: &str, count: usize) -> Vec<Option<&str>> {
    let lines: Vec<&str> =
        output.lines().map(str::trim).filter(|line| !line.starts_with('.')).collect();
    let groups = lines.split_inclusive(|line| line.starts_with(MARKER.0));
    let answers: Vec<_> = groups.map(|group| (group.len() > 1).then(|| group[0])).collect();
    assert_eq!(answers.len(), count, "llvm-mc stopped early");
    answers
}

/// The text of the first instruction in each list of words.
pub fn disassemble(inputs: &[Vec<u32>]) -> Vec<Option<String>> {
    let mut text = String::new();
    for words in inputs.iter().flat_map(|words| [words.as_slice(), &[MARKER.1]]) {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        writeln!(text, "{bytes:?}").unwrap();
    }
    let output = mc(&["--disassemble", Halves::True16.flag()], &text);
    let tidy = |line: &str| {
        let code = line.split(';').next().unwrap_or_default();
        code.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    answers(&output, inputs.len()).into_iter().map(|line| line.map(tidy)).collect()
}

/// The words of each line.
pub fn assemble(lines: &[String], halves: Halves) -> Vec<Option<Vec<u32>>> {
    let text: String = lines.iter().flat_map(|line| [line, "\n", MARKER.0, "\n"]).collect();
    let output = mc(&["--show-encoding", halves.flag()], &text);
    let words = |line: &str| {
        let list = line.split_once("encoding: [")?.1.trim_end_matches(']');
        let byte = |item: &str| u8::from_str_radix(item.strip_prefix("0x")?, 16).ok();
        let bytes = list.split(',').map(byte).collect::<Option<Vec<u8>>>()?;
        Some(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    };
    answers(&output, lines.len()).into_iter().map(|line| words(line?)).collect()
}

/// What `llvm-objdump -d` prints for the object that this text assembles to.
pub fn objdump(text: &str, halves: Halves) -> String {
    let object = tempfile::NamedTempFile::new().unwrap();
    mc(&["--filetype=obj", "-o", object.path().to_str().unwrap(), Halves::True16.flag()], text);
    run("llvm-objdump-22", &["-d", halves.flag()], object.path())
}
