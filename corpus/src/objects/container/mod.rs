//! Files that hold code objects: bare ELFs, offload bundles, HIP host binaries, static libraries and
//! kpack archives.

mod bundle;
mod kpack;
mod objects;
mod offloading;
mod reader;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::{Mmap, UncheckedAdvice};

use crate::objects::allowance::Overdrawn;
use crate::objects::code_object::{self, Target};
#[doc(hidden)]
pub use objects::Objects;

/// The largest file that is read, 16 GiB.
pub const MAX_FILE_BYTES: u64 = crate::system::files::MAX_FILE_BYTES;
/// The most that one compressed bundle or kpack entry may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 4 << 30;

/// Enough for any magic number.
const STREAM_PROBE_BYTES: u64 = 64;

/// A file with such a name is meant to hold device code.
const OBJECT_EXTENSIONS: [&str; 4] = ["hsaco", "co", "hipfb", "kpack"];
const HOST_EXTENSIONS: [&str; 3] = ["so", "a", "o"];
/// Code that the runtime compiles for whichever processor it finds.
const PORTABLE: &str = "amdgcnspirv";
const SPLIT_OUT: &str = "; its kernels were split out into a kpack archive";

/// Why a file gives no code object.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a code object, offload bundle, HIP binary or kpack archive")]
    Unrecognised,
    #[error("is a Git LFS pointer; `git lfs pull` fetches its contents")]
    LfsPointer,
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
        use Error::*;
        matches!(self, Unrecognised | LfsPointer | NoDeviceCode(_) | Processors(_))
    }

    /// Whether the file at `path` may stand for code that runs on gfx1250 and was not read.
    #[doc(hidden)]
    pub fn may_hide_code(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_host = name.split('.').skip(1).any(|part| HOST_EXTENSIONS.contains(&part));
        match self {
            Self::Unrecognised => is_named_as_object(path),
            Self::LfsPointer => is_named_as_object(path) || is_host,
            Self::Processors(names) => names.contains(PORTABLE),
            other => !other.is_irrelevant(),
        }
    }

    /// Whether the file is a host binary whose kernels are in a kpack archive.
    #[doc(hidden)]
    pub fn is_split_out(&self) -> bool {
        matches!(self, Self::NoDeviceCode(SPLIT_OUT))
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

    /// As [`Contents::open`], for a file that nobody named: a pipe in its place could block for ever.
    #[doc(hidden)]
    pub fn open_regular(path: &Path) -> Result<Self, Error> {
        match path.metadata()?.is_file() {
            true => Self::open(path),
            false => Err(io::Error::other("is not a regular file").into()),
        }
    }

    /// The gfx1250 code objects, one at a time, so that memory does not grow with the file.
    #[doc(hidden)]
    pub fn objects(&self) -> Result<Objects<'_>, Error> {
        Ok(Objects::all(self, Some(self))?.supported())
    }

    /// Lets go of the mapped pages that have been read.
    fn release(&self) {
        if let Backing::Mapped(map) = &self.0 {
            // SAFETY: the map is read-only and backed by a file, so a page comes back as it was.
            #[allow(unsafe_code)]
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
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
    Unpacked(Arc<[u8]>),
    Zstd { frame: &'a [u8], size: u64 },
}

impl Entry<'_> {
    /// The device ELF.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>, Error> {
        Ok(match &self.stored {
            Stored::Plain(bytes) => Cow::Borrowed(bytes),
            Stored::Unpacked(bytes) => Cow::Borrowed(bytes),
            Stored::Zstd { frame, size } => {
                let mut bytes = Vec::new();
                unpack("kpack entry", zstd::Decoder::with_buffer(*frame)?, *size, &mut bytes)?;
                Cow::Owned(bytes)
            }
        })
    }
}

/// Every device code object in a file, for any processor, in file order.
pub fn entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    Objects::all(bytes, None)?.collect()
}

/// The gfx1250 code objects in a file. An index selects among these.
pub fn supported_entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    Objects::all(bytes, None)?.supported().collect()
}

/// The gfx1250 code object with this index. The bundles after it are not unpacked.
pub fn select(bytes: &[u8], index: usize) -> Result<Entry<'_>, Error> {
    let mut count = 0;
    for entry in Objects::all(bytes, None)?.supported() {
        let entry = entry?;
        if count == index {
            return Ok(entry);
        }
        count += 1;
    }
    Err(Error::Index { index, count })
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

/// Every path under a folder that may hold code, in order. Links are followed. What cannot be
/// opened is listed too, so that its reader can say why.
#[doc(hidden)]
pub fn paths_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    std::fs::read_dir(folder)?;
    let mut paths = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.file_type().is_file() || is_named_as_object(entry.path()) => {
                paths.push(entry.into_path());
            }
            Ok(_) => {}
            // What a link to an ancestor leads to is listed already.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => paths.push(error.path().map(Path::to_owned).ok_or(error)?),
        }
    }
    Ok(paths)
}

pub(crate) fn is_named_as_object(path: &Path) -> bool {
    path.extension().is_some_and(|extension| OBJECT_EXTENSIONS.iter().any(|it| extension == *it))
}

/// The ELF header decides what runs; the id is all there is for bitcode.
fn target_of_image(image: &[u8], id: &str) -> Target {
    code_object::target_of(image).unwrap_or_else(|_| Target::from_name(id))
}

fn within(what: &'static str, size: u64, limit: u64) -> Result<(), Error> {
    if size > limit { Err(Error::TooLarge { what, size, limit }) } else { Ok(()) }
}

/// Reads a stream that claims to unpack to `size` bytes, and never more than that.
fn unpack(
    format: &'static str,
    decoder: impl Read,
    size: u64,
    bytes: &mut Vec<u8>,
) -> Result<(), Error> {
    within("the unpacked data", size, MAX_UNPACKED_BYTES)?;
    bytes.clear();
    let cause = match decoder.take(size + 1).read_to_end(bytes) {
        Ok(length) if length as u64 == size => return Ok(()),
        Ok(_) => format!("it does not unpack to the {size} bytes that its header gives"),
        Err(error) => error.to_string(),
    };
    Err(Error::Corrupt { format, cause })
}

/// As [`unpack`], for the zstd frame that `stream` starts with, whose length it returns. This needs
/// no window beside the result, which in a large bundle is as large again.
fn unpack_frame(
    format: &'static str,
    stream: &[u8],
    size: u64,
    bytes: &mut Vec<u8>,
) -> Result<usize, Error> {
    use zstd::zstd_safe::{decompress, find_frame_compressed_size, get_error_name};
    within("the unpacked data", size, MAX_UNPACKED_BYTES)?;
    bytes.clear();
    bytes.try_reserve_exact(size as usize).map_err(io::Error::other)?;
    let lengths = find_frame_compressed_size(stream)
        .and_then(|length| Ok((length, decompress(bytes, &stream[..length])?)));
    let detail = match lengths {
        Ok((length, unpacked)) if unpacked as u64 == size => return Ok(length),
        Ok(_) => String::new(),
        Err(code) => format!(" ({})", get_error_name(code)),
    };
    let cause = format!("it does not unpack to the {size} bytes that its header gives{detail}");
    Err(Error::Corrupt { format, cause })
}
