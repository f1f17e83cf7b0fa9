//! The code objects among the files and folders that `scan` is given, and what could not be read.

use super::ScanQuestion;
use crate::report::scan::object_name;
use crate::{ObjectHeader, Result, ScanDetails, Unread};
use rjcheck_corpus::code_object::Identity;
use rjcheck_corpus::container::{self, Contents, Entry, Error, Objects};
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
    pub fn header(&self, id: Identity) -> ObjectHeader {
        let Found { path, index, entry, bytes } = *self;
        let (target, name) = (entry.target.clone(), entry.name.clone());
        ObjectHeader {
            file: path.display().to_string(),
            index,
            target,
            id,
            bytes: bytes.len(),
            name,
        }
    }
}

/// Why a visitor did not finish with an object.
pub enum Stop {
    Unreadable(rjcheck_corpus::code_object::Error),
    Failed(crate::Error),
}

impl From<crate::Error> for Stop {
    fn from(failure: crate::Error) -> Self {
        Self::Failed(failure)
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
    question: &'a ScanQuestion,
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
    fn file(&mut self, path: &Path, is_named: bool) -> Result<()> {
        let contents = if is_named { Contents::open(path) } else { Contents::open_regular(path) };
        let outcome = contents.and_then(|it| self.objects(path, it.objects()?, is_named));
        self.settle(path, is_named, outcome)
    }

    /// Puts a file that could not be read on the right list.
    fn settle(
        &mut self,
        path: &Path,
        is_named: bool,
        read: Result<Result<()>, Error>,
    ) -> Result<()> {
        let error = match read {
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
            file: path.display().to_string(),
            reason: error.to_string(),
            is_bad_input,
        });
        Ok(())
    }

    /// The outer error is the file's, and the inner one ends the command.
    fn objects(
        &mut self,
        path: &Path,
        objects: Objects,
        is_named: bool,
    ) -> Result<Result<()>, Error> {
        let (wanted, mut count) = (self.question.code_object_index, 0);
        self.has_kpack |= path.extension().is_some_and(|extension| extension == "kpack");
        for (index, entry) in objects.enumerate() {
            rjcheck_semantics::cancel::checkpoint();
            let entry = &entry?;
            count += 1;
            let is_wanted = wanted.is_none_or(|wanted| wanted == index)
                && self.question.target.iter().all(|target| *target == entry.target);
            if is_wanted {
                let found = Found { path, index, entry, bytes: &entry.bytes()? };
                let file = object_name(&path.display().to_string(), index, &entry.name);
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
                        self.unread.push(Unread { file, reason, is_bad_input });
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
    question: &ScanQuestion,
    visit: impl FnMut(Found) -> Result<(), Stop>,
) -> Result<ScanDetails> {
    let [unread, passed_over, split_out] = [(); 3].map(|()| Vec::new());
    let mut walk =
        Walk { question, visit, visited: 0, unread, passed_over, split_out, has_kpack: false };
    for (number, input) in question.inputs.iter().enumerate() {
        match input.binary_path() {
            Some(folder) if folder.is_dir() => {
                let paths = distinct_paths(folder).map_err(crate::Error::at(folder.display()))?;
                paths.iter().try_for_each(|path| walk.file(path, false))?;
            }
            Some(path) => walk.file(path, true)?,
            None => {
                let role = format!("input {number}");
                let (bytes, name) = (input.binary(&role)?, PathBuf::from(input.binary_name(&role)));
                let read = Objects::in_memory(&bytes).and_then(|it| walk.objects(&name, it, true));
                walk.settle(&name, true, read)?;
            }
        }
    }
    let Walk { visited, mut unread, mut passed_over, split_out, has_kpack, .. } = walk;
    if has_kpack { &mut passed_over } else { &mut unread }.extend(split_out);
    if visited == 0 {
        let mut lines: Vec<_> = unread.iter().chain(&passed_over).map(Unread::line).collect();
        if lines.len() != 1 {
            lines.insert(0, "the inputs hold no such gfx1250 code object".to_owned());
        }
        return Err(crate::Error::new(lines.join("\n  ")));
    }
    Ok(ScanDetails { unread, passed_over, ..ScanDetails::default() })
}
