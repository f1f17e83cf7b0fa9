//! A scratch folder with a corpus, policy files and the stand-in, in which `rjcheck` runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rjcheck_corpus::gate::Digest;
use rjcheck_corpus::qualify::{FloatMode, Kernel};
use rjcheck_semantics::isa::assemble;
use serde_json::{Value, json};

use crate::stand_in;

/// One rewrite, whose destination overlaps its address.
pub const LOAD: &str = "ds_load_2addr_b32 v[0:1], v0 offset0:1 offset1:2
    s_wait_dscnt 0
    global_store_b64 v2, v[0:1], s[0:1]";
/// One rewrite, which the stand-in gets right only up to regrouping.
pub const WMMA: &str = "v_wmma_f32_16x16x128_fp8_fp8 v[0:7], v[8:23], v[24:39], v[0:7]
    global_store_b128 v40, v[0:3], s[0:1]";

pub fn object(name: &str, body: &str) -> Vec<u8> {
    let words = assemble(&format!("{body}\ns_endpgm")).unwrap().words;
    Kernel { name: name.to_owned(), words, vgprs: 48, sgprs: 8, float_mode: FloatMode::Default }
        .to_elf()
}

/// The digest of the `LOAD` kernel with this name.
pub fn digest(name: &str) -> String {
    Digest::of(&object(name, LOAD)).to_string()
}

/// An expected-failures or expected-rewrites file.
pub fn policy(key: &str, entries: Value) -> String {
    let file = json!({"schema_version": 1, "target": "gfx1250", "input_revision": "b0",
        "output_revision": "a0", key: entries});
    file.to_string()
}

pub fn pins(name: &str, count: Value) -> String {
    policy("expected_rewrites", json!({digest(name): {"instructions_requiring_rewrite": count}}))
}

pub fn refusal() -> Value {
    json!({"kind": "translation-error", "reason": "known gap", "returncode": 3,
        "stderr_regex": r"legalization \.text\+0x10"})
}

pub struct World(tempfile::TempDir);

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn new() -> Self {
        let world = Self(tempfile::tempdir().unwrap());
        world.link_stand_in("bin");
        world
    }

    /// With `corpus/NAME.hsaco` for each name, holding a `LOAD` kernel of that name.
    pub fn with_folder(names: &[&str]) -> Self {
        let world = Self::new();
        names.iter().for_each(|name| world.add(name));
        world
    }

    /// As `with_folder`, laid out as a packaged extraction.
    pub fn with_extraction(names: &[&str]) -> Self {
        let (world, mut sums) = (Self::new(), Vec::new());
        for name in names {
            let path = format!("objects/{}.hsaco", digest(name));
            world.write(&format!("corpus/{path}"), object(name, LOAD));
            sums.push(format!("{}  {path}\n", digest(name)));
        }
        sums.sort();
        world.write("corpus/manifests/SHA256SUMS", sums.concat());
        world
    }

    pub fn link_stand_in(&self, folder: &str) {
        fs::create_dir_all(self.path(folder)).unwrap();
        let link = self.path(folder).join(stand_in::NAME);
        std::os::unix::fs::symlink(std::env::current_exe().unwrap(), link).unwrap();
    }

    pub fn add(&self, name: &str) {
        self.write(&format!("corpus/{name}.hsaco"), object(name, LOAD));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// A command with rjcheck and the stand-in on its path, and its own temporary folder.
    pub fn command(&self, program: &str) -> Command {
        let rjcheck = Path::new(env!("CARGO_BIN_EXE_rjcheck")).parent().unwrap();
        let (own, rest) = (self.path("bin"), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("TMPDIR", self.0.path());
        command.env("PATH", format!("{}:{}:{rest}", own.display(), rjcheck.display()));
        command
    }

    pub fn rjcheck(&self, line: &str) -> Command {
        let mut command = self.command("rjcheck");
        command.args(shlex::split(line).unwrap());
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> Output {
        finish(&mut self.rjcheck(line), status)
    }

    /// `corpus check --json` over `corpus`, with the stand-in given `stand_in_flags`.
    #[track_caller]
    pub fn check(&self, stand_in_flags: &str, flags: &str, status: i32) -> Output {
        self.run(&check_line(stand_in_flags, flags), status)
    }

    /// The processes that the stand-in says it left.
    pub fn children(&self) -> Vec<PathBuf> {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        let ids = log.lines().filter_map(|line| line.strip_prefix("child "));
        ids.map(|id| Path::new("/proc").join(id)).collect()
    }
}

pub fn check_line(stand_in_flags: &str, flags: &str) -> String {
    format!("corpus check corpus --json --translator '{} {stand_in_flags}' {flags}", stand_in::NAME)
}

#[track_caller]
pub fn finish(command: &mut Command, status: i32) -> Output {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{stdout:.4000}\n{stderr}");
    Output { stdout, stderr }
}

impl Output {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The entries of `objects`, by name without `.hsaco`.
    pub fn objects(&self) -> BTreeMap<String, Value> {
        let name = |object: &Value| object["name"].as_str().unwrap().replace(".hsaco", "");
        self.json()["objects"].as_array().unwrap().iter().map(|o| (name(o), o.clone())).collect()
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
