//! Reading JSON with errors that name the key, and writing files that appear whole or not at all.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::marker::PhantomData;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, Result};

pub(super) fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(Error::at(path))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_json(&read_text(path)?).map_err(Error::at(path))
}

pub(super) fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let key = error.path().to_string();
        let cause = error.into_inner();
        if [".", "?"].contains(&&*key) { cause.to_string() } else { format!("key {key}: {cause}") }
    })?;
    reader.end().map_err(|error| error.to_string())?;
    Ok(value)
}

/// Writes a file under another name and renames it, so that no reader sees a part of it.
pub fn write_whole<T>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> Result<T> {
    let write = || -> io::Result<T> {
        let buffered = |file: &File| {
            let mut out = BufWriter::new(file);
            let value = fill(&mut out)?;
            out.flush().map(|()| value)
        };
        // A rename would replace a link, a device or a pipe instead of writing to it.
        if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return buffered(&File::create(path)?);
        }
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let everyone = Permissions::from_mode(0o666);
        let file = tempfile::Builder::new().permissions(everyone).tempfile_in(folder)?;
        let value = buffered(file.as_file())?;
        file.persist(&path)?;
        Ok(value)
    };
    write().map_err(|error| error.downcast().unwrap_or_else(Error::at(path)))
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
pub(super) struct Text(pub String);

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
pub(super) fn unique_keys<'de, D, K, V>(deserializer: D) -> Result<BTreeMap<K, V>, D::Error>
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
