//! Files of code objects and of raw bytes, for the commands that read them.

use super::outcome::Failure;
use rjcheck_corpus::container::MAX_UNPACKED_BYTES;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

#[derive(Clone, clap::Args)]
pub struct SelectionArgs {
    /// Take only this one of a container's gfx1250 objects, counted from 0
    #[arg(long, value_name = "N")]
    pub code_object_index: Option<usize>,
    /// Take only this kernel, with the functions that it calls; a unique part of its symbol or C++ name will do
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
}

pub fn failure(path: &Path, cause: impl Display) -> Failure {
    Failure::new(format!("{}: {cause}", path.display()))
}

/// The bytes of a buffer. A pipe or a device has no length to judge, so it gets a lower limit.
pub fn read_buffer(path: &Path) -> io::Result<Vec<u8>> {
    const MAX_STREAM_BYTES: u64 = 256 << 20;
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let metadata = file.metadata()?;
    let limit = if metadata.is_file() { MAX_UNPACKED_BYTES } else { MAX_STREAM_BYTES };
    if metadata.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}
