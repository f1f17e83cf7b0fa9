//! Clang offload bundles, plain and compressed.

use std::ops::Range;
use std::sync::Arc;

use md5::{Digest, Md5};

use super::reader::Reader;
use super::{Entry, Error, Stored, unpack};
use crate::code_object::{Target, target_of};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const COMPRESSED: &str = "compressed bundle";

pub(super) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

/// The device entries of a run of bundles with zero padding between them.
pub(super) fn entries(mut bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let mut entries = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        let length = if bytes.starts_with(COMPRESSED_MAGIC) {
            let (bundle, length) = decompress(bytes)?;
            let bundle = Arc::new(bundle);
            read(&bundle, &mut entries, |range| Stored::Unpacked(bundle.clone(), range))?;
            length
        } else {
            read(bytes, &mut entries, |range| Stored::Plain(&bytes[range]))?
        };
        bytes = &bytes[length..];
    }
    Ok(entries)
}

/// Adds the entries of the plain bundle that `bytes` starts with, and returns its length.
fn read<'a>(
    bytes: &[u8],
    entries: &mut Vec<Entry<'a>>,
    store: impl Fn(Range<usize>) -> Stored<'a>,
) -> Result<usize, Error> {
    let mut reader = Reader::new("offload bundle", bytes, 0);
    if reader.take("the magic", MAGIC.len() as u64)? != MAGIC {
        return Err(reader.corrupt("expected the start of a bundle"));
    }
    let mut end = 0;
    for _ in 0..reader.integer("the entry count", 8)? {
        let offset = reader.integer("an entry's offset", 8)?;
        let size = reader.integer("an entry's size", 8)?;
        let id_length = reader.integer("an entry's id length", 8)?;
        let name = String::from_utf8_lossy(reader.take("an entry's id", id_length)?).into_owned();
        let range = reader.range(&name, offset, size)?;
        end = end.max(range.end);
        if !range.is_empty() && !name.starts_with("host-") {
            // The ELF header decides what runs; the id is all there is for bitcode.
            let target = target_of(&bytes[range.clone()]).unwrap_or(Target::from_name(&name));
            entries.push(Entry { name, target, stored: store(range) });
        }
    }
    Ok(end.max(reader.position as usize))
}

/// Unpacks the compressed bundle that `bytes` starts with, and returns its packed length too.
fn decompress(bytes: &[u8]) -> Result<(Vec<u8>, usize), Error> {
    let mut reader = Reader::new(COMPRESSED, bytes, COMPRESSED_MAGIC.len() as u64);
    let version = reader.integer("the version", 2)?;
    let method = reader.integer("the method", 2)?;
    let (total, width) = match version {
        1 => (None, 4),
        2 => (Some(reader.integer("the total size", 4)?), 4),
        3 => (Some(reader.integer("the total size", 8)?), 8),
        _ => return Err(reader.corrupt(format!("version {version} is not 1, 2 or 3"))),
    };
    let size = reader.integer("the unpacked size", width)?;
    let hash = reader.take("the hash", 8)?;
    let header = reader.position;
    let mut stream = match total {
        Some(total) => reader.take("the data", total.saturating_sub(header))?,
        None => reader.rest(),
    };
    let end = header as usize + stream.len();
    let bundle = match method {
        0 => unpack(COMPRESSED, flate2::bufread::ZlibDecoder::new(&mut stream), size)?,
        1 => unpack(COMPRESSED, zstd::Decoder::with_buffer(&mut stream)?.single_frame(), size)?,
        _ => return Err(reader.corrupt(format!("method {method} is neither zlib nor zstd"))),
    };
    if Md5::digest(&bundle)[..8] != *hash {
        return Err(reader.corrupt("the unpacked data does not match its hash"));
    }
    // Version 1 does not give its length: it ends where the stream does.
    Ok((bundle, if total.is_some() { end } else { end - stream.len() }))
}
