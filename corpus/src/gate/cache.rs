//! A cache on disk that any number of runs can share.
//!
//! An entry is a header line and a JSON body. The header holds the format's version and a
//! checksum of the key and the body, so a torn, damaged or misplaced entry reads as a miss.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Digest, Error, Result, Supervisor, write_whole};
use crate::system::files::read_text;

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    first_error: OnceLock<Error>,
    supervisor: &'static dyn Supervisor,
}

fn header(key: Digest, body: &str) -> String {
    format!("rjcheck-cache 1 {}", Digest::of_parts([key.as_ref(), body.as_bytes()]))
}

impl Cache {
    pub fn open(folder: &Path, supervisor: &'static dyn Supervisor) -> Result<Self> {
        fs::create_dir_all(folder).map_err(Error::at(folder))?;
        Ok(Self { folder: folder.to_owned(), first_error: OnceLock::new(), supervisor })
    }

    fn path(&self, key: Digest) -> PathBuf {
        let name = key.to_string();
        self.folder.join(&name[..2]).join(&name[2..])
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        let entry = read_text(&self.path(key)).ok()?;
        let (_, body) = entry.split_once('\n').filter(|&(line, body)| line == header(key, body))?;
        serde_json::from_str(body).ok()
    }

    /// A full or read-only cache costs time, not the run. See [`Cache::write_error`].
    pub(super) fn put(&self, key: Digest, value: &impl Serialize) {
        let written = write_whole(&self.path(key), self.supervisor, |out| {
            let body = serde_json::to_string(value)?;
            write!(out, "{}\n{body}", header(key, &body))
        });
        if let Err(error) = written {
            let _ = self.first_error.set(error);
        }
    }

    /// Why an entry could not be stored, if one could not.
    pub fn write_error(&self) -> Option<&Error> {
        self.first_error.get()
    }
}
