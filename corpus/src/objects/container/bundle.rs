//! Clang offload bundles, plain and compressed.

use std::ops::Range;

use md5::{Digest, Md5};

use super::reader::Reader;
use super::{Entry, Error, MAX_UNPACKED_BYTES, Stored};
use super::{target_of_image, unpack, unpack_frame, within};
use crate::objects::allowance::Allowance;
use crate::objects::code_object::Target;

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// Only one bundle is held at a time, so this bounds time and not memory.
const MAX_TOTAL_BYTES: u64 = 64 << 30;
const COMPRESSED: &str = "compressed bundle";

pub(super) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

/// A compressed bundle, as its header describes it.
struct Packed<'a> {
    method: u64,
    size: u64,
    hash: &'a [u8],
    stream: &'a [u8],
    header_length: usize,
    /// Version 1 does not give its length: it ends where the stream does.
    is_delimited: bool,
}

/// `bytes` from the end of their zero padding, if anything follows it.
pub(super) fn after_padding(bytes: &[u8]) -> Option<&[u8]> {
    bytes.iter().position(|&byte| byte != 0).map(|start| &bytes[start..])
}

/// Judges the sizes in a run of bundles before anything is unpacked, as far as the headers allow.
/// `passed` hears of each bundle.
pub(super) fn judge_sizes(mut bytes: &[u8], passed: &dyn Fn()) -> Result<(), Error> {
    let (mut allowance, mut total) = (Allowance::of(bytes), 0);
    while let Some(rest) = after_padding(bytes) {
        let length = if rest.starts_with(COMPRESSED_MAGIC) {
            let packed = Packed::parse(rest)?;
            packed.charge(&mut allowance, &mut total)?;
            if !packed.is_delimited {
                break;
            }
            packed.header_length + packed.stream.len()
        } else {
            read(rest, &mut allowance)?.1
        };
        passed();
        bytes = &rest[length..];
    }
    Ok(())
}

/// Reads bundles one after another, and holds only the latest unpacked.
pub(super) struct Unpacker {
    pub allowance: Allowance,
    total: u64,
    buffer: Vec<u8>,
}

impl Unpacker {
    pub fn new(file: &[u8]) -> Self {
        Self { allowance: Allowance::of(file), total: 0, buffer: Vec::new() }
    }

    /// The entries that `keep` wants of the bundle that `bytes` starts with, and its length.
    pub fn entries<'a>(
        &mut self,
        bytes: &'a [u8],
        mut keep: impl FnMut(&Target) -> bool,
    ) -> Result<(Vec<Entry<'a>>, usize), Error> {
        let mut packed_length = None;
        if bytes.starts_with(COMPRESSED_MAGIC) {
            let packed = Packed::parse(bytes)?;
            packed.charge(&mut self.allowance, &mut self.total)?;
            packed_length = Some(packed.unpack_into(&mut self.buffer)?);
        }
        let plain = if packed_length.is_some() { &self.buffer } else { bytes };
        let (rows, length) = read(plain, &mut self.allowance)?;
        let entry = |Row { name, target, range }| {
            let stored = match packed_length {
                Some(_) => Stored::Unpacked(plain[range].into()),
                None => Stored::Plain(&bytes[range]),
            };
            Entry { name, target, stored }
        };
        let entries = rows.into_iter().filter(|row| keep(&row.target)).map(entry).collect();
        Ok((entries, packed_length.unwrap_or(length)))
    }
}

/// A device entry in the table of a plain bundle.
struct Row {
    name: String,
    target: Target,
    range: Range<usize>,
}

/// The entries of the plain bundle that `bytes` starts with, and its length.
fn read(bytes: &[u8], allowance: &mut Allowance) -> Result<(Vec<Row>, usize), Error> {
    let mut reader = Reader::new("offload bundle", bytes, 0);
    if reader.take("the magic", MAGIC.len() as u64)? != MAGIC {
        return Err(reader.corrupt("expected the start of a bundle"));
    }
    let (mut entries, mut end) = (Vec::new(), 0);
    for _ in 0..reader.integer("the entry count", 8)? {
        let offset = reader.integer("an entry's offset", 8)?;
        let size = reader.integer("an entry's size", 8)?;
        let id_length = reader.integer("an entry's id length", 8)?;
        let name = String::from_utf8_lossy(reader.take("an entry's id", id_length)?).into_owned();
        let range = reader.range(&name, offset, size)?;
        allowance.spend_on_entry(name.as_bytes(), size)?;
        end = end.max(range.end);
        if !range.is_empty() && !name.starts_with("host-") {
            let target = target_of_image(&bytes[range.clone()], &name);
            entries.push(Row { name, target, range });
        }
    }
    Ok((entries, end.max(reader.position as usize)))
}

impl<'a> Packed<'a> {
    /// The compressed bundle that `bytes` starts with.
    fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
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
        let stream = match total {
            Some(total) => reader.take("the data", total.saturating_sub(header))?,
            None => reader.rest(),
        };
        let (header_length, is_delimited) = (header as usize, total.is_some());
        Ok(Self { method, size, hash, stream, header_length, is_delimited })
    }

    /// `total` counts what the file's bundles unpack to.
    fn charge(&self, allowance: &mut Allowance, total: &mut u64) -> Result<(), Error> {
        within("the unpacked data", self.size, MAX_UNPACKED_BYTES)?;
        *total += self.size;
        within("the unpacked data of all bundles", *total, MAX_TOTAL_BYTES)?;
        Ok(allowance.spend(self.size)?)
    }

    /// Returns how long it is in the file.
    fn unpack_into(&self, bundle: &mut Vec<u8>) -> Result<usize, Error> {
        let Self { method, size, mut stream, .. } = *self;
        let corrupt = |cause: String| Error::Corrupt { format: COMPRESSED, cause };
        match method {
            0 => unpack(COMPRESSED, flate2::bufread::ZlibDecoder::new(&mut stream), size, bundle)?,
            1 => stream = &stream[unpack_frame(COMPRESSED, stream, size, bundle)?..],
            _ => return Err(corrupt(format!("method {method} is neither zlib nor zstd"))),
        }
        if Md5::digest(&**bundle)[..8] != *self.hash {
            return Err(corrupt("the unpacked data does not match its hash".into()));
        }
        let unread = if self.is_delimited { 0 } else { stream.len() };
        Ok(self.header_length + self.stream.len() - unread)
    }
}
