//! Files that hold code objects: bare ELFs, offload bundles, HIP host binaries and kpack archives.

mod bundle;
mod kpack;
mod reader;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::allowance::Overdrawn;
use crate::code_object::{self, Target};

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 16 << 30;
/// The most that one compressed bundle or kpack entry may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 4 << 30;

/// Enough for any magic number.
const STREAM_PROBE_BYTES: u64 = 64;

/// Why a file gives no code object.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a code object, offload bundle, HIP binary or kpack archive")]
    Unrecognised,
    #[error("truncated or corrupt {format}: {cause}")]
    Corrupt { format: &'static str, cause: String },
    #[error("{what} is {size} bytes, over the limit of {} GiB", limit >> 30)]
    TooLarge { what: &'static str, size: u64, limit: u64 },
    #[error("{0}")]
    Expands(String),
    #[error("holds no device code{0}")]
    NoDeviceCode(&'static str),
    #[error("holds code for {0} only; rjcheck checks gfx1250 and gfx1250-strict")]
    Processors(String),
    #[error("has no code object {index}: it holds {count} for gfx1250, numbered from 0")]
    Index { index: usize, count: usize },
    #[error(transparent)]
    CodeObject(#[from] code_object::Error),
}

impl From<Overdrawn> for Error {
    fn from(cause: Overdrawn) -> Self {
        Self::Expands(cause.to_string())
    }
}

impl Error {
    /// Whether the file is sound but holds nothing for gfx1250, as most files in a folder do.
    pub fn is_irrelevant(&self) -> bool {
        matches!(self, Self::Unrecognised | Self::NoDeviceCode(_) | Self::Processors(_))
    }
}

/// The bytes of a file, mapped if it is a regular one.
#[derive(Debug)]
pub struct Contents(Backing);

#[derive(Debug)]
enum Backing {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Contents {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        within("the file", metadata.len(), MAX_FILE_BYTES)?;
        if metadata.is_file() && metadata.len() > 0 {
            // SAFETY: the map is read-only, and an input is not rewritten while it is checked. A
            // host library can be gigabytes, of which only the device code is touched.
            #[allow(unsafe_code)]
            return Ok(Self(Backing::Mapped(unsafe { Mmap::map(&file)? })));
        }
        // A stream may never end, so its start is judged first.
        let (mut stream, mut bytes) = (file.take(MAX_UNPACKED_BYTES + 1), Vec::new());
        let length = stream.by_ref().take(STREAM_PROBE_BYTES).read_to_end(&mut bytes)?;
        if length as u64 == STREAM_PROBE_BYTES
            && matches!(entries(&bytes), Err(Error::Unrecognised))
        {
            return Err(Error::Unrecognised);
        }
        stream.read_to_end(&mut bytes)?;
        within("the stream", bytes.len() as u64, MAX_UNPACKED_BYTES)?;
        Ok(Self(Backing::Read(bytes)))
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Backing::Mapped(map) => map,
            Backing::Read(bytes) => bytes,
        }
    }
}

/// One device code object in a file.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    /// The bundle id or kpack path. Empty for a bare object.
    pub name: String,
    pub target: Target,
    stored: Stored<'a>,
}

#[derive(Clone, Debug)]
enum Stored<'a> {
    Plain(&'a [u8]),
    Unpacked(Arc<Vec<u8>>, Range<usize>),
    Zstd { frame: &'a [u8], size: u64 },
}

impl Entry<'_> {
    /// The device ELF.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>, Error> {
        Ok(match &self.stored {
            Stored::Plain(bytes) => Cow::Borrowed(bytes),
            Stored::Unpacked(bundle, range) => Cow::Borrowed(&bundle[range.clone()]),
            Stored::Zstd { frame, size } => {
                let decoder = zstd::Decoder::with_buffer(*frame)?;
                Cow::Owned(unpack("kpack entry", decoder, *size)?)
            }
        })
    }
}

/// Every device code object in a file, for any processor, in file order.
pub fn entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    if bundle::is_bundle(bytes) {
        return bundle::entries(bytes);
    }
    if bytes.starts_with(kpack::MAGIC) {
        return kpack::entries(bytes);
    }
    // Anything but 64-bit little-endian ELF is neither device code nor a HIP host.
    if !bytes.starts_with(b"\x7fELF\x02\x01") {
        return Err(Error::Unrecognised);
    }
    match code_object::target_of(bytes) {
        Ok(target) => Ok(vec![Entry { name: String::new(), target, stored: Stored::Plain(bytes) }]),
        Err(code_object::Error::NotAmdgpu) => host_entries(bytes),
        Err(error) => Err(error.into()),
    }
}

/// The gfx1250 code objects in a file. An index selects among these.
pub fn supported_entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let (ours, others): (Vec<_>, Vec<_>) =
        entries(bytes)?.into_iter().partition(|entry| entry.target.is_supported());
    if !ours.is_empty() {
        return Ok(ours);
    }
    let mut names: Vec<_> = others.iter().map(|entry| entry.target.to_string()).collect();
    names.sort();
    names.dedup();
    Err(if names.is_empty() {
        Error::NoDeviceCode("")
    } else {
        Error::Processors(names.join(", "))
    })
}

/// The gfx1250 code object with this index.
pub fn select(bytes: &[u8], index: usize) -> Result<Entry<'_>, Error> {
    let entries = supported_entries(bytes)?;
    let count = entries.len();
    entries.into_iter().nth(index).ok_or(Error::Index { index, count })
}

/// The regular files under a folder, in order of path. Symbolic links are not followed, since
/// library folders name each file several times.
pub fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn host_entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let corrupt = |error: object::Error| Error::Corrupt { format: "ELF", cause: error.to_string() };
    let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(corrupt)?;
    let fat_binary = file.section_by_name(".hip_fatbin").map(|section| section.data());
    match fat_binary.transpose().map_err(corrupt)? {
        Some(bundles) if bundles.iter().any(|&byte| byte != 0) => bundle::entries(bundles),
        _ if file.section_by_name(".rocm_kpack_ref").is_some() => {
            Err(Error::NoDeviceCode("; its kernels were split out into a kpack archive"))
        }
        _ => Err(Error::NoDeviceCode("; it is a host ELF with no .hip_fatbin section")),
    }
}

fn within(what: &'static str, size: u64, limit: u64) -> Result<(), Error> {
    if size > limit { Err(Error::TooLarge { what, size, limit }) } else { Ok(()) }
}

/// Reads a stream that claims to unpack to `size` bytes, and never more than that.
fn unpack(format: &'static str, decoder: impl Read, size: u64) -> Result<Vec<u8>, Error> {
    within("the unpacked data", size, MAX_UNPACKED_BYTES)?;
    let mut bytes = Vec::new();
    let cause = match decoder.take(size + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 == size => return Ok(bytes),
        Ok(_) => format!("it does not unpack to the {size} bytes that its header gives"),
        Err(error) => error.to_string(),
    };
    Err(Error::Corrupt { format, cause })
}
