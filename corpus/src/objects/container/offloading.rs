//! LLVM offload binaries, which OpenMP and Clang's new driver put in `.llvm.offloading`.

use super::reader::Reader;
use super::{Entry, Error, Stored, target_of_image};
use crate::objects::allowance::Allowance;

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const FORMAT: &str = "offload binary";
const HEADER_BYTES: u64 = 32;
/// Far more than any triple or target id.
const MAX_STRING_BYTES: usize = 256;

/// The images of the offload binary that `bytes` starts with, and its length.
pub(super) fn entries<'a>(
    bytes: &'a [u8],
    allowance: &mut Allowance,
) -> Result<(Vec<Entry<'a>>, usize), Error> {
    let mut header = Reader::new(FORMAT, bytes, 0);
    if header.take("the magic", MAGIC.len() as u64)? != MAGIC {
        return Err(header.corrupt("expected the start of an offload binary"));
    }
    let version = header.integer("the version", 4)?;
    let size = header.integer("the size", 8)?.max(HEADER_BYTES);
    let bytes = &bytes[header.range("the binary", 0, size)?];
    let mut reader = Reader::new(FORMAT, bytes, header.integer("the offset of the entries", 8)?);
    let (count, string_row_bytes) = match version {
        1 => (1, 16),
        2 => (header.integer("the entry count", 8)?, 24),
        _ => return Err(header.corrupt(format!("version {version} is not 1 or 2"))),
    };
    let string = |at: u64| {
        let rest = Reader::new(FORMAT, bytes, at).rest().iter().take(MAX_STRING_BYTES);
        rest.take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect::<String>()
    };
    let mut entries = Vec::new();
    for _ in 0..count {
        reader.take("an entry's kinds and flags", 8)?;
        let mut strings = Reader::new(FORMAT, bytes, reader.integer("a string offset", 8)?);
        let (mut triple, mut processor) = (String::new(), String::new());
        for _ in 0..reader.integer("a string count", 8)? {
            let mut row = Reader::new(FORMAT, strings.take("a string", string_row_bytes)?, 0);
            let (key, value) = (string(row.integer("a key", 8)?), row.integer("a value", 8)?);
            allowance.spend_on_entry(key.as_bytes(), 0)?;
            match &*key {
                "triple" => triple = string(value),
                "arch" => processor = string(value),
                _ => {}
            }
        }
        let offset = reader.integer("an image's offset", 8)?;
        let size = reader.integer("an image's size", 8)?;
        let image = &bytes[reader.range("an image", offset, size)?];
        let name = format!("{triple}--{processor}");
        allowance.spend_on_entry(name.as_bytes(), size)?;
        if !image.is_empty() {
            let target = target_of_image(image, &name);
            entries.push(Entry { name, target, stored: Stored::Plain(image) });
        }
    }
    Ok((entries, bytes.len()))
}
