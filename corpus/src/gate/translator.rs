//! A translator's command line, and what came of running it on one object.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Digest, Error, Result, Scratch, Supervisor};
use crate::system::process::{self, End, Limits};

const INPUT: &str = "{input}";
const OUTPUT: &str = "{output}";
/// The arguments of `rj_dbt_translate`.
const ROCJITSU: &str = "{input} --input-target gfx1250 --output-target gfx1250 \
    --input-revision b0 --output-revision a0 --output-mode code-object";
/// How much is kept from each end of a long standard error.
const STDERR_END_BYTES: u64 = 512 << 10;

/// Why a translation gave no object.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the translator exited with status {status}")]
    Exit { status: i32, stderr: String },
    #[error("the translator was killed by signal {signal}")]
    Signal { signal: i32, stderr: String },
    #[error("the translator passed its time limit of {0} s")]
    Time(f64),
    #[error("the translator passed its memory limit of {} MiB", .0 >> 20)]
    Memory(u64),
    #[error("the translator wrote more than its memory limit")]
    Flood,
    #[error("the translator wrote an empty output")]
    Empty,
    /// To read a pipe or a device could take for ever.
    #[error("the translator left an output that is not a regular file")]
    Irregular,
    #[error("there is no output {}", .0.display())]
    Absent(PathBuf),
    #[error("cannot get the translation: {0}")]
    Io(#[from] io::Error),
}

impl Failure {
    pub fn stderr(&self) -> &str {
        match self {
            Self::Exit { stderr, .. } | Self::Signal { stderr, .. } => stderr,
            _ => "",
        }
    }

    /// The cause, with as much of the translator's own words as a report can show.
    pub fn describe(&self) -> String {
        const SHOWN: usize = 2000;
        let stderr = self.stderr().trim();
        match stderr.char_indices().nth(SHOWN) {
            _ if stderr.is_empty() => self.to_string(),
            Some((end, _)) => format!("{self}: {} ...", &stderr[..end]),
            None => format!("{self}: {stderr}"),
        }
    }
}

/// A program that translates one code object. It is run directly, never through a shell.
#[derive(Clone, Debug)]
pub struct Translator {
    program: PathBuf,
    arguments: Vec<String>,
    limits: Limits,
    pub(super) supervisor: &'static dyn Supervisor,
}

impl Translator {
    /// Reads a program's path, or a command with shell quoting. One without `{input}` gets the
    /// arguments of `rj_dbt_translate`. The object is read from `{output}`, else standard output.
    pub fn new(command: &str, limits: Limits, supervisor: &'static dyn Supervisor) -> Result<Self> {
        let bad = |cause: &str| Error::new(format!("translator {command:?}: {cause}"));
        let is_file = Path::new(command).is_file();
        let mut arguments = match is_file {
            true => vec![command.to_owned()],
            false => shlex::split(command).ok_or_else(|| bad("a quote is not closed"))?,
        };
        if arguments.is_empty() {
            return Err(bad("expected a program"));
        }
        let name = arguments.remove(0);
        // A file here comes before the search path, where an older build may be installed.
        let program = which::which(Path::new(".").join(&name))
            .or_else(|_| which::which(&name))
            .map_err(|_| bad(&format!("{name} is not an executable file")))?;
        let has_path = |word: &&String| word.contains(INPUT) || word.contains(OUTPUT);
        if arguments.iter().filter(has_path).any(|word| word.contains(char::is_whitespace)) {
            return Err(bad("a file name would become part of a script; pass it as an argument, \
                as in sh -c 'tool \"$1\"' sh {input}"));
        }
        if !arguments.iter().any(|word| word.contains(INPUT)) {
            arguments.extend(ROCJITSU.split(' ').map(str::to_owned));
        }
        Ok(Self { program, arguments, limits, supervisor })
    }

    /// The same translator, asked to check that a second pass changes nothing.
    pub fn verifying_idempotence(mut self) -> Self {
        let input = self.arguments.iter().position(|word| word.contains(INPUT));
        self.arguments.insert(input.unwrap_or(0), "--verify-idempotence".to_owned());
        self
    }

    /// Covers the program's own file, its arguments and its limits, but nothing that it loads.
    pub fn digest(&self) -> Result<Digest> {
        let fixed = [Digest::of_file(&self.program)?.to_string(), format!("{:?}", self.limits)];
        Ok(Digest::of_parts(fixed.iter().chain(&self.arguments)))
    }

    /// Translates an object that is in no file of its own.
    pub fn run_on(&self, object: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut input = Scratch::new(".hsaco", self.supervisor)?;
        input.file.write_all(object)?;
        self.run(input.path())
    }

    pub fn run(&self, input: &Path) -> Result<Vec<u8>, Failure> {
        // An absolute path cannot be taken for an option.
        let input = std::path::absolute(input)?;
        let (output, stderr) = (Scratch::new("", self.supervisor)?, tempfile::tempfile()?);
        let to_file = self.arguments.iter().any(|word| word.contains(OUTPUT));
        let words = self.arguments.iter();
        let mut command = Command::new(&self.program);
        command
            .args(words.map(|word| fill(word, input.as_os_str(), output.path().as_os_str())))
            .stdin(Stdio::null())
            .stdout(if to_file { stderr.try_clone()? } else { output.file.try_clone()? })
            .stderr(stderr.try_clone()?);
        let files = [&output.file, &stderr];
        let status = match process::run(&mut command, self.limits, &files, self.supervisor)? {
            End::Exited(status) => status,
            End::Time => return Err(Failure::Time(self.limits.time.as_secs_f64())),
            End::Memory => return Err(Failure::Memory(self.limits.memory)),
            End::Flood => return Err(Failure::Flood),
        };
        match (status.code(), status.signal().unwrap_or_default()) {
            (Some(0), _) => {}
            (Some(status), _) => return Err(Failure::Exit { status, stderr: ends(&stderr)? }),
            (None, signal) => return Err(Failure::Signal { signal, stderr: ends(&stderr)? }),
        }
        // It may have finished, or replaced the file, between two samples.
        let metadata = fs::metadata(output.path())?;
        if metadata.len() > self.limits.output() {
            return Err(Failure::Flood);
        } else if !metadata.is_file() {
            return Err(Failure::Irregular);
        }
        Some(fs::read(output.path())?).filter(|bytes| !bytes.is_empty()).ok_or(Failure::Empty)
    }
}

/// Replaces the placeholders in one pass, so that a path that spells one stays as it is.
fn fill(word: &str, input: &OsStr, output: &OsStr) -> OsString {
    let with_output =
        |part: &str| part.split(OUTPUT).map(OsStr::new).collect::<Vec<_>>().join(output);
    word.split(INPUT).map(with_output).collect::<Vec<_>>().join(input)
}

/// A file's text, without its middle if it is long.
fn ends(file: &File) -> io::Result<String> {
    let read = |start: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, start).map(|()| String::from_utf8_lossy(&bytes).into_owned())
    };
    match file.metadata()?.len() {
        length if length <= 2 * STDERR_END_BYTES => read(0, length),
        length => {
            let last = read(length - STDERR_END_BYTES, STDERR_END_BYTES)?;
            Ok(format!("{}\n...\n{last}", read(0, STDERR_END_BYTES)?))
        }
    }
}
