//! Bounds-checked reading of little-endian headers.

use std::ops::Range;

use super::Error;

pub(super) struct Reader<'a> {
    format: &'static str,
    bytes: &'a [u8],
    pub position: u64,
}

impl<'a> Reader<'a> {
    pub fn new(format: &'static str, bytes: &'a [u8], position: u64) -> Self {
        Self { format, bytes, position }
    }

    pub fn corrupt(&self, cause: impl Into<String>) -> Error {
        Error::Corrupt { format: self.format, cause: cause.into() }
    }

    pub fn range(&self, what: &str, offset: u64, size: u64) -> Result<Range<usize>, Error> {
        let length = self.bytes.len();
        match offset.checked_add(size) {
            Some(end) if end <= length as u64 => Ok(offset as usize..end as usize),
            _ => Err(self.corrupt(format!(
                "{what} ({size} bytes at offset {offset}) runs past the end, at {length}"
            ))),
        }
    }

    pub fn take(&mut self, what: &str, size: u64) -> Result<&'a [u8], Error> {
        let range = self.range(what, self.position, size)?;
        self.position += size;
        Ok(&self.bytes[range])
    }

    /// An unsigned integer of `size` bytes.
    pub fn integer(&mut self, what: &str, size: u64) -> Result<u64, Error> {
        Ok(self.take(what, size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position as usize..).unwrap_or_default()
    }
}
