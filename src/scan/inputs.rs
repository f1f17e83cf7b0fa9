//! The code objects among the files and folders that `scan` is given, and what could not be read.

use super::Args;
use crate::outcome::Failure;
use crate::terminal::{note, one_line};
use rjcheck_corpus::code_object::Identity;
use rjcheck_corpus::container::{self, Contents, Entry, Error};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// One code object among the inputs.
pub struct Found<'a> {
    path: &'a Path,
    index: usize,
    entry: &'a Entry<'a>,
    pub bytes: &'a [u8],
}

impl Found<'_> {
    /// As `corpus check` names it.
    pub fn name(&self) -> String {
        let index =
            if self.entry.name.is_empty() { String::new() } else { format!("#{}", self.index) };
        format!("{}{index}", self.path.display())
    }

    pub fn header(&self, id: Identity) -> (String, Value) {
        let Found { path, index, entry: Entry { name, target, .. }, bytes } = self;
        let (file, size) = (path.display().to_string(), bytes.len());
        let line = format!("{file}  {index}  {target}  {id}  {size} bytes  {name}");
        let value = json!({ "file": file, "index": index, "target": target, "id": id, "bytes": size, "name": name });
        (one_line(line.trim_end()) + "\n", value)
    }
}

/// Why a visitor did not finish with an object.
pub enum Stop {
    Unreadable(rjcheck_corpus::code_object::Error),
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// A file, or an object in one, that may hold gfx1250 code and was not read.
pub struct Unread {
    name: String,
    reason: String,
    /// It is damaged, or it was asked for and cannot be had.
    pub is_bad_input: bool,
}

impl Unread {
    pub fn line(&self) -> String {
        one_line(&format!("{}: {}", self.name, self.reason))
    }

    pub fn json(&self) -> Value {
        json!({ "file": self.name, "reason": self.reason })
    }
}

/// The paths under a folder, with one name for each file: its own if it is there, and else a link.
fn distinct_paths(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let (mut paths, mut seen) = (container::paths_under(folder)?, BTreeSet::new());
    paths.sort_by_cached_key(|path| path.is_symlink());
    paths.retain(|path| path.canonicalize().map_or(true, |file| seen.insert(file)));
    paths.sort();
    Ok(paths)
}

struct Walk<'a, V> {
    args: &'a Args,
    visit: V,
    visited: usize,
    unread: Vec<Unread>,
    /// Named files that are sound and hold nothing for gfx1250.
    passed_over: Vec<Unread>,
    /// They are unread unless a kpack archive is among the inputs.
    split_out: Vec<Unread>,
    has_kpack: bool,
}

impl<V: FnMut(Found) -> Result<(), Stop>> Walk<'_, V> {
    fn file(&mut self, path: &Path, is_named: bool) -> Result<(), Failure> {
        let contents = if is_named { Contents::open(path) } else { Contents::open_regular(path) };
        let error = match contents.and_then(|contents| self.objects(path, &contents, is_named)) {
            Ok(outcome) => return outcome,
            Err(error) => error,
        };
        let is_bad_input = match error {
            Error::NoDeviceCode(_) | Error::Processors(_) => false,
            Error::Io(_) | Error::Unrecognised | Error::LfsPointer => is_named,
            _ => true,
        };
        let list = match () {
            _ if is_bad_input || error.may_hide_code(path) => &mut self.unread,
            _ if error.is_split_out() => &mut self.split_out,
            _ if is_named => &mut self.passed_over,
            _ => return Ok(()),
        };
        list.push(Unread {
            name: path.display().to_string(),
            reason: error.to_string(),
            is_bad_input,
        });
        Ok(())
    }

    /// The outer error is the file's, and the inner one ends the command.
    fn objects(
        &mut self,
        path: &Path,
        contents: &Contents,
        is_named: bool,
    ) -> Result<Result<(), Failure>, Error> {
        let (wanted, mut count) = (self.args.selection.code_object_index, 0);
        self.has_kpack |= path.extension().is_some_and(|extension| extension == "kpack");
        for (index, entry) in contents.objects()?.enumerate() {
            let entry = &entry?;
            count += 1;
            let is_wanted = wanted.is_none_or(|wanted| wanted == index)
                && self.args.target.iter().all(|target| *target == entry.target);
            if is_wanted {
                let found = Found { path, index, entry, bytes: &entry.bytes()? };
                let name = found.name();
                match (self.visit)(found) {
                    Ok(()) => self.visited += 1,
                    Err(Stop::Failed(failure)) => return Ok(Err(failure)),
                    Err(Stop::Unreadable(error)) => {
                        use rjcheck_corpus::code_object::Error::NotAmdgpu;
                        let (reason, is_bad_input) = match error {
                            NotAmdgpu => {
                                ("is no machine code; it may be bitcode".to_owned(), false)
                            }
                            other => (other.to_string(), true),
                        };
                        self.unread.push(Unread { name, reason, is_bad_input });
                    }
                }
            }
            if wanted == Some(index) {
                return Ok(Ok(()));
            }
        }
        wanted.filter(|_| is_named).map_or(Ok(Ok(())), |index| Err(Error::Index { index, count }))
    }
}

/// Calls `visit` on each selected object, and returns what it could not read. It is an error if
/// that is everything.
pub fn each_object(
    args: &Args,
    visit: impl FnMut(Found) -> Result<(), Stop>,
) -> Result<Vec<Unread>, Failure> {
    let [unread, passed_over, split_out] = [(); 3].map(|()| Vec::new());
    let mut walk =
        Walk { args, visit, visited: 0, unread, passed_over, split_out, has_kpack: false };
    for input in &args.inputs {
        if input.is_dir() {
            let paths =
                distinct_paths(input).map_err(|error| crate::files::failure(input, error))?;
            paths.iter().try_for_each(|path| walk.file(path, false))?;
        } else {
            walk.file(input, true)?;
        }
    }
    let Walk { visited, mut unread, mut passed_over, split_out, has_kpack, .. } = walk;
    if has_kpack { &mut passed_over } else { &mut unread }.extend(split_out);
    if visited == 0 {
        let mut lines: Vec<_> = unread.iter().chain(&passed_over).map(Unread::line).collect();
        if lines.len() != 1 {
            lines.insert(0, "the inputs hold no such gfx1250 code object".to_owned());
        }
        return Err(Failure::new(lines.join("\n  ")));
    }
    passed_over.iter().for_each(|file| note(format_args!("passed over {}", file.line())));
    Ok(unread)
}
