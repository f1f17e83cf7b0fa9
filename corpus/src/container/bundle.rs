//! Clang offload bundles, plain and compressed.

use std::ops::Range;
use std::sync::Arc;

use md5::{Digest, Md5};

use super::reader::Reader;
use super::{Entry, Error, MAX_FILE_BYTES, MAX_UNPACKED_BYTES, Stored, unpack, within};
use crate::allowance::Allowance;
use crate::code_object::{Target, target_of};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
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

enum Piece<'a> {
    Read(Vec<Entry<'a>>),
    Packed(Packed<'a>),
}

/// The device entries of a run of bundles with zero padding between them. Sizes are judged before
/// anything is unpacked, as far as the headers allow.
pub(super) fn entries(mut bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let (mut pieces, mut allowance, mut total) = (Vec::new(), Allowance::of(bytes), 0);
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        let (piece, length) = if bytes.starts_with(COMPRESSED_MAGIC) {
            let packed = Packed::parse(bytes)?;
            within("the unpacked data", packed.size, MAX_UNPACKED_BYTES)?;
            total += packed.size;
            within("the unpacked data of all bundles", total, MAX_FILE_BYTES)?;
            allowance.spend(packed.size)?;
            let length = packed.header_length + packed.stream.len();
            if packed.is_delimited {
                (Piece::Packed(packed), length)
            } else {
                let (entries, unread) = packed.entries(&mut allowance)?;
                (Piece::Read(entries), length - unread)
            }
        } else {
            let (entries, length) = read(bytes, &mut allowance, |at| Stored::Plain(&bytes[at]))?;
            (Piece::Read(entries), length)
        };
        pieces.push(piece);
        bytes = &bytes[length..];
    }
    let mut entries = Vec::new();
    for piece in pieces {
        entries.extend(match piece {
            Piece::Read(entries) => entries,
            Piece::Packed(packed) => packed.entries(&mut allowance)?.0,
        });
    }
    Ok(entries)
}

/// The entries of the plain bundle that `bytes` starts with, and its length.
fn read<'a>(
    bytes: &[u8],
    allowance: &mut Allowance,
    store: impl Fn(Range<usize>) -> Stored<'a>,
) -> Result<(Vec<Entry<'a>>, usize), Error> {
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
            // The ELF header decides what runs; the id is all there is for bitcode.
            let target = target_of(&bytes[range.clone()]).unwrap_or(Target::from_name(&name));
            entries.push(Entry { name, target, stored: store(range) });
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

    /// Its entries, and how many bytes of the stream are left.
    fn entries(self, allowance: &mut Allowance) -> Result<(Vec<Entry<'a>>, usize), Error> {
        let Self { method, size, mut stream, .. } = self;
        let corrupt = |cause: String| Error::Corrupt { format: COMPRESSED, cause };
        let bundle = Arc::new(match method {
            0 => unpack(COMPRESSED, flate2::bufread::ZlibDecoder::new(&mut stream), size)?,
            1 => unpack(COMPRESSED, zstd::Decoder::with_buffer(&mut stream)?.single_frame(), size)?,
            _ => return Err(corrupt(format!("method {method} is neither zlib nor zstd"))),
        });
        if Md5::digest(&**bundle)[..8] != *self.hash {
            return Err(corrupt("the unpacked data does not match its hash".into()));
        }
        let (entries, _) =
            read(&bundle, allowance, |range| Stored::Unpacked(bundle.clone(), range))?;
        Ok((entries, stream.len()))
    }
}
