//! The list of a packaged extraction's objects. It is kept on disk, so that a run's memory does not
//! grow with the corpus.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Deserialize;

use super::{Digest, Error, Result};
use crate::system::files::{read_json, read_lines};

const MAX_OBJECTS: usize = 1_000_000;

/// Distinct digests in ascending order, and at least one.
#[derive(Debug)]
pub(super) struct Sums {
    digests: File,
    pub count: usize,
}

fn spill_error(error: io::Error) -> Error {
    Error::at(&std::env::temp_dir())(error)
}

fn parse(line: &str) -> Result<Digest, String> {
    let (digest, path) = line.split_once("  objects/").unwrap_or_default();
    let digest = digest.parse().ok().filter(|_| path.strip_suffix(".hsaco") == Some(digest));
    digest.ok_or_else(|| {
        let found: String = line.chars().take(200).collect();
        format!(
            "expected a lowercase SHA-256, two spaces and objects/<the same>.hsaco, found {found:?}"
        )
    })
}

impl Sums {
    /// Reads a `SHA256SUMS` file.
    pub fn read(path: &Path) -> Result<Self> {
        let digests = tempfile::tempfile().map_err(spill_error)?;
        let mut out = BufWriter::new(&digests);
        let (mut count, mut last, mut ascends) = (0, None, true);
        let mut blank_lines = 0;
        let line = |line: &str| match line.trim().is_empty() {
            true if blank_lines < MAX_OBJECTS => {
                blank_lines += 1;
                Ok(None)
            }
            _ if blank_lines > 0 => Err("expected the end of the list after a blank line".into()),
            _ => parse(line).map(Some),
        };
        for digest in read_lines(path, line)? {
            let Some(digest) = digest? else { continue };
            out.write_all(digest.as_ref()).map_err(spill_error)?;
            ascends &= last.replace(digest) < Some(digest);
            count += 1;
            if count > MAX_OBJECTS {
                let cause = format!("lists more than the limit of {MAX_OBJECTS} objects");
                return Err(Error::at(path)(cause));
            }
        }
        out.flush().map_err(spill_error)?;
        drop(out);
        let sums = Self { digests, count };
        if count == 0 {
            return Err(Error::at(path)("is empty; expected a line for each object"));
        } else if !ascends {
            // rocjitsu's own lists are sorted. Only another one is ever held in memory.
            let mut all = (0..count).map(|index| sums.get(index)).collect::<Result<Vec<_>>>()?;
            all.sort_unstable();
            if let Some(pair) = all.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(Error::at(path)(format!("repeats {}", pair[0])));
            }
            let bytes: Vec<u8> = all.iter().flat_map(Digest::as_ref).copied().collect();
            sums.digests.write_all_at(&bytes, 0).map_err(spill_error)?;
        }
        Ok(sums)
    }

    pub fn get(&self, index: usize) -> Result<Digest> {
        let mut bytes = [0; size_of::<Digest>()];
        let offset = (index * bytes.len()) as u64;
        self.digests.read_exact_at(&mut bytes, offset).map_err(spill_error)?;
        Ok(Digest(bytes))
    }

    /// Fails if the extraction's `summary.json` says that objects are missing, since a pass would
    /// not cover them.
    pub fn require_complete(&self, path: &Path, allow_incomplete: bool) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object")]
        struct Summary {
            complete: Option<bool>,
            unique_code_objects: Option<usize>,
        }
        let Summary { complete, unique_code_objects } = read_json(path)?;
        let fault = match unique_code_objects {
            Some(count) if count != self.count => format!(
                "key unique_code_objects: expected the {} that SHA256SUMS lists, found {count}",
                self.count
            ),
            _ if complete == Some(false) && !allow_incomplete => {
                "key complete: expected true; to check a part, pass --allow-incomplete-corpus"
                    .into()
            }
            _ => return Ok(()),
        };
        Err(Error::at(path)(fault))
    }
}
