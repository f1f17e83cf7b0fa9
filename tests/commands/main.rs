//! `rjcheck pair`, `rule` and `model`, as scripts use them.

mod endings;
mod limits;
mod manual;
mod pair;
mod rule;
mod text;

use serde_json::Value;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }
}

fn finish(command: &mut Command, input: &[u8]) -> Ran {
    let piped = command
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    // The command may end without reading its input.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), out, err }
}

fn with_input(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    finish(Command::new(env!("CARGO_BIN_EXE_rjcheck")).args(arguments), input.as_ref())
}

fn rjcheck(arguments: &[&str]) -> Ran {
    with_input(arguments, "")
}

/// A script with `rjcheck` on its path, to be run in `folder`. `$ROOT` is the project.
fn script(folder: &Path, text: &str) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_rjcheck")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    // The tests may have been started with Ctrl-C ignored.
    let mut command = Command::new("env");
    command.args(["--default-signal=INT", "bash", "-c", &format!("cd \"$0\"; {text}")]).arg(folder);
    command.env("PATH", path).env("ROOT", env!("CARGO_MANIFEST_DIR")).env("TMPDIR", folder);
    command
}

/// Runs a command line that a report or a page of the docs prints.
fn shell(line: &str) -> Ran {
    let script = format!("rjcheck() {{ \"$0\" \"$@\"; }}; {line}");
    finish(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_rjcheck")]), b"")
}

/// The text of each fenced block of `page` that opens with `fence`.
fn blocks<'a>(page: &'a str, fence: &str) -> Vec<&'a str> {
    page.split(fence).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
fn the_model_lists_each_fact_and_takes_alternatives() {
    let facts = rjcheck(&["model", "--json", "--model", "policy=hardware"]).json();
    let fact = |name: &str| {
        facts["facts"].as_array().unwrap().iter().find(|fact| fact["name"] == name).unwrap().clone()
    };
    assert_eq!(
        (&fact("clause")["origin"], &fact("clause")["enforced"]),
        (&"policy".into(), &false.into())
    );
    assert_eq!(fact("wmma-k128")["origin"], "hardware");
    assert_eq!(fact("e5m3-negative")["readings"][1]["name"], "zero");
    let text = rjcheck(&["model"]).out;
    assert!(text.contains("evidence disputed") && text.contains("e5m3-negative=zero"), "{text}");
    let wrong = rjcheck(&["model", "--model", "e5m3-negativ=zero"]);
    assert!(wrong.status == 2 && wrong.err.contains("e5m3-negative"), "{}", wrong.err);
}
