//! The objects that a run covers: a packaged extraction, a folder, or the semantic tests.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::extraction::Sums;
use super::{Digest, Error, Failure, Result, Translator};
use crate::container::{self, Contents};

/// A file with such a name is an input whatever it holds, so that a damaged one fails.
const OBJECT_EXTENSIONS: [&str; 4] = ["hsaco", "co", "hipfb", "kpack"];

/// One code object to translate.
#[derive(Clone, Debug)]
pub struct Input {
    pub digest: Digest,
    /// `None` in an extraction, where the digest gives the path.
    place: Option<Box<Place>>,
}

#[derive(Clone, Debug)]
struct Place {
    /// Relative to the corpus.
    path: PathBuf,
    /// Which of a container's objects, or `None` for the file itself.
    index: Option<usize>,
}

impl Input {
    fn path(&self) -> PathBuf {
        let packaged = || format!("objects/{}.hsaco", self.digest).into();
        self.place.as_ref().map_or_else(packaged, |place| place.path.clone())
    }

    fn index(&self) -> Option<usize> {
        self.place.as_ref()?.index
    }

    /// The path within the corpus, with `#N` for an object inside a container.
    pub fn name(&self) -> String {
        let index = self.index().map(|index| format!("#{index}")).unwrap_or_default();
        format!("{}{index}", self.path().display())
    }

    /// This object's counterpart in a folder of outputs.
    pub(super) fn output_in(&self, folder: &Path) -> Result<Vec<u8>, Failure> {
        let nested = folder.join(self.path());
        let flat = self.place.is_none().then(|| folder.join(format!("{}.hsaco", self.digest)));
        let found = [Some(nested.clone()), flat].into_iter().flatten().find(|path| path.exists());
        let path = found.ok_or(Failure::Absent(nested))?;
        read(&path, self.index()).map_err(|error| std::io::Error::other(error).into())
    }
}

/// A copy, not a map: the translator could change the file between hashing and checking.
fn read(path: &Path, index: Option<usize>) -> Result<Vec<u8>> {
    let read = || -> Result<Vec<u8>, container::Error> {
        let contents = Contents::open(path)?;
        match index {
            Some(index) => Ok(container::select(&contents, index)?.bytes()?.into_owned()),
            None => Ok(contents.to_vec()),
        }
    };
    read().map_err(Error::at(path))
}

#[derive(Debug)]
enum Inputs {
    Packaged(Sums),
    Found(Vec<Input>),
}

/// A non-empty list of inputs, in an order that every machine agrees on.
#[derive(Debug)]
pub struct Corpus {
    root: PathBuf,
    inputs: Inputs,
    /// Files in a folder that hold no gfx1250 code.
    pub other_files: usize,
}

impl Corpus {
    /// A packaged extraction if `root` has `manifests/SHA256SUMS`, and otherwise a folder.
    pub fn open(root: &Path, allow_incomplete: bool) -> Result<Self> {
        let (sums, summary) = (root.join("manifests/SHA256SUMS"), root.join("summary.json"));
        if sums.exists() {
            let sums = Sums::read(&sums)?;
            if summary.exists() {
                sums.require_complete(&summary, allow_incomplete)?;
            }
            return Ok(Self::new(root, Inputs::Packaged(sums)));
        }
        let (mut inputs, mut other_files) = (Vec::new(), 0);
        for path in files_in(root)? {
            let named = path.extension().is_some_and(|e| OBJECT_EXTENSIONS.iter().any(|o| e == *o));
            match objects_in(root, &path) {
                Ok(found) => inputs.extend(found),
                Err(error) if error.is_irrelevant() && !named => other_files += 1,
                Err(_) => inputs.push(damaged(root, path)),
            }
        }
        if inputs.is_empty() {
            return Err(Error::at(root)("holds no gfx1250 code object"));
        }
        Ok(Self { other_files, ..Self::new(root, Inputs::Found(inputs)) })
    }

    fn new(root: &Path, inputs: Inputs) -> Self {
        Self { root: root.to_owned(), inputs, other_files: 0 }
    }

    /// The objects that a `SHA256SUMS` file lists, in order of digest.
    pub fn packaged(root: &Path, sums: &Path) -> Result<Self> {
        Ok(Self::new(root, Inputs::Packaged(Sums::read(sums)?)))
    }

    /// Code object 0 of each test's program, which is the one path that ends in `build/bin/NAME`.
    pub fn programs(root: &Path, tests: &[String]) -> Result<Self> {
        let files = files_in(root)?;
        let program = |name: &String| {
            let end = Path::new("build/bin").join(name);
            let found: Vec<_> = files.iter().filter(|path| path.ends_with(&end)).collect();
            let [path] = found[..] else {
                let (end, count) = (end.display(), found.len());
                return Err(Error::at(root)(format!("expected one {end}, found {count}")));
            };
            let first = objects_in(root, path).ok().and_then(|inputs| inputs.into_iter().next());
            Ok(first.unwrap_or_else(|| damaged(root, path.clone())))
        };
        Ok(Self::new(root, Inputs::Found(tests.iter().map(program).collect::<Result<_>>()?)))
    }

    pub fn inputs(&self) -> impl ExactSizeIterator<Item = Result<Input>> {
        let count = match &self.inputs {
            Inputs::Packaged(sums) => sums.count,
            Inputs::Found(inputs) => inputs.len(),
        };
        (0..count).map(|index| match &self.inputs {
            Inputs::Packaged(sums) => Ok(Input { digest: sums.get(index)?, place: None }),
            Inputs::Found(inputs) => Ok(inputs[index].clone()),
        })
    }

    /// The least of these digests that no input has.
    pub(super) fn lacks(&self, digests: impl Iterator<Item = Digest>) -> Result<Option<Digest>> {
        let mut absent: BTreeSet<_> = digests.collect();
        for input in self.inputs() {
            absent.remove(&input?.digest);
        }
        Ok(absent.pop_first())
    }

    /// Covers every input's name and contents.
    pub(super) fn digest(&self) -> Result<Digest> {
        let mut fault = None;
        let inputs = self.inputs().map_while(|input| input.map_err(|e| fault = Some(e)).ok());
        let part = |input: Input| [input.digest.as_ref(), input.name().as_bytes()].concat();
        let digest = Digest::of_parts(inputs.map(part));
        fault.map_or(Ok(digest), Err)
    }

    /// An input's bytes, checked against its digest.
    pub(super) fn load(&self, input: &Input) -> Result<Vec<u8>> {
        let path = self.root.join(input.path());
        let bytes = read(&path, input.index())?;
        match Digest::of(&bytes) {
            digest if digest == input.digest => Ok(bytes),
            digest => Err(Error::at(&path)(format!(
                "input SHA-256 mismatch: expected {}, found {digest}",
                input.digest
            ))),
        }
    }

    pub(super) fn translate(
        &self,
        input: &Input,
        bytes: &[u8],
        translator: &Translator,
    ) -> Result<Vec<u8>, Failure> {
        match input.index() {
            Some(_) => translator.run_on(bytes),
            None => translator.run(&self.root.join(input.path())),
        }
    }
}

/// The files under `root`, relative to it. Links count, since to skip one would pass it unchecked.
fn files_in(root: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(root).map_err(Error::at(root))?;
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name() {
        let path = match &entry {
            Ok(entry) if entry.file_type().is_file() => Some(entry.path()),
            Ok(_) => None,
            // What a link to an ancestor leads to is listed already.
            Err(error) if error.loop_ancestor().is_some() => None,
            Err(error) => Some(error.path().ok_or_else(|| Error::at(root)(error))?),
        };
        files.extend(path.and_then(|path| path.strip_prefix(root).ok()).map(Path::to_owned));
    }
    Ok(files)
}

fn objects_in(root: &Path, path: &Path) -> Result<Vec<Input>, container::Error> {
    let contents = Contents::open(&root.join(path))?;
    let entries = container::supported_entries(&contents)?;
    let input = |(index, entry): (usize, &container::Entry)| {
        let bytes = entry.bytes()?;
        let is_whole_file = std::ptr::eq(&*bytes, &*contents);
        let place = Place { path: path.to_owned(), index: (!is_whole_file).then_some(index) };
        Ok(Input { digest: Digest::of(&bytes), place: Some(Box::new(place)) })
    };
    entries.iter().enumerate().map(input).collect()
}

/// An input that fails with its own reason when its turn comes.
fn damaged(root: &Path, path: PathBuf) -> Input {
    let digest = Digest::of_file(&root.join(&path)).unwrap_or(Digest::of(&[]));
    Input { digest, place: Some(Box::new(Place { path, index: None })) }
}
