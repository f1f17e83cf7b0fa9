//! The objects that a run covers: a packaged extraction, a folder, or the semantic tests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::extraction::Sums;
use super::store::{Held, Store};
use super::{Digest, Error, Failure, Result, Translator};
use crate::objects::container;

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
    store: Store,
    /// Files in a folder that hold no gfx1250 code.
    pub other_files: usize,
    /// Those of them whose kernels were split out into a kpack archive.
    pub split_out: Vec<PathBuf>,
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
        let (mut inputs, store) = (Vec::new(), Store::default());
        let (mut other_files, mut split_out) = (0, Vec::new());
        for path in files_in(root)? {
            match objects_in(&store, root, &path) {
                Ok(found) => inputs.extend(found),
                // It is an input whatever it holds, so that it fails.
                Err(error)
                    if container::is_named_as_object(&path) || error.may_hide_code(&path) =>
                {
                    inputs.push(damaged(root, path));
                }
                Err(error) => {
                    other_files += 1;
                    split_out.extend(error.is_split_out().then_some(path));
                }
            }
        }
        if inputs.is_empty() {
            return Err(Error::at(root)("holds no gfx1250 code object"));
        }
        Ok(Self { store, other_files, split_out, ..Self::new(root, Inputs::Found(inputs)) })
    }

    fn new(root: &Path, inputs: Inputs) -> Self {
        let (root, store) = (root.to_owned(), Store::default());
        Self { root, inputs, store, other_files: 0, split_out: Vec::new() }
    }

    /// The objects that a `SHA256SUMS` file lists, in order of digest.
    pub fn packaged(root: &Path, sums: &Path) -> Result<Self> {
        Ok(Self::new(root, Inputs::Packaged(Sums::read(sums)?)))
    }

    /// Code object 0 of each test's program, which is the one path that ends in `build/bin/NAME`.
    pub fn programs(root: &Path, tests: &[String]) -> Result<Self> {
        let (files, store) = (files_in(root)?, Store::default());
        let program = |name: &String| {
            let end = Path::new("build/bin").join(name);
            let found: Vec<_> = files.iter().filter(|path| path.ends_with(&end)).collect();
            let [path] = found[..] else {
                let (end, count) = (end.display(), found.len());
                return Err(Error::at(root)(format!("expected one {end}, found {count}")));
            };
            let first =
                objects_in(&store, root, path).ok().and_then(|inputs| inputs.into_iter().next());
            Ok(first.unwrap_or_else(|| damaged(root, path.clone())))
        };
        let inputs = Inputs::Found(tests.iter().map(program).collect::<Result<_>>()?);
        Ok(Self { store, ..Self::new(root, inputs) })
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
        Ok(self.absent(digests)?.pop_first())
    }

    pub(super) fn absent(&self, digests: impl Iterator<Item = Digest>) -> Result<BTreeSet<Digest>> {
        let mut absent: BTreeSet<_> = digests.collect();
        for input in self.inputs() {
            absent.remove(&input?.digest);
        }
        Ok(absent)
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
        let bytes = self.store.read(&path, input.index())?;
        match Digest::of(&bytes) {
            digest if digest == input.digest => Ok(bytes),
            digest => Err(Error::at(&path)(format!(
                "input SHA-256 mismatch: expected {}, found {digest}",
                input.digest
            ))),
        }
    }

    /// An input's counterpart in a folder of outputs.
    pub(super) fn output_in(&self, input: &Input, folder: &Path) -> Result<Vec<u8>, Failure> {
        let nested = folder.join(input.path());
        let flat = input.place.is_none().then(|| folder.join(format!("{}.hsaco", input.digest)));
        let found = [Some(nested.clone()), flat].into_iter().flatten().find(|path| path.exists());
        let path = found.ok_or(Failure::Absent(nested))?;
        self.store.read(&path, input.index()).map_err(|error| std::io::Error::other(error).into())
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
    let paths = container::paths_under(root).map_err(Error::at(root))?;
    Ok(paths.iter().filter_map(|path| path.strip_prefix(root).ok()).map(Path::to_owned).collect())
}

fn objects_in(store: &Store, root: &Path, path: &Path) -> Result<Vec<Input>, container::Error> {
    let input = |index, digest| Input {
        digest,
        place: Some(Box::new(Place { path: path.to_owned(), index })),
    };
    Ok(match store.list(&root.join(path))? {
        Held::Itself(digest) => vec![input(None, digest)],
        Held::Inside(digests) => (0..).zip(digests).map(|(at, it)| input(Some(at), it)).collect(),
    })
}

/// An input that fails with its own reason when its turn comes.
fn damaged(root: &Path, path: PathBuf) -> Input {
    let file = Some(root.join(&path)).filter(|file| file.is_file());
    let digest = file.and_then(|file| Digest::of_file(&file).ok()).unwrap_or(Digest::of(&[]));
    Input { digest, place: Some(Box::new(Place { path, index: None })) }
}
