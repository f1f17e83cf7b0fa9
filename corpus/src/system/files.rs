//! Reading text of a bounded size, and JSON with errors that name the key.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::marker::PhantomData;
use std::path::Path;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, Result};

pub(crate) const MAX_FILE_BYTES: u64 = 16 << 30;
/// The most that a JSON file or one line may hold. A manifest of 20,000 objects has 5 MiB.
pub(crate) const MAX_TEXT_BYTES: u64 = 256 << 20;

/// The text that `read` takes from `source`, without a byte-order mark.
fn bounded<R: Read>(
    source: R,
    read: impl FnOnce(&mut io::Take<R>, &mut String) -> io::Result<usize>,
) -> io::Result<String> {
    let (mut source, mut text) = (source.take(MAX_TEXT_BYTES + 1), String::new());
    let read = read(&mut source, &mut text);
    if source.limit() == 0 {
        return Err(too_long());
    }
    read.map(|_| text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

pub(crate) fn too_long() -> io::Error {
    io::Error::other(format!("is larger than the limit of {} MiB", MAX_TEXT_BYTES >> 20))
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    File::open(path).and_then(|file| bounded(file, Read::read_to_string)).map_err(Error::at(path))
}

/// Each line of a file as `parse` reads it, with the place of any error.
pub(crate) fn read_lines<T>(
    path: &Path,
    mut parse: impl FnMut(&str) -> Result<T, String>,
) -> Result<impl Iterator<Item = Result<T>>> {
    let mut reader = BufReader::new(File::open(path).map_err(Error::at(path))?);
    Ok((1u64..).map_while(move |number| {
        let value = match bounded(&mut reader, BufRead::read_line) {
            Ok(line) => parse(line.lines().next()?),
            Err(error) => Err(error.to_string()),
        };
        Some(value.map_err(|cause| Error::at(path)(format!("line {number}: {cause}"))))
    }))
}

/// As [`read_json`], but only in the form that `T` is written in: serde also takes an array for an
/// inner struct.
pub(crate) fn read_exact_json<T: DeserializeOwned + Serialize>(path: &Path) -> Result<T> {
    let text = read_text(path)?;
    let value: T = parse_json(&text).map_err(Error::at(path))?;
    match serde_json::to_value(&value).ok() == serde_json::from_str(&text).ok() {
        true => Ok(value),
        false => Err(Error::at(path)("expected an object, found an array in its place")),
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_json(&read_text(path)?).map_err(Error::at(path))
}

pub(crate) fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // Every file here is an object, and serde would take an array for one.
    if text.trim_start().starts_with('[') {
        return Err("expected an object, found an array".into());
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let key = error.path().to_string();
        let cause = error.into_inner();
        if [".", "?"].contains(&&*key) { cause.to_string() } else { format!("key {key}: {cause}") }
    })?;
    reader.end().map_err(|error| error.to_string())?;
    Ok(value)
}

/// The version of a format. Only 1 exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version1;

impl Serialize for Version1 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(1)
    }
}

impl<'de> Deserialize<'de> for Version1 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            version if version == 1 => Ok(Self),
            other => Err(de::Error::custom(format!("expected version 1, found {other}"))),
        }
    }
}

/// Text that is not blank.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Text(pub String);

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("expected a non-empty string") } else { Ok(Self(text)) }
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Reads a map and rejects a repeated key, which would silently replace a pin.
pub(crate) fn unique_keys<'de, D, K, V>(deserializer: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord + Display,
    V: Deserialize<'de>,
{
    struct Entries<K, V>(PhantomData<(K, V)>);

    impl<'de, K: Deserialize<'de> + Ord + Display, V: Deserialize<'de>> de::Visitor<'de>
        for Entries<K, V>
    {
        type Value = BTreeMap<K, V>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut map = BTreeMap::new();
            while let Some((key, value)) = entries.next_entry()? {
                if map.contains_key(&key) {
                    return Err(de::Error::custom(format!("expected {key} once, found it twice")));
                }
                map.insert(key, value);
            }
            Ok(map)
        }
    }

    deserializer.deserialize_map(Entries(PhantomData))
}
