//! Reads code objects by file and index. A container is unpacked once, into a temporary file.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::Digest;
use crate::objects::container::{Contents, Error};

/// Where an object is in the temporary file.
#[derive(Clone, Copy, Debug)]
struct Extent {
    start: u64,
    length: usize,
}

#[derive(Debug, Default)]
pub(super) struct Store(Mutex<Shelf>);

#[derive(Debug, Default)]
struct Shelf {
    file: Option<Arc<File>>,
    /// The objects of each container, or why it has none.
    containers: HashMap<PathBuf, Result<Vec<Extent>, String>>,
}

/// The gfx1250 objects of a file.
pub(super) enum Held {
    Itself(Digest),
    Inside(Vec<Digest>),
}

impl Shelf {
    fn put(&mut self, bytes: &[u8]) -> Result<Extent, Error> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?)),
        };
        let start = file.metadata()?.len();
        (&**file).write_all(bytes)?;
        Ok(Extent { start, length: bytes.len() })
    }

    /// With `is_indexed`, a bare object is kept like a container of one.
    fn list(&mut self, path: &Path, is_indexed: bool) -> Result<Held, Error> {
        let contents = Contents::open_regular(path)?;
        let (mut extents, mut digests) = (Vec::new(), Vec::new());
        for entry in contents.objects()? {
            let entry = entry?;
            let bytes = entry.bytes()?;
            if !is_indexed && std::ptr::eq(&*bytes, &*contents) {
                return Ok(Held::Itself(Digest::of(&bytes)));
            }
            digests.push(Digest::of(&bytes));
            extents.push(self.put(&bytes)?);
        }
        self.containers.insert(path.to_owned(), Ok(extents));
        Ok(Held::Inside(digests))
    }
}

impl Store {
    fn shelf(&self) -> std::sync::MutexGuard<'_, Shelf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn list(&self, path: &Path) -> Result<Held, Error> {
        self.shelf().list(path, false)
    }

    /// The file itself, or the object with this index in it. It is a copy, not a map: the translator
    /// could change the file between hashing and checking.
    pub fn read(&self, path: &Path, index: Option<usize>) -> super::Result<Vec<u8>> {
        let bytes = match index {
            Some(index) => self.object(path, index),
            None => Contents::open_regular(path).map(|it| it.to_vec()).map_err(|it| it.to_string()),
        };
        bytes.map_err(super::Error::at(path))
    }

    fn object(&self, path: &Path, index: usize) -> Result<Vec<u8>, String> {
        let mut shelf = self.shelf();
        if !shelf.containers.contains_key(path)
            && let Err(error) = shelf.list(path, true)
        {
            shelf.containers.insert(path.to_owned(), Err(error.to_string()));
        }
        let extents = shelf.containers[path].as_ref()?;
        let (&Extent { start, length }, file) = (extents.get(index).zip(shelf.file.clone()))
            .ok_or_else(|| Error::Index { index, count: extents.len() }.to_string())?;
        drop(shelf);
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, start).map(|()| bytes).map_err(|error| error.to_string())
    }
}
