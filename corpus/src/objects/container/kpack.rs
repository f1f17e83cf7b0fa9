//! ROCm kpack archives.

use rmpv::Value;

use super::reader::Reader;
use super::{Entry, Error, Stored};
use crate::objects::allowance::Allowance;
use crate::objects::code_object::Target;

pub(super) const MAGIC: &[u8] = b"KPAK";
/// A table of contents nests four levels deep.
const MAX_DEPTH: usize = 32;

pub(super) fn entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let mut reader = Reader::new("kpack archive", bytes, MAGIC.len() as u64);
    let version = reader.integer("the version", 4)?;
    if version != 1 {
        return Err(reader.corrupt(format!("version {version} is not 1")));
    }
    reader.position = reader.integer("the offset of the table of contents", 8)?;
    let index = rmpv::decode::read_value_with_max_depth(&mut reader.rest(), MAX_DEPTH)
        .map_err(|error| reader.corrupt(format!("table of contents: {error}")))?;

    let mut blobs = Vec::new();
    let compressed = match index["compression_scheme"].as_str().unwrap_or("none") {
        "none" => {
            for blob in index["blobs"].as_array().into_iter().flatten() {
                reader.position = number(&reader, blob, "offset")?;
                blobs.push(reader.take("an entry", number(&reader, blob, "size")?)?);
            }
            false
        }
        "zstd-per-kernel" => {
            reader.position = number(&reader, &index, "zstd_offset")?;
            for _ in 0..reader.integer("the frame count", 4)? {
                let length = reader.integer("a frame's length", 4)?;
                blobs.push(reader.take("a frame", length)?);
            }
            true
        }
        other => return Err(reader.corrupt(format!("unknown compression scheme {other}"))),
    };

    let (mut entries, mut allowance) = (Vec::new(), Allowance::of(bytes));
    for (path, builds) in index["toc"].as_map().ok_or_else(|| reader.corrupt("no `toc` map"))? {
        for (architecture, entry) in builds.as_map().into_iter().flatten() {
            let name = path.as_str().unwrap_or_default().to_owned();
            let ordinal = number(&reader, entry, "ordinal")?;
            let &blob = blobs
                .get(ordinal as usize)
                .ok_or_else(|| reader.corrupt(format!("{name} has no blob {ordinal}")))?;
            let size = if compressed {
                number(&reader, entry, "original_size")?
            } else {
                blob.len() as u64
            };
            allowance.spend_on_entry(name.as_bytes(), size)?;
            let stored =
                if compressed { Stored::Zstd { frame: blob, size } } else { Stored::Plain(blob) };
            let target = Target::from_name(architecture.as_str().unwrap_or_default());
            entries.push((ordinal, Entry { name, target, stored }));
        }
    }
    entries.sort_by_key(|(ordinal, _)| *ordinal);
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

fn number(reader: &Reader, map: &Value, key: &str) -> Result<u64, Error> {
    map[key].as_u64().ok_or_else(|| reader.corrupt(format!("`{key}` is missing or not a number")))
}
